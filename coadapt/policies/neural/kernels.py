"""The layers of a stack of networks and their gradients, compiled.

These networks are small. As tensor operations, they would spend as long on calls and on passes over
memory as on multiplying. Here every sum is also taken in one fixed order, so a row's result is the
same in any batch and on any processor.

Shapes: `weights` and `gradient` are (G, n_weights), and a layer's matrix begins at their column
`at`. Activations are (G, rows, features). `dx` is the gradient of the loss with respect to `x`.
"""

import math
from typing import Any

import numpy as np

from coadapt.core.arrays import Features, Indices
from coadapt.core.compiled import inlined, kernel
from coadapt.policies.simd import (
    WIDTH,
    floats,
    load,
    multiply_add,
    read,
    reinterpret,
    store,
    total,
    where,
    write,
)

_ROWS_AT_ONCE = 96  # so that they stay in the nearest cache
_NO_FLOOR = -math.inf
_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves the nearest whole number, plus 127, in the low bits


@kernel
def linear(
    weights: Features, at: int, x: Features, biases: Features, which: Indices, rectify: bool
) -> Features:
    """`x @ matrix.T + biases[:, which]`, then a ReLU if `rectify`. All may share one `x`."""
    n_networks, (_, n_rows, n_in), n_out = len(weights), x.shape, biases.shape[2]
    y, floor = np.empty((n_networks, n_rows, n_out), np.float32), 0.0 if rectify else _NO_FLOOR
    for g in range(n_networks):
        matrix, rows = _matrix(weights[g], at, n_out, n_in), x[g % len(x)]
        if n_out < WIDTH // 2 and not rectify:  # most of a panel would be padding
            _dot_products(y[g], rows, matrix, biases[g], which)
        else:
            _product(y[g], rows, _panels_of_transpose(matrix), biases[g], which, floor)
    return y


@kernel
def linear_backward(
    weights: Features, gradient: Features, at: int, x: Features, dy: Features, needs_dx: bool
) -> Features:
    """Fill in the matrix's `gradient`, which holds zeros, and return `dx`."""
    (n_networks, n_rows, n_out), n_in = dy.shape, x.shape[2]
    dx = np.empty((n_networks, n_rows * needs_dx, n_in), np.float32)
    zeros, first = np.zeros((1, n_in), np.float32), np.zeros(n_rows, np.intp)
    for g in range(n_networks):
        d_matrix, rows = _matrix(gradient[g], at, n_out, n_in), x[g % len(x)]
        if n_in % WIDTH and not n_out % WIDTH:  # the transpose needs no padding
            transpose = np.zeros((n_in, n_out), np.float32)
            _add_outer_products(transpose, rows, dy[g])
            for i in range(n_out):
                for j in range(n_in):
                    d_matrix[i, j] = transpose[j, i]
        else:
            _add_outer_products(d_matrix, dy[g], rows)
        if needs_dx:
            panels = _panels(_matrix(weights[g], at, n_out, n_in))
            _product(dx[g], dy[g], panels, zeros, first, _NO_FLOOR)
    return dx


