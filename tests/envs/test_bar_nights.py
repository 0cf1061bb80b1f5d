import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import NIGHTS, refuses

import coadapt
from coadapt.baselines.bar_nights import credit_assignment
from coadapt.core.spaces import box
from coadapt.core.streams import Streams
from coadapt.envs import BarNights
from coadapt.policies import Bell, CoinFlip, Fixed, Rota
from coadapt.policies.learner import Learner

E = math.e


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("individual", [E**-2, E**-2, 1 / E]),
        ("shared", [(2 / E**2 + 1 / E) / 3] * 3),
        ("difference", [2 / E**2 - 1 / E, 2 / E**2 - 1 / E, 1 / E]),
    ],
)
def test_a_week_by_hand(reward, expected):
    world = BarNights(n_agents=3, n_nights=3, capacity=1, reward=reward)
    step = world.start(Streams([0])).step(np.int8([[2, 2, 0]]))
    assert step.rewards[0] == pytest.approx(expected)
    assert step.records[0] == pytest.approx([2 / E**2 + 1 / E, 2, 0])
    assert step.observation.flat()[0, 2] == pytest.approx([1 / 3, 0, 2 / 3, 1, 0, 0, expected[2]])


worlds = st.builds(
    BarNights,
    n_agents=st.integers(1, 40),
    n_nights=st.integers(2, 6),
    capacity=st.floats(0.3, 12),
    observe_identity=st.booleans(),
)


def benefit(world, nights):
    return sum(nights.count(k) * math.exp(-nights.count(k) / world.capacity) for k in set(nights))


@given(worlds, st.integers(0, 1000))
def test_the_difference_reward_is_what_a_patron_adds_and_all_stays_in_its_space(world, seed):
    episode, rng = world.start(Streams([0, 1])), np.random.default_rng(seed)
    for _ in range(3):
        step = episode.step(actions := rng.integers(world.n_nights, size=(2, world.n_agents)))
        nights = actions[1].tolist()
        without = [benefit(world, nights[:i] + nights[i + 1 :]) for i in range(len(nights))]
        assert step.rewards[1] == pytest.approx(
            benefit(world, nights) - np.array(without), abs=1e-9
        )
        assert all(map(box(world.seats.game.layout).contains, step.observation.rows()))
        assert all(map(box(world.state_layout).contains, episode.state()))


@given(worlds)
def test_the_optimum_is_that_of_dynamic_programming(world):
    worth = [benefit(world, [0] * x) for x in range(world.n_agents + 1)]
    best = worth
    for _ in range(world.n_nights - 1):
        best = [max(worth[x] + best[n - x] for x in range(n + 1)) for n in range(len(worth))]
    assert world.optimum == pytest.approx(best[-1])


def test_the_usual_set_up():
    assert BarNights().optimum == pytest.approx(13.2437, abs=5e-5)
    step = BarNights().start(Streams([0])).step(np.arange(168)[None] % 7)
    assert step.records[0, 0] == pytest.approx(3.077, abs=5e-4)


def test_the_verdicts_hold_and_can_fail(monkeypatch):
    monkeypatch.setattr(credit_assignment, "SEEDS", range(8))
    section = credit_assignment.section(lambda _: None)
    assert section.tables[0].cells["verdict"].tolist() == ["met"] * 3
    swapped = section.data["bar_nights"].rename(
        columns={"individual": "difference", "difference": "individual"}
    )
    assert not any(finding.met for finding in credit_assignment.findings(swapped, BarNights()))


def test_a_coin_is_even_over_the_nights_although_they_have_a_capacity():
    for n_nights in (2, 7):
        runs = coadapt.simulate(BarNights(n_nights=n_nights), CoinFlip(), per_agent=True)
        shares = np.bincount(runs["action"].values.ravel()) / runs["action"].size
        assert shares == pytest.approx([1 / n_nights] * n_nights, abs=0.01)


class Binary(Learner):
    def blank(self, seats):
        return {"chance": 0.5}

    def probabilities(self, observation, out):
        out[:] = self.tables["chance"]

    def learn(self, before, actions, rewards, after):
        pass


@pytest.mark.parametrize(
    "policy", [Bell(), Binary(), CoinFlip(probability=0.3), Fixed(action=4), Rota()], ids=repr
)
def test_a_rule_for_two_actions_or_another_game_is_refused(policy):
    with refuses("cannot play here", "bar_nights"):
        coadapt.simulate(NIGHTS, policy)


def test_every_interface_takes_hundreds_of_actions():
    class Last:
        def reset(self, seat, rng):
            self.last = len(seat.actions) - 1

        def act(self, observation):
            return self.last

    world = coadapt.with_background(BarNights(n_agents=3, n_nights=300), coadapt.PerAgent(Last), 2)
    expected = coadapt.simulate(world, Fixed(action=299))["mean_reward"][0, 0].item()
    parallel, aec = (
        coadapt.to_pettingzoo(world, form, render_mode="ansi") for form in ("parallel", "aec")
    )
    envs = [
        coadapt.to_gymnasium(world, render_mode="rgb_array"),
        coadapt.to_gymnasium_vector(world),
        coadapt.to_sb3(world),
    ]
    for env in (parallel, aec, *envs):
        env.reset()
    aec.step(299)
    rewards = [parallel.step({"patron_0": 299})[1]["patron_0"], aec.last()[1], envs[0].step(299)[1]]
    assert [*rewards, *(env.step([299])[1][0] for env in envs[1:])] == pytest.approx([expected] * 5)
    assert parallel.action_space("patron_0").n == 300
    assert "Night 299" in parallel.render()
    assert envs[0].render().shape == (320, 720, 3)
    with refuses("from 0 to 299", "300"):
        parallel.step({"patron_0": 300})
