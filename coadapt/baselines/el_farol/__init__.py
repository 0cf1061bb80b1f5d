"""El Farol's entry in the registry."""

from coadapt.baselines.el_farol import metrics, suite
from coadapt.baselines.ranking import anchored, suite_keywords
from coadapt.core.mixed import with_background
from coadapt.core.scenario import Metric, Scenario
from coadapt.envs import ElFarol
from coadapt.policies import GeneticAR
from coadapt.registry import Target, register_world

_BAR, _GA = ElFarol(), GeneticAR()
_PAPER, _FUTURE_WORK = f"{__name__}.paper", f"{__name__}.future_work"


register_world(
    ElFarol,
    reference=_GA,
    reference_label="paper baseline",
    shorthands={"minority_game": ElFarol.minority_rules},
    metrics={
        "societal_benefit": Metric(metrics.societal_benefit, ".1f"),
        "volatility": Metric(metrics.volatility, ".1f", lower_is_better=True),
        "efficiency": Metric(metrics.efficiency, needs_every_seat=True),
        "fairness": Metric(metrics.fairness, needs_agents=True, least_seats=2),
    },
    **suite_keywords(suite),
    reference_runs=suite.FOLDER / "reference_runs.npz",
    in_suite=True,
    scenarios={
        **anchored(suite.HELD_OUT, suite.FOLDER, "ranked"),
        "everyone": Scenario("All 100 patrons", _BAR),
        "half_and_half": Scenario("50 patrons among 50 GA agents", with_background(_BAR, _GA, 50)),
        "capacity_shock": Scenario(
            "All patrons; the capacity falls to 40 in week 250, unannounced",
            ElFarol(capacity_schedule=((250, 40),)),
        ),
        "own_experience": Scenario(
            "All patrons; each learns attendance only on its own visits",
            ElFarol(information="own_experience"),
        ),
        "small": Scenario("All of 20 patrons, capacity 12", ElFarol(n_agents=20, capacity=12)),
        "large": Scenario("All of 400 patrons, capacity 120", ElFarol(n_agents=400, capacity=120)),
    },
    experiments={
        "el-farol": Target(f"{_PAPER}:section", "el_farol_*", "papers"),
        "el-farol-readings": Target(f"{__name__}.readings:section", "readings"),
        "minority-game": Target(f"{__name__}.minority_game:section", "minority_game"),
        "signal": Target(f"{__name__}.public_signal:section", "signal", "bar-variants"),
        "signal-networks": Target(f"{__name__}.public_signal:networks", "signal_networks"),
        "neighbours": Target(f"{__name__}.neighbours:section", "neighbours", "bar-variants"),
        "total-generations": Target(
            f"{_FUTURE_WORK}:total_generations", "total_generations", "future-work"
        ),
        "el-farol-architecture": Target(
            f"{_FUTURE_WORK}:architecture", "architecture_patrons*", "architecture"
        ),
        "diversity": Target(f"{_FUTURE_WORK}:diversity", "diversity", "future-work"),
        "distribution": Target(
            f"{_FUTURE_WORK}:distribution", "attendance_distribution", "future-work"
        ),
    },
)
