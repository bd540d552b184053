"""A booth's own models, scripts and programs, as this computer reads and packs them."""

import shutil
import zipfile

import pytest
from PIL import Image

from assets.core.errors import DeckError
from assets.files.paths import config_dir
from assets.files.store import write_whole
from demos.link.saved import SavedBoard, book
from demos.ready.handover import hand_over, take_over
from demos.run.choice import remember_models
from demos.show.booth import load_booth, moved, read_booth
from demos.show.rehearsal import Rehearsal
from dpudeck.show import CheckShowRequest, check_show
from tests.demos.run.models import YOLO, model_file, network_file
from tests.demos.show.folder import DETECT, booth_folder
from tests.flasher.kit import call


@pytest.fixture
def show(tmp_path):
    return booth_folder(tmp_path / "stand")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def one_board(folder, *demos):
    folder.mkdir(exist_ok=True)
    text = f'[[boards]]\naddress = "sim:u96v2"\ndemos = [{", ".join(demos)}]\n'
    (folder / "booth.toml").write_text(text)
    return folder / "booth.toml"


def on_boards(path):
    """What the boards would get."""
    turns = [each for _, each in load_booth(path).every_turn]
    return [
        (
            it.title,
            it.choice.demo,
            it.choice.row.command,
            it.choice.pictures_on_board,
            *((upload.folder, upload.rows) for upload in it.choice.uploads),
        )
        for it in turns
    ]


def test_a_copy_as_windows_would_save_it_sends_the_same(show, tmp_path):
    (show.parent / "hats/detect").chmod(0o755)
    copy = shutil.copytree(show.parent, tmp_path / "Kopie für Jo", copy_function=shutil.copyfile)
    (copy / "demos.toml").rename(copy / "Demos.TOML")
    for file in copy / "booth.toml", copy / "Demos.TOML":
        text = file.read_text().replace("models/", "Models\\\\").replace('"kv260"', '" KV260 "')
        file.write_text(text.replace('["hard_hats"', '["Hard_Hats"'), "utf-8-sig", newline="\r\n")
    assert on_boards(copy / "booth.toml") == on_boards(show)


def test_a_changed_model_gets_a_new_folder_and_no_other_does(show):
    before = on_boards(show)
    (show.parent / "models/names.txt").write_text("van\nbus\nbike\n")
    assert [one == two for one, two in zip(before, on_boards(show), strict=True)] == [
        *(False, False, True, True, True, True)
    ]


def test_visitors_get_no_name_of_a_model_and_no_two_buttons_alike(tmp_path):
    network_file(tmp_path, name="yolov8n_pt.xmodel")
    demos = '"facedetect"', '"facedetect:densebox_320_320"', '"yolov8n_pt.xmodel"'
    titles = [row[0] for row in on_boards(one_board(tmp_path, *demos))]
    assert titles == ["Face detection 1", "Face detection 2", "Object detection"]


def test_a_script_beside_the_show_takes_only_what_it_names(tmp_path):
    texts = {
        "go.py": "import os, util\nopen('names.txt'), open('.secrets/token'), list('reports')",
        "util.py": "from parts.a import b\nx = './data/a.bin'",
        "other.py": "open('day.html')",
    }
    wanted = ["data/a.bin", "go.py", "names.txt", "parts/a.py", "util.py"]
    for name in (*wanted, *texts, "data/b.bin", "day.html", ".secrets/token", "reports/a.csv"):
        write_whole(tmp_path / name, texts.get(name, "").encode())
    (*_, (_, files)) = on_boards(one_board(tmp_path, '"go.py"'))[0]
    assert sorted(files) == wanted
    with pytest.raises(DeckError, match="holds the whole booth"):
        on_boards(one_board(tmp_path / "inner", '"../go.py"'))


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("booth.toml", '"hard_hats"', '"hard_hat"', "Did you mean 'hard_hats'"),
        ("booth.toml", "count/count.py", "count/cnt.py", "no script"),
        ("booth.toml", "logo.png", "models/names.txt", "line 4 (logo): names.txt is not a whole"),
        ("booth.toml", '"zcu104"', '"zcu14"', "(boards 2 model)"),
        ("booth.toml", '"resnet50"', '{demo = "resnet50", labels = "a"}', "only for a demo that"),
        ("models/names.txt", "bike\n", "", "2 labels"),
        ("demos.toml", '"hats"', '"hat"', "Did you mean 'hats'"),
        ("demos.toml", '"hats"', '"."', "a folder of its own"),
        ("demos.toml", "./detect", "./detector", "detector: No such file"),
        ("demos.toml", "{xmodel}", "{model}", "helmets/helmets.prototxt"),
        ("count/count.py", "while True:", "while (:", "line 3"),
        ("hats/detect", DETECT, DETECT.replace("\n", "\r\n"), "Windows line ends"),
    ],
)
def test_a_mistake_names_its_cause(show, file, old, new, words):
    edit(show.parent / file, old, new)
    with pytest.raises(DeckError) as caught:
        load_booth(show)
    assert words in f"{caught.value.message} {caught.value.fix}"


