"""Kernels that evolve autoregressive predictors, for a block of sixteen agents at a time.

Every array here has rows of WIDTH lanes, one lane for each agent of the block. A population of P
predictors with K genes is P * K rows, predictor after predictor. `history` is newest first. An
offset names a row for `gather`, and is WIDTH times its number.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.compiled import inlined, kernel, stage
from coadapt.policies.el_farol.simd import (
    WIDTH,
    absolute,
    floats,
    gather,
    gather_four,
    load,
    multiply_add,
    reinterpret,
    square_root,
    store,
    transposed,
    where,
    words,
)

Rows = NDArray[np.float32]
Words = NDArray[np.uint32]
Noise = Words
"""(4, WIDTH): the state of each agent's random stream."""
Lanes = Any

NOISE_WORDS = 4
_WEEKS_AT_ONCE = 5
_MUTATION_ROWS = 4
_PAST_ANY_BLOCK = 2.0**30  # genes


# Random numbers. NumPy's generators seed these streams, but could not feed the kernels fast enough.


@inlined
def draw_uniforms(noise: Noise, draws: Rows, count: int) -> None:
    """Fill `count` rows, strictly between 0 and 1, from SFC32, the sibling of NumPy's SFC64."""
    a, b, c, counter = load(noise, 0), load(noise, 1), load(noise, 2), load(noise, 3)
    for row in range(count):
        bits = a + b + counter
        a, b, c, counter = b ^ (b >> 9), c + (c << 3), ((c << 21) | (c >> 11)) + bits, counter + 1
        store(draws, row, multiply_add(floats(bits >> 9), 2.0**-23, 2.0**-24))
    for row, word in enumerate((a, b, c, counter)):
        store(noise, row, word)


@inlined
def log(x: Lanes) -> Lanes:
    """Splits x into 2**e * m with m near 1, then sums the series of 2 artanh((m - 1) / (m + 1))."""
    bits = reinterpret(x)
    biased_exponent = reinterpret(x * math.sqrt(2)) >> 23
    m = reinterpret(bits - ((biased_exponent - 127) << 23))
    s = (m - 1) / (m + 1)
    series = floats(1 / 9)
    for power in range(7, 0, -2):
        series = multiply_add(series, s * s, 1 / power)
    return multiply_add(floats(biased_exponent) - 127, math.log(2), 2 * s * series)


@inlined
def _to_normals(draws: Rows, first: int, stride: int, count: int) -> None:
    """Box-Muller: make `count` uniform rows normal, each with the help of the row after it.

    In two short loops, the processor overlaps the rows' long chains of arithmetic.
    """
    for i in range(count):
        row = first + i * stride
        store(draws, row, square_root(-2 * log(load(draws, row))))
    for i in range(count):
        row = first + i * stride
        angle, series = (load(draws, row + 1) - 0.5) * math.pi, floats(1)
        for power in range(11, 1, -2):  # the Taylor series of the sine, over half a turn
            series = multiply_add(series, angle * angle * (-1 / (power * (power - 1))), 1)
        store(draws, row, load(draws, row) * angle * series)


# Predictors


