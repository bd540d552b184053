"""What the user's own SSH set-up adds: names and jump hosts from ~/.ssh/config, keys, an agent.

OpenSSH's own `ssh` reads that file, and logs in to jump hosts.
"""

import contextlib
import getpass
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

from assets.core.errors import DeckError
from assets.system import WINDOWS
from assets.system.ssh_library import asyncssh
from demos.link.address import Address
from demos.link.base import LinkDown
from demos.link.login import given_keys_folder
from demos.link.prompts import last_words

# Only a `Host *` section applies to this name.
_ANY_HOST = "any-host.invalid"
# With no User, `ssh -G` gives this computer's own, which is no board's.
_NO_USER = "dpudeck-no-user"


class Route(NamedTuple):
    host: str
    port: int
    user: str = ""
    jump_hosts: str = ""
    proxy_command: str = ""
    key_files: tuple[str, ...] = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
    only_key_files: bool = False
    # None is no agent, and an empty one is the usual agent.
    agent: str | None = ""


@contextlib.contextmanager
def _ssh_program() -> Iterator[tuple[list[str], Path]]:
    """Gives the words that start `ssh` so that it asks nothing, and a file for its errors."""
    own = (Path.home() / ".ssh").as_posix()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Unlike options on the command line, a file reaches the `ssh` of each jump host.
        (config := Path(folder, "config")).write_text(
            f'BatchMode yes\nInclude "{own}/config"\n'
            f'Match all\nUserKnownHostsFile "{own}/known_hosts"\n',
            "utf-8",
        )
        yield ["ssh", "-F", str(config)], Path(folder, "errors")


def _settings(host: str, *options: str) -> dict[str, list[str]]:
    with _ssh_program() as (ssh, _):
        with open(ssh[-1], "a", encoding="utf-8") as config:
            config.write(f"User {_NO_USER}\n")
        try:
            done = subprocess.run(
                [*ssh, "-G", *options, "--", host],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _unusable("OpenSSH's ssh, which reads it, did not run") from error
    if done.returncode:
        raise _unusable(" ".join(done.stderr.decode(errors="replace").split())[:200])
    settings: dict[str, list[str]] = defaultdict(list)
    for line in os.fsdecode(done.stdout).splitlines():
        name, _, value = line.partition(" ")
        settings[name].append(value)
    return settings


def _unusable(cause: str) -> DeckError:
    message = f"Cannot use ~/.ssh/config: {cause.rstrip('.')}."
    return DeckError("bad-ssh-config", message, "Repair the file.")


def find_route(address: Address) -> Route:
    """A host with no HostName of its own ignores `Host *`, which is meant for servers."""
    if not (Path.home() / ".ssh/config").exists():
        return Route(address.place, address.port)
    given = ["-l", address.user] if address.user else []
    given += ["-p", str(address.port)] if address.port != 22 else []
    own, general = _settings(address.place, *given), _settings(_ANY_HOST)
    host = own["hostname"][0]
    named = host != general["hostname"][0].replace(_ANY_HOST, address.place.lower())

    def setting(name: str) -> str:
        return "".join(own[name]) if named or own[name] != general[name] else ""

    port = int(setting("port") or address.port)
    user = address.user or setting("user").replace(_NO_USER, "")
    tokens = {"h": host, "n": address.place, "k": address.place, "p": str(port)}
    tokens |= {"r": user or "root", "u": getpass.getuser(), "d": str(Path.home()), "%": "%"}

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)

    if setting("proxycommand") and re.search(r"[^\w.:@%-]", address.place + user):
        raise _unusable("that name is not safe to put in its ProxyCommand")
    agent = "".join(own["identityagent"]).replace("SSH_AUTH_SOCK", "").strip("$")
    return Route(
        host if named else address.place,
        port,
        user,
        expand(setting("proxyjump")),
        expand(setting("proxycommand")),
        tuple(expand(os.path.expandvars(path)) for path in own["identityfile"]),
        own["identitiesonly"] == ["yes"],
        None if agent == "none" else os.environ.get(agent, agent),
    )


@contextlib.contextmanager
def proxy(route: Route) -> Iterator[list[str]]:
    """Gives the program that carries a connection. Adds its last words to a failure to connect."""
    with _ssh_program() as (ssh, errors):
        if route.jump_hosts:
            *first, last = route.jump_hosts.split(",")
            words = [*ssh, "-E", str(errors), *(["-J", ",".join(first)] if first else [])]
            words += ["-W", f"[{route.host}]:{route.port}", f"ssh://{last.removeprefix('ssh://')}"]
        elif WINDOWS:
            # OpenSSH for Windows uses no shell either.
            words = [word.strip('"') for word in shlex.split(route.proxy_command, posix=False)]
        else:
            # asyncssh takes standard error for a part of the stream, and its closing for the end.
            shell = [os.environ.get("SHELL") or "sh", "-c", route.proxy_command]
            words = ["sh", "-c", '"$@" 2>"$0"; exit', str(errors), *shell]
        try:
            yield words
        except (OSError, asyncssh.ConnectionLost) as error:
            said = last_words(errors.read_text("utf-8", "replace")) if errors.exists() else ""
            way = f"the jump host {route.jump_hosts}" if route.jump_hosts else "its ProxyCommand"
            message = f"Cannot reach {route.host} through {way}: {said or error}"
            fix = "Check that the board is up, and that 'ssh' gets that far with no question."
            raise LinkDown("lost", message, fix) from error


@contextlib.asynccontextmanager
async def own_keys(route: Route) -> AsyncIterator[list[asyncssh.SSHKeyPair]]:
    """Gives any keys from a handover, the key files that have no passphrase, and the agent's."""
    keys: list[asyncssh.SSHKeyPair] = []
    files = [os.path.expanduser(path) for path in route.key_files]
    for path in (*map(str, sorted(given_keys_folder().glob("*"))), *files):
        with contextlib.suppress(OSError, ValueError):
            keys += asyncssh.load_keypairs(path)
    async with contextlib.AsyncExitStack() as stack:
        # An agent that has gone leaves the password to be asked for.
        with contextlib.suppress(OSError, ValueError):
            if route.agent is not None:
                agent = await stack.enter_async_context(asyncssh.connect_agent(route.agent))
                wanted = _public_keys(files) if route.only_key_files else None
                held = await agent.get_keys()
                keys += [key for key in held if wanted is None or key.key_public_data in wanted]
        yield keys


def _public_keys(files: list[str]) -> set[bytes]:
    found = set()
    for path in (*files, *(f"{file}.pub" for file in files)):
        with contextlib.suppress(OSError, ValueError):
            found.add(asyncssh.read_public_key(path).public_data)
    return found
