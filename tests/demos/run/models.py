"""Compiled models for the tests."""

from demos.sim.system.xmodel import OneOperator, build_xmodel

B2304, B4096 = 0x1000020F6014405, 0x1000020F6014407
WHOLE = [OneOperator("DPU", 2 * 10**9), OneOperator("CPU", operator="fix2float")]
SPLIT = [
    OneOperator("CPU"),
    OneOperator("DPU", 10**9),
    OneOperator("CPU", 9, "sigmoid"),
    OneOperator("DPU", 3 * 10**9),
]
YOLO = 'model {\n  name : "mine"\n  model_type : YOLOv3\n}\n'


def model_file(folder, parts=WHOLE, fingerprint=B2304, name="mine.xmodel"):
    (folder / name).write_bytes(build_xmodel(fingerprint, "DPUCZDX8G_ISA0_B2304", parts))
    return folder / name
