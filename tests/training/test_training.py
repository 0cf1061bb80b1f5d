"""`train`, with every kind of trainer."""

import random
from typing import Any

import numpy as np
import pytest
import torch
from support import BAR, ECONOMY, NIGHTS, assert_same_play, assert_same_state, refuses

import coadapt
from coadapt import with_background
from coadapt.envs import ElFarol
from coadapt.policies import CoinFlip, Fixed, GeneticAR, StatelessQ, TabularQ
from coadapt.training import log

NEURAL = ["IPPO", "MAPPO", "PPO", "A2C", "DQN"]
THREE = with_background(BAR, CoinFlip(), focal=3)


def quick(world, algorithm, **keywords):
    settings = {"learning_starts": 100} if algorithm == "DQN" else {}
    return coadapt.train(
        world, algorithm, **{"steps": 3000, "n_worlds": 2, "settings": settings} | keywords
    )


@pytest.mark.parametrize("algorithm", NEURAL)
@pytest.mark.parametrize(
    ("world", "networks", "count"),
    [(NIGHTS, "shared", 1), (THREE, "agent", 3), (ECONOMY, "shared", 1), (ECONOMY, "role", 2)],
)
def test_every_network_trains_saves_loads_and_trains_on(
    algorithm, world, networks, count, tmp_path
):
    trained = quick(world, algorithm, networks=networks, steps=1500).policy
    assert repr(trained).startswith(f"{algorithm}({count} trained network")
    coadapt.save_policy(trained, tmp_path)
    assert_same_play(world, trained, coadapt.load_policy(tmp_path))
    slow = {"learning_rate": 1e-9} | ({"learning_starts": 100} if algorithm == "DQN" else {})
    further = coadapt.train(world, tmp_path, steps=1500, n_worlds=2, seed=5, settings=slow).policy
    assert_same_play(world, trained, further)


@pytest.mark.parametrize("algorithm", NEURAL)
def test_a_seed_repeats_a_training_and_leaves_the_global_generators_alone(algorithm):
    def draws():
        return random.random(), np.random.random(), torch.rand(1)  # noqa: NPY002

    def seed_all():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002

    seed_all()
    expected = draws()
    seed_all()
    first, again, other = (
        quick(ECONOMY, algorithm, networks="role", seed=s).curve for s in (0, 0, 1)
    )
    assert draws() == expected
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("algorithm", NEURAL)
@pytest.mark.parametrize("best", [0, 1])
def test_each_algorithm_finds_a_dominant_action(algorithm, best):
    bar = BAR.replace(n_agents=2, capacity=2 * best)
    policy = coadapt.train(bar, algorithm, networks="agent", steps=30_000, n_worlds=16).policy
    attendance = coadapt.simulate(bar, policy, range(5))["attendance"].mean()
    assert attendance == pytest.approx(2 * best, abs=0.2)


@pytest.mark.parametrize("algorithm", ["IPPO", "PPO"])
def test_one_patron_among_ga_agents_beats_the_simple_policies(algorithm):
    bar = with_background(ElFarol(), GeneticAR(), 99)
    trained = coadapt.train(bar, algorithm, steps=40_000, n_worlds=8).policy
    ours, *others = (
        coadapt.simulate(bar, policy, range(1000, 1012))["focal_return"]
        for policy in (trained, CoinFlip(), Fixed(action=0), Fixed(action=1))
    )
    assert all((ours > other).mean() > 0.9 for other in others)


def test_a_single_update_of_sb3s_ppo_learns():
    alone = BAR.replace(n_agents=1)
    trained = coadapt.train(alone, "PPO", steps=2048, n_worlds=1, settings={"n_steps": 2048}).policy
    assert coadapt.simulate(alone, trained, range(200))["attendance"].mean() > 0.55


def test_dqn_seats_explore_independently_in_training():
    always = {"exploration_initial_eps": 0.5, "exploration_final_eps": 0.5, "learning_starts": 0}
    curve = coadapt.train(BAR, "DQN", steps=4000, n_worlds=1, settings=always).curve
    # With one coin for all, half the weeks would have every patron greedy, and most of those alike.
    assert curve["mean_reward"].isin([0, -1]).mean() < 0.05


