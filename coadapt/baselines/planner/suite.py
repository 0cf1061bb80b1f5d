"""The planners' scenarios, how their networks train, and what `benchmarks/planners.py` found."""

import json
from pathlib import Path
from typing import Any

from coadapt.core.distributions import Integers, Uniform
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
    "subsidy_short": _SUBSIDY | {"population": ProcessOriented(), "max_cycles": 300},
    "subsidy_learners": _SUBSIDY | {"population": StatelessQ()},
    "notice": {
        "world": ElFarol(),
        "population": GeneticAR(),
        "levers": {"notice": [None, 58, 60, 62]},
        "every": 10,
        "objective": "societal_benefit",
    },
    "toll": {
        "world": ElFarol(),
        "capacity": Integers(20, 80),
        "population": StatelessQ(),
        "levers": {"toll": [0, 0.4, 0.8, 1.2]},
        "objective": "societal_benefit",
    },
}
_DESCRIPTIONS = {
    "subsidy": "Subsidises process-oriented agents, whose integration cost is a hidden 30 to 300",
    "subsidy_short": "The same for 300 rounds, in which a subsidy has less time to pay off",
    "subsidy_learners": "Subsidises Q-learners in that economy, for 1,000 rounds",
    "notice": "Posts the true attendance, 58, 60 or 62 for GA patrons, ten weeks at a time",
    "toll": "Sets a weekly toll for Q-learning patrons; a hidden capacity of 20 to 80",
}


def _ppo(steps: int, n_worlds: int, **settings: Any) -> dict[str, Any]:
    usual = {"hidden": (24, 24), "normalize_observations": True, "n_epochs": 4}
    return {"steps": steps, "n_worlds": n_worlds, "settings": usual | settings}


TRAINING = {
    "subsidy": _ppo(400_000, 16, n_steps=100, gamma=0.97, gae_lambda=0.8, ent_coef=0.03),
    "subsidy_short": _ppo(240_000, 32, n_steps=30, gamma=0.95, gae_lambda=0.8, ent_coef=0.03),
    "subsidy_learners": _ppo(300_000, 16, n_steps=100, gamma=0.98, gae_lambda=0.95, ent_coef=0.01),
    "notice": _ppo(4_000, 8, n_steps=10, gamma=0.5, hidden=(8,), normalize_observations=False),
    "toll": _ppo(400_000, 32, n_steps=25, n_epochs=2, hidden=(16, 16)),
}
"""By scenario, the keywords of `train` for its IPPO. They were chosen on selection seeds."""


def _policy(stored: dict[str, Any]) -> Policy:
    return POLICIES[stored["policy"]](**stored["parameters"])


_STORED = json.loads(FOUND.read_bytes())
BASELINES = {
    name: {label: _policy(one) for label, one in found["baselines"].items()}
    for name, found in _STORED.items()
}
"""By scenario, what `find_baselines` found there."""


def _anchors(name: str) -> Anchors | None:
    """Only where the best specialist clearly leads the best timetable."""
    gap, low, _ = _STORED.get(name, {}).get("gap", (0, 0, 0))
    return Anchors(BASELINES[name][TIMETABLE], gap) if low > 0 else None


SCENARIOS = {
    name: Scenario(_DESCRIPTIONS[name], world_from(Planner, parameters), _anchors(name))
    for name, parameters in PRESETS.items()
}
