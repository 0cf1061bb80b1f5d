"""Observation normalisation, by each network's own running mean and SD."""

import numpy as np

from coadapt.core.arrays import Features, Floats
from coadapt.core.observation import Layout, Observation
from coadapt.policies.neural.inputs import Block

# Of a field's range, so that one which never varied in training does not explode when it does.
_LEAST_SD = 0.1


class Normaliser:
    def __init__(self, layout: Layout, sums: Floats) -> None:
        """`sums` (G, 3, fields) holds the count of rounds, and the sums of their means and mean
        squares. Until there is a round, observations pass as they are."""
        low, high = layout.finite_bounds()
        self._least_variance = (_LEAST_SD * np.where(high > low, high - low, 1)) ** 2
        self.load(sums)

    def load(self, sums: Floats) -> None:
        self.sums, self._is_blank = sums, not sums.any()
        count, total, squares = np.split(sums, 3, axis=1)
        mean, mean_square = total / np.maximum(count, 1), squares / np.maximum(count, 1)
        self._mean = mean.astype(np.float32)
        self._scale = ((mean_square - mean**2 + self._least_variance) ** -0.5).astype(np.float32)

    def add(self, seen: Observation, block: Block, n_rounds: int) -> None:
        """Take in what `block` saw in a rollout. Its last observation belongs to the next one."""
        means, end = np.ones_like(self.sums), len(seen.own) // (n_rounds + 1) * n_rounds
        fields = seen.shared[None, :end], block.by_network(seen.own[:end])
        for part, rows in zip(np.split(means, [seen.layout.n_shared], 2), fields, strict=True):
            wide = rows.mT.astype(float, "C")
            part[:, 1], part[:, 2] = wide.mean(2), (wide**2).mean(2)
        self.load(self.sums + n_rounds * means)

    def __call__(self, rows: Features) -> Features:
        if self._is_blank:
            return rows
        centred = rows - self._mean
        centred *= self._scale
        return centred
