"""Gives a new or copied card its id and its host keys."""

from __future__ import annotations

import base64
from pathlib import Path

from ..files import lock_until_exit, read, write


def main(
    prefix: str, path: str, board_id: str, card: str, keys: dict[str, str], stale: list[str]
) -> str:
    """Returns the board's id, which is another if a second command got there first.

    `keys` has each file in base64. `stale` names the journals of the card that this is a copy of.
    """
    identity = Path(prefix + path)
    lock_until_exit(identity.parent)
    stored = read(identity).split()
    if stored[2:3] == [card]:
        return stored[1]
    for name, contents in keys.items():
        write(Path(prefix + name), base64.b64decode(contents))
    if stale:
        for name in stale:
            identity.with_name(name).unlink(missing_ok=True)
        _forget_mac_address(Path(f"{prefix}/etc/network/interfaces"))
    write(identity, f"1 {board_id} {card}\n", 0o644)
    return board_id


def _forget_mac_address(interfaces: Path) -> None:
    """An UltraZed writes its address here at first boot, so a copy has the original's."""
    lines = read(interfaces).splitlines(keepends=True)
    kept = [line for line in lines if "hwaddress" not in line]
    if kept != lines:
        write(interfaces, "".join(kept), 0o644)
