"""A world as a batched TorchRL environment, with no wrappers in between."""

from typing import Any

import numpy as np

from coadapt.adapters.session import Session
from coadapt.core.actions import checked_actions
from coadapt.core.alternatives import Worlds
from coadapt.core.arrays import as_slice, require_shape
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.observation import Layout, Observation
from coadapt.core.streams import checked_seed
from coadapt.core.world import World

require_extra("torchrl", "torchrl")

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from coadapt.policies.neural.torch_defaults import torch_defaults

_ENDS = ("done", "terminated", "truncated")


def to_torchrl(world: Worlds, n_worlds: int = 1, *, render_mode: str | None = None) -> "WorldEnv":
    """`n_worlds` replicates of `world` as one TorchRL environment, with a group for each role.

    A group has an `observation`, an `action` and a `reward` for each of its open seats. The root
    has the global `state`, the round's records under `info`, and the flags of the episode's end.
    """
    return WorldEnv(world, n_worlds, render_mode)


class WorldEnv(EnvBase):  # type: ignore[misc]
    @torch_defaults()
    def __init__(self, world: Worlds, n_worlds: int = 1, render_mode: str | None = None) -> None:
        session = Session(world, n_worlds, render_mode)
        super().__init__(device="cpu", batch_size=[session.n_worlds])
        self.session, seats = session, session.world.seats
        if taken := {"state", "info", "next", *_ENDS}.intersection(seats.role_names):
            raise UsageError(f"A role cannot be called {min(taken)!r}, which TorchRL's root uses.")
        self._positions = {role: as_slice(seats.with_role(role)) for role in seats.role_names}
        self.group_map = {role: seats.take(at).names for role, at in self._positions.items()}
        self._seed: int | None = None

        game, batch = seats.game, (session.n_worlds,)

        def by_group(key: str, spec_of_shape: Any) -> Composite:
            shapes = {role: (*batch, len(names)) for role, names in self.group_map.items()}
            groups = {
                role: Composite({key: spec_of_shape(s)}, shape=s) for role, s in shapes.items()
            }
            return Composite(groups, shape=batch)

        observations = by_group("observation", lambda shape: _bounded(game.layout, shape))
        observations["state"] = _bounded(self.world.state_layout, batch)
        observations["info"] = Composite(
            {name: Unbounded((*batch, 1)) for name in self.world.records}, shape=batch
        )
        self.full_observation_spec = observations
        self.full_action_spec = by_group("action", lambda shape: Categorical(game.n_actions, shape))
        self.full_reward_spec = by_group("reward", lambda shape: Unbounded((*shape, 1)))
        self.full_done_spec = Composite(
            {name: Categorical(2, (*batch, 1), dtype=torch.bool) for name in _ENDS}, shape=batch
        )

    @property
    def world(self) -> World:
        return self.session.world

    def state(self) -> torch.Tensor:
        """The global state of each world: (W, D)."""
        return torch.from_numpy(np.array(self.session.state(), np.float32))

    def render(self, mode: str | None = None) -> Any:
        """The first world, in the `render_mode`. BenchMARL passes `mode`, which has no effect."""
        return self.session.render()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.session.close()
        super().close(raise_if_closed=raise_if_closed)

    def _set_seed(self, seed: int | None) -> None:
        self._seed = None if seed is None else checked_seed(seed)

    def _reset(self, tensordict: TensorDictBase | None = None, **options: Any) -> TensorDict:
        if tensordict is not None and not tensordict.get("_reset", np.True_).all():
            raise UsageError("The worlds reset together, so _reset must be true for all.")
        observation, self._seed = self.session.reset(options.pop("seed", self._seed), options), None
        records = np.zeros((self.session.n_worlds, len(self.world.records)))
        return self._outcome(observation, records)

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        session, parts = self.session, []
        session.require_running()
        for role, names in self.group_map.items():
            if (chosen := tensordict.get((role, "action"), None)) is None:
                raise UsageError(f"No action was given under the key {(role, 'action')}.")
            parts.append(chosen.numpy(force=True))
            require_shape(f"{role} actions", parts[-1].shape, (session.n_worlds, len(names)))
        step = session.step(checked_actions(np.hstack(parts), session.n_worlds, self.world.seats))
        outcome = self._outcome(step.observation, step.records)
        for role, at in self._positions.items():
            outcome[role, "reward"] = torch.from_numpy(step.rewards[:, at, None].astype(np.float32))
        return outcome

    def _outcome(self, observation: Observation, records: np.ndarray) -> TensorDict:
        batch, is_over = self.batch_size, self.session.is_over
        groups = {role: observation.take(at).flat() for role, at in self._positions.items()}
        figures = torch.from_numpy(np.ascontiguousarray(records.T[..., None], np.float32))
        # An episode is truncated, and never terminates.
        flags = (np.full((*batch, 1), flag) for flag in (is_over, False, is_over))
        return TensorDict(
            {
                **{
                    role: TensorDict({"observation": torch.from_numpy(seen)}, seen.shape[:2])
                    for role, seen in groups.items()
                },
                "state": self.state(),
                "info": TensorDict(dict(zip(self.world.records, figures, strict=True)), batch),
                **{k: torch.from_numpy(v) for k, v in zip(_ENDS, flags, strict=True)},
            },
            batch,
            device=self.device,
        )


def _bounded(layout: Layout, shape: tuple[int, ...]) -> Bounded:
    low, high = (torch.from_numpy(bound).expand(*shape, -1) for bound in layout.bounds())
    return Bounded(low, high, (*shape, layout.size), dtype=torch.float32)
