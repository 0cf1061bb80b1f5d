"""The identities in trainings of format 1 and in sweeps of formats 1 and 2, as they are now."""

import dataclasses
from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from coadapt.core.training_record import TrainingRecord
from coadapt.jobs.identity import Identity, difference
from coadapt.training.recorder import record_of

_USERS_CODE = (
    "it was begun with your own code by coadapt 0.2.0 or earlier, which identified code by its "
    "files. What it holds still opens. To finish it, use the version that began it"
)


def difference_from_stored(there: dict[str, Any], here: Identity, where: str = "") -> str | None:
    """As `difference`, for an identity of any format."""
    if "code" in here and "code" not in there and (there.get("code_sha256") or there.get("sha256")):
        return _USERS_CODE
    return difference(there, here, where) and difference(_upgraded(there, here), here, where)


def _upgraded(there: Any, here: Any) -> Any:
    """`here` is the live identity. It supplies the modules of library classes, which were not
    stored."""
    match there:
        case {"base": world, "background": background}:
            there = {"class": "Mixed", "world": world, "background": background}
        case ["__newobj__", ["Drawn"], drawn, *_]:
            there = {"class": "Drawn", "world": drawn["_announced"], "draws": drawn["parameters"]}
        case {"class": "TrainedOn", "layout": layout, **rest}:
            return rest | {"layout": layout and {k: layout[k] for k in ("shared", "own")}}
    if isinstance(there, dict):
        here = here if isinstance(here, dict) else {}
        # Without code of the user's, and with no saved policy, this was a hash of libraries.
        unused = {"code_sha256", "sha256"} - here.keys() if "code" not in here else set()
        return {k: _upgraded(item, here.get(k)) for k, item in there.items() if k not in unused}
    if isinstance(there, list):
        others = here if isinstance(here, list) else []
        return [_upgraded(item, other) for item, other in zip(there, chain(others, repeat(None)))]  # noqa: B905
    is_class_name = isinstance(there, str) and there.isidentifier()
    return here if is_class_name and str(here).endswith(f".{there}") else there


def old_record(manifest: Mapping[str, Any]) -> TrainingRecord:
    """As far as the manifest of a training of format 1 tells it."""
    identity, code = _upgraded(manifest["training"], None), manifest["training"]["code_sha256"]
    name = identity["algorithm"].get("learner", identity["algorithm"])["class"]
    record = record_of(identity, name, {"its files": code} if code else {})
    return dataclasses.replace(record, steps=record.budget if manifest["finished"] else None)
