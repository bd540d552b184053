"""`put` and `get`, over both links."""

import asyncio
import os

import pytest

from assets.core.errors import DeckError, Refused
from assets.core.events import ignore
from demos.board import transfer
from demos.sim import simulated_board
from tests.demos.rig import command, connected

pytestmark = pytest.mark.slow

ODD = "it's a $(name) ü *.bin"
LATIN_1 = os.fsdecode(b"caf\xe9")


def contents(top):
    return {
        str(path.relative_to(top)): path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))
        for path in top.rglob("*")
    }


async def never(question):
    raise AssertionError(question)


@pytest.mark.parametrize(("link", "length"), [("ssh", 2 << 20), ("serial", 3000)])
async def test_a_folder_goes_there_and_back(link, length, monkeypatch, tmp_path):
    (tmp_path / "kit/empty folder").mkdir(parents=True)
    (tmp_path / "kit" / LATIN_1).mkdir()
    (tmp_path / "kit" / LATIN_1 / LATIN_1).touch()
    (tmp_path / "kit" / ODD).write_bytes(os.urandom(length))
    (tmp_path / "kit/run.sh").touch(0o755)
    (tmp_path / "back").mkdir()
    async with connected(monkeypatch, link) as (sim, board):
        sent = await transfer.put(board.shell, tmp_path / "kit", "new/", never, ignore)
        assert sent == transfer.Copied("/home/root/new/kit", 3, length)
        await transfer.get(board.shell, "~/new/kit", tmp_path / "back", never, ignore)
        assert contents(sim.root / "home/root/new/kit") == contents(tmp_path / "kit")
    assert contents(tmp_path / "back/kit") == contents(tmp_path / "kit")


