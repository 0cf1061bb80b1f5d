"""A patron who forecasts while forecasts can be trusted, and otherwise follows its rewards."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Floats
from coadapt.core.cost import Cost
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Probability, Whole
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import head_count, sees_neighbours
from coadapt.policies.rules.online_forecaster import Discount, Lags, OnlineForecaster, Ridge
from coadapt.policies.rules.win_stay_lose_shift import WinStayLoseShift


class Hybrid(Policy):
    """Forecasts while its visits bear out the announced capacity; otherwise win-stay, lose-shift.

    This rule is the project's own. It joins `OnlineForecaster` and `WinStayLoseShift`. Many patrons
    with one forecast would all go together, so it forecasts only if it holds few seats.
    """

    games = ("el_farol",)

    most_seats: Annotated[Whole, "It forecasts only if it holds at most this many seats."] = 10
    surprises: Annotated[
        Count, "Visits that contradict the announced capacity before a seat stops forecasting."
    ] = 1
    lags: Lags = 10
    discount: Discount = 0.99
    ridge: Ridge = 1e-3
    exploration: Annotated[Probability, "Chance of going in spite of the forecast."] = 0.02
    leave: Annotated[Probability, "With no forecast, the chance of shifting after a loss."] = 0.4
    join: Annotated[Probability, "With no forecast, the chance of going after a week home."] = 0.02
    start: Annotated[Probability, "With no forecast, the chance of going in the first week."] = 0.3
    retry: Annotated[
        Probability, "A further chance of going, for a seat that has stopped forecasting."
    ] = 0.05

    def incompatibility(self, seats: Seats) -> str | None:
        if sees_neighbours(seats.game) and self._forecaster_for(seats):
            return "it tests the capacity by the exact attendance, and here sees only neighbours"
        return super().incompatibility(seats)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._streams, self._rules = streams, seats.game.rules
        at_home = (self._rules["home_payoff"] + self._rules["crowded_home_payoff"]) / 2
        self._shifter = WinStayLoseShift(
            aspired_payoff=at_home, after_loss=self.leave, after_tie=self.join, start=self.start
        )
        self._shifter.reset(seats, streams)
        self._forecaster = self._forecaster_for(seats)
        if self._forecaster:
            self._forecaster.reset(seats, streams)
        self._surprises = np.zeros((len(streams), len(seats)), np.int64)

    def act(self, observation: Observation) -> NDArray[Any]:
        plan = self._shifter.act(observation)
        if not self._forecaster:
            return plan
        has_room = self._forecaster.act(observation)
        retries = self._streams.uniform(observation.shape[1]) < self.retry
        return np.where(self._surprises < self.surprises, has_room, plan | retries)

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        self._shifter.update(observation, actions, rewards, next_observation)
        if self._forecaster:
            self._forecaster.update(observation, actions, rewards, next_observation)
            rules = self._rules
            attendance = head_count(next_observation["attendance"][..., 0], rules["n_agents"])
            was_crowded = rewards < (rules["uncrowded_payoff"] + rules["crowded_payoff"]) / 2
            self._surprises += (actions == 1) & (was_crowded != (attendance > rules["capacity"]))

    def cost_estimate(self, seats: Seats) -> Cost:
        forecaster = self._forecaster_for(seats)
        return forecaster.cost_estimate(seats) if forecaster else super().cost_estimate(seats)

    def _forecaster_for(self, seats: Seats) -> OnlineForecaster | None:
        if len(seats) > self.most_seats:
            return None
        return OnlineForecaster(
            lags=self.lags, discount=self.discount, ridge=self.ridge, exploration=self.exploration
        )
