"""Observation normalisation, by each network's own running mean and SD."""

import numpy as np

from coadapt.core.arrays import Features, Floats
from coadapt.core.observation import Layout

# Of a field's range, so that one which never varied in training does not explode when it does.
_LEAST_SD = 0.1


class Normaliser:
    def __init__(self, layout: Layout, sums: Floats) -> None:
        """`sums` (G, 3, fields) holds the count of batches, and the sums of their means and mean
        squares. Until there is a batch, observations pass as they are."""
        low, high = layout.finite_bounds()
        self._least_variance = (_LEAST_SD * np.where(high > low, high - low, 1)) ** 2
        self.load(sums)

    def load(self, sums: Floats) -> None:
        self.sums, self._is_blank = sums, not sums.any()
        count, total, squares = np.split(sums, 3, axis=1)
        mean, mean_square = total / np.maximum(count, 1), squares / np.maximum(count, 1)
        self._mean = mean.astype(np.float32)
        self._scale = ((mean_square - mean**2 + self._least_variance) ** -0.5).astype(np.float32)

    def add(self, rows: Features) -> None:
        """Take in a batch, (G, B, fields)."""
        wide = rows.astype(float)
        self.load(
            self.sums + np.stack([np.ones(wide[:, 0].shape), wide.mean(1), (wide**2).mean(1)], 1)
        )

    def __call__(self, rows: Features) -> Features:
        if self._is_blank:
            return rows
        centred = rows - self._mean
        centred *= self._scale
        return centred
