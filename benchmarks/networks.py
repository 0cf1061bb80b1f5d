"""Retrains the networks that ship: python benchmarks/networks.py [WORLD…]

The trainings are kept in results/networks, and the same command resumes from there. Afterwards,
run anchors.py, rules.py and leaderboard.py.
"""

import io
import json
import sys
import zipfile
from pathlib import Path

from coadapt.evaluation.benchmark import plan, train_planned
from coadapt.evaluation.budgets import LIMITS
from coadapt.evaluation.pretrained import write_pretrained
from coadapt.jobs.workers import count_of
from coadapt.registry import entries_with_leaderboard, find_world
from coadapt.training.ppo import IPPO

TRAININGS = 5
SMALL = {"steps": LIMITS[0]}
# By name, the arguments of `benchmark`. A trainer that is passed as an object is not tuned.
NETWORKS = {
    "IPPO": ("IPPO", {}),
    "IPPO, 2M": ("IPPO", SMALL),
    "MAPPO": ("MAPPO", SMALL),
    "PQN": ("PQN", SMALL),
    "IPPO, untuned": (IPPO(), SMALL),
    "IPPO, untuned, recurrent": (IPPO(recurrent=True), SMALL),
}


def recipes_for(entry):
    """SB3 is slow for each round, so it plays as many replicates as give it 800 seats."""
    n_worlds = 800 // len(entry.training_worlds[0].seats)
    return NETWORKS | {k: (k, SMALL | {"n_worlds": n_worlds}) for k in ("PPO", "A2C", "DQN")}


def trained(recipes, where, folder):
    """By name, the policies of its trainings."""
    planned = {}
    for name, (algorithm, options) in recipes.items():
        planned |= plan({name: algorithm}, where, TRAININGS, 0, options)
    trainings = train_planned(planned, folder, count_of(None, None), lambda share: None)
    return {name: [one.policy for one in own] for name, own in trainings.items()}


def for_playing(policy):
    """Without the critics, or SB3's optimiser and last observations. It plays just the same."""
    state = {
        name: _bare_model(value) if name.endswith(".zip") else value
        for name, value in policy.state_dict().items()
        if name != "critics"
    }
    lighter = type(policy).restore(policy.saved_settings(), state, policy.trained_on, False)
    lighter.training_record = policy.training_record
    return lighter


def _bare_model(content):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        data = json.loads(old.read("data"))
        new.writestr("data", json.dumps({k: v for k, v in data.items() if "_last_" not in k}))
        new.writestr("policy.pth", old.read("policy.pth"))
    return file.getvalue()


def chosen_worlds():
    """Those that the command names, or all that have a leaderboard."""
    return list(map(find_world, sys.argv[1:])) or entries_with_leaderboard()


def main():
    for entry in chosen_worlds():
        networks = trained(recipes_for(entry), entry, Path("results/networks", entry.name))
        # The first keeps its critics, since it is the usual warm start.
        networks |= {name: list(map(for_playing, networks[name])) for name in list(networks)[1:]}
        write_pretrained(entry, networks)
        print(f"{entry.name} is done", flush=True)


if __name__ == "__main__":
    main()
