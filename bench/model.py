"""A user's model: the runner's rate and memory, and the time from saving it to its picture.

The DPU is a stand-in of fixed latency. All else is real, in the versions of the oldest image.
"""

import asyncio
import contextlib
import hashlib
import io
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy
import psutil
from PIL import Image

from assets.core.asking import NOBODY
from assets.core.events import Progress
from demos.board.board import open_board
from demos.own.demo import model_demo
from demos.own.model import read_model
from demos.own.settings import ModelSettings
from demos.own.settle import assess
from demos.run.status import Status
from dpudeck.run import RunRequest, run
from tests.demos.link.real_server import PASSWORD, python38
from tests.demos.own.tensors import encode, quantized
from tests.networks.rig import board_with_opencv, pack, prepared

SIZE, CLASSES, FRAMES, ROUNDS = (640, 640), 80, 200, 5
STAGES = ("reading", "preparing", "DPU", "decoding")
# The same stages, one after another.
PLAIN_LOOP = """
import json, sys, time
sys.path.insert(0, "runner.pyz")
import cv2
from inference.dpu import DpuNetwork
from inference.pipeline import FramePipeline
from inference.setup import ModelSetup
from inference.sources import frames
cv2.setNumThreads(1)
setup = ModelSetup(**json.load(open("setup.json")))
pipeline = FramePipeline([DpuNetwork(sys.argv[1], setup)], setup)
times, began = [], time.perf_counter()
for frame in frames(sys.argv[2], False):
    times.append(pipeline.process(frame, time.perf_counter() - began).seconds)
    began = time.perf_counter()
print(json.dumps(times[20:]))
"""


