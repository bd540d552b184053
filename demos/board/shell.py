"""The one way to run things on a board: a command from its words, or a task in Python."""

import ast
import base64
import functools
import importlib.util
import json
import re
import shlex
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from assets.core.errors import DeckError, ErrorKind
from demos.agent.tasks.loader import MARK
from demos.board.facts import Facts
from demos.link.base import Link

Reply = TypeVar("Reply")

_UNPACK = "import sys,zlib;exec(zlib.decompress(sys.stdin.buffer.read({})))"


class BoardPath(str):
    """A path as the board knows it. In a command it gets the simulator's prefix."""


class OnFailure(NamedTuple):
    """The error to raise. What the board said is added to `what`."""

    kind: ErrorKind
    what: str
    fix: str

    def error(self, said: str) -> DeckError:
        return DeckError(self.kind, f"{self.what}: {said.strip()[-300:] or 'no answer'}", self.fix)


CARD_UNWRITABLE = OnFailure(
    "card-unwritable",
    "Cannot write to the board's card",
    "Log in as root, and check that the card has room and is not mounted read-only.",
)
TASK_FAILED = OnFailure(
    "task-failed",
    "The board could not answer",
    "Check the cable, and that python3 works in 'dpudeck shell'.",
)


class Shell:
    def __init__(self, link: Link, facts: Facts) -> None:
        self.link = link
        self.facts = facts

    def join(self, *words: str) -> str:
        """Returns the words as one quoted command line."""
        return shlex.join(
            self.facts.path(word) if isinstance(word, BoardPath) else word for word in words
        )

    async def run(
        self, *words: str, error: OnFailure, stdin: bytes = b"", timeout: float = 20
    ) -> str:
        """Returns both output streams together."""
        answer = await self.link.run(self.join(*words), stdin=stdin, timeout=timeout)
        if answer.status:
            raise error.error(answer.output)
        return answer.output

    async def test(self, *words: str, timeout: float = 20) -> bool:
        """Returns whether the command succeeded."""
        return (await self.link.run(self.join(*words), timeout=timeout)).status == 0

    async def output(self, *words: str, timeout: float = 20) -> str:
        """Returns standard output, whatever the status, such as of files that may be missing."""
        return (await self.link.run(f"{self.join(*words)} 2>/dev/null", timeout=timeout)).output

    async def task(
        self,
        name: str,
        request: dict[str, object],
        *,
        reply: type[Reply],
        error: OnFailure = TASK_FAILED,
        timeout: float = 60,
    ) -> Reply:
        """Calls `main(prefix, **request)` of `demos/agent/tasks/NAME.py` on the board."""
        words, program = self.pack_task(name, request)
        output = await self.run(*words, error=error, stdin=program, timeout=timeout)
        return read_answer(output, reply, error)

    def pack_task(self, name: str, request: Mapping[str, object]) -> tuple[list[str], bytes]:
        """Returns a task's command, and the input that it must get first."""
        # msgspec's JSON cannot hold a file's name that is not UTF-8.
        parts = [sources(f"agent.tasks.{name}"), self.facts.prefix, msgspec.to_builtins(request)]
        program = f"{_source('agent.tasks.loader')}\nrun({json.dumps(parts)!a})"
        packed = zlib.compress(program.encode(), 9)
        return ["python3", "-c", _UNPACK.format(len(packed))], packed


def read_answer(output: str, reply: type[Reply], error: OnFailure) -> Reply:
    found = re.search(rf"^{MARK}(\S+)", output, re.MULTILINE)
    if not found:
        raise error.error(output)
    try:
        answer = json.loads(zlib.decompress(base64.b64decode(found[1])))
        if "error" in answer:
            raise error.error(answer["error"])
        return msgspec.convert(answer["value"], reply)
    except (ValueError, zlib.error, msgspec.DecodeError) as damage:
        raise error.error(f"its answer makes no sense ({damage})") from damage


@functools.cache
def sources(module: str) -> Mapping[str, str]:
    """Returns a module's source, such as `agent.tasks.pmic`'s, after all that it imports."""
    found: dict[str, str] = {}
    source = _source(module)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            names = [node.module] if node.module else [alias.name for alias in node.names]
            for name in names:
                relative = "." * node.level + name
                found |= sources(importlib.util.resolve_name(relative, module.rpartition(".")[0]))
    return found | {module: source}


def _source(module: str) -> str:
    return Path(__file__).parents[1].joinpath(f"{module.replace('.', '/')}.py").read_text("utf-8")
