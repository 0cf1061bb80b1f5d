"""From what a user types or passes to a policy."""

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coadapt.core.errors import UsageError
from coadapt.core.names import find, letters
from coadapt.core.parameters import build
from coadapt.core.per_agent import PerAgent
from coadapt.core.policy import Policy, require_policy
from coadapt.core.user_files import Loader, names_code
from coadapt.policies.catalogue import POLICIES
from coadapt.training.storage import MANIFEST, load_policy, saved_files
from coadapt.training.trainer import Trainer


def resolve_policy(
    given: Any, parameters: Mapping[str, Any] | None = None, loader: Loader | None = None
) -> Policy:
    """A policy from itself, its class, a class for one agent, a PyTorch module or an SB3 model; or
    from a built-in name, `file.py:Name` or the path of a saved policy."""
    parameters, loader = dict(parameters or {}), loader or Loader()
    if names_code(given):
        given = loader.load(given)
    elif isinstance(given, str | os.PathLike):
        if files_of(given, loader):
            paths: Any = {k: str(loader.folder / v) for k, v in parameters.items() if names_code(v)}
            return load_policy(loader.folder / Path(given).expanduser(), **parameters | paths)
        folder = loader.folder / given
        if inside := os.path.isdir(folder) and sorted(folder.glob(f"training_*/{MANIFEST}")):  # noqa: PTH112
            raise UsageError(f"{given} holds {len(inside)} trainings. Pass {given}/training_*.")
        try:
            given = find("policy", os.fspath(given), POLICIES)
        except UsageError as error:
            raise UsageError(f"{error} Nor is it a saved policy, or file.py:Class.") from None

    if isinstance(given, type) and issubclass(given, Policy):
        return build(given, parameters)
    if isinstance(given, Trainer) or (isinstance(given, type) and issubclass(given, Trainer)):
        raise UsageError(f"{given!r} is a trainer. Train it, and use the policy that it gives.")
    if isinstance(given, list):
        raise UsageError(
            "Expected one policy or algorithm here, not a list. To benchmark several algorithms, "
            'pass a dict: {"a name": algorithm, ...}.'
        )
    if isinstance(given, tuple):
        require_policy(given)
    classes = {f"{base.__module__}.{base.__name__}" for base in type(given).__mro__}
    if "stable_baselines3.common.base_class.BaseAlgorithm" in classes:
        given = pkgutil.resolve_name("coadapt.policies.neural.sb3:from_sb3")(given)
    elif "torch.nn.modules.module.Module" in classes:
        given = pkgutil.resolve_name("coadapt.policies.neural.torch_policy:from_torch")(given)
    if isinstance(given, Policy):
        return given.replace(**parameters) if parameters else given
    return PerAgent(given, **parameters)


def files_of(given: Any, loader: Loader | None = None) -> list[Path]:
    """The files of the saved policy that `given` names; none if it names something else."""
    if not isinstance(given, str | os.PathLike) or names_code(given):
        return []
    files = saved_files((loader or Loader()).folder / Path(given).expanduser())
    if files and isinstance(given, str) and letters(given) in map(letters, POLICIES):
        raise UsageError(
            f"{given} names both a built-in policy and a saved one. Write ./{given} for the saved "
            "one; for the built-in, move the folder or spell the name another way."
        )
    return files
