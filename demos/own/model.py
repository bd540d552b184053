"""The user's own compiled model: read and checked here, before anything goes to a board."""

import os
from pathlib import Path

from msgspec import Struct

from assets.core.errors import Misuse, Refused
from assets.core.text import decode_text, plural, size
from assets.files.store import unreadable
from demos.agent.tasks.inventory import MODEL_TYPE
from demos.agent.tasks.xmodel import Damaged, Subgraph, read_subgraphs
from demos.own.files import (
    Upload,
    files_ending,
    folder_for,
    full_path,
    made_file,
    read_file,
    safe_name,
)

# No protocol buffer can be larger.
LARGEST_XMODEL = 2**31 - 1
LARGEST_PROTOTXT = 1_000_000
# The compiler ends nearly every model with a CPU subgraph that only changes the numbers' type.
CONVERSIONS = {"fix2float", "float2fix"}
LFS_POINTER = b"version https://git-lfs"
COMPILE = "Give the .xmodel that vai_c_xir or vai_c_tensorflow wrote"


class OwnModel(Struct, frozen=True):
    # Safe in a command and in a path on the board.
    name: str
    xmodel: Path
    subgraphs: tuple[Subgraph, ...]
    # NAME/NAME.xmodel, which is how the Library finds a model, and then any prototxts.
    upload: Upload
    # The Library's settings for the model, by the file's name on the board.
    prototxts: tuple[tuple[str, str], ...] = ()

    @property
    def path_on_board(self) -> str:
        return f"{self.upload.folder}/{self.upload.files[0].name}"

    @property
    def fingerprint(self) -> int:
        return next(each.fingerprint for each in self.subgraphs if each.device == "DPU")

    @property
    def operations(self) -> list[tuple[int, int]]:
        """Of each DPU subgraph, by the number that `xdputil` gives it."""
        return [(n, it.operations) for n, it in enumerate(self.subgraphs) if it.device == "DPU"]

    @property
    def cpu_operators(self) -> list[str]:
        on_cpu = (each for each in self.subgraphs if each.device not in ("DPU", "USER"))
        kinds = (kind for each in on_cpu for kind in each.operator_types or ["unknown"])
        return [kind for kind in dict.fromkeys(kinds) if kind not in (*CONVERSIONS, "const")]

    @property
    def prototxt(self) -> str | None:
        return dict(self.prototxts).get(f"{self.name}.prototxt")

    @property
    def model_type(self) -> str:
        found = MODEL_TYPE.search(self.prototxt or "")
        return found[1] if found else ""

    @property
    def total_operations(self) -> int:
        return sum(count for _, count in self.operations)

    @property
    def largest_part(self) -> tuple[int, int]:
        """The number and the operations of the subgraph that `xdputil` is asked to time."""
        return max(self.operations, key=lambda part: part[1])

    @property
    def is_one_job(self) -> bool:
        """Whether the DPU does a whole frame in one job, even with the Library around it."""
        return len(self.operations) == 1 and "avg_pool_param" not in (self.prototxt or "")

    @property
    def caveat(self) -> str:
        """Says what `xdputil` leaves out. Empty if it times the whole model."""
        has, timed = [], "the DPU subgraph"
        if len(self.operations) > 1:
            has.append(plural(len(self.operations), "DPU subgraph"))
            timed = "the largest DPU subgraph"
            if self.total_operations:
                share = min(self.largest_part[1] / self.total_operations, 0.999)
                timed += f" ({share:.1%} of the DPU's work)"
        if self.cpu_operators:
            has.append(f"CPU parts ({', '.join(self.cpu_operators[:6])})")
        if not has:
            return ""
        return (
            f"{self.name} has {' and '.join(has)}. xdputil times only {timed}, "
            "so this is not the model's FPS, which may be much lower."
        )


