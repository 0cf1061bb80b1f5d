"""What every policy must do, in every world that it plays. Exporting one adds it here."""

import pickle

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BAR, ECONOMY, NIGHTS, SIGNALLED, WORLDS, refuses, seated

import coadapt
from coadapt.core.simulation import play
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.policies import CoinFlip, Fixed, MixedEquilibrium
from coadapt.policies.catalogue import POLICIES


class Imitator:
    def reset(self, seat, rng):
        self.rng, self.mood = rng, 0.5

    def act(self, observation):
        return self.rng.random() < self.mood + 0.1 * observation["last_reward"]

    def update(self, observation, action, reward, next_observation):
        self.mood, self.last = (0.7 if reward > 0 else 0.3), next_observation


PLAYERS = {name: cls() for name, cls in POLICIES.items()} | {"PerAgent": coadapt.PerAgent(Imitator)}
every_pairing = pytest.mark.parametrize(
    ("policy", "world"),
    [
        pytest.param(policy, world, id=f"{name} in {place}")
        for name, policy in PLAYERS.items()
        for place, world in WORLDS.items()
        if not policy.incompatibility(world.seats)
        and (name, place) != ("PerAgent", "planner")  # whose Imitator reads last_reward
    ],
)


@every_pairing
def test_a_seed_gives_the_same_run_alone_or_in_a_batch(policy, world):
    state = dict(vars(policy))
    batch = coadapt.simulate(world, policy, [3, 5, 8], per_agent=True)
    alone = coadapt.simulate(world, policy, [5], per_agent=True)
    xr.testing.assert_identical(batch.sel(seed=[5]), alone)
    assert vars(policy) == state


@every_pairing
def test_a_pettingzoo_loop_gives_the_run_of_simulate(policy, world):
    expected = coadapt.simulate(world, policy, [4], per_agent=True).sel(seed=4)
    env = coadapt.to_pettingzoo(world)
    observations, _ = env.reset(seed=4)
    driver, taken, earned = coadapt.Driver(policy, env, seed=4), [], []
    while env.agents:
        actions = driver.act(observations)
        observations, rewards, *_ = env.step(actions)
        driver.update(observations, rewards)
        taken.append(list(actions.values()))
        earned.append(list(rewards.values()))
    assert taken == expected["action"].values.tolist()
    assert earned == expected["reward"].values.tolist()


@every_pairing
def test_a_pickled_policy_plays_on_identically(policy, world):
    episode, team, _ = seated(world, policy, [1, 2])
    list(play(episode, team, 8))
    copies = pickle.loads(pickle.dumps((episode, team)))
    for (ours, _), (theirs, _) in zip(play(episode, team, 12), play(*copies, 12), strict=True):
        assert (ours == theirs).all()


@pytest.mark.parametrize(
    "policy",
    [
        p
        for p in PLAYERS.values()
        if type(p) not in (CoinFlip, Fixed, MixedEquilibrium) and p.games != ("planner",)
    ],
    ids=repr,
)
def test_an_observation_of_another_size_never_reaches_a_kernel(policy):
    world = next(w for w in (SIGNALLED, ECONOMY, NIGHTS) if not policy.incompatibility(w.seats))
    larger = world.replace(**{"n_firms" if world is ECONOMY else "n_agents": 40})
    _, team, _ = seated(world, policy)
    with refuses("shape"):
        team.act(seated(larger, CoinFlip())[0].observation)


odd_worlds = (
    st.builds(
        ElFarol,
        n_agents=st.integers(1, 40),
        capacity=st.integers(0, 50),
        history=st.integers(1, 30),
        uncrowded_payoff=st.sampled_from([0, 1, 1e9]),
        crowded_payoff=st.sampled_from([0, -1e9]),
        information=st.sampled_from(["public", "own_experience"]),
        signal=st.sampled_from([5, 1, 7, 0]),
    )
    | st.builds(
        TechnologyUptake,
        n_manufacturers=st.integers(1, 30),
        n_firms=st.integers(1, 5),
        n_engineers=st.integers(0, 400),
        price=st.sampled_from([0.01, 1, 1e6]),
    )
    | st.builds(
        BarNights,
        n_agents=st.integers(1, 30),
        n_nights=st.sampled_from([2, 3, 128, 129, 300]),
        capacity=st.sampled_from([1e-9, 2.5, 1e9]),
        reward=st.sampled_from(["individual", "shared", "difference"]),
    )
)
odd_planners = st.builds(
    coadapt.with_planner,
    st.just(BAR),
    st.just(CoinFlip()),
    levers=st.sampled_from([{"toll": [0, 1e9]}, {"notice": [None, 0], "capacity": [0, 12]}]),
)


@pytest.mark.parametrize("policy", PLAYERS.values(), ids=PLAYERS)
@settings(max_examples=15)
@given(data=st.data())
def test_any_world_leaves_tables_finite_and_probabilities_valid(policy, data):
    worlds = odd_planners if policy.games == ("planner",) else odd_worlds
    world = data.draw(worlds.filter(lambda world: not policy.incompatibility(world.seats)))
    episode, team, player = seated(world, policy, [0, 1])
    for _, step in play(episode, team, 12):
        assert np.isfinite(step.rewards).all()
    for name, table in getattr(player, "tables", {}).items():
        # Bell marks an action that it has not tried with NaN.
        assert np.isfinite(table).all() or name == "latest_rewards", name
    if hasattr(player, "probabilities"):
        chances = np.zeros((2 * len(world.seats), world.seats.game.n_actions - 1))
        player.probabilities(
            episode.observation, chances[:, 0] if chances.shape[1] == 1 else chances
        )
        assert (chances >= 0).all()
        assert (chances.sum(1) <= 1 + 1e-9).all()


def test_a_driver_insists_on_updates_for_a_learner():
    env = coadapt.to_pettingzoo(BAR)
    observations, _ = env.reset(seed=0)
    driver = coadapt.Driver(PLAYERS["StatelessQ"], env, agents=["patron_3"])
    assert list(driver.act(observations)) == ["patron_3"]
    with refuses("update"):
        driver.act(observations)
    with refuses("reward", "patron_3"):
        driver.update(observations, {})
    with refuses("rewards", "numbers"):
        driver.update(observations, dict.fromkeys(observations, False))
    with refuses("one episode"):
        driver.act(env.reset()[0])
