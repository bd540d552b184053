import re
from pathlib import Path

import pytest

from assets.catalog.faults import fault_catalog
from assets.core.errors import Refused
from assets.files.paths import config_dir
from demos.results.scan import agent_rules, from_log
from tests.demos.results.logs import (
    BENCHMARK,
    GLOG_WARNING,
    LIVE,
    MANGLINGS,
    PROMPT,
    RESNET,
    TRACEBACK,
    XDPUTIL,
    fatal,
    glog,
    raised,
    read,
)

BANNER = "Xilinx Zynq MP First Stage Boot Loader\nRelease 2021.2\nU-Boot 2021.01 (Oct 12 2021)\n"
KERNEL = "Starting kernel ...\n[    0.000000] Booting Linux on physical CPU 0x0\n"
OLD_KRIA = BANNER + "Model: ZynqMP SMK-K26 Rev1/B/A\n"
UBUNTU = "Found U-Boot script /boot.scr.uimg\n" + KERNEL
TPM = "[   15.000001] tpm tpm0: A TPM error (256) occurred attempting the self test\n"
STARTED = glog("I", "create running for subgraph: subgraph_conv1")
# Those that end a running demo, as the programs print them.
ENDINGS = [
    (
        "wrong-fingerprint",
        glog(
            "W", "CHECK fingerprint fail ! model_fingerprint 0x1000020f2014404 dpu_fingerprint 0x1"
        )
        + fatal("fingerprint check failure.", "dpu_runner_base_imp.cpp:661"),
    ),
    ("wrong-fingerprint", "dpu_runner_base_imp.cpp:661] fingerprint check failure\n"),
    (
        "dpu-timeout",
        glog("W", "cu timeout! device_core_idx 1  handle=0xaaaaefeecea0 state 1 is_done 0")
        + fatal("dpu timeout! core_idx = 1\n LSTART 0  LEND 0", "dpu_control_xrt_edge.cpp:177"),
    ),
    (
        "no-xclbin",
        fatal("Check failed: fd_ > 0 (-1 vs. 0) , open(/run/media/x/dpu.xclbin) failed."),
    ),
    ("xclbin-refused", fatal("Check failed: r == 0 (-22 vs. 0) Bitstream download failed !")),
    ("no-dpu", fatal("Check failed: !the_factory_methods.empty()", "dpu_controller.cpp:44")),
    ("no-dpu", fatal("Check failed: !get_factory_methods().empty()", "xrt_device_handle.cpp:44")),
    ("no-dpu", fatal("Check failed: handles_.size() > 0 No device can use !")),
    ("dpu-busy", glog("I", "waiting for process to release the resource: DPU_0")),
    ("no-xmodel", fatal("[UNILOG][FATAL][XIR_READ_PB_FAILURE][failed to read pb file] file = a")),
    (
        "model-argument",
        fatal("cannot find model <test_performance_refinedet.list> after checking following dir:"),
    ),
    ("no-model", fatal("cannot find model <densebox> after checking following dir:\n\t.\n\t/usr")),
    (
        "empty-xmodel",
        fatal(
            "Check failed: subgraph.size() == 1u (0 vs. 1) ssd should have one and only one "
            "dpu subgraph."
        ),
    ),
    ("empty-xmodel", fatal("Check failed: subgraphs.size() > 0 (0 vs. 0)")),
    ("no-words", "Error : Open ./words.txt failed.\n"),
    ("no-prototxt", fatal("cannot find ./resnet50_fp2000/resnet50_fp2000.prototxt")),
    (
        "no-camera",
        "[ WARN:0] open VIDEOIO(V4L2:/dev/video0): can't open camera by index\n"
        + glog("E", "cannot open file 0"),
    ),
    ("no-graph-runner", "This image has no GraphRunner for Python (no such module)."),
    ("no-pictures", "The source holds no picture that OpenCV can read."),
    ("no-video", glog("E", "cannot open file 0.mp4")),
    ("no-video", glog("E", "cannot open file /dev/video0")),
    (
        "no-video",
        "cap_images.cpp:253: error: (-5:Bad argument) CAP_IMAGES: can't find starting number\n"
        "Fail to open specified video file:video/adas.webm\n",
    ),
    ("no-video", "Failed to open video: video/pose.mp4"),
    ("empty-list", fatal("list of images are empty []")),
    ("no-images", "Error: ../images/ is not a valid directory!\n"),
    ("no-images", "Error: No images existing under ../images/\n"),
    ("bad-image", fatal("cannot read image from a.jpg")),
    ("no-display", "(CH-0:1022): Gtk-WARNING **: 21:04:27.766: cannot open display: \n"),
    (
        "no-display",
        "terminate called after throwing an instance of 'cv::Exception'\n"
        "  what():  OpenCV(4.5.2) window_gtk.cpp:624: error: (-2:Unspecified error) "
        "Can't initialize GTK backend in function 'cvInitSystem'\n\nAborted\n",
    ),
    ("no-video-writer", fatal("cannot open gst: appsrc ! kmssink")),
    ("wrong-arguments", "Usage of ADAS detection: ./adas_detection [video_file] [model_file]\n"),
    ("wrong-arguments", "usage : python3 resnet50.py <thread_number> <resnet50_xmodel_file>\n"),
    ("wrong-arguments", "Expected argument after options\n"),
    ("missing-library", "./demo: error while loading shared libraries: libvart-runner.so.2\n"),
    ("benchmark-failed", "Test Failed!!!\n"),
    (
        "kernel-oops",
        "[   61.120001] Unable to handle kernel NULL pointer dereference at virtual address 0\n"
        "[   61.120093] Internal error: Oops: 96000004 [#1] SMP\nSegmentation fault\n",
    ),
    ("kernel-panic", "[   61.120001] Kernel panic - not syncing: Fatal exception in interrupt\n"),
    ("no-root-filesystem", "[    3.100001] Kernel panic - not syncing: VFS: Unable to mount\n"),
    ("out-of-memory", "terminate called after throwing an instance of 'std::bad_alloc'\n"),
    ("python-error", TRACEBACK),
    ("not-root", fatal("Check failed: fd > 0 (-1 vs. 0)", "device_memory_edge.cpp:79")),
    ("dpu-lock", fatal("Check failed: fd >= 0 (-1 vs. 0) cannot open file: /tmp/DPU_0")),
    (
        "swapped-arguments",
        fatal("[UNILOG][FATAL][XIR_READ_PB_FAILURE][failed to read pb file] file = a/b.mp4"),
    ),
    ("wrong-xclbin", fatal("Check failed: r == 0 cannot open context! cu_index 1", "xrt_cu.cpp:9")),
    (
        "bad-prototxt",
        "[libprotobuf ERROR text_format.cc:9] Error parsing text-format vitis.ai.proto.List: 2:7\n"
        + fatal("Check failed: ok cannot parse config file. config_file=own.prototxt"),
    ),
    ("no-prototxt", fatal("[UNILOG][FATAL][VAILIB_X][Model files not find!] own/own.prototxt")),
    ("no-model-meta", fatal("Check failed: value != nullptr failed to read meta file! filename=a")),
    ("cpu-operator", fatal("cannot open library! lib=libvart_op_imp_tanh.so;error=none")),
    ("missing-library", fatal("cannot open library! lib=libvart-dpu-runner.so, error=none")),
    ("fatal", fatal("the moon is in the wrong phase")),
    ("fatal", fatal("Check failed: tensors.size() == 1u (2 vs. 1)")),
    ("fatal", "terminate called after throwing an instance of 'std::out_of_range'\n"),
]
SAVED_ONLY = [
    ("no-camera", "VIDEOIO(V4L2:/dev/video0): can't open camera by index\n"),
    ("bad-image", glog("W", "cannot read image: images/001.JPEG")),
    ("no-dma-memory", "Check failed: bo_ != XRT_NULL_BO allocation failure: size 5914624\n"),
    ("design-not-loaded", "kv260-smartcam: load Error: -1\n"),
    ("tidl-version", "Config file size (1 bytes) does not match size of sTIDL_IOBufDesc_t\n"),
    ("no-decoder", "warning: your GStreamer installation is missing a required plugin\n"),
    ("wrong-model", "demo: common.cpp:80: int find_tensor(): Assertion `ret != -1' failed.\n"),
    ("pipeline-error", "ERROR: from element /GstPipeline:pipeline0/kmssink0: negotiation\n"),
    ("bus-error", "Bus error (core dumped)\n"),
    ("not-runnable", "-sh: ./demo: cannot execute binary file: Exec format error\n"),
    ("no-command", "-sh: xdputil: command not found\n"),
    ("no-command", "sh: ./demo: Is a directory\n"),
    ("wrong-arguments", "usage: ./demo <model> picture [picture ...]\n"),
    ("no-permission", "-sh: ./demo: Permission denied\n"),
    ("no-network", "ping: connect: Network is unreachable\n"),
    ("bad-password", "BAD PASSWORD: The password is shorter than 8 characters\n"),
    ("apt-locked", "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 9\n"),
    ("package-failed", "E: Sub-process /usr/bin/dpkg returned an error code (1)\n"),
    ("no-build-tools", "error: invalid command 'bdist_wheel'\n"),
    ("pynq-download", "Could not extract pynq binaries\n"),
    ("wrong-ubuntu", "Incompatible version of Ubuntu with Kria-PYNQ.\n"),
    (
        "new-numpy",
        raised("AttributeError: attribute 'device' of 'numpy.ndarray' objects is not writable"),
    ),
    ("old-firmware", OLD_KRIA + UBUNTU + TPM),
    ("no-boot-file", BANNER + "XFSBL_ERROR_SD_F_OPEN\nFsbl Error Status: 0x0\n"),
    ("no-kernel-image", BANNER + "Bad Linux ARM64 Image magic!\nZynqMP> "),
    ("card-error", "blk_update_request: I/O error, dev mmcblk0, sector 8\nEXT4-fs error (p2)\n"),
    ("damaged-filesystem", "EXT4-fs error (device mmcblk0p2): ext4_lookup:1701: inode #2\n"),
    ("no-root-filesystem", KERNEL + "[    3.100001] Waiting for root device /dev/mmcblk0p2...\n"),
    ("bus-fault", "SError Interrupt on CPU1\nKernel panic - not syncing: Asynchronous SError\n"),
    ("silent-kernel", BANNER + "Unable to read file uEnv.txt\nStarting kernel ...\n"),
    ("silent-kernel", KERNEL + "[    1.000001] printk: bootconsole [cdns0] disabled\n"),
    ("no-output", "".join(f"top[{n}] prob = 0.001000  name = fish\n" for n in range(5))),
    ("kernel-stall", "[   61.120001] rcu: INFO: rcu_sched detected stalls on CPUs/tasks:\n"),
    ("boot-loop", (BANNER + KERNEL) * 2 + BANNER),
    ("boot-loader-error", BANNER + '"Synchronous Abort" handler, esr 0x96000000\n'),
    ("kernel-error", "[   61.120001] BUG: scheduling while atomic: demo/812/0x00000002\n"),
    ("runtime-error", "[XRT] ERROR: no such kernel\n[XRT] ERROR: kernel is nullptr\n"),
    ("python-error", TRACEBACK.partition("\n")[2]),
    ("no-frames", glog("I", "no frame_info to show")),
    ("card-full", "cp: error writing 'a.mp4': No space left on device\n"),
    ("crashed", "Segmentation fault\n"),
    ("crashed", "/usr/bin/xdputil: line 20:  1201 Aborted          /usr/bin/python3 -m xdputil\n"),
    ("model-version", raised("RuntimeError: bad any_cast")),
    ("tensor-shape", raised("ValueError: cannot reshape array of size 12 into shape (5,5)")),
    ("empty-xmodel", raised("IndexError: list index out of range", "run(subgraphs[0])")),
    ("missing-module", raised("ModuleNotFoundError: No module named 'xir'")),
    ("module-version", raised("ImportError: cannot import name 'Xlnk' from 'pynq'")),
    ("file-not-found", raised("FileNotFoundError: [Errno 2] No such file or directory: 'labels'")),
    ("no-overlay", raised("FileNotFoundError: Cannot find own.bit.")),
    ("no-hwh", raised("RuntimeError: Unable to find metadata for bitstream")),
    ("no-such-ip", raised("AttributeError: Could not find IP or hierarchy dma in overlay")),
    ("no-pl-server", raised("ConnectionError: Could not connect to PL server")),
    ("overlay-not-loaded", raised("RuntimeError: Overlay is not downloaded")),
    ("unsupported-board", raised("KeyError: 'BOARD'")),
    ("no-dma-memory", raised("RuntimeError: Allocate failed: 4294967295")),
    (
        "no-pynq-device",
        raised("RuntimeError: No Devices Found", 'raise RuntimeError("No Devices Found")'),
    ),
    ("dma-error", raised("RuntimeError: DMA channel not idle")),
    ("no-drm", raised("RuntimeError: Monitor is not detected")),
    ("vvas-model", "0:00:01.2 ERROR vvas_xinfer <infer0> failed to do inference init..\n"),
    ("no-dpu-kernel", "[DNNDK] Fail to load DPU kernel: own_0, check if:\n"),
    ("wrong-node", "[DNNDK] Invalid Node name fc9 specified for DPU kernel own_0.\n"),
    ("no-mean-values", "[DNNDK] Invalid mean value for DPU kernel. kernel name: own_0\n"),
    ("dnndk-version", "[DNNDK] DPU driver version mismatch with N2Cube\n"),
    ("missing-header", "main.cc:3:10: fatal error: glog/logging.h: No such file or directory\n"),
    ("wrong-compiler", "g++: error: unrecognized command line option '-mfpu=neon'\n"),
    ("no-package", "E: Unable to locate package libvart\n"),
    ("wrong-date", "curl: (60) SSL certificate problem: certificate is not yet valid\n"),
    ("wrong-driver", "insmod: ERROR: could not insert module dpu.ko: Invalid module format\n"),
    ("wifi-chip", "wilc_sdio mmc1:0001:1: wilc_sdio_cmd53..failed, err(-84)\n"),
    ("power-reset", STARTED + BANNER),
    ("power-reset", f"{PROMPT}python3 ./resnet50.py 8 resnet50.xmodel\n{BANNER}"),
]
CASES = [*ENDINGS, *SAVED_ONLY, ("stuck-in-u-boot", BANNER + "ZynqMP> ")]
HEALTHY = [
    GLOG_WARNING,
    "[ WARN:0] OpenCV | GStreamer warning: Cannot query video position: status=0, value=-1\n",
    "CRITICAL **: 19:13:15.208: Failed to get connection to xfconfd: Could not connect\n",
    "dirname: invalid option -- 's'\n",
    "[   88.000001] [drm] client exits pid(1201)\n",
    "Image : 001.jpg\ntop[0] prob = 0.982662  name = killer whale, killer, orca\n",
    "Memory usage of the model: 12 MB. Aborted transfers: 0\n",
    BANNER + "ZynqMP> boot\n" + KERNEL,
    KERNEL + "[    2.000001] at24 1-0050: supply vcc not found, using dummy regulator\n",
    KERNEL + "[    2.000001] fan: probe failed with -5\n" + "[    2.000002] usb: new hub\n" * 9,
    "[    4.000001] cfg80211: failed to load regulatory.db\n",
    f"{PROMPT}cat notes\nthe first try failed\n{PROMPT}",
    "top[0] prob = 0.996000  name = fish\n" + "top[1] prob = 0.001000  name = fowl\n" * 4,
    f"{STARTED}^C\n{PROMPT}reboot\n{BANNER}",
    f"{STARTED}[  301.000001] reboot: Restarting system\n{BANNER}",
    "health check failed: retrying\nnote: cannot open file demo.ini, using the defaults\n",
    glog("E", "Unsupported platform fingerprint: 0, cu_idx: 3") + '{"kernels": []}\n',
    f"{PROMPT}./demo\nError: no config file, using the defaults\n{RESNET}{PROMPT}",
    f"{PROMPT}python3 app.py\nCorrect:9184, Wrong:816, Invalid: 3\n{PROMPT}",
    BANNER + "SUCCESSFUL_HANDOFF\nFSBL Status = 0x1\n",
    f"{PROMPT}./demo\n0 errors, 0 failed, error rate 0.1\n{PROMPT}",
    f"{PROMPT}./demo\n[   88.000001] OF: ERROR: memory leak, expected refcount 1\n{PROMPT}",
    "Traceback (most recent call last):\n  File x.py\nKeyboardInterrupt\n",
    BANNER
    + "Card did not respond to voltage select!\nERROR: reserving fdt memory region failed\n"
    + KERNEL
    + "[    2.000001] WARNING: CPU: 0 PID: 1 at clk.c:9\n[    3.000001] Waiting for root device\n"
    + "/etc/rc5.d/S99x: line 3: foo: command not found\n[FAILED] Failed to start LSB: NFS.\n"
    + f"board login: root (automatic login)\n{PROMPT}",
    KERNEL + "modprobe: can't load module mali: invalid module format\n" + f"b login: \n{PROMPT}",
    "Couldn't import vart, check if library installed\nPerformance: 25.19 FPS\n",
    BENCHMARK + LIVE + XDPUTIL + RESNET + BANNER,
    OLD_KRIA + KERNEL + TPM,
    OLD_KRIA + UBUNTU + TPM + "kria login: \n",
    OLD_KRIA.replace("2021.01", "2022.01") + UBUNTU + TPM,
    BANNER + UBUNTU + TPM,
]


