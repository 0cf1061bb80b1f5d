"""Training a policy that learns as it plays, by carrying its state from episode to episode."""

import copy
from typing import Any, Self

from numpy.typing import ArrayLike

from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation
from coadapt.core.policy import Policy, class_name
from coadapt.core.seats import Seats
from coadapt.core.state import State, same_state
from coadapt.core.streams import Streams
from coadapt.core.team import assign
from coadapt.core.trainable import known_state
from coadapt.training.trainer import Budget, Setup, Trainer, Transition

_RNGS = "generators of the agents"


class OnlineTrainer(Trainer):
    """For the tabular learners, and any other policy that has `update` and `state_dict`."""

    one_world = True

    def __init__(self, learner: Policy) -> None:
        self.learner = learner
        self._first: State = {}

    def __repr__(self) -> str:
        return repr(self.learner)

    def replace(self, /, **changes: Any) -> Self:
        if "networks" in changes:
            raise UsageError(
                f"{self!r} has no networks. That is for IPPO, MAPPO, PQN, PPO, A2C and DQN."
            )
        return type(self)(self.learner.replace(**changes))

    def budget(self, seats: Seats, max_cycles: int) -> Budget:
        return Budget(1, max(min(10 * max_cycles, 10**8 // len(seats)), max_cycles))

    def start(self, setup: Setup) -> None:
        for seats in (setup.seats, *setup.seats_by_world[1:]):
            assign(self.learner, seats)
        self._trained_on, self._next_start, self._playing = setup.trained_on, self.learner, False

    def warm_start(self, policy: Policy) -> None:
        if class_name(policy) != class_name(self.learner):
            raise UsageError(f"{self!r} cannot start from {policy!r}, which is of another class.")
        fixed = {name: getattr(self.learner, name) for name in policy.fixed_by_training}
        state = known_state(policy.replace(**fixed))
        self._next_start = self.learner.replace().with_state(state, policy.trained_on)

    def reset(self, seats: Seats, streams: Streams) -> None:
        if self._playing:
            learned = self._live.state_dict()
            self._seat(self.policy(), seats, streams)
            if (
                self._first
                and same_state(self._live.state_dict(), self._first)
                and not same_state(learned, self._first)
            ):
                raise UsageError(
                    f"{self!r} forgot what it had learned. Its reset must keep what "
                    "load_state_dict gave it."
                )
            self._first = {}  # once is enough
            return
        self._seat(self._next_start, seats, streams)
        self._first = copy.deepcopy(self._live.state_dict())
        if type(self._live).update is Policy.update or not self._first:
            raise UsageError(
                f"{self!r} cannot be trained: it has no update, or no state_dict to carry what it "
                "learns into the next episode. It can still learn within each episode that "
                "simulate or evaluate runs."
            )

    def act(self, observation: Observation) -> ArrayLike:
        return self._live.act(observation)

    def update(self, transition: Transition) -> None:
        self._live.update(*transition[:4])

    def policy(self) -> Policy:
        self._live.trained_on = self._trained_on
        return self._starting_from(self._live.state_dict())

    def state_dict(self) -> State:
        """Agents of `PerAgent` each have a generator, beside the streams."""
        rngs = [rng.bit_generator.state for rng in getattr(self._live, "rngs", ())]
        return super().state_dict() | ({_RNGS: rngs} if rngs else {})

    def load_state_dict(self, state: State) -> None:
        rngs = state.pop(_RNGS, ())
        self._streams.rewind()  # so that what the learner draws in `reset` is as it was
        self._seat(self._starting_from(state), self._seats, self._streams)
        for rng, position in zip(getattr(self._live, "rngs", ()), rngs, strict=False):
            rng.bit_generator.state = position

    def _starting_from(self, state: State) -> Policy:
        return copy.deepcopy(self.learner).with_state(state, self._trained_on)

    def _seat(self, policy: Policy, seats: Seats, streams: Streams) -> None:
        assign(policy, seats)
        self._live, self._seats, self._streams = copy.deepcopy(policy), seats, streams
        self._live.reset(seats, streams)
        self._playing = True
