"""A model of Stable-Baselines3 plays exactly as its own library would play it, or is refused."""

import base64
import copy
import json
import os
import pickle
import zipfile
from functools import partial

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecCheckNan, VecEnvWrapper, VecNormalize
from support import BAR, ECONOMY, assert_same_play, refuses

import coadapt
from coadapt.policies import CoinFlip, Fixed

quick_ppo = partial(PPO, "MlpPolicy", n_steps=32, batch_size=32, n_epochs=1, seed=0)
ONE_SEAT = coadapt.with_background(BAR, CoinFlip(), 19)


class Noisy(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, observations):
        return self.dropout(observations)


class MyPPO(PPO):
    pass


def scrambled(model):
    """With weights large enough that its choices depend on what it sees and remembers."""
    torch.manual_seed(0)
    for weights in model.policy.parameters():
        weights.data.normal_(0, 1 if weights.dim() > 1 else 0.01)
        weights.data -= weights.data.mean(-1, keepdim=True)
    return model


def assert_plays_as_predict(world, model, policy, scale=lambda rows: rows):
    env = coadapt.to_sb3(world)
    env.seed(1)
    observations, memory, expected = env.reset(), None, []
    for _ in range(world.max_cycles):
        actions, memory = model.predict(scale(observations), memory, deterministic=True)
        observations = env.step(actions)[0]
        expected.append(actions)
    played = coadapt.simulate(world, policy.replace(sample=False), [1], per_agent=True)["action"][0]
    assert np.ptp(expected) == 1
    assert np.array_equal(played, expected)


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, RecurrentPPO, TRPO, QRDQN, MyPPO])
def test_a_model_and_its_zip_play_as_predict_does(algorithm, tmp_path):
    kind = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    shape = {"net_arch": [32], "activation_fn": torch.nn.ELU}
    small = {"buffer_size": 100} if algorithm in (DQN, QRDQN) else {}
    model = scrambled(
        algorithm(kind, coadapt.to_sb3(ECONOMY), policy_kwargs=shape, seed=0, **small)
    )
    model.save(tmp_path / "model.zip")
    live = coadapt.from_sb3(model)
    coadapt.save_policy(live, tmp_path / "saved")
    bare, saved = (coadapt.load_policy(tmp_path / name) for name in ("model.zip", "saved"))
    assert repr(live) == repr(saved) == f"{algorithm.__name__}(1 trained network)"
    assert repr(bare) == repr(live).removeprefix("My")
    for policy in (live, bare, saved):
        assert_plays_as_predict(ECONOMY, model, policy)
        assert_same_play(ECONOMY, live, policy)
    assert coadapt.evaluate(model, "uptake/small", runs=8).candidates == [repr(live)]


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_policy_samples_as_often_as_predict(algorithm):
    world = coadapt.envs.BarNights(n_agents=20_000, n_nights=3, max_cycles=1)
    model = algorithm("MlpPolicy", coadapt.to_sb3(world.replace(n_agents=1)), seed=0)
    played = coadapt.simulate(world, coadapt.from_sb3(scrambled(model)), per_agent=True)["action"]
    model.exploration_rate = 0.05
    expected = [model.predict(np.zeros(7))[0] for _ in range(2000)]
    shares = [np.bincount(np.ravel(a), minlength=3) / np.size(a) for a in (played, expected)]
    assert shares[0] == pytest.approx(shares[1], abs=0.03)


def test_dropout_is_off_in_play_and_the_model_is_left_as_it_was():
    model = quick_ppo(coadapt.to_sb3(ECONOMY), policy_kwargs={"features_extractor_class": Noisy})
    policy = coadapt.from_sb3(scrambled(model.learn(1)))
    assert model.policy.training
    assert_plays_as_predict(ECONOMY, model, policy)
    before = coadapt.simulate(ECONOMY, policy)
    scrambled(model).learn(1)
    assert before.equals(coadapt.simulate(ECONOMY, policy))


@pytest.mark.parametrize("algorithm", [quick_ppo, partial(DQN, "MlpPolicy", buffer_size=999)])
def test_a_normalised_model_needs_its_statistics(algorithm, tmp_path):
    env = VecNormalize(VecCheckNan(coadapt.to_sb3(ECONOMY)))
    model = scrambled(algorithm(env).learn(400))
    model.save(zipped := tmp_path / "model.zip")
    env.save(statistics := tmp_path / "statistics.pkl")
    for alone in (zipped, type(model).load(zipped)):
        with refuses("VecNormalize", "vec_normalize="):
            coadapt.from_sb3(alone)
    with refuses("pickle", "trust"):
        coadapt.load_policy(zipped, vec_normalize=statistics)
    coadapt.save_policy(coadapt.from_sb3(model), tmp_path / "saved")
    for policy in (
        coadapt.from_sb3(zipped, vec_normalize=env),
        coadapt.load_policy(zipped, vec_normalize=statistics, trust=True),
        coadapt.load_policy(tmp_path / "saved"),
    ):
        assert_plays_as_predict(ECONOMY, model, policy, env.normalize_obs)


@pytest.mark.parametrize("algorithm", [quick_ppo, partial(DQN, "MlpPolicy", buffer_size=999)])
def test_normalised_rewards_alone_need_nothing(algorithm, tmp_path):
    model = scrambled(algorithm(VecNormalize(coadapt.to_sb3(ECONOMY), norm_obs=False)).learn(400))
    model.save(tmp_path / "model.zip")
    assert_plays_as_predict(ECONOMY, model, coadapt.load_policy(tmp_path / "model.zip"))


