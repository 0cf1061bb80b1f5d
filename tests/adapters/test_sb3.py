from functools import partial

import numpy as np
import pytest
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize, VecVideoRecorder
from support import BAR, every_world, python, refuses, succeeded

import coadapt
from coadapt.envs import ElFarol, TechnologyUptake
from coadapt.policies import GeneticAR

quick_ppo = partial(PPO, "MlpPolicy", n_steps=32, batch_size=32, n_epochs=1)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters())


@every_world
def test_the_last_step_survives_the_automatic_reset(world):
    env, twin = coadapt.to_sb3(world, n_worlds=2), coadapt.to_pettingzoo(world)
    env.seed(6)
    env.reset()
    twin.reset(seed=7)
    total = 0
    while twin.agents:
        observations, rewards, dones, infos = env.step(np.ones(env.num_envs))
        last, theirs, _, _, figures = twin.step(dict.fromkeys(twin.agents, 1))
        agent = twin.possible_agents[-1]
        total += theirs[agent]
        assert rewards[-1] == np.float32(theirs[agent])
        assert set(dones) == {not twin.agents}
        assert len(set(map(id, infos))) == env.num_envs
    info = infos[-1]
    assert np.array_equal(info["terminal_observation"], last[agent])
    assert info["TimeLimit.truncated"]
    assert (info["seat_return"], info["episode"]["l"]) == (total, 25)
    assert figures[agent].items() <= info.items()
    assert np.array_equal(observations[-1], twin.reset()[0][agent])


@every_world
def test_two_seeded_runs_give_the_same_weights_and_log_episodes(world, tmp_path):
    def trained(seed):
        model = quick_ppo(coadapt.to_sb3(world, 2), seed=seed)
        model.set_logger(configure(str(tmp_path), ["csv"]))
        return weights(model.learn(1))

    assert torch.equal(trained(0), trained(0))
    assert not torch.equal(trained(0), trained(1))
    assert "rollout/ep_rew_mean" in (tmp_path / "progress.csv").read_text()


@every_world
def test_normalising_recording_and_evaluating_work(world, tmp_path):
    env = VecNormalize(coadapt.to_sb3(world, 2, render_mode="rgb_array"))
    env = VecVideoRecorder(env, str(tmp_path), lambda step: step == 0, video_length=2)
    judge = VecVideoRecorder(
        VecNormalize(coadapt.to_sb3(world, render_mode="rgb_array")), str(tmp_path), lambda _: False
    )
    callback = EvalCallback(judge, eval_freq=32, n_eval_episodes=2, deterministic=False, verbose=0)
    quick_ppo(env, seed=0).learn(1, callback)
    env.close()
    assert np.isfinite(callback.last_mean_reward)
    assert next(tmp_path.glob("*.mp4")).stat().st_size > 1000


def test_attributes_and_methods():
    env = coadapt.to_sb3(BAR, 2, render_mode="ansi")
    env.reset()
    assert env.get_attr("capacity", [0, 39]) == [12, 12]
    assert not env.has_attr("capcity")
    env.set_attr("note", "mine", 3)
    assert env.get_attr("note", 3) == ["mine"]
    env.set_attr("max_cycles", 1)
    assert env.step(np.zeros(40))[2].all()
    assert np.array_equal(env.env_method("state", indices=[20])[0], env.state()[1])
    assert env.env_method("render", indices=[0])[0].startswith("El Farol")
    with refuses("capacity", "fixed"):
        env.set_attr("capacity", 3)
    with refuses("patron_1", "3"):
        env.step(np.r_[0, 3, np.zeros(38)])


@every_world
def test_the_supersuit_route_still_trains(world):
    env = supersuit.pettingzoo_env_to_vec_env_v1(coadapt.to_pettingzoo(world))
    model = quick_ppo(supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3"))
    before = weights(model)
    assert not torch.equal(before, weights(model.learn(1)))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_in_subprocesses(start_method):
    # Large enough to use the thread pool, here and then in the children.
    bar = coadapt.with_background(
        ElFarol(n_agents=800, capacity=480, max_cycles=3), GeneticAR(), 799
    )
    local = coadapt.to_gymnasium(bar)
    local.reset(seed=1)
    expected = local.step(1)[0]
    env = SubprocVecEnv([partial(coadapt.to_gymnasium, bar)] * 2, start_method)
    try:
        env.seed(0)
        env.reset()
        assert np.array_equal(env.step(np.ones(2, int))[0][1], expected)
    finally:
        env.close()


def test_sb3s_evaluation_and_log_cover_every_seat(tmp_path):
    economy = TechnologyUptake(max_cycles=20)
    model = quick_ppo(coadapt.to_sb3(economy), seed=0, n_steps=20, batch_size=2600).learn(1)
    judge = coadapt.to_sb3(economy)
    judge.seed(3)
    scored, _ = evaluate_policy(model, judge, n_eval_episodes=5)  # as EvalCallback does
    expected = coadapt.simulate(economy, coadapt.from_sb3(model, sample=False), [3])
    assert scored == pytest.approx(expected["mean_return"].item())
    logged = np.mean([episode["r"] for episode in model.ep_info_buffer])
    rewards = model.rollout_buffer.rewards
    bootstrapped = model.gamma * 5  # at most this much value is added to the last reward
    assert logged == pytest.approx(rewards.sum(0).mean(), abs=bootstrapped)


def test_a_missing_extra_says_how_to_install_it():
    script = """
import sys, coadapt
sys.modules["stable_baselines3"] = None
try:
    coadapt.to_sb3
except ImportError as error:
    print(error)
"""
    assert 'pip install ".[sb3]"' in succeeded(python("-c", script))
