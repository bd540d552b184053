"""Gets from whatever a serial console is doing to a shell prompt."""

import asyncio
import re
import secrets
from collections import deque

from assets.catalog import advice
from assets.catalog.boards import find_model, platform_of
from assets.core.errors import DeckError, Refused
from assets.core.events import Event, Step
from assets.core.text import plain, sentences
from assets.system import clock
from demos.link import frames
from demos.link.base import IF_SILENT, LinkDown
from demos.link.discovery import is_jtag
from demos.link.login import NOT_YET, UBUNTU, Login, other_account
from demos.link.port import Port
from demos.link.prompts import CURSOR, Prompts, Queries, last_words, question_in, shown_lines
from demos.results.scan import Problem, from_log
from demos.results.stages import OLD_FIRMWARE, UBUNTU_BOOT

# U-Boot's countdown prints once a second, and any byte stops it. So listen for longer first.
LISTEN = 1.3
POKE_EVERY = 2.0
# Seconds that a question must stand. A getty that logs root in by itself prints the prompt and then
# the name, and a banner may hold any words.
SETTLE = 0.2
# A login that is barred on this console asks for no password.
MOST_NAMES = 5
# A shell that we do not know answers each of our lines with an error and a prompt.
MOST_PROMPTS = 40
# Seconds without a byte after which a boot counts as stuck. First boot makes keys in silence.
STUCK_AFTER = 90.0
# A healthy KR260 has been silent for 140 s while Ubuntu started.
UBUNTU_PATIENCE = 3
LOADER_QUIET = 30.0
WIFI_QUIET = 30.0
# Enough for a whole boot, in which to look for the cause if it fails.
KEPT_LINES = 1500
TOLD_ALREADY = ("kernel-panic", "stuck-in-u-boot", "boot-loop")
INTERRUPT_AFTER, GIVE_UP_AFTER = 15.0, 300.0
KILL_LINE, INTERRUPT, SUSPEND, RESUME_OUTPUT = b"\x15", b"\x03", b"\x1a", b"\x11"
END_OF_FILE = b"\x04"
ENTER = RESUME_OUTPUT + KILL_LINE + b"\r"

LOADER = r"First Stage Boot Loader|BL31: |(?<![^\r\n])U-Boot 20\d\d|stop autoboot|\x08{3} ?\d"
KERNEL = (
    r"Starting kernel|Booting Linux|0\] Linux version \d"
    r"|INIT: version \S+ booting|INIT: Entering runlevel: 5"
    r"|systemd \S+ running in system mode|Welcome to PetaLinux"
)
U_BOOT = r"(?<![^\r\n])ZynqMP> "
UBUNTU_LOGIN = re.compile(r"(?m)^Ubuntu \d\d\.\d\d|^kria login: ")
SIGNS = re.compile(
    "|".join(
        f"(?P<{name}>{pattern})"
        for name, pattern in {
            "loader": LOADER,
            "kernel": KERNEL,
            "uboot": U_BOOT,
            "panic": r"Kernel panic[^\r\n]*[\r\n]",
            "suspended": r"\[\d+\]\+ +Stopped",
            "other_shell": r"fish: |Illegal variable name\.|Missing '?\}",
            "prompt": r"\w@[\w.-]+:[^\r\n]*?[#$] ",
            "bare_prompt": r"[#$] (\x1b\[[\d;?]*[a-zA-Z]|\x1b\][^\x07\n]*\x07)*\Z",
        }.items()
    )
)


class ConsoleLine(Event, frozen=True):
    """A line that the board printed while it booted."""

    EVENT = "console"

    text: str


