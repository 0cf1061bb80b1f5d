"""A trial that finds a lever of the user's which its episode does not obey."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from coadapt.core.errors import UsageError
from coadapt.core.levers import is_built_in, levers_of, schedule_of
from coadapt.core.streams import Streams

_PASSED: set[tuple[type, str]] = set()  # the fault would be in the code, so one trial is enough


def require_obeyed(world: Any, levels: Iterable[tuple[str, Any]]) -> None:
    """Of these levers and their levels, those that the user's class `type(world)` declares."""
    for name, level in levels:
        key = type(world), name
        is_untried = key not in _PASSED and name in levers_of(world) and not is_built_in(*key)
        if is_untried and level != getattr(world, name):
            if _only_the_parameter_matters(world, name, level):
                raise UsageError(
                    f"The lever {name} of {type(world).__name__} does nothing. In a trial, "
                    f"{name}={level} changed an episode as a parameter, but not as a lever. Read "
                    f'self.levers["{name}"] in each round that needs it, rather than world.{name}.'
                )
            _PASSED.add(key)


def _only_the_parameter_matters(world: Any, name: str, level: Any) -> bool:
    """Three episodes get the same random actions, until the lever shows any effect. That it goes
    unread would prove nothing, since the rules may seldom need it."""
    world = world.replace(schedule=()) if schedule_of(world) else world
    episodes = [one.start(Streams([0])) for one in (world, world, world.replace(**{name: level}))]
    episodes[1].set_levers({name: np.array([level], float)})
    rng, matters = np.random.default_rng(0), False
    for _ in range(world.max_cycles):
        actions = rng.integers(world.seats.game.n_actions, size=(1, len(world.seats)))
        usual, as_lever, as_parameter = (_outcome(one.step(actions)) for one in episodes)
        if as_lever != usual:
            return False
        matters |= as_parameter[:2] != usual[:2]  # an observation may differ just in its units
    return matters


def _outcome(step: Any) -> list[bytes]:
    seen, rewards, records = step
    return [array.tobytes() for array in (rewards, records, seen.shared, seen.own)]
