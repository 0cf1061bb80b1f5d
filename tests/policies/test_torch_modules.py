"""A PyTorch module plays as it did in the environment that trained it, or is refused."""

import pickle
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from pettingzoo.utils import OrderEnforcingWrapper
from support import BAR, ECONOMY, assert_same_play, refuses

import coadapt
from coadapt.policies import CoinFlip, Fixed, ProcessOriented

ONE_SEAT = coadapt.with_background(BAR, CoinFlip(), 19)
seat = partial(coadapt.to_gymnasium, ONE_SEAT)


def network(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return torch.nn.Linear(22, 2, bias=False)


def always(action, n_fields=22):
    module = torch.nn.Linear(n_fields, 2).requires_grad_(False)
    module.weight.zero_()
    module.bias[:] = 99 * torch.eye(2)[action]
    return module


def clipped(env, low=-0.8, high=1.1, kind=wrappers):
    return kind.TransformObservation(env, lambda seen: np.clip(seen, low, high), None)


def used(env, rounds=24):
    env.reset(seed=9)
    env.action_space.seed(0)
    for _ in range(rounds):
        env.step(env.action_space.sample())
    return env


def own_actions(env, module, normaliser):
    """Of the first sub-environment, in the episode of seed 0."""
    normaliser.update_running_mean = False
    seen, actions = env.reset(seed=0)[0], []
    for _ in range(25):
        chosen = module(torch.as_tensor(seen)).argmax(-1).numpy()
        seen = env.step(chosen)[0]
        actions.append(int(chosen.flat[0]))
    return actions


def played(world, policy):
    return coadapt.simulate(world, policy, [0], per_agent=True)["action"].values[0]


@pytest.mark.parametrize("kind", [wrappers, wrappers.vector])
@pytest.mark.parametrize("clip_first", [False, True])
def test_normalisation_and_clipping_are_applied_and_saved(kind, clip_first, tmp_path):
    env = seat() if kind is wrappers else coadapt.to_gymnasium_vector(ONE_SEAT, 3)
    normaliser = kind.NormalizeObservation(clipped(env, 0.4, 0.6, kind) if clip_first else env)
    env = clipped(normaliser, kind=kind)
    env = used(kind.RecordEpisodeStatistics(kind.NormalizeReward(env)))
    before = pickle.dumps([normaliser.obs_rms, env.unwrapped.session.round])
    policy = coadapt.from_torch(network(), env=env, sample=False)
    assert pickle.dumps([normaliser.obs_rms, env.unwrapped.session.round]) == before
    assert normaliser.update_running_mean

    expected = own_actions(env, network(), normaliser)
    coadapt.save_policy(policy, tmp_path)
    for one in (policy, coadapt.load_policy(tmp_path), policy.replace(sample=False)):
        assert played(ONE_SEAT, one)[:, 0].tolist() == expected
    assert played(ONE_SEAT, coadapt.from_torch(network(), sample=False))[:, 0].tolist() != expected


def normalised(world=ONE_SEAT):
    return clipped(wrappers.NormalizeObservation(coadapt.to_gymnasium(world)))


def test_sub_environments_play_by_the_first_ones_statistics_if_they_are_alike():
    envs = used(SyncVectorEnv([normalised] * 2), 500)
    first = coadapt.from_torch(network(), env=envs.envs[0])
    assert_same_play(BAR, coadapt.from_torch(network(), env=envs), first)
    remote = used(AsyncVectorEnv([normalised] * 2), 500)
    assert_same_play(BAR, coadapt.from_torch(network(), env=remote), first)
    remote.step([0, 1])
    remote.close()
    with refuses("must be open"):
        coadapt.from_torch(network(), env=remote)
    crowded = partial(normalised, coadapt.with_background(BAR, Fixed(), 19))
    with refuses("different statistics", "envs.envs[0]"):
        coadapt.from_torch(network(), env=used(SyncVectorEnv([normalised, crowded]), 500))
    with refuses("seen nothing"):
        coadapt.from_torch(network(), env=normalised())


class Contrary(gymnasium.ActionWrapper):
    def action(self, action):
        return 1 - action


class LateBlind(gymnasium.ObservationWrapper):
    """It changes nothing until the second episode."""

    count = 0

    def observation(self, seen):
        self.count += 1
        return seen * (self.count < 40)


class Locked(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


def transformed(function):
    return wrappers.TransformObservation(seat(), function, None)


def parallel():
    return coadapt.to_pettingzoo(BAR)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("Contrary", lambda: wrappers.RecordEpisodeStatistics(Contrary(used(normalised())))),
        ("Contrary", lambda: SyncVectorEnv([seat, lambda: Contrary(seat())])),
        ("LateBlind", lambda: LateBlind(seat())),
        ("Locked", lambda: Locked(seat())),
        ("TransformObservation", lambda: transformed(np.tanh)),
        ("TransformObservation", lambda: transformed(lambda seen: seen[::-1])),
        ("FrameStackObservation", lambda: wrappers.FrameStackObservation(seat(), 2)),
        ("RescaleObservation", lambda: wrappers.RescaleObservation(seat(), -1.0, 1.0)),
        ("StickyAction", lambda: wrappers.StickyAction(seat(), 0.3)),
        ("MaxAndSkipObservation", lambda: wrappers.MaxAndSkipObservation(seat(), 2)),
        ("NormalizeObservation", lambda: used(wrappers.NormalizeObservation(normalised()))),
        ("shared_wrapper", lambda: supersuit.delay_observations_v0(parallel(), 1)),
        ("observation_lambda", lambda: supersuit.normalize_obs_v0(parallel())),
        ("CartPoleEnv", lambda: gymnasium.make("CartPole-v1")),
        ("ElFarol", lambda: BAR),
    ],
)
def test_any_other_change_is_refused_by_name(name, make):
    with refuses(name):
        coadapt.from_torch(network(), env=make())


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.TimeLimit(wrappers.ClipReward(seat(), 0, 1), 7),
        lambda: wrappers.FlattenObservation(seat()),
        lambda: gymnasium.make("coadapt/el_farol-v0", background="CoinFlip"),
        lambda: gymnasium.make_vec("coadapt/el_farol-v0", 2, "sync", background="CoinFlip"),
        lambda: wrappers.vector.DictInfoToList(coadapt.to_gymnasium_vector([BAR, BAR], 2)),
        parallel,
        lambda: supersuit.clip_reward_v0(parallel()),
        lambda: OrderEnforcingWrapper(coadapt.to_pettingzoo(BAR, "aec")),
    ],
)
def test_wrappers_that_leave_observations_and_actions_alone_are_fine(make):
    policy = coadapt.from_torch(network(), env=make())
    assert_same_play(BAR, policy, coadapt.from_torch(network()))
    with refuses("identity"):
        coadapt.simulate(BAR.replace(history=19, observe_identity=True), policy)