class Boot:
    def __init__(self, port: Port, login: Login) -> None:
        self._port, self._login = port, login
        self._address = port.address
        self._prompts = self._new_prompts()
        self._queries = Queries()
        # All that came since the last password, and whether a name was the last thing typed.
        self._said, self._named = "", False
        self._phase = "unknown"
        self._text = self._line = self._last_line = ""
        self._began = self._heard = self._poked = clock.now()
        self._alive = self._suspended = self._asked_for_banner = False
        self._ubuntu = bool(login.model and platform_of(login.model).ubuntu)
        # Old boot firmware, and when the last line came. Silence is no guide: a tty may echo.
        self._firmware: Problem | None = None
        self._printed = self._began
        self._pokes = self._resumes = self._resets = self._names = self._entries = 0
        # Its output differs from its echo, so only a shell can give it.
        self._proof = f"deck{secrets.token_hex(3)}"
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)

    def _new_prompts(self) -> Prompts:
        passwords = self._login.passwords(self._address, lambda: self._phase != "unknown")
        return Prompts(self._login, self._address, passwords)

    async def reach_shell(self) -> None:
        while True:
            await self._read(0.1)
            if f"{self._proof}0" in self._text:
                self._prompts.keep()
                if self._phase != "unknown":
                    self._login.emit(Step("Boot", "done", "logged in"))
                return
            while sign := SIGNS.search(self._text):
                self._text = self._text[sign.end() :]
                await self._answer(sign.lastgroup or "", sign[0])
            self._text = self._text[-2000:]
            await self._answer_question()
            await self._check_timeouts(clock.now())

    async def _read(self, seconds: float) -> None:
        if data := await self._port.read(seconds):
            self._take(data.decode("latin-1"))
            if answers := self._queries.answers(data):
                await self._port.write(answers)

    def _take(self, text: str) -> None:
        self._heard, self._alive = clock.now(), True
        self._text += text
        self._said = self._said[-4000:] + text
        *lines, self._line = (self._line + text)[-8192:].split("\n")
        for line in filter(None, map(self._shown, lines)):
            self._last_line, self._printed = line, self._heard
            self._lines.append(line)
            if self._phase != "unknown":
                self._login.emit(ConsoleLine(line))
            if not self._firmware and re.search(UBUNTU_BOOT, line):
                self._ubuntu = True
                self._check_firmware()

    def _check_firmware(self) -> None:
        """Warns at once, since the stall itself shows only after a long wait."""
        if (problem := from_log(self._lines)) and problem.kind == OLD_FIRMWARE:
            self._firmware = problem
            self._login.emit(Step("Boot firmware", "warning", problem.message, problem.fix))

    def _shown(self, line: str) -> str:
        line = plain(line.encode("latin-1").decode(errors="replace")).strip()
        for secret in self._prompts.given - {self._login.user}:
            line = line.replace(secret, "********")
        return "" if self._proof in line else line

    async def _answer(self, sign: str, text: str) -> None:
        if sign in ("loader", "kernel"):
            self._enter(sign)
        elif sign == "panic":
            fix = "Power-cycle the board. If it panics again, write the card again."
            message = f"The board's kernel stopped: {plain(text).strip()}"
            raise LinkDown("hung", *self._with_cause(message, fix))
        elif sign == "suspended":
            if self._suspended:
                await self._send(KILL_LINE + b"kill -INT %%;fg\r")
        elif sign == "other_shell":
            if self._proof in self._said:
                await self._send(KILL_LINE + f"{frames.FROM_ANY_SHELL}\r".encode())
        elif SIGNS.search(self._text):
            return  # The board has moved on since it printed this.
        elif sign == "uboot":
            await self._resume_boot()
        # U-Boot's own lines may end like a prompt, and a banner may name U-Boot.
        elif sign == "prompt" or self._phase != "loader":
            self._entries += 1
            if self._entries > MOST_PROMPTS:
                message = f"The shell on {self._address} does not take our commands."
                fix = "Connect over SSH, or give that account bash as its shell."
                raise DeckError("console-unusable", f"{message} It said: {self._last_line}", fix)
            await self._send(frames.typed(frames.enter(self._proof)))

    async def _answer_question(self) -> None:
        line, question = self._cursor_line(), question_in(self._said)
        if re.search(r"login: \Z", line) and await self._stands(line, SETTLE):
            if self._firmware:
                self._firmware = None
                self._login.emit(Step("Boot firmware", "done", "old, but this card boots"))
            if self._login.guessing_root and not await self._settle_account(line):
                return
            if NOT_YET.search(self._said):
                self._enter("kernel")
                self._said = ""
            elif self._names < MOST_NAMES:
                self._names += 1
            else:
                words = last_words(self._said.rpartition("Login incorrect")[0])
                message = f"The console turns {self._login.user} away, and asks for no password."
                said = "" if "login: " in words or not words else f" It said: {words}"
                raise DeckError("login-refused", message + said, other_account(self._address))
            await self._send(KILL_LINE + f"{self._login.user}\r".encode())
            self._named = True
        # A password that the start-up files ask for is not the account's.
        elif question and (self._named or question != "login") and await self._stands(line, SETTLE):
            try:
                password = await self._prompts.answer(question, self._said)
            except BaseException:
                await self._send(INTERRUPT)
                raise
            # A person may have taken so long that the question is gone.
            self._began = clock.now()
            if await self._stands(line, 0):
                await self._send(f"{password}\r".encode())
                self._prompts.mark_sent(question)
                self._said, self._names = "", 0

    async def _settle_account(self, prompt: str) -> bool:
        """Returns False if the banner has yet to come, which a getty prints only as it starts."""
        known = self._login.model or find_model(prompt.partition(" ")[0])
        if UBUNTU_LOGIN.search("\n".join([*self._lines, prompt])):
            self._login.use(UBUNTU)
            self._prompts = self._new_prompts()
        elif not (known or self._asked_for_banner or self._phase != "unknown"):
            self._asked_for_banner = True
            await self._send(KILL_LINE + END_OF_FILE)
            return False
        return True

    def _cursor_line(self) -> str:
        return shown_lines(self._said)[-1]

    async def _stands(self, line: str, seconds: float) -> bool:
        await asyncio.sleep(seconds)
        await self._read(0.01)
        return self._cursor_line() == line

    def _enter(self, phase: str) -> None:
        self._resets += (self._phase, phase) == ("kernel", "loader")
        if self._resets > 2:
            fix = "Check the power supply, then write the card again."
            message = "The board keeps resetting while it boots."
            raise LinkDown("rebooting", *self._with_cause(message, fix))
        if phase != self._phase:
            detail = "the boot loader is running" if phase == "loader" else "Linux is starting"
            self._login.emit(Step("Boot", "running", detail))
        self._phase = phase

    def _with_cause(self, message: str, fix: str) -> tuple[str, str]:
        """Adds the first fault that the boot printed, whose advice is then the better one."""
        problem = self._firmware or from_log([*self._lines, self._shown(self._line)])
        if not problem or problem.kind in TOLD_ALREADY:
            return message, fix
        quoted = "" if problem.line in message else f"\n  {problem.line}"
        return f"{message}\n{problem.message}{quoted}", problem.fix

    async def _resume_boot(self) -> None:
        self._resumes += 1
        if self._resumes > 3:
            message = f"U-Boot cannot start Linux. Its last words: {self._last_line}"
            model = self._login.model
            fix = sentences(advice.boot_from_card(model), advice.write_card(model))
            raise DeckError("stuck-in-u-boot", *self._with_cause(message, fix))
        self._enter("loader")
        await self._send(KILL_LINE + b"boot\r")

    async def _send(self, data: bytes) -> None:
        await self._port.write(data)
        self._poked, self._named = clock.now(), False
        self._said += "\n"

    async def _check_timeouts(self, now: float) -> None:
        quiet, spent = now - self._heard, now - self._began
        if not self._alive and spent > self._login.patience:
            address = self._port.address
            if address.kind == "device" and await asyncio.to_thread(is_jtag, address.place):
                raise Refused(
                    "jtag-port",
                    f"{self._address} is silent, and on a board's own bridge it is the JTAG port.",
                    "Use the bridge's second port. 'dpudeck boards' names it.",
                )
            model = self._login.model
            fix = sentences(
                f"Check that the board is on. {advice.switch_on(model)}",
                advice.boot_from_card(model),
                "Check that this is the bridge's console port.",
                IF_SILENT,
            )
            raise LinkDown("hung", f"{self._address} is silent.", fix)
        if "AP setup" in self._line + self._last_line and quiet > WIFI_QUIET:
            fix = "Power-cycle the board. If it stops there again, its Wi-Fi module may be faulty."
            raise LinkDown("hung", "The boot is waiting for Wi-Fi, which has not come up.", fix)
        if self._firmware and now - self._printed > STUCK_AFTER:
            raise self._firmware.error()
        slow = UBUNTU_PATIENCE if self._ubuntu and self._phase == "kernel" else 1
        late = spent > slow * GIVE_UP_AFTER + self._login.patience
        if self._alive and (quiet > slow * STUCK_AFTER or late):
            fix = "Power-cycle the board. If it stops there again, write the card again."
            message = f"No login came. The last line: {self._last_line}"
            raise LinkDown("hung", *self._with_cause(message, fix))
        if self._phase == "loader":
            waited = quiet > LOADER_QUIET and now - self._poked > LOADER_QUIET
        else:
            # A login that is checking a password prints nothing for some seconds.
            checking = self._named or (self._prompts.given and not last_words(self._said))
            pause = 2.5 * POKE_EVERY if checking else POKE_EVERY if self._pokes else LISTEN
            waited = min(quiet, now - self._poked) > pause
        held = self._alive and spent > INTERRUPT_AFTER and not self._suspended
        if held and self._prompts.given:
            self._suspended = True
            await self._send(INTERRUPT)  # a program that the start-up files began
        elif held and self._phase == "unknown":
            # A program in the foreground and a silent init script look alike, and Ctrl+C would
            # end either. Ctrl+Z acts only under a shell with job control.
            self._suspended = True
            await self._send(SUSPEND)
        elif waited and "AP setup" not in self._line:
            self._pokes += 1
            await self._send(self._poke())

    def _poke(self) -> bytes:
        line = self._cursor_line().strip()
        if self._pokes % 2:
            # The first is of an open quote. At the second, Enter would be a wrong password.
            return INTERRUPT if line == ">" or question_in(self._said) else ENTER
        if not self._alive:
            # A prompt may have asked for the cursor's place while nobody was listening.
            return CURSOR + ENTER
        # Any text may be a prompt. One that reads like a question gets Enter a few times first.
        asks = not line or line.endswith(("?", ":", ".", "]", ")"))
        if not asks or (self._pokes > 4 and (line or self._phase == "unknown")):
            return frames.typed(frames.enter(self._proof))
        return ENTER
