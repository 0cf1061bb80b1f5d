"""A training with a folder loses nothing when it is stopped."""

import errno
import os
import random
import signal
from collections import deque

import numpy as np
import pandas as pd
import pytest
import torch
from support import BAR, ECONOMY, assert_same_state, flipped, python, refuses, started, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import coadapt
from coadapt import with_background
from coadapt.core.state import same_state
from coadapt.policies import Bell, GeneticAR, StatelessQ, TabularQ, Thompson
from coadapt.training.loop import TrainingRun

AMONG = [with_background(BAR, others, 16) for others in (GeneticAR(generations=1), StatelessQ())]


class Explores:
    def reset(self, seat, rng):
        self.rng, self.mood, self.total = rng, rng.random(), 0.0

    def act(self, observation):
        return self.rng.random() + random.random() < 2 * self.mood

    def update(self, observation, action, reward, next_observation):
        self.total += reward

    def state_dict(self):
        return {"total": self.total}

    def load_state_dict(self, state):
        self.total = state["total"]


CASES = {
    "one agent's draws": (BAR, Explores, {}),
    "tabular": (AMONG, TabularQ(), {}),
    "first draws": (BAR, Bell(), {}),
    "normal draws": (coadapt.envs.BarNights(n_agents=9, max_cycles=25), Thompson(), {}),
    "distinct rows": (BAR, "IPPO", {"n_worlds": 2, "settings": {"n_minibatches": 2}}),
    "per agent": (AMONG, "MAPPO", {"n_worlds": 3, "networks": "agent"}),
    "recurrent": (
        ECONOMY,
        "MAPPO",
        {"n_worlds": 2, "networks": "role", "settings": {"recurrent": True}},
    ),
}


@pytest.mark.parametrize(("world", "algorithm", "keywords"), CASES.values(), ids=CASES)
def test_a_training_in_many_parts_ends_as_an_unbroken_one(world, algorithm, keywords, tmp_path):
    unbroken = coadapt.train(world, algorithm, steps=3000, **keywords)
    stops = unbroken.curve["steps"][
        [0, 12, 24, 25, 34, 51]
    ].tolist()  # in and between rollouts and episodes
    for part in range(len(stops) + 2):
        resumed = coadapt.train(
            world,
            algorithm,
            steps=3000,
            out=tmp_path,
            callback=lambda s: s.steps not in stops,
            **keywords,
        )
        assert resumed.interrupted == (part < len(stops))
    assert_same_state(resumed.policy, unbroken.policy)
    assert_same_state(coadapt.load_policy(tmp_path, code=Explores), unbroken.policy)
    assert resumed.curve.equals(unbroken.curve)


@pytest.mark.parametrize("algorithm", ["PPO", "A2C", "DQN"])
def test_sb3_resumes_with_its_weights(algorithm, tmp_path):
    roomy, keywords = BAR.replace(capacity=20), {"steps": 20_000, "n_worlds": 2, "out": tmp_path}
    first = coadapt.train(
        roomy, algorithm, callback=lambda status: status.steps < 18_000, **keywords
    )
    curve = coadapt.train(roomy, algorithm, **keywords).curve
    assert curve[: len(first.curve)].equals(first.curve)
    assert curve["steps"].iloc[-1] == 20_000
    assert curve["attendance"][-10:].mean() > 17


SCRIPT = """
import pathlib, signal, sys, time, coadapt
from coadapt.training import loop
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup would have it ignored
loop.CHECKPOINT_SECONDS = 0.01

def linger(status):
    if status.steps > 1000 and not pathlib.Path("reached").exists():
        pathlib.Path("reached").touch()
        time.sleep(float(sys.argv[1]))

bar = coadapt.envs.ElFarol(n_agents=20, capacity=12, max_cycles=25)
keywords = {"steps": 4000, "n_worlds": 1, "out": "out", "callback": linger, "progress": print}
print(coadapt.train(bar, sys.argv[2], **keywords).interrupted)
"""


