"""A warning where a payoff is set for agents who would act the same under any payoff."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from coadapt.core.independence import users_policies
from coadapt.core.parameters import at_default
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.team import Group, Team
from coadapt.core.world import World
from coadapt.core.wrappers import layers_of

_ROUNDS, _TIMES_A_TYPICAL_REWARD, _LARGEST = 50, 10, 1e9


class IgnoredPayoffWarning(UserWarning):
    """A toll or a payoff is set for a policy that does not react to it."""


def payoffs_set_in(world: World, levers: Iterable[str] = ()) -> list[str]:
    rules: Any = layers_of(world)[-1]
    if not (names := world.announced.payoff_parameters):
        return []
    changed = {*levers, *world.varying_parameters, *(set(names) - at_default(rules))}
    return [name for name in names if name in changed]


def warn_of_ignored_payoffs(
    world: World, groups: Sequence[Group], levers: Iterable[str] = ()
) -> None:
    """Of the built-in policies among these and the background. A user's own code may be slow or
    have effects, so it is not tried; and nobody expects a coin or a timetable to react."""
    if not (names := payoffs_set_in(world, levers)):
        return
    rules = layers_of(world)[-1]
    backgrounds = (group for one in layers_of(world) for group in getattr(one, "background", ()))
    for policy, seats in [*groups, *backgrounds]:
        is_known = not (policy.open_loop and not policy.games) and not any(users_policies(policy))
        if not is_known or seats.game.layout != rules.seats.game.layout:
            continue
        if ignored := [name for name in names if _ignores(rules, name, Group(policy, seats))]:
            warnings.warn(
                f"{policy!r} ignores {' and '.join(ignored)}: in a trial it acted the same under a "
                "very high value and a very low one. So that changes what these agents earn, but "
                "not what they do. A learner such as StatelessQ reacts to payoffs.",
                IgnoredPayoffWarning,
                stacklevel=1,
            )


def _ignores(rules: Any, name: str, group: Group) -> bool:
    large = min(_TIMES_A_TYPICAL_REWARD * rules.seats.game.reward_scale, _LARGEST)
    trials = (_actions(rules, {name: level}, group) for level in (large, -large))
    return all(map(np.array_equal, *trials))


def _actions(rules: Any, change: dict[str, float], group: Group) -> Iterable[Any]:
    """Any other seats act at random."""
    unscheduled = {"schedule": ()} if rules.scheduled_changes else {}
    world, streams = rules.replace(**change, **unscheduled, max_cycles=_ROUNDS), Streams([0])
    seats, rng = Seats(world.seats.game, group.seats.numbers), np.random.default_rng(0)
    episode, team = world.start(streams), Team([Group(group.policy, seats)], world.seats, streams)
    for _ in range(_ROUNDS):
        before = episode.observation
        actions = rng.integers(seats.game.n_actions, size=before.shape)
        actions[:, seats.numbers] = team.act(before)[:, seats.numbers]
        yield actions
        after, rewards, _ = episode.step(actions)
        team.update(before, actions, rewards, after)
