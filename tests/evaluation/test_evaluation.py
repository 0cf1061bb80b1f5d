import csv
import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import Learned, refuses

import coadapt
from coadapt.baselines.el_farol import metrics
from coadapt.baselines.scenarios import SCENARIOS
from coadapt.baselines.uptake.metrics import time_to_adoption
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.evaluation.statistics import mean_interval
from coadapt.evaluation.suite import COIN, FIRST_EVALUATION_SEED, OPEN_LOOP
from coadapt.policies import (
    CoinFlip,
    Fixed,
    GeneticAR,
    ProcessOriented,
    Rota,
    StatelessQ,
    Switch,
    Timetable,
)
from coadapt.registry import find_world
from coadapt.reports.latex import as_latex
from coadapt.reports.section import Table

SMALL, PAPER = "el_farol/small", "paper baseline"


SUITE = [name for name in SCENARIOS if not re.search("^bar_nights|^planner|/validation/", name)]


def test_el_farol_metrics_by_hand():
    bar = ElFarol(n_agents=3, capacity=2)
    actions = np.array([[[1, 1, 1], [1, 1, 0], [1, 0, 0]]])
    runs = xr.Dataset(
        {
            "effective_action": (("seed", "round", "participant"), actions),
            "attendance": (("seed", "round"), [[3, 2, 1]]),
            "capacity": (("seed", "round"), [[2, 2, 9]]),
            "societal_benefit": (("seed", "round"), [[0, 2, 1]]),
        }
    )
    assert metrics.societal_benefit(runs, bar) == [1]
    assert metrics.volatility(runs, bar) == [1]
    assert metrics.fairness(runs, bar) == [3**2 / (3 * (2**2 + 1))]
    assert metrics.efficiency(runs, bar) == [3 / (2 + 2 + 3)]


def test_the_metrics_of_bar_nights_by_hand():
    nights = BarNights(n_agents=3, n_nights=2, capacity=1, max_cycles=1)
    result = coadapt.evaluate({"split": Timetable(share=0.3), "one": Fixed()}, nights, runs=8)
    (name,), alone, paired = result.contests, np.exp(-1), np.exp(-2)
    assert result.estimate(name, "split", "efficiency").value == pytest.approx(1)
    assert result.estimate(name, "one", "efficiency").value == pytest.approx(
        3 * np.exp(-3) / (alone + 2 * paired)
    )
    assert result.estimate(name, "split", "fairness").value == pytest.approx(
        (alone + 2 * paired) ** 2 / (3 * (alone**2 + 2 * paired**2))
    )


def test_an_economy_without_friction_is_efficient_at_any_drawn_price():
    smooth = TechnologyUptake.of_size(2, max_cycles=20, integration_cost=0, n_engineers=10_000)
    drawn = coadapt.with_draws(
        smooth, schedule={coadapt.Integers(1, 19): {"price": coadapt.Uniform(1, 2)}}
    )
    result = coadapt.evaluate(Fixed(), {"drawn": drawn}, runs=8, exploitability=False)
    efficiency = result.runs.set_index("policy")["efficiency"]
    assert efficiency["always software"].tolist() == pytest.approx([1] * 8)
    assert (efficiency["always consultancy"] < 0.9).all()


def test_time_to_adoption_is_the_length_of_a_run_that_never_adopts():
    runs = xr.Dataset({"user_share": (("seed", "round"), [[0, 0.9, 0.5], [0.1, 0.2, 0.89]])})
    assert time_to_adoption(runs, None).tolist() == [1, 3]


def test_the_whole_suite_runs_with_the_baselines_in_the_same_seats_and_seeds(tmp_path):
    amounts = []
    result = coadapt.evaluate(StatelessQ(), runs=8, exploitability=False, progress=amounts.append)
    assert list(result.runs["scenario"].unique()) == SUITE
    assert set(result.runs["seed"]) == set(range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + 8))
    assert sum(amounts) == pytest.approx(1)
    for name in SUITE:
        assert result.has(name, PAPER)
        assert result.has(name, "StatelessQ()", "score") == bool(SCENARIOS[name].anchors)
    for world in ("el_farol", "uptake"):
        assert result.overall(world, OPEN_LOOP) == (0, 0, 0)
        scores = [result.estimate(name, "StatelessQ()", "score") for name in result.ranked(world)]
        assert result.overall(world).value == pytest.approx(np.mean([s.value for s in scores]))
    said = " ".join(repr(result).split())
    assert "uptake/firms" in said
    assert f"{result.rank('uptake')} of " in said
    assert "leaves out the variation between trainings" in said
    with refuses("not ranked"):
        result.estimate("el_farol/everyone", PAPER, "score")


