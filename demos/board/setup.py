"""The first-boot and per-boot steps. The agent does them; here they are judged and told."""

from typing import Any

import msgspec

from assets.catalog.advice import boot_from_card, connect_monitor, write_card
from assets.catalog.boards import BoardModel
from assets.core.errors import DeckError
from assets.core.events import Emit, Note, Step
from assets.core.text import plural, sentences, size
from assets.system import clock
from demos.agent.protocol import Prepare, Reports
from demos.board.agent_client import AgentClient
from demos.board.dpu_trouble import trouble_in
from demos.board.facts import DpuFacts, Facts, Query

Report = dict[str, Any]

# The agent gives its tools this long in all, most of it for growing a large card.
STEPS_TIMEOUT = 900.0

NAMES = {
    "kernel": "Kernel messages",
    "optimize": "Resize and QoS",
    "dpu": "DPU",
    "display": "Display",
}
OTHER_MODE = "Choose another with 'dpudeck setup --mode MODE'."
NO_MONITOR = "no monitor, so the picture shows in the demo menu, or with --web in a browser"
OWNERS_DESKTOP = "left as it is; a demo's picture shows in the demo menu, or with --web"
DISPLAY_TROUBLE = {
    "no-x": (
        "the X server is not running",
        "Run '{restart}' in 'dpudeck shell'. If that fails, try again with a monitor. {connect}",
    ),
    "no-xrandr": ("this image has no xrandr", "The monitor stays in its own mode."),
    "no-xset": (
        "xset is missing or failed, so the monitor may blank after ten idle minutes",
        "Move a mouse on the board now and then, or write its stock image with 'dpudeck flash'.",
    ),
    "no-mode": ("the monitor does not offer that mode", OTHER_MODE),
    "refused": ("xrandr refused the mode", OTHER_MODE),
}


def prepared(reports: Reports) -> bool:
    return not reports.steps["busy"] and "dpu" in reports.steps


async def prepare(
    agent: AgentClient, facts: Facts, emit: Emit, settings: Report, *, again: bool
) -> None:
    """Raises if something is wrong with the DPU. The other steps can only warn."""

    async def report_of(key: str) -> Report:
        name = NAMES[key]
        emit(Step(name, "running"))
        reports = await agent.until(lambda now: key in now.steps, f"finish '{name}'", STEPS_TIMEOUT)
        report: Report = reports.steps[key]
        if "error" in report:
            emit(Step(name, "failed"))
            message = f"The step '{name}' failed on the board: {report['error']}"
            raise DeckError("setup-failed", message, "Run 'dpudeck doctor', then set it up again.")
        return report

    rail = facts.model.core_rail if facts.model else ""
    await _begin(agent, Prepare({**settings, "rail": rail}, again))
    emit(_kernel(await report_of("kernel")))
    if facts.platform.ubuntu:
        trouble = _design(await report_of("dpu"), emit)
        emit(Step(NAMES["display"], "done", OWNERS_DESKTOP))
    else:
        emit(_optimize(await report_of("optimize")))
        trouble = _dpu(await report_of("dpu"), await agent.read("query"), facts.model, emit)
        emit(_display(await report_of("display"), facts))
    if warning := current_limit(facts):
        emit(warning)
    await agent.until(prepared, "finish the set-up", STEPS_TIMEOUT)
    if trouble:
        raise trouble


async def _begin(agent: AgentClient, request: Prepare) -> None:
    """Waits for any steps that another command began, or the agent itself at boot."""
    deadline = clock.now() + STEPS_TIMEOUT
    while True:
        await agent.until(lambda now: not now.steps["busy"], "finish a set-up", STEPS_TIMEOUT)
        try:
            await agent.ask(request)
            return
        except DeckError as error:
            if error.kind != "setup-busy" or clock.now() > deadline:
                raise


def check_image(facts: Facts, expected: BoardModel, emit: Emit) -> None:
    """Warns when the board runs another image than the one that the user chose."""
    if facts.model != expected:
        found = facts.model.title if facts.model else facts.hostname
        detail = f"this is {found}, not {expected.title}"
        fix = sentences("Check that the right card is in.", boot_from_card(expected))
        emit(Step("Image", "warning", detail, fix))


