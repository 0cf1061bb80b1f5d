"""PQN's arithmetic against hand-computed batches, and that it learns."""

import numpy as np
import pytest
import torch
from matrix_game import DILEMMA, MatrixGame
from support import BAR, NIGHTS, assert_same_play

import coadapt
from coadapt.envs import TechnologyUptake
from coadapt.policies import CoinFlip, Fixed, ProcessOriented
from coadapt.policies.neural.stack import Architecture, Stack
from coadapt.training.pqn import PQN, lambda_returns, td_loss

# Two rounds in one world of two seats.
REWARDS = torch.tensor([[[1.0, 0]], [[2, -4]]])
VALUES = torch.tensor([[[[9.0, 1], [3, 9]]], [[[4, 2], [0, 8]]], [[[1, 6], [2, -5]]]])


@pytest.mark.parametrize(
    ("q_lambda", "first"), [(0, [3, 4]), (0.25, [3.125, 2.625]), (1, [3.5, -1.5])]
)
def test_targets_by_hand(q_lambda, first):
    # The last targets are 2 + 6/2 = 5 and -4 + 2/2 = -3. With a lambda of 1/4, the first are
    # 1 + (3/4 * 4 + 1/4 * 5) / 2 and 0 + (3/4 * 8 - 1/4 * 3) / 2.
    targets = lambda_returns(REWARDS, VALUES.amax(3), 0.5, q_lambda)
    assert targets[:, 0].tolist() == [first, [5, -3]]


@pytest.mark.parametrize(
    ("vdn", "expected"),
    [
        # The seats took the values 1 and 9, and then 4 and 0.
        (False, ((1 - 3.125) ** 2 + (9 - 2.625) ** 2 + (4 - 5) ** 2 + (0 + 3) ** 2) / 4),
        # The team earned 1 and -2, and its best values are 12 and 8. So its targets are
        # -2 + 8/2 = 2 and, before that, 1 + (3/4 * 12 + 1/4 * 2) / 2 = 5.75.
        (True, (((10 - 5.75) / 2) ** 2 + ((4 - 2) / 2) ** 2) / 2),
    ],
)
def test_an_update_by_hand(vdn, expected):
    class Batch:
        actions, rewards = torch.tensor([[[1, 1]], [[0, 0]]]), REWARDS
        predict, forward = staticmethod(lambda: VALUES), staticmethod(lambda batch: VALUES[batch])

    class Still(PQN):
        def minibatches(self):
            return [(np.array([1, 0]), np.array([0, 0]))]

        def gradient_step(self, loss):
            assert loss.item() == expected

    assert Still(gamma=0.5, q_lambda=0.25, vdn=vdn).learn(Batch)["td_loss"] == expected


def test_in_vdn_errors_that_cancel_cost_nothing():
    assert td_loss(torch.tensor([[3.0, -1]]), torch.tensor([[1.0, 1]]), vdn=True) == 0


def test_exploration_by_hand():
    pqn, best = PQN(epsilon_end=0.2, exploration_fraction=0.5), np.float32([[[0, 1]]])
    chances = [pqn.explore(best, progress)[0, 0, 0] for progress in (0, 0.25, 0.5, 1)]
    assert chances == pytest.approx([0.5, 0.3, 0.1, 0.1])


def test_layer_norm_is_pytorchs():
    torch.manual_seed(0)
    architecture = Architecture(3, [4], 2, "layer_norm_relu")
    stack, rows = Stack(architecture, torch.randn(2, architecture.n_weights)), torch.randn(2, 5, 3)
    w, f = {name: layer[1].squeeze(1) for name, layer in stack.layers.items()}, torch.nn.functional
    x = f.linear(rows[1], w["hidden0"], w["hidden0_bias"])
    x = f.layer_norm(x, [4], w["norm0_gain"], w["norm0_bias"]).relu()
    torch.testing.assert_close(stack(rows)[0][1].T, f.linear(x, w["output"], w["output_bias"]))
    assert (Stack(architecture, architecture.initial_weights([0])).layers["norm0_gain"] == 1).all()


@pytest.mark.parametrize("networks", ["shared", "agent"])
@pytest.mark.parametrize(("vdn", "defects"), [(False, 1), (True, 0)])
def test_only_with_vdn_do_the_prisoners_cooperate(vdn, defects, networks):
    game = MatrixGame(DILEMMA)  # with gamma=0 no threat counts, so defecting is dominant
    policy = coadapt.train(game, PQN(vdn=vdn, networks=networks, gamma=0), steps=40_000).policy
    assert coadapt.simulate(game, policy, range(3))["first"].mean() == defects


# In a smaller economy, a constant action already does as well as the learners.
FIRMS = coadapt.with_background(
    TechnologyUptake(max_cycles=100), ProcessOriented(), focal=5, focal_role="firm"
)


@pytest.mark.parametrize(
    ("world", "networks", "measure"),
    [
        (BAR, "agent", "mean_return"),
        (NIGHTS, "agent", "societal_benefit"),
        (FIRMS, "shared", "mean_return"),
    ],
    ids=["bar", "nights", "economy"],
)
def test_it_beats_a_coin_and_every_constant_action(world, networks, measure):
    def score(policy):
        return coadapt.simulate(world, policy, range(20))[measure].mean()

    steps = 1500 * 8 * len(world.seats)
    policy = coadapt.train(world, "PQN", networks=networks, steps=steps, n_worlds=8).policy
    constants = [Fixed(action=action) for action in range(world.seats.game.n_actions)]
    assert score(policy) > max(map(score, [CoinFlip(), *constants]))


def test_its_policy_is_greedy_and_trains_further_as_it_was_trained(tmp_path):
    policy = coadapt.train(BAR, PQN(vdn=True, recurrent=True), steps=400, out=tmp_path).policy
    assert_same_play(BAR, coadapt.load_policy(tmp_path), policy)
    assert repr(policy) == "PQN(1 trained recurrent network, greedy)"
    further = coadapt.train(BAR, tmp_path, steps=400).policy
    assert further.parameters == policy.parameters
    assert further.trained_with["vdn"]