@pytest.mark.parametrize(
    ("number", "algorithm"),
    [
        (signal.SIGKILL, "IPPO"),
        (signal.SIGTERM, "UCB"),
        (signal.SIGHUP, "UCB"),
        (signal.SIGINT, "UCB"),
    ],
)
def test_the_same_program_resumes_after_a_signal(number, algorithm, tmp_path):
    process = started("-c", SCRIPT, 1, algorithm, cwd=tmp_path)
    wait_for((tmp_path / "reached").exists)
    process.send_signal(number)
    said, _ = process.communicate(timeout=60)
    if number == signal.SIGINT:
        assert said.endswith("True\n")
    else:
        assert process.returncode == -number
    if number != signal.SIGKILL:
        assert repr(coadapt.load_policy(tmp_path / "out")) == "UCB() after 51 rounds"
    kept, *_, interrupted = python("-c", SCRIPT, 0, algorithm, cwd=tmp_path).stdout.split()
    assert (int(kept) > 500, interrupted) == (True, "False")
    unbroken = coadapt.train(BAR, algorithm, steps=4000, n_worlds=1)
    assert_same_state(coadapt.load_policy(tmp_path / "out"), unbroken.policy)


def test_the_command_resumes_in_its_default_folder(command, tmp_path):
    (tmp_path / "stops.py").write_text(
        "import os, signal, coadapt\n"
        "class Stops(coadapt.policies.UCB):\n"
        "  def learn(self, *lesson):\n"
        "    super().learn(*lesson)\n"
        "    if self.rounds == 4: os.kill(os.getpid(), signal.SIGTERM)"
    )
    assert command("train el-farol UCB --steps 100")[0] == 0
    line = "train el-farol stops.py:Stops --steps 1000"
    assert python("-m", "coadapt", *line.split(), cwd=tmp_path).returncode == -signal.SIGTERM
    (own,) = tmp_path.glob("results/policy-*")
    assert f"after 10 rounds to results/{own.name}" in command(line)[1]
    with (tmp_path / "stops.py").open("a") as file:
        file.write("\n    self.edited = True")
    assert "your code differs in Stops.learn" in command(f"{line} --out {own}")[1]


def test_another_training_is_refused_and_damage_is_named(tmp_path):
    coadapt.train(BAR, StatelessQ(), steps=100, out=tmp_path)
    with refuses("another training", "capacity is 12 there and 3 here"):
        coadapt.train(BAR.replace(capacity=3), StatelessQ(), steps=100, out=tmp_path)
    with refuses("another training", "alpha"):
        coadapt.train(BAR, StatelessQ(alpha=0.1), steps=100, out=tmp_path)
    (tmp_path / "checkpoint.npz").write_bytes(
        flipped((tmp_path / "checkpoint.npz").read_bytes(), 300)
    )
    with refuses("checkpoint.npz"):
        coadapt.train(BAR, StatelessQ(), steps=100, out=tmp_path)


def test_a_full_disk_is_found_before_the_first_round(tmp_path, monkeypatch):
    def sync_until_full(descriptor):
        if os.fstat(descriptor).st_size > 10_000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync_until_full)
    rounds = []
    with pytest.raises(OSError, match=r"No space.*checkpoint"):
        coadapt.train(BAR, steps=1000, out=tmp_path, callback=rounds.append)
    assert rounds == []
    monkeypatch.undo()
    assert not coadapt.train(BAR, steps=1000, out=tmp_path).interrupted


