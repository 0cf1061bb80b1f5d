"""A trained policy knows its seats and its game."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BAR, ECONOMY, refuses

import coadapt
from coadapt import with_background
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.policies import Bell, CoinFlip, StatelessQ, TabularQ
from coadapt.policies.catalogue import POLICIES
from coadapt.policies.learner import Learner


def test_a_split_population_earns_what_it_earns_in_one_group():
    trained = coadapt.train(ElFarol(), Bell(), steps=500_000, seed=4).policy
    whole = coadapt.simulate(ElFarol(), trained)["societal_benefit"].mean()
    split = coadapt.simulate(with_background(ElFarol(), trained, 50), trained)[
        "societal_benefit"
    ].mean()
    assert whole > 55
    assert split == pytest.approx(whole, abs=2)


class Counter:
    def reset(self, seat, rng):
        self.bias = rng.random()

    def act(self, observation):
        return self.bias > observation["last_reward"] % 1

    def update(self, observation, action, reward, next_observation):
        pass

    def state_dict(self):
        return {"bias": self.bias}

    def load_state_dict(self, state):
        self.bias = state["bias"]


TRAINABLE = {name: cls() for name, cls in POLICIES.items() if issubclass(cls, Learner)}
TRAINABLE |= {"PerAgent": coadapt.PerAgent(Counter)}
NETWORKS = ["IPPO", "MAPPO", "PPO", "A2C", "DQN"]


class SameDraws(Streams):
    """Gives each seat its own numbers, in whichever group it sits."""

    def __init__(self, seats):
        super().__init__([0])
        self.numbers, self.rng = seats.numbers, np.random.default_rng(0)

    def uniform(self, n):
        return self.rng.random((1, 100))[:, self.numbers]


@functools.cache
def trained(name):
    world = BAR.replace(signal=5) if name in ("Rota", "SignalPlans") else ECONOMY
    if name in TRAINABLE:
        return world, coadapt.train(world, TRAINABLE[name], steps=600).policy
    fast = {"learning_rate": 0.03} | ({"learning_starts": 10} if name == "DQN" else {})
    return world, coadapt.train(
        world, name, networks="agent", steps=1000, n_worlds=2, settings=fast
    ).policy


def choices(world, policy, positions):
    """A column for each of some seats: its actions on fixed observations, and any tables."""
    seats, player = world.seats.take(positions), policy.replace()
    player.reset(seats, SameDraws(seats))
    episode, taken = world.start(Streams([0])), []
    for t in range(12):
        taken.append(np.array(player.act(episode.observation.take(positions)))[0])
        episode.step(np.int8((np.arange(len(world.seats)) + t) % 3 == 0)[None])
    tables = getattr(player, "tables", {}).values()
    return np.vstack([taken, *(np.nan_to_num(t).reshape(len(seats), -1).T for t in tables)])


@pytest.mark.parametrize("name", [*TRAINABLE, *NETWORKS])
@settings(max_examples=8)
@given(data=st.data())
def test_each_seat_plays_from_its_own_state_however_the_seats_are_split(name, data):
    world, policy = trained(name)
    n = len(world.seats)
    group = np.array(sorted(data.draw(st.sets(st.integers(0, n - 1), min_size=1))))
    together = choices(world, policy, np.arange(n))
    assert len(np.unique(together, axis=1).T) > 1  # or any mix-up would pass
    assert np.array_equal(choices(world, policy, group), together[:, group])


def test_an_untrained_seat_follows_a_trained_one_by_its_own_number():
    names = [name for name in ECONOMY.seats.names if name not in ("firm_0", "firm_2")]
    policy = coadapt.train(
        with_background(ECONOMY, CoinFlip(), agents=names), StatelessQ(), steps=500
    ).policy
    firms = with_background(ECONOMY.replace(n_firms=6), CoinFlip(), role="manufacturer").seats
    assert policy.trained_on.rows_for(firms).tolist() == [0, 1, 1, 1, 0, 1]
    assert policy.trained_on.rows_for(firms.take(slice(3, None))).tolist() == [1, 0, 1]
    with refuses("not trained as a manufacturer"):
        coadapt.simulate(ECONOMY, policy)
    with refuses("trained in technology_uptake"):
        coadapt.simulate(BAR, policy)


@pytest.mark.parametrize("algorithm", ["PPO", "IPPO", TabularQ()], ids=str)
def test_a_policy_is_refused_on_other_fields_of_the_same_size(algorithm, tmp_path):
    other = BAR.replace(history=19, observe_identity=True)
    coadapt.save_policy(coadapt.train(other, algorithm, steps=2000, n_worlds=1).policy, tmp_path)
    with refuses("attendance[19]", "identity"):
        coadapt.simulate(BAR, coadapt.load_policy(tmp_path))


def test_a_learner_that_reads_no_observations_plays_on_any_fields():
    policy = coadapt.train(BAR.replace(history=3), StatelessQ(), steps=500).policy
    ours, theirs = (
        coadapt.simulate(bar, policy)["attendance"] for bar in (BAR, BAR.replace(history=3))
    )
    assert (ours == theirs).all()


def test_a_policy_is_refused_with_other_actions():
    policy = coadapt.train(coadapt.envs.BarNights(n_nights=3), StatelessQ(), steps=500).policy
    with refuses("actions", "Night 3"):
        coadapt.simulate(coadapt.envs.BarNights(n_nights=4), policy)


def test_what_training_has_fixed_cannot_be_replaced():
    policy = coadapt.train(BAR, TabularQ(encoder={"attendance": [0.5]}), steps=500).policy
    for change in ({"encoder": {"last_action": [0.5]}}, {"initial_value": 3}):
        with refuses(*change):
            policy.replace(**change)
    assert repr(policy.replace(alpha=0.1, encoder={"attendance": [0.5]})).endswith("25 rounds")


def test_a_module_plays_as_a_frozen_copy_in_evaluation_mode():
    module = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Linear(22, 2))
    with torch.no_grad():
        module[1].weight.zero_()[1, 20] = -50  # stay home after going
        module[1].bias[:] = torch.tensor([0, 25])
    policy = coadapt.from_torch(module, world=BAR)
    module[1].bias.data[1] = -1000
    assert module.training
    assert coadapt.simulate(BAR, policy)["attendance"][0, :4].values.tolist() == [20, 0, 20, 0]
    with refuses("identity"):
        coadapt.simulate(BAR.replace(history=19, observe_identity=True), policy)
    with refuses("14 numbers"):
        coadapt.simulate(ECONOMY, coadapt.from_torch(module))
    with refuses("2 logits", "(1,)"):
        coadapt.simulate(BAR, coadapt.from_torch(torch.nn.Linear(22, 1)))
