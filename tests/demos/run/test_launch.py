"""The probe and the launcher, against a tree laid out by hand from the tutorial."""

import contextlib
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assets.catalog.demos import find_demo
from assets.core.errors import DeckError, Misuse, Refused
from demos.board.facts import Facts
from demos.board.shell import TASK_FAILED, Shell, read_answer
from demos.run.choice import Choice, check_demo
from demos.run.inventory import Inventory
from demos.run.launch import entry_for, send_files, spare
from demos.run.runner import probe

VART = "home/root/Vitis-AI/demo/VART"
LIBRARY = "home/root/Vitis-AI/demo/Vitis-AI-Library/samples"
MODELS = "usr/share/vitis_ai_library/models"
FILES = f"""
{VART}/adas_detection/adas_detection {VART}/adas_detection/video/adas.webm
{VART}/pose_detection/pose_detection {VART}/pose_detection/video/pose.mp4
{VART}/resnet50_mt_py/resnet50.py {VART}/images/001.jpg
{LIBRARY}/facedetect/test_video_facedetect {LIBRARY}/facedetect/test_performance_facedetect
{LIBRARY}/facedetect/accuracy.list {LIBRARY}/facedetect/test_performance_facedetect.list
{LIBRARY}/pointpillars/test_performance_pointpillars {LIBRARY}/pointpillars/scans.list
{LIBRARY}/lanedetect/test_video_lanedetect {LIBRARY}/lanedetect/test_performance_lanedetect
{LIBRARY}/classification/test_video_classification {LIBRARY}/yolov3/test_video_yolov3.cpp
home/root/xilinx_developer/ppdemo1216/demo home/root/xilinx_developer/ppdemo1216/ppd/vlist.txt
"""
INSTALLED = """yolov3_adas_pruned_0_9 sp_net ssd_pedestrian_pruned_0_97 resnet50 densebox_640_360
densebox_320_320 pointpillars_kitti_12000_0_pt pointpillars_kitti_12000_1_pt vpgnet_pruned_0_99"""


class Tree:
    """A link to a folder, through a real shell."""

    serial = False

    def __init__(self, root):
        self.root, self.uploads = root, 0
        self.facts = Facts(None, "board", str(root), True, "boot", 1, "")

    def add(self, name, text="contents"):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def install(self, name, prototxt="model { }"):
        self.add(f"{MODELS}/{name}/{name}.xmodel")
        self.add(f"{MODELS}/{name}/{name}.prototxt", prototxt)

    async def run(self, script, *, stdin=b"", timeout=20):
        done = subprocess.run(["sh", "-c", script], input=stdin, capture_output=True)
        self.output = (done.stdout + done.stderr).decode()
        return SimpleNamespace(status=done.returncode, output=self.output)

    async def put(self, file, path, emit):
        self.uploads += 1
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, path)

    async def look(self):
        return await probe(Shell(self, self.facts))

    async def entry(self, *words, keep=False, **named):
        choice, inventory = Choice(*words, **named), await self.look()
        clip = await send_files(choice, Shell(self, self.facts), inventory)
        return entry_for(choice, self.facts, inventory, clip, keep)


@pytest.fixture
def tree(tmp_path):
    made = Tree(tmp_path / "it's a [board] 100%")
    for name in FILES.split():
        made.add(name)
    for name in INSTALLED.split():
        made.install(name)
    return made


def xmodel(name):
    return f"/{MODELS}/{name}/{name}.xmodel"


@pytest.mark.parametrize(
    ("demo", "command"),
    [
        ("adas_detection", f"./adas_detection {{source}} {xmodel('yolov3_adas_pruned_0_9')}"),
        (
            "pose_detection",
            f"./pose_detection {{source}} {xmodel('sp_net')} "
            + xmodel("ssd_pedestrian_pruned_0_97"),
        ),
        ("resnet50_mt_py", f"python3 ./resnet50.py 8 {xmodel('resnet50')}"),
        ("facedetect:densebox_320_320", "./test_video_facedetect densebox_320_320 {source} -t 1"),
        (
            "facedetect_benchmark",
            "./test_performance_facedetect densebox_640_360 "
            "./test_performance_facedetect.list -t 1 -s 30",
        ),
        (
            "pointpillars",
            "./test_performance_pointpillars pointpillars_kitti_12000_0_pt "
            "pointpillars_kitti_12000_1_pt ./scans.list -t 1 -s 30",
        ),
        ("ppdemo_cloud", "./demo ./ppd/vlist.txt ./ppd/ 2"),
    ],
)
async def test_commands_are_the_documented_ones(tree, demo, command):
    entry = await tree.entry(demo)
    assert " ".join(entry.argv).replace(tree.facts.prefix, "") == command
    assert entry.folder.startswith(f"{tree.root}/home/root/")


@pytest.mark.parametrize(
    ("demo", "source", "keep", "camera", "clip"),
    [
        ("adas_detection", None, False, "", "adas.webm"),
        ("adas_detection", "POSE.mp4", False, "", "pose.mp4"),
        ("lanedetect", None, False, "", "adas.webm"),
        ("facedetect", None, False, "any", "pose.mp4"),
        ("facedetect", "camera:2", False, "2", ""),
        ("facedetect", "camera", True, "any", "pose.mp4"),
    ],
)
async def test_the_source_is_found_by_looking(tree, demo, source, keep, camera, clip):
    entry = await tree.entry(demo, source, keep=keep)
    assert (entry.camera, entry.clip.rpartition("/")[2]) == (camera, clip)