def model(latency, boxes=12, weights=0):
    """A YOLOv8 whose outputs always hold that many boxes."""
    places = [(n % 4 * 150 + 20, n // 4 * 150 + 100) for n in range(boxes)]
    known = [(1, n, (x, y, x + 100, y + 90)) for n, (x, y) in enumerate(places)]
    grids = [quantized(grid).data[None] for grid in encode("yolov8", SIZE, CLASSES, known)]
    heads = {f"head{n}": grid for n, grid in enumerate(grids)}
    outputs = [{"name": name, "shape": it.shape, "fix_point": 4} for name, it in heads.items()]
    about = {"input_shape": [1, *SIZE, 3], "input_fix_point": 6, "outputs": outputs}
    numpy.savez(file := io.BytesIO(), **heads, weights=numpy.frombuffer(os.urandom(weights), "u1"))
    return pack({**about, "latency": latency}, file.getvalue())


def make_clip(path):
    photo = cv2.imread(str(prepared() / "cases/resnet/pictures/coffee.png"))
    photo = cv2.resize(photo, (1280, 720))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 30, (1280, 720))
    for number in range(FRAMES):
        writer.write(numpy.roll(photo, 3 * number, 1))
    writer.release()


class Bench:
    def __init__(self, folder):
        self.folder, self.clip = folder, folder / "clip.avi"
        make_clip(self.clip)
        stand_ins = Path(__file__).parents[1] / "tests/networks/board"
        self.env = {"PYTHONPATH": f"{stand_ins}:{prepared() / 'board'}", "DPUDECK_RAM": str(folder)}

    def start(self, latency, *words):
        (file := self.folder / "net.xmodel").write_bytes(model(latency))
        own = read_model(file)
        setup = assess(own, ModelSettings(family="yolov8")).setup
        for each in model_demo(own, setup).upload.files[1:]:
            (self.folder / each.name).write_bytes(each.source)
        return self.launch(*words)

    def launch(self, *words):
        return subprocess.Popen(
            [python38(), *words], cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True
        )

    def plain(self, latency):
        """Returns each stage's mean seconds."""
        with self.start(latency, "-c", PLAIN_LOOP, "net.xmodel", self.clip) as loop:
            times = json.load(loop.stdout)
        return {stage: statistics.fmean(each[stage] for each in times) for stage in STAGES}

    def all_cores(self):
        """Returns the frames a second of a plain loop on each core, with no DPU to wait for."""
        loops = [self.start(1e-6, "-c", PLAIN_LOOP, "net.xmodel", self.clip)]
        loops += [self.launch(*loops[0].args[1:]) for _ in range(os.cpu_count() - 1)]
        times = [json.loads(loop.communicate()[0]) for loop in loops]
        return sum(1 / statistics.fmean(sum(each.values()) for each in loop) for loop in times)

    def reports(self, latency, frames):
        """Yields the time, the frames so far and the process, for each of the runner's reports."""
        with self.start(latency, "runner.pyz", "net.xmodel", self.clip, "1", "--repeat") as runner:
            for line in runner.stdout:
                done = json.loads(line.partition(" ")[2])[0]
                yield time.perf_counter(), done, runner.pid
                if done >= frames:
                    runner.kill()
                    return

    def rate(self, latency):
        first, *_, last = list(self.reports(latency, min(600, 4 / latency)))[1:]
        return (last[1] - first[1]) / (last[0] - first[0])


def rates(bench):
    rest = sum(bench.plain(1e-6).values())
    for name, latency in (("a quarter of", rest / 4), ("as long as", rest), ("3 times", 3 * rest)):
        rounds = []
        for _ in range(ROUNDS):
            stages, rate = bench.plain(latency), bench.rate(latency)
            allowed = min(1 / max(stages.values()), bench.all_cores())
            rounds.append((rate, rate / allowed, rate * sum(stages.values())))
        rate, share, gain = map(statistics.median, zip(*rounds, strict=True))
        each = ", ".join(f"{stage} {1000 * seconds:.1f}" for stage, seconds in stages.items())
        print(f"The DPU takes {name} the rest ({each} ms): {rate:.0f} FPS,")
        print(f"  {share:.2f} of what is allowed (target 0.9), and {gain:.2f}x the plain loop")


def memory(bench):
    samples = [
        (done, psutil.Process(pid).memory_info().rss / 1e6)
        for _, done, pid in bench.reports(0.002, 10_000)
    ]
    early = statistics.fmean(size for done, size in samples if 1000 <= done < 3000)
    late = statistics.fmean(size for done, size in samples if done >= 8000)
    print(f"Memory: {early:.1f} MB over frames 1,000 to 3,000, and {late:.1f} MB from 8,000 on")


async def saving_to_picture(folder):
    file, events, pictures = folder / "watched.xmodel", [], asyncio.Queue()
    Image.new("RGB", (1280, 720), "grey").save(source := folder / "grey.png")
    file.write_bytes(model(0.02, 1, 9_000_000))

    async def another_picture(than):
        """Each build draws other boxes on the same picture."""
        while not (jpeg := (await pictures.get()).jpeg) or hashlib.md5(jpeg).digest() == than:
            pass
        return hashlib.md5(jpeg).digest()

    async with board_with_opencv() as (address, _), open_board(address, shared=True) as board:
        request = RunRequest(str(file), board.name, str(source), family="yolov8", watch=True)

        def note(event):
            events.append((time.perf_counter(), event))

        running = asyncio.create_task(run(request, note, NOBODY))
        while not any(isinstance(event, Status) and event.stages for _, event in events):
            await asyncio.sleep(0.1)
        watching = asyncio.create_task(board.picture.watch("large", pictures.put_nowait))
        await asyncio.sleep(3)
        while pictures.qsize() > 1:
            pictures.get_nowait()
        shown, waits, uploads = await another_picture(None), [], []
        for boxes in range(2, 9):
            await asyncio.sleep(1 + boxes / 13)
            events.clear()
            file.write_bytes(model(0.02, boxes, 9_000_000))
            saved = time.perf_counter()
            shown = await another_picture(shown)
            sending = [when for when, event in events if isinstance(event, Progress)]
            uploads.append(sending[-1] - sending[0])
            waits.append(time.perf_counter() - saved - uploads[-1])
        for task in (running, watching):
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
    print(
        f"From saving {file.stat().st_size / 1e6:.1f} MB to its picture, less an upload of "
        f"{statistics.median(uploads):.2f} s: median {statistics.median(waits):.2f} s, "
        f"worst {max(waits):.2f} s (target 3 s)"
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        for kind in ("CONFIG", "STATE", "CACHE"):
            os.environ[f"XDG_{kind}_HOME"] = f"{name}/{kind}"
        os.environ["DPUDECK_PASSWORD"] = PASSWORD
        bench = Bench(Path(name))
        rates(bench)
        memory(bench)
        asyncio.run(saving_to_picture(Path(name)))


if __name__ == "__main__":
    main()
