"""The ranked scenarios, their anchors and the leaderboard that ships."""

import dataclasses
import functools
import importlib.util
import json

import numpy as np
import pytest
from support import BUILT_IN, ROOT

import coadapt
from coadapt.baselines.ranking import ANCHORS
from coadapt.core.simulation import simulate
from coadapt.evaluation import leaderboard, reference_runs
from coadapt.evaluation.plays import play_scenario
from coadapt.evaluation.statistics import interquartile_mean, paired_interval
from coadapt.evaluation.suite import SUITE_VERSION, contests_of, evaluation_seeds
from coadapt.policies import UCB, Fixed, Switch, Threshold, Timetable
from coadapt.policies.catalogue import POLICIES

every_entry = pytest.mark.parametrize("entry", BUILT_IN.values(), ids=BUILT_IN)


def ranked(entry):
    return [entry.scenarios_by_full_name[name] for name in entry.ranked]


def scores(entry, policy, runs=30):
    """In each ranked scenario, without playing the baselines."""
    found = []
    for _, world, (open_loop, gap) in ranked(entry):
        ours, zero = (
            simulate(world, p, evaluation_seeds(runs))["mean_return"] for p in (policy, open_loop)
        )
        found.append(interquartile_mean((ours - zero).values) / gap)
    return found


@every_entry
def test_six_or_more_scenarios_are_held_out_and_have_a_clear_gap(entry):
    anchors = json.loads(entry.leaderboard.with_name(ANCHORS).read_text())["ranked"]
    assert len(anchors) == len(entry.ranked) >= 6
    assert all(found["gap"] >= 10 * found["standard_error"] > 0 for found in anchors.values())
    assert all(scenario.anchors.open_loop.open_loop for scenario in ranked(entry))


@every_entry
def test_four_or_more_validation_scenarios_have_anchors_and_no_world_is_in_two_sets(entry):
    validation = list(entry.validation.values())
    assert len(validation) >= 4
    assert all(one.anchors.open_loop.open_loop and one.anchors.gap > 0 for one in validation)
    worlds = [*entry.training_worlds, *(one.world for one in validation + ranked(entry))]
    assert len({repr(world) for world in worlds}) == len(worlds)


@every_entry
def test_the_leaderboard_is_of_this_suite_and_has_every_policy_that_can_play(entry):
    board, rows = json.loads(entry.leaderboard.read_text()), leaderboard.rows_of(entry)
    assert (board["suite_version"], board["scenarios"]) == (SUITE_VERSION, entry.ranked)
    for name, cls in POLICIES.items():
        if not any(cls().incompatibility(scenario.world.seats) for scenario in ranked(entry)):
            assert any(row.startswith(name) for row in rows), name
    for name in ("IPPO", "IPPO, 2M", "MAPPO", "PQN", "PPO", "A2C", "DQN"):
        assert np.shape(rows[name]["scores"]) == (5, len(entry.ranked))
    for row in rows.values():
        assert row["overall"][0] == pytest.approx(np.mean(row["scores"]), abs=0.001)


def assert_as_listed(entry, name, found, training=0):
    """Another processor's rounding gives other episodes, so only their distribution is the same."""
    listed = leaderboard.rows_of(entry)[name]["scores"][training]
    assert np.mean(found) == pytest.approx(np.mean(listed), abs=0.05)
    assert found == pytest.approx(listed, abs=0.2)


@every_entry
def test_a_rerun_of_a_built_in_policy_gives_its_listed_scores(entry):
    assert_as_listed(entry, "UCB", scores(entry, UCB()))


@pytest.mark.parametrize(("name", "algorithm"), [("IPPO, 2M", "IPPO"), ("UCB, trained", UCB())])
def test_a_rerun_of_a_training_gives_its_listed_scores(name, algorithm):
    entry = BUILT_IN["bar_nights"]
    steps = leaderboard.rows_of(entry)[name]["steps"]
    result = coadapt.benchmark(algorithm, entry.name, trainings=1, name=name, steps=steps)
    assert_as_listed(entry, name, interquartile_mean(result.values(entry.ranked, name, "score"))[0])


