"""What each finding means, and its fix. A warning still allows some demos; a failure does not."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from assets.catalog.advice import boot_from_card, connect_monitor, write_card
from assets.catalog.boards import BoardModel
from assets.core.events import Step
from assets.core.text import sentences, size
from demos.board import pmic
from demos.board.dpu_query import Query
from demos.board.facts import Facts
from demos.board.setup import DISPLAY_TROUBLE, OTHER_MODE, wrong_dpu
from demos.doctor.survey import Survey
from demos.run.inventory import Inventory
from demos.run.status import COOL_IT, Status, judge_heat

LOW_SPACE, NO_SPACE = 500e6, 50e6


def image(facts: Facts) -> Step:
    model = facts.model
    if model is None:
        return Step(
            "Image",
            "warning",
            f"'{facts.hostname}' runs no Vitis-AI image of the catalogue",
            f"{boot_from_card(None)} {write_card(None)} For an image of your own, describe it in "
            "boards.toml in your config folder.",
        )
    # A Kria board's card has another number in some releases.
    on_known_disk = facts.root_device.startswith("/dev/mmcblk") and not model.dpu_app
    if on_known_disk and model.sd_device not in facts.root_device:
        return Step(
            "Image",
            "failed",
            f"booted from {facts.root_device}, which is not the SD card ({model.sd_device})",
            sentences(boot_from_card(model), "Check that the card has this board's image."),
        )
    return Step(
        "Image", "done", f"{model.name}, root on {facts.root_device or 'an unknown device'}"
    )


def dpu(query: Query, model: BoardModel | None) -> Step:
    found = query.dpu
    if not found:
        error = query.error(model)
        return Step("DPU", "failed", error.message, error.fix)
    detail = f"{found.cores} x {found.arch}, {found.mhz} MHz, fingerprint {found.fingerprint:#x}"
    if wrong := wrong_dpu(found, model):
        return Step("DPU", "failed", wrong.message, wrong.fix)
    if model and found.mhz != model.dpu.mhz:
        fix = f"The published rates are for the stock image. {write_card(model)}"
        return Step("DPU", "warning", f"{detail}; expected {model.dpu.mhz} MHz", fix)
    return Step("DPU", "done", detail)


def xclbin(found: Survey) -> Step:
    if found.xclbin_exists:
        return Step("xclbin", "done", found.xclbin)
    missing = f"{found.xclbin} does not exist"
    if other := found.other_xclbin:
        fix = f"For programs started by hand, put this in /etc/vart.conf: firmware: {other}"
        return Step("xclbin", "warning", f"{missing}, so dpudeck uses {other}", fix)
    fix = "The card has none, or its partition is not mounted. Reboot, or write the card again."
    return Step("xclbin", "failed", missing, fix)


def demo_files(found: Survey, reasons: Mapping[str, str | None], inventory: Inventory) -> Step:
    """Judges the tutorial's demos. `reasons` says what each of them lacks, if anything."""
    if found.empty_xmodels:
        names = ", ".join(PurePosixPath(path).name for path in found.empty_xmodels)
        fix = inventory.how_to_add(PurePosixPath(found.empty_xmodels[0]).stem)
        return Step("Models and clips", "failed", f"these files are empty: {names}", fix)
    lacking = {demo: why for demo, why in reasons.items() if why}
    if not lacking:
        return Step("Models and clips", "done", f"all {len(reasons)} tutorial demos have theirs")
    shown = "; ".join(f"{demo}: {why.rstrip('.')}" for demo, why in list(lacking.items())[:3])
    return Step(
        "Models and clips",
        "failed" if len(lacking) == len(reasons) else "warning",
        f"{len(lacking)} of {len(reasons)} tutorial demos cannot run ({shown})",
        "'dpudeck run DEMO' says how to mend each. 'dpudeck demos --check' lists them all.",
    )


def monitor(found: Survey, facts: Facts) -> Step:
    mode, restart = found.mode, facts.platform.restart_display
    if not re.search(r"^\S+ (dis)?connected", found.xrandr, re.MULTILINE):
        return Step(
            "Monitor",
            "failed",
            f"X does not answer ({found.xrandr.splitlines()[0] if found.xrandr else 'no output'})",
            f"Connect the monitor, then reboot or run '{restart}' in 'dpudeck shell'.",
        )
    output = re.search(r"^(\S+) connected(?: primary)?(?: (\d+x\d+))?", found.xrandr, re.MULTILINE)
    if not output:
        return Step("Monitor", "failed", "none is connected", connect_monitor(facts.model))
    if not found.has_xset:
        return Step("Monitor", "warning", *DISPLAY_TROUBLE["no-xset"])
    if output[2] == mode:
        return Step("Monitor", "done", f"{output[1]} at {mode}")
    offered = re.findall(r"^\s+(\d+x\d+)", found.xrandr, re.MULTILINE)
    fix = "Run 'dpudeck setup'."
    if mode not in offered:
        fix = f"{OTHER_MODE} It has {', '.join(offered[-6:])}."
    return Step(
        "Monitor", "warning", f"{output[1]} is at {output[2] or 'no mode'}, not {mode}", fix
    )


def camera(found: Survey, model: BoardModel | None) -> Step:
    if not found.cameras:
        return Step("Camera", "warning", "none found", "Plug in a USB webcam, or use a clip.")
    names = ", ".join(camera.name for camera in found.cameras)
    if model and model.usb3_camera_trouble and any(camera.usb3 for camera in found.cameras):
        fix = f"Some USB 3 cameras hang demos on the {model.name}. Connect it through a USB 2 hub."
        return Step("Camera", "warning", f"{names}, on USB 3", fix)
    return Step("Camera", "done", names)


def space(found: Survey) -> Step:
    if found.free is None:
        return Step("Free space", "warning", "df gave no answer", "Look with 'dpudeck shell'.")
    if found.free >= LOW_SPACE:
        return Step("Free space", "done", size(found.free))
    fix = "Run 'dpudeck setup' to grow the partition, or delete files on the board."
    detail = f"only {size(found.free)}"
    return Step("Free space", "failed" if found.free < NO_SPACE else "warning", detail, fix)


def temperature(found: Survey, model: BoardModel | None) -> Step:
    if found.temperature is None:
        return Step("Temperature", "skipped", "this board shows no sensor")
    state, words = judge_heat(found.temperature, model)
    detail = f"{found.temperature:.0f} °C"
    if not words:
        return Step("Temperature", state, detail)
    return Step("Temperature", state, f"{detail}, which is {words}", COOL_IT)


def firmware(found: pmic.Firmware) -> Step:
    if found.state == "current":
        return Step("PMIC firmware", "done", found.detail)
    if found.state == "old":
        detail = f"{found.detail}; heavy demos will reset the board"
        return Step("PMIC firmware", "failed", detail, pmic.UPDATE)
    fix = f"If heavy demos reset the board, the firmware is old. {pmic.UPDATE}"
    return Step("PMIC firmware", "warning", found.detail, fix)


def recent_trouble(status: Status) -> Step | None:
    """Returns what the agent has seen go wrong, which a short trial might not meet."""
    if status.needs_person:
        return Step("Demos", "failed", status.needs_person, "See to that, and check again.")
    if status.paused and status.running:
        detail = f"the show is paused while {status.running} runs"
        return Step("Demos", "warning", detail, "'dpudeck stop' ends that, and the show plays on.")
    if status.fault:
        detail = f"the last failure: {status.fault.message}"
        return Step("Demos", "warning", detail, status.fault.fix)
    return None
