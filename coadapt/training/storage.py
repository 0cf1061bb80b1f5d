"""Saved policies: a folder with `policy.json`, and the arrays or networks that it lists.

Loading runs no code from them. A user's own classes are only named there: see `needed_code`.
"""

import dataclasses
import io
import operator
import os
import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coadapt.core.errors import UsageError
from coadapt.core.names import look_up
from coadapt.core.parameters import Flag, checked
from coadapt.core.policy import Policy, require_policy
from coadapt.core.state import State, flatten, unflatten
from coadapt.core.trainable import known_state
from coadapt.core.trained_on import TrainedOn
from coadapt.core.training_record import TrainingRecord
from coadapt.core.version import __version__
from coadapt.jobs.files import (
    DamagedFileError,
    arrays_in,
    read_manifest,
    sha256,
    write_arrays,
    write_manifest,
)
from coadapt.jobs.output_folder import FolderTakenError, OutputFolder
from coadapt.policies.catalogue import POLICIES
from coadapt.training import format_1
from coadapt.training.needed_code import NeededCode, digests_of, reference_to, require_unedited
from coadapt.training.old_identity import old_record

FORMAT, FORMAT_VERSION = "coadapt policy", 3
_VERSIONS = range(1, FORMAT_VERSION + 1)
MANIFEST, TABLES = "policy.json", "tables.npz"
TRAINING_FORMAT, TRAINING_MANIFEST = "coadapt training", "training.json"
_WAITING = ".new"
FILES = (MANIFEST, TABLES, "network_*.zip")

_OUR_CLASSES = {
    **{name: f"coadapt.policies:{name}" for name in POLICIES},
    "PerAgent": "coadapt.core.per_agent:PerAgent",
    "ActorPolicy": "coadapt.policies.neural.actor:ActorPolicy",
    "SB3Policy": "coadapt.policies.neural.sb3:SB3Policy",
    "TorchPolicy": "coadapt.policies.neural.torch_policy:TorchPolicy",
}


def save_policy(policy: Policy, path: str | Path) -> None:
    """Save a policy in the folder `path`. It never overwrites another, or a file of yours."""
    require_policy(policy)
    with OutputFolder(path, FILES, require_no_policy) as folder:
        write_files(policy_files(policy, folder.path), folder)


def require_no_policy(folder: OutputFolder) -> None:
    for name, what in {MANIFEST: "a saved policy", TRAINING_MANIFEST: "a training"}.items():
        if (folder.path / name).exists():
            raise FolderTakenError(f"{folder.path} already holds {what}. Choose another folder.")


def write_files(files: Mapping[str, bytes], folder: OutputFolder, inside: str = ".") -> None:
    """The manifest decides which policy the folder holds. So the new files wait beside the old
    ones until it is replaced, and a kill at any moment leaves one whole policy."""
    waiting = [name for name in files if name != MANIFEST]
    for name, content in files.items():
        with folder.write_own(f"{inside}/{name}{_WAITING * (name in waiting)}") as file:
            file.write(content)
    for name in waiting:
        (folder.path / inside / (name + _WAITING)).replace(folder.path / inside / name)


def policy_files(policy: Policy, folder: Path) -> dict[str, bytes]:
    """By name. The manifest comes last, so that a half-written folder is not a policy."""
    try:
        state = known_state(policy) or policy.state_dict()
    except AttributeError as error:
        raise UsageError(
            f"{policy!r} has nothing to save, as its state_dict failed: {error}. If that needs "
            "a reset first, save the policy that train gives."
        ) from error
    files = {
        name: value for name, value in state.items() if isinstance(value, bytes) and "." in name
    }
    for name in files:
        _require_plain_name(name)
    if rest := {name: value for name, value in state.items() if name not in files}:
        write_arrays(tables := io.BytesIO(), flatten(rest))
        files[TABLES] = tables.getvalue()

    cls, parameters, needs = type(policy), {}, {}
    for name, value in policy.saved_settings().items():
        try:
            parameters[name] = _as_data(value)
        except TypeError:
            needs[name] = reference_to(value, folder)
    is_ours = cls.__module__.startswith("coadapt.")
    content = {
        "coadapt": __version__,
        "policy": cls.__name__,
        "code": None if is_ours else reference_to(cls, folder),
        "parameters": parameters,
        "needs": needs,
        "code_sha256": digests_of(policy),
        "trained_on": policy.trained_on and policy.trained_on.to_json(),
        "training": policy.training_record and dataclasses.asdict(policy.training_record),
        "sha256": {name: sha256(content) for name, content in files.items()},
    }
    write_manifest(manifest := io.BytesIO(), FORMAT, FORMAT_VERSION, content)
    return files | {MANIFEST: manifest.getvalue()}


