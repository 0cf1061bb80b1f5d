"""What an environment's wrappers did to a network's observations and actions.

A copy of them is played to see. They must show a world as it is, but for a known scaling.
"""

import contextlib
import copy
import re
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel

from coadapt.core.arrays import Features, Floats
from coadapt.core.errors import UsageError

_ROUNDS = 200
# Where Gymnasium, PettingZoo, SB3, SuperSuit and skrl keep what they wrap.
_INNER = ("env", "envs", "aec_env", "venv", "par_env", "vec_envs", "_env")
# These change nothing that matters here, and a copy of them would write files or draw frames.
_LEFT_OUT = re.compile("(Vec)?Monitor|RecordVideo|VecVideoRecorder|HumanRendering|RenderCollection")


class View(NamedTuple):
    session: Any
    scaling: Floats | None = None
    """The mean and SD of each field, and the bounds that it is then clipped to: (4, fields)."""


def scaled(rows: Features, scaling: Floats | None) -> Features:
    if scaling is None:
        return rows
    mean, sd, low, high = scaling
    return np.asarray(np.clip((rows - mean) / sd, low, high), np.float32)


def layers_of(env: Any) -> list[Any]:
    """`env`, and what it wraps down to its first sub-environment."""
    return [env, *(layer for part in _parts(env)[:1] for layer in layers_of(part))]


def views_through(env: Any, *, may_scale: bool) -> list[View]:
    """How `env` shows each of its sub-environments. The user's own is never stepped.

    Gymnasium's scaling is allowed if `may_scale`. If not, `from_sb3` sees to `VecNormalize`.
    """
    layers: list[tuple[Any, list[View]]] = []
    twin, views = _copied(env, layers, may_scale)
    if len(layers) > 1 and not _shows(twin, views):
        culprit = next((layer for layer, seen in layers if not _shows(layer, seen)), twin)
        raise UsageError(
            f"The network was trained behind {type(culprit).__name__}, and so saw other "
            "observations or gave other actions than a world does. Write a coadapt.Policy that "
            "does the same."
        )
    return views


def _parts(env: Any) -> list[Any]:
    own: dict[str, Any] = getattr(env, "__dict__", {})
    inner = next((own[name] for name in _INNER if name in own), ())
    return list(inner) if isinstance(inner, list | tuple) else [inner]


def _copied(env: Any, layers: list[Any], may_scale: bool) -> tuple[Any, list[View]]:
    """A copy of `env`, and what it should show. `layers` gains each layer's, from the inside."""
    cls = type(env)
    if isinstance(env, gymnasium.vector.AsyncVectorEnv):
        return _copied(_brought_home(env), layers, may_scale)
    if not (parts := _parts(env)) and "session" not in getattr(env, "__dict__", ()):
        raise UsageError(
            "env must be a world in Gymnasium's or PettingZoo's form, in this process, and not a "
            f"{cls.__name__}. Pass one that to_gymnasium or to_pettingzoo made, with its wrappers."
        )
    copies = [_copied(part, layers, may_scale) for part in parts]
    is_applied = not may_scale and "VecNormalize" in (base.__name__ for base in cls.__mro__)
    only_makes_tensors = cls.__module__.startswith("skrl.")
    if _LEFT_OUT.fullmatch(cls.__name__) or is_applied or only_makes_tensors:
        return copies[0]

    twin = object.__new__(cls)
    shared = map(vars(env).get, ("class_attributes", "env_fns"))  # these cannot always be copied
    memo = {id(env): twin} | {id(value): value for value in shared}
    memo |= {id(part): copied for part, (copied, _) in zip(parts, copies, strict=True)}
    try:
        vars(twin).update(copy.deepcopy(vars(env), memo))
    except (TypeError, RuntimeError) as error:
        raise _unplayable(env, error) from error
    views = [view for _, seen in copies for view in seen] or [View(twin.session)]
    if may_scale:
        views = [view._replace(scaling=_scaling_after(twin, view)) for view in views]
    layers.append((twin, views))
    return twin, views


