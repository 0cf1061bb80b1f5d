"""The cheapest temporary subsidy that tips an economy which would not adopt alone."""

import itertools

import numpy as np
import pandas as pd
import xarray as xr

from coadapt.baselines.uptake.findings import FIRST_SEED, at_end, percent
from coadapt.baselines.uptake.paper import ARCHITECTURES, RECONSTRUCTION
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import simulate
from coadapt.envs import TechnologyUptake
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import ProcessOriented, StatelessQ
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

STUCK = TechnologyUptake(integration_cost=120)
AMOUNTS, DURATIONS = (30, 40, 50, 60, 70, 80, 100, 120), (10, 20, 40, 70, 100, 150, 200, 300, 450)
SEARCH_SEEDS = range(FIRST_SEED, FIRST_SEED + 20)
CHECK_SEEDS = range(FIRST_SEED + 20, FIRST_SEED + 120)
_AGENTS: dict[str, Policy] = {"process": ProcessOriented(), "learning": StatelessQ()}
_ENOUGH = 0.9  # of the runs, which must each end with that share of users


def section(progress: Progress) -> Section:
    figure, grid = charts.panels(4, columns=2)
    figure.set_figwidth(10)
    searches, rows = [], []
    (advance,) = weighted(progress, [1], len(_AGENTS) * len(AMOUNTS) * len(DURATIONS))
    for (name, agents), above, below in zip(_AGENTS.items(), grid, grid[2:], strict=False):
        searches.append(tried := search(agents, advance).assign(agents=name))
        charts.heat_map(
            above,
            tried.pivot(index="amount", columns="rounds", values="tipped"),
            "Share of runs that tip",
            origin="lower",
            vmin=0,
            vmax=1,
        )
        above.set(title=ARCHITECTURES[name], xlabel="Rounds of subsidy", ylabel="Subsidy a round")
        alone = subsidised(agents, 0, 1, CHECK_SEEDS)
        rows.append(_row(ARCHITECTURES[name], "none", alone, alone))
        curves = {"Alone": percent(alone)}
        if len(tipping := tried[tried["tipped"] >= _ENOUGH]):
            amount, rounds = map(int, tipping.loc[tipping["cost"].idxmin(), ["amount", "rounds"]])
            helped = subsidised(agents, amount, rounds, CHECK_SEEDS)
            rows.append(_row("", f"{amount} for {rounds} rounds", helped, alone))
            curves["With the cheapest subsidy, which ends at the dashed line"] = percent(helped)
            above.plot(
                DURATIONS.index(rounds), AMOUNTS.index(amount), "*", color=charts.COLOURS[1], ms=12
            )
            below.axvline(rounds, color="grey", linestyle="--")
        charts.curves(below, curves, smooth=5)
        below.set(xlabel="Round", ylabel="Users of software, per cent", ylim=(-2, 102))
    charts.legend(grid[-1])
    return Section(
        "Technology uptake: a temporary subsidy",
        [
            f"{RECONSTRUCTION} This experiment is not the paper's.",
            f"With an integration cost of {STUCK.integration_cost:g}, agents seldom adopt "
            f"alone. From round 0, each user gets a subsidy for some rounds. A run tips if "
            f"{_ENOUGH:.0%} of manufacturers use software by round {STUCK.max_cycles:,}. Of "
            f"the {len(AMOUNTS) * len(DURATIONS)} subsidies tried, we take the one that pays out "
            f"least and tips {_ENOUGH:.0%} of {len(SEARCH_SEEDS)} runs, and measure it on "
            f"{len(CHECK_SEEDS)} other seeds. Cost and welfare are per agent and round, over the "
            "whole episode, and welfare is net of the cost.",
        ],
        [Table("The cheapest subsidy that tips the economy", pd.DataFrame(rows))],
        [
            Picture(
                "subsidy",
                "The subsidies tried, with a star on the cheapest that tips; and its effect.",
                figure,
            )
        ],
        {"subsidy_search": pd.concat(searches)},
    )


def subsidised(agents: Policy, amount: float, rounds: int, seeds: range) -> xr.Dataset:
    world = STUCK.replace(subsidy=amount, schedule={rounds: {"subsidy": 0}})
    runs = simulate(world, agents, seeds)
    cost = runs["subsidy_cost"].mean("round") / len(world.seats)
    return runs.assign(cost=cost, tipped=("seed", at_end(percent(runs)) >= 100 * _ENOUGH))


def search(agents: Policy, progress: Progress) -> pd.DataFrame:
    rows = []
    for amount, rounds in itertools.product(AMOUNTS, DURATIONS):
        runs = subsidised(agents, amount, rounds, SEARCH_SEEDS)
        means = {name: runs[name].mean().item() for name in ("tipped", "cost", "welfare")}
        rows.append({"amount": amount, "rounds": rounds, **means})
        progress(1)
    return pd.DataFrame(rows)


def _row(agents: str, subsidy: str, runs: xr.Dataset, alone: xr.Dataset) -> dict[str, str]:
    gain = mean_interval((runs["welfare"] - alone["welfare"]).mean("round"))
    return {
        "agents": agents,
        "subsidy": subsidy,
        "runs that tip": f"{int(np.sum(runs['tipped']))} of {runs.sizes['seed']}",
        "cost": f"{runs['cost'].mean():.2f}",
        "welfare": f"{runs['welfare'].mean():.2f}",
        "gain in welfare": "" if runs is alone else f"{gain:+.2f}",
    }
