"""Tunes the short rules on validation, into each world's rules.json.

python benchmarks/rules.py [WORLD…]
"""

import json
import math

import numpy as np
from joblib import Parallel, delayed
from networks import chosen_worlds

from coadapt import simulate
from coadapt.baselines.ranking import RULES
from coadapt.evaluation.grids import rule_grid
from coadapt.evaluation.leaderboard import rounded
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.evaluation.suite import validation_seeds
from coadapt.policies import Threshold
from coadapt.registry import find_world

RUNGS = (8, 30, 100)  # episodes, after each of which the best quarter go on


def scores(scenarios, rules, runs):
    """Each rule's overall score."""
    total = np.zeros(len(rules))
    for _, world, (open_loop, gap) in scenarios:
        zero, *returns = (
            simulate(world, one, validation_seeds(runs))["mean_return"].values
            for one in (open_loop, *rules)
        )
        total += interquartile_mean(np.array(returns) - zero) / gap
    return total / len(scenarios)


def best_of(scenarios, rules):
    for runs in RUNGS:
        found = scores(scenarios, rules, runs)
        rules = [rules[i] for i in np.argsort(-found)[: math.ceil(len(rules) / 4)]]
    return rules[0], found.max()


def tune(name, kind):
    scenarios = list(find_world(name).validation.values())
    rules = [rule for rule in candidates(scenarios) if type(rule).__name__ == kind]
    if kind == "Threshold" and len(roles := scenarios[0].world.seats.game.roles) > 1:
        # Each scenario opens one role, so the roles' best comparisons can be found apart.
        when = {}
        for role in roles:
            own = [one for one in scenarios if role in one.world.seats.role_names]
            tried = [rule for rule in rules if role in (rule.when or roles)]
            when |= best_of(own, tried)[0].when or {}
        rules = [Threshold(when=when or None)]
    rule, score = best_of(scenarios, rules)
    return {"validation_score": rounded(score), "parameters": rule.parameters}


def candidates(scenarios):
    """The settings that are worth trying in any of the scenarios, and can play them all."""
    found = {repr(rule): rule for one in scenarios for rule in rule_grid(one.world)}
    seats = [one.world.seats for one in scenarios]
    return [rule for rule in found.values() if not any(map(rule.incompatibility, seats))]


if __name__ == "__main__":
    for entry in chosen_worlds():
        kinds = sorted({type(rule).__name__ for rule in candidates(entry.validation.values())})
        rows = Parallel(n_jobs=-1)(delayed(tune)(entry.name, kind) for kind in kinds)
        best_first = sorted(zip(kinds, rows, strict=True), key=lambda x: -x[1]["validation_score"])
        entry.leaderboard.with_name(RULES).write_text(json.dumps(dict(best_first), indent=2) + "\n")