def kinds(text):
    return [fault.kind for fault in read(text).faults]


def agent_matches(rules, text):
    return any(re.search(rule, line) for rule in rules for line in text.splitlines())


def test_every_fault_has_a_case_and_a_place_in_the_manual():
    known = {fault.kind for fault in fault_catalog().faults}
    assert {kind for kind, _ in CASES} | {"program-error"} == known
    manual = (Path(__file__).parents[3] / "docs/guides/troubleshooting.md").read_text("utf-8")
    assert {kind for kind in known if f"`{kind}`" not in manual} == set()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "log"), CASES)
def test_a_fault_is_one_finding_however_it_was_pasted(kind, log):
    log = GLOG_WARNING + log
    [fault] = read(log).faults
    assert (fault.kind, fault.count) == (kind, 1)
    assert "".join(fault.line.split()) in "".join(log.split())
    assert from_log(log.splitlines()).kind == kind
    found = {name: kinds(mangle(log)) for name, mangle in MANGLINGS.items()}
    assert found == {name: [kind] for name in MANGLINGS}


@pytest.mark.parametrize(("kind", "log"), ENDINGS + SAVED_ONLY)
def test_the_agent_stops_a_demo_only_on_a_fatal_line(kind, log):
    stop, reboot = agent_rules()
    assert agent_matches(stop + reboot, log) == ((kind, log) in ENDINGS or kind == "bus-fault")
    needs_reboot = re.search("dpu timeout|Kernel panic|Oops", log)
    assert agent_matches(reboot, log) == bool(needs_reboot)


