"""Do private views give back the benefit that computation destroys?"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from coadapt.baselines.el_farol import metrics
from coadapt.baselines.el_farol.paper import SEEDS
from coadapt.baselines.findings import intervals_by
from coadapt.core.arrays import Actions, Floats
from coadapt.core.observation import Observation
from coadapt.core.progress import Progress, weighted
from coadapt.core.scenario import last_rounds
from coadapt.core.simulation import simulate
from coadapt.core.streams import Streams
from coadapt.core.world import Episode, Step, World
from coadapt.core.wrappers import EpisodeWrapper, WorldWrapper
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import GeneticAR
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

if TYPE_CHECKING:
    import xarray as xr

SIZES, POLLS, _PUBLIC = (2, 4, 8, 16, 32, 64), (4, 16, 64), 100
_MEASURES = {
    "societal_benefit": "Societal benefit",
    "fairness": "Fairness",
    "disagreement": "Two patrons choose differently",
    "switching": "A patron changes its choice",
}


class Polled(WorldWrapper):
    """A bar with neighbours, where a patron instead asks as many others at random each week.

    Views are then as private and as noisy, but no two patrons keep watching each other.
    """

    def start(self, streams: Streams) -> Episode:
        return _Polls(self, streams)


class _Polls(EpisodeWrapper):
    def __init__(self, wrapper: Polled, streams: Streams) -> None:
        super().__init__(wrapper, wrapper.world.start(streams))
        self._generators = streams.for_draws().generators  # which the bar inside does not use

    def advance(self, actions: Actions) -> Step:
        step, before = super().advance(actions), self.observation
        n, seen = actions.shape[1], step.observation
        size = round(n * seen["neighbourhood"][0, 0].item())
        others_out = actions.sum(1, keepdims=True) - actions
        polls = [
            rng.hypergeometric(out, n - 1 - out, size) / size
            for rng, out in zip(self._generators, others_out, strict=True)
        ]
        own, (_, columns) = seen.own.copy(), seen.layout.locate("attendance")
        own[..., columns] = np.dstack([polls, before["attendance"][..., :-1]])
        return step._replace(observation=Observation.around(seen.layout, seen.shared, own))


def section(progress: Progress) -> Section:
    data = measure(progress)
    figure, grid = charts.panels(len(_MEASURES), columns=2, sharex=True)
    for axes, (column, label) in zip(grid, _MEASURES.items(), strict=True):
        for name, own in data.groupby("patrons", sort=False):
            by_seed = own.pivot(index="seed", columns="seen", values=column)
            charts.error_bars(axes, str(name), by_seed.columns, by_seed)
        axes.set(xscale="log", xlabel="Patrons seen", ylabel=label, ylim=0)
        axes.minorticks_off()
        axes.set_xticks([*SIZES, _PUBLIC], [*map(str, SIZES), "all"])
    charts.legend(grid[0])

    benefit = data.pivot(index="seed", columns=["patrons", "seen"], values="societal_benefit")
    gains = [
        f"with {'public attendance' if size == _PUBLIC else f'{size} neighbours'}, by "
        f"{mean_interval(benefit['G = 10', size] - benefit['G = 0', size]):+.1f}"
        for size in (_PUBLIC, SIZES[1])
    ]
    return Section(
        "El Farol with neighbours",
        [
            "The paper's patrons evolve their forecasts for G generations a week. Each sees its "
            f"nearest neighbours on a ring, or polls as many others at random each week. "
            f"{_PUBLIC} stands for the public attendance. All figures cover the last 100 weeks of "
            f"{len(SEEDS)} runs.",
            f"Going from G = 0 to G = 10 changes societal benefit {'; and '.join(gains)}.",
        ],
        [
            Table(str(name), intervals_by(own.drop(columns="patrons"), "seen", ".2f"))
            for name, own in data.groupby("patrons", sort=False)
        ],
        [Picture("neighbours", "Against the size of a view, with one standard error.", figure)],
        {"neighbours": data},
    )


def measure(progress: Progress) -> pd.DataFrame:
    """A row for each kind of patron, size of view and seed."""
    rings = {size: ElFarol(information="neighbours", neighbours=size) for size in SIZES}
    views: dict[str, Mapping[int, World]] = {
        "": rings | {_PUBLIC: ElFarol()},
        ", polls": {size: Polled(world=rings[size]) for size in POLLS},
    }
    cells = [
        (f"G = {generations}{kind}", size, bar, generations)
        for kind, bars in views.items()
        for generations in (0, 10)
        for size, bar in bars.items()
    ]
    frames, parts = [], weighted(progress, [cell[-1] + 1 for cell in cells], len(SEEDS))
    for (name, size, bar, generations), part in zip(cells, parts, strict=True):
        patrons = GeneticAR(generations=generations)
        runs = simulate(bar, patrons, SEEDS, per_agent=True, progress=part)
        cell = {"patrons": name, "seen": size, "seed": SEEDS}
        frames.append(pd.DataFrame(cell | _measures(runs, bar)))
    return pd.concat(frames, ignore_index=True)


def _measures(runs: "xr.Dataset", world: World) -> dict[str, Floats]:
    went = last_rounds(runs)["action"].values
    going = went.mean(2)
    return {
        "societal_benefit": metrics.societal_benefit(runs, world),
        "fairness": metrics.fairness(runs, world),
        "disagreement": (2 * going * (1 - going)).mean(1),
        "switching": (went[:, 1:] != went[:, :-1]).mean((1, 2)),
    }