@inlined
def _scratch(n_rows: int) -> Rows:
    """Zeroed rows that start on a cache line, which halves the cost of reading them."""
    raw = np.zeros((n_rows + 1) * WIDTH, np.float32)
    skip = -(raw.ctypes.data // 4) % WIDTH
    return raw[skip : skip + n_rows * WIDTH].reshape(n_rows, WIDTH)


@inlined
def _copy(source: Rows, target: Rows, n_rows: int) -> None:
    for row in range(n_rows):
        store(target, row, load(source, row))


@inlined
def _recall(remembered: Rows, place: NDArray[np.intp], history: Rows) -> None:
    """Fill a block's history from `remembered`, which is (W, 1, T) if shared, else (W, n, T)."""
    world, first_seat = place[0], place[1]
    for age in range(remembered.shape[2]):
        store(history, age, floats(remembered[world, 0, age]))
        for lane in range(min(WIDTH, remembered.shape[1] - first_seat)):
            history[age, lane] = remembered[world, first_seat + lane, age]


@inlined
def _forecasts(
    genes: Rows, start: int, lags: int, scale: float, history: Rows, age: int
) -> tuple[Lanes, ...]:
    """What the predictor at row `start` forecast `age` weeks ago, and in the four weeks before.

    Five sums at once keep the processor's multipliers busy. `history` has spare rows for them.
    """
    a = b = c = d = e = load(genes, start) * scale
    for lag in range(lags):
        weight = load(genes, start + 1 + lag)
        a = multiply_add(weight, load(history, age + lag), a)
        b = multiply_add(weight, load(history, age + lag + 1), b)
        c = multiply_add(weight, load(history, age + lag + 2), c)
        d = multiply_add(weight, load(history, age + lag + 3), d)
        e = multiply_add(weight, load(history, age + lag + 4), e)
    return a, b, c, d, e


@inlined
def _fittest(errors: Rows, count: int) -> Lanes:
    best, lowest = words(0), load(errors, 0)
    for candidate in range(1, count):
        error = load(errors, candidate)
        best, lowest = where(error < lowest, candidate, best), where(error < lowest, error, lowest)
    return best


@inlined
def _extract(genes: Rows, length: int, choice: Lanes, chosen: Words, target: Rows) -> None:
    """Copy each lane's chosen predictor to `target`. `chosen` is scratch."""
    store(chosen, 0, choice * (length * WIDTH))
    for gene in range(length):
        store(target, gene, gather(genes, gene, chosen, 0))


# Rand and Stonedahl's genetic algorithm


@stage
def _absolute_errors(genes: Rows, lags: int, scale: float, history: Rows, errors: Rows) -> None:
    for predictor in range(len(errors)):
        error = floats(0)
        for age in range(0, lags, _WEEKS_AT_ONCE):
            forecasts = _forecasts(genes, predictor * (lags + 1), lags, scale, history, age + 1)
            for i in range(_WEEKS_AT_ONCE):
                if age + i < lags:
                    error = error + absolute(forecasts[i] - load(history, age + i))
        store(errors, predictor, error)


@inlined
def _tournament(errors: Rows, rivals: int, entrants: Words, first: int) -> Lanes:
    """The offset of the fittest among every other row of `entrants`, from the `first`."""
    winner, lowest = words(0), floats(np.inf)
    for rival in range(rivals):
        row = first + 2 * rival
        error = gather(errors, 0, entrants, row)
        winner = where(error < lowest, load(entrants, row), winner)
        lowest = where(error < lowest, error, lowest)
    return winner


@inlined
def _tournament_of_distinct(errors: Rows, rivals: int, draws: Rows, first: int) -> Lanes:
    """Selection sampling: each predictor enters with the chance of places left over those left."""
    winner, lowest, places = words(0), floats(np.inf), floats(rivals)
    for candidate in range(len(errors)):
        enters = load(draws, first + candidate) * (len(errors) - candidate) < places
        places = where(enters, places - 1, places)
        error = where(enters, load(errors, candidate), np.inf)
        winner, lowest = (
            where(error < lowest, candidate, winner),
            where(error < lowest, error, lowest),
        )
    return winner * WIDTH


@inlined
def _padded(length: int) -> int:
    return (length + 3) // 4 * 4


@stage
def _pair_off(
    errors: Rows,
    length: int,
    rivals: int,
    distinct_rivals: bool,
    crossover_rate: float,
    noise: Noise,
    draws: Rows,
    entrants: Words,
    chosen: Words,
    cuts: Rows,
) -> None:
    """Fill in the offsets of the `chosen` parents, and the gene at which each pair is crossed."""
    size, contests = len(errors), len(entrants)
    for pair in range(len(cuts)):
        draw_uniforms(noise, draws, contests + 2)
        if distinct_rivals:
            mother = _tournament_of_distinct(errors, rivals, draws, 0)
            father = _tournament_of_distinct(errors, rivals, draws, size)
        else:
            for row in range(contests):
                store(entrants, row, words(load(draws, row) * size) * WIDTH)
            mother = _tournament(errors, rivals, entrants, 0)
            father = _tournament(errors, rivals, entrants, 1)
        store(chosen, 2 * pair, mother * _padded(length))
        store(chosen, 2 * pair + 1, father * _padded(length))
        cut = floats(words(load(draws, contests + 1) * (length - 1)) + 1)
        store(cuts, pair, where(load(draws, contests) < crossover_rate, cut, length))


@stage
def _breed(genes: Rows, size: int, length: int, chosen: Words, cuts: Rows, parents: Rows) -> None:
    """Replace the predictors by the children of the `chosen` pairs, each crossed at its cut.

    The `parents` are first copied out, `_padded` and `transposed`, so that four genes move at once.
    """
    for parent in range(size):
        for gene in range(0, length, 4):
            at = parent * length + gene
            four = transposed(
                load(genes, at), load(genes, at + 1), load(genes, at + 2), load(genes, at + 3)
            )
            for i in range(4):
                store(parents, parent * _padded(length) + gene + i, four[i])
    for pair in range(len(cuts)):
        ahead, child = load(cuts, pair), 2 * pair * length  # the genes ahead of the cut
        for gene in range(0, length, 4):
            hers = gather_four(parents, gene, chosen, 2 * pair)
            his = gather_four(parents, gene, chosen, 2 * pair + 1)
            for i in range(4):
                if gene + i < length:
                    store(genes, child + gene + i, where(i < ahead, hers[i], his[i]))
                    store(genes, child + length + gene + i, where(i < ahead, his[i], hers[i]))
            ahead = ahead - 4


@inlined
def _draw_mutations(
    rate: float, sd: float, noise: Noise, draws: Rows, gaps: Words, steps: Rows
) -> None:
    """The geometric gaps between mutated genes, and the steps that those genes take."""
    draw_uniforms(noise, draws, 3 * _MUTATION_ROWS)
    for row in range(_MUTATION_ROWS):
        gap = log(load(draws, 3 * row)) * (1 / math.log1p(-rate))
        store(gaps, row, words(where(gap < _PAST_ANY_BLOCK, gap, _PAST_ANY_BLOCK)) + 1)
    _to_normals(draws, 1, 3, _MUTATION_ROWS)
    for row in range(_MUTATION_ROWS):
        store(steps, row, load(draws, 3 * row + 1) * sd)


@stage
def _mutate(
    genes: Rows,
    rate: float,
    sd: float,
    noise: Noise,
    draws: Rows,
    gaps: Words,
    steps: Rows,
    used: int,
) -> int:
    """`used` counts the `gaps` and `steps` that are spent. Returns its new value."""
    mutated = -1
    while True:
        for draw in range(used, gaps.size):
            mutated += int(gaps.flat[draw])
            if mutated >= genes.size:
                return draw + 1
            genes.flat[mutated] += steps.flat[draw]
        _draw_mutations(rate, sd, noise, draws, gaps, steps)
        used = 0


@kernel
def genetic_week(
    populations: Rows,
    noises: Noise,
    places: NDArray[np.intp],
    followed: Rows,
    forecasts: Rows,
    remembered: Rows,
    generations: int,
    rivals: int,
    distinct_rivals: bool,
    crossover_rate: float,
    mutation_rate: float,
    mutation_sd: float,
    scale: float,
) -> None:
    """Evolve `populations` (B, P * K, WIDTH) in place, and forecast with each agent's fittest."""
    n_rows, length = populations.shape[1], followed.shape[1]
    size, lags = n_rows // length, length - 1
    # Spare rows take an odd population's last child, and pad the last parent.
    genes, parents = _scratch(n_rows + length + 3), _scratch(size * _padded(length))
    history, errors = _scratch(2 * lags + _WEEKS_AT_ONCE), _scratch(size)
    public = np.zeros(len(history), np.float32)  # one number for all lanes is quicker to read
    contests = 2 * (size if distinct_rivals else rivals)
    draws = _scratch(max(contests + 2, 3 * _MUTATION_ROWS))
    entrants, chosen = _scratch(contests).view(np.uint32), _scratch(size + 1).view(np.uint32)
    cuts = _scratch((size + 1) // 2)
    gaps, steps = _scratch(_MUTATION_ROWS).view(np.uint32), _scratch(_MUTATION_ROWS)
    for block in range(len(populations)):
        noise, used = noises[block], gaps.size
        _recall(remembered, places[block], history)
        for age in range(len(history)):
            public[age] = history[age, 0]
        _copy(populations[block], genes, n_rows)
        for generation in range(generations + 1):
            if remembered.shape[1] == 1:
                _absolute_errors(genes, lags, scale, public, errors)
            else:
                _absolute_errors(genes, lags, scale, history, errors)
            if generation == generations:
                break
            contest = rivals, distinct_rivals, crossover_rate
            _pair_off(errors, length, *contest, noise, draws, entrants, chosen, cuts)
            _breed(genes, size, length, chosen, cuts, parents)
            if mutation_rate > 0:
                mutation = mutation_rate, mutation_sd, noise, draws, gaps, steps
                used = _mutate(genes[:n_rows], *mutation, used)
        _copy(genes, populations[block], n_rows)
        _extract(genes, length, _fittest(errors, size), chosen, followed[block])
        store(forecasts, block, _forecasts(followed[block], 0, lags, scale, history, 0)[0])


# Fogel, Chellapilla and Angeline's evolutionary programme. A predictor is its intercept, a weight
# for each possible lag (zero past the lags that it uses), and the number of lags that it uses.


@inlined
def _capped(forecast: Lanes, most: float) -> Lanes:
    return where(absolute(forecast) < most, absolute(forecast), most)


@inlined
def _squared_error(
    genes: Rows, start: int, lags: int, history: Rows, window: int, most: float
) -> Lanes:
    error = floats(0)
    for age in range(0, window, 4):  # which divides the paper's window
        forecasts = _forecasts(genes, start, lags, 1.0, history, age + 1)
        for i in range(4):
            if age + i < window:
                miss = _capped(forecasts[i], most) - load(history, age + i)
                error = multiply_add(miss, miss, error)
    return error


@inlined
def _offspring(
    genes: Rows, parent: int, child: int, lags: int, sd: float, noise: Noise, draws: Rows
) -> None:
    draw_uniforms(noise, draws, 2 * lags + 4)
    before = load(genes, parent + lags + 1)
    after = before + floats(words(load(draws, 0) * 3)) - 1
    after = where(after < 1, before, where(lags < after, before, after))
    store(genes, child + lags + 1, after)
    newcomer = 2 * load(draws, 1) - 1
    _to_normals(draws, 2, 2, lags + 1)
    for gene in range(lags + 1):
        mutated = multiply_add(load(draws, 2 + 2 * gene), sd, load(genes, parent + gene))
        store(genes, child + gene, where(after < gene, 0, where(before < gene, newcomer, mutated)))


@kernel
def programme_week(
    populations: Rows,
    noises: Noise,
    places: NDArray[np.intp],
    followed: Rows,
    forecasts: Rows,
    remembered: Rows,
    generations: int,
    window: int,
    mutation_sd: float,
    most: float,
) -> None:
    """Evolve `populations` (B, P * K, WIDTH) in place, and forecast with each agent's fittest."""
    n_rows, length = populations.shape[1], followed.shape[1]
    size, lags = n_rows // length, length - 2
    pool, survivors = _scratch(2 * n_rows), _scratch(2 * n_rows)
    errors, kept_errors = _scratch(2 * size), _scratch(2 * size)
    history = _scratch(window + lags + _WEEKS_AT_ONCE)
    draws, chosen = _scratch(2 * lags + 4), _scratch(1).view(np.uint32)
    for block in range(len(populations)):
        noise = noises[block]
        _recall(remembered, places[block], history)
        _copy(populations[block], pool, n_rows)
        for i in range(size):
            store(errors, i, _squared_error(pool, i * length, lags, history, window, most))
        for _ in range(generations):
            for i in range(size, 2 * size):
                _offspring(pool, (i - size) * length, i * length, lags, mutation_sd, noise, draws)
                store(errors, i, _squared_error(pool, i * length, lags, history, window, most))
            for rank in range(size):
                best = _fittest(errors, 2 * size)
                store(chosen, 0, best * WIDTH)
                store(kept_errors, rank, gather(errors, 0, chosen, 0))
                _extract(pool, length, best, chosen, survivors[rank * length :])
                for i in range(2 * size):  # a sum, since storing only some lanes is slow on AMD
                    store(errors, i, load(errors, i) + where(best == i, floats(np.inf), 0))
            pool, survivors, errors, kept_errors = survivors, pool, kept_errors, errors
        _copy(pool, populations[block], n_rows)
        _extract(pool, length, _fittest(errors, size), chosen, followed[block])
        forecast = _forecasts(followed[block], 0, lags, 1.0, history, 0)[0]
        store(forecasts, block, _capped(forecast, most))