def _brought_home(env: Any) -> Any:
    """Sub-environments like those in `env`'s processes, with their statistics."""
    here = gymnasium.vector.SyncVectorEnv(env.env_fns, autoreset_mode=env.autoreset_mode)
    if all(part.has_wrapper_attr("obs_rms") for part in here.envs) and not env.closed:
        here.set_attr("obs_rms", env.get_attr("obs_rms"))
    elif any(part.has_wrapper_attr("obs_rms") for part in here.envs):
        raise UsageError("An AsyncVectorEnv must be open, and normalise all its parts or none.")
    return here


def _scaling_after(wrapper: Any, view: View) -> Floats | None:
    """A proposal, which `_shows` then puts to the test."""
    (size,) = view.session.observation_space.shape
    plain = np.array([[0], [1], [-np.inf], [np.inf]], np.float32).repeat(size, 1)
    mean, sd, *bounds = plain if view.scaling is None else view.scaling
    if isinstance(wrapper, wrappers.NormalizeObservation | wrappers.vector.NormalizeObservation):
        wrapper.update_running_mean = False
        if not wrapper.obs_rms.mean.any() and (wrapper.obs_rms.var == 1).all():
            raise UsageError("This NormalizeObservation has seen nothing. Pass the trained one.")
        mean, sd = wrapper.obs_rms.mean, np.sqrt(wrapper.obs_rms.var + wrapper.epsilon)
        if mean.shape == (size,):
            return np.stack([mean, sd, *((bounds - mean) / sd)])
    if isinstance(wrapper, wrappers.TransformObservation | wrappers.vector.TransformObservation):
        shape = wrapper.env.observation_space.shape
        # Clipping shows its bounds at infinity, and leaves all between them as it is.
        ladder = np.array([-np.inf, *np.sinh(np.linspace(-12, 12, 200)), np.inf], np.float32)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            given = [np.reshape(wrapper.func(np.full(shape, x)), (-1, size))[0] for x in ladder]
            if np.array_equal(given, np.clip(ladder[:, None], given[0], given[-1])):
                return np.stack([mean, sd, *np.clip(bounds, given[0], given[-1])])
    return view.scaling


def _shows(env: Any, views: list[View]) -> bool:
    rng, is_over = np.random.default_rng(0), True
    for session, _ in views:
        session.render_mode = None
    for _ in range(_ROUNDS):
        if is_over:
            seen = _step(env, None)[0]
        rows = [scaled(s.require_started().observation.rows(), scaling) for s, scaling in views]
        if not np.array_equal(seen, np.concatenate(rows)):
            return False
        # Lopsided chances take the fields to their extremes.
        chances = rng.dirichlet([0.3] * session.action_space.n)
        actions = rng.choice(len(chances), len(seen), p=chances)
        rounds, (seen, is_over) = [s.round + 1 for s, _ in views], _step(env, actions.copy())
        if not is_over and rounds != [s.round for s, _ in views]:  # it skips rounds
            return False
        if not np.array_equal(actions, np.concatenate([s.last_actions.ravel() for s, _ in views])):
            return False
    return True


def _step(env: Any, actions: Any) -> tuple[Any, bool]:
    """A row for each seat, and whether an episode has ended. With no actions it resets."""
    player = aec_to_parallel(env) if isinstance(env, AECEnv) else env
    try:
        if actions is None:
            seen, ends = first[0] if isinstance(first := player.reset(), tuple) else first, []
        elif isinstance(player, ParallelEnv):
            seen, *_ = player.step(dict(zip(env.possible_agents, actions, strict=True)))
            ends = [not player.agents]
        else:
            seen, _, *ends, _ = env.step(actions[0] if isinstance(env, gymnasium.Env) else actions)
        if isinstance(player, ParallelEnv):
            seen = [seen[agent] for agent in env.possible_agents]
    except Exception as error:
        raise _unplayable(env, error) from error
    return [seen] if isinstance(env, gymnasium.Env) else seen, bool(np.any(ends))


def _unplayable(env: Any, error: Exception) -> UsageError:
    return UsageError(
        f"The network was trained behind {type(env).__name__}, and a copy of that could not be "
        f"played to see what it does: {error!r}. If it changes no observation or action, leave "
        "it out."
    )
