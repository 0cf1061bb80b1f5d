"""The user's settings of PyTorch change no result, and are left as they were."""

import pytest
import torch
import xarray as xr
from sb3_contrib import RecurrentPPO
from support import BAR, assert_same_play
from torch_settings import every_setting, under

import coadapt


def runs(policy):
    return coadapt.simulate(BAR, policy, range(3), per_agent=True)


class Shifted(torch.nn.Linear):
    def forward(self, rows):
        return super().forward(rows) + torch.tensor([0, 1])


@every_setting
def test_a_module_plays_saves_and_loads_as_usual(setting, tmp_path):
    module = Shifted(22, 2)
    usual = runs(coadapt.from_torch(module))
    with under(setting):
        coadapt.save_policy(policy := coadapt.from_torch(module, world=BAR), tmp_path)
        for one in (policy, coadapt.load_policy(tmp_path, code=Shifted)):
            xr.testing.assert_equal(runs(one), usual)


def test_a_module_that_was_built_in_float64_plays():
    with under("float64"):
        module = torch.nn.Linear(22, 2)
        policy = coadapt.from_torch(module)
    assert_same_play(BAR, policy, coadapt.from_torch(module.float()))


@every_setting
def test_an_sb3_model_plays_and_loads_as_usual(setting, tmp_path):
    small = {"lstm_hidden_size": 4}
    model = RecurrentPPO("MlpLstmPolicy", coadapt.to_sb3(BAR), seed=0, policy_kwargs=small)
    model.save(tmp_path / "model.zip")
    usual = runs(coadapt.from_sb3(model))
    with under(setting):
        for source in (model, tmp_path / "model.zip"):
            xr.testing.assert_equal(runs(coadapt.from_sb3(source)), usual)


@every_setting
@pytest.mark.parametrize("algorithm", ["PPO", "DQN"])
def test_sb3_trains_and_goes_on_as_usual(algorithm, setting):
    def weights():
        first = coadapt.train(BAR, algorithm, steps=1600, n_worlds=2).policy
        again = coadapt.train(BAR, first, steps=1600, n_worlds=2).policy
        return again.members[0].module.state_dict()

    with under(setting):
        found = weights()
    torch.testing.assert_close(found, weights(), rtol=0, atol=0)
