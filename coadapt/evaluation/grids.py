"""The settings of the built-in policies that are worth trying in a world."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from coadapt.core.errors import UsageError
from coadapt.core.policy import Policy
from coadapt.core.seats import Game
from coadapt.core.team import assign
from coadapt.core.world import World
from coadapt.policies import (
    UCB,
    CoinFlip,
    Fixed,
    Hybrid,
    MixedEquilibrium,
    OnlineForecaster,
    PlannerTimetable,
    ProcessOriented,
    QuietestNight,
    RegretMatching,
    StatelessQ,
    Switch,
    Threshold,
    Timetable,
    WinStayLoseShift,
)
from coadapt.policies.catalogue import POLICIES

RULES = (
    Hybrid,
    MixedEquilibrium,
    OnlineForecaster,
    QuietestNight,
    RegretMatching,
    Threshold,
    WinStayLoseShift,
)
_LEVELS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9])  # as shares of a field's range


def open_loop_grid(world: World) -> list[Policy]:
    """Constants, coins, timetables and single switches, and the mixed equilibrium."""
    shares = np.linspace(0.05, 0.95, 19).round(2).tolist()
    rounds = [round(share * world.max_cycles) for share in shares]
    return _able(
        world,
        _product(Fixed, action=range(world.seats.game.n_actions)),
        _product(CoinFlip, probability=[None, *shares[1::2]]),
        _product(Timetable, share=[None, *shares, 6 / 7]),
        (Switch(round=at, before=one, after=1 - one) for at in rounds for one in (0, 1)),
        [MixedEquilibrium()],
        planner_timetables(world),
    )


def planner_timetables(world: World) -> list[PlannerTimetable]:
    """One level for a while, and then the world's own. None unless it is a planner's world."""
    game = world.seats.game
    if game.name != "planner":
        return []
    usual = int(game.rules.get("no_intervention", 0))
    ends = np.unique(np.geomspace(1, max(0.8 * world.max_cycles, 1), 12).round()).tolist()
    others = (action for action in range(game.n_actions) if action != usual)
    return [PlannerTimetable(actions=(one, usual), cuts=(end,)) for one in others for end in ends]


def rule_grid(world: World) -> list[Policy]:
    """Each short rule that can play the open seats, at its defaults and in a grid of settings."""
    return _able(
        world,
        (cls() for cls in RULES),
        _win_stay_lose_shift(world.seats.game.reward_scale),
        _product(
            RegretMatching,
            discount=[0.6, 0.85, 0.95, 1],
            inertia=[0.01, 0.1, 1, 5],
            exploration=[0.02, 0.15],
        ),
        _product(
            OnlineForecaster, lags=[1, 3, 10, 20], discount=[0.9, 0.99, 1], exploration=[0, 0.03]
        ),
        _product(OnlineForecaster, lags=[3, 10, 20], ridge=[1e-4, 0.03]),
        _product(Hybrid, leave=[0.1, 0.2, 0.4, 0.7], join=[0.01, 0.02, 0.05, 0.15]),
        _forecasting_hybrids(len(world.seats)),
        _product(QuietestNight, rate=[0.1, 0.3, 0.5, 0.7, 1], spread=[1, 2, 3, 4, 6]),
        _thresholds(world),
    )


def learner_grid(world: World) -> list[Policy]:
    """The other built-in policies that react, at their defaults, and the strongest in a grid."""
    return _able(
        world,
        (cls() for cls in POLICIES.values() if not cls.open_loop and cls not in RULES),
        _product(
            StatelessQ,
            alpha=[0.1, 0.3, 0.9],
            epsilon=[0.3],
            epsilon_decay=[0.9],
            epsilon_min=[0.01, 0.03, 0.1],
        ),
        _product(UCB, discount=[0.8, 0.9, 0.97], exploration=[0.05, 0.25]),
        _product(ProcessOriented, market_share_bound=[0.1, 0.3]),
    )


def _win_stay_lose_shift(typical_reward: float) -> Iterator[Policy]:
    yield from _product(
        WinStayLoseShift, after_loss=[0.05, 0.15, 0.3, 0.6, 1], after_tie=[0.01, 0.02, 0.05, 0.15]
    )
    # Where 0 does not divide good rewards from bad ones, the aspiration is higher or adapts.
    yield from _product(
        WinStayLoseShift,
        aspired_payoff=[float(f"{share * typical_reward:.3g}") for share in (0.03, 0.1, 0.3, 0.7)],
        after_loss=[0.1, 0.7],
    )
    yield from _product(
        WinStayLoseShift, habituation=[0.02, 0.1, 0.5], margin=[0.01, 0.1], after_loss=[0.3, 1]
    )


def _forecasting_hybrids(n_seats: int) -> Iterator[Policy]:
    if n_seats > Hybrid().most_seats:  # the other settings would change nothing
        yield Hybrid(most_seats=n_seats)
        return
    yield from _product(Hybrid, lags=[3, 10, 20], discount=[0.95, 0.99], exploration=[0, 0.02])
    yield from _product(Hybrid, surprises=[1, 3], retry=[0, 0.05, 0.15])


def _thresholds(world: World) -> list[Policy]:
    """Where the roles have defaults, one role at a time departs from its own."""
    seats = world.seats
    comparisons = list(_comparisons(seats.game))
    if len(seats.game.roles) == 1 or Threshold().incompatibility(seats):
        return [Threshold(when=one) for one in comparisons]
    return [Threshold(when={role: one}) for role in seats.role_names for one in comparisons]


def _comparisons(game: Game) -> Iterator[str]:
    lows, highs = game.layout.finite_bounds()
    cuts = game.states if isinstance(game.states, Mapping) else {}
    for name in game.layout.names:
        if name not in game.withheld:
            low, high = lows[game.layout[name]].min(), highs[game.layout[name]].max()
            for level in (*(low + _LEVELS * (high - low)), *cuts.get(name, ())):
                yield from (
                    f"{name} {sign} {level:g}" for sign in "<>" if level > low or sign == ">"
                )


def _product(cls: type[Policy], **values: Sequence[Any]) -> Iterator[Policy]:
    for chosen in itertools.product(*values.values()):
        yield cls(**dict(zip(values, chosen, strict=True)))


def _able(world: World, *groups: Iterable[Policy]) -> list[Policy]:
    """Those that can play, each once."""
    able = {}
    for policy in itertools.chain(*groups):
        try:
            assign(policy, world.seats)
        except UsageError:
            continue
        able[repr(policy)] = policy
    return list(able.values())
