"""Who may see what, and how much they may ask."""

import asyncio
import contextlib
import json
import socket
from urllib.parse import urlsplit

import aiohttp
import pytest
import segno

from assets.core.errors import DeckError
from demos.board.picture import Picture
from demos.show.file import ShowFile
from demos.show.tile import ShowSnapshot
from tests.demos.picture.watching import grabbing
from tests.demos.show.booth import programs
from tests.support import dpudeck, until
from tests.webui.serving import serving
from webui import addresses, server
from webui.pages import MOST_CHOICES, Page, VisitorPage
from webui.viewer import MOST_MESSAGES

WATCH = {"type": "watch", "boards": [1]}


class Counting(Page):
    """A page whose frames are numbers that the test gives."""

    file = "board.html"

    def __init__(self):
        super().__init__()
        self.state, self.visible, self.watchers = {"title": "Counting"}, {1}, []

    def _take(self, event):
        return False

    async def watch(self, board, large, emit):
        self.watchers.append(emit)
        await asyncio.Future()

    def show(self, number):
        for emit in self.watchers:
            emit(Picture("live", b"%d" % number))


@pytest.fixture
async def web():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
async def served():
    pages = server.PageServer({"one": Counting(), "other": Counting()})
    await pages.listen(addresses.LOOPBACK)
    yield pages
    await pages.close()


def origin(link):
    return f"http://{urlsplit(link).netloc}"


async def join(web, link):
    return await web.ws_connect(f"{link}socket", origin=origin(link))


async def frame(line):
    return await anext(each.data[1:] async for each in line if isinstance(each.data, bytes))


async def state(line, condition):
    async with asyncio.timeout(90):
        async for each in line:
            if isinstance(each.data, str) and condition(found := json.loads(each.data)):
                return found
    raise AssertionError("the socket closed")


async def is_dropped(line):
    async with asyncio.timeout(20):
        async for _ in line:
            pass
    return line.closed


async def test_a_request_needs_its_token_our_host_and_on_the_socket_our_origin(served, web):
    link = served.links["one"]
    home, port = origin(link), urlsplit(link).port

    async def status(url, **headers):
        async with web.get(url, headers=headers) as answer:
            return answer.status

    async def handshake(url, **headers):
        try:
            await (await web.ws_connect(f"{url}socket", headers=headers)).close()
        except aiohttp.WSServerHandshakeError as error:
            return error.status
        return 101

    assert urlsplit(link).hostname == "127.0.0.1"
    assert await status(link) == await status(link[:-1]) == 200
    assert await status(link, Host=f"localhost:{port}") == 200
    for wrong in ("/", "/page.js", f"/{'é' * 22}/", link[len(home) : -2] + "/"):
        assert await status(home + wrong) == 404
    assert await status(f"{link}..%2Fserver.py") == 404
    assert await status(link, Host=f"elsewhere.example:{port}") == 403
    assert await handshake(link, Origin=home) == 101
    assert await handshake(f"{link[:-2]}/", Origin=home) == 404
    for headers in ({}, {"Origin": "null"}, {"Origin": f"http://127.0.0.1:{port + 1}"}):
        assert await handshake(link, **headers) == 403
    rebound = f"elsewhere.example:{port}"
    assert await handshake(link, Host=rebound, Origin=f"http://{rebound}") == 403

    once = served.link_for_once(served.pages["one"])
    assert served.pages["one"].token not in once
    assert [await status(once), await status(once)] == [200, 404]


async def test_a_slow_viewer_gets_the_newest_frame_and_holds_up_nobody(served, web):
    page = served.pages["one"]
    slow, quick = [await join(web, served.links["one"]) for _ in range(2)]
    for line in (slow, quick):
        await line.send_json(WATCH)
    await until(lambda: len(page.watchers) == 2)
    for number in range(2 * MOST_MESSAGES):
        page.show(number)
        assert await frame(quick) == b"%d" % number
        await quick.send_json({"type": "got", "board": 1})
    assert await frame(slow) == b"0"
    await slow.send_json({"type": "got", "board": 1})
    assert await frame(slow) == b"%d" % number


def test_the_qr_code_follows_a_change_of_the_link(tmp_path):
    page = VisitorPage(tmp_path)
    for link in ("https://example.com/typo", "https://example.com/stand"):
        page.follow(ShowSnapshot(ShowFile(link=link)))
        code = segno.make_qr(link).svg_data_uri(light="white", border=2, omitsize=True)
        assert (page.state["link"], page.state["code"]) == (link, code)


