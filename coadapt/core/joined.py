"""Episodes of different worlds, with the same seats, as the replicates of one batch."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Features, Floats
from coadapt.core.observation import Observation
from coadapt.core.streams import Streams
from coadapt.core.world import Episode, Step, World


class JoinedEpisode(Episode):
    def __init__(
        self,
        worlds: Sequence[World],
        streams: Streams,
        n_records: int,
        state_size: int,
        apart: bool = False,
        bare: bool = False,
    ) -> None:
        """`worlds` has one for each replicate. Only the first records are kept, and a smaller
        state is padded with zeros. Replicates of one world step together, unless kept `apart`.
        With `bare`, those records are all the game's own."""
        self._n_records, self._state_size = n_records, state_size
        keys = np.arange(len(worlds)) if apart else np.array(list(map(id, worlds)))
        parts = [np.flatnonzero(keys == key) for key in dict.fromkeys(keys.tolist())]
        started = [worlds[rows[0]].start(streams.take(rows)) for rows in parts]
        self._episodes = [episode._bare() for episode in started] if bare else started
        # One reordering of the whole batch is quicker than picking out each part's rows.
        self._by_part = np.concatenate(parts)
        self._by_replicate = self._by_part.argsort()
        self._rows = [slice(*ends) for ends in pairwise(accumulate(map(len, parts), initial=0))]
        self.observation = self._observe([episode.observation for episode in self._episodes])

    def advance(self, actions: Actions) -> Step:
        by_part = actions.take(self._by_part, 0)
        steps = [e.step(by_part[rows]) for e, rows in zip(self._episodes, self._rows, strict=True)]
        observations, rewards, records = zip(*steps, strict=True)
        kept = self._joined([part[:, : self._n_records] for part in records])
        return Step(self._observe(observations), self._joined(rewards), kept)

    def set_levers(self, levels: Mapping[str, Floats]) -> None:
        for episode, rows in zip(self._episodes, self._rows, strict=True):
            episode.set_levers({k: level[self._by_part[rows]] for k, level in levels.items()})
        self.observation = self._observe([episode.observation for episode in self._episodes])

    def state(self) -> Features:
        return self._joined([self._padded(episode.state()) for episode in self._episodes])

    def everyone(self) -> tuple[Actions, Floats] | None:
        parts: list[Any] = [episode.everyone() for episode in self._episodes]
        if parts[0] and len({actions.shape[1] for actions, _ in parts}) > 1:
            return super().everyone()  # the worlds have only their open seats in common
        return parts[0] and tuple(map(self._joined, zip(*parts, strict=True)))

    def traits(self) -> dict[str, Floats]:
        parts = [episode.traits() for episode in self._episodes]
        return {name: self._joined([part[name] for part in parts]) for name in parts[0]}

    def _padded(self, state: Features) -> Features:
        missing = self._state_size - state.shape[1]
        return np.pad(state, [(0, 0), (0, missing)]) if missing > 0 else state

    def _observe(self, parts: Sequence[Observation]) -> Observation:
        if len(parts) == 1:
            return parts[0]
        shared = self._joined([part.shared for part in parts])
        return Observation.around(parts[0].layout, shared, self._joined([p.own for p in parts]))

    def _joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays).take(self._by_replicate, 0)
