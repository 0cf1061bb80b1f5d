"""A plan for each value of a public signal: after Cigler and Faltings (2013)."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from coadapt.core.arrays import Actions, Floats, Indices
from coadapt.core.compiled import inlined, kernel
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Flag, Rate
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import head_count
from coadapt.policies.learner import Learner

_UNSEEN = -1


class SignalPlans(Learner):
    """Learns on which values of a public signal to go, and insists on its share of them.

    A plan for each value is the idea of Cigler and Faltings (2013). The rules that change the plan
    are ours. A patron who gives way drops a crowded value, or takes up one with room, with the
    chance that would fill the bar exactly. One who insists only swaps a crowded value for another,
    so a patron who takes more than its share finds the bar crowded for as long as it does.

    Patrons insist once every value has filled the bar exactly, and from the start if the places
    divide evenly among them. They give way again when the bar stays off by more than one patron
    could cause.
    """

    games = ("el_farol",)

    insist: Annotated[Flag, "Whether it ever insists. If not, its values are independent."] = True
    grace: Annotated[
        Count, "Weeks running that the mean attendance must be off before it stops insisting."
    ] = 30
    swap_rate: Annotated[Rate, "About the share of a week's excess that swaps away."] = 0.5

    def incompatibility(self, seats: Seats) -> str | None:
        layout = seats.game.layout
        if seats.game.name in self.games:
            if "signal" not in layout.names:
                return "it needs a signal, as in ElFarol(signal=10)"
            if not layout.is_shared("attendance"):
                return "it must hear of every week's attendance"
        return super().incompatibility(seats)

    def blank(self, seats: Seats) -> dict[str, ArrayLike]:
        layout = seats.game.layout
        n_values = np.arange(layout.size)[layout["signal"]].size
        return {
            "plan": np.zeros(n_values),
            "attendance": np.full(n_values, _UNSEEN),  # the latest at each value
            "resolve": 0,  # the weeks of grace that are left; at 0 it gives way
        }

    def reset(self, seats: Seats, streams: Streams) -> None:
        super().reset(seats, streams)
        if self.initial_state:
            return
        plan, rules = self.tables["plan"], seats.game.rules
        share = min(rules["capacity"] / rules["n_agents"], 1)
        n_nights, left_over = divmod(plan.shape[1] * rules["capacity"], rules["n_agents"])
        uniforms = streams.uniform(len(seats) * plan.shape[1]).reshape(plan.shape)
        if self.insist and not left_over:
            plan[:], self.tables["resolve"][:] = uniforms.argsort(1) < n_nights, self.grace
        else:
            plan[:] = uniforms < share

    def probabilities(self, observation: Observation, out: Floats) -> None:
        out[:] = self.tables["plan"][np.arange(len(out)), _values(observation)]

    def learn(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        rules, n_seats = self._seats.game.rules, after.shape[1]
        n, capacity = rules["n_agents"], rules["capacity"]
        plan, attendance, resolve = (self.tables[k] for k in ("plan", "attendance", "resolve"))
        values, counts = _values(before), head_count(after["attendance"][:, 0, 0], n)
        attendance[np.arange(len(values)), values] = counts.repeat(n_seats)
        uniforms = self._streams.uniform(2 * n_seats).reshape(-1, 2)
        rows = [plan, attendance, resolve, values, uniforms]
        self.run(_revise, rows, n, min(capacity, n), self.insist * self.grace, self.swap_rate)


def _values(observation: Observation) -> Indices:
    """The signal, for each row of the tables."""
    values: Indices = observation["signal"][:, 0].argmax(1).repeat(observation.shape[1])
    return values


@kernel
def _revise(
    plan: Floats,
    attendance: Floats,
    resolve: Floats,
    values: Indices,
    uniforms: Floats,
    n: int,
    capacity: int,
    grace: int,
    swap_rate: float,
) -> None:
    for i in range(len(plan)):
        resolve[i] = _resolve_left(attendance[i], capacity, min(resolve[i], grace), grace)
        value, chance = values[i], uniforms[i, 0]
        count, goes = attendance[i, value], plan[i, value] > 0
        excess = count - capacity
        if not resolve[i]:
            if chance * (count if goes else n - count) < (excess if goes else -excess):
                plan[i, value] = not goes
        # Only about 1 - capacity / n of those who try find that they lack the value they draw.
        elif goes and chance * count * (1 - capacity / n) < swap_rate * excess:
            other = _other_value(attendance[i], capacity, value, uniforms[i, 1])
            plan[i, value], plan[i, other] = plan[i, other], 1


@inlined
def _resolve_left(attendance: Floats, capacity: int, resolve: float, grace: int) -> float:
    least, most, total = np.inf, -np.inf, 0.0
    for count in attendance:
        least, most, total = min(least, count), max(most, count), total + count
    if least == most == capacity:
        return grace
    if not resolve or least == _UNSEEN:
        return resolve
    # One patron moves the mean by at most 1. A patron who swaps can be counted at both values
    # until the first comes up again, so a single week past that bound proves nothing.
    return resolve - 1 if abs(total / len(attendance) - capacity) > 1 else grace


@inlined
def _other_value(attendance: Floats, capacity: int, value: int, uniform: float) -> int:
    """One drawn in proportion to the room that it last had; or any, if none had room."""
    room = np.where(attendance == _UNSEEN, 0, np.maximum(capacity - attendance, 0)).cumsum()
    if room[-1]:
        return int(np.searchsorted(room, uniform * room[-1], "right"))
    return (value + 1 + int(uniform * (len(room) - 1))) % len(room)
