import asyncio
import json
import os
import shlex
import signal
from pathlib import Path

import pytest

from assets.core.errors import Refused
from tests.support import DPUDECK, dpudeck, until
from tests.toolbox.zoo.lab import CAFFE, FACES, MODELS, states
from toolbox.zoo.arch import read_arch
from toolbox.zoo.archives import downloads_dir
from toolbox.zoo.build import ModelBuilds
from toolbox.zoo.container import AVNET_IMAGE, Container

pytestmark = pytest.mark.usefixtures("lab")
B2304 = '{"fingerprint": "0x1000020f6014405"}'


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


async def start_build(site, *words):
    words = map(str, site.build_words(*words, "--accept-licence", "--json"))
    return await asyncio.create_subprocess_exec(DPUDECK, *words, stdout=asyncio.subprocess.PIPE)


def test_each_framework_and_special_case_gets_its_compiler_and_input(site):
    decoy = {"quantized/net_int.xmodel": "wrong", "float/quantized.h5": "wrong"}
    site.add()
    site.add("dk_tiny", ["tiny"], top="")
    site.add("tf_plain", ["plain"], {"quantized/a_quantize_eval_model.pb": "pb"}, top="TF_Plain/")
    site.add("tf_yolov3_voc_416", ["yolo"], {"quantized/quantize_eval_model.pb": "pb"})
    site.add("tf2_keras", ["keras"], {**decoy, "quantized/quantized.h5": "h5"})
    site.add("pt_torch", ["torch"], {"quantized/N_int.xmodel": "x", "quantized/._N_int.xmodel": ""})
    site.add("pt_DRUNet_Kvasir_2.59G", ["dru"], {**decoy, "qat/N_int.xmodel": "qat"}, top="0.4G/")
    halves = {f"quantized/Net_all_int_{n}.xmodel": f"half{n}" for n in (0, 1)}
    site.add("pt_C2D2lite_CC20", ["C2D2_Lite_0_pt", "C2D2_Lite_1_pt"], halves)
    site.add("pt_cloud", [])
    run = site.build("--all")
    assert run.status == 0
    assert sorted(states(run).values()) == ["built"] * 8 + ["unsupported"]
    made = {p.stem: p.read_text() for p in (site.output / MODELS).glob("*/*.xmodel")}
    assert {name: text.removesuffix(f" for {B2304}\n") for name, text in made.items()} == {
        "faces": "vai_c_caffe layers weights",
        "tiny": "vai_c_caffe layers weights",
        "plain": "vai_c_tensorflow pb",
        "yolo": 'vai_c_tensorflow pb {"input_shape": "1,416,416,3"}',
        "keras": "vai_c_tensorflow2 h5",
        "torch": "vai_c_xir x",
        "dru": "vai_c_xir qat",
        "C2D2_Lite_0_pt": "vai_c_xir half0",
        "C2D2_Lite_1_pt": "vai_c_xir half1",
    }
    assert "other-vck190-r2.0.0.tar.gz" not in site.asked


def test_the_layout_takes_only_prototxt_files_from_the_archives(site, tmp_path):
    (tmp_path / "private").write_text("private")
    extras = {
        "faces/faces_officialcfg.prototxt": "official",
        "./faces_acc/faces_acc.prototxt": "accuracy",
        "faces/../../../stray.prototxt": "stray",
        f"{tmp_path}/stray.prototxt": "stray",
        "faces/link.prototxt": tmp_path / "private",
    }
    site.add(inputs={**CAFFE, "../../../../stray": "stray"}, extras=extras)
    assert site.build("faces").status == 0
    assert files_in(site.output / MODELS) == [
        "faces/faces.prototxt",
        "faces/faces.xmodel",
        "faces/faces_officialcfg.prototxt",
        "faces/md5sum.txt",
        "faces/meta.json",
        "faces_acc/faces_acc.prototxt",
        "faces_acc/faces_acc.xmodel",
    ]
    assert (
        os.readlink(site.output / MODELS / "faces_acc/faces_acc.xmodel") == "../faces/faces.xmodel"
    )
    assert not list(tmp_path.rglob("stray*"))
    assert not files_in(site.output / ".work")


