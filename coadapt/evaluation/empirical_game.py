"""`empirical_game`: which of two or three policies a seat would choose, at every mix of them."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.parameters import Count, checked
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import seat_returns
from coadapt.core.team import Policies, assign, share
from coadapt.core.world import World
from coadapt.evaluation import USUAL_RUNS, mix_figures
from coadapt.evaluation.candidates import populations_from
from coadapt.evaluation.replicator import Grid, RestPoint
from coadapt.evaluation.statistics import mean_interval
from coadapt.evaluation.suite import evaluation_seeds, return_format
from coadapt.reports.result import Result
from coadapt.reports.section import Picture, Section, Table

_USUAL_STEPS = {2: 10, 3: 6}
_MOST_STEPS = {2: 1000, 3: 40}
_NOISE_NOTE = (
    "Around an equilibrium that is not significant, the payoffs cannot be told apart, so noise may "
    "have made it. More runs or fewer steps may settle that."
)


@dataclasses.dataclass(frozen=True, repr=False)
class EmpiricalGame(Result):
    """The result of `empirical_game`."""

    FILES = (*Result.FILES, "payoffs.csv", "equilibria.csv", "replicator.png", "replicator.pdf")

    names: list[str]
    grid: Grid
    returns: Floats
    """Of a seat that plays each policy, when the others play each mix: (mixes, policies, runs)."""
    title: str
    style: str

    @cached_property
    def payoffs(self) -> pd.DataFrame:
        """For each mix of the other seats, and each `policy`: the `return`, `low` and `high`."""
        rows = [
            (*mix, name, *mean_interval(runs))
            for mix, by_policy in zip(self.grid.mixes, self.returns, strict=True)
            for name, runs in zip(self.names, by_policy, strict=True)
        ]
        return pd.DataFrame(rows, columns=[*self._shares, "policy", "return", "low", "high"])

    @cached_property
    def equilibria(self) -> pd.DataFrame:
        """For each: the policies' shares, a seat's `return`, whether it is `stable` under the
        replicator dynamics, and whether it is `significant`, rather than perhaps noise."""
        rows = [
            (*mix, payoff, is_stable, is_significant)
            for (mix, payoff, is_stable), is_significant in zip(
                self._rest_points, self._significant, strict=True
            )
        ]
        return pd.DataFrame(rows, columns=[*self._shares, "return", "stable", "significant"])

    def tables(self) -> list[Table]:
        by_mix = [
            (*(f"{x:.0%}" for x in mix), *(f"{mean_interval(r):{self.style}}" for r in by_policy))
            for mix, by_policy in zip(self.grid.mixes, self.returns, strict=True)
        ]
        columns = [*self._shares, *(f"return of {name}" for name in self.names)]
        found = [
            (
                *(f"{x:.0%}" for x in mix),
                f"{payoff:{self.style}}",
                "yes" if stable else "no",
                "yes" if significant else "no",
            )
            for *mix, payoff, stable, significant in self.equilibria.itertuples(index=False)
        ]
        note = "" if all(self._significant) else _NOISE_NOTE
        return [
            Table(f"{self.title}, by the mix of the others", pd.DataFrame(by_mix, columns=columns)),
            Table("Equilibria", pd.DataFrame(found, columns=self.equilibria.columns), note),
        ]

    def picture(self, name: str = "replicator") -> Picture:
        """The payoffs and the replicator dynamics."""
        draw = mix_figures.line if len(self.names) == 2 else mix_figures.triangle
        caption = (
            f"{self.title}. Arrows show the replicator dynamics. Filled dots are stable "
            "equilibria, and open dots unstable ones. Only the significant ones are drawn."
        )
        rests = list(itertools.compress(self._rest_points, self._significant))
        return Picture(name, caption, draw(self.names, self.grid, self.returns, rests))

    def report(self) -> tuple[str, list[Section]]:
        by_mix, equilibria = self.tables()
        data = {"payoffs": self.payoffs, "equilibria": self.equilibria}
        section = Section("Summary", [], [equilibria], [self.picture()], data, [by_mix])
        return f"The game between {' and '.join(self.names)}", [section]

    @cached_property
    def _rest_points(self) -> list[RestPoint]:
        return self.grid.rest_points(self.returns.mean(-1))

    @cached_property
    def _significant(self) -> list[bool]:
        mixes = np.array([rest.mix for rest in self._rest_points])
        return self.grid.are_significant(self.returns, mixes)

    @property
    def _shares(self) -> list[str]:
        return [f"share of {name}" for name in self.names]


def empirical_game(
    world: World,
    policies: Any,
    *,
    steps: int | None = None,
    runs: int = USUAL_RUNS,
    progress: Progress | None = None,
) -> EmpiricalGame:
    """The payoff of each of two or three policies at every mix, and the equilibria of that game.

    A payoff is the return of a seat that plays the policy, while the other open seats play the mix.

    Args:
        world: Its open seats must have one role. Fill the others with `with_background`.
        policies: A dict by name.
        steps: Shares are multiples of `1 / steps`. By default 10 for two policies, and 6 for three.
        runs: Episodes for each mix and policy.
        progress: Called with the fraction of the work just done.
    """
    populations = populations_from(policies, world)
    seeds = evaluation_seeds(runs)
    seats = world.seats
    k, n_others = len(populations), len(seats) - 1
    if k > 3:
        raise UsageError(f"An empirical game takes two or three policies, not {k}.")
    if len(seats.role_names) > 1 or not n_others:
        raise UsageError(
            f"An empirical game needs two or more open seats, all of one role, but {world!r} has "
            f"{len(seats)} of {' and '.join(seats.role_names)}. Seat any other role with "
            "with_background, or --role."
        )
    steps = checked("steps", steps, Annotated[Count, Field(le=_MOST_STEPS[k])] | None)
    grid = Grid(k, min(steps or _USUAL_STEPS[k], n_others), n_others)

    # Every seat of a policy has the same others, so all of them measure its payoff.
    counts = [[tuple(others + one) for one in np.eye(k, dtype=int)] for others in grid.counts]
    distinct = list(dict.fromkeys(whole for row in counts for whole in row))
    (advance,) = weighted(progress, [1], len(distinct) * len(seeds))
    players = list(populations.values())
    groups = [group for one in players for group in assign(one, seats)]
    seats_differ = len(groups) > len(players) or any(group.policy.trained_on for group in groups)
    means = {
        whole: _mean_returns(world, players, whole, seeds, seats_differ, advance)
        for whole in distinct
    }
    returns = np.array([[means[whole][i] for i, whole in enumerate(row)] for row in counts])
    title = f"Return per {seats.role_names[0]} in {world!r}"
    return EmpiricalGame(list(populations), grid, returns, title, return_format(world))


def _mean_returns(
    world: World,
    players: Sequence[Policies],
    counts: Sequence[int],
    seeds: Sequence[int],
    shuffle: bool,
    progress: Progress,
) -> Floats:
    """Of each policy's seats: (policies, seeds). Trained seats differ from each other, so `shuffle`
    draws them anew in each episode, at the cost of playing those one by one."""
    n_seats, means = len(world.seats), []
    for batch in [[seed] for seed in seeds] if shuffle else [seeds]:
        order = np.random.default_rng(batch).permutation(n_seats) if shuffle else range(n_seats)
        positions = list(map(np.sort, np.split(np.array(order), np.cumsum(counts)[:-1])))
        seating = share(world.seats, zip(players, positions, strict=True))
        by_seat = seat_returns(world, seating, batch, progress)
        means.append([by_seat[:, at].sum(1) / max(len(at), 1) for at in positions])
    return np.hstack(means)
