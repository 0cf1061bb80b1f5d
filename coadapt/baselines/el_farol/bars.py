"""Ways to vary a bar, and the generator of the bars in which learners train."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from coadapt.baselines.ranking import shocks
from coadapt.core.distributions import Choice, Integers
from coadapt.core.draws import with_draws
from coadapt.core.mixed import with_background
from coadapt.core.parameters import Whole, checked
from coadapt.core.policy import Policy
from coadapt.core.world import World
from coadapt.envs import ElFarol
from coadapt.policies import (
    UCB,
    Bell,
    CoinFlip,
    EpsilonGreedy,
    GeneticAR,
    GradientBandit,
    MinorityStrategies,
    PredictorPool,
    StatelessQ,
)
from coadapt.training.storage import load_policy

_OPEN_SEATS, _WEEKS = 20, 200


def hiding_capacity(world: World, low: int, high: int, every: int) -> World:
    capacity = Integers(low, high)
    schedule = shocks([capacity], every, world.max_cycles)
    return with_draws(world, capacity=capacity, capacity_schedule=schedule)


def swinging(world: World, low: int, high: int, every: int) -> World:
    schedule = shocks([low, high], every, world.max_cycles)
    return with_draws(world, capacity=Choice(low, high), capacity_schedule=schedule)


def among(others: Policy, n_agents: int, capacity: int, focal: int, weeks: int = 500) -> World:
    bar = ElFarol(n_agents=n_agents, capacity=capacity, max_cycles=weeks)
    return with_background(bar, others, focal=focal)


class _Crowd(NamedTuple):
    """A kind of training bar. No validation or ranked scenario has a partner of these settings."""

    partners: list[Policy]
    sizes: tuple[int, int]
    has_announced_capacity: bool = False


_VETERANS = load_policy(Path(__file__).with_name("veterans"))
_NOBODY = _Crowd([], (_OPEN_SEATS, _OPEN_SEATS))
_FEW = _Crowd([StatelessQ(), _VETERANS, CoinFlip(), _VETERANS], (24, 60))
_BANDITS = _Crowd([UCB(), EpsilonGreedy(), Bell(), GradientBandit()], (60, 240))
_MINORITY = _Crowd([MinorityStrategies(memory=weeks) for weeks in (3, 5, 7)], (100, 280))
_POOLS = _Crowd(
    [PredictorPool(predictors=k, memory=9 + k % 4) for k in (5, 8, 14, 20, 25, 31, 37)],
    (140, 360),
    has_announced_capacity=True,
)
_EVOLVING = _Crowd(
    [GeneticAR(generations=g) for g in (2, 3, 4, 5, 7)], (120, 320), has_announced_capacity=True
)
_MIX = [*[_NOBODY] * 4, *[_FEW, _POOLS, _EVOLVING] * 3, _MINORITY, _MINORITY, _BANDITS]


def training_bar(number: int) -> World:
    """One for each whole number. All have the same open seats and length, to train as a batch."""
    number = checked("number", number, Whole)
    crowd = _MIX[number % len(_MIX)]
    # These fractions spread evenly over the bars, and unlike random draws they never change.
    who, size, share, reach, pace = (number + 0.5) * np.sqrt([2, 3, 5, 7, 11]) % 1
    smallest, largest = crowd.sizes
    n = round(smallest * (largest / smallest) ** size)
    capacity = round(n * (0.45 + 0.27 * share))
    if crowd.partners:
        partner = crowd.partners[int(who * len(crowd.partners))]
        bar, middle = among(partner, n, capacity, _OPEN_SEATS, _WEEKS), capacity
        reach = 0.15 + 0.2 * reach
    else:
        bar, middle = ElFarol(n_agents=n, capacity=capacity, max_cycles=_WEEKS), n // 2
        reach = 0.3 + 0.17 * reach
    if crowd.has_announced_capacity:
        return bar
    low, high = max(round(middle - reach * n), 1), min(round(middle + reach * n), n - 1)
    if pace < 0.4:
        return swinging(bar, low, high, every=100)
    return hiding_capacity(bar, low, high, every=40 if pace < 0.7 else 67)
