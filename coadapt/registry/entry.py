"""A world's entry: what `register_world` is told, and the worlds that it makes from keywords."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coadapt.core.distributions import distributions_in
from coadapt.core.draws import with_draws
from coadapt.core.errors import UsageError
from coadapt.core.frozen import frozen
from coadapt.core.ids import BUILT_IN
from coadapt.core.mixed import with_background
from coadapt.core.names import find, unknown
from coadapt.core.parameters import Count, Parameters, build, checked, declarations
from coadapt.core.planner import Planner
from coadapt.core.policy import Policy, require_policy
from coadapt.core.scenario import Metric, Scenario
from coadapt.core.seats import Game
from coadapt.core.world import World
from coadapt.core.wrappers import WorldWrapper
from coadapt.policies import CoinFlip

RUN_LABELS = ("scenario", "policy", "training", "seed", "deviator")
"""The columns of an evaluation's runs that hold no metric."""
BEST_RULE, VALIDATION = "best rule", "validation"


class Target(NamedTuple):
    """A target of `coadapt reproduce`."""

    function: str
    """As "module:name". It takes a progress callback, and returns a section of the report."""
    files: str
    """The name of its figures and tables without their endings, or a pattern that matches them."""
    group: str = ""
    """A name for several targets at once. The group "papers" runs when none is named."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorldEntry:
    """The keywords of `register_world`."""

    world_class: Any
    game: str
    """The name of its game. These two are not keywords."""
    name: str
    """By default, the name of its game."""
    short_name: str
    """Another name for it, which starts the names of its scenarios."""
    title: str
    """For reports. By default, that of its picture."""
    versions: Mapping[int, Mapping[str, Any]]
    """For each version, the parameters that give it. The version goes up when a seed's trajectory
    changes, and only then."""
    shorthands: Mapping[str, Callable[[Any], Mapping[str, Any]]] = dataclasses.field(
        default_factory=dict
    )
    """Keys for commands, studies and ids that each stand for several parameters."""
    presets: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """Sets of parameters, which a command, a study or an id names as `preset` and may overrule.
    The first holds unless another is named, or a wrapper is given a `world` of its own."""
    reference: Policy
    """The agent that fills the other seats and that others are compared with. By default a coin."""
    reference_label: str = "reference"
    fallback_reference: Policy | None = None
    """Plays under the reference's label where `reference` cannot play."""
    best_rule: Policy | None = None
    """The best simple rule, which `evaluate` shows beside the reference agent."""
    baselines: Mapping[str, Policy] = dataclasses.field(default_factory=dict)
    """More policies that `evaluate` shows."""
    scenario_baselines: Mapping[str, Mapping[str, Policy]] = dataclasses.field(default_factory=dict)
    """By the name of a scenario, more that it shows only there."""
    metrics: Mapping[str, Metric] = dataclasses.field(default_factory=dict)
    """What `evaluate` measures besides the return."""
    scenarios: Mapping[str, Scenario] = dataclasses.field(default_factory=dict)
    """By default there is one, "everyone", in which the policy plays every seat."""
    validation: Mapping[str, Scenario] = dataclasses.field(default_factory=dict)
    """Scenarios to tune in. They have seeds of their own, and are played only when named."""
    tuned_settings: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """By the name of an algorithm, the settings that did best in the validation scenarios, and
    perhaps its `steps` and `n_worlds`. `benchmark` uses them."""
    training_worlds: Sequence[World] = ()
    """Where `benchmark` trains. By default, the world at its default parameters."""
    leaderboard: Path | None = None
    """A file of the overall scores that `evaluate` ranks a policy among."""
    reference_runs: Path | None = None
    """A file of the reference agent's runs in its scenarios, which `evaluate` need not play."""
    networks: Path | None = None
    """The archive that `pretrained` reads. By default, the one beside the leaderboard."""
    in_suite: bool = False
    """Whether `evaluate` plays its scenarios when none is named."""
    state_encoder: Callable[[Game], Any] | None = None
    """Gives the `states` of a game that has none."""
    experiments: Mapping[str, Target] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        tables = ("versions", "shorthands", "baselines", "metrics", "scenarios", "experiments")
        for name in (
            *tables,
            "validation",
            "tuned_settings",
            "training_worlds",
            "presets",
            "scenario_baselines",
        ):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @property
    def version(self) -> int:
        return max(self.versions)

    @property
    def scenarios_by_full_name(self) -> dict[str, Scenario]:
        return {f"{self.short_name}/{name}": one for name, one in self.scenarios.items()}

    @property
    def validation_by_full_name(self) -> dict[str, Scenario]:
        return {f"{self.short_name}/{VALIDATION}/{k}": one for k, one in self.validation.items()}

    @property
    def ranked(self) -> list[str]:
        """The full names of the scenarios that enter its overall score."""
        return [name for name, one in self.scenarios_by_full_name.items() if one.anchors]

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN and self.world_class.__module__.startswith("coadapt.")

    def reference_in(self, world: World) -> Policy:
        """The agent that plays a world's open seats under the reference's label."""
        if self.fallback_reference and self.reference.incompatibility(world.seats):
            return self.fallback_reference
        return self.reference

    def baselines_in(self, world: World) -> dict[str, Policy]:
        tables = self.scenario_baselines.items()
        own = (table for name, table in tables if self.scenarios[name].world is world)
        return {**next(own, {}), **self.baselines}

    def make(self, given: Mapping[str, Any], steps: int | None = None) -> World:
        """The world as a command, a study or an id gives it: parameters, shorthands for them,
        distributions to draw them from, and perhaps a `version` and a `preset`. An episode has
        that many `steps`, unless `max_cycles` is given."""
        parameters = dict(given)
        version = parameters.pop("version", self.version)
        if isinstance(version, bool) or version not in tuple(self.versions):
            raise UsageError(
                f"{self.name} has the versions {list(self.versions)}, not {version!r}."
            )
        implied = dict(self.versions[version])
        if self.presets and ("preset" in parameters or "world" not in parameters):
            name = parameters.pop("preset", next(iter(self.presets)))
            implied |= find("preset", str(name), self.presets)
        self._spell_out(parameters, implied)
        if isinstance(inside := (implied | parameters).get("world"), World):
            from coadapt.registry.table import entries  # which imports this module

            for entry in entries():
                if isinstance(inside.announced, entry.world_class):
                    entry._spell_out(parameters, implied)
        if steps:
            is_planner = issubclass(self.world_class, Planner)
            every = (implied | parameters).get("every", 1) if is_planner else 1
            parameters.setdefault("max_cycles", steps * checked("every", every, Count))
        return world_from(self.world_class, implied | parameters, implied)

    def _spell_out(self, parameters: dict[str, Any], implied: dict[str, Any]) -> None:
        """Take its shorthands out of `parameters`, and put what they stand for in `implied`."""
        for name in self.shorthands.keys() & parameters.keys():
            implied |= (meaning := self.shorthands[name](parameters.pop(name)))
            fixed = (key for key, value in parameters.items() if not distributions_in(value))
            if twice := meaning.keys() & set(fixed):
                raise UsageError(f"{name} sets {min(twice)} itself. Give one or the other.")

    def seated(
        self, world: World, background: Policy | None, focal: int | None, role: str | None
    ) -> World:
        """With `focal` seats of `role` left open, among `background` or else the reference agent.
        With neither, every seat stays open."""
        if focal is None and role is None:
            return world
        others = self.reference if background is None else background
        return with_background(world, others, focal=focal, focal_role=role)