def is_path(word: str) -> bool:
    """Returns whether a word can only mean a file or a folder, and not a demo or its model."""
    has_ending = word.lower().endswith((".xmodel", ".py"))
    return has_ending or word.startswith((".", "~")) or Path(word).name != word


def read_model(given: str | Path, *, for_library: bool = False) -> OwnModel:
    """Reads an xmodel, or the one in a folder. For the Library, any prototxt beside it too."""
    path = full_path(given)
    if not os.path.exists(path):
        fix = "Give a compiled .xmodel, or the folder that holds it."
        raise Misuse("no-such-file", f"There is no {given}.", fix)
    try:
        xmodel = _only_xmodel(path) if path.is_dir() else path
        subgraphs = _subgraphs(xmodel)
        name = safe_name(xmodel.stem)
        prototxts = _prototxts(xmodel, name, whole_folder=path.is_dir()) if for_library else ()
    except OSError as error:
        raise unreadable(error.filename or path, error) from error
    if not any(each.device == "DPU" for each in subgraphs):
        message = f"{xmodel.name} has no part for a DPU: it is not compiled, or no layer suits one."
        raise Refused("not-compiled", message, f"{COMPILE}, not the quantized one that it read.")
    files = (
        read_file(f"{name}/{name}.xmodel", xmodel),
        *(made_file(f"{name}/{file}", text.encode()) for file, text in prototxts),
    )
    return OwnModel(name, xmodel, tuple(subgraphs), Upload(folder_for(xmodel), files), prototxts)


def _only_xmodel(folder: Path) -> Path:
    # The compiler also leaves NAME_org.xmodel, which is its input.
    found = [path for path in files_ending(folder, ".xmodel") if not path.stem.endswith("_org")]
    found = [path for path in found if path.stem == folder.name] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise Refused("not-a-model", f"{folder} holds no .xmodel.", f"{COMPILE}.")
    names = ", ".join(path.name for path in found[:5])
    raise Refused("not-a-model", f"{folder} holds several models: {names}.", "Give one of them.")


def _subgraphs(xmodel: Path) -> list[Subgraph]:
    if not xmodel.is_file():
        reason = "it is not an ordinary file"
    elif (length := xmodel.stat().st_size) > LARGEST_XMODEL:
        reason = f"it is {size(length)}, and an xmodel holds {size(LARGEST_XMODEL)} at most"
    else:
        try:
            return read_subgraphs(str(xmodel))
        except Damaged as damage:
            reason = str(damage)
        with xmodel.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                message = f"{xmodel.name} is only Git LFS's pointer to a file."
                raise Refused("not-a-model", message, "Run 'git lfs pull'.")
    if xmodel.suffix.lower() != ".xmodel":
        message = f"{xmodel.name} is not an xmodel, nor a Python script."
        raise Refused("not-a-model", message, f"Quantize and compile a model first. {COMPILE}.")
    message = f"{xmodel.name} is damaged, or is not an xmodel: {reason}."
    raise Refused("not-a-model", message, f"{COMPILE}. Copy or unpack it again if need be.")


def _prototxts(xmodel: Path, name: str, whole_folder: bool) -> tuple[tuple[str, str], ...]:
    """Returns NAME.prototxt and NAME_officialcfg.prototxt, which the Library looks for."""
    files = files_ending(xmodel.parent, ".prototxt")
    found = {}
    for ending in ("", "_officialcfg"):
        for path in files:
            if path.stem.lower() == f"{xmodel.stem}{ending}".lower():
                found[f"{name}{ending}.prototxt"] = path
    if whole_folder and len(files) == 1 and not found:
        found[f"{name}.prototxt"] = files[0]
    for path in found.values():
        if path.stat().st_size > LARGEST_PROTOTXT:
            message = f"{path.name} is {size(path.stat().st_size)}, too large for a prototxt."
            raise Refused("not-a-model", message, "Use the Library's settings for the model.")
    # The board's parser stops at a byte-order mark.
    return tuple((key, decode_text(path.read_bytes())) for key, path in found.items())
