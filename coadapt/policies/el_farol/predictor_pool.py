"""Arthur's (1994) inductive reasoners. His whole pool and accuracy rule are unpublished."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from coadapt.core.arrays import Floats
from coadapt.core.compiled import kernel
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Probability
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import AttendanceHistory


class PredictorPool(Policy):
    """Arthur's agent: owns a few rules of thumb from a common pool, and follows the most accurate.

    For each j up to `memory`, the pool holds the attendance j weeks ago and its mirror image
    around half the patrons; from j = 2, also the j-week average and the bounded j-week trend; and
    `memory` constants, evenly spread.
    """

    games = ("el_farol",)

    predictors: Annotated[Count, "Rules that each agent draws. Arthur tried 6, 12 and 23."] = 12
    memory: Annotated[Count, Field(le=1000), "The furthest week that a rule looks back to."] = 10
    error_decay: Annotated[Probability, "The weight that a rule's past error keeps each week."] = (
        0.9
    )

    @property
    def pool_size(self) -> int:
        return 5 * self.memory - 2

    def check(self) -> None:
        if self.predictors > self.pool_size:
            raise UsageError(
                f"PredictorPool.predictors is {self.predictors}, but with memory={self.memory} "
                f"the pool holds only {self.pool_size}."
            )

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._rules = seats.game.rules
        self._history = AttendanceHistory(seats, streams, self.memory)
        everything = np.broadcast_to(
            np.arange(self.pool_size, dtype="i2"), (len(seats), self.pool_size)
        )
        self._owned = streams.each(
            lambda rng: rng.permuted(everything, axis=1)[:, : self.predictors]
        )
        views = (len(streams), 1 if self._history.is_public else len(seats), self.pool_size)
        self._forecasts, self._errors = np.zeros(views), np.zeros(views)
        self._has_forecast = False

    def act(self, observation: Observation) -> NDArray[np.bool_]:
        history = self._history.see(observation)
        if self._has_forecast:
            error = np.abs(self._forecasts - history[..., :1])
            scored = self.error_decay * self._errors + (1 - self.error_decay) * error
            saw = self._history.hears_at_home or observation["last_action"][..., None] == 1
            np.copyto(self._errors, scored, where=saw)
        _forecast(history, self._rules["n_agents"], self._forecasts)
        self._has_forecast = True
        return _follow(self._owned, self._errors, self._forecasts) <= self._rules["capacity"]

    def cost_estimate(self, seats: Seats) -> Cost:
        views = 1 if seats.game.layout.is_shared("attendance") else len(seats)
        return Cost(self.pool_size * (2 * len(seats) + 32 * views), len(seats) * self.predictors)


@kernel
def _forecast(history: NDArray[np.float32], n_agents: float, out: Floats) -> None:
    """Every rule's forecast: repeats, mirrors, constants, averages, then trends."""
    memory = history.shape[2]
    for w, view in np.ndindex(history.shape[:2]):
        total = total_by_age = 0.0
        for age in range(memory):
            count, weeks = float(history[w, view, age]), age + 1
            total, total_by_age = total + count, total_by_age + age * count
            out[w, view, age] = count
            out[w, view, memory + age] = n_agents - count
            out[w, view, 2 * memory + age] = n_agents * (age + 0.5) / memory
            if weeks > 1:
                # The least-squares line through these weeks, carried one week on.
                trend = (4 * (weeks - 1) * total - 6 * total_by_age) / (weeks * (weeks - 1))
                out[w, view, 3 * memory + age - 1] = total / weeks
                out[w, view, 4 * memory + age - 2] = min(max(trend, 0), n_agents)


@kernel
def _follow(owned: NDArray[np.int16], errors: Floats, forecasts: Floats) -> Floats:
    """Each agent's forecast by its most accurate rule; on a tie, by the one that it drew first."""
    followed = np.empty(owned.shape[:2])
    for w, i in np.ndindex(owned.shape[:2]):
        view = min(i, errors.shape[1] - 1)
        best, lowest = 0, np.inf
        for k in range(owned.shape[2]):
            rule = owned[w, i, k]
            if errors[w, view, rule] < lowest:
                best, lowest = rule, errors[w, view, rule]
        followed[w, i] = forecasts[w, view, best]
    return followed
