"""A trained policy carries the record of its training, and pooling and ranking read it."""

import dataclasses
import json
import shutil

import pytest
from support import BAR, BUILT_IN, ROOT, refuses, seated

import coadapt
from coadapt.core.simulation import play
from coadapt.core.user_code import UserCode
from coadapt.evaluation.pooling import were_trained_in
from coadapt.jobs.identity import describe
from coadapt.policies import UCB, Bell, Fixed, StatelessQ
from coadapt.training import loop

QUICK = {"runs": 8, "exploitability": False}
NIGHTS = BUILT_IN["bar_nights"]


def trained(algorithm="UCB", steps=200, **keywords):
    return coadapt.train(BAR, algorithm, steps=steps, **keywords).policy


def text_of(result):
    return " ".join(" ".join(map(str, table.cells.values.flat)) for table in result.tables())


def test_the_record_says_how_it_was_trained_and_is_saved_with_it(tmp_path):
    first = trained(UCB(discount=0.9), seed=3, out=tmp_path / "first")
    record = coadapt.load_policy(tmp_path / "first").training_record
    assert record == first.training_record
    assert (record.algorithm, record.steps, record.seed) == ("UCB(discount=0.9)", 200, 3)
    assert (record.finished, record.worlds[0]["capacity"]) == (True, 12)
    coadapt.save_policy(trained(first, seed=4), tmp_path / "second")
    assert coadapt.load_policy(tmp_path / "second").training_record.start_from == record


def test_a_killed_trainings_folder_holds_its_latest_weights_and_says_it_is_unfinished(
    tmp_path, monkeypatch
):
    def killed(status):
        if status.progress >= 0.97:
            raise SystemError

    trained(steps=2000, out=tmp_path, callback=lambda status: False)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(SystemError):
        trained(steps=2000, out=tmp_path, callback=killed)
    assert repr(coadapt.load_policy(tmp_path)) == "UCB() after 96 rounds"
    said = text_of(coadapt.evaluate(tmp_path, BAR, **QUICK))
    assert "1,920 of 2,000 Its training is unfinished" in said


def test_a_kill_between_two_of_a_policys_files_leaves_one_whole_policy(tmp_path):
    for name, steps in {"old": 200, "new": 400}.items():
        coadapt.save_policy(trained(steps=steps), tmp_path / name)
    shutil.copy(tmp_path / "new/tables.npz", tmp_path / "old/tables.npz.new")
    assert repr(coadapt.load_policy(tmp_path / "old")) == "UCB() after 10 rounds"
    shutil.copy(tmp_path / "new/policy.json", tmp_path / "old")
    assert repr(coadapt.load_policy(tmp_path / "old")) == "UCB() after 20 rounds"


def test_the_command_pools_by_the_record(command):
    for name, steps, seed in [("short", 200, 0), ("long", 400, 1), ("long_too", 400, 2)]:
        trained("IPPO", steps, seed=seed, out=name)
    line = "evaluate short long long_too -s el_farol/small --runs 8 --no-exploitability"
    assert "one training of short," in command(line)[1]
    with open("results/evaluation/evaluation_runs.csv") as file:  # noqa: PTH123
        assert "long and 1 more,1," in file.read()
    code, said = command(f"{line} --name mine")
    assert (code, "200 in one and 400 in another" in said) == (2, True)


def test_benchmarks_with_other_settings_are_kept_apart_each_with_its_report(command, tmp_path):
    options = "-s bar_nights/fads --runs 8"
    for more in ("", "-p discount=0.5"):
        assert command(f"benchmark bar-nights UCB --trainings 1 {options} {more}")[0] == 0
    assert len(list(tmp_path.glob("results/benchmark/*/report.html"))) == 2
    both = " ".join(map(str, tmp_path.glob("results/benchmark/*/*/training_*")))
    assert "discount" in command(f"evaluate {both} {options} --name mine")[1].split("Error")[1]


