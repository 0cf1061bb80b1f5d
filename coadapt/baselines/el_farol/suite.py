"""The bar's training worlds, and the scenarios that validate and rank a policy there."""

from pathlib import Path

from coadapt.baselines.el_farol.bars import among, hiding_capacity, swinging, training_bar
from coadapt.baselines.ranking import shocks
from coadapt.core.draws import with_draws
from coadapt.core.mixed import with_background
from coadapt.core.scenario import Scenario
from coadapt.envs import ElFarol
from coadapt.policies import (
    GeneticAR,
    MinorityStrategies,
    PredictorPool,
    RothErev,
)
from coadapt.training.storage import load_policy

FOLDER = Path(__file__).parent


TRAINING_WORLDS = [training_bar(number) for number in range(32)]

VALIDATION = {
    "few_among_ga": Scenario(
        "Three patrons among 77 GA agents that evolve for eight generations; capacity 50",
        among(GeneticAR(generations=8), 80, 50, focal=3),
    ),
    "among_predictors": Scenario(
        "12 patrons among 138 of Arthur's agents, with 18 predictors each; capacity 85",
        among(PredictorPool(predictors=18), 150, 85, focal=12),
    ),
    "hidden_capacity": Scenario(
        "All of 80 patrons; a hidden capacity of 15 to 65 is drawn anew about every 50 weeks",
        hiding_capacity(ElFarol(n_agents=80, capacity=45), 15, 65, every=50),
    ),
    "swings": Scenario(
        "All of 120 patrons; the capacity jumps between 20 and 100 at unknown times",
        swinging(ElFarol(n_agents=120, capacity=70), 20, 100, every=80),
    ),
    "among_minority": Scenario(
        "Eight patrons among 67 minority-game agents of memory 4; a capacity of 28 or 58",
        swinging(among(MinorityStrategies(memory=4), 75, 42, focal=8), 28, 58, every=80),
    ),
    "among_bandits": Scenario(
        "30 patrons among 40 Roth-Erev learners; a hidden capacity of 22 to 60",
        hiding_capacity(among(RothErev(), 70, 42, focal=30), 22, 60, every=50),
    ),
}

HELD_OUT = {
    "one_among_ga": Scenario(
        "One patron among 99 GA agents", with_background(ElFarol(), GeneticAR(), 99)
    ),
    "among_predictors": Scenario(
        "10 patrons among Arthur's agents, with 23 predictors each",
        with_background(ElFarol(), PredictorPool(predictors=23), focal=10),
    ),
    "hidden_capacity": Scenario(
        "All patrons; a hidden capacity of 20 to 80 is drawn anew about every 40 weeks",
        hiding_capacity(ElFarol(), 20, 80, every=40),
    ),
    "sudden_shocks": Scenario(
        "All patrons; the capacity jumps between 10 and 90 at unknown times",
        swinging(ElFarol(), 10, 90, every=100),
    ),
    "among_minority": Scenario(
        "10 patrons among minority-game agents; the capacity swings between 40 and 80",
        with_draws(
            with_background(ElFarol(), MinorityStrategies(), focal=10),
            capacity_schedule=shocks([40, 80], 100, 500),
        ),
    ),
    "among_strangers": Scenario(
        "50 patrons among 50 Q-learners from another training; a hidden capacity of 35 to 85",
        hiding_capacity(
            with_background(ElFarol(), load_policy(FOLDER / "strangers"), 50), 35, 85, every=40
        ),
    ),
}

_PPO = {"memory": True, "predict_rewards": True, "hidden": (48, 48), "team_spirit": 0.97}
_PPO |= {"gamma": 0.86, "gae_lambda": 0.92, "ent_coef": 0.006, "ent_coef_decay": True}
_PPO |= {"learning_rate": 0.002, "n_steps": 20, "n_minibatches": 32}
_PPO |= {"n_worlds": 256, "steps": 40_000_000}
_PQN = {"memory": True, "hidden": (48, 48), "n_worlds": 32, "steps": 2_000_000}
TUNED = {"IPPO": _PPO, "MAPPO": _PPO, "PQN": _PQN}
"""What `benchmark` gives each algorithm. They were chosen in the validation scenarios."""
