"""`dpudeck flash` with the options for ready cards, to cards and to files."""

import os
import shutil
import signal
import tarfile

import msgspec
import pytest
from passlib.hash import sha512_crypt

from assets.catalog.boards import board_model, platform_of
from assets.core.errors import Cancelled, DeckError
from assets.core.events import CancelFlag, Note, Progress
from assets.files.paths import config_dir
from demos.agent.tasks import inventory as task
from demos.link.login import password_file
from demos.link.saved import SavedBoard, book
from demos.ready.batch import ReadyBatch
from demos.ready.image import demo_files, inventory_of
from demos.ready.wishes import Wishes
from demos.run.inventory import Inventory, request
from dpudeck.flash import FlashRequest, flash
from flasher.ready.editor import ImageEditor
from flasher.source.naming import parse_source
from flasher.to_file import write_files
from tests.demos.board.test_amd_boards import downloads  # noqa: F401
from tests.demos.ready.images import (
    BOOT_MIB,
    board_image,
    furnish,
    opened_card,
    published,
    read_json,
)
from tests.demos.show.folder import booth_folder
from tests.flasher.kit import Agreeing, call
from tests.rig.fixtures import MIB, tool
from tests.support import dpudeck

SHOW = """# Our booth
[[boards]]
address = "Left"
mode = "1280x720"
demos = [{demo = "adas_detection", source = "small.avi"}, "facedetect"]

[[boards]]
address = "right"
demos = [{demo = "segmentation", source = "large.avi"}]
"""
SECRETS = {"DPUDECK_NEW_PASSWORD": "root's new secret", "DPUDECK_WIFI_PASSWORD": "the venue's own"}


@pytest.fixture
def show(tmp_path):
    (tmp_path / "small.avi").write_bytes(os.urandom(MIB + 7))
    # Too large for both partitions, since no upload may take the last 50 MB.
    (tmp_path / "large.avi").write_bytes(bytes(12 * MIB))
    (tmp_path / "booth.toml").write_text(SHOW)
    return tmp_path / "booth.toml"


def to_file(image, target, notes=None, **wishes):
    request = FlashRequest(str(image), files=(target,), lockdown="on", **wishes)
    return call(flash, request, ([] if notes is None else notes).append, Agreeing()).labels[0]


@pytest.mark.slow
def test_two_cards_of_one_run_are_each_their_own(u96_image, show, insert_card, tmp_path):
    cards, before = [insert_card(), insert_card()], tool("md5sum", u96_image)
    ready = "--show", show, "--wifi", "Hall 3", "--ip", "192.0.2.7/24", "--ip", "dhcp"
    places = [word for card in cards for word in ("--to", card.device)]
    done = dpudeck(
        "flash", u96_image, *ready, *places, "--allow-fixed", "-y", "--json", env=SECRETS
    )
    assert done.status == 0, done.out
    assert tool("md5sum", u96_image) == before
    left, right = (card["label"] for card in done.result["cards"])
    assert (left["address"], left["plays"]) == ("ssh://192.0.2.7", ["adas_detection", "facedetect"])
    assert (right["address"], right["later"]) == (None, ["large.avi"])
    assert right["plays"] == ["segmentation"]
    assert "shorten the clip" in done.out
    assert "any computer can read" in done.out
    assert show.read_text() == SHOW
    one, two = book().load().boards
    assert (one.name, one.id, two.name, two.id) == ("Left", left["id"], "right", right["id"])
    assert len({*one.host_keys, *two.host_keys}) == 6

    folders = [opened_card(card.device, tmp_path / f"card{n}") for n, card in enumerate(cards)]
    settings = [read_json(folder / "settings.json") for folder in folders]
    assert [(s["hostname"], s["address"]) for s in settings] == [
        ("left", "192.0.2.7/24"),
        ("right", ""),
    ]
    (clip,) = folders[0].glob("file-*")
    assert clip.read_bytes() == (tmp_path / "small.avi").read_bytes()
    playlist = read_json(folders[0] / "playlist.json")
    assert playlist["entries"][0]["clip"] == settings[0]["files"][clip.name]
    everything = b"".join(file.read_bytes() for file in folders[0].iterdir()) + done.out.encode()
    assert not any(secret.encode() in everything for secret in SECRETS.values())

    assert dpudeck("verify", u96_image, cards[0].device, "--json").result["ready"]
    with open(cards[0].device, "r+b") as card:
        card.seek(card.read(BOOT_MIB * MIB).index((tmp_path / "small.avi").read_bytes()[:64]))
        card.write(b"worn")
    damaged = dpudeck("verify", u96_image, cards[0].device, "--json")
    assert damaged.result["error"]["kind"] == "card-differs"


