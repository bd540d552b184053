"""Works out a model's family and scaling, and asks where the evidence leaves several."""

from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import Refused
from assets.core.text import plural
from assets.system import command_line
from demos.agent.tasks.xmodel import Tensor
from demos.inference.families import FAMILIES
from demos.inference.families.anchored import A_CELL
from demos.inference.setup import ModelSetup
from demos.own.ends import Ends, find_ends
from demos.own.labels import read_labels
from demos.own.model import OwnModel
from demos.own.settings import SCALINGS, STOCK_ANCHORS, ModelSettings, Scaling, settings_path

# How far from zero the input's integers reach. A quantizer chooses the fix point so that they
# nearly fill -128 to 127. Outside POSSIBLE, most of the picture would be lost or clipped.
LIKELY, POSSIBLE = (48, 160), (24, 260)
OVERLAP = 0.45
# Anchors that are all below this are counted in cells, as PyTorch's checkpoints keep them.
SMALLEST_ANCHORS = 20
RESIZED = {
    "letterbox": "padded on both sides",
    "corner": "padded right and below",
    "stretch": "stretched",
    "crop": "cropped to its middle",
}
USE_A_SCRIPT = (
    "Compile it with the last convolutions as its outputs, and no decoding inside. "
    "Or decode it in a script of your own: 'dpudeck run infer.py'."
)


class Unsettled(Refused):
    """`choices` are the values that the setting `key` could have, each with its meaning."""

    def __init__(self, model: OwnModel, key: str, reason: str, choices: dict[str, str]) -> None:
        listed = "; ".join(f"--{key} {name} for {words}" for name, words in choices.items())
        own = ", which can also give any mean and deviation" if key == "scaling" else ""
        fix = f"Add one of: {listed}. '{inspect_command(model)} --write' keeps it in a file{own}."
        super().__init__(
            "ambiguous-model", f"The {key} of {model.xmodel.name} is open: {reason}.", fix
        )
        self.key, self.reason, self.choices = key, reason, choices


def inspect_command(model: OwnModel) -> str:
    is_near = model.xmodel.is_relative_to(Path.cwd())
    path = model.xmodel.relative_to(Path.cwd()) if is_near else model.xmodel
    return command_line("dpudeck", "inspect", str(path))


class Conclusion(NamedTuple):
    name: str
    why: str


def _shapes(tensors: tuple[Tensor, ...]) -> str:
    return ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors[:10])


def _classes(count: int) -> str:
    return "1 class" if count == 1 else f"{count} classes"


def choose_family(model: OwnModel, ends: Ends, given: str | None, labels: list[str]) -> Conclusion:
    name, fitting, shapes = model.xmodel.name, ends.families(), _shapes(ends.outputs)
    if not ends.size:
        message = f"{name} does not take one picture, but {_shapes(ends.inputs) or 'nothing'}."
        raise Refused("unknown-family", message, "Feed it from a script: 'dpudeck run infer.py'.")
    if not fitting:
        message = f"The outputs of {name} ({shapes}) are of no family that dpudeck decodes."
        raise Refused("unknown-family", message, USE_A_SCRIPT)
    if given and given not in fitting:
        message = f"The outputs of {name} ({shapes}) are not those of {given}."
        raise Refused("wrong-family", message, f"They could be those of: {', '.join(fitting)}.")
    why = "as was given" if given else f"no other has outputs of {shapes}"
    fitting = {given: fitting[given]} if given else fitting
    # A mask of one channel names one class, and leaves the rest unnamed.
    is_mask = "segmentation" in fitting and ends.shapes[0][-1] == len(labels) == 1
    if labels and not is_mask:
        counted = {family: count for family, count in fitting.items() if count == len(labels)}
        if not counted:
            raise _miscounted(name, fitting, labels)
        if counted != fitting:
            fitting, why = (
                counted,
                f"only it has outputs of {shapes} for {_classes(len(labels))}",
            )
    names = " ".join(tensor.name for tensor in (*ends.inputs, *ends.outputs)).lower()
    named = [family for family in fitting if (sign := FAMILIES[family].sign) and sign in names]
    if named and len(fitting) > 1:
        return Conclusion(named[0], f"it has outputs of {shapes}, and its tensors are named so")
    if len(fitting) > 1:
        choices = {it: f"{FAMILIES[it].title}, {_classes(count)}" for it, count in fitting.items()}
        raise Unsettled(model, "family", f"several have outputs of {shapes}", choices)
    return Conclusion(next(iter(fitting)), why)


