"""`put` against `ssh ... cat`, to a real OpenSSH, in a network namespace of its own. Needs root."""

import asyncio
import filecmp
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.booth import verdict
from demos.link.login import key_file, public_key
from tests.demos.link.real_server import USER, real_server
from tests.support import DPUDECK

MEGABYTES, RUNS = 200, 3
# A board's Ethernet, then a slow network, then no network's limit at all.
RATES = ("1gbit", "100mbit", None)


def timed(*words: object, stdin: object = None) -> tuple[float, int]:
    """Returns the seconds, and the peak memory in MB."""
    began = time.monotonic()
    process = subprocess.Popen(map(str, words), stdin=stdin, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.monotonic() - began, usage.ru_maxrss // 1000


def random_file(path: Path, megabytes: int) -> Path:
    with path.open("wb") as file:
        for _ in range(megabytes):
            file.write(os.urandom(1_000_000))
    return path


async def compare(folder: Path) -> None:
    big, small = random_file(folder / "big", MEGABYTES), random_file(folder / "small", 20)
    async with real_server("sshd") as (address, root):
        home = root / "home/root"
        (home / ".ssh").mkdir(0o700)
        (home / ".ssh/authorized_keys").write_text(public_key())
        subprocess.run(["chown", "-R", f"{USER}:{USER}", home / ".ssh"], check=True)
        ssh = ["ssh", "-F", "none", "-i", key_file(), "-oStrictHostKeyChecking=no"]
        ssh += ["-oUserKnownHostsFile=/dev/null", address]
        put = [DPUDECK, "put", "--board", address]
        for rate in RATES:
            limit = f"replace dev lo root tbf rate {rate} burst 256kb latency 50ms"
            subprocess.run(
                ["tc", "qdisc", *(limit if rate else "del dev lo root").split()], check=True
            )
            theirs, ours = [], []
            for _ in range(RUNS):
                with big.open("rb") as file:
                    theirs.append(timed(*ssh, "cat >theirs", stdin=file)[0])
                (home / "theirs").unlink()
                ours.append(timed(*put, big, "ours")[0])
                assert filecmp.cmp(big, home / "ours", shallow=False)
                (home / "ours").unlink()
            cat_time, put_time = statistics.median(theirs), statistics.median(ours)
            print(
                f"put / ssh cat, {MEGABYTES} MB at {rate or 'no limit'}: {put_time:.2f} s"
                f" / {cat_time:.2f} s = {put_time / cat_time:.2f}x"
                f" ({verdict(put_time <= 1.3 * cat_time)})"
            )
        print(f"Peak memory: {timed(*put, small)[1]} MB for 20 MB,", end=" ")
        print(f"{timed(*put, big)[1]} MB for {MEGABYTES} MB")


def main() -> None:
    if sys.argv[1:] != ["inside"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, "-m", "bench.put", "inside"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_STATE_HOME=folder)
        asyncio.run(compare(Path(folder)))


if __name__ == "__main__":
    main()
