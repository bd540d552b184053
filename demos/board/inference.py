"""Tries the DPU with a short run of a model that is on the board."""

import re
from pathlib import Path, PurePosixPath

from msgspec import Struct

from assets.catalog.platforms import Platform
from assets.core.errors import DeckError
from demos import inference
from demos.agent.commands import TIMED_OUT
from demos.agent.protocol import LOAD_TIME
from demos.board.board import Board
from demos.board.facts import Query
from demos.results.scan import from_log

# Seconds for the query, the inferences and the decoding together.
TRIAL_TIME = 15.0
SURVEY_TIMEOUT = 90 + LOAD_TIME


class Inference(Struct, frozen=True):
    """How one short run of the timer ended."""

    status: int
    text: str


class DpuTrial(Struct, frozen=True):
    """That part of the answer of the board's task `survey`."""

    # None if the DPU was left alone.
    query: Query | None
    # The model that the inferences ran, and which part of it.
    xmodel: str
    subgraph: int
    inferences: list[Inference]

    @property
    def model(self) -> str:
        return PurePosixPath(self.xmodel).stem

    def failure(self, platform: Platform) -> DeckError | None:
        """Looks for frames, because xdputil's status is 0 after some failures too."""
        last = self.inferences[-1]
        counted = re.search(r"number_of_frames= *[1-9]", last.text)
        if last.status == 0 and counted and "Test Failed" not in last.text:
            return None
        what = f"{self.model} {'ran once and then ' if len(self.inferences) > 1 else ''}failed"
        command = f"xdputil benchmark {self.xmodel} 1 -i {self.subgraph}"
        fix = f"Reboot. If it fails again, try '{command}' in 'dpudeck shell'."
        if platform.ubuntu:
            fix = "Reboot. If it fails again, 'dpudeck bundle' gathers the details."
        if problem := from_log(last.text.splitlines()):
            message, fix = f"{what}. {problem.message}", problem.fix
        elif last.status == TIMED_OUT:
            message = f"{self.model} gave no result within {TRIAL_TIME:.0f} s"
            fix = "Check again. If it is the same, reboot."
        elif last.status < 0:
            message = f"{what}: it crashed on signal {-last.status}"
        else:
            words = last.text.strip().rpartition("\n")[2] or "it printed nothing"
            message = f"{what} with status {last.status}: {words}"
        return DeckError("no-inference", message, fix)


def timer(platform: Platform | None = None) -> list[str]:
    """Returns the command that times a model. It is dpudeck's own, unless the platform has one.

    Ubuntu's xdputil is often missing, or crashes.
    """
    if platform and not platform.ubuntu:
        return ["xdputil", "benchmark"]
    return ["python3", "-c", Path(inference.__file__).with_name("timer.py").read_text("utf-8")]


def survey_request(
    platform: Platform, xmodels: list[str], clips: list[str], try_dpu: bool
) -> dict[str, object]:
    return {
        "xmodels": xmodels,
        "notebooks": platform.notebooks,
        "clips": clips,
        "timer": timer(platform) if try_dpu else [],
        "seconds": TRIAL_TIME,
    }


async def try_inference(board: Board) -> str:
    """Loads the DPU of a board on Ubuntu, and returns the name of the model that ran on it."""
    platform = board.facts.platform
    request = survey_request(platform, [], [], try_dpu=True)
    tried = await board.shell.task("survey", request, reply=DpuTrial, timeout=SURVEY_TIMEOUT)
    if tried.query and tried.query.status:
        raise tried.query.error(board.facts.model)
    if not tried.inferences:
        fix = "Run a model of your own with 'dpudeck run FILE.xmodel'."
        raise DeckError("no-inference", "The board has no model that fits its DPU.", fix)
    if failure := tried.failure(platform):
        raise failure
    return tried.model
