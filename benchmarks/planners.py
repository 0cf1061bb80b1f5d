"""Retrains the planners that ship, and finds their baselines: python benchmarks/planners.py

It takes about 22 minutes on one core. What is finished is kept in results/planners, and the same
command resumes from there. Every choice is made on selection seeds. Afterwards, run
`coadapt reproduce planner` and scenarios_page.py.
"""

import json
from pathlib import Path

from networks import TRAININGS, for_playing

import coadapt
from coadapt.baselines.planner import suite
from coadapt.baselines.planner.search import Search
from coadapt.core.streams import spawn_seeds
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.leaderboard import rounded
from coadapt.evaluation.pretrained import write_pretrained
from coadapt.evaluation.statistics import interquartile_mean, pooled_interval
from coadapt.evaluation.suite import evaluation_seeds
from coadapt.registry import find_world

KEPT = Path("results/planners")
OF_THE_ECONOMY = [
    *("user_share", "vendor_share", "ready_share", "network"),
    *("mean_network", "mean_welfare"),
]
# The runs and refinements of the search, and the fields that a feedback rule may read.
SEARCHES = {
    "subsidy": (96, 12, OF_THE_ECONOMY),
    "subsidy_short": (128, 16, OF_THE_ECONOMY),
    "subsidy_learners": (64, 12, OF_THE_ECONOMY),
    "notice": (8, 3, ["mean_attendance", "mean_societal_benefit"]),
    "toll": (64, 12, None),
}
GAP_SEEDS = evaluation_seeds(10 * USUAL_RUNS)  # since the economies differ widely


def trained(name, world):
    for i, seed in enumerate(spawn_seeds(0, "trainings", TRAININGS)):
        out = KEPT / name / f"training_{i}"
        training = coadapt.train(world, "IPPO", seed=seed, out=out, **suite.TRAINING[name])
        if training.interrupted:
            raise KeyboardInterrupt
        yield training.policy


def found_in(name, world, planners):
    runs, refinements, fields = SEARCHES[name]
    search = Search(world, runs, refinements)
    # Sampling and greedy versions of each. Their order is kept, so that it can be stored.
    versions = {(i, k): p.replace(sample=k) for i, p in enumerate(planners) for k in (False, True)}
    returns = {key: search.play(policy).mean() for key, policy in versions.items()}
    order = list(dict.fromkeys(i for i, _ in sorted(returns, key=returns.get, reverse=True)))
    chosen = [max((i, False), (i, True), key=returns.get) for i in order]

    best = versions[chosen[0]]
    baselines = search.baselines(fields, imitate=best)
    rule = baselines[suite.FEEDBACK]
    specialist = rule if search.mean_return(rule) > returns[chosen[0]] else best
    floor, top = (
        coadapt.simulate(world, policy, GAP_SEEDS[: 5 * runs])["mean_return"].values
        for policy in (baselines[suite.TIMETABLE], specialist)
    )
    return {
        "trainings": chosen,
        "baselines": {
            label: {"policy": type(policy).__name__, "parameters": policy.parameters}
            for label, policy in baselines.items()
        },
        "episodes_searched": search.episodes,
        "open_loop_return": rounded(interquartile_mean(floor)),
        "specialist": "IPPO" if specialist is best else "FeedbackRule",
        "gap": rounded(pooled_interval(top - floor)),
    }


def main():
    found, shipped = {}, {}
    for name, (_, world, _) in suite.SCENARIOS.items():
        planners = list(trained(name, world))
        if not (file := KEPT / name / "found.json").exists():
            file.write_text(json.dumps(found_in(name, world, planners)))
        print(name, text := file.read_text(), flush=True)
        found[name] = json.loads(text)
        chosen = found[name].pop("trainings")
        shipped[name] = [for_playing(planners[i].replace(sample=sample)) for i, sample in chosen]
        write_pretrained(find_world("planner"), shipped)
        suite.FOUND.write_text(json.dumps(found, indent=2) + "\n")


if __name__ == "__main__":
    main()
