"""If a pinned trajectory fails, the dynamics have changed: raise the world's version in
its entry and in coadapt/core/ids.py, say so in the changelog, and pin the new version here."""

import numpy as np
import pettingzoo
import pytest
from support import every_id

from coadapt.core import ids
from coadapt.registry import entries

# For each round, weighted sums of the rewards and of the observations.
PINNED = {
    "el_farol-v0": (
        {"n_agents": 5, "capacity": 2, "history": 3},
        [(5.0, 108.0), (8.0, 137.0), (-10.0, 80.0), (5.0, 132.0), (5.0, 133.0), (7.0, 140.0)],
    ),
    "bar_nights-v0": (
        {"n_agents": 5, "n_nights": 3, "capacity": 2},
        [
            (-0.018, 168.877),
            (0.569, 172.985),
            (-0.018, 170.877),
            (-0.018, 168.877),
            (-0.018, 168.877),
            (0.374, 171.616),
        ],
    ),
    "technology_uptake-v0": (
        {"n_manufacturers": 10, "n_firms": 3, "n_engineers": 150},
        [
            (-379.613, 2864.552),
            (-83.045, 4946.892),
            (1525.149, 4479.359),
            (1301.954, 4597.259),
            (127.976, 5220.765),
            (1288.193, 4034.424),
        ],
    ),
    "technology_uptake-v1": (
        {"n_manufacturers": 10, "n_firms": 3, "n_engineers": 150},
        [
            (-962.665, 2854.93),
            (-83.045, 4940.34),
            (717.588, 4577.581),
            (718.902, 4586.729),
            (127.976, 5218.724),
            (534.981, 4020.175),
        ],
    ),
}


def trajectory(env):
    def weighted(values):
        return float(np.arange(1, np.size(values) + 1) @ np.ravel(values))

    env.reset(seed=0)
    for t in range(6):
        # Patterns that include a crowded bar, entry, exit and failures.
        actions = {
            a: (i + t) % 3 == 0 or i * t % 5 == 4 or i in (10, 12) for i, a in enumerate(env.agents)
        }
        observations, rewards, *_ = env.step(actions)
        yield weighted(list(rewards.values())), weighted(list(observations.values()))


@every_id
def test_the_dynamics_are_those_of_the_version(env_id):
    parameters, pinned = PINNED[env_id.removeprefix("coadapt/")]
    played = list(trajectory(pettingzoo.make("parallel", env_id, **parameters)))
    assert np.array(played) == pytest.approx(np.array(pinned), abs=0.002)


def test_the_announced_versions_are_those_of_the_entries():
    announced = {name: versions for name, (versions, _) in ids.BUILT_IN.items()}
    assert announced == {e.name: list(e.versions) for e in entries() if e.is_built_in}
