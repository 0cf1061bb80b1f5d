"""Training one or many Stable-Baselines3 models at once, in the same worlds.

Each model runs its ordinary `learn` as a coroutine, which pauses inside `env.step`. When all have
chosen their actions the worlds take one step, so the models are true simultaneous learners.
"""

import contextlib
import inspect
import io
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coadapt.core.arrays import Features, Indices
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.names import unknown
from coadapt.core.observation import Observation
from coadapt.core.parameters import (
    Count,
    NonNegative,
    Positive,
    Probability,
    Whole,
    checked,
    require_arguments,
)
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.spaces import observation_space
from coadapt.core.state import State
from coadapt.core.streams import spawn_seeds
from coadapt.core.trained_on import Networks
from coadapt.training.trainer import Budget, Losses, Setup, Trainer, Transition

require_extra("sb3", "stable_baselines3", "greenlet")

import greenlet
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from coadapt.policies.neural.sb3 import SB3Policy
from coadapt.policies.neural.sb3_archive import Archive
from coadapt.policies.neural.sb3_network import SB3Network
from coadapt.policies.neural.torch_defaults import torch_defaults

# SB3 accepts nonsense for these, and then fails obscurely or trains on NaN.
_CHECKS: dict[str, Any] = {
    **dict.fromkeys(["n_steps", "n_epochs", "batch_size", "buffer_size"], Count),
    **dict.fromkeys(["learning_starts", "target_update_interval"], Whole),
    **dict.fromkeys(["gamma", "gae_lambda", "tau", "exploration_fraction"], Probability),
    **dict.fromkeys(["exploration_initial_eps", "exploration_final_eps"], Probability),
    **dict.fromkeys(["ent_coef", "vf_coef", "max_grad_norm"], NonNegative),
    **dict.fromkeys(["learning_rate", "clip_range"], Positive | Callable[[float], float]),
    "target_kl": Positive | None,
}
_LOGGED = ("policy_gradient_loss", "policy_loss", "value_loss", "entropy_loss", "loss")


