"""Finds where a board may be: saved addresses, and USB serial ports. It opens no serial port."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assets.catalog.boards import BoardModel, board_models, find_model
from assets.system import WINDOWS
from assets.system.ftdi import ftdi_interface
from demos.link.address import parse_address
from demos.link.saved import book

if TYPE_CHECKING:
    from serialx import SerialPortInfo

# On a board, interface 0 of these FTDI chips drives JTAG.
JTAG_BRIDGES = {"0403:6010", "0403:6011"}
# Plain serial adapters have the same chips, and keep the names that FTDI gave them.
FACTORY_NAMES = ("Dual RS232-HS", "Quad RS232-HS")
BY_PATH = Path("/dev/serial/by-path")
ROLES = {
    "console": "the console",
    "other": "try this if the other port is silent",
    "unknown": "not known to be a board's console",
}


class SerialPort(Struct, frozen=True):
    device: str
    description: str
    # The models whose bridge this is.
    models: tuple[str, ...]
    # "console", "other" for a bridge's less likely port, "jtag", or "unknown".
    role: str


def serial_ports() -> list[SerialPort]:
    """Lists the ports, the likeliest first."""
    import serialx

    ports = [_judge(port) for port in serialx.list_serial_ports() if port.vid is not None]
    order = ["console", "other", "unknown", "jtag"]
    return sorted(ports, key=lambda port: (order.index(port.role), port.device))


def is_jtag(device: str) -> bool:
    port = _real_name(device)
    return any(p.role == "jtag" and _real_name(p.device) == port for p in serial_ports())


def _real_name(device: str) -> str:
    # On Windows `realpath` would open the port.
    return device.upper().removeprefix("\\\\.\\") if WINDOWS else os.path.realpath(device)


def lasting_name(device: str) -> str:
    """Names a port by its USB socket, as ttyUSB numbers change and pods share a serial number."""
    real = _real_name(device)
    return next((str(p) for p in sorted(BY_PATH.glob("*")) if os.path.realpath(p) == real), device)


def _judge(port: "SerialPortInfo") -> SerialPort:
    bridge = f"{port.vid:04x}:{port.pid or 0:04x}"
    models = [model for model in board_models() if model.usb_bridge == bridge]
    known = {model.console_interface for model in models}
    interface = port.interface_num
    if interface is None:
        interface = ftdi_interface(port.resolved_device, bridge)
    if bridge in JTAG_BRIDGES and not interface:
        # One that may be the JTAG port is never tried unasked.
        role = "unknown" if interface is None or port.product in FACTORY_NAMES else "jtag"
    elif None in known:
        role = "other" if interface == 0 else "console"
    elif models:
        role = "console" if interface in known else "other"
    else:
        role = "unknown"
    boards = tuple(model.board for model in models)
    return SerialPort(port.resolved_device, port.product or bridge, boards, role)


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
