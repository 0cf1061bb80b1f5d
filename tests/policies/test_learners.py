import math

import numpy as np
import pytest
from support import BAR, refuses, seated

import coadapt
from coadapt.baselines.el_farol import metrics
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.seats import Game
from coadapt.core.streams import Streams
from coadapt.envs import BarNights, ElFarol
from coadapt.policies import (
    EXP3,
    UCB,
    Bell,
    CoinFlip,
    EpsilonGreedy,
    GradientBandit,
    Rota,
    RothErev,
    StatelessQ,
    Switch,
    TabularQ,
    Thompson,
    Timetable,
)

BANDITS = [EpsilonGreedy(), UCB(), Thompson(), EXP3(), GradientBandit(), RothErev(), Bell()]
ONE_FIELD = {"x": [0.5]}


class Toy:
    """n independent seats in a game with one observed field, `x`."""

    def __init__(self, learner, n=1, n_actions=2):
        self.game = Game("toy", {"player": n}, Layout([], [Feature("x")]), {}, 1, range(n_actions))
        self.learner, self.n = learner.replace(), n
        self.learner.reset(self.game.all_seats(), Streams([0]))

    def see(self, x=0):
        own = np.broadcast_to(np.float32(x), (1, self.n))[..., None].copy()
        return Observation(self.game.layout, np.zeros((1, 0), np.float32), own)

    def teach(self, *lessons):
        for action, reward in lessons:
            self.learner.update(self.see(), np.int8([[action]]), np.float64([[reward]]), self.see())
        return self

    def chance(self):
        self.learner.probabilities(
            self.see(),
            out := np.empty((self.n, self.game.n_actions - 1)).squeeze(
                1 if self.game.n_actions == 2 else ()
            ),
        )
        return out.item() if out.ndim == 1 else [1 - out.sum(), *out[0]]

    def run(self, rounds, pay, x=0):
        """`pay(round, x, actions)` gives the rewards and the next x."""
        taken = []
        for t in range(rounds):
            before = self.see(x)
            taken.append(actions := self.learner.act(before).astype(np.int8))
            rewards, x = pay(t, x, actions)
            self.learner.update(before, actions, np.float64(rewards), self.see(x))
        return np.concatenate(taken)


def test_stateless_q_follows_equation_1():
    toy = Toy(StatelessQ()).teach((1, 8), (1, 2), (0, -4))
    assert toy.learner.tables["q"].tolist() == [[-2, 3]]


def test_epsilon_decays_from_the_papers_value_to_its_floor_and_ties_go_either_way():
    toy = Toy(StatelessQ(epsilon_min=0.02))
    assert toy.chance() == 0.5
    assert toy.teach((1, 1)).chance() == pytest.approx(1 - 0.9 * 0.99 / 2)
    assert toy.teach(*[(1, 1)] * 9).chance() == pytest.approx(1 - 0.9 * 0.99**10 / 2)
    assert toy.teach(*[(1, 1)] * 500).chance() == pytest.approx(0.99)


LESSONS = [(0, 10), (1, 30), (1, 20)]  # means 10 and 25, counts 1 and 2, range 20


@pytest.mark.parametrize(
    ("learner", "chance"),
    [
        (EpsilonGreedy(epsilon=0.1, discount=1), 0.95),
        # The bonuses differ by 20 c sqrt(ln 3) (1 - sqrt(1/2)), which is 15 at c = 2.443.
        (UCB(exploration=2.4, discount=1), 1),
        (UCB(exploration=2.5, discount=1), 0),
        (Thompson(noise=0.5, discount=1), 0.8897),  # the normal CDF at 15 / (10 sqrt(1.5))
        # Gains 0, 1 and 0.5, at probabilities 0.5, 0.5 and 0.53987.
        (EXP3(gamma=0.2, discount=1), 0.1 + 0.8 / (1 + math.exp(-0.2 - 0.05 / 0.53987))),
        (GradientBandit(alpha=1, discount=1), 1 / (1 + math.exp(-0.5))),  # advantages 0, 0.5, 0
        (RothErev(), 2.5 / 3.5),  # propensities 1 + 0 and 1 + 1 + 0.5
        (RothErev(experimentation=0.2), 2.2 / 3.5),
    ],
    ids=repr,
)
def test_three_lessons_by_hand(learner, chance):
    assert Toy(learner).teach(*LESSONS).chance() == pytest.approx(chance, abs=1e-4)


THREE_ARMS = [(0, 10), (1, 30), (2, 30), (1, 20)]  # means 10, 25 and 30; counts 1, 2 and 1


