"""One frozen Stable-Baselines3 network, which gives the probabilities that its `predict` uses."""

import copy
import dataclasses
import io
from typing import Any

import cloudpickle
import numpy as np
import torch
from numpy.typing import NDArray

from coadapt.core.arrays import Features, Floats
from coadapt.core.errors import UsageError
from coadapt.core.seats import Game
from coadapt.policies.neural.sb3_archive import Archive
from coadapt.policies.neural.torch_defaults import torch_defaults

_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")
_UNSUPPORTED = {
    "MaskablePPO": "it needs action masks, which no world gives",
    "ARS": "it has no probabilities of actions",
}


@dataclasses.dataclass(frozen=True, eq=False)
class SB3Network:
    module: Any
    """A copy of the model's `policy`, in evaluation mode."""
    archive: bytes
    """The model as SB3 saves it."""
    epsilon: float | None
    """Of a Q-network."""
    scaling: Floats | None = None
    """The mean, SD and clip with which `VecNormalize` scaled each field: (3, fields)."""
    trusted: bool = True
    """Whether the archive may be unpickled: it was made here, or the user said so."""

    def __post_init__(self) -> None:
        require_standard_predict(self.module)
        if not hasattr(self.module.action_space, "n") or not self.module.observation_space.shape:
            raise UsageError("The model was not trained on Box observations and Discrete actions.")
        self.module.to("cpu", torch.float32).set_training_mode(False)
        self.module.optimizer = None

    @classmethod
    @torch_defaults()
    def of_model(cls, model: Any, scaling: Floats | None = None) -> "SB3Network":
        for base in type(model).__mro__:
            require_supported(base.__name__)
        model.save(saved := io.BytesIO())
        # `copy.deepcopy` refuses the tensors that a policy keeps from its last training batch.
        module = cloudpickle.loads(cloudpickle.dumps(model.policy))
        return cls(module, saved.getvalue(), getattr(model, "exploration_final_eps", None), scaling)

    @classmethod
    def of_archive(cls, archive: Archive, trust: bool, scaling: Floats | None) -> "SB3Network":
        require_supported(archive.algorithm)
        epsilon = archive.fields.get("exploration_final_eps")
        return cls(archive.network(trust), archive.content, epsilon, scaling, trust)

    def mismatch(self, game: Game) -> str | None:
        space, layout = self.module.observation_space, game.layout
        if space.shape != (layout.size,):
            return (
                f"it was trained on observations of shape {space.shape}, "
                f"but these have {layout.size} numbers"
            )
        if self.module.action_space.n != game.n_actions:
            return f"it was trained with {self.module.action_space.n} actions, not {game.n_actions}"
        same: Any = np.isclose([space.low, space.high], layout.bounds()).all(0)
        if layout.size > np.get_printoptions()["threshold"]:
            same[3:-3] |= np.isinf(space.low[3:-3])  # a zip file shows only the ends of its bounds
        for name in layout.names:
            if not same[layout[name]].all():
                low, high = space.low[layout[name]].min(), space.high[layout[name]].max()
                return (
                    f"it was trained on other fields or scales: where {name} is, it saw numbers "
                    f"from {low:g} to {high:g}"
                )
        return None

    def probabilities(self, rows: Features, memory: Any, sample: bool) -> tuple[NDArray[Any], Any]:
        """Of every action, (rows, K); and an LSTM's next state, where `memory` is its last."""
        if self.scaling is not None:
            mean, sd, clip = self.scaling
            rows = np.clip((rows - mean) / sd, -clip, clip).astype(np.float32)
        inputs, n_actions = torch.from_numpy(rows), int(self.module.action_space.n)
        with torch_defaults(dtype=None):
            if self.epsilon is not None:
                best = self.module._predict(inputs, deterministic=True)
                epsilon = self.epsilon * sample
            else:
                chances, memory = self._distribution(inputs, memory)
                if sample:
                    return chances.numpy(), memory
                best, epsilon = chances.argmax(1), 0.0
        greedy = best.numpy()[:, None] == np.arange(n_actions)
        return epsilon / n_actions + (1 - epsilon) * greedy, memory

    def _distribution(self, inputs: torch.Tensor, memory: Any) -> tuple[torch.Tensor, Any]:
        module = copy.copy(self.module)
        module.action_dist = copy.copy(module.action_dist)  # it keeps state, and threads share it
        if hasattr(module, "lstm_actor"):
            layers, _, width = module.lstm_hidden_state_shape
            memory = memory or (inputs.new_zeros(layers, len(inputs), width),) * 2
            starts = inputs.new_zeros(len(inputs))
            distribution, memory = module.get_distribution(inputs, memory, starts)
        else:
            distribution = module.get_distribution(inputs)
        return distribution.distribution.probs, memory


def require_supported(algorithm: str) -> None:
    if algorithm in _UNSUPPORTED:
        raise UsageError(f"A {algorithm} model cannot be a policy: {_UNSUPPORTED[algorithm]}.")


def require_standard_predict(owner: Any) -> None:
    for name in ("predict", "_predict"):
        if hasattr(owner, name) and not getattr(owner, name).__module__.startswith(_LIBRARIES):
            raise UsageError(
                f"{type(owner).__name__} has its own {name}, so it cannot be played exactly. "
                "Write a coadapt.Policy that calls it."
            )