@pytest.mark.parametrize("log", HEALTHY)
def test_harmless_lines_are_not_faults(log):
    assert kinds(log) == []
    assert from_log(log.splitlines()) is None
    assert not any(agent_matches(rules, log) for rules in agent_rules())


@pytest.mark.parametrize("name", ["crlf", "one-line", "80-columns", "colours", "core-name"])
def test_an_unknown_fatal_line_is_quoted_whole(name):
    line = glog("F", "the tensor buffer of subgraph_conv1 has an impossible stride of 17").strip()
    log = f"{STARTED}{line}\n*** Check failure stack trace: ***\nAborted\n"
    assert [fault.line for fault in read(MANGLINGS[name](log)).faults] == [line]


def test_a_known_fault_does_not_hide_an_unknown_one_beside_it():
    log = glog("F", "odd") + "Failed to open video: a.mp4\n" + fatal("odder")
    assert kinds(log) == ["fatal", "no-video", "fatal"]


def test_a_traceback_is_quoted_by_its_error_and_repeats_are_counted():
    [fault] = read("".join(TRACEBACK.replace("-1", f"-{n}") for n in range(8))).faults
    assert (fault.line, fault.count) == ("KeyError: 'the fifth image'", 8)


NOTEBOOK = (
    "KeyError          Traceback (most recent call last)\n"
    "    11     raise RuntimeError('DMA channel not started')\n"
    "    12 except ValueError:\n"
    "--> 13     wait()\n"
)


