"""What a board is, from one probe, and what its DPU is, from `xdputil query`."""

import contextlib
import dataclasses
import json
import re
from shlex import quote
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from assets.catalog.advice import boot_from_card
from assets.catalog.boards import BoardModel, all_releases, find_model, platform_of
from assets.catalog.platforms import Platform, default_platform, platforms
from assets.core.errors import DeckError
from assets.core.text import sentences
from demos.agent.init import INITS
from demos.agent.protocol import (
    CARD,
    FORMAT,
    HOME,
    KRIA_APP,
    PLATFORM_FILE,
    StoredPlatform,
    ubuntu_on_kria,
)
from demos.board.dpu_trouble import trouble_in
from demos.link.base import Link
from demos.results.scan import from_log

# One line: the format, the board's id, and the serial number of the card that it was made on.
IDENTITY = f"{CARD}/identity"
IDENTITY_FORMAT = 1
NO_SERIAL = "unknown"
SIZES = ("B512", "B800", "B1024", "B1152", "B1600", "B2304", "B3136", "B4096")


class Facts(Struct, frozen=True):
    model: BoardModel | None
    hostname: str
    prefix: str
    simulated: bool
    boot_id: str
    uptime: float
    root_device: str
    card: str = ""
    # Empty before the first set-up, and on a copy of another board's card.
    id: str = ""
    cloned: bool = False
    platform: Platform = field(default_factory=default_platform)

    def path(self, path: str) -> str:
        return self.prefix + path

    @property
    def home(self) -> str:
        return self.path(self.platform.home)

    def hook_files(self, name: str) -> tuple[str, str]:
        """Returns a boot hook's file and the link that starts it, without the prefix."""
        return INITS[self.platform.init](self.prefix).hook_files(name)


class DpuFacts(Struct, frozen=True):
    arch: str
    fingerprint: int
    cores: int
    mhz: int


class _Answer(NamedTuple):
    """The probe's output: a line for each field, even where a file is missing."""

    prefix: str
    hostname: str
    boot_id: str
    uptime: str
    cmdline: str
    identity: str
    stored_platform: str
    settings: str
    device_tree: str
    mmcblk0: str
    mmcblk1: str
    root_mounts: str
    # The line of /etc/hosts that has the name which the image was built with.
    first_hostname: str
    system: str
    # The line of /etc/passwd of the account that logged in.
    account: str
    notebooks: str
    # Those of the paths asked about that exist, between spaces.
    existing: str

    def has(self, path: str) -> bool:
        return f" {path} " in self.existing

    @property
    def ubuntu(self) -> str:
        return ubuntu_on_kria(self.system, self.device_tree, self.has(KRIA_APP))

    def has_samples(self, platform: Platform) -> bool:
        return self.has(platform.expand(platform.vart))


_FILES = (
    *("/etc/hostname", "/proc/sys/kernel/random/boot_id", "/proc/uptime", "/proc/cmdline"),
    *(IDENTITY, PLATFORM_FILE, f"{CARD}/settings", "/proc/device-tree/model"),
    *("/sys/block/mmcblk0/device/cid", "/sys/block/mmcblk1/device/cid"),
)
_NOTEBOOKS = "jupyter_notebooks/pynq-dpu"
_SIMULATED, _SYSTEMD = "/etc/dpudeck-simulated", "/run/systemd/system"


def signs_of_vitis_ai() -> list[str]:
    """Returns paths of which a Vitis-AI image has some. Plain PetaLinux can have its hostname."""
    folders = {each.expand(each.vart) for each in platforms().values() if not each.ubuntu}
    return ["/usr/bin/xdputil", *sorted(folders)]


def _script() -> str:
    paths = " ".join(map(quote, [_SIMULATED, _SYSTEMD, KRIA_APP, *signs_of_vitis_ai()]))
    return (
        f'case $HOME in *{HOME}|*/home/ubuntu) p=${{HOME%/home/*}};; *) p=;; esac; echo "=$p"; '
        f'for f in {" ".join(_FILES)}; do v=; read -r v 2>/dev/null <"$p$f"; echo "=$v"; done; '
        'echo =$(grep -s " / " "$p/proc/mounts"); echo =$(grep -s ^127.0.1.1 "$p/etc/hosts"); '
        'echo =$(grep -s ^PRETTY_NAME "$p/etc/os-release"); '
        'echo =$(grep -s "^${SUDO_USER:-$USER}:" "$p/etc/passwd"); '
        f'v=; for f in "$p"/home/*/{_NOTEBOOKS} "$p"/root/{_NOTEBOOKS}; do [ -d "$f" ] && v=$f; '
        'done; echo "=${v#"$p"}"; '
        f'v=; for f in {paths}; do [ -e "$p$f" ] && v="$v $f"; done; echo "=$v "'
    )


