"""State encoders: from an observation to a row of a table."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from coadapt.core.arrays import Indices
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenDict
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.parameters import Count, Real, checked


@runtime_checkable
class StateEncoder(Protocol):
    n_states: int

    def __call__(self, observation: Observation) -> ArrayLike:
        """Each seat's state, a whole number below `n_states`: (W, n)."""


def _checked_cuts(name: str, given: object) -> tuple[float, ...] | int:
    if isinstance(given, int | np.integer):
        return int(checked(name, given, Count))
    return tuple(sorted(checked(name, given, list[Real])))


class Bins(FrozenDict[tuple[float, ...] | int]):
    """One state for each combination of intervals, given each field's cut points.

    A value equal to a cut lies below it. Of a vector field, the first (newest) entry counts.
    For a one-hot field, give its length in place of the cuts: each of its values is a state.
    """

    def __init__(self, cuts: Mapping[str, Sequence[float] | int]) -> None:
        super().__init__({name: _checked_cuts(name, given) for name, given in cuts.items()})

    @property
    def n_states(self) -> int:
        return math.prod(at if isinstance(at, int) else len(at) + 1 for at in self.values())

    def __repr__(self) -> str:
        shown = {name: at if isinstance(at, int) else list(at) for name, at in self.items()}
        return f"Bins({shown})"

    def check(self, layout: Layout) -> None:
        lows, highs = layout.bounds()
        for name, cuts in self.items():
            low, high = lows[layout[name]].min(), highs[layout[name]].max()
            if isinstance(cuts, int):
                if Feature(name, length=cuts) not in layout.features:
                    raise UsageError(
                        f"{name} is not a one-hot field of length {cuts}. Cut points go in a list."
                    )
            elif cuts and not low <= cuts[0] <= cuts[-1] <= high:
                raise UsageError(
                    f"{name} runs from {low:g} to {high:g}, unlike the cuts {reprlib.repr(cuts)}."
                )

    def __call__(self, observation: Observation) -> Indices:
        states = np.zeros(observation.shape, np.intp)
        for name, cuts in self.items():
            values = observation[name]
            if isinstance(cuts, int):
                states = states * cuts + values.argmax(2)
                continue
            values = np.ascontiguousarray(values[..., 0] if values.ndim == 3 else values)
            states *= len(cuts) + 1
            for cut in cuts:
                states += values > cut
        return states
