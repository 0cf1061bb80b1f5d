"""What every adapter needs around a world: spaces, seeding, the horizon and rendering."""

import functools
import inspect
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coadapt.adapters import rendering
from coadapt.core.actions import checked_actions
from coadapt.core.alternatives import Alternatives, Worlds, as_one_world, checked_worlds
from coadapt.core.arrays import Actions, Features, Floats, require_shape
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.joined import JoinedEpisode
from coadapt.core.names import unknown
from coadapt.core.observation import Observation
from coadapt.core.parameters import Rounds, WorldCount, checked
from coadapt.core.simulation import mixes_replicates
from coadapt.core.spaces import observation_space
from coadapt.core.streams import Streams, checked_seed, fresh_seed
from coadapt.core.world import Episode, Step, World

RENDER_MODES = ("human", "rgb_array", "ansi")
RENDER_FPS = 10

Seeds = int | Sequence[int | None] | None
Frame = NDArray[np.uint8] | str | None


def metadata(**more: Any) -> dict[str, Any]:
    return {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS, **more}


class Session:
    """Episode after episode of `n_worlds` replicates. Seed s gives them the seeds s, s + 1, ..."""

    def __init__(self, world: Worlds, n_worlds: int = 1, render_mode: str | None = None) -> None:
        worlds, world = checked_worlds(world), as_one_world(world)
        self.world, self.render_mode = world, _checked_mode(render_mode)
        self.n_worlds: int = checked("n_worlds", n_worlds, WorldCount)
        seats = world.seats
        flat_bytes = len(seats) * (4 * seats.game.layout.size + 500)
        require_memory(
            self.n_worlds * (world.cost_estimate.n_bytes + flat_bytes),
            f"{self.n_worlds:,} worlds (n_worlds) of {len(seats):,} agents with flat observations",
        )
        self._apart = any(mixes_replicates(one, self.n_worlds) for one in worlds)
        self.n_rows = self.n_worlds * len(seats)
        self.max_cycles = world.max_cycles
        self.observation_space = observation_space(seats.game)
        self.action_space: spaces.Discrete[np.int64] = spaces.Discrete(seats.game.n_actions)
        self.round = 0
        self.is_over = False
        self._record_names = list(world.records)
        self._secret = [i for i, record in enumerate(world.records.values()) if record.secret]
        self._fixed = set(getattr(world.announced, "parameters", ())) | {"background", "role"}
        self._streams: Streams | None = None
        self._episode: Episode | None = None
        self._history: deque[Floats] = deque(maxlen=rendering.ROUNDS_IN_CHART)
        self._window = rendering.Window(RENDER_FPS)

    def require_started(self) -> Episode:
        if self._episode is None:
            raise UsageError("The environment has not started: call reset() first.")
        return self._episode

    def refuse_parameters(self, names: Iterable[str]) -> None:
        """For ways of setting a parameter that would otherwise do nothing."""
        if fixed := self._fixed.intersection(names):
            raise UsageError(f"{min(fixed)} is fixed when the environment is made. Make a new one.")

    def reset(self, seed: Seeds = None, options: Mapping[str, Any] | None = None) -> Observation:
        self.refuse_parameters(options or ())
        if seed is None and self._streams is not None:
            streams = self._streams.next_episode()
        else:
            streams = Streams(self._seeds(seed))
        self._episode, self._streams = self._start(streams), streams
        self.round, self.is_over = 0, False
        self._history.clear()
        if self.render_mode == "human":
            self.render()
        return self._episode.observation

    def _start(self, streams: Streams) -> Episode:
        if not self._apart:
            return self.world.start(streams)
        sizes = len(self._record_names), self.world.state_layout.size
        return JoinedEpisode([self.world] * self.n_worlds, streams, *sizes, apart=True)

    def _seeds(self, given: Any) -> Sequence[int]:
        def seed_or_fresh(seed: Any) -> int:
            return fresh_seed() if seed is None else checked_seed(seed)

        if np.ndim(given) == 0:
            first = seed_or_fresh(given)
            return range(first, first + self.n_worlds)
        if len(given) != self.n_worlds:
            raise UsageError(f"Give one seed, or one for each of the {self.n_worlds} worlds.")
        return list(map(seed_or_fresh, given))

    def world_in_play(self, replicate: int = 0) -> World:
        """In a list of worlds, the rules and the background differ from episode to episode."""
        if isinstance(self.world, Alternatives) and self._streams:
            return self.world.worlds_of(self._streams)[replicate]
        return self.world

    def require_running(self) -> None:
        self.require_started()
        if self.is_over:
            raise UsageError(f"The episode ended after {self.round} rounds: call reset() first.")

    def step(self, actions: Actions) -> Step:
        """Play a round of a running episode, with checked actions. Secret records are 0 until
        the last."""
        step = self.require_started().step(actions)
        if self.round == 0:
            require_shape("records", step.records.shape[1:], (len(self._record_names),))
        self.round, self.last_actions = self.round + 1, actions
        self.is_over = self.round >= self.max_cycles
        self._history.append(step.records)
        if self.render_mode == "human":
            self.render()
        if self._secret and not self.is_over:
            step = step._replace(records=step.records.copy())
            step.records[:, self._secret] = 0
        return step

    def step_rows(self, actions: Any) -> Step:
        """Play a round from unchecked actions, one for each seat: (W * n,) or (W * n, 1)."""
        self.require_running()
        rows = np.asarray(actions)
        rows = rows[:, 0] if rows.shape == (self.n_rows, 1) else rows
        require_shape("actions", rows.shape, (self.n_rows,))
        by_world = rows.reshape(self.n_worlds, -1)
        return self.step(checked_actions(by_world, self.n_worlds, self.world.seats))

    def state(self) -> Features:
        return np.array(self.require_started().state())

    def figures(self, step: Step | None, world: int = 0) -> dict[str, float]:
        """One world's records by name, for an info dict; zeros before the first round."""
        if step is None:
            return dict.fromkeys(self._record_names, 0.0)
        return dict(zip(self._record_names, step.records[world].tolist(), strict=True))

    def scene(self, world: int = 0) -> rendering.Scene:
        history = np.array([records[world] for records in self._history])
        shape = (len(self._history), len(self._record_names))
        everyone = self.require_started().everyone()
        last = everyone and everyone[0][world]
        return rendering.Scene(self.world_in_play(world), last, history.reshape(shape), self.round)

    def render(self, world: int = 0) -> Frame:
        if self.render_mode is None:
            raise UsageError(f"To render, make the environment with a render_mode: {RENDER_MODES}.")
        if self.render_mode == "human":
            self._window.show(self.scene(world))
            return None
        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_pixels
        return draw(self.scene(world))

    def close(self) -> None:
        self._window.close()


def _checked_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, *RENDER_MODES):
        raise unknown("render_mode", render_mode, RENDER_MODES)
    return render_mode


@functools.cache
def _attributes_of(classes: tuple[type, ...]) -> set[str]:
    """Of an adapter's own API, such as `rewards`. A parameter of the world may share a name."""
    return {
        "max_cycles",
        *(name for cls in classes for name in inspect.get_annotations(cls)),
    }


class SessionView:
    """The attributes that every adapter shows of its session."""

    session: Session

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dict__ and name not in _attributes_of(self.__class__.__mro__):
            self.session.refuse_parameters([name])
        object.__setattr__(self, name, value)

    @property
    def world(self) -> World:
        return self.session.world

    @property
    def max_cycles(self) -> int:
        """Rounds until truncation. It may be assigned."""
        return self.session.max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int) -> None:
        self.session.max_cycles = checked("max_cycles", rounds, Rounds)

    @property
    def render_mode(self) -> str | None:
        return self.session.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.session.render_mode = _checked_mode(mode)

    def close(self, **kwargs: Any) -> None:
        self.session.close()
