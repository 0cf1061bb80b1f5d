"""The work of one piece, as a worker does it."""

import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from coadapt.core.ignored_payoffs import IgnoredPayoffWarning
from coadapt.core.independence import PlayedAloneWarning
from coadapt.core.policy import Policy
from coadapt.core.simulation import simulate
from coadapt.core.world import World
from coadapt.evaluation.suite import FIRST_EVALUATION_SEED
from coadapt.jobs.by_value import opened
from coadapt.sweeps.results import CURVE, Arrays
from coadapt.sweeps.scoring import Trial, scores_in
from coadapt.training.loop import Training


class Result(NamedTuple):
    arrays: Arrays
    policy: Policy | None = None
    """Of a training."""
    remark: str | None = None
    """Why its seeds were played one by one, if they were."""


def play(content: bytes, seeds: Sequence[int]) -> Result | str:
    """The piece's result, or the reason that it failed."""
    try:
        with opened(content) as ((world, policy), _):
            runs = _simulate(world, policy, seeds)
            return Result(_records(runs), None, runs.attrs.get("played_alone"))
    except (Exception, SystemExit):
        return traceback.format_exc()


def score(
    world: World, n_episodes: int, trials: Mapping[str, Trial] | None, training: Training
) -> Result:
    """The trained policy's scores in `trials`, or else its mean records over the same episodes."""
    if trials:
        warnings.simplefilter("ignore", PlayedAloneWarning)
        arrays, remark = scores_in(trials, training.policy)
    else:
        episodes = range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + n_episodes)
        runs = _simulate(world, training.policy, episodes)
        arrays = {name: values.mean(0, keepdims=True) for name, values in _records(runs).items()}
        remark = runs.attrs.get("played_alone")
    arrays |= {CURVE + name: column.to_numpy()[None] for name, column in training.curve.items()}
    return Result(arrays, training.policy, remark)


def _simulate(world: World, policy: Policy, seeds: Sequence[int]) -> Any:
    for given_elsewhere in (PlayedAloneWarning, IgnoredPayoffWarning):  # by the sweep's own process
        warnings.simplefilter("ignore", given_elsewhere)
    return simulate(world, policy, seeds, threads=1)


def _records(runs: Any) -> Arrays:
    return {str(name): values.values for name, values in runs.items() if values.ndim == 2}
