"""Card writing beside the card's limit, dd and bmaptool, on the rig's modelled card. Needs root.

The limit is the bytes in use, as `bmaptool create` counts them, written once and read once at the
card's speed. Every card that dpudeck writes is then judged by `same-files`.
"""

import argparse
import contextlib
import functools
import http.server
import os
import random
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import psutil

from tests.rig.fixtures import MIB, RIG, Card, RigImage, make_image, tool
from tests.support import DPUDECK, SYSTEM_PATH

MB = 1e6
WRITE, READ, NETWORK = 20 * MB, 80 * MB, 15 * MB
UNLIMITED = {"write": 0, "read": 0}
IMAGES = {
    "half": [],
    "full": ["--used=0.88"],
    "large": ["--root=18700", "--used=0.04", "--quick"],
}
WRITTEN = re.compile(r"^write_bytes: (\d+)", re.MULTILINE)
ROWS = ("half", "peers", "full", "stream", "eight", "used", "memory")


class Timing(NamedTuple):
    seconds: float
    memory: int
    saved: int


def timed(*command: object) -> Timing:
    """Also the peak of all its processes' resident memory, and what the first wrote to disk."""
    memory, saved = 0, dict[str, int]()
    os.sync()
    with tempfile.TemporaryFile("w+") as said:
        began = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=said, stderr=said)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                family = [process, *process.children(recursive=True)]
                memory = max(memory, sum(each.memory_info().rss for each in family))
                # By thread: the process's own count takes in the writer's once that has ended.
                for counts in Path(f"/proc/{process.pid}/task").glob("*/io"):
                    saved[counts.parent.name] = int(WRITTEN.findall(counts.read_text())[0])
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - began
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
                while block := source.read(256 * 1024):
                    # Time lost to a slow reader is not made up for, as on a real line.
                    self.due = max(getattr(self, "due", 0), time.monotonic() - 0.05)
                    self.due += len(block) / rate
                    time.sleep(max(0, self.due - time.monotonic()))
                    self.wfile.write(block)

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
    target = f" (target {'at most' if most else 'at least'} {most or least}x, {verdict})"
    line = f"{title}: {ours:.1f} s / {theirs:.1f} s = {ratio:.2f}x"
    print(line + (target if most or least else ""), flush=True)


