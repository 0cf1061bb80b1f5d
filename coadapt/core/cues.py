"""The features that a world adds to a network's memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from coadapt.core.arrays import Features, Floats
from coadapt.core.observation import Observation


class Recalled(NamedTuple):
    """What cues are made from. A seat's cues must use only what that seat saw."""

    observation: Observation
    number: Features
    """(W, n): each seat's lasting number, from -1 to 1."""
    notes: dict[str, NDArray[Any]]
    """Yours to keep arrays in from round to round. It is empty in the first."""
    rules: Mapping[str, Floats]
    """Each announced rule, (W, 1)."""
    trace: Mapping[str, Floats]
    """Each shared field's running mean over the last few rounds, (W, 1, length). In these three
    tables, a plain number and a history have the length 1."""
    forecast: Mapping[str, Floats]
    """Each shared field's forecast for the coming round."""
    error: Mapping[str, Floats]
    """How far that forecast has lately been off."""


class Cues(NamedTuple):
    """Features that a world offers to networks with a `memory`, each within ±1."""

    size: int
    compute: Callable[[Recalled], ArrayLike]
    """Called once in each round. It gives (W, n, size), or (W, 1, size) for all seats alike."""
    instead_of: Sequence[str] = ()
    """Announced rules that the networks read only by way of these cues."""