@pytest.mark.parametrize("world", ["el_farol", "technology_uptake", "bar_nights"])
def test_the_shipped_learner_clearly_beats_every_rule(world):
    (board,) = leaderboard.boards_for(contests_of([BUILT_IN[world]])).values()
    rules = [name for name, row in board.rows.items() if row["kind"] == "rule"]
    assert type(BUILT_IN[world].best_rule).__name__ in rules
    for rule in rules:
        assert paired_interval(board.runs["IPPO"]["score"], board.runs[rule]["score"]).low > 0


@every_entry
def test_every_entry_is_decentralised_and_none_passes_a_specialist_by_a_tenth(entry):
    rows = leaderboard.rows_of(entry).values()
    assert {row["track"] for row in rows} == {"decentralised"}
    assert max(np.max(row["scores"]) for row in rows) <= 1.1


def script(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / f"benchmarks/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_best_memoryless_rule_that_was_found_stays_below_six_tenths_in_the_economy():
    search, entry = script("memoryless"), BUILT_IN["technology_uptake"]
    found = json.loads(search.FOUND.read_text())
    best = np.mean(scores(entry, search.Memoryless(**found["parameters"])))
    assert best == pytest.approx(found["overall"], abs=0.02)
    assert np.mean(scores(entry, Threshold())) < best <= 0.6


def test_in_the_critical_mass_scenario_neither_constant_nor_myopia_tips_the_economy():
    _, world, (_, gap) = BUILT_IN["technology_uptake"].scenarios["critical_mass"]
    never, always, myopic = (
        simulate(world, policy, range(30))["mean_return"].values
        for policy in (Fixed(action=0), Fixed(action=1), Threshold())
    )
    assert always.mean() < never.mean()
    assert interquartile_mean(myopic - never) < 0.1 * gap


@every_entry
def test_no_open_loop_policy_scores_above_three_tenths(entry):
    module = script("open_loop")
    listed, probes = json.loads(entry.leaderboard.read_text())["open_loop_probes"], module.probes()
    assert list(listed) == list(probes)
    best = max(listed, key=lambda name: np.mean(listed[name]))
    assert np.mean(listed[best]) < 0.3
    for policy in (probes[best], Switch(round=61), Timetable(share=0.37)):
        assert np.mean(scores(entry, policy, runs=8)) < 0.3


WITH_STORED_RUNS = contests_of(entry for entry in BUILT_IN.values() if entry.reference_runs)


@pytest.mark.parametrize("name", WITH_STORED_RUNS)
def test_the_stored_runs_of_the_reference_are_those_of_playing(name):
    """Two scenarios are played in full, and one episode of each other."""
    contest, in_full = WITH_STORED_RUNS[name], name.endswith("/small")
    kept = reference_runs._read(contest.entry.reference_runs)[name]
    seeds, deviates = evaluation_seeds(30)[: 30 if in_full else 1], in_full
    measured, rewards, _ = play_scenario(contest, contest.reference, seeds, deviates)
    assert kept["measured"].keys() - {"exploitability", "deviator"} == contest.metrics.keys()
    assert ("deviator" in kept["measured"]) == contest.world.seats.is_everyone
    assert measured.pop("deviator", None) == (kept["measured"]["deviator"] if in_full else None)
    for metric, values in measured.items():
        np.testing.assert_allclose(kept["measured"][metric][: len(seeds)], values, 1e-6, 1e-6)
    np.testing.assert_allclose(kept["rewards"][: len(seeds)], rewards, 1e-6, 1e-6)


def test_stored_runs_serve_only_where_playing_would_give_them():
    contest, seeds = WITH_STORED_RUNS["el_farol/small"], evaluation_seeds(30)
    stored = functools.partial(reference_runs.stored, "el_farol/small")
    assert "exploitability" in stored(contest, seeds, True).measured
    assert "exploitability" not in stored(contest, seeds, False).measured
    assert not stored(contest, evaluation_seeds(31), True)
    entry, elsewhere = contest.entry, contest._replace(world=contest.world.replace())
    changed = dataclasses.replace(entry, reference=entry.reference.replace(memory=9))
    assert not stored(contest.of(contest, changed), seeds, True)
    assert not stored(contest.of(elsewhere, entry), seeds, True)


def test_a_subclass_of_a_world_never_gets_its_parents_stored_runs():
    class Shorter(coadapt.envs.ElFarol):
        max_cycles: int = 21

    result = coadapt.evaluate(Timetable(), Shorter, exploitability=False)
    assert result.curves["el_farol/everyone", "paper baseline"].shape == (1, 30, 21)
