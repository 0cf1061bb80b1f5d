"""What the ids in PettingZoo's and Gymnasium's registries make."""

import inspect
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import RenderCollection

from coadapt.adapters.gymnasium_env import to_gymnasium, to_gymnasium_vector
from coadapt.adapters.pettingzoo_env import to_pettingzoo
from coadapt.adapters.session import metadata
from coadapt.core.errors import UsageError
from coadapt.core.names import find
from coadapt.core.world import World
from coadapt.policies.catalogue import POLICIES
from coadapt.registry import find_world


def make_parallel(render_mode: str | None = None, **keywords: Any) -> Any:
    return to_pettingzoo(_world(None, **keywords), render_mode=render_mode)


def make_aec(render_mode: str | None = None, **keywords: Any) -> Any:
    return to_pettingzoo(_world(None, **keywords), "aec", render_mode=render_mode)


def make_gymnasium(render_mode: str | None = None, **keywords: Any) -> Any:
    # `gymnasium.make` keeps max_episode_steps for a wrapper, which can only shorten an episode.
    # It tells the environment nothing, so a longer limit is read from the call itself.
    frame = inspect.currentframe()
    if frame and frame.f_back and frame.f_back.f_code is gymnasium.make.__code__:
        call = frame.f_back.f_locals
        keywords["max_episode_steps"] = (
            call["max_episode_steps"] or call["env_spec"].max_episode_steps
        )
    return to_gymnasium(_one_seat(**keywords), render_mode=render_mode)


vars(make_gymnasium)["metadata"] = metadata()  # from which Gymnasium adds "rgb_array_list"


def make_gymnasium_vector(
    num_envs: int = 1,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **keywords: Any,
) -> Any:
    world = _one_seat(**keywords)
    if render_mode and render_mode.endswith("_list"):  # Gymnasium collects frames only one by one

        def make() -> Any:
            return RenderCollection(to_gymnasium(world, render_mode=render_mode[: -len("_list")]))

        return SyncVectorEnv([make] * num_envs, autoreset_mode=autoreset_mode)
    return to_gymnasium_vector(
        world, num_envs, render_mode=render_mode, autoreset_mode=autoreset_mode
    )


def _world(steps: int | None, /, world_id: Sequence[Any], **parameters: Any) -> World:
    name, version = world_id
    if parameters.setdefault("version", version) != version:
        raise UsageError(f"This id is version {version} of {name}. For another, change the id.")
    return find_world(name).make(parameters, steps)


def _one_seat(
    world_id: Sequence[Any],
    role: str | None = None,
    background: Any = None,
    max_episode_steps: int | None = None,
    **parameters: Any,
) -> World:
    limit = max(max_episode_steps or 0, 0)  # Gymnasium writes -1 for none
    if (world := _world(limit, world_id, **parameters)).max_cycles < limit:
        raise UsageError(
            f"max_cycles would end an episode before max_episode_steps, after {world.max_cycles} "
            "steps. Give one, or a larger max_cycles."
        )
    if isinstance(background, str):
        background = find("policy", background, POLICIES)()
    return find_world(world_id[0]).seated(world, background, 1, role)
