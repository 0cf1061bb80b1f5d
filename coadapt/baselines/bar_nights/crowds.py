"""Scripted patrons for the background of scenarios. They are this project's own."""

from typing import Annotated

import numpy as np

from coadapt.core.arrays import Actions, Features, Floats, Indices, require_shape
from coadapt.core.compiled import kernel
from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation
from coadapt.core.parameters import Probability, Real
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams


class Fashion(Policy):
    """Patrons pick nights at random by their popularity, which now and then is drawn anew."""

    games = ("bar_nights",)

    change: Annotated[Probability, "The chance of a new fashion in a week."] = 0.02
    drift: Annotated[Probability, "The chance that it moves on by one night instead."] = 0.0
    skew: Annotated[Real, "Popularity is a night's rank to this power."] = 1.0

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._streams, n_nights = streams, seats.game.n_actions
        self._popularity = (1.0 + np.arange(n_nights)) ** self.skew
        if not np.isfinite(self._popularity.sum()):
            raise UsageError(f"Fashion.skew is too large: {n_nights} ** {self.skew} overflows.")
        self._ranks = streams.uniform(n_nights).argsort(1)

    def act(self, observation: Observation) -> Actions:
        draws = self._streams.uniform(2 + len(self._popularity) + observation.shape[1])
        return _follow_fashion(self._ranks, self._popularity, self.drift, self.change, draws)


@kernel
def _follow_fashion(
    ranks: Indices, popularity: Floats, drift: float, change: float, draws: Floats
) -> Actions:
    """Update `ranks` (W, K) in place, and pick the nights. A world's `draws` are one for the drift,
    one for the change, K for the new ranks, and one for each patron."""
    n_worlds, n_nights = ranks.shape
    nights = np.ones((n_worlds, draws.shape[1] - 2 - n_nights), np.int64)
    for w in range(n_worlds):
        rank, picks, picked = ranks[w], draws[w, 2 + n_nights :], nights[w]
        if draws[w, 0] < drift:
            for night in range(1, n_nights):
                rank[0], rank[night] = rank[night], rank[0]
        if draws[w, 1] < change:
            for night, drawn in enumerate(draws[w, 2 : 2 + n_nights].argsort()):
                rank[night] = drawn
        total = passed = 0.0
        for night in range(n_nights):
            total += popularity[rank[night]]
        for night in range(1, n_nights):  # night 0 takes the rest
            passed += popularity[rank[night]] / total
            for i in range(len(picks)):
                picked[i] += passed <= picks[i]
        for i in range(len(picks)):
            picked[i] *= picked[i] < n_nights
    return nights


class CrowdAvoiders(Policy):
    """Each week, some patrons move to the night that was the quietest. The others stay."""

    games = ("bar_nights",)

    restlessness: Annotated[Probability, "The chance that a patron moves."] = 0.3

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._streams, self._n_nights = streams, seats.game.n_actions
        self._nights = (streams.uniform(len(seats)) * self._n_nights).astype(np.int64)

    def act(self, observation: Observation) -> Actions:
        attendance, (n_worlds, n_seats) = observation["attendance"][:, 0], self._nights.shape
        require_shape("attendances", attendance.shape, (n_worlds, self._n_nights))
        draws = self._streams.uniform(self._n_nights + n_seats)
        self._nights = _avoid_crowds(self._nights, attendance, self.restlessness, draws)
        return self._nights


@kernel
def _avoid_crowds(
    nights: Actions, attendance: Features, restlessness: float, draws: Floats
) -> Actions:
    """A world's `draws` are one for each night, to break ties, and one for each patron."""
    moved, n_nights = nights.copy(), attendance.shape[1]
    for w in range(len(nights)):
        quietest, lowest = 0, np.inf
        for night in range(n_nights):
            crowd = attendance[w, night] + 1e-6 * draws[w, night]
            if crowd < lowest:
                quietest, lowest = night, crowd
        for i in range(nights.shape[1]):
            moved[w, i] = quietest if draws[w, n_nights + i] < restlessness else nights[w, i]
    return moved
