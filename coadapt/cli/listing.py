"""What `coadapt list` shows."""

import inspect
import pkgutil
from typing import Any

import pandas as pd

from coadapt.core.names import find
from coadapt.core.parameters import declarations
from coadapt.core.user_files import Loader, names_code
from coadapt.policies.catalogue import POLICIES
from coadapt.registry import entries
from coadapt.reports.section import Table
from coadapt.training.algorithms import TRAINERS


def listing(name: str | None) -> list[Table]:
    """Everything that has a name, or the parameters of one world, policy or algorithm."""
    worlds = {entry.name: entry.world_class for entry in entries()}
    if name:
        short = {entry.short_name: entry.world_class for entry in entries()}
        known = worlds | short | POLICIES | TRAINERS
        cls: Any = Loader().load(name) if names_code(name) else find("name", name, known)
        cls = pkgutil.resolve_name(cls) if isinstance(cls, str) else cls
        rows = [(key, repr(found.default), found.doc) for key, found in declarations(cls).items()]
        caption = f"{cls.__name__}: {_headline(cls)}"
        cells = pd.DataFrame(rows, columns=["parameter", "default", "meaning"])
        presets = ", ".join(k for e in entries() if e.world_class is cls for k in e.presets)
        note = f"Commands start from a preset, by default the first: {presets}." if presets else ""
        return [Table(caption, cells, note)]
    groups = {
        "world": {key: _headline(cls) for key, cls in worlds.items()},
        "policy": {key: _headline(cls) for key, cls in sorted(POLICIES.items())},
        "algorithm": {key: f"coadapt list {key}" for key in TRAINERS},
        "scenario": {
            key: scenario.description + (" (ranked)" if scenario.anchors else "")
            for entry in entries()
            for key, scenario in entry.scenarios_by_full_name.items()
        },
        "validation scenario": {
            key: scenario.description
            for entry in entries()
            for key, scenario in entry.validation_by_full_name.items()
        },
        "reproduce": {k: e.group for entry in entries() for k, e in entry.experiments.items()},
    }
    return [
        Table("", pd.DataFrame(rows.items(), columns=[kind, ""])) for kind, rows in groups.items()
    ]


def _headline(cls: Any) -> str:
    return (inspect.getdoc(cls) or "").partition("\n")[0]
