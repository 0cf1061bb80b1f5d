"""How these files were made. Run it in this folder, with coadapt at commit 387cd04.

`returns.json` holds each saved policy's returns in its training world, and `runs.json` a
checksum of each built-in policy's actions and rewards, both as that commit gave them.
`trainings/` holds each of `TRAININGS` stopped part way, and `trainings/unbroken/` its end.
"""

import json
import runpy
import zlib
from pathlib import Path

import torch

import coadapt
from coadapt import Choice, Integers, policies
from coadapt.envs import BarNights, ElFarol, TechnologyUptake

HERE = Path(__file__).parent
BAR = ElFarol(n_agents=10, capacity=6, max_cycles=25)
ECONOMY = TechnologyUptake.of_size(1, max_cycles=25)
DRAWN = coadapt.with_draws(BAR, capacity=Integers(3, 7), capacity_schedule={Integers(5, 9): 2})
WORLDS = {
    "bar": BAR,
    "drawn": coadapt.with_background(DRAWN, policies.GeneticAR(generations=1), focal=4),
    "economy": ECONOMY,
    "drawn economy": coadapt.with_background(
        coadapt.with_draws(ECONOMY, price=Choice(0.8, 1.2)), policies.StatelessQ(), role="firm"
    ),
    "nights": BarNights(n_agents=12, n_nights=4, capacity=2, max_cycles=25),
}
SMALL, SMALL_SB3 = {"hidden": [8]}, {"policy_kwargs": {"net_arch": [8]}}
TABULAR = "Bell EXP3 EpsilonGreedy GradientBandit Rota RothErev StatelessQ TabularQ Thompson UCB"
TRAININGS = {
    "TabularQ": ("drawn", "TabularQ", {}),
    "IPPO": ("drawn", "IPPO", {"n_worlds": 2, "networks": "agent", "settings": SMALL}),
    "MAPPO": (
        "economy",
        "MAPPO",
        {"n_worlds": 2, "networks": "role", "settings": SMALL | {"recurrent": True}},
    ),
    "normalised": (
        "bar",
        "IPPO",
        {"n_worlds": 2, "settings": SMALL | {"normalize_observations": True}},
    ),
    "A2C": (
        "bar",
        "A2C",
        {"settings": {"policy_kwargs": {"net_arch": [8], "activation_fn": torch.nn.ReLU}}},
    ),
    "own": ("bar", f"{HERE}/agent.py:Counter", {}),
}
STUDIES = {
    "plays": {
        "seeds": 2,
        "seeds_per_piece": 1,
        "world": {"name": "el_farol", "n_agents": 10, "max_cycles": 8, "capacity": "integers(3,7)"},
        "seats": {"focal": 4},
        "policy": {"name": ["UCB", "policies/Thompson"]},
    },
    "trains": {
        "seeds": 2,
        "world": {"name": "el_farol", "n_agents": 10, "capacity": 6, "max_cycles": 8},
        "train": {"name": "TabularQ", "steps": 400, "episodes": 2},
    },
}


def train(name, **keywords):
    world, algorithm, options = TRAININGS[name]
    return coadapt.train(WORLDS[world], algorithm, steps=1500, **options, **keywords)


def train_among_trained(**keywords):
    world = coadapt.with_background(BAR, coadapt.load_policy(HERE / "policies/TabularQ"), 5)
    return coadapt.train(world, start_from=HERE / "policies/UCB", steps=1500, **keywords)


def benchmark(out):
    return coadapt.benchmark("UCB", BAR, trainings=2, steps=500, runs=8, jobs=1, out=out)


def trained():
    own = runpy.run_path("agent.py")
    for name in TABULAR.split():
        yield name, "bar", coadapt.train(BAR, name, steps=1000).policy
    yield "untrained", "bar", policies.GeneticAR(generations=2)
    for name in ("PPO", "DQN"):
        yield name, "bar", coadapt.train(BAR, name, steps=4000, settings=SMALL_SB3).policy
    yield "nights", "nights", coadapt.train(WORLDS["nights"], steps=2000, settings=SMALL).policy
    yield "own_policy", "bar", coadapt.train(BAR, "agent.py:Habit", steps=1000).policy
    encoded = policies.TabularQ(encoder=own["LastAction"]())
    yield "own_encoder", "bar", coadapt.train(BAR, encoded, steps=1000).policy
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(22, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2))
    yield "module", "bar", coadapt.from_torch(layers, world=BAR)
    yield "own_module", "bar", coadapt.from_torch(own["Doubled"](22, 2), world=BAR)


def returns(world, path):
    code = [f"{HERE}/agent.py:{name}" for name in ("Counter", "Habit", "LastAction", "Doubled")]
    runs = coadapt.simulate(WORLDS[world], coadapt.load_policy(path, code=code), range(3))
    return {"world": world, "returns": runs["mean_return"].values.tolist()}


def checksum(name, world):
    policy = getattr(policies, name)()
    if policy.incompatibility(WORLDS[world].seats):
        return None
    runs = coadapt.simulate(WORLDS[world], policy, range(3), per_agent=True)
    # The last bits of the economy's rewards depend on the processor.
    kept = [runs["effective_action"].values, runs["mean_reward"].values.astype("f2")]
    return zlib.crc32(b"".join(values.tobytes() for values in kept))


if __name__ == "__main__":
    expected = {}
    for name, world, policy in trained():
        coadapt.save_policy(policy, path := f"policies/{name}")
        expected[path] = returns(world, path)
    for name, (world, *_) in TRAININGS.items():
        train(name, out=f"trainings/{name}", callback=lambda status: status.steps < 850)
        train(name, out=f"trainings/unbroken/{name}")
        for path in (f"trainings/{name}", f"trainings/unbroken/{name}"):
            expected[path] = returns(world, path)
    train_among_trained(out="trainings/among_trained", callback=lambda status: status.steps < 850)
    for name, study in STUDIES.items():
        coadapt.sweep(study, f"sweeps/{name}")
    benchmark("benchmark")
    for file in [*Path().glob("benchmark/*.*"), *Path().rglob("events.out.*")]:
        if file.is_file():
            file.unlink()  # the report is large, and an event file is named after its machine
    runs = {f"{n} in {w}": checksum(n, w) for n in policies.__all__ for w in WORLDS}
    Path("returns.json").write_text(json.dumps(expected, indent=1))
    Path("runs.json").write_text(json.dumps({k: v for k, v in runs.items() if v}, indent=1))
