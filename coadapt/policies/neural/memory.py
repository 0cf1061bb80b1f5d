"""A network's memory: running statistics of its own seat's past, which need no gradient.

Saved networks read these inputs in this order, so a change here needs a setting of its own.

Shapes: W worlds of n seats, and K actions. A *series* is a column of a field, except that a
history is one series, its latest value. There are S shared and O own series.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coadapt.core.arrays import Actions, Features, Floats, Indices, require_shape
from coadapt.core.compiled import inlined, kernel
from coadapt.core.cues import Recalled
from coadapt.core.errors import UsageError
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.seats import Game, Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams

RuleRanges = Mapping[str, Floats]
"""For each rule that the networks read, its least and greatest value in training."""

_FAST, _SLOW = 0.3, 0.03  # the traces' rates
_FORGETTING, _PRIOR_ROUNDS = 0.99, 2.0  # of the forecast, and the weight of its ridge
_MOST_LAGS, _MOST_REGRESSORS = 10, 32
_PER_SHARED, _PER_OWN, _PER_ACTION = 5, 2, 3  # inputs
_TRACE, _MEAN, _SPREAD, _FORECAST, _ERROR = range(5)  # what is kept of each shared series
_TEAM_SHARE = "share of the seats"


def _rules_of(game: Game, n_seats: int) -> dict[str, float]:
    numbers = {name: float(rule) for name, rule in game.rules.items() if np.isscalar(rule)}  # type: ignore[arg-type]
    return numbers | {_TEAM_SHARE: n_seats / game.n_agents}


def varying_rules(seats_by_world: Sequence[Seats]) -> RuleRanges:
    """Nothing can be learned about a rule that is the same in all the training worlds."""
    tables = [_rules_of(seats.game, len(seats)) for seats in seats_by_world]
    cues = seats_by_world[0].game.cues
    read = set(tables[0]).intersection(*tables).difference(cues.instead_of if cues else ())
    values = {name: [table[name] for table in tables] for name in sorted(read)}
    return {k: np.array([min(v), max(v)]) for k, v in values.items() if min(v) < max(v)}


def _columns(game: Game, features: Sequence[Feature], lags: int) -> dict[str, range]:
    """Of each field, within its part of an observation. A history has only its latest `lags`."""
    columns, start = {}, 0
    for name, _, _, length in features:
        whole = range(start, start := start + (length or 1))
        columns[name] = whole[:lags] if name in game.histories else whole
    return columns


def _joined(columns: Mapping[str, range]) -> Indices:
    return np.array([column for field in columns.values() for column in field], np.intp)


def layout_with_memory(game: Game, rules: RuleRanges) -> Layout:
    layout, n_cues = game.layout, game.cues.size if game.cues else 0
    n_shared, n_own = (len(_joined(_columns(game, p, 1))) for p in (layout.shared, layout.own))
    shared = layout.n_shared + _PER_SHARED * n_shared + len(rules)
    own = layout.n_own + _PER_OWN * n_own + _PER_ACTION * game.n_actions + 1 + n_cues
    return Layout([Feature("shared", -1, 1, shared)] * (shared > 0), [Feature("own", -1, 1, own)])


class Memory:
    """Of one episode. Each round, call `recall` for the networks' inputs and then `note`."""

    def __init__(
        self, games: Sequence[Game], n_seats: int, rules: RuleRanges, streams: Streams
    ) -> None:
        """`games` has one for each replicate."""
        game, n_worlds = games[0], len(games)
        self._cues, self._layout = game.cues, layout_with_memory(game, rules)
        self._fields = _columns(game, game.layout.shared, 1)
        self._shared, self._own = _joined(self._fields), _joined(_columns(game, game.layout.own, 1))
        self._regressors = _joined(_columns(game, game.layout.shared, _MOST_LAGS))[
            :_MOST_REGRESSORS
        ]
        self._reward_scales = np.array([[one.reward_scale] for one in games])
        tables = {one: _rules_of(one, n_seats) for one in set(games)}
        common = set(tables[game]).intersection(*tables.values())
        if missing := rules.keys() - common:
            raise UsageError(
                f"These networks read the rule {min(missing)}, which {game.name} lacks."
            )
        self._rules = {name: np.array([[tables[one][name]] for one in games]) for name in common}
        scaled = [_within(self._rules[name], *rules[name]) for name in sorted(rules)]
        self._rule_inputs = np.concatenate([np.empty((n_worlds, 0)), *scaled], 1)

        n_series, n_regressors = len(self._shared), len(self._regressors)
        self._state: dict[str, Any] = {
            "rounds": 0,
            "is_current": False,
            "notes": {},
            "series": np.zeros((n_worlds, 5, n_series)),
            "means": np.zeros((n_worlds, n_regressors + n_series)),
            "products": np.zeros((n_worlds, n_regressors, n_regressors + n_series)),
            "regressors": np.zeros((n_worlds, n_regressors)),
            "values": np.zeros((n_worlds, n_seats, _PER_ACTION, game.n_actions), np.float32),
            "shared": np.zeros((n_worlds, self._layout.n_shared), np.float32),
            "own": np.zeros((n_worlds, n_seats, self._layout.n_own), np.float32),
        }
        # Lasting numbers, dealt evenly from -1 to 1, let seats that see the same take different
        # parts, and let one keep exploring for many rounds in a row.
        places = streams.uniform(n_seats).argsort(1) + streams.uniform(n_seats)
        self._state["own"][:, :, game.layout.n_own] = 2 * places / n_seats - 1

    def note(self, actions: Actions, rewards: Floats) -> None:
        _note_rewards(self._state["values"], actions, rewards / self._reward_scales)
        self._state["is_current"] = False

    def recall(self, observation: Observation) -> Observation:
        state = self._state
        if not state["is_current"]:
            self._take_in(observation)
            state["rounds"], state["is_current"] = state["rounds"] + 1, True
        return Observation.around(self._layout, state["shared"], state["own"])

    def _take_in(self, observation: Observation) -> None:
        state, rounds = self._state, self._state["rounds"]
        regression = state["means"], state["products"], state["regressors"], self._regressors
        _follow_series(observation.shared, self._shared, state["series"], *regression, rounds)
        shared, own = np.empty_like(state["shared"]), np.empty_like(state["own"])
        _show_shared(observation.shared, self._shared, state["series"], self._rule_inputs, shared)
        _show_own(observation.own, self._own, state["own"], state["values"], rounds, own)
        if self._cues:
            tables = map(self._table, (_TRACE, _FORECAST, _ERROR))
            kept = own[:, :, observation.layout.n_own], state["notes"]
            cues = np.asarray(
                self._cues.compute(Recalled(observation, *kept, self._rules, *tables))
            )
            n_seats = 1 if cues.shape[1:2] == (1,) else own.shape[1]
            require_shape("cues", cues.shape, (len(own), n_seats, self._cues.size))
            if not np.abs(cues).max() <= 1:
                raise UsageError(
                    f"The game's cues must lie within ±1, unlike {np.abs(cues).max()}."
                )
            own[:, :, -self._cues.size :] = cues
        state["shared"], state["own"] = shared, own

    def _table(self, row: int) -> dict[str, Floats]:
        ends = np.cumsum([len(columns) for columns in self._fields.values()])
        parts = np.split(self._state["series"][:, row, None], ends.astype(int), 2)
        return dict(zip(self._fields, parts, strict=False))

    def state_dict(self) -> State:
        return dict(self._state)

    def load_state_dict(self, state: State) -> None:
        self._state = dict(state)


