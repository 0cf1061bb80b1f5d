"""The running statistics that a network with `memory=True` reads."""

import dataclasses

import numpy as np
import pytest

import coadapt
from coadapt import Feature, Game, Layout
from coadapt.core.streams import Streams
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.evaluation.tracks import track_of
from coadapt.policies import UCB, CoinFlip
from coadapt.policies.neural.memory import Memory, varying_rules

LAYOUT = Layout([Feature("price"), Feature("past", length=3)], [Feature("mine")])
GAME = Game("toy", {"seat": 2}, LAYOUT, {"size": 3}, reward_scale=2, histories=["past"])
BARS = [
    coadapt.with_background(ElFarol(n_agents=n, capacity=c, max_cycles=30), CoinFlip(), focal=4)
    for n, c in [(10, 6), (40, 10)]
]
WORLDS = {
    "bars": BARS,
    "private bar": [ElFarol(n_agents=6, capacity=3, max_cycles=30, information="own_experience")],
    "signal": [ElFarol(n_agents=6, capacity=3, max_cycles=30, signal=3)],
    "nights": [BarNights(n_agents=8, n_nights=3, max_cycles=30)],
    "economy": [TechnologyUptake.of_size(1, max_cycles=30)],
}
SETTINGS = {"memory": True, "hidden": [8]}


def squashed(x):
    return x / (1 + abs(x))


def seen(price=0.0, past=(0, 0, 0), mine=(0, 0)):
    return LAYOUT.observe(1, 2, price=price, past=[past], mine=[mine])


def test_a_seats_own_inputs_by_hand():
    memory = Memory([GAME], 2, {}, Streams([0]))
    memory.recall(seen(mine=(1, 0)))
    memory.note(np.array([[1, 0]]), np.array([[4.0, 0.0]]))
    memory.recall(seen(mine=(0, 0)))
    memory.note(np.array([[1, 0]]), np.array([[1.0, 0.0]]))
    for mine in (0, 0, 1):  # the traces are plain means until their rates take over
        inputs = memory.recall(seen(mine=(mine, 0))).own[0, 0]
    assert inputs[[0, 2, 3]] == pytest.approx([0, 1 / 3, 1 / 3]), "one round counts once"
    running = 2 + (0.5 - 2) * 0.1 / 0.19  # of the rewards 2 and 0.5, in units of reward_scale
    lead = squashed(4 * (running / 2) / (running / 2 + 0.1))
    assert inputs[4:] == pytest.approx([0, -lead, 0, squashed(0.5), lead, 0.19**0.5])


def test_the_forecast_is_discounted_ridge_regression_on_the_last_rounds_fields():
    rng, memory = np.random.default_rng(0), Memory([GAME], 2, {}, Streams([0]))
    series = rng.random((43, 2)).astype(np.float32)
    rows = np.array([[series[t, 0], *series[t : t - 3 : -1, 1]] for t in range(3, 43)], float)
    for price, *past in rows:
        inputs = memory.recall(seen(price, past)).shared[0]
        memory.note(np.zeros((1, 2), np.int64), np.zeros((1, 2)))
    weights = 0.99 ** np.arange(39)[::-1]
    means = [np.average(part, 0, weights) for part in (rows[:-1], rows[1:, :2])]
    x, y = rows[:-1] - means[0], rows[1:, :2] - means[1]
    products = x.T * weights @ x
    ridge = 2 * products.trace() / 4 / weights.sum() * np.eye(4)
    slopes = np.linalg.solve(products + ridge, x.T * weights @ y)
    assert inputs[[7, 12]] == pytest.approx(means[1] + (rows[-1] - means[0]) @ slopes, abs=1e-6)


