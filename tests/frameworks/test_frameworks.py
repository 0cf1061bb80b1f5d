"""RLlib, Tianshou, BenchMARL, marl-eval and TorchRL's own wrapper: scripts/test-frameworks."""

import json

import numpy as np
import pytest
import torch
from benchmarl.models import GruConfig
from marl_eval.utils.data_processing_utils import create_matrices_for_rliable, data_process_pipeline
from marl_eval.utils.diagnose_data_errors import DiagnoseData
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from support import (
    BAR,
    ECONOMY,
    ROOT,
    Learned,
    every_world,
    example_return,
    python,
    refuses,
    succeeded,
)
from torchrl.envs import ExplorationType, PettingZooWrapper, check_env_specs, set_exploration_type

import coadapt
from coadapt.policies import CoinFlip, Fixed

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL")


@pytest.mark.parametrize("example", ["rllib_ppo.py", "benchmarl_mappo.py"])
def test_the_example_learns(example, tmp_path):
    assert example_return(example, tmp_path) > -10  # from -25, when half go


def test_with_tianshous_recipe_every_patron_learns_and_without_it_only_the_last(tmp_path):
    code = (ROOT / "examples/frameworks/tianshou_dqn.py").read_text()
    code += """
seen = torch.as_tensor(buffer.obs.obs[:2000])
print(*(one.policy.model(seen)[0].diff().mean().item() for one in learners))
"""

    def leads_of_going(program):
        return np.float64(succeeded(python("-c", program, cwd=tmp_path)).split()[-4:])

    assert (leads_of_going(code) < -0.5).all()
    one_step = leads_of_going(code.replace("horizon=len(env.agents)", "horizon=1"))
    assert (one_step < -0.5).tolist() == [False, False, False, True]


BRIEFLY = {"max_n_frames": 500, "off_policy_n_optimizer_steps": 2}


@pytest.mark.parametrize("algorithm", ["mappo", "ippo", "qmix", "vdn", "iql", "masac", "isac"])
def test_each_benchmarl_algorithm_trains_and_comes_back(algorithm, tmp_path):
    experiment = coadapt.to_benchmarl(ECONOMY).experiment(algorithm, out=tmp_path, **BRIEFLY)
    experiment.run()
    assert experiment.config.loggers == ["csv"]
    assert list(tmp_path.rglob("*info_user_share.csv"))
    larger = ECONOMY.of_size(2, max_cycles=5)
    assert coadapt.evaluate(coadapt.from_benchmarl(experiment), larger, runs=8).runs["return"].any()


@pytest.mark.parametrize(
    ("algorithm", "model"), [("iql", None), ("iql", GruConfig.get_from_yaml())]
)
def test_a_benchmarl_policy_repeats_its_own_rollout(algorithm, model, tmp_path):
    task = coadapt.to_benchmarl(ECONOMY)
    experiment = task.experiment(algorithm, model=model, out=tmp_path, share_policy_params=False)
    env = experiment.test_env
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        rollout = env.rollout(25, experiment.policy)
    policy, seeds = coadapt.from_benchmarl(experiment), env.session._streams.seeds
    actions = coadapt.simulate(ECONOMY, policy, seeds, per_agent=True)["action"].values
    assert 0 < actions.mean() < 1
    assert np.array_equal(actions, np.dstack([rollout[role, "action"] for role in env.group_map]))
    other = task.experiment(algorithm, seed=1, out=tmp_path).test_env
    other.reset()
    assert not set(seeds) & set(other.session._streams.seeds)
    assert not set(seeds) & set(experiment.collector.env.session._streams.seeds)


def test_a_bad_benchmarl_request_is_explained(tmp_path):
    with refuses("Did you mean 'qmix'"):
        coadapt.to_benchmarl(BAR).experiment("qmx", out=tmp_path)
    with refuses("Did you mean 'gamma'"):
        coadapt.to_benchmarl(BAR).experiment("qmix", out=tmp_path, gama=0.5)


def test_marl_eval_loads_the_export(tmp_path):
    rivals = {
        "coins, of three kinds": [Learned(CoinFlip(probability=p)) for p in (0.1, 0.5, 0.9)],
        "one": Fixed(),
        "skips": "MinorityStrategies",
    }
    bars = {
        "a": BAR,
        "b": BAR.replace(max_cycles=4),
        "c": BAR.replace(information="own_experience"),
    }
    coadapt.evaluate(rivals, bars, runs=8, exploitability=False).write(tmp_path)
    data = json.loads((tmp_path / "marl_eval.json").read_text())
    assert all(all(checks.values()) for checks in DiagnoseData(data).check_data().values())
    for name, n_tasks in {"el_farol": 2, "el_farol_2": 1}.items():
        processed = data_process_pipeline(data, ["return"])
        final, by_step = create_matrices_for_rliable(processed, name, ["return"])
        assert final["mean_norm_return"]["coins; of three kinds"].shape == (3, n_tasks)
        assert by_step["mean_norm_return"]["one"].shape == (3, n_tasks, 10)


@every_world
def test_torchrl_finds_the_roles_the_infos_and_the_last_state(world):
    env = PettingZooWrapper(
        coadapt.to_pettingzoo(world), return_state=True, categorical_actions=True
    )
    assert list(env.group_map) == world.seats.role_names
    check_env_specs(env)
    last = env.rollout(100)["next"]
    assert last.shape == (25,)
    assert last["truncated"][-1]
    assert not last["terminated"].any()
    assert last["state"][-1].any()
    assert set(last[world.seats.role_names[0], "info"].keys()) == set(world.records)


@every_world
def test_rllib_can_write_into_the_dicts_and_pass_render_an_argument(world):
    env = ParallelPettingZooEnv(coadapt.to_pettingzoo(world, render_mode="rgb_array"))
    env.reset(seed=0)
    ends = [env.step(dict.fromkeys(world.seats.names, 1))[3]["__all__"] for _ in range(25)]
    assert ends == [False] * 24 + [True]
    assert env.render().dtype == np.uint8


@every_world
def test_rllib_plays_the_aec_form_to_its_end(world):
    env, turns = PettingZooEnv(coadapt.to_pettingzoo(world, "aec")), 0
    observations, truncated = env.reset(seed=0)[0], {"__all__": False}
    while not truncated["__all__"]:
        observations, _, _, truncated, _ = env.step(dict.fromkeys(observations, 1))
        turns += 1
    assert turns == 25 * len(world.seats)
