"""As much of `pynq` and `pynq_dpu` as loads a DPU and reads its registers."""

from __future__ import annotations

import errno
import glob
import hashlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from . import board, fpga
from .board import PYNQ_STATE, ROOT, VENV_PACKAGES

XCLBIN = "/usr/lib/dpu.xclbin"
FINGERPRINT_REGISTERS = {0x1F0: 0, 0x1F4: 32}
CORE_RANGE = 0x1000


def numpy_version() -> str:
    found = glob.glob(f"{glob.escape(ROOT)}{VENV_PACKAGES}/numpy-*.dist-info")
    return max(found).rpartition("numpy-")[2].removesuffix(".dist-info")


def _open_device() -> None:
    if "XILINX_XRT" not in os.environ or not board.exists(fpga.ZOCL):
        raise RuntimeError("No Devices Found")
    if not board.is_root():
        raise OSError("Root permissions required.")


class MMIO:
    def __init__(self, base_addr: int, length: int = 4) -> None:
        _open_device()
        self.base_addr, self.length = base_addr, length

    def read(self, offset: int = 0) -> int:
        if offset >= self.length:
            raise IndexError(f"index {offset >> 2} is out of bounds for axis 0")
        register, dpu = self.base_addr + offset - fpga.CORE, fpga.loaded_dpu()
        if not (dpu and 0 <= register < CORE_RANGE):
            fpga.hang("an address was read that no design answers")
        shift = FINGERPRINT_REGISTERS.get(register, 64)
        return int(dpu["fingerprint"]) >> shift & 0xFFFFFFFF


class Overlay:
    def __init__(self, bitfile_name: str, dtbo: None = None, download: bool = True) -> None:
        _open_device()
        self.bitfile_name = os.path.abspath(bitfile_name)
        if not os.path.isfile(bitfile_name):
            raise OSError(f"Bitstream file {bitfile_name} does not exist.")
        self._data = Path(bitfile_name).read_bytes()
        if download:
            self.download()

    def download(self) -> None:
        if not numpy_version().startswith("1."):
            raise AttributeError("attribute 'device' of 'numpy.ndarray' objects is not writable")
        if fpga.has_dpu_app():
            fpga.hang("PYNQ's overlay was loaded over an app with a DPU")
        state = {
            "bitfile_name": self.bitfile_name,
            "active_name": board.read("/etc/xocl.txt"),
            "timestamp": time.strftime("%Y/%m/%d %H:%M:%S +0"),
            "bitfile_hash": hashlib.sha1(self._data).hexdigest(),
        }
        # PYNQ writes this first, so it stays after a load that failed.
        board.write(PYNQ_STATE, json.dumps({**state, "shutdown_ips": {}, "psddr": {}}))
        name = os.path.basename(self.bitfile_name)
        if not fpga.load(name, self._data[:200].decode(errors="replace")):
            number = errno.ENOMEM if board.faulty("no-cma") else errno.ETIMEDOUT
            raise OSError(number, os.strerror(number))


class DpuOverlay(Overlay):
    runner: Any = None

    def __init__(self, bitfile_name: str, dtbo: None = None, download: bool = True) -> None:
        paths = bitfile_name, os.path.join(f"{ROOT}{VENV_PACKAGES}/pynq_dpu", bitfile_name)
        if not (found := next(filter(os.path.isfile, paths), "")):
            raise FileNotFoundError(f"Cannot find {bitfile_name}.")
        super().__init__(found, dtbo, download)

    def download(self) -> None:
        super().download()
        shutil.copy(Path(self.bitfile_name).with_suffix(".xclbin"), f"{ROOT}/usr/lib")

    def load_model(self, model: str) -> None:
        from .bindings import Graph, VartRunner

        board.write("/etc/vart.conf", f"firmware: {XCLBIN}")
        if not os.path.isfile(model):
            raise ValueError(f"File {model} does not exist.")
        self.graph = Graph(model)
        parts = [it for it in self.graph.toposort_child_subgraph() if it.subgraph.device == "DPU"]
        assert len(parts) == 1
        self.runner = VartRunner.create_runner(parts[0], "run")
