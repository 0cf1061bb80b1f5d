"""What the bar games add to a network's memory. Saved networks read these, so they never change."""

from typing import Any

import numpy as np

from coadapt.core.arrays import Floats
from coadapt.core.cues import Cues, Recalled

_PAYOFFS = "uncrowded", "crowded", "home", "crowded_home"


def _squashed(x: Any) -> Any:
    return x / (1 + np.abs(x))


def _toward(mean: Any, value: Any, rate: float) -> Any:
    return mean + rate * (value - mean)


def _announced(recalled: Recalled) -> Floats:
    """The share of the patrons that lies midway between a full bar and a crowded one."""
    share: Floats = np.minimum((recalled.rules["capacity"] + 0.5) / recalled.rules["n_agents"], 1)
    return share


def _room_at_the_bar(recalled: Recalled) -> list[Any]:
    """Where attendance and its forecast lie, against the announced capacity and against the
    bounds that the patron's own nights out put on the true one. All are shares of the patrons."""
    seen, notes, half = recalled.observation, recalled.notes, 0.5 / recalled.rules["n_agents"]
    attendance, went = seen["attendance"][..., 0], seen["last_action"] > 0
    forecast, error = attendance.astype(float), np.full_like(half, 0.1)
    if "attendance" in recalled.forecast:  # and not each patron's own
        forecast, error = (one["attendance"][..., 0] for one in (recalled.forecast, recalled.error))
    announced = _announced(recalled)
    good, bad, *at_home = (recalled.rules[f"{name}_payoff"] for name in _PAYOFFS)
    unit = np.abs([good, bad, *at_home]).max(0)  # in which a patron sees its reward
    crowded = went & (seen["last_reward"] * unit < (good + bad) / 2)
    roomy = went & ~crowded

    # A night that contradicts a bound shows that the capacity has changed, and so ends that bound.
    low, high = notes.get("low", 0.0), notes.get("high", 1.0)
    low = np.where(roomy, np.maximum(low, attendance), low * ~(crowded & (attendance <= low)))
    high = np.where(roomy & (attendance >= high), 1, high)
    high = np.where(crowded, np.minimum(high, attendance), high)
    surprise = went * (1.0 * crowded - (attendance > announced))
    lately = 0.7 * notes.get("lately", 0.0) + 0.3 * surprise
    doubt = np.maximum(0.99 * notes.get("doubt", 0.0), np.abs(surprise))
    notes.update(low=low, high=high, lately=lately, doubt=doubt)

    limits = announced, low + half, high - half
    return [
        *(low, 1 - high, lately, doubt, announced, _squashed(10 * error)),
        *(_squashed(20 * (attendance - limit)) for limit in limits),
        *(_squashed(2 * (forecast - limit) / (error + 0.005)) for limit in limits),
    ]


def _ebb_and_flow(recalled: Recalled) -> list[Any]:
    """When and from what height attendance last fell, which tells even those at home of a crowded
    night. Where patrons go in the order of their numbers, `place` is the share ahead of one."""
    notes, attendance = recalled.notes, recalled.observation["attendance"][..., 0]
    before, place = notes.get("attendance", attendance), (recalled.number + 1) / 2
    has_fallen = attendance < before
    peak = np.where(has_fallen & (notes.get("calm", 1) > 0), before, notes.get("peak", 1.0))
    calm = (notes.get("calm", 0) + 1) * ~has_fallen
    notes.update(attendance=attendance, peak=peak, calm=calm)
    distances = attendance - before, place - attendance, place - peak, attendance - peak
    return [_squashed(calm / 8), *(_squashed(20 * one) for one in distances)]


def _forecasts_and_records(recalled: Recalled) -> list[Any]:
    """Three forecasts of the excess over the announced capacity, each with its record of being on
    the right side. In a crowd that forecasts too, one that is mostly wrong is just as useful."""
    if "attendance" not in recalled.forecast:  # a patron's own visits are no series of weeks
        return [0.0] * 9
    notes: dict[str, Any] = recalled.notes
    announced = _announced(recalled)
    excess = recalled.observation["attendance"][:, 0, :10] - announced
    latest, weeks = excess[:, :1], notes.get("weeks", 0) + 1
    size = _toward(notes.get("size", 0.0), np.abs(latest), max(0.03, 1 / weeks))
    unit = size + 0.005

    # The second forecast follows the last few weeks' autocorrelations. The third follows the past
    # week, or its mirror image around half the patrons, that has lately been the best guess.
    guesses = np.concatenate([excess, 1 - 2 * announced - excess], 1)
    earlier = notes.get("guesses", np.zeros_like(guesses))
    products = _toward(notes.get("products", 0.0), earlier[:, : excess.shape[1]] * latest, 0.1)
    misses = _toward(notes.get("misses", 0.0), np.abs(earlier - latest), 0.1)
    trust = np.exp((misses.min(1, keepdims=True) - misses) / (0.05 * unit))
    forecasts = np.concatenate(
        [
            (recalled.forecast["attendance"][:, 0] - announced) / unit,
            (products * excess).sum(1, keepdims=True) / unit**3 / 3,
            (trust * np.sign(guesses)).sum(1, keepdims=True) / trust.sum(1, keepdims=True),
        ],
        1,
    )
    was_right = notes.get("sides", np.zeros_like(forecasts)) * np.sign(latest)
    records = _toward(notes.get("records", 0.0), was_right, max(0.02, 1 / (weeks + 5)))
    sides = np.sign(forecasts)
    notes.update(weeks=weeks, size=size, guesses=guesses, products=products, misses=misses)
    notes.update(records=records, sides=sides)
    cues = _squashed(np.concatenate([2 * forecasts, 4 * records, 4 * records * sides], 1))
    return list(cues.T[..., None])


def _of_the_bar(recalled: Recalled) -> Floats:
    cues = *_room_at_the_bar(recalled), *_ebb_and_flow(recalled), *_forecasts_and_records(recalled)
    return np.stack(np.broadcast_arrays(*cues), 2)


# Given the bare size and capacity, networks tell their training bars apart by them, and then take
# a new bar for the one that has the nearest numbers.
EL_FAROL = Cues(26, _of_the_bar, instead_of=("n_agents", "capacity"))


def _quiet_nights(recalled: Recalled) -> Floats:
    """How near each night is to being the quietest, by three forecasts: its recent attendance, the
    linear one, and what has lately followed a night of its rank."""
    notes, attendance = recalled.notes, recalled.observation["attendance"]
    by_rank = notes.get("by rank", np.zeros(attendance.shape))
    if "order" in notes:
        by_rank = _toward(by_rank, np.take_along_axis(attendance, notes["order"], 2), 0.2)
    order = attendance.argsort(2, stable=True)
    notes.update({"by rank": by_rank, "order": order})
    forecasts = np.stack(
        [
            recalled.trace["attendance"],
            recalled.forecast["attendance"],
            np.take_along_axis(by_rank, order.argsort(2), 2),
        ],
        2,
    )
    capacities = recalled.rules["capacity"] / recalled.rules["n_agents"]
    excess = (forecasts - forecasts.min(3, keepdims=True)) / capacities[..., None, None]
    return np.reshape((1 + excess) ** -2, (len(attendance), 1, -1))


def of_bar_nights(n_nights: int) -> Cues:
    return Cues(3 * n_nights, _quiet_nights)
