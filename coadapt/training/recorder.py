"""The record that a training leaves on its policy."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from coadapt.core.training_record import TrainingRecord
from coadapt.core.user_code import UserCode
from coadapt.jobs.files import sha256
from coadapt.jobs.identity import describe


def first_record(definition: Mapping[str, Any]) -> TrainingRecord:
    """From the arguments of `train`."""
    data = json.loads(json.dumps(describe(definition, code := UserCode(), "the training")))
    record = record_of(data, repr(definition["algorithm"]), code.digests)
    earlier = getattr(definition["start_from"], "training_record", None)
    return dataclasses.replace(record, start_from=earlier) if earlier else record


class Recorder:
    """Notes which of the user's globals the training itself changes."""

    def __init__(self, definition: Mapping[str, Any], first: TrainingRecord) -> None:
        self._definition, self._first = definition, first
        self._before = self._digests()

    def after(self, steps: int) -> TrainingRecord:
        now, code = self._digests(), self._first.code
        kept = {k: v if now.get(k) == self._before.get(k) else None for k, v in code.items()}
        return dataclasses.replace(self._first, steps=steps, code=kept)

    def _digests(self) -> dict[str, str]:
        code = UserCode()
        if self._first.code:
            describe(self._definition, code, "the training")
        return code.digests


def record_of(identity: Mapping[str, Any], name: str, code: Mapping[str, Any]) -> TrainingRecord:
    settings, start_from = identity["algorithm"], identity["start_from"]
    settings = settings.get("learner", settings)
    if start_from:  # which holds these, where the algorithm is the trained policy itself
        settings = {k: v for k, v in settings.items() if k not in ("state", "trained_on")}
    return TrainingRecord(
        algorithm=name,
        settings=settings,
        steps=None,
        budget=identity["steps"],
        n_worlds=identity["n_worlds"],
        seed=identity["seed"],
        worlds=identity["worlds"],
        code=code,
        start_from=start_from and sha256(json.dumps(start_from).encode())[:16],
    )