def _miscounted(name: str, fitting: dict[str, int], labels: list[str]) -> Refused:
    has = " or ".join(f"{_classes(count)} as {family}" for family, count in fitting.items())
    message = f"The file gives {plural(len(labels), 'label')}, and {name} has {has}."
    fix = "Give the names that it was trained with, one for each class."
    if len(labels) - 1 in fitting.values():
        fix = f"If the first, '{labels[0][:40]}', is a title or a background class, delete it."
    return Refused("bad-labels", message, fix)


def _reaches(scaling: Scaling, fix_point: int | None, span: tuple[int, int]) -> bool:
    """Returns whether pixels so scaled give integers of that size. Floats hold any."""
    if fix_point is None:
        return True
    pairs = zip(scaling.mean * 3, scaling.deviation * 3, strict=False)
    peak = max(abs(pixel - mean) / deviation for mean, deviation in pairs for pixel in (0, 255))
    return bool(abs(fix_point) < 100 and span[0] <= peak * 2.0**fix_point <= span[1])


def _scaling(settings: ModelSettings) -> Scaling:
    if settings.scaling:
        return SCALINGS[settings.scaling]
    mean, deviation = settings.mean or (0,), settings.deviation or (1,)
    return Scaling(f"less {list(mean)}, over {list(deviation)}", "rgb", mean, deviation)


def choose_scaling(model: OwnModel, ends: Ends, family: str, settings: ModelSettings) -> Conclusion:
    """The answer has no name if the settings give a mean and a deviation."""
    fix_point, channels = ends.inputs[0].fix_point, ends.inputs[0].shape[-1]
    its = "a float input" if fix_point is None else f"fix point {fix_point}"
    known = {name: it for name, it in SCALINGS.items() if len(it.mean) <= channels}
    possible = {name: it for name, it in known.items() if _reaches(it, fix_point, POSSIBLE)}
    own = f"Set 'mean' and 'deviation' in {settings_path(model.xmodel)}, for pixels of 0 to 255."
    fix = f"Choose {' or '.join(possible)}. Or: {own}" if possible else own
    if settings.scaling or settings.mean or settings.deviation:
        scaling = _scaling(settings)
        if {len(scaling.mean), len(scaling.deviation)} - {1, channels}:
            message = f"That scaling is not for an input of {plural(channels, 'channel')}."
            raise Refused("wrong-scaling", message, fix)
        if not _reaches(scaling, fix_point, POSSIBLE):
            message = f"{model.xmodel.name} has {its}, which cannot hold pixels of {scaling.words}."
            raise Refused("wrong-scaling", message, fix)
        return Conclusion(settings.scaling or "", "as was given")
    usual = [name for name in FAMILIES[family].scalings or known if name in known]
    likely = [name for name in usual if _reaches(known[name], fix_point, LIKELY)]
    if len(likely) == 1:
        return Conclusion(likely[0], f"no other that is usual for {family} suits {its}")
    if not possible:
        raise Refused("wrong-scaling", f"No usual scaling suits {its} of {model.xmodel.name}.", fix)
    first = sorted(possible.items(), key=lambda pair: pair[0] not in likely)
    choices = {
        name: f"{it.words}, {it.colours.upper() if channels > 1 else 'grey'}" for name, it in first
    }
    reason = f"several suit {its}" if likely else f"none that is usual for {family} suits {its}"
    raise Unsettled(model, "scaling", reason, choices)