class Halving(VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 2, *rest


def test_a_model_that_saw_other_observations_is_refused(tmp_path):
    wrappers, seat = gymnasium.wrappers, partial(coadapt.to_gymnasium, ONE_SEAT)
    quick_ppo(wrappers.NormalizeObservation(seat())).save(tmp_path / "scaled.zip")
    with refuses("other fields or scales", "attendance"):
        coadapt.simulate(BAR, coadapt.load_policy(tmp_path / "scaled.zip"))
    quick_ppo(coadapt.to_sb3(BAR.replace(history=19, observe_identity=True))).save(
        tmp_path / "other.zip"
    )
    with refuses("identity"):
        coadapt.simulate(BAR, coadapt.load_policy(tmp_path / "other.zip"))
    with refuses("TransformObservation"):
        coadapt.from_sb3(quick_ppo(wrappers.TransformObservation(seat(), np.sqrt, None)))
    with refuses("Halving"):
        coadapt.from_sb3(quick_ppo(Halving(coadapt.to_sb3(BAR))).learn(1))


class Flipping(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        self.venv.step_async(1 - actions)

    def step_wait(self):
        return self.venv.step_wait()


class Generous(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 1, *rest


def through_supersuit(wrap):
    env = supersuit.pettingzoo_env_to_vec_env_v1(wrap(coadapt.to_pettingzoo(BAR)))
    return supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3")


def test_wrappers_are_judged_by_what_they_do(tmp_path):
    for env in (
        Flipping(coadapt.to_sb3(BAR)),
        VecNormalize(VecNormalize(coadapt.to_sb3(BAR))),
        through_supersuit(partial(supersuit.delay_observations_v0, delay=1)),
    ):
        with refuses("trained behind"):
            coadapt.from_sb3(quick_ppo(env, seed=None))
    logged = Monitor(Generous(coadapt.to_gymnasium(ONE_SEAT)), str(tmp_path / "log"))
    for env in (logged, through_supersuit(lambda env: env)):
        coadapt.simulate(BAR, coadapt.from_sb3(quick_ppo(env, seed=None)))
    assert len((tmp_path / "log.monitor.csv").read_text().splitlines()) == 2
    with refuses("not trained under"):
        coadapt.from_sb3(
            quick_ppo(logged).learn(1), vec_normalize=VecNormalize(coadapt.to_sb3(BAR))
        )


def test_a_model_whose_layers_were_swapped_is_not_saved(tmp_path):
    model = quick_ppo(coadapt.to_sb3(BAR))
    model.policy.mlp_extractor.policy_net[1] = torch.nn.ReLU()
    with refuses("policy_kwargs"):
        coadapt.save_policy(coadapt.from_sb3(model), tmp_path)


def test_a_model_that_cannot_be_played_exactly_is_refused_by_name(tmp_path):
    class Contrary(PPO):
        def predict(self, *arguments, **keywords):
            return 0, None

    for algorithm in (MaskablePPO, ARS, Contrary):
        model = algorithm("MlpPolicy", coadapt.to_gymnasium(ONE_SEAT))
        with refuses(algorithm.__name__):
            coadapt.from_sb3(model)
        if algorithm is not Contrary:
            model.save(tmp_path / "model.zip")
            with refuses(algorithm.__name__):
                coadapt.load_policy(tmp_path / "model.zip")
    with refuses("from_sb3"):
        coadapt.from_sb3(Fixed())


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_loading_runs_no_pickle(tmp_path):
    model, mark = quick_ppo(coadapt.to_sb3(BAR)).learn(1), tmp_path / "ran"
    model.save(tmp_path / "honest.zip")
    with zipfile.ZipFile(tmp_path / "honest.zip") as honest:
        members = {name: honest.read(name) for name in honest.namelist()}

    def rewritten(changes):
        with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
            for name, content in (members | changes).items():
                archive.writestr(name, content)
        return tmp_path / "model.zip"

    fields, payload = json.loads(members["data"]), pickle.dumps(LeavesAMark(mark))
    for field in fields.values():
        if isinstance(field, dict) and ":serialized:" in field:
            field[":serialized:"] = base64.b64encode(payload).decode()
    loaded = coadapt.load_policy(rewritten({"data": json.dumps(fields)}))
    assert_same_play(BAR, loaded, coadapt.from_sb3(model))
    with refuses("damaged"):
        coadapt.load_policy(rewritten({"policy.pth": payload}))
    assert not mark.exists()


def test_a_model_with_classes_of_its_own_loads_only_if_trusted(tmp_path):
    model = quick_ppo(coadapt.to_sb3(BAR), policy_kwargs={"features_extractor_class": Noisy})
    coadapt.save_policy(coadapt.from_sb3(model), tmp_path)
    with refuses("features_extractor_class", "trust=True"):
        coadapt.load_policy(tmp_path)
    assert_same_play(BAR, coadapt.load_policy(tmp_path, trust=True), coadapt.from_sb3(model))


def test_the_saved_networks_are_files_that_sb3_opens(tmp_path):
    for algorithm in (PPO, DQN):
        policy = coadapt.train(BAR, algorithm.__name__, steps=2000, n_worlds=2).policy
        coadapt.save_policy(policy, tmp_path / algorithm.__name__)
        model = algorithm.load(tmp_path / algorithm.__name__ / "network_0.zip")
        assert_same_play(BAR, policy, coadapt.from_sb3(model))


def test_a_world_with_a_model_in_its_background_pickles_and_copies():
    model = RecurrentPPO("MlpLstmPolicy", coadapt.to_sb3(BAR), seed=0)
    env = coadapt.to_gymnasium(coadapt.with_background(BAR, coadapt.from_sb3(scrambled(model)), 19))
    env.reset(seed=0)
    env.step(1)
    copies = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    first, *others = ([each.step(1)[4] for _ in range(10)] for each in copies)
    assert others == [first, first]
