"""A world as a BenchMARL task."""

import dataclasses
import functools
import json
import pickle
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from coadapt.core.alternatives import Worlds, as_one_world, checked_worlds
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.names import find, unknown
from coadapt.core.streams import spawn_seeds
from coadapt.core.user_code import UserCode
from coadapt.core.world import World
from coadapt.jobs.files import sha256
from coadapt.jobs.identity import describe

require_extra("benchmarl", "benchmarl")

from benchmarl.algorithms import algorithm_config_registry
from benchmarl.environments import TaskClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from torchrl.data import Composite
from torchrl.envs import EnvBase, RewardScaling, Transform

from coadapt.adapters.torchrl_env import WorldEnv

# BenchMARL's own suit a few agents with long-term credit, and log to an online service.
_SETTINGS = {
    "loggers": ["csv"],
    "render": False,
    "evaluation": False,
    "evaluation_deterministic_actions": False,
    "gamma": 0.9,
    "lr": 1e-3,
    "max_n_frames": 50_000,
    "on_policy_collected_frames_per_batch": 500,
    "on_policy_minibatch_size": 125,
    "on_policy_n_minibatch_iters": 2,
    "off_policy_collected_frames_per_batch": 500,
    "off_policy_n_optimizer_steps": 25,
    "off_policy_train_batch_size": 64,
    "off_policy_memory_size": 10_000,
    "evaluation_interval": 10_000,
}


def to_benchmarl(world: Worlds) -> "WorldTask":
    """The open seats of `world` as a BenchMARL task. `task.experiment("qmix")` sets one up."""
    return WorldTask(world)


class WorldTask(TaskClass):  # type: ignore[misc]
    def __init__(self, world: Worlds) -> None:
        self.world, self._n_requests = as_one_world(world), 0
        if len({one.seats.game.reward_scale for one in checked_worlds(world)}) > 1:
            raise UsageError("BenchMARL scales all rewards alike, but these worlds' scales differ.")
        # BenchMARL and marl-eval pool the results of all the tasks of one name.
        digest = sha256(json.dumps(describe(self.world, UserCode(), "the world")).encode())[:8]
        super().__init__(f"{self.world.seats.game.name}_{digest}", {"world": repr(self.world)})

    def __getstate__(self) -> bytes:
        """BenchMARL stores its task with pickle, which cannot name a class in a function."""
        try:
            return pickle.dumps(vars(self))
        except (pickle.PicklingError, AttributeError):
            return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes | dict[str, Any]) -> None:
        self.__dict__.update(pickle.loads(state) if isinstance(state, bytes) else state)

    def experiment(
        self,
        algorithm: Any,
        *,
        model: Any = None,
        seed: int = 0,
        out: str | Path = "results/benchmarl",
        **settings: Any,
    ) -> Experiment:
        """A BenchMARL experiment, ready to `run()`, that logs to CSV files only.

        Args:
            algorithm: A name such as "mappo", "qmix" or "vdn"; or an `AlgorithmConfig`.
            model: A `ModelConfig`. By default two hidden layers of 64.
            out: The experiment makes a folder of its own in there.
            settings: Fields of BenchMARL's `ExperimentConfig`.
        """
        if isinstance(algorithm, str):
            able = {
                k: v for k, v in algorithm_config_registry.items() if v.supports_discrete_actions()
            }
            algorithm = find("BenchMARL algorithm", algorithm, able).get_from_yaml()
        config = ExperimentConfig.get_from_yaml()
        if strangers := settings.keys() - vars(config).keys():
            raise unknown("BenchMARL setting", min(strangers), sorted(vars(config)))
        (folder := Path(out).expanduser()).mkdir(parents=True, exist_ok=True)
        config = dataclasses.replace(config, **_SETTINGS | {"save_folder": str(folder)} | settings)
        model = model or dataclasses.replace(MlpConfig.get_from_yaml(), num_cells=[64, 64])
        return Experiment(self, algorithm, model, seed, config)

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        if not str(device).startswith("cpu"):
            raise UsageError(
                f"Worlds run on the CPU, so sampling_device cannot be {str(device)!r}. To learn on "
                "another device, set train_device."
            )
        # An experiment asks twice with one seed: for its evaluation, then for its training.
        purpose = "worlds" if self._n_requests % 2 else "evaluation"
        self._n_requests += 1
        return functools.partial(_TaskEnv, self.world, num_envs, seed, purpose, _restored_at())

    def get_env_transforms(self, env: EnvBase) -> list[Transform]:
        return [RewardScaling(0, 1 / self.world.seats.game.reward_scale, env.reward_keys)]

    def supports_continuous_actions(self) -> bool:
        return False

    def supports_discrete_actions(self) -> bool:
        return True

    def max_steps(self, env: EnvBase) -> int:
        return self.world.max_cycles

    def has_render(self, env: EnvBase) -> bool:
        return True

    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return dict(env.group_map)

    def observation_spec(self, env: EnvBase) -> Composite:
        return Composite(
            {role: env.full_observation_spec_unbatched[role] for role in env.group_map}
        )

    def state_spec(self, env: EnvBase) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    def info_spec(self, env: EnvBase) -> None:
        return None

    def action_mask_spec(self, env: EnvBase) -> None:
        return None

    @staticmethod
    def env_name() -> str:
        return "coadapt"

    @staticmethod
    def log_info(batch: Any) -> dict[str, float]:
        records = batch["next", "info"].items()
        return {f"collection/info/{name}": values.mean().item() for name, values in records}


class _TaskEnv(WorldEnv):
    """Each seed gives worlds that no other seed or purpose shares, whoever sets it."""

    def __init__(
        self, world: World, n_worlds: int, seed: int | None, purpose: str, restored_at: str
    ) -> None:
        super().__init__(world, n_worlds, "rgb_array")
        self._purpose = purpose
        self._set_seed(seed, restored_at)

    def _set_seed(self, seed: int | None, restored_at: str = "") -> None:
        purpose = self._purpose + restored_at
        super()._set_seed(None if seed is None else spawn_seeds(seed, purpose, 1)[0] // 2)


def _restored_at() -> str:
    """The checkpoint, such as checkpoint_500.pt, from which the calling experiment is restored.
    It tells its task nothing, and starts its first episodes before it reads that file."""
    for frame, _ in traceback.walk_stack(None):
        caller = frame.f_locals.get("self")
        if isinstance(caller, Experiment) and (file := caller.config.restore_file):
            return Path(file).name
    return ""
