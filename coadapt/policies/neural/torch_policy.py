"""A user's PyTorch module as a batched policy."""

import copy
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator

from coadapt.core.alternatives import checked_worlds
from coadapt.core.arrays import Actions, Features, Floats
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.observation import Layout, Observation
from coadapt.core.parameters import Flag
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.core.trained_on import TrainedOn
from coadapt.core.world import World, require_world
from coadapt.policies.sampling import sample_actions

require_extra("torch", "torch")

import torch
from torch import nn

from coadapt.policies.neural.env_wrappers import scaled, views_through
from coadapt.policies.neural.module_tree import module_from, tree_of
from coadapt.policies.neural.torch_defaults import dtype_of, torch_defaults

_PROBED, _SCALING = "probed_logits", "observation_scaling"


def from_torch(
    module: nn.Module | Mapping[str, nn.Module],
    *,
    sample: bool = True,
    world: World | None = None,
    env: Any = None,
) -> "TorchPolicy":
    """A frozen copy of `module`, in evaluation mode, as a policy.

    Args:
        module: From observations (rows, fields) to logits (rows, actions). All the seats share it,
            unless it is a dict with a module for each agent's name.
        sample: Draw each action from coadapt's seeded streams, rather than take the best.
        world: Where it was trained, so that other games and fields are refused. `train` fills
            this in for what a `Trainer` returns.
        env: In place of `world`, the Gymnasium or PettingZoo environment that it was trained in.
            Its `NormalizeObservation` and clipping are applied. Any other wrapper that changes
            observations or actions is refused.
    """
    if not isinstance(module, nn.Module | Mapping):
        raise UsageError(f"from_torch takes a torch.nn.Module or a dict of them, not {module!r}.")
    if env is not None and world is not None:
        raise UsageError("from_torch takes env or world, not both: an environment knows its world.")
    policy, trained = TorchPolicy(module=module, sample=sample), []
    if env is not None:
        views = views_through(env, may_scale=True)
        trained = [w.seats for w in checked_worlds([view.session.world for view in views])]
        policy._scaling = _common([view.scaling for view in views], trained[0].game.layout)
    elif world is not None:
        require_world(world)
        trained = [world.base.seats]
    if trained and type(policy.module) is nn.ModuleDict:
        trained = [trained[0].take(trained[0].named(policy.module))]
    policy.trained_on = TrainedOn.of(*trained) if trained else None
    return policy


def _common(scalings: list[Floats | None], layout: Layout) -> Floats | None:
    """The first, if the others are alike: CleanRL gives each sub-environment its own statistics."""
    mean, sd = (np.zeros(layout.size), 1) if scalings[0] is None else scalings[0][:2]
    first, *others = (scaled(np.stack([mean - sd, mean + sd]), one) for one in scalings)
    if not all(np.allclose(first, other, atol=0.5) for other in others):
        raise UsageError(
            "The sub-environments' NormalizeObservation wrappers hold very different statistics. "
            "Pass the one to play by, as in env=envs.envs[0]."
        )
    return scalings[0]


@torch_defaults(dtype=None)
def _own_copy(module: Any) -> Any:
    if isinstance(module, Mapping) or type(module) is nn.ModuleDict:
        if not module or not all(re.fullmatch(r"[^.]+_\d+", str(name)) for name in module):
            raise ValueError("should have agents' names as keys, each a role and a number")
        return nn.ModuleDict({name: _own_copy(module[name]) for name in module}).eval()
    if not isinstance(module, nn.Module):
        raise ValueError("should be a torch.nn.Module")
    try:
        return copy.deepcopy(module).cpu().eval().requires_grad_(False)
    except (TypeError, RuntimeError) as error:
        raise ValueError(f"cannot be copied, so pass only its layers: {error}") from None


