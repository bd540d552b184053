"""The Krias on Ubuntu: their account, and each way to load a DPU or to hang the board."""

import asyncio
import contextlib
import json
import lzma
import shutil
import subprocess
from shlex import quote

import asyncssh
import pytest

from demos.sim import system
from demos.sim.image import START
from demos.sim.kit import simulated_kit
from demos.sim.system.programs.board import PYNQ_STATE
from demos.sim.system.programs.fpga import HANG, ZOCL
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import NOTEBOOKS, PYNQ_KIT
from tests.demos.sim.probes import Wire, board, reaches, ssh
from tests.demos.sim.test_kit import fetch
from tests.support import dpudeck, need, until

pytestmark = pytest.mark.slow

NEW = "a new one 4 kria"
OVERLAY = "from pynq_dpu import DpuOverlay; overlay = DpuOverlay('dpu.bit'); "
MODEL = "'jupyter_notebooks/pynq-dpu/tf_yolov3_voc.xmodel'"
# As a script that skips `load_model` does.
RUNNER = (
    f"import pynq_dpu, vart, xir; graph = xir.Graph.deserialize({MODEL}); "
    "dpu = vart.Runner.create_runner(graph.toposort_child_subgraph()[1], 'run'); "
)
JOB = "dpu.execute_async(dpu.get_inputs(), dpu.get_outputs())"
REGISTERS = "import pynq; read = pynq.MMIO(0x80010000, 4096).read; "
FINGERPRINT = f"{REGISTERS}print(hex(read(0x1F4) << 32 | read(0x1F0)))"
SMARTCAM = "xmutil unloadapp; xmutil loadapp kv260-smartcam"


def python(code):
    return f"python3 -c {quote(code)}"


async def as_root(sim, command):
    """Returns both outputs, from a login shell of root's."""
    Tree(sim.root).write("/etc/sudoers.d/owner", "ubuntu ALL=(ALL) NOPASSWD:ALL\n")
    async with ssh(sim, username="ubuntu") as connection:
        done = await connection.run(f"sudo -i sh -c {quote(command)} 2>&1")
    return done.stdout.strip()


@pytest.mark.parametrize("link", ["ssh", "serial"])
@pytest.mark.parametrize("fault", ["new-card", "expires-at-sudo"])
async def test_dpudeck_walks_through_the_forced_change(fault, link):
    async with board(fault, model="kr260") as sim:
        words = "shell", "--board", getattr(sim, link), "-c", "echo $(id -u) $SUDO_USER"
        done = dpudeck(*words, env={"DPUDECK_PASSWORD": sim.password, "DPUDECK_NEW_PASSWORD": NEW})
        assert (done.status, done.out.strip()) == (0, "0 ubuntu"), done.err
        assert system.password_matches(sim.root, NEW)


async def test_the_console_bars_root_and_gives_up_after_three_weak_passwords():
    async with board("unpowered", "new-card", model="kv260@ubuntu") as sim:
        with contextlib.closing(Wire(sim.port)) as wire:
            await sim.power_on()
            await wire.expect(rb"(?s)U-Boot 2022\.01.*TPM error.*22\.04\.4 LTS kria ttyPS1")
            for prompt, answer in [
                ("kria login: ", "root"),
                ("Password: ", "ubuntu"),
                ("Login incorrect\r\nkria login: ", "ubuntu"),
                ("Password: ", "ubuntu"),
                ("Current password: ", "ubuntu"),
                ("New password: ", "ubuntu"),
                ("same as the old one\r\nNew password: ", "password1"),
                ("dictionary word\r\nNew password: ", "my ubuntu board"),
                ("(?s)user name in some form.*exhausted.*kria login: ", ""),
            ]:
                await wire.expect(prompt.encode())
                await wire.send(f"{answer}\r")
            assert system.password_matches(sim.root, "ubuntu")

            await sim.inject("old-qspi")
            await sim.inject("reset")
            await wire.expect(rb"(?s)U-Boot 2020\.01.*attempting the self test")
            assert await sim.settled() == "hung"


async def test_only_sudo_makes_root_and_only_the_venv_has_pynq():
    async with board(model="kr260") as sim:
        with pytest.raises(asyncssh.PermissionDenied):
            await ssh(sim, username="root")
        key = asyncssh.generate_private_key("ssh-ed25519")
        Tree(sim.root).write("/home/ubuntu/.ssh/authorized_keys", key.export_public_key().decode())
        async with ssh(sim, username="ubuntu", password=None, client_keys=[key]) as connection:
            for command, words in {
                "sudo -n true": "a password is required",
                "xmutil listapps": "root privileges",
                "su": "command not found",
                python("import numpy"): "No module named 'numpy'",
                "DISPLAY=:0 xrandr": "Authorization required",
            }.items():
                done = await connection.run(command)
                assert done.returncode and words in done.stderr
        assert "No module named 'vart'" in await as_root(sim, python("import cv2, pynq, vart"))
        assert "No Devices Found" in await as_root(sim, f"env -u XILINX_XRT {python(OVERLAY)}")