def test_the_faults_of_the_tagged_list_are_repaired(site):
    reid = site.add("cf_reid_market1501_160_80_0.95G_2.0", ["reid"])
    tree = site.read(reid)
    tree["files"][0]["download link"] = tree["files"][0]["download link"].replace("2.0.z", "1.4.z")
    site.write(reid, tree)
    inputs = {f"pointpillars/quantized/MVXFasterRCNN_quant_{n}_int.xmodel": "p" for n in (0, 1)}
    networks = [f"pointpainting_nuscenes_40000_64_{n}_pt" for n in (0, 1)]
    painting = site.add(
        "pt_pointpainting_nuscenes_2.0",
        [*networks, "semanticfpn_nuimage_576_320_pt"],
        {**inputs, "semanticfpn/quantized/FPN_int.xmodel": "fpn"},
    )
    tree = site.read(painting)
    placeholders = {"download link": "download link", "checksum": "md5sum value"}
    tree["files"][1] |= {"name": f"p{networks[0]}", **placeholders}
    site.write(painting, tree)
    run = site.build("--all")
    assert states(run) == {reid: "built", painting: "built"}
    assert "DENSE_BOX" in site.built(f"{networks[0]}/{networks[0]}.prototxt")
    licence, unchecked = (note["text"] for note in run.events("note"))
    assert "licence terms" in licence and "is unchecked" in unchecked


@pytest.mark.slow
def test_each_model_fails_alone_and_the_summary_is_true(site, lab):
    for name in ("gone", "killed", "silent", "sum", "whole"):
        site.add(f"cf_{name}", [name])
    site.add("pt_moved", ["moved"], {"qat/N_int.xmodel": "x"})
    site.add("pt_two", ["two"], {"quantized/A_int.xmodel": "", "quantized/B_int.xmodel": ""})
    tree = site.read(site.add("tf_notzip", ["notzip"]))
    tree["files"][0] = site.entry("tf_notzip", "GPU", "tf_notzip.zip", b"\0plain")
    site.write("tf_notzip", tree)
    (site.files / "cf_gone.zip").unlink()
    good = (site.files / "cf_sum.zip").read_bytes()
    (site.files / "cf_sum.zip").write_bytes(good + b"!")
    lab.flag("fault-silent-silent")
    lab.flag("fault-killed-killed")
    run = site.build("--all")
    assert (run.status, run.result["error"]["kind"]) == (1, "build-failed")
    outcomes = {each["name"]: each for each in run.result["models"]}
    for name, cause in {
        "cf_gone": "404",
        "cf_killed": "ended with status 137",
        "cf_silent": "made no xmodel for silent: [UNILOG][FATAL]",
        "cf_sum": "but model.yaml says",
        "pt_moved": "has no files like quantized/*int.xmodel. It has pt_moved/qat/N_int.xmodel",
        "pt_two": "has 2 files like",
        "tf_notzip": "not a zip file",
    }.items():
        assert cause in outcomes[name]["reason"]
    assert "XCOM_UNSUPPORT_OP" in Path(outcomes["cf_silent"]["log"]).read_text()
    assert os.listdir(site.output / MODELS) == ["whole"]

    (site.files / "cf_sum.zip").write_bytes(good)
    lab.clear("fault-silent-silent")
    again = dpudeck(*site.build_words("--all"))
    assert again.out.endswith(": 2 built, 1 up to date, 5 failed.\n")


@pytest.mark.slow
def test_only_what_changed_is_rebuilt(site, lab):
    for name in ("same", "edited", "republished"):
        site.add(f"cf_{name}", [name])
    site.build("--all")
    (site.output / MODELS / "edited/edited.xmodel").write_text("damaged")
    site.add("cf_republished", ["republished"], {**CAFFE, "quantized/deploy.caffemodel": "new"})
    site.asked.clear()
    assert list(states(site.build("--all")).values()) == ["built", "built", "unchanged"]
    assert not [name for name in site.asked if "republished" not in name]
    assert "layers new" in site.built("republished/republished.xmodel")
    assert states(site.build("same", "--again")) == {"cf_same": "built"}
    assert states(site.build("same", arch="uz3eg")) == {"cf_same": "unchanged"}
    assert states(site.build("same", arch="uz7ev")) == {"cf_same": "built"}
    assert "0x1000020f6014407" in site.built("same/same.xmodel")


@pytest.mark.slow
def test_a_failed_rebuild_leaves_the_earlier_model(site, lab):
    site.build(site.add())
    lab.flag("fault-killed-faces")
    assert site.build("faces", arch="uz7ev").status == 1
    assert B2304 in site.built("faces/faces.xmodel")
    assert dpudeck("zoo", "clean", "--json").result["freed"] > 0
    assert not list(downloads_dir().glob("[!.]*"))
    assert states(site.build("faces")) == {FACES: "unchanged"}


@pytest.mark.slow
async def test_it_downloads_while_compiling_and_ctrl_c_removes_the_container(site, lab):
    for name in ("first", "second", "third"):
        site.add(f"cf_{name}", [name])
    lab.flag("hold-second")
    build = await start_build(site, "--all")
    try:
        await until(lambda: "second" in lab.calls("compile ") and "cf_third.zip" in site.asked)
        assert site.build("third").result["error"]["kind"] == "busy"
    finally:
        build.send_signal(signal.SIGINT)
        output, _ = await build.communicate()
    assert build.returncode == 130
    models = json.loads(output.splitlines()[-1])["models"]
    assert [each["state"] for each in models] == ["built", "pending", "pending"]
    assert not list(lab.folder.glob("running-*"))
    assert os.listdir(site.output / MODELS) == ["first"]


