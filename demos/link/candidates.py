"""Where a board may be, for the user to choose from."""

import os
import socket
from collections.abc import Sequence

from msgspec import Struct

from assets.catalog.boards import BoardModel, board_models, find_model
from demos.link.address import parse_address
from demos.link.discovery import serial_ports
from demos.link.saved import book

ROLES = {
    "console": "the console",
    "other": "try this if the other port is silent",
    "unknown": "not known to be a board's console",
}


class Candidate(Struct, frozen=True):
    address: str
    # "saved", "serial", "last", "default" or "sim".
    kind: str
    about: str
    # A console of the wanted model, which may be tried without asking.
    likely: bool = False
    console: bool = False


def is_gone(text: str) -> bool:
    """Returns whether it is a device or a port of this computer that is no more."""
    address = parse_address(text)
    if address and (address.kind, address.place) == ("ssh", "127.0.0.1"):
        with socket.socket() as knock:
            knock.settimeout(1)
            return knock.connect_ex((address.place, address.port)) != 0
    if address and address.kind == "device" and not os.path.exists(address.place):
        return not any(address.place.upper().endswith(p.device.upper()) for p in serial_ports())
    return False


def saved_candidates() -> list[Candidate]:
    found = []
    for saved in book().load().boards:
        model = find_model(saved.model)
        about = f"{model.name if model else '?'} at {saved.address}"
        address = parse_address(saved.address)
        if address and address.place.startswith("/") and not os.path.exists(address.place):
            about = f"not plugged in: {about}"
        found.append(Candidate(saved.name, "saved", about))
    return found


def simulated_candidates() -> list[Candidate]:
    return [Candidate(f"sim:{m.id}", "sim", f"a simulated {m.name}") for m in board_models()]


def candidates(
    model: BoardModel | None = None, listed: Sequence[Candidate] = ()
) -> list[Candidate]:
    """`listed` is the previous answer, for a caller that asks again and again."""
    found, last = saved_candidates(), book().load().last
    for port in serial_ports():
        if port.role != "jtag":
            likely = port.role != "unknown" and (not model or model.board in port.models)
            about = f"{port.description}: {ROLES[port.role]}"
            found.append(Candidate(port.device, "serial", about, likely, port.role == "console"))
    for host in model.default_addresses if model else ():
        found.append(Candidate(f"ssh://{host}", "default", "the image's own network"))
    if last and last not in [candidate.address for candidate in found]:
        used = Candidate(last, "last", "used last")
        # A local port may be a tunnel, where each knock starts an SSH server on the board.
        has_answered = used in listed and last.startswith("ssh://")
        if has_answered or not is_gone(last):
            found.append(used)
    return found
