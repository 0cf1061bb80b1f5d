"""The studies that Rand and Stonedahl propose and leave open. None has a published figure."""

import numpy as np
import pandas as pd

from coadapt.baselines.architectures import games_section
from coadapt.baselines.el_farol import metrics
from coadapt.baselines.el_farol.paper import SEEDS
from coadapt.baselines.findings import intervals_by
from coadapt.core.arrays import Floats
from coadapt.core.progress import Progress, weighted
from coadapt.core.scenario import LAST_ROUNDS, last_rounds
from coadapt.core.simulation import begin, play, simulate
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import GeneticAR
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

_GENERATIONS = (0, 1, 2, 5, 10, 20)


def _each_generation_count(progress: Progress) -> list[tuple[int, Progress]]:
    parts = weighted(progress, [g + 1 for g in _GENERATIONS], len(SEEDS))
    return list(zip(_GENERATIONS, parts, strict=True))


def total_generations(progress: Progress) -> Section:
    """Is benefit lost to the pace of evolution, or to its total amount?"""
    paces, totals = _GENERATIONS[1:], (2_500, 5_000, 10_000)
    figure, (by_week, by_total) = charts.panels(2, sharey=True)
    benefit = np.empty((len(SEEDS), len(paces), len(totals)))
    (advance,) = weighted(progress, [1], len(paces) * len(SEEDS))
    for i, pace in enumerate(paces):
        world = ElFarol(max_cycles=totals[-1] // pace)
        runs = simulate(world, GeneticAR(generations=pace), SEEDS, progress=advance)
        weekly, name = runs["societal_benefit"], f"G = {pace}"
        charts.curves(by_week, {name: weekly[:, :500]}, smooth=20)
        charts.curves(by_total, {name: weekly}, x=pace * runs["round"], smooth=500 // pace)
        for j, total in enumerate(totals):
            so_far = runs.isel(round=slice(total // pace))
            benefit[:, i, j] = metrics.societal_benefit(so_far, world)
    by_week.set(xlabel="Week", ylabel="Societal benefit")
    by_total.set(xlabel="Total generations")
    charts.legend(by_week)

    # On log scales both factors are balanced, so each slope holds the other factor fixed.
    of_pace = mean_interval(np.polyfit(np.log2(paces), benefit.mean(2).T, 1)[0])
    of_total = mean_interval(np.polyfit(np.log2(totals), benefit.mean(1).T, 1)[0])
    driver = "generations per week" if of_pace.value < of_total.value else "total generations"
    index = pd.MultiIndex.from_product(
        [SEEDS, paces, totals], names=["seed", "generations_per_week", "total"]
    )
    tidy = pd.DataFrame({"societal_benefit": benefit.ravel()}, index)
    wide = tidy["societal_benefit"].unstack().rename(columns="after {:,} generations".format)
    return Section(
        "El Farol: generations per week, or generations in all?",
        [
            f"Doubling the generations per week at the same total changes societal benefit by "
            f"{of_pace:+.2f}. Doubling the total at the same pace changes it by {of_total:+.2f}. "
            f"The larger loss comes from {driver}."
        ],
        [
            Table(
                "Benefit over the last 100 weeks",
                intervals_by(wide.reset_index(), "generations_per_week", ".1f"),
            )
        ],
        [
            Picture(
                "total_generations",
                "The same runs against weeks and against total generations.",
                figure,
            )
        ],
        {"total_generations": tidy.reset_index()},
    )


def diversity(progress: Progress) -> Section:
    """Do the agents' strategies converge as they evolve faster?"""
    world, frames = ElFarol(), []
    for generations, part in _each_generation_count(progress):
        episode, team = begin(world, GeneticAR(generations=generations), Streams(SEEDS))
        patrons, weeks = team.policies[0], []
        assert isinstance(patrons, GeneticAR)
        for week, (actions, _) in enumerate(play(episode, team, world.max_cycles)):
            part(len(SEEDS) / world.max_cycles)
            if week >= world.max_cycles - LAST_ROUNDS:
                going = actions.mean(1)
                within = _spread(patrons.predictors, 2).mean(1)
                between = _spread(patrons.followed, 1)
                weeks.append([within, between, 2 * going * (1 - going)])
        columns = ("within_an_agent", "between_agents", "disagreement")
        measured = dict(zip(columns, np.mean(weeks, axis=0), strict=True))
        frames.append(pd.DataFrame({"G": generations, "seed": SEEDS, **measured}))
    runs = pd.concat(frames, ignore_index=True)

    figure, grid = charts.panels(3)
    titles = (
        "Weights within an agent",
        "Followed weights between agents",
        "Two agents choose differently",
    )
    for axes, column, title in zip(grid, columns, titles, strict=True):
        charts.error_bars(
            axes, column, _GENERATIONS, runs.pivot(index="seed", columns="G", values=column)
        )
        axes.set(title=title, xlabel="Generations per week", ylim=0)
        axes.set_ylabel("Probability" if column == "disagreement" else "SD of a weight")
    return Section(
        "El Farol: the diversity of strategies",
        [
            "Diversity is the standard deviation of a weight, averaged over the weights: among one "
            "agent's predictors, and among the predictors that the agents follow. Disagreement is "
            "the chance that two agents choose differently. All cover the last 100 weeks."
        ],
        [Table("Diversity against G", intervals_by(runs, "G", ".3f"))],
        [Picture("diversity", "Three kinds of diversity against G.", figure)],
        {"diversity": runs},
    )


def _spread(weights: np.ndarray, axis: int) -> Floats:
    spread: Floats = weights.std(axis, dtype=float).mean(-1)
    return spread


def distribution(progress: Progress) -> Section:
    """What do the mean and the SD hide?"""
    world, frames, shares = ElFarol(), [], []
    figure, grid = charts.panels(len(_GENERATIONS), sharex=True)
    for axes, (generations, part) in zip(grid, _each_generation_count(progress), strict=True):
        runs = simulate(world, GeneticAR(generations=generations), SEEDS, progress=part)
        attendance = last_rounds(runs)["attendance"].values
        weeks = np.bincount(attendance.ravel(), minlength=world.n_agents + 1)
        counts = np.arange(len(weeks))
        colours = np.where(counts > world.capacity, charts.COLOURS[1], charts.COLOURS[0])
        axes.bar(counts, 100 * weeks / weeks.sum(), width=1, color=colours)
        axes.set(title=f"G = {generations}", xlabel="Attendance", ylabel="Per cent of weeks")
        frames.append(pd.DataFrame({"G": generations, "attendance": counts, "weeks": weeks}))
        kinds = {
            "crowded": attendance > world.capacity,
            "within_10_of_capacity": abs(attendance - world.capacity) <= 10,
            "under_20_or_over_90": (attendance < 20) | (attendance > 90),
        }
        percents = {name: 100 * kind.mean(1) for name, kind in kinds.items()}
        shares.append(pd.DataFrame({"G": generations, "seed": SEEDS, **percents}))
    return Section(
        "El Farol: the whole attendance distribution",
        [f"The last 100 weeks of {len(SEEDS)} runs for each G."],
        [Table("Per cent of weeks", intervals_by(pd.concat(shares), "G", ".1f"))],
        [Picture("attendance_distribution", "Attendance; crowded weeks are orange.", figure)],
        {"attendance_distribution": pd.concat(frames)},
    )


def architecture(progress: Progress) -> Section:
    """Does more computation pay the single patron, while it costs the bar?"""
    patrons = {f"G = {g}": GeneticAR(generations=g) for g in (0, 1, 10)}
    two = {name: patrons[name] for name in ("G = 1", "G = 10")}
    return games_section(
        "El Farol: how much computation would a patron choose?",
        ["Each patron evolves its predictors for G generations a week."],
        {"patrons": (ElFarol(), two), "patrons_of_three": (ElFarol(), patrons)},
        progress,
    )