@pytest.mark.parametrize(
    ("seconds", "keep", "agent", "program"),
    [(20, False, None, "20"), (5, False, 5, "10"), (20, True, 20, "30")],
)
async def test_a_timed_program_is_only_ever_given_tens(tree, seconds, keep, agent, program):
    entry = await tree.entry("facedetect_benchmark", seconds=seconds, keep=keep)
    assert (entry.seconds, entry.argv[-1]) == (agent, program)


async def test_each_lack_has_its_reason(tree):
    (tree.root / VART / "images/001.jpg").unlink()
    (tree.root / MODELS / "densebox_320_320/densebox_320_320.prototxt").unlink()
    (tree.root / MODELS / "sp_net/sp_net.xmodel").unlink()
    inventory = await tree.look()
    expected = {
        "facedetect": None,
        "yolov3": "test_video_yolov3 is not built",
        "segmentation": "~/Vitis-AI/demo/VART/segmentation is not on the board",
        "resnet50_mt_py": "../images/* is missing from its folder",
        "pose_detection": "model sp_net is not installed",
        "facedetect:densebox_320_320": "model densebox_320_320 has no prototxt",
        "lanedetect_benchmark": "it has no list of images",
        "solo": "its model has no build for these boards",
    }
    assert {name: inventory.why_not(Choice(name)) for name in expected} == expected
    assert spare(tree.facts, inventory).demo == "facedetect"


@pytest.mark.parametrize("source", ["pose.mp5", "/home/root/gone.mp4", "~"])
async def test_a_clip_that_is_nowhere_is_refused(tree, source):
    with pytest.raises(Refused, match="no clip"):
        await tree.entry("facedetect", source)


@pytest.mark.slow
async def test_a_new_model_goes_to_the_demo_of_its_type_and_is_remembered(tree):
    tree.install("my_faces", "# model_type : SSD\nmodel {\r\n  model_type : DENSE_BOX\r\n}")
    with pytest.raises(Misuse):
        check_demo(Choice("facedetect:my_faces"))
    inventory = await tree.look()
    assert inventory.models(find_demo("facedetect"))[2:] == ["my_faces"]
    assert inventory.models(find_demo("classification")) == ["resnet50"]
    assert check_demo(Choice("facedetect:my_faces")).id == "facedetect"
    entry = await tree.entry("facedetect_benchmark:my_faces")
    assert (entry.argv[1], entry.frames) == ("my_faces", False)


@pytest.mark.slow
async def test_a_classifier_cut_in_two_is_not_counted_as_frames(tree):
    tree.install("squeezenet", "classification_param { avg_pool_param { scale : 1 } }")
    assert (await tree.entry("classification")).frames
    assert not (await tree.entry("classification:squeezenet")).frames


@pytest.mark.slow
async def test_a_file_is_uploaded_once_and_again_when_it_changes(tree, tmp_path):
    clip = tmp_path / "my 100% 'clip'!.mp4"
    for data, uploads in ((b"one", 1), (b"one", 1), (b"two", 2)):
        clip.write_bytes(data)
        entry = await tree.entry("adas_detection", str(clip))
        assert ((tree.root / entry.clip).read_bytes(), tree.uploads) == (data, uploads)
    assert entry.clip.removeprefix(tree.facts.prefix) in (await tree.look()).clips
    assert (await tree.entry("adas_detection")).clip.endswith("adas.webm")


async def test_a_long_upload_over_serial_is_refused_with_its_time(tree, tmp_path):
    clip = tmp_path / "long.mp4"
    clip.write_bytes(bytes(6_000_000))
    tree.serial = True
    with pytest.raises(Refused, match="11 min"):
        await tree.entry("facedetect", str(clip))
    assert tree.uploads == 0


@pytest.mark.slow
async def test_a_damaged_answer_is_never_taken_for_another(tree):
    inventory = await tree.look()
    whole = tree.output
    assert read_answer(f"warning{whole}[ 12.5] zocl\r\n", Inventory, TASK_FAILED) == inventory

    @given(st.integers(0, len(whole)), st.integers(0, 5), st.text(max_size=4))
    def damaged(at, lost, noise):
        with contextlib.suppress(DeckError):
            answer = whole[:at] + noise + whole[at + lost :]
            assert read_answer(answer, Inventory, TASK_FAILED) == inventory

    damaged()


@pytest.mark.slow
async def test_an_upload_that_a_power_cut_emptied_is_sent_again(tree, tmp_path):
    clip = tmp_path / "mine.mp4"
    clip.write_bytes(b"frames")
    there = Path((await tree.entry("adas_detection", str(clip))).clip)
    there.write_bytes(b"")
    assert not [name for name in (await tree.look()).clips if "mine" in name]
    await tree.entry("adas_detection", str(clip))
    assert there.read_bytes() == b"frames"
