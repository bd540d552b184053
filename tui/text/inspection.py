"""What `inspect` has found, as rows of a heading and its text."""

from assets.core.text import plural
from demos.own.fit import how_to_recompile
from dpudeck.inspect_model import InspectResult, TensorFacts

LONGEST_NAME = 36
SPLIT = (
    "They split the model, and slow it. The usual causes are SiLU, a LeakyReLU whose slope is "
    "not 26/256, chunk, attention, and box decoding left inside."
)


def _tensor(tensor: TensorFacts) -> str:
    kind = "float" if tensor.fix_point is None else f"fix point {tensor.fix_point}"
    # The quantizer's names are long, and differ at the end.
    name = tensor.name if len(tensor.name) <= LONGEST_NAME else f"…{tensor.name[-LONGEST_NAME:]}"
    return f"{'x'.join(map(str, tensor.shape))}, {kind}: {name}"


def inspection_rows(found: InspectResult) -> list[tuple[str, str]]:
    boards = ", ".join(found.boards) or "no board that dpudeck knows"
    parts = plural(found.dpu_subgraphs, "DPU subgraph")
    if found.cpu_operators:
        parts += f". On the CPU: {', '.join(found.cpu_operators)}."
    if found.dpu_subgraphs > 1:
        parts += f" {SPLIT}"
    if found.graph_runner:
        parts += " It runs through GraphRunner."
    rows = [
        ("Model", f"{found.model}, build {found.build}"),
        ("Made for", f"{found.fingerprint}: {boards}"),
        ("Parts", parts),
        *(("" if n else "Input", _tensor(each)) for n, each in enumerate(found.inputs)),
        *(("" if n else "Output", _tensor(each)) for n, each in enumerate(found.outputs)),
    ]
    for key, why in found.why.items():
        name = getattr(found, key) or "open"
        rows.append((key.title(), f"{name}: {why}."))
    rows += [("", f"· {name}: {words}") for name, words in found.choices.items()]
    rows += [("Next", found.fix)] if found.fix else []
    rows += [("Runs as", f"{found.summary}.")] if found.summary else []
    board = found.board + (" (SIMULATED)" if found.simulated else "")
    if found.misfit:
        rows.append(("Fits", f"Not {board}. It was {', and '.join(found.misfit.differences)}."))
        rows.append(("", how_to_recompile(found.misfit)))
    elif found.fits:
        rows.append(("Fits", f"Yes, {board}: the fingerprints are the same."))
    elif found.board:
        rows.append(("Fits", f"I could not tell: the model or {board} gives no fingerprint."))
    return rows + ([("Saved", str(found.path))] if found.path else [])
