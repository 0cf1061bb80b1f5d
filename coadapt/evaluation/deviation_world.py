"""The world of one seat that deviates, while a population goes on as it was."""

import numpy as np

from coadapt.core.arrays import Actions, Indices
from coadapt.core.cost import Cost
from coadapt.core.observation import Observation
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.team import Policies, Team, assign, total_cost
from coadapt.core.world import Episode, Step, World
from coadapt.core.wrappers import EpisodeWrapper, WorldWrapper


class DeviationWorld(WorldWrapper):
    """Its one open seat overrules `policy` in one of `positions`, which is drawn for each episode.

    `policy` still decides for all the open seats of `world`, with the same random draws as in
    `simulate`. So the other seats differ from that run only by their reactions to the deviation.
    """

    def __init__(self, world: World, policy: Policies, positions: Indices) -> None:
        super().__init__(world)
        self.groups, self.positions = assign(policy, world.seats), positions

    def __repr__(self) -> str:
        return repr(self.world)

    @property
    def seats(self) -> Seats:
        return self.world.seats.take(self.positions[:1])

    @property
    def cost_estimate(self) -> Cost:
        return total_cost(self.world.cost_estimate, self.groups)

    def drawn_positions(self, streams: Streams) -> Indices:
        return streams.for_deviation().each(lambda rng: rng.choice(self.positions))

    def start(self, streams: Streams) -> Episode:
        return _Deviation(self, streams)


class _Deviation(EpisodeWrapper):
    def __init__(self, deviation: DeviationWorld, streams: Streams) -> None:
        self._population = Team(deviation.groups, deviation.world.seats, streams)
        self._seat = np.arange(len(streams))[:, None], deviation.drawn_positions(streams)[:, None]
        super().__init__(deviation, deviation.world.start(streams))

    def observe(self, observation: Observation) -> Observation:
        return Observation.around(
            observation.layout, observation.shared, observation.own[self._seat]
        )

    def advance(self, actions: Actions) -> Step:
        before = self.episode.observation
        everyone = np.array(self._population.act(before))
        everyone[self._seat] = actions
        after, rewards, records = self.episode.step(everyone)
        self._population.update(before, everyone, rewards, after)
        return Step(self.observe(after), rewards[self._seat], records)