class Recorder(coadapt.Trainer):
    """Always goes, and notes what it is shown."""

    seen = []  # noqa: RUF012

    def start(self, setup):
        self.setup = setup
        self.seen.clear()

    def warm_start(self, policy):
        pass

    def reset(self, seats, streams):
        self.seen.append(("reset", len(seats), streams._seeds))

    def act(self, observation):
        return np.ones(observation.shape)

    def update(self, transition):
        self.seen.append((transition, self.setup.state()))
        return {"patron/loss": transition.progress} if transition.truncated else None

    def policy(self):
        return Fixed()


def test_a_trainer_sees_rounds_ends_of_episodes_and_the_state():
    bar, statuses = ElFarol(n_agents=3, capacity=3, max_cycles=2, history=1), []
    training = coadapt.train(bar, Recorder(), steps=30, n_worlds=2, callback=statuses.append)
    assert [len(entry) == 3 for entry in Recorder.seen] == [1, 0, 0, 1, 0, 0, 1, 0]
    rounds = [entry for entry in Recorder.seen if len(entry) == 2]
    assert [t.truncated for t, _ in rounds] == [s.truncated for s in statuses] == [0, 1, 0, 1, 0]
    assert [t.progress for t, _ in rounds] == [0.2, 0.4, 0.6, 0.8, 1]
    assert rounds[1][1].tolist() == [[1, 1, 1, 1, 1]] * 2
    assert rounds[1][0].next_observation["last_action"].all()
    assert not rounds[2][0].observation["last_action"].any()
    assert statuses[1].losses == {"patron/loss": 0.4}
    assert training.curve.iloc[-1].to_dict() == {
        "steps": 30, "mean_reward": 1, "attendance": 3, "societal_benefit": 3, "capacity": 3
    }  # fmt: skip
    assert training.policy.trained_on.game == "el_farol"


def test_trainings_with_neighbouring_seeds_share_no_world():
    worlds = []
    for seed in (0, 1):
        coadapt.train(BAR, Recorder(), steps=1, n_worlds=16, seed=seed)
        worlds += Recorder.seen[0][2]
    assert len(set(worlds)) == 32


@pytest.mark.parametrize("algorithm", ["IPPO", "PPO"])
def test_trainings_with_neighbouring_seeds_share_no_network(algorithm):
    frozen = {"learning_rate": 1e-9}
    pair = with_background(BAR, Fixed(action=0), focal=2)
    trained = [
        quick(pair, algorithm, networks="agent", seed=s, settings=frozen).policy for s in (0, 1)
    ]
    weights = [policy.state_dict() for policy in trained]
    if algorithm == "IPPO":
        firsts = np.concatenate([state["actors"][:, 0] for state in weights])
    else:
        firsts = [next(m.module.parameters())[0, 0].item() for p in trained for m in p.members]
    assert np.diff(np.sort(firsts)).min() > 1e-5


def test_worlds_of_one_shape_share_the_replicates_and_others_take_turns():
    roomy, tight = (BAR.replace(capacity=c, max_cycles=2) for c in (20, 0))
    worlds = [roomy, with_background(roomy, Fixed(), 15), tight]
    coadapt.train(worlds, Recorder(), steps=400, n_worlds=4)
    assert [entry[1] for entry in Recorder.seen if len(entry) == 3] == [20, 5, 20, 20]
    assert Recorder.seen[1][0].rewards[:, 0].tolist() == [1, -1, 1, -1]
    curve = coadapt.train([roomy, tight], StatelessQ(), steps=120).curve
    assert curve["capacity"].tolist() == [20, 20, 0, 0, 20, 20]


@pytest.mark.parametrize("n_worlds", [1, 2, 4])
def test_every_world_gets_an_equal_share(n_worlds):
    worlds = [BAR.replace(capacity=capacity, max_cycles=1) for capacity in (1, 10, 100)]
    curve = coadapt.train(worlds, Recorder(), steps=6 * 20 * n_worlds, n_worlds=n_worlds).curve
    assert curve["capacity"].mean() == pytest.approx(37)


