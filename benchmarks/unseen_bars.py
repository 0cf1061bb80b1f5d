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


def returns(policy):
    runs = (coadapt.simulate(bar, policy, evaluation_seeds(USUAL_RUNS)) for bar in BARS.values())
    return np.array([one["mean_return"].values for one in runs])


def lead(ours, theirs):
    """Over the rule that does best in these very bars, which favours the rules. `ours` is
    (trainings, bars, episodes), and `theirs` has (bars, episodes) for each rule."""
    best = max(theirs, key=lambda rule: interquartile_mean(theirs[rule]).mean())
    return {
        "return": rounded(interquartile_mean(ours).mean()),
        "rule": best,
        "lead": rounded(paired_interval(ours, theirs[best][None])),
    }


if __name__ == "__main__":
    ours = np.array([returns(coadapt.pretrained("el_farol", training=i)) for i in range(5)])
    theirs = {repr(rule): returns(rule) for rule in (*tuned_rules(FOLDER).values(), Hybrid())}
    found = {
        name: lead(ours[:, [i]], {rule: own[[i]] for rule, own in theirs.items()})
        for i, name in enumerate(BARS)
    }
    found["The mean of the three, with one rule for all"] = lead(ours, theirs)
    FOUND.write_text(text := json.dumps(found, indent=2) + "\n")
    print(text)