async def test_a_frame_that_is_withheld_is_never_sent(served, web):
    page, line = served.pages["one"], await join(web, served.links["one"])
    await line.send_json(WATCH)
    await until(lambda: page.watchers)
    page.withheld = {1}
    page.show(1)
    await state(line, lambda now: now["pictures"])
    page.withheld = set()
    page.show(2)
    assert await frame(line) == b"2"


@pytest.mark.parametrize(
    "messages",
    [
        [json.dumps(WATCH) + " " * server.LONGEST_MESSAGE],
        ["{"],
        ['{"type": "stop"}'],
        ['{"type": "pick", "board": "1", "demo": 1}'],
        ['{"type": "got", "board": 1}'] * 3 * MOST_MESSAGES,
    ],
    ids=["long", "broken", "unknown", "mistyped", "many"],
)
async def test_a_viewer_that_breaks_the_rules_is_dropped(served, web, messages):
    line = await join(web, served.links["one"])
    with contextlib.suppress(ConnectionError):
        for message in messages:
            await line.send_str(message)
    assert await is_dropped(line)
    await until(lambda: not served.pages["one"].listeners)


async def test_a_full_page_and_idle_connections_keep_nobody_from_the_other(served, web):
    viewers = [await join(web, served.links["one"]) for _ in range(server.MOST_VIEWERS + 1)]
    assert await is_dropped(viewers[-1])
    assert viewers[-1].close_code == aiohttp.WSCloseCode.TRY_AGAIN_LATER
    port = urlsplit(served.links["one"]).port
    idle = [await asyncio.open_connection("127.0.0.1", port) for _ in range(server.MOST_OTHERS + 9)]
    assert await asyncio.wait_for(idle[0][0].read(), 20) == b""
    assert await state(await join(web, served.links["other"]), lambda now: now["title"])
    assert len(served.pages["one"].listeners) == server.MOST_VIEWERS
    for _, writer in idle:
        writer.close()


@pytest.mark.parametrize(
    "place", ["", "8080", ":8080", "127.0.0.1:x", "127.0.0.1:99999", "http://127.0.0.1", "a@b"]
)
def test_a_place_that_is_no_host_and_port_is_a_mistake(place):
    with pytest.raises(DeckError, match="is not HOST or HOST:PORT"):
        addresses.open_listener(place)


@pytest.mark.slow
async def test_a_port_in_use_is_refused_before_any_board_is_touched(booth):
    booth.write(("sim:uz3eg", "facedetect"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = await booth.command("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (run.status, run.result["error"]["kind"]) == (3, "cannot-listen")
    assert len(run.events()) == 1
    assert dpudeck("show", booth.path, "--web", "--stop").status == 2


@pytest.mark.slow
async def test_a_visitor_watches_and_chooses_and_learns_nothing_else(booth, web):
    sim = await booth.board()
    booth.path.write_text(
        f'[[boards]]\naddress = "{sim.ssh}"\ndemos = ["facedetect", "segmentation"]\n'
    )
    async with serving("show", booth.path, "--web") as links:
        visitor, staff = [await join(web, links[name]) for name in ("visitor_url", "url")]
        await state(staff, lambda now: now["boards"][0]["board"]["state"] == "running")
        await staff.send_json({"type": "pick", "board": 1, "demo": 2})
        await state(staff, lambda now: now["refused"] == 1)
        await grabbing(sim, 0, ["gst-launch"])

        await visitor.send_json({**WATCH, "boards": [0, 1, 2, 999]})
        assert (await frame(visitor)).startswith(b"\xff\xd8")
        for board, demo in [(0, 1), (2, 1), (1, 0), (1, 3), *[(1, 2)] * MOST_CHOICES, (1, 1)]:
            await visitor.send_json({"type": "pick", "board": board, "demo": demo})
        await state(visitor, lambda now: now["refused"] == 5)
        await until(lambda: programs(sim)[-1] == "segmentation")

        told = []
        await sim.inject("no-ximagesrc")
        await sim.inject("no-x")
        await staff.send_json(WATCH)
        await state(staff, lambda now: "ximagesrc" in now["pictures"].get("1", "  ")[1])
        await sim.inject("overheating")
        await state(staff, lambda now: now["boards"][0]["board"]["needs_person"])
        await state(visitor, lambda now: told.append(now) or now["boards"][0]["phase"] == "away")
        for secret in ("127.0.0.1", "ssh:", "ximagesrc", "too hot", "monitor", "password", "/"):
            assert secret not in json.dumps(told)
        assert "The picture has stopped." in json.dumps(told)
        await staff.close()
        await grabbing(sim, 0)