class _SB3Trainer(Trainer):
    """Its settings are the keywords of SB3's algorithm, over our defaults."""

    algorithm: ClassVar[Any]

    networks: Annotated[Networks, "Which seats share a network."] = "shared"

    def __init__(self, /, networks: Networks = "shared", **settings: Any) -> None:
        super().__init__(networks=networks)
        name, signature = type(self).__name__, inspect.signature(self.algorithm)
        known = [
            k for k in signature.parameters if k not in ("policy", "env", "seed") and k[0] != "_"
        ]
        if strangers := settings.keys() - known:
            raise unknown(f"{name} setting", min(strangers), sorted(known))
        self.settings = {k: checked(k, value, _CHECKS.get(k, Any)) for k, value in settings.items()}
        require_arguments(name, signature, "MlpPolicy", None, **self.settings)
        self._cleanup = contextlib.ExitStack()

    def defaults(self, n_envs: int, n_rounds: int) -> dict[str, Any]:
        """Where we depart from SB3's defaults, which suit one environment and long-term credit."""
        return {"gamma": 0.5, "learning_rate": 1e-3, "device": "cpu"}

    def budget(self, seats: Seats, max_cycles: int) -> Budget:
        n_worlds = 32 if self.networks == "agent" else int(np.clip(800 // len(seats), 1, 32))
        return Budget(n_worlds, 2000)

    @torch_defaults(grad=True)
    def start(self, setup: Setup) -> None:
        self._cleanup.enter_context(_private_globals())
        seats, name = setup.seats, type(self).__name__
        self._setup, self._n_rounds = setup, math.ceil(setup.steps / setup.n_worlds / len(seats))
        followed = setup.trained_on.networks_for(seats, self.networks)
        self._models: list[Any] = []
        self._envs: list[_SeatsVecEnv] = []
        for i, seed in enumerate(spawn_seeds(setup.seed, "networks", followed.max() + 1)):
            env = _SeatsVecEnv(seats, np.flatnonzero(followed == i), setup.n_worlds)
            keywords = self.defaults(env.num_envs, self._n_rounds) | self.settings
            try:
                model = self.algorithm("MlpPolicy", env, seed=seed % 2**32, **keywords)
            except (AssertionError, TypeError, ValueError) as error:
                raise UsageError(f"{name} refuses the settings {self.settings}: {error}") from None
            _require_an_update(model, self._n_rounds)
            if not (model.verbose or model.tensorboard_log):
                model.set_logger(Logger(None, []))  # or each model makes a temporary folder
            self._models.append(model)
            self._envs.append(env)
        self._learners: list[greenlet.greenlet] = []
        self._unfinished: Transition | None = None

    def warm_start(self, policy: Policy) -> None:
        if not isinstance(policy, SB3Policy) or policy.members[0].scaling is not None:
            raise UsageError(
                f"{self!r} cannot start from {policy!r}. It takes up SB3's unscaled networks."
            )
        followed = policy.followed_by(self._setup.seats)
        for model, env in zip(self._models, self._envs, strict=True):
            first, *others = set(followed[env.positions])
            if others:
                raise UsageError(f"The networks of {policy!r} cannot be merged into one.")
            try:
                model.policy.load_state_dict(policy.members[first].module.state_dict())
            except RuntimeError:
                raise UsageError(
                    f"{self!r} has networks of another shape than {policy!r}."
                ) from None

    @torch_defaults(grad=True)
    def act(self, observation: Observation) -> NDArray[np.int64]:
        if not self._learners:
            for model, env in zip(self._models, self._envs, strict=True):
                env.observations = env.rows(observation.flat())
                self._learners.append(greenlet.greenlet(model.learn))
                left = self._n_rounds * env.num_envs - model.num_timesteps
                self._learners[-1].switch(left, reset_num_timesteps=False)
        elif self._unfinished:
            self._deliver(self._unfinished, observation)
        actions = np.empty(observation.shape, np.int64)
        for env in self._envs:
            actions[:, env.positions] = env.actions.reshape(len(actions), -1)
        return actions

    @torch_defaults(grad=True)
    def update(self, transition: Transition) -> Losses:
        # SB3 wants an episode's last step together with the next one's first observation.
        if transition.truncated and transition.progress < 1:
            self._unfinished = transition
        else:
            self._deliver(transition, transition.next_observation)
        return self._new_losses()

    def _deliver(self, transition: Transition, following: Observation) -> None:
        self._unfinished = None
        observations, rewards = following.flat(), transition.rewards / transition.reward_scales
        last = transition.next_observation.flat() if transition.truncated else None
        for learner, env in zip(self._learners, self._envs, strict=True):
            env.receive(observations, rewards, last)
            learner.switch()

    def _new_losses(self) -> Losses:
        found: dict[str, list[float]] = {}
        for model, env in zip(self._models, self._envs, strict=True):
            for name in _LOGGED:
                if (loss := model.logger.name_to_value.get(f"train/{name}")) is not None:
                    found.setdefault(f"{env.role}/{name}", []).append(loss)
            if not model.logger.output_formats:
                model.logger.name_to_value.clear()
        return {name: float(np.mean(losses)) for name, losses in found.items()}

    def policy(self) -> SB3Policy:
        members = [SB3Network.of_model(model) for model in self._models]
        plain = {k: value for k, value in self.settings.items() if isinstance(value, int | float)}
        policy = SB3Policy(
            algorithm=type(self).__name__, networks=self.networks, trained_with=plain
        )
        return policy.of(members, self._setup.trained_on)

    def state_dict(self) -> State:
        """Weights, optimisers and counters. Rollouts and replay buffers are gathered anew."""
        state: State = {}
        for i, model in enumerate(self._models):
            model.save(saved := io.BytesIO())
            state[f"network_{i}.zip"] = saved.getvalue()
        return state

    @torch_defaults(grad=True)
    def load_state_dict(self, state: State) -> None:
        for i, model in enumerate(self._models):
            archive = Archive(state[f"network_{i}.zip"], "The checkpoint")
            model.set_parameters({k: archive.tensors(k) for k in ("policy", "policy.optimizer")})
            # A step that was waiting for the next episode is not in the count.
            model.num_timesteps = archive.fields["num_timesteps"]
            if hasattr(model, "learning_starts"):
                model.learning_starts += model.num_timesteps

    def close(self) -> None:
        self._cleanup.close()


class PPO(_SB3Trainer):
    """Stable-Baselines3's PPO."""

    algorithm = sb3.PPO

    def defaults(self, n_envs: int, n_rounds: int) -> dict[str, Any]:
        n_steps = self.settings.get("n_steps", 4 * max(min(2048 // n_envs, 8, n_rounds // 40), 1))
        # At a constant rate, patrons who share a network swing between all going and none. SB3
        # reads the schedule after each rollout, so it is shifted to spare the last update a zero.
        last = 2e-3 * min(n_steps / n_rounds, 1)
        return super().defaults(n_envs, n_rounds) | {
            "learning_rate": LinearSchedule(2e-3 + last, last, 1),
            "n_steps": n_steps,
            "batch_size": max(math.ceil(n_steps * n_envs / 4), 2),
            "n_epochs": 4,
            "ent_coef": 0.003,
        }


class A2C(_SB3Trainer):
    """Stable-Baselines3's A2C."""

    algorithm = sb3.A2C

    def defaults(self, n_envs: int, n_rounds: int) -> dict[str, Any]:
        n_steps = self.settings.get("n_steps", 5 if n_envs < 64 else 2)
        last = 1e-3 * min(n_steps / n_rounds, 1)
        return super().defaults(n_envs, n_rounds) | {
            "learning_rate": LinearSchedule(1e-3 + last, last, 1),
            "n_steps": n_steps,
            "normalize_advantage": n_steps * n_envs > 1,
        }


class _IndependentlyExploringDQN(sb3.DQN):
    """SB3 tosses one exploration coin for all its environments, here the seats of one world."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> Any:
        actions, state = super().predict(observation, state, episode_start, deterministic=True)
        rng = self.action_space.np_random
        explores = rng.random(np.shape(actions)) < self.exploration_rate * (not deterministic)
        n_actions = getattr(self.action_space, "n", 0)
        return np.where(explores, rng.integers(n_actions, size=np.shape(actions)), actions), state


class DQN(_SB3Trainer):
    """Stable-Baselines3's DQN, with an exploration coin for each seat."""

    algorithm = _IndependentlyExploringDQN

    def defaults(self, n_envs: int, n_rounds: int) -> dict[str, Any]:
        return super().defaults(n_envs, n_rounds) | {
            "buffer_size": max(100_000, 100 * n_envs),
            "batch_size": 256,
            "learning_starts": 1000,
            "train_freq": max(64 // n_envs, 1),
            "gradient_steps": max(n_envs // 256, 1),
            "target_update_interval": max(2000, n_envs),
        }


def _require_an_update(model: Any, n_rounds: int) -> None:
    cause, needed = "n_steps", getattr(model, "n_steps", 0)
    if hasattr(model, "learning_starts"):
        cause = "learning_starts"
        needed = model.learning_starts // model.n_envs + model.train_freq.frequency
    if n_rounds < needed:
        raise UsageError(
            f"The budget lasts {n_rounds:,} rounds, but the first update needs {needed:,}, so "
            f"nothing would be learned. Raise steps, or lower {cause} or n_worlds."
        )


@contextlib.contextmanager
def _private_globals() -> Iterator[None]:
    """SB3 seeds and draws from the global generators. The caller gets its own back afterwards."""
    python, numpy, threads = random.getstate(), np.random.get_state(), torch.get_num_threads()  # noqa: NPY002
    torch.set_num_threads(1)  # these networks are too small to share
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        torch.set_num_threads(threads)


class _SeatsVecEnv(VecEnv):
    """The seats of every world that one model plays. A step hands control back to the trainer."""

    observations: Features
    actions: NDArray[Any]

    def __init__(self, seats: Seats, positions: Indices, n_worlds: int) -> None:
        game, roles = seats.game, seats.take(positions).role_names
        self.positions, self.role = positions, roles[0] if len(roles) == 1 else "all"
        actions: Any = spaces.Discrete(game.n_actions)
        super().__init__(n_worlds * len(positions), observation_space(game), actions)

    def rows(self, by_seat: NDArray[Any]) -> NDArray[Any]:
        return by_seat[:, self.positions].reshape(self.num_envs, *by_seat.shape[2:])

    def receive(self, observations: Features, rewards: NDArray[Any], last: Features | None) -> None:
        self.observations = self.rows(observations)
        self._rewards = self.rows(rewards).astype(np.float32)
        self._infos: list[dict[str, Any]] = [{}] * self.num_envs
        if last is not None:
            ends = self.rows(last)
            self._infos = [
                {"terminal_observation": row, "TimeLimit.truncated": True} for row in ends
            ]

    def reset(self) -> Features:
        return self.observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        trainer: Any = greenlet.getcurrent().parent
        trainer.switch()
        dones = np.full(self.num_envs, bool(self._infos[0]))
        return self.observations, self._rewards, dones, self._infos

    def get_attr(self, attr_name: str, indices: Any = None) -> Sequence[Any]:  # type: ignore[override]
        return [None] * self.num_envs  # SB3 asks only for the render mode

    def _unused(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError

    close = set_attr = env_method = env_is_wrapped = _unused
