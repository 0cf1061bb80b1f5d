"""Trained Stable-Baselines3 models as an ordinary policy."""

import copy
import itertools
import json
import os
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from coadapt.core.arrays import Actions, Features, Floats, as_slice
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.frozen import FrozenDict
from coadapt.core.observation import Observation
from coadapt.core.parameters import Flag
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.core.trainable import record_after
from coadapt.core.trained_on import Networks, TrainedOn
from coadapt.policies.sampling import sample_actions

require_extra("sb3", "stable_baselines3")

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from coadapt.policies.neural.env_wrappers import layers_of, views_through
from coadapt.policies.neural.sb3_archive import Archive
from coadapt.policies.neural.sb3_network import SB3Network, require_standard_predict


def from_sb3(
    model: Any, *, sample: bool = True, vec_normalize: Any = None, trust: bool = False
) -> "SB3Policy":
    """A model, or the path of its zip file, as a frozen copy that is a policy.

    Args:
        model: PPO, A2C or DQN; RecurrentPPO, TRPO or QRDQN of sb3-contrib; or a subclass.
        sample: Draw the actions (DQN: epsilon-greedily) from coadapt's seeded streams. Greedy
            agents who share a network and an observation all do the same.
        vec_normalize: The `VecNormalize` that it was trained under, or the path of its pickle,
            unless `model` still holds it.
        trust: Whether the files may run code. A zip file needs that only for classes of its own.
    """
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        if not path.is_file():
            raise UsageError(f"There is no file {path}.")
        archive = Archive(path.read_bytes(), str(path))
        network = SB3Network.of_archive(archive, trust, _scaling(vec_normalize, trust))
        algorithm = archive.algorithm
    elif isinstance(model, BaseAlgorithm):
        require_standard_predict(model)
        _require_plain_environment(model)
        vec_normalize = vec_normalize or model.get_vec_normalize_env()
        network = SB3Network.of_model(model, _scaling(vec_normalize, trust))
        archive, algorithm = Archive(network.archive, "The model"), type(model).__name__
    else:
        raise UsageError(
            f"from_sb3 takes a Stable-Baselines3 model or its zip file, not {model!r}."
        )
    if vec_normalize is None and _was_normalised(archive, network):
        raise UsageError(
            f"{archive.name} was trained under VecNormalize, whose statistics it does not hold. "
            "Pass them: coadapt.from_sb3(model, vec_normalize=env). coadapt.save_policy keeps both."
        )
    never_scaled = archive.fields.get("_last_obs") and not archive.fields.get("_last_original_obs")
    if network.scaling is not None and never_scaled:
        raise UsageError(
            f"{archive.name} was not trained under VecNormalize. Leave vec_normalize out."
        )
    label = getattr(network.module.observation_space, "coadapt_trained_on", None)
    trained_on = TrainedOn.from_json(json.loads(label)) if label else None
    return SB3Policy(algorithm=algorithm, sample=sample).of([network], trained_on)


