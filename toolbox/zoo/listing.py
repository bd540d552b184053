"""The zoo's models, each read from its `model.yaml` and joined to its recipe in `models.toml`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from msgspec import Meta, Struct

from assets.catalog.loading import catalog_files
from assets.core.errors import Cancelled, Misuse, Refused
from assets.core.events import CancelFlag, Emit, Step, ignore
from assets.core.links import archive_name
from assets.core.text import decode_text, size, suggestion
from assets.files.paths import cache_dir
from assets.files.tomlfile import Table, read_toml
from toolbox.clone import VITIS_AI, Clone

# These names become folders, here and on the board.
NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,150}"
Name = Annotated[str, Meta(pattern=rf"^{NAME}\Z")]


class Compiler(Table, frozen=True):
    framework: str
    prefix: str
    environment: Name
    program: Name
    inputs: Annotated[dict[str, str], Meta(min_length=1)]
    flags: tuple[str, str, str] = ("--arch", "--output_dir", "--net_name")


class Recipe(Table, frozen=True):
    """Where a model departs from its compiler's defaults."""

    match: str
    input: str = ""
    input_shape: str = ""
    networks: dict[Name, str] = {}
    archive: str = ""
    caution: str = ""


class RecipeFile(Table, frozen=True):
    format: int = 1
    compilers: tuple[Compiler, ...] = ()
    models: tuple[Recipe, ...] = ()


def recipe_files() -> list[RecipeFile]:
    """Reads dpudeck's models.toml, then the user's. Later entries win."""
    return [read_toml(path, RecipeFile) for path in catalog_files("models.toml")]


LARGEST = 100_000
PREBUILT = "{}-zcu102_zcu104_kv260-r2.0.0.tar.gz"
_GIGA = {"k": 1e-6, "m": 1e-3, "g": 1.0, "t": 1e3}


class ModelArchive(Struct, frozen=True):
    """A file to download. `md5` is empty where none is published."""

    url: str
    md5: str

    @property
    def name(self) -> str:
        return archive_name(self.url)

    def sibling(self, name: str, md5: str = "") -> "ModelArchive":
        before, _, after = self.url.rpartition(self.name)
        return ModelArchive(before + name + after, md5)


class Network(Struct, frozen=True):
    """One xmodel. `inputs` maps a compiler flag to a pattern in the model's source archive."""

    name: str
    inputs: dict[str, str]
    prebuilt: ModelArchive


class Build(Struct, frozen=True):
    compiler: Compiler
    source: ModelArchive
    networks: tuple[Network, ...]
    input_shape: str


class ZooModel(Struct, frozen=True):
    """A model of the zoo. It has either a `build` or, in `why_not`, the reason for having none."""

    name: str
    framework: str
    task: str = ""
    description: str = ""
    input_size: str = ""
    gops: float | None = None
    caution: str = ""
    why_not: str = ""
    build: Build | None = None

    @property
    def networks(self) -> list[str]:
        return [network.name for network in self.build.networks] if self.build else []

    @property
    def cost(self) -> str:
        return "?" if self.gops is None else f"{round(self.gops, 3):.4g}"

    def fields(self) -> dict[str, object]:
        shown = ("name", "framework", "task", "description", "input_size", "gops", "networks")
        return {
            **{key: getattr(self, key) for key in shown},
            "buildable": self.build is not None,
            "reason": self.why_not or None,
            "caution": self.caution or None,
        }


class _Unusable(Exception):
    """The reason why a model cannot be built."""


def parse_gops(text: str) -> float | None:
    """Reads a cost such as 7.7G or 548.6M, in units of 10^9. A bare number is in those units."""
    found = re.fullmatch(
        r"(\d{1,9}(?:\.\d*)?|\.\d+) ?([kmgt]?)(?:(?:fl)?ops?)?", text.strip().lower()
    )
    return round(float(found[1]) * _GIGA[found[2] or "g"], 9) if found else None