def test_records_and_losses_are_logged_by_role_once_each(tmp_path):
    keywords = {"networks": "role", "steps": 26 * 50, "n_worlds": 2, "out": tmp_path}
    coadapt.train(ECONOMY, callback=lambda status: status.steps < 500, **keywords)
    training = coadapt.train(ECONOMY, **keywords)
    curve, losses = (pd.read_csv(tmp_path / name) for name in ("learning_curve.csv", "losses.csv"))
    pd.testing.assert_frame_equal(curve, training.curve)
    by_role = (10 * curve["manufacturer/mean_reward"] + 3 * curve["firm/mean_reward"]) / 13
    assert by_role.tolist() == pytest.approx(curve["mean_reward"].tolist())
    assert (losses["steps"] // 26).tolist() == [10, 20, 25, 35, 45, 50]
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for table, name in [
        (curve, "welfare"),
        (losses, "firm/value_loss"),
        (losses, "manufacturer/entropy"),
    ]:
        logged = np.array([(event.step, event.value) for event in board.Scalars(name)])
        assert logged == pytest.approx(table[["steps", name]].to_numpy(), rel=1e-6)


class Listy:
    def reset(self, seat, rng):
        self.state = {"q": [0, 0], "visits": {}, "recent": deque(maxlen=2)}

    def act(self, observation):
        return len(self.state["visits"]) % 2

    def update(self, observation, action, reward, next_observation):
        self.state["q"][action] += 0.1 * (reward - self.state["q"][action])
        self.state["visits"][action, len(self.state["visits"])] = np.float32(reward)
        self.state["recent"].append(reward)

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


class Adaptive(coadapt.Trainer):
    def start(self, setup):
        self.net = torch.nn.Linear(22, 2)
        torch.nn.init.constant_(self.net.weight, 0.1), torch.nn.init.zeros_(self.net.bias)
        self.adam = torch.optim.Adam(self.net.parameters())

    def warm_start(self, policy):
        self.net.load_state_dict(policy.module.state_dict())

    def act(self, observation):
        return observation["last_action"] == 0

    def update(self, transition):
        self.adam.zero_grad()
        self.net(torch.from_numpy(transition.observation.rows())).square().mean().backward()
        self.adam.step()

    def policy(self):
        return coadapt.from_torch(self.net)

    def state_dict(self):
        return {"net": self.net.state_dict(), "adam": self.adam.state_dict()}

    def load_state_dict(self, state):
        self.net.load_state_dict(state["net"])
        self.adam.load_state_dict(state["adam"])


@pytest.mark.parametrize("learner", [Listy, Adaptive])
def test_a_users_state_comes_back_as_it_was_given(learner, tmp_path):
    def killed_at_once(status):
        raise RuntimeError

    keywords = {"steps": 800, "n_worlds": 1, "out": tmp_path}
    with pytest.raises(RuntimeError):
        coadapt.train(BAR, learner, callback=killed_at_once, **keywords)
    coadapt.train(BAR, learner, callback=lambda status: status.steps < 300, **keywords)
    resumed = coadapt.train(BAR, learner, **keywords).policy
    unbroken = coadapt.train(BAR, learner, steps=800, n_worlds=1).policy
    assert same_state(resumed.state_dict(), unbroken.state_dict())


def test_a_folder_whose_training_failed_at_once_is_free_again(tmp_path):
    with pytest.raises(ZeroDivisionError):
        coadapt.train(BAR, "UCB", steps=100, out=tmp_path, callback=lambda status: 1 / 0)
    assert not coadapt.train(BAR, "EXP3", steps=100, out=tmp_path).interrupted


def test_a_policy_whose_checkpoint_was_deleted_is_not_overwritten(tmp_path):
    kept = coadapt.train(BAR, "UCB", steps=100, out=tmp_path).policy
    (tmp_path / "checkpoint.npz").unlink()
    with refuses("another training"):
        coadapt.train(BAR, "EXP3", steps=100, out=tmp_path)
    assert_same_state(kept, coadapt.load_policy(tmp_path))


def test_a_folder_named_after_an_algorithm_can_be_started_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with refuses("ippo", "saved policy"):
        coadapt.train(BAR, start_from="ippo", steps=100)
    first = coadapt.train(BAR, "UCB", steps=100, out="ippo").policy
    by_name, direct = (coadapt.train(BAR, start_from=one, steps=100) for one in ("ippo", first))
    assert_same_state(by_name.policy, direct.policy)


class Drawing(StatelessQ):
    def __init__(self, rng):
        super().__init__()
        self.rng = rng


def test_another_generator_makes_another_training():
    def identity(seed):
        return TrainingRun(BAR, Drawing(np.random.default_rng(seed))).identity

    assert identity(1) == identity(1) != identity(2)


def test_a_state_dict_that_fails_saves_nothing(tmp_path):
    class Misspelt(StatelessQ):
        def state_dict(self):
            return self.tabels

    with refuses("state_dict", "tabels"):
        coadapt.save_policy(Misspelt(), tmp_path)
    assert not (tmp_path / "policy.json").exists()
