"""A patron who forecasts the attendance by least squares."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from coadapt.core.arrays import Actions, Floats
from coadapt.core.cost import Cost
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Positive, Probability, Rate
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import AttendanceHistory, head_count

Lags = Annotated[Count, Field(le=50), "Past attendances that a forecast rests on."]
Discount = Annotated[Rate, "Weight that a past week keeps each week; 1 forgets nothing."]
Ridge = Annotated[Positive, "Penalty on the squared weights of the forecast."]

# The intercept's input. It is about as large as the others, so one penalty suits all the weights.
_CONSTANT = 0.3


class OnlineForecaster(Policy):
    """Fits a linear forecast to past attendance, and goes if it is within the announced capacity.

    Going on a forecast is Arthur's (1994) rule. One ridge regression in place of his pool of
    predictors is our simplification. Where attendance is private, each seat fits what it sees.
    """

    games = ("el_farol",)

    lags: Lags = 10
    discount: Discount = 0.99
    ridge: Ridge = 1e-3
    exploration: Annotated[Probability, "Chance of going in spite of the forecast."] = 0.0

    def reset(self, seats: Seats, streams: Streams) -> None:
        rules = seats.game.rules
        self._n_agents = rules["n_agents"]
        self._capacity = min(rules["capacity"], self._n_agents)
        self._streams, self._history = streams, AttendanceHistory(seats, streams, self.lags)
        self._penalty = self.ridge * np.eye(self.lags + 1)
        fits = (len(streams), 1 if self._history.is_public else len(seats))
        self._squares = np.tile(self._penalty, (*fits, 1, 1))
        self._products = np.zeros((*fits, self.lags + 1))

    def act(self, observation: Observation) -> NDArray[np.bool_]:
        counts = self._history.see(observation)
        self._inputs = np.full(self._products.shape, _CONSTANT)
        self._inputs[..., :-1] = (counts - np.float64(self._capacity)) / self._n_agents
        weights = np.linalg.solve(self._squares + self._penalty, self._products[..., None])
        has_room: NDArray[np.bool_] = (weights[..., 0] * self._inputs).sum(-1) <= 0
        return has_room | (self._streams.uniform(observation.shape[1]) < self.exploration)

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        attendance = head_count(next_observation["attendance"][..., 0], self._n_agents)
        # Half a patron puts 0 midway between a full bar and a crowded one.
        excess = (attendance - self._capacity - 0.5) / self._n_agents
        saw = slice(None) if self._history.hears_at_home else actions == 1
        inputs = self._inputs[saw]
        self._squares *= self.discount
        self._products *= self.discount
        self._squares[saw] += inputs[..., :, None] * inputs[..., None, :]
        self._products[saw] += inputs * excess[saw][..., None]

    def cost_estimate(self, seats: Seats) -> Cost:
        fits = 1 if seats.game.layout.is_shared("attendance") else len(seats)
        return Cost(64 * len(seats) + 32 * (self.lags + 2) ** 2 * fits, 0)
