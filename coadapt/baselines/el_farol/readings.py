"""What Rand and Stonedahl leave open, and how much each reading of it moves the attendance."""

from typing import Any

import pandas as pd

from coadapt.baselines.el_farol import metrics
from coadapt.baselines.el_farol.paper import PUBLISHED_MEANS
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import simulate
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import GeneticAR
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

SEEDS = range(500)

# By name, the changes to the world and to the agent.
READINGS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Ours": ({}, {}),
    "60 is crowded: go if the forecast is 59 or less": ({"capacity": 59}, {}),
    "Parents are crossed 70% of the time": ({}, {"crossover_rate": 0.7}),
    "Tournaments draw without replacement": ({}, {"distinct_rivals": True}),
    "The intercept is scaled by 100": ({}, {"intercept_scale": 100}),
}


def section(progress: Progress) -> Section:
    cells = [(name, generations) for name in READINGS for generations in PUBLISHED_MEANS]
    parts, frames = weighted(progress, [g + 1 for _, g in cells], len(SEEDS)), []
    for (name, generations), part in zip(cells, parts, strict=True):
        world = ElFarol(**READINGS[name][0])
        agent = GeneticAR(generations=generations, **READINGS[name][1])
        attendance = metrics.mean_attendance(simulate(world, agent, SEEDS, progress=part), world)
        frames.append(
            pd.DataFrame(
                {"reading": name, "G": generations, "seed": SEEDS, "attendance": attendance}
            )
        )
    runs = pd.concat(frames, ignore_index=True)
    means = {
        cell: mean_interval(frame["attendance"]) for cell, frame in zip(cells, frames, strict=True)
    }

    rows = [["The paper", *map(str, PUBLISHED_MEANS.values())]]
    rows += [[name, *(f"{means[name, g]:.2f}" for g in PUBLISHED_MEANS)] for name in READINGS]
    figure, grid = charts.panels(len(PUBLISHED_MEANS), sharey=True)
    figure.set_figwidth(11)
    # The paper's own uncertainty: it rests on 30 runs, taken to vary as ours do.
    errors = {
        g: runs.query("reading == 'Ours' and G == @g")["attendance"].std() / 30**0.5
        for g in PUBLISHED_MEANS
    }
    for axes, (generations, published) in zip(grid, PUBLISHED_MEANS.items(), strict=True):
        own, margin = [means[name, generations] for name in READINGS], 1.96 * errors[generations]
        axes.errorbar(
            [e.value for e in own], list(READINGS), xerr=[e.high - e.value for e in own], fmt="o"
        )
        axes.axvline(published, color="grey")
        axes.axvspan(published - margin, published + margin, color="grey", alpha=0.15, lw=0)
        axes.set(title=f"G = {generations}", xlabel="Mean attendance")
    grid[0].invert_yaxis()
    uncertainty = " and ".join(f"{error:.2f} at G = {g}" for g, error in errors.items())
    return Section(
        "El Farol: readings of the paper",
        [
            f"Each row changes one thing that the paper leaves open, on seeds {SEEDS[0]} to "
            f"{SEEDS[-1]}. Its own means rest on 30 runs. If those varied as ours do, their "
            f"standard errors are {uncertainty}.",
            "A reading that fits is not thereby the authors'. The defaults follow the text.",
        ],
        [
            Table(
                "Mean attendance in the last 100 weeks",
                pd.DataFrame(rows, columns=["reading", *(f"G = {g}" for g in PUBLISHED_MEANS)]),
            )
        ],
        [
            Picture(
                "readings",
                "95% intervals. Grey is the paper's mean and its likely interval.",
                figure,
            )
        ],
        {"readings": runs},
    )
