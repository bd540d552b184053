"""All that `--sim` needs in place of hardware and a network: a download, a card and a board."""

import asyncio
import contextlib
import hashlib
import os
import re
import threading
from collections.abc import AsyncIterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn

from msgspec.structs import replace

from assets.catalog.boards import BoardModel, PublishedImage, board_model, platform_of
from demos.sim.handle import SimulatedBoard, check_host, simulated_board
from demos.sim.host import scratch_folder
from demos.sim.image import image_name, make_xz, make_zip

CARD_SIZE = 64 << 20


class _Download(BaseHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        """Serves a file whole, or from an offset on, as a download that resumes asks."""
        if self.path not in self.server.files:
            self.send_error(404)
            return
        data, md5 = self.server.files[self.path]
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked else 0
        body = data[start:]
        if asked:
            self.send_response(206 if body else 416)
            part = f"{start}-{len(data) - 1}" if body else "*"
            self.send_header("Content-Range", f"bytes {part}/{len(data)}")
        else:
            self.send_response(200)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("ETag", f'"{md5}"')
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since stderr would land on the app's screen."""


class _Server(ThreadingMixIn, TCPServer):
    """Not an HTTPServer, which looks up its own name as it starts."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Download)
        self.files: dict[str, tuple[bytes, str]] = {}


class Kit:
    def __init__(self, card: Path, server: _Server, running: contextlib.AsyncExitStack) -> None:
        self.card = card
        self.board: SimulatedBoard | None = None
        self._server, self._running = server, running

    def model(self, name: str) -> BoardModel:
        """Returns the model, with its image on this kit's server. It takes about 0.2 s at first."""
        model = board_model(name)
        # Canonical's image is an xz, with no published checksum.
        ubuntu = platform_of(model).ubuntu
        path = f"/{image_name(model)}.{'img.xz' if ubuntu else 'zip'}"
        if path not in self._server.files:
            data = make_xz(model) if ubuntu else make_zip(model)
            self._server.files[path] = data, hashlib.md5(data, usedforsecurity=False).hexdigest()
        url = f"http://127.0.0.1:{self._server.server_address[1]}{path}"
        return replace(
            model, image=PublishedImage(url, "" if ubuntu else self._server.files[path][1])
        )

    async def power_on(self, name: str) -> SimulatedBoard:
        """Returns once the boot has settled. Without that model's image, the board stays silent."""
        model = board_model(name)
        if not self.board or self.board.model.id != model.id:
            self.board = None
            await self._running.aclose()
            self.board = await self._running.enter_async_context(
                simulated_board(model, card=self.card)
            )
        elif await self.board.state() in ("off", "hung"):
            await self.board.power_cut()
            await self.board.power_on()
        await self.board.settled()
        return self.board


@contextlib.asynccontextmanager
async def simulated_kit() -> AsyncIterator[Kit]:
    check_host()
    with scratch_folder("dpudeck-card-") as folder, _Server() as server:
        card = folder / "card"
        card.touch(0o600)
        os.truncate(card, CARD_SIZE)
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            async with contextlib.AsyncExitStack() as running:
                yield Kit(card, server, running)
        finally:
            await asyncio.to_thread(server.shutdown)