def test_a_show_whose_demo_is_gone_still_tells_its_boards(show):
    (show.parent / "demos.toml").unlink()
    booth = read_booth(show)
    assert len(booth.plan.boards) == 3 and "no demo 'hard_hats'" in booth.mistake.message
    assert booth.brand.logo.startswith("data:image/png")


def test_a_show_may_itself_be_called_demos_toml(tmp_path):
    assert on_boards(one_board(tmp_path, '"ppdemo"').rename(tmp_path / "demos.toml"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("kv260", "KV260@3.0", "good show"),
        ("kv260", "kv260@2.5", "net.xmodel does not fit Left's"),
        ("zcu104", "u96v2", "helmets.xmodel does not fit Middle's"),
        ('model = "zcu104"', "", "no board is saved as 'middle'"),
    ],
)
def test_a_show_is_checked_against_its_models_before_it_has_boards(show, old, new, words):
    edit(show, old, new)
    try:
        said = call(check_show, CheckShowRequest(show)).verdict
    except DeckError as error:
        said = error.message
    assert words in said


def test_a_model_with_no_release_has_that_of_its_board(show):
    role, rehearsal = load_booth(show).plan.boards[0], Rehearsal()
    assert rehearsal.address(role) == "sim:kv260@3.0"
    with book().edit() as known:
        known.add(SavedBoard("left", "COM3", "kv260@2.5"))
    assert rehearsal.address(role) == "sim:kv260@2.5"


def test_saving_elsewhere_keeps_files_or_says_what_stays_behind(show, tmp_path):
    with pytest.raises(DeckError, match="no demo 'hard_hats'"):
        moved(load_booth(show), tmp_path / "a.toml")
    edit(show, '"hard_hats", ', "")
    plan = moved(load_booth(show), tmp_path / "a.toml")
    assert plan.logo == str(show.parent / "logo.png")


def test_a_handover_carries_all_that_a_show_names_from_anywhere(tmp_path, monkeypatch):
    far = booth_folder(tmp_path / "far").parent
    (far / "lib").mkdir()
    model_file(far / "lib")
    (far / "lib/mine.prototxt").write_text(YOLO)
    (far / "shots").mkdir()
    Image.new("RGB", (8, 8)).save(far / "shots/a.jpg")
    (inside := tmp_path / "stand/m").mkdir(parents=True)
    network_file(inside).with_suffix(".dpudeck.toml").write_text(
        f'labels = "{far}/models/names.txt"'
    )
    row = '[[demos]]\nid = "old"\nfolder = "~/old"\ncommand = ["./old"]\nenv = {A = "b"}'
    write_whole(config_dir() / "demos.toml", row.encode())
    remember_models({"my_faces": "DENSE_BOX"})
    show = one_board(
        inside.parent,
        *('"old"', '"facedetect:my_faces"', '"yolov3:../far/lib"', '"../far/count/count.py"'),
        f'{{demo = "{far}/models", labels = "../far/models/names.txt", source = "../far/shots"}}',
        '"m/net.xmodel"',
    )
    ours = on_boards(show)
    hand_over(show, tmp_path / "stand.zip", with_key=False)
    assert not [it for it in zipfile.ZipFile(tmp_path / "stand.zip").namelist() if "hats" in it]
    shutil.rmtree(far)
    for name in ("CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name))
    assert on_boards(take_over(tmp_path / "stand.zip", tmp_path / "taken")) == ours


def test_a_booth_in_one_folder_is_handed_over_unchanged(show, tmp_path):
    for name, model in (("left", "kv260"), ("middle", "zcu104"), ("right", "u96v2")):
        edit(show, f'address = "{name}"', f'address = "sim:{model}"')
    hand_over(show, tmp_path / "stand.zip", with_key=False)
    taken = take_over(tmp_path / "stand.zip", tmp_path / "taken").parent
    ours, theirs = (
        {it.relative_to(top): it.read_bytes() for it in top.rglob("*") if it.is_file()}
        for top in (show.parent, taken)
    )
    assert ours == theirs
