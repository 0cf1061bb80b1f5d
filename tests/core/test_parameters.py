import inspect
import math

import numpy as np
import pytest
from support import BUILT_IN, python, refuses, succeeded

from coadapt.core.parameters import declarations
from coadapt.envs import ElFarol
from coadapt.policies.catalogue import POLICIES
from coadapt.training.ppo import IPPO

CLASSES = [*(entry.world_class for entry in BUILT_IN.values()), *POLICIES.values(), IPPO]
EVERY_PARAMETER = [(cls, name) for cls in CLASSES for name in declarations(cls)]
MAY_BE_NEGATIVE = {
    name
    for _, name in EVERY_PARAMETER
    if name.endswith(("payoff", "initial_value", "subsidy", "toll"))
}


@pytest.mark.parametrize(("cls", "name"), EVERY_PARAMETER)
def test_every_parameter_refuses_nonsense_by_name(cls, name):
    declared = declarations(cls)[name]
    nonsense = [math.nan, math.inf, 1e30, "1", "many", [1.5]]
    if cls.__name__ == "FeedbackRule":  # its field is any text, and its cuts are any numbers
        nonsense = nonsense[:3]
    nonsense += [] if name in MAY_BE_NEGATIVE else [-1]
    nonsense += [2.5] if type(declared.default) is int else []
    nonsense += [1] if type(declared.default) is bool else [True]
    for value in nonsense:
        with refuses(cls.__name__, name):
            cls(**{name: value})
    with refuses(f"Did you mean {name!r}"):
        cls(**{name + "s": declared.default})
    assert declared.doc
    assert getattr(cls(**{name: declared.default}), name) == declared.default


def test_numpy_numbers_and_whole_floats_are_accepted():
    world = ElFarol(n_agents=np.int32(7), capacity=4.0, observe_identity=np.True_)
    assert repr(world) == "ElFarol(n_agents=7, capacity=4, observe_identity=True)"


def test_parameters_are_frozen():
    world = ElFarol()
    with pytest.raises(AttributeError, match="replace"):
        world.capacity = 5
    assert (world.capacity, world.replace(capacity=5).capacity) == (60, 5)


def test_positional_parameters_are_refused():
    with refuses("keywords only", "n_agents"):
        ElFarol(100, 60)


def test_help_shows_the_keywords():
    assert inspect.signature(ElFarol).parameters["capacity"].default == 60


def test_oversize_requests_are_refused_before_memory_is_allocated():
    pytest.importorskip("resource")
    script = """
import resource, coadapt
from coadapt.envs import *
from coadapt.policies import *
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
million = ElFarol(n_agents=10**6)
for attempt in [
    lambda: ElFarol(n_agents=10**9),
    lambda: ElFarol(n_agents=10**6, history=5000, information="own_experience"),
    lambda: TechnologyUptake(n_manufacturers=10**9),
    lambda: coadapt.simulate(million, GeneticAR(population=1000)),
    lambda: coadapt.simulate(million, TabularQ(encoder={"last_reward": range(9999)})),
    lambda: coadapt.simulate(million, CoinFlip(), per_agent=True),
    lambda: coadapt.simulate(ElFarol(), CoinFlip(), range(10**12)),
    lambda: coadapt.simulate(ElFarol(), CoinFlip(), range(10**7)),
    lambda: coadapt.simulate(ElFarol(max_cycles=10**7), CoinFlip(), range(100)),
    lambda: coadapt.to_gymnasium_vector(million, 1000),
]:
    try:
        attempt()
    except coadapt.UsageError:
        print("refused")
"""
    assert succeeded(python("-c", script, OPENBLAS_NUM_THREADS="1")).count("refused") == 10
