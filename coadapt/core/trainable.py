"""The part of a policy that training and saving use: its state, and where that came from."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

from coadapt.core.arrays import Indices
from coadapt.core.errors import UsageError
from coadapt.core.frozen import FrozenDict
from coadapt.core.parameters import Parameters, build, settings_of
from coadapt.core.seats import Seats
from coadapt.core.state import State, checksum, flatten
from coadapt.core.trained_on import TrainedOn
from coadapt.core.training_record import TrainingRecord


class Trainable(Parameters):
    """A policy that defines `state_dict` and `load_state_dict` can be trained and saved."""

    reads_observations: ClassVar[bool] = True
    """Whether what it learns holds only for the observation fields that it was trained on."""
    fixed_by_training: ClassVar[tuple[str, ...]] = ()
    """The parameters that cannot change once it has been trained."""

    # Annotations would make these parameters.
    trained_on = cast("TrainedOn | None", None)
    training_record = cast("TrainingRecord | None", None)
    """How `train` made it; None if it is untrained, or was trained elsewhere."""
    initial_state = cast("State", FrozenDict())
    """The state that it starts every episode from; empty if it is untrained."""
    _shown_at_first: str | None = None
    _was_reset = False

    def state_dict(self) -> State:
        """What it has learned, by name; of the first world, if it plays in several."""
        return dict(self.initial_state)

    def load_state_dict(self, state: State) -> None:
        """Start every episode from what `state_dict` gave."""
        if state:
            raise UsageError(f"{type(self).__name__} needs a method load_state_dict(self, state).")

    def with_state(self, state: State, trained_on: TrainedOn | None) -> Self:
        """Take a copy of `state`, and return this policy."""
        self.trained_on, self.initial_state = trained_on, copy.deepcopy(state)
        self._shown_at_first, self._was_reset = None, False
        if state:
            self.load_state_dict(self.initial_state)
            # A user's `state_dict` may show something else, or fail, until the next `reset`.
            if not _holds(shown := _shown(self), self.initial_state):
                self._shown_at_first = checksum(flatten(shown))
        return self

    def replace(self, /, **changes: Any) -> Self:
        """A new policy with some parameters changed, which knows what this one has learned."""
        policy, state = super().replace(**changes), known_state(self)
        for name in self.fixed_by_training if state else ():
            if _content(getattr(policy, name)) != _content(getattr(self, name)):
                raise UsageError(f"{self!r} was trained with its {name}, so that cannot change.")
        policy.with_state(state, self.trained_on).training_record = record_after(self, changes)
        return policy

    def trained_rows(self, seats: Seats, n_rows: int) -> Indices:
        """Where a state has a row for each trained seat: the row that each of `seats` owns."""
        return self.trained_on.rows_for(seats) if self.trained_on else seats.numbers % n_rows

    def saved_settings(self) -> dict[str, Any]:
        """What a saved policy holds besides its state."""
        return settings_of(self)

    @classmethod
    def restore(
        cls, settings: Mapping[str, Any], state: State, trained_on: TrainedOn | None, trust: bool
    ) -> Self:
        """The policy that was saved. `trust` says whether loading its state may run code."""
        return build(cls, settings).with_state(state, trained_on)

    def trainer_settings(self) -> tuple[str, dict[str, Any]] | None:
        """The algorithm, and its settings, that can train it further; None if it learns itself."""
        return None


def known_state(policy: Trainable) -> State:
    """What `policy` has learned in play, or else the state that it was given to start from."""
    shown, at_first = _shown(policy), policy._shown_at_first
    return policy.initial_state if at_first and at_first == checksum(flatten(shown)) else shown


def record_after(policy: Trainable, changes: Mapping[str, Any]) -> TrainingRecord | None:
    """Its record, once these parameters are changed."""
    if (record := policy.training_record) is None:
        return None
    before, pairs = settings_of(policy) | policy.parameters, dict(record.changes)
    for name, value in changes.items():
        pairs[name] = (
            pairs[name][0] if name in pairs else _content(before.get(name)),
            _content(value),
        )
    return dataclasses.replace(record, changes={k: v for k, v in pairs.items() if v[0] != v[1]})


def _shown(policy: Trainable) -> State:
    try:
        return policy.state_dict()
    except AttributeError:
        return {}


def _holds(shown: State, state: State) -> bool:
    return shown.keys() == state.keys() and all(shown[name] is state[name] for name in state)


def _content(value: Any) -> str:
    """The same for an object and its copy, though its class defines no equality."""
    has_no_repr = repr(value) == object.__repr__(value)
    return repr((type(value).__name__, getattr(value, "__dict__", {})) if has_no_repr else value)
