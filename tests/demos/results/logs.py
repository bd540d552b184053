"""Logs in the documented formats, and the ways that they reach us."""

import html
import textwrap

from toolbox.explain import ProcessorClock, explain


def record(stage, cycles, busy=0):
    return (
        f"TEST_REPORT_{stage}_PROFILE_DATA : TSC cycles = {cycles}, "
        f"SCTM VCOP BUSY cycles = {busy}, SCTM VCOP Overhead = 0\n"
    )


def glog(level, text, place="demo.hpp:233"):
    return f"{level}0209 12:11:33.136103  3394 {place}] {text}\n"


def fatal(text, place="main.cc:60"):
    return glog("F", text, place) + "*** Check failure stack trace: ***\nAborted\n"


def raised(error, source="main()"):
    return f'Traceback (most recent call last):\n  File "app.py", line 9\n    {source}\n{error}\n'


def read(text, mhz=None, cores=1, published=None):
    return explain([text], ProcessorClock(mhz, cores), published)


PROMPT = "root@u96v2-sbc-base-2021-2:~/facedetect# "
GLOG_WARNING = "WARNING: Logging before InitGoogleLogging() is written to STDERR\n"
TIDL = (
    record("INIT", 1090612854)
    + "I/O Bytes : 183972592 ( 12396776 + 171575816 ) : 0 ( 0 + 0 )\n"
    + "Processing Frame Number : 0\n"
    + record("PROCESS", 159966840, 115715684)
    + "I/O Bytes : 93366432 ( 61884464 + 31481968 ) : 197540112 ( 170210288 + 27329824 )\n"
    + "End of config list found !\n"
)
BENCHMARK = (
    GLOG_WARNING
    + glog("I", "writing report to <STDOUT>", "benchmark.hpp:184")
    + glog("I", "waiting for 0/30 seconds, 1 threads running", "benchmark.hpp:211")
    + glog("I", "waiting for threads terminated", "benchmark.hpp:219")
    + "FPS=114.19\nE2E_MEAN=8754.35\nDPU_MEAN=6209.89\n"
)
RESNET = "FPS=30.19, total frames = 2880.00 , time=95.404178 seconds\n"
INCEPTION = "72.55 FPS\n"
XDPUTIL = glog("I", "FPS= 31.5 number_of_frames= 1891 time= 60.03 seconds.") + "Test PASS.\n"
LIVE = "".join(
    glog("I", f"thread [SORT-0]  frame id 57 sorting queue size 0   FPS: {fps}")
    for fps in ("-1", "inf", "29", "31")
)
TRACEBACK = (
    "Exception in thread Thread-1:\nTraceback (most recent call last):\n"
    '  File "resnet50.py", line 110, in runResnet50\n    imageRun[j, ...] = img[count]\n'
    "KeyError: 'the fifth image'\n"
)
FALSE_FPS = "FPS=59175.41, total frames = 2880.00 , time=0.048669 seconds\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def cut_at(width):
    return each_line(
        lambda line: "\n".join(line[n : n + width] for n in range(0, len(line), width))
    )


MANGLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "serial-crcrlf": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "one-line": lambda text: text.replace("\n", " "),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "core-name": each_line(lambda line: f"[ARP32_EVE_1] {line}"),
    "time-stamp": each_line(lambda line: f"[2022-02-02 10:15:30.123] {line}"),
    "colours": each_line(lambda line: f"\x1b[1;32m{line}\x1b[0m\x1b[K"),
    "cat-v": each_line(lambda line: f"^[[32m{line}^[[0m^M"),
    "padded": each_line(lambda line: f"    {line}    "),
    "no-break-spaces": lambda text: text.replace(" ", "\xa0"),
    "curly-quotes": lambda text: (
        text.replace("'", "\u2019").replace('"', "\u201d").replace("...", "\u2026")
    ),
    "html": lambda text: html.escape(text).replace("  ", " &nbsp;").replace("\n", "<br/>"),
    "markdown": lambda text: text.replace("_", "\\_").replace("[", "\\[").replace("=", "=** **"),
    "80-columns": cut_at(80),
    "quoted-reply": each_line(lambda line: textwrap.indent(textwrap.fill(line, 79), "> ")),
    "nul-bytes": lambda text: "\0".join(text),
}
