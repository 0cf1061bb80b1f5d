"""A world holds a game's rules; an episode plays them in W replicates at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from coadapt.core.arrays import Actions, Features, Floats, require_shape
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.frozen import read_only
from coadapt.core.lever_trial import require_obeyed
from coadapt.core.levers import Levers, schedule_of, with_own_schedule
from coadapt.core.observation import Layout, Observation
from coadapt.core.parameters import MAX_ROUNDS, Parameters, Rounds
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams

OF_BACKGROUNDS = {"focal_reward", "background_reward"}
_RESERVED = frozenset(
    [
        *("seed", "round", "steps", "policy", "agent", "role", "action", "reward"),
        *("participant", "participant_role", "is_focal", "effective_action", "payoff"),
        *(
            f"{who}_{what}"
            for who in ("mean", "focal", "background")
            for what in ("reward", "return")
        ),
    ]
)


class Record(NamedTuple):
    """A figure that a world reports every round."""

    description: str
    dtype: type = float
    secret: bool = False
    """Whether agents must not learn it. Infos then show 0 until the last step."""
    is_total: bool = False
    """Whether it is a sum over the agents, rather than a mean or a share. A planner sees it
    divided by their number."""


class Display(NamedTuple):
    """What a picture of a world shows beside its agents: the history of some records."""

    title: str
    curves: tuple[str, ...]
    top: float | None = None
    """The largest value of a curve that starts at 0. By default the axis fits the data."""
    unit: str = ""
    step: str = "round"
    """What one step is called."""
    panels: tuple[str, ...] = ()
    """More records, which each get a panel in the figure of `coadapt run`."""


class Step(NamedTuple):
    """The outcome of a round."""

    observation: Observation
    rewards: Floats
    """(W, n)"""
    records: Floats
    """(W, R), in the order of `World.records`."""


class Episode(ABC):
    """W replicates of a world in play. What `advance` returns is copied, so it may reuse arrays."""

    observation: Observation
    """What the open seats see now. The constructor sets the first one."""
    actions: Actions
    """What the open seats did last. `advance` may set it, where the actions that take effect
    differ from those that were chosen."""
    levers: Levers | None = None
    """If its world declares any `Lever`, the constructor sets this, and `advance` reads it."""
    _last_rewards: Floats | None = None
    _may_reuse_arrays = True

    def __init_subclass__(cls) -> None:
        cls._may_reuse_arrays = not cls.__module__.startswith("coadapt.")

    def step(self, actions: Actions) -> Step:
        """Play one round. `actions` is (W, n), as `checked_actions` returns them."""
        shape = self.observation.shape
        require_shape("actions", actions.shape, shape)
        self.actions = read_only(actions)
        observation, rewards, records = step = self.advance(actions)
        if self._may_reuse_arrays:
            rewards, records = np.array(rewards, float), np.array(records, float)
            step = Step(observation, rewards, records)
        if not rewards.shape == observation.shape == shape or records.shape[:-1] != shape[:1]:
            raise UsageError(
                f"{type(self).__name__}.advance must give an observation and rewards of shape "
                f"{shape} and records of shape ({shape[0]}, records), not {observation.shape}, "
                f"{rewards.shape} and {records.shape}."
            )
        self.observation, self._last_rewards = observation, rewards
        if self.levers is not None and self.levers.next_round():
            self.observation = self.observe_again()
            return Step(self.observation, rewards, records)
        return step

    @abstractmethod
    def advance(self, actions: Actions) -> Step:
        """The rules of a round, for read-only actions of the right shape."""

    def set_levers(self, levels: Mapping[str, Floats]) -> None:
        """Give some levers a level for each replicate, from the coming round on."""
        if self.levers is None:
            raise UsageError(
                f"To let {min(levels)} change, {type(self).__name__} must set "
                "self.levers = coadapt.Levers(world, len(streams)), and read it from there."
            )
        for name, level in levels.items():
            self.levers.set(name, level)
        self.observation = self.observe_again()

    def observe_again(self) -> Observation:
        """What the seats see now that a lever may have changed. Override it if that depends on a
        lever. It must draw no random numbers."""
        return self.observation

    def everyone(self) -> tuple[Actions, Floats] | None:
        """The last round's actions and rewards of all N agents, the background's included."""
        return None if self._last_rewards is None else (self.actions, self._last_rewards)

    def _bare(self) -> "Episode":
        """To play in its place, if only the game's own records will be read. It may save time by
        leaving out those that wrappers add."""
        return self

    def traits(self) -> dict[str, Floats]:
        """What stays fixed about each of the N agents, each (W, N); NaN where it does not apply."""
        return {}

    def state(self) -> Features:
        """A global view for centralised critics, laid out as `World.state_layout`: (W, D).

        By default, all that the agents see: the shared fields, then each own field of everyone.
        """
        seen = self.observation
        own = (seen[feature.name].reshape(len(seen.shared), -1) for feature in seen.layout.own)
        return np.concatenate([seen.shared, *own], axis=1)


class World(ABC):
    """A game's rules and parameters. It never changes: play happens in an `Episode`."""

    max_cycles: Annotated[Rounds, "Rounds in an episode."] = 100
    _rounds_in_a_step = 1  # of the world inside a planner's
    _freezes_parameters = True  # since a world is shared, where a policy is copied
    _announced: "World | None" = None

    @property
    @abstractmethod
    def seats(self) -> Seats:
        """The seats that are open to a policy."""

    @property
    @abstractmethod
    def records(self) -> Mapping[str, Record]: ...

    @abstractmethod
    def start(self, streams: Streams) -> Episode:
        """Begin one replicate for each seed, drawing from `streams.for_world()`."""

    def start_together(self, worlds: Sequence["World"], streams: Streams) -> Episode | None:
        """As `start`, with a world from `with_hidden` for each seed. None if they must step apart,
        which is slower."""
        return None

    @property
    def base(self) -> "World":
        """The same world with every seat open."""
        return self

    @property
    def fully_informed(self) -> "World":
        """The same world with no field `withheld`, as background agents see it."""
        return self

    @property
    def announced(self) -> Any:
        """The base world with the parameters that its agents are told, rather than drawn ones."""
        return (self._announced or self) if self.base is self else self.base.announced

    def of_seed(self, seed: int) -> "World":
        """The base world with the parameters that are drawn for this seed, if any are."""
        return self if self.base is self else self.base.of_seed(seed)

    def with_hidden(self, /, **changes: Any) -> Self:
        """The world of one episode, whose agents were not told of these changes. Take the units of
        its observations from its `announced` world, or they would give the changes away."""
        if not isinstance(self, Parameters):
            raise UsageError(f"{self!r} has no parameters to draw.")
        world = self.replace(**with_own_schedule(self, changes))
        world._announced = self.announced
        return world

    @property
    def scheduled_changes(self) -> list[tuple[int, str, Any]]:
        """The round, the lever and the new level of each. By default, those of its `schedule`."""
        return [(round_, *change) for round_, changes in schedule_of(self) for change in changes]

    @property
    def varying_parameters(self) -> set[str]:
        """Those that are scheduled or drawn."""
        return {name for _, name, _ in self.scheduled_changes}

    @property
    def payoff_parameters(self) -> tuple[str, ...]:
        """Those that change only what agents earn. Setting one for a built-in policy that ignores
        it draws a warning."""
        return ()

    @property
    def state_layout(self) -> Layout:
        layout, n = self.seats.game.layout, len(self.seats)
        return Layout(
            [*layout.shared, *(f._replace(length=n * (f.length or 1)) for f in layout.own)]
        )

    @property
    def display(self) -> Display:
        return Display(type(self).__name__, tuple(self.records)[:2])

    @property
    def cost_estimate(self) -> Cost:
        return Cost(len(self.seats) * (64 + 8 * self.seats.game.layout.n_own), 0)


def require_world(world: object) -> None:
    if isinstance(world, type) and issubclass(world, World):
        raise UsageError(f"Pass an instance, {world.__name__}(), rather than the class.")
    if not isinstance(world, World):
        raise UsageError(f"Expected a world, such as ElFarol(), not {world!r}.")
    if not (isinstance(world.max_cycles, int | np.integer) and 1 <= world.max_cycles <= MAX_ROUNDS):
        raise UsageError(f"max_cycles must be from 1 to {MAX_ROUNDS:,}, not {world.max_cycles!r}.")
    own = world.records.keys() - (OF_BACKGROUNDS - world.announced.records.keys())
    if taken := own & _RESERVED:
        raise UsageError(f"A record cannot be called {min(taken)!r}, which results use. Rename it.")
    require_obeyed(world, (change for _, changes in schedule_of(world) for change in changes))