def read_model(path: Path, files: list[RecipeFile]) -> ZooModel:
    """Reads a model.yaml. A damaged one gives a model that says so, and spoils no other."""
    name = path.parent.name
    # By the name's prefix, because `framework` in model.yaml is often wrong.
    compilers = [each for file in files for each in file.compilers if name.startswith(each.prefix)]
    recipes = [each for file in files for each in file.models if fnmatchcase(name, each.match)]
    compiler = compilers[-1] if compilers else None
    recipe = recipes[-1] if recipes else Recipe(match=name)
    tree: dict[str, Any] = {}
    build, why_not = None, ""
    try:
        tree = _load(path)
        build = _plan(name, tree, compiler, recipe)
    except _Unusable as reason:
        why_not = str(reason)
    # A model in several parts has "float ops 1", "float ops 2" and so on.
    costs = [parse_gops(_text(tree, key)) for key in tree if key.startswith("float ops")]
    known = [cost for cost in costs if cost is not None]
    return ZooModel(
        name,
        compiler.framework if compiler else _text(tree, "framework").lower(),
        _text(tree, "task").lower(),
        _text(tree, "description"),
        ", ".join(_text(tree, key) for key in tree if key.startswith("input size")),
        round(sum(known), 9) if known else None,
        recipe.caution,
        why_not,
        build,
    )


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise _Unusable(f"model.yaml is over the limit of {size(LARGEST)}")
        # The base loader keeps every value as text: an MD5 can look like a number.
        tree = yaml.load(decode_text(data), yaml.BaseLoader)
    except OSError as error:
        raise _Unusable(f"model.yaml cannot be read: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise _Unusable(f"model.yaml is not valid YAML{where}") from error
    return _table(tree)


def _table(node: object) -> dict[str, Any]:
    return {key.lower(): value for key, value in node.items()} if isinstance(node, dict) else {}


def _text(table: dict[str, Any], key: str) -> str:
    value = table.get(key)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _archive(entry: dict[str, Any]) -> ModelArchive | None:
    """Returns the entry's archive, or None if it holds a placeholder such as "download link"."""
    url, md5 = _text(entry, "download link"), _text(entry, "checksum").lower()
    if not re.match(r"https?://\S+$", url):
        return None
    if not re.fullmatch("[0-9a-f]{32}", md5):
        raise _Unusable(
            f"model.yaml has no valid MD5 for {_text(entry, 'name') or archive_name(url)}"
        )
    return ModelArchive(url, md5)


def _plan(name: str, tree: dict[str, Any], compiler: Compiler | None, recipe: Recipe) -> Build:
    files = tree.get("files")
    if not (files and isinstance(files, list)):
        raise _Unusable("model.yaml lists no files")
    first, *others = map(_table, files)
    embedded = [entry for entry in others if "zcu10" in _text(entry, "board").lower()]
    if not embedded:
        raise _Unusable("Xilinx publishes no build for Zynq UltraScale+")
    if not compiler:
        raise _Unusable("no compiler in models.toml has this name's prefix")
    if not (source := _archive(first)):
        raise _Unusable("model.yaml has no link to the quantized model")
    if recipe.archive:
        source = source.sibling(recipe.archive, source.md5)
    names = list(dict.fromkeys(_text(entry, "name") for entry in embedded))
    if len(names) > 1 and not recipe.networks:
        raise _Unusable("it has several networks, and models.toml does not say where they are")
    networks = []
    for network, pattern in (recipe.networks or {names[0]: recipe.input}).items():
        for word in (name, network):
            if not re.fullmatch(NAME, word):
                raise _Unusable(f"the name '{word}' needs to be letters, digits and _.+- only")
        listed = (_archive(entry) for entry in embedded if _text(entry, "name") == network)
        prebuilt = next(filter(None, listed), source.sibling(PREBUILT.format(network)))
        inputs = dict(compiler.inputs)
        if pattern:
            inputs[next(iter(inputs))] = pattern
        networks.append(Network(network, inputs, prebuilt))
    return Build(compiler, source, tuple(networks), recipe.input_shape)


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
    recipes = recipe_files()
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
