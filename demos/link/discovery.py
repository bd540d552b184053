"""Finds consoles among this computer's USB serial ports. It opens none of them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assets.catalog.boards import board_models
from assets.system import WINDOWS
from assets.system.ftdi import ftdi_interface

if TYPE_CHECKING:
    from serialx import SerialPortInfo

# On a board, interface 0 of these FTDI chips drives JTAG.
JTAG_BRIDGES = {"0403:6010", "0403:6011"}
# Plain serial adapters have the same chips, and keep the names that FTDI gave them.
FACTORY_NAMES = ("Dual RS232-HS", "Quad RS232-HS")
BY_PATH = Path("/dev/serial/by-path")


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
