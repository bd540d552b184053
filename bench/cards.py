"""Card writing beside its floor, Etcher's engine, dd and bmaptool, on modelled cards. Needs root.

The floor is the longer of writing the bytes in use and unpacking on all cores, plus reading back.
`bmaptool create` counts those bytes. Every card that dpudeck writes is judged by `same-files`.
"""

import argparse
import contextlib
import functools
import http.server
import itertools
import os
import random
import re
import select
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.card_images import PACKINGS, XZ_PACKINGS, CardImage
from tests.rig import booted
from tests.rig.fixtures import MIB, RIG, Card, tool
from tests.support import DPUDECK, SYSTEM_PATH

MB = 1e6
NETWORK = 110 * MB
LINK_TARGET = 1.1
CARD_SIZE = 15_931_539_456
WRITTEN = re.compile(r"^write_bytes: (\d+)", re.MULTILINE)
ROWS = (
    "bare",
    "checked",
    "first",
    "stream",
    "link",
    "etcher",
    "eight",
    "ready",
    "used",
    "booted",
    "memory",
)
EXTRA_ROWS = ("full", "peers")


class Model(NamedTuple):
    """A modelled card: its MB/s, and the most that a write may take on it, in floors."""

    write: int
    read: int
    target: float = 0
    size: int = CARD_SIZE


MODELS = {"ordinary": Model(20, 80, 1.08), "fast": Model(90, 170, 1.15)}
ORDINARY, UNLIMITED = MODELS["ordinary"], Model(0, 0)
LARGE = MODELS["fast"]._replace(size=32_000_000_000)


class Timing(NamedTuple):
    seconds: float
    memory: int
    saved: int


