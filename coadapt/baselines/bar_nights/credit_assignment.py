"""Wolpert and Tumer's comparison of rewards: the same learners, paid in three ways."""

import pandas as pd

from coadapt.baselines.bar_nights import LEARNER
from coadapt.baselines.findings import Finding, findings_table
from coadapt.core.progress import Progress, weighted
from coadapt.core.scenario import last_rounds
from coadapt.core.simulation import simulate
from coadapt.envs import BarNights
from coadapt.evaluation.statistics import Estimate, mean_interval
from coadapt.policies import CoinFlip
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section

SEEDS, WEEKS = range(30), 3000
_REWARDS = ("individual", "shared", "difference")
_CHANCE = "random nights"


def section(progress: Progress) -> Section:
    world = BarNights(max_cycles=WEEKS)
    learners = {reward: (world.replace(reward=reward), LEARNER) for reward in _REWARDS}
    (advance,) = weighted(progress, [1], (len(learners) + 1) * len(SEEDS))
    runs = {
        name: simulate(bar, policy, SEEDS, progress=advance)
        for name, (bar, policy) in (learners | {_CHANCE: (world, CoinFlip())}).items()
    }
    benefit = pd.DataFrame(
        {name: last_rounds(one)["societal_benefit"].mean("round") for name, one in runs.items()},
        pd.Index(SEEDS, name="seed"),
    )

    figure, (axes,) = charts.panels()
    charts.curves(axes, {name: one["societal_benefit"] for name, one in runs.items()}, smooth=20)
    axes.axhline(world.optimum, color="grey", linestyle="--", gid="optimum")
    axes.set(xlabel="Week", ylabel="Societal benefit", ylim=0)
    charts.legend(axes)
    return Section(
        "Bar nights: credit assignment",
        [
            f"{world.n_agents} patrons choose among {world.n_nights} nights of capacity "
            f"{world.capacity:g}. Each runs {LEARNER!r}. Benefit is measured on the last 100 of "
            f"{WEEKS:,} weeks, over seeds {SEEDS[0]} to {SEEDS[-1]}. The exact optimum is "
            f"{world.optimum:.4f}.",
            "The set-up is the one commonly credited to Wolpert and Tumer; we have not checked it "
            "against their papers. The learner's settings and the thresholds are this project's.",
        ],
        [findings_table("What the three rewards achieve", findings(benefit, world))],
        [Picture("bar_nights", "Societal benefit under each reward.", figure)],
        {"bar_nights": benefit.reset_index()},
    )


def findings(benefit: pd.DataFrame, world: BarNights) -> list[Finding]:
    def lead(one: str, other: str) -> Estimate:
        return mean_interval(benefit[one] - benefit[other])

    difference = mean_interval(benefit["difference"])
    individual = mean_interval(benefit["individual"])
    even = float(world.n_nights * world.worth(world.n_agents / world.n_nights))
    over_shared, over_individual = lead("difference", "shared"), lead("shared", "individual")
    return [
        Finding(
            "B1",
            "Difference rewards come near the optimum",
            f"at least 95% of {world.optimum:.2f}",
            f"{difference:.2f}",
            difference.low >= 0.95 * world.optimum,
        ),
        Finding(
            "B2",
            "Individual rewards spread patrons evenly, far below it",
            f"within 5% of an even split's {even:.3f}",
            f"{individual:.2f}; random nights give {benefit[_CHANCE].mean():.2f}",
            0.95 * even <= individual.low and individual.high <= 1.05 * even,
        ),
        Finding(
            "B3",
            "A shared reward lies between them",
            "both gaps above 0",
            f"{mean_interval(benefit['shared']):.2f}: {over_individual:+.2f} on individual "
            f"rewards, and {over_shared:.2f} short of difference rewards",
            over_shared.sign == over_individual.sign == 1,
        ),
    ]
