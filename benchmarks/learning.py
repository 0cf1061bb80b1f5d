"""Prints the tables of docs/training.md: what IPPO and PQN learn at their defaults, and how fast.

Name an algorithm to print its table alone: python benchmarks/learning.py PQN
"""

import sys
import time

import numpy as np
from timing import markdown

import coadapt
from coadapt.core.scenario import last_rounds
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.evaluation.suite import FIRST_EVALUATION_SEED
from coadapt.policies import CoinFlip, Fixed, ProcessOriented
from coadapt.registry import entry_of

RUNS = range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + 30)
FIRMS = coadapt.with_background(
    TechnologyUptake(max_cycles=100), ProcessOriented(), focal=5, focal_role="firm"
)


def mean_return(runs):
    return runs["mean_return"].mean().item()


def benefit(runs):
    return last_rounds(runs)["societal_benefit"].mean().item()


# The defaults were tuned on training seeds 100 to 104. These trainings count from 0.
TASKS = [
    ("El Farol: return", ElFarol(), "agent", mean_return, 10),
    ("El Farol: return", ElFarol(), "shared", mean_return, 3),
    ("Bar nights: benefit", BarNights(), "agent", benefit, 3),
    ("Bar nights: benefit", BarNights(), "shared", benefit, 3),
    ("Five firms, 100 rounds: return", FIRMS, "shared", mean_return, 3),
    ("Whole economy: return", TechnologyUptake(), "role", mean_return, 3),
]
VDN = ("Whole economy, `vdn=True`: return", *TASKS[-1][1:], {"vdn": True})
TABLES = {"IPPO": TASKS, "PQN": [*((*task[:4], 3) for task in TASKS), VDN]}


def row(algorithm, name, world, networks, measure, n_trainings, settings=None):
    def score(policy):
        return measure(coadapt.simulate(world, policy, RUNS))

    scores, times = [], []
    for seed in range(n_trainings):
        start = time.perf_counter()
        training = coadapt.train(world, algorithm, networks=networks, settings=settings, seed=seed)
        times.append(time.perf_counter() - start)
        scores.append(score(training.policy))
    others = [CoinFlip(), Fixed(action=0), Fixed(action=1), entry_of(world).reference]
    digits = 2 if measure is benefit else 0
    return [
        name,
        networks,
        ", ".join(f"{value:.{digits}f}" for value in scores),
        *(f"{score(policy):.{digits}f}" for policy in others),
        f"{max(times):.0f}",
        f"{training.curve['steps'].iloc[-1] / np.median(times) / 1e6:.2f}",
    ]


if __name__ == "__main__":
    for algorithm in sys.argv[1:] or TABLES:
        header = ["Task", "`networks`", f"{algorithm}, each training", "Coin", "Always 0"]
        header += ["Always 1", "Reference agent", "Slowest, s", "Million agent-steps a second"]
        print(markdown(header, [row(algorithm, *task) for task in TABLES[algorithm]]), end="\n\n")