def test_only_trainings_that_differ_in_their_seed_alone_are_pooled():
    def n_trainings(policies):
        return coadapt.evaluate(policies, BAR, name="it", **QUICK).n_trainings("it")

    one, two = trained("IPPO"), trained("IPPO", seed=1)
    elsewhere = coadapt.train(BAR.replace(capacity=3), steps=200, seed=1).policy
    for unlike, cause in [
        ([Fixed(action=0), Fixed(action=1)], "settings differ"),
        ([one, one.replace(sample=False)], "sample"),
        ([one, elsewhere], "capacity"),
        ([one, trained("IPPO", seed=1, start_from=one)], "start_from"),
        ([trained(), UCB()], "only one has a record"),
    ]:
        with refuses("differ only in their seed", cause):
            n_trainings(unlike)
    assert n_trainings([one] * 5) == n_trainings([UCB(), UCB()]) == 1
    assert n_trainings([one, two, one.replace()]) == 2
    assert n_trainings([trained(first, seed=7) for first in (one, two)]) == 2
    assert n_trainings([trained(trained(seed=seed), seed=7) for seed in range(2)]) == 2


LOG = []


class Logging(StatelessQ):
    def learn(self, *lesson):
        super().learn(*lesson)
        LOG.append(self.rounds)


def test_a_global_that_training_fills_keeps_no_trainings_apart_and_counts_as_no_edit(tmp_path):
    policies = [trained(Logging(), seed=seed) for seed in range(2)]
    coadapt.save_policy(policies[0], tmp_path)
    assert coadapt.evaluate(policies, BAR, name="it", **QUICK).n_trainings("it") == 2
    assert coadapt.load_policy(tmp_path, code=Logging).training_record.finished


def test_changed_worlds_under_the_ranked_names_have_no_overall_score():
    easy = coadapt.envs.BarNights(n_agents=12, max_cycles=10)
    ranked = {name: NIGHTS.scenarios_by_full_name[name] for name in NIGHTS.ranked}
    result = coadapt.evaluate(
        UCB(), {k: v._replace(world=easy) for k, v in ranked.items()}, **QUICK
    )
    with refuses("as it is registered"):
        result.overall("bar_nights")
    assert "Overall" not in repr(result)


def test_a_policy_that_was_trained_in_a_ranked_scenario_has_no_rank(tmp_path):
    name = NIGHTS.ranked[0]
    coadapt.train(NIGHTS.scenarios_by_full_name[name].world, "UCB", steps=2000, out=tmp_path)
    further = coadapt.train(NIGHTS.training_worlds[0], start_from=tmp_path, steps=2000).policy
    honest = coadapt.train(NIGHTS.training_worlds[0], "UCB", steps=2000).policy
    rivals = {"specialist": tmp_path, "its heir": further, "honest": honest}
    result = coadapt.evaluate(rivals, "bar_nights/ranked", **QUICK)
    for label in ("specialist", "its heir"):
        with refuses(name, "no rank"):
            result.rank("bar_nights", label)
    assert result.rank("bar_nights", "honest") >= 1
    assert text_of(result).count("none: a specialist") == 2


def test_a_policy_with_no_record_is_said_to_have_none():
    foreign = coadapt.from_torch(pytest.importorskip("torch").nn.Linear(22, 2))
    assert "no record" in text_of(coadapt.evaluate(foreign, BAR, **QUICK))
    assert "no record" not in text_of(coadapt.evaluate(UCB(), BAR, **QUICK))


class Habit(coadapt.Policy):
    _start = 0

    def reset(self, seats, streams):
        self._rounds = self._start

    def act(self, observation):
        return observation["last_action"] * 0 + (self._rounds > 30)

    def update(self, *lesson):
        self._rounds += 1

    def state_dict(self):
        return {"rounds": self._rounds}

    def load_state_dict(self, state):
        self._start = state["rounds"]


@pytest.mark.parametrize("cls", [Bell, Habit])
def test_a_policy_that_learned_by_hand_plays_as_its_copies_do(cls):
    episode, team, taught = seated(BAR, cls())
    for _ in play(episode, team, 200):
        pass
    rivals = {"taught": taught, "copy": taught.replace(), "new": cls()}
    returns = coadapt.evaluate(rivals, BAR, **QUICK).runs.groupby("policy")["return"].sum()
    assert returns["taught"] == returns["copy"] != returns["new"]


