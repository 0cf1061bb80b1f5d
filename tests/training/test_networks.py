"""What `NetworkTrainer` gives to any algorithm, tried with one that a user might write."""

import contextlib
import dataclasses
import runpy
from functools import cached_property

import cloudpickle
import numpy as np
import pytest
import torch
from support import BAR, ECONOMY, assert_same_play, assert_same_state, python, refuses, succeeded

import coadapt
from coadapt.training.checkpoints import CHECKPOINT
from coadapt.training.networks import NetworkTrainer, learners

SOURCE = """
import dataclasses
from collections.abc import Callable

import torch

from coadapt.training.networks import NetworkTrainer


class ActorCritic(NetworkTrainer):
    gamma: float = 0.5
    penalty: Callable = torch.square

    def critics(self, actor, n_state):
        return {"values": dataclasses.replace(actor, n_outputs=1, n_state=n_state)}

    def learn(self, rollout):
        targets = rollout.rewards + self.gamma * rollout.predict("values")[1:, ..., 0]
        for batch in self.minibatches():
            errors = targets[batch] - rollout.forward(batch, "values")[..., 0]
            log_probs = rollout.forward(batch).log_softmax(2)
            taken = log_probs.gather(2, rollout.actions[batch][..., None])[..., 0]
            loss = (self.penalty(errors) - taken * errors.detach()).mean()
            self.gradient_step(loss)
        return {"loss": loss}
"""
SMALL = {"steps": 2000, "n_worlds": 3}
EVERY_KIND = [
    {"networks": "shared"},
    {"networks": "role", "recurrent": True, "normalize_observations": True},
    {"networks": "agent", "recurrent": True},
]
every_kind = pytest.mark.parametrize("settings", EVERY_KIND, ids=lambda kind: kind["networks"])


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


@pytest.fixture
def algorithm(request, file):
    name = getattr(request, "param", "own")
    return f"{file}:ActorCritic" if name == "own" else name


every_algorithm = pytest.mark.parametrize(
    "algorithm", ["own", "IPPO", "MAPPO", "PQN"], indirect=True
)


@every_kind
@pytest.mark.parametrize("algorithm", ["own", "PQN"], indirect=True)
def test_a_training_in_parts_ends_as_an_unbroken_one(algorithm, settings, tmp_path):
    def train(**keywords):
        return coadapt.train(ECONOMY, algorithm, settings=settings, **SMALL, **keywords)

    for stop in (500, 1200):
        assert train(out=tmp_path / "out", callback=lambda s, n=stop: s.steps < n).interrupted
    assert_same_state(train(out=tmp_path / "out").policy, train().policy)


def test_its_policy_loads_without_the_code_and_trains_further_with_it(algorithm, file, tmp_path):
    worlds, out = [BAR, BAR.replace(n_agents=15)], tmp_path / "out"
    policy = coadapt.train(worlds, algorithm, steps=4000, n_worlds=2, out=out).policy
    further = coadapt.train(
        BAR, algorithm, networks="agent", start_from=out, steps=40, settings={"learning_rate": 1e-9}
    ).policy
    for kind in ("actors", "values"):
        assert further.state_dict()[kind][7] == pytest.approx(
            policy.state_dict()[kind][0], abs=1e-6
        )
    file.unlink()
    assert_same_play(BAR, coadapt.load_policy(out), policy)
    with refuses("ActorCritic"):
        coadapt.train(BAR, out)
    coadapt.train(BAR, "IPPO", start_from=out, steps=40)  # with new critics


def test_a_class_named_as_a_built_in_one_is_not_taken_for_it():
    class IPPO(NetworkTrainer):
        def learn(self, rollout):
            pass

    with refuses("custom IPPO"):
        coadapt.train(BAR, coadapt.train(BAR, IPPO, steps=40).policy)


def test_a_class_of_a_script_is_sent_by_value(file, tmp_path):
    sent = runpy.run_path(str(file), run_name="__main__")["ActorCritic"](recurrent=True)
    (tmp_path / "job").write_bytes(cloudpickle.dumps((BAR, sent)))
    file.unlink()
    worker = (
        "import coadapt, pickle; job = pickle.load(open('job', 'rb'));"
        "coadapt.save_policy(coadapt.train(*job, steps=1000).policy, 'out')"
    )
    succeeded(python("-c", worker, cwd=tmp_path))
    here = coadapt.train(BAR, sent, steps=1000).policy
    assert_same_state(coadapt.load_policy(tmp_path / "out"), here)


@every_kind
@pytest.mark.parametrize("world", [BAR.replace(n_agents=40), ECONOMY], ids=["bar", "economy"])
def test_a_rollout_gives_each_seat_the_outputs_that_it_acted_on(world, settings, monkeypatch):
    monkeypatch.setattr(learners, "_ACTIVATIONS_AT_ONCE", 1000)
    checked = []

    class Check(NetworkTrainer):
        def critics(self, actor, n_state):
            return {"twin": actor, "unused": dataclasses.replace(actor, n_outputs=1)}

        def start(self, setup):
            super().start(setup)
            for one in self._learners.values():
                one.stacks["twin"].weights.copy_(one.stacks["actors"].weights.mul_(3))

        def learn(self, rollout):
            outputs = rollout.predict()
            probs = outputs[:-1].softmax(3).gather(3, rollout.actions[..., None])[..., 0]
            torch.testing.assert_close(probs, rollout.probs)
            visits = torch.zeros(rollout.actions.shape[:2])
            for batch in self.minibatches():
                visits[batch] += 1
                for kind in ("actors", "twin"):  # the twin's memory is carried on by the trainer
                    torch.testing.assert_close(rollout.forward(batch, kind), outputs[batch])
            checked.append((visits == 2).all())

    settings = settings | {"n_epochs": 2, "normalize_observations": False}
    coadapt.train(world, Check, settings=settings, steps=5000, n_worlds=3)
    assert len(checked) > 3
    assert all(checked)


