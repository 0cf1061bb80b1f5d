"""Which worlds a BenchMARL experiment meets, and what it stores: scripts/test-frameworks."""

import pytest
from benchmarl.experiment import Experiment
from support import BAR, refuses

import coadapt
from coadapt.policies import CoinFlip, Fixed

BRIEFLY = {"max_n_frames": 500, "on_policy_n_minibatch_iters": 1}


def seeds(env):
    return set(env.session._streams.seeds)


def test_static_evaluations_repeat_their_own_worlds_and_no_other_seeds(tmp_path):
    met = []
    for seed in (0, 1):
        experiment = coadapt.to_benchmarl(BAR).experiment(
            "ippo", seed=seed, out=tmp_path, evaluation_static=True, create_json=False
        )
        for _ in range(2):
            experiment.evaluate()
            met.append(seeds(experiment.test_env))
        assert not met[-1] & seeds(experiment.collector.env)
    assert met[0] == met[1]
    assert not met[0] & met[2]


def test_a_restored_experiment_meets_new_worlds(tmp_path):
    task = coadapt.to_benchmarl(BAR)
    first = task.experiment("ippo", out=tmp_path, checkpoint_at_end=True, **BRIEFLY)
    met = seeds(first.collector.env)
    first.run()
    (file,) = map(str, tmp_path.rglob("checkpoint_500.pt"))
    reloaded = Experiment.reload_from_file(file, {"max_n_frames": 1000})
    again = task.experiment("ippo", out=tmp_path, restore_file=file)
    assert seeds(reloaded.collector.env) == seeds(again.collector.env)
    assert not met & seeds(reloaded.collector.env)
    reloaded.run()
    assert reloaded.total_frames == 1000


def test_each_world_has_a_task_name_of_its_own():
    among = [coadapt.with_background(BAR, policy, 5) for policy in (Fixed(), CoinFlip())]
    names = [coadapt.to_benchmarl(w).name for w in (BAR, BAR.replace(capacity=4), *among)]
    assert len(set(names)) == 4
    assert names[0].startswith("el_farol")
    assert coadapt.to_benchmarl(BAR.replace()).name == names[0]


def test_a_background_class_from_a_function_trains_and_is_restored(tmp_path):
    class Regular(coadapt.Policy):
        def act(self, observation):
            return (observation["last_action"] >= 0).astype(int)

    task = coadapt.to_benchmarl(coadapt.with_background(BAR, Regular(), 15))
    task.experiment("ippo", out=tmp_path, checkpoint_at_end=True, **BRIEFLY).run()
    (file,) = tmp_path.rglob("checkpoint_500.pt")
    assert Experiment.reload_from_file(str(file)).task.name == task.name


@pytest.mark.parametrize("device", ["meta", "cuda:0"])
def test_another_sampling_device_is_refused(device, tmp_path):
    with refuses("sampling_device", device, "train_device"):
        coadapt.to_benchmarl(BAR).experiment("ippo", out=tmp_path, sampling_device=device)
