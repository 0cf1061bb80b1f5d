"""Open-loop policies that follow the clock. A learner that cannot beat them has learned nothing."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import require_shape
from coadapt.core.observation import Observation
from coadapt.core.parameters import Probability, Whole
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams

_PARTS = 10**9  # a share is counted in whole parts, so that rounding never adds a seat


class Timetable(Policy):
    """Seats take turns by their numbers, so that a fixed share of them takes each action."""

    open_loop = True

    share: Annotated[
        Probability | None,
        "Of the seats that do not take action 0. They are spread evenly over the other actions. "
        "By default as many as the announced capacity holds, or else even shares.",
    ] = None

    def reset(self, seats: Seats, streams: Streams) -> None:
        game, share = seats.game, self.share
        self._n_others = game.n_actions - 1
        if share is None and "capacity" in game.rules:
            share = min(self._n_others * game.rules["capacity"] / sum(game.roles.values()), 1)
        if share is None:
            share = self._n_others / game.n_actions
        self._parts, self._places = int(share * _PARTS + 1e-3), seats.numbers.astype(np.int64)
        self._turns = self._turns_before(self._places)

    def act(self, observation: Observation) -> NDArray[Any]:
        require_shape("an observation", observation.shape[1:], self._places.shape)
        turn, self._places = self._turns, self._places + 1
        self._turns = self._turns_before(self._places)
        actions: NDArray[Any] = (self._turns > turn) * (1 + turn % self._n_others)
        return actions[None].repeat(observation.shape[0], 0)

    def _turns_before(self, places: NDArray[Any]) -> Any:
        return -(places * -self._parts // _PARTS)


class Switch(Policy):
    """Takes one action until a fixed round, and another from then on."""

    open_loop = True

    round: Annotated[Whole, "The first round of the second action, counting from 0."] = 50
    before: Annotated[Whole, "The first action."] = 0
    after: Annotated[Whole, "The second action."] = 1

    def incompatibility(self, seats: Seats) -> str | None:
        return seats.game.lacks(max(self.before, self.after)) or super().incompatibility(seats)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._played = 0

    def act(self, observation: Observation) -> NDArray[Any]:
        self._played += 1
        return np.full(observation.shape, self.after if self._played > self.round else self.before)
