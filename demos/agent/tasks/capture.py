"""Takes JPEGs of the X screen, with GStreamer or else with OpenCV, in a child process.

A user's model serves its own, which need no X. On Ubuntu, so does a script.
"""

from __future__ import annotations

import os
import re
import signal
import socket
import sys
import time
from typing import Callable, NamedTuple

# Comes before each JPEG, whichever method took it.
FRAME_HEADING = re.compile(rb"(Content-Length): (\d{1,7})\r\n\r\n")
NO_X = "Could not open X display"


class Quality(NamedTuple):
    width: int  # 0 keeps the screen's own
    per_second: int
    jpeg: int


class StreamPart(NamedTuple):
    kind: str
    body: bytes


def take_parts(unread: bytearray, heading: re.Pattern[bytes]) -> list[StreamPart]:
    """Removes the whole parts. A heading gives a part's kind and length, and the rest is noise."""
    parts: list[StreamPart] = []
    while found := heading.search(unread):
        end = found.end() + int(found[2])
        if end > len(unread):
            return parts
        parts.append(StreamPart(found[1].decode(), bytes(unread[found.end() : end])))
        del unread[:end]
    # The end may be the start of a heading, or a program's last words.
    del unread[:-2000]
    return parts


def gstreamer(quality: Quality) -> None:
    scale = f"videoscale ! video/x-raw,width={quality.width},pixel-aspect-ratio=1/1"
    elements = [
        # On a screen that moves, tracking damage costs four times as much as a plain copy.
        "ximagesrc use-damage=false show-pointer=false",
        f"video/x-raw,framerate={quality.per_second}/1",
        *([scale] if quality.width else []),
        # jpegenc refuses the boards' 16 bits. Without the colorimetry, black comes out grey.
        "videoconvert ! video/x-raw,format=I420,colorimetry=1:4:0:0",
        f"jpegenc quality={quality.jpeg} ! multipartmux ! fdsink sync=false",
    ]
    os.execvp("gst-launch-1.0", ["gst-launch-1.0", "-q", *" ! ".join(elements).split()])


def opencv(quality: Quality) -> None:
    from ctypes import CDLL, POINTER, Structure, byref, c_int, c_ulong, c_void_p, string_at

    import cv2
    import numpy

    class XImage(Structure):
        _fields_ = [("size", c_int * 4), ("data", c_void_p), ("layout", c_int * 7)]

    # Before X is opened: a simulated board's cv2 lacks it, and its :0 is the laptop's own screen.
    from_16_bits, x = cv2.COLOR_BGR5652BGR, CDLL("libX11.so.6")
    x.XOpenDisplay.restype, x.XGetImage.restype = c_void_p, POINTER(XImage)
    display = c_void_p(x.XOpenDisplay(None))
    if not display:
        raise OSError(NO_X)
    root = c_ulong(x.XDefaultRootWindow(display))
    numbers, due = [c_int() for _ in range(6)], time.monotonic()
    while True:
        x.XGetGeometry(display, root, byref(c_ulong()), *map(byref, numbers))
        width, height = numbers[2].value, numbers[3].value
        all_planes, z_pixmap = c_ulong(-1), 2
        image = x.XGetImage(display, root, 0, 0, width, height, all_planes, z_pixmap)
        stride, depth = image.contents.layout[5], image.contents.layout[6] // 8
        rows = numpy.frombuffer(string_at(image.contents.data, stride * height), numpy.uint8)
        x.XDestroyImage(image)
        pixels = rows.reshape(height, stride)[:, : width * depth].reshape(height, width, depth)
        frame = cv2.cvtColor(pixels, from_16_bits if depth == 2 else cv2.COLOR_BGRA2BGR)
        if quality.width:
            frame = cv2.resize(frame, (quality.width, quality.width * height // width))
        jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality.jpeg])[1].tobytes()
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(jpeg), jpeg))
        sys.stdout.buffer.flush()
        due = max(due + 1 / quality.per_second, time.monotonic())
        time.sleep(max(0, due - time.monotonic()))


def relay(ram: str, quality: Quality) -> None:
    """Passes on what `inference.window` sends, once the program has its first frame."""
    os.chdir(ram)
    model = socket.socket(socket.AF_UNIX)
    while model.connect_ex("picture"):
        time.sleep(0.05)
    model.sendall(b"%d %d %d\n" % quality)
    while data := model.recv(1 << 20):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


METHODS = {"GStreamer": gstreamer, "OpenCV": opencv}


class Capture:
    """One run of one method. It has a process of its own, since an X error ends its program."""

    def __init__(self, method: Callable[[Quality], None], quality: Quality) -> None:
        self.quality = quality
        self.has_worked = self.has_ended = False
        self.heard = time.monotonic()
        self._unread = bytearray()
        (self.frames, out), (self.errors, err) = os.pipe(), os.pipe()
        self._said = b""
        self._pid = os.fork()
        if not self._pid:
            try:
                for theirs, stream in ((os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2)):
                    os.dup2(theirs, stream)
                os.close(self.frames)
                method(quality)
            except Exception as error:
                os.write(2, f"{error}\n".encode())
            finally:
                os._exit(1)
        os.close(out)
        os.close(err)

    def read(self, ready: list[int]) -> bytes:
        """Returns the newest frame that has become whole, if any."""
        if self.errors in ready:
            self._said = (self._said + os.read(self.errors, 4096))[:4096]
        if self.frames in ready:
            data = os.read(self.frames, 1 << 20)
            self._unread += data
            self.has_ended = not data
        if parts := take_parts(self._unread, FRAME_HEADING):
            self.has_worked, self.heard = True, time.monotonic()
        return parts[-1].body if parts else b""

    def stop(self) -> str:
        """Returns what it complained of. A stalled GStreamer would hang on a gentler signal."""
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self.frames)
        os.close(self.errors)
        return self._said.decode(errors="replace").strip()
