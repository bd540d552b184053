"""What the board's survey task found, what each finding means, and its fix.

A warning still allows some demos; a failure does not.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from assets.catalog.advice import boot_from_card, connect_monitor, write_card
from assets.catalog.boards import BoardModel
from assets.catalog.platforms import Platform
from assets.core.errors import DeckError, Refused
from assets.core.events import Step
from assets.core.text import plural, sentences, size
from assets.files.on_card import FOLDER
from demos.agent.commands import TIMED_OUT
from demos.agent.protocol import CARD
from demos.agent.tasks.first_boot import LOG, WHOLE
from demos.board import pmic
from demos.board.facts import DpuHolder, Facts, Query, busy_error
from demos.board.inference import SURVEY_TIMEOUT, TRIAL_TIME, DpuTrial, survey_request
from demos.board.picture import one_frame
from demos.board.setup import DISPLAY_TROUBLE, NO_MONITOR, OTHER_MODE, OWNERS_DESKTOP, wrong_dpu
from demos.board.shell import BoardPath, Shell
from demos.board.transfer import make_room
from demos.run.inventory import Inventory
from demos.run.status import COOL_IT, Status, judge_heat

LOW_SPACE, NO_SPACE = 500e6, 50e6
INFERENCE, VIDEO, READY_CARD = "Inference", "Video", "Ready card"
_MOUNTS = "/media/sd-mmcblk{}p1", "/run/media/mmcblk{}p1", "/boot"
# The agent's folder has a copy, for where the FAT partition is not mounted.
_FIRST_BOOT_LOGS = dict.fromkeys(
    [*(f"{mount.format(n)}/{FOLDER}/{LOG}" for mount in _MOUNTS for n in (0, 1)), f"{CARD}/{LOG}"]
)


class Camera(Struct, frozen=True):
    name: str
    usb3: bool


class Decoding(Struct, frozen=True):
    status: int
    text: str
    decoded: list[str]
    failed: list[str]

    @property
    def why_untried(self) -> str:
        """Why a clip that failed may yet be good, if it may."""
        if self.status == TIMED_OUT:
            return "it took too long"
        return "Python has no OpenCV" if "No module named" in self.text else ""


class Survey(DpuTrial, frozen=True):
    holder: DpuHolder | None
    empty_xmodels: list[str]
    # None if there was no clip to try.
    decoding: Decoding | None
    xclbin: str
    xclbin_exists: bool
    other_xclbin: str
    xrandr: str
    has_xset: bool
    mode: str
    cameras: list[Camera]
    free: int | None
    temperature: float | None


async def survey(shell: Shell, xmodels: list[str], clips: list[str], *, try_dpu: bool) -> Survey:
    request = survey_request(shell.facts.platform, xmodels, clips, try_dpu)
    return await shell.task("survey", request, reply=Survey, timeout=SURVEY_TIMEOUT)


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
    name = f"{model.name} on {facts.platform.title}" if facts.platform.ubuntu else model.name
    return Step("Image", "done", f"{name}, root on {facts.root_device or 'an unknown device'}")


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


def design(query: Query) -> Step:
    """On Ubuntu, whichever DPU is loaded is the right one."""
    if found := query.dpu:
        detail = f"{found.cores} x {found.arch}, fingerprint {found.fingerprint:#x}"
        return Step("DPU", "done", f"{detail}, from {query.design}" if query.design else detail)
    error = (query if query.status else replace(query, design="the loaded design")).error(None)
    return Step("DPU", "failed" if query.status else "warning", error.message, error.fix)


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


async def monitor(found: Survey, shell: Shell) -> Step:
    facts = shell.facts
    if facts.platform.ubuntu:
        return Step("Monitor", "skipped", OWNERS_DESKTOP)
    mode, restart = found.mode, facts.platform.restart_display
    if not re.search(r"^\S+ (dis)?connected", found.xrandr, re.MULTILINE):
        return Step(
            "Monitor",
            "failed",
            f"X does not answer ({found.xrandr.splitlines()[0] if found.xrandr else 'no output'})",
            DISPLAY_TROUBLE["no-x"][1].format(
                restart=restart, connect=connect_monitor(facts.model)
            ),
        )
    output = re.search(r"^(\S+) connected(?: primary)?(?: (\d+x\d+))?", found.xrandr, re.MULTILINE)
    if not output:
        return await _no_monitor(shell)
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


async def _no_monitor(shell: Shell) -> Step:
    """Passes only if the demos can be seen another way."""
    connect = connect_monitor(shell.facts.model)
    try:
        await one_frame(shell, "small")
    except Refused:
        return Step("Monitor", "warning", "none, and a benchmark allows no picture now", connect)
    except DeckError as error:
        return Step("Monitor", "failed", f"none is connected. {error.message}", connect)
    return Step("Monitor", "done", NO_MONITOR, f"If you want one: {connect}")


def camera(found: Survey, model: BoardModel | None) -> Step:
    if not found.cameras:
        return Step("Camera", "warning", "none found", "Plug in a USB webcam, or use a clip.")
    names = ", ".join(camera.name for camera in found.cameras)
    if model and model.usb3_camera_trouble and any(camera.usb3 for camera in found.cameras):
        fix = f"Some USB 3 cameras hang demos on the {model.name}. Connect it through a USB 2 hub."
        return Step("Camera", "warning", f"{names}, on USB 3", fix)
    return Step("Camera", "done", names)


def space(found: Survey, platform: Platform) -> Step:
    if found.free is None:
        return Step("Free space", "warning", "df gave no answer", "Look with 'dpudeck shell'.")
    if found.free >= LOW_SPACE:
        return Step("Free space", "done", size(found.free))
    detail, fix = f"only {size(found.free)}", make_room(platform)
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


def inference(found: Survey, platform: Platform) -> Step:
    if found.inferences:
        if failure := found.failure(platform):
            return Step(INFERENCE, "failed", failure.message, failure.fix)
        return Step(INFERENCE, "done", f"{found.model} ran on the DPU")
    if found.xmodel or (platform.ubuntu and found.query and found.query.status):
        return Step(INFERENCE, "skipped", "not tried, since the DPU did not answer")
    if platform.ubuntu:
        fix = "Run one of your own with 'dpudeck run FILE.xmodel', and check again."
        return Step(INFERENCE, "warning", "the board has no model that fits its DPU", fix)
    fix = "Write the card again. 'dpudeck run facedetect' says how to add just a model."
    return Step(INFERENCE, "failed", "there is no model to try", fix)


def is_working(status: Status) -> bool:
    rate = status.rate
    is_fresh = rate is not None and rate.value > 0 and not rate.stale and not status.stale
    return status.state == "running" and is_fresh


def progress(status: Status, found: Survey) -> Step:
    """Judges the DPU by the demo that is playing, which a trial would disturb."""
    if is_working(status):
        return Step(INFERENCE, "done", f"{status.demo} is playing, and the DPU is working")
    if not status.fault:
        detail = f"{status.demo} has shown no progress in {TRIAL_TIME:.0f} s, so I cannot tell"
        return Step(INFERENCE, "warning", detail, "It may still be starting. Check again.")
    if status.fault.kind == "dpu-busy":
        busy = busy_error(found.holder)
        return Step(INFERENCE, "failed", busy.message, busy.fix)
    detail = f"{status.demo} is not working. {status.fault.message}"
    return Step(INFERENCE, "failed", detail, status.fault.fix)


def video(found: Survey) -> Step:
    trial = found.decoding
    if trial is None:
        return Step(VIDEO, "skipped", "there is no clip to try")
    if not trial.failed:
        return Step(VIDEO, "done", f"decoded a frame of {plural(len(trial.decoded), 'clip')}")
    if why := trial.why_untried:
        return Step(VIDEO, "warning", f"not tried: {why}", "Run a demo that plays a clip.")
    return Step(
        VIDEO,
        "warning" if trial.decoded else "failed",
        f"no frame came from {', '.join(PurePosixPath(clip).name for clip in trial.failed)}",
        "Copy the clip again, or use another format. AMD's images play only .webm.",
    )


async def first_boot(shell: Shell) -> Step | None:
    """Sums up a ready card's log of its first boot. Returns None for a card written plain."""
    log = await shell.output("tail", "-q", "-n", "200", *map(BoardPath, _FIRST_BOOT_LOGS))
    # A step may be there twice, after a power cut. Its last line counts.
    lines = re.findall(r"\b(running|done|failed) +([\w -]+): (.*?)\r?$", log, re.MULTILINE)
    last = {name: (state, detail) for state, name, detail in lines}
    if not last:
        return None
    failures = [f"{name}: {detail}" for name, (state, detail) in last.items() if state == "failed"]
    if failures:
        fix = "Do that part with 'dpudeck setup', 'lockdown' or 'wifi', or write the card again."
        return Step(READY_CARD, "warning", f"its first boot failed at {'; '.join(failures)}", fix)
    if last.get(WHOLE, ("running",))[0] == "running":
        fix = "Wait a minute and check again. If nothing has changed, reboot the board."
        return Step(READY_CARD, "warning", "its first boot has not finished", fix)
    return Step(
        READY_CARD, "done", "its first boot finished, and its secrets have left the FAT partition"
    )
