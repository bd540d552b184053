"""Adds a deep-learning processor's padding to a tensor, or strips it: `pad` and `unpad`."""

from pathlib import Path

from assets.core.asking import Asker
from assets.core.errors import Misuse, Refused
from assets.core.events import CancelFlag, Emit
from assets.core.running import stoppable
from dpudeck.verb import Request, Result, confirm_replacing
from toolbox.tensors.layout import RAW, parse_layout


class TensorRequest(Request, frozen=True):
    """`kind` is the values' type. `column_major` is the order of a flat tensor to be padded."""

    file: Path
    output: Path
    shape: str
    threads: int
    pad: bool = False
    frames: int = 1
    kind: str | None = None
    column_major: bool = False


class TensorResult(Result, frozen=True):
    path: Path
    shape: tuple[int, ...]
    values: int
    type: str
    notes: list[str]

    @property
    def summary(self) -> str:
        shape = f" as {'x'.join(map(str, self.shape))}" if len(self.shape) > 1 else ""
        return f"Wrote {self.values} {self.type} values{shape} to {self.path}."


async def convert_tensor(request: TensorRequest, emit: Emit, asker: Asker) -> TensorResult:
    layout = parse_layout(request.shape, request.threads, request.frames)
    source, target = request.file, request.output
    if target.suffix.lower() not in (".npy", ".csv", *RAW):
        message = f"Cannot tell the format of {target}."
        raise Misuse("unknown-format", message, "End the name in .npy, .csv or .bin.")
    if source.exists() and target.exists() and source.samefile(target):
        message = f"{target} is the input, which would be lost."
        raise Refused("same-file", message, "Choose another name for the result.")
    await confirm_replacing(target, asker)

    def convert(cancel: CancelFlag) -> TensorResult:
        # NumPy is slow to load.
        from toolbox.tensors import arrays

        values, shaped = arrays.read_values(
            source, request.kind, layout.values(padded=not request.pad), cancel
        )
        if request.pad:
            tensor, notes = arrays.as_tensor(source, values, shaped, layout, request.column_major)
            result = arrays.pad(tensor, layout)
        else:
            arrays.check_vector(source, values, shaped, layout)
            result, notes = arrays.unpad(values, layout), []
        if layout.caveat:
            notes.insert(0, layout.caveat)
        arrays.write_values(target, result, cancel)
        return TensorResult(target, result.shape, result.size, result.dtype.name, notes)

    return await stoppable(convert)
