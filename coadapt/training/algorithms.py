"""From what a user types or passes as an algorithm to a trainer."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coadapt.core.errors import UsageError
from coadapt.core.names import find, letters
from coadapt.core.parameters import build
from coadapt.core.policy import Policy
from coadapt.core.user_files import Loader, names_code
from coadapt.policies.catalogue import POLICIES
from coadapt.training.online import OnlineTrainer
from coadapt.training.resolve import files_of, resolve_policy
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

_OF_LOADING = ("trust", "code", "allow_edits", "vec_normalize")


def resolve_trainer(
    given: Any, settings: Mapping[str, Any], start_from: Any = None, loader: Loader | None = None
) -> tuple[Trainer, Policy | None]:
    """The trainer that `given` is, names or needs, and the trained policy that it starts from.

    Without `given`, it is the one that trained `start_from`, or else IPPO.
    """
    loader = loader or Loader()
    if isinstance(start_from, str) and not names_code(start_from):
        start_from = Path(start_from)  # a folder may well be called "ippo"
    if given is None:
        given, start_from = "IPPO" if start_from is None else start_from, None
    if isinstance(given, str) and letters(given) in map(letters, TRAINERS):
        given = pkgutil.resolve_name(find("algorithm", given, TRAINERS))
    is_saved, starts_saved = (bool(files_of(one, loader)) for one in (given, start_from))
    if isinstance(given, str) and not is_saved:
        is_file = names_code(given)
        given = loader.load(given) if is_file else find("algorithm", given, TRAINERS | POLICIES)

    loading = {k: settings[k] for k in _OF_LOADING if k in settings and (is_saved or starts_saved)}
    settings = {name: value for name, value in settings.items() if name not in loading}
    trainer, trained = _trainer(given, settings, loading if is_saved else {}, loader)
    if start_from is None:
        return trainer, trained
    if trained:
        raise UsageError("The algorithm is a trained policy, so it cannot also start_from another.")
    if isinstance(given, type):
        loading = {"code": given} | loading  # the user has named this class already
    return trainer, resolve_policy(start_from, loading if starts_saved else {}, loader)


def _trainer(
    given: Any, settings: Mapping[str, Any], loading: Mapping[str, Any], loader: Loader
) -> tuple[Trainer, Policy | None]:
    if isinstance(given, type) and issubclass(given, Trainer):
        return build(given, settings), None
    if isinstance(given, Trainer):
        return given.replace(**settings) if settings else given, None
    # A class needs its settings to be built. They are applied to a policy afterwards.
    first = {k: v for k, v in settings.items() if isinstance(given, type) and k != "networks"}
    rest = {name: value for name, value in settings.items() if name not in first}
    policy = resolve_policy(given, {**loading, **first}, loader)
    if trained_by := policy.trainer_settings():
        name, kept = trained_by
        if name not in TRAINERS:  # a name from a file must never choose code to run
            raise UsageError(
                f"{policy!r} was trained by {name}, which is not built in. Pass its class as the "
                "algorithm, and this policy as start_from."
            )
        return resolve_trainer(name, kept | rest)[0], policy
    trainer = OnlineTrainer(policy)
    return trainer.replace(**rest) if rest else trainer, policy if policy.trained_on else None