class TorchPolicy(Policy):
    """Every seat draws its action from the logits of a PyTorch module: its own, or a shared one."""

    module: Annotated[Any, BeforeValidator(_own_copy), "From observations to logits."] = None
    sample: Annotated[Flag, "Draw each action, rather than take the best."] = True

    _scaling: Floats | None = None

    def __repr__(self) -> str:
        return f"from_torch({type(self.module).__name__}{'' if self.sample else ', greedy'})"

    def incompatibility(self, seats: Seats) -> str | None:
        if reason := super().incompatibility(seats):
            return reason
        if type(self.module) is nn.ModuleDict and (reason := self._owners(seats).mismatch(seats)):
            return reason
        try:
            self._probed(seats.game.layout, seats.game.n_actions)
        except UsageError as error:
            return str(error).replace("Its", "its", 1).removesuffix(".")
        return None

    def _owners(self, seats: Seats) -> TrainedOn:
        """The seats that have a module of their own."""
        ranges: dict[str, list[list[int]]] = {}
        for role, number in sorted(map(_role_and_number, self.module)):
            ranges.setdefault(role, []).append([number, number + 1])
        return TrainedOn(seats.game.name, None, None, ranges)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._streams, self._game = streams, seats.game
        self._followers: list[tuple[nn.Module, Any]] = []
        if type(self.module) is nn.ModuleDict:
            names = sorted(self.module, key=_role_and_number)
            followed = self._owners(seats).rows_for(seats)
            self._followers = [(self.module[names[i]], followed == i) for i in np.unique(followed)]

    @torch_defaults(dtype=None)
    def act(self, observation: Observation) -> Actions:
        flat, n_actions = scaled(observation.flat(), self._scaling), self._game.n_actions
        if self._followers:
            by_seat = np.empty((*observation.shape, n_actions), np.float32)
            for module, at in self._followers:
                by_seat[:, at] = _logits(module, flat[:, at], n_actions)
        else:
            by_seat = _logits(self.module, flat, n_actions)
        logits = torch.from_numpy(by_seat.reshape(-1, n_actions))
        if logits.isnan().any():
            raise UsageError("Its module gave a logit that is NaN.")
        if not self.sample:
            return np.reshape(logits.argmax(1).numpy(), observation.shape)
        chances = logits.softmax(1)[:, 1:].contiguous().numpy()
        return sample_actions(chances, self._streams.uniform(observation.shape[1]), self._game)

    def saved_settings(self) -> dict[str, Any]:
        """The module's structure as data, if it can be. Then only the user's classes are code."""
        classes: list[type] = []
        if (tree := tree_of(self.module, classes)) is None:
            return self.parameters
        code = {f"class_{i}" if i else "module": cls for i, cls in enumerate(classes)}
        return {"sample": self.sample, "tree": tree, **code}

    @classmethod
    def restore(
        cls, settings: Mapping[str, Any], state: State, trained_on: TrainedOn | None, trust: bool
    ) -> Self:
        module = settings.get("module")
        if not isinstance(module, nn.Module | Mapping) and "tree" in settings:
            classes = [module, *(settings[key] for key in settings if key.startswith("class_"))]
            weights = {name: torch.from_numpy(array) for name, array in state.items()}
            module = module_from(settings["tree"], classes, weights)
        return super().restore(
            {"module": module, "sample": settings["sample"]}, state, trained_on, trust
        )

    def state_dict(self) -> State:
        state = {name: tensor.numpy() for name, tensor in self.module.state_dict().items()}
        if self.trained_on and self.trained_on.layout:
            state[_PROBED] = self._probed(self.trained_on.layout)
        return state if self._scaling is None else state | {_SCALING: self._scaling}

    def load_state_dict(self, state: State) -> None:
        self._scaling = state.get(_SCALING)
        weights = {k: torch.from_numpy(v) for k, v in state.items() if k not in (_PROBED, _SCALING)}
        try:
            self.module.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise UsageError(f"The saved weights do not fit this module: {error}") from None
        now = self.state_dict().get(_PROBED)
        if (
            _PROBED in state
            and now is not None
            and not np.allclose(state[_PROBED], now, 1e-3, 1e-3)
        ):
            raise UsageError(
                f"With the saved weights, this {type(self.module).__name__} gives other logits "
                "than the one that was saved. Build it the same way, and pass it as module=."
            )

    @torch_defaults(dtype=None)
    def _probed(self, layout: Layout, n_actions: int | None = None) -> Features:
        twin, flat = copy.deepcopy(self.module), Observation.probe(layout).flat()
        modules = twin.values() if type(twin) is nn.ModuleDict else [twin]
        return np.concatenate([_logits(one, flat.copy(), n_actions)[:, 0] for one in modules])

    def cost_estimate(self, seats: Seats) -> Cost:
        return Cost(1000 * len(seats), 200 * len(seats))


def _role_and_number(agent: str) -> tuple[str, int]:
    role, _, number = agent.rpartition("_")
    return role, int(number)


def _logits(module: nn.Module, flat: Features, n_actions: int | None) -> Features:
    """From (W, n, fields) to (W, n, actions)."""
    rows = torch.from_numpy(flat).flatten(0, 1).to(dtype_of(module))
    try:
        logits = module(rows)
    except Exception as error:
        raise UsageError(
            f"Its module does not take observations of {flat.shape[2]} numbers: {error!r}."
        ) from error
    if not isinstance(logits, torch.Tensor):
        raise UsageError(
            f"Its module must return one tensor of logits, not a {type(logits).__name__}."
        )
    if n_actions and logits.shape != (len(rows), n_actions):
        raise UsageError(
            f"Its module must give {n_actions} logits for each row, but gives "
            f"{len(logits) if logits.ndim else 0} rows of shape {tuple(logits.shape[1:])}."
        )
    return logits.detach().float().reshape(*flat.shape[:2], -1).numpy()
