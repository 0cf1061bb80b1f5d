"""Small worlds and helpers that many tests share."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import coadapt
from coadapt.core.simulation import begin
from coadapt.core.streams import Streams
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.policies import GeneticAR, ProcessOriented, StatelessQ
from coadapt.registry import entries_with_leaderboard

ROOT = Path(__file__).parents[1]

BAR = ElFarol(n_agents=20, capacity=12, max_cycles=25)
SIGNALLED = BAR.replace(signal=5)
ECONOMY = TechnologyUptake.of_size(1, max_cycles=25)
NIGHTS = BarNights(n_agents=12, n_nights=4, capacity=2, max_cycles=25)
WORLDS = {
    "bar": BAR,
    "private bar": BAR.replace(
        information="own_experience",
        reward="difference",
        capacity_schedule={5: 3, 9: 50},
        observe_identity=True,
    ),
    "bar with neighbours": SIGNALLED.replace(information="neighbours"),
    "minority game": ElFarol.minority_game(11, max_cycles=25),
    "nights": NIGHTS.replace(observe_identity=True),
    "economy": ECONOMY,
    "economy with draws": coadapt.with_draws(
        ECONOMY, schedule={coadapt.Integers(2, 3): {"subsidy": 9}}, output=coadapt.Choice(25, 35)
    ),
    "planner": coadapt.with_planner(
        coadapt.with_draws(ECONOMY.replace(max_cycles=50), integration_cost=coadapt.Uniform(9, 99)),
        StatelessQ(),
        levers={"subsidy": [0, 50]},
        every=2,
    ),
    "bar with background": coadapt.with_background(SIGNALLED, GeneticAR(generations=1), 17),
    "economy with background": coadapt.with_background(
        coadapt.with_background(ECONOMY, ProcessOriented(), 2, role="firm"),
        StatelessQ(),
        7,
        role="manufacturer",
    ),
}
every_world = pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
BUILT_IN = {entry.name: entry for entry in entries_with_leaderboard() if entry.is_built_in}
IDS = [f"coadapt/{name}-v{version}" for name, e in BUILT_IN.items() for version in e.versions]
every_id = pytest.mark.parametrize("env_id", IDS)


def refuses(*words):
    """Expect a UsageError whose message has all these words."""
    return pytest.raises(coadapt.UsageError, check=lambda e: all(w in str(e) for w in words))


def seated(world, policy, seeds=(0,)):
    """An episode, a team, and the copy of `policy` that plays in it."""
    episode, team = begin(world, policy, Streams(list(seeds)))
    return episode, team, team.policies[0]


def going(n, of):
    """Actions for one world, in which the first n take action 1."""
    return (np.arange(of) < n).astype(np.int8)[None]


def python(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )


def succeeded(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def example_return(name, cwd):
    """What `evaluate` gave the policy of a program in examples/frameworks."""
    output = succeeded(python(ROOT / "examples/frameworks" / name, cwd=cwd))
    return float(re.search(r"^return (\S+)", output, re.M)[1])


def started(*arguments, cwd):
    """A Python process in a group of its own, which hears Ctrl-C even where the tests do not."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_same_play(world, one, other):
    runs = [coadapt.simulate(world, policy, range(3), per_agent=True) for policy in (one, other)]
    xr.testing.assert_equal(*runs)


def assert_same_state(one, other):
    np.testing.assert_equal(one.state_dict(), other.state_dict())


def flipped(content, place):
    """The bytes with one bit changed."""
    return content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]


class Learned(coadapt.Policy):
    """Stands for a training elsewhere, which found the policy that it plays."""

    def __init__(self, found):
        self.found = found

    def reset(self, seats, streams):
        self.found.reset(seats, streams)

    def act(self, observation):
        return self.found.act(observation)
