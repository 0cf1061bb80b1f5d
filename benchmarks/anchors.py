"""Fixes the suite: python benchmarks/anchors.py [WORLD or WORLD/SCENARIO…]

For each ranked and validation scenario it finds the best open-loop policy and the best specialist,
and writes them to the world's anchors.json. Running it changes every score, so it makes a new suite
version. What is finished is kept in results/anchors, and the same command resumes from there.
"""

import importlib
import json
import subprocess
import sys
from pathlib import Path

from joblib import Parallel, delayed
from pioneer import Pioneer

from coadapt.baselines.ranking import ANCHORS
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.anchors import LEAST_STANDARD_ERRORS, search_anchors
from coadapt.evaluation.leaderboard import rounded
from coadapt.evaluation.pretrained import all_pretrained
from coadapt.evaluation.suite import contests_of, validation_of
from coadapt.registry import entries_with_leaderboard, find_world

KEPT = Path("results/anchors")
ROUNDS, SEATS_AT_ONCE, MOST_WORLDS = 2000, 800, 32


def networks(world, shipped):
    """Three trainings of each are made in the scenario itself."""
    n_worlds = min(max(SEATS_AT_ONCE // len(world.seats), 8), MOST_WORLDS)
    budget = {"n_worlds": n_worlds, "steps": ROUNDS * n_worlds * len(world.seats)}
    gently = {"learning_rate": 1e-3, "n_minibatches": 8, "ent_coef": 1e-3}
    small = {"normalize_observations": True, "ent_coef": 0.01, "gamma": 0.5, "hidden": [64, 64]}
    team = {"team_spirit": shipped.trained_with["team_spirit"] * (len(world.seats) > 12)}
    return {
        "IPPO, trained further": {"start_from": shipped, "settings": gently, **budget},
        "IPPO, without memory": {"settings": small | team, **budget},
    }


def anchors_of(name):
    if not (file := KEPT / f"{name}.json").exists():
        entry = find_world(name.partition("/")[0])
        contest, shipped = (
            (contests_of([entry]) | validation_of([entry]))[name],
            all_pretrained(entry),
        )
        specialists = {f"pretrained IPPO {i}": one for i, one in enumerate(shipped["IPPO"])}
        if name.endswith("critical_mass"):
            specialists |= {f"Pioneer({n})": Pioneer(patience=n) for n in (15, 30, 60)}
        found = search_anchors(
            contest,
            specialists=specialists,
            networks=networks(contest.world, shipped["IPPO"][0]),
            seeds=contest.seeds(USUAL_RUNS, 0),
        )
        row = {k: rounded(v) if isinstance(v, float) else v for k, v in found._asdict().items()}
        row["open_loop"] = type(found.open_loop).__name__
        row["open_loop_parameters"] = found.open_loop.parameters
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(row))
    print(name, text := file.read_text(), flush=True)
    return json.loads(text)


def main(prefixes):
    for entry in entries_with_leaderboard():
        suite = importlib.import_module(f"coadapt.baselines.{entry.short_name}.suite")
        ranked = [f"{entry.short_name}/{name}" for name in suite.HELD_OUT]
        splits = {"ranked": ranked, "validation": list(entry.validation_by_full_name)}
        names = [(s, k) for s, names in splits.items() for k in names if k.startswith(prefixes)]
        path = entry.leaderboard.with_name(ANCHORS)
        anchors = json.loads(path.read_bytes())
        found = Parallel(n_jobs=-1)(delayed(anchors_of)(name) for _, name in names)
        for (split, name), row in zip(names, found, strict=True):
            if split == "ranked" and row["gap"] < LEAST_STANDARD_ERRORS * row["standard_error"]:
                sys.exit(f"The gap of {name} is too uncertain for it to be ranked.")
            # The same open-loop return shows the same scenario, whose best known lead never falls.
            old = anchors[split].get(Path(name).name, {})
            if old.get("open_loop_return") != row["open_loop_return"] or old["gap"] < row["gap"]:
                anchors[split][Path(name).name] = row
        path.write_text(json.dumps(anchors, indent=2) + "\n")
    # In a new process, since this one has read the old anchors.
    subprocess.run([sys.executable, Path(__file__).with_name("scenarios_page.py")], check=True)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or "")
