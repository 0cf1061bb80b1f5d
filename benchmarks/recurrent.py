"""When does a GRU help? python benchmarks/recurrent.py

IPPO's return in the very bar that it was trained in, so that generalisation plays no part.
"""

import numpy as np
from timing import markdown

import coadapt
from coadapt.baselines.el_farol.bars import among, hiding_capacity
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import mean_interval
from coadapt.policies import PredictorPool

HIDDEN = hiding_capacity(ElFarol(n_agents=20, capacity=12, max_cycles=200), 2, 18, every=50)
FORECASTERS = among(PredictorPool(), 300, 180, focal=20, weeks=200)
CASES = {
    "All 20 seats, a hidden capacity, own rewards": (HIDDEN, 0),
    "All 20 seats, a hidden capacity, a team reward": (HIDDEN, 1),
    "20 seats among 280 of Arthur's agents, own rewards": (FORECASTERS, 0),
    "20 seats among 280 of Arthur's agents, a team reward": (FORECASTERS, 1),
}
NETWORKS = {"Neither": {}, "A GRU": {"recurrent": True}, "`memory`": {"memory": True}}


def mean_return(bar, settings, seed):
    policy = coadapt.train(bar, settings=settings, steps=2e6, seed=seed).policy
    return np.mean(coadapt.simulate(bar, policy, range(30))["mean_return"].values)


def cell(bar, settings):
    return f"{mean_interval([mean_return(bar, settings, seed) for seed in range(3)]):z.0f}"


if __name__ == "__main__":
    rows = [
        [name, *(cell(bar, own | {"team_spirit": spirit}) for own in NETWORKS.values())]
        for name, (bar, spirit) in CASES.items()
    ]
    print(markdown(["Return", *NETWORKS], rows))
