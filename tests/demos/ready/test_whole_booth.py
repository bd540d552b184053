"""One folder becomes three playing boards, and then a colleague's booth."""

import asyncio
import json
import re
import shutil

import pytest

from demos.board.board import open_board
from demos.sim import simulated_board
from tests.browser import browse
from tests.demos.ready.images import BOOT_MIB, opened_card, published
from tests.demos.show.booth import rows
from tests.demos.show.folder import booth_folder
from tests.rig.fixtures import MIB
from tests.support import dpudeck, until
from tests.webui.serving import serving

MODELS = {"left": "kv260", "middle": "zcu104", "right": "u96v2", "Left spare": "kv260"}


async def command(*words, status=0, **options):
    run = await asyncio.to_thread(dpudeck, *words, "--json", **options)
    assert run.status == status, run.out
    return run


def choose_the_yard(url):
    with browse(url) as tab:
        for words in ("Acme & <Sons>", "Street", "Yard", "Hard hats", "frames per second"):
            tab.see(words)
        tab.wait("document.querySelector('#logo').naturalWidth == 90")
        assert not re.search(r"xmodel|\bnet\b|watt", tab.text)
        tab.tap("#demos button", "Yard")
        tab.wait("document.querySelector('#playing').innerText == 'Yard'")
        tab.see("frames per second")


@pytest.mark.slow
async def test_from_one_folder_to_the_same_report_on_two_laptops(booth, tmp_path, monkeypatch):
    # The clip is larger than the whole FAT partition.
    show = booth_folder(tmp_path / "stand", clip_size=BOOT_MIB * MIB)
    cards = {name: tmp_path / f"{name}.img" for name in MODELS}
    *roles, spare = (("--to-file", card) for card in cards.values())
    with published(tmp_path, *MODELS.values()):
        written = await command("flash", "--show", show, *sum(roles, ()))
        await command("flash", "--show", show, "--spare", "--name", "Left", *spare)
    labels = [card["label"] for card in written.result["cards"]]
    assert [(it["model"], len(it["plays"]), it["later"]) for it in labels] == [
        (MODELS[name], 2, []) for name in ("left", "middle", "right")
    ]
    opened_card(cards["left"], tmp_path / "checked")

    sims = {}
    for name, model in MODELS.items():
        sims[name] = await booth.stack.enter_async_context(simulated_board(model, card=cards[name]))
        # Simulated boards have no NAME.local. First contact saves the address.
        async with open_board(sims[name].ssh) as board:
            assert board.name == name
    firsts = "net.xmodel", "hard_hats", "facedetect", "net.xmodel"
    for sim, demo in zip(sims.values(), firsts, strict=True):
        assert (await until(lambda sim=sim: rows(sim, "start")))[0].demo == demo
    await sims["Left spare"].power_cut()

    checked = await command("doctor", "--show", show)
    assert [(it["name"], it["ok"], it["proved"]) for it in checked.result["boards"]] == [
        (name, True, True) for name in ("Left", "Middle", "Right")
    ]
    async with serving("show", show, "--web") as links:
        await asyncio.to_thread(choose_the_yard, links["visitor_url"])
        await until(lambda: "Yard" in "".join(map(read, show.parent.glob("*.logbook.json"))))
    # The laptop had the playlist that each card had, so it sent nothing and restarted nothing.
    assert not any(rows(sim, "plan") or rows(sim, "fault") for sim in sims.values())

    await sims["left"].power_cut()
    await sims["Left spare"].power_on()
    await sims["Left spare"].settled()
    await command("show", show, "--swap", "Left=Left spare")
    await command("handover", "export", show, "-o", tmp_path / "stand.zip", "--with-key")
    await sims["left"].power_on()
    await sims["left"].settled()

    theirs = {f"XDG_{it}_HOME": str(tmp_path / "other" / it) for it in ("CONFIG", "STATE", "CACHE")}
    taken = await command("handover", "import", "stand.zip", "taken", cwd=tmp_path, env=theirs)
    assert taken.result["programs"] == [
        "Left: the model models/net.xmodel",
        "Middle: ./detect {xmodel} (in hats)",
        "Right: python3 count/count.py",
    ]
    their_show = tmp_path / taken.result["show"]
    await command("show", their_show, "--seconds", "1", "--stop", env=theirs)
    assert not any(rows(sim, "plan") for sim in sims.values())

    shutil.rmtree(show.parent / "hats")
    reports = []
    for file, env in ((show, {}), (their_show, theirs)):
        await command("show", file, "--export", file.with_name("day.json"), env=env)
        found = json.loads(read(file.with_name("day.json")))["rows"]
        same = "board", "model", "title", "swapped_out", "chosen", "running_s", "restarts"
        reports.append([[row[key] for key in same] for row in found])
    assert reports[0] == reports[1]
    assert [row[:5] for row in reports[0][:2]] == [
        ["Left", "KV260", "Street, Yard", swapped, 1] for swapped in (True, False)
    ]
    await command("show", their_show, "--export", page := tmp_path / "day.html", env=theirs)
    assert "Acme &amp; &lt;Sons&gt;" in read(page) and "Swapped for" in read(page)
    assert not re.search(r"\bspare|ssh:|127.0|xmodel", re.sub('"data:[^"]*', "", read(page)))


def read(path):
    return path.read_text("utf-8")
