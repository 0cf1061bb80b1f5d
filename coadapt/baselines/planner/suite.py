"""The planners' scenarios, how their networks train, and what `benchmarks/planners.py` found."""

import json
from pathlib import Path
from typing import Any

from coadapt.core.distributions import Uniform
from coadapt.core.planner import Planner
from coadapt.core.policy import Policy
from coadapt.core.scenario import Anchors, Scenario
from coadapt.envs import ElFarol, TechnologyUptake
from coadapt.policies import GeneticAR, ProcessOriented, StatelessQ
from coadapt.policies.catalogue import POLICIES
from coadapt.registry.entry import world_from

FOLDER = Path(__file__).parent
FOUND = FOLDER / "anchors.json"
CONSTANT, TIMETABLE, FEEDBACK = "best constant", "best timetable", "feedback rule"

_SUBSIDY = {
    "world": TechnologyUptake(),
    "integration_cost": Uniform(30, 300),
    "levers": {"subsidy": [0, 10, 25, 50, 100]},
    "every": 10,
    "objective": "welfare",
    "cost_of_funds": 0.3,
}
PRESETS: dict[str, dict[str, Any]] = {
    "subsidy": _SUBSIDY | {"population": ProcessOriented()},
    "subsidy_learners": _SUBSIDY | {"population": StatelessQ()},
    "notice": {
        "world": ElFarol(),
        "population": GeneticAR(),
        "levers": {"notice": [None, 58, 60, 62]},
        "objective": "societal_benefit",
    },
}
_DESCRIPTIONS = {
    "subsidy": "Subsidises process-oriented agents, whose integration cost is a hidden 30 to 300",
    "subsidy_learners": "Subsidises Q-learners in that economy",
    "notice": "Posts the true attendance, 58, 60 or 62 for 100 GA patrons",
}

TRAINING: dict[str, dict[str, Any]] = {}
"""By scenario, the keywords of `train` for its IPPO. They were chosen on selection seeds."""


def _policy(stored: dict[str, Any]) -> Policy:
    return POLICIES[stored["policy"]](**stored["parameters"])


_STORED = json.loads(FOUND.read_bytes())
BASELINES = {
    name: {label: _policy(one) for label, one in found["baselines"].items()}
    for name, found in _STORED.items()
}
"""By scenario, what `find_baselines` found there."""

SCENARIOS = {
    name: Scenario(
        _DESCRIPTIONS[name],
        world_from(Planner, parameters),
        Anchors(BASELINES[name][TIMETABLE], _STORED[name]["gap"]) if name in _STORED else None,
    )
    for name, parameters in PRESETS.items()
}
