"""IPPO and MAPPO: proximal policy optimisation (Schulman et al. 2016, 2017) for many agents.

Shapes: G networks, T rounds, C columns, K actions and U rows of outputs. A minibatch is `samples`
(B,), which are places in the (G, T * C) arrays of a rollout; `rows` (B,) says which row each has.
Every mean and SD is taken over one network's own samples, so no network affects another.

The two losses are compiled, with their gradients, because as tensor operations they would take
longer than these small networks do. `pqn.py` shows an algorithm with an ordinary loss.
"""

import dataclasses
import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np

from coadapt.core.arrays import Actions, Features, Indices
from coadapt.core.compiled import kernel
from coadapt.core.extras import require_extra
from coadapt.core.parameters import Flag, NonNegative, Positive, Probability
from coadapt.policies.neural.stack import Architecture
from coadapt.training.networks import NetworkTrainer, Rollout
from coadapt.training.networks.rollout import Chunk
from coadapt.training.trainer import Losses

require_extra("torch", "torch")

import torch

_REWARD_WEIGHT = np.float32(0.5)  # of the predicted rewards' squared error, in the actors' loss


class IPPO(NetworkTrainer):
    """Independent PPO (de Witt et al. 2020): each critic sees only what its actor sees."""

    can_predict_rewards = True

    gamma: Annotated[Probability, "The discount."] = 0.9
    gae_lambda: Annotated[Probability, "Of generalised advantage estimation."] = 0.9
    clip_range: Annotated[Positive, "How far from 1 a probability ratio may pay."] = 0.2
    ent_coef: Annotated[NonNegative, "The weight of the entropy bonus."] = 0.003
    ent_coef_decay: Annotated[Flag, "Lower it in a straight line toward 0."] = False

    def critics(self, actor: Architecture, n_state: int) -> Mapping[str, Architecture]:
        return {"critics": dataclasses.replace(actor, n_outputs=1)}

    def learn(self, rollout: Rollout) -> Losses:
        losses: Any = Counter()  # whose `update` adds
        for name, chunks in rollout.chunks.items():
            batches = self.shuffled(chunks[0].n_columns)
            each = self.map_for(chunks[0], batches[0])
            targets = each(partial(self._targets, rollout), chunks)
            actors, critics = [], []
            for chunk, (advantages, returns) in zip(chunks, targets, strict=True):
                actors.append(partial(self._train_actors, rollout, chunk, batches, advantages))
                critics.append(partial(self._train_critics, chunk, batches, returns))
            for figures in each(operator.call, actors + critics):
                losses.update({f"{name}/{k}": x / len(chunks) for k, x in figures.items()})
        return dict(losses)

    def _targets(self, rollout: Rollout, chunk: Chunk) -> tuple[Features, Features]:
        """The advantages and the returns, each (G, T * C)."""
        shape = len(chunk.block.networks), -1, chunk.n_columns
        values = chunk.predict("critics").numpy().reshape(shape)
        rewards = chunk.take(rollout.rewards).reshape(shape)
        advantages = advantages_of(rewards, values, self.gamma, self.gae_lambda)
        return advantages.reshape(shape[:2]), (advantages + values[:, :-1]).reshape(shape[:2])

    def _train_actors(
        self, rollout: Rollout, chunk: Chunk, batches: Sequence[Indices], advantages: Features
    ) -> Losses:
        actions = chunk.take(rollout.actions)
        own_rewards = chunk.take(rollout.own_rewards) if self.predict_rewards else None
        played = actions, chunk.take(rollout.probs), advantages, self.clip_range
        ent_coef, figures = self.ent_coef * (1 - self._progress * self.ent_coef_decay), {}
        for samples in batches:
            outputs, rows = chunk.forward("actors", samples)
            logits, predicted = outputs.detach().tensor_split([self._seats.game.n_actions], 1)
            log_probs = logits.log_softmax(1)
            gradient, loss, entropy, clipped = actor_loss(
                log_probs.numpy(), log_probs.exp().numpy(), rows, samples, *played, ent_coef
            )
            if own_rewards is not None:
                slopes, figures["reward_loss"] = squared_error(
                    predicted.numpy(), rows, samples, actions, own_rewards
                )
                gradient = np.concatenate([gradient, _REWARD_WEIGHT * slopes], 1)
            outputs.backward(torch.from_numpy(gradient))  # type: ignore[no-untyped-call]
            chunk.optimisers["actors"].step(self.rate_now)
        return {"policy_loss": loss, "entropy": entropy, "clip_fraction": clipped, **figures}

    def _train_critics(self, chunk: Chunk, batches: Sequence[Indices], returns: Features) -> Losses:
        only = np.zeros(returns.shape, np.int64)  # a critic has one output
        for samples in batches:
            values, rows = chunk.forward("critics", samples)
            gradient, loss = squared_error(values.detach().numpy(), rows, samples, only, returns)
            values.backward(torch.from_numpy(gradient))  # type: ignore[no-untyped-call]
            chunk.optimisers["critics"].step(self.rate_now)
        return {"value_loss": loss}


