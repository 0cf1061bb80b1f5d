"""The worlds of one training, played episode after episode as a single batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coadapt.core.arrays import Actions, Features, require_shape
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenGameTable, read_only
from coadapt.core.joined import JoinedEpisode
from coadapt.core.observation import Observation
from coadapt.core.seats import Game, Seats
from coadapt.core.simulation import mixes_replicates
from coadapt.core.state import State
from coadapt.core.streams import Streams, spawn_seeds
from coadapt.core.world import Step, World


class TrainingWorlds:
    """Every world gets an equal share of the episodes. Those of the same shape are assigned in
    turn to the replicates of one episode, and others take turns by episode."""

    def __init__(self, worlds: Sequence[World], n_worlds: int, seed: int, replayable: bool) -> None:
        alike: dict[Any, list[World]] = {}
        self._turns: list[tuple[list[World], int]] = []
        for world in worlds:
            require_memory(
                n_worlds * world.cost_estimate.n_bytes, f"{n_worlds:,} worlds (n_worlds)"
            )
            seats = world.seats
            shape = (tuple(seats.names), seats.game.layout, world.max_cycles)
            group = alike.setdefault(shape, [])
            self._turns.append((group, len(group)))
            group.append(world)
        self._seeds, self._replayable = spawn_seeds(seed, "worlds", n_worlds), replayable
        self._n_records = len(worlds[0].announced.records)
        self._state_size = max(world.state_layout.size for world in worlds)
        self._apart = any(mixes_replicates(world, n_worlds) for world in worlds)
        self._stored_as = worlds[0].seats.game.stored_action_dtype

    def _assigned(self, episode: int) -> list[World]:
        """The world of each replicate."""
        cycle, turn = divmod(episode, len(self._turns))
        group, place = self._turns[turn]
        first = (cycle * len(group) + place) * len(self._seeds)
        return [group[(first + i) % len(group)] for i in range(len(self._seeds))]

    def steps_before_last_world(self) -> int:
        """The agent-steps that pass before the last of the worlds is first played."""
        unplayed, steps = {id(group[place]) for group, place in self._turns}, 0
        for worlds in map(self._assigned, range(len(self._turns))):
            unplayed -= set(map(id, worlds))
            if unplayed:
                steps += len(worlds) * len(worlds[0].seats) * worlds[0].max_cycles
        return steps

    def begin(self, episode: int) -> tuple[Seats, Streams]:
        """Start an episode. Returns its open seats, and the streams of whoever plays them."""
        worlds, streams = self._assigned(episode), Streams(self._seeds, episode)
        sizes = self._n_records, self._state_size
        self._batch = JoinedEpisode(worlds, streams, *sizes, self._apart, bare=True)
        self.episode, self.round, self._length = episode, 0, worlds[0].max_cycles
        self._played: list[Actions] = []
        self._games = [world.seats.game for world in worlds]
        self.reward_scales = read_only(
            np.array([[game.reward_scale] for game in self._games], float)
        )
        seats = Seats(common_game(self._games), worlds[0].seats.numbers)
        return seats, streams.for_policy(int(seats.numbers[0]))

    def games(self) -> Sequence[Game]:
        return tuple(self._games)

    @property
    def is_over(self) -> bool:
        return self.round == self._length

    def step(self, actions: Actions) -> Step:
        """Its records are only those of the game, which all the worlds have."""
        step = self._batch.step(actions)
        require_shape("records", step.records.shape[1:], (self._n_records,))
        read_only(step.rewards)
        self.round += 1
        if self._replayable:
            self._played.append(actions.astype(self._stored_as))
        return step

    @property
    def observation(self) -> Observation:
        return self._batch.observation

    def state(self) -> Features:
        return np.array(self._batch.state(), np.float32)

    def state_dict(self) -> State:
        """The seeds and the episode's actions decide all else, the background agents included. So
        a checkpoint needs nothing from inside a world or a policy."""
        return {"episode": self.episode, "actions": np.array(self._played)}

    def replay(self, state: State) -> None:
        """After `begin`, play the rounds that the checkpoint had behind it."""
        for actions in state["actions"]:
            self.step(actions.astype(np.int64))


def common_game(games: Sequence[Game]) -> Game:
    """The first, without any rule or reward scale that is not the same in all."""
    first, *others = {id(game): game for game in games}.values()
    rules = {
        k: v
        for k, v in first.rules.items()
        if all(np.array_equal(g.rules.get(k, np.nan), v) for g in others)
    }
    has_one_scale = all(game.reward_scale == first.reward_scale for game in others)
    if has_one_scale and len(rules) == len(first.rules):
        return first
    common = object.__new__(Game if has_one_scale else _GameOfManyScales)
    vars(common).update(vars(first), rules=_CommonRules(rules))
    return common


class _CommonRules(FrozenGameTable[float]):
    def __missing__(self, name: str) -> float:
        raise UsageError(
            f"The worlds of this training do not all have the same {name}. Read each replicate's "
            "from setup.games(), in reset."
        )


class _GameOfManyScales(Game):
    def __repr__(self) -> str:
        return f"Game({self.name!r})"

    @property
    def reward_scale(self) -> float:
        raise UsageError(
            "The worlds of this training differ in their reward_scale. Divide the rewards by "
            "transition.reward_scales."
        )
