"""Random streams, one for each seed of a batch, so that batching never changes a run."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import ArrayLike, NDArray

from coadapt.core.errors import UsageError
from coadapt.core.state import State

MAX_SEEDS = 1_000_000
_READ_AHEAD = 4096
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
        self._ahead = np.empty((len(seeds), 0))
        self._used = 0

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
        return self._spawn(_GENERATORS)

    def each(self, draw: Callable[[np.random.Generator], ArrayLike]) -> NDArray[Any]:
        """Call `draw` with each world's generator and stack the results: (W, ...)."""
        return np.stack([draw(generator) for generator in self.generators])

    def uniform(self, n: int) -> NDArray[np.float64]:
        """The next n numbers in [0, 1) for each world: (W, n). Cheap enough for every round."""
        if self._used + n > self._ahead.shape[1]:
            left = self._ahead[:, self._used :]
            self._ahead, self._used = np.empty((len(self), n * max(1, _READ_AHEAD // n))), 0
            self._ahead[:, : left.shape[1]] = left
            for generator, row in zip(self._uniform_generators, self._ahead, strict=True):
                generator.random(out=row[left.shape[1] :])
        self._used += n
        return np.ascontiguousarray(self._ahead[:, self._used - n : self._used])

    def rewind(self) -> None:
        vars(self).pop("generators", None)
        vars(self).pop("_uniform_generators", None)
        self._ahead, self._used = np.empty((len(self), 0)), 0

    def state_dict(self) -> State:
        """How far these streams have come, for a checkpoint."""
        states = [generator.bit_generator.state for generator in self._all_generators]
        words = [[*s["state"]["state"], s["has_uint32"], s["uinteger"]] for s in states]
        return {"generators": np.array(words, np.uint64), "ahead": self._ahead[:, self._used :]}

    def load_state_dict(self, state: State) -> None:
        self._ahead, self._used = state["ahead"], 0
        for generator, words in zip(self._all_generators, state["generators"], strict=True):
            generator.bit_generator.state = {
                "bit_generator": "SFC64",
                "state": {"state": words[:4]},
                "has_uint32": int(words[4]),
                "uinteger": int(words[5]),
            }

    @property
    def _all_generators(self) -> list[np.random.Generator]:
        return self.generators + self._uniform_generators

    @cached_property
    def _uniform_generators(self) -> list[np.random.Generator]:
        # Apart from `generators`, so that reading ahead cannot shift their draws.
        return self._spawn(_UNIFORMS)

    def _spawn(self, purpose: int) -> list[np.random.Generator]:
        key = (self.episode, *self._branch, purpose)
        sequences = (np.random.SeedSequence(seed, spawn_key=key) for seed in self._seeds)
        return [np.random.Generator(np.random.SFC64(_Sealed(one))) for one in sequences]  # type: ignore[arg-type]


class _Sealed(ISpawnableSeedSequence):
    """A generator shows its seed sequence to whoever holds it. This one does not show the seed."""

    def __init__(self, sequence: np.random.SeedSequence) -> None:
        self._sequence = sequence

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._sequence.generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return list(map(_Sealed, self._sequence.spawn(n_children)))
