"""The entry in the registry of every world that `with_planner` makes."""

from collections.abc import Mapping
from typing import Any

from coadapt.baselines.planner import suite
from coadapt.core.planner import Planner
from coadapt.core.scenario import Metric
from coadapt.policies import NoIntervention
from coadapt.registry import Target, find_world, register_world
from coadapt.training.resolve import resolve_policy

_USUAL = suite.TRAINING["subsidy"]


def _world_named(given: Any) -> dict[str, Any]:
    return {"world": find_world(given).make({}) if isinstance(given, str) else given}


def _population_named(given: Any) -> dict[str, Any]:
    return {"population": _population(given)}


def _population(given: Any) -> Any:
    """From a name, a table with a `name` and parameters, or a table of either by role."""
    if not isinstance(given, Mapping):
        return resolve_policy(given) if isinstance(given, str) else given
    if "name" in given:
        return resolve_policy(given["name"], {k: v for k, v in given.items() if k != "name"})
    return {role: _population(one) for role, one in given.items()}


register_world(
    Planner,
    title="Planner",
    presets=suite.PRESETS,
    shorthands={"world": _world_named, "population": _population_named},
    reference=NoIntervention(),
    reference_label="no intervention",
    metrics={
        "return": Metric(lambda runs, _: runs["mean_return"]),  # since objectives differ in size
        "objective": Metric(lambda runs, world: runs[world.announced.objective].mean("round")),
        "spending": Metric(lambda runs, _: runs["spending"].mean("round"), lower_is_better=True),
    },
    scenarios=suite.SCENARIOS,
    scenario_baselines={
        name: {label: found[label] for label in (suite.CONSTANT, suite.FEEDBACK)}
        for name, found in suite.BASELINES.items()
    },
    training_worlds=[suite.SCENARIOS["subsidy"].world],
    tuned_settings={
        "IPPO": {**_USUAL["settings"], "steps": _USUAL["steps"], "n_worlds": _USUAL["n_worlds"]}
    },
    networks=suite.FOLDER / "pretrained.tar.xz",
    experiments={
        "subsidy": Target(f"{__name__}.subsidy:section", "subsidy*", "planner"),
        "owner": Target(f"{__name__}.owner:section", "owner*", "planner"),
    },
)