@pytest.mark.slow
def test_a_ready_card_is_locked_with_the_kept_password_unless_told_not_to(u96_image, tmp_path):
    def written(name, *flags, env=None):
        card = tmp_path / f"{name}.img"
        run = dpudeck("flash", u96_image, "--name", name, "--to-file", card, *flags, env=env)
        folder = opened_card(card, tmp_path / name)
        hashed = read_json(folder / "secrets.json").get("password_hash")
        assert read_json(folder / "settings.json")["lockdown"] == bool(hashed)
        return run.out + run.err, hashed

    assert written("open", "--no-lockdown")[1] is None
    _, hashed = written("own", env=SECRETS)
    assert sha512_crypt.verify(SECRETS["DPUDECK_NEW_PASSWORD"], hashed)
    assert not password_file().path.exists()
    said, hashed = written("usual")
    kept = password_file().load().password
    assert sha512_crypt.verify(kept, hashed)
    assert str(password_file().path) in said and kept not in said


def test_no_card_is_written_if_its_password_cannot_be_kept(u96_image, tmp_path):
    password_file().path.mkdir(parents=True)
    with pytest.raises(DeckError, match=r"passwords\.json"):
        to_file(u96_image, tmp_path / "a.img", names=("a",))
    assert not (tmp_path / "a.img").exists()


@pytest.mark.slow
def test_a_card_that_fails_gets_no_saved_board(u96_image, insert_card):
    good, small = insert_card(), insert_card(size=8 * MIB)
    names = "--name", "a", "--name", "b", "--to", small.device, "--to", good.device
    done = dpudeck("flash", u96_image, *names, "--allow-fixed", "--yes")
    assert done.status == 1
    assert done.out.splitlines()[-1].split()[:3] == [good.device, "b", "b"]
    assert [board.name for board in book().load().boards] == ["b"]


@pytest.mark.slow
def test_a_failed_card_gets_its_role_when_it_is_written_alone(u96_image, show, insert_card):
    good, small, new = insert_card(), insert_card(size=8 * MIB), insert_card()
    words = "flash", u96_image, "--show", show, "--allow-fixed", "--yes", "--json"
    first = dpudeck(*words, "--to", good.device, "--to", small.device)
    assert "The card for 'right' failed. Write that one again, with the same show." in first.out
    (left,) = book().load().boards
    (card,) = dpudeck(*words, "--to", new.device).result["cards"]
    assert (card["label"]["name"], card["label"]["plays"]) == ("right", ["segmentation"])
    assert book().load().named("left") == left


@pytest.mark.slow
def test_a_stack_of_cards_goes_round_roles_that_have_no_name(u96_image, tmp_path):
    show, addresses = tmp_path / "booth.toml", ("192.0.2.21", "sim:u96v2")
    show.write_text("".join(f'[[boards]]\naddress="{at}"\ndemos=["ppdemo"]\n' for at in addresses))
    labels = [to_file(u96_image, tmp_path / "0.img", show=show)]
    assert [card.role.address for card in ReadyBatch(Wishes(show=show), None, "u96v2").cards] == [
        "sim:u96v2"
    ]
    labels += [to_file(u96_image, tmp_path / f"{n}.img", show=show) for n in (1, 2)]
    assert [label.name for label in labels] == ["board-1", "board-2", "board-1"]
    assert [board.id for board in book().load().boards] == [label.id for label in labels[1:]]


@pytest.mark.slow
def test_an_interruption_keeps_the_file_that_is_whole_and_saves_its_board(u96_image, tmp_path):
    files, events = (tmp_path / "a.img", tmp_path / "b.img"), []

    def stop_at_the_second(event):
        if getattr(event, "subject", "") == str(files[1]) and not events:
            signal.raise_signal(signal.SIGINT)
            events.append(event)
        elif events:
            events.append(event)

    with pytest.raises(Cancelled):
        call(flash, FlashRequest(str(u96_image), files=files, names=("a", "b")), stop_at_the_second)
    assert [card["ok"] for card in events[-1].fields()["cards"]] == [True, False]
    assert [file.exists() for file in files] == [True, False]
    assert [board.name for board in book().load().boards] == ["a"]


