"""The shipped learner against the rules, in bars that were made up after it had been trained.

python benchmarks/unseen_bars.py
"""

import json
from pathlib import Path

import numpy as np

import coadapt
from coadapt.baselines.el_farol.bars import among, hiding_capacity
from coadapt.baselines.el_farol.suite import FOLDER
from coadapt.baselines.ranking import tuned_rules
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.leaderboard import rounded
from coadapt.evaluation.statistics import interquartile_mean, paired_interval
from coadapt.evaluation.suite import evaluation_seeds
from coadapt.policies import EvolutionaryProgramme, Hybrid, TabularQ, WinStayLoseShift

FOUND = Path(__file__).with_suffix(".json")
BARS = {
    "5 among 65 `EvolutionaryProgramme`s of two generations; capacity 35": among(
        EvolutionaryProgramme(generations=2), 70, 35, focal=5
    ),
    "40 among 140 `TabularQ`s; capacity 40 to 130, announced as 72": hiding_capacity(
        among(TabularQ(), 180, 72, focal=40), 40, 130, every=80
    ),
    "25 among 20 `WinStayLoseShift`s; capacity 8 to 36, announced as 18": hiding_capacity(
        among(WinStayLoseShift(), 45, 18, focal=25), 8, 36, every=60
    ),
}


def returns(bar, policy):
    return coadapt.simulate(bar, policy, evaluation_seeds(USUAL_RUNS))["mean_return"].values


def compared(bar, networks, rules):
    """The best rule is picked in this very bar, which favours the rules."""
    ours = np.array([returns(bar, network) for network in networks])
    theirs = {repr(rule): returns(bar, rule) for rule in rules}
    best = max(theirs, key=lambda rule: interquartile_mean(theirs[rule]))
    lead = paired_interval(ours[:, None], theirs[best][None, None])
    return {"return": rounded(interquartile_mean(ours).mean()), "rule": best, "lead": rounded(lead)}


if __name__ == "__main__":
    networks = [coadapt.pretrained("el_farol", training=i) for i in range(5)]
    rules = [*tuned_rules(FOLDER).values(), Hybrid()]
    found = {name: compared(bar, networks, rules) for name, bar in BARS.items()}
    FOUND.write_text(text := json.dumps(found, indent=2) + "\n")
    print(text)
