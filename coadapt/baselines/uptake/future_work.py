"""What Klügl and Kyvik Nordås leave open: other learners, and mixes of architectures."""

import pandas as pd

from coadapt.baselines.architectures import games_section
from coadapt.baselines.findings import intervals_by
from coadapt.baselines.uptake import metrics
from coadapt.baselines.uptake.findings import FIRST_SEED, at_end, percent
from coadapt.baselines.uptake.paper import RECONSTRUCTION
from coadapt.core.mixed import with_background
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import simulate
from coadapt.envs import TechnologyUptake
from coadapt.policies import (
    EXP3,
    UCB,
    EpsilonGreedy,
    GradientBandit,
    ProcessOriented,
    StatelessQ,
    TabularQ,
    Thompson,
)
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section, Table

N_RUNS = 30


def other_learners(progress: Progress) -> Section:
    """Do bandits and stateful Q-learning take up software as stateless Q-learning does?"""
    world, seeds = TechnologyUptake(), range(FIRST_SEED, FIRST_SEED + N_RUNS)
    learners = (StatelessQ, TabularQ, EpsilonGreedy, UCB, Thompson, EXP3, GradientBandit)
    figure, (users, vendors) = charts.panels(2, sharey=True)
    frames = []
    (advance,) = weighted(progress, [1], len(learners) * len(seeds))
    for learner in learners:
        runs, name = simulate(world, learner(), seeds, progress=advance), learner.__name__
        charts.curves(users, {name: percent(runs)}, smooth=10)
        charts.curves(vendors, {name: percent(runs, "vendor_share")}, smooth=10)
        measured = {
            "final_users_%": at_end(percent(runs)),
            "final_vendors_%": at_end(percent(runs, "vendor_share")),
            "time_to_adoption": metrics.time_to_adoption(runs, world),
            "welfare": metrics.welfare(runs, world),
            "failures_%": metrics.failures(runs, world),
        }
        frames.append(pd.DataFrame({"learner": name, "seed": seeds, **measured}))
    users.set(title="Manufacturers using software", xlabel="Round", ylabel="Per cent")
    vendors.set(title="Firms offering software", xlabel="Round")
    charts.legend(vendors)
    results = pd.concat(frames)
    return Section(
        "Technology uptake: bandits and stateful Q-learning",
        [
            f"{RECONSTRUCTION} It was calibrated with stateless Q-learning; the other learners "
            f"play it at their defaults. A time to adoption of {world.max_cycles:,} means never."
        ],
        [Table("Every agent runs the learner", intervals_by(results, "learner", ".1f"))],
        [Picture("uptake_learners", "Uptake under each learner.", figure)],
        {"uptake_learners": results},
    )


def architecture(progress: Progress) -> Section:
    """Does a process-oriented firm beat a Q-learner in the same economy?"""
    agents = {"process-oriented": ProcessOriented(), "Q-learner": StatelessQ()}
    firms = with_background(TechnologyUptake(), ProcessOriented(), role="manufacturer")
    return games_section(
        "Technology uptake: which architecture would a firm choose?",
        [f"{RECONSTRUCTION} The firms choose, and the manufacturers are process-oriented."],
        {"firms": (firms, agents)},
        progress,
    )