def world_from(cls: Any, given: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> World:
    """A wrapper passes on the parameters that are not its own. A distribution is drawn from, and
    the agents are told that parameter's value in `defaults`, or else the class's."""
    drawn = {name: value for name, value in given.items() if distributions_in(value)}
    told = {name: value for name, value in defaults.items() if not distributions_in(value)}
    parameters = told | {name: value for name, value in given.items() if name not in drawn}
    if issubclass(cls, WorldWrapper):
        inside = parameters.get("world", cls.world)
        inner = (
            parameters.keys() & getattr(inside, "parameters", {}).keys() - declarations(cls).keys()
        )
        if inner:
            parameters["world"] = inside.replace(**{name: parameters.pop(name) for name in inner})
    world: World = build(cls, parameters)
    return with_draws(world, **drawn) if drawn else world


def new_entry(cls: Any, details: Mapping[str, Any], example: World | None = None) -> WorldEntry:
    if not (isinstance(cls, type) and issubclass(cls, World) and issubclass(cls, Parameters)):
        raise UsageError(f"A world's class must subclass Parameters and World, unlike {cls!r}.")
    fields = [field.name for field in dataclasses.fields(WorldEntry)][2:]
    if others := details.keys() - fields:
        raise unknown("keyword of register_world", min(others), fields)
    world: Any = example or world_from(cls, next(iter(details.get("presets", {}).values()), {}))
    name = details.get("name", world.seats.game.name)
    if not re.fullmatch(r"\w+", name):
        raise UsageError(
            f"A world's name has only letters, digits and underscores, unlike {name!r}."
        )
    defaults = {
        "name": name,
        "short_name": name,
        "title": world.display.title,
        "versions": {0: {}},
        "reference": CoinFlip(),
        "scenarios": {"everyone": Scenario("Every agent", world)},
        "training_worlds": [world],
    }
    entry = WorldEntry(world_class=cls, game=world.seats.game.name, **{**defaults, **details})
    optional = (one for one in (entry.fallback_reference, entry.best_rule) if one is not None)
    for policy in (entry.reference, *optional, *entry.baselines.values()):
        require_policy(policy)
    if others := entry.scenario_baselines.keys() - entry.scenarios.keys():
        raise unknown("scenario in scenario_baselines", min(others), entry.scenarios)
    if entry.best_rule and BEST_RULE in (entry.reference_label, *entry.baselines):
        raise UsageError(f"The name {BEST_RULE!r} belongs to best_rule. Choose another.")
    if entry.validation and any(key.split("/")[0] == VALIDATION for key in entry.scenarios):
        raise UsageError(f"The name {VALIDATION!r} belongs to the validation scenarios.")
    if taken := entry.metrics.keys() & {*RUN_LABELS, "score", "exploitability"}:
        raise UsageError(f"A metric cannot be called {min(taken)!r}, which evaluations use.")
    if not isinstance(entry.training_worlds, tuple) or not entry.training_worlds:
        raise UsageError("training_worlds must be a list of one or more worlds.")
    for key, scenario in (*entry.scenarios.items(), *entry.validation.items()):
        if not isinstance(scenario, Scenario):
            raise UsageError(f"The scenario {key!r} must be a Scenario(description, world).")
    return entry
