"""The shipped catalogue, users' additions, and the checks that need no board."""

import re
from pathlib import Path

import pytest

from assets.catalog.boards import board_model
from assets.catalog.demos import all_demos, find_demo
from assets.core.errors import Misuse, Refused
from assets.files.paths import config_dir
from demos.bench.plan import published, usual
from demos.run.choice import Choice, canonical, check_demo, matches, menu_choices
from tests.support import dpudeck

OWN = 'format = 1\n\n[[demos]]\nid = "mine"\nfolder = "~/mine"\ncommand = ["./mine"]\n'


def write_own(text, name="demos.toml"):
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("platform", "folders", "live"),
    [("avnet-2.0", 42, 26), ("amd-2.5", 48, 30), ("amd-3.0", 53, 32)],
)
def test_every_library_folder_of_a_release_is_there(platform, folders, live):
    library = [
        demo
        for demo in all_demos().values()
        if str(Path(demo.folder).parent) == "{samples}"
        and platform in (demo.platforms or [platform])
    ]
    assert len({demo.folder for demo in library}) == folders
    assert len({demo.folder for demo in library if demo.takes_camera}) == live


def test_the_program_that_saves_every_frame_to_the_card_is_never_run():
    assert "./test_video_medicalsegcell" not in {demo.command[0] for demo in all_demos().values()}
    assert find_demo("medicalsegcell").is_benchmark


def test_the_tutorial_is_on_top_and_each_task_is_in_one_place():
    demos = [check_demo(choice) for choice in menu_choices()]
    assert [demo.tutorial for demo in demos] == [True] * 13 + [False] * (len(demos) - 13)
    groups = [demo.group for demo in demos]
    assert groups == sorted(groups, key=groups.index)
    assert all(0 < len(demo.talking_point) <= 82 for demo in demos)


def test_the_five_that_trip_old_power_firmware_are_heavy():
    assert {demo.id for demo in all_demos().values() if demo.heavy} == {
        *("adas_detection", "segmentation", "video_analysis"),
        *("resnet50_mt_py", "inception_v1_mt_py"),
    }


@pytest.mark.parametrize("name", ["pose_detection", "ppdemo", "posedetect", "clocs", "fadnet"])
def test_jobs_are_not_frames_where_a_frame_takes_several(name):
    assert not find_demo(name).frames


@pytest.mark.parametrize("name", ["facedetect", "posedetect_with_ssd", "fairmot"])
def test_the_patterns_read_what_debug_demo_logs(name):
    demo = find_demo(name)
    start = "I0202 10:15:30.123456  1234 demo.hpp:849] thread [SORT-0] "
    line = f"{start} frame id 57 sorting queue size 0   FPS: 29.97"
    assert re.search(demo.figure, line)[1] == "29.97"
    assert re.search(demo.noise, f"{start} gui queue size 1, state = running")
    assert not re.search(demo.noise, "E0202 10:15:30.1  12 demo.hpp:233] cannot open file 0")


def test_names_are_taken_in_any_case():
    assert canonical(Choice(" FaceDetect : DenseBox_320_320")).demo == "facedetect:densebox_320_320"


@pytest.mark.parametrize(
    ("choice", "advice"),
    [
        (Choice("face_detect"), "Did you mean 'facedetect'?"),
        (Choice("densebox_320_320"), "'facedetect:densebox_320_320'"),
        (Choice("facedetect:densebox_320"), "Did you mean 'densebox_320_320'?"),
        (Choice("facedetect:resnet18"), "'classification:resnet18'"),
        (Choice("ppdemo:resnet50"), "Ask for 'ppdemo'"),
        (Choice("resnet50", "a.mp4"), "Leave the source out"),
        (Choice("adas_detection", "Camera"), "Give it a clip"),
        (Choice("adas_detection", threads=2), "Leave the threads out"),
        (Choice("facedetect", threads=0), "1 to 64"),
        (Choice("facedetect", seconds=float("nan")), "above zero"),
    ],
)
def test_a_choice_that_no_board_could_run_gets_advice(choice, advice):
    with pytest.raises(Misuse) as caught:
        check_demo(choice)
    assert advice in caught.value.fix


@pytest.mark.parametrize(
    ("source", "camera"),
    [("camera", "any"), ("CAMERA:2", "2"), ("0", "0"), ("/dev/video10", "10"), ("camera.mp4", "")],
)
def test_a_camera_is_named_as_people_do(source, camera):
    assert Choice("facedetect", source).camera == camera


def test_search_looks_at_tasks_and_models():
    found = [choice.demo for choice in menu_choices() if matches(choice, "DRIVING vpgnet")]
    assert found == ["lanedetect"]


