"""Follows a log through boot loader, kernel and shell, to place failures that have no entry.

The same words mean different things at each stage. A healthy boot is full of "error" and "failed",
so there only the lack of progress shows a failure. In a command's output they usually are one.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from demos.results.faults import FaultFinder
from demos.results.findings import Findings
from demos.results.text import (
    GLOG,
    KERNEL_STAMP,
    Match,
    Sign,
    Window,
    exact,
    line_around,
    phrase,
    quote,
)

Stage = Literal["unknown", "boot loader", "kernel", "shell"]

_ALARM_WORDS = (
    *("error", "fail", "fatal", "cannot", "can't", "couldn", "could not", "unable to"),
    *("not found", "no such", "invalid", "unsupported", "timeout", "timed out", "mismatch"),
    *("wrong", "unrecognized", "exception", "does not exist", "doesn't exist"),
)
# A prompt, and the command after it if that starts a program of the user's or of Vitis-AI.
_PROGRAMS = r"[\w.~-]*/|python3? |xdputil\b|xmutil |xbutil |show_dpu|test_|gst-launch|vaitrace"
_LAUNCH = rf" ?(?:sudo |env |\w+=\S* )*({_PROGRAMS})?"
_PROMPTS = (
    rf":(?:~|/(?!/))[^\s#$]{{0,200}}[#$](?![\w{{(]){_LAUNCH}",
    rf"sh-\d\.\d[#$]{_LAUNCH}",
    rf"\n(?:[~/] )?[#$](?= (?:sudo )?(?:\./|python3? )){_LAUNCH}",
)
_LOGINS = (r" login: (?<!Last login: )", r"PetaLinux 20\d\d\.\d \S+ (?:/dev/)?tty", r"Last login: ")

OLD_FIRMWARE = "old-firmware"
# A Kria's boot firmware is in its module, not on the card. That of 2022.1 has U-Boot 2022.01.
_OLD_U_BOOT = re.compile(r"U-Boot 202[01]\.")
_KRIA = r"SMK?-K26|KV260|KR260"
# The name of Ubuntu's boot script, of its kernel in the FIT image, and of that kernel's builder.
UBUNTU_BOOT = r"boot\.scr\.uimg|Ubuntu kernel|zynqmp \(buildd@"

# A complaint of the kernel or of a start-up script counts if the log ends within this many
# characters of it.
LAST_WORDS = 200

# The kernel's or syslog's time stamp, or a driver and the address of its device.
_SYSTEM_LINE = re.compile(
    rf"{KERNEL_STAMP}|\w{{3}} +\d+ [\d:]{{8}} |[\w-]+ (?:[\da-f]{{8}}\.[\w-]+|\w+:\d{{4}}[:\d]*): "
)
_NOT_A_COMPLAINT = re.compile(
    rf"\[ *(?:OK|FAILED|DEPEND) *\]|(?!E){GLOG}"
    r"|.*(?:(?i:\bwarn)|-CRITICAL|\bINFO\b|: [IW] |:[~/]\S*[#$] )"
    r"|(?i:.*\b(?:using (?:dummy|(?:the )?default)|falling back|retrying|be ignored))"
)
_ERROR_LINE = re.compile(
    rf"(?=E){GLOG}|\W{{0,4}}(?i:error|fatal)\b(?! (?:rate|count|code:? 0)|\W*0\W*$)"
    r"|\S+ (?i:(?:fatal )?error):|.*\b(?:ERROR|FATAL)\b|[\w.]+Error: "
    r"|(?:\[\w+\] *)?(?:Fail(?:ed)? to|Unable to|Cannot|Can't|Could not|Couldn't) |(?i:test failed)"
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:(?<!no )(?<!0 )(?:error|failed|failure)(?![\w.=]\w|\W*0\b| rate)|cannot|can't"
    r"|could ?n[o']?t|unable to|not found|no such|invalid|unsupported|timed out|mismatch"
    r"|unrecognized|exception|does ?n[o']t exist)\b(?! *[:=] *\d)"
)
# As in "mount: /mnt: cannot read", where a tool names itself first.
_SIGNED = re.compile(r"[\w./-]+: ")


class StageReader:
    def __init__(self, findings: Findings, faults: FaultFinder, end_program: Callable[[], None]):
        self._findings, self._faults, self._end_program = findings, faults, end_program
        self._stage: Stage = "unknown"
        self._running = False
        self._cut_boots = 0
        self._judged_to = 0
        self._system_complaint: tuple[str, int] | None = None
        # Of this boot: U-Boot's banner if it is old, and which of "kria" and "ubuntu" have shown.
        self._old_banner, self._seen = "", set[str]()

    def signs(self) -> list[Sign]:
        return [
            phrase("First Stage Boot Loader", self._boot_loader),
            exact(r"U-Boot (?:SPL )?20\d\d\.\d\d", self._boot_loader),
            exact(_KRIA, lambda *_: self._seen.add("kria")),
            exact(UBUNTU_BOOT, lambda *_: self._seen.add("ubuntu")),
            phrase("to stop autoboot", partial(self._booting, "boot loader")),
            phrase("Found U-Boot script", partial(self._booting, "boot loader")),
            phrase("Starting kernel ...", partial(self._booting, "kernel")),
            phrase("Booting Linux on", partial(self._booting, "kernel")),
            phrase("Mounted root (", self._progress),
            phrase("): mounted filesystem", self._progress),
            exact(r"INIT: (?:version|Entering)", self._init),
            exact(r"\[(?: +OK +|FAILED)\] ", self._init),
            *(exact(pattern, self._login) for pattern in _LOGINS),
            *(exact(pattern, self._prompt) for pattern in _PROMPTS),
            phrase("reboot: ", self._shutdown, "(?:restarting|power down)"),
            phrase("create running for subgraph", self._started),
            phrase("DPU model size", self._started),
            phrase("threads running", self._started),
            phrase("BYEBYE", self._ended),
            phrase("FPS=", self._ended),
            phrase("total frames", self._ended),
            exact(r"\^C", self._progress),
            exact(r"PASS(?:ED)?\b", self._progress),
            *(phrase(word, self._alarm) for word in _ALARM_WORDS),
        ]

    def finish(self, last: Window) -> None:
        text = last.text.rstrip()
        end = last.offset + len(text)
        self._blame_firmware()
        if self._system_complaint and end < self._system_complaint[1] + LAST_WORDS:
            self._faults.suspect("kernel-error", *self._system_complaint)
        self._faults.finish(end)
        if self._faults.booting:
            line = text.rpartition("\n")[2][-200:]
            self._findings.note(
                f"The log ends during a boot, in the {self._stage}. If the board printed no more, "
                f"it stopped at: {line}"
            )

    def _enter(self, stage: Stage, window: Window, match: Match) -> None:
        self._faults.end_stage(window.offset + match.start())
        self._end_program()
        self._stage, self._running, self._system_complaint = stage, False, None
        self._faults.booting = stage in ("boot loader", "kernel")

    def _blame_firmware(self) -> None:
        """Takes a boot that has ended. Other cards do boot under old firmware."""
        if self._faults.booting and self._old_banner and self._seen == {"kria", "ubuntu"}:
            self._faults.blame(OLD_FIRMWARE, self._old_banner)
            self._system_complaint = None

    def _boot_loader(self, window: Window, match: Match) -> None:
        banner = quote(window.text, *line_around(window.text, match.start(), match.start() + 1))
        self._blame_firmware()
        self._old_banner, self._seen = banner if _OLD_U_BOOT.match(match[0]) else "", set()
        if self._stage == "boot loader":
            self._faults.drop_suspect()
            return
        self._cut_boots += self._stage == "kernel"
        if self._running:
            self._faults.report("power-reset", banner)
        elif self._cut_boots > 1:
            self._faults.report("boot-loop", banner)
        self._enter("boot loader", window, match)

    def _booting(self, stage: Stage, window: Window, match: Match) -> None:
        """Closes no stage, since after a prompt the kernel's lines are the output of dmesg."""
        self._faults.drop_suspect()
        self._stage, self._faults.booting = stage, True

    def _init(self, window: Window, match: Match) -> None:
        if self._stage != "shell":
            self._booting("kernel", window, match)

    def _login(self, window: Window, match: Match) -> None:
        self._faults.drop_suspect()
        self._findings.note("The boot got as far as a login.")
        self._cut_boots, self._old_banner = 0, ""
        self._enter("shell", window, match)

    def _prompt(self, window: Window, match: Match) -> None:
        if self._faults.booting:
            self._login(window, match)
        self._enter("shell", window, match)
        self._running = bool(match[1])
        typed = window.text[match.end() : match.end() + 80].partition("\n")[0]
        if self._running or typed.strip():
            self._faults.begin_command(everyday=not self._running)

    def _shutdown(self, window: Window, match: Match) -> None:
        self._faults.drop_suspect()
        self._enter("unknown", window, match)

    def _started(self, window: Window, match: Match) -> None:
        self._running = True

    def _ended(self, window: Window, match: Match) -> None:
        self._running = False

    def _progress(self, window: Window, match: Match) -> None:
        self._faults.drop_suspect()

    def _alarm(self, window: Window, match: Match) -> None:
        if window.offset + match.start() < self._judged_to:
            return
        first, last = line_around(window.text, match.start(), match.start() + 1)
        self._judged_to = window.offset + last
        line = quote(window.text, first, last)
        if _NOT_A_COMPLAINT.match(line):
            return
        if self._stage == "kernel" or _SYSTEM_LINE.match(line):
            if self._stage != "shell" and _COMPLAINT.search(line):
                self._system_complaint = line, self._judged_to
        elif self._stage == "boot loader":
            self._faults.suspect("boot-loader-error", line, self._judged_to)
        elif self._is_program_error(line):
            self._faults.suspect("program-error", line, self._judged_to)

    def _is_program_error(self, line: str) -> bool:
        """Judges a line. An everyday command may print a file, so there the form must fit too."""
        everyday = self._stage == "shell" and not self._running
        if everyday and not _SIGNED.match(line):
            return bool(_ERROR_LINE.match(line))
        return bool(_ERROR_LINE.match(line) or _COMPLAINT.search(line))
