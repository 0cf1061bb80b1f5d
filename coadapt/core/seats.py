"""Who sits where, and what is common knowledge among them. All of it is read-only."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Indices, Positions
from coadapt.core.cues import Cues
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenDict, FrozenGameTable, frozen, read_only
from coadapt.core.names import look_up, unknown
from coadapt.core.observation import Layout

MAX_ACTIONS = 10_000

STATE_ENCODERS: dict[str, Callable[["Game"], Any]] = {}
"""By game, what `register_world` was given to make the states of one that has none."""


@dataclasses.dataclass(frozen=True, eq=False)
class Game:
    """All that a policy may know before play begins."""

    name: str
    roles: Mapping[str, int]
    """The number of agents in each role, in seat order."""
    layout: Layout
    rules: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """Common-knowledge constants, such as the announced capacity."""
    reward_scale: float = 1.0
    """The size of a typical reward."""
    actions: Sequence[str] = ("0", "1")
    """The names of the actions 0, 1, and so on."""
    states: Any = None
    """The default `encoder` of `TabularQ`, such as {field: cut points}."""
    withheld: Sequence[str] = ()
    """The fields that always read 0 in the open seats. They keep their places in the layout, so
    that one policy can play with and without them."""
    histories: Sequence[str] = ()
    """The fields that list the past values of one figure, the latest first."""
    cues: Cues | None = None
    """Features of its own for the networks that have a `memory`."""

    def __post_init__(self) -> None:
        names = () if isinstance(self.actions, str | int) else tuple(map(str, self.actions))
        if not 2 <= len(set(names)) == len(names) <= MAX_ACTIONS:
            raise UsageError(f"A game's actions must list 2 to {MAX_ACTIONS:,} different names.")
        if not self.roles or min(self.roles.values()) < 1:
            raise UsageError(f"A game needs an agent in each role, but has {dict(self.roles)}.")
        if not 0 < self.reward_scale < np.inf:
            raise UsageError(f"A game's reward_scale must be above 0, not {self.reward_scale}.")
        if self.cues and not isinstance(self.cues.instead_of, tuple | list):
            raise UsageError(f"instead_of must list rules, unlike {self.cues.instead_of!r}.")
        for rule in self.cues.instead_of if self.cues else ():
            look_up("rule in instead_of", rule, self.rules)
        object.__setattr__(self, "actions", names)
        object.__setattr__(self, "roles", FrozenDict(self.roles))
        object.__setattr__(self, "rules", FrozenGameTable(frozen(self.rules)))
        object.__setattr__(self, "states", frozen(self.states))

    @cached_property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def n_agents(self) -> int:
        return sum(self.roles.values())

    @cached_property
    def stored_action_dtype(self) -> np.dtype[Any]:
        """The smallest signed integer type that holds every action, for keeping many of them."""
        return np.min_scalar_type(-self.n_actions)

    def lacks(self, action: int) -> str | None:
        """Why `action` is not one of this game's, or None if it is."""
        if action < self.n_actions:
            return None
        return f"the actions of {self.name} run from 0 to {self.n_actions - 1}"

    def all_seats(self) -> "Seats":
        return Seats(self, np.arange(self.n_agents))


@dataclasses.dataclass(frozen=True, eq=False)
class Seats:
    """Some of a game's seats. `numbers` holds their places in the whole game, ascending."""

    game: Game
    numbers: Indices

    def __post_init__(self) -> None:
        read_only(self.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Seats, (self.game, self.numbers)  # copies stay read-only

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def is_everyone(self) -> bool:
        return len(self) == self.game.n_agents

    @cached_property
    def roles(self) -> Indices:
        """Each seat's role, as a position in `game.roles`."""
        return read_only(np.searchsorted(self._role_starts[1:], self.numbers, "right"))

    @property
    def role_of_each(self) -> NDArray[np.str_]:
        """Each seat's role, by name."""
        return np.array(list(self.game.roles))[self.roles]

    @property
    def role_names(self) -> list[str]:
        """The roles that have a seat here."""
        counts = np.diff(np.searchsorted(self.numbers, self._role_starts))
        return [role for role, count in zip(self.game.roles, counts, strict=True) if count]

    @property
    def numbers_in_role(self) -> Indices:
        """The number in each agent's name: 3 for firm_3."""
        numbers: Indices = self.numbers - self._role_starts[self.roles]
        return numbers

    @property
    def names(self) -> list[str]:
        roles = list(self.game.roles)
        pairs = zip(self.roles.tolist(), self.numbers_in_role.tolist(), strict=True)
        return [f"{roles[role]}_{number}" for role, number in pairs]

    def take(self, positions: Positions) -> "Seats":
        return Seats(self.game, self.numbers[positions])

    def with_role(self, role: str) -> Indices:
        """The positions, among these seats, of one role."""
        if role not in list(self.game.roles):
            raise unknown("role", role, self.game.roles)
        return np.flatnonzero(self.roles == list(self.game.roles).index(role))

    def named(self, agents: Iterable[str]) -> Indices:
        """The positions, among these seats, of some agents, ascending."""
        if isinstance(agents, str):
            raise UsageError(f"agents must be a list of names, as in [{agents!r}].")
        position = {name: i for i, name in enumerate(self.names)}
        return np.array(sorted({look_up("agent", name, position) for name in agents}), np.intp)

    @property
    def _role_starts(self) -> Indices:
        return np.cumsum([0, *self.game.roles.values()])