def test_the_manuals_example_is_a_valid_file():
    manual = Path(__file__).parents[2].joinpath("docs/guides/demos.md").read_text()
    write_own(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    listed = {demo["id"]: demo for demo in dpudeck("demos", "--json").result["demos"]}
    assert listed["hard_hats"]["takes_camera"]
    assert listed["masks"]["benchmark"] == "masks_benchmark"
    assert find_demo("masks").command[:3] == ("./test_video_masks", "{model}", "{source}")


def test_a_file_saved_on_windows_replaces_a_shipped_demo_in_its_place():
    before = list(all_demos())
    text = OWN.replace('"mine"', '"resnet50"') + "tutorial = true"
    write_own("\ufeff" + text.replace("\n", "\r\n"))
    assert find_demo("resnet50").folder == "~/mine"
    assert list(all_demos()) == before


def test_replacing_a_benchmark_leaves_its_demo_without_one():
    write_own(OWN.replace('"mine"', '"facedetect_benchmark"'))
    assert find_demo("facedetect").benchmark == ""


@pytest.mark.parametrize(
    ("text", "place", "advice"),
    [
        (OWN + "thread = 2", "line 7", "Did you mean 'threads'?"),
        (OWN + "figure = 'fps=('", "line 7", "Correct the pattern"),
        (OWN + "figure = 'fps'", "line 7", "brackets"),
        (OWN + 'benchmark = "facedetect"', "line 7", "facedetect_benchmark"),
        (OWN + 'published = [{ board = "ultra69", fps = 1 }]', "line 7", "u96v2"),
        (OWN.replace('"./mine"', '"./mine", "{sorce}"'), "line 6", "Did you mean '{source}'?"),
        (OWN.replace('"./mine"', '"./mine", "-i={source}"'), "line 6", "a word by itself"),
        (OWN.replace('"./mine"', '"./mine", "{model}"'), "line 6", "models = "),
        (OWN.replace('"./mine"', '"./mine a.mp4"'), "line 6", "Split it up"),
        (OWN.replace("~/mine", "mine"), "line 5", "~/"),
        (OWN.replace('id = "mine"', 'id = "my demo"'), "line 4", "letters"),
        (OWN + OWN.removeprefix("format = 1"), "line 9", "Rename"),
        (OWN.replace("format = 1", "format = 2"), "format 2", "Upgrade"),
    ],
)
def test_a_mistake_in_a_users_file_is_placed(text, place, advice):
    write_own(text)
    with pytest.raises(Refused) as caught:
        all_demos()
    assert place in caught.value.message
    assert advice in caught.value.fix


def test_a_users_board_can_have_a_published_figure():
    image = f'image = {{ url = "http://127.0.0.1/kv.zip", md5 = "{"0" * 32}" }}'
    dpu = 'dpu = { arch = "B4096", fingerprint = 1, cores = 1, mhz = 300 }'
    board = f'[[boards]]\nid = "kv"\nname = "Kit"\nhostname = "kv"\n{image}\n{dpu}'
    write_own(board, "boards.toml")
    write_own(OWN + 'published = [{ board = "KIT", fps = 5 }]')
    assert find_demo("mine").published[0].board == board_model("kit").id


def test_the_command_lists_searches_and_describes():
    listing = dpudeck("demos").out
    assert listing.index("adas_detection") < listing.index("Driving") < listing.index("lanedetect")
    assert max(map(len, listing.splitlines())) <= 80
    assert "densebox_320_320" in dpudeck("demos", "facedetect").out
    assert "adas_detection" not in dpudeck("demos", "lidar").out
    missing = dpudeck("demos", "fcaedetect")
    assert (missing.status, "Did you mean 'facedetect'?" in missing.err) == (2, True)


def own_board(board_id, fingerprint):
    image = 'image = { url = "http://127.0.0.1/kv.zip" }'
    dpu = f'dpu = {{ arch = "B4096", fingerprint = {fingerprint}, cores = 1, mhz = 300 }}'
    names = f'id = "{board_id}"\nname = "Kit"\nhostname = "xilinx-zcu102-20222"'
    write_own(f"[[boards]]\n{names}\n{image}\n{dpu}", "boards.toml")


@pytest.mark.parametrize("written", ["0x101000056010407", '"0x101000056010407"'])
def test_a_fingerprint_may_be_in_quotes(written):
    own_board("kit", written)
    assert board_model("kit").dpu.fingerprint == 0x101000056010407


def test_a_fingerprint_that_is_no_number_is_placed():
    own_board("kit", '"B4096"')
    with pytest.raises(Refused, match=r"line 6 .* such as 0x"):
        board_model("kit")


def test_a_users_entry_for_one_of_amds_boards_replaces_the_shipped_one():
    own_board("kv260", 1)
    assert board_model("kv260").name == board_model("xilinx-zcu102-20222").name == "Kit"
    boards = {figure.board for figure in find_demo("facedetect_benchmark").published}
    assert boards == {"u96v2", "zcu102@2.0", "zcu104@2.0"}


def test_a_board_means_its_newest_release_unless_one_is_named():
    names = [" KV260", "Kria@2.5", "zcu104@2.0", "u96v2@2.0"]
    assert [board_model(n).id for n in names] == ["kv260@3.0", "kv260@2.5", "zcu104@2.0", "u96v2"]
    with pytest.raises(Misuse) as caught:
        board_model("kv260@3.5")
    assert "kv260@2.5" in caught.value.fix


def test_bench_adds_the_models_that_amd_publishes_for_the_release():
    avnet, amd = usual(), usual("amd-3.0")
    assert len(avnet) == 4
    assert {choice.model for choice in set(amd) - set(avnet)} == {
        "resnet_v1_50_tf",
        "inception_v1_tf",
    }
    figures = published("classification_benchmark", "resnet_v1_50_tf", 1)
    assert {figure.board: figure.fps for figure in figures}["zcu102@2.5"] == 87.95


def test_a_card_device_and_a_usb_id_are_taken_as_other_tools_print_them():
    write_own(
        '[[boards]]\nid = "mine"\nname = "Mine"\nhostname = "mine"\n'
        'sd_device = "/dev/mmcblk1"\nusb_bridge = "10C4:EA70"\nimage.url = "http://localhost/a"\n'
        'dpu = { arch = "B4096", fingerprint = 1, cores = 1, mhz = 300 }\n',
        "boards.toml",
    )
    model = board_model("mine")
    assert (model.sd_device, model.usb_bridge) == ("mmcblk1", "10c4:ea70")
