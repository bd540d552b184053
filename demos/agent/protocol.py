"""What the laptop and the agent agree on.

The laptop writes a request as one line into a FIFO, and reads the agent's reports with `cat`.
Every line carries its own checksum, since a serial console can lose or add bytes.

Both ends are always of one build, so requests and reports may change freely. `Plan`, `Entry` and
`StoredPlatform` also lie on cards: give a new field of theirs a default, and never change one.
"""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Literal, TypeVar, Union, get_args

FORMAT = 1
BOOT_ID_LENGTH = 8  # reports and journals keep only the start of the kernel's boot id
# A script's output is its result, and may come in a burst.
LOG_LINES, SCRIPT_LOG_LINES = 200, 20_000

HOME = "/home/root"
# Every build keeps these two folders, and in RAM the files `lock`, `pid` and `playing`. That is
# all that one agent needs to take over from another.
RAM = "/run/dpudeck"
CARD = f"{HOME}/.dpudeck"
PLATFORM_FILE = f"{CARD}/platform"
HOOK = "dpudeck"
# Bytes of the card that no upload may take.
KEEP_FREE = 50_000_000
# What the user brings: a folder for each model, script or set of pictures.
OWN = f"{CARD}/own"
# The user's own models, for as long as a benchmark needs them.
BENCH_MODELS = f"{CARD}/bench-models"

# In the agent's archive. It holds the `sitecustomize` that serves a script's windows.
WINDOWS_FOLDER = "windows"
# Canonical's image comes with it, and an owner's own device tree may name no Kria.
KRIA_APP = "/lib/firmware/xilinx/k26-starter-kits"
VENV = "/usr/local/share/pynq-venv"
PACKAGES = f"{VENV}/lib/python3*/site-packages"
HOLD_JUPYTER = "/etc/systemd/system/jupyter.service.d/dpudeck.conf"
# Seconds that loading a design may take, with its second try.
LOAD_TIME = 240.0

# The monitor's, until the user chooses another.
MODE = "640x480"

# In an entry's command line, where the camera or the clip goes.
SOURCE = "{source}"

Kind = Literal["demo", "model", "script"]
State = Literal["idle", "starting", "running", "waiting", "finished", "failed", "rebooting"]
PlayerState = Literal[State, "stopping"]
FailureKind = Literal[
    "bad-demo", "card-unwritable", "request-failed", "setup-busy", "unknown-request"
]
Message = TypeVar("Message")


def ubuntu_on_kria(os_release: str, device_tree: str, has_kria_app: bool) -> str:
    """Returns Ubuntu's version, or "" for another system or another board."""
    found = re.search(r'(?m)^PRETTY_NAME="Ubuntu (\d+\.\d+)', os_release)
    # The device tree's model need not say which carrier the module is on.
    return found[1] if found and (has_kria_app or re.search("K26|K[VR]260", device_tree)) else ""


@dataclass
class Entry:
    """One demo, with everything resolved but its video source."""

    demo: str
    folder: str
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    camera: str = ""  # "any", a device number, or empty to play the clip
    clip: str = ""
    display: bool = False
    mode: str = ""
    seconds: float | None = None
    startup: float = 60  # allowed before the first sign of work
    pause: float = 15  # allowed between two signs of work
    figure: str = ""  # a pattern whose first group is the demo's own FPS
    noise: str = ""  # a pattern for lines that are not worth keeping
    frames: bool = False  # one DPU job is one frame
    loops: bool = False  # starts again when its clip ends, for as long as its turn lasts
    heavy: bool = False  # known to reset a board with old PMIC firmware
    # A model's runner reports its frames, and serves its picture. A script need not use the DPU,
    # and is judged by its exit status alone.
    kind: Kind = "demo"

    @property
    def choice(self) -> tuple[object, ...]:
        """What plays. The other fields say for how long, and how to watch over it."""
        return self.demo, self.folder, self.argv, self.env, self.camera, self.clip, self.mode


