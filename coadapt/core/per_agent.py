"""A user's plain Python class, one instance for each seat, as a batched policy."""

import copy
import difflib
import inspect
import itertools
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, MutableSet, Sequence
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from coadapt.core.actions import checked_action
from coadapt.core.arrays import Actions, Floats, require_shape
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.frozen import copied
from coadapt.core.names import GameTable
from coadapt.core.observation import Layout, Observation, ObservationCache
from coadapt.core.parameters import require_arguments
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.core.user_code import UserCode

_ARGUMENTS = {
    "reset": ("seat", "rng"),
    "act": ("observation",),
    "update": ("observation", "action", "reward", "next_observation"),
}
_SHARED: "WeakKeyDictionary[Any, str]" = WeakKeyDictionary()
"""A class stays refused, since what its seats shared may have settled by its next run."""
_MUTABLE = (MutableMapping, MutableSequence, MutableSet, np.ndarray)
_PLAIN_ACTIONS = frozenset([bool, int, np.bool_, np.int64])  # the caller checks these all at once


class Seat(NamedTuple):
    """What one agent knows before play begins."""

    name: str
    role: str
    game: str
    rules: Mapping[str, float]
    actions: Sequence[str]
    """The names of the actions 0, 1, and so on."""


class NamedVector(np.ndarray):
    """One agent's flat observation, which also answers to field names: `vector["attendance"]`."""

    __slots__ = ("layout",)
    layout: Layout

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if not hasattr(self, "layout"):
                raise UsageError(f"Read {key!r} before converting or reshaping the observation.")
            key = self.layout[key]
        return self.view(np.ndarray)[key]

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        return array[()] if scalar else array.view(np.ndarray)  # the names no longer apply

    def copy(self, order: Any = "C") -> Any:
        plain = np.array(self, order=order)
        return _named(plain, self.layout) if hasattr(self, "layout") else plain

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        plain = np.array(self)
        return (_named, (plain, self.layout)) if hasattr(self, "layout") else (np.array, (plain,))


def _named(vector: Any, layout: Layout) -> NamedVector:
    named: NamedVector = vector.view(NamedVector)
    named.layout = layout
    return named