def _anchors(model: OwnModel, ends: Ends, settings: ModelSettings) -> list[list[float]]:
    given, grids = settings.anchors or (), len(ends.outputs)
    rows = (STOCK_ANCHORS[given],) if isinstance(given, str) else given
    flat = [number for row in rows for number in (row if isinstance(row, tuple) else (row,))]
    fix = f"Set 'anchors' in {settings_path(model.xmodel)}, in pixels, as the training has them."
    if len(flat) != 2 * A_CELL * grids:
        message = f"{model.xmodel.name} needs {A_CELL * grids} anchors, and has {len(flat) / 2:g}."
        raise Refused("wrong-anchors", message, fix)
    if max(flat) < SMALLEST_ANCHORS:
        message = "The anchors are so small that they seem to be counted in cells."
        raise Refused("wrong-anchors", message, f"Multiply each grid's by its stride. {fix}")
    return sorted((flat[at : at + 2 * A_CELL] for at in range(0, len(flat), 2 * A_CELL)), key=sum)


class Settled(Struct, frozen=True):
    # With every default filled in.
    settings: ModelSettings
    setup: ModelSetup
    # Empty unless the anchors are only assumed.
    warning: str

    def __str__(self) -> str:
        setup = self.setup
        taken = f"{setup.colours.upper()}, " if len(setup.mean) > 1 else "grey, "
        taken += f"{_scaling(self.settings).words}, {RESIZED[setup.resize]}"
        return f"{setup.family} with {_classes(len(setup.labels))}. Its input is {taken}"


def settle(model: OwnModel, settings: ModelSettings) -> Settled:
    """Raises `Unsettled` for the first thing that is still open."""
    ends = find_ends(model.subgraphs)
    labels = read_labels(Path(settings.labels)) if settings.labels else []
    name = choose_family(model, ends, settings.family, labels).name
    scaled = choose_scaling(model, ends, name, settings).name
    family, classes, warning = FAMILIES[name], ends.families()[name], ""
    settings = replace(settings, family=name, scaling=scaled or None)
    scaling, channels = _scaling(settings), ends.inputs[0].shape[-1]
    defaults: dict[str, Any] = {
        "colours": scaling.colours,
        "resize": family.resize,
        "threshold": family.threshold,
        "overlap": OVERLAP if len(ends.outputs) > 1 else None,
        "anchors": (family.anchors or {}).get(len(ends.outputs)),
    }
    if defaults["anchors"] and not settings.anchors:
        warning = (
            f"Taking the stock anchors of {defaults['anchors']}. For v4, v7, or a training that "
            f"found its own, set them: '{inspect_command(model)} --write'."
        )
    chosen = {key: getattr(settings, key) or value for key, value in defaults.items()}
    settings = replace(settings, **chosen)
    if settings.resize == "crop" and name != "classifier":
        message = "Only a classifier's picture can be cropped."
        raise Refused("bad-file", message, f"Change 'resize' in {settings_path(model.xmodel)}.")
    labels = labels or [f"class {number}" for number in range(classes)]
    setup = ModelSetup(
        family=name,
        labels=["background", *labels][-classes:],
        colours=chosen["colours"],
        mean=list(scaling.mean * channels)[:channels],
        deviation=list(scaling.deviation * channels)[:channels],
        resize=chosen["resize"],
        anchors=[] if family.anchors is None else _anchors(model, ends, settings),
        threshold=chosen["threshold"],
        overlap=chosen["overlap"] or OVERLAP,
        whole_graph=ends.whole_graph,
        scored=[list(shape) for shape in ends.scored],
    )
    return Settled(settings, setup, warning)


async def settle_by_asking(
    model: OwnModel, settings: ModelSettings, asker: Asker, answers: dict[str, str]
) -> Settled:
    """`answers` are used before the user is asked, and gain what the user says."""
    while True:
        try:
            return settle(model, settings)
        except Unsettled as question:
            key, choices = question.key, question.choices
            if answers.get(key) not in choices:
                options = [f"{name}: {words}" for name, words in choices.items()]
                if (
                    chosen := await asker.choose(f"{question.message} Which is it?", options)
                ) is None:
                    raise
                answers[key] = list(choices)[chosen]
            settings = replace(settings, **{key: answers[key]})