def softmax(*preferences):
    return np.exp(preferences) / np.exp(preferences).sum()


@pytest.mark.parametrize(
    ("learner", "lessons", "chances"),
    [
        (StatelessQ(epsilon=0.3, epsilon_decay=1), THREE_ARMS[:3], [0.1, 0.45, 0.45]),
        (EpsilonGreedy(epsilon=0.3, discount=1), THREE_ARMS, [0.1, 0.1, 0.8]),
        (EpsilonGreedy(), THREE_ARMS[1:2], [0.5, 0, 0.5]),
        (UCB(exploration=9, discount=1), THREE_ARMS, [0, 0, 1]),
        # A gain of 1, at probability 1/3.
        (EXP3(gamma=0.3, discount=1), THREE_ARMS[:2], 0.1 + 0.7 * softmax(0, 0.3, 0)),
        (GradientBandit(alpha=1, discount=1), THREE_ARMS[:2], softmax(-1 / 6, 1 / 3, -1 / 6)),
        (RothErev(), THREE_ARMS, np.array([1, 2.5, 2]) / 5.5),
        (RothErev(experimentation=0.2), THREE_ARMS, np.array([1.25, 2.3, 1.95]) / 5.5),
    ],
)
def test_three_arms_by_hand(learner, lessons, chances):
    assert Toy(learner, n_actions=3).teach(*lessons).chance() == pytest.approx(chances)


def test_thompson_takes_each_of_three_arms_as_often_as_it_is_best():
    toy = Toy(Thompson(noise=0.5, discount=1), 40_000, n_actions=3)
    for action, reward in THREE_ARMS:
        toy.learner.update(
            toy.see(), np.full((1, toy.n), action), np.full((1, toy.n), float(reward)), toy.see()
        )
    draws = np.random.default_rng(0).normal([10, 25, 30], [10, 50**0.5, 10], (200_000, 3))
    taken = np.bincount(toy.learner.act(toy.see())[0]) / toy.n
    assert taken == pytest.approx(np.bincount(draws.argmax(1)) / len(draws), abs=0.01)


@pytest.mark.parametrize(
    "learner",
    [*BANDITS[:5], RothErev(discount=0.99), StatelessQ(), TabularQ(encoder=ONE_FIELD)],
    ids=repr,
)
def test_it_finds_the_best_of_five_arms(learner):
    taken = Toy(learner, 100, n_actions=5).run(1500, noisy_arms(lambda t: 3))
    assert (taken[-100:] == 3).mean() > 0.8


def test_discounting_weighs_recent_rewards_more():
    tables = Toy(EpsilonGreedy(discount=0.5)).teach((1, 8), (0, 1), (1, 3)).learner.tables
    assert tables["counts"].tolist() == [[0.5, 1.25]]
    assert tables["means"].tolist() == [[1, 4]]


def noisy_arms(better, scale=1, shift=0):
    rng = np.random.default_rng(0)

    def pay(t, x, actions):
        return shift + scale * ((actions == better(t)) + rng.normal(0, 0.3, actions.shape)), 0

    return pay


@pytest.mark.parametrize("better", [0, 1])
@pytest.mark.parametrize("learner", [*BANDITS, StatelessQ(), TabularQ(encoder=ONE_FIELD)], ids=repr)
def test_it_finds_the_better_arm_among_large_profits(learner, better):
    taken = Toy(learner, 200).run(1500, noisy_arms(lambda t: better, scale=400, shift=-150))
    assert (taken[-100:] == better).mean() > 0.9


@pytest.mark.parametrize("learner", BANDITS, ids=repr)
def test_a_bandits_choices_do_not_depend_on_the_unit_or_origin_of_rewards(learner):
    plain = Toy(learner, 50).run(100, noisy_arms(lambda t: 1))
    rescaled = Toy(learner, 50).run(100, noisy_arms(lambda t: 1, scale=1e5, shift=-3e6))
    assert (plain == rescaled).all()


@pytest.mark.parametrize(
    "learner", [*BANDITS[:5], RothErev(discount=0.98, experimentation=0.05)], ids=repr
)
def test_discounting_follows_a_reversal(learner):
    taken = Toy(learner, 200).run(3000, noisy_arms(lambda t: int(t < 2000)))
    assert taken[-100:].mean() < 0.2