def saved_files(path: Path) -> list[Path]:
    """The files of the policy saved at `path`; none if there is no such policy."""
    if path.suffix == ".zip" and path.is_file():
        return [path]
    folder = path.parent if path.name == MANIFEST else path
    patterns = FILES if os.path.isfile(folder / MANIFEST) else ()  # noqa: PTH113
    return [file for pattern in patterns for file in sorted(folder.glob(pattern))]


def load_policy(
    path: str | Path,
    *,
    code: Any = (),
    trust: bool = False,
    allow_edits: bool = False,
    **changes: Any,
) -> Policy:
    """Load a folder that `save_policy` or `train` wrote, or an SB3 zip file. It runs no code
    unless you name that code or trust the folder.

    Args:
        code: Your own class that the policy needs, as itself or as "file.py:Class"; or a list.
        trust: Import the classes that the folder names, and unpickle those in an SB3 file.
        allow_edits: Go on though your class was edited since the policy was saved.
        changes: To its parameters, and any that were objects and so were not saved.
    """
    path, trust = Path(path).expanduser(), checked("trust", trust, Flag)
    if path.suffix == ".zip" and path.is_file():
        from coadapt.policies.neural.sb3 import from_sb3

        statistics = changes.pop("vec_normalize", None)
        return from_sb3(path, vec_normalize=statistics, trust=trust).replace(**changes)

    folder = path.parent if path.name == MANIFEST else path
    manifest = read_manifest(folder / MANIFEST, FORMAT, _VERSIONS)
    try:
        if manifest["format_version"] == 1 and "sha256" not in manifest:
            manifest, state = format_1.upgraded(manifest, folder)
        else:
            state = _read_state(manifest["sha256"], folder)
            if (folder / TABLES).exists() and TABLES not in manifest["sha256"]:
                raise DamagedFileError(folder / MANIFEST, f"it does not list {TABLES}.")
        trained_on = (
            None if (known := manifest["trained_on"]) is None else TrainedOn.from_json(known)
        )
        digests = dict(manifest.get("code_sha256", {}))
        record = _record(manifest, folder)
        own_class, name = manifest["code"], str(manifest["policy"])
        settings, needs = dict(manifest["parameters"]), dict(manifest["needs"])
        for reference in (one for one in [own_class, *needs.values()] if one is not None):
            operator.itemgetter("name", "module", "file", "instance")(reference)
    except UsageError:
        raise
    except (OSError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFileError(f"The policy in {folder}", repr(error)) from None

    needed = NeededCode(folder, code, trust)
    cls = (
        needed.find(own_class)
        if own_class
        else pkgutil.resolve_name(look_up("policy", name, _OUR_CLASSES))
    )
    if not (isinstance(cls, type) and issubclass(cls, Policy)):
        raise UsageError(f"{cls!r} is not a coadapt.Policy, as {folder} needs it to be.")
    for key, reference in needs.items():
        settings[key] = needed.value(key, reference, changes.pop(key, None))
    policy = cls.restore(settings, state, trained_on, trust)
    policy.training_record = record
    if not checked("allow_edits", allow_edits, Flag):
        require_unedited(policy, digests, folder)
    return policy.replace(**changes) if changes else policy


def load_with(folder: Path, code: Sequence[Any], objects: Mapping[str, Any]) -> Policy:
    """With those of `objects` that it needs as parameters."""
    needs = read_manifest(folder / MANIFEST, FORMAT, _VERSIONS)["needs"]
    return load_policy(folder, code=code, **{k: objects[k] for k in needs if k in objects})


def _record(manifest: Mapping[str, Any], folder: Path) -> TrainingRecord | None:
    if "training" in manifest:
        return TrainingRecord.from_json(manifest["training"]) if manifest["training"] else None
    if not (folder / TRAINING_MANIFEST).exists():
        return None
    beside = read_manifest(folder / TRAINING_MANIFEST, TRAINING_FORMAT, (1, 2))
    return old_record(beside) if beside["format_version"] == 1 else None


def _read_state(checksums: Mapping[str, str], folder: Path) -> State:
    state: State = {}
    for name, checksum in checksums.items():
        _require_plain_name(name)
        found = (
            path.read_bytes()
            for path in (folder / name, folder / (name + _WAITING))
            if path.exists()
        )
        if (content := next((one for one in found if sha256(one) == checksum), None)) is None:
            raise DamagedFileError(folder / name, "it is missing, or its checksum does not match.")
        state |= unflatten(arrays_in(content, folder / name)) if name == TABLES else {name: content}
    return state


def _require_plain_name(name: str) -> None:
    if Path(name).name != name or name == MANIFEST:
        raise UsageError(f"{name!r} cannot be the name of a file in a policy's folder.")


def _as_data(value: Any) -> Any:
    """A value that JSON gives back as it was, but for tuples, which become lists."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _as_data(item) for key, item in value.items()}
    raise TypeError(value)
