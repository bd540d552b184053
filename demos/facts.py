"""What a board is, from one probe, and what its DPU is, from `xdputil query`."""

import re

from msgspec import Struct

from assets.catalog import BoardModel, find_model
from assets.errors import DeckError
from demos.link import Link

# One line each, even for a file that is missing.
PROBE = (
    'case $HOME in */home/root) p=${HOME%/home/root};; *) p=;; esac; echo "=$p"; '
    "for f in etc/hostname proc/sys/kernel/random/boot_id proc/uptime proc/cmdline; "
    'do v=; read -r v 2>/dev/null <"$p/$f"; echo "=$v"; done; '
    'test -e "$p/etc/dpudeck-simulated"; echo "=$?"'
)


class Facts(Struct, frozen=True):
    model: BoardModel | None
    hostname: str
    prefix: str
    simulated: bool
    boot_id: str
    uptime: float
    root_device: str

    def path(self, path: str) -> str:
        return self.prefix + path

    @property
    def home(self) -> str:
        return self.path("/home/root")


class DpuFacts(Struct, frozen=True):
    arch: str
    fingerprint: int
    cores: int
    mhz: int
    text: str


async def probe(link: Link) -> Facts:
    output = (await link.run(PROBE)).output
    values = re.findall(r"^=(.*?)\r?$", output, re.MULTILINE)
    if len(values) != 6:
        raise DeckError(
            "not-a-board",
            f"The board's shell gave an answer that makes no sense: {output.strip()[:200]}",
            "Check that this is a Vitis-AI board, with 'dpudeck shell'.",
        )
    prefix, hostname, boot_id, uptime, cmdline, marker = values
    seconds = re.match(r"\d+(\.\d+)?", uptime)
    root = re.search(r"\broot=(\S+)", cmdline)
    return Facts(
        find_model(hostname),
        hostname,
        prefix,
        marker == "0",
        boot_id,
        float(seconds[0]) if seconds else 0,
        root[1] if root else "",
    )


def parse_query(text: str) -> DpuFacts | None:
    """Picks out the fields: log lines may surround the JSON, and pasted copies are broken."""
    arch = re.search(r'"DPU Arch"\s*:\s*"([^"]*)"', text)
    prints = re.findall(r'"fingerprint"\s*:\s*"(0x[0-9a-fA-F]{1,16})"', text)
    mhz = re.search(r'"DPU Frequency \(MHz\)"\s*:\s*(\d{1,6})', text)
    if not (arch and prints):
        return None
    return DpuFacts(arch[1], int(prints[0], 16), len(prints), int(mhz[1]) if mhz else 0, text)