class Bench:
    def __init__(self, images: Path, scratch: Path) -> None:
        self._images, self._scratch = images, scratch

    def half(self) -> None:
        report("50% full / the limit", self._one_card.seconds, self._limit("half"), most=1.08)

    def peers(self) -> None:
        image, ours = self._image("half"), self._one_card.seconds
        with self._blank_cards(1) as (folder,), inserted(folder) as card:
            copy = [f"if={image.img}", f"of={card.device}", "bs=4M", "oflag=direct", "conv=fsync"]
            dd = timed("dd", *copy).seconds
        report("dd, from an unpacked image, no read-back / dpudeck", dd, ours)
        report("bmaptool, with a block map, no read-back / dpudeck", self._bmaptool, ours)

    def full(self) -> None:
        ours = self._flash("full", self._cached("full")).seconds
        report("88% full / the limit", ours, self._limit("full"), most=1.08)

    def stream(self) -> None:
        self._empty_cache()
        with served(self._image("half").zip, NETWORK) as url:
            ours = self._flash("half", url, "--stream").seconds
        report("--stream at 15 MB/s / the limit", ours, self._limit("half"), most=1.2)

    def eight(self) -> None:
        ours = self._flash("half", self._cached("half"), cards=8).seconds
        report("8 cards / 1 card", ours, self._one_card.seconds, most=1.2)

    def used(self) -> None:
        url, rng = self._cached("half"), random.Random(1)
        spans = self._mapped("half")
        places = [at for start, end in spans for at in range(start, end - MIB + 1, MIB)]
        changed = rng.sample(places, round(0.02 * self._in_use("half") / MIB))
        with self._blank_cards(1) as folders:
            self._write("half", url, folders, **UNLIMITED)
            with inserted(folders[0], **UNLIMITED) as card, open(card.device, "r+b") as file:
                for at in changed:
                    os.pwrite(file.fileno(), rng.randbytes(MIB), at)
                os.fsync(file.fileno())
            ours = self._write("half", url, folders).seconds
            self._judge("half", folders[0])
        report("bmaptool / dpudeck, on a card with 2% changed", self._bmaptool, ours, least=3)

    def memory(self) -> None:
        large = self._flash("large", self._cached("large"), size=32_000_000_000)
        for name, run in (("half", self._one_card), ("large", large)):
            verdict = "met" if run.memory < 200 * MB and run.saved < 10 * MB else "MISSED"
            print(
                f"Memory, {self._image(name).img.stat().st_size / 1e9:.0f} GB image:"
                f" {run.memory / MB:.0f} MB / 200 MB = {run.memory / 200 / MB:.2f}x, and"
                f" {run.saved / MB:.1f} MB saved to disk (target under 1x and no copy, {verdict})",
                flush=True,
            )

    @functools.cached_property
    def _one_card(self) -> Timing:
        return self._flash("half", self._cached("half"))

    @functools.cached_property
    def _bmaptool(self) -> float:
        image = self._image("half")
        with self._blank_cards(1) as (folder,), inserted(folder) as card:
            return timed(
                "bmaptool", "copy", "--bmap", self._block_map("half"), image.zip, card.device
            ).seconds

    def _flash(self, name: str, url: str, *flags: str, cards: int = 1, **model: int) -> Timing:
        with self._blank_cards(cards) as folders:
            timing = self._write(name, url, folders, *flags, **model)
            for folder in folders:
                self._judge(name, folder, **model)
        return timing

    def _write(
        self, name: str, url: str, folders: Sequence[Path], *flags: str, **model: int
    ) -> Timing:
        with contextlib.ExitStack() as stack:
            cards = [stack.enter_context(inserted(folder, **model)) for folder in folders]
            targets = [f"--to={card.device}" for card in cards]
            options = [f"--md5={self._image(name).md5}", "--allow-fixed", "--yes", *flags]
            return timed(DPUDECK, "flash", url, *targets, *options)

    def _judge(self, name: str, folder: Path, **model: int) -> None:
        with inserted(folder, **model, **UNLIMITED) as card:
            tool(RIG / "same-files", self._image(name).img, card.device)

    @contextlib.contextmanager
    def _blank_cards(self, count: int) -> Iterator[list[Path]]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield [Path(folder, str(index)) for index in range(count)]

    def _cached(self, name: str) -> str:
        image = self._image(name)
        self._empty_cache()
        with served(image.zip, float("inf")) as url:
            tool(DPUDECK, "fetch", url, "--md5", image.md5)
        return url

    def _empty_cache(self) -> None:
        shutil.rmtree(self._scratch / "cache", ignore_errors=True)

    def _image(self, name: str) -> RigImage:
        folder = self._images / name
        made = (folder / "card.zip.md5").exists()
        return RigImage.at(folder) if made else make_image(folder, *IMAGES[name])

    def _block_map(self, name: str) -> Path:
        image = self._image(name).img
        if not (path := image.with_suffix(".bmap")).exists():
            tool("bmaptool", "create", "-o", path, image)
        return path

    def _mapped(self, name: str) -> list[tuple[int, int]]:
        root = ElementTree.parse(self._block_map(name))
        block = int(root.findtext("BlockSize", ""))
        ranges = ((each.text or "").split("-") for each in root.iter("Range"))
        return [(int(ends[0]) * block, (int(ends[-1]) + 1) * block) for ends in ranges]

    def _in_use(self, name: str) -> int:
        return sum(end - start for start, end in self._mapped(name))

    def _limit(self, name: str) -> float:
        return self._in_use(name) / WRITE + self._in_use(name) / READ


@contextlib.contextmanager
def inserted(folder: Path, **model: int) -> Iterator[Card]:
    card = Card.insert(folder, **model)
    try:
        yield card
    finally:
        card.remove()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (all)")
    parser.add_argument("--images", type=Path, help="keep the images here, for the next run")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(unknown)}")
    os.environ["PATH"] = SYSTEM_PATH
    if os.geteuid() or not all(map(shutil.which, ["bmaptool", "fusermount3", "mkfs.vfat"])):
        sys.exit("This needs root, and the Debian packages that .ci/run installs.")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        for name in ("CONFIG", "CACHE", "STATE"):
            os.environ[f"XDG_{name}_HOME"] = f"{scratch}/{name.lower()}"
        bench = Bench(options.images or Path(scratch), Path(scratch))
        for row in options.rows or ROWS:
            getattr(bench, row)()


if __name__ == "__main__":
    main()
