"""Read-only values, for whatever is shared among worlds, policies and results."""

import copy
from collections.abc import Mapping
from typing import Any, Never, TypeVar

import numpy as np
from numpy.typing import NDArray

from coadapt.core.errors import UsageError
from coadapt.core.names import GameTable

T = TypeVar("T")
A = TypeVar("A", bound=NDArray[Any])


def read_only(array: A) -> A:
    array.setflags(write=False)
    return array


class FrozenDict(dict[Any, T]):
    def _refuse(self, *arguments: Any, **keywords: Any) -> Never:
        raise UsageError("This table is shared, so it is read-only. Change a copy: dict(table).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class FrozenGameTable(FrozenDict[T], GameTable[T]):
    pass


def frozen(value: Any) -> Any:
    """A read-only copy of an array, a list or a dict. Anything else is returned as it is."""
    if isinstance(value, np.ndarray):
        return read_only(value.copy())
    if isinstance(value, list):
        return tuple(map(frozen, value))
    if isinstance(value, Mapping):
        return FrozenDict({key: frozen(item) for key, item in value.items()})
    return value


def copied(value: T) -> T:
    """A deep copy of a user's object."""
    try:
        return copy.deepcopy(value)
    except TypeError as error:
        raise UsageError(
            f"{value!r} is copied before it is used, but holds something that has no copy "
            f"({error}). Keep that in a global, or make it in reset."
        ) from error