@kernel
def bias_backward(
    y: Features, dy: Features, which: Indices, n_biases: int, rectified: bool
) -> Features:
    """Take `dy` back through any ReLU, in place, and sum its rows by `which` of the biases."""
    n_networks, n_rows, width = dy.shape
    # Padded, since writing part of a vector is slow.
    d_biases = np.zeros((n_networks, n_biases, -(-width // WIDTH) * WIDTH), np.float32)
    for g in range(n_networks):
        outputs, d_rows, sums = y[g], dy[g], d_biases[g]
        for i in range(n_rows):
            for j in range(0, width, WIDTH):
                d = read(d_rows, i, j)
                if rectified:
                    d = where(floats(0) < read(outputs, i, j), d, 0.0)
                    write(d_rows, i, j, d)
                _add(sums, which[i], j, d)
    return d_biases[:, :, :width]


@kernel
def layer_norm_relu(x: Features, gains: Features, biases: Features) -> tuple[Features, Features]:
    """The outputs, and 1 / SD of each row (G, rows). It standardises `x` in place."""
    n_networks, n_rows, width = x.shape
    y, scales = np.empty(x.shape, np.float32), np.empty((n_networks, n_rows), np.float32)
    for g in range(n_networks):
        rows, outputs, gain, bias = x[g], y[g], gains[g], biases[g]
        for i in range(n_rows):
            sums, squares = floats(0), floats(0)
            for j in range(0, width, WIDTH):
                sums = sums + read(rows, i, j)
            mean = total(sums) / width
            for j in range(0, width, WIDTH):
                write(rows, i, j, read(rows, i, j) - mean)
                squares = squares + read(rows, i, j) * read(rows, i, j)
            scales[g, i] = 1 / math.sqrt(total(squares) / width + 1e-5)
            for j in range(0, width, WIDTH):
                standard = read(rows, i, j) * scales[g, i]
                write(rows, i, j, standard)
                write(outputs, i, j, _at_least(standard * read(gain, 0, j) + read(bias, 0, j), 0.0))
    return y, scales


@kernel
def layer_norm_backward(
    standardised: Features, scales: Features, gains: Features, dy: Features
) -> Features:
    """After `bias_backward`: turn `dy` into `dx`, in place, and return the gains' gradient."""
    n_networks, n_rows, width = dy.shape
    d_gains = np.zeros(gains.shape, np.float32)
    for g in range(n_networks):
        x, d_rows, gain, d_gain = standardised[g], dy[g], gains[g], d_gains[g]
        for i in range(n_rows):
            sums, products = floats(0), floats(0)
            for j in range(0, width, WIDTH):
                d = read(d_rows, i, j)
                _add(d_gain, 0, j, d * read(x, i, j))
                d = d * read(gain, 0, j)
                sums, products = sums + d, products + d * read(x, i, j)
            mean, slope = total(sums) / width, total(products) / width
            for j in range(0, width, WIDTH):
                d = read(d_rows, i, j) * read(gain, 0, j)
                write(d_rows, i, j, (d - mean - read(x, i, j) * slope) * scales[g, i])
    return d_gains


@kernel
def gru(
    weights: Features, at: int, given: Features, biases: Features, memory: Features
) -> tuple[Features, Features]:
    """The memory after each of T rounds (G, T * B, width), as in `torch.nn.GRU`, from `memory`.

    `given` (G, T * B, 3 * width) is the inputs' part in the reset gate, the keep gate and the
    candidate. It is overwritten with these three. The second result is the memory's part in the
    candidate.
    """
    (n_networks, n_columns, width), n_rows = memory.shape, given.shape[1]
    y = np.empty((n_networks, n_rows, width), np.float32)
    recollections = np.empty((n_networks, n_rows, width), np.float32)
    wide, first = np.empty((n_columns, 3 * width), np.float32), np.zeros(n_columns, np.intp)
    recalled = wide.reshape(-1, width)
    for g in range(n_networks):
        panels = _panels_of_transpose(_matrix(weights[g], at, 3 * width, width))
        before = memory[g]
        for start in range(0, n_rows, n_columns):
            now = slice(start, start + n_columns)
            gates, after, kept = given[g][now].reshape(-1, width), y[g][now], recollections[g][now]
            _product(wide, before, panels, biases[g], first, _NO_FLOOR)
            for i in range(n_columns):
                for row in range(3 * i, 3 * i + 2):
                    for j in range(0, width, WIDTH):
                        write(gates, row, j, _sigmoid(read(gates, row, j) + read(recalled, row, j)))
                for j in range(0, width, WIDTH):
                    reset, keep = read(gates, 3 * i, j), read(gates, 3 * i + 1, j)
                    recollection = read(recalled, 3 * i + 2, j)
                    candidate = _tanh(read(gates, 3 * i + 2, j) + reset * recollection)
                    write(gates, 3 * i + 2, j, candidate)
                    write(kept, i, j, recollection)
                    write(after, i, j, candidate + keep * (read(before, i, j) - candidate))
            before = after
    return y, recollections


@kernel
def gru_backward(
    weights: Features,
    gradient: Features,
    at: int,
    all_gates: Features,
    recollections: Features,
    memory: Features,
    y: Features,
    dy: Features,
) -> tuple[Features, Features]:
    """Add to the matrix's `gradient`, and return those of `given` and the biases.

    `dy` gains what each round's memory does to later rounds.
    """
    (n_networks, n_columns, width), n_rows = memory.shape, y.shape[1]
    d_given = np.empty(all_gates.shape, np.float32)
    d_biases = np.zeros((n_networks, 1, 3 * width), np.float32)
    wide = np.empty((n_columns, 3 * width), np.float32)
    d_recalled, each = wide.reshape(-1, width), np.arange(n_columns)
    for g in range(n_networks):
        panels = _panels(_matrix(weights[g], at, 3 * width, width))
        d_matrix = _matrix(gradient[g], at, 3 * width, width)
        d_bias = d_biases[g].reshape(3, width)
        for start in range(n_rows - n_columns, -1, -n_columns):
            now, last = slice(start, start + n_columns), slice(start - n_columns, start)
            before, d_before = y[g][last] if start else memory[g], dy[g][last]
            gates, d_gates = (
                all_gates[g][now].reshape(-1, width),
                d_given[g][now].reshape(-1, width),
            )
            kept, d_after = recollections[g][now], dy[g][now]
            for i in range(n_columns):
                for j in range(0, width, WIDTH):
                    reset, keep = read(gates, 3 * i, j), read(gates, 3 * i + 1, j)
                    candidate, d = read(gates, 3 * i + 2, j), read(d_after, i, j)
                    d_candidate = d * (1.0 - keep) * (1.0 - candidate * candidate)
                    d_keep = d * (read(before, i, j) - candidate) * keep * (1.0 - keep)
                    d_reset = d_candidate * read(kept, i, j) * reset * (1.0 - reset)
                    for gate, d_gate in enumerate((d_reset, d_keep, d_candidate)):
                        write(d_gates, 3 * i + gate, j, d_gate)
                    for gate, d_gate in enumerate((d_reset, d_keep, d_candidate * reset)):
                        write(d_recalled, 3 * i + gate, j, d_gate)
                        _add(d_bias, gate, j, d_gate)
                    if start:
                        _add(d_before, i, j, d * keep)
            _add_outer_products(d_matrix, wide, before)
            if start:
                _product(d_before, wide, panels, d_before, each, _NO_FLOOR)
    return d_given, d_biases


@kernel
def _add_outer_products(out: Features, a: Features, b: Features) -> None:
    """`out += a.T @ b`"""
    each = np.arange(len(out))
    for start in range(0, len(a), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        _product(out, a[rows].T, _panels(b[rows]), out, each, _NO_FLOOR)


@kernel
def _dot_products(out: Features, a: Features, b: Features, c: Features, which: Indices) -> None:
    """`out[:] = a @ b.T + c[which]`"""
    for i in range(len(a)):
        for j in range(len(b)):
            sums = floats(0)
            for k in range(0, a.shape[1], WIDTH):
                sums = multiply_add(read(a, i, k), read(b, j, k), sums)
            out[i, j] = total(sums) + c[which[i], j]


@kernel
def _product(
    out: Features, a: Features, panels: Features, c: Features, which: Indices, floor: float
) -> None:
    """`out[:] = maximum(a @ b + c[which], floor)`, given the panels of `b`.

    Six rows of one panel are summed at once, which fills the registers of AVX2.
    """
    last, depth = len(out) - 1, a.shape[1]
    for i0 in range(0, len(out), 6):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
        c0, c1, c2, c3, c4, c5 = which[i0], which[i1], which[i2], which[i3], which[i4], which[i5]
        for j in range(0, out.shape[1], WIDTH):
            s0, s1, s2 = read(c, c0, j), read(c, c1, j), read(c, c2, j)
            s3, s4, s5 = read(c, c3, j), read(c, c4, j), read(c, c5, j)
            for k in range(depth):
                b = load(panels, j // WIDTH * depth + k)
                s0, s1 = multiply_add(a[i0, k], b, s0), multiply_add(a[i1, k], b, s1)
                s2, s3 = multiply_add(a[i2, k], b, s2), multiply_add(a[i3, k], b, s3)
                s4, s5 = multiply_add(a[i4, k], b, s4), multiply_add(a[i5, k], b, s5)
            write(out, i0, j, _at_least(s0, floor))
            write(out, i1, j, _at_least(s1, floor))
            write(out, i2, j, _at_least(s2, floor))
            write(out, i3, j, _at_least(s3, floor))
            write(out, i4, j, _at_least(s4, floor))
            write(out, i5, j, _at_least(s5, floor))


@kernel
def _panels(b: Features) -> Features:
    """Its first WIDTH columns, then the next WIDTH below those, and so on. The last are padded."""
    depth, n_columns = b.shape
    panels = np.empty((-(-n_columns // WIDTH) * depth, WIDTH), np.float32)
    for j in range(0, n_columns, WIDTH):
        for k in range(depth):
            store(panels, j // WIDTH * depth + k, read(b, k, j))
    return panels


@kernel
def _panels_of_transpose(matrix: Features) -> Features:
    last, depth = len(matrix) - 1, matrix.shape[1]
    panels = np.empty((last // WIDTH + 1, depth, WIDTH), np.float32)
    for panel in range(len(panels)):
        for k in range(depth):
            for lane in range(WIDTH):
                panels[panel, k, lane] = matrix[min(panel * WIDTH + lane, last), k]
    return panels.reshape(-1, WIDTH)


@inlined
def _matrix(weights: Features, at: int, n_out: int, n_in: int) -> Features:
    return weights[at : at + n_out * n_in].reshape(n_out, n_in)


@inlined
def _add(matrix: Features, row: int, column: int, value: Any) -> None:
    write(matrix, row, column, read(matrix, row, column) + value)


@inlined
def _at_least(x: Any, floor: float) -> Any:
    return where(x < floor, floor, x)  # which lets a NaN through


@inlined
def _sigmoid(x: Any) -> Any:
    """1 / (1 + 2**n * exp(u)). The whole number n goes straight into a float's exponent, and u is
    so small that the Padé approximant (even + odd) / (even - odd) is exact to float32."""
    x = _at_least(where(floats(40) < x, 40.0, x), -40.0)
    rounded = multiply_add(x, -1 / _LOG_2, _ROUNDER)
    minus_u = multiply_add(rounded - _ROUNDER, _LOG_2, x)
    square = minus_u * minus_u
    even, minus_odd = multiply_add(square, 0.1, 1.0), minus_u * multiply_add(square, 1 / 120, 0.5)
    power, below = reinterpret(reinterpret(rounded) << 23), even + minus_odd
    return below / multiply_add(power, even - minus_odd, below)


@inlined
def _tanh(x: Any) -> Any:
    return multiply_add(_sigmoid(x + x), 2.0, -1.0)
