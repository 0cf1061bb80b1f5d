"""Observations with named fields. What all agents see alike is held once per world."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from coadapt.core.arrays import Features, Positions, require_shape
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenGameTable

T = TypeVar("T")


class Feature(NamedTuple):
    """A named field: one number, or a vector if it has a `length`."""

    name: str
    low: float = 0.0
    high: float = 1.0
    length: int | None = None


@dataclasses.dataclass(frozen=True)
class Layout:
    """The order of an observation's fields. A flat vector holds `shared`, then `own`."""

    shared: Sequence[Feature]
    """What all the agents of a world see alike."""
    own: Sequence[Feature] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "shared", tuple(self.shared))
        object.__setattr__(self, "own", tuple(self.own))
        if not 1 <= len(self.features) == len(self._flat):
            raise UsageError("A layout needs at least one field, and no name twice.")

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*self.shared, *self.own)

    @cached_property
    def n_shared(self) -> int:
        return sum(feature.length or 1 for feature in self.shared)

    @cached_property
    def n_own(self) -> int:
        return sum(feature.length or 1 for feature in self.own)

    @cached_property
    def size(self) -> int:
        return self.n_shared + self.n_own

    @property
    def names(self) -> list[str]:
        return list(self._flat)

    def __getitem__(self, name: str) -> int | slice:
        """Where a field lies in a flat vector."""
        return self._flat[name]

    def is_shared(self, name: str) -> bool:
        return self._parts[name][0]

    def locate(self, name: str) -> tuple[bool, int | slice]:
        """Whether a field is shared, and where it lies within its part."""
        return self._parts[name]

    def bounds(self) -> tuple[Features, Features]:
        lengths = [feature.length or 1 for feature in self.features]
        limits = np.array([(feature.low, feature.high) for feature in self.features], np.float32)
        return limits[:, 0].repeat(lengths), limits[:, 1].repeat(lengths)

    def finite_bounds(self) -> tuple[Features, Features]:
        """`bounds`, with -1 and 1 in place of infinite ones."""
        low, high = np.nan_to_num(self.bounds(), posinf=1, neginf=-1)
        return low, high

    def observe(self, n_worlds: int, n_agents: int, /, **fields: ArrayLike) -> "Observation":
        """An observation from every field by name. A shared field is (W,) and an own field is
        (W, n), each with one more axis if it has a length. A plain number fills a whole field."""
        if fields.keys() != self._flat.keys():
            raise UsageError(f"An observation needs the fields {self.names}, not {list(fields)}.")
        shared = np.empty((n_worlds, self.n_shared), np.float32)
        own = np.empty((n_worlds, n_agents, self.n_own), np.float32)
        for name, values in fields.items():
            is_shared, column = self._parts[name]
            field = (shared if is_shared else own)[..., column]
            # Broadcasting (W,) over n seats would work by chance when W equals n.
            if np.ndim(values) not in (0, field.ndim):
                raise UsageError(f"{name} must have shape {field.shape}, not {np.shape(values)}.")
            field[...] = values
        return Observation.around(self, shared, own)

    @cached_property
    def _flat(self) -> Mapping[str, int | slice]:
        return FrozenGameTable(_columns(self.features))

    @cached_property
    def _parts(self) -> Mapping[str, tuple[bool, int | slice]]:
        shared = {name: (True, at) for name, at in _columns(self.shared).items()}
        own = {name: (False, at) for name, at in _columns(self.own).items()}
        return FrozenGameTable(shared | own)


def _columns(features: Sequence[Feature]) -> dict[str, int | slice]:
    columns: dict[str, int | slice] = {}
    start = 0
    for name, _, _, length in features:
        columns[name] = start if length is None else slice(start, start + length)
        start += length or 1
    return columns


class Observation:
    """What n seats in each of W worlds see: `shared` (W, S) and `own` (W, n, K), read-only."""

    layout: Layout
    shared: Features
    own: Features
    shape: tuple[int, ...]
    """(W, n)"""

    def __init__(self, layout: Layout, shared: ArrayLike, own: ArrayLike) -> None:
        """It keeps copies, so the arrays that you pass stay yours."""
        shared, own = np.array(shared, np.float32), np.array(own, np.float32)
        require_shape("own fields", own.shape, (*own.shape[:2], layout.n_own))
        require_shape("shared fields", shared.shape, (len(own), layout.n_shared))
        vars(self).update(vars(self.around(layout, shared, own)))

    @classmethod
    def around(cls, layout: Layout, shared: Features, own: Features) -> "Observation":
        """With no copy, for arrays that nothing will write to again."""
        shared.setflags(write=False)
        own.setflags(write=False)
        self = object.__new__(cls)
        self.__dict__.update(layout=layout, shared=shared, own=own, shape=own.shape[:2])
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("An observation is shared with the world, so it is read-only.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Observation, (self.layout, self.shared, self.own)  # copies stay read-only

    @classmethod
    def from_flat(cls, layout: Layout, flat: Features) -> "Observation":
        """The inverse of `flat`."""
        split = layout.n_shared
        return cls.around(layout, flat[:, 0, :split].copy(), flat[:, :, split:].copy())

    @classmethod
    def probe(cls, layout: Layout, n_worlds: int = 64) -> "Observation":
        """Fixed, well-spread values for one seat in each world. Two functions of an observation
        that agree on them are taken to be the same function."""
        low, high = layout.finite_bounds()
        multiples = np.outer(np.arange(1, n_worlds + 1), np.sqrt(np.arange(layout.size) + 1.3))
        return cls.from_flat(layout, (low + multiples % 1 * (high - low))[:, None].astype("f4"))

    def __getitem__(self, name: str) -> Features:
        """A field: (W, n) or (W, n, length), with 1 in place of n where it is shared."""
        is_shared, column = self.layout.locate(name)
        return self.shared[:, None, column] if is_shared else self.own[:, :, column]

    def take(self, seats: Positions) -> "Observation":
        own = self.own.take(seats, 1) if isinstance(seats, np.ndarray) else self.own[:, seats]
        return Observation.around(self.layout, self.shared, own)

    def without(self, names: Sequence[str]) -> "Observation":
        """With 0 in these fields."""
        if not names:
            return self
        shared, own = self.shared.copy(), self.own.copy()
        for is_shared, column in map(self.layout.locate, names):
            (shared if is_shared else own)[..., column] = 0
        return Observation.around(self.layout, shared, own)

    def flat(self) -> Features:
        """Each seat's whole vector, in a new array: (W, n, S + K)."""
        split = self.layout.n_shared
        flat = np.empty((*self.own.shape[:2], self.layout.size), np.float32)
        flat[:, :, :split] = self.shared[:, None]
        flat[:, :, split:] = self.own
        return flat

    def rows(self) -> Features:
        """`flat`, with a row for each seat of each world: (W * n, S + K)."""
        return self.flat().reshape(-1, self.layout.size)


class ObservationCache(Generic[T]):
    """Keeps what was computed from the latest observation.

    Each observation is used three times: as a round's outcome, by `act`, and by `update`.
    """

    def __init__(self) -> None:
        self._latest: tuple[Observation, T] | None = None

    def __call__(self, compute: Callable[[Observation], T], observation: Observation) -> T:
        if self._latest is None or self._latest[0] is not observation:
            self._latest = observation, compute(observation)
        return self._latest[1]
