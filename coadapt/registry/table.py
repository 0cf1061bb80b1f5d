"""The registered worlds, and finding one's entry by its name, its class or an instance."""

import dataclasses
import importlib
from typing import Any

from coadapt.core.errors import UsageError
from coadapt.core.ids import BUILT_IN, announce
from coadapt.core.names import find
from coadapt.core.seats import STATE_ENCODERS
from coadapt.core.user_files import Loader, names_code
from coadapt.core.world import World
from coadapt.policies import CoinFlip
from coadapt.registry.entry import WorldEntry, new_entry

_ENTRIES: dict[str, WorldEntry] = {}
_NOT_INHERITED: dict[str, Any] = {
    **dict.fromkeys(["leaderboard", "reference_runs", "networks"]),
    **{"presets": {}, "scenario_baselines": {}},
}


def register_world(world_class: type, **details: Any) -> None:
    """Give a world a name, ids in PettingZoo and Gymnasium, and a place in the benchmark.

    `details` are fields of `coadapt.registry.WorldEntry`, all optional.
    """
    entry = new_entry(world_class, details)
    is_first_use = entry.is_built_in and entry.name not in _ENTRIES
    for other in () if is_first_use else entries():
        # A notebook cell or a file that runs again may register its world again.
        is_same = (
            not other.is_built_in and other.world_class.__qualname__ == world_class.__qualname__
        )
        if {entry.name, entry.short_name} & {other.name, other.short_name} and not is_same:
            raise UsageError(f"A world is already registered as {other.name}. Pass another name=.")
    _ENTRIES[entry.name] = entry
    if entry.state_encoder:
        STATE_ENCODERS[entry.game] = entry.state_encoder
    announce(entry.name, entry.versions)


def entries() -> list[WorldEntry]:
    return [_entry_named(name) for name in dict.fromkeys([*BUILT_IN, *_ENTRIES])]


def entries_with_leaderboard() -> list[WorldEntry]:
    return [entry for entry in entries() if entry.leaderboard]


def entry_of(world: World) -> WorldEntry:
    """Where a wrapper has removed a field that the reference agent may read, or that agent cannot
    play these seats at all, a coin stands in."""
    entry = _entry_for(type(world.announced), world.announced)
    has_fields = set(world.announced.seats.game.layout.names) <= set(world.seats.game.layout.names)
    if has_fields and not entry.reference_in(world).incompatibility(world.seats):
        return entry
    return dataclasses.replace(
        entry, reference=CoinFlip(), reference_label="reference", best_rule=None
    )


def find_world(spec: Any, loader: Loader | None = None) -> WorldEntry:
    """The entry of a registered name, of `file.py:Class` or of a class."""
    if names_code(spec):
        spec = (loader or Loader()).load(spec)
    if isinstance(spec, World):
        raise UsageError(f"Give the name or the class of a world here, and not {spec!r} itself.")
    if not isinstance(spec, str):
        return _entry_for(spec)
    if (name := spec.replace("-", "_")) in BUILT_IN:
        return _entry_named(name)  # without loading the other worlds
    known = {entry.name: entry for entry in entries()}
    return find("world", spec, known | {entry.short_name: entry for entry in known.values()})


def training_worlds(world: Any) -> list[World]:
    """Where to train for a world's ranked scenarios. `train` and every adapter take the list."""
    return list(find_world(world).training_worlds)


def _entry_named(name: str) -> WorldEntry:
    if name in BUILT_IN:
        importlib.import_module(BUILT_IN[name][1])
    return _ENTRIES[name]


def _entry_for(world_class: Any, example: World | None = None) -> WorldEntry:
    """A class's own entry; or else that of the world which it extends or wraps; or the defaults."""
    for entry in entries():
        if entry.world_class is world_class:
            return entry
    plain = new_entry(world_class, {}, example)
    rules = plain.training_worlds[0].announced
    for parent in reversed(entries()):
        if parent.game == plain.game and isinstance(rules, parent.world_class):
            own = {k: getattr(plain, k) for k in ("scenarios", "validation", "training_worlds")}
            return dataclasses.replace(parent, world_class=world_class, **_NOT_INHERITED, **own)
    return plain
