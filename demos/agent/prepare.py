"""The steps that every boot needs. They run here so that a board can resume with no laptop."""

from __future__ import annotations

import os
import re
import threading
from typing import Any, Callable

from . import dpu, kria
from .commands import NOT_FOUND, call
from .display import Display
from .init import Systemd
from .machine import Machine, load, replace, save
from .protocol import MODE, RequestError

DEFAULTS = {"mode": MODE, "kernel_messages": False, "rail": ""}
# X can still be starting when the prompt appears.
X_PATIENCE = 20.0
X_STARTED_BY = 180.0


class Preparation:
    """`steps` holds what each tool said. The laptop judges it, and puts it into words."""

    def __init__(self, machine: Machine, display: Display) -> None:
        self.settings: dict[str, Any] = {**DEFAULTS, **load(f"{machine.card}/settings")}
        self.steps: dict[str, Any] = load(f"{machine.ram}/prepared")
        self._machine, self._display = machine, display
        self.busy = False
        # An agent that restarts does not query the DPU again.
        if not machine.is_kria_on_ubuntu:
            dpu.work_around_wrong_path(machine)

    def begin(self, changes: dict[str, Any], again: bool, demo_running: bool) -> None:
        if self.busy:
            raise RequestError("setup-busy", "Another set-up is under way.")
        self.settings.update(changes)
        save(f"{self._machine.card}/settings", self.settings)
        # Each laptop that connects asks for a set-up, and a demo may have a mode of its own.
        if "mode" in changes or not (demo_running and self._display.mode):
            self._display.mode = self.settings["mode"]
        slow: dict[str, Any] = {
            name: self.steps[name] for name in ("optimize", "dpu") if name in self.steps
        }
        kept = {name: step for name, step in slow.items() if not (again or step["status"])}
        # A query would wait for the DPU's lock until the demo ended.
        if demo_running and "dpu" in slow:
            kept["dpu"] = slow["dpu"]
        self.steps, self.busy = kept, True
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        # Quiet first: loading the DPU makes the kernel write over the serial console.
        steps: dict[str, Callable[[], dict[str, Any]]] = {"kernel": self._kernel_messages}
        if self._machine.is_kria_on_ubuntu:
            steps.update(dpu=lambda: kria.look(self._machine))
        else:
            steps.update(optimize=self._optimize, dpu=self._query, display=self._set_mode)
        for name, step in steps.items():
            try:
                report = self.steps.get(name) or step()
            except Exception as error:
                report = {"status": 1, "error": repr(error)}
            # A new dict, since the main thread may be reading the old one.
            self.steps = {**self.steps, name: report}
        save(f"{self._machine.ram}/prepared", self.steps)
        self.busy = False

    def _kernel_messages(self) -> dict[str, Any]:
        wanted = self.settings["kernel_messages"]
        status, text = call("dmesg", "-E" if wanted else "-D", timeout=20)
        if status:
            # BusyBox's dmesg has neither switch.
            status, text = call("dmesg", "-n", "7" if wanted else "1", timeout=20)
        return {"status": status, "on": wanted, "text": text[-200:]}

    def _optimize(self) -> dict[str, Any]:
        script = self._machine.prefix + self._machine.platform.optimize_script
        if not os.path.exists(script):
            return {"status": NOT_FOUND, "missing": True}
        at_boot = self._machine.platform.optimizes_at_boot
        if at_boot and isinstance(self._machine.init, Systemd):
            # The prompt can come before the boot's own run of the script ends. This waits for it.
            call("systemctl", "start", "dpu-auto-config.service", timeout=120)
        folder, name = os.path.split(script)
        status, text = call("bash", f"./{name}", folder=folder, timeout=600)
        # It leaves early with status 0 when root is not on an SD card, so count its ticks.
        # Some of AMD's copies do not grow the partition, and print only one.
        ticks = text.count("\u2714")
        card = re.search(r"\s(\d+)\s", call("df", "-Pk", folder, timeout=60)[1])
        return {
            "status": status or int(ticks < (1 if at_boot else 2)),
            "ticks": ticks,
            "text": text[-200:] if status else "",
            "size": 1024 * int(card[1]) if card else 0,
        }

    def _query(self) -> dict[str, Any]:
        dpu.await_bitstream(self._machine)
        report = dpu.query(self._machine, timeout=120)
        # In a file of its own, since it is long and the steps go into every report.
        if text := report.pop("text"):
            replace(f"{self._machine.ram}/query", text)
        return report

    def _set_mode(self) -> dict[str, Any]:
        def x_answers() -> bool:
            self._display.apply()
            return bool(self._display.report["state"] != "no-x")

        self._machine.wait(x_answers, X_PATIENCE, X_STARTED_BY)
        return self._display.report
