"""What the console shows from power-on to a shell: the loaders, U-Boot's prompt, and getty."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Callable

from assets.catalog.boards import BoardModel, platform_of
from demos.sim.card import SHELL, SimulatedCard
from demos.sim.console import BoardConsole
from demos.sim.host import Processes
from demos.sim.system.linux import console_device, is_kria
from demos.sim.system.tree import Tree
from demos.sim.system.ubuntu import EXPIRED, RELEASE, must_change_at_login
from demos.sim.terminal import BoardTty

# By the release of Vitis-AI.
VERSIONS = {
    "2.0": {"petalinux": "2021.2", "u_boot": "2021.01", "linux": "5.10.0"},
    "2.5": {"petalinux": "2022.1", "u_boot": "2022.01", "linux": "5.15.19"},
    "3.0": {"petalinux": "2022.2", "u_boot": "2022.01", "linux": "5.15.36"},
    "ubuntu": {"petalinux": "2022.1", "u_boot": "2022.01", "linux": "5.15.0-1027-xilinx-zynqmp"},
}
OLD_QSPI = {"petalinux": "2020.2", "u_boot": "2020.01"}
LOADERS = """Xilinx Zynq MP First Stage Boot Loader
Release {petalinux}   Oct 13 2021  -  07:15:53
NOTICE:  BL31: v2.4(release):xlnx_rebase_v2.4_2021.1_update1

U-Boot {u_boot} (Oct 12 2021 - 09:28:42 +0000)

{kria}Board: Xilinx ZynqMP
DRAM:  2 GiB
Bootmode: {mode}_MODE
"""
KERNEL = """Found U-Boot script /boot.scr
## Loading kernel from FIT Image at 10000000 ...

Starting kernel ...

[    0.000000] Booting Linux on physical CPU 0x0000000000 [0x410fd034]
[    0.000000] Linux version {linux}-xilinx-v{petalinux} (oe-user@oe-host) #1 SMP
"""
# The failure is part of every healthy boot.
SYSTEMD = """
Welcome to PetaLinux {petalinux} (honister)!

[  OK  ] Started Dispatch Password …ts to Console Directory Watch.
[FAILED] Failed to mount NFSD configuration filesystem.
[DEPEND] Dependency failed for NFS server and services.
[  OK  ] Listening on dropbear.socket.
"""
# A healthy boot prints the TPM's error too.
UBUNTU_KERNEL = """Found U-Boot script /boot.scr.uimg

Starting kernel ...

[    0.000000] Linux version {linux} (buildd@bos01-arm64-022)
[    0.018698] tpm tpm0: A TPM error (256) occurred attempting the self test
"""
UBUNTU_SYSTEMD = f"""[    0.018705] tpm tpm0: starting up the TPM manually

Welcome to {RELEASE}!

