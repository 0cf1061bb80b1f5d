"""Rewrites the leaderboards' data and their page: python benchmarks/leaderboard.py [WORLD…]

The networks are those that ship. Other trainings and all runs are kept in results/leaderboard, and
the same command resumes from there. After a change to a built-in policy or world, delete it.
"""

from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
from leaderboard_page import AT_THE_BAR, write_page
from networks import chosen_worlds, trained
from open_loop import probes

import coadapt
from coadapt.baselines.ranking import tuned_rules
from coadapt.envs import ElFarol
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.leaderboard import rounded, write_leaderboard
from coadapt.evaluation.pretrained import all_pretrained
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.evaluation.suite import evaluation_seeds
from coadapt.policies import Fixed, Rota
from coadapt.policies.catalogue import POLICIES

TRAINED_AT_THE_BAR = {
    "Rota(patience=2000), trained": (Rota(patience=2000), {}),
    "IPPO, a network each": ("IPPO", {"networks": "agent"}),
}


def players_of(entry, folder):
    """By kind and name, those that can play all the ranked scenarios."""
    rules = {k: v for k, v in tuned_rules(entry.leaderboard.parent).items() if not v.open_loop}
    others = {name: cls() for name, cls in POLICIES.items() if name not in (*rules, "Fixed")}
    others |= {f"Fixed(action={action})": Fixed(action=action) for action in (0, 1)}
    seats = [entry.scenarios_by_full_name[name].world.seats for name in entry.ranked]
    able = {k: v for k, v in others.items() if not any(map(v.incompatibility, seats))}
    tabular = {f"{name}, trained": (name, {}) for name in ("StatelessQ", "TabularQ", "UCB")}
    return {
        "network": all_pretrained(entry),
        "rule": rules,
        "open-loop": {k: v for k, v in able.items() if v.open_loop},
        "learner": {k: v for k, v in able.items() if not v.open_loop}
        | trained(tabular, entry, folder / "trainings"),
    }


def play(players, scenarios, folder):
    coadapt.evaluate(players, scenarios, exploitability=False, out=folder)
    return folder


def probed(scenario):
    """Each open-loop probe's score."""
    _, world, (open_loop, gap) = scenario
    zero, *returns = (
        coadapt.simulate(world, one, evaluation_seeds(USUAL_RUNS))["mean_return"].values
        for one in (open_loop, *probes().values())
    )
    return [interquartile_mean(own - zero) / gap for own in returns]


def everyone_at_the_bar(players, folder):
    """Efficiency, fairness and exploitability where a policy holds all 100 seats."""
    scenario = "el_farol/everyone"
    players = players | trained(TRAINED_AT_THE_BAR, [ElFarol()], folder / "trainings")
    result = coadapt.evaluate(
        {k: players[k] for k in AT_THE_BAR}, scenario, out=folder / "everyone"
    )
    metrics = ("societal_benefit", "fairness", "exploitability")
    return {k: {m: rounded(result.estimate(scenario, k, m)) for m in metrics} for k in AT_THE_BAR}


def write_board(entry, folder):
    by_kind, in_parallel = players_of(entry, folder), joblib.Parallel(n_jobs=-1)
    players = {name: one for kind in by_kind.values() for name, one in kind.items()}
    halves = [(entry.ranked[half::2], folder / f"ranked_{half}") for half in (0, 1)]
    folders = in_parallel(joblib.delayed(play)(players, *half) for half in halves)
    first, second = map(coadapt.load_evaluation, folders)
    details = {name: {"kind": kind} for kind, own in by_kind.items() for name in own}
    if entry.fallback_reference:  # no single policy stands for the paper
        details[entry.reference_label] = {"kind": "learner"}
    scenarios = map(entry.scenarios_by_full_name.get, entry.ranked)
    scores = rounded(np.transpose(in_parallel(map(joblib.delayed(probed), scenarios))))
    sections = {
        "versions": {name: version(name) for name in ("numpy", "torch", "stable-baselines3")},
        "open_loop_probes": dict(zip(probes(), scores, strict=True)),
    }
    if entry.world_class is ElFarol:
        sections["everyone"] = everyone_at_the_bar(players, folder)
    write_leaderboard(entry, first.merge(second), details, **sections)
    print(f"{entry.name} is done", flush=True)


if __name__ == "__main__":
    for entry in chosen_worlds():
        write_board(entry, Path("results/leaderboard", entry.name))
    write_page()
