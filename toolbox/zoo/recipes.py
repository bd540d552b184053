"""How each model is compiled: `models.toml`, then the user's own in the config folder."""

from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta

from assets.catalog.loading import catalog_files
from assets.files.tomlfile import Table, read_toml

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


class _RecipeFile(Table, frozen=True):
    format: int = 1
    compilers: tuple[Compiler, ...] = ()
    models: tuple[Recipe, ...] = ()


class Recipes:
    """The compilers and recipes of every models.toml. Later entries win."""

    def __init__(self) -> None:
        files = [read_toml(path, _RecipeFile) for path in catalog_files("models.toml")]
        self.compilers = [each for file in files for each in file.compilers][::-1]
        self._recipes = [each for file in files for each in file.models][::-1]

    def compiler(self, model: str) -> Compiler | None:
        """Chooses by the name's prefix, because `framework` in model.yaml is often wrong."""
        return next((each for each in self.compilers if model.startswith(each.prefix)), None)

    def recipe(self, model: str) -> Recipe:
        matching = (each for each in self._recipes if fnmatchcase(model, each.match))
        return next(matching, Recipe(match=model))