@pytest.mark.parametrize(
    ("policy", "scenario"),
    [(GeneticAR(), "el_farol/half_and_half"), (ProcessOriented(), "uptake/firms")],
)
def test_a_policy_compared_with_itself_shows_no_difference(policy, scenario):
    result = coadapt.evaluate({"same": policy}, scenario, runs=8)
    assert (result.summary.xs("same", level="policy").filter(like="difference") == 0).all(axis=None)


def test_a_coin_flipper_cannot_fake_the_metrics():
    result = coadapt.evaluate({"rota": Rota(), "home": Fixed(action=0)}, SMALL, runs=8)
    assert result.estimate(SMALL, "rota", "efficiency") == (1, 1, 1)
    assert result.estimate(SMALL, "rota", "exploitability").low > 150
    assert result.estimate(SMALL, "home", "exploitability") == (500, 500, 500)
    assert result.exploitability.loc[(SMALL, "home"), "deviator"] == "Fixed(action=1) as any patron"
    assert result.estimate(SMALL, "home", "fairness") == (0, 0, 0)
    assert result.estimate(SMALL, COIN, "efficiency").high < 0.7
    assert {"efficiency", "fairness", "exploitability"} <= set(result.tables()[0].cells)


class ReadsAttendance:
    def act(self, observation):
        return observation["attendance"][0] > 0.6


class ReadsRules:
    def reset(self, seat, rng):
        self.price = seat.rules["price"]

    def act(self, observation):
        return 0


@pytest.mark.parametrize(
    ("policy", "played"),
    [
        (Rota(), SMALL),
        ("process-oriented", "uptake/small"),
        (ReadsAttendance, SMALL),
        (ReadsRules, "uptake/small"),
    ],
)
def test_a_policy_that_suits_one_world_is_scored_on_that_one(policy, played):
    result = coadapt.evaluate(policy, [SMALL, "uptake/small"], runs=8)
    assert set(result.runs["scenario"]) == {played}
    assert len(result.skipped) == 1
    assert "Skipped" in repr(result)


def test_bad_requests_are_explained():
    class Misspelt:
        def act(self, observation):
            return observation["atendance"][0] > 0.6

    with refuses("Did you mean 'attendance'"):
        coadapt.evaluate({"good": Rota(), "misspelt": Misspelt}, SMALL)
    with refuses("No scenario", "el_farol"):
        coadapt.evaluate(Rota(), "uptake")
    with refuses("dict"):
        coadapt.evaluate([Rota(), CoinFlip()])
    with refuses("ReadsAttendance", "ReadsRules"):
        coadapt.evaluate([ReadsAttendance, ReadsRules])
    with refuses("'el_farol/everyone'"):
        coadapt.evaluate(CoinFlip(), "el_farol/everybody")
    with refuses("runs"):
        coadapt.evaluate(CoinFlip(), runs=7)
    with refuses("baseline"):
        coadapt.evaluate({PAPER: CoinFlip()})
    with refuses("'StatelessQ'"):
        coadapt.evaluate("statless")


def test_the_files_keep_a_users_name_as_text(tmp_path):
    name = '=HYPERLINK("x") <script>alert(1)</script> [/red] $\\bad{$'
    result = coadapt.evaluate(
        {name: CoinFlip(probability=0.3)}, [SMALL, "el_farol/one_among_ga"], runs=8
    )
    coadapt.evaluate(CoinFlip(), "uptake/small", runs=8).write(tmp_path)
    stale = tmp_path / "learning_curves_technology_uptake.png"
    assert stale.exists()
    page = result.write(tmp_path).read_text()
    assert not stale.exists()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert 'src="data:image/png' in page
    assert "[/red]" in repr(result)
    for file in ("evaluation_runs.csv", "evaluation_summary.csv"):
        with (tmp_path / file).open() as rows:
            assert next(csv.DictReader(rows))["policy"] == "'" + name

    latex = (tmp_path / "tables.tex").read_text()
    assert r'=HYPERLINK("x") \textless{}script' in latex
    assert r"\$\textbackslash{}bad\{\$" in latex


