"""What a training keeps for the networks of one block of seats, and how it steps their weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam

from coadapt.core.arrays import even_slices
from coadapt.core.errors import UsageError
from coadapt.core.state import Arrays, State
from coadapt.policies.neural.inputs import Block
from coadapt.policies.neural.normaliser import Normaliser
from coadapt.policies.neural.stack import Stack

_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-5, "weight_decay": 0}
# Networks are trained a few at a time, so that a layer's activations fit in a core's cache.
_ACTIVATIONS_AT_ONCE = 220_000


class Optimiser:
    """Adam for a stack of networks, with each network's gradient clipped by its own norm.

    It calls Adam's functional form, which spares a second of imports and is quicker to call.
    """

    def __init__(self, stack: Stack, max_grad_norm: float) -> None:
        self.stack, self._max_grad_norm, weights = stack, max_grad_norm, stack.weights
        self._layers = [layer.requires_grad_() for layer in stack.layers.values()]
        self._gradients = np.empty(weights.shape, np.float32)
        self.tensors = {
            "weights": weights,
            "mean": torch.zeros_like(weights),
            "square": torch.zeros_like(weights),
            "step": weights.new_zeros(()),
        }

    def step(self, learning_rate: float, scale: float = 1) -> None:
        """Descend the gradient that `loss.backward()` left, if any, times `scale`, and clear it."""
        flat = self._gradients
        parts = [x.grad.numpy().reshape(len(flat), -1) for x in self._layers if x.grad is not None]
        if not parts:
            return
        np.concatenate(parts, 1, out=flat)
        for layer in self._layers:
            layer.grad = None
        norms = np.sqrt(np.vecdot(flat, flat))
        if not math.isfinite(norms.sum()):
            raise UsageError(
                "The losses are no longer finite. Lower learning_rate, or check the world's "
                "observations and reward_scale."
            )
        flat *= np.minimum(self._max_grad_norm / (norms + 1e-6), scale)[:, None]
        weights, mean, square, step = ([tensor] for tensor in self.tensors.values())
        options: Any = {"lr": learning_rate, "amsgrad": False, "maximize": False, **_ADAM}
        adam(weights, [torch.from_numpy(flat)], mean, square, [], step, fused=True, **options)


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
            kind: [
                Optimiser(Stack(stack.architecture, stack.weights[chunk]), max_grad_norm)
                for chunk in self.chunks
            ]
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
