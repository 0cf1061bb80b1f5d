"""Several worlds as one, in which each episode is played in one of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import SkipValidation

from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.joined import JoinedEpisode
from coadapt.core.observation import Layout
from coadapt.core.streams import Streams
from coadapt.core.world import Episode, Record, World, require_world
from coadapt.core.wrappers import WorldWrapper

Worlds = World | Sequence[World]


def checked_worlds(given: Any) -> list[World]:
    """One world, or several of one game with the same fields and actions."""
    worlds = list(given) if isinstance(given, list | tuple) and given else [given]
    for world in worlds:
        require_world(world)
        first, game = worlds[0].seats.game, world.seats.game
        pairs = {
            "game": (first.name, game.name),
            "actions": (first.actions, game.actions),
            "observation fields": (first.layout.features, game.layout.features),
        }
        for what, (one, other) in pairs.items():
            if one != other:
                raise UsageError(f"{worlds[0]!r} and {world!r} differ in their {what}.")
    return worlds


def as_one_world(given: Worlds) -> World:
    first, *others = worlds = checked_worlds(given)
    for world in others:
        if (world.seats.names, world.max_cycles) != (first.seats.names, first.max_cycles):
            raise UsageError(f"{first!r} and {world!r} differ in their open seats or max_cycles.")
    return Alternatives(world=first, worlds=worlds) if others else first


class Alternatives(WorldWrapper):
    """Consecutive seeds, and a seed's consecutive episodes, take the worlds in turn."""

    worlds: SkipValidation[Sequence[World]] = ()
    """All of them. The first is also the world inside."""

    def __repr__(self) -> str:
        return f"one of {list(self.worlds)!r}"

    @property
    def records(self) -> Mapping[str, Record]:
        """Only those of the game, which all the worlds have."""
        return {
            name: record._replace(secret=any(one.records[name].secret for one in self.worlds))
            for name, record in self.announced.records.items()
        }

    @property
    def state_layout(self) -> Layout:
        return max((world.state_layout for world in self.worlds), key=lambda layout: layout.size)

    @property
    def cost_estimate(self) -> Cost:
        return max(world.cost_estimate for world in self.worlds)

    def worlds_of(self, streams: Streams) -> list[World]:
        """For each replicate."""
        return [self.worlds[(seed + streams.episode) % len(self.worlds)] for seed in streams.seeds]

    def start(self, streams: Streams) -> Episode:
        worlds = self.worlds_of(streams)
        return JoinedEpisode(worlds, streams, len(self.records), self.state_layout.size)