async def probe(link: Link) -> Facts:
    output = (await link.run(_script())).output
    values = re.findall(r"^=(.*?)\r?$", output, re.MULTILINE)
    if len(values) != len(_Answer._fields):
        raise DeckError(
            "not-a-board",
            f"The board's shell gave an answer that makes no sense: {output.strip()[:200]}",
            "Check that this is a Vitis-AI board, with 'dpudeck shell'.",
        )
    answer = _Answer(*values)
    model, root_device = _model(answer), _root_device(answer)
    if answer.ubuntu and not model:
        model = await _kria_model(link, answer, root_device)
    card = _card_serial(answer, model, root_device)
    board_id, made_on = _identity(answer.identity)
    # Where an earlier dpudeck did not know the model, it took mmcblk0 for the card.
    same_card = made_on in (card, answer.mmcblk0 or NO_SERIAL)
    seconds = re.match(r"\d+(\.\d+)?", answer.uptime)
    return Facts(
        model,
        answer.hostname,
        answer.prefix,
        answer.has(_SIMULATED),
        answer.boot_id,
        float(seconds[0]) if seconds else 0,
        root_device,
        card,
        board_id if same_card else "",
        cloned=bool(made_on) and not same_card,
        platform=_platform(answer, model),
    )


def own_home(platform: Platform) -> str:
    """Returns the HOME of dpudeck's programs. Root must write no caches among an owner's files."""
    return HOME if platform.ubuntu else platform.home


def stored_platform(model: BoardModel | None, platform: Platform) -> bytes:
    """Returns the text of PLATFORM_FILE, by which a renamed card also keeps its model."""
    stored = StoredPlatform(
        model=model.id if model else "",
        home=own_home(platform),
        display_service=platform.display_service,
        optimize_script=platform.expand(platform.optimize_script),
        optimizes_at_boot=platform.optimizes_at_boot,
        dpu_app=model.dpu_app if model else "",
    )
    return f"{json.dumps({**dataclasses.asdict(stored), 'format': FORMAT})}\n".encode()


def _json_field(line: str, key: str) -> Any:
    with contextlib.suppress(ValueError, AttributeError):
        return json.loads(line).get(key)
    return None


def _model(answer: _Answer) -> BoardModel | None:
    """Goes by the image's own hostname, or else by what outlasts a change of hostname."""
    if not any(answer.has(path) for path in signs_of_vitis_ai()):
        return None
    named = find_model(answer.hostname)
    if named and named.hostname.lower() == answer.hostname.lower():
        return named
    if answer.ubuntu:
        return None
    if recorded := find_model(str(_json_field(answer.stored_platform, "model") or "")):
        return recorded
    # All that an earlier dpudeck stored of the model was its power rail.
    rail = _json_field(answer.settings, "rail")
    for model in all_releases():
        if platform_of(model).ubuntu:
            continue
        if model.device_tree:
            if model.device_tree in answer.device_tree and answer.has_samples(platform_of(model)):
                return model
        elif (rail and rail == model.core_rail) or model.hostname in answer.first_hostname.split():
            return model
    return named


async def _kria_model(link: Link, answer: _Answer, root_device: str) -> BoardModel | None:
    """On Ubuntu both have one hostname, and may have one device tree. A card may move between them.

    Only the KR260's card is a USB disk, but a KV260 can boot from one.
    """
    models = [model for model in all_releases() if platform_of(model).ubuntu]
    signs = answer.device_tree
    if "mmcblk" not in root_device and not any(model.name in signs for model in models):
        said = (await link.run("xmutil boardid", timeout=30)).output
        signs = re.sub(r"SCK-(K[VR])", r"\g<1>260", said)
    found = [model for model in models if model.name in signs]
    found += [model for model in models if model.sd_device[:-1] in root_device]
    return next(iter(found + models), None)


def _platform(answer: _Answer, model: BoardModel | None) -> Platform:
    """Returns the model's platform, unless the samples lie where another platform has them."""
    expected = platform_of(model) if model else default_platform()
    if answer.ubuntu:
        usual = (each for each in (expected, *platforms().values()) if each.ubuntu)
        expected, home = next(usual), re.fullmatch(r".*:(/[^:]*):[^:]*", answer.account)
        return replace(
            expected,
            ubuntu=answer.ubuntu,
            home=home[1].removeprefix(answer.prefix) if home else expected.home,
            notebooks=answer.notebooks or expected.notebooks,
        )
    found = (each for each in (expected, *platforms().values()) if answer.has_samples(each))
    systemd = answer.has(_SYSTEMD)
    return replace(next(found, expected), init="systemd" if systemd else "sysvinit")