def timed(*command: object) -> Timing:
    """Also measures the peak memory of all its processes, and what the first wrote to disk."""
    memory, saved = 0, dict[str, int]()
    os.sync()
    with tempfile.TemporaryFile("w+") as said:
        began = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=said, stderr=said)
        ended = os.pidfd_open(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                family = [process, *process.children(recursive=True)]
                memory = max(memory, sum(each.memory_info().rss for each in family))
                # By thread: the process's own count takes in the writer's once that has ended.
                for counts in Path(f"/proc/{process.pid}/task").glob("*/io"):
                    saved[counts.parent.name] = int(WRITTEN.findall(counts.read_text())[0])
            select.select([ended], [], [], 0.25)
        seconds = time.perf_counter() - began
        os.close(ended)
        said.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{said.read()[-2000:]}")
    return Timing(seconds, memory, sum(saved.values()))


@contextlib.contextmanager
def served(file: Path, rate: float) -> Iterator[str]:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            with file.open("rb") as source:
                for at in range(0, file.stat().st_size, MIB):
                    # Time lost to a slow reader is not made up for, as on a real line.
                    self.due = max(getattr(self, "due", 0), time.monotonic() - 0.05) + MIB / rate
                    time.sleep(max(0, self.due - time.monotonic()))
                    self.connection.sendfile(source, at, MIB)

        def log_message(self, *words: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{file.name}"
        finally:
            server.shutdown()


def report(title: str, ours: float, theirs: float, *, most: float = 0, least: float = 0) -> None:
    ratio = ours / theirs
    verdict = "met" if least <= ratio <= (most or ratio) else "MISSED"
    line = f"{title}: {ours:.1f} s / {theirs:.1f} s = {ratio:.2f}x"
    if most:
        line += f" (target at most {most:.2f}x, {verdict})"
    elif least:
        line += f" (target at least {least}x, {verdict})"
    print(line, flush=True)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._scratch = options, scratch
        self._images: Path = options.images or scratch
        self._image = CardImage(self._images / str(options.size), options.size)
        self._cases = list(itertools.product(options.cards, options.packings or PACKINGS))
        self._timings: dict[tuple[str, str, str], Timing] = {}

    def bare(self) -> None:
        """A busy machine slows the modelled card itself. This row shows by how much."""
        in_use = self._image.in_use
        for card in self._options.cards:
            model, dd = MODELS[card], ["dd", "bs=1M", f"count={in_use // MIB}"]
            with self._blank_cards(1) as (folder,), inserted(folder, model) as device:
                writing = timed(*dd, "if=/dev/zero", f"of={device}", "oflag=direct").seconds
                reading = timed(*dd, f"if={device}", "of=/dev/null", "iflag=direct").seconds
            title = f"dd there and back, {card} card / the model"
            report(title, writing + reading, in_use / MB * (1 / model.write + 1 / model.read))

    def checked(self) -> None:
        for card, packing in self._cases:
            self._against_floor("checked", card, packing)

    def first(self) -> None:
        for card, packing in self._cases:
            self._against_floor("first", card, packing)

    def stream(self) -> None:
        for card, packing in self._cases:
            self._against_floor("stream", card, packing)

    def link(self) -> None:
        """From a link with no checksum to a verified card, less the download at the line's rate."""
        image, options = self._image, self._options
        cases = itertools.product(options.packings or XZ_PACKINGS, options.networks, options.cards)
        for packing, rate, card in cases:
            file, model = image.packed(packing), MODELS[card]
            least, download = floor(image, packing, model), file.stat().st_size / (rate * MB)
            self._empty_cache()
            with served(file, rate * MB) as url:
                timing = self._flash(image, url, model)
            title = (
                f"link, {packing} at {rate:g} MB/s, {card} card, in {timing.memory / MB:.0f} MB,"
                f" at load {os.getloadavg()[0]:.1f}; the download takes {download:.1f} s and"
                f" unpacking {image.unpacking_seconds(packing):.1f} s. The rest / the floor"
            )
            report(title, timing.seconds - download, least, most=LINK_TARGET)

    def etcher(self) -> None:
        if not self._options.etcher:
            print("Etcher: not measured, as --etcher is not given", flush=True)
            return
        os.environ["NODE_PATH"] = str(self._options.etcher.absolute() / "node_modules")
        for card, packing in self._cases:
            if packing == "zst":
                print(f"Etcher, zst, {card} card: it cannot unpack zst", flush=True)
                continue
            with self._blank_cards(1) as (folder,), inserted(folder, MODELS[card]) as device:
                script, image = Path(__file__).with_name("etcher.js"), self._image.packed(packing)
                theirs = timed(self._options.node, script, image, device, CARD_SIZE).seconds
            routes = [r for r in ("checked", "first") if (r, card, packing) in self._timings]
            for route in routes or ["checked"]:
                ours = self._timing(route, card, packing).seconds
                report(f"Etcher / {route}, {packing}, {card} card", theirs, ours, least=1.8)

    def eight(self) -> None:
        one = self._timing("checked", "ordinary", "zip").seconds
        ours = self._flash(self._image, self._fetched(self._image, "zip"), ORDINARY, cards=8)
        report("8 cards / 1 card", ours.seconds, one, most=1.2)

    def ready(self) -> None:
        """Eight locked-down cards, each with its own name, address, keys and clip of 10 MiB."""
        one = self._timing("checked", "ordinary", "zip").seconds
        show, flags = self._scratch / "booth.toml", ["--lockdown"]
        with show.open("w") as file:
            for n in range(8):
                (self._scratch / f"{n}.avi").write_bytes(os.urandom(10 * MIB))
                demo = f'{{demo = "adas_detection", source = "{n}.avi"}}'
                print(f'[[boards]]\naddress = "board {n}"\ndemos = [{demo}]', file=file)
                flags.append(f"--ip=192.0.2.{n + 1}/24")
        os.environ["DPUDECK_NEW_PASSWORD"] = "for the benchmark"
        source = self._fetched(self._image, "zip")
        with self._blank_cards(8) as folders:
            ours = self._write(source, folders, ORDINARY, f"--show={show}", *flags)
            for folder in folders:
                with inserted(folder, UNLIMITED) as device:
                    tool(DPUDECK, "verify", self._image.img, device)
        report("8 ready cards / 1 plain card", ours.seconds, one, most=1.25)

    def used(self) -> None:
        image, source, rng = self._image, self._fetched(self._image, "zip"), random.Random(1)
        places = [at for start, end in image.mapped for at in range(start, end - MIB + 1, MIB)]
        changed = rng.sample(places, round(0.02 * image.in_use / MIB))
        with self._blank_cards(1) as folders:
            self._write(source, folders, UNLIMITED)
            with inserted(folders[0], UNLIMITED) as device, open(device, "r+b") as file:
                for at in changed:
                    os.pwrite(file.fileno(), rng.randbytes(MIB), at)
                os.fsync(file.fileno())
            ours = self._write(source, folders, ORDINARY).seconds
            self._judge(image, folders[0])
        report("bmaptool / dpudeck, on a card with 2% changed", self._bmaptool, ours, least=3)

    def booted(self) -> None:
        """The card has another image, with secrets, from a board that was unplugged at work."""
        size = self._options.size
        earlier = CardImage(self._images / f"{size}-earlier", size, "--seed=2", "--quick")
        source = self._fetched(self._image, "zip")
        for card in self._options.cards:
            model = MODELS[card]
            with self._blank_cards(1) as (folder,):
                self._write(earlier.img, [folder], UNLIMITED)
                with inserted(folder, UNLIMITED) as device:
                    with booted.running(device, folder / "root") as root:
                        secrets = booted.put_secrets(root)
                        booted.work(root, 3000)
                    places = booted.places_in_store(folder / "store", secrets)
                ours = self._write(source, [folder], model).seconds
                self._judge(self._image, folder)
                left = booted.places_in_store(folder / "store", secrets)
            title = (
                f"booted, zip, {card} card, {len(left)} of {len(places)} secrets left / the floor"
            )
            report(title, ours, floor(self._image, "zip", model), most=model.target)

    def memory(self) -> None:
        """The other rows give the memory for their own image."""
        large = CardImage(self._images / "large", 19100, "--used=0.02", "--quick")
        self._empty_cache()
        timing = self._flash(large, large.packed("zip"), LARGE)
        verdict = "met" if timing.memory < 200 * MB and timing.saved < 10 * MB else "MISSED"
        figures = f"{timing.memory / MB:.0f} MB, and {timing.saved / MB:.1f} MB saved to disk"
        print(f"Memory, 20 GB image: {figures} (target 200 MB and no copy, {verdict})", flush=True)

    def full(self) -> None:
        size = self._options.size
        image = CardImage(self._images / f"{size}-full", size, "--used=0.88")
        ours = self._flash(image, self._fetched(image, "zip"), ORDINARY).seconds
        report("88% full / the floor", ours, floor(image, "zip", ORDINARY), most=ORDINARY.target)

    def peers(self) -> None:
        ours = self._timing("checked", "ordinary", "zip").seconds
        with self._blank_cards(1) as (folder,), inserted(folder, ORDINARY) as device:
            copy = [f"if={self._image.img}", f"of={device}", "bs=4M", "oflag=direct", "conv=fsync"]
            dd = timed("dd", *copy).seconds
        report("dd, from an unpacked image, no read-back / dpudeck", dd, ours)
        report("bmaptool, with a block map, no read-back / dpudeck", self._bmaptool, ours)

    def _against_floor(self, route: str, card: str, packing: str) -> None:
        model, timing = MODELS[card], self._timing(route, card, packing)
        least = floor(self._image, packing, model)
        trial = self._image.unpacking_seconds(packing) if route == "first" else 0
        title = f"{route}, {packing}, {card} card, in {timing.memory / MB:.0f} MB / the floor"
        report(title, timing.seconds, least, most=model.target + trial / least)

    def _timing(self, route: str, card: str, packing: str) -> Timing:
        if (route, card, packing) not in self._timings:
            image, model = self._image, MODELS[card]
            self._empty_cache()
            if route == "stream":
                with served(image.packed(packing), NETWORK) as url:
                    timing = self._flash(image, url, model, "--stream")
            elif route == "first":
                timing = self._flash(image, image.packed(packing), model)
            else:
                timing = self._flash(image, self._fetched(image, packing), model)
            self._timings[route, card, packing] = timing
        return self._timings[route, card, packing]

    @functools.cached_property
    def _bmaptool(self) -> float:
        block_map, archive = self._image.block_map, self._image.packed("zip")
        with self._blank_cards(1) as (folder,), inserted(folder, ORDINARY) as device:
            return timed("bmaptool", "copy", "--bmap", block_map, archive, device).seconds

    def _flash(
        self, image: CardImage, source: object, model: Model, *flags: str, cards: int = 1
    ) -> Timing:
        with self._blank_cards(cards) as folders:
            timing = self._write(source, folders, model, *flags)
            for folder in folders:
                self._judge(image, folder, model.size)
        return timing

    def _write(self, source: object, folders: Sequence[Path], model: Model, *flags: str) -> Timing:
        with contextlib.ExitStack() as stack:
            targets = [f"--to={stack.enter_context(inserted(each, model))}" for each in folders]
            return timed(DPUDECK, "flash", source, *targets, "--allow-fixed", "--yes", *flags)

    def _judge(self, image: CardImage, folder: Path, size: int = CARD_SIZE) -> None:
        with inserted(folder, UNLIMITED._replace(size=size)) as device:
            tool(RIG / "same-files", image.img, device)

    @contextlib.contextmanager
    def _blank_cards(self, count: int) -> Iterator[list[Path]]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield [Path(folder, str(index)) for index in range(count)]

    def _fetched(self, image: CardImage, packing: str) -> str:
        self._empty_cache()
        with served(image.packed(packing), float("inf")) as url:
            tool(DPUDECK, "fetch", url)
        return url

    def _empty_cache(self) -> None:
        shutil.rmtree(self._scratch / "cache", ignore_errors=True)


def floor(image: CardImage, packing: str, model: Model) -> float:
    writing = max(image.in_use / (model.write * MB), image.unpacking_seconds(packing))
    return writing + image.in_use / (model.read * MB)


@contextlib.contextmanager
def inserted(folder: Path, model: Model) -> Iterator[str]:
    card = Card.insert(folder, size=model.size, write=model.write, read=model.read)
    try:
        yield card.device
    finally:
        card.remove()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = f"of {', '.join(ROWS)} (all), or {', '.join(EXTRA_ROWS)}"
    parser.add_argument("rows", nargs="*", metavar="ROW", help=rows)
    parser.add_argument("--size", type=int, default=2000, help="of the image, in MiB (2000)")
    parser.add_argument("--packings", nargs="+", choices=dict.fromkeys(PACKINGS + XZ_PACKINGS))
    speeds = "for the link row, in MB/s (12.5 and 110)"
    parser.add_argument("--networks", nargs="+", type=float, default=[12.5, 110], help=speeds)
    parser.add_argument("--cards", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--images", type=Path, help="keep the images here, for the next run")
    parser.add_argument("--etcher", type=Path, help="a folder where npm has installed etcher-sdk")
    options = parser.parse_args(namespace=argparse.Namespace(node=shutil.which("node")))
    if unknown := set(options.rows) - {*ROWS, *EXTRA_ROWS}:
        parser.error(f"unknown rows: {', '.join(unknown)}")
    os.environ["PATH"] = SYSTEM_PATH
    if os.geteuid() or not all(map(shutil.which, ["bmaptool", "fusermount3", "mkfs.vfat"])):
        sys.exit("This needs root, and the Debian packages that .ci/run installs.")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        for name in ("CONFIG", "CACHE", "STATE"):
            os.environ[f"XDG_{name}_HOME"] = f"{scratch}/{name.lower()}"
        bench = Bench(options, Path(scratch))
        for row in options.rows or ROWS:
            getattr(bench, row)()


if __name__ == "__main__":
    main()