def current_limit(facts: Facts) -> Step | None:
    """Warns of a hostname under which the image no longer raises its regulator's current limit."""
    if not facts.model or facts.model.hostname_word in facts.hostname:
        return None
    word = facts.model.hostname_word
    return Step(
        "Hostname",
        "warning",
        f"'{facts.hostname}' lacks '{word}', so heavy models may reset the board",
        f"The image raises a current limit only if /etc/hostname contains '{word}'. "
        f"Put '{word}-{facts.hostname}' there, and run 'dpudeck setup' again.",
    )


def _kernel(report: Report) -> Step:
    name = NAMES["kernel"]
    if report["status"]:
        fix = "Kernel lines may cut into the serial console. SSH is not affected."
        return Step(name, "warning", f"dmesg failed: {report['text'].strip()}", fix)
    return Step(name, "done", "on" if report["on"] else "off the console")


def _optimize(report: Report) -> Step:
    name = NAMES["optimize"]
    if not report["status"]:
        holds = f"the root partition holds {size(report['size'])}"
        return Step(name, "done", holds if report["size"] else "")
    effect = "Demos still run, but the picture may flicker and the card may be short of room."
    if report.get("missing"):
        return Step(name, "warning", "this image has no zynqmp_dpu_optimize.sh", effect)
    stage = "setting QoS" if report["ticks"] else "growing the root partition"
    fix = f"{effect} Check that the board booted from the SD card, and run 'dpudeck setup' again."
    return Step(name, "warning", f"zynqmp_dpu_optimize.sh stopped while {stage}", fix)


def _display(report: Report, facts: Facts) -> Step:
    name = NAMES["display"]
    if report["state"] == "set":
        return Step(name, "done", f"{report['output']} at {report['mode']}")
    if report["state"] == "no-monitor":
        return Step(name, "done", NO_MONITOR)
    detail, fix = DISPLAY_TROUBLE[report["state"]]
    fix = fix.format(restart=facts.platform.restart_display, connect=connect_monitor(facts.model))
    if offered := report.get("offered"):
        detail = f"the monitor does not offer {report['mode']}"
        fix = f"{fix} It has {', '.join(offered)}."
    return Step(name, "warning", detail, fix)


def _dpu(report: Report, output: str, model: BoardModel | None, emit: Emit) -> DeckError | None:
    query = msgspec.convert({**report, "text": output}, Query)
    if dpu := query.dpu:
        trouble = wrong_dpu(dpu, model)
        detail = f"{dpu.arch}, {plural(dpu.cores, 'core')} at {dpu.mhz} MHz"
    else:
        trouble, detail = query.error(model), "no answer"
    emit(Step(NAMES["dpu"], "failed" if trouble else "done", detail))
    if xclbin := report.get("xclbin"):
        emit(Note(f"/etc/vart.conf names a missing bitstream, so demos use {xclbin}."))
    return trouble


def _design(report: Report, emit: Emit) -> DeckError | None:
    """On Ubuntu a set-up only looks, and any DPU is the right one."""
    name, trouble = NAMES["dpu"], trouble_in(report.get("trouble", ""))
    if report["status"]:
        emit(Step(name, "failed", "none that works"))
        return msgspec.convert(report, Query).error(None)
    if trouble:
        emit(Step(name, "warning", trouble.message, trouble.fix))
    else:
        when = "is loaded" if report["is_loaded"] else "will be loaded when a run needs it"
        emit(Step(name, "done", f"{report['design']} {when}"))
    return None


def wrong_dpu(dpu: DpuFacts, model: BoardModel | None) -> DeckError | None:
    if not model or (dpu.fingerprint, dpu.cores) == (model.dpu.fingerprint, model.dpu.cores):
        return None
    return DeckError(
        "wrong-dpu",
        f"The DPU is {dpu.fingerprint:#x} with {plural(dpu.cores, 'core')}, but the {model.title} "
        f"image has {model.dpu.fingerprint:#x} with {plural(model.dpu.cores, 'core')}.",
        f"{write_card(model)} If the design is your own, "
        "describe it in boards.toml in your config folder.",
    )
