"""Many networks of one shape, evaluated together. To PyTorch they are one function of the weights.

Shapes: G networks each take B rows in each of T rounds. Outputs are (G, n_outputs, T * B). With the
rows last, the softmax over a few actions runs at full SIMD width.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from coadapt.core.arrays import Features, Indices
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.policies.neural import kernels

require_extra("torch", "torch")

import torch
from torch import Tensor

Activation = Literal["relu", "tanh", "layer_norm_relu"]
States = tuple[Features, Indices]
"""The distinct global states (S, n_state), and the one that each row is in."""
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
    """`weights` (G, n_weights) holds a network in each row. It may require a gradient."""

    def __init__(self, architecture: Architecture, weights: Tensor) -> None:
        self.architecture, self.weights = architecture, weights
        sizes = {name: math.prod(shape) for name, shape in architecture.shapes.items()}
        ends = zip(sizes, itertools.accumulate(sizes.values()), strict=True)
        self.places = {name: slice(end - sizes[name], end) for name, end in ends}

    @property
    def layers(self) -> dict[str, Tensor]:
        """Views of the weights, each (G, rows, columns)."""
        weights, shapes = self.weights.detach(), self.architecture.shapes
        return {k: weights[:, at].view(len(weights), *shapes[k]) for k, at in self.places.items()}

    def take(self, networks: slice) -> "Stack":
        """A view of some networks. It is made through NumPy, since PyTorch would count a step of
        these networks as a change to all the others, and refuse their backward passes."""
        return Stack(self.architecture, torch.from_numpy(self.weights.numpy()[networks]))

    def blank_memory(self, n_rows: int) -> Tensor | None:
        """A GRU's state at the start of an episode: (G, width, B)."""
        shape = (len(self.weights), self.architecture.hidden[-1], n_rows)
        return self.weights.new_zeros(shape) if self.architecture.recurrent else None

    def __call__(
        self,
        rows: Tensor,
        memory: Tensor | None = None,
        states: States | None = None,
        row_of_sample: Indices | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """The outputs (G, n_outputs, T * B) for `rows` (G, T * B, n_inputs), and the last memory.

        Samples that have the same row still have their own memories. So a GRU may be given each
        distinct row once, with `row_of_sample` (T * B,). Other networks have outputs by row.

        Gradients flow from the outputs to the weights, and nowhere else.
        """
        shape, run, x = self.architecture, _Pass(self), np.ascontiguousarray(rows.numpy())
        self._check(x, memory, states, row_of_sample)
        for i in range(len(shape.hidden)):
            x = run.linear(f"hidden{i}", x, shape.activation == "relu", None if i else states)
            if shape.activation == "tanh":
                x = run.tanh(x)
            elif shape.activation == "layer_norm_relu":
                x = run.layer_norm_relu(f"norm{i}", x)
        if memory is not None:
            before = np.ascontiguousarray(memory.numpy().mT)
            x = run.linear("gru_input", x)
            if row_of_sample is not None:
                x = run.take(x, row_of_sample)
            x = run.gru("gru_memory", x, before)
            memory = torch.from_numpy(x[:, -before.shape[1] :].mT)
        outputs = np.ascontiguousarray(run.linear("output", x).mT)
        if self.weights.requires_grad and torch.is_grad_enabled():
            return _Differentiable.apply(self.weights, run, outputs), memory  # type: ignore[no-untyped-call]
        return torch.from_numpy(outputs), memory

    def _check(
        self, x: Features, memory: Tensor | None, states: States | None, rows: Indices | None
    ) -> None:
        """The kernels trust their shapes."""
        shape, count = self.architecture, len(self.weights)
        fits = x.shape[::2] == (count, shape.n_inputs)
        fits &= states is None or states[0].shape[1] == shape.n_state
        fits &= memory is None or memory.shape[:2] == (count, shape.hidden[-1])
        if not fits:
            raise UsageError(f"These inputs do not fit {count} networks of {shape}.")
        n_samples = x.shape[1] if rows is None else len(rows)
        if memory is not None and (not memory.shape[2] or n_samples % memory.shape[2]):
            raise UsageError("A GRU needs every round of a world, as the `minibatches` have them.")


class _Pass:
    """One evaluation of a stack, on activations (G, rows, features).

    Each layer leaves a step for the way back. The step takes the gradient of the layer's output,
    which it may overwrite, fills in that of its weights, and returns that of its input. It does
    not refer to the pass: in a cycle, the activations would wait for the garbage collector.
    """

    def __init__(self, stack: Stack) -> None:
        self._weights, self._places = stack.weights.numpy(force=True), stack.places
        self._steps: list[Callable[[Features, Features], Features]] = []

    def gradient(self, d_outputs: Features) -> Features:
        gradient, dy = np.zeros(self._weights.shape, np.float32), d_outputs.mT.copy()
        for step in reversed(self._steps):
            dy = step(dy, gradient)
        return gradient

    def linear(
        self, name: str, x: Features, rectify: bool = False, states: States | None = None
    ) -> Features:
        weights, places = self._weights, self._places
        at = places[name].start
        biases = own = self._vector(f"{name}_bias")
        which = np.zeros(x.shape[1], np.intp)
        if states:  # each state's part is computed once, and is the bias of all the rows in it
            seen, which, first = states[0][None], states[1], np.zeros(len(states[0]), np.intp)
            biases = kernels.linear(weights, places["state"].start, seen, own, first, False)
        y = kernels.linear(weights, at, x, biases, which, rectify)

        def step(dy: Features, gradient: Features) -> Features:
            backward = functools.partial(kernels.linear_backward, weights, gradient)
            d_biases = kernels.bias_backward(y, dy, which, biases.shape[1], rectify)
            gradient[:, places[f"{name}_bias"]] = d_biases.sum(1)
            if states:
                backward(places["state"].start, seen, d_biases.copy(), False)
            return backward(at, x, dy, name != "hidden0")

        self._steps.append(step)
        return y

    def take(self, x: Features, rows: Indices) -> Features:
        def step(dy: Features, gradient: Features) -> Features:
            return np.ascontiguousarray(kernels.bias_backward(dy, dy, rows, x.shape[1], False))

        self._steps.append(step)
        return x.take(rows, 1)

    def tanh(self, x: Features) -> Features:
        y: Features = np.tanh(x)
        self._steps.append(lambda dy, _: dy * (1 - y * y))
        return y

    def layer_norm_relu(self, name: str, x: Features) -> Features:
        gains, places = self._vector(f"{name}_gain"), self._places
        y, scales = kernels.layer_norm_relu(x, gains, self._vector(f"{name}_bias"))

        def step(dy: Features, gradient: Features) -> Features:
            d_biases = kernels.bias_backward(y, dy, np.zeros(y.shape[1], np.intp), 1, True)
            d_gains = kernels.layer_norm_backward(x, scales, gains, dy)
            gradient[:, places[f"{name}_gain"]] = d_gains[:, 0]
            gradient[:, places[f"{name}_bias"]] = d_biases[:, 0]
            return dy

        self._steps.append(step)
        return y

    def gru(self, name: str, x: Features, memory: Features) -> Features:
        weights, places, at = self._weights, self._places, self._places[name].start
        y, kept = kernels.gru(weights, at, x, self._vector(f"{name}_bias"), memory)

        def step(dy: Features, gradient: Features) -> Features:
            dx, d_biases = kernels.gru_backward(weights, gradient, at, x, kept, memory, y, dy)
            gradient[:, places[f"{name}_bias"]] = d_biases[:, 0]
            return dx

        self._steps.append(step)
        return y

    def _vector(self, name: str) -> Features:
        return self._weights[:, None, self._places[name]].copy()


class _Differentiable(torch.autograd.Function):
    """Tells PyTorch how the outputs of a pass depend on the weights."""

    @staticmethod
    def forward(context: Any, weights: Tensor, run: _Pass, outputs: Features) -> Tensor:
        context.run = run
        context.save_for_backward(weights)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor, None, None]:
        if torch.is_grad_enabled():
            raise UsageError("These networks have no second derivatives. Leave out create_graph.")
        _ = context.saved_tensors  # which raises if the weights have been stepped since the pass
        return torch.from_numpy(context.run.gradient(d_outputs.numpy())), None, None