def test_a_dict_by_agent_is_one_line_up():
    bar = coadapt.envs.ElFarol(n_agents=4, capacity=2, max_cycles=50)
    line_up = {f"patron_{i}": Fixed(action=int(i < 2)) for i in range(4)}
    result = coadapt.evaluate(line_up, {"four": bar, "twenty": BAR}, name="all", **QUICK)
    assert result.estimate("four", "all").value == 25
    assert result.skipped == {("twenty", "all"): "It has no policy for patron_4."}
    all_but_one = {"patron": Fixed(action=0), "patron_3": Fixed(action=1)}
    assert coadapt.simulate(bar, all_but_one)["attendance"].max() == 1
    with refuses("Did you mean 'patron_3'"):
        coadapt.simulate(bar, {"patron": UCB(), "patron_33": UCB()})


def test_policies_of_the_last_release_pool_as_far_as_their_files_tell(tmp_path):
    data = ROOT / "tests/data/format_2"
    folders = sorted(data.glob("benchmark/UCB/training_*"))
    assert coadapt.evaluate(folders, BAR, name="it", **QUICK).n_trainings("it") == 2
    with refuses("steps"):
        coadapt.evaluate([data / "trainings/IPPO", data / "trainings/unbroken/IPPO"], BAR)
    assert "unfinished" in text_of(coadapt.evaluate(data / "trainings/IPPO", BAR, **QUICK))
    assert "no record" in text_of(coadapt.evaluate(data / "policies/UCB", BAR, **QUICK))


def test_a_saved_policy_cannot_name_code_as_its_algorithm(tmp_path):
    coadapt.save_policy(trained("IPPO"), tmp_path)
    (tmp_path / "mine.py").write_text("raise SystemError")
    manifest = json.loads((tmp_path / "policy.json").read_text())
    manifest["parameters"]["algorithm"] = f"{tmp_path}/mine.py:Mine"
    (tmp_path / "policy.json").write_text(json.dumps(manifest))
    with refuses("not built in"):
        trained(tmp_path)


def test_a_specialist_is_known_behind_a_wrapper_or_a_further_background():
    world = NIGHTS.scenarios_by_full_name[NIGHTS.ranked[0]].world
    for near in (coadapt.WorldWrapper(world), coadapt.with_background(world, Fixed(), 1)):
        record = coadapt.train(near, "UCB", steps=100).policy.training_record
        assert were_trained_in([record], world)


@pytest.mark.parametrize("entry", BUILT_IN.values(), ids=BUILT_IN)
def test_the_training_worlds_make_no_specialist(entry):
    worlds = describe(entry.training_worlds, UserCode(), "the worlds")
    record = dataclasses.replace(trained().training_record, worlds=worlds)
    assert not any(
        were_trained_in([record], one.world) for one in entry.scenarios.values() if one.anchors
    )


def test_a_record_lasts_only_as_long_as_it_is_true():
    policy = trained("IPPO")
    assert (
        policy.replace(sample=False).replace(sample=True).training_record == policy.training_record
    )
    policy.load_state_dict(trained("IPPO", seed=1).state_dict())
    assert policy.training_record is None


def test_a_line_up_by_agent_is_seated_at_random_in_an_empirical_game():
    bar = coadapt.envs.ElFarol(n_agents=4, capacity=4, max_cycles=4)
    line_up = {"patron": Fixed(action=0), "patron_0": Fixed(action=1)}
    with refuses("no such agent"):
        coadapt.evaluate({"patron": UCB(), "patron_9": UCB()}, bar)
    game = coadapt.empirical_game(
        bar, {"one goes": line_up, "home": Fixed(action=0)}, steps=3, runs=200
    )
    assert game.returns[:, 0].mean(-1) == pytest.approx(1, abs=0.4)
