"""An actor of TorchRL or BenchMARL as a batched policy."""

import copy
import math
from typing import Any

import numpy as np

from coadapt.core.alternatives import checked_worlds
from coadapt.core.arrays import Actions, Indices
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.observation import Observation
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.trained_on import TrainedOn
from coadapt.policies.sampling import sample_actions

require_extra("torchrl", "torchrl")

import torch
from tensordict import TensorDictBase
from tensordict.nn import ProbabilisticTensorDictModule, TensorDictModuleBase
from torchrl.envs import (
    ExplorationType,
    ParallelEnv,
    SerialEnv,
    TensorDictPrimer,
    TransformedEnv,
    set_exploration_type,
)

from coadapt.policies.neural.torch_defaults import dtype_of, torch_defaults

# These leave what an actor sees as it is, or add only what `TorchRLPolicy` supplies too.
_HARMLESS = (
    "Compose",
    "ModuleList",
    "InitTracker",
    "TensorDictPrimer",
    "StepCounter",
    "DoubleToFloat",
    "RewardSum",
    "RewardScaling",
    "RewardClipping",
)


@torch_defaults()
def from_torchrl(actor: TensorDictModuleBase, env: Any, *, sample: bool = True) -> "TorchRLPolicy":
    """A frozen copy of a TorchRL actor, as a policy for any number of seats.

    Args:
        actor: Reads each group's `observation`, and writes its `action`.
        env: What `to_torchrl` gave for its training, with any transforms that leave observations
            and actions as they are; or a `SerialEnv` or `ParallelEnv` of those.
        sample: Draw from a `ProbabilisticActor`'s distribution, with coadapt's seeds, rather than
            take its most likely action.
    """
    if not isinstance(actor, TensorDictModuleBase):
        raise UsageError(f"from_torchrl takes a TensorDictModule, not {actor!r}.")
    worlds: list[Any] = []
    memories: list[Any] = []
    twin = _local_copy(env, worlds, memories)
    seats, memories = checked_worlds(worlds)[0].seats, list(dict.fromkeys(memories))
    seen = [*((role, "observation") for role in seats.role_names), *memories]
    if unseen := set(actor.in_keys) - {*seen, "is_init"}:
        raise UsageError(f"The actor reads {min(unseen, key=str)!r}, which a seat does not see.")
    first, dtype = twin.reset()[(0,) * len(twin.batch_size)].select(*seen).clone(), dtype_of(actor)
    first = first.apply(lambda values: values.to(dtype) if values.is_floating_point() else values)
    for role in seats.role_names:  # an unseeded episode's must not reach a place with no seat
        first[role, "observation"].zero_()
    policy = TorchRLPolicy(copy.deepcopy(actor).cpu().eval(), first, memories, sample)
    policy.with_state({}, TrainedOn.of(seats))
    _try_out(copy.deepcopy(policy), seats)
    return policy


def _local_copy(env: Any, worlds: list[Any], memories: list[Any]) -> Any:
    """Built anew layer by layer, since asking a `ParallelEnv` for anything can end its workers."""
    if isinstance(env, SerialEnv | ParallelEnv):
        makers = zip(env.create_env_fn, env.create_env_kwargs, strict=True)
        parts = [_local_copy(make(**keywords), worlds, memories) for make, keywords in makers]
        return SerialEnv(len(parts), [lambda part=part: part for part in parts])
    if isinstance(env, TransformedEnv):
        for transform in env.transform.modules():
            name, written = type(transform).__name__, getattr(transform, "out_keys", None) or ()
            if name not in _HARMLESS or any(key[-1] == "observation" for key in written):
                raise UsageError(
                    f"The actor was trained behind {name}, which may change what it sees or does. "
                    "Make that part of the actor, or pass an environment without it."
                )
            if isinstance(transform, TensorDictPrimer):
                memories += transform.primers.keys(include_nested=True, leaves_only=True)
        return TransformedEnv(_local_copy(env.base_env, worlds, memories), env.transform.clone())
    if "session" not in getattr(env, "__dict__", ()):
        raise UsageError(f"from_torchrl needs what to_torchrl gave, not a {type(env).__name__}.")
    worlds.append(env.world)
    return copy.deepcopy(env)


def _try_out(policy: "TorchRLPolicy", seats: Seats) -> None:
    layout = seats.game.layout
    policy.reset(seats, Streams([0]))
    with torch.random.fork_rng(devices=[]):
        before = torch.get_rng_state()
        try:
            policy.act(layout.observe(1, len(seats), **dict.fromkeys(layout.names, 0)))
        except UsageError:
            raise
        except (RuntimeError, ValueError) as error:
            raise UsageError(
                f"The actor does not fit this environment: {error}. Pass the one that trained it."
            ) from error
        if not torch.equal(before, torch.get_rng_state()):
            raise UsageError(
                "The actor draws random numbers of its own, so no seed would repeat its runs. Let "
                "a ProbabilisticActor draw its actions."
            )


