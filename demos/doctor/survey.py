"""What the board's survey task found. It changes nothing, and leaves a running demo alone."""

from msgspec import Struct

from demos.board.facts import DpuHolder, Query
from demos.board.shell import Shell

# Seconds for the query, the inferences and the decoding together.
TRIAL_TIME = 15.0


class Camera(Struct, frozen=True):
    name: str
    usb3: bool


class Inference(Struct, frozen=True):
    """How one short `xdputil benchmark` ended."""

    status: int
    text: str


class Decoding(Struct, frozen=True):
    status: int
    text: str
    decoded: list[str]
    failed: list[str]


class Survey(Struct, frozen=True):
    # None if the DPU was left alone.
    query: Query | None
    holder: DpuHolder | None
    # The model that the inferences ran, and which part of it.
    xmodel: str
    subgraph: int
    empty_xmodels: list[str]
    inferences: list[Inference]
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
    request = {"xmodels": xmodels, "clips": clips, "try_dpu": try_dpu, "seconds": TRIAL_TIME}
    return await shell.task("survey", request, reply=Survey, timeout=90)
