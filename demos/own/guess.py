"""Tells a model's family and scaling from its tensors, where they leave only one."""

from typing import NamedTuple

from assets.core.errors import Refused
from assets.core.text import plural
from demos.agent.tasks.xmodel import Tensor
from demos.inference.families import FAMILIES
from demos.own.ends import Ends
from demos.own.model import OwnModel
from demos.own.settings import SCALINGS, ModelSettings, Scaling, settings_path

# How far from zero the input's integers reach. A quantizer chooses the fix point so that they
# nearly fill -128 to 127. Outside POSSIBLE, most of the picture would be lost or clipped.
LIKELY, POSSIBLE = (48, 160), (24, 260)
USE_A_SCRIPT = (
    "Compile it with the last convolutions as its outputs, and no decoding inside. "
    "Or decode it in a script of your own: 'dpudeck run infer.py'."
)


class Unsettled(Refused):
    """`choices` are the values that the setting `key` could have, each with its meaning."""

    def __init__(self, model: OwnModel, key: str, reason: str, choices: dict[str, str]) -> None:
        listed = "; ".join(f"--{key} {name} for {words}" for name, words in choices.items())
        own = ", which can also give any mean and deviation" if key == "scaling" else ""
        fix = f"Add one of: {listed}. 'dpudeck inspect MODEL --write' keeps it in a file{own}."
        super().__init__(
            "ambiguous-model", f"The {key} of {model.xmodel.name} is open: {reason}.", fix
        )
        self.key, self.reason, self.choices = key, reason, choices


class Conclusion(NamedTuple):
    name: str
    why: str


def _shapes(tensors: tuple[Tensor, ...]) -> str:
    return ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors[:10])


def count_classes(count: int) -> str:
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
    names = " ".join(tensor.name for tensor in (*ends.inputs, *ends.outputs)).lower()
    named = [family for family in fitting if (sign := FAMILIES[family].sign) and sign in names]
    if named and len(fitting) > 1:
        fitting = {named[0]: fitting[named[0]]}
        why = f"it has outputs of {shapes}, and its tensors are named so"
    # A mask of one channel names one class, and leaves the rest unnamed.
    is_mask = "segmentation" in fitting and ends.shapes[0][-1] == len(labels) == 1
    if labels and not is_mask:
        counted = {family: count for family, count in fitting.items() if count == len(labels)}
        if not counted:
            raise _miscounted(name, fitting, labels)
        if counted != fitting:
            fitting = counted
            why = f"only it has outputs of {shapes} for {count_classes(len(labels))}"
    if len(fitting) > 1:
        choices = {
            it: f"{FAMILIES[it].title}, {count_classes(count)}" for it, count in fitting.items()
        }
        raise Unsettled(model, "family", f"several have outputs of {shapes}", choices)
    return Conclusion(next(iter(fitting)), why)


def _miscounted(name: str, fitting: dict[str, int], labels: list[str]) -> Refused:
    has = " or ".join(f"{count_classes(count)} as {family}" for family, count in fitting.items())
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


def choose_scaling(model: OwnModel, ends: Ends, family: str, settings: ModelSettings) -> Conclusion:
    """The answer has no name if the settings give a mean and a deviation."""
    fix_point, channels = ends.inputs[0].fix_point, ends.inputs[0].shape[-1]
    its = "a float input" if fix_point is None else f"fix point {fix_point}"
    known = {name: it for name, it in SCALINGS.items() if len(it.mean) <= channels}
    possible = {name: it for name, it in known.items() if _reaches(it, fix_point, POSSIBLE)}
    own = (
        f"Set 'mean' and 'deviation' in {settings_path(model.xmodel)}: PyTorch's figures times 255."
    )
    fix = f"Choose {' or '.join(possible)}. Or: {own}" if possible else own
    if settings.scaling or settings.mean or settings.deviation:
        scaling = settings.chosen_scaling
        if {len(scaling.mean), len(scaling.deviation)} - {1, channels}:
            message = f"That scaling is not for an input of {plural(channels, 'channel')}."
            raise Refused("wrong-scaling", message, fix)
        if not _reaches(scaling, fix_point, POSSIBLE):
            message = f"{model.xmodel.name} has {its}, which cannot hold pixels of {scaling.words}."
            raise Refused("wrong-scaling", message, fix)
        if channels > 1 and not (settings.scaling or settings.colours):
            message = "'mean' and 'deviation' do not say in which order the colours come."
            fix = f'Add colours = "rgb" or "bgr" to {settings_path(model.xmodel)}.'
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