@pytest.mark.slow
def test_nothing_starts_before_the_licence_is_accepted(site, lab):
    words = site.build_words(site.add())
    run = dpudeck(*words, stdin="y\n")
    assert run.status == 3
    assert "setup/docker" in run.err and "--accept-licence" in run.err
    assert dpudeck(*words, "--yes").status == 2
    assert (lab.calls(), site.asked) == ([], [])
    run = dpudeck(*words, "--accept-license")
    assert (run.status, "setup/docker" in run.err) == (0, True)
    assert dpudeck(*words, "--again").status == 0
    assert dpudeck(*words, "--image", "xilinx/vitis-ai:2.0.0.1103").status == 3


@pytest.mark.slow
def test_engines(site, lab):
    site.add()
    assert site.build("faces", "--image", "other:1").result["error"]["kind"] == "pull-failed"
    lab.flag("fault-engine-down")
    assert "permission denied" in site.build("faces").result["error"]["message"]
    lab.clear("fault-engine-down")
    (lab.bin / "docker").rename(lab.bin / "podman")
    assert site.build("faces", "--engine", "docker").result["error"]["kind"] == "no-engine"
    assert site.build("faces").status == 0
    assert lab.calls("podman ") == ["info", "image", "pull", "run"]


@pytest.mark.slow
def test_the_dry_run_prints_what_is_then_run(site, lab):
    site.add("tf_rcan_DIV2K", ["rcan"], {"quantized/quantize_eval_model.pb": "pb"})
    printed = dpudeck(*site.build_words("rcan", "--dry-run")).out.splitlines()
    assert (lab.calls(), site.asked, site.output.exists()) == ([], [], False)
    site.build("rcan")
    assert shlex.split(printed[-1]) == (lab.folder / "last-run").read_text().split("\0")[:-1]


@pytest.mark.parametrize(
    ("words", "arch", "status", "text"),
    [
        ([], "u96v2", 2, "or give --all"),
        (["facez"], "u96v2", 2, "Did you mean 'faces'?"),
        (["cf_"], "u96v2", 2, "could be 2 models"),
        (["cf_cloud"], "u96v2", 3, "cannot be built: Xilinx"),
        (["faces"], "u96v3", 2, "Did you mean 'u96v2'?"),
        (["faces"], "kv260", 3, "2.0 compiler lacks the instruction set"),
        (["faces", "--dry-run"], "zcu104@2.5", 3, "--arch BOARD@2.0"),
        (["faces", "--dry-run"], "kv260@2.0", 0, ""),
        (["faces", "--dry-run", "--image", "xilinx/vitis-ai-cpu:2.5.0"], "kv260@2.5", 0, ""),
    ],
)
def test_mistakes(site, words, arch, status, text):
    site.add()
    site.add("cf_cloud", [])
    run = dpudeck(*site.build_words(*words, arch=arch))
    assert (run.status, text in run.err) == (status, True)


@pytest.mark.parametrize(
    ("data", "key"),
    [
        (b'{"fingerprint":"0x1000020F6014405"}', "0x1000020f6014405"),
        ('{"target": "DPUCZDX8G_ISA0_B4096_MAX_BG2"}\r\n'.encode("utf-16"), "0x1000020f6014407"),
        (b'\xef\xbb\xbf{"target": "DPUCZDX8G_ISA0_B1152_MAX"}', "DPUCZDX8G_ISA0_B1152_MAX"),
    ],
)
def test_arch_files(tmp_path, data, key):
    (tmp_path / "arch.json").write_bytes(data)
    assert read_arch(tmp_path / "arch.json").key == key


@pytest.mark.parametrize(
    "text", ['{"fingerprint":"0x101000012010404"}', '{"target":"DPUCZDX8G_ISA1_B4096"}']
)
def test_a_design_of_ones_own_may_be_too_new_for_the_compiler(tmp_path, text):
    (tmp_path / "arch.json").write_text(text)
    with pytest.raises(Refused, match="lacks the instruction set"):
        ModelBuilds([], read_arch(tmp_path / "arch.json"), Container.choose(image=AVNET_IMAGE))


@pytest.mark.parametrize(
    "text", ["", "[]", '{"fingerprint":"..."}', '{"target":"../x"}', "{“a”:1}"]
)
def test_bad_arch_files(tmp_path, text):
    (tmp_path / "arch.json").write_text(text, "utf-8")
    with pytest.raises(Refused, match="Cannot use"):
        read_arch(tmp_path / "arch.json")
