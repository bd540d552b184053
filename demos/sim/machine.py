"""The simulated board's power, boot and shutdown."""

import asyncio
import contextlib
import os
import traceback
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from assets.catalog.boards import platform_of
from demos.sim import boot, ready_card
from demos.sim.cable import CablePort, Noise
from demos.sim.card import SimulatedCard
from demos.sim.console import BoardConsole
from demos.sim.faults import CONDITIONS, LEFTOVERS
from demos.sim.handle import StartOrder
from demos.sim.host import Processes, copy_packages, write_file
from demos.sim.image import holds_image
from demos.sim.sshd import BoardSessions, Sshd
from demos.sim.system.programs import accounts, packages, shadow
from demos.sim.system.tree import Tree
from demos.sim.terminal import BoardTty, Descriptor


class SimulatedMachine:
    def __init__(self, folder: Path, order: StartOrder) -> None:
        self.faults = {name for name in order.faults if name in CONDITIONS or name in LEFTOVERS}
        self.card = SimulatedCard(folder, order.model, order.faults)
        write_file(folder / accounts.RUN_PASSWORD, shadow.crypt(self.card.password).encode(), 0o600)
        self.processes = Processes(folder)
        noise = Noise(self.faults, order.seed)
        self.console = BoardConsole(folder / "ttyUSB1", self.card, noise, self._on_use)
        self.jtag = CablePort(folder / "ttyUSB0", lambda data: None)
        sessions = BoardSessions(self.card, self.processes, self.faults, self._on_use)
        self.sshd = Sshd(self.card, sessions)
        self.getty: boot.Getty | None = None
        self.state, self.boots = "off", 0
        self.used = asyncio.Event()
        self._image = Path(order.card) if order.card else None
        self._changed = asyncio.Event()
        self._software: set[asyncio.Task[None]] = set()
        self._devices: list[Descriptor] = []
        self._systemd = platform_of(order.model).init == "systemd"
        self._sshd_runs = False
        self._panic_reboot: asyncio.TimerHandle | None = None

    async def settled(self, at_countdown: bool = False) -> str:
        passing = ("booting", "stopping", *(() if at_countdown else ("countdown",)))
        while self.state in passing:
            self._changed.clear()
            await self._changed.wait()
        return self.state

    def power_on(self) -> None:
        if self.state == "off":
            self.faults.discard("unpowered")
            self.boots += 1
            self._enter("booting")
            self._run(self._boot())

    def power_cut(self) -> None:
        self.hang()
        self.sshd.refuse()
        self.processes.kill()
        self.console.port.outbound.discard()
        if self._panic_reboot:
            self._panic_reboot.cancel()
        while self._devices:
            self._devices.pop().close()
        self._enter("off")

    def reset(self) -> None:
        if self.state != "off":
            self.power_cut()
            self.power_on()

    def hang(self, last_words: str = "") -> None:
        if self.state == "off":
            return
        self.processes.freeze()
        self._sshd_runs = False
        self.sshd.stop_answering()
        self.sshd.fall_silent()
        for task in self._software:
            task.cancel()
        self.getty = self.console.terminal = None
        self.console.write(last_words)
        self._enter("hung")

    def panic(self, reason: str = "Asynchronous SError Interrupt") -> None:
        self.hang(boot.panic_text(self.console, reason))
        with contextlib.suppress(OSError, ValueError):
            seconds = int((self.card.root / "proc/sys/kernel/panic").read_text())
            if seconds and self.state == "hung":
                self.console.write(self.console.stamped(f"Rebooting in {seconds} seconds.."))
                self._panic_reboot = asyncio.get_running_loop().call_later(seconds, self.reset)

    def shut_down(self, *, restart: bool) -> None:
        if self.state == "up" or (self._sshd_runs and self.state == "booting"):
            self._enter("stopping")
            self._run(self._shut_down(restart))

    def update_network(self) -> None:
        if "network-down" in self.faults:
            self.sshd.refuse()
            self.sshd.fall_silent()
        elif self._sshd_runs:
            self.sshd.listen()

    def _enter(self, state: str) -> None:
        self.state = state
        self._changed.set()

    def _on_use(self) -> None:
        self.used.set()
        if self.state == "up":
            self.card.refresh_uptime()

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        """Starts work that a hang or a power cut ends."""
        task = asyncio.create_task(work)
        self._software.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._software.discard(task)
        # Such as a board whose user has deleted its /etc.
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(error)
            self.panic(f"Attempted to kill init! {error}")

    def _can_boot(self) -> bool:
        """A ready card is read once, and then the board's own files stand for it."""
        model = self.card.model
        if not self._image or holds_image(self._image, model):
            return True
        if ready_card.insert(self._image, Tree(self.card.root), model):
            self._image = None
        return self._image is None

    async def _boot(self) -> None:
        console = self.console
        if not self._can_boot() or "wrong-switch" in self.faults:
            self._enter("hung")
            return
        await self._pause()
        await boot.load_kernel(console, self.card.model, self.faults, self._enter)
        if "old-qspi" in self.faults:
            self._enter("hung")
            return
        self.card.boot()
        orders = Descriptor(self.card.open_fifo("dev/machine"))
        self._devices.append(orders)
        self._run(orders.pour(self._obey))
        await self._pause()
        if "boot-panic" in self.faults:
            self.panic(boot.NO_ROOT)
            return
        if self._systemd:
            await self._run_systemd()
        elif not await self._run_sysvinit():
            self._enter("hung")
            return
        self.getty = boot.Getty(console, self.card, self.processes, self.faults, self._prompted)
        self._run(self.getty.run())
        if not self._sshd_runs and "late-sshd" in self.faults:
            await asyncio.sleep(5)
            self._start_sshd()

    async def _run_systemd(self) -> None:
        text = boot.UBUNTU_SYSTEMD if platform_of(self.card.model).ubuntu else boot.SYSTEMD
        await self.console.say(boot.boot_text(text, self.card.model))
        self._boot_sshd()
        await self._start_services([self.card.root / "lib/systemd/systemd"])
        await self._pause()

    async def _run_sysvinit(self) -> bool:
        """Returns False if the boot hangs."""
        console = self.console
        await console.say("INIT: version 2.97 booting\nINIT: Entering runlevel: 5\n")
        if self.card.model.wifi or "wifi-hang" in self.faults:
            await console.say("Starting Ultra96 AP setup daemon... ")
            if "wifi-hang" in self.faults:
                return False
            await self._pause()
            await console.say("done.\n")
        await console.say(boot.STARTING_SSH[platform_of(self.card.model).ssh_server])
        self._boot_sshd()
        await console.say("done.\n")
        await self._start_services(sorted(self.card.root.glob("etc/rc5.d/S*")))
        await self._pause()
        await console.say("Starting tcf-agent: OK\n")
        return True

    def _prompted(self) -> None:
        if self.state == "booting":
            self._enter("up")

    async def _pause(self) -> None:
        await asyncio.sleep(4 if "slow-boot" in self.faults else 0.02)

    def _boot_sshd(self) -> None:
        self.sshd.reset_silent()
        if "late-sshd" not in self.faults:
            self._start_sshd()

    def _start_sshd(self) -> None:
        self.sshd.make_keys(cloned=False)
        self._sshd_runs = True
        self.update_network()

    async def _start_services(self, scripts: list[Path]) -> None:
        terminal, environment = BoardTty(24, 80), self.card.boot_environment()
        self._devices.append(terminal)
        usable = (script for script in scripts if script.is_file() and os.access(script, os.X_OK))
        commands = [("sh", "-c", '"$0" start', str(script)) for script in usable]
        first_boot = ready_card.first_boot_command(Tree(self.card.root), self.card.model)
        for command in filter(None, (*commands, first_boot)):
            ended = terminal.start(self.processes, command, environment, controlling=False)
            await terminal.pour_until(ended, self.console.say)
        self._run(terminal.pour(self.console.say, 256))

    async def _shut_down(self, restart: bool) -> None:
        console, level = self.console, 6 if restart else 0
        # The command that asked for this gets to return first.
        await asyncio.sleep(0.2)
        action = "reboot" if restart else "system halt"
        console.write(f"\nThe system is going down for {action} NOW!\n")
        if not self._systemd:
            console.write(f"INIT: Switching to runlevel: {level}\n")
        for task in self._software - {asyncio.current_task()}:
            task.cancel()
        self._sshd_runs = False
        self.sshd.refuse()
        self.sshd.close_all()
        await console.say("Sending all processes the TERM signal...\n")
        await self.processes.terminate(patience=2)
        await console.say("Unmounting local filesystems...\n")
        await console.say(
            console.stamped(f"reboot: {'Restarting system' if restart else 'Power down'}")
        )
        self.power_cut()
        if restart:
            self.power_on()

    async def _obey(self, data: bytes) -> None:
        """Carries out lines from the board's programs. Each is short enough to arrive whole."""
        for line in data.decode(errors="replace").splitlines():
            match line.split(" ", 1):
                case ["kernel", text]:
                    self.console.kernel(text)
                case ["draw", name]:
                    await asyncio.to_thread(self.card.draw_frame, name)
                case ["packages"]:
                    await asyncio.to_thread(copy_packages, self.card.root.parent / packages.FOLDER)
                case ["reboot" | "poweroff" as action]:
                    self.shut_down(restart=action == "reboot")
                case ["sshd", "stop"]:
                    self._sshd_runs = False
                    self.sshd.refuse()
                case ["sshd", _]:
                    with contextlib.suppress(OSError):
                        self._start_sshd()
                case ["reset" | "hang" | "panic" as action]:
                    getattr(self, action)()
                    return