async def test_an_overlay_gives_a_dpu_until_the_next_boot():
    async with board("load-fails-once", model="kr260") as sim:
        tree = Tree(sim.root)
        assert "No device can use" in await as_root(sim, python(RUNNER))
        assert "OSError" in await as_root(sim, python(OVERLAY))
        code = f"{OVERLAY}overlay.load_model({MODEL}); dpu = overlay.runner; {JOB}; {FINGERPRINT}"
        assert await as_root(sim, python(code)) == "0x101000016010407"
        assert system.loads(sim.root) == ["dpu.bit failed", "dpu.bit"]
        assert (tree / f"{ZOCL}/kds_custat_raw").read_text().endswith(",1\n")
        assert json.loads((tree / PYNQ_STATE).read_text())["active_name"] == "KR260"

        await sim.inject("reset")
        await reaches(sim, "up", boots=2)
        assert (tree / f"{ZOCL}/kds_numcus").read_text() == "0\n"
        assert not (tree / PYNQ_STATE).exists()


async def test_the_kit_installs_pynq_in_the_variant_that_the_faults_name():
    async with board("new-card", "pynq-3.5", "numpy-2", model="kr260") as sim:
        tree = Tree(sim.root)
        system.set_password(sim.root, "ubuntu")
        assert not (tree / NOTEBOOKS).exists() and not (tree / ZOCL).exists()
        await as_root(sim, f"cp -a ..{PYNQ_KIT}/. ..")
        code = python(OVERLAY + FINGERPRINT)
        assert "No module named 'vart'" in await as_root(sim, code)
        code = f"PYTHONPATH=../usr/lib/python3.10/site-packages {code}"
        assert "cannot open shared object" in await as_root(sim, f"LD_LIBRARY_PATH= {code}")
        assert "is not writable" in await as_root(sim, code)
        (numpy,) = sim.root.glob("usr/local/**/numpy-2*")
        numpy.rename(numpy.with_name("numpy-1.26.4.dist-info"))
        assert await as_root(sim, code) == "0x101000056010407"


async def test_the_runtime_demands_the_fingerprint_of_the_loaded_app():
    async with board(model="kv260@ubuntu") as sim:
        shutil.copy(Tree(sim.root) / f"{NOTEBOOKS}/dpu_resnet50.xmodel", sim.root / "root/m.xmodel")
        await sim.inject("apt-runtime")
        assert "load Error: -1" in await as_root(sim, "xmutil loadapp kv260-smartcam")
        said = await as_root(sim, f"{SMARTCAM}; xmutil listapps; xdputil benchmark m.xmodel 1")
        assert "kv260-smartcam: loaded to slot 0" in said
        assert "model_fingerprint 0x101000016010407 dpu_fingerprint 0x101000016010406" in said


async def test_each_danger_hangs_the_board():
    async with board("apps-too", model="kv260@ubuntu") as sim:
        dangers = {
            "no design answers": python(FINGERPRINT),
            "over an app": f"{SMARTCAM}; {python(OVERLAY)}",
            # The app has left its name in /etc/vart.conf.
            "not the loaded design's": python(OVERLAY + RUNNER),
            "over PYNQ's overlay": f"{python(OVERLAY)}; {SMARTCAM}",
            "failed too often": "for n in 1 2 3 4; do xmutil loadapp kv260-smartcam; done",
            "while a program used": python(OVERLAY),
        }
        for boots, (reason, command) in enumerate(dangers.items(), 1):
            await reaches(sim, "up", boots)
            if boots == len(dangers):
                await until(lambda: "KDS client" in (sim.root / "run/standins/dmesg").read_text())
            running = asyncio.create_task(as_root(sim, command))
            await reaches(sim, "hung")
            running.cancel()
            assert reason in (Tree(sim.root) / HANG).read_text()
            if boots == len(dangers) - 1:
                await sim.inject("dpu-busy")
            await sim.inject("reset")


async def test_the_wizards_image_is_an_xz_with_a_seed_and_boots_as_a_new_card():
    need("mtype")
    async with simulated_kit() as kit:
        image = kit.model("kr260").image
        assert image.url.endswith(".img.xz") and not image.md5
        kit.card.write_bytes(lzma.decompress(fetch(image.url).content))
        volume = f"{kit.card}@@{START * 512}"
        assert b"system-boot" in subprocess.check_output(["mdir", "-i", volume])
        seed = subprocess.check_output(["mtype", "-i", volume, "::network-config"])
        assert seed.startswith(b"version: 2")
        sim = await kit.power_on("kr260")
        async with ssh(sim, username="ubuntu") as connection:
            assert "no TTY available" in (await connection.run("true")).stderr
        assert not (sim.root / "etc/xocl.txt").exists()
