"""The rounds since the last update, and the networks' outputs for them.

Shapes: T rounds in W worlds of n seats, and K outputs. A `Chunk` has G networks, each with C
columns, which are its seats in all the worlds. Sample t * C + c is column c in round t.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coadapt.core.arrays import Features, Indices
from coadapt.core.compiled import brief_kernel
from coadapt.policies.neural.inputs import Block, Inputs
from coadapt.training.networks.learners import Learners


class Chunk:
    """A few networks of each kind, and what their seats saw. Threads may train chunks at once."""

    def __init__(
        self, learners: Learners, i: int, inputs: Inputs, states: Features | None, n_rounds: int
    ) -> None:
        """`inputs` and `states` are of T + 1 rounds, as if each round had worlds of its own."""
        at = learners.chunks[i]
        self.block, self.inputs = learners.block.take(at), inputs._replace(rows=inputs.rows[at])
        self.optimisers = {kind: each[i] for kind, each in learners.optimisers.items()}
        self.n_rounds, self.n_columns = n_rounds, learners.n_columns
        self._memories = {kind: m[at] for kind, m in learners.memories.items() if m is not None}
        self._states, self._last_memories = states, dict[str, Any]()

    def take(self, by_seat: Tensor) -> NDArray[Any]:
        """These networks' part (G, T * C) of a rollout's (T, W, n)."""
        own = by_seat.numpy().reshape(-1, by_seat.shape[2])[:, self.block.positions]
        return np.ascontiguousarray(self.block.by_network(own))

    def forward(self, kind: str, samples: Indices) -> tuple[Tensor, Indices]:
        """The outputs (G, K, U), and which of those U rows each sample has."""
        if (memory := self._memories.get(kind)) is not None:
            memory = memory[:, :, samples[samples < self.n_columns]]
        return self._forward(kind, samples, memory)[:2]

    @torch.no_grad()
    def predict(self, kind: str) -> Tensor:
        """The outputs (G, K, (T + 1) * C) for every sample, without gradients."""
        n_rounds, memory, pieces = self.n_rounds, self._memories.get(kind), []
        # In pieces, so that the activations stay in the cache. The last holds only the final round.
        cuts = [*range(0, n_rounds, -(-n_rounds // 4)), n_rounds, n_rounds + 1]
        for start, stop in itertools.pairwise(cuts):
            self._last_memories[kind] = memory
            samples = slice(start * self.n_columns, stop * self.n_columns)
            outputs, rows, memory = self._forward(kind, samples, memory)
            pieces.append(outputs.numpy().take(rows, 2))
        return torch.from_numpy(np.concatenate(pieces, 2))

    def last_memory(self, kind: str) -> Any:
        """Of the GRUs, after round T."""
        if kind not in self._last_memories:
            self.predict(kind)
        return self._last_memories[kind]

    def _forward(
        self, kind: str, samples: Indices | slice, memory: Tensor | None
    ) -> tuple[Tensor, Indices, Tensor | None]:
        stack, (inputs, worlds, row_of_sample) = self.optimisers[kind].stack, self.inputs
        rows = None
        if row_of_sample is not None:
            samples, rows = _unique(row_of_sample[samples], len(worlds))
        inputs = inputs[:, samples] if isinstance(samples, slice) else inputs.take(samples, 1)
        states = None
        if self._states is not None and stack.architecture.n_state:
            distinct, of_row = _unique(worlds[samples], len(self._states))
            states = torch.from_numpy(self._states.take(distinct, 0)), torch.from_numpy(of_row)
        outputs, memory = stack(torch.from_numpy(inputs), memory, states, rows)
        if rows is None or memory is not None:
            rows = np.arange(outputs.shape[2])
        return outputs, rows, memory


@brief_kernel
def _unique(indices: Indices, limit: int) -> tuple[Indices, Indices]:
    """As `np.unique(indices, return_inverse=True)` for indices below `limit`, with no sorting."""
    places = np.zeros(limit, np.intp)
    for index in indices:
        places[index] = 1
    distinct = np.flatnonzero(places)
    for place, index in enumerate(distinct):
        places[index] = place
    return distinct, places[indices]


class Rollout(NamedTuple):
    """T rounds of one episode. It never terminates, so always bootstrap from the last outputs."""

    chunks: dict[str, list[Chunk]]
    """For each role in seat order, or for "all"."""
    actions: Tensor
    """(T, W, n)"""
    probs: Tensor
    """(T, W, n): the probability with which each of those actions was taken."""
    rewards: Tensor
    """(T, W, n), mixed by `team_spirit` and divided by the game's `reward_scale`."""
    own_rewards: Tensor
    """The same, unmixed."""

    def predict(self, kind: str = "actors") -> Tensor:
        """The outputs (T + 1, W, n, K) before each round and after the last, without gradients."""
        chunks = itertools.chain(*self.chunks.values())
        outputs = torch.cat([_by_seat(chunk.predict(kind), chunk.block) for chunk in chunks], 1)
        return outputs.view(len(self.actions) + 1, -1, *outputs.shape[1:])

    def forward(self, batch: tuple[Indices, Indices], kind: str = "actors") -> Tensor:
        """The outputs (B, n, K) for one of the trainer's `minibatches`, with gradients."""
        places, parts = np.ravel_multi_index(batch, self.actions.shape[:2]), []
        for chunk in itertools.chain(*self.chunks.values()):
            seats = np.arange(chunk.block.seats_each)
            outputs, rows = chunk.forward(kind, (places[:, None] * len(seats) + seats).ravel())
            parts.append(_by_seat(outputs.index_select(2, torch.from_numpy(rows)), chunk.block))
        return torch.cat(parts, 1)


def _by_seat(outputs: Tensor, block: Block) -> Tensor:
    """From (G, K, B * m) to (B, G * m, K), where each network plays m seats."""
    grouped = outputs.reshape(*outputs.shape[:2], -1, block.seats_each)
    return grouped.permute(2, 0, 3, 1).flatten(1, 2)