class PerAgent(Policy):
    """Seats one `agent_class(**keywords)` in each seat, anew for every episode, each with its
    own copy of the keywords.

    The class needs `act(observation) -> action`. It may have
    `update(observation, action, reward, next_observation)`, and `reset(seat, rng)`, which hands
    it its `Seat` and a seeded NumPy generator of its own. A class attribute `games`, such as
    `("el_farol",)`, limits where it plays. With `state_dict()` and `load_state_dict(state)`, which
    hand over what an agent has learned, it can be trained and saved.
    """

    agents = cast("Sequence[Any]", ())  # until the first reset
    rngs = cast("Sequence[np.random.Generator]", ())

    def __init__(self, agent_class: Callable[..., Any], /, **keywords: Any) -> None:
        if not callable(agent_class):
            raise UsageError(f"PerAgent takes a class, not the instance {agent_class!r}.")
        if isinstance(agent_class, type) and issubclass(agent_class, Policy):
            raise UsageError(f"{agent_class.__name__} is a batched policy: it needs no PerAgent.")
        self.agent_class, self.keywords = agent_class, keywords
        name = getattr(agent_class, "__name__", repr(agent_class))
        require_arguments(name, inspect.signature(agent_class), **keywords)
        example = self._new_agent()
        _check_methods(example)
        self.__dict__["games"] = getattr(example, "games", None)

    def __repr__(self) -> str:
        name = getattr(self.agent_class, "__name__", repr(self.agent_class))
        arguments = ", ".join([name, *(f"{key}={value!r}" for key, value in self.keywords.items())])
        return f"PerAgent({arguments})" + (", trained" if self.initial_state else "")

    def reset(self, seats: Seats, streams: Streams) -> None:
        game, roles = seats.game, seats.role_of_each.tolist()
        self._shape, self._seats = (len(streams), len(seats)), seats
        self._names = seats.names * len(streams)
        self._round, self._class_state = 0, self._mutable_class_attributes()
        self.agents = [self._new_agent() for _ in self._names]
        self._two_rounds: list[list[Any]] = [[None] * len(self.agents) for _ in range(2)]
        self._cache: ObservationCache[list[NamedVector]] = ObservationCache()
        if hasattr(self.agents[0], "reset"):
            self.rngs = rngs = [
                rng for world in streams.generators for rng in world.spawn(len(seats))
            ]
            for i, (agent, name) in enumerate(zip(self.agents, self._names, strict=True)):
                role = roles[i % len(seats)]
                agent.reset(
                    Seat(name, role, game.name, GameTable(game.rules), game.actions), rngs[i]
                )
        if self.initial_state:
            states = self.initial_state["agents"]
            rows = np.tile(self.trained_rows(seats, len(states)), len(streams))
            for agent, row in zip(self.agents, rows, strict=True):
                agent.load_state_dict(copy.deepcopy(states[row]))

    def state_dict(self) -> State:
        if not self.agents or not hasattr(self.agents[0], "state_dict"):
            return super().state_dict()
        return {"agents": [agent.state_dict() for agent in self.agents[: self._shape[1]]]}

    def load_state_dict(self, state: State) -> None:
        if not hasattr(example := self._new_agent(), "load_state_dict"):
            raise UsageError(
                f"{type(example).__name__} needs a method load_state_dict(self, state)."
            )
        self.initial_state, self.agents = state, ()

    def act(self, observation: Observation) -> Actions:
        require_shape("an observation", observation.shape, self._shape)
        self._round += 1
        if self._class_state and self._round.bit_count() == 1:  # in rounds 1, 2, 4, 8 and so on
            self._require_unshared()
        chosen = [
            a.act(seen)
            for a, seen in zip(self.agents, self._cache(self._vectors, observation), strict=True)
        ]
        if _PLAIN_ACTIONS.issuperset(map(type, chosen)):
            return np.reshape(chosen, self._shape)
        n_actions = self._seats.game.n_actions
        valid = map(checked_action, self._names, chosen, itertools.repeat(n_actions))
        return np.fromiter(valid, np.int64).reshape(observation.shape)

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        if hasattr(self.agents[0], "update"):
            before, after = (
                self._cache(self._vectors, observation),
                self._cache(self._vectors, next_observation),
            )
            lessons = (before, actions.ravel().tolist(), rewards.ravel().tolist(), after)
            for agent, seen, action, reward, next_seen in zip(self.agents, *lessons, strict=True):
                agent.update(seen, action, reward, next_seen)

    def _vectors(self, observation: Observation) -> list[NamedVector]:
        """Each takes the place of one from two rounds ago. Making thousands before any is freed
        would set off the garbage collector, which then walks through all the agents."""
        self._two_rounds.reverse()
        vectors, rows, layout = self._two_rounds[0], observation.rows(), observation.layout
        rows.setflags(write=False)
        named, row_of = rows.view(NamedVector), np.ndarray.__getitem__
        for i in range(len(rows)):
            vectors[i] = vector = row_of(named, i)
            vector.layout = layout
        return vectors

    def _mutable_class_attributes(self) -> dict[str, str]:
        """A hash of each."""
        return {
            f"{cls.__name__}.{name}": UserCode().add(value, name)
            for cls in getattr(self.agent_class, "__mro__", ())
            for name, value in vars(cls).items()
            if isinstance(value, _MUTABLE) and not name.startswith("__")
        }

    def _require_unshared(self) -> None:
        if changed := self._mutable_class_attributes().items() - self._class_state.items():
            _SHARED[self.agent_class] = min(changed)[0]
        if name := _SHARED.get(self.agent_class):
            raise UsageError(
                f"{name} stands in the body of the class and changes in play, so every "
                "seat and seed shares it. Set it in __init__ or reset."
            )

    def _new_agent(self) -> Any:
        return self.agent_class(**copied(self.keywords) if self.keywords else {})

    def cost_estimate(self, seats: Seats) -> Cost:
        return Cost((2000 + 8 * seats.game.layout.size) * len(seats), -500 * len(seats))


def _check_methods(agent: object) -> None:
    owner = type(agent).__name__
    if not hasattr(agent, "act"):
        raise UsageError(f"{owner} needs a method act(self, observation).")
    for method, arguments in _ARGUMENTS.items():
        if hasattr(agent, method):
            if not _takes(getattr(agent, method), arguments):
                raise UsageError(f"{owner}.{method} must take (self, {', '.join(arguments)}).")
            continue
        public = [name for name in dir(agent) if not name.startswith("_")]
        for name in difflib.get_close_matches(method, public, cutoff=0.8):
            if _takes(getattr(agent, name), arguments):
                raise UsageError(f"{owner}.{name} would never be called. Did you mean {method}?")


def _takes(method: Any, arguments: tuple[str, ...]) -> bool:
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        return False
    return True
