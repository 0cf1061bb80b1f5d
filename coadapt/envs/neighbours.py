"""Who sees whom at a bar where each patron knows only what its neighbours did."""

import itertools
import operator
import zlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

from coadapt.core.arrays import Actions, Features, Indices
from coadapt.core.compiled import kernel
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError

_USUAL_RING, _LONGEST_SHOWN = 4, 60


class Lists(tuple[tuple[int, ...], ...]):
    """For each patron, the seats that it sees."""

    def __repr__(self) -> str:
        """Short enough for the title of a report, yet different for different graphs."""
        text = super().__repr__()
        is_short = len(text) <= _LONGEST_SHOWN
        return text if is_short else f"<graph {zlib.crc32(text.encode()):08x}>"


def _plain(given: Any) -> int | Lists | None:
    """As numbers and tuples, which can be stored and compared, whatever library made the graph."""
    adjacency = getattr(given, "adj", given)  # as a NetworkX graph holds it
    try:
        if isinstance(adjacency, Mapping):
            return _numbered(adjacency)
        if isinstance(given, Iterable):
            return Lists(tuple(map(_whole, row)) for row in given)
        return None if given is None else _whole(given)
    except TypeError:
        raise ValueError(
            "should be a whole number for a ring, a list of seat numbers for each patron, "
            "or a NetworkX graph"
        ) from None


def _whole(number: Any) -> int:
    if isinstance(number, bool):
        raise TypeError
    return operator.index(number)


def _numbered(adjacency: Mapping[Any, Any]) -> Lists:
    """Nodes called 0 to n - 1 take those seats. Any others are seated in the order given."""
    numbers = range(len(adjacency))
    if set(adjacency) == set(map(str, numbers)):  # the keys of a TOML or JSON table are text
        adjacency = {int(node): map(int, seen) for node, seen in adjacency.items()}
    nodes = numbers if set(adjacency) == set(numbers) else adjacency
    seats = {node: seat for seat, node in enumerate(nodes)}
    try:
        return Lists(tuple(sorted(seats[other] for other in adjacency[node])) for node in nodes)
    except KeyError as error:
        raise ValueError(f"lists {error} as a neighbour, but has no such node") from None


Neighbours = Annotated[int | Lists | None, PlainValidator(_plain)]


class Graph(NamedTuple):
    """Patron i sees the patrons `seen[starts[i] : starts[i + 1]]`."""

    starts: Indices
    seen: NDArray[np.uint32]

    @property
    def degrees(self) -> Indices:
        return np.diff(self.starts)

    def look(self, went: Actions, own: Features, next_own: Features, weeks: int) -> None:
        """Fill the first `weeks` columns of `next_own`: this week's share, then those of `own`."""
        _look(self.starts, self.seen, went, own, next_own, weeks)


def graph_of(neighbours: int | Lists | None, n: int) -> Graph:
    if isinstance(neighbours, tuple):
        return _listed(neighbours, n)
    return _ring(_USUAL_RING if neighbours is None else neighbours, n)


def _ring(size: int, n: int) -> Graph:
    if not 1 <= size < n:
        raise UsageError(
            f"Each of {n} patrons cannot have {size} neighbours. "
            "It needs at least one, and fewer than n_agents."
        )
    if size % 2 and size != n - 1:
        raise UsageError(
            f"A ring has as many neighbours on each side, so neighbours must be even, not {size}."
        )
    require_memory(12 * n * size, "A ring of n_agents × neighbours")
    offsets = np.r_[-(size // 2) : 0, 1 : size - size // 2 + 1]
    seen = np.arange(n)[:, None] + offsets
    seen %= n
    return Graph(size * np.arange(n + 1), seen.astype(np.uint32).ravel())


def _listed(lists: Lists, n: int) -> Graph:
    if len(lists) != n:
        raise UsageError(f"neighbours describes {len(lists)} patrons, but n_agents is {n}.")
    for seat, others in enumerate(lists):
        if fault := _fault(seat, others, n):
            raise UsageError(f"In neighbours, patron {seat} {fault}.")
    starts = np.cumsum([0, *map(len, lists)])
    return Graph(starts, np.fromiter(itertools.chain.from_iterable(lists), np.uint32))


def _fault(seat: int, others: tuple[int, ...], n: int) -> str | None:
    if not others:
        return "has none, so it would have no share to see"
    if min(others) < 0 or max(others) >= n:
        stranger = next(other for other in others if not 0 <= other < n)
        return f"lists {stranger}, but the seats run from 0 to {n - 1}"
    if len(set(others)) < len(others):
        return "lists a seat twice. Give seat numbers, not the rows of an adjacency matrix"
    return "is its own neighbour" if seat in others else None


@kernel
def _look(
    starts: Indices,
    seen: NDArray[np.uint32],
    went: Actions,
    own: Features,
    next_own: Features,
    weeks: int,
) -> None:
    for w in range(len(went)):
        for i in range(went.shape[1]):
            count = 0
            for edge in range(starts[i], starts[i + 1]):
                count += went[w, seen[edge]]
            next_own[w, i, 0] = count / (starts[i + 1] - starts[i])
            for age in range(1, weeks):
                next_own[w, i, age] = own[w, i, age - 1]
