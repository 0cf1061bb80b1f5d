"""An evaluation's figures, and the data behind them."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

from coadapt.core.arrays import Floats
from coadapt.evaluation.scores import Scores
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.registry import WorldEntry
from coadapt.reports import charts
from coadapt.reports.section import Picture

_NO_ESTIMATE = (np.nan,) * 3


def scores(result: Scores) -> list[Picture]:
    """The candidates and the reference agent in each ranked scenario."""
    by_world = {
        entry.title: [name for name in result.scenarios_of(entry) if result.contests[name].anchors]
        for entry in result.worlds.values()
    }
    by_world = {title: names for title, names in by_world.items() if names}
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
        charts.intervals(axes, [name.split("/", 1)[-1] for name in names], series)
        axes.set_xlabel("Score (0: open-loop, 1: specialist)")
        axes.set_title(title, parse_math=False)
    charts.legend(grid[0])
    return [Picture("scores", "Scores in the ranked scenarios, with 95% intervals.", figure)]


def profile_data(result: Scores) -> pd.DataFrame:
    """For each score that a training has in a ranked scenario, the share that reach it."""
    rows = []
    for world in result.worlds:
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
        axes.set_title(result.worlds[world].title, parse_math=False)
    charts.legend(grid[0])
    caption = "Performance profiles, over all trainings and ranked scenarios."
    return [Picture("performance_profiles", caption, figure)]


def episode_curves(result: Scores, entry: WorldEntry) -> Picture:
    names = result.scenarios_of(entry)
    labels = list(dict.fromkeys(label for name, label in result.curves if name in names))
    figure, grid = charts.panels(len(names))
    for axes, name in zip(grid, names, strict=True):
        # A skipped policy keeps its place, so that each has one colour in every panel.
        series = {
            label: _units(result.curves.get((name, label), np.full((1, 1, 1), np.nan)))
            for label in labels
        }
        n_rounds = result.curves[name, entry.reference_label].shape[-1]
        charts.curves(axes, series, smooth=int(np.clip(n_rounds // 50, 1, 10)))
        axes.set(xlabel="Round", ylabel="Mean reward")
        axes.locator_params("x", integer=True, min_n_ticks=1)
        # Matplotlib's own wrapping would read dollar signs as formulas.
        axes.set_title(textwrap.fill(name, 36 if len(grid) > 1 else 60), parse_math=False)
    charts.legend(grid[0])
    caption = "The focal seats' reward within an episode, pooled over any trainings."
    return Picture(f"learning_curves_{entry.name}", caption, figure)


def training_curves(curves: pd.DataFrame) -> list[Picture]:
    if curves.empty:
        return []
    figure, (axes,) = charts.panels()
    for policy, own in curves.groupby("policy", sort=False):
        rewards = own.pivot(index="training", columns="steps", values="mean_reward")
        charts.curves(axes, {policy: rewards}, x=rewards.columns)
    axes.set(xlabel="Agent-steps", ylabel="Mean reward per round")
    charts.legend(axes)
    caption = "Reward in the training worlds, pooled over the trainings."
    return [Picture("training_curves", caption, figure)]


def episode_curve_data(curves: Mapping[tuple[str, str], Floats]) -> pd.DataFrame:
    means = {key: pd.Series(rewards.mean((0, 1))) for key, rewards in curves.items()}
    rewards = pd.concat(means, names=["scenario", "policy", "round"]).round(5)
    return rewards.reset_index(name="mean_reward")


def _shown(result: Scores) -> list[str]:
    references = (entry.reference_label for entry in result.worlds.values())
    return list(dict.fromkeys([*result.candidates, *references]))


def _units(rewards: Floats) -> Floats:
    """The curves that vary independently: the trainings', or the episodes' of a single one."""
    units: Floats = rewards.mean(1) if len(rewards) > 1 else rewards[0]
    return units
