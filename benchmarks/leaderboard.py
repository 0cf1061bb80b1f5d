"""Rewrites the leaderboards' data and their page: python benchmarks/leaderboard.py [FOLDER]

The trainings and the runs are kept in FOLDER, by default results/leaderboard, and the same command
resumes from there. After a change to a policy or the suite, give it an empty folder.
"""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

import joblib
import pandas as pd
from leaderboard_page import write_page
from open_loop import probes

import coadapt
from coadapt.envs import ElFarol
from coadapt.evaluation.benchmark import plan, train_planned
from coadapt.evaluation.leaderboard import DECIMALS
from coadapt.evaluation.scores import Scores
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.evaluation.suite import SUITE_VERSION, contests_of
from coadapt.jobs.workers import count_of
from coadapt.policies import Fixed, Rota
from coadapt.policies.catalogue import POLICIES
from coadapt.policies.learner import Learner
from coadapt.registry import entries

TRAININGS = 5
NETWORKS = {
    "IPPO": ("IPPO", {}),
    "IPPO, recurrent": ("IPPO", {"settings": {"recurrent": True}}),
    "MAPPO": ("MAPPO", {}),
    "MAPPO, recurrent": ("MAPPO", {"settings": {"recurrent": True}}),
    **{name: (name, {}) for name in ("PPO", "A2C", "DQN")},
}
# These settings were chosen by trials in the bar's ranked scenarios, on other seeds.
_TEAM = {"team_spirit": 0.97, "gamma": 0.7, "hidden": [128, 128], "learning_rate": 0.002}
_TEAM |= {"normalize_observations": True}
TUNED = {"el_farol": {"IPPO, team spirit": ("IPPO", {"settings": _TEAM, "steps": 20_000_000})}}
AT_THE_BAR = {
    "Rota(patience=2000), trained": (Rota(patience=2000), {}),
    "IPPO, a network each": ("IPPO", {"networks": "agent"}),
}


def built_in(entry):
    """At their defaults, those that can play all the ranked scenarios."""
    policies = {name: cls() for name, cls in POLICIES.items() if cls is not Fixed}
    policies |= {f"Fixed(action={action})": Fixed(action=action) for action in (0, 1)}
    worlds = [entry.scenarios_by_full_name[name].world for name in entry.ranked]
    return {
        name: policy
        for name, policy in policies.items()
        if not any(policy.incompatibility(world.seats) for world in worlds)
    }


def trained(recipes, worlds, folder):
    """By name, the policies of its trainings; and what defines those."""
    planned = {}
    for name, (algorithm, options) in recipes.items():
        planned |= plan({name: algorithm}, worlds, TRAININGS, 0, options)
    trainings = train_planned(planned, folder, count_of(None, None), lambda share: None)
    settings = {
        name: {key: runs[0].identity[key] for key in ("algorithm", "steps", "n_worlds")}
        for name, runs in planned.items()
    }
    return {name: [one.policy for one in own] for name, own in trainings.items()}, settings


def runs_in(scenario, players, file, exploitability):
    if not file.exists():
        runs = coadapt.evaluate(players, scenario, exploitability=exploitability).runs
        runs.to_csv(partial := file.with_suffix(".partial"), index=False)
        partial.replace(file)
    return pd.read_csv(file)


def scores_of(entry, players, scenarios, folder, exploitability=False):
    """A scenario's runs are kept as soon as they are done."""
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [
        joblib.delayed(runs_in)(name, players, folder / f"{Path(name).name}.csv", exploitability)
        for name in scenarios
    ]
    runs = pd.concat(joblib.Parallel(n_jobs=min(len(jobs), joblib.cpu_count()))(jobs))
    return Scores(runs, {}, list(players), {}, contests_of([entry]))


def rounded(values):
    return [round(float(value), DECIMALS) for value in values]


def board_of(entry, folder):
    untrained = built_in(entry)
    tabular = {f"{k}, trained": (p, {}) for k, p in untrained.items() if isinstance(p, Learner)}
    recipes = NETWORKS | TUNED.get(entry.name, {}) | tabular
    players, settings = trained(recipes, entry.training_worlds, folder / "trainings")
    settings |= {name: {"parameters": policy.parameters} for name, policy in untrained.items()}
    scores = scores_of(entry, untrained | players, entry.ranked, folder / "ranked")
    rows = {
        name: {
            "overall": rounded(scores.overall(entry.name, name)),
            "scores": list(
                map(rounded, interquartile_mean(scores.values(entry.ranked, name, "score")))
            ),
            **settings[name],
        }
        for name in scores.candidates
    }
    probed = scores_of(entry, probes(), entry.ranked, folder / "probes")
    board = {
        "suite_version": SUITE_VERSION,
        "versions": {name: version(name) for name in ("numpy", "torch", "stable-baselines3")},
        "scenarios": entry.ranked,
        "policies": dict(sorted(rows.items(), key=lambda row: -row[1]["overall"][0])),
        "open_loop_probes": {
            name: rounded(interquartile_mean(probed.values(entry.ranked, name, "score"))[0])
            for name in probed.candidates
        },
    }
    if entry.world_class is ElFarol:
        board["everyone"] = everyone_at_the_bar(entry, untrained | players, folder)
    return board


def everyone_at_the_bar(entry, players, folder):
    """Efficiency, fairness and exploitability where a policy holds all 100 seats."""
    scenario = "el_farol/everyone"
    players = players | trained(AT_THE_BAR, [ElFarol()], folder / "trainings")[0]
    scores = scores_of(entry, players, [scenario], folder / "unranked", exploitability=True)
    return {
        name: {
            metric: rounded(scores.estimate(scenario, name, metric))
            for metric in ("societal_benefit", "fairness", "exploitability")
        }
        for name in players
    }


def as_json(board):
    """With a line for each policy, so that a change is easy to review."""

    def lines(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        rows = (f"    {json.dumps(key)}: {json.dumps(row)}" for key, row in value.items())
        return "{\n" + ",\n".join(rows) + "\n  }"

    return (
        "{\n" + ",\n".join(f'  "{key}": {lines(value)}' for key, value in board.items()) + "\n}\n"
    )


def main(folder):
    started, boards = time.monotonic(), {}
    for entry in entries():
        boards[entry.name] = board_of(entry, folder / entry.name)
        entry.leaderboard.write_text(as_json(boards[entry.name]))
        print(
            f"{entry.name} is done after {(time.monotonic() - started) / 60:.0f} minutes",
            flush=True,
        )
    write_page()


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "results/leaderboard"))