@dataclass
class Plan:
    """With `keep`, the entries take turns for ever. Without, the one entry runs once."""

    id: str
    entries: list[Entry]
    keep: bool = False
    watchdog: bool = False
    spare: Entry | None = None  # plays when every entry has been set aside

    @classmethod
    def playlist(cls, entries: list[Entry], watchdog: bool, spare: Entry | None) -> Plan:
        """Gives equal playlists one id, so that a board need not write its card again."""
        plan = cls("", entries, keep=True, watchdog=watchdog, spare=spare)
        plan.id = checksum(seal(to_wire(plan)))
        return plan

    @classmethod
    def parse(cls, wire: dict[str, Any]) -> Plan:
        entries = [from_wire(Entry, entry) for entry in wire["entries"]]
        spare = from_wire(Entry, wire["spare"]) if wire.get("spare") else None
        return from_wire(cls, {**wire, "entries": entries, "spare": spare})

    @property
    def is_on_show(self) -> bool:
        """Whether it is there to be looked at, with no end in view."""
        return self.keep or (self.entries[0].display and self.entries[0].seconds is None)

    def is_same_playlist(self, other: Plan) -> bool:
        ours, theirs = ([(it.choice, it.seconds) for it in plan.entries] for plan in (self, other))
        return self.keep and other.keep and ours == theirs


@dataclass
class Prepare:
    """Stores the settings and begins the per-boot steps. `again` repeats the slow ones too."""

    ACTION: ClassVar[str] = "prepare"
    settings: dict[str, Any]
    again: bool


@dataclass
class Play:
    """Plays the plan. The playlist that the board has already just carries on.

    A single run pauses a show, until `EndInterlude`.
    """

    ACTION: ClassVar[str] = "play"
    plan: Plan
    # For a benchmark's run. It also pauses a demo that has no end, and no show replaces it.
    interlude: bool = False
    # For a show. It waits, paused, for any single run to end.
    wait: bool = False


@dataclass
class EndInterlude:
    """Goes back to what was on show, unless another plan has followed the one with this id.

    With no id, it does so after whichever run came last.
    """

    ACTION: ClassVar[str] = "end-interlude"
    plan: str


@dataclass
class Resume:
    """Plays the stored playlist, if there is one."""

    ACTION: ClassVar[str] = "resume"


@dataclass
class InstallHook:
    ACTION: ClassVar[str] = "hook"


@dataclass
class Jump:
    """Without `restart`, a demo that is playing already just gets a new turn."""

    ACTION: ClassVar[str] = "jump"
    index: int
    restart: bool = True


@dataclass
class Stop:
    """Ends the show too. With `only`, the id of a single run, it stops that run alone."""

    ACTION: ClassVar[str] = "stop"
    only: str = ""


Request = Union[Prepare, Play, EndInterlude, Resume, InstallHook, Jump, Stop]


class RequestError(Exception):
    """A request cannot be carried out. It reaches the laptop as a `Failure`."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class DpuTrouble(Exception):
    """Why a Kria on Ubuntu has no DPU to run on. The laptop reads the text, and words it."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"No DPU ({kind}): {detail}")


@dataclass
class Failure:
    request: str  # its id
    kind: FailureKind
    message: str


@dataclass
class Pulse:
    """The report `status`, which changes at every tick."""

    up: float
    # The value, what it counts, and whether it is stale.
    rate: tuple[float, str, bool] | None
    sensors: tuple[float | None, float | None]  # temperature and power
    lines: int  # logged so far
    stages: dict[str, float] = field(default_factory=dict)  # a model's milliseconds a frame
    found: str = ""  # by a model, in its latest frame


