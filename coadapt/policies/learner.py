"""What the tabular learners share: a table per seat, sampling, and carrying tables onward."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coadapt.core.arrays import Actions, Floats, require_shape
from coadapt.core.compiled import spread
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenDict
from coadapt.core.observation import Observation
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.policies.sampling import sample_actions

_NANOSECONDS_PER_SEAT = 2
_ROUNDS = "rounds"


class Learner(Policy):
    """Independent learners, each with its own tables.

    A subclass gives one seat's starting tables, the probabilities of its actions, and the learning
    rule. `tables` holds a row for every seat of every world: (W * n, ...).
    """

    binary = True
    tables = cast("dict[str, Floats]", FrozenDict())  # until the first reset

    @abstractmethod
    def blank(self, seats: Seats) -> dict[str, ArrayLike]:
        """The tables of a seat that has learned nothing."""

    @abstractmethod
    def probabilities(self, observation: Observation, out: Floats) -> None:
        """Write each row's probability of action 1 to `out`.

        Set `binary = False` to play games of K > 2 actions too. There `out` is (rows, K - 1),
        for the actions from 1 up. Action 0 always takes the rest.
        """

    @abstractmethod
    def learn(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        """Update the tables. `actions` and `rewards` have one entry for each row."""

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._seats, self._streams = seats, streams
        self._shape = (len(streams), len(seats))
        trained = self.initial_state
        self.rounds = int(trained[_ROUNDS]) if trained else 0
        self.tables = {}
        for name, blank in self.blank(seats).items():
            table = np.empty((*self._shape, *np.shape(blank)))
            table[:] = (
                trained[name][self.trained_rows(seats, len(trained[name]))] if trained else blank
            )
            self.tables[name] = table.reshape(-1, *np.shape(blank))

    def act(self, observation: Observation) -> Actions:
        require_shape("an observation", observation.shape, self._shape)
        game = self._seats.game
        shape = (self._shape[0] * self._shape[1], game.n_actions - 1)
        chances = np.empty(shape) if game.n_actions == 2 else np.zeros(shape)
        self.probabilities(observation, chances.ravel() if game.n_actions == 2 else chances)
        return sample_actions(chances, self._streams.uniform(self._shape[1]), game)

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        shapes = (observation.shape, actions.shape, rewards.shape, next_observation.shape)
        if shapes != (self._shape,) * 4:
            raise UsageError(f"Expected a round of shape {self._shape}, not {shapes}.")
        self.learn(observation, actions.ravel(), rewards.ravel(), next_observation)
        self.rounds += 1

    def state_dict(self) -> State:
        """Each table as (n, ...), and the rounds played."""
        if not self.tables:
            return super().state_dict()
        n = self._shape[1]
        return {
            **{name: table[:n] for name, table in self.tables.items()},
            _ROUNDS: np.array(self.rounds),
        }

    def load_state_dict(self, state: State) -> None:
        self.initial_state, self.tables = state, {}

    def __repr__(self) -> str:
        trained = self.initial_state
        return super().__repr__() + (f" after {int(trained[_ROUNDS]):,} rounds" if trained else "")

    def incompatibility(self, seats: Seats) -> str | None:
        if (reason := super().incompatibility(seats)) or not self.initial_state:
            return reason
        for name, blank in self.blank(seats).items():
            table = self.initial_state.get(name, np.empty(0))
            shape = (self.trained_on.n_seats if self.trained_on else len(table), *np.shape(blank))
            if not table.size or table.shape != shape:
                return f"it has no table {name!r} of shape {shape}"
        return None

    def cost_estimate(self, seats: Seats) -> Cost:
        n_actions = seats.game.n_actions
        cells = sum(np.size(blank) for blank in self.blank(seats).values()) + n_actions + 1
        return Cost(8 * cells * len(seats), n_actions * _NANOSECONDS_PER_SEAT * len(seats))

    @staticmethod
    def run(kernel: Callable[..., None], rows: list[NDArray[Any]], *common: Any) -> None:
        """Call a kernel over the rows, on several cores if there are very many."""
        spread(kernel, rows, *common, nanoseconds=_NANOSECONDS_PER_SEAT * len(rows[0]))


def as_columns(out: Floats) -> Floats:
    """The `out` of `Learner.probabilities` as (rows, K - 1), whatever K is."""
    return out.reshape(len(out), -1)
