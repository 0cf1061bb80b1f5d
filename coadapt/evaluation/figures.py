"""An evaluation's figures, and the data behind them."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

from coadapt.core.arrays import Floats
from coadapt.evaluation.facts import WorldFacts
from coadapt.evaluation.scores import Scores
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.evaluation.suite import short
from coadapt.registry import BEST_RULE
from coadapt.reports import charts
from coadapt.reports.section import Picture

_NO_ESTIMATE = (np.nan,) * 3


def scores(result: Scores) -> list[Picture]:
    """The candidates, the best rule and the reference agent in each scenario with anchors."""
    by_world = {split.title: result.scored(split) for split in result.splits.values()}
    if not by_world:
        return []
    figure, grid = charts.panels(len(by_world))
    figure.set_figwidth(5.5 * len(grid))
    for axes, (title, names) in zip(grid, by_world.items(), strict=True):
        series = {
            label: [
                result.estimate(name, label, "score") if result.has(name, label) else _NO_ESTIMATE
                for name in names
            ]
            for label in _shown(result)
        }
        for anchor in (0, 1):
            axes.axvline(anchor, color="#888888", linewidth=0.8, linestyle="-")
        charts.intervals(axes, [short(name) for name in names], series)
        axes.set_xlabel("Score (0: open-loop, 1: specialist)")
        axes.set_title(title, parse_math=False)
    charts.legend(grid[0])
    return [Picture("scores", "Scores by scenario, with 95% intervals.", figure)]


def profile_data(result: Scores) -> pd.DataFrame:
    """For each score that a training has in a ranked scenario, the share that reach it."""
    rows = []
    for world in result.splits:
        for policy in result.policies_with_overall(world):
            values = result.values(result.ranked(world), policy, "score")
            found = interquartile_mean(values)
            rows += [(world, policy, one, (found >= one).mean()) for one in np.unique(found)]
    return pd.DataFrame(rows, columns=["world", "policy", "score", "share_at_least"])


def profiles(result: Scores, data: pd.DataFrame) -> list[Picture]:
    data = data[data["policy"].isin(_shown(result))]
    if data.empty:
        return []
    figure, grid = charts.panels(data["world"].nunique(), sharey=True)
    for axes, (world, of_world) in zip(grid, data.groupby("world", sort=False), strict=True):
        low, high = min(of_world["score"].min(), 0) - 0.1, max(of_world["score"].max(), 1) + 0.1
        for label in _shown(result):
            own = of_world[of_world["policy"] == label]
            shares = [1, *own["share_at_least"], 0] if len(own) else [np.nan] * 2
            axes.step([low, *own["score"], high], shares, where="pre", gid=label)
        axes.locator_params("x", nbins=6)
        axes.set(xlabel="Score", ylabel="Share that reach it")
        axes.set_title(result.splits[world].title, parse_math=False)
    charts.legend(grid[0])
    caption = "Performance profiles, over all trainings and scenarios with a score."
    return [Picture("performance_profiles", caption, figure)]


def episode_curves(result: Scores, world: WorldFacts) -> Picture:
    names = result.scenarios_of(world)
    labels = list(dict.fromkeys(label for name, label in result.curves if name in names))
    figure, grid = charts.panels(len(names))
    for axes, name in zip(grid, names, strict=True):
        # A skipped policy keeps its place, so that each has one colour in every panel.
        series = {
            label: _units(result.curves.get((name, label), np.full((1, 1, 1), np.nan)))
            for label in labels
        }
        n_rounds = result.curves[name, result.scenarios[name].reference].shape[-1]
        charts.curves(axes, series, smooth=int(np.clip(n_rounds // 50, 1, 10)))
        axes.set(xlabel="Step" if world.name == "planner" else "Round", ylabel="Mean reward")
        axes.locator_params("x", integer=True, min_n_ticks=1)
        # Matplotlib's own wrapping would read dollar signs as formulas.
        axes.set_title(textwrap.fill(name, 36 if len(grid) > 1 else 60), parse_math=False)
    charts.legend(grid[0])
    caption = "The focal seats' reward within an episode, pooled over any trainings."
    return Picture(f"learning_curves_{world.name}", caption, figure)


def episode_curve_data(curves: Mapping[tuple[str, str], Floats]) -> pd.DataFrame:
    means = {key: pd.Series(rewards.mean((0, 1))) for key, rewards in curves.items()}
    rewards = pd.concat(means, names=["scenario", "policy", "round"]).round(5)
    return rewards.reset_index(name="mean_reward")


def _shown(result: Scores) -> list[str]:
    rules = (label for _, label in result.curves if label == BEST_RULE)
    references = (result.scenarios[name].reference for name, _ in result.curves)
    return list(dict.fromkeys([*result.candidates, *rules, *references]))


def _units(rewards: Floats) -> Floats:
    """The curves that vary independently: the trainings', or the episodes' of a single one."""
    units: Floats = rewards.mean(1) if len(rewards) > 1 else rewards[0]
    return units
