"""A simulated board's own process. It lives for as long as its standard input stays open."""

import asyncio
import contextlib
import gc
import inspect
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from demos.sim.console import KERNEL_CHATTER
from demos.sim.faults import CONDITIONS, EVENTS, LEFTOVERS, MACHINE_FAULTS
from demos.sim.handle import BoardReply, ControlRequest, Counters, StartOrder
from demos.sim.host import scratch_folder
from demos.sim.machine import SimulatedMachine

FIRST_STRIKE, UNPLUGGED_FOR, POWER_OUT_FOR = 3, 2, 1


class Controls:
    """The board's switches, cables and faults. A `ControlRequest` names a public method."""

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


def _send(reply: BoardReply) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), msgspec.json.encode(reply) + b"\n")


async def _answer(controls: Controls, request: ControlRequest) -> None:
    try:
        value = getattr(controls, request.action)(*request.arguments)
        _send(BoardReply(request.number, await value if inspect.isawaitable(value) else value))
    except Exception as error:
        traceback.print_exc()
        _send(BoardReply(request.number, error=f"{type(error).__name__}: {error}"))


async def _serve(folder: Path) -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader()
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    # Handled, not ignored: the board's programs would inherit an ignored signal.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        loop.add_signal_handler(number, pipe.close)
    if not (first := await lines.readline()):
        return
    order = msgspec.json.decode(first, type=StartOrder)
    with contextlib.ExitStack() as stack:
        machine = SimulatedMachine(folder, order)
        stack.callback(machine.console.port.unplug)
        stack.callback(machine.sshd.reset_silent)
        stack.callback(machine.power_cut)
        controls, card = Controls(machine, order.faults), machine.card
        ports = str(machine.console.port.path), str(machine.jtag.path)
        ssh = f"ssh://{order.model.user}@127.0.0.1:{machine.sshd.port}"
        _send(BoardReply(0, [*ports, ssh, card.password, str(card.root)]))
        answers = set()
        async for line in lines:
            answer = loop.create_task(
                _answer(controls, msgspec.json.decode(line, type=ControlRequest))
            )
            answers.add(answer)
            answer.add_done_callback(answers.discard)


if __name__ == "__main__":
    os.umask(0o022)
    os.chdir("/")
    gc.freeze()
    # Around the loop, whose threads write into the folder until it has closed.
    with scratch_folder("dpudeck-sim-") as scratch:
        asyncio.run(_serve(scratch))
