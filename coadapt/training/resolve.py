"""From what a user types or passes to a policy or a trainer."""

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from coadapt.core.errors import UsageError
from coadapt.core.names import find, letters
from coadapt.core.parameters import build
from coadapt.core.policy import Policy, require_policy
from coadapt.jobs.user_modules import load_object, names_code
from coadapt.policies.catalogue import POLICIES
from coadapt.policies.per_agent import PerAgent
from coadapt.training.online import OnlineTrainer
from coadapt.training.storage import MANIFEST, load_policy, saved_files
from coadapt.training.trainer import Trainer

TRAINERS = {
    "IPPO": "coadapt.training.ppo:IPPO",
    "MAPPO": "coadapt.training.ppo:MAPPO",
    "PQN": "coadapt.training.pqn:PQN",
    "PPO": "coadapt.training.sb3:PPO",
    "A2C": "coadapt.training.sb3:A2C",
    "DQN": "coadapt.training.sb3:DQN",
}
"""By name. They are imported on first use, since they need PyTorch."""

_OF_LOADING = ("trust", "code", "vec_normalize")


class LoadContext(NamedTuple):
    """Where relative paths start, and the Python files that were already run from there."""

    folder: Path = Path()
    loaded: dict[Path, Any] | None = None


def resolve_policy(
    given: Any, parameters: Mapping[str, Any] | None = None, context: LoadContext = LoadContext()
) -> Policy:
    """A policy from itself, its class, a class for one agent, a PyTorch module or an SB3 model; or
    from a built-in name, `file.py:Name` or the path of a saved policy."""
    parameters = dict(parameters or {})
    if names_code(given):
        given = load_object(given, *context)
    elif isinstance(given, str | os.PathLike):
        if files_of(given, context):
            paths: Any = {
                k: str(context.folder / v) for k, v in parameters.items() if names_code(v)
            }
            return load_policy(context.folder / Path(given).expanduser(), **parameters | paths)
        if inside := sorted((context.folder / given).glob(f"training_*/{MANIFEST}")):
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


def files_of(given: Any, context: LoadContext = LoadContext()) -> list[Path]:
    """The files of the saved policy that `given` names; none if it names something else."""
    if not isinstance(given, str | os.PathLike) or names_code(given):
        return []
    files = saved_files(context.folder / Path(given).expanduser())
    if files and isinstance(given, str) and letters(given) in map(letters, POLICIES):
        raise UsageError(
            f"{given} names both a built-in policy and a saved one. Write ./{given} for the saved "
            "one; for the built-in, move the folder or spell the name another way."
        )
    return files


def resolve_trainer(
    given: Any,
    settings: Mapping[str, Any],
    start_from: Any = None,
    context: LoadContext = LoadContext(),
) -> tuple[Trainer, Policy | None]:
    """The trainer that `given` is, names or needs, and the trained policy that it starts from.

    Without `given`, it is the one that trained `start_from`, or else IPPO.
    """
    if isinstance(start_from, str) and not names_code(start_from):
        start_from = Path(start_from)  # a folder may well be called "ippo"
    if given is None:
        given, start_from = "IPPO" if start_from is None else start_from, None
    if names_code(given):
        given = load_object(given, *context)
    elif isinstance(given, str) and letters(given) in map(letters, TRAINERS):
        given = pkgutil.resolve_name(find("algorithm", given, TRAINERS))
    elif isinstance(given, str) and not files_of(given, context):
        given = find("algorithm", given, TRAINERS | POLICIES)

    loads_files = files_of(given, context) or files_of(start_from, context)
    loading = {name: settings[name] for name in _OF_LOADING if name in settings and loads_files}
    settings = {name: value for name, value in settings.items() if name not in loading}
    trainer, trained = _trainer(
        given, settings, loading if files_of(given, context) else {}, context
    )
    if start_from is None:
        return trainer, trained
    if trained:
        raise UsageError("The algorithm is a trained policy, so it cannot also start_from another.")
    if files_of(start_from, context) and isinstance(given, type):
        loading = {"code": given} | loading  # the user has named this class already
    return trainer, resolve_policy(
        start_from, loading if files_of(start_from, context) else {}, context
    )


def _trainer(
    given: Any, settings: Mapping[str, Any], loading: Mapping[str, Any], context: LoadContext
) -> tuple[Trainer, Policy | None]:
    if isinstance(given, type) and issubclass(given, Trainer):
        return build(given, settings), None
    if isinstance(given, Trainer):
        return given.replace(**settings) if settings else given, None
    # A class needs its settings to be built. They are applied to a policy afterwards.
    first = {k: v for k, v in settings.items() if isinstance(given, type) and k != "networks"}
    rest = {name: value for name, value in settings.items() if name not in first}
    policy = resolve_policy(given, {**loading, **first}, context)
    if trained_by := policy.trainer_settings():
        name, kept = trained_by
        return resolve_trainer(name, kept | rest)[0], policy
    trainer = OnlineTrainer(policy)
    return trainer.replace(**rest) if rest else trainer, policy if policy.trained_on else None
