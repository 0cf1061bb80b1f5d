"""Levers: the parameters of a world that a schedule or a planner may change in mid-episode."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.names import look_up, unknown
from coadapt.core.parameters import Parameters, Whole, checked, declarations


@dataclasses.dataclass(frozen=True)
class Lever:
    """Marks a numeric parameter as one that may change in mid-episode.

    Write `fine: Annotated[Real, Lever(), "What it means."] = 0.0`.
    """

    spending: Callable[[Floats, Mapping[str, Floats]], Floats] | None = None
    """From its level and the records by name, the total that it paid out of public funds in a
    round, element by element. Revenue is negative. By default it costs nothing."""


def levers_of(world: object) -> Mapping[str, Lever]:
    """Those that its own class declares, and not those of a world inside it."""
    return _declared(cast(Any, type(world)))


@functools.cache
def _declared(cls: type) -> Mapping[str, Lever]:
    """A subclass that gives a lever another default keeps it as a lever."""
    return {
        name: note
        for base in reversed(cls.__mro__)
        if issubclass(base, Parameters)
        for name, declared in declarations(base).items()
        for note in getattr(declared.hint, "__metadata__", ())
        if isinstance(note, Lever)
    }


def is_built_in(cls: type, lever: str) -> bool:
    return any(b.__module__.startswith("coadapt.") and lever in _declared(b) for b in cls.__mro__)


def require_lever(world: Any, name: str, levers: Mapping[str, Lever]) -> None:
    if name in levers:
        return
    if name not in getattr(world, "parameters", ()):
        raise unknown("lever", name, levers)
    others = f"These can: {', '.join(levers)}" if levers else f"{type(world).__name__} has no lever"
    raise UsageError(f"{name} cannot change in mid-episode. {others}.")


def _as_pairs(schedule: Any) -> Any:
    """Sorted, and with floats for numbers, so that the same schedule is always stored alike."""

    def stored(level: Any) -> Any:
        is_number = isinstance(level, int | np.number) and not isinstance(level, bool)
        return float(level) if is_number else level

    try:
        # The keys of a TOML or JSON table can only be text.
        entries = schedule.items() if isinstance(schedule, Mapping) else schedule
        rounds = [(int(r) if isinstance(r, str) else r, dict(changes)) for r, changes in entries]
        return [
            (round_, sorted((name, stored(level)) for name, level in changes.items()))
            for round_, changes in sorted(rounds, key=lambda entry: entry[0])
            if changes
        ]
    except (OverflowError, TypeError, ValueError):
        raise ValueError(
            "should map rounds to changes; on the command line, as in {300={price=0.8}}, or with a "
            'draw in quotes: {300={price="uniform(0.6, 0.9)"}}'
        ) from None


Schedule = Annotated[
    tuple[tuple[Whole, tuple[tuple[str, Any], ...]], ...], BeforeValidator(_as_pairs)
]
"""The type of a world's parameter `schedule`: {round: {lever: its level from that round on}}."""


def schedule_of(world: Any) -> Schedule:
    """A world with no levers may use the name for something else."""
    return getattr(world, "schedule", ()) if levers_of(world) else ()


def check_schedule(world: Any) -> None:
    """Refuse a `schedule` with an unknown lever, a bad level, or a round that never comes."""
    cls, schedule = type(world), world.schedule
    for _, changes in schedule:
        for name, level in changes:
            require_lever(world, name, levers_of(world))
            checked(f"{name} in {cls.__name__}.schedule", level, declarations(cls)[name].hint)
    if len(dict(schedule)) < len(schedule):
        raise UsageError(f"{cls.__name__}.schedule names a round twice.")
    if schedule and (last := schedule[-1][0]) >= world.max_cycles:
        raise UsageError(
            f"The schedule's round {last} never comes: max_cycles is {world.max_cycles}, "
            "and rounds count from 0."
        )


def with_own_schedule(world: Any, changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Drawn parameters, in which a schedule adds to the world's own."""
    if not (schedule := {round_: dict(levels) for round_, levels in schedule_of(world)}):
        return changes
    if overruled := changes.keys() & schedule.get(0, {}).keys():
        raise UsageError(
            f"A drawn {min(overruled)} would never hold: the schedule sets it in round 0."
        )
    for round_, levels in world.replace(**changes).schedule:
        schedule[round_] = schedule.get(round_, {}) | dict(levels)
    return {**changes, "schedule": schedule}


class Levers:
    """The level of each lever in each replicate. An episode keeps it as its `levers`.

    `levers["name"]` is (W,), and holds the levels of the round in play. A level of None reads NaN.
    """

    def __init__(self, worlds: Any, n_worlds: int) -> None:
        """`worlds` is one world for all the replicates, or a list with one for each."""
        worlds = worlds if isinstance(worlds, Sequence) else [worlds]
        self.columns = {name: i for i, name in enumerate(levers_of(worlds[0]))}
        first = np.array([[getattr(one, name) for name in self.columns] for one in worlds], float)
        self.levels = np.tile(first, (n_worlds // len(worlds), 1))
        self._changes: dict[int, list[tuple[int | slice, str, Any]]] = {}
        for i, world in enumerate(worlds):
            replicates = i if len(worlds) > 1 else slice(None)
            for round_, name, level in world.scheduled_changes:
                self._changes.setdefault(round_, []).append((replicates, name, level))
        self._round = -1
        self.next_round()

    def __getitem__(self, name: str) -> Floats:
        return self.levels[:, look_up("lever", name, self.columns)]

    def set(self, name: str, level: ArrayLike, replicates: int | slice = slice(None)) -> None:
        self.levels[replicates, look_up("lever", name, self.columns)] = level

    def next_round(self) -> bool:
        """Make the changes that are scheduled for it, and say whether there were any."""
        self._round += 1
        if self._round not in self._changes:
            return False
        for replicates, name, level in self._changes[self._round]:
            self.set(name, level, replicates)
        return True
