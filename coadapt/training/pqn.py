"""PQN: Q-learning with no replay buffer and no target network (Gallici et al. 2024).

Many worlds at once take the place of the buffer, and LayerNorm keeps the values stable. Unlike the
authors' code, this uses Adam rather than RAdam, and does not normalise inputs by BatchNorm.

Copy this file to begin an algorithm of your own: `NetworkTrainer` does all that is not here.
Shapes: T rounds in W worlds of n seats, and K actions. A minibatch has B rounds of single worlds.
"""

from typing import Annotated

from coadapt.core.arrays import Features
from coadapt.core.extras import require_extra
from coadapt.core.parameters import Flag, Probability, Rate
from coadapt.core.seats import Seats
from coadapt.policies.neural.stack import Activation
from coadapt.training.networks import NetworkTrainer, Rollout
from coadapt.training.trainer import Budget, Losses

require_extra("torch", "torch")

import torch
from torch import Tensor


class PQN(NetworkTrainer):
    """Parallelised Q-network (Gallici et al. 2024), independent or with VDN's summed values."""

    greedy = True  # the networks' outputs are action values, and the policy takes the highest

    activation: Annotated[Activation, "Of the hidden layers."] = "layer_norm_relu"
    gamma: Annotated[Probability, "The discount."] = 0.5
    q_lambda: Annotated[Probability, "0 bootstraps after one round, 1 after the rollout."] = 0.65
    epsilon_start: Annotated[Probability, "The first chance of a random action."] = 1.0
    epsilon_end: Annotated[Probability, "The last. The trained policy does not explore."] = 0.02
    exploration_fraction: Annotated[Rate, "The share of the budget over which it falls."] = 0.3
    vdn: Annotated[Flag, "Fit the sum of the open seats' values to their total reward."] = False

    def budget(self, seats: Seats, max_cycles: int) -> Budget:
        return Budget(n_worlds=min(max(2700 // len(seats), 1), 16), rounds=5000)

    def epsilon(self, progress: float) -> float:
        """It falls in a straight line, and then stays."""
        fallen = min(progress / self.exploration_fraction, 1)
        return self.epsilon_start + fallen * (self.epsilon_end - self.epsilon_start)

    def explore(self, probs: Features, progress: float) -> Features:
        """Epsilon-greedy. `probs` (W, n, K) is 1 for each seat's best action."""
        epsilon = self.epsilon(progress)
        mixed: Features = (1 - epsilon) * probs + epsilon / probs.shape[2]
        return mixed

    def learn(self, rollout: Rollout) -> Losses:
        # The targets come from the networks as they played, and stay fixed through the epochs.
        best = rollout.predict().amax(3)
        targets = lambda_returns(rollout.rewards, best, self.gamma, self.q_lambda)
        for batch in self.minibatches():
            values = rollout.forward(batch)
            taken = values.gather(2, rollout.actions[batch][..., None])[..., 0]
            loss = td_loss(taken, targets[batch], self.vdn)
            self.gradient_step(loss)
        return {"td_loss": loss.item(), "q_value": taken.mean().item()}


def lambda_returns(rewards: Tensor, best: Tensor, gamma: float, q_lambda: float) -> Tensor:
    """Peng's Q(λ) targets (T, W, n), from each round's highest action value, (T + 1, W, n).

    A target is the reward, plus a discounted blend of the next best value and the next target.
    Episodes end only by truncation, so the last value always stands in for what would follow.
    """
    targets, following = torch.empty_like(rewards), best[-1]
    for t in reversed(range(len(rewards))):
        blend = (1 - q_lambda) * best[t + 1] + q_lambda * following
        targets[t] = following = rewards[t] + gamma * blend
    return targets


def td_loss(taken: Tensor, targets: Tensor, vdn: bool) -> Tensor:
    """The mean squared error of the values (B, n) of the actions that were taken.

    In VDN (Sunehag et al. 2018) the team's value is the sum of the seats' values, and its best
    joint action is each seat's best. Targets are linear in rewards and values, so the team's
    target is the sum of the seats' too. The error is divided by n, so that the same settings
    suit a team of any size.
    """
    errors = taken - targets
    if vdn:
        errors = errors.sum(1) / errors.shape[1]
    return errors.square().mean()