"""
STARTING_SSH = {
    "openssh": "Starting OpenBSD Secure Shell server: sshd\n",
    "dropbear": "Starting Dropbear SSH server: dropbear.\n",
}
NO_ROOT = "VFS: Unable to mount root fs on unknown-block(179,2)"


def boot_text(template: str, model: BoardModel, **versions: str) -> str:
    # A Kria's loaders are in its flash, not on the card.
    mode = "QSPI" if is_kria(model) else "SD"
    kria = "Model: ZynqMP SMK-K26 Rev1/B/A\n" if mode == "QSPI" else ""
    versions = VERSIONS.get(model.release, VERSIONS["2.0"]) | versions
    return template.format(mode=mode, kria=kria, **versions)


def panic_text(console: BoardConsole, reason: str) -> str:
    words = f"Kernel panic - not syncing: {reason}"
    lines = (words, "SMP: stopping secondary CPUs", f"---[ end {words} ]---")
    return "".join(map(console.stamped, lines))


async def load_kernel(
    console: BoardConsole, model: BoardModel, faults: set[str], enter: Callable[[str], None]
) -> None:
    """Boots as far as the kernel. `enter` is told each state that the board passes through."""
    # The line glitches as the power comes up.
    await console.say(b"\xff")
    await console.say(boot_text(LOADERS, model, **OLD_QSPI if "old-qspi" in faults else {}))
    if not await _count_down(console, faults, enter):
        enter("u-boot")
        await _prompt(console)
    enter("booting")
    await console.say(boot_text(UBUNTU_KERNEL if platform_of(model).ubuntu else KERNEL, model))


async def _count_down(
    console: BoardConsole, faults: set[str], enter: Callable[[str], None]
) -> bool:
    """Returns whether it ran out undisturbed."""
    slow = bool(faults & {"slow-countdown", "slow-boot"})
    ticks, seconds = (4, 1.0) if slow else (2, 0.01)
    stopped = "stuck-uboot" in faults
    faults.discard("stuck-uboot")
    console.forget_keys()
    await console.say(f"Hit any key to stop autoboot: {ticks:2} ")
    if slow and not stopped:
        enter("countdown")
    while ticks:
        stopped = stopped or await console.key_within(seconds)
        ticks = 0 if stopped else ticks - 1
        console.write(f"\b\b\b{ticks:2} ")
    await console.say("\n")
    return not stopped


async def _prompt(console: BoardConsole) -> None:
    """Returns at `boot`, the one command that it knows."""
    while True:
        line = await console.ask("ZynqMP> ")
        if line is None:
            console.write("<INTERRUPT>\n")
        elif line.strip() == "boot":
            return
        elif line.strip():
            console.write(f"Unknown command '{line.split()[0]}' - try 'help'\n")


NEEDS_LOGIN = {"password-login", "changed-password", "expired-password", "scrambled-username"}
SIZE_QUERY = b"\x1b7\x1b[r\x1b[999;999H\x1b[6n"
SIZE_ANSWER = re.compile(rb"\x1b\[(\d{1,5});(\d{1,5})R$")
X_NOISE = """The XKEYBOARD keymap compiler (xkbcomp) reports:
> Warning:          Unsupported high keycode 372 for name <I372> ignored
>                   X11 cannot support keycodes above 255.
Errors from xkbcomp are not fatal to the X server
matchbox: Cant find a keycode for keysym 269025056
[settings daemon] Forking. run with -n to prevent fork
"""
LATE_MESSAGES = ("random: crng init done", "IPv6: ADDRCONF(NETDEV_CHANGE): link becomes ready")
LEFT_TYPED = {
    "half-typed": b"echo 'half a comm\r",
    "busy-console": b"sleep 86400\r",
    "xoff": b"\x13",
}


class Getty:
    """Goes from the banner to a shell again and again, as init respawns getty. One for each boot.

    `on_prompt` is called once the console waits for its user.
    """

    def __init__(
        self,
        console: BoardConsole,
        card: SimulatedCard,
        processes: Processes,
        faults: set[str],
        on_prompt: Callable[[], None],
    ) -> None:
        self._console, self._card, self._processes = console, card, processes
        self._faults, self._on_prompt = faults, on_prompt
        self._prompted = asyncio.Event()
        self._scrambled = False
        self._systemd = platform_of(card.model).init == "systemd"
        self._ubuntu = bool(platform_of(card.model).ubuntu)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._after_first_prompt())
            while True:
                await self._session()
                await asyncio.sleep(0.1)

    def leave_typed(self, fault: str) -> None:
        """Leaves text typed at the prompt: at once if a shell runs, or else in the next one."""
        if self._console.terminal and self._console.shell_spoke.is_set():
            self._faults.discard(fault)
            self._console.terminal.write_now(LEFT_TYPED[fault])

    def kill_shell(self) -> None:
        if self._console.terminal:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._console.terminal.pid, signal.SIGKILL)

    async def _after_first_prompt(self) -> None:
        await self._prompted.wait()
        late = "late-x-noise" in self._faults
        if not (late or self._systemd):
            await self._console.say(X_NOISE)
        if "buried-prompt" in self._faults:
            await self._console.say("".join(map(self._console.stamped, LATE_MESSAGES)))
        self._on_prompt()
        if late:
            await asyncio.sleep(2)
            await self._console.say(X_NOISE)

    async def _session(self) -> None:
        console, hostname = self._console, self._card.hostname
        console.forget_keys()
        if "press-enter" in self._faults:
            self._prompted.set()
            await console.ask("\nPlease press Enter to activate this console. ", echo=False)
        system = boot_text(RELEASE if self._ubuntu else "PetaLinux {petalinux}", self._card.model)
        console.write(f"\n{system} {hostname} {console_device(self._card.model)}\n\n")
        if self._ubuntu or self._faults & NEEDS_LOGIN:
            self._prompted.set()
            while not await self._log_in(hostname):
                console.write("\n")
        elif self._systemd:
            await console.say(f"{hostname} login: ")
            await console.say("root (automatic login)\n\n")
        await self._shell(await self._size())

    async def _log_in(self, hostname: str) -> bool:
        console = self._console
        user = await console.ask(f"{hostname} login: ")
        if not user:
            return False
        if "scrambled-username" in self._faults and not self._scrambled:
            self._scrambled, user = True, user[1:]
        password = await console.ask("Password: ", echo=False)
        if password is None:
            return False
        if user != self._card.model.user or not self._card.accepts(password, over_network=False):
            await asyncio.sleep(0.3)
            console.forget_keys()
            console.write("\nLogin incorrect")
            return False
        return "expired-password" not in self._faults or await self._renew_password()

    async def _renew_password(self) -> bool:
        console = self._console
        console.write(
            "You are required to change your password immediately (administrator enforced)\n"
        )
        password = await console.ask("New password: ", echo=False)
        if not password or password != await console.ask("Retype new password: ", echo=False):
            console.write("Sorry, passwords do not match.\nAuthentication token manipulation error")
            return False
        self._card.set_password(password)
        self._faults.discard("expired-password")
        self._faults.add("password-login")
        return True

    async def _size(self) -> tuple[int, int]:
        """Asks as the profile's `resize` does, and so loses any other input meanwhile."""
        if "zero-rows" in self._faults:
            return 0, 0
        size = 24, 80
        if self._ubuntu or "narrow-terminal" in self._faults:
            return size
        patience = 1 if self._console.port.is_open() else 0
        if "slow-resize" in self._faults:
            patience = 3
            self._on_prompt()
        await self._console.say(SIZE_QUERY)
        heard = b""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not (found := SIZE_ANSWER.search(heard)):
                    heard = heard[-16:] + bytes([await self._console.key()])
                size = int(found[1]), int(found[2])
        self._console.write(b"\x1b8")
        return size

    async def _shell(self, size: tuple[int, int]) -> None:
        console, pasting = self._console, "bracketed-paste" in self._faults
        environment = self._card.login_environment("vt102", bracketed_paste=pasting)
        command: tuple[str, ...] = SHELL
        if must_change_at_login(tree := Tree(self._card.root)):
            then = f'"$0" login && PS1=$1 exec -a {SHELL[0]} bash {" ".join(SHELL[1:])}'
            command = ("sh", "-c", then, str(tree / EXPIRED), environment["PS1"])
        console.shell_spoke.clear()
        greeting = asyncio.create_task(self._once_shell_speaks())
        with contextlib.closing(BoardTty(*size)) as terminal:
            try:
                ended = terminal.start(self._processes, command, environment)
                console.terminal = terminal
                await terminal.pour_until(ended, console.from_shell, 256)
            finally:
                greeting.cancel()
                console.terminal = None

    async def _once_shell_speaks(self) -> None:
        await self._console.shell_spoke.wait()
        for fault in LEFT_TYPED:
            if fault in self._faults:
                self.leave_typed(fault)
        self._prompted.set()
