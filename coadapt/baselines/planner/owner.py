"""How much of the bar can an owner save?"""

import pandas as pd
import xarray as xr

from coadapt.baselines.planner import comparison, suite
from coadapt.core.progress import Progress, weighted
from coadapt.reports import charts
from coadapt.reports.output import without_repeats
from coadapt.reports.section import Picture, Section, Table

N_RUNS = {"notice": 30, "toll": 300}
BARS = {"notice": "Notices for GA patrons", "toll": "Tolls for Q-learners"}
_WEEKS_IN_A_POINT = 10


def section(progress: Progress) -> Section:
    figure, grid = charts.panels(len(BARS))
    figure.set_size_inches(10, 3.6)
    rows, by_scenario = [], {}
    for (scenario, title), axes, part in zip(
        BARS.items(), grid, weighted(progress, [3, 1], 1), strict=True
    ):
        world = suite.SCENARIOS[scenario].world
        runs = comparison.played(world, comparison.planners_of(scenario), N_RUNS[scenario], part)
        by_scenario[scenario], every = runs, world.announced.every
        for name, one in runs.items():
            means = _measured(one)
            rows.append(
                {
                    "bar": title,
                    "planner": name,
                    "benefit": f"{comparison.interval(means['societal_benefit']):.1f}",
                    "attendance": f"{means['attendance'].mean():.1f}",
                    **comparison.gains(runs, name),
                }
            )
        benefits = {name: one["societal_benefit"].mean("training") for name, one in runs.items()}
        weeks = [every * (step + 0.5) for step in range(world.max_cycles)]
        charts.curves(axes, benefits, x=weeks, smooth=_WEEKS_IN_A_POINT // every)
        axes.set(title=title, xlabel="Week", ylabel="Societal benefit", ylim=(0, 60))
    charts.legend(grid[0])
    caption = "The benefit in each week. Curves coincide where planners do the same."
    return Section(
        "A planner: how much of the bar can an owner save?",
        [
            "The owner earns the societal benefit, which is the attendance in a week that is not "
            "crowded, and 0 in one that is. The paper's GA patrons ignore payoffs, so their owner "
            "has no toll. It posts a notice: the true attendance, or 58, 60 or 62 in its place. "
            "Q-learners ignore notices, so theirs sets a toll of 0, 0.4, 0.8 or 1.2, in a bar with "
            "a hidden capacity of 20 to 80. These experiments are not the paper's.",
            comparison.method("{notice} and {toll} other episodes".format(**N_RUNS)),
        ],
        [Table("The owner's 500 weeks", without_repeats(pd.DataFrame(rows), "bar"))],
        [Picture("owner", caption, figure)],
        {"owner_runs": comparison.tidy(by_scenario, _measured)},
    )


def _measured(runs: xr.Dataset) -> xr.Dataset:
    return runs[["societal_benefit", "attendance"]].mean("round")
