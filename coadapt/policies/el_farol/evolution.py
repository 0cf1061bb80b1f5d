"""Kernels that evolve autoregressive predictors, for a block of sixteen agents at a time.

Every array here has rows of WIDTH lanes, one lane for each agent of the block. A population of P
predictors with K genes is P * K rows, predictor after predictor. `history` is newest first.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.compiled import inlined, kernel
from coadapt.policies.simd import (
    WIDTH,
    absolute,
    floats,
    gather,
    load,
    multiply_add,
    reinterpret,
    square_root,
    store,
    where,
    words,
)

Rows = NDArray[np.float32]
Words = NDArray[np.uint32]
Noise = Words
"""(4, WIDTH): the state of each agent's random stream."""
Lanes = Any

NOISE_WORDS = 4
_WEEKS_AT_ONCE = 4
_MOST_TO_SCAN = 16  # among more candidates, fetching each lane's choice beats reading them all
_MUTATION_ROWS = 4
_PAST_ANY_BLOCK = 2.0**30  # genes


# Random numbers. NumPy's generators seed these streams, but could not feed the kernels fast enough.


@inlined
def random_bits(noise: Noise) -> Lanes:
    """SFC32, the 32-bit sibling of NumPy's SFC64."""
    a, b, c, counter = load(noise, 0), load(noise, 1), load(noise, 2), load(noise, 3)
    bits = a + b + counter
    store(noise, 0, b ^ (b >> 9))
    store(noise, 1, c + (c << 3))
    store(noise, 2, ((c << 21) | (c >> 11)) + bits)
    store(noise, 3, counter + 1)
    return bits


@inlined
def uniform(noise: Noise) -> Lanes:
    """Strictly between 0 and 1."""
    return multiply_add(floats(random_bits(noise) >> 9), 2.0**-23, 2.0**-24)


@inlined
def below(noise: Noise, n: int) -> Lanes:
    return words(uniform(noise) * n)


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
def _to_normals(draws: Rows, turns: Rows) -> None:
    """Box-Muller: `draws` and `turns` hold uniform numbers, and `draws` becomes normal.

    In two short loops, the processor overlaps the rows' long chains of arithmetic.
    """
    for row in range(len(draws)):
        store(draws, row, square_root(-2 * log(load(draws, row))))
    for row in range(len(draws)):
        angle, series = (load(turns, row) - 0.5) * math.pi, floats(1)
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
    """What the predictor at row `start` forecast `age` weeks ago, and in the three weeks before.

    Four sums at once keep the processor's multipliers busy. `history` has spare rows for them.
    """
    a = b = c = d = load(genes, start) * scale
    for lag in range(lags):
        weight = load(genes, start + 1 + lag)
        a = multiply_add(weight, load(history, age + lag), a)
        b = multiply_add(weight, load(history, age + lag + 1), b)
        c = multiply_add(weight, load(history, age + lag + 2), c)
        d = multiply_add(weight, load(history, age + lag + 3), d)
    return a, b, c, d


@inlined
def _pick_two(
    rows: Rows, first: int, stride: int, count: int, one: Lanes, other: Lanes
) -> tuple[Lanes, Lanes]:
    """Each lane's own two choices among `count` rows that lie `stride` apart."""
    if count > _MOST_TO_SCAN:
        return gather(rows, one * stride + first), gather(rows, other * stride + first)
    a = b = load(rows, first)
    candidate = words(0)
    for i in range(1, count):
        candidate, row = candidate + 1, load(rows, first + i * stride)
        a, b = where(one == candidate, row, a), where(other == candidate, row, b)
    return a, b


@inlined
def _fittest(errors: Rows, count: int) -> Lanes:
    best, lowest = words(0), load(errors, 0)
    for candidate in range(1, count):
        error = load(errors, candidate)
        best, lowest = where(error < lowest, candidate, best), where(error < lowest, error, lowest)
    return best


@inlined
def _extract(genes: Rows, length: int, choice: Lanes, target: Rows, start: int) -> None:
    """Copy each lane's chosen predictor to row `start` of `target`."""
    for gene in range(length):
        store(target, start + gene, gather(genes, choice * length + gene))


# Rand and Stonedahl's genetic algorithm


@inlined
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
def _two_tournaments(errors: Rows, rivals: int, noise: Noise) -> tuple[Lanes, Lanes]:
    mother = father = words(0)
    hers = his = floats(np.inf)
    for _ in range(rivals):
        one, other = below(noise, len(errors)), below(noise, len(errors))
        a, b = _pick_two(errors, 0, 1, len(errors), one, other)
        mother, hers = where(a < hers, one, mother), where(a < hers, a, hers)
        father, his = where(b < his, other, father), where(b < his, b, his)
    return mother, father


@inlined
def _tournament_of_distinct(errors: Rows, rivals: int, noise: Noise) -> Lanes:
    """Selection sampling: each predictor enters with the chance of places left over those left."""
    winner, lowest, places = words(0), floats(np.inf), floats(rivals)
    for candidate in range(len(errors)):
        enters = uniform(noise) * (len(errors) - candidate) < places
        places = where(enters, places - 1, places)
        error = where(enters, load(errors, candidate), np.inf)
        winner, lowest = (
            where(error < lowest, candidate, winner),
            where(error < lowest, error, lowest),
        )
    return winner


