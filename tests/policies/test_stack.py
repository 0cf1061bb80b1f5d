"""The compiled networks and their gradients, against plain PyTorch."""

import gc
import weakref

import numpy as np
import pytest
import torch

from coadapt.core.errors import UsageError
from coadapt.policies.neural.stack import Architecture, Stack
from coadapt.training.networks.learners import Optimiser


def plain(architecture, weights, rows, memory, states):
    """One network: its outputs (n_outputs, T * B), and its last memory (width, B)."""
    f, shapes = torch.nn.functional, architecture.shapes
    parts = weights.split([a * b for a, b in shapes.values()])
    w = {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
    w |= {name: part.ravel() for name, part in w.items() if name.endswith(("_bias", "_gain"))}
    x = rows
    for i, width in enumerate(architecture.hidden):
        x = f.linear(x, w[f"hidden{i}"], w[f"hidden{i}_bias"])
        if i == 0 and states:
            x = x + f.linear(torch.from_numpy(states[0][states[1]]).double(), w["state"])
        if architecture.activation == "layer_norm_relu":
            x = f.layer_norm(x, [width], w[f"norm{i}_gain"], w[f"norm{i}_bias"])
        x = x.tanh() if architecture.activation == "tanh" else x.relu()
    if architecture.recurrent:
        theirs = {"weight_ih_l0": w["gru_input"], "bias_ih_l0": w["gru_input_bias"]}
        theirs |= {"weight_hh_l0": w["gru_memory"], "bias_hh_l0": w["gru_memory_bias"]}
        given = x.view(-1, *memory.T.shape), memory.T[None]
        x, _ = torch.func.functional_call(torch.nn.GRU(width, width).double(), theirs, given)
        x, memory = x.flatten(0, 1), x[-1].T
    return f.linear(x, w["output"], w["output_bias"]).T, memory


def random_stack(architecture, n_networks=2):
    torch.manual_seed(0)
    return Stack(architecture, 0.3 * torch.randn(n_networks, architecture.n_weights))


@pytest.mark.parametrize("activation", ["relu", "tanh", "layer_norm_relu"])
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize(
    ("sizes", "n_state", "n_rounds", "n_columns"),
    [
        ((0, [1], 1), 0, 1, 1),
        ((3, [5], 2), 2, 4, 7),
        ((33, [16, 48], 17), 0, 2, 101),
        ((16, [100, 7, 21], 1), 19, 3, 48),
    ],
)
def test_outputs_and_gradients_are_pytorchs(
    activation, recurrent, sizes, n_state, n_rounds, n_columns
):
    architecture = Architecture(*sizes, activation, recurrent, n_state)
    stack, rng, n_rows = random_stack(architecture), np.random.default_rng(0), n_rounds * n_columns
    rows, memory = torch.randn(2, n_rows, sizes[0]), torch.randn(2, sizes[1][-1], n_columns)
    states = rng.random((5, n_state), np.float32), rng.integers(5, size=n_rows)
    states = states if n_state else None
    stack.weights.requires_grad_()
    outputs, last = stack(rows, memory if recurrent else None, states)
    slopes = torch.randn(outputs.shape)
    for _ in range(2):  # a backward pass must leave what the next one needs
        outputs.backward(slopes, retain_graph=True)

    def assert_close(ours, theirs):
        tolerance = 2e-5 * (1 + np.abs(theirs.numpy(force=True)).max(initial=0))
        torch.testing.assert_close(ours.double(), theirs, atol=tolerance, rtol=0)

    for g in range(2):
        weights = stack.weights[g].detach().double().requires_grad_()
        expected, after = plain(architecture, weights, rows[g].double(), memory[g].double(), states)
        expected.backward(2 * slopes[g].double())
        assert_close(outputs[g], expected)
        for place in stack.places.values():
            assert_close(stack.weights.grad[g, place], weights.grad[place])
        if recurrent:
            assert_close(last[g], after)


def test_a_gru_saturates_on_huge_inputs():
    architecture = Architecture(1, [4], 1, recurrent=True)
    stack, rows = random_stack(architecture, 1), torch.tensor([[[1e30], [-1e30], [300.0]]])
    expected, _ = plain(
        architecture, stack.weights[0].double(), rows[0].double(), torch.zeros(4, 3).double(), None
    )
    torch.testing.assert_close(stack(rows, stack.blank_memory(3))[0][0], expected.float())


@pytest.mark.parametrize("activation", ["relu", "layer_norm_relu"])
def test_a_nan_is_not_hidden(activation):
    stack = random_stack(Architecture(1, [4], 1, activation, recurrent=True), 1)
    outputs, _ = stack(torch.tensor([[[torch.nan], [1.0]]]), stack.blank_memory(2))
    assert outputs.isnan().ravel().tolist() == [True, False]


def test_a_row_gives_the_same_bits_in_any_batch():
    stack = random_stack(Architecture(30, [40, 24], 3, "layer_norm_relu", recurrent=True))
    rows = torch.randn(2, 200, 30)
    together, _ = stack(rows, stack.blank_memory(200))
    for i in (0, 97, 199):
        assert stack(rows[:, [i]], stack.blank_memory(1))[0].equal(together[:, :, [i]])


def test_activations_are_freed_with_the_outputs_and_not_by_the_garbage_collector():
    stack = random_stack(Architecture(3, [4], 2, "layer_norm_relu", recurrent=True))
    stack.weights.requires_grad_()
    gc.disable()
    try:
        outputs, _ = stack(torch.randn(2, 1, 3), stack.blank_memory(2), None, np.zeros(2, np.intp))
        run = weakref.ref(outputs.grad_fn.run)
        del outputs
        assert run() is None
    finally:
        gc.enable()


def test_what_would_give_a_wrong_answer_is_refused():
    optimiser = Optimiser(random_stack(Architecture(3, [4], 2)), 0.5)
    stack, rows = optimiser.stack, torch.randn(2, 5, 3)
    with pytest.raises(UsageError, match="do not fit"):
        stack(torch.randn(2, 5, 4))
    recurrent = random_stack(Architecture(3, [4], 2, recurrent=True))
    for n_columns in (0, 2):
        with pytest.raises(UsageError, match="every round"):
            recurrent(rows, recurrent.blank_memory(n_columns))
    with pytest.raises(UsageError, match="second derivatives"):
        torch.autograd.grad(stack(rows)[0].sum(), stack.weights, create_graph=True)
    stale = stack(rows)[0].sum()
    stack(rows)[0].sum().backward()
    optimiser.step(0.01)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
