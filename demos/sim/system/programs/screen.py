"""The programs that talk to X: xrandr, xset, and GStreamer taking one picture."""

from __future__ import annotations

import json
import os
import sys

from . import board
from .board import fail, faulty

MODE = f"{board.RAM}/mode"
BLANKING = f"{board.RAM}/blanking"
MODES = ("1920x1080", "1280x720", "1024x768", "800x600", "640x480")
BARS = ("c0c0c0", "c0c000", "00c0c0", "00c000", "c000c0", "c00000", "0000c0", "101010")


def xrandr() -> None:
    if not board.has_display():
        fail(f"Can't open display {os.environ.get('DISPLAY', '')}")
    connected = board.read(board.MONITOR) == "connected"
    offered = MODES[: 2 if faulty("few-modes") else None] if connected else ()
    current = board.read(MODE) or MODES[0]
    if "--mode" in sys.argv:
        wanted = sys.argv[sys.argv.index("--mode") + 1]
        if wanted not in offered:
            fail(f"xrandr: cannot find mode {wanted}")
        board.write(MODE, wanted)
    else:
        size = current.replace("x", " x ")
        print(f"Screen 0: minimum 320 x 200, current {size}, maximum 4096 x 4096")
        turns = "(normal left inverted right x axis y axis)"
        state = f"connected {current}+0+0 {turns} 527mm x 296mm"
        print(f"DP-1 {state if connected else f'disconnected {turns}'}")
        for mode in offered:
            in_use, preferred = "*" if mode == current else " ", "+" if mode == MODES[0] else " "
            print(f"   {mode:<12}  60.00{in_use}{preferred}")


def xset() -> None:
    """Knows the screen saver and DPMS, of which either can darken the monitor."""
    if faulty("no-xset"):
        fail("sh: xset: command not found", 127)
    if not board.has_display():
        fail(f'xset:  unable to open display "{os.environ.get("DISPLAY", "")}"')
    state = {"timeout": 600, "dpms": "Enabled", "saver": "off", "monitor": "On"}
    state.update(json.loads(board.read(BLANKING) or "{}"))
    options: dict[str, dict[str, object]] = {
        "s off": {"timeout": 0},
        "s activate": {"saver": "on"},
        "s reset": {"saver": "off", "monitor": "On"},
        "-dpms": {"dpms": "Disabled", "monitor": "On"},
        "dpms force on": {"dpms": "Enabled", "monitor": "On"},
        "dpms force off": {"dpms": "Enabled", "monitor": "Off"},
    }
    words = " ".join(sys.argv[1:])
    if words == "q":
        print(state)
        return
    while words:
        option = next((each for each in options if f"{words} ".startswith(f"{each} ")), "")
        if not option:
            fail(f"xset:  unknown option {words.split()[0]}", 0)
        state.update(options[option])
        words = words[len(option) + 1 :]
    board.write(f"{BLANKING}.{os.getpid()}", json.dumps(state))
    os.replace(f"{board.ROOT}{BLANKING}.{os.getpid()}", board.ROOT + BLANKING)


def gst_launch() -> None:
    """Writes colour bars, since no demo here draws anything."""
    pipeline = " ".join(sys.argv[1:])
    if "ximagesrc" not in pipeline or faulty("no-ximagesrc"):
        fail('WARNING: erroneous pipeline: no element "ximagesrc"')
    print("Setting pipeline to PAUSED ...")
    if not board.has_display():
        element = "/GstPipeline:pipeline0/GstXImageSrc:ximagesrc0"
        fail(f"ERROR: from element {element}: Could not open X display for reading", 255)
    width, height = map(int, (board.read(MODE) or MODES[0]).split("x"))
    print(
        "/GstPipeline:pipeline0/GstFileSink:filesink0.GstPad:sink: caps = video/x-raw,"
        f" width=(int){width}, height=(int){height}, framerate=(fraction)25/1, format=(string)RGB"
    )
    row = b"".join(bytes.fromhex(bar) * (width // len(BARS)) for bar in BARS)
    with open(pipeline.partition("location=")[2].partition(" ")[0] or os.devnull, "wb") as file:
        file.write(row * height)
    print('Got EOS from element "pipeline0".')
