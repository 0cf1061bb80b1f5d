"""IPPO's arithmetic, against hand-computed batches, Stable-Baselines3 and plain PyTorch."""

import math
from functools import cached_property

import numpy as np
import pytest
import torch
from matrix_game import DILEMMA, MatrixGame
from stable_baselines3 import PPO
from support import BAR, ECONOMY, NIGHTS, refuses

import coadapt
from coadapt.core.observation import Observation
from coadapt.policies import Fixed
from coadapt.policies.neural import inputs
from coadapt.policies.neural.normaliser import Normaliser
from coadapt.policies.neural.stack import Architecture, Stack
from coadapt.training import ppo
from coadapt.training.networks import learners, trainer
from coadapt.training.networks.learners import Optimiser


def test_advantages_by_hand():
    rewards, values = np.float32([[[1], [2]]]), np.float32([[[1], [2], [6]]])
    # The errors are 1 + 1 - 1 and 2 + 3 - 2, the last bootstrapped from the value 6.
    assert ppo.advantages_of(rewards, values, 0.5, 0.5).ravel().tolist() == [1 + 3 / 4, 3]


def actor_loss(logits, actions, old_probs, advantages, rows=None, samples=None, ent_coef=0.0):
    log_probs, everyone = logits.detach().log_softmax(1), np.arange(np.shape(actions)[1])
    return ppo.actor_loss(
        log_probs.numpy(),
        log_probs.exp().numpy(),
        everyone if rows is None else rows,
        everyone if samples is None else samples,
        np.int8(actions),
        np.float32(old_probs),
        np.float32(advantages),
        0.2,
        ent_coef,
    )


def test_losses_by_hand():
    logits = torch.tensor([[[0.75, 0.75, 0.75], [0.25, 0.25, 0.25]]]).log()
    # The advantages are normalised to 1, 0 and -1. The ratios 1.5 and 0.5 are clipped to 1.2
    # and 0.8, and so have no gradient; with the opposite advantages, neither is clipped.
    gradient, *figures = actor_loss(logits, [[0, 1, 1]], [[0.5] * 3], [[5, 3, 1]])
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert figures == pytest.approx([-(1.2 - 0.8) / 3, entropy, 1])
    assert not gradient.any()
    gradient, loss, *_ = actor_loss(logits, [[0, 1, 1]], [[0.5] * 3], [[1, 3, 5]])
    assert loss == pytest.approx((1.5 - 0.5) / 3)
    # A logit moves its own action's log-probability by 1 - p, and the other's by -p.
    by_first_logit = np.array([1.5 * 0.25, 0, 0.5 * 0.75]) / 3
    assert gradient[0] == pytest.approx(np.array([by_first_logit, -by_first_logit]))
    outputs, both = np.float32([[[1, 9], [9, 2]]]), np.arange(2)
    gradient, loss = ppo.squared_error(outputs, both, both, both[None], np.float32([[0, 5]]))
    assert (loss, gradient[0].tolist()) == (5, [[1, 0], [0, -3]])


def test_the_gradients_are_those_of_the_losses_in_plain_pytorch():
    torch.manual_seed(0)
    logits, values = (torch.randn(3, width, 7, requires_grad=True) for width in (4, 1))
    actions, old_probs = torch.randint(4, (3, 50)), 0.1 + 0.3 * torch.rand(3, 50)
    advantages, returns = torch.randn(2, 3, 50)
    rows, samples = torch.randint(7, (30,)), torch.randperm(50)[:30]

    log_probs = logits.log_softmax(1)[:, :, rows]
    ratio = log_probs.gather(1, actions[:, None, samples])[:, 0].exp() / old_probs[:, samples]
    gains = advantages[:, samples]
    gains = (gains - gains.mean(1, keepdim=True)) / (gains.std(1, keepdim=True) + 1e-8)
    policy_loss = -torch.minimum(ratio * gains, ratio.clamp(0.8, 1.2) * gains).mean(1)
    entropy = -(log_probs.exp() * log_probs).sum(1).mean(1)
    value_loss = (values[:, 0, rows] - returns[:, samples]).square().mean(1)
    (policy_loss - 0.3 * entropy + value_loss).sum().backward()

    batch = rows.numpy(), samples.numpy()
    gradient, *_ = actor_loss(logits, actions, old_probs, advantages, *batch, ent_coef=0.3)
    torch.testing.assert_close(torch.from_numpy(gradient), logits.grad)
    only = np.zeros((3, 50), int)
    gradient, _ = ppo.squared_error(values.detach().numpy(), *batch, only, returns.numpy())
    torch.testing.assert_close(torch.from_numpy(gradient), values.grad)


