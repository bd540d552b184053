"""Start-up: the first frame beside a bare Textual app, and `--help` beside importing click."""

import os
import pty
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

ROUNDS = 21
DPUDECK = str(Path(sys.executable).with_name("dpudeck"))
BARE_APP = """
from textual.app import App
from textual.widgets import Label
class Bare(App):
    def compose(self):
        yield Label("Ultra96-V2")
Bare().run()
"""


def until_printed(command: list[str], text: bytes) -> float:
    """Seconds from launch, on an 80x24 terminal with no saved settings, until `text` shows."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with tempfile.TemporaryDirectory() as home:
        folders = {f"XDG_{name}_HOME": home for name in ("CONFIG", "CACHE", "STATE")}
        env = {**os.environ, **folders, "TERM": "xterm-256color"}
        # An installed package has its bytecode, as Textual has here.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        began = time.perf_counter()
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as app:
            os.close(theirs)
            seen = b""
            while text not in seen:
                seen += os.read(ours, 65536)
            seconds = time.perf_counter() - began
            app.kill()
    os.close(ours)
    return seconds


def compare(title: str, ours: list[str], peer: list[str], text: bytes, target: float) -> None:
    pairs = [(until_printed(ours, text), until_printed(peer, text)) for _ in range(ROUNDS)]
    mine, theirs = map(statistics.median, zip(*pairs, strict=True))
    verdict = "met" if mine / theirs <= target else "MISSED"
    print(
        f"{title}: {mine * 1000:.0f} ms / {theirs * 1000:.0f} ms = {mine / theirs:.2f}x"
        f" (target {target}x, {verdict})"
    )


def main() -> None:
    bare = [sys.executable, "-c", BARE_APP]
    compare("First frame / bare Textual app", [DPUDECK], bare, b"Ultra96-V2", 1.3)
    click = [sys.executable, "-c", "import click; print('Usage')"]
    compare("--help / importing click", [DPUDECK, "--help"], click, b"Usage", 2)


if __name__ == "__main__":
    main()
