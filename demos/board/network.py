"""A board's network: where SSH answers, and joining an Ultra96 to Wi-Fi."""

import asyncio
import hashlib
import re

from assets.catalog.advice import connect_network
from assets.core.asking import Asker
from assets.core.errors import DeckError, Misuse, Refused
from assets.core.events import Emit, Step
from assets.system.clock import now
from demos.agent.tasks.wifi import OUTCOME
from demos.board import lockdown
from demos.board.board import Board
from demos.board.shell import CARD_UNWRITABLE, BoardPath
from demos.link.address import Address
from demos.link.base import LinkDown
from demos.link.login import password_in

JOIN_TIME = 45
# For starting the access point again, after a join that failed.
RECOVERY_TIME = 30
WIFI_VARIABLE = "DPUDECK_WIFI_PASSWORD"
CUTS_LINK = "Joining takes the board's access point down, and any SSH link through it."
BACK_TO_EARLIER = "The board goes back to its earlier network, or else to its access point."
BACK_TO_ACCESS_POINT = "The board goes back to its access point."
ONLY_2_4_GHZ = "The board's radio sees only 2.4 GHz networks."


async def ssh_addresses(board: Board) -> dict[str, Address]:
    """Returns the board's own addresses, by interface."""
    config = await board.shell.output("grep", "-i", "^Port ", BoardPath("/etc/ssh/sshd_config"))
    port = re.search(r"^port +(\d+)", config, re.MULTILINE | re.IGNORECASE)
    listed = await board.shell.output("sh", "-c", "PATH=$PATH:/sbin:/usr/sbin; ip -o -4 addr")
    found = re.findall(r"^\d+: (\S+)\s+inet ([\d.]+)", listed, re.MULTILINE)
    number = int(port[1]) if port else 22
    return {name: Address("ssh", host, number) for name, host in found if name != "lo"}


async def move_to_ssh(board: Board) -> None:
    """Tries each address that the board reports, and stays on serial if none answers."""
    if not board.link.serial:
        return
    fix = connect_network(board.facts.model)
    trouble = DeckError("no-network", f"{board.name} has no network address.", fix)
    for address in (await ssh_addresses(board)).values():
        try:
            await board.connection.move_to(address)
            return
        except LinkDown as error:
            trouble = error
    raise trouble


def supplicant_file(ssid: str, passphrase: str) -> bytes:
    """Writes both in hex, so that no character needs quoting and the passphrase is not stored."""
    name = ssid.encode()
    if not 1 <= len(name) <= 32:
        raise Misuse("bad-ssid", "A network's name has 1 to 32 bytes.", "Check the name.")
    if not passphrase:
        key = "key_mgmt=NONE"
    elif re.fullmatch("[0-9a-fA-F]{64}", passphrase):
        key = f"psk={passphrase}"
    elif 8 <= len(passphrase.encode()) <= 63:
        key = f"psk={hashlib.pbkdf2_hmac('sha1', passphrase.encode(), name, 4096, 32).hex()}"
    else:
        raise Misuse("bad-passphrase", "A Wi-Fi password has 8 to 63 characters.", "Check it.")
    network = f"network={{\n\tssid={name.hex()}\n\tscan_ssid=1\n\t{key}\n}}\n"
    return f"ctrl_interface=/var/run/wpa_supplicant\n{network}".encode()


async def join_wifi(
    board: Board, ssid: str, passphrase: str, emit: Emit, *, lock: bool = True
) -> Address:
    """With `lock`, the board is locked down before anyone on that network can reach it."""
    settings = supplicant_file(ssid, passphrase).decode()
    await require_wifi(board)
    if lock:
        try:
            await lockdown.lock_down_unasked(board, emit)
        except DeckError as error:
            error.fix += f" The board has not joined {ssid}, since it is locked down first."
            raise
    otherwise = BACK_TO_EARLIER if await lockdown.joins_wifi(board) else BACK_TO_ACCESS_POINT
    emit(Step("Wi-Fi", "running", f"joining {ssid}, on 2.4 GHz"))
    await _store_network(board, settings)
    try:
        address = await _joined(board)
    except LinkDown as error:
        raise DeckError(
            "wifi-unconfirmed",
            f"The link went down as the board left for {ssid}, so whether it joined is not known.",
            f"Join {ssid} yourself and try ssh://{board.facts.hostname}.local, or use serial. "
            f"If it did not join: {otherwise}",
        ) from error
    if not address:
        raise DeckError(
            "wifi-failed",
            f"The board got no address from {ssid} within {JOIN_TIME} s.",
            f"{ONLY_2_4_GHZ} Check the name and password. A network with a sign-in page or a user "
            f"name will not do. {otherwise}",
        )
    emit(Step("Wi-Fi", "done", f"joined {ssid}, and will try at each boot; SSH is at {address}"))
    return address


async def _store_network(board: Board, settings: str | None) -> None:
    """Has the board join the network of `settings`. None removes the stored one."""
    home = board.facts.platform.home
    request: dict[str, object] = {"home": home, "settings": settings, "seconds": JOIN_TIME}
    await board.shell.task("wifi", request, reply=type(None), error=CARD_UNWRITABLE)


async def _joined(board: Board) -> Address | None:
    """Waits for the join to end. Returns the board's Wi-Fi address, if it joined."""
    deadline, outcome = now() + JOIN_TIME + RECOVERY_TIME, ""
    while not outcome and now() < deadline:
        await asyncio.sleep(0.5)
        outcome = await board.shell.output("cat", BoardPath(OUTCOME))
    return (await ssh_addresses(board)).get("wlan0") if outcome == "joined" else None


async def require_wifi(board: Board) -> None:
    """Call it before asking for a network or its password."""
    if not await _has_wifi(board):
        raise Refused("no-wifi", f"{board.name} has no Wi-Fi script.", "Use Ethernet or serial.")


async def _has_wifi(board: Board) -> bool:
    return await board.shell.test("test", "-f", BoardPath(f"{board.facts.platform.home}/wifi.sh"))


async def forget_wifi(board: Board) -> str:
    """Removes the network's key, and says what follows."""
    if not await _has_wifi(board):
        return f"{board.name} has no Wi-Fi script, so nothing was changed."
    await _store_network(board, None)
    return "The board's access point is back after a reboot."


async def wifi_password(network: str, asker: Asker) -> str:
    password = password_in(WIFI_VARIABLE)
    if password is None:
        password = await asker.password(f"Password for {network}")
    if password is None:
        fix = f"Run this in a terminal, or set {WIFI_VARIABLE}."
        raise Refused("no-password", "There is no Wi-Fi password.", fix)
    return password
