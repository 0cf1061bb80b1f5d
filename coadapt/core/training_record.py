"""What a trained policy knows of the training that made it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from coadapt.core.parameters import checked


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """How `train` made a policy. It is saved with the policy, and `evaluate` reads it."""

    algorithm: str
    """Its name, with the settings that are not its defaults."""
    settings: Mapping[str, Any] = dataclasses.field(repr=False)
    """All the algorithm's settings."""
    steps: int | None
    """The agent-steps that it had taken. None if an earlier release did not record them."""
    budget: int
    """The agent-steps that it was to take."""
    n_worlds: int
    """The replicates that were played at once."""
    seed: int
    """The `seed` of the training."""
    worlds: Sequence[Any] = dataclasses.field(repr=False)
    """The parameters and the backgrounds of each world that it trained in."""
    code: Mapping[str, str | None] = dataclasses.field(default_factory=dict, repr=False)
    """A hash of each part of your own code that ran; None for what the training itself changed."""
    start_from: "TrainingRecord | str | None" = None
    """The record of the policy that it started from, or the hash of one that had no record."""
    changes: Mapping[str, tuple[str, str]] = dataclasses.field(default_factory=dict)
    """The old and new value of each parameter that `replace` changed after the training."""

    @property
    def finished(self) -> bool:
        """Whether the whole budget was spent."""
        return self.steps is not None and self.steps >= self.budget

    def lineage(self) -> Iterator["TrainingRecord"]:
        """This record, and those of the policies that it started from."""
        yield self
        if isinstance(self.start_from, TrainingRecord):
            yield from self.start_from.lineage()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "TrainingRecord":
        record: TrainingRecord = checked("training", data, cls)
        return record