async def test_nothing_is_replaced_unasked(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("new")
    async with simulated_board() as sim:
        (there := sim.root / "home/root/notes.txt").write_text("old")
        assert (await command(sim, "put", file)).status == 3
        assert (await command(sim, "get", "notes.txt", file)).status == 3
        assert (await command(sim, "get", "nothing", tmp_path)).status == 2
        assert (there.read_text(), file.read_text()) == ("old", "new")
        result = (await command(sim, "put", file, "--yes")).result
        assert (result["path"], result["bytes"], there.read_text()) == (
            "/home/root/notes.txt",
            3,
            "new",
        )


@pytest.mark.parametrize("link", ["ssh", "serial"])
async def test_a_copy_that_is_cut_short_or_changes_leaves_no_file(link, monkeypatch, tmp_path):
    (big := tmp_path / "big").write_bytes(bytes(20_000))
    (back := tmp_path / "back").mkdir()
    async with connected(monkeypatch, link) as (sim, board):
        board.link.piece = 500
        folder = sim.root / "home/root/in"
        sending = asyncio.create_task(
            transfer.put(board.shell, big, "in/", never, lambda event: sending.cancel())
        )
        await asyncio.wait([sending])
        assert (sending.cancelled(), list(folder.iterdir())) == (True, [])

        (log := folder / "log").write_bytes(b"before")
        with pytest.raises(DeckError, match="changed as it was read"):
            await transfer.get(board.shell, "in/log", back, never, lambda _: log.write_text("on"))
        assert list(back.iterdir()) == []


def modes(top):
    return {path.name: path.stat().st_mode & 0o777 for path in (top, *top.rglob("*"))}


async def agree(question):
    pass


@pytest.mark.parametrize("link", ["ssh", "serial"])
async def test_what_is_private_stays_private(link, monkeypatch, tmp_path):
    (kit := tmp_path / "kit").mkdir(0o700)
    wanted = {"key": 0o600, "old.pem": 0o400, "run": 0o750, "notes": 0o644}
    for name, mode in wanted.items():
        (kit / name).write_text("secret")
        (kit / name).chmod(mode)
    wanted["kit"] = 0o700
    async with connected(monkeypatch, link) as (sim, board):
        there, back, drafts = sim.root / "home/root/kit", tmp_path / "back/kit", set()
        back.parent.mkdir()

        def look(event):
            drafts.update(path.stat().st_mode & 0o777 for path in there.glob(".dpudeck-*"))

        await transfer.put(board.shell, kit, None, never, look)
        await transfer.get(board.shell, "kit", back.parent, never, ignore)
        assert (modes(there), modes(back), drafts) == (wanted, wanted, {0o600})

        # Windows and FAT drives give every file this mode.
        (kit / "key").chmod(0o666)
        await transfer.put(board.shell, kit / "key", "kit", agree, ignore)
        await transfer.put(board.shell, kit / "key", "kit/new", never, ignore)
        await transfer.get(board.shell, "kit/notes", back / "key", agree, ignore)
        assert (modes(there), modes(back)) == ({**wanted, "new": 0o644}, wanted)


@pytest.mark.parametrize("way", ["put", "get"])
async def test_nothing_goes_through_a_link_unasked(way, monkeypatch, tmp_path):
    async def refuse(question):
        raise Refused("not-confirmed", str(question), "")

    async def copy(confirm):
        if way == "put":
            return await transfer.put(board.shell, source, None, confirm, ignore)
        return await transfer.get(board.shell, "site", tmp_path, confirm, ignore)

    async with connected(monkeypatch) as (sim, board):
        sites = tmp_path / "site", sim.root / "home/root/site"
        source, target = sites if way == "put" else sites[::-1]
        (source / "data").mkdir(parents=True)
        (source / "data/a").write_text("new")
        (source / "b").write_text("new")
        for folder in (target, elsewhere := target.with_name("elsewhere")):
            folder.mkdir()
            folder.chmod(0o777)
        (elsewhere / "a").write_text("old")
        for name, to, words in [
            ("data", "../elsewhere", r"data.* is a link to .*elsewhere\. Replace 1 file"),
            ("data", "..", r"data.* is a link to .*\. Copy there\?"),
            ("b", "../elsewhere/a", r"b.* is a link to .*elsewhere/a\. Replace 1 file"),
            ("data", "../nowhere", "another kind of thing"),
            ("b", "../nowhere", "another kind of thing"),
            ("b", "../elsewhere", "another kind of thing"),
        ]:
            (target / name).symlink_to(to)
            with pytest.raises(Refused, match=words):
                await copy(refuse)
            (target / name).unlink()
        (target / "data").symlink_to("../elsewhere")
        (target / "b").symlink_to("data/a")
        with pytest.raises(Refused, match="A link makes one file of"):
            await copy(agree)
        assert (elsewhere / "a").read_text() == "old"

        (elsewhere / "a").rename(elsewhere / "c")
        (target / "b").unlink()
        (target / "b").symlink_to("data/c")
        await copy(agree)
        assert [(elsewhere / name).read_text() for name in "ac"] == ["new", "new"]
        assert all(path.is_symlink() for path in target.iterdir())


@pytest.mark.parametrize("link", ["ssh", "serial"])
async def test_a_file_that_changes_as_it_is_sent_replaces_nothing(link, monkeypatch, tmp_path):
    def rewrite_at_the_same_time(event):
        file.write_bytes(b"b" * 300)
        os.utime(file, (0, 0))

    file = tmp_path / "model"
    async with connected(monkeypatch, link) as (sim, board):
        board.link.piece = 100
        (there := sim.root / "home/root/model").write_text("earlier")
        for change in (rewrite_at_the_same_time, lambda event: file.write_bytes(b"")):
            file.write_bytes(b"a" * 300)
            os.utime(file, (0, 0))
            with pytest.raises(DeckError, match="changed while it was being sent"):
                await transfer.put(board.shell, file, None, agree, change)
        assert (there.read_text(), list(there.parent.glob(".dpudeck-*"))) == ("earlier", [])


async def test_the_command_takes_and_reports_a_name_that_is_not_utf8(tmp_path):
    (file := tmp_path / LATIN_1).write_text("menu")
    async with simulated_board() as sim:
        assert (await command(sim, "put", file)).result["path"] == f"/home/root/{LATIN_1}"
        assert LATIN_1 in (await command(sim, "put", file)).result["error"]["message"]
        assert (await command(sim, "get", LATIN_1, file, "--yes")).result["path"] == str(file)