def from_benchmarl(experiment: Any, *, sample: bool = True) -> "TorchRLPolicy":
    """A frozen copy of what a BenchMARL experiment on `to_benchmarl(world)` has learned."""
    if not hasattr(experiment, "test_env"):
        raise UsageError(f"from_benchmarl takes a BenchMARL Experiment, not {experiment!r}.")
    return from_torchrl(experiment.policy, experiment.test_env, sample=sample)


class TorchRLPolicy(Policy):
    """The actor has a place for each trained seat. Where several seats follow one of those, they
    take it in separate copies of their world."""

    def __init__(
        self, actor: TensorDictModuleBase, first: TensorDictBase, memories: list[Any], sample: bool
    ) -> None:
        """`first` holds one world's inputs at the start of an episode, `memories` among them."""
        self._actor, self._first, self._memories, self._sample = actor, first, memories, sample
        self._dtype = dtype_of(actor)
        samplers = (m for m in actor.modules() if isinstance(m, ProbabilisticTensorDictModule))
        self._samplers = {key: one for one in samplers for key in one.out_keys} if sample else {}

    def __repr__(self) -> str:
        return f"from_torchrl({type(self._actor).__name__}{'' if self._sample else ', greedy'})"

    @torch_defaults()
    def reset(self, seats: Seats, streams: Streams) -> None:
        assert self.trained_on
        self._streams, self._game = streams, seats.game
        rows, first = self.trained_on.rows_for(seats), 0
        self._places: dict[str, tuple[Indices, Indices, Indices]] = {}
        for role in self.trained_on.seats:
            if role in seats.role_names:
                at = seats.with_role(role)
                self._places[role] = at, _occurrences(rows[at]), rows[at] - first
            first += self._first[role].shape[0]
        self._n_copies = 1 + max(int(copies.max()) for _, copies, _ in self._places.values())
        self._inputs = self._first.expand(len(streams) * self._n_copies).clone()
        self._inputs["is_init"] = torch.ones(len(self._inputs), 1, dtype=torch.bool)

    @torch_defaults()
    def act(self, observation: Observation) -> Actions:
        flat, (n_worlds, n_seats) = observation.flat(), observation.shape
        for role, (at, copies, places) in self._places.items():
            self._by_world(self._inputs[role, "observation"])[:, copies, places] = flat[:, at]
        with torch_defaults(dtype=self._dtype), set_exploration_type(ExplorationType.DETERMINISTIC):
            outputs = self._actor(self._inputs.copy())
        for key in self._memories:
            self._inputs[key] = outputs.get(("next", key), outputs[key]).detach()
        self._inputs["is_init"].zero_()

        chances = np.zeros((n_worlds, n_seats, self._game.n_actions), np.float32)
        for role, (at, copies, places) in self._places.items():
            chances[:, at] = self._by_world(self._chances(outputs, role))[:, copies, places]
        others = chances.reshape(n_worlds * n_seats, -1)[:, 1:]
        return sample_actions(others, self._streams.uniform(n_seats), self._game)

    def saved_settings(self) -> dict[str, Any]:
        raise UsageError(f"{self!r} is code as much as weights. Save it with its own library.")

    def cost_estimate(self, seats: Seats) -> Cost:
        # One thread, since TorchRL's exploration mode and PyTorch's default dtype are global.
        return Cost(2000 * len(seats), -math.inf)

    def _chances(self, outputs: TensorDictBase, role: str) -> torch.Tensor:
        """Of each action: (worlds × copies, places, actions)."""
        key, shape, n_actions = (role, "action"), outputs[role].shape, self._game.n_actions
        if (actions := outputs.get(key, None)) is None:
            raise UsageError(f"The actor writes no action for the {role} seats, under {key}.")
        if actions.shape != shape or actions.max() >= n_actions:
            raise UsageError(
                f"The actor must write under {key} an action from 0 to {n_actions - 1} for each "
                "seat, not one-hot."
            )
        if not self._samplers:
            return torch.eye(n_actions)[actions.long()]
        distribution = self._samplers[key].get_dist(outputs) if key in self._samplers else None
        chances = getattr(distribution, "probs", None)
        if not isinstance(chances, torch.Tensor) or chances.shape != (*shape, n_actions):
            raise UsageError(
                f"To sample, the actor must draw {key} from a categorical distribution of "
                f"{n_actions} actions. Or pass sample=False."
            )
        return chances.detach()

    def _by_world(self, values: torch.Tensor) -> np.ndarray:
        """A view as (worlds, copies, places, ...)."""
        return values.numpy().reshape(-1, self._n_copies, *values.shape[1:])


def _occurrences(values: Indices) -> Indices:
    """For each value, how often it came before."""
    order = values.argsort(kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
