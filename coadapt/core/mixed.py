"""Mixed populations: filling some of a world's seats makes a smaller world."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from coadapt.core.arrays import Actions, Floats, Indices, as_slice
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.frozen import copied
from coadapt.core.observation import Observation
from coadapt.core.parameters import Whole, checked
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.team import Group, Policies, Team, assign, total_cost
from coadapt.core.world import Episode, Record, Step, World, require_world
from coadapt.core.wrappers import EpisodeWrapper, WorldWrapper, refuse_assignment


def with_background(
    world: World,
    policy: Policies,
    n: int | None = None,
    *,
    role: str | None = None,
    agents: Iterable[str] | None = None,
    focal: int | None = None,
    focal_role: str | None = None,
) -> World:
    """Seat a copy of `policy` in part of `world`, and return the world of the seats left open.

    Say which seats it takes: the last `n` of `role` (all of them without `n`), or the named
    `agents`. Or say which stay open: the first `focal` of `focal_role` (all of them without
    `focal`; the world's first role without `focal_role`).

    Background agents start afresh in each episode and learn throughout it. They also see any
    fields that the world withholds from its open seats. Call it again on the result to add
    another background policy.
    """
    require_world(world)
    seats = world.seats
    ways = [(n, role), (agents, None), (focal, focal_role)]
    if sum(one is not None or other is not None for one, other in ways) > 1:
        raise UsageError("Give either n and role, or agents, or focal and focal_role.")
    if agents is not None:
        positions = seats.named(agents)
    elif focal is not None or focal_role is not None:
        positions = _all_but_first(seats, focal, focal_role)
    else:
        positions = _last(seats, n, role)
    if len(positions) == len(seats):
        raise UsageError("The background would take every seat. Pass a smaller n, or focal.")
    if len(positions) == 0:
        return world
    game = (world.world if isinstance(world, Mixed) else world).fully_informed.seats.game
    taken = Seats(game, seats.numbers[positions])
    groups = [Group(copied(one), own) for one, own in assign(policy, taken)]
    if isinstance(world, Mixed):
        return Mixed(world=world.world, background=(*world.background, *groups))
    if "focal_reward" in world.records:
        raise UsageError(f"{world!r} wraps a background. Seat them all on one side of the wrapper.")
    return Mixed(world=world, background=tuple(groups))


def require_background(worlds: Iterable[World]) -> None:
    """For a command or a study that names a background."""
    if all(world.seats.is_everyone for world in worlds):
        raise UsageError("The background gets no seat. Leave it some, with focal or role.")


def _last(seats: Seats, n: int | None, role: str | None) -> Indices:
    if role is None and len(seats.role_names) > 1:
        raise UsageError(f"Say which role the background takes: {seats.role_names}.")
    role = role or seats.role_names[0]
    positions = seats.with_role(role)
    count = len(positions) if n is None else checked("n", n, Whole)
    if count > len(positions):
        raise UsageError(f"n is {count}, but only {len(positions)} {role} seats are open.")
    return positions[len(positions) - count :]


def _all_but_first(seats: Seats, focal: int | None, role: str | None) -> Indices:
    positions = seats.with_role(role or seats.role_names[0])
    count = len(positions) if focal is None else checked("focal", focal, Whole)
    if not 1 <= count <= len(positions):
        raise UsageError(f"focal must be from 1 to {len(positions)}, not {count}.")
    return np.delete(np.arange(len(seats)), positions[:count])


class Mixed(WorldWrapper):
    """A world with some seats taken by background policies."""

    background: Any = ()
    """A `Group` for each policy."""
    __setattr__ = refuse_assignment

    def __repr__(self) -> str:
        groups = " and ".join(f"{len(seats)} × {policy!r}" for policy, seats in self.background)
        return f"{self.world!r} among {groups}"

    @property
    def base(self) -> World:
        return self.world.base

    @cached_property
    def seats(self) -> Seats:
        inside = self.world.seats
        taken = np.concatenate([group.seats.numbers for group in self.background])
        return inside.take(np.flatnonzero(~np.isin(inside.numbers, taken)))

    @property
    def records(self) -> Mapping[str, Record]:
        return {
            **self.world.records,
            "focal_reward": Record("Mean reward of the open seats"),
            "background_reward": Record("Mean reward of the background agents"),
        }

    @property
    def cost_estimate(self) -> Cost:
        return total_cost(self.world.cost_estimate, self.background)

    def start(self, streams: Streams) -> Episode:
        return _MixedEpisode(self, streams)


class _MixedEpisode(EpisodeWrapper):
    def __init__(self, mixed: Mixed, streams: Streams) -> None:
        inside = mixed.world.seats
        self._background = Team(mixed.background, inside, streams)
        self._open = as_slice(np.searchsorted(inside.numbers, mixed.seats.numbers))
        self._n_open, self._n_taken = len(mixed.seats), len(inside) - len(mixed.seats)
        self._withheld, self._adds_records = inside.game.withheld, True
        super().__init__(mixed, mixed.world.fully_informed.start(streams))

    def _bare(self) -> Episode:
        self.episode, self._adds_records = self.episode._bare(), False
        return self

    def observe(self, observation: Observation) -> Observation:
        return observation.take(self._open).without(self._withheld)

    def advance(self, actions: Actions) -> Step:
        before = self.episode.observation
        everyone = self._background.act(before)
        everyone[:, self._open] = actions
        after, rewards, records = self.episode.step(everyone)
        self._background.update(before, everyone, rewards, after)
        focal_rewards = rewards[:, self._open].copy()
        if self._adds_records:
            records = self._with_mean_rewards(records, focal_rewards.sum(1), rewards.sum(1))
        return Step(self.observe(after), focal_rewards, records)

    def _with_mean_rewards(self, inside: Floats, focal_total: Floats, total: Floats) -> Floats:
        records = np.empty((len(inside), inside.shape[1] + 2))
        records[:, :-2] = inside
        records[:, -2] = focal_total / self._n_open
        records[:, -1] = (total - focal_total) / self._n_taken
        return records
