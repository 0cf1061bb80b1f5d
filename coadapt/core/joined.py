"""Episodes of different worlds, with the same seats, as the replicates of one batch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Features, Floats, Positions, as_slice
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
    ) -> None:
        """`worlds` has one for each replicate. Only the first records are kept, and a smaller
        state is padded with zeros. Replicates of one world step together, unless kept `apart`."""
        self._n_worlds, self._n_records, self._state_size = len(worlds), n_records, state_size
        self._parts: list[tuple[Positions, Episode]] = []
        keys = np.arange(len(worlds)) if apart else np.array(list(map(id, worlds)))
        for key in dict.fromkeys(keys.tolist()):
            rows = np.flatnonzero(keys == key)
            self._parts.append((as_slice(rows), worlds[rows[0]].start(streams.take(rows))))
        self.observation = self._observe()

    def advance(self, actions: Actions) -> Step:
        steps = [episode.step(actions[rows]) for rows, episode in self._parts]
        rewards = self._joined([step.rewards for step in steps])
        records = self._joined([step.records[:, : self._n_records] for step in steps])
        return Step(self._observe(), rewards, records)

    def state(self) -> Features:
        return self._gathered(lambda episode: self._padded(episode.state()))

    def everyone(self) -> tuple[Actions, Floats] | None:
        parts: list[Any] = [episode.everyone() for _, episode in self._parts]
        if parts[0] and len({actions.shape[1] for actions, _ in parts}) > 1:
            return super().everyone()  # the worlds have only their open seats in common
        return parts[0] and tuple(map(self._joined, zip(*parts, strict=True)))

    def traits(self) -> dict[str, Floats]:
        parts = [episode.traits() for _, episode in self._parts]
        return {name: self._joined([part[name] for part in parts]) for name in parts[0]}

    def _padded(self, state: Features) -> Features:
        missing = self._state_size - state.shape[1]
        return np.pad(state, [(0, 0), (0, missing)]) if missing > 0 else state

    def _observe(self) -> Observation:
        first = self._parts[0][1].observation
        if len(self._parts) == 1:
            return first
        shared = self._gathered(lambda episode: episode.observation.shared)
        return Observation.around(first.layout, shared, self._gathered(lambda e: e.observation.own))

    def _gathered(self, read: Callable[[Episode], NDArray[Any]]) -> NDArray[Any]:
        return self._joined([read(episode) for _, episode in self._parts])

    def _joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        if len(arrays) == 1:
            return arrays[0]
        joined = np.empty((self._n_worlds, *arrays[0].shape[1:]), arrays[0].dtype)
        for (rows, _), array in zip(self._parts, arrays, strict=True):
            joined[rows] = array
        return joined
