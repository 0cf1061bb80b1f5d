"""Tabular Q-learning (Watkins and Dayan 1992) over encoded observations."""

import copy
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from coadapt.core.arrays import Actions, Floats, Indices, require_shape
from coadapt.core.compiled import kernel
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation, ObservationCache
from coadapt.core.parameters import Probability, Rate
from coadapt.core.seats import STATE_ENCODERS, Game, Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.policies.learner import as_columns
from coadapt.policies.tabular.encoders import Bins, StateEncoder
from coadapt.policies.tabular.greedy import epsilon_greedy
from coadapt.policies.tabular.stateless_q import StatelessQ

_PROBED = "probed_states"


def _as_encoder(given: Any) -> Any:
    return Bins(given) if isinstance(given, Mapping) else given


class TabularQ(StatelessQ):
    """Q-learning with states, and the exploration schedule of `StatelessQ`."""

    reads_observations = True
    fixed_by_training = ("initial_value", "encoder")

    alpha: Annotated[Rate, "Learning rate."] = 0.2
    gamma: Annotated[Probability, Field(lt=1), "Discount on the next state's value."] = 0.5
    encoder: Annotated[
        StateEncoder | None,
        BeforeValidator(_as_encoder),
        "A StateEncoder, or {field: cut points}. By default, one made for the world.",
    ] = None

    def incompatibility(self, seats: Seats) -> str | None:
        if self._encoder_for(seats.game) is None:
            return f"{seats.game.name} has no default states, so it needs an encoder="
        return super().incompatibility(seats)

    def blank(self, seats: Seats) -> dict[str, ArrayLike]:
        shape = n_states, n_actions = self._encoder_for(seats.game).n_states, seats.game.n_actions
        what = f"A table of {n_states:,} states for each seat"
        require_memory(8 * n_states * n_actions * len(seats), what)
        return {"q": np.full(shape, self.initial_value)}

    def reset(self, seats: Seats, streams: Streams) -> None:
        super().reset(seats, streams)
        self._encode = copy.deepcopy(self._encoder_for(seats.game))  # it may keep state
        if isinstance(self.encoder, Bins):
            self.encoder.check(seats.game.layout)
        self._cache: ObservationCache[Indices] = ObservationCache()

    def state_dict(self) -> State:
        state = super().state_dict()
        return state and state | self._probe()

    def load_state_dict(self, state: State) -> None:
        if _PROBED in state and not np.array_equal(state[_PROBED], self._probe().get(_PROBED, ())):
            raise UsageError(f"{self!r} was trained with another encoder, which gave other states.")
        super().load_state_dict(state)

    def _probe(self) -> State:
        """What a user's encoder makes of fixed observations, to recognise it again on loading."""
        layout = self.trained_on and self.trained_on.layout
        if self.encoder is None or isinstance(self.encoder, Bins) or not layout:
            return {}
        return {_PROBED: np.asarray(copy.deepcopy(self.encoder)(Observation.probe(layout)))}

    def _encoder_for(self, game: Game) -> Any:
        if self.encoder is not None:
            return self.encoder
        if game.states is None and game.name in STATE_ENCODERS:
            return _as_encoder(STATE_ENCODERS[game.name](game))
        return _as_encoder(game.states)

    def probabilities(self, observation: Observation, out: Floats) -> None:
        q = self.tables["q"]
        values = np.empty((len(out), q.shape[2]))
        self.run(_look_up, [q, self._cache(self._states, observation), values])
        self.run(epsilon_greedy, [values, as_columns(out)], self.current_epsilon)

    def learn(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        q = self.tables["q"]
        states = self._cache(self._states, before)
        next_states = self._cache(self._states, after)
        self.run(_back_up, [q, states, actions, rewards, next_states], self.alpha, self.gamma)

    def _states(self, observation: Observation) -> Indices:
        states, n_states = np.asarray(self._encode(observation)), self.tables["q"].shape[1]
        if states.shape == (observation.shape[0], 1):  # from shared fields alone
            states = states.repeat(observation.shape[1], axis=1)
        require_shape("the encoder's states", states.shape, observation.shape)
        if states.dtype.kind not in "biu" or states.min() < 0 or states.max() >= n_states:
            raise UsageError(
                f"{self._encode!r} must give whole numbers from 0 to {n_states - 1}, but gave "
                f"{states.dtype} values from {states.min()} to {states.max()}."
            )
        return states.astype(np.intp).ravel()


@kernel
def _look_up(q: Floats, states: Indices, values: Floats) -> None:
    for i in range(len(q)):
        for action in range(q.shape[2]):
            values[i, action] = q[i, states[i], action]


@kernel
def _back_up(
    q: Floats,
    states: Indices,
    actions: Actions,
    rewards: Floats,
    next_states: Indices,
    alpha: float,
    gamma: float,
) -> None:
    for i in range(len(q)):
        state, action, best = states[i], actions[i], -np.inf
        for following in range(q.shape[2]):
            best = max(best, q[i, next_states[i], following])
        target = rewards[i] + gamma * best
        q[i, state, action] = (1 - alpha) * q[i, state, action] + alpha * target
