"""From observations to the rows that a stack of networks reads.

Shapes: each of G networks plays m seats in each of W worlds, and so has W * m samples.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Features, Indices
from coadapt.core.compiled import kernel
from coadapt.core.observation import Observation
from coadapt.core.seats import Seats
from coadapt.core.trained_on import Networks, TrainedOn

_LEAST_SAVING = 4
_MOST_DISTINCT = 32  # in one world; past this, finding them costs more than it saves


class Block(NamedTuple):
    """Seats whose networks form one stack, since each network has equally many of them."""

    name: str
    """Their role, or "all"."""
    positions: slice
    networks: Indices
    """(G,): the trained networks that they follow, in order."""

    @property
    def seats_each(self) -> int:
        return int(self.positions.stop - self.positions.start) // len(self.networks)

    def take(self, networks: slice) -> "Block":
        first, m = self.positions.start, self.seats_each
        positions = slice(first + networks.start * m, first + networks.stop * m)
        return Block(self.name, positions, self.networks[networks])

    def by_network(self, by_seat: NDArray[Any]) -> NDArray[Any]:
        """From (W, G * m, ...) to (G, W * m, ...)."""
        n_networks, rest = len(self.networks), by_seat.shape[2:]
        grouped = by_seat.reshape(len(by_seat), n_networks, self.seats_each, *rest)
        return grouped.swapaxes(0, 1).reshape(n_networks, len(by_seat) * self.seats_each, *rest)

    def by_seat(self, by_network: NDArray[Any], n_worlds: int) -> NDArray[Any]:
        """The inverse of `by_network`."""
        rest = by_network.shape[2:]
        grouped = by_network.reshape(len(self.networks), n_worlds, -1, *rest)
        return grouped.swapaxes(0, 1).reshape(n_worlds, -1, *rest)


def blocks_of(seats: Seats, trained_on: TrainedOn, networks: Networks) -> list[Block]:
    followed = trained_on.networks_for(seats, networks)
    if networks == "shared":
        roles = list(trained_on.seats)
        return [Block(roles[0] if len(roles) == 1 else "all", slice(0, len(seats)), followed[:1])]
    by_role = {role: seats.with_role(role) for role in seats.role_names}
    return [
        Block(role, slice(at[0], at[-1] + 1), followed[at if networks == "agent" else at[:1]])
        for role, at in by_role.items()
    ]


class Inputs(NamedTuple):
    rows: Features
    """(G, U, fields)"""
    world_of_row: Indices
    """(U,)"""
    row_of_sample: Indices | None
    """(W * m,); None if each sample is its own row."""


def inputs_of(observation: Observation, block: Block) -> Inputs:
    """What the seats of `block` see; `observation` holds only them.

    Seats that share a network often see the same: patrons differ only in what they last did. If
    that makes the rows several times fewer, each distinct one is listed once.
    """
    if most := min(block.seats_each // _LEAST_SAVING, _MOST_DISTINCT):
        row_of_sample, worlds, seats = _distinct_rows(observation.own, most)
        if len(worlds):
            rows = np.concatenate([observation.shared[worlds], observation.own[worlds, seats]], 1)
            return Inputs(rows[None], worlds, row_of_sample)
    rows = np.ascontiguousarray(block.by_network(observation.flat()))
    return Inputs(rows, np.arange(len(observation.own)).repeat(block.seats_each), None)


@kernel
def _distinct_rows(own: Features, most: int) -> tuple[Indices, Indices, Indices]:
    """Each sample's row, and each row's world and seat. No rows if a world has over `most`."""
    n_worlds, n_seats, n_fields = own.shape
    row_of_sample = np.empty(n_worlds * n_seats, np.intp)
    worlds, seats = np.empty(n_worlds * most, np.intp), np.empty(n_worlds * most, np.intp)
    n_rows = 0
    for w in range(n_worlds):
        first = n_rows
        for i in range(n_seats):
            row = n_rows
            for other in range(first, n_rows):
                same = True
                for field in range(n_fields):
                    same &= own[w, i, field] == own[w, seats[other], field]
                row = other if same else row
            if row == n_rows:
                if n_rows - first == most:
                    return row_of_sample, worlds[:0], seats[:0]
                worlds[row], seats[row], n_rows = w, i, n_rows + 1
            row_of_sample[w * n_seats + i] = row
    return row_of_sample, worlds[:n_rows], seats[:n_rows]
