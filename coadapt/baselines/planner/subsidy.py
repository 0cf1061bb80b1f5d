"""What is the cheapest way to tip an economy of unknown costs?"""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from coadapt.baselines.planner import comparison, suite
from coadapt.baselines.planner.comparison import NONE, TRAINED, Runs
from coadapt.baselines.uptake.metrics import ADOPTED
from coadapt.baselines.uptake.paper import RECONSTRUCTION
from coadapt.core.progress import Progress, weighted
from coadapt.reports import charts
from coadapt.reports.output import without_repeats
from coadapt.reports.section import Picture, Section, Table

N_RUNS = 300
ECONOMIES = {
    "subsidy": "Process-oriented, 1,000 rounds",
    "subsidy_short": "Process-oriented, 300 rounds",
    "subsidy_learners": "Q-learners, 1,000 rounds",
}
_COST, _N_BANDS = "drawn_integration_cost", 12


def section(progress: Progress) -> Section:
    figure, grid = charts.panels(2 * len(ECONOMIES), columns=len(ECONOMIES))
    rows, ratios, by_scenario = [], [], {}
    parts = weighted(progress, [1] * len(ECONOMIES), 1)
    for i, (scenario, title) in enumerate(ECONOMIES.items()):
        world = suite.SCENARIOS[scenario].world
        runs = comparison.played(world, comparison.planners_of(scenario), N_RUNS, parts[i])
        by_scenario[scenario], n_agents = runs, world.of_seed(0).seats.game.n_agents
        rows += [{"economy": title, **_row(runs, name, n_agents)} for name in runs]
        if ratio := comparison.times_the_timetable(runs):
            ratios.append({"economy": title, "ratio": f"{ratio:.2f}"})
        _draw_gains(grid[i], runs, title)
        _draw_levels(grid[i + len(ECONOMIES)], runs, suite.PRESETS[scenario]["every"])
    charts.legend(grid[0])
    tables = [Table("Subsidising", without_repeats(pd.DataFrame(rows), "economy"))]
    if ratios:
        tables.append(Table("IPPO's gain, as a multiple of the timetable's", pd.DataFrame(ratios)))
    caption = (
        "Above, each planner's gain by the hidden cost, with a band of one standard error. Below, "
        "the subsidy that one planner offers in each economy."
    )
    return Section(
        "A planner: the cheapest way to tip an economy of unknown costs",
        [
            f"{RECONSTRUCTION} This experiment is not the paper's.",
            "The integration cost is drawn from 30 to 300, and the planner is not told it. Every "
            "ten rounds it offers each user of software 0, 10, 25, 50 or 100 a round. It earns "
            "the welfare, less 0.3 for each unit that it pays out. Its gain is what it earns above "
            "no intervention. Gain and spending are per agent and round. An economy has tipped if "
            f"{ADOPTED:.0%} of its manufacturers use software in the last ten rounds.",
            comparison.method(f"{N_RUNS} other economies"),
        ],
        tables,
        [Picture("subsidy", caption, figure)],
        {"subsidy_runs": comparison.tidy(by_scenario, _measured)},
    )


def _measured(runs: xr.Dataset) -> xr.Dataset:
    means = runs[[_COST, "mean_reward", "welfare", "spending"]].mean("round")
    return means.assign(tipped=runs["user_share"].isel(round=-1, drop=True) >= ADOPTED)


def _row(runs: Runs, name: str, n_agents: int) -> dict[str, str]:
    means = _measured(runs[name]).mean()
    return {
        "planner": name,
        "tipped": f"{means['tipped']:.0%}",
        "spending": f"{means['spending'] / n_agents:.2f}",
        **comparison.gains(runs, name),
    }


def _draw_gains(axes: Axes, runs: Runs, title: str) -> None:
    costs = runs[NONE][_COST].values[0, :, 0]
    bands = np.array_split(costs.argsort(), min(_N_BANDS, len(costs)))
    size = min(map(len, bands))
    order = np.array([band[:size] for band in bands]).T  # (economies of a band, bands)
    series = {k: comparison.gain(runs, k).values.mean(0)[order] for k in runs if k != NONE}
    charts.curves(axes, series, x=costs[order].mean(0))
    axes.set(title=title, xlabel="Integration cost", ylabel="Gain")


def _draw_levels(axes: Axes, runs: Runs, every: int) -> None:
    name = TRAINED if TRAINED in runs else suite.FEEDBACK
    first = runs[name].isel(training=0)
    first = first.sortby(first[_COST].isel(round=0))
    rounds = every * (first["round"].values + 0.5)
    costs, levels = first[_COST].values[:, 0], first["subsidy_level"].values
    axes.grid(False)
    shown = axes.pcolormesh(costs, rounds, levels.T, cmap="Blues", vmin=0, rasterized=True)
    axes.figure.colorbar(shown, label="Subsidy offered")
    axes.set(title=name, xlabel="Integration cost", ylabel="Round")
