"""A study: a grid over parameters and seeds, checked whole before any work starts."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.mixed import require_background
from coadapt.core.names import unknown
from coadapt.core.parameters import Count, checked
from coadapt.core.streams import checked_seeds
from coadapt.core.toml_values import read_toml
from coadapt.jobs.identity import difference
from coadapt.sweeps.cells import Cell, CellBuilder
from coadapt.training.old_identity import difference_from_stored

MAX_PIECES = 100_000

_TABLES = ("world", "seats", "background", "policy", "train")
_ENTRY = "entry"  # the axis that runs through [[policy]] tables and the like
_SETTINGS = ("seeds", "seeds_per_piece")


@dataclasses.dataclass(frozen=True)
class Study:
    axes: dict[str, list[Any]]
    """By "table.key", the values swept. `cells` runs through them with the last axis fastest."""
    cells: list[Cell]
    seeds: list[int]
    seeds_per_piece: int

    @property
    def definition(self) -> dict[str, Any]:
        """All that decides the results. Files that only look different have the same definition."""
        return {
            "axes": self.axes,
            "seeds": self.seeds,
            "seeds_per_piece": self.seeds_per_piece,
            "cells": [cell.values for cell in self.cells],
        }

    @property
    def identity(self) -> dict[str, Any]:
        """The definition without the seeds, since a study may be given more."""
        return {key: value for key, value in self.definition.items() if key != "seeds"}

    def difference_from(self, stored: Mapping[str, Any]) -> str | None:
        """How it differs from a stored definition, other than by having more seeds."""
        if dropped := sorted(set(stored["seeds"]) - set(self.seeds)):
            return f"it has the seed {dropped[0]}, and seeds can be added but not taken away"
        for key in ("axes", "seeds_per_piece"):
            if found := difference(stored[key], getattr(self, key), f"study.{key}"):
                return found
        if list(stored["axes"]) != list(self.axes):
            return "its axes come in another order"
        pairs = zip(stored["cells"], self.cells, strict=True)
        differences = (
            difference_from_stored(there.get(name, {}), cell.values.get(name, {}), name)
            for there, cell in pairs
            for name in _TABLES
        )
        return next(filter(None, differences), None)


def read_study(source: str | Path | Mapping[str, Any]) -> Study:
    """From a TOML file, or from a dict of the same shape."""
    if isinstance(source, Mapping):
        return _build(source, Path())
    path = Path(source).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    try:
        content = read_toml(text)
    except (RecursionError, ValueError) as error:
        line = "".join(text.split("\n")[int(n) - 1] for n in re.findall(r"line (\d+)", str(error)))
        raise UsageError(
            f"{path}: {error}{f': {line!r}' * bool(line)}. TOML wants text in straight quotes, "
            "true and false in lower case, 0.5 rather than .5, and plain spaces."
        ) from None
    try:
        return _build(content, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _build(content: Mapping[str, Any], folder: Path) -> Study:
    for key in content:
        if key not in (*_SETTINGS, *_TABLES):
            raise unknown("key", key, (*_SETTINGS, *_TABLES))
    tables = {name: _table(content, name) for name in _TABLES}
    trains = bool(tables["train"])
    if trains == bool(tables["policy"]):
        raise UsageError(
            "A study needs either a [policy] to play or a [train] table, with a 'name'."
        )
    seeds = _seeds(content.get("seeds", 5 if trains else 30))
    per_piece = checked(
        "seeds_per_piece", content.get("seeds_per_piece", 1 if trains else 10), Count
    )
    if trains and per_piece != 1:
        raise UsageError(
            "In a study that trains, a piece is one training: leave out seeds_per_piece."
        )

    swept: dict[tuple[str, str], list[Any]] = {
        (name, key): list(value)
        for name, table in tables.items()
        for key, value in sorted(table.items())
        if isinstance(value, list | range | np.ndarray)
    }
    for (name, key), values in swept.items():
        if not values:
            raise UsageError(f"{name}.{key} is an empty list, which leaves nothing to run.")
    n_pieces = math.prod(map(len, swept.values())) * math.ceil(len(seeds) / per_piece)
    if n_pieces > MAX_PIECES:
        raise UsageError(f"The study has {n_pieces:,} pieces; the limit is {MAX_PIECES:,}.")

    builder, cells = CellBuilder(folder), []
    for point in itertools.product(*swept.values()):
        for (name, key), value in zip(swept, point, strict=True):
            tables[name] = value if key == _ENTRY else tables[name] | {key: value}
        cells.append(builder.cell(tables))
    if tables["background"]:
        require_background(cell.world for cell in cells)
    if taken := {f"{table}_{key}" for table, key in swept} & set(cells[0].world.records):
        raise UsageError(f"The record {min(taken)} has the name of an axis of this study.")
    longest = max(cell.world.max_cycles * (len(cell.world.records) + 1) for cell in cells)
    require_memory(
        8 * longest * min(per_piece, len(seeds)), "A piece (seeds_per_piece × max_cycles)"
    )
    return Study(_axes(swept, cells), cells, seeds, per_piece)


def _table(content: Mapping[str, Any], name: str) -> dict[str, Any]:
    table = content.get(name, {})
    if isinstance(table, list) and name != "seats":
        if any(isinstance(entry, list) for entry in table):
            raise UsageError(f"{name} must be a table or a list of tables, not a list of lists.")
        # An entry has no axes, so a list in one is a value, such as the sizes of hidden layers.
        entries = [_table({name: entry}, name) for entry in table]
        return {_ENTRY: entries}
    if not isinstance(table, Mapping):
        raise UsageError(f'{name} must be a table: write [{name}], and name = "..." below it.')
    for key in table:
        if key in _SETTINGS:
            raise UsageError(f"{name}.{key}: move {key} to the top, above the first [table].")
        if name == "seats" and key not in ("focal", "role"):
            raise unknown("key in [seats]", key, ("focal", "role"))
    if "name" not in table and name != "seats" and (table or name == "world"):
        raise UsageError(f"[{name}] needs the key 'name'. It has: {', '.join(table) or 'no keys'}.")
    return dict(table)


def _seeds(given: Any) -> list[int]:
    is_list = isinstance(given, list | tuple | range | np.ndarray)
    listed = given if is_list else range(checked("seeds", given, Count))
    seeds = checked_seeds(int(s) if isinstance(s, float) and s.is_integer() else s for s in listed)
    if len(set(seeds)) < len(seeds):
        raise UsageError("seeds lists a seed twice.")
    return seeds


def _axes(swept: Mapping[tuple[str, str], list[Any]], cells: list[Cell]) -> dict[str, list[Any]]:
    """Each axis's values as the cells hold them, so that `1` and `1.0` agree."""
    axes, stride = {}, len(cells)
    for (name, key), given in swept.items():
        stride //= len(given)
        tables = [cells[i * stride].values[name] for i in range(len(given))]
        if key == _ENTRY:
            values = [_label(table, entry) for table, entry in zip(tables, given, strict=True)]
        else:
            values = [table[key] for table in tables]
        if len({json.dumps(value) for value in values}) < len(values):
            raise UsageError(f"{name}.{key} lists a value twice.")
        axes[f"{name}.{key}"] = list(map(_as_named, values, given))
    return axes


def _as_named(value: Any, given: Any) -> Any:
    """An object that was given by its name, such as a planner's population, keeps that name."""
    if not (isinstance(value, dict) and "class" in value):
        return value
    if isinstance(given, Mapping) and "name" in given:
        return _label(given, given)
    return given if isinstance(given, str) else value


def _label(table: Mapping[str, Any], entry: Mapping[str, Any]) -> str:
    changed = (f"{key}={table[key]}" for key in sorted(entry) if key != "name")
    return f"{table['name']}({', '.join(changed)})"
