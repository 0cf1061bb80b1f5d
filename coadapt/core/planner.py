"""A world of one seat, which sets the levers of another world while a population plays there."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from coadapt.core.arrays import Actions, Floats
from coadapt.core.cost import Cost, require_memory
from coadapt.core.draws import Drawn
from coadapt.core.errors import UsageError
from coadapt.core.frozen import copied
from coadapt.core.ignored_payoffs import warn_of_ignored_payoffs
from coadapt.core.levers import Lever, levers_of, require_lever
from coadapt.core.mixed import Mixed
from coadapt.core.names import look_up
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.parameters import Count, NonNegative, at_default, build
from coadapt.core.per_agent import PerAgent
from coadapt.core.policy import Policy
from coadapt.core.seats import MAX_ACTIONS, Game, Seats
from coadapt.core.simulation import play
from coadapt.core.streams import Streams
from coadapt.core.team import Group, Policies, Team, assign, total_cost
from coadapt.core.world import OF_BACKGROUNDS, Episode, Record, Step, World
from coadapt.core.wrappers import WorldWrapper, layers_of, refuse_assignment

_LARGEST_SHOWN = 25.0
_POPULATION_REWARD, _SPENDING, _FIRST_LEVEL = range(3)  # the columns of its own records


def with_planner(
    world: World,
    population: Policies,
    *,
    levers: Mapping[str, Any],
    every: int = 1,
    objective: str = "population_reward",
    cost_of_funds: float = 0.0,
) -> World:
    """The world of one seat, a planner, who sets some levers of `world` while `population` plays.

    Args:
        population: Plays the open seats of `world`, as in `simulate`. It is copied, starts afresh
            in each episode, and learns throughout it.
        levers: For each lever, the levels to choose from. Action k sets a sole lever to its k-th
            level. With several, the actions are their product, and the last lever varies fastest.
        every: The rounds of `world` in one step of the planner.
        objective: The record of `world` that the planner earns, as a mean over those rounds. By
            default, the population's mean reward.
        cost_of_funds: What the planner loses for each unit that its levers pay out, and gains for
            each that they take in. Spending counts per agent, unless the objective is a total.
    """
    if isinstance(population, Mapping):
        population = {name: _as_policy(one) for name, one in population.items()}
    population = _as_policy(population)
    given = {"every": every, "objective": objective, "cost_of_funds": cost_of_funds}
    return build(Planner, {"world": world, "population": population, "levers": levers, **given})


def _as_policy(given: Any) -> Any:
    """A class for one agent is wrapped now, so that it is checked as the user's code."""
    is_agent = isinstance(given, type) and hasattr(given, "act") and not issubclass(given, Policy)
    return PerAgent(given) if is_agent else given


def _as_pairs(levers: Any) -> Any:
    """Not a dict, since their order decides what an action means."""

    def listed(levels: Any) -> list[Any]:
        if isinstance(levels, str | Mapping | set):
            raise TypeError
        plain = (one.item() if isinstance(one, np.generic) else one for one in levels)
        return [None if one == "None" else one for one in plain]  # which TOML cannot write

    try:
        return [(name, listed(levels)) for name, levels in dict(levers).items()]
    except (TypeError, ValueError):
        raise ValueError('should map each lever to a list of levels: {"toll": [0, 0.5]}') from None


