"""`cross_play`: what each population earns when it shares a world with each other."""

import dataclasses
import itertools
from typing import Any

import numpy as np
import pandas as pd

from coadapt.core.arrays import Indices
from coadapt.core.errors import UsageError
from coadapt.core.names import look_up
from coadapt.core.progress import Progress, weighted
from coadapt.core.seats import Seats
from coadapt.core.simulation import seat_returns
from coadapt.core.team import share
from coadapt.core.world import World
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.candidates import populations_from
from coadapt.evaluation.statistics import Estimate, mean_interval
from coadapt.evaluation.suite import evaluation_seeds, return_format
from coadapt.reports import charts
from coadapt.reports.result import Result
from coadapt.reports.section import Picture, Section, Table


@dataclasses.dataclass(frozen=True, repr=False)
class CrossPlay(Result):
    """The result of `cross_play`."""

    FILES = (*Result.FILES, *(f"cross_play.{kind}" for kind in ("csv", "png", "pdf")))

    runs: pd.DataFrame
    """The `return` of a seat of each `policy`, by its `partner` and the `seed`."""
    title: str
    style: str

    @property
    def matrix(self) -> pd.DataFrame:
        """The mean return of a seat of the row's policy, beside the column's."""
        return self.runs.pivot_table("return", "policy", "partner", sort=False)

    def estimate(self, policy: str, partner: str) -> Estimate:
        """A cell of the matrix, with its interval over episodes."""
        own = look_up("policy", policy, dict(iter(self.runs.groupby("policy"))))
        return mean_interval(
            look_up("policy", partner, dict(iter(own.groupby("partner"))))["return"]
        )

    def tables(self) -> list[Table]:
        matrix = self.matrix
        rows = [[a, *(f"{self.estimate(a, b):{self.style}}" for b in matrix)] for a in matrix]
        is_own = np.eye(len(matrix), dtype=bool)
        own, other = (matrix.to_numpy()[cells].mean() for cells in (is_own, ~is_own))
        note = (
            f"Beside itself a policy earns {own:{self.style}} on average, and beside another "
            f"{other:{self.style}}. Intervals cover the episodes of these very policies."
        )
        return [Table(self.title, pd.DataFrame(rows, columns=["row beside column", *matrix]), note)]

    def report(self) -> tuple[str, list[Section]]:
        figure, (axes,) = charts.panels()
        matrix = self.matrix
        figure.set_size_inches(3.5 + 0.75 * len(matrix), 2.5 + 0.5 * len(matrix))
        charts.heat_map(axes, matrix, "Return of a seat of the row's policy", self.style)
        for label in axes.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right")
        axes.set(xlabel="Partner", ylabel="Policy")
        picture, (table,) = Picture("cross_play", "Cross-play.", figure), self.tables()
        data, details = {"cross_play": self.runs}, [table._replace(note="")]
        return "Cross-play", [Section("Summary", [table.note], [], [picture], data, details)]


def cross_play(
    world: World,
    policies: Any,
    *,
    role: str | None = None,
    runs: int = USUAL_RUNS,
    progress: Progress | None = None,
) -> CrossPlay:
    """The return of each policy when it shares the open seats of `world` with each other.

    Each of a pair takes half of every role, and then they change places.

    Args:
        policies: A dict by name, or a list of separate trainings.
        role: Instead, the first of a pair takes this role, and its partner all the others.
        runs: Episodes for each pair and seating.
        progress: Called with the fraction of the work just done.
    """
    populations, seeds = populations_from(policies, world), evaluation_seeds(runs)
    seats, names = world.seats, list(populations)
    first = _first_halves(seats) if role is None else seats.with_role(role)
    second = np.setdiff1d(np.arange(len(seats)), first)
    if not (len(first) and len(second)):
        lack = "two open seats" if role is None else f"open {role} seats, and some of another role"
        raise UsageError(f"Cross-play needs {lack}, which {world!r} does not have.")

    pairs = list(itertools.product(names, repeat=2))
    seatings = [share(seats, [(populations[a], first), (populations[b], second)]) for a, b in pairs]
    (advance,) = weighted(progress, [1], len(pairs) * len(seeds))
    returns = {
        pair: seat_returns(world, seating, seeds, advance)
        for pair, seating in zip(pairs, seatings, strict=True)
    }
    frames = []
    for a, b in pairs:
        own = [returns[a, b][:, first]]
        if role is None:
            own.append(returns[b, a][:, second])
        means = np.hstack(own).mean(1)
        frames.append(pd.DataFrame({"policy": a, "partner": b, "seed": seeds, "return": means}))
    title = f"Return per {role or 'seat'} in {world!r}"
    return CrossPlay(pd.concat(frames, ignore_index=True), title, return_format(world))


def _first_halves(seats: Seats) -> Indices:
    """Of each role. Roles with an odd seat give it to the two sides in turn."""
    halves, n_odd = [], 0
    for positions in map(seats.with_role, seats.role_names):
        n_odd += len(positions) % 2
        halves.append(positions[: (len(positions) + n_odd % 2) // 2])
    return np.concatenate(halves)