@pytest.mark.parametrize(
    ("calls", "error", "kind"),
    [
        (1, "KeyError: 7", "python-error"),
        (1, "RuntimeError: Overlay is not downloaded", "overlay-not-loaded"),
        (500, "RuntimeError: Overlay is not downloaded", "overlay-not-loaded"),
    ],
)
def test_a_notebook_is_judged_by_its_exception_and_not_by_the_source_around(calls, error, kind):
    faults = read(NOTEBOOK + "--> 9 call()\n" * calls + error).faults
    assert [(fault.kind, fault.line) for fault in faults] == [(kind, error)]


def test_a_linker_s_many_lines_are_one_fault():
    log = "".join(f"main.o: undefined reference to `cv::{name}'\n" for name in "abc")
    assert [(fault.kind, fault.count) for fault in read(log).faults] == [("missing-header", 3)]


def test_two_missing_models_are_two_faults():
    log = "".join(fatal(f"cannot find model <{name}> after checking") for name in "xyx")
    assert [(fault.line[-18:], fault.count) for fault in read(log).faults] == [
        ("<x> after checking", 2),
        ("<y> after checking", 1),
    ]


def test_a_live_demo_is_blamed_on_what_ended_it_and_not_on_an_earlier_warning():
    log = glog("W", "cannot read image: a.jpg") + fatal("dpu timeout! core_idx = 0")
    assert from_log(log.splitlines()).kind == "dpu-timeout"


def own_faults(text):
    config_dir().mkdir(parents=True)
    entry = '[[faults]]\nkind = "fan"\ncause = "The fan stopped."\nfix = "Free it."\n'
    (config_dir() / "faults.toml").write_text(entry + text)


def test_users_add_their_own():
    own_faults('text = ["fan * stalled"]')
    assert kinds(fatal("Fan no.2 stalled")) == ["fan"]
    assert agent_matches(agent_rules()[0], "Fan no.2 stalled")


@pytest.mark.parametrize("line", ['pattern = "("', 'pattern = "x*"', 'text = ["*"]'])
def test_a_bad_entry_is_refused_with_its_line(line):
    own_faults(line)
    with pytest.raises(Refused, match="line 5"):
        fault_catalog()
