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
from coadapt.core.lever_trial import require_obeyed
from coadapt.core.levers import Lever, levers_of, require_lever
from coadapt.core.mixed import Mixed
from coadapt.core.names import look_up
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.parameters import Count, NonNegative, at_default, build
from coadapt.core.policy import Policy
from coadapt.core.seats import MAX_ACTIONS, Game, Seats
from coadapt.core.simulation import play
from coadapt.core.streams import Streams
from coadapt.core.team import Group, Policies, Team, as_policy, assign, total_cost
from coadapt.core.world import OF_BACKGROUNDS, Display, Episode, Record, Step, World
from coadapt.core.wrappers import WorldWrapper, layers_of, refuse_assignment

_LARGEST_SHOWN = 25.0
_POPULATION_REWARD, _NET_REWARD, _SPENDING, _FIRST_LEVEL = range(4)  # its own records' columns


def with_planner(
    world: World,
    population: Policies,
    *,
    levers: Mapping[str, Any],
    every: int = 1,
    objective: str = "net_reward",
    cost_of_funds: float = 0.0,
) -> World:
    """The world of one seat, a planner, who sets some levers of `world` while `population` plays.

    Args:
        population: Plays the open seats of `world`, as in `simulate`. It is copied, starts afresh
            in each episode, and learns throughout it.
        levers: For each lever, the levels to choose from. Action k sets a sole lever to its k-th
            level. With several, the actions are their product, and the last lever varies fastest.
        every: The rounds of `world` in one step of the planner.
        objective: The record that the planner earns, as a mean over those rounds. By default, the
            agents' mean reward less the planner's spending per agent, so that a mere transfer
            counts for nothing.
        cost_of_funds: The harm of raising each unit that its levers pay out, beyond the unit
            itself. Revenue is negative spending. It counts per agent, unless the objective is a
            total.
    """
    # A class for one agent is wrapped now, so that it is checked as the user's code.
    if isinstance(population, Mapping):
        population = {name: as_policy(one) for name, one in population.items()}
    population = as_policy(population)
    given = {"every": every, "objective": objective, "cost_of_funds": cost_of_funds}
    return build(Planner, {"world": world, "population": population, "levers": levers, **given})


