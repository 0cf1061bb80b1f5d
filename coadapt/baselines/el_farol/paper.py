"""The experiment of Rand and Stonedahl (2007), with the agents that it compares itself to."""

from typing import Any

import numpy as np
import pandas as pd

from coadapt.baselines.el_farol import metrics
from coadapt.baselines.findings import Finding, findings_table, intervals_by
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import simulate
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import CoinFlip, EvolutionaryProgramme, GeneticAR, PredictorPool
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

GENERATIONS = range(21)
SEEDS = range(30)
MORE_SEEDS = range(300)
"""For the two means that the paper gives in figures."""

_MEASURES = {
    "attendance": metrics.mean_attendance,
    "societal_benefit": metrics.societal_benefit,
    "attendance_sd": metrics.volatility,
}
_OTHERS: dict[str, Policy] = {
    **{f"Arthur, k = {k}": PredictorPool(predictors=k) for k in (6, 12, 23)},
    "Fogel": EvolutionaryProgramme(),
    "Coin flippers": CoinFlip(),
}
PUBLISHED_MEANS = {0: 57.69, 10: 56.52}
_FOGELS_MEAN, _ARTHURS_MEAN = 56.32, 60


def section(progress: Progress) -> Section:
    runs = measure(progress)
    return Section(
        "El Farol: Rand and Stonedahl (2007)",
        [
            f"100 patrons, a capacity of 60 and 500 weeks, measured on the last 100, over seeds "
            f"{SEEDS[0]} to {SEEDS[-1]}; at G = 0 and G = 10, where the paper gives its means, to "
            f"{MORE_SEEDS[-1]}. G is the number of generations evolved each week. No "
            "constant was fitted to the published figures. The tolerances are this project's.",
            "Arthur published neither his whole pool of predictors nor his accuracy rule, and "
            "Fogel's agent follows Rand and Stonedahl's account of it, so both are readings.",
        ],
        [findings_table("The paper beside our runs", findings(runs)), _agents_table(runs)],
        _pictures(runs),
        {"el_farol_runs": runs},
    )


def measure(progress: Progress) -> pd.DataFrame:
    """A row for each agent and seed."""
    world = ElFarol()
    agents = {f"GA, G = {g}": GeneticAR(generations=g) for g in GENERATIONS} | _OTHERS
    seeds = dict.fromkeys(agents, SEEDS) | {f"GA, G = {g}": MORE_SEEDS for g in PUBLISHED_MEANS}
    costs = [p.cost_estimate(world.seats).nanoseconds * len(seeds[k]) for k, p in agents.items()]
    frames = []
    for (name, policy), whole in zip(agents.items(), weighted(progress, costs, 1), strict=True):
        (part,) = weighted(whole, [1], len(seeds[name]))
        runs = simulate(world, policy, seeds[name], progress=part)
        generations = policy.generations if isinstance(policy, GeneticAR) else None
        measured = {key: take(runs, world) for key, take in _MEASURES.items()}
        frames.append(
            pd.DataFrame(
                {"agent": name, "generations": generations, "seed": seeds[name], **measured}
            )
        )
    return pd.concat(frames, ignore_index=True).astype({"generations": "Int64"})


def findings(runs: pd.DataFrame) -> list[Finding]:
    def near(label: str, agent: str, published: float, tolerance: float) -> Finding:
        ours = mean_interval(runs.loc[runs["agent"] == agent, "attendance"])
        side = "inside" if ours.low <= published <= ours.high else "outside"
        return Finding(
            label,
            f"Mean attendance: {agent}",
            f"{published} ± {tolerance}",
            f"{ours:.2f}; the published figure is {side} our interval",
            abs(ours.value - published) <= tolerance,
        )

    def trend(label: str, claim: str, column: str, sign: int) -> Finding:
        by_seed = _by_generations(runs, column)
        slope = mean_interval(np.polyfit(by_seed.columns.to_numpy(float), by_seed.T, 1)[0])
        required = f"a slope {'above' if sign > 0 else 'below'} 0"
        return Finding(label, claim, required, f"{slope:+.3f} a generation", slope.sign == sign)

    return [
        near("E1", "GA, G = 0", PUBLISHED_MEANS[0], 0.7),
        near("E2", "GA, G = 10", PUBLISHED_MEANS[10], 0.8),
        trend("E3", "Attendance falls as G grows", "attendance", -1),
        trend("E4", "Societal benefit falls as G grows", "societal_benefit", -1),
        trend("E5", "The SD of attendance rises as G grows", "attendance_sd", 1),
        near("E6", "Fogel", _FOGELS_MEAN, 0.8),
        near("E7", "Arthur, k = 12", _ARTHURS_MEAN, 2),
    ]


def _by_generations(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    return (
        runs.dropna(subset="generations")
        .pivot(index="seed", columns="generations", values=column)
        .dropna()
    )


def _agents_table(runs: pd.DataFrame) -> Table:
    shown = [*(f"GA, G = {g}" for g in (0, 1, 5, 10, 20)), *_OTHERS]
    cells = intervals_by(runs.drop(columns="generations"), "agent", ".1f").set_index("agent")
    cells.columns = ["mean attendance", "societal benefit", "SD of attendance"]
    return Table("Our figures for each agent", cells.loc[shown].reset_index())


def _pictures(runs: pd.DataFrame) -> list[Picture]:
    pictures = []
    labels = ("Mean attendance", "Societal benefit", "SD of attendance")
    for number, (column, label) in enumerate(zip(_MEASURES, labels, strict=True), 3):
        figure, (axes,) = charts.panels()
        by_seed = _by_generations(runs, column)
        charts.error_bars(axes, "GA, our runs", by_seed.columns.to_numpy(float), by_seed)
        if column == "attendance":
            marks: dict[str, Any] = {"linestyle": "", "markersize": 8}
            axes.plot(
                *zip(*PUBLISHED_MEANS.items(), strict=True),
                marker="*",
                gid="GA, published",
                **marks,
            )
            axes.plot(10, _FOGELS_MEAN, marker="x", gid="Fogel, published", **marks)
        else:
            level = runs.loc[runs["agent"] == "Coin flippers", column].mean()
            axes.axhline(level, color="grey", linestyle="--", gid="Coin flippers")
        axes.set(xlabel="Generations per week", ylabel=label, xticks=GENERATIONS[::2])
        charts.legend(axes)
        caption = f"Figure {number}. {label} in the last 100 weeks."
        pictures.append(Picture(f"el_farol_figure_{number}", caption, figure))
    return pictures
