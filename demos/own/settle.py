"""Settles all that the runner must know of a model, and asks about what is open."""

from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from assets.core.asking import Asker
from assets.core.errors import Refused
from demos.inference.families import FAMILIES
from demos.inference.families.anchored import A_CELL
from demos.inference.setup import OVERLAP, ModelSetup
from demos.own.ends import Ends, find_ends
from demos.own.guess import Unsettled, choose_family, choose_scaling, count_classes
from demos.own.labels import read_labels
from demos.own.model import OwnModel
from demos.own.settings import STOCK_ANCHORS, ModelSettings, settings_path

# Anchors that are all below this are counted in cells, as PyTorch's checkpoints keep them.
SMALLEST_ANCHORS = 20
RESIZED = {
    "letterbox": "padded on both sides",
    "corner": "padded right and below",
    "stretch": "stretched",
    "crop": "cropped to its middle",
}


class Assessment(Struct):
    """What could be settled. It has either a `setup`, or the `obstacle` to one."""

    ends: Ends
    # What the user gave, with the family and the scaling once they are known.
    settings: ModelSettings
    # For the other settings, which follow from those two.
    defaults: dict[str, Any] = {}
    # The reasons for the family and the scaling.
    why: dict[str, str] = {}
    classes: int | None = None
    # What has only been assumed.
    warnings: list[str] = []
    setup: ModelSetup | None = None
    obstacle: Refused | None = None

    @property
    def summary(self) -> str:
        if not (setup := self.setup):
            return ""
        colours = setup.colours.upper() if len(setup.mean) > 1 else "grey"
        taken = f"{colours}, {self.settings.chosen_scaling.words}, {RESIZED[setup.resize]}"
        return f"{setup.family} with {count_classes(len(setup.labels))}. Its input is {taken}"


def assess(model: OwnModel, settings: ModelSettings) -> Assessment:
    found = Assessment(find_ends(model.subgraphs), settings)
    labels = read_labels(Path(settings.labels)) if settings.labels else []
    try:
        family = _settle_family(found, model, labels)
        scaling, found.why["scaling"] = choose_scaling(model, found.ends, family, settings)
        found.settings = replace(found.settings, scaling=scaling or None)
        found.defaults["colours"] = found.settings.chosen_scaling.colours
        found.setup = _setup(found, model, family, labels)
    except Refused as obstacle:
        found.obstacle = obstacle
    return found


async def assess_by_asking(
    model: OwnModel, settings: ModelSettings, asker: Asker, answers: dict[str, str]
) -> Assessment:
    """`answers` are used before the user is asked, and gain what the user says."""
    while isinstance(question := (found := assess(model, settings)).obstacle, Unsettled):
        key, choices = question.key, question.choices
        if answers.get(key) not in choices:
            options = [f"{name}: {words}" for name, words in choices.items()]
            chosen = await asker.choose(f"{question.message} Which is it?", options)
            if chosen is None:
                break
            answers[key] = list(choices)[chosen]
        settings = replace(settings, **{key: answers[key]})
    return found


def _settle_family(found: Assessment, model: OwnModel, labels: list[str]) -> str:
    ends, given = found.ends, found.settings
    name, found.why["family"] = choose_family(model, ends, given.family, labels)
    family, grids = FAMILIES[name], len(ends.outputs)
    found.settings, found.classes = replace(given, family=name), ends.families()[name]
    found.defaults |= {"resize": family.resize, "threshold": family.threshold}
    if grids > 1:
        found.defaults["overlap"] = OVERLAP
    elif not (given.family or labels or ends.scored or ends.closing):
        found.warnings.append(
            f"It is taken for {family.title} by its shape alone, which an embedding, a depth or "
            "a heat map may share. --labels or --family confirms it."
        )
    if stock := (family.anchors or {}).get(grids):
        found.defaults["anchors"] = stock
        if not given.anchors:
            found.warnings.append(
                f"Taking the stock anchors of {stock}. v4, v7 and many trainings have their own: "
                f"set 'anchors' in {settings_path(model.xmodel).name}, which 'dpudeck inspect "
                "MODEL --write' makes."
            )
    return name


def _setup(found: Assessment, model: OwnModel, family: str, labels: list[str]) -> ModelSetup:
    ends, classes = found.ends, found.classes or 0
    chosen = {key: getattr(found.settings, key) or value for key, value in found.defaults.items()}
    if chosen["resize"] == "crop" and family != "classifier":
        message = "Only a classifier's picture can be cropped."
        raise Refused("bad-file", message, f"Change 'resize' in {settings_path(model.xmodel)}.")
    scaling, channels = found.settings.chosen_scaling, ends.inputs[0].shape[-1]
    labels = labels or [f"class {number}" for number in range(classes)]
    return ModelSetup(
        family=family,
        # A mask's one label leaves the rest of the picture unnamed.
        labels=["background", *labels][-classes:],
        colours=chosen["colours"],
        mean=list(scaling.mean * channels)[:channels],
        deviation=list(scaling.deviation * channels)[:channels],
        resize=chosen["resize"],
        anchors=_anchors(found, model) if FAMILIES[family].anchors else [],
        threshold=chosen["threshold"],
        overlap=chosen.get("overlap", OVERLAP),
        whole_graph=ends.whole_graph,
        scored=[list(shape) for shape in ends.scored],
        is_multi_label=ends.closing == "sigmoid",
    )


def _anchors(found: Assessment, model: OwnModel) -> list[list[float]]:
    given = found.settings.anchors or found.defaults.get("anchors", ())
    grids = len(found.ends.outputs)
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