class Apart(coadapt.Parameters, coadapt.World):
    """Each player is paid for repeating its own cue. The last one's cue and pay can be changed."""

    last: float = 1.0

    @cached_property
    def seats(self):
        layout = coadapt.Layout([], [coadapt.Feature("cue")])
        return coadapt.Game("apart", {"player": 3}, layout).all_seats()

    @property
    def records(self):
        return {"right": coadapt.Record("Share of right answers")}

    @property
    def state_layout(self):
        return coadapt.Layout([coadapt.Feature("first_cue")])

    def start(self, streams):
        return OwnCues(self, streams.for_world())


class OwnCues(coadapt.Episode):
    def __init__(self, world, streams):
        self.layout, self.streams = world.seats.game.layout, streams
        self.scale = np.array([1, 1, world.last])
        self.observation = self.observe()

    def observe(self):
        self.cues = self.streams.uniform(3) < 0.5
        return self.layout.observe(len(self.cues), 3, cue=self.cues * self.scale)

    def advance(self, actions):
        right = actions == self.cues
        return coadapt.Step(self.observe(), right * self.scale, right.mean(1, keepdims=True))

    def state(self):
        return np.float32(self.cues[:, :1])


@every_algorithm
@pytest.mark.parametrize("recurrent", [False, True])
def test_no_agents_network_is_affected_by_anothers(algorithm, recurrent):
    settings = {"networks": "agent", "recurrent": recurrent, "normalize_observations": True}
    one, other = (
        coadapt.train(world, algorithm, settings=settings, **SMALL).policy.state_dict()
        for world in (Apart(), Apart(last=-1000))
    )
    for name in one:
        assert np.array_equal(one[name][:2], other[name][:2])
        assert not np.array_equal(one[name][2], other[name][2])


def test_each_network_descends_the_mean_over_its_own_seats(monkeypatch):
    class Lower(NetworkTrainer):
        def learn(self, rollout):
            self.gradient_step(rollout.forward(self.minibatches()[0])[..., 1].mean())

    for networks in ("shared", "role", "agent"):
        gradients = []
        monkeypatch.setattr(learners, "adam", lambda _, g, *a, to=gradients, **k: to.extend(g[0]))
        coadapt.train(ECONOMY, Lower(networks=networks, max_grad_norm=1e6), steps=130, n_worlds=1)
        # The last weight is the bias of that output.
        assert torch.stack(gradients)[:, -1].numpy() == pytest.approx(1)


def test_statistics_are_checkpointed_only_if_they_are_used(tmp_path):
    coadapt.train(BAR, steps=200, out=tmp_path)
    with np.load(tmp_path / CHECKPOINT) as arrays:
        assert not [name for name in arrays if "observations" in name]


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda outputs: outputs, "one number"),
        (lambda outputs: outputs.detach().mean(), "rollout.forward"),
        (lambda outputs: outputs.mean() * np.nan, "no longer finite"),
    ],
)
def test_a_bad_loss_is_refused(loss, words):
    class Bad(NetworkTrainer):
        def learn(self, rollout):
            self.gradient_step(loss(rollout.forward(self.minibatches()[0])))

    with refuses(words):
        coadapt.train(BAR, Bad, steps=200)


class Alternating(OwnCues):
    def observe(self):
        self.cues = ~getattr(self, "cues", np.ones((len(self.streams), 3), bool))
        return self.layout.observe(len(self.cues), 3, cue=self.cues * self.scale)


@pytest.mark.parametrize("networks", ["shared", "agent"])
def test_observation_statistics_count_every_round_equally(networks):
    class Weekly(Apart):
        max_cycles = 11  # so that a rollout of one round follows each of ten

        def start(self, streams):
            return Alternating(self, streams.for_world())

    settings = {"networks": networks, "normalize_observations": True}
    policy = coadapt.train(Weekly(), steps=33 * 6, n_worlds=2, settings=settings).policy
    count, total, squares = policy.state_dict()["observations"][0, :, 0]
    assert [total / count, squares / count] == pytest.approx([5 / 11, 5 / 11])


@contextlib.contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def torch_settings():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    return torch.get_default_dtype(), torch.get_default_device(), *modes


@every_algorithm
@pytest.mark.parametrize(
    "context",
    [
        doubles,
        lambda: torch.device("meta"),
        torch.no_grad,
        torch.inference_mode,
        lambda: torch.autocast("cpu"),
    ],
    ids=["float64", "meta", "no_grad", "inference_mode", "autocast"],
)
def test_pytorchs_global_settings_change_nothing_and_are_kept(algorithm, context, tmp_path):
    def train(**keywords):
        settings = {"networks": "role", "recurrent": True, "normalize_observations": True}
        return coadapt.train(ECONOMY, algorithm, settings=settings, steps=800, **keywords).policy

    def play(policy):
        return coadapt.simulate(ECONOMY, policy, range(2))

    usual, threads, out = train(), torch.get_num_threads(), tmp_path / "out"
    played, further = play(usual), train(start_from=usual)
    with context():
        before, meanwhile = torch_settings(), set()
        train(
            out=out, callback=lambda status: meanwhile.add(torch_settings()) or status.steps < 400
        )
        assert_same_state(train(out=out), usual)
        assert_same_state(train(start_from=usual), further)
        assert play(coadapt.load_policy(out)).equals(played)
        assert meanwhile == {before} == {torch_settings()}
    assert torch.get_num_threads() == threads
