"""Where the pages are served."""

import ipaddress
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from assets.core.errors import Misuse, Refused

LOOPBACK = "127.0.0.1"


class Listener(NamedTuple):
    socket: socket.socket
    # What a link names. It differs from what was asked for only if that was every address.
    host: str

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.socket.getsockname()[1]}"

    @property
    def is_local(self) -> bool:
        return ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback

    @property
    def has_no_network(self) -> bool:
        """Whether it is open to networks, though its links can name none."""
        return not self.is_local and self.host in (LOOPBACK, "::1")


def network_addresses() -> dict[str, str]:
    """Returns the addresses that a tablet might reach, each with its interface. Wi-Fi is first."""
    working = [name for name, state in psutil.net_if_stats().items() if state.isup]
    # Bridges for containers and virtual machines lead to no tablet.
    working.sort(key=lambda name: (name[:1] not in "wW", name[:1] not in "eE"))
    addresses = psutil.net_if_addrs()
    return {
        each.address: name
        for name in working
        for each in addresses.get(name, ())
        if each.family == socket.AF_INET and not each.address.startswith("127.")
    }


def open_listener(place: str) -> Listener:
    """`place` is HOST[:PORT]. With no port, a free one is taken."""
    known = list(network_addresses())
    choices = ", ".join([*known, LOOPBACK])
    fix = f"Give 0.0.0.0 for all of this computer's addresses, or one of them: {choices}."
    try:
        parts = urlsplit(f"//{place.strip()}")
        host, port = parts.hostname or "", parts.port or 0
        if not host or host.isdecimal() or parts.path or parts.username is not None:
            raise ValueError
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family)
    except (ValueError, TypeError):
        fix += " A port follows a colon, as in 0.0.0.0:8080 or [::1]:8080, and is 65535 at most."
        raise Misuse("usage", f"'{place}' is not HOST or HOST:PORT.", fix) from None
    except OSError as error:
        message = f"Cannot serve the pages at {place}: {str(error.strerror).partition(' (')[0]}."
        raise Refused(
            "cannot-listen", message, f"{fix} Leave the port out for a free one."
        ) from error
    if ipaddress.ip_address(bound.getsockname()[0]).is_unspecified:
        host = "::1" if family == socket.AF_INET6 else next(iter(known), LOOPBACK)
    return Listener(bound, host)
