"""One point of a study's grid: its world, its policy or training, and their identity."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from coadapt.core.draws import Drawn
from coadapt.core.errors import UsageError
from coadapt.core.ignored_payoffs import payoffs_set_in, warn_of_ignored_payoffs
from coadapt.core.parameters import Count, Flag, at_default, checked
from coadapt.core.team import Group, assign
from coadapt.core.user_code import UserCode
from coadapt.core.user_files import Loader, names_code
from coadapt.core.world import World
from coadapt.evaluation.tuned import with_tuning
from coadapt.jobs.by_value import Parcel, opened
from coadapt.jobs.files import sha256
from coadapt.jobs.identity import Identity, describe, identity_of
from coadapt.registry import WorldEntry, find_world
from coadapt.sweeps.scoring import trials_of
from coadapt.training.algorithms import resolve_trainer
from coadapt.training.loop import TrainingRun
from coadapt.training.resolve import files_of, resolve_policy
from coadapt.training.storage import policy_files

Table = dict[str, Any]

_OF_THE_RUN = ("steps", "n_worlds", "episodes", "training_worlds", "scenarios")


class Cell(NamedTuple):
    world: World
    player: Any
    """The policy, or the trainer."""
    training: Table | None
    """The keywords of `train`, and the `episodes` or the `trials` that score its result."""
    values: dict[str, Table]
    """By table and key, every value that defines it: as validated, with defaults, fit for JSON."""


class _Part(NamedTuple):
    """What one table makes."""

    made: Any
    values: Identity


def _in_training_worlds(table: Table) -> bool:
    return bool(checked("training_worlds", table.get("training_worlds", False), Flag))


def _with_tuning(entry: WorldEntry, table: Table) -> Table:
    """So that a study tunes the very algorithm that `benchmark` would train."""
    given = {k: v for k, v in table.items() if k in ("steps", "n_worlds", "start_from")}
    options = with_tuning(entry, table["name"], given)
    tuned: Table = options.pop("settings", {})
    return tuned | options | table


class CellBuilder:
    """Builds cells, running each Python file once and making each distinct table once."""

    def __init__(self, folder: Path) -> None:
        self._loader = Loader(folder)
        self._parts: dict[tuple[str, int | str], _Part] = {}
        self._tried: set[str] = set()
        self._tables: list[Table] = []  # kept alive, as the ids of their values are keys

    def cell(self, tables: Mapping[str, Table]) -> Cell:
        kind = "train" if tables["train"] else "policy"
        parts = {name: self._part(name, tables[name]) for name in ("world", "background")}
        base, entry = parts["world"].made
        if _in_training_worlds(tables["train"]):
            tables = {**tables, "train": _with_tuning(entry, tables["train"])}
        parts[kind] = self._part(kind, tables[kind])
        focal, role = tables["seats"].get("focal"), tables["seats"].get("role")
        world = entry.seated(base, parts["background"].made, focal, role)
        values = {name: part.values for name, part in parts.items()}
        values["seats"] = {"focal": focal and int(focal), "role": role}
        if kind == "policy":
            self._warn_once(world, assign(parts[kind].made, world.seats), parts["background"].made)
            return Cell(world, parts[kind].made, None, values)
        self._warn_once(world, [], parts["background"].made)
        values["train"] = copy.copy(values["train"])
        training = self._training(tables, world, entry, parts[kind].made, values["train"])
        return Cell(world, parts[kind].made[0], training, values)

    def _warn_once(self, world: World, groups: list[Group], background: Any) -> None:
        """Now, rather than after a sweep has found that a payoff does nothing."""
        key = repr([payoffs_set_in(world), [group.policy for group in groups], background])
        if key not in self._tried:
            self._tried.add(key)
            warn_of_ignored_payoffs(world, groups)

    def _training(
        self, tables: Mapping[str, Table], world: World, entry: WorldEntry, made: Any, values: Any
    ) -> Table:
        """A cell's `training`. What defines it is added to `values`."""
        (trainer, start_from), given = made, tables["train"]
        elsewhere = _in_training_worlds(given)
        unused = [f"world.{key}" for key in tables["world"] if key != "name"]
        unused += [f"[{name}]" for name in ("seats", "background") if tables[name]]
        if elsewhere and "scenarios" in given and unused:
            raise UsageError(f"With training_worlds and scenarios, {unused[0]} would do nothing.")
        worlds = entry.training_worlds if elsewhere else world
        steps, n_worlds = given.get("steps"), given.get("n_worlds")
        run = TrainingRun(worlds, trainer, start_from=start_from, steps=steps, n_worlds=n_worlds)
        episodes = checked("episodes", given.get("episodes", 10), Count)
        training = {"steps": run.steps, "n_worlds": run.n_worlds, "episodes": episodes}
        values.update(training, training_worlds=elsewhere)
        values.defaults |= set() if elsewhere else {"training_worlds"}
        trials = None
        with opened(Parcel(run).content) as (copied_run, _):
            first = copied_run.first_policy()
            policy_files(first, self._loader.folder)  # refuses one that cannot be saved
            if "scenarios" in given:
                trials = trials_of(given["scenarios"], episodes, first)
            elif elsewhere:
                assign(first, world.seats)
        # A name is not enough: the worlds or anchors that it stands for may be changed.
        if elsewhere:
            values["trained_in"] = _digest(worlds)
        if trials:
            played = {k: (t.world, t.anchors, t.seeds[0]) for k, t in trials.items()}
            values.update(scenarios=describe(given["scenarios"], UserCode(), "scenarios"))
            values["scored_in"] = _digest(played)
        return training | {"world": worlds, "start_from": start_from, "trials": trials}

    def _part(self, kind: str, table: Table) -> _Part:
        if not table:
            return _Part(None, {})
        given = {k: v for k, v in table.items() if kind != "train" or k not in _OF_THE_RUN}
        key = (kind, repr({name: id(value) for name, value in given.items()}))
        if key not in self._parts:
            self._tables.append(given)
            parameters = {name: value for name, value in given.items() if name != "name"}
            if not isinstance(given["name"], str | type):
                raise UsageError(
                    f"A name in [{kind}] must be text or a class, not {given['name']!r}."
                )
            make = {"world": self._world, "train": self._trainer}.get(kind, self._policy)
            self._parts[key] = make(given["name"], parameters)
        return self._parts[key]

    def _world(self, name: Any, parameters: Table) -> _Part:
        entry = find_world(name, self._loader)
        world: Any = entry.make(parameters)
        label = name if names_code(name) else entry.name if entry.is_built_in else None
        version = int(parameters.get("version", entry.version))
        fixed = {"version": version, "max_cycles": world.max_cycles}
        fixed |= {} if entry.is_built_in else {"reference": entry.reference}
        values = _identity(world, label or entry.world_class.__name__, parameters, fixed)
        return _Part((world, entry), values)

    def _policy(self, name: Any, parameters: Table) -> _Part:
        policy, files = (
            resolve_policy(name, parameters, self._loader),
            files_of(name, self._loader),
        )
        return _Part(policy, _identity(policy, _label(name, files, policy), parameters, {}, files))

    def _trainer(self, name: Any, parameters: Table) -> _Part:
        settings = {key: value for key, value in parameters.items() if key != "start_from"}
        start = parameters.get("start_from")
        trainer, start_from = resolve_trainer(name, settings, start, self._loader)
        own_files, shown = files_of(name, self._loader), getattr(trainer, "learner", trainer)
        label, files = _label(name, own_files, shown), own_files + files_of(start, self._loader)
        values = _identity(shown, label, parameters, {}, files, start_from)
        return _Part((trainer, start_from), values)


def _digest(value: Any) -> str:
    return sha256(json.dumps(identity_of({"value": value})).encode())[:16]


def _label(name: Any, files: Any, made: Any) -> Any:
    """A path or `file.py:Class` as it was given; otherwise the name of the class."""
    return name if files or names_code(name) else getattr(name, "__name__", type(made).__name__)


def _identity(
    made: Any, name: str, given: Table, fixed: Table, files: Any = (), start_from: Any = None
) -> Identity:
    """Its values, with hashes of the user's code and of any saved policy's files."""
    rules: Any
    rules, draws = (made.world, made.draws) if isinstance(made, Drawn) else (made, {})
    whole = identity_of({"made": made, "start_from": start_from}, code := UserCode())
    values = identity_of(given | rules.parameters | draws | fixed | {"name": name}, code)
    code.require_sendable()
    values.defaults = at_default(rules)
    if code.definitions:  # the user's objects may hold more than their parameters show
        objects = json.dumps([whole["made"], whole["start_from"]]).encode()
        values["code"] = code.digests | {"its objects": sha256(objects)[:16]}
    if files:
        values["sha256"] = sha256(b"".join(map(Path.read_bytes, files)).replace(b"\r\n", b"\n"))
    return values