def _within(rule: Floats, low: float, high: float) -> Floats:
    """From -1 to 1 over the range of the training, on a scale that suits counts and shares."""
    scaled: Floats = np.interp(np.arcsinh(rule), np.arcsinh([low, high]), [-1, 1])
    return scaled


@inlined
def _squashed(x: float) -> float:
    return x / (1 + abs(x))


@kernel
def _note_rewards(values: Features, actions: Actions, rewards: Floats) -> None:
    """`values` (W, n, 3, K) holds each action's fast and slow running reward, and a trace of its
    use. That trace also gives the slow one's step, so a long-unused action is soon relearned."""
    for w in range(len(values)):
        for i in range(values.shape[1]):
            action, reward = actions[w, i], rewards[w, i]
            for k in range(values.shape[3]):
                values[w, i, 2, k] *= 0.9
            weight = values[w, i, 2, action]
            values[w, i, 0, action] = reward
            values[w, i, 1, action] += (reward - values[w, i, 1, action]) * 0.1 / (weight + 0.1)
            values[w, i, 2, action] = weight + 0.1


@kernel
def _follow_series(
    shared: Features,
    columns: Indices,
    series: Floats,
    means: Floats,
    products: Floats,
    regressors: Floats,
    regressor_columns: Indices,
    rounds: int,
) -> None:
    """Update each shared series' statistics, and its forecast by ridge regression on the last
    round's fields. `means` and `products` are the regression's discounted moments."""
    d, n_series = len(regressor_columns), len(columns)
    weight = (1 - _FORGETTING**rounds) / (1 - _FORGETTING)
    slow = max(_SLOW, 1 / (rounds + 1))
    step, matrix, solved = np.empty(d + n_series), np.empty((d, d)), np.empty(d)
    for w in range(len(shared)):
        for j in range(n_series):
            value, kept = shared[w, columns[j]], series[w, :, j]
            kept[_TRACE] += max(_FAST, slow) * (value - kept[_TRACE])
            kept[_MEAN] += slow * (value - kept[_MEAN])
            kept[_SPREAD] += slow * (abs(value - kept[_MEAN]) - kept[_SPREAD])
            if rounds:
                kept[_ERROR] += max(0.05, 1 / rounds) * (
                    abs(value - kept[_FORECAST]) - kept[_ERROR]
                )
            kept[_FORECAST], step[d + j] = value, value - means[w, d + j]
        for a in range(d):
            step[a] = regressors[w, a] - means[w, a]
            regressors[w, a] = shared[w, regressor_columns[a]]
        if not rounds:
            continue
        variance = 0.0
        for a in range(d):
            for b in range(d + n_series):
                products[w, a, b] *= _FORGETTING
                products[w, a, b] += (1 - 1 / weight) * step[a] * step[b]
            variance += products[w, a, a] / d / weight
        for b in range(d + n_series):
            means[w, b] += step[b] / weight
        for a in range(d):
            solved[a] = regressors[w, a] - means[w, a]
            for b in range(d):
                matrix[a, b] = products[w, a, b]
            matrix[a, a] += _PRIOR_ROUNDS * variance + 1e-9
        _solve(matrix, solved)
        for j in range(n_series):
            forecast = means[w, d + j]
            for a in range(d):
                forecast += solved[a] * products[w, a, d + j]
            series[w, _FORECAST, j] = forecast


