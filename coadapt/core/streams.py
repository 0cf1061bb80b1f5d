"""Random streams, one for each seed of a batch, so that batching never changes a run."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import ArrayLike, NDArray

from coadapt.core.compiled import brief_kernel
from coadapt.core.errors import UsageError
from coadapt.core.state import State

MAX_SEEDS = 1_000_000
_WORLD, _POLICY, _GENERATORS, _UNIFORMS = range(4)


def checked_seed(seed: Any) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise UsageError(f"A seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return operator.index(seed)


def checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise UsageError(f"seeds must list the seeds, as in range(30) or [7], not {seeds!r}.")
    listed = seeds if isinstance(seeds, Sized) else list(itertools.islice(seeds, MAX_SEEDS + 1))
    if not 1 <= len(listed) <= MAX_SEEDS:
        raise UsageError(f"seeds must hold from 1 to {MAX_SEEDS:,} seeds, not {len(listed):,}.")
    return [checked_seed(seed) for seed in listed]


def fresh_seed() -> int:
    """A seed from the operating system's entropy."""
    return int(np.random.default_rng().integers(2**62))


def spawn_seeds(seed: int, purpose: str, count: int) -> list[int]:
    """Seeds that share nothing with those of another seed or purpose.

    They start at 2**62, far above the seeds of evaluations and those that people type.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode()))
    return [2**62 + int(word) % 2**62 for word in sequence.generate_state(count, np.uint64)]


class Streams:
    """One NumPy random stream for each of W replicate worlds.

    The world and each policy get a branch of their own, so that none disturbs another's draws.
    """

    def __init__(self, seeds: Sequence[int], episode: int = 0, branch: tuple[int, ...] = ()):
        self._seeds = tuple(seeds)
        self.episode = episode
        self._branch = branch
        self._ahead = np.empty((len(seeds), 0))  # a checkpoint may hold numbers drawn ahead

    def __len__(self) -> int:
        return len(self._seeds)

    @property
    def seeds(self) -> tuple[int, ...]:
        if self._branch[:1] == (_POLICY,):
            raise UsageError(
                "A policy is not told the seeds, from which it could work out the world's draws. "
                "For a seed of its own in each world, call streams.each(lambda rng: "
                "rng.integers(2**63))."
            )
        return self._seeds

    def next_episode(self) -> "Streams":
        return Streams(self.seeds, self.episode + 1)

    def for_world(self) -> "Streams":
        return Streams(self.seeds, self.episode, (_WORLD, 0))

    def for_draws(self) -> "Streams":
        """The branch that draws a world's parameters."""
        return Streams(self.seeds, self.episode, (_WORLD, 1))

    def for_deviation(self) -> "Streams":
        """The branch that draws the seat of a deviator."""
        return Streams(self.seeds, self.episode, (_WORLD, 2))

    def take(self, positions: Iterable[int]) -> "Streams":
        """The streams of some of the replicates, from their start."""
        return Streams([self._seeds[i] for i in positions], self.episode, self._branch)

    def for_policy(self, first_seat: int) -> "Streams":
        """The branch of the policy that starts at this seat, whoever holds the other seats."""
        return Streams(self.seeds, self.episode, (_POLICY, first_seat))

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        sealed: Any = map(_Sealed, self._sequences(_GENERATORS))
        return [np.random.Generator(np.random.SFC64(one)) for one in sealed]

    def each(self, draw: Callable[[np.random.Generator], ArrayLike]) -> NDArray[Any]:
        """Call `draw` with each world's generator and stack the results: (W, ...)."""
        return np.stack([draw(generator) for generator in self.generators])

    def uniform(self, n: int) -> NDArray[np.float64]:
        """The next n numbers in [0, 1) for each world: (W, n). Cheap enough for every round."""
        if not self._ahead.size:
            return _uniforms(self._words, operator.index(n))
        drawn, self._ahead = self._ahead[:, :n], self._ahead[:, n:]
        return np.hstack([drawn, _uniforms(self._words, n - drawn.shape[1])])

    def rewind(self) -> None:
        vars(self).pop("generators", None)
        vars(self).pop("_words", None)
        self._ahead = np.empty((len(self), 0))

    def state_dict(self) -> State:
        """How far these streams have come, for a checkpoint."""
        states = [generator.bit_generator.state for generator in self.generators]
        words = [[*s["state"]["state"], s["has_uint32"], s["uinteger"]] for s in states]
        words += [[*four, 0, 0] for four in self._words]
        return {"generators": np.array(words, np.uint64), "ahead": self._ahead}

    def load_state_dict(self, state: State) -> None:
        of_generators, of_uniforms = np.split(state["generators"], 2)
        self._words[:], self._ahead = of_uniforms[:, :4], state["ahead"]
        for generator, words in zip(self.generators, of_generators, strict=True):
            generator.bit_generator.state = {
                "bit_generator": "SFC64",
                "state": {"state": words[:4]},
                "has_uint32": int(words[4]),
                "uinteger": int(words[5]),
            }

    @cached_property
    def _words(self) -> NDArray[np.uint64]:
        """The states (W, 4) of the generators behind `uniform`."""
        seeded = map(np.random.SFC64, self._sequences(_UNIFORMS))
        return np.array([one.state["state"]["state"] for one in seeded])

    def _sequences(self, purpose: int) -> list[np.random.SeedSequence]:
        key = (self.episode, *self._branch, purpose)
        return [np.random.SeedSequence(seed, spawn_key=key) for seed in self._seeds]


@brief_kernel
def _uniforms(words: NDArray[np.uint64], n: int) -> NDArray[np.float64]:
    """What NumPy's SFC64 generators in these states would draw, in one call for all the worlds."""
    numbers, u = np.empty((len(words), n)), np.uint64
    for w in range(len(words)):
        a, b, c, counter = words[w]
        for i in range(n):
            bits, counter = a + b + counter, counter + u(1)
            a, b, c = b ^ (b >> u(11)), c + (c << u(3)), ((c << u(24)) | (c >> u(40))) + bits
            numbers[w, i] = np.int64(bits >> u(11)) * 2.0**-53
        words[w] = a, b, c, counter
    return numbers


class _Sealed(ISpawnableSeedSequence):
    """A generator shows its seed sequence to whoever holds it. This one does not show the seed."""

    def __init__(self, sequence: np.random.SeedSequence) -> None:
        self._sequence = sequence

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return list(map(_Sealed, self._sequence.spawn(n_children)))