def test_advantages_and_losses_are_sb3s_on_the_same_data():
    world = NIGHTS.replace(max_cycles=8)  # so that the rollout ends by truncation
    model = PPO(
        "MlpPolicy", coadapt.to_sb3(world), n_steps=8, batch_size=96, n_epochs=1, gamma=0.8, seed=0
    )
    steps, (_, callback) = [], model._setup_learn(1)
    callback.on_step = lambda: (
        steps.append((callback.locals["rewards"].copy(), callback.locals["infos"])) or True
    )
    model.collect_rollouts(model.env, callback, buffer := model.rollout_buffer, 8)
    last = torch.tensor(np.array([info["terminal_observation"] for info in steps[-1][1]]))
    values = torch.cat([torch.tensor(buffer.values), model.policy.predict_values(last).detach().T])
    rewards, values = np.array([rewards for rewards, _ in steps]), values.numpy()
    advantages = ppo.advantages_of(rewards[None], values[None], 0.8, model.gae_lambda)
    assert advantages[0] == pytest.approx(buffer.advantages, abs=1e-5)

    model.policy.action_net.weight.data.normal_(0, 0.3)  # far enough for some ratios to be clipped
    rows, everyone = torch.tensor(buffer.observations).flatten(0, 1), np.arange(96)
    logits = model.policy.get_distribution(rows).distribution.logits.T[None]
    taken = (part.reshape(1, -1) for part in (buffer.actions, np.exp(buffer.log_probs), advantages))
    _, policy_loss, entropy, clipped = actor_loss(logits, *taken)
    predicted, returns = model.policy.predict_values(rows).detach(), advantages + values[:-1]
    _, value_loss = ppo.squared_error(
        predicted.numpy().T[None], everyone, everyone, 0 * everyone[None], returns.reshape(1, -1)
    )
    model.train()
    names = ("policy_gradient_loss", "entropy_loss", "value_loss", "clip_fraction")
    theirs = [model.logger.name_to_value[f"train/{name}"] for name in names]
    assert 0 < clipped < 1
    assert [policy_loss, -entropy, value_loss, clipped] == pytest.approx(theirs, abs=1e-5)