@inlined
def _solve(matrix: Floats, vector: Floats) -> None:
    """In place, for a positive definite matrix. LAPACK's call would take longer than this work."""
    d = len(vector)
    for a in range(d):
        for b in range(a + 1, d):
            factor = matrix[a, b] / matrix[a, a]
            vector[b] -= factor * vector[a]
            for c in range(b, d):
                matrix[b, c] -= factor * matrix[a, c]
    for a in range(d - 1, -1, -1):
        for b in range(a + 1, d):
            vector[a] -= matrix[a, b] * vector[b]
        vector[a] /= matrix[a, a]


@kernel
def _show_shared(
    shared: Features, columns: Indices, series: Floats, rules: Floats, inputs: Features
) -> None:
    """Each column against its series' mean and spread, so that small movements show. Then each
    series' value, traces and forecast, and last the rules."""
    n_columns, n_series = shared.shape[1], len(columns)
    for w in range(len(shared)):
        for j in range(n_series):
            kept, at = series[w, :, j], n_columns + _PER_SHARED * j
            mean, spread = kept[_MEAN], kept[_SPREAD] + 0.005
            for column in range(columns[j], columns[j + 1] if j + 1 < n_series else n_columns):
                inputs[w, column] = _squashed((shared[w, column] - mean) / spread)
            inputs[w, at], inputs[w, at + 1] = shared[w, columns[j]], kept[_TRACE]
            inputs[w, at + 2], inputs[w, at + 3] = mean, kept[_FORECAST]
            inputs[w, at + 4] = _squashed((kept[_FORECAST] - mean) / spread)
        for k in range(rules.shape[1]):
            inputs[w, n_columns + _PER_SHARED * n_series + k] = rules[w, k]


@kernel
def _show_own(
    own: Features,
    columns: Indices,
    before: Features,
    values: Features,
    rounds: int,
    inputs: Features,
) -> None:
    """The own fields, the private number, each series' two traces, and for each action its last
    reward, its running reward against the best action's, and the trace of its use."""
    n_columns, n_actions = own.shape[2], values.shape[3]
    first = np.float32(1 / (rounds + 1))
    fast, slow = max(np.float32(_FAST), first), max(np.float32(_SLOW), first)
    for w in range(len(own)):
        for i in range(own.shape[1]):
            for column in range(n_columns):
                inputs[w, i, column] = own[w, i, column]
            inputs[w, i, n_columns], at = before[w, i, n_columns], n_columns + 1
            for column in columns:
                value = own[w, i, column]
                inputs[w, i, at] = before[w, i, at] + fast * (value - before[w, i, at])
                inputs[w, i, at + 1] = before[w, i, at + 1] + slow * (value - before[w, i, at + 1])
                at += _PER_OWN
            mean = size = 0.0
            for k in range(n_actions):
                mean += values[w, i, 1, k] / n_actions
                size += abs(values[w, i, 1, k]) / n_actions
            for k in range(n_actions):
                inputs[w, i, at] = _squashed(values[w, i, 0, k])
                inputs[w, i, at + 1] = _squashed(4 * (values[w, i, 1, k] - mean) / (size + 0.1))
                inputs[w, i, at + 2] = np.sqrt(values[w, i, 2, k])
                at += _PER_ACTION