@dataclass
class Detail:
    build: str
    boot: str
    done: list[str]  # ids of the latest requests, the failed ones too
    state: PlayerState
    resume: bool
    failed: list[Failure]
    earlier_lines: int  # of the log, from before this plan
    stored: bool  # False while the card refuses the playlist
    paused: tuple[str, ...]  # the playlist of a show that waits for a single run to end
    access: str  # changes when a password is set, or a network service opens or closes
    measuring: bool = False  # a benchmark, or a demo with no picture, has the board
    # The rest describes the plan, if there is one.
    plan: str = ""
    keep: bool = False
    playlist: tuple[str, ...] = ()
    index: int = 0
    demo: str | None = None
    kind: str = "demo"
    began: float | None = None
    source: str = ""
    no_camera: bool = False
    display: str = ""
    restarts: int = 0
    aside: tuple[str, ...] = ()
    hopeless: bool = False
    out_of_reboots: bool = False
    watchdog: bool | None = None  # whether a panic reboots the board; None unless asked for


@dataclass
class RunEnd:
    demo: str
    cause: str  # done, stopped, or a failure: fatal, crashed, exited, hung, no-work, no-frames, ...
    status: int | None = None
    lines: tuple[str, ...] = ()
    seconds: float = 0  # of silence, for a hang
    reboot: bool = False
    summary: str = ""  # the first fatal line, or else the cause
    clip: str = ""  # the path of the clip that it was given
    stages: dict[str, float] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.cause not in ("done", "stopped")


@dataclass
class Reports:
    """All the reports, from one moment. Each is a file of that name in `RAM`."""

    status: Pulse
    detail: Detail
    steps: dict[str, Any]
    outcome: RunEnd | None = None
    fault: RunEnd | None = None


def to_wire(value: Any) -> Any:
    """Returns plain JSON data. A field at its default is left out, as a serial line is slow."""
    if isinstance(value, list):
        return [to_wire(item) for item in value]
    if not is_dataclass(value):
        return value
    changed = (each.name for each in fields(value) if getattr(value, each.name) != _default(each))
    return {name: to_wire(getattr(value, name)) for name in changed}


def _default(of: Field[Any]) -> Any:
    return of.default if of.default_factory is MISSING else of.default_factory()


def from_wire(kind: type[Message], wire: dict[str, Any]) -> Message:
    """Passes over unknown fields, such as those that a later build has stored."""
    assert is_dataclass(kind)
    return kind(**{each.name: wire[each.name] for each in fields(kind) if each.name in wire})


def request_line(name: str, request: Request) -> str:
    # The line end in front closes whatever an interrupted request left in the pipe.
    return "\n" + seal({"id": name, "do": request.ACTION, **to_wire(request)})


def parse_request(wire: dict[str, Any]) -> Request:
    if wire["do"] == Play.ACTION:
        wire = {**wire, "plan": Plan.parse(wire["plan"])}
    for kind in get_args(Request):
        if wire["do"] == kind.ACTION:
            request: Request = from_wire(kind, wire)
            return request
    raise RequestError("unknown-request", f"The agent knows no request '{wire['do']}'.")


def seal(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return f"{zlib.crc32(text.encode()):08x} {text}\n"


def checksum(sealed: str) -> str:
    return sealed[:8]


def unseal(line: str) -> Any:
    """Returns the value, or None if the line was damaged."""
    text = line[9:].rstrip()
    if not text or checksum(line) != f"{zlib.crc32(text.encode(errors='replace')):08x}":
        return None
    return json.loads(text)


@dataclass(frozen=True)
class StoredPlatform:
    """The agent's copy of the platform. It lies on the card, as the agent boots with no laptop.

    A card without the file is one of Avnet's, which the defaults describe.
    """

    model: str = ""
    home: str = HOME
    display_service: str = "xserver-nodm"
    optimize_script: str = f"{HOME}/dpu_sw_optimize/zynqmp/zynqmp_dpu_optimize.sh"
    optimizes_at_boot: bool = False
    dpu_app: str = ""  # what `xmutil` loads, on a board whose DPU is not there from the start
