"""What the user's own SSH set-up adds: names and jump hosts from ~/.ssh/config, keys, an agent."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from assets.errors import DeckError
from assets.ssh_library import asyncssh
from demos.link.address import Address
from demos.link.base import LinkDown
from demos.link.keys import given_keys_folder

# Only a `Host *` section applies to this name.
_ANY_HOST = "any-host.invalid"


class Route(NamedTuple):
    host: str
    port: int
    user: str = ""
    jump_hosts: str = ""
    proxy_command: Sequence[str] | None = None


def find_route(address: Address) -> Route:
    """Ignores `Host *`, whose user and jump host are meant for servers, and not for a board."""
    try:
        own, general = (
            asyncssh.SSHClientConnectionOptions(host=host, config=(), client_keys=None)
            for host in (address.place, _ANY_HOST)
        )
    except (OSError, ValueError) as error:
        message = f"Cannot use ~/.ssh/config: {error}."
        raise DeckError("bad-ssh-config", message, "Repair the file.") from error
    own_port = address.port == 22 and own.port != general.port
    # The command has the host's name filled in, so compare only whether there is one.
    return Route(
        own.host,
        own.port if own_port else address.port,
        own.username if own.username != general.username else "",
        str(own.tunnel) if own.tunnel and own.tunnel != general.tunnel else "",
        None if general.proxy_command else own.proxy_command,
    )


async def open_jump_hosts(route: Route, timeout: float) -> asyncssh.SSHClientConnection:
    """Logs in to each in turn as ssh does: with the user's keys, and checked by known_hosts."""
    last: asyncssh.SSHClientConnection | None = None
    for hop in route.jump_hosts.split(","):
        user, _, endpoint = hop.removeprefix("ssh://").rpartition("@")
        host, _, port = endpoint.partition(":")
        try:
            connection = await asyncssh.connect(
                host,
                int(port) if port else (),
                username=user or (),
                tunnel=last or (),
                connect_timeout=timeout,
            )
        except (OSError, ValueError, asyncssh.Error) as error:
            if last:
                last.close()
            message = f"Cannot log in to the jump host {hop}: {str(error) or 'no answer'}."
            fix = f"Check that 'ssh {host}' logs in with no question."
            raise LinkDown("lost", message, fix) from error
        connection.set_tunnel(last)
        last = connection
    assert last
    return last


@contextlib.asynccontextmanager
async def own_keys(address: Address) -> AsyncIterator[list[asyncssh.SSHKeyPair]]:
    """Gives any keys from a handover, the key files that have no passphrase, and the agent's."""
    keys: list[asyncssh.SSHKeyPair] = []
    for path in sorted(given_keys_folder().glob("*")):
        with contextlib.suppress(OSError, ValueError):
            keys += asyncssh.load_keypairs(path)
    async with contextlib.AsyncExitStack() as stack:
        # A key that is missing, or an agent that has gone, leaves the password to be asked for.
        with contextlib.suppress(OSError, ValueError):
            options = asyncssh.SSHClientConnectionOptions(host=address.place, config=())
            keys += options.client_keys or []
            if options.agent_path is not None:
                agent = await stack.enter_async_context(asyncssh.connect_agent(options.agent_path))
                keys += await agent.get_keys(options.agent_identities)
        yield keys
