"""What can be done to a simulated board from outside: its switches, its cables and its faults."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from demos.sim.console import KERNEL_CHATTER
from demos.sim.faults import CONDITIONS, EVENTS, LEFTOVERS, MACHINE_FAULTS
from demos.sim.machine import SimulatedMachine
from demos.sim.messages import Counters

FIRST_STRIKE, UNPLUGGED_FOR, POWER_OUT_FOR = 3, 2, 1


class Controls:
    """The public methods are the actions that a `Request` may name."""

    def __init__(self, machine: SimulatedMachine, faults: Sequence[str]) -> None:
        self._machine, self._faults = machine, machine.faults
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self.power_on, self.settled = machine.power_on, machine.settled
        self.processes = machine.processes.commands
        for fault in CONDITIONS:
            if fault in faults:
                self._begin(fault)
        self._update_cable()
        if "unpowered" not in faults:
            machine.power_on()
        self._striker = asyncio.create_task(self._strike([f for f in faults if f in EVENTS]))

    def state(self) -> str:
        return self._machine.state

    def counters(self) -> Counters:
        machine, port = self._machine, self._machine.console.port
        return Counters(
            port.inbound.carried,
            port.outbound.carried,
            machine.jtag.inbound.carried,
            machine.boots,
            machine.sshd.logins,
        )

    def power_cut(self) -> None:
        self._call_off("power")
        self._machine.power_cut()

    def inject(self, fault: str) -> None:
        machine = self._machine
        if fault in CONDITIONS:
            self._faults.add(fault)
            self._begin(fault)
            self._update_cable()
        elif fault in LEFTOVERS:
            self._faults.add(fault)
            if machine.getty:
                machine.getty.leave_typed(fault)
        elif fault in EVENTS:
            self._happen(fault)
        else:
            machine.card.inject(fault)

    def clear(self, fault: str) -> None:
        self._faults.discard(fault)
        if fault == "changed-password":
            self._machine.card.set_password(self._machine.card.model.password)
        elif fault == "unpowered":
            self.power_on()
        elif fault == "network-down":
            self._machine.sshd.reset_silent()
            self._machine.update_network()
        elif fault not in MACHINE_FAULTS:
            self._machine.card.mend(fault)
        self._update_cable()

    def plug_into(self, path: str) -> None:
        self._machine.console.port.path = Path(path)
        self.clear("unplugged")

    def clone_card(self, source: str) -> None:
        self.power_cut()
        self._machine.card.clone(Path(source))
        self.power_on()

    async def _strike(self, events: Sequence[str]) -> None:
        await self._machine.used.wait()
        for event in events:
            await self.settled()
            await asyncio.sleep(FIRST_STRIKE)
            self._happen(event)

    def _begin(self, condition: str) -> None:
        machine = self._machine
        match condition:
            case "unpowered":
                self.power_cut()
            case "changed-password":
                machine.card.set_password(machine.card.password)
            case "cloned-card":
                machine.sshd.make_keys(cloned=True, renew=True)
            case "network-down":
                machine.update_network()
            case "unplugged":
                self._call_off("cable")

    def _happen(self, event: str) -> None:
        machine = self._machine
        match event:
            case "kernel-line" if machine.state == "up":
                machine.console.write(machine.console.stamped(KERNEL_CHATTER))
            case "logout" if machine.getty:
                machine.getty.kill_shell()
            case "unplug":
                self.inject("unplugged")
                self._later("cable", UNPLUGGED_FOR, lambda: self.clear("unplugged"))
            case "ssh-drop":
                machine.sshd.fall_silent()
                machine.sshd.reset_silent()
            case "ssh-stall":
                machine.sshd.fall_silent()
            case "new-host-key":
                machine.sshd.make_keys(cloned=False, renew=True)
            case "reflashed":
                self.power_cut()
                machine.card.write()
                machine.sshd.make_keys(cloned="cloned-card" in self._faults)
                self.power_on()
            case "reboot":
                machine.shut_down(restart=True)
            case "reset":
                machine.reset()
            case "power-cut":
                self.power_cut()
                if not machine.card.model.power_button:
                    self._later("power", POWER_OUT_FOR, self.power_on)
            case "kernel-hang":
                machine.hang()
            case "panic":
                machine.panic()

    def _update_cable(self) -> None:
        faults, port = self._faults, self._machine.console.port
        for end in (self._machine.jtag, port):
            if "unplugged" in faults:
                end.unplug()
            else:
                end.plug()
        port.restrict(busy="port-busy" in faults, denied="port-denied" in faults)
        port.outbound.trickle = "one-byte-reads" in faults

    def _later(self, name: str, seconds: float, action: Callable[[], None]) -> None:
        self._timers[name] = asyncio.get_running_loop().call_later(seconds, action)

    def _call_off(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()