@inlined
def _draw_mutations(
    rate: float, sd: float, noise: Noise, gaps: Words, steps: Rows, turns: Rows
) -> None:
    """The geometric gaps between mutated genes, and the steps that those genes take."""
    for row in range(_MUTATION_ROWS):
        store(gaps, row, reinterpret(uniform(noise)))
        store(steps, row, uniform(noise))
        store(turns, row, uniform(noise))
    _to_normals(steps, turns)
    for row in range(_MUTATION_ROWS):
        gap = log(reinterpret(load(gaps, row))) * (1 / math.log1p(-rate))
        store(gaps, row, words(where(gap < _PAST_ANY_BLOCK, gap, _PAST_ANY_BLOCK)) + 1)
        store(steps, row, load(steps, row) * sd)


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
    # An odd population breeds one child too many, into spare rows.
    parents, children = _scratch(n_rows + length), _scratch(n_rows + length)
    history, errors = _scratch(2 * lags + _WEEKS_AT_ONCE), _scratch(size)
    gaps = _scratch(_MUTATION_ROWS).view(np.uint32)
    steps, turns = _scratch(_MUTATION_ROWS), _scratch(_MUTATION_ROWS)
    next_gap, next_step = gaps.ravel(), steps.ravel()
    for block in range(len(populations)):
        noise, drawn = noises[block], gaps.size
        _recall(remembered, places[block], history)
        _copy(populations[block], parents, n_rows)
        _absolute_errors(parents, lags, scale, history, errors)
        for _ in range(generations):
            for child in range(0, n_rows, 2 * length):
                if distinct_rivals:
                    mother = _tournament_of_distinct(errors, rivals, noise)
                    father = _tournament_of_distinct(errors, rivals, noise)
                else:
                    mother, father = _two_tournaments(errors, rivals, noise)
                cut = where(uniform(noise) < crossover_rate, below(noise, lags) + 1, length)
                for gene in range(length):
                    hers, his = _pick_two(parents, gene, length, size, mother, father)
                    store(children, child + gene, where(gene < cut, hers, his))
                    store(children, child + length + gene, where(gene < cut, his, hers))
            genes, mutated = children.ravel(), -1
            while mutation_rate > 0:
                if drawn == gaps.size:
                    _draw_mutations(mutation_rate, mutation_sd, noise, gaps, steps, turns)
                    drawn = 0
                draw, drawn = np.uintp(drawn), drawn + 1  # unsigned, so never counted from the end
                mutated += next_gap[draw]
                if mutated >= n_rows * WIDTH:
                    break
                genes[np.uintp(mutated)] += next_step[draw]
            parents, children = children, parents
            _absolute_errors(parents, lags, scale, history, errors)
        _copy(parents, populations[block], n_rows)
        _extract(parents, length, _fittest(errors, size), followed[block], 0)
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
    for age in range(0, window, _WEEKS_AT_ONCE):
        forecasts = _forecasts(genes, start, lags, 1.0, history, age + 1)
        for i in range(_WEEKS_AT_ONCE):
            if age + i < window:
                miss = _capped(forecasts[i], most) - load(history, age + i)
                error = multiply_add(miss, miss, error)
    return error


@inlined
def _offspring(
    genes: Rows, parent: int, child: int, sd: float, noise: Noise, steps: Rows, turns: Rows
) -> None:
    lags = len(steps) - 1
    before = load(genes, parent + lags + 1)
    after = before + floats(below(noise, 3)) - 1
    after = where(after < 1, before, where(lags < after, before, after))
    store(genes, child + lags + 1, after)
    newcomer = 2 * uniform(noise) - 1
    for gene in range(lags + 1):
        store(steps, gene, uniform(noise))
        store(turns, gene, uniform(noise))
    _to_normals(steps, turns)
    for gene in range(lags + 1):
        mutated = multiply_add(load(steps, gene), sd, load(genes, parent + gene))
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
    steps, turns = _scratch(lags + 1), _scratch(lags + 1)
    for block in range(len(populations)):
        noise = noises[block]
        _recall(remembered, places[block], history)
        _copy(populations[block], pool, n_rows)
        for i in range(size):
            store(errors, i, _squared_error(pool, i * length, lags, history, window, most))
        for _ in range(generations):
            for i in range(size, 2 * size):
                _offspring(pool, (i - size) * length, i * length, mutation_sd, noise, steps, turns)
                store(errors, i, _squared_error(pool, i * length, lags, history, window, most))
            for rank in range(size):
                best = _fittest(errors, 2 * size)
                _extract(pool, length, best, survivors, rank * length)
                store(kept_errors, rank, gather(errors, best))
                for i in range(2 * size):
                    store(errors, i, where(best == i, np.inf, load(errors, i)))
            pool, survivors, errors, kept_errors = survivors, pool, kept_errors, errors
        _copy(pool, populations[block], n_rows)
        _extract(pool, length, _fittest(errors, size), followed[block], 0)
        forecast = _forecasts(followed[block], 0, lags, 1.0, history, 0)[0]
        store(forecasts, block, _capped(forecast, most))
