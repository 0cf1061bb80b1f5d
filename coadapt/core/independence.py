"""Making sure that a run of a user's policy belongs to its seed alone, by playing one again."""

import contextlib
import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any
from weakref import WeakSet

import numpy as np

from coadapt.core.arrays import Actions
from coadapt.core.errors import UsageError
from coadapt.core.global_generators import (
    generator_states,
    others_use_random,
    process_lock,
    seeded_generators,
)
from coadapt.core.parameters import Parameters, settings_of
from coadapt.core.per_agent import PerAgent
from coadapt.core.policy import Policy
from coadapt.core.user_code import UserCode
from coadapt.core.world import Episode, Step

Keep = Callable[[slice, int, Actions, Step, Episode], None]
"""Told of each round of each batch of seeds."""
PlayBatches = Callable[[Sequence[slice], Keep], None]
"""Plays these batches."""

_REFUSED: "WeakSet[Any]" = WeakSet()
_GLOBAL_GENERATOR = (
    "draws from the global generator of random, NumPy or PyTorch. So each seed was played by "
    "itself, with those generators seeded. Drawing from its own rng or streams is faster."
)
_BATCH = (
    "plays differently in a batch of seeds than alone, as it would with one network for all the "
    "replicates. So each seed was played by itself. State for each replicate is faster."
)
_ON_DASK = (
    "draws from Python's random, as Dask's own threads do. So these results cannot be reproduced "
    "exactly. Draw from its own rng or streams."
)
_UNSEEDED = (
    "does not repeat its run for a seed, as it would not with a generator of its own. So these "
    "results cannot be reproduced exactly. Draw only from its rng or streams."
)


class PlayedAloneWarning(UserWarning):
    """A policy's seeds could not be played as one batch."""


def users_policies(value: Any) -> Iterator[Policy]:
    """The policies that run a user's code, within worlds, groups and other policies."""
    if isinstance(value, Parameters):
        settings = settings_of(value)
        if isinstance(value, Policy) and any(map(_is_foreign, [value, *settings.values()])):
            yield value
        else:
            yield from users_policies(settings)
    elif isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        for part in {id(part): part for part in parts}.values():
            yield from users_policies(part)


def _is_foreign(value: Any) -> bool:
    defined = value if isinstance(value, type | FunctionType) else type(value)
    return str(defined.__module__).partition(".")[0] not in ("builtins", "coadapt", "numpy")


def play_independently(
    play: PlayBatches,
    batches: Sequence[slice],
    keep: Keep,
    n_rounds: int,
    seeds: Sequence[int],
    policies: Sequence[Policy],
) -> str | None:
    """Play the batches, unless the last seed by itself gives another run. Then play every seed by
    itself, and return why."""
    last, shared = len(seeds) - 1, _SharedState(policies)
    # Separate agents, or a single seed, share no batch. An opening shows whether they repeat.
    are_apart = last == 0 or all(isinstance(policy, PerAgent) for policy in policies)

    def alone(opening: int) -> tuple[list[Any], bool]:
        """It goes on past the opening if that changed shared state, which is still fresh now."""
        rounds: list[Any] = []

        def note(*outcome: Any) -> None:
            rounds.append(_last_row(*outcome))
            if len(rounds) == opening < n_rounds and not shared.changes()[0]:
                raise _EnoughError

        with process_lock(), seeded_generators(seeds[last]):
            seeded = _generators()
            with contextlib.suppress(_EnoughError):
                play([slice(last, last + 1)], note)
            return rounds, _generators() != seeded

    def compare(batch: slice, round_: int, *outcome: Any) -> None:
        if batch.stop == len(seeds):
            batched.append(_last_row(batch, round_, *outcome))
            if round_ < len(expected) and not _same(expected[round_], batched[-1]):
                raise _EnoughError
        keep(batch, round_, *outcome)

    expected, draws = alone(max(n_rounds // 10, 10) if are_apart else n_rounds)
    batched, differs = list[Any](), False
    if not draws:
        before = _generators()
        try:
            play(batches, compare)
        except _EnoughError:
            differs = True
        draws = _generators() != before
    reason = _GLOBAL_GENERATOR if draws else _BATCH if differs else None
    changed, own_generator_moved = shared.changes()
    if differs or changed:
        repeats = all(map(_same, expected if reason else batched, alone(n_rounds)[0]))
        if changed and not own_generator_moved:
            shared.refuse(changed[0], unless=repeats)
        reason = reason if repeats else _UNSEEDED
    if shared.uses_random and others_use_random():
        reason = _ON_DASK
    if reason is None:
        return None
    for i, seed in enumerate(seeds):
        with process_lock(), seeded_generators(seed):
            play([slice(i, i + 1)], keep)
    reason = f"{' or '.join(dict.fromkeys(map(repr, policies)))} {reason}"
    warnings.warn(reason, PlayedAloneWarning, stacklevel=1)
    return reason


def _generators() -> dict[str, bytes]:
    with process_lock():
        states = generator_states()
    return {k: pickle.dumps(v.numpy() if k == "torch" else v) for k, v in states.items()}


class _EnoughError(Exception):
    """Ends a run that has shown what it was played for."""


def _last_row(batch: slice, round_: int, actions: Actions, step: Step, episode: Episode) -> Any:
    """The rewards and records also show what a background did."""
    return hash(actions[-1].tobytes()), [*step.records[-1].tolist(), step.rewards[-1].sum()]


def _same(one: Any, other: Any) -> bool:
    """A world's arithmetic may round differently in a batch of another size."""
    return bool(
        one == other or (one[0] == other[0] and np.allclose(one[1], other[1], equal_nan=True))
    )


class _SharedState:
    """The globals and class attributes that some policies use."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._classes = [(type(one), getattr(one, "agent_class", None)) for one in policies]
        self._before = self._digests()

    def changes(self) -> tuple[list[str], bool]:
        """What has changed, other than generators; and whether one of those has."""
        now = self._digests()
        changed = [name for name, digest in now[0].items() if self._before[0].get(name) != digest]
        return changed, now[1] != self._before[1]

    def refuse(self, name: str, unless: bool) -> None:
        """A class stays refused, since what its runs share may have settled by the next."""
        classes = [agents or cls for cls, agents in self._classes]
        if not unless or all(cls in _REFUSED for cls in classes):
            _REFUSED.update(classes)
            raise UsageError(
                f"{' or '.join(getattr(cls, '__name__', repr(cls)) for cls in classes)} changes "
                f"{name}, which all its seats, seeds and episodes share, so one run would depend "
                "on another. Keep that state in the policy itself."
            )

    def _digests(self) -> tuple[dict[str, str], list[bytes]]:
        (code := UserCode(counts_generators=False)).add(self._classes, "the policy")
        self.uses_random = code.uses_random
        return code.digests, list(map(pickle.dumps, code.generators))
