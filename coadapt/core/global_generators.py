"""The global generators of `random`, NumPy and PyTorch, which only a user's code draws from."""

import contextlib
import pickle
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from coadapt.core.streams import spawn_seeds

SIMULATION_THREADS = "coadapt-simulate"
_LOCK = threading.RLock()


def process_lock() -> AbstractContextManager[Any]:
    """For the modules and the global generators, which belong to all the threads of a process.
    A simulation's own threads work for a caller that may hold it already."""
    is_simulating = threading.current_thread().name.startswith(SIMULATION_THREADS)
    return contextlib.nullcontext() if is_simulating else _LOCK


def generator_states() -> list[bytes]:
    with process_lock():
        states = [pickle.dumps(random.getstate()), pickle.dumps(np.random.get_state())]
        if torch := sys.modules.get("torch"):
            states.append(torch.get_rng_state().numpy().tobytes())
        return states


@contextlib.contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Afterwards they are as they were."""
    number = spawn_seeds(seed, "global generators", 1)[0] % 2**32
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(number)
        np.random.seed(number)
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(number)
        yield