class MAPPO(IPPO):
    """Multi-agent PPO (Yu et al. 2022): each critic also reads the world's global `state()`."""

    def critics(self, actor: Architecture, n_state: int) -> Mapping[str, Architecture]:
        return {"critics": dataclasses.replace(actor, n_outputs=1, n_state=n_state)}


def advantages_of(rewards: Features, values: Features, gamma: float, gae_lambda: float) -> Features:
    """Generalised advantage estimates (G, T, columns), from `values` (G, T + 1, columns).

    A rollout never runs past the end of an episode, and episodes end only by truncation. So the
    last value always stands in for what would have followed.
    """
    advantages = rewards + np.float32(gamma) * values[:, 1:] - values[:, :-1]
    for t in reversed(range(rewards.shape[1] - 1)):
        advantages[:, t] += gamma * gae_lambda * advantages[:, t + 1]
    return advantages


@kernel
def actor_loss(
    log_probs: Features,
    probs: Features,
    rows: Indices,
    samples: Indices,
    actions: Actions,
    old_probs: Features,
    advantages: Features,
    clip_range: float,
    ent_coef: float,
) -> tuple[Features, float, float, float]:
    """The gradient of `policy_loss - ent_coef * entropy` with respect to the logits (G, K, U).

    Also those two figures and the share of clipped samples, as means over the networks.
    """
    (n_networks, n_actions, n_rows), size = probs.shape, len(samples)
    gradient, shares = np.empty_like(probs), np.zeros(n_rows, np.float32)
    for row in rows:
        shares[row] += 1 / size
    policy_loss = entropy = clipped = 0.0
    for g in range(n_networks):
        for action in range(n_actions):
            for row in range(n_rows):
                weight = shares[row] * probs[g, action, row]
                entropy -= weight * log_probs[g, action, row]
                gradient[g, action, row] = ent_coef * weight * (log_probs[g, action, row] + 1)

        mean, sd = _mean_and_sd(advantages[g], samples)
        scale = 1 / (sd + 1e-8) / size
        for i in range(size):
            sample, row, action = samples[i], rows[i], actions[g, samples[i]]
            advantage = (advantages[g, sample] - mean) * scale
            ratio = probs[g, action, row] / max(old_probs[g, sample], 1e-30)
            gain = advantage * ratio  # which is also its own derivative in the log-probability
            clipped_gain = advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
            policy_loss -= min(gain, clipped_gain)
            gradient[g, action, row] -= gain * (gain <= clipped_gain)
            clipped += abs(ratio - 1) > clip_range

        # So far it is with respect to `log_probs`. This takes it back through the softmax.
        totals = np.zeros(n_rows, np.float32)
        for action in range(n_actions):
            for row in range(n_rows):
                totals[row] += gradient[g, action, row]
        for action in range(n_actions):
            for row in range(n_rows):
                gradient[g, action, row] -= probs[g, action, row] * totals[row]
    return gradient, policy_loss / n_networks, entropy / n_networks, clipped / n_networks / size


@kernel
def _mean_and_sd(values: Features, samples: Indices) -> tuple[float, float]:
    """A lone sample is left as it is."""
    if len(samples) == 1:
        return 0.0, 1.0
    total = squares = 0.0
    for sample in samples:
        total, squares = total + values[sample], squares + np.float64(values[sample]) ** 2
    mean = total / len(samples)
    return mean, math.sqrt(max(squares - total * mean, 0) / (len(samples) - 1))


@kernel
def squared_error(
    outputs: Features, rows: Indices, samples: Indices, which: Actions, targets: Features
) -> tuple[Features, float]:
    """The gradient of the mean squared error with respect to `outputs` (G, K, U), and its mean.
    `which` says which of the K outputs each sample's target is for."""
    gradient, loss, share = np.zeros(outputs.shape, np.float32), 0.0, 1 / len(samples)
    for g in range(len(outputs)):
        for i in range(len(samples)):
            k = which[g, samples[i]]
            error = outputs[g, k, rows[i]] - targets[g, samples[i]]
            loss += share * error**2
            gradient[g, k, rows[i]] += 2 * share * error
    return gradient, loss / len(outputs)
