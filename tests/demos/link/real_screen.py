"""A real X server at the boards' depth, and the real programs that read it."""

import contextlib
import os
import shutil
import subprocess

from tests.support import need


class Screen:
    def __init__(self, display):
        self.display = display
        self.env = {**os.environ, "DISPLAY": display}

    def run(self, *words):
        subprocess.run(words, env=self.env, check=True)

    def paint(self, colour):
        self.run("xsetroot", "-solid", colour)

    def resize(self, width, height):
        mode = f"{width}x{height}"
        timings = [width, width, width, width, height, height, height, height]
        self.run("xrandr", "--newmode", mode, "25", *map(str, timings))
        self.run("xrandr", "--addmode", "screen", mode)
        self.run("xrandr", "--output", "screen", "--mode", mode)

    def attach(self, root):
        """Replaces a board's stand-ins. Its display :0 would be this computer's own."""
        for name in ("gst-launch-1.0", "xrandr"):
            text = f'#!/bin/sh\nDISPLAY={self.display} exec {shutil.which(name)} "$@"\n'
            (root / "usr/bin" / name).write_text(text)


@contextlib.contextmanager
def real_screen():
    need("Xvfb", "xsetroot", "xrandr", "gst-launch-1.0")
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x16", "-nolisten", "tcp"]
    with subprocess.Popen(
        [*words, "-noreset"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield Screen(f":{int(server.stdout.readline())}")
        finally:
            server.terminate()
