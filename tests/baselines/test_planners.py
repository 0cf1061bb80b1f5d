"""The planners that ship, the search for their baselines, and their report."""

import numpy as np
import pytest
import xarray as xr
from support import refuses

import coadapt
from coadapt.baselines.planner import comparison, owner, subsidy, suite
from coadapt.baselines.planner.search import find_baselines
from coadapt.envs import ElFarol
from coadapt.evaluation.statistics import interquartile_mean
from coadapt.evaluation.suite import evaluation_seeds, select
from coadapt.policies import PlannerTimetable


class Leaving(coadapt.Policy):
    """Goes for four weeks whatever it costs. From then on, a loss keeps it home for good."""

    def reset(self, seats, streams):
        self._week = -1

    def act(self, observation):
        self._week += 1
        is_content = (observation["last_reward"] >= 0) & (observation["last_action"] > 0)
        return is_content | (self._week < 4)


def test_refinements_find_the_best_timetable_of_a_small_world():
    """A toll of 1 earns the planner 3. One of 2 earns it 5, and is a loss for the patrons."""
    bar = ElFarol(n_agents=2, capacity=2, max_cycles=8)
    world = coadapt.with_planner(bar, Leaving(), levers={"toll": [0, 1, 2]}, cost_of_funds=2)
    found = find_baselines(world, runs=1, refinements=4, fields=["mean_population_reward"])
    assert found[suite.CONSTANT].action == 1
    tolls = coadapt.simulate(world, found[suite.TIMETABLE])["toll_level"].values[0]
    assert tolls.tolist() == [2, 2, 2, 1, 1, 1, 1, 2]
    assert coadapt.simulate(world, found[suite.FEEDBACK])["mean_return"] >= 8 * 3


def test_the_search_imitates_a_planner_and_refuses_what_it_cannot_search():
    bar = ElFarol(n_agents=2, capacity=2, max_cycles=8)
    world = coadapt.with_planner(bar, Leaving(), levers={"toll": [0, 1, 2]}, cost_of_funds=2)
    best = PlannerTimetable(actions=(2, 1, 2), cuts=(3, 7))
    found = find_baselines(world, runs=1, refinements=0, fields="attendance", imitate=best)
    assert found[suite.TIMETABLE].parameters == best.parameters
    with refuses("Did you mean 'attendance'"):
        find_baselines(world, runs=1, fields=["attendence"])
    with refuses("with_planner"):
        find_baselines(bar)


def test_every_stored_baseline_fits_its_scenario():
    for name, (_, world, _) in suite.SCENARIOS.items():
        assert not any(one.incompatibility(world.seats) for one in suite.BASELINES[name].values())


def test_the_scenarios_are_played_only_when_named():
    assert not [name for name in select("ranked") if name.startswith("planner")]
    assert "planner/toll" in select("planner/ranked")
    with refuses("planner/subsidy: The actions of planner run from 0 to 4", "your own world"):
        coadapt.evaluate(PlannerTimetable(actions=[9, 0]))


def test_every_scenario_has_five_planners_in_under_150_kb():
    pytest.importorskip("torch")
    assert (suite.FOLDER / "pretrained.tar.xz").stat().st_size < 150_000
    for name, (_, world, _) in suite.SCENARIOS.items():
        assert not coadapt.pretrained("planner", name, training=4).incompatibility(world.seats)


def test_the_shipped_planner_clearly_beats_the_timetable_in_the_short_economy():
    pytest.importorskip("torch")
    planners = comparison.planners_of("subsidy_short")
    planners = {k: planners[k][:1] for k in (comparison.NONE, suite.TIMETABLE, comparison.TRAINED)}
    runs = comparison.played(suite.SCENARIOS["subsidy_short"].world, planners, 100, lambda _: None)
    assert comparison.times_the_timetable(runs).low > 1


def test_the_shipped_planner_scores_about_one_and_is_a_specialist():
    pytest.importorskip("torch")
    planner, (_, world, (timetable, gap)) = (
        coadapt.pretrained("planner", "toll"),
        suite.SCENARIOS["toll"],
    )
    result = coadapt.evaluate(planner, "planner/toll", runs=8, name="it")
    labels = {"it", "no intervention", "best constant", "feedback rule", "best open-loop"}
    assert set(result.runs["policy"]) == labels | {"coin flipper"}
    assert result.policy_facts["it"].trained_in == ["planner/toll"]
    own, floor = (coadapt.simulate(world, p, evaluation_seeds(300)) for p in (planner, timetable))
    lead = interquartile_mean((own["mean_return"] - floor["mean_return"]).values)
    assert lead / gap == pytest.approx(1, abs=0.05)


def test_the_ratio_to_the_timetable_by_hand():
    def runs(*rewards):
        return xr.Dataset(
            {"mean_reward": (("training", "seed", "round"), np.array(rewards)[..., None])}
        )

    gains = 1 + np.arange(8) / 10
    played = {comparison.NONE: runs(np.ones(8)), suite.TIMETABLE: runs(1 + gains)}
    played[comparison.TRAINED] = runs(1 + 2 * gains, 1 + 2 * gains)
    assert comparison.times_the_timetable(played) == pytest.approx((2, 2, 2))
    played[comparison.TRAINED] = runs(1 + gains, 1 + 3 * gains)
    assert comparison.times_the_timetable(played).low < 1  # the trainings disagree
    assert comparison.times_the_timetable(played | {suite.TIMETABLE: runs(1 - gains)}) is None


def test_the_reports_need_no_pytorch(monkeypatch):
    monkeypatch.setattr(comparison, "has_networks", lambda: False)
    monkeypatch.setattr(subsidy, "N_RUNS", 8)
    monkeypatch.setattr(subsidy, "ECONOMIES", {"subsidy_short": "Short"})
    monkeypatch.setattr(owner, "N_RUNS", {"notice": 8, "toll": 8})
    done = []
    economy, bar = (module.section(done.append) for module in (subsidy, owner))
    assert sum(done) == pytest.approx(2)
    assert "IPPO is left out" in economy.paragraphs[-1]
    tipped = economy.data["subsidy_runs"].groupby("planner")["tipped"].mean()
    assert tipped[suite.TIMETABLE] > tipped[comparison.NONE]
    notices = bar.data["owner_runs"].query("scenario == 'notice'")
    benefit = notices.groupby("planner")["societal_benefit"].mean()
    assert benefit[suite.CONSTANT] > 2 * benefit[comparison.NONE]
