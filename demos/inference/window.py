"""Serves a program's newest picture to laptops, with no X.

A model's runner imports this. On Ubuntu a script gets it as its `sitecustomize`, and so it imports
nothing of this package.
"""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from typing import Any, Callable

import cv2

# In the agent's folder. The task `grab` sends a line of width, rate and quality, and gets JPEGs.
SOCKET = "picture"
# With no desktop, any of these would end the program.
WINDOW_CALLS = (
    *("namedWindow", "resizeWindow", "moveWindow", "setWindowTitle", "setWindowProperty"),
    *("setMouseCallback", "startWindowThread", "destroyWindow", "destroyAllWindows"),
)


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def jpeg(picture: Any, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def listen(path: str, draw: Callable[[int], Any]) -> None:
    """`draw` gives the newest picture at a width, or for 0 at its own."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen()
    while True:
        in_background(_serve, server.accept()[0], draw)


def _serve(laptop: socket.socket, draw: Callable[[int], Any]) -> None:
    with laptop, contextlib.suppress(OSError, ValueError):
        width, per_second, quality = map(int, laptop.recv(100).split())
        while True:
            due = time.monotonic() + 1 / per_second
            data = jpeg(draw(width), quality)
            laptop.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
            time.sleep(max(0, due - time.monotonic()))


def _wait_key(milliseconds: int = 0) -> int:
    """No key ever comes."""
    threading.Event().wait(milliseconds / 1000 if milliseconds > 0 else None)
    return -1


def serve_windows() -> None:
    """Has `cv2.imshow` serve its picture. Of several windows, the first that is opened counts."""
    shown: dict[str, Any] = {}
    on_desktop = cv2.imshow if os.environ.get("DISPLAY") else None

    def draw(width: int) -> Any:
        picture = next(iter(shown.values()))
        if picture.dtype.kind == "f":
            picture = (picture * 255).clip(0, 255).astype("uint8")
        tall, wide = picture.shape[:2]
        return cv2.resize(picture, (width, max(1, width * tall // wide))) if width else picture

    def imshow(winname: str, mat: Any) -> None:
        if on_desktop:
            on_desktop(winname, mat)
        is_first, shown[winname] = not shown, mat.copy()
        if is_first:
            in_background(listen, f"{os.environ['DPUDECK_RAM']}/{SOCKET}", draw)

    calls: dict[str, object] = {"imshow": imshow}
    if not on_desktop:
        calls.update(dict.fromkeys(WINDOW_CALLS, lambda *_, **__: None))
        calls.update(waitKey=_wait_key, waitKeyEx=_wait_key, pollKey=lambda: -1)
        calls.update(getWindowProperty=lambda *_: 1.0)
    vars(cv2).update(calls)


if __name__ == "sitecustomize":
    serve_windows()