@pytest.mark.slow
def test_a_name_that_another_run_took_meanwhile_is_left_to_it(u96_image, tmp_path):
    notes = []

    def other_run(event):
        if not notes:
            with book().edit() as known:
                known.add(SavedBoard("board-1", "ssh://192.0.2.1", id="theirs"))
        notes.append(getattr(event, "text", ""))

    request = FlashRequest(str(u96_image), files=(tmp_path / "a.img",), lockdown="on")
    (label,) = call(flash, request, other_run).labels
    saved = {board.name: board.id for board in book().load().boards}
    assert saved == {"board-1": "theirs", label.name: label.id}
    assert label.name == f"board-1 {label.id}"
    assert any("meanwhile" in note for note in notes)


def test_what_a_killed_run_prepared_goes_at_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    batch = ReadyBatch(Wishes(), 1, "u96v2")
    with batch.filling([0], print, CancelFlag()):
        (folder,) = tmp_path.glob("*dpudeck-*")
    # No system has a process of this number.
    (left := tmp_path / folder.name.replace(f"-{os.getpid()}-", "-999999999-")).mkdir()
    with batch.filling([0], print, CancelFlag()):
        assert not left.exists()


def test_only_the_clips_of_the_roles_being_written_have_to_be_videos(show, tmp_path):
    (tmp_path / "large.avi").write_text("<html>Please sign in</html>")
    ReadyBatch(Wishes(show=show), 1, "u96v2")
    with pytest.raises(DeckError, match="text, and not a video"):
        ReadyBatch(Wishes(show=show), 2, "u96v2")


def without_vitis_ai(root):
    shutil.rmtree(root / "home/root/Vitis-AI")
    (root / "usr/bin/xdputil").unlink()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda root: (root / "etc/hostname").write_text("pi"), "unknown-image", "hostname 'pi'"),
        (without_vitis_ai, "unknown-image", "no Vitis-AI"),
        (lambda root: shutil.rmtree(root / "etc/rc5.d"), "unknown-image", "no folder /etc/rc5.d"),
        (lambda root: shutil.rmtree(root / "home/root/Vitis-AI"), "nothing-to-play", "left out"),
    ],
)
def test_an_image_that_will_not_do_is_refused(show, tmp_path, change, kind, words):
    with pytest.raises(DeckError, match=words) as caught:
        to_file(board_image(tmp_path, "u96v2", change), tmp_path / "out.img", show=show)
    assert (caught.value.kind, caught.value.status) == (kind, 3)
    assert not (tmp_path / "out.img").exists()
    assert not book().load().boards


@pytest.mark.slow
def test_a_full_image_is_refused_untouched_and_can_be_written_plain(u96_image, tmp_path):
    image, card = tmp_path / "full.img", tmp_path / "card.img"
    tool("cp", "--sparse=always", u96_image, image)
    (tmp_path / "kernel").write_bytes(bytes(BOOT_MIB * MIB - 150_000))
    tool("mcopy", "-i", f"{image}@@4096", tmp_path / "kernel", "::")
    card.write_bytes(b"as it was")
    refused = dpudeck("flash", image, "--name", "a", "--to-file", card, "--yes", "--json")
    assert (refused.status, refused.result["error"]["kind"]) == (3, "no-room")
    assert card.read_bytes() == b"as it was"
    assert dpudeck("flash", image, "--to-file", card, "--yes").status == 0
    tool("cmp", image, card)


@pytest.mark.slow
@pytest.mark.usefixtures("downloads")
def test_an_amd_card_gets_the_sample_clips_and_a_systemd_hook(show, tmp_path):
    def as_published(root):
        for pattern in ("images", "video"):
            for folder in list(root.glob(f"home/root/Vitis-AI/**/{pattern}")):
                shutil.rmtree(folder)

    show.write_text('[[boards]]\naddress = "a"\ndemos = ["adas_detection", "resnet50"]')
    image, target, notes = board_image(tmp_path, "zcu104", as_published), tmp_path / "a.img", []
    label = to_file(image, target, notes, show=show)
    assert (label.hostname, label.plays) == ("a-zcu104", ["adas_detection", "resnet50"])
    assert not [n for n in notes if isinstance(n, Note) and "left out" in n.text]
    folder = opened_card(target, tmp_path / "card")
    (parcel,) = [
        folder / name
        for name, place in read_json(folder / "settings.json")["files"].items()
        if "vitis_ai_runtime" in place
    ]
    with tarfile.open(parcel) as packed:
        (clip,) = (name for name in packed.getnames() if "adas_detection/video" in name)
    assert read_json(folder / "playlist.json")["entries"][0]["clip"].endswith(clip.lstrip("."))
    assert list(read_json(folder / "secrets.json")["host_keys"]) == [
        "/etc/dropbear/dropbear_rsa_host_key"
    ]
    link = "cat /etc/systemd/system/multi-user.target.wants/../dpudeck-ready.service"
    assert "first-boot.pyz" in tool("debugfs", "-R", link, f"{target}?offset={BOOT_MIB * MIB}")


