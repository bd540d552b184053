"""Advice that several parts give. What differs by board comes from its row in the catalogue.

Each function gives whole sentences: none if the board lacks the part, and conditional ones if the
model is not known. `assets.core.text.sentences` joins them to the rest.
"""

from assets.catalog.boards import BoardModel
from assets.system import LINUX, command_line

NO_PORT = "If a board's port is missing, check its power and try another cable: some only charge."
FLASH_TARGET = "--to DEVICE" if LINUX else "--to-file card.img"
OTHER_WRITER = "" if LINUX else " and a card writer"


def after_power_cut(model: BoardModel | None) -> str:
    if not model:
        return "If it has a button for power, press that: some boards stay off after a power cut."
    if model.power_button:
        return f"After a power cut it needs its power button. {model.power_on}"
    return ""


def switch_on(model: BoardModel | None) -> str:
    return model.power_on if model else "If it has a switch or a button for power, use that."


def boot_from_card(model: BoardModel | None) -> str:
    if not model:
        return "If it has switches that choose what it boots from, set them to SD."
    if switch := model.boot_switch:
        return f"With the power off, set the boot switch {switch.label} to SD: {switch.setting}."
    return ""


def connect_monitor(model: BoardModel | None) -> str:
    if not model:
        return "Connect a monitor. If it is on an adapter from DisplayPort, that must be active."
    return model.monitor


def connect_network(model: BoardModel | None) -> str:
    join = "join Wi-Fi with 'dpudeck wifi NETWORK'"
    if not model:
        return f"Plug in Ethernet, or if the board has a radio, {join}."
    return f"Plug in USB Ethernet, or {join}." if model.wifi else "Plug in Ethernet."


def write_card(model: BoardModel | None) -> str:
    source = model.id if model else "BOARD"
    return f"Write the card again with 'dpudeck flash {source} {FLASH_TARGET}'{OTHER_WRITER}."


def use_ssh(board: str) -> str:
    """`board` is its name, or the address of its console."""
    return f"'dpudeck boards --ssh --board {command_line(board)}' moves it to SSH."
