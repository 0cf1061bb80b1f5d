"""Worlds whose parameters, or the rounds of whose shocks, are drawn for each episode."""

import numbers
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Never

import numpy as np

from coadapt.core.arrays import Actions
from coadapt.core.cost import Cost
from coadapt.core.distributions import (
    Distribution,
    distributions_in,
    examples_of,
    parsed,
    substituted,
)
from coadapt.core.errors import UsageError
from coadapt.core.frozen import frozen
from coadapt.core.joined import JoinedEpisode
from coadapt.core.mixed import Mixed
from coadapt.core.streams import Streams
from coadapt.core.world import Episode, Record, Step, World, require_world
from coadapt.core.wrappers import EpisodeWrapper, WorldWrapper, refuse_assignment


def with_draws(world: World, /, **parameters: Any) -> World:
    """`world`, with these parameters drawn for each episode and kept from the agents.

    A value is a `Uniform`, `Integers` or `Choice`, or a schedule with those among its rounds and
    values. The rules that agents know stay those of `world`. Each draw becomes a
    record, such as `drawn_capacity`.
    """
    require_world(world)
    if not parameters:
        raise UsageError("with_draws needs a parameter to draw, as in capacity=Integers(40, 60).")
    if isinstance(world, Mixed):  # inside the background, the replicates can still step together
        return world.replace(world=with_draws(world.world, **parameters))
    if isinstance(world, WorldWrapper) and world._keeps_draws_inside:
        if inner := {k: parameters.pop(k) for k in parameters.keys() - world.parameters.keys()}:
            world = world.replace(world=with_draws(world.world, **inner))
        if not parameters:
            return world
    if isinstance(world, Drawn):
        if twice := world.draws.keys() & parameters.keys():
            raise UsageError(f"This world already draws {min(twice)}. Give all of it in one call.")
        return with_draws(world.world, **world.draws, **parameters)
    return Drawn(world=world, draws=frozen({k: parsed(parameters[k]) for k in sorted(parameters)}))


class Drawn(WorldWrapper):
    draws: Any = None
    """By parameter, a value with distributions in it."""
    __setattr__ = refuse_assignment

    def check(self) -> None:
        for name, value in self.draws.items():
            usual = getattr(self.world, name, getattr(self.announced, name, ()))
            if isinstance(value, tuple) and not isinstance(usual, tuple):
                raise UsageError(f"To draw {name} from a list, write Choice{value}.")
            tried = [self.world.with_hidden(**{name: one}) for one in examples_of(value)]
            if any(_shape(world) != _shape(self.world) for world in tried):
                raise UsageError(
                    f"{name} cannot be drawn, since it changes the seats, actions, observation "
                    "fields, records or length of an episode. Use a list of worlds."
                )
            for world in tried:
                require_world(world)

    def __repr__(self) -> str:
        drawn = ", ".join(f"{name}={value!r}" for name, value in self.draws.items())
        return f"{self.world!r} with {drawn}"

    @property
    def records(self) -> Mapping[str, Record]:
        # A record such as the bar's capacity would give away the draws of its parameter.
        records = {
            name: record._replace(secret=True)
            if self.draws.keys() & {name, f"{name}_schedule"}
            else record
            for name, record in self.world.records.items()
        }
        for distribution, place in distributions_in(self.draws, "drawn"):
            numbered = (place if i == 1 else f"{place}_{i}" for i in range(1, len(records) + 2))
            name = next(name for name in numbered if name not in records)
            what = "Drawn from" if _is_numeric(distribution) else "Position in"
            records[name] = Record(f"{what} {distribution!r}", secret=True)
        return records

    @cached_property
    def varying_parameters(self) -> set[str]:
        tried = (self.world.with_hidden(**values) for values in examples_of(self.draws))
        return set(self.draws).union(*(world.varying_parameters for world in tried))

    @property
    def cost_estimate(self) -> Cost:
        return Cost(self.world.cost_estimate.n_bytes, 0)  # draws may step apart, in Python

    @property
    def fully_informed(self) -> World:
        return self.replace(world=self.world.fully_informed) if self.seats.game.withheld else self

    def with_hidden(self, /, **changes: Any) -> Never:
        raise UsageError(f"{self!r} is wrapped. Give all the draws on one side of the wrapper.")

    def of_seed(self, seed: int) -> World:
        (rng,) = Streams([seed]).for_draws().generators
        values = substituted(self.draws, _drawing(rng, []), "")
        return self.world.with_hidden(**values).of_seed(seed)

    def start(self, streams: Streams) -> Episode:
        made: dict[str, World] = {}
        worlds, numbers = [], []
        for rng in streams.for_draws().generators:
            numbers.append(noted := list[float]())
            values = substituted(self.draws, _drawing(rng, noted), "")
            if repr(values) not in made:
                made[repr(values)] = self.world.with_hidden(**values)
            worlds.append(made[repr(values)])
        episode = self.world.start_together(worlds, streams) or JoinedEpisode(
            worlds, streams, len(self.world.records), self.state_layout.size
        )
        return _DrawnEpisode(self, episode, np.array(numbers, float))


def _drawing(rng: np.random.Generator, noted: list[float]) -> Callable[[Distribution, str], Any]:
    def draw(distribution: Distribution, place: str) -> Any:
        value = distribution.draw(rng)
        noted.append(value if _is_numeric(distribution) else distribution.examples.index(value))
        return value

    return draw


def _is_numeric(distribution: Distribution) -> bool:
    return all(isinstance(value, numbers.Real) for value in distribution.examples)


def _shape(world: World) -> tuple[Any, ...]:
    game = world.seats.game
    fields = game.layout, game.withheld
    return game.roles, game.actions, fields, list(world.records), world.max_cycles


class _DrawnEpisode(EpisodeWrapper):
    def __init__(self, world: Drawn, episode: Episode, drawn: np.ndarray) -> None:
        super().__init__(world, episode)
        self._drawn = drawn

    def _bare(self) -> Episode:
        return self.episode._bare()

    def advance(self, actions: Actions) -> Step:
        step = super().advance(actions)
        return step._replace(records=np.concatenate([step.records, self._drawn], axis=1))
