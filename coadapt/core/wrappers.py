"""Wrapping a world makes another world, which every policy, trainer and adapter takes."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from coadapt.core.arrays import Actions, Features, Floats
from coadapt.core.cost import Cost
from coadapt.core.levers import levers_of, with_own_schedule
from coadapt.core.observation import Layout, Observation
from coadapt.core.parameters import Parameters
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.world import Display, Episode, Record, Step, World, require_world


class WorldWrapper(Parameters, World):
    """A world around another. It forwards to `world` all that a subclass does not override.

    Annotated class attributes with defaults become validated keyword parameters.
    """

    max_cycles: ClassVar[Any] = property(lambda self: self.world.max_cycles)  # type: ignore[misc]
    world: Annotated[World, "The world inside."] = None  # type: ignore[assignment]
    _keeps_draws_inside = False

    def __init__(self, world: World | None = None, **parameters: Any) -> None:
        require_world(world := type(self).world if world is None else world)
        Parameters.__init__(self, world=world, **parameters)

    @property
    def seats(self) -> Seats:
        return self.world.seats

    @property
    def records(self) -> Mapping[str, Record]:
        return self.world.records

    def start(self, streams: Streams) -> Episode:
        return self.world.start(streams)

    @property
    def base(self) -> World:
        return self if self.seats.is_everyone else self.replace(world=self.world.base)

    @property
    def announced(self) -> Any:
        return self.world.announced

    def of_seed(self, seed: int) -> World:
        return self.world.of_seed(seed)

    def with_hidden(self, /, **changes: Any) -> Self:
        own = {name: changes.pop(name) for name in self.parameters if name in changes}
        world = self.world.with_hidden(**changes) if changes else self.world
        return self.replace(world=world, **with_own_schedule(self, own))

    @property
    def varying_parameters(self) -> set[str]:
        return super().varying_parameters | self.world.varying_parameters

    @property
    def state_layout(self) -> Layout:
        return self.world.state_layout

    @property
    def display(self) -> Display:
        return self.world.display

    @property
    def cost_estimate(self) -> Cost:
        return self.world.cost_estimate


class EpisodeWrapper(Episode):
    """The episode of a `WorldWrapper`, around an `episode` of the world inside.

    Override `observe` to change what the seats see, and `advance` to change actions or rewards.
    """

    def __init__(self, wrapper: WorldWrapper, episode: Episode) -> None:
        self.wrapper, self.episode = wrapper, episode
        names = list(wrapper.records) if "focal_reward" in wrapper.world.records else []
        self._focal_column = names.index("focal_reward") if "focal_reward" in names else None
        self.observation = self.observe(episode.observation)

    def observe(self, observation: Observation) -> Observation:
        """What the open seats see, given what the world inside shows. It is called once a round,
        and again whenever a planner sets its levers or a lever of this wrapper changes."""
        return observation

    def observe_again(self) -> Observation:
        return self.observe(self.episode.observation)

    def set_levers(self, levels: Mapping[str, Floats]) -> None:
        own = levels.keys() & levers_of(self.wrapper).keys()
        if inner := {name: level for name, level in levels.items() if name not in own}:
            self.episode.set_levers(inner)
        if own:
            super().set_levers({name: levels[name] for name in own})
        else:
            self.observation = self.observe_again()

    def advance(self, actions: Actions) -> Step:
        observation, rewards, records = self.episode.step(actions)
        return Step(self.observe(observation), rewards, records)

    def step(self, actions: Actions) -> Step:
        step = super().step(actions)
        if self._focal_column is None:
            return step
        records = step.records.copy()  # the background inside knows only the unchanged rewards
        records[:, self._focal_column] = step.rewards.sum(1) / step.rewards.shape[1]
        return step._replace(records=records)

    def everyone(self) -> tuple[Actions, Floats] | None:
        if (inside := self.episode.everyone()) is None:
            return None
        rewards = inside[1].copy()
        rewards[:, self.wrapper.seats.numbers] = self._last_rewards
        return inside[0], rewards

    def traits(self) -> dict[str, Floats]:
        return self.episode.traits()

    def state(self) -> Features:
        return self.episode.state()


def layers_of(world: World) -> list[Any]:
    """A world and those inside it, the outermost first."""
    return [world, *layers_of(world.world)] if isinstance(world, WorldWrapper) else [world]


def refuse_assignment(wrapper: WorldWrapper, name: str, value: Any) -> None:
    raise AttributeError(f"{wrapper!r} never changes. To set {name}, make it anew.")
