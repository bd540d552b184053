"""Asks for the DPU on a board that may have no agent, or only tells who holds the DPU."""

from __future__ import annotations

from typing import Any

from .. import dpu, kria
from ..machine import Machine


def main(prefix: str, only_holder: bool = False) -> dict[str, Any]:
    machine = Machine(prefix)
    if only_holder:
        return {"status": 0, "holder": dpu.holder(machine)}
    return kria.query(machine) if machine.is_kria_on_ubuntu else dpu.query(machine, timeout=60)