@pytest.mark.parametrize("algorithm", ["MAPPO", "PPO"])
def test_training_further_keeps_the_algorithm_and_its_settings(algorithm, tmp_path):
    settings = {"gamma": 0.3, "n_epochs": 2}
    coadapt.train(BAR, algorithm, steps=400, settings=settings, out=tmp_path)
    further = coadapt.train(BAR, start_from=tmp_path, steps=400).policy
    assert further.algorithm == algorithm
    assert settings.items() <= further.trained_with.items()
    with refuses("cannot also"):
        coadapt.train(BAR, further, start_from=tmp_path)


@pytest.mark.parametrize("figures", [{"steps": 7}, {"loss": None}, {"loss": np.ones(3)}])
def test_what_cannot_be_logged_is_refused_at_once(figures):
    class Talker(Recorder):
        def update(self, transition):
            return figures

    with refuses(*figures, "single numbers"):
        coadapt.train(BAR, Talker(), steps=10**9)


class Tally(coadapt.Policy):
    """Has no state to give before its first reset."""

    forgets: bool = False
    _start = 0

    def reset(self, seats, streams):
        self._rounds = 0 if self.forgets else self._start

    def act(self, observation):
        return np.zeros(observation.shape)

    def update(self, *lesson):
        self._rounds += 1

    def state_dict(self):
        return {"rounds": self._rounds}

    def load_state_dict(self, state):
        self._start = state["rounds"]


def test_a_batched_policy_carries_its_state_or_is_refused(tmp_path):
    coadapt.train(BAR, Tally, steps=20 * 60, out=tmp_path / "first")
    further = coadapt.train(BAR, Tally, start_from=tmp_path / "first", steps=20).policy
    assert further._start == 61
    with refuses("forgot"):
        coadapt.train(BAR, Tally(forgets=True), steps=20 * 60)


def test_a_shared_network_trains_in_worlds_of_different_sizes_and_roles():
    firms = with_background(ECONOMY, CoinFlip(), role="manufacturer")
    training = quick([firms, ECONOMY.replace(n_firms=5)], "IPPO", networks="role")
    assert coadapt.simulate(ECONOMY, training.policy)["mean_return"].notnull().all()
    assert training.curve["manufacturer/mean_reward"].isna().tolist()[24:26] == [True, False]


@pytest.mark.parametrize("algorithm", ["PPO", StatelessQ()], ids=str)
@pytest.mark.parametrize("how", ["progress", "callback"])
def test_stopping_early_keeps_what_was_learned(algorithm, how):
    calls = []

    def stop_later(_):
        calls.append(_)
        if len(calls) == 40 and how == "progress":
            raise KeyboardInterrupt
        return len(calls) < 40

    settings = {"n_steps": 8, "learning_rate": 1e-3} if algorithm == "PPO" else None
    keywords = {"settings": settings, "n_worlds": 1}
    stopped = coadapt.train(BAR, algorithm, steps=10**8, **keywords, **{how: stop_later})
    finished = coadapt.train(BAR, algorithm, steps=40 * 20, **keywords)
    assert (stopped.interrupted, finished.interrupted) == (True, False)
    assert stopped.curve.equals(finished.curve)
    assert_same_play(BAR, stopped.policy, finished.policy)


def test_a_tabular_learner_goes_on_from_its_tables():
    first = coadapt.train(BAR, TabularQ(), steps=20 * 30).policy
    further = coadapt.train(BAR, first, steps=20 * 10).policy
    assert repr(further) == "TabularQ() after 40 rounds"
    assert_same_state(further, coadapt.train(BAR, "TabularQ", start_from=first, steps=200).policy)