def test_a_stack_computes_and_learns_as_plain_pytorch_does():
    torch.manual_seed(0)
    architecture = Architecture(3, [4], 2, "tanh", recurrent=True)
    stack = Stack(architecture, torch.randn(2, architecture.n_weights))
    first, gru, last = torch.nn.Linear(3, 4), torch.nn.GRU(4, 4), torch.nn.Linear(4, 2)
    plain = dict(zip(architecture.shapes, [
        first.weight, gru.weight_ih_l0, gru.weight_hh_l0, last.weight,
        first.bias, gru.bias_ih_l0, gru.bias_hh_l0, last.bias,
    ], strict=True))  # fmt: skip
    for name, weights in plain.items():
        weights.data = stack.layers[name][1].reshape(weights.shape).clone()
    ours, theirs = Optimiser(stack, 0.5), torch.optim.Adam(plain.values(), 0.01, eps=1e-5)
    for scale in (10, 0.01, 1):
        rows = torch.randn(2, 5, 6, 3)
        outputs, _ = stack(rows.flatten(1, 2), stack.blank_memory(6))
        expected = last(gru(first(rows[1]).tanh())[0]).flatten(0, 1).T
        torch.testing.assert_close(outputs[1], expected, atol=1e-5, rtol=0)
        (scale * outputs.square().mean((1, 2))).sum().backward()
        ours.step(0.01)
        theirs.zero_grad()
        (scale * expected.square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(plain.values(), 0.5)
        theirs.step()
    for name, weights in plain.items():
        torch.testing.assert_close(
            stack.layers[name][1].ravel(), weights.ravel(), atol=1e-5, rtol=0
        )


@pytest.mark.parametrize("algorithm", ["IPPO", "MAPPO"])
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("world", [BAR, NIGHTS.replace(n_agents=40)])
def test_evaluating_distinct_rows_once_changes_nothing(world, algorithm, recurrent, monkeypatch):
    def trained():
        settings = {"activation": "tanh", "recurrent": recurrent}
        return coadapt.train(world, algorithm, steps=3000, n_worlds=2, settings=settings)

    found, search = [], inputs._distinct_rows
    monkeypatch.setattr(inputs, "_distinct_rows", lambda *a: found.append(search(*a)) or found[-1])
    saving = trained()
    assert all(0 < len(worlds) <= len(samples) / 4 for samples, worlds, _ in found)
    assert found
    monkeypatch.setattr(inputs, "_MOST_DISTINCT", 0)
    plain = trained()
    assert saving.curve.equals(plain.curve)
    for name, weights in plain.policy.state_dict().items():
        assert saving.policy.state_dict()[name] == pytest.approx(weights, abs=1e-4)


def test_training_in_chunks_on_threads_changes_nothing(monkeypatch):
    states = []
    for least_work in (0, math.inf):
        monkeypatch.setattr(trainer, "_LEAST_WORK_FOR_THREADS", least_work)
        monkeypatch.setattr(learners, "_ACTIVATIONS_AT_ONCE", 10**6 if least_work else 1000)
        states.append(
            coadapt.train(ECONOMY, networks="agent", steps=3000, n_worlds=4).policy.state_dict()
        )
    for name, weights in states[0].items():
        assert states[1][name] == pytest.approx(weights, abs=1e-5)


class Recall(coadapt.Parameters, coadapt.World):
    """Pays for repeating the cue of two rounds ago. Only `state()` shows a large random bonus."""

    bonus: float = 0.0

    @cached_property
    def seats(self):
        return coadapt.Game(
            "recall", {"player": 4}, coadapt.Layout([coadapt.Feature("cue")])
        ).all_seats()

    @property
    def records(self):
        return {"right": coadapt.Record("Share of right answers")}

    @property
    def state_layout(self):
        return coadapt.Layout([coadapt.Feature("lucky")])

    def start(self, streams):
        return Cues(self, streams.for_world())


class Cues(coadapt.Episode):
    def __init__(self, world, streams):
        self.world, self.streams, self.cues = world, streams, [0, 0]
        self.observation = self.observe()

    def observe(self):
        cue, self.lucky = np.hsplit(np.float32(self.streams.uniform(2) < 0.5), 2)
        self.cues.append(cue)
        return Observation(self.world.seats.game.layout, cue, np.zeros((len(cue), 4, 0), "f4"))

    def advance(self, actions):
        right = actions == self.cues[-3]
        rewards = right + self.world.bonus * self.lucky
        return coadapt.Step(self.observe(), rewards, right.mean(1, keepdims=True))

    def state(self):
        return self.lucky


def test_a_gru_solves_a_task_that_needs_memory_and_a_feed_forward_network_does_not():
    def right(recurrent):
        policy = coadapt.train(Recall(), steps=150_000, settings={"recurrent": recurrent}).policy
        return coadapt.simulate(Recall(), policy, range(20))["right"].mean()

    assert right(True) > 0.95
    assert right(False) < 0.55


def test_only_mappos_critic_explains_what_the_state_alone_shows():
    def value_loss(algorithm):
        statuses = []
        coadapt.train(
            Recall(bonus=4),
            algorithm,
            steps=100_000,
            settings={"gamma": 0},
            callback=statuses.append,
        )
        return [status.losses for status in statuses if status.losses][-2]["player/value_loss"]

    assert value_loss("MAPPO") < 0.5
    assert value_loss("IPPO") > 3


@pytest.mark.parametrize(("team_spirit", "defects"), [(0, 1), (1, 0)])
def test_team_spirit_turns_a_dilemma_into_a_common_task(team_spirit, defects):
    game, settings = MatrixGame(DILEMMA), {"team_spirit": team_spirit}
    policy = coadapt.train(game, steps=40_000, settings=settings).policy
    assert coadapt.simulate(game, policy, range(9))["first"].values.mean() == pytest.approx(
        defects, abs=0.1
    )


def test_an_actor_predicts_its_own_reward_for_each_action_and_not_the_teams():
    game = MatrixGame(DILEMMA)
    settings = {"predict_rewards": True, "team_spirit": 1, "ent_coef": 5}  # to try both
    policy = coadapt.train(game, steps=40_000, settings=settings).policy
    weights = torch.from_numpy(policy.state_dict()["actors"])
    actor = Stack(policy.architecture(game.seats.game, {}), weights)
    logits, predicted = actor(torch.eye(2)[None])[0][0].mean(1).chunk(2)
    against_itself = np.dot(DILEMMA, logits.softmax(0).numpy())
    assert predicted.tolist() == pytest.approx(against_itself.tolist(), abs=0.1)


@pytest.mark.parametrize("predicts", [False, True])
def test_a_warm_start_may_add_or_drop_the_predicted_rewards(predicts):
    first = coadapt.train(BAR, settings={"predict_rewards": predicts}, steps=20_000).policy
    settings = {"predict_rewards": not predicts, "learning_rate": 1e-9}
    second = coadapt.train(BAR, "MAPPO", start_from=first, settings=settings, steps=100).policy
    rows, logits = torch.rand(1, 5, BAR.seats.game.layout.size), []
    for policy in (first, second):
        weights = torch.from_numpy(policy.state_dict()["actors"])
        logits.append(Stack(policy.architecture(BAR.seats.game, {}), weights)(rows)[0][:, :2])
    torch.testing.assert_close(*logits)


def test_an_algorithm_with_no_loss_for_predicted_rewards_refuses_them():
    with refuses("PQN has no loss for predict_rewards"):
        coadapt.train(BAR, "PQN", settings={"predict_rewards": True}, steps=100)


def test_an_entropy_bonus_that_decays_lets_the_policy_settle():
    def entropies(decay):
        statuses, settings = [], {"ent_coef": 1, "ent_coef_decay": decay}
        coadapt.train(
            MatrixGame(DILEMMA), steps=40_000, settings=settings, callback=statuses.append
        )
        return [v for one in statuses for k, v in (one.losses or {}).items() if "entropy" in k]

    steady, decayed = entropies(False), entropies(True)
    assert decayed[0] == steady[0]
    assert decayed[-1] < steady[-1] / 2


def test_mappo_trains_in_worlds_whose_states_differ_in_size():
    larger = coadapt.with_background(BAR.replace(n_agents=30), Fixed(), focal=20)
    fewer = BAR.replace(n_agents=5)
    assert not coadapt.train([BAR, larger, fewer], "MAPPO", steps=6000, n_worlds=2).interrupted


def test_normalisation_by_hand():
    layout = coadapt.Layout([coadapt.Feature("constant")], [coadapt.Feature("varies", high=10)])
    normalise = Normaliser(layout, np.zeros((2, 3, 2)))
    rows, block = np.float32([[[1, 8]], [[1, 8]]]), inputs.Block("all", slice(0, 2), np.arange(2))
    assert np.array_equal(normalise(rows), rows)
    for rounds in ([[0, 5], [4, 5], [4, 5], [8, 5]], [[8, 5], [4, 5], [9, 9]]):
        seen = layout.observe(len(rounds), 2, constant=0, varies=rounds)
        normalise.add(seen, block, len(rounds) - 1)
    # The first network saw a variance of 6.4. A tenth of each field's range adds 0.01 and 1.
    np.testing.assert_allclose(normalise(rows), [[[10, 4 / 7.4**0.5]], [[10, 3]]], rtol=1e-6)


def test_normalisation_makes_a_faint_cue_learnable_and_is_saved(tmp_path):
    class Faint(Cues):
        def observe(self):
            seen = super().observe()
            return Observation(seen.layout, 0.9 + seen.shared / 20, seen.own)

        def advance(self, actions):
            right = actions == self.cues[-1]
            return coadapt.Step(self.observe(), right, right.mean(1, keepdims=True))

    class Look(Recall):
        def start(self, streams):
            return Faint(self, streams.for_world())

    def right(on):
        policy = coadapt.train(Look(), steps=60_000, settings={"normalize_observations": on}).policy
        coadapt.save_policy(policy, tmp_path / str(on))
        loaded = coadapt.load_policy(tmp_path / str(on))
        return coadapt.simulate(Look(), loaded, range(20))["right"].mean()

    assert right(True) > 0.95
    assert right(False) < 0.7
    with refuses("normalize_observations=True"):
        coadapt.train(Look(), "IPPO", start_from=tmp_path / "True")
    with refuses("normalize_observations=False"):
        coadapt.train(
            Look(), start_from=tmp_path / "False", settings={"normalize_observations": True}
        )
