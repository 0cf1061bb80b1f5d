"""The global generators of `random`, NumPy and PyTorch, which only a user's code draws from."""

import contextlib
import importlib
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from coadapt.core.state import State
from coadapt.core.streams import spawn_seeds

SIMULATION_THREADS = "coadapt-simulate"
_LOCK = threading.RLock()


def process_lock() -> AbstractContextManager[Any]:
    """For the modules and the global generators, which belong to all the threads of a process.
    A simulation's own threads work for a caller that may hold it already."""
    is_simulating = threading.current_thread().name.startswith(SIMULATION_THREADS)
    return contextlib.nullcontext() if is_simulating else _LOCK


def others_use_random() -> bool:
    """A Dask worker's own threads draw from `random` at any time."""
    return "Dask-" in threading.current_thread().name


def generator_states() -> State:
    states: State = {"numpy": np.random.get_state()}
    if not others_use_random():
        states["random"] = random.getstate()
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
    return states


def load_generator_states(states: State) -> None:
    np.random.set_state(states["numpy"])
    if "random" in states:
        random.setstate(states["random"])
    if "torch" in states:
        importlib.import_module("torch").set_rng_state(states["torch"])


@contextlib.contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Afterwards they are as they were."""
    number, before = spawn_seeds(seed, "global generators", 1)[0] % 2**32, generator_states()
    random.seed(number)
    np.random.seed(number)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(number)
    try:
        yield
    finally:
        load_generator_states(before)