def test_a_long_curve_is_averaged_into_fewer_rows(monkeypatch):
    whole = coadapt.train(BAR, StatelessQ(), steps=20 * 30).curve
    monkeypatch.setattr(log, "MAX_ROWS", 8)
    short = coadapt.train(BAR, StatelessQ(), steps=20 * 30).curve
    groups = whole.groupby(np.arange(30) // 4)
    assert short["steps"].tolist() == groups["steps"].max().tolist()
    assert short["attendance"].tolist() == pytest.approx(groups["attendance"].mean().tolist())


@pytest.mark.parametrize(
    ("world", "algorithm", "keywords", "words"),
    [
        (BAR, "PPPO", {}, ["PPO'"]),
        (BAR, "PPO", {"settings": {"gama": 0.1}}, ["'gamma'"]),
        (BAR, "IPPO", {"settings": {"gama": 0.1}}, ["'gamma'"]),
        (BAR, "PPO", {"settings": {"batch_size": 1}}, ["batch_size"]),
        (BAR, "PPO", {"networks": "roles"}, ["networks"]),
        (BAR, "PPO", {"steps": 0}, ["steps"]),
        (BAR, "PPO", {"settings": {"n_steps": 2048}}, ["nothing would be learned", "n_steps"]),
        (BAR, "DQN", {"steps": 900}, ["nothing would be learned", "learning_starts"]),
        (BAR, "IPPO", {"settings": {"n_steps": 10**8}}, ["GiB", "n_steps"]),
        (BAR, "IPPO", {"start_from": StatelessQ()}, ["cannot start from"]),
        (BAR, StatelessQ(), {"networks": "role"}, ["PPO"]),
        (BAR, StatelessQ(), {"n_worlds": 2}, ["n_worlds"]),
        (BAR, GeneticAR(), {}, ["cannot be trained"]),
        ([BAR, BAR.replace(history=3)], "IPPO", {}, ["observation fields"]),
        ([BAR, THREE], "PPO", {}, ["same open seats"]),
        ([BAR, THREE], "IPPO", {"steps": 100}, ["take turns"]),
    ],
)
def test_a_bad_request_is_explained(world, algorithm, keywords, words):
    with refuses(*words):
        coadapt.train(world, algorithm, **keywords)


def test_a_users_learner_keeps_its_own_attributes_through_training_and_replace():
    class Cheerful(StatelessQ):
        def __init__(self, bonus=0):
            super().__init__(alpha=1)
            self.bonus = bonus

        def learn(self, before, actions, rewards, after):
            super().learn(before, actions, rewards + self.bonus, after)

    changed = Cheerful(50).replace(epsilon=0.8)
    assert (changed.bonus, changed.alpha, changed.epsilon) == (50, 1, 0.8)
    assert repr(changed.replace(bonus=7)) == "Cheerful(bonus=7, alpha=1.0, epsilon=0.8)"
    assert coadapt.train(BAR, changed, steps=20 * 75).policy.state_dict()["q"].min() >= 49


class Ledger(coadapt.Trainer):
    """Notes what it is told of each replicate's game."""

    told: Any = None

    def start(self, setup):
        self.setup = setup

    def warm_start(self, policy):
        pass

    def act(self, observation):
        return np.ones(observation.shape)

    def update(self, transition):
        self.told(self.setup, transition)

    def policy(self):
        return Fixed()


def scaled_bar(capacity, scale):
    return BAR.replace(capacity=capacity, uncrowded_payoff=scale, crowded_payoff=-scale)


def test_a_trainer_is_told_each_replicates_own_rules_and_never_just_the_firsts():
    def told(setup, transition):
        assert [game.rules["capacity"] for game in setup.games()] == [4, 20]
        assert (transition.rewards / transition.reward_scales)[:, 0].tolist() == [-1, 1]
        assert setup.game.rules["n_agents"] == 20
        with refuses("same capacity", "setup.games()"):
            setup.seats.game.rules["capacity"]
        with refuses("transition.reward_scales"):
            print(setup.game.reward_scale)

    bars = [scaled_bar(4, 1), scaled_bar(20, 100)]
    assert len(coadapt.train(bars, Ledger(told=told), steps=80, n_worlds=2).curve) == 2


@pytest.mark.parametrize("algorithm", ["IPPO", "A2C"])
def test_the_unit_of_one_worlds_rewards_does_not_change_what_is_learned(algorithm):
    lists = ([scaled_bar(4, 1), scaled_bar(16, scale)] for scale in (1, 128))
    plain, scaled = (coadapt.train(one, algorithm, steps=4000, n_worlds=2).curve for one in lists)
    assert plain["attendance"].equals(scaled["attendance"])


def test_a_users_trainer_learns_inside_no_grad():
    def told(setup, transition):
        assert torch.is_grad_enabled()

    with torch.no_grad():
        coadapt.train(BAR, Ledger(told=told), steps=20)
        assert not torch.is_grad_enabled()