def _root_device(answer: _Answer) -> str:
    """The kernel line does not tell after an initramfs, and the mounts may say /dev/root."""
    if mounted := re.search(r"(/dev/(?!root)\S+) / ext", answer.root_mounts):
        return mounted[1]
    given = re.search(r"\broot=(\S+)", answer.cmdline)
    return given[1] if given else ""


def _card_serial(answer: _Answer, model: BoardModel | None, root_device: str) -> str:
    serials = {"mmcblk0": answer.mmcblk0, "mmcblk1": answer.mmcblk1}
    booted_from = re.search(r"mmcblk[01]", root_device)
    usual = model.sd_device if model else "mmcblk0"
    return serials.get(booted_from[0] if booted_from else usual) or NO_SERIAL


def _identity(line: str) -> tuple[str, str]:
    """Returns the board's id and its card's serial number.

    Both are empty if the line is not whole.
    """
    words = line.split()
    if words and words[0].isdecimal() and int(words[0]) > IDENTITY_FORMAT:
        fix = "Upgrade dpudeck. Nothing on the board was changed."
        raise DeckError("newer-format", f"A newer dpudeck wrote the board's {IDENTITY}.", fix)
    return (words[1], words[2]) if len(words) >= 3 else ("", "")


def dpu_size(fingerprint: int) -> str:
    return SIZES[fingerprint & 0xF] if fingerprint & 0xF < len(SIZES) else "DPU of unknown size"


def parse_query(text: str) -> DpuFacts | None:
    """Picks out the fields: log lines may surround the JSON, and pasted copies are broken."""
    arch = re.search(r'"DPU Arch"\s*:\s*"([^"]+)"', text)
    listed = re.findall(r'"fingerprint"\s*:\s*"(0x[0-9a-fA-F]{1,16})"', text)
    # As `show_dpu` words it, with no name for the DPU.
    bare = re.findall(r"\bfingerprint = (0x[0-9a-f]{1,16})\b", text)
    # A softmax unit is listed as a core too, with a fingerprint of zero.
    cores = [int(fingerprint, 16) for fingerprint in listed + bare if int(fingerprint, 16)]
    mhz = re.search(r'"DPU Frequency \(MHz\)"\s*:\s*(\d{1,6})', text)
    if not (cores and (arch or bare)):
        return None
    name = arch[1] if arch else f"DPUCZDX8G_ISA{cores[0] >> 48 & 0xFF}_{dpu_size(cores[0])}"
    return DpuFacts(name, cores[0], len(cores), int(mhz[1]) if mhz else 0)


class DpuHolder(Struct, frozen=True):
    """The program that holds the DPU."""

    pid: int
    command: str


class Query(Struct, frozen=True):
    """The answer of the board's `dpu.query`, and what it means when it names no DPU."""

    status: int
    text: str = ""
    holder: DpuHolder | None = None
    # On Ubuntu: what brings the DPU, and the line that says why a run would have none.
    design: str = ""
    trouble: str = ""

    @property
    def dpu(self) -> DpuFacts | None:
        return None if self.status else parse_query(self.text)

    def error(self, model: BoardModel | None) -> DeckError:
        if self.holder:
            return busy_error(self.holder)
        if trouble := trouble_in(self.trouble):
            return trouble
        if self.design:
            fix = "Runs still work. VART itself refuses a model that does not fit."
            return DeckError("no-dpu", f"Nothing told the fingerprint of {self.design}.", fix)
        if problem := from_log(self.text.splitlines()):
            return problem.error()
        words = self.text.strip()[-300:] or "it printed nothing"
        return DeckError(
            "no-dpu",
            f"'xdputil query' found no DPU (status {self.status}): {words}",
            sentences(
                boot_from_card(model), "Check that the card has this board's Vitis-AI image."
            ),
        )


def busy_error(holder: DpuHolder | None) -> DeckError:
    what = "A program that dpudeck did not start is using the DPU"
    # A holder in another container has no pid here, and 'kill 0' would end the user's own shell.
    if not holder or holder.pid <= 0:
        fix = "Find it with 'ps' in 'dpudeck shell', and end it."
        return DeckError("dpu-busy", f"{what}.", fix)
    return DeckError(
        "dpu-busy",
        f"{what}: process {holder.pid}, {holder.command}",
        f"If nobody needs it, end it with 'kill {holder.pid}' in 'dpudeck shell', and try again.",
    )
