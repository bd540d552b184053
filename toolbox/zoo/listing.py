"""The list of models: where it comes from, and choosing from it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from assets.core.errors import Cancelled, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Step, ignore
from assets.core.text import suggestion
from assets.files.paths import cache_dir
from toolbox.clone import VITIS_AI, Clone
from toolbox.zoo.model import Recipes, ZooModel, parse_gops, read_model

MODEL_LIST = "models/AI-Model-Zoo/model-list"
CONTAINER_FILES = "setup/docker"


class Zoo(NamedTuple):
    folder: Path
    models: list[ZooModel]

    def find(self, word: str) -> ZooModel:
        if name := named(word, {model.name: model.networks for model in self.models}):
            return next(model for model in self.models if model.name == name)
        known = [name for model in self.models for name in (model.name, *model.networks)]
        fix = f"{suggestion(word, known)}'dpudeck zoo list' shows them all."
        raise Misuse("unknown-model", f"The zoo has no model '{word}'.", fix)

    def choose(self, words: Iterable[str]) -> list[ZooModel]:
        """Returns the models to build, each once. One that cannot be built is refused."""
        chosen = {model.name: model for model in map(self.find, words)}
        if barred := [model for model in chosen.values() if not model.build]:
            reasons = " ".join(f"{m.name} cannot be built: {m.why_not}." for m in barred)
            fix = "'dpudeck zoo list --buildable' shows the models that can."
            raise Refused("not-buildable", reasons, fix)
        return list(chosen.values())

    def matching(
        self, words: Iterable[str], task: str, framework: str, max_gops: str, buildable: bool
    ) -> list[ZooModel]:
        """Filters by parts of `words` and `task`. A model of unknown cost passes no cost limit."""
        frameworks = sorted({model.framework for model in self.models})
        framework = framework.strip().lower()
        if framework and framework not in frameworks:
            fix = f"{suggestion(framework, frameworks)}The frameworks are {', '.join(frameworks)}."
            raise Misuse("unknown-framework", f"No model is in '{framework}'.", fix)
        limit = parse_gops(max_gops)
        if max_gops.strip() and limit is None:
            fix = "Give operations per frame, such as 5 or 5G (both 5 GOP), or 800M."
            raise Misuse("bad-cost", f"'{max_gops}' is not a cost.", fix)
        parts = [word.lower() for word in words]

        def passes(model: ZooModel) -> bool:
            text = " ".join((model.name, model.task, model.description, *model.networks)).lower()
            return (
                all(part in text for part in parts)
                and task.strip().lower() in model.task
                and framework in ("", model.framework)
                and (limit is None or (model.gops is not None and model.gops <= limit))
                and not (buildable and model.why_not)
            )

        return list(filter(passes, self.models))

    def terms(self) -> str:
        """Returns where to read the container's licence terms."""
        for folder in (self.folder, *self.folder.parents[:3]):
            if found := sorted(folder.glob(f"{CONTAINER_FILES}/*/PROMPT*")):
                return str(found[0])
        return f"{VITIS_AI}/tree/2.0/{CONTAINER_FILES} (PROMPT.txt)"


def named(word: str, models: Mapping[str, Sequence[str]]) -> str | None:
    """Finds a model by its name, by one of its xmodels, or by a start that only one name has."""
    wanted = word.strip().rstrip("/").lower()
    found = (
        [name for name in models if name.lower() == wanted]
        or [name for name in models if wanted in map(str.lower, models[name])]
        or [name for name in models if wanted and name.lower().startswith(wanted)]
    )
    if len(found) > 1:
        names = ", ".join(found[:5])
        if len(found) > 5:
            names += " and more"
        message = f"'{word}' could be {len(found)} models: {names}."
        raise Misuse("ambiguous-model", message, "Give more of the name.")
    return found[0] if found else None


def own_clone() -> Clone:
    # The branch, because the v2.0 tag has broken entries and no licence text.
    return Clone(VITIS_AI, cache_dir() / "zoo" / "Vitis-AI", "2.0", (MODEL_LIST, CONTAINER_FILES))


def open_zoo(repo: Path | None, emit: Emit, cancel: CancelFlag) -> Zoo:
    """Reads the list of models from `repo`, or else from a small clone in the cache."""
    if repo is None:
        clone = own_clone()
        if not clone.present:
            emit(Step("Model list", "running", f"cloning from {clone.url}"))
            clone.fetch(ignore, cancel)
            emit(Step("Model list", "done", f"cloned to {clone.folder}"))
        repo = clone.folder
    repo = Path(os.path.expanduser(repo)).absolute()
    recipes = Recipes()
    for folder in (repo / MODEL_LIST, repo / "model-list", repo):
        models = []
        for path in sorted(folder.glob("*/model.yaml"), key=lambda path: str(path).lower()):
            if cancel.is_set():
                raise Cancelled
            models.append(read_model(path, recipes))
        if models:
            return Zoo(folder, models)
    fix = f"Give a Vitis-AI 2.0 checkout, or its {MODEL_LIST} folder."
    if not repo.is_dir():
        raise Misuse("no-such-file", f"{repo} is not a folder.", fix)
    raise Refused("no-model-list", f"{repo} holds no NAME/model.yaml files.", fix)
