"""What a ready card does at its first boot. It runs from the card's FAT partition.

Every step can be repeated, so a power cut only means that the next boot starts over. Once the
card's id is in APPLIED, nothing is applied again, and only the secrets and the hook are removed.

On Ubuntu it follows cloud-init, and repeats the seed's work on the name, key and password, since
cloud-init never goes back to a step that a power cut broke off.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, Callable

from .. import boot
from ..commands import add_sbin_to_path, call
from ..files import read, write
from ..init import Hook
from ..journal import FILES
from ..machine import Machine
from . import authorize, identity, own_files, unpack, wifi
from .lockdown import ACCESS_POINT, Lockdown, UbuntuLockdown

FORMAT = 1
HOOK, ADDRESS_HOOK = "dpudeck-ready", "dpudeck-address"
PROGRAM, SETTINGS, SECRETS = "first-boot.pyz", "settings.json", "secrets.json"
# The log lies on the FAT partition, and a copy of it in the agent's folder, as does APPLIED.
LOG, APPLIED = "first-boot.log", "first-boot"
WHOLE = "First boot"
# Beside the program's folder.
USER_DATA = "user-data"
# In root's home, how the files begin that had no room on the FAT partition.
LARGE = f".{HOOK}-"

# ifupdown, ConnMan and networkd each clear an interface now and then. Adding the address again
# works with all three, and leaves DHCP to supply a gateway where there is one.
KEEP_ADDRESS = 'while :; do ip link set "$2" up; ip addr add "$1" dev "$2"; sleep 5; done'


class FirstBoot:
    def __init__(self, prefix: str, folder: Path, device: str) -> None:
        self.prefix, self.folder, self.device = prefix, folder, device
        self.machine = Machine(prefix)
        self.own = Path(self.machine.card)
        self.settings = _load(folder / SETTINGS)
        home, self._account = self.settings["home"], self.settings.get("account")
        self._lockdown = (
            UbuntuLockdown(prefix, home, self._account) if self._account else Lockdown(prefix, home)
        )
        self._unlogged = ""

    def run(self) -> None:
        self.own.mkdir(0o700, parents=True, exist_ok=True)
        is_new = read(self.own / APPLIED).split() != [str(FORMAT), self.settings["id"]]
        if is_new:
            self._log("running", WHOLE, f"as {self.settings['name']}")
            self._apply(_load(self.folder / SECRETS))
            os.sync()
            write(self.own / APPLIED, f"{FORMAT} {self.settings['id']}\n")
        secrets_gone = self._step("Secrets", self._clear_partition)
        # At any later boot, the agent's own hook has started it.
        if is_new and "agent.pyz" in self.settings["files"]:
            self._step("Agent", self._start_agent)
        self._log("done", WHOLE, "finished")
        write(self.own / LOG, read(self.folder / LOG) + self._unlogged, 0o644)
        if secrets_gone:
            self.machine.init.remove_hook(HOOK)

    def _apply(self, secrets: dict[str, Any]) -> None:
        # Keys and the password come first, since the board is on the network already.
        self._step("Identity", self._identity, secrets["host_keys"])
        may_join = True
        if isinstance(self._lockdown, UbuntuLockdown):
            self._step("Account", self._take_over_account, self._lockdown)
        if self.settings["lockdown"]:
            may_join &= self._step("Password", self._set_password, secrets["password_hash"])
            may_join &= self._step("Services", self._close_services)
        elif self._lockdown.kept.exists():
            self._step("Services", self._open_services)
        self._step("SSH key", self._authorize)
        self._step("Name", self._rename)
        if self.settings["wifi"] and not may_join:
            self._log("failed", "Wi-Fi", "not joined, since the board is not locked down")
        elif self.settings["wifi"]:
            self._step("Wi-Fi", self._join_wifi, secrets["wifi"])
        self._step("Address", self._fix_address)
        self._step("Files", self._copy_files)
        if self.settings["own"]:
            self._step("Own demos", self._unpack_own)
        if self.settings["unpack"]:
            self._step("Sample clips", self._unpack_samples)
        if self.settings.get("resume"):
            self._step("Playlist", self._resume_at_boot)

    def _step(self, name: str, work: Callable[..., str], *arguments: object) -> bool:
        """Logs the step, and returns whether it worked. A failure costs none of the others."""
        try:
            detail = work(*arguments)
        except Exception as error:
            self._log("failed", name, str(error) if isinstance(error, OSError) else repr(error))
            return False
        self._log("done", name, detail)
        return True

    def _log(self, state: str, name: str, detail: str) -> None:
        line = f"{self.machine.uptime():7.1f} s  {state:7}  {name}: {' '.join(detail.split())}\n"
        try:
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                log.write(line)
                log.flush()
                os.fsync(log.fileno())
        except OSError:
            # FAT has no journal, so a power cut can leave this file unwritable.
            self._unlogged += line

    def _path(self, path: str) -> Path:
        return Path(self.prefix + path)

    def _stored(self, name: str) -> Path:
        return self._path(name) if name.startswith("/") else self.folder / name

    def _identity(self, keys: dict[str, str]) -> str:
        path, board_id = self.settings["identity_file"], self.settings["id"]
        serial = read(self._path(f"/sys/block/{self.device}/device/cid")).strip() or "unknown"
        for key in keys:
            self._path(key).parent.mkdir(exist_ok=True)
        # The image may be a backup of a board that had an id.
        self._path(path).unlink(missing_ok=True)
        identity.main(self.prefix, path, board_id, serial, keys, list(FILES))
        # As a daemon, Dropbear reads its key only once. Its socket's server reads it at each
        # connection, and starting the daemon would stop that socket.
        if "dropbear.socket" not in self.machine.init.services():
            self._restart("dropbear")
        return f"board {board_id}, with host keys of its own"

    def _take_over_account(self, lockdown: UbuntuLockdown) -> str:
        """Makes the key and sudo's rule the card's own, which undoing a lock-down leaves alone."""
        self._authorize()
        lockdown.write_sudo_rule()
        if self.settings["lockdown"]:
            lockdown.assume_earlier(self.settings["stock_hash"])
        return f"{self._account}, with sudo"

    def _set_password(self, password_hash: str) -> str:
        self._lockdown.add_key(self.settings["ssh_key"])
        self._lockdown.set_password(password_hash, hashed=True)
        return "set"

    def _close_services(self) -> str:
        # An Ultra96 has no Ethernet, so only a Wi-Fi network that answers ends its access point.
        # The image may be a backup of a board on which that was switched off.
        self._lockdown.switch_access_point(on=True)
        self._lockdown.close(keep_access_point=True)
        doors = self._lockdown.doors()
        still_open = [door for door in doors if door != ACCESS_POINT]
        if still_open:
            raise OSError(f"still open: {', '.join(still_open)}")
        return "closed"

    def _open_services(self) -> str:
        """The image is a backup of a board that was locked down."""
        self._lockdown.undo(self.settings["ssh_key"])
        return "started, as before the lock-down"

    def _authorize(self) -> str:
        authorize.main(self.prefix, self.settings["home"], self.settings["ssh_key"])
        return "installed"

    def _rename(self) -> str:
        hostname: str = self.settings["hostname"]
        hosts, line = self._path("/etc/hosts"), f"127.0.0.1 {hostname}"
        lines = [other for other in read(hosts).splitlines() if other != line]
        write(hosts, "\n".join([*lines, line, ""]), 0o644)
        write(self._path("/etc/hostname"), f"{hostname}\n", 0o644)
        self._path("/proc/sys/kernel/hostname").write_text(hostname)
        self._restart("avahi-daemon")
        return hostname

    def _restart(self, service: str) -> None:
        if service in self.machine.init.services():
            self.machine.init.control("stop", service)
            if not self.machine.init.control("start", service):
                raise OSError(f"{service} would not start again")

    def _join_wifi(self, supplicant_file: str) -> str:
        network = wifi.Wifi(self.prefix, self.settings["home"])
        network.store(supplicant_file)
        # Whether or not the network answers now: the card may be tried before the show.
        network.join_at_boot()
        self.machine.init.control("start", wifi.HOOK)
        return f"set to join {self.settings['wifi']} now and at every boot"

    def _fix_address(self) -> str:
        address, interface = self.settings["address"], self.settings["interface"]
        if not address:
            self.machine.init.remove_hook(ADDRESS_HOOK)
            return "from DHCP"
        if self._account:
            if not any(address in read(file) for file in self._path("/etc/netplan").glob("*.yaml")):
                raise OSError(f"cloud-init gave netplan no address {address}")
            return f"{address}, from the seed"
        about = "Keeps this board's fixed address. Delete this file to use DHCP alone."
        command = ["sh", "-c", KEEP_ADDRESS, ADDRESS_HOOK, address, interface]
        self.machine.init.install_hook(
            Hook(ADDRESS_HOOK, about, command, {"PATH": os.environ["PATH"]})
        )
        self.machine.init.control("start", ADDRESS_HOOK)
        return f"{address} on {interface}"

    def _copy_files(self) -> str:
        for name, path in self.settings["files"].items():
            target = self._path(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".{target.name}.new")
            try:
                draft.unlink(missing_ok=True)
                # What had no room on FAT lies in the root filesystem, which has none for a copy.
                (os.link if name.startswith("/") else shutil.copyfile)(self._stored(name), draft)
                os.sync()
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        return f"{len(self.settings['files'])} copied"

    def _unpack_own(self) -> str:
        folders = self.settings["own"]
        for folder, files in folders.items():
            if own_files.main(self.prefix, folder, files, list(folders)).get("missing"):
                raise OSError(f"the files for {folder} are damaged")
        return "installed"

    def _unpack_samples(self) -> str:
        for request in self.settings["unpack"]:
            if not unpack.main(self.prefix, **request):
                raise OSError(f"{request['folder']} still has no {request['holds']}")
        return "installed"

    def _resume_at_boot(self) -> str:
        # A new Machine, which has read the platform's file.
        machine = Machine(self.prefix)
        boot.install_hook(machine)
        if not boot.has_hook(machine):
            raise OSError("the boot hook could not be written")
        return "plays at every boot"

    def _clear_partition(self) -> str:
        secrets = self.folder / SECRETS
        if self._account:
            # Without this file, cloud-init would start over with its defaults and lock the account.
            _overwrite(self.folder.parent / USER_DATA, self.settings["user_data"].encode(), b"\n")
        if secrets.exists():
            # Deleting alone would leave the bytes for any recovery tool.
            _overwrite(secrets, b"", b"\0")
        for name in (SECRETS, *self.settings["delete"]):
            self._stored(name).unlink(missing_ok=True)
        os.sync()
        return "overwritten and deleted from the FAT partition"

    def _start_agent(self) -> str:
        agent = str(self.own / "agent.pyz")
        status, text = call(sys.executable, agent, self.prefix, "resume", timeout=120)
        if status:
            raise OSError(text[-300:])
        return "started"


def _overwrite(path: Path, data: bytes, padding: bytes) -> None:
    """Writes over all of the file's bytes, where they lie."""
    with path.open("r+b") as file:
        file.write(data.ljust(path.stat().st_size, padding))
        file.flush()
        os.fsync(file.fileno())


def _load(path: Path) -> dict[str, Any]:
    # Notepad may have saved it, with a byte-order mark.
    fields: dict[str, Any] = json.loads(path.read_text("utf-8-sig"))
    if fields["format"] != FORMAT:
        raise OSError(f"{path.name} is of another format")
    return fields


def main(prefix: str, device: str) -> None:
    """`device` is the card, such as mmcblk0. The program's own folder holds the rest."""
    add_sbin_to_path(prefix)
    FirstBoot(prefix, Path(sys.argv[0]).parent, device).run()