def test_training_never_meets_an_evaluation_seed():
    met = []

    class Spy(coadapt.policies.UCB):
        def reset(self, seats, streams):
            met.extend(streams._seeds)
            super().reset(seats, streams)

    for seed in (0, FIRST_EVALUATION_SEED):
        coadapt.train(ElFarol(max_cycles=1), Spy(), steps=100, seed=seed)
    assert len(met) == 2
    assert min(met) > FIRST_EVALUATION_SEED + 1000


def test_a_dict_by_role_is_one_line_up_as_in_simulate():
    line_up = {"manufacturer": Fixed(action=1), "firm": StatelessQ()}
    seeds = range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + 8)
    expected = coadapt.simulate(SCENARIOS["uptake/small"].world, line_up, seeds)["mean_return"]
    alone = coadapt.evaluate(line_up, ["uptake/small", SMALL], runs=8)
    assert len(alone.candidates) == 1
    assert list(alone.skipped.values()) == ["It has no policy for the role 'patron'."]
    among = coadapt.evaluate({"team": line_up, "coin": CoinFlip()}, "uptake/small", runs=8)
    for result in (alone, among):
        returns = result.runs.set_index("policy").loc[result.candidates[0], "return"]
        assert returns.tolist() == expected.values.tolist()
    for keys in (["manufacturer", "mine"], ["manufacturers", "firms"]):
        with refuses("roles"):
            coadapt.evaluate(dict.fromkeys(keys, CoinFlip()), "uptake/small")


def test_a_world_or_a_scenario_of_ones_own_is_evaluated(tmp_path):
    crowd = coadapt.with_background(ElFarol(n_agents=9, capacity=4, max_cycles=7), Fixed(), 4)
    own = [coadapt.Scenario("Among regulars", crowd), ElFarol.minority_game(5, max_cycles=7)]
    result = coadapt.evaluate({"home": Fixed(action=0), "out": Fixed()}, own, runs=8)
    assert result.estimate("el_farol/Among regulars", "out", "return") == (-7, -7, -7)
    minority = result.runs[result.runs["scenario"].str.contains("ElFarol")]
    assert minority["score"].isna().all()
    assert set(minority.set_index("policy").loc["home", "exploitability"]) == {2 * 7}
    assert result.write(tmp_path).exists()


def test_a_policy_for_a_world_outside_the_suite_is_scored_there():
    result = coadapt.evaluate(Fixed(action=6), runs=8, exploitability=False)
    assert {name.partition("/")[0] for name in result.runs["scenario"]} == {"bar_nights"}


BAR = ElFarol(n_agents=10, capacity=4, max_cycles=20)


class Hall(ElFarol):
    """A bar under another name, so that it has no ranked scenarios of its own."""

    @property
    def seats(self):
        return dataclasses.replace(super().seats.game, name="hall").all_seats()


class OnlyInPublic(Fixed):
    def incompatibility(self, seats):
        return None if seats.game.layout.is_shared("attendance") else "it needs public attendance"


def test_scores_trainings_and_comparisons_by_hand():
    going = [Learned(Switch(round=weeks)) for weeks in (0, 4, 8)]
    alone = coadapt.with_background(Hall(max_cycles=20), Fixed(action=0), focal=1)
    own = {
        f"gap of {gap}": coadapt.Scenario("", alone, coadapt.Anchors(Fixed(action=0), gap))
        for gap in (20, 40)
    }
    result = coadapt.evaluate({"three": going, "one": Switch(round=6)}, own, runs=8)
    assert result.runs.groupby("policy")["training"].nunique()[["three", "one"]].tolist() == [3, 1]
    assert result.estimate("gap of 40", "three", "score").value == pytest.approx(16 / 40)
    by_training = [(weeks / 20 + weeks / 40) / 2 for weeks in (20, 16, 12)]
    assert result.overall("hall", "three") == pytest.approx(mean_interval(by_training))
    lead, chance = result.compare("hall", "three", "one")
    assert (lead.value, lead.sign, chance.value) == pytest.approx((0.075, 0, 2 / 3))
    assert result.compare("gap of 20", "one", "three").difference.value == pytest.approx(-2)
    assert "With one training of one," in " ".join(repr(result).split())
    with refuses("no leaderboard"):
        result.rank("hall", "one")
    with refuses("whose"):
        result.overall("hall")
    private = Hall(information="own_experience")
    skipped = own | {"private": coadapt.Scenario("", private, coadapt.Anchors(Fixed(), 1))}
    with refuses("private was not played"):
        coadapt.evaluate(OnlyInPublic(), skipped, runs=8).overall("hall")


