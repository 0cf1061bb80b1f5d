import json
import shutil

import numpy as np
import pytest
import torch
from support import BAR, assert_same_play, flipped, python, refuses, succeeded

import coadapt
from coadapt.policies import Fixed, StatelessQ, TabularQ
from coadapt.policies.catalogue import POLICIES
from coadapt.policies.learner import Learner


@pytest.mark.parametrize("cls", [cls for cls in POLICIES.values() if issubclass(cls, Learner)])
def test_a_tabular_learner_saves_and_loads_without_pickle(cls, tmp_path):
    bar = BAR.replace(signal=5)
    trained = coadapt.train(bar, cls(), steps=20 * 60).policy
    coadapt.save_policy(trained, tmp_path)
    assert_same_play(bar, trained, coadapt.load_policy(tmp_path))
    with np.load(tmp_path / "tables.npz", allow_pickle=False) as tables:
        assert tables["rounds"] == 60
        assert all(len(tables[name]) == 20 for name in cls().blank(bar.seats))


class Threshold:
    n_states = 2

    def __init__(self, cut=0.5):
        self.cut = cut

    def __call__(self, observation):
        return observation["attendance"][..., 0] > self.cut


def test_encoders_are_saved_as_data_or_asked_for_again(tmp_path):
    for name, encoder in {"bins": {"attendance": [0.3, 0.6]}, "code": Threshold(0.6)}.items():
        trained = coadapt.train(BAR, TabularQ(encoder=encoder), steps=2000).policy
        coadapt.save_policy(trained, tmp_path / name)
        changes = {"encoder": encoder} if name == "code" else {}
        assert_same_play(BAR, trained, coadapt.load_policy(tmp_path / name, **changes))
    with refuses("encoder="):
        coadapt.load_policy(tmp_path / "code")
    for name, other in {"bins": {"last_reward": [0.3, 0.6]}, "code": Threshold(0.4)}.items():
        with refuses("encoder"):
            coadapt.load_policy(tmp_path / name, encoder=other)


def test_saved_policies_are_protected_and_checked(tmp_path):
    training = coadapt.train(BAR, StatelessQ(), steps=100)
    with refuses(".policy"):
        coadapt.save_policy(training, tmp_path)
    coadapt.save_policy(training.policy, tmp_path)
    with refuses("already holds"):
        coadapt.save_policy(Fixed(), tmp_path)
    manifest = tmp_path / "policy.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 3', '"format_version": 4'))
    with refuses("version 4", "Upgrade"):
        coadapt.load_policy(tmp_path)


def test_any_flipped_bit_of_the_tables_is_reported_as_damage(tmp_path):
    coadapt.save_policy(coadapt.train(BAR, StatelessQ(), steps=100).policy, tmp_path)
    whole = (tmp_path / "tables.npz").read_bytes()
    for place in range(len(whole)):
        (tmp_path / "tables.npz").write_bytes(flipped(whole, place))
        with refuses("damaged"):
            coadapt.load_policy(tmp_path)


OWN = """
import pathlib, coadapt
pathlib.Path(__file__).with_name("imported").touch()

class Greedy(coadapt.policies.StatelessQ):
    def __init__(self, bonus=0.0, **parameters):
        super().__init__(**parameters)
        self.bonus = bonus
    def learn(self, before, actions, rewards, after):
        super().learn(before, actions, rewards + self.bonus * actions, after)

class Habit:
    def __init__(self, rate=0.1):
        self.rate, self.keenness = rate, 0.5
    def reset(self, seat, rng):
        self.rng = rng
    def act(self, observation):
        return self.rng.random() < self.keenness
    def update(self, observation, action, reward, next_observation):
        self.keenness += self.rate * reward
    def state_dict(self):
        return {"keenness": self.keenness}
    def load_state_dict(self, state):
        self.keenness = state["keenness"]
"""


@pytest.mark.parametrize(
    ("name", "settings"), [("Greedy", {"bonus": 0.4, "alpha": 0.2}), ("Habit", {"rate": 0.02})]
)
def test_a_users_class_is_imported_only_when_named_or_trusted(name, settings, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "own.py").write_text(OWN)
    trained = coadapt.train(BAR, f"{project}/own.py:{name}", steps=2000, settings=settings).policy
    coadapt.save_policy(trained, project / "saved")
    project = shutil.move(project, tmp_path / "moved")
    (project / "imported").unlink()
    with refuses(f'code="file.py:{name}"', "trust=True"):
        coadapt.load_policy(project / "saved")
    assert not (project / "imported").exists()
    assert str(tmp_path) not in (project / "saved/policy.json").read_text()
    for keywords in ({"trust": True}, {"code": f"{project}/own.py:{name}"}):
        assert_same_play(BAR, trained, coadapt.load_policy(project / "saved", **keywords))
    line = ["run", "el-farol", "moved/saved", "-w", "max_cycles=2", "--trust"]
    succeeded(python("-m", "coadapt", *line, cwd=tmp_path))


def test_a_manifest_cannot_name_code_to_run(tmp_path):
    coadapt.save_policy(Fixed(), tmp_path)
    honest = json.loads((tmp_path / "policy.json").read_text())
    mkdir = {"name": "mkdir", "module": "os", "file": None, "instance": False}
    for changes in (
        {"policy": "os:mkdir"},
        {"code": mkdir},
        {"code": [1]},
        {
            "policy": "PerAgent",
            "needs": {"agent_class": mkdir},
            "parameters": {"path": str(tmp_path / "ran")},
        },
        {"sha256": {"../policy.json": ""}},
    ):
        (tmp_path / "policy.json").write_text(json.dumps(honest | changes))
        with refuses():
            coadapt.load_policy(tmp_path)
    assert not (tmp_path / "ran").exists()


class Sharpened(torch.nn.Module):
    def __init__(self, n_inputs, sharpness, squash=None):
        super().__init__()
        self.sharpness, self.squash, self.linear = sharpness, squash, torch.nn.Linear(n_inputs, 2)

    def forward(self, rows):
        return self.sharpness * self.linear(self.squash(rows) if self.squash else rows)


def test_a_modules_structure_is_saved_as_data_where_it_can_be(tmp_path):
    nn = torch.nn
    layers = nn.Linear(22, 8, bias=False), nn.BatchNorm1d(8), nn.LayerNorm(8), nn.LeakyReLU(0.3)
    modules = {
        "plain": nn.Sequential(*layers, nn.Linear(8, 2)),
        "own": nn.Sequential(Sharpened(22, 9)),
        "function": Sharpened(22, 9, torch.sin),
    }
    policies = {name: coadapt.from_torch(module, world=BAR) for name, module in modules.items()}
    for name, needs in {
        "plain": {},
        "own": {"code": Sharpened},
        "function": {"module": Sharpened(22, 9, torch.sin)},
    }.items():
        coadapt.save_policy(policies[name], tmp_path / name)
        assert_same_play(BAR, policies[name], coadapt.load_policy(tmp_path / name, **needs))
    with refuses("code="):
        coadapt.load_policy(tmp_path / "own")
    with refuses("module="):
        coadapt.load_policy(tmp_path / "function")
    with refuses("other logits"):
        coadapt.load_policy(tmp_path / "function", module=Sharpened(22, 9, torch.cos))


def test_a_state_that_would_need_pickle_is_refused(tmp_path):
    class Hoarder(Fixed):
        def state_dict(self):
            return {"table": {"a": object()}}

    with refuses("pickle", "'table.a'"):
        coadapt.save_policy(Hoarder(), tmp_path)
