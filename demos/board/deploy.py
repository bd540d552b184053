"""Makes the agent into one file, puts it on the board, and starts it."""

import functools
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Literal

from demos.agent.protocol import CARD, PLATFORM_FILE
from demos.board.facts import stored_platform
from demos.board.shell import BoardPath, OnFailure, Shell
from demos.results.scan import agent_rules

# Which running agent may stay: any, one of this build, or none.
Keep = Literal["any", "own", "none"]

CANNOT_START = OnFailure(
    "agent-failed",
    "The agent would not start on the board",
    "It needs Python 3.8 or later and the root user, as on the Vitis-AI images.",
)


class AgentArchive:
    """The agent's code, with the known faults' patterns inside."""

    def __init__(self, rules: str) -> None:
        sources = sorted(Path(__file__).parents[1].joinpath("agent").glob("*.py"))
        self._members = {f"agent/{path.name}": path.read_text("utf-8") for path in sources}
        self._rules = rules
        # How a running agent names its code. The file's own sum depends on the laptop's zlib.
        self.build = hashlib.sha256(ascii((self._members, rules)).encode()).hexdigest()[:12]

    @functools.cached_property
    def data(self) -> bytes:
        main = f"from agent.daemon import main\n\nmain({self.build!a}, {self._rules})\n"
        return zip_program(self._members, main)


_archive_with = functools.cache(AgentArchive)


def archive() -> AgentArchive:
    fatal, reboot = agent_rules()
    return _archive_with(f"{fatal!a}, {reboot!a}")


def zip_program(members: dict[str, str], main: str) -> bytes:
    """Returns a file that Python can run."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, text in {**members, "__main__.py": main}.items():
            # With no date and no host system in it, laptops with the same zlib make one file.
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            file.writestr(member, text, zipfile.ZIP_DEFLATED, 9)
    return buffer.getvalue()


async def deploy(shell: Shell, *, keep: Keep) -> None:
    """Starts this build's agent, in place of a running one that is not to be kept."""
    data, path = archive().data, BoardPath(f"{CARD}/agent.pyz")
    if hashlib.sha256(data).hexdigest() not in await shell.output("sha256sum", path):
        await shell.link.put(data, shell.facts.path(path))
    await _store_platform(shell)
    command = [*await _own_scope(shell), "python3", path, shell.facts.prefix, f"keep-{keep}"]
    await shell.run(*command, error=CANNOT_START, timeout=150)


async def _store_platform(shell: Shell) -> None:
    wanted = stored_platform(shell.facts.model, shell.facts.platform)
    if wanted.decode().strip() not in await shell.output("cat", BoardPath(PLATFORM_FILE)):
        await shell.link.put(wanted, shell.facts.path(PLATFORM_FILE))


async def _own_scope(shell: Shell) -> list[str]:
    """Returns words to put before a command, as systemd may end all that a login started."""
    scope = ["systemd-run", "--scope", "--quiet"]
    works = shell.facts.platform.init == "systemd" and await shell.test(*scope, "true")
    return scope if works else []
