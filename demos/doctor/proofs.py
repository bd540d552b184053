"""The checks that show a demo can run: the DPU does work, and a clip gives a frame."""

import re
from pathlib import PurePosixPath

from assets.core.events import Step
from assets.core.text import plural
from demos.agent.commands import TIMED_OUT
from demos.board.dpu_query import busy_error
from demos.doctor.survey import TRIAL_TIME, Inference, Survey
from demos.results.live_faults import from_log
from demos.run.status import Status

INFERENCE, VIDEO = "Inference", "Video"


def inference(found: Survey) -> Step:
    if not found.xmodel:
        fix = "Write the card again. 'dpudeck run facedetect' says how to add just a model."
        return Step(INFERENCE, "failed", "there is no model to try", fix)
    if not found.inferences:
        return Step(INFERENCE, "skipped", "not tried, since the DPU did not answer")
    model, last = PurePosixPath(found.xmodel).stem, found.inferences[-1]
    if _worked(last):
        return Step(INFERENCE, "done", f"{model} ran on the DPU")
    what = f"{model} ran once and then failed" if len(found.inferences) > 1 else f"{model} failed"
    if problem := from_log(last.text.splitlines()):
        return Step(INFERENCE, "failed", f"{what}. {problem.message}", problem.fix)
    if last.status == TIMED_OUT:
        detail = f"{model} gave no result within {TRIAL_TIME:.0f} s"
        return Step(INFERENCE, "failed", detail, "Check again. If it is the same, reboot.")
    command = f"xdputil benchmark {found.xmodel} 1 -i {found.subgraph}"
    fix = f"Reboot. If it fails again, try '{command}' in 'dpudeck shell'."
    if last.status < 0:
        return Step(INFERENCE, "failed", f"{what}: it crashed on signal {-last.status}", fix)
    words = last.text.strip().rpartition("\n")[2] or "it printed nothing"
    return Step(INFERENCE, "failed", f"{what} with status {last.status}: {words}", fix)


def _worked(run: Inference) -> bool:
    """Looks for frames, because xdputil's status is 0 after some failures too."""
    counted = re.search(r"number_of_frames= *[1-9]", run.text)
    return run.status == 0 and bool(counted) and "Test Failed" not in run.text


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
    if trial.status == TIMED_OUT or "No module named" in trial.text:
        why = "it took too long" if trial.status == TIMED_OUT else "Python has no OpenCV"
        return Step(VIDEO, "warning", f"not tried: {why}", "Run a demo that plays a clip.")
    return Step(
        VIDEO,
        "warning" if trial.decoded else "failed",
        f"no frame came from {', '.join(PurePosixPath(clip).name for clip in trial.failed)}",
        "Copy the clip again, or use another format. AMD's images play only .webm.",
    )
