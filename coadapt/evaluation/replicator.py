"""Equilibria and replicator dynamics of a population game whose payoffs are known on a grid.

A mix gives each of K policies a share. Between the grid's mixes, payoffs are linear in each cell.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from coadapt.core.arrays import Floats, Indices
from coadapt.evaluation.statistics import CONFIDENCE

_TOLERANCE = 1e-9
_FINE_STEPS = 24


class RestPoint(NamedTuple):
    mix: Floats
    payoff: float
    is_stable: bool
    """Whether the replicator dynamics return to it from every mix nearby."""


class Grid:
    """Mixes in which the shares are multiples of `1 / steps`, as nearly as `n_seats` allows."""

    def __init__(self, n_policies: int, steps: int, n_seats: int) -> None:
        # A point is a list of cuts, which divide the seats among the policies.
        points = list(itertools.combinations_with_replacement(range(steps + 1), n_policies - 1))
        cuts = np.round(np.array(points) * n_seats / steps).astype(np.intp)
        self.counts: Indices = np.diff(cuts, prepend=0, append=n_seats)
        self.mixes: Floats = self.counts / n_seats
        self.cells: Indices = np.array(list(_cells(points)))
        """(cells, K): the mixes at the corners of each."""

    def interpolated(self, payoffs: Floats, mixes: Floats) -> Floats:
        """From payoffs (grid, K) to those at other `mixes` (m, K)."""
        weights = np.einsum("mk,ckj->mcj", mixes, np.linalg.inv(self.mixes[self.cells]))
        cell = weights.min(2).argmax(1)
        inside = weights[np.arange(len(mixes)), cell]
        between: Floats = np.einsum("mj,mjk->mk", inside, payoffs[self.cells[cell]])
        return between

    def velocity(self, payoffs: Floats, mixes: Floats) -> Floats:
        """A policy's share grows at the rate by which it earns more than the mean."""
        earned = self.interpolated(payoffs, mixes)
        change: Floats = mixes * (earned - (mixes * earned).sum(1, keepdims=True))
        return change

    def _equilibria(self, payoffs: Floats) -> Iterator[Floats]:
        """The mixes at which the policies in use earn the same, and no other earns more."""
        scaled = payoffs / (np.abs(payoffs).max() or 1.0)
        for corners in self._faces():
            used, earned = np.flatnonzero(self.counts[corners].any(0)), scaled[corners]
            # The corners' weights add up to 1, and leave no policy in use ahead of the first.
            system = (earned[:, used] - earned[:, used[:1]]).T
            system[0] = 1
            if abs(np.linalg.det(system)) <= _TOLERANCE ** (len(used) - 1) / 2:
                continue
            weights = np.linalg.inv(system)[:, 0]
            there = weights @ earned
            if there.max() <= there[used[0]] + _TOLERANCE and weights.min() >= -_TOLERANCE:
                yield weights.clip(0) @ self.mixes[corners]

    def rest_points(self, payoffs: Floats) -> list[RestPoint]:
        """The distinct equilibria of payoffs (grid, K)."""
        mixes = np.reshape(list(self._equilibria(payoffs)), (-1, payoffs.shape[1]))
        distinct = np.unique(mixes.round(7) + 0.0, axis=0)
        earned = (distinct * self.interpolated(payoffs, distinct)).sum(1)
        return [
            RestPoint(mix, float(payoff), self._is_stable(payoffs, mix))
            for mix, payoff in zip(distinct, earned, strict=True)
        ]

    def are_significant(self, returns: Floats, equilibria: Floats) -> list[bool]:
        """Whether noise in `returns` (grid, K, episodes) cannot explain each of `equilibria`.

        Among the mixes that lie nearest to it, each policy in use must somewhere earn more than
        each other policy. The paired tests are corrected for the grid's size, as by Bonferroni.
        """
        n_mixes, k, n_episodes = returns.shape
        mixes = np.vstack([self.mixes, Grid(k, _FINE_STEPS, _FINE_STEPS).mixes])
        earned = self.interpolated(returns.reshape(n_mixes, -1), mixes).reshape(-1, k, n_episodes)
        leads = earned[:, :, None] - earned[:, None]
        critical = special.stdtrit(n_episodes - 1, 1 - (1 - CONFIDENCE) / (n_mixes * k * (k - 1)))
        noise = critical * leads.std(-1, ddof=1) / np.sqrt(n_episodes)
        margin = noise + _TOLERANCE * np.abs(returns).max()
        is_ahead = (leads.mean(-1) > margin) | np.eye(k, dtype=bool)
        nearest = np.linalg.norm(mixes[:, None] - equilibria, axis=2).argmin(1)
        return [
            bool(is_ahead[nearest == i].any(0)[mix > 0].all()) for i, mix in enumerate(equilibria)
        ]

    def _faces(self) -> list[list[int]]:
        """Those with as many corners as policies in use, where equal payoffs fix one point."""
        faces = {
            face
            for cell in self.cells.tolist()
            for size in range(1, len(cell) + 1)
            for face in itertools.combinations(sorted(cell), size)
        }
        return [list(f) for f in sorted(faces) if self.counts[list(f)].any(0).sum() == len(f)]

    def _is_stable(self, payoffs: Floats, mix: Floats) -> bool:
        """By the eigenvalues of the dynamics, from small steps away from the largest share."""
        step, largest = 1e-5, mix.argmax()
        others = np.delete(np.arange(len(mix)), largest)
        directions = np.eye(len(mix))[others] - np.eye(len(mix))[largest]
        velocities = self.velocity(payoffs, np.vstack([mix, mix + step * directions]))
        jacobian = (velocities[1:] - velocities[0])[:, others] / step
        margin = 10 * (step * np.ptp(payoffs) + _TOLERANCE * np.abs(payoffs).max())
        return bool(np.linalg.eigvals(jacobian).real.max() < -margin)


def _cells(points: list[tuple[int, ...]]) -> Iterator[list[int]]:
    """From each point, raising its cuts one after another, in any order, walks round a cell."""
    place = {point: i for i, point in enumerate(points)}
    for point in points:
        for order in itertools.permutations(range(len(point))):
            corners = [
                tuple(cut + (i in order[:n]) for i, cut in enumerate(point))
                for n in range(len(point) + 1)
            ]
            if all(corner in place for corner in corners):
                yield [place[corner] for corner in corners]
