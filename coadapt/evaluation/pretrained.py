"""The leaderboard's networks, which ship in one archive beside it."""

import io
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coadapt.core.errors import UsageError
from coadapt.core.names import find
from coadapt.core.parameters import Whole, checked
from coadapt.core.policy import Policy
from coadapt.registry import WorldEntry, find_world
from coadapt.training.storage import load_policy, policy_files

_ARCHIVE = "pretrained.tar.xz"


def pretrained(world: Any, name: str | None = None, *, training: int = 0) -> Policy:
    """A network of a world's leaderboard, or a planner, ready to play. It needs the `torch` or
    `sb3` extra.

    Args:
        world: A registered name, such as "el_farol" or "planner".
        name: Its name on the leaderboard. By default, the one that did best on validation. A
            planner has the name of its scenario, by default "subsidy".
        training: Which of its trainings, from 0.
    """
    shipped, training = _read(find_world(world)), checked("training", training, Whole)
    trainings = next(iter(shipped.values())) if name is None else find("network", name, shipped)
    if training not in trainings:
        raise UsageError(f"training must be from 0 to {max(trainings)}, not {training}.")
    return _loaded(trainings[training])


def all_pretrained(entry: WorldEntry) -> dict[str, list[Policy]]:
    return {name: list(map(_loaded, own.values())) for name, own in _read(entry).items()}


def write_pretrained(entry: WorldEntry, networks: Mapping[str, Sequence[Policy]]) -> None:
    """The first of the `networks` becomes the default."""
    with tarfile.open(_archive(entry), "w:xz") as archive:
        for name, trainings in networks.items():
            for number, policy in enumerate(trainings):
                for file, content in policy_files(policy, Path()).items():
                    (member := tarfile.TarInfo(f"{name}/{number}/{file}")).size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def _archive(entry: WorldEntry) -> Path | None:
    return entry.networks or (entry.leaderboard and entry.leaderboard.with_name(_ARCHIVE))


def _read(entry: WorldEntry) -> dict[str, dict[int, dict[str, bytes]]]:
    """By name and training, the files of a saved policy."""
    if not (path := _archive(entry)) or not path.exists():
        raise UsageError(f"{entry.short_name} has no pretrained networks.")
    shipped: dict[str, Any] = {}
    with tarfile.open(path) as archive:
        for member in archive:
            (name, number, file), content = member.name.split("/"), archive.extractfile(member)
            assert content
            shipped.setdefault(name, {}).setdefault(int(number), {})[file] = content.read()
    return shipped


def _loaded(files: Mapping[str, bytes]) -> Policy:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load_policy(folder)
