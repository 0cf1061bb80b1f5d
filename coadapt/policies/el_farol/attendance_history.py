"""What forecasting patrons remember of past attendance."""

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import require_shape
from coadapt.core.observation import Observation
from coadapt.core.seats import Game, Seats
from coadapt.core.streams import Streams


class AttendanceHistory:
    """The last `length` head counts, newest first, however few of them an observation shows.

    Weeks before the first are the world's false history, extended with random counts where it is
    too short; or `false_history` (W, length), for agents whose paper prescribes their own.
    A patron who sees only its neighbours takes their share for that of all the patrons.
    """

    def __init__(
        self,
        seats: Seats,
        streams: Streams,
        length: int,
        false_history: NDArray[np.float64] | None = None,
    ) -> None:
        self._shape = (len(streams), len(seats))
        self._n_agents = n_agents = int(seats.game.rules["n_agents"])
        self.is_public = seats.game.layout.is_shared("attendance")
        self.hears_at_home = hears_at_home(seats.game)
        self._takes_worlds_history = false_history is None
        if false_history is None:
            false_history = streams.each(lambda rng: rng.integers(0, n_agents, length))
        copies = 1 if self.is_public else len(seats)
        self._counts = false_history[:, None].repeat(copies, 1).astype(np.float32)
        self._is_first_week = True

    @staticmethod
    def n_bytes(seats: Seats, length: int) -> int:
        return 12 * length * (1 if seats.game.layout.is_shared("attendance") else len(seats))

    def see(self, observation: Observation) -> NDArray[np.float32]:
        """Take in a new week. Returns (W, 1, length) if public, else (W, n, length)."""
        require_shape("an observation", observation.shape, self._shape)
        counts, shares = self._counts, observation["attendance"]
        if self._is_first_week:
            self._is_first_week = False
            if self._takes_worlds_history:
                shown = shares[..., : counts.shape[2]]
                counts[..., : shown.shape[2]] = head_count(shown, self._n_agents)
        else:
            newest = head_count(shares[..., :1], self._n_agents)
            self._counts = np.concatenate([newest, counts[..., :-1]], 2, dtype=np.float32)
            if not self.hears_at_home:
                stayed_home = observation["last_action"][..., None] == 0
                np.copyto(self._counts, counts, where=stayed_home)
        return self._counts


def sees_neighbours(game: Game) -> bool:
    """Whether `attendance` is a share of a patron's neighbours, rather than of all patrons."""
    return "neighbourhood" in game.layout.names


def hears_at_home(game: Game) -> bool:
    """Whether a patron's `attendance` moves on in a week that it spends at home."""
    return game.layout.is_shared("attendance") or sees_neighbours(game)


def head_count(share: NDArray[np.float32], n_agents: float) -> NDArray[np.float64]:
    """The attendance behind an observed share: exact, unless it is a share of neighbours."""
    counts: NDArray[np.float64] = np.rint(share * np.float64(n_agents))
    return counts
