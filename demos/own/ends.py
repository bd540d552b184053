"""Which tensors the runner fills and reads, and what the CPU does between them."""

from collections.abc import Sequence

from msgspec import Struct

from demos.agent.tasks.xmodel import MOVES, Subgraph, Tensor
from demos.inference.families import FAMILIES
from demos.inference.heads import Shape, Size

SCORING = {"softmax", "sigmoid", "hard-sigmoid"}
# After the DPU, decoding makes these needless.
LEFT_OUT = {*MOVES, "const", "softmax", "sigmoid"}
# Each gets a label, and a damaged file may claim billions.
MOST_CLASSES = 200_000


class Ends(Struct, frozen=True):
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    # Whether they are the whole graph's, and not those of its one DPU subgraph.
    whole_graph: bool
    # The softmax or sigmoid that the CPU would apply to them, and that decoding does instead.
    closing: str = ""

    @property
    def size(self) -> Size | None:
        """None unless the model takes one picture, in colour or grey."""
        match [tensor.shape for tensor in self.inputs]:
            case [(_, height, width, 1 | 3)] if height and width:
                return width, height
        return None

    @property
    def shapes(self) -> list[Shape]:
        return [tensor.shape[1:] for tensor in self.outputs]

    @property
    def scored(self) -> list[Shape]:
        return [each.shape[1:] for each in self.outputs if SCORING.intersection(each.made_by)]

    def families(self) -> dict[str, int]:
        """Returns those that have such outputs, with the number of classes that each then has."""
        # An argmax has made the scores into class numbers, which no family decodes.
        is_raw = all(each.shape and all(each.shape) for each in self.outputs) and not any(
            "argmax" in each.made_by for each in self.outputs
        )
        if not (self.size and is_raw):
            return {}
        counts = {name: it.classes(self.shapes, self.size) for name, it in FAMILIES.items()}
        return {name: count for name, count in counts.items() if 0 < count <= MOST_CLASSES}


def find_ends(subgraphs: Sequence[Subgraph]) -> Ends:
    """Prefers the DPU's own, as GraphRunner is slower and some images lack it."""
    inputs = tuple(it for each in subgraphs if each.device == "USER" for it in each.outputs)
    outputs = tuple(it for each in subgraphs for it in each.outputs if not it.is_used)
    whole = Ends(inputs, outputs, whole_graph=True)
    dpu, *others = (each for each in subgraphs if each.device == "DPU")
    on_cpu = (each for each in subgraphs if each.device not in ("DPU", "USER"))
    work = {kind.removesuffix("-fix") for each in on_cpu for kind in each.operator_types}
    if others or work - LEFT_OUT or set(dpu.inputs) != set(inputs):
        return whole
    direct = Ends(inputs, dpu.outputs, whole_graph=False, closing=max(work & SCORING, default=""))
    return whole if whole.families() and not direct.families() else direct