def test_the_seats_lasting_numbers_are_spread_evenly_and_dealt_anew_for_each_seed():
    game = dataclasses.replace(GAME, roles={"seat": 10})
    observation = LAYOUT.observe(5, 10, price=0, past=0, mine=0)
    numbers = Memory([game] * 5, 10, {}, Streams(range(5))).recall(observation).own[:, :, 1]
    assert (np.sort((numbers + 1) // 0.2) == np.arange(10)).all()
    assert len({tuple(row.argsort()) for row in numbers}) == 5


def test_it_reads_the_rules_that_varied_in_training_each_replicate_its_own():
    games = [dataclasses.replace(GAME, rules={"size": size, "fee": 1}) for size in (3, 40, 4000)]
    rules = varying_rules([games[0].all_seats(), games[1].all_seats().take([0])])
    assert list(rules) == ["share of the seats", "size"]
    observation = LAYOUT.observe(3, 1, price=0, past=0, mine=0)
    inputs = Memory(games, 1, rules, Streams(range(3))).recall(observation).shared
    assert inputs[:, -2:].tolist() == [[-1, -1], [-1, 1], [-1, 1]]


def test_a_bars_size_and_capacity_reach_the_networks_only_as_shares():
    assert list(varying_rules([bar.seats for bar in BARS])) == ["share of the seats"]


@pytest.mark.parametrize("worlds", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize("algorithm", ["IPPO", "MAPPO", "PQN"])
def test_a_trained_policy_saves_and_plays_seed_by_seed_and_seat_by_seat(
    algorithm, worlds, tmp_path
):
    policy = coadapt.train(worlds, algorithm, settings=SETTINGS, steps=2000, n_worlds=2).policy
    coadapt.save_policy(policy, tmp_path)
    together = coadapt.simulate(worlds[0], policy, range(3), per_agent=True)
    alone = coadapt.simulate(worlds[0], coadapt.load_policy(tmp_path), [2], per_agent=True)
    np.testing.assert_array_equal(together["action"][2], alone["action"][0])
    assert track_of(policy, worlds[0]) == "decentralised"


@pytest.mark.parametrize("worlds", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize("stop", [10, 13])
def test_a_resumed_training_ends_as_an_unbroken_one(worlds, stop, tmp_path):
    more = {"recurrent": True, "normalize_observations": True, "explore_together": True}
    options = {"settings": SETTINGS | more, "steps": 1500, "n_worlds": 2}
    rounds = iter(range(stop - 1, -1, -1))
    assert coadapt.train(
        worlds, out=tmp_path, callback=lambda _: next(rounds), **options
    ).interrupted
    resumed, whole = (coadapt.train(worlds, out=out, **options) for out in (tmp_path, None))
    np.testing.assert_array_equal(*(one.policy.state_dict()["actors"] for one in (resumed, whole)))


def test_training_further_in_one_world_keeps_the_rules_that_the_weights_read():
    first = coadapt.train(BARS, settings=SETTINGS, steps=1000, n_worlds=2).policy
    further = coadapt.train(BARS[0], first, steps=80, settings={"learning_rate": 1e-9}).policy
    assert further.rule_ranges.keys() == first.rule_ranges.keys()
    np.testing.assert_allclose(*(one.state_dict()["actors"] for one in (first, further)), atol=1e-6)
    with pytest.raises(coadapt.UsageError, match="memory=True"):
        coadapt.train(BARS[0], "IPPO", start_from=first, settings={"hidden": [8]}, steps=80)


def test_a_driver_must_pass_on_the_rewards_only_to_a_network_with_a_memory():
    def act_twice(settings):
        policy = coadapt.train(BARS, settings=settings, steps=500, n_worlds=2).policy
        observations, _ = (env := coadapt.to_pettingzoo(BARS[0])).reset(seed=0)
        driver = coadapt.Driver(policy, env, seed=0)
        return driver.act(env.step(driver.act(observations))[0])

    assert len(act_twice({})) == 4
    with pytest.raises(coadapt.UsageError, match="update"):
        act_twice(SETTINGS)


class HiddenArm(coadapt.World):
    """One of two arms pays throughout an episode, and nothing that a seat sees tells which."""

    max_cycles = 40
    seats = Game("arms", {"seat": 8}, Layout([], [Feature("nothing")])).all_seats()
    records = coadapt.core.frozen.FrozenDict()

    def start(self, streams):
        return Pulls(self.seats.game.layout, streams.for_world().uniform(8) < 0.5)


class Pulls(coadapt.Episode):
    def __init__(self, layout, best):
        self.best, self.observation = best, layout.observe(*best.shape, nothing=0)

    def advance(self, actions):
        rewards = (actions == self.best).astype(float)
        return coadapt.Step(self.observation, rewards, np.empty((len(actions), 0)))


def test_in_a_world_of_the_users_it_learns_what_only_the_past_can_tell():
    def mean_reward(policy):
        return float(coadapt.simulate(HiddenArm(), policy, range(20))["mean_reward"].mean())

    without, with_memory = (
        coadapt.train(HiddenArm(), settings={"memory": memory}, steps=60_000, n_worlds=8).policy
        for memory in (False, True)
    )
    assert mean_reward(without) < 0.6
    assert mean_reward(with_memory) > mean_reward(UCB()) - 0.02 > 0.9


def test_seats_that_explore_together_take_the_same_action_while_their_odds_are_even():
    def attendances(together):
        settings = {"explore_together": together, "learning_rate": 1e-9}
        bar = ElFarol(n_agents=20, max_cycles=50)
        return coadapt.train(bar, settings=settings, steps=1000, n_worlds=1).curve["attendance"]

    assert (
        attendances(True).isin([0, 20]).mean() > 0.9 > 0.1 > attendances(False).isin([0, 20]).mean()
    )


@pytest.mark.parametrize(
    ("cues", "message"),
    [(np.full((1, 2, 1), 1e6), "within ±1"), (np.full((1, 1, 1), np.nan), "nan"), ([0.0], "cues")],
)
def test_bad_cues_are_refused_by_name(cues, message):
    game = dataclasses.replace(GAME, cues=coadapt.Cues(1, lambda recalled: cues))
    with pytest.raises(coadapt.UsageError, match=message):
        Memory([game], 2, {}, Streams([0])).recall(seen())


@pytest.mark.parametrize("rules", ["size", ["seize"], None])
def test_cues_stand_only_for_rules_that_the_game_has(rules):
    with pytest.raises(coadapt.UsageError, match="instead_of"):
        dataclasses.replace(GAME, cues=coadapt.Cues(1, np.zeros, instead_of=rules))
