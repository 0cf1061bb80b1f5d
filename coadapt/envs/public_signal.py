"""A random value that all patrons see before they choose, and that changes no payoff."""

import functools

import numpy as np

from coadapt.core.arrays import Features, Floats
from coadapt.core.cues import Cues, Recalled
from coadapt.core.streams import Streams

_N_CUES = 3


class Signal:
    """This week's value in each of W worlds."""

    def __init__(self, n_values: int, streams: Streams) -> None:
        self._n_values, self._streams = n_values, streams
        self._draw()

    def _draw(self) -> None:
        self._values = np.floor(self._n_values * self._streams.uniform(1))

    def beside(self, fields: Features) -> Features:
        """`fields` (W, S), followed by the one-hot signal."""
        one_hot = self._values == np.arange(self._n_values)
        return np.concatenate([fields, one_hot], axis=1, dtype=np.float32)

    def end_week(self, records: Floats) -> Floats:
        """Add this week's value to its records, and draw the next."""
        records = np.concatenate([records, self._values], axis=1)
        self._draw()
        return records


def with_signal_cues(others: Cues | None) -> Cues:
    size, instead_of = (others.size, others.instead_of) if others else (0, ())
    return Cues(size + _N_CUES, functools.partial(_after, others), instead_of)


def _after(others: Cues | None, recalled: Recalled) -> Floats:
    cues = _last_time(recalled)
    return np.concatenate([others.compute(recalled), cues], 2) if others else cues


def _last_time(recalled: Recalled) -> Floats:
    """When the signal last had this value: what a patron did, what it earned, and how far the
    attendance lay from the announced capacity, if that was public. All are 0 the first time."""
    seen, notes, rules = recalled.observation, recalled.notes, recalled.rules
    signal, worlds = seen["signal"][:, 0], np.arange(seen.shape[0])
    if "signal" in notes:
        excess = seen["attendance"][..., 0] * rules["n_agents"] - rules["capacity"]
        excess *= seen.layout.is_shared("attendance")
        last_week = 2 * seen["last_action"] - 1, seen["last_reward"], excess / (2 + abs(excess))
        notes["by signal"][worlds, notes["signal"]] = np.stack(np.broadcast_arrays(*last_week), 2)
    else:
        notes["by signal"] = np.zeros((*signal.shape, seen.shape[1], _N_CUES), np.float32)
    notes["signal"] = signal.argmax(1)
    cues: Floats = notes["by signal"][worlds, notes["signal"]]
    return cues