def test_tabular_q_learns_the_known_values_of_a_two_state_problem():
    # Action 1 costs 100 and leads to state 1, which pays 400 whatever is done there.
    def pay(t, x, actions):
        return 400 * x - 100 * actions.astype(float), actions.astype(float)

    toy = Toy(TabularQ(encoder=ONE_FIELD, gamma=0.5, epsilon_min=0.9), 5)
    toy.run(3000, pay)
    expected = np.broadcast_to([[100, 200], [500, 600]], (5, 2, 2))
    assert toy.learner.tables["q"] == pytest.approx(expected, abs=0.01)


def test_tabular_q_without_states_or_a_future_is_stateless_q():
    flat = TabularQ(encoder={"last_action": []}, gamma=0, alpha=0.5)
    ours, theirs = (
        coadapt.simulate(BAR, p, per_agent=True)["action"] for p in (flat, StatelessQ())
    )
    assert (ours == theirs).all()


def test_cuts_outside_a_fields_range_are_refused():
    with refuses("attendance runs from 0 to 1"):
        coadapt.simulate(BAR, TabularQ(encoder={"attendance": [8, 12]}))


@pytest.mark.parametrize("state", [2, -1, 0.5])
def test_an_encoder_cannot_point_outside_the_table(state):
    class Wild:
        n_states = 2

        def __call__(self, observation):
            return np.full(observation.shape, state)

    with refuses("round 0", "from 0 to 1"):
        coadapt.simulate(BAR, TabularQ(encoder=Wild()))


@pytest.mark.parametrize(
    ("updates", "mean", "variance"), [("goers", 59, (0, 1)), ("everyone", 60, (31, 41))]
)
def test_the_bell_rule_settles_only_when_just_the_goers_update(updates, mean, variance):
    runs = coadapt.simulate(ElFarol(max_cycles=3000), Bell(updates=updates), range(30))
    attendance = runs["attendance"][:, -1000:]
    assert attendance.mean() == pytest.approx(mean, abs=0.5)
    assert variance[0] < attendance.var("round").mean() < variance[1]


def test_the_bell_rule_by_hand():
    episode, team, patrons = seated(ElFarol(), Bell())
    patrons.tables["probability"][:] = np.r_[np.full(70, 0.5), np.full(30, 0.25)]
    before, actions = episode.observation, (np.arange(100) < 70).astype(np.int8)[None]
    step = episode.step(actions)
    team.update(before, actions, step.rewards, step.observation)
    assert patrons.tables["probability"][[0, 99]] == pytest.approx([0.4, 0.25])


@pytest.mark.parametrize(("learner", "least"), [(RothErev(), 0.15), (RothErev(discount=0.98), 0.9)])
def test_roth_erev_patrons_sort_into_regulars_and_stay_at_homes(learner, least):
    runs = coadapt.simulate(ElFarol(max_cycles=10_000), learner, range(20), per_agent=True)

    def sorted_share(end):
        visits = runs["action"][:, end - 100 : end].mean("round")
        return float(((visits <= 0.1) | (visits >= 0.9)).mean())

    assert sorted_share(100) < sorted_share(1000) < sorted_share(10_000)
    assert sorted_share(10_000) > least


def test_a_rota_fills_the_bar_and_a_longer_cycle_shares_it_more_fairly():
    world, fairness = ElFarol(), []
    for cycle in (1, 10):
        runs = coadapt.simulate(world, Rota(cycle=cycle), range(20), per_agent=True)
        assert (metrics.societal_benefit(runs, world) == 60).all()
        fairness.append(metrics.fairness(runs, world).mean())
    # Independent weeks give Jain's index p / (p + (1 - p) / cycle).
    assert fairness == pytest.approx([0.6, 0.6 / 0.64], abs=0.01)


def test_coin_flippers_have_the_binomial_mean_and_variance():
    attendance = coadapt.simulate(ElFarol(), CoinFlip(), range(30))["attendance"]
    assert attendance.mean() == pytest.approx(60, abs=0.2)
    assert attendance.var() == pytest.approx(24, abs=1.2)


@pytest.mark.parametrize("world", [ElFarol(), ElFarol(n_agents=7, capacity=3), BarNights()])
def test_a_timetable_fills_exactly_the_capacity_and_is_fair(world):
    runs = coadapt.simulate(world.replace(max_cycles=840), Timetable(), per_agent=True)
    actions = runs["action"].values[0]
    for action in range(1, world.seats.game.n_actions):
        assert set((actions == action).sum(1)) == {world.capacity}
    assert np.ptp((actions > 0).sum(0)) == 0


def test_a_switch_changes_its_action_once():
    runs = coadapt.simulate(ElFarol(max_cycles=4), Switch(round=1, before=1, after=0))
    assert runs["attendance"].values.tolist() == [[100, 0, 0, 0]]
