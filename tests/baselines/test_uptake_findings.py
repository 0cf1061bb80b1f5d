import runpy

import numpy as np
import pytest
import xarray as xr
from support import ROOT

from coadapt.baselines.uptake import findings as uptake

LABELS = [f"C{n}" for n in range(1, 9)] + [f"P{n}" for n in range(1, 7)]


@pytest.fixture(scope="module")
def results():
    return uptake.run_experiments()


def failing(results):
    return {finding.label for finding in uptake.findings(results) if not finding.met}


def test_every_finding_holds_on_the_reports_seeds(results):
    assert [finding.label for finding in uptake.findings(results)] == LABELS
    assert failing(results) == set()


@pytest.mark.parametrize(
    ("label", "name", "stand_in"),
    [
        ("C1", "process", "process/size=1"),
        ("C2", "process", "process/market_share_bound=0.01"),
        ("C3", "learning", "learning/size=1"),
        ("C4", "learning", "learning/epsilon_min=0"),
        ("C5", "learning", "learning/size=5"),
        ("C6", "learning/size=1", "learning"),
        ("C6", "process/size=5", "process/market_share_bound=0.01"),
        ("C7", "process/price=0.8", "process/price=1"),
        ("C7", "learning/price=1.2", "learning/price=0.8"),
        ("C8", "learning", "process"),
        ("P1", "process/market_share_bound=0.01", "process"),
        ("P1", "process/market_share_bound=0.25", "process"),
        ("P2", "learning/epsilon_min=0", "learning"),
        ("P3", "learning/alpha=0.7", "learning/size=1"),
        ("P4", "process/licence_fee+15%", "process"),
        ("P4", "process/markup+20%", "process/markup-20%"),
        ("P5", "process/criterion=cost", "process"),
        ("P6", "process", "process/market_share_bound=0.01"),
    ],
)
def test_a_finding_fails_on_the_wrong_runs(results, label, name, stand_in):
    assert label in failing(results | {name: results[stand_in]})


def test_a_lost_engineer_is_noticed(results):
    leaking = results["process"].copy(deep=True)
    leaking["engineers_idle"][7, 30] -= 1
    assert failing(results | {"process": leaking}) == {"P6"}


@pytest.mark.parametrize(
    ("economy", "expected"),
    [
        ({"network_exponent": 0}, {"C1", "C2", "C3", "C4", "C5", "C6"}),
        ({"integration_cost": 0}, {"C1", "C3"}),
        ({"n_engineers": 10_000}, {"C8"}),
    ],
)
def test_findings_fail_in_a_wrong_economy(economy, expected):
    table = uptake.experiments(**economy)
    few = {name: experiment._replace(runs=4) for name, experiment in table.items()}
    done = []
    assert expected <= failing(uptake.run_experiments(0, done.append, few))
    assert sum(done) == pytest.approx(4 * len(few))


def curves(**shares):
    """Two equal runs."""
    return xr.Dataset({k: (("seed", "round"), np.array([v, v], float)) for k, v in shares.items()})


def test_completion_is_the_round_from_which_99_percent_is_held():
    runs = curves(user_share=[0, 0, 0, 1, 0.98, 0.05, 0.995, 1])
    assert [measure.value for measure in uptake.CLAIMS["C1"].measure({"process": runs})] == [5, 6]


def test_the_zigzag_counts_only_falls_during_the_transition():
    users = [0.1, 0.2, 0.3, 0.5, 0.95]
    results = {
        "process": curves(user_share=users, vendor_share=[0.9, 0.5, 0.2, 0.6, 0]),
        "learning": curves(user_share=users, vendor_share=[0.5, 0.5, 0.45, 0.4, 0.4]),
    }
    assert uptake.CLAIMS["C2"].measure(results)[0].value == pytest.approx((30 + 0) / (5 + 5))


def test_the_calibration_prefers_the_shipped_constants_to_a_worse_economy():
    script = runpy.run_path(str(ROOT / "scripts/calibrate_uptake.py"))
    defaults = uptake.EXPERIMENTS["learning"].world.parameters
    shipped = {name: defaults[name] for name in script["CANDIDATES_V1"][0]}
    assert shipped in script["CANDIDATES_V1"]
    assert script["loss"](shipped, 0) < 2 < script["loss"](shipped | {"licence_fee": 13}, 0)
