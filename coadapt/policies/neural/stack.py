"""Many networks of one shape, evaluated together by batched matrix products.

Shapes: G networks each take B rows in each of T rounds. Activations are (G, features, T * B). With
the rows last, narrow output layers and the softmax over a few actions run at full SIMD width.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from coadapt.core.arrays import Indices
from coadapt.core.extras import require_extra

require_extra("torch", "torch")

import torch
from torch import Tensor

Activation = Literal["relu", "tanh", "layer_norm_relu"]
_OUTPUT_GAIN = 0.01  # so that a new policy is nearly uniform, and a new value nearly zero


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Hidden layers, then a GRU as wide as the last if it is `recurrent`, then a linear output."""

    n_inputs: int
    hidden: Sequence[int]
    n_outputs: int
    activation: Activation = "relu"
    recurrent: bool = False
    n_state: int = 0
    """The size of a global state that the first layer also reads."""

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Of each weight matrix and bias, in the order in which a network stores them."""
        sizes, width = [self.n_inputs, *self.hidden], self.hidden[-1]
        layers = {f"hidden{i}": (sizes[i + 1], sizes[i]) for i in range(len(self.hidden))}
        if self.recurrent:
            layers |= dict.fromkeys(["gru_input", "gru_memory"], (3 * width, width))
        layers["output"] = (self.n_outputs, width)
        biases = {f"{name}_bias": (rows, 1) for name, (rows, _) in layers.items()}
        if self.activation == "layer_norm_relu":
            for i, size in enumerate(self.hidden):
                biases |= dict.fromkeys([f"norm{i}_gain", f"norm{i}_bias"], (size, 1))
        return layers | biases | ({"state": (sizes[1], self.n_state)} if self.n_state else {})

    @property
    def n_weights(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def initial_weights(self, seeds: Sequence[int]) -> Tensor:
        """Orthogonal matrices and zero biases, (G, n_weights), each network from its own seed."""
        stack = Stack(self, torch.from_numpy(np.zeros((len(seeds), self.n_weights), np.float32)))
        rngs = [np.random.default_rng(seed) for seed in seeds]
        for name, matrices in stack.layers.items():
            if name.endswith("_gain"):
                matrices.fill_(1)
            elif not name.endswith("_bias"):
                gain = _OUTPUT_GAIN if name == "output" else 2**0.5 if "hidden" in name else 1
                matrices.data[:] = gain * _orthogonal(rngs, *self.shapes[name])
        return stack.weights


def _orthogonal(rngs: Sequence[np.random.Generator], rows: int, columns: int) -> Tensor:
    tall = max(rows, columns), min(rows, columns)
    q, r = torch.linalg.qr(torch.from_numpy(np.stack([rng.normal(size=tall) for rng in rngs])))
    matrices: Tensor = q * r.diagonal(dim1=1, dim2=2).sign()[:, None]
    return matrices if rows >= columns else matrices.mT


class Stack:
    """`weights` (G, n_weights) holds a network in each row. `layers` are views of it."""

    def __init__(self, architecture: Architecture, weights: Tensor) -> None:
        self.architecture, self.weights, shapes = architecture, weights, architecture.shapes
        parts = weights.split([math.prod(shape) for shape in shapes.values()], 1)  # type: ignore[no-untyped-call]
        self.layers: dict[str, Tensor] = {
            name: part.unflatten(1, shape).detach()
            for (name, shape), part in zip(shapes.items(), parts, strict=True)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Stack, (self.architecture, self.weights)

    def blank_memory(self, n_rows: int) -> Tensor | None:
        """A GRU's state at the start of an episode: (G, width, B)."""
        shape = (len(self.weights), self.architecture.hidden[-1], n_rows)
        return self.weights.new_zeros(shape) if self.architecture.recurrent else None

    def __call__(
        self,
        rows: Tensor,
        memory: Tensor | None = None,
        states: tuple[Tensor, Tensor] | None = None,
        row_of_sample: Indices | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """The outputs (G, n_outputs, T * B) for `rows` (G, T * B, n_inputs), and the last memory.

        `states` holds the distinct global states (S, n_state), and the one that each row is in.
        Samples that have the same row still have their own memories. So a GRU may be given each
        distinct row once, with `row_of_sample` (T * B,). Other networks have outputs by row.
        """
        x = rows.mT
        for i in range(len(self.architecture.hidden)):
            x = self._linear(f"hidden{i}", x)
            if i == 0 and states is not None:
                x = x + (self.layers["state"] @ states[0].T).index_select(2, states[1])
            if self.architecture.activation == "layer_norm_relu":
                x = self._layer_norm(f"norm{i}", x)
            x = x.tanh_() if self.architecture.activation == "tanh" else x.relu_()
        if memory is not None:
            x = self._linear("gru_input", x)
            if row_of_sample is not None:
                x = x.gather(2, torch.from_numpy(row_of_sample).expand(*x.shape[:2], -1))
            x, memory = self._gru(x, memory)
        return self._linear("output", x), memory

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return torch.baddbmm(self.layers[f"{name}_bias"], self.layers[name], x)

    def _layer_norm(self, name: str, x: Tensor) -> Tensor:
        x = x - x.mean(1, keepdim=True)
        x = x * (x.square().mean(1, keepdim=True) + 1e-5).rsqrt()
        return self.layers[f"{name}_bias"].addcmul(x, self.layers[f"{name}_gain"])

    def _gru(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """As `torch.nn.GRU`, which cannot hold several networks. `x` is the inputs' part."""
        _, width, n_rows = memory.shape
        outputs = []
        for given in x.split(n_rows, 2):  # type: ignore[no-untyped-call]
            gates, candidate = given.split([2 * width, width], 1)
            recalled = self._linear("gru_memory", memory).split([2 * width, width], 1)  # type: ignore[no-untyped-call]
            reset, keep = (gates + recalled[0]).sigmoid().chunk(2, 1)
            # This is tanh, by way of PyTorch's much faster sigmoid.
            candidate = 2 * (2 * candidate.addcmul(reset, recalled[1])).sigmoid() - 1
            memory = candidate.lerp(memory, keep)
            outputs.append(memory)
        return torch.cat(outputs, 2), memory
