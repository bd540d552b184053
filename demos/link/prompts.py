"""Answers a board's questions on either link: for passwords, and about the terminal."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from typing import Literal

from assets.core.errors import DeckError
from assets.core.events import Note
from assets.core.text import plain
from demos.link.address import Address
from demos.link.base import Terminal
from demos.link.login import (
    BARRED,
    NEW_PASSWORD_VARIABLE,
    PASSWORD_VARIABLE,
    PROMPTS,
    UBUNTU,
    Login,
    password_in,
    typable,
)

Question = Literal["login", "current", "new", "again"]

# The whole line, as PAM, shadow, BusyBox and sudo word it. Other programs get no password.
_QUESTIONS: dict[Question, str] = {
    "again": r"(retype|re-enter) (new )?(unix )?password",
    "new": r"(enter )?new (unix )?password",
    "current": r"(\(?current\)?|old) (unix )?password",
    "login": r"(\S+'s )?password( for \S+)?",
}
# These land anywhere on a console. A KV260's syslog repeats them under a date.
_KERNEL_LINE = re.compile(r"(\[ *\d+\.\d+\]|\w{3} [ \d]\d [\d:]{8} \S+ kernel:).*\n?|\[ *[\d.]*\Z")
# How PAM ends a change at the third new password that it refuses.
_GAVE_UP = re.compile(r"(?i)exhausted maximum number of retries|token manipulation error")
_RULES = "Ubuntu wants at least 8 characters, and neither a dictionary word nor the account's name."
# sudo looks up the hostname first, which is slow on a network with no name server.
PATIENCE = 60.0

CURSOR = b"\x1b[50;200R"
_ANSWERS = {
    rb"\[6n": CURSOR,
    rb"\[5n": b"\x1b[0n",
    rb"\[0?c": b"\x1b[?1;2c",
    rb"\[>0?c": b"\x1b[>0;0;0c",
    rb"\[18t": b"\x1b[8;50;200t",
    rb"\[19t": b"\x1b[9;50;200t",
    rb"\]10;\?\x07": b"\x1b]10;rgb:ffff/ffff/ffff\x07",
    rb"\]11;\?\x07": b"\x1b]11;rgb:0000/0000/0000\x07",
    rb"\]10;\?\x1b\\": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    rb"\]11;\?\x1b\\": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}
_QUERY = re.compile(b"|".join(b"\x1b(%s)" % query for query in _ANSWERS))
_LONGEST = 8


def shown_lines(text: str) -> list[str]:
    """Returns what a person would read. The last line is the one that holds the cursor."""
    return _KERNEL_LINE.sub("", plain(text)).split("\n")


def last_words(text: str) -> str:
    return next((line.strip() for line in reversed(shown_lines(text)) if line.strip()), "")[-200:]


def question_in(text: str) -> Question | None:
    """Returns which password the text ends by asking for."""
    line = re.sub(r"^\[sudo.*?\] ", "", shown_lines(text)[-1].lower())
    return next((kind for kind, q in _QUESTIONS.items() if re.fullmatch(f"{q}: ?", line)), None)


class Prompts:
    """One dialogue with `login`, `passwd` or `sudo`.

    `passwords` are tried in turn as the present one. Without them, the account has logged in.
    """

    def __init__(
        self, login: Login, address: Address, passwords: AsyncIterator[str] | None = None
    ) -> None:
        self._login, self._address = login, address
        self._passwords = passwords or login.own_passwords(address)
        # Each question, and its answer. The board may have moved on before an answer is sent.
        self._unsent: dict[Question, str] = {}
        self._sent: list[tuple[Question, str]] = []
        self._complaint = ""
        # Whether the board has ended the change, so that the present password still holds.
        self._gave_up = False

    @property
    def given(self) -> set[str]:
        return {password for _, password in self._sent if password}

    async def answer(self, question: Question, text: str) -> str:
        """Gives the same until `mark_sent`. `text` is all that came since the last password."""
        if question not in self._unsent:
            self._unsent[question] = await self._find(question, text)
        return self._unsent[question]

    def mark_sent(self, question: Question) -> None:
        self._sent.append((question, self._unsent.pop(question)))
        self._gave_up = False

    def gave_up(self, text: str) -> bool:
        """Whether `text` ends a change for too many bad passwords. It is then worth another try."""
        if self._sent and self._sent[-1][0] in ("new", "again") and not self._gave_up:
            self._complaint = next(filter(None, map(str.strip, shown_lines(text))), "")[:200]
            self._gave_up = bool(_GAVE_UP.search(text))
        return self._gave_up

    def keep(self) -> None:
        """Keeps the last password for later logins. Call it once the board has taken it."""
        if not self._sent:
            return
        self._login.known = self._sent[-1][1]
        if self._login.known == self._last("again"):
            text = f"The password of {self._login.user} had expired, and is now the new one."
            self._login.emit(Note(f"{text} Scripts need it in {PASSWORD_VARIABLE}."))

    def _last(self, question: Question) -> str | None:
        return next((sent for kind, sent in reversed(self._sent) if kind == question), None)

    async def _find(self, question: Question, text: str) -> str:
        before, password = self._sent[-1] if self._sent else (None, "")
        if question == "again":
            return self._last("new") or ""
        if self.gave_up(text) and question != "new":
            return self._last("current") or self._last("login") or ""
        if question == "new":
            return await self._choose_new()
        # Some images ask for a fresh login after a change.
        if (before, question) in (("login", "current"), ("again", "login")):
            return password
        barred = before and BARRED.search(text)
        if barred or (found := await anext(self._passwords, None)) is None:
            raise self._login.refused(self._address, text)
        return found

    async def _choose_new(self) -> str:
        user, ask = self._login.user, self._login.asker.password
        message = f"The password of {user} has expired, and the board demands a new password."
        if self._last("new") is not None:
            message = f"The board did not take the new password for {user}: {self._complaint}"
        elif given := password_in(NEW_PASSWORD_VARIABLE):
            return given
        if user == UBUNTU:
            message += f"\n{_RULES}"
        for _ in range(PROMPTS):
            if not (typed := await ask(f"{message}\nNew password for {user}")):
                break
            if typed == await ask("The same again"):
                return typable(typed)
            message = "The two passwords differ."
        fix = f"Put a new one in {NEW_PASSWORD_VARIABLE}, or run this in a terminal to be asked."
        raise DeckError("password-change", message, fix)


async def converse(terminal: Terminal, prompts: Prompts, goal: str) -> str:
    """Answers until the pattern `goal` is printed, or the terminal closes or falls silent.

    Returns what came after the last password.
    """

    async def read(seconds: float) -> str:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return (await terminal.read()).decode(errors="replace")
        return ""

    text = ""
    while not re.search(goal, "\n".join(shown_lines(text))):
        if question := question_in(text):
            password = await prompts.answer(question, text)
            # The question may have timed out while a person typed, and a shell would run this.
            text += await read(0.05)
            if question_in(text) == question:
                await terminal.write(f"{password}\r".encode())
                prompts.mark_sent(question)
                text = ""
        elif more := await read(PATIENCE):
            text = text[-8000:] + more
        else:
            break
    return text


class Queries:
    """Answers what a board's start-up files and prompt ask of a terminal.

    One that gets no answer may wait for ever, or take a part of the next command for it.
    """

    def __init__(self) -> None:
        self._rest = b""

    def answers(self, data: bytes) -> bytes:
        """Takes the next bytes of one stream, and returns what to send back."""
        text, answers = self._rest + data, b""
        while found := _QUERY.search(text):
            answers += list(_ANSWERS.values())[(found.lastindex or 0) - 1]
            text = text[found.end() :]
        self._rest = text[-_LONGEST:]
        return answers
