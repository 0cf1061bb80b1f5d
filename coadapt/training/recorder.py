"""The record that a training leaves on its policy."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from coadapt.core.training_record import TrainingRecord
from coadapt.core.user_code import UserCode
from coadapt.jobs.files import sha256
from coadapt.jobs.identity import describe


class Recorder:
    def __init__(self, definition: Mapping[str, Any]) -> None:
        """From the arguments of `train`, before any round."""
        self._definition, start_from = definition, definition["start_from"]
        data = json.loads(json.dumps(describe(definition, code := UserCode(), "the training")))
        self.first = record_of(data, repr(definition["algorithm"]), code.digests)
        if start_from is not None and start_from.training_record:
            self.first = dataclasses.replace(self.first, start_from=start_from.training_record)

    def after(self, steps: int) -> TrainingRecord:
        now = UserCode()
        if self.first.code:
            describe(self._definition, now, "the training")
        code = {k: v if now.digests.get(k) == v else None for k, v in self.first.code.items()}
        return dataclasses.replace(self.first, steps=steps, code=code)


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