def _as_pairs(levers: Any) -> Any:
    """Not a dict, since their order decides what an action means."""

    def listed(levels: Any) -> list[Any]:
        if isinstance(levels, str | Mapping | set):
            raise TypeError
        return [one.item() if isinstance(one, np.generic) else one for one in levels]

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
    objective: Annotated[str, "The record that the planner earns."] = "net_reward"
    cost_of_funds: Annotated[NonNegative, "What it loses for each unit that it spends."] = 0.0

    max_cycles = property(lambda self: self.world.max_cycles // self.every)  # type: ignore[misc]
    _rounds_in_a_step = property(lambda self: self.every)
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
        objectives = dict.fromkeys(["net_reward", "population_reward", *self._inner_records])
        look_up("objective", self.objective, objectives)
        if self.cost_of_funds and not self._spends:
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
        require_obeyed(self._owner_of(name), ((name, level) for level in levels))

    @property
    def _spends(self) -> bool:
        return any(self._declared[name].spending for name, _ in self.levers)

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
            "net_reward": Record("Mean reward of all agents, less the spending per agent"),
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

    def _heads_in(self, record: str) -> int:
        """What divides it into a figure per agent."""
        return self.world.seats.game.n_agents if self.records[record].is_total else 1

    @cached_property
    def seats(self) -> Seats:
        inside = self.world.seats.game
        means = [Feature(f"mean_{k}", -_LARGEST_SHOWN, _LARGEST_SHOWN) for k in self._seen_records]
        last = Feature("last_action", length=len(self.choices))
        rules = {"every": self.every, "steps": self.max_cycles, "cost_of_funds": self.cost_of_funds}
        rules |= {f"unit_of_mean_{k}": self._heads_in(k) for k in self._seen_records}
        usual = {name: getattr(self._owner_of(name), name) for name, _ in self.levers}
        rules |= {"no_intervention": self.choices.index(usual)} if usual in self.choices else {}
        cuts = inside.states if isinstance(inside.states, Mapping) else {}
        states = {name: cut for name, cut in cuts.items() if inside.layout.is_shared(name)}
        return Game(
            name="planner",
            roles={"planner": 1},
            layout=Layout([*inside.layout.shared, *means, Feature("elapsed"), last]),
            rules=rules,
            reward_scale=inside.reward_scale * self._heads_in(self.objective),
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
    def display(self) -> Display:
        levels = list(self._own_records)[_FIRST_LEVEL:]
        panels = (*levels, "spending") if self._spends else tuple(levels)
        return self.world.display._replace(step="step", panels=panels)

    @property
    def cost_estimate(self) -> Cost:
        n_bytes = 8 * self.every * len(self.records) + 8 * self.seats.game.layout.size
        inside = total_cost(self.world.cost_estimate, self._groups)
        # A step holds the GIL about as long as three rounds do, so threads need larger batches.
        return Cost(inside.n_bytes + n_bytes, inside.nanoseconds * self.every / (self.every + 3))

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
        world, names = planner.world, list(planner.records)
        n_agents = world.seats.game.n_agents
        self._planner, self._steps = planner, 0
        self._population = Team(_waiting(planner._groups), world.seats, streams)
        self._episode = _remade(world, _with_waiting_background).start(streams)

        self._names, self._n_own = names, len(planner._own_records)
        self._inner_columns = [list(world.records).index(name) for name in names[self._n_own :]]
        self._objective = names.index(planner.objective)
        self._price = planner.cost_of_funds * planner._heads_in(planner.objective) / n_agents
        self._levels = np.array([list(one.values()) for one in planner.choices], float)
        self._recorded_levels = self._levels.copy()
        for column, (name, levels) in enumerate(planner.levers):
            if None in levels:
                self._recorded_levels[:, column] = [levels.index(c[name]) for c in planner.choices]
        self._seen = [names.index(name) for name in planner._seen_records]
        self._units = np.array([planner._heads_in(name) for name in planner._seen_records])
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
        planner, seats, inner = self._planner, self._planner.world.seats, []
        self._episode.set_levers(levels)
        rounds = np.zeros((planner.every, self.observation.shape[0], len(self._names)))
        for i, (_, step) in enumerate(play(self._episode, self._population, planner.every)):
            np.add.reduce(step.rewards, 1, out=rounds[i, :, _POPULATION_REWARD])
            inner.append(step.records)
            # A background shares in the spending, so its rewards count too.
            if everyone := not seats.is_everyone and self._episode.everyone():
                rounds[i, :, _NET_REWARD] = everyone[1].sum(1)
        total = rounds[..., _NET_REWARD if everyone else _POPULATION_REWARD]
        rounds[..., self._n_own :] = np.array(inner)[..., self._inner_columns]
        for name, level in levels.items():
            if spending := planner._declared[name].spending:
                by_name = dict(zip(self._names, rounds.transpose(2, 0, 1), strict=True))
                rounds[..., _SPENDING] += spending(level, by_name)
        rounds[..., _NET_REWARD] = (total - rounds[..., _SPENDING]) / seats.game.n_agents
        rounds[..., _POPULATION_REWARD] /= len(seats)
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


def as_shown(game: Game, field: str, values: ArrayLike) -> Floats:
    """From a record's own units to those of the planner's `field`. Other fields have no others."""
    unit, plain = game.rules.get(f"unit_of_{field}"), np.asarray(values, float)
    return _compressed(plain / unit) if unit else plain


def in_own_units(game: Game, field: str, shown: float) -> float:
    """The inverse of `as_shown`, to eight digits."""
    if not (unit := game.rules.get(f"unit_of_{field}")):
        return shown
    size = abs(shown) if abs(shown) <= 1 else math.exp(abs(shown) - 1)
    return float(f"{math.copysign(unit * size, shown):.8g}")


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