def test_an_image_gives_the_inventory_that_its_board_would(u96_image, tmp_path):
    model = board_model("u96v2")
    platform = platform_of(model)
    furnish(tmp_path, model)
    on_board = msgspec.convert(task.main(str(tmp_path), **request(platform)), Inventory)
    data = u96_image.read_bytes()
    image = ImageEditor("image", lambda: iter([data]), len(data))
    from_image = inventory_of(demo_files(image, platform, []), platform, on_board.free, [])
    assert from_image == msgspec.structs.replace(on_board, has_camera=True)
    assert len(on_board.folders) > 30 and len(on_board.installed) > 30 and on_board.clips


def test_a_file_that_another_run_saved_meanwhile_is_not_replaced(u96_image, tmp_path):
    target = tmp_path / "card.img"

    def other_run(event):
        target.write_text("theirs")

    with pytest.raises(DeckError, match="already exists"):
        write_files(parse_source(str(u96_image)), [target], emit=other_run, cancel=CancelFlag())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.slow
def test_each_card_gets_its_roles_image_and_one_that_fails_stops_no_other(insert_card, tmp_path):
    show, cards = (
        booth_folder(tmp_path / "stand", BOOT_MIB * MIB),
        [insert_card() for _ in range(3)],
    )
    words = "flash", "--show", show, "--allow-fixed", "--yes", "--json", "--wifi", "Hall"
    places = [word for card in cards for word in ("--to", card.device)]
    with published(tmp_path, "kv260", "zcu104", "u96v2"):
        twice = dpudeck(*words, *places[:4], *places[:2], env=SECRETS)
        assert twice.result["error"]["kind"] == "same-card"
        boards = (config_dir() / "boards.toml").read_text()
        (config_dir() / "boards.toml").write_text(
            boards.replace(board_model("zcu104").image.md5, "0" * 32)
        )
        run = dpudeck(*words, *places, env=SECRETS)
        assert dpudeck("verify", "kv260", cards[0].device, "--json").result["ready"]
    assert (run.status, [card["ok"] for card in run.result["cards"]]) == (1, [True, False, True])
    assert [(it.name, it.model) for it in book().load().boards] == [
        ("left", "kv260"),
        ("right", "u96v2"),
    ]
    left, right = (
        read_json(opened_card(cards[n].device, tmp_path / str(n)) / "settings.json") for n in (0, 2)
    )
    assert (left["wifi"], right["wifi"]) == (None, "Hall")
    (large,) = (name for name in left["files"] if name.startswith("/"))
    tool(
        "debugfs",
        "-R",
        f"dump {large} {tmp_path}/back",
        f"{cards[0].device}?offset={BOOT_MIB * MIB}",
    )
    tool("cmp", tmp_path / "back", show.with_name("street.webm"))


@pytest.mark.slow
def test_a_board_is_saved_before_the_next_image_is_written(tmp_path):
    files = tuple(tmp_path / f"{name}.img" for name in ("left", "middle", "right"))
    request = FlashRequest(None, files=files, show=booth_folder(tmp_path / "stand"), lockdown="on")
    saved_at_start = {}

    def emit(event):
        if isinstance(event, Progress):
            saved_at_start.setdefault(event.subject, [board.name for board in book().load().boards])

    with published(tmp_path, "kv260", "zcu104", "u96v2"):
        labels = call(flash, request, emit, Agreeing()).labels
    assert [saved_at_start[str(file)] for file in files] == [[], ["left"], ["left", "middle"]]
    assert [it.name for it in labels] == [it.name for it in book().load().boards]