def test_an_overall_score_needs_every_ranked_scenario_itself():
    result = coadapt.evaluate(CoinFlip(), "bar_nights/fads", runs=8)
    with refuses("bar_nights/ranked", "was not played"):
        result.overall("bar_nights")
    easy = SCENARIOS["bar_nights/small_town"]._replace(anchors=coadapt.Anchors(Fixed(), 1e-3))
    fakes = dict.fromkeys(find_world("bar_nights").ranked, easy)
    with refuses("was not played"):
        coadapt.evaluate(CoinFlip(), fakes, runs=8).overall("bar_nights")


def test_marl_eval_gets_trainings_as_runs_in_blocks_that_it_can_load(tmp_path):
    rivals = {
        "a, b": [Learned(CoinFlip(probability=p)) for p in (0, 1)],
        "A; B": Fixed(),
        "Minority": "MinorityStrategies",
    }
    private = BAR.replace(information="own_experience")
    bars = {"one": BAR, "ONE": BAR.replace(max_cycles=3), "private": private}
    result = coadapt.evaluate(rivals, bars, runs=8, exploitability=False)
    assert list(result.skipped) == [("private", "Minority")]
    result.write(tmp_path)
    data = json.loads((tmp_path / "marl_eval.json").read_text())
    assert {name: len(tasks) for name, tasks in data.items()} == {"el_farol": 2, "el_farol_2": 1}
    for tasks in data.values():
        assert len({name.lower() for name in tasks}) == len(tasks)
        (names,) = {tuple(algorithms) for algorithms in tasks.values()}
        assert len({name.lower() for name in names}) == len(names)
        assert "," not in "".join(names)
        for runs in (runs for algorithms in tasks.values() for runs in algorithms.values()):
            assert list(runs) == ["run_1", "run_2"]
            for run in runs.values():
                assert list(run) == [*(f"step_{k}" for k in range(1, 11)), "absolute_metrics"]
                assert ["step_count", *run["absolute_metrics"]] == list(run["step_1"])
    home, out = data["el_farol"]["one"]["a; b"].values()
    assert home["absolute_metrics"]["return"] == [0] * 8
    assert out["step_5"] == {"step_count": 10, "mean_reward": [-1] * 8, "return": [-10] * 8}


def test_many_runs_are_measured_in_parts_with_the_same_result(monkeypatch):
    economy = TechnologyUptake.of_size(1, max_cycles=10)
    whole = coadapt.evaluate(StatelessQ(), economy, runs=8)
    monkeypatch.setattr("coadapt.evaluation.plays._CELLS_AT_ONCE", 400)
    assert coadapt.evaluate(StatelessQ(), economy, runs=8).runs.equals(whole.runs)


def test_a_long_latex_table_is_split_and_each_part_names_its_group():
    cells = pd.DataFrame({"scenario": ["first"] + [""] * 49, "value": range(50)})
    one, two = as_latex([Table("Long", cells)]).split(r"\begin{table}")[1:]
    assert (one.count(r"\\"), two.count(r"\\")) == (26, 26)
    assert "Long, continued" in two
    assert r"first & 25 \\" in two


def test_a_deviators_loss_is_no_credit_and_less_exploitability_is_better():
    rivals = {"crowd": Fixed(action=1), "turns": coadapt.policies.Timetable()}
    result = coadapt.evaluate(rivals, {"bar": BAR}, runs=8)
    lead, chance = result.compare("bar", "crowd", "turns", "exploitability")
    assert (lead, chance.value) == ((20, 20, 20), 0)  # staying home spares it 20 crowded weeks
    assert result.exploitability.loc[("bar", "turns"), "deviator"] == "none"