def test_an_environment_tells_which_roles_were_trained():
    firms = coadapt.with_background(ECONOMY, ProcessOriented(), role="manufacturer")
    policy = coadapt.from_torch(always(1, 14), env=coadapt.to_pettingzoo(firms))
    coadapt.simulate(firms, policy)
    with refuses("not trained as a manufacturer"):
        coadapt.simulate(ECONOMY, policy)
    with refuses("not both"):
        coadapt.from_torch(network(), env=seat(), world=BAR)


@pytest.mark.parametrize("where", [{}, {"world": BAR}, {"env": parallel()}])
def test_each_seat_keeps_its_own_module_and_others_follow_a_trained_one(where, tmp_path):
    modules = {f"patron_{i}": always(int(i % 3 == 0)) for i in reversed(range(12))}
    policy = coadapt.from_torch(modules, **where)
    coadapt.save_policy(policy, tmp_path)
    for one in (policy, coadapt.load_policy(tmp_path)):
        assert played(BAR, one)[0].tolist() == [i % 12 % 3 == 0 for i in range(20)]
        assert played(BAR.replace(n_agents=4, capacity=2), one)[0].tolist() == [1, 0, 0, 1]
        some = coadapt.with_background(BAR, Fixed(), agents=["patron_0", "patron_2"])
        assert played(some, one)[0, :3].tolist() == [0, 1, 0]


def test_a_dict_that_does_not_fit_the_seats_is_refused():
    with refuses("names as keys"):
        coadapt.from_torch({"patron": network()})
    with refuses("torch.nn.Module"):
        coadapt.from_torch({"patron_0": 3})
    with refuses("patron_20"):
        coadapt.from_torch({"patron_20": network()}, world=BAR)
    with refuses("not trained as a manufacturer"):
        coadapt.simulate(ECONOMY, coadapt.from_torch({"firm_0": always(1, 14)}))
    with refuses("22 numbers"):
        coadapt.simulate(BAR, coadapt.from_torch({"patron_0": always(0), "patron_1": always(0, 3)}))


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, rows):
        return self.function(rows)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda rows: rows[:, [0, 30]], "IndexError"),
        (lambda rows: rows.observations, "22 numbers"),
        (lambda rows: rows[:, :2] + rows[63, 0], "IndexError"),  # only when it plays
        (lambda rows: rows[:1, :2], "1 rows"),
    ],
)
def test_a_module_that_fails_is_explained(function, words):
    with refuses("module", words):
        coadapt.simulate(BAR, coadapt.from_torch(Calling(function)))
