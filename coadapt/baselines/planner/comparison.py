"""The shipped planners and their baselines, played on seeds that took no part in any choice."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from coadapt.baselines.planner.suite import BASELINES, TIMETABLE
from coadapt.core.arrays import Floats
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress
from coadapt.core.simulation import simulate
from coadapt.core.world import World
from coadapt.evaluation.pretrained import all_pretrained
from coadapt.evaluation.statistics import Estimate, episode_mean, pooled_interval
from coadapt.evaluation.suite import evaluation_seeds
from coadapt.policies import NoIntervention
from coadapt.registry import find_world

NONE, TRAINED = "no intervention", "IPPO"

Runs = dict[str, xr.Dataset]
"""By planner, over "training", "seed" and "round". A rule has one training."""


def has_networks() -> bool:
    return importlib.util.find_spec("torch") is not None


def method(n_runs: str) -> str:
    missing = "" if has_networks() else " PyTorch is not installed, so IPPO is left out."
    return (
        f"Every planner was chosen on selection seeds, and plays {n_runs} here. Brackets are 95% "
        f"intervals over the episodes and, for IPPO, over its trainings too.{missing}"
    )


def planners_of(scenario: str) -> dict[str, list[Policy]]:
    rules = {NONE: NoIntervention(), **BASELINES[scenario]}
    trained = {TRAINED: all_pretrained(find_world("planner"))[scenario]} if has_networks() else {}
    return {**{name: [rule] for name, rule in rules.items()}, **trained}


def played(
    world: World, planners: Mapping[str, Sequence[Policy]], n_runs: int, progress: Progress
) -> Runs:
    """`progress` adds up to 1."""
    seeds, count = evaluation_seeds(n_runs, seed=1), sum(map(len, planners.values()))

    def advance(runs: float) -> None:
        progress(runs / n_runs / count)

    return {
        name: xr.concat([simulate(world, one, seeds, progress=advance) for one in own], "training")
        for name, own in planners.items()
    }


def interval(values: xr.DataArray | Floats) -> Estimate:
    """Of the mean of (trainings, seeds)."""
    return pooled_interval(np.asarray(values, float)[:, None], episode_mean)


def gain(runs: Runs, name: str, over: str = NONE) -> xr.DataArray:
    """In the planner's reward, for each training and seed."""
    lead = runs[name]["mean_reward"] - runs[over]["mean_reward"].isel(training=0)
    return lead.mean("round")


def gains(runs: Runs, name: str) -> dict[str, str]:
    """As cells of a table."""
    return {
        "gain": "" if name == NONE else f"{interval(gain(runs, name)):+z.2f}",
        "lead over the timetable": (
            "" if name in (NONE, TIMETABLE) else f"{interval(gain(runs, name, TIMETABLE)):+z.2f}"
        ),
    }


def times_the_timetable(runs: Runs) -> Estimate | None:
    """IPPO's gain as a multiple of the timetable's, if that is clearly above 0. The interval is by
    the delta method."""
    floor = gain(runs, TIMETABLE).values
    if TRAINED not in runs or interval(floor).sign < 1:
        return None
    own = gain(runs, TRAINED).values
    ratio = own.mean() / floor.mean()
    return Estimate(*(ratio + x / floor.mean() for x in interval(own - ratio * floor)))


def tidy(
    by_scenario: Mapping[str, Runs], measure: Callable[[xr.Dataset], xr.Dataset]
) -> pd.DataFrame:
    """A row for each episode."""
    frames = {
        (scenario, name): measure(one).to_dataframe(["training", "seed"])
        for scenario, runs in by_scenario.items()
        for name, one in runs.items()
    }
    return pd.concat(frames, names=["scenario", "planner"]).reset_index()
