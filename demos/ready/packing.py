"""Which files and programs go into a handover, and their paths there."""

import hashlib
import os
import posixpath
import re
import shlex
from pathlib import Path

import msgspec
import tomlkit
from msgspec import Struct

from assets.catalog.demos import Demo, read_demos
from assets.catalog.loading import catalog_files
from assets.core.errors import Refused
from assets.core.text import plain
from assets.files.tomlfile import read_toml
from demos.show.booth import Booth, renamed
from demos.show.file import ShowFile, local_path
from demos.show.turns import DEMOS_FILE, PlannedTurn, TurnReader, demos_file

# One part of a path that is harmless on every system.
_SAFE_PART = r'(?!\.\.?(/|$))[^\x00-\x1f/\\:*?"<>|\ud800-\udfff]+'


def is_safe(path: str) -> bool:
    return bool(re.fullmatch(f"{_SAFE_PART}(/{_SAFE_PART})*", path))


def safe_name(name: str) -> str:
    return re.sub(r'[\x00-\x1f\\:*?"<>|\ud800-\udfff]', "_", name)


class Packed(Struct):
    """By their paths from the show's folder."""

    plan: ShowFile
    clips: dict[str, Path] = {}
    files: dict[str, Path | bytes] = {}


def pack(booth: Booth) -> Packed:
    """A file below the show's folder keeps its path, so that the show need not change."""
    folder, packed = local_path(".", booth.path.parent), Packed(booth.plan)
    # Of the files and folders that the show has to name differently.
    names: dict[Path, str] = {}

    def place(path: Path, typed: object, kind: str, top: Path | None = None) -> str:
        """`top` is a folder whose files stay together."""
        top = top or path.parent
        name = path.relative_to(folder).as_posix() if top.is_relative_to(folder) else ""
        if not is_safe(name) or name.startswith("~"):
            mark = hashlib.sha256(os.fsencode(top)).hexdigest()[:8]
            name = "/".join([kind, mark, *map(safe_name, path.relative_to(top).parts)])
        if typed is not None and posixpath.normpath(str(typed)) != name:
            names[path] = name
        return name

    if logo := booth.logo:
        packed.files[place(logo, booth.plan.logo, "logo")] = logo
    for _, each in booth.every_turn:
        program, turn = each.program, each.turn
        top = program and (program if program.is_dir() else program.parent)
        if program:
            typed = turn.demo.partition(":")[2] if each.choice.kind == "demo" else turn.demo
            place(program, typed, "demos", top)
        for path in each.files:
            name = place(path, None, "demos", top if top and top in path.parents else folder)
            if not name.endswith(path.name):
                message = f"{path} has a name that Windows would not take."
                raise Refused("bad-name", message, "Rename it, and hand over again.")
            packed.files[name] = path
        if each.labels:
            packed.files[place(each.labels, _labels_from(folder, each), "labels")] = each.labels
        if each.source_files:
            source = Path(each.choice.source or "")
            name = place(source, turn.source, "clips")
            for path in each.source_files:
                packed.clips[name if path == source else f"{name}/{safe_name(path.name)}"] = path
    packed.plan = renamed(booth, names)
    packed.files |= _demos_file(booth)
    return packed


def _labels_from(folder: Path, each: PlannedTurn) -> str:
    """Returns the path by which the labels would be sought in the new folder."""
    from demos.own.settings import ModelSettings, settings_path

    assert each.choice.own
    xmodel = each.choice.own.xmodel
    if each.turn.labels or not xmodel.is_relative_to(folder):
        return each.turn.labels or ""
    typed = read_toml(settings_path(xmodel), ModelSettings).labels or ""
    return (xmodel.parent.relative_to(folder) / typed.replace("\\", "/")).as_posix()


def _demos_file(booth: Booth) -> dict[str, Path | bytes]:
    """Returns the booth's demos.toml, with any demo that it has from the config folder added."""
    own, *_ = [*catalog_files(DEMOS_FILE)[1:], None]
    used = {each.choice.id.lower() for _, each in booth.every_turn if not each.choice.brought}
    added = [demo for name, (_, demo) in read_demos(own).items() if name in used] if own else []
    if not added:
        file = demos_file(booth.path.parent)
        return {DEMOS_FILE: file} if file else {}
    rows = [*TurnReader(booth.path.parent).rows.values(), *added]
    return {DEMOS_FILE: tomlkit.dumps({"format": 1, "demos": [*map(_row, rows)]}).encode()}


def _row(demo: Demo) -> dict[str, object]:
    usual = msgspec.to_builtins(Demo(id="", folder="", command=()))
    fields = msgspec.to_builtins(demo).items()
    return {key: value for key, value in fields if value != usual[key] and key != "published"}


def programs_of(booth: Booth) -> list[str]:
    """Says what it runs on its boards, as root, apart from the catalogue's demos."""
    found, rows = [], TurnReader(booth.path.parent).rows
    for role, each in booth.every_turn:
        if not (own := each.choice.brought):
            continue
        if own.kind == "model":
            what = f"the model {each.turn.demo}"
        elif own.kind == "script":
            what = shlex.join(["python3", each.turn.demo, *own.demo.command[2:]])
        else:
            row = rows[each.choice.id.lower()]
            settings = (f"{name}={value}" for name, value in row.env.items())
            what = f"{' '.join([*settings, *row.command])} (in {row.folder})"
        found.append(plain(f"{role.label}: {what}").replace("\n", " "))
    return [*dict.fromkeys(found)]
