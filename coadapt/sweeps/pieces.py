"""The work of one piece, as a worker does it."""

import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

from coadapt.core.policy import Policy
from coadapt.core.simulation import simulate
from coadapt.core.world import World
from coadapt.evaluation.suite import FIRST_EVALUATION_SEED
from coadapt.jobs.by_value import opened
from coadapt.sweeps.results import CURVE, Arrays
from coadapt.training.loop import Training


class Result(NamedTuple):
    arrays: Arrays
    policy: Policy | None = None
    """Of a training."""


def play(content: bytes, seeds: Sequence[int]) -> Result | str:
    """The piece's result, or the reason that it failed."""
    try:
        with opened(content) as ((world, policy), _):
            return Result(_records(simulate(world, policy, seeds, threads=1)))
    except (Exception, SystemExit):
        return traceback.format_exc()


def score(world: World, n_episodes: int, training: Training) -> Result:
    """Each record is the trained policy's mean over the same evaluation episodes."""
    episodes = range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + n_episodes)
    runs = simulate(world, training.policy, episodes, threads=1)
    arrays = {name: values.mean(0, keepdims=True) for name, values in _records(runs).items()}
    arrays |= {CURVE + name: column.to_numpy()[None] for name, column in training.curve.items()}
    return Result(arrays, training.policy)


def _records(runs: Any) -> Arrays:
    return {str(name): values.values for name, values in runs.items() if values.ndim == 2}
