"""What a training keeps for the networks of one block of seats, and how it steps their weights."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from coadapt.core.arrays import Features, even_slices
from coadapt.core.compiled import kernel
from coadapt.core.errors import UsageError
from coadapt.core.state import Arrays, State
from coadapt.policies.neural.inputs import Block
from coadapt.policies.neural.normaliser import Normaliser
from coadapt.policies.neural.stack import Stack

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, np.float32(1e-5)
# Networks are trained a few at a time, so that a layer's activations fit in a core's cache.
_ACTIVATIONS_AT_ONCE = 220_000


class Optimiser:
    """Adam for a stack of networks, with each network's gradient clipped by its own norm."""

    def __init__(self, stack: Stack, max_grad_norm: float) -> None:
        self.stack, self._max_grad_norm = stack, max_grad_norm
        weights = stack.weights.requires_grad_().detach()
        self.tensors = {
            "weights": weights,
            "mean": torch.zeros_like(weights),
            "square": torch.zeros_like(weights),
            "step": weights.new_zeros(()),
        }

    def step(self, learning_rate: float, scale: float = 1) -> None:
        """Descend the gradient that `loss.backward()` left, if any, times `scale`, and clear it."""
        if self.stack.weights.grad is None:
            return
        gradient, self.stack.weights.grad = self.stack.weights.grad.numpy(), None
        norms = np.sqrt(np.vecdot(gradient, gradient))
        if not math.isfinite(norms.sum()):
            raise UsageError(
                "The losses are no longer finite. Lower learning_rate, or check the world's "
                "observations and reward_scale."
            )
        scales = np.minimum(self._max_grad_norm / (norms + 1e-6), scale)
        weights, mean, square, step = (tensor.numpy() for tensor in self.tensors.values())
        step += 1
        _adam(weights, mean, square, gradient, scales, float(step), float(learning_rate))
        torch.autograd.graph.increment_version(self.stack.weights)


@kernel
def _adam(
    weights: Features,
    mean: Features,
    square: Features,
    gradient: Features,
    scales: Features,
    step: float,
    learning_rate: float,
) -> None:
    """As `torch.optim.Adam`, which takes longer to call than this takes to run."""
    rate = np.float32(learning_rate / (1 - _BETA1**step))
    correction = np.float32((1 - _BETA2**step) ** -0.5)
    for g in range(len(weights)):
        scale = scales[g]
        for i in range(weights.shape[1]):
            slope = scale * gradient[g, i]
            mean[g, i] += np.float32(1 - _BETA1) * (slope - mean[g, i])
            square[g, i] += np.float32(1 - _BETA2) * (slope * slope - square[g, i])
            weights[g, i] -= rate * mean[g, i] / (np.sqrt(square[g, i]) * correction + _EPSILON)


class Learners:
    def __init__(
        self, block: Block, stacks: Mapping[str, Stack], minibatch: float, max_grad_norm: float
    ) -> None:
        """`stacks` holds the "actors" and any critics. `minibatch` is its usual size."""
        self.block, self.stacks = block, stacks
        self.normaliser: Normaliser | None = None
        count, width = len(block.networks), max(stacks["actors"].architecture.hidden)
        n_chunks = min(math.ceil(count * minibatch * width / _ACTIVATIONS_AT_ONCE), count)
        self.chunks = even_slices(count, n_chunks)
        self.optimisers = {
            kind: [Optimiser(stack.take(chunk), max_grad_norm) for chunk in self.chunks]
            for kind, stack in stacks.items()
        }

    def reset(self, block: Block, n_worlds: int) -> None:
        """An episode begins. In a list of worlds, it may have other seats than the last."""
        self.block, self.n_columns = block, n_worlds * block.seats_each
        # Of the GRUs, at the start of the rollout.
        self.memories = {k: stack.blank_memory(self.n_columns) for k, stack in self.stacks.items()}

    def learned(self) -> Arrays:
        """What a policy keeps, each with a row for each network."""
        weights = {kind: stack.weights.numpy() for kind, stack in self.stacks.items()}
        return weights | ({"observations": self.normaliser.sums} if self.normaliser else {})

    def state_dict(self) -> State:
        state: State = {k: [one.tensors for one in v] for k, v in self.optimisers.items()}
        sums = {"observations": self.normaliser.sums} if self.normaliser else {}
        return state | sums | {"memories": self.memories}

    def load_state_dict(self, state: State) -> None:
        self.memories = state["memories"]
        if self.normaliser:
            self.normaliser.load(state["observations"])
        for kind, optimisers in self.optimisers.items():
            for optimiser, saved in zip(optimisers, state[kind], strict=True):
                for name, tensor in optimiser.tensors.items():
                    tensor.copy_(saved[name])