class SB3Policy(Policy):
    """Each seat follows the Stable-Baselines3 network that was trained for it."""

    algorithm: Annotated[str, "The name of the models' class."] = "PPO"
    networks: Annotated[Networks, "Which seats share a network."] = "shared"
    trained_with: Annotated[Mapping[str, Any], "Settings that further training keeps."] = (
        FrozenDict()
    )
    sample: Annotated[Flag, "Draw each action, rather than take the best."] = True

    def of(self, members: Sequence[SB3Network], trained_on: TrainedOn | None) -> Self:
        self.members, self.trained_on = tuple(members), trained_on
        return self

    def __repr__(self) -> str:
        count, greedy = len(self.members), "" if self.sample else ", greedy"
        return f"{self.algorithm}({count} trained network{'s' * (count > 1)}{greedy})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo |= {id(member): member for member in self.members}  # they are only read
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def replace(self, /, **changes: Any) -> Self:
        if changes.keys() - {"sample"}:
            raise UsageError(f"A trained network's only parameter is sample, not {list(changes)}.")
        policy = type(self)(**self.parameters | changes).of(self.members, self.trained_on)
        policy.training_record = record_after(self, changes)
        return policy

    def saved_settings(self) -> dict[str, Any]:
        first = self.members[0]
        if repr(Archive(first.archive, repr(self)).network(first.trusted)) != repr(first.module):
            raise UsageError(
                f"{self!r} cannot be saved: its layers were changed after it was made, and SB3's "
                "file holds only their weights. Build them through policy_kwargs."
            )
        return super().saved_settings()

    def state_dict(self) -> State:
        state: State = {}
        for i, member in enumerate(self.members):
            state[f"network_{i}.zip"] = member.archive
            if member.scaling is not None:
                state[f"scaling_{i}"] = member.scaling
        return state

    @classmethod
    def restore(
        cls, settings: Mapping[str, Any], state: State, trained_on: TrainedOn | None, trust: bool
    ) -> Self:
        names = itertools.takewhile(
            state.__contains__, (f"network_{i}.zip" for i in itertools.count())
        )
        members = [
            SB3Network.of_archive(Archive(state[name], name), trust, state.get(f"scaling_{i}"))
            for i, name in enumerate(names)
        ]
        algorithm = Archive(state["network_0.zip"], "network_0.zip").algorithm
        return cls(**{"algorithm": algorithm, **settings}).of(members, trained_on)

    def trainer_settings(self) -> tuple[str, dict[str, Any]]:
        archive = Archive(self.members[0].archive, repr(self))
        kept = {"gamma": archive.fields["gamma"], "policy_kwargs": archive.policy_kwargs()}
        return self.algorithm, {**self.trained_with, **kept, "networks": self.networks}

    def incompatibility(self, seats: Seats) -> str | None:
        return super().incompatibility(seats) or self.members[0].mismatch(seats.game)

    def followed_by(self, seats: Seats) -> Any:
        """For each seat, its place in `members`."""
        known = self.trained_on
        return known.networks_for(seats, self.networks) if known else np.zeros(len(seats), int)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._streams, self._game, followed = streams, seats.game, self.followed_by(seats)
        self._followers = {i: as_slice(np.flatnonzero(followed == i)) for i in np.unique(followed)}
        self._memories = dict.fromkeys(self._followers)

    def act(self, observation: Observation) -> Actions:
        (n_worlds, n_seats), n_others = observation.shape, self._game.n_actions - 1
        chances = np.empty((n_worlds, n_seats, n_others))
        for i, positions in self._followers.items():
            rows = observation.take(positions).rows()
            own, self._memories[i] = self.members[i].probabilities(
                rows, self._memories[i], self.sample
            )
            chances[:, positions] = own[:, 1:].reshape(n_worlds, -1, n_others)
        uniforms = self._streams.uniform(n_seats)
        return sample_actions(chances.reshape(-1, n_others), uniforms, self._game)

    def cost_estimate(self, seats: Seats) -> Cost:
        return Cost(1000 * len(seats), 200 * len(seats))


def _require_plain_environment(model: Any) -> None:
    layers = layers_of(model.get_env())
    if sum(layer.norm_obs for layer in layers if isinstance(layer, VecNormalize)) > 1:
        raise UsageError("The model was trained behind two VecNormalize, and only one is applied.")
    if "session" in getattr(layers[-1], "__dict__", ()):  # or it is in another process
        views_through(layers[0], may_scale=False)


def _scaling(scaler: Any, trust: bool) -> Floats | None:
    if isinstance(scaler, str | os.PathLike):
        if not trust:
            raise UsageError(
                f"{scaler} is a pickle, and loading it runs code. If you trust it, pass "
                "trust=True, or --trust on the command line."
            )
        scaler = pickle.loads(Path(scaler).expanduser().read_bytes())
    if scaler is not None and not isinstance(scaler, VecNormalize):
        raise UsageError(f"vec_normalize must be a VecNormalize or its file, not {scaler!r}.")
    if scaler is None or not scaler.norm_obs:
        return None
    moments: Any = scaler.obs_rms
    sd = np.sqrt(moments.var + scaler.epsilon)
    return np.stack(np.broadcast_arrays(moments.mean, sd, scaler.clip_obs))


def _was_normalised(archive: Archive, network: SB3Network) -> bool:
    """A model keeps some observations as given and the last as it saw them. A Q-learner always
    does, and the others only under `VecNormalize`, which may have scaled just the rewards."""
    given, seen = archive.observations("_last_original_obs"), archive.observations("_last_obs")
    if given is None:
        return False
    if network.epsilon is not None:
        return seen is not None and _within_bounds(given, network) > _within_bounds(seen, network)
    # Scaling centres a field on 0, so it would push some of this many below their bound.
    can_tell = (network.module.observation_space.low >= 0).sum() >= 10
    return seen is None or not (can_tell and _within_bounds(seen, network))


def _within_bounds(observations: Features, network: SB3Network) -> bool:
    space = network.module.observation_space
    rows = observations.reshape(-1, *space.shape)
    return bool(((space.low <= rows) & (rows <= space.high)).all())
