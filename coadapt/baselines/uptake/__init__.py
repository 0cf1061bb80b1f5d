"""The technology-uptake economy's entry in the registry."""

from coadapt.baselines.ranking import anchored, suite_keywords
from coadapt.baselines.uptake import metrics, suite
from coadapt.core.mixed import with_background
from coadapt.core.scenario import Metric, Scenario
from coadapt.envs import TechnologyUptake
from coadapt.policies import Fixed, ProcessOriented, StatelessQ
from coadapt.registry import Target, register_world

_ECONOMY, _PROCESS = TechnologyUptake(), ProcessOriented()

register_world(
    TechnologyUptake,
    short_name="uptake",
    versions={0: {"markup": 1.75, "manual_cost": 0}, 1: {}},
    shorthands={"size_factor": TechnologyUptake.head_counts},
    reference=_PROCESS,
    fallback_reference=StatelessQ(),
    reference_label="paper baseline",
    baselines={
        "paper's Q-learner": StatelessQ(),
        "always consultancy": Fixed(action=0),
        "always software": Fixed(action=1),
    },
    metrics={
        "time_to_adoption": Metric(metrics.time_to_adoption, ".0f", lower_is_better=True),
        "welfare": Metric(metrics.welfare, ".2f"),
        "failures": Metric(metrics.failures, ".2f", lower_is_better=True),
        "efficiency": Metric(metrics.efficiency, needs_agents=True, needs_every_seat=True),
        "fairness": Metric(metrics.fairness, needs_agents=True, needs_every_seat=True),
    },
    **suite_keywords(suite),
    reference_runs=suite.FOLDER / "reference_runs.npz",
    in_suite=True,
    scenarios={
        **anchored(suite.HELD_OUT, suite.FOLDER, "ranked"),
        **suite.UNRANKED,
        "everyone": Scenario("All manufacturers and firms", _ECONOMY),
        "manufacturers": Scenario(
            "All manufacturers, among process-oriented firms",
            with_background(_ECONOMY, _PROCESS, role="firm"),
        ),
        "firms": Scenario(
            "All firms, among process-oriented manufacturers",
            with_background(_ECONOMY, _PROCESS, role="manufacturer"),
        ),
        "small": Scenario("Everyone, at size factor 5", TechnologyUptake.of_size(5)),
        "large": Scenario("Everyone, at size factor 40", TechnologyUptake.of_size(40)),
        "low_price": Scenario("Everyone, at price 0.8", TechnologyUptake(price=0.8)),
        "high_price": Scenario("Everyone, at price 1.2", TechnologyUptake(price=1.2)),
    },
    experiments={
        "uptake": Target(f"{__name__}.paper:section", "uptake_[cfe]*", "papers"),
        "robustness": Target(f"{__name__}.robustness:section", "robustness"),
        "uptake-architecture": Target(
            f"{__name__}.future_work:architecture", "architecture_firms", "architecture"
        ),
        "uptake-learners": Target(
            f"{__name__}.future_work:other_learners", "uptake_learners", "future-work"
        ),
    },
)
