"""Reading Stable-Baselines3's zip files without running the pickles in them.

Beside each pickle, SB3 stores the object's fields in readable form. For its own classes those are
enough to build the network again.
"""

import base64
import io
import json
import pickletools
import pkgutil
import re
import zipfile
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.torch_layers import FlattenExtractor

from coadapt.core.arrays import Features
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.jobs.files import DamagedFileError
from coadapt.policies.neural.torch_defaults import torch_defaults

_PICKLE = ":serialized:"
_POLICY_IN = {
    "stable_baselines3.common.policies": "ActorCriticPolicy",
    "stable_baselines3.dqn.policies": "DQNPolicy",
    "sb3_contrib.common.recurrent.policies": "RecurrentActorCriticPolicy",
    "sb3_contrib.qrdqn.policies": "QRDQNPolicy",
}
# The first of these fields that a file has tells its algorithm.
_ALGORITHM_WITH = {
    "n_delta": "ARS",
    "cg_max_steps": "TRPO",
    "clip_range": "PPO",
    "exploration_rate": "DQN",
}
_PREFIX_IN = {"recurrent": "Recurrent", "qrdqn": "QR", "maskable": "Maskable"}


class Archive:
    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                self._members = {member: archive.read(member) for member in archive.namelist()}
            self.fields: dict[str, Any] = json.loads(self._members["data"])
            self._module = str(self.fields["policy_class"]["__module__"])
        except Exception as error:  # damage can surface as nearly any error of zipfile or zlib
            raise UsageError(
                f"{name} is damaged, or is not a Stable-Baselines3 model: {error}"
            ) from None

    @property
    def algorithm(self) -> str:
        bases = (name for field, name in _ALGORITHM_WITH.items() if field in self.fields)
        is_contrib = self._module.startswith("sb3_contrib.")
        prefix = "".join(p for part, p in _PREFIX_IN.items() if is_contrib and part in self._module)
        return prefix + next(bases, "A2C")

    def tensors(self, name: str) -> Any:
        """The weights of "policy", or the state of "policy.optimizer"."""
        try:
            return torch.load(io.BytesIO(self._members[f"{name}.pth"]), "cpu", weights_only=True)
        except Exception as error:
            raise DamagedFileError(self.name, f"{name} is not plain weights.") from error

    @torch_defaults()
    def network(self, trust: bool) -> Any:
        """The model's `policy`, with its weights."""
        try:
            parts = self._readable_parts()
        except _NeedsCodeError as reason:
            if not trust:
                raise UsageError(
                    f"{self.name} needs {reason}, which only running code from the file can give. "
                    "If you trust the file, pass trust=True, or --trust on the command line."
                ) from None
            parts = json_to_data(self._members["data"].decode())
        with torch.random.fork_rng(devices=[]):  # the first weights are drawn, and then replaced
            network = parts["policy_class"](
                parts["observation_space"],
                parts["action_space"],
                _no_learning,
                **parts["policy_kwargs"],
            )
        try:
            network.load_state_dict(self.tensors("policy"))
        except RuntimeError as error:
            raise DamagedFileError(self.name, error) from None
        return network

    def observations(self, field: str) -> Features | None:
        """The numbers of a pickled array, found by parsing the pickle rather than running it."""
        entry = self.fields.get(field)
        if not isinstance(entry, dict) or "ndarray" not in entry[":type:"]:
            return None
        steps = pickletools.genops(base64.b64decode(entry[_PICKLE]))
        blocks = [argument for _, argument, _ in steps if isinstance(argument, bytes | bytearray)]
        return np.frombuffer(max(blocks, key=len), "f4") if blocks else None

    def policy_kwargs(self) -> dict[str, Any]:
        """Those that shape the network."""
        stored = self.fields["policy_kwargs"].items()
        return {k: _readable(k, v) for k, v in stored if not k.startswith((":", "optimizer_"))}

    def _readable_parts(self) -> dict[str, Any]:
        seen, chosen = self.fields["observation_space"], self.fields["action_space"]
        if "Box" not in seen[":type:"] or "discrete.Discrete" not in chosen[":type:"]:
            raise UsageError(
                f"{self.name} was not trained on Box observations and Discrete actions."
            )
        if self._module not in _POLICY_IN:
            raise _NeedsCodeError(f"a policy class from the module {self._module}")
        if self._module.startswith("sb3_contrib."):
            require_extra("sb3", "sb3_contrib")
        shape = tuple(seen["_shape"])
        space = spaces.Box(_bound(seen["low"], shape, -np.inf), _bound(seen["high"], shape, np.inf))
        vars(space).update({key: value for key, value in seen.items() if key.startswith("coadapt")})
        return {
            "policy_class": pkgutil.resolve_name(f"{self._module}:{_POLICY_IN[self._module]}"),
            "observation_space": space,
            "action_space": spaces.Discrete(int(chosen["n"])),
            "policy_kwargs": self.policy_kwargs(),
        }


class _NeedsCodeError(UsageError):
    pass


def _readable(name: str, value: Any) -> Any:
    """SB3 stores what is not JSON as its text."""
    if not isinstance(value, str):
        return value
    if activation := re.fullmatch(
        r"<class 'torch\.nn\.modules\.(activation|linear)\.(\w+)'>", value
    ):
        return getattr(torch.nn, activation[2])
    if value == "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>":
        return FlattenExtractor
    raise _NeedsCodeError(f"its own {name}, {value}")


def _bound(printed: str, shape: tuple[int, ...], unknown: float) -> Features:
    """From NumPy's printed form, which leaves out the middle of a long array."""
    head, elided, tail = (part.split() for part in re.sub(r"[][]", " ", printed).partition("..."))
    middle = [unknown] * (int(np.prod(shape)) - len(head) - len(tail)) * len(elided)
    return np.array([*head, *middle, *tail], float).astype(np.float32).reshape(shape)


def _no_learning(progress_remaining: float) -> float:
    return 0.0