class Planner(WorldWrapper):
    """A planner sets the levers of another world, in which a population plays."""

    population: Annotated[Any, BeforeValidator(copied), "Plays the world inside."] = None
    levers: Annotated[
        tuple[tuple[str, tuple[Any, ...]], ...],
        BeforeValidator(_as_pairs),
        "For each lever, the levels to choose from.",
    ] = ()
    every: Annotated[Count, "Rounds of the world inside in one step of the planner."] = 1
    objective: Annotated[str, "The record that the planner earns."] = "population_reward"
    cost_of_funds: Annotated[NonNegative, "What it loses for each unit that it spends."] = 0.0

    max_cycles = property(lambda self: self.world.max_cycles // self.every)  # type: ignore[misc]
    _keeps_draws_inside = True
    __setattr__ = refuse_assignment

    def __repr__(self) -> str:
        usual = {"world", "population", "levers", *at_default(self)}
        own = "".join(f", {k}={value!r}" for k, value in self.parameters.items() if k not in usual)
        levers = {name: list(levels) for name, levels in self.levers}
        return f"a planner with {levers}{own} for {self.population!r} in {self.world!r}"

    def check(self) -> None:
        if isinstance(self.world.announced, Planner):
            raise UsageError(f"This is already {self.world!r}. Give one planner all the levers.")
        if not self.levers:
            raise UsageError(f"A planner needs a lever. This world has: {list(self._declared)}.")
        for name, levels in self.levers:
            self._check_lever(name, levels)
        if not 2 <= (count := math.prod(len(levels) for _, levels in self.levers)) <= MAX_ACTIONS:
            raise UsageError(f"The levels must give 2 to {MAX_ACTIONS:,} actions, not {count:,}.")
        if self.world.max_cycles % self.every:
            raise UsageError(
                f"every must divide the world's {self.world.max_cycles} rounds (max_cycles), "
                f"unlike {self.every}."
            )
        if taken := self._own_records.keys() & self.world.records.keys():
            raise UsageError(f"The record {min(taken)!r} has a name that a planner uses.")
        inner = {"population_reward": None, **self._inner_records}
        look_up("objective", self.objective, inner)
        if self.cost_of_funds and not any(self._declared[k].spending for k, _ in self.levers):
            raise UsageError("cost_of_funds would do nothing, since these levers spend nothing.")
        require_memory(self.cost_estimate.n_bytes, "A planner's step (every)")
        warn_of_ignored_payoffs(self.world, self._groups, dict(self.levers))

    def _check_lever(self, name: str, levels: tuple[Any, ...]) -> None:
        require_lever(self.world.announced, name, self._declared)
        if name in self.world.varying_parameters:
            raise UsageError(f"{name} is drawn or scheduled, so a planner cannot also set it.")
        for level in levels:
            if not isinstance(level, int | float | None):
                raise UsageError(f"A level of {name} must be a number, not {level!r}.")
            self._owner_of(name).replace(**{name: level})  # which checks it as a parameter
        if len(set(levels)) < len(levels):
            raise UsageError(f"The levels of {name} hold a value twice: {list(levels)}.")

    def _owner_of(self, lever: str) -> Any:
        return next(one for one in layers_of(self.world) if lever in levers_of(one))

    @property
    def _declared(self) -> dict[str, Lever]:
        layers = reversed(layers_of(self.world))
        return {k: lever for one in layers for k, lever in levers_of(one).items()}

    @cached_property
    def _groups(self) -> list[Group]:
        return assign(self.population, self.world.seats)

    @cached_property
    def choices(self) -> list[dict[str, Any]]:
        """For each action, the level of each lever."""
        names, levels = zip(*self.levers, strict=True)
        return [dict(zip(names, chosen, strict=True)) for chosen in itertools.product(*levels)]

    @cached_property
    def _own_records(self) -> dict[str, Record]:
        records = {
            "population_reward": Record("Mean reward of the population"),
            "spending": Record("Total paid out by the planner", is_total=True),
        }
        for name, levels in self.levers:
            what = f"Position of {name} in {list(levels)}" if None in levels else f"Level of {name}"
            records[f"{name}_level"] = Record(what)
        return records

    @cached_property
    def _inner_records(self) -> dict[str, Record]:
        """As means over a step's rounds."""
        inner = self.world.records.items()
        return {k: record._replace(dtype=float) for k, record in inner if k not in OF_BACKGROUNDS}

    @property
    def records(self) -> Mapping[str, Record]:
        return self._own_records | self._inner_records

    @cached_property
    def _seen_records(self) -> list[str]:
        """A record of a parameter would give away its draws, so it is hidden with or without."""
        hidden = getattr(self.world.announced, "parameters", {})
        inner = (k for k, one in self._inner_records.items() if not (one.secret or k in hidden))
        return ["population_reward", *inner]

    def _in_units_of_objective(self, per_agent: float) -> float:
        is_total = self.records[self.objective].is_total
        return per_agent * self.world.seats.game.n_agents if is_total else per_agent

    @cached_property
    def seats(self) -> Seats:
        inside = self.world.seats.game
        means = [Feature(f"mean_{k}", -_LARGEST_SHOWN, _LARGEST_SHOWN) for k in self._seen_records]
        last = Feature("last_action", length=len(self.choices))
        rules = {"every": self.every, "cost_of_funds": self.cost_of_funds}
        usual = {name: getattr(self._owner_of(name), name) for name, _ in self.levers}
        rules |= {"no_intervention": self.choices.index(usual)} if usual in self.choices else {}
        cuts = inside.states if isinstance(inside.states, Mapping) else {}
        states = {name: cut for name, cut in cuts.items() if inside.layout.is_shared(name)}
        return Game(
            name="planner",
            roles={"planner": 1},
            layout=Layout([*inside.layout.shared, *means, Feature("elapsed"), last]),
            rules=rules,
            reward_scale=self._in_units_of_objective(inside.reward_scale),
            actions=[", ".join(f"{k}={_text(v)}" for k, v in one.items()) for one in self.choices],
            states=states or {"elapsed": [0.25, 0.5, 0.75]},
            withheld=[name for name in inside.withheld if inside.layout.is_shared(name)],
            histories=[name for name in inside.histories if inside.layout.is_shared(name)],
        ).all_seats()

    @cached_property
    def announced(self) -> Any:
        world = _remade(self.world, lambda one: one.world if isinstance(one, Drawn) else one)
        return self if world is self.world else self.replace(world=world)

    @property
    def state_layout(self) -> Layout:
        return self.seats.game.layout

    @property
    def cost_estimate(self) -> Cost:
        n_bytes = 8 * self.every * len(self.records) + 8 * self.seats.game.layout.size
        return total_cost(self.world.cost_estimate, self._groups).plus(Cost(n_bytes, 0))

    def start(self, streams: Streams) -> Episode:
        return _Planning(self, streams)


def _text(level: float | None) -> str:
    """The same for 10 and 10.0, since a trained planner knows its actions by name."""
    return "None" if level is None else repr(float(level)).removesuffix(".0")


def _remade(world: Any, change: Callable[[Any], World]) -> World:
    """With `change` applied to each of its layers, the innermost first."""
    if isinstance(world, WorldWrapper) and (new := _remade(world.world, change)) is not world.world:
        world = world.replace(world=new)
    return change(world)


class _Planning(Episode):
    def __init__(self, planner: Planner, streams: Streams) -> None:
        world, records = planner.world, planner.records
        names, n_agents = list(records), world.seats.game.n_agents
        self._planner, self._steps = planner, 0
        self._population = Team(_waiting(planner._groups), world.seats, streams)
        self._episode = _remade(world, _with_waiting_background).start(streams)

        self._names, self._n_own = names, len(planner._own_records)
        self._inner_columns = [list(world.records).index(name) for name in names[self._n_own :]]
        self._objective = names.index(planner.objective)
        self._price = planner._in_units_of_objective(planner.cost_of_funds) / n_agents
        self._levels = np.array([list(one.values()) for one in planner.choices], float)
        self._recorded_levels = self._levels.copy()
        for column, (name, levels) in enumerate(planner.levers):
            if None in levels:
                self._recorded_levels[:, column] = [levels.index(c[name]) for c in planner.choices]
        self._seen = [names.index(name) for name in planner._seen_records]
        self._units = np.array([n_agents if records[k].is_total else 1 for k in names])[self._seen]
        self.observation = self._observe(np.zeros((len(streams), len(names))), None)

    def advance(self, actions: Actions) -> Step:
        planner, chosen = self._planner, actions[:, 0]
        levels = dict(zip(dict(planner.levers), self._levels[chosen].T, strict=True))
        records = self._play(levels).sum(0) / planner.every
        records[:, _FIRST_LEVEL : self._n_own] = self._recorded_levels[chosen]
        rewards = records[:, self._objective, None] - self._price * records[:, _SPENDING, None]
        self._steps += 1
        return Step(self._observe(records, chosen), rewards, records)

    def _play(self, levels: Mapping[str, Floats]) -> Floats:
        """The records of each of a step's rounds, without the levels: (every, W, R)."""
        planner, inner = self._planner, []
        self._episode.set_levers(levels)
        rounds = np.zeros((planner.every, self.observation.shape[0], len(self._names)))
        for i, (_, step) in enumerate(play(self._episode, self._population, planner.every)):
            np.add.reduce(step.rewards, 1, out=rounds[i, :, _POPULATION_REWARD])
            inner.append(step.records)
        rounds[..., _POPULATION_REWARD] /= step.rewards.shape[1]
        rounds[..., self._n_own :] = np.array(inner)[..., self._inner_columns]
        for name, level in levels.items():
            if spending := planner._declared[name].spending:
                by_name = dict(zip(self._names, rounds.transpose(2, 0, 1), strict=True))
                rounds[..., _SPENDING] += spending(level, by_name)
        return rounds

    def _observe(self, records: Floats, chosen: Actions | None) -> Observation:
        layout, public = self._planner.seats.game.layout, self._episode.observation.shared
        start, elapsed = public.shape[1], public.shape[1] + len(self._seen)
        shared = np.zeros((len(records), layout.size), np.float32)
        shared[:, :start] = public
        shared[:, start:elapsed] = _compressed(records[:, self._seen] / self._units)
        shared[:, elapsed] = min(self._steps / self._planner.max_cycles, 1)
        if chosen is not None:
            shared[np.arange(len(chosen)), elapsed + 1 + chosen] = 1
        return Observation.around(layout, shared, np.empty((len(records), 1, 0), np.float32))


def _compressed(values: Floats) -> Floats:
    """As they are within ±1, and logarithmic beyond, so that a network can take any record."""
    size = np.abs(values)
    shown = np.minimum(size, 1 + np.log(np.maximum(size, 1)))
    compressed: Floats = np.copysign(np.minimum(shown, _LARGEST_SHOWN), values)
    return compressed


class _Waiting(Policy):
    """Learns from a round only as the next begins. Its next observation then shows the levers
    that the planner has set in between, as it would show a scheduled change."""

    policy: Any = None

    def __repr__(self) -> str:
        return repr(self.policy)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._last: tuple[Observation, Actions, Floats] | None = None
        self.policy.reset(seats, streams)

    def act(self, observation: Observation) -> ArrayLike:
        if self._last:
            self.policy.update(*self._last, observation)
        actions: ArrayLike = self.policy.act(observation)
        return actions

    def update(
        self, observation: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        self._last = observation, actions, rewards


def _waiting(groups: Any) -> list[Group]:
    return [Group(_Waiting(policy=p) if p.needs_update else p, seats) for p, seats in groups]


def _with_waiting_background(world: World) -> World:
    is_mixed = isinstance(world, Mixed)
    return world.replace(background=_waiting(world.background)) if is_mixed else world  # type: ignore[attr-defined]
