"""How fast a model runs. The tutorial's four Ultra96-V2 figures are real; the rest are invented."""

from __future__ import annotations

import zlib

from .board import settings

# Microseconds a run on one B2304 at 200 MHz: in the DPU, and on the processor.
TIMES = {
    "densebox_640_360": (6209.89, 2544.46),
    "densebox_320_320": (3074.78, 1228.49),
    "resnet50": (33126.5, 1500),
    "inception_v1": (13783.6, 1500),
    "yolov3_adas_pruned_0_9": (31000, 4000),
    "ssd_pedestrian_pruned_0_97": (30000, 3000),
    "ssd_traffic_pruned_0_9": (45000, 4000),
    "fpn": (52000, 30000),
    "sp_net": (3600, 500),
}
# What that DPU gets through in a microsecond, at a little over half of its peak.
OPERATIONS_A_MICROSECOND = 250_000
SHORTEST_JOB, JOB_OVERHEAD = 100.0, 150.0
# Of each model that this program has loaded.
OPERATIONS: dict[str, int] = {}


def _times(model: str) -> tuple[float, float]:
    spread = zlib.crc32(model.encode())
    dpu = OPERATIONS.get(model, 0) / OPERATIONS_A_MICROSECOND or 8000 + spread % 70000
    return TIMES.get(model, (dpu, 1000 + spread % 9000))


def stock_operations(model: str) -> int:
    return round(_times(model)[0] * OPERATIONS_A_MICROSECOND)


def _on_this_dpu(microseconds: float) -> float:
    board = settings()
    # A user's own board may give 0 for a clock that they do not know.
    mhz = board["mhz"] or 200
    return max(SHORTEST_JOB, float(microseconds * 2304 * 200 / (board["size"] * mhz)))


def latency(model: str) -> tuple[float, float]:
    """Returns the microseconds of one run: in the DPU, and from end to end."""
    dpu, processor = _times(model)
    return _on_this_dpu(dpu), _on_this_dpu(dpu) + processor


def subgraph_rate(operations: int, threads: int) -> float:
    """Returns the jobs a second with no work on the processor between them."""
    board, dpu = settings(), _on_this_dpu(operations / OPERATIONS_A_MICROSECOND)
    return float(board["rate"] or 1e6 * min(threads / (dpu + JOB_OVERHEAD), board["cores"] / dpu))


def frame_rate(models: list[str], threads: int, most: float = 1e9) -> float:
    board = settings()
    dpu, whole = map(sum, zip(*map(latency, models)))  # noqa: B905
    return float(board["rate"] or min(threads * 1e6 / whole, board["cores"] * 1e6 / dpu, most))


def jobs_per_frame(models: list[str]) -> int:
    return len(models) + models.count("sp_net")
