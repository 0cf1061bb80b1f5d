"""`train`: worlds and a trainer in, a policy and its learning curve out."""

import contextlib
import copy
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from coadapt.core.actions import checked_actions
from coadapt.core.alternatives import checked_worlds
from coadapt.core.errors import UsageError
from coadapt.core.frozen import copied, read_only
from coadapt.core.global_generators import (
    generator_states,
    load_generator_states,
    seeded_generators,
)
from coadapt.core.ignored_payoffs import warn_of_ignored_payoffs
from coadapt.core.parameters import Steps, WorldCount, checked
from coadapt.core.policy import Policy, require_policy
from coadapt.core.progress import Progress
from coadapt.core.state import Arrays, flatten, unflatten
from coadapt.core.streams import checked_seed, spawn_seeds
from coadapt.core.team import assign, guarded
from coadapt.core.trained_on import Networks
from coadapt.core.world import World
from coadapt.jobs.identity import Identity, identity_of
from coadapt.training.algorithms import resolve_trainer
from coadapt.training.checkpoints import Checkpoint, TrainingFolder
from coadapt.training.log import TrainingLog
from coadapt.training.recorder import Recorder, first_record
from coadapt.training.signals import deferred_signals
from coadapt.training.trainer import Losses, Setup, Transition
from coadapt.training.worlds import TrainingWorlds

if TYPE_CHECKING:
    import pandas as pd

CHECKPOINT_SECONDS = 20


class Training(NamedTuple):
    """The result of `train`."""

    policy: Policy
    curve: "pd.DataFrame"
    """A row for each round: the agent-`steps` so far, the `mean_reward` and the world's records,
    as means over the replicates. Past 20,000 rounds, a row is the mean of several."""
    interrupted: bool
    """Whether Ctrl-C or the callback ended it early."""


class Status(NamedTuple):
    """What a callback is told after each round."""

    steps: int
    progress: float
    """The share of the budget that is spent."""
    truncated: bool
    """Whether this round ended an episode."""
    mean_reward: float
    losses: Losses
    """Of this round's update; empty if there was none."""
    policy: Callable[[], Policy]
    """Call it for what has been learned so far."""


Callback = Callable[[Status], bool | None]


def train(
    world: World | Sequence[World],
    algorithm: Any = None,
    *,
    steps: float | None = None,
    networks: Networks | None = None,
    n_worlds: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    start_from: Policy | str | Path | None = None,
    out: str | Path | None = None,
    callback: Callback | None = None,
    progress: Progress | None = None,
) -> Training:
    """Train the open seats of `world`. Ctrl-C stops early and still returns what was learned.

    Args:
        world: Or a list of worlds with the same observation fields and actions.
        algorithm: "IPPO", the default, "MAPPO" or "PQN" (the `torch` extra); "PPO", "A2C" or "DQN"
            (the `sb3` extra); a `Trainer`; a policy that learns, such as `TabularQ()`; a trained
            policy, to train it further; or the name, `file.py:Class` or path of any of these.
        steps: The budget in agent-steps, summed over all seats and worlds. By default the
            algorithm's own, as is `n_worlds`.
        networks: One network `"shared"` by all seats (the default), one for each `"role"`, or one
            for each `"agent"`.
        n_worlds: Replicates that are played at once.
        settings: The algorithm's parameters.
        start_from: A trained policy or its path, whose weights or tables are the starting point.
            The default algorithm is then the one that trained it.
        out: A folder for the policy, logs and checkpoints. The same call resumes from it.
        callback: Called with a `Status` after each round. It stops the training by returning False.
        progress: Called with the agent-steps just taken.
    """
    run = TrainingRun(
        world,
        algorithm,
        steps=steps,
        networks=networks,
        n_worlds=n_worlds,
        seed=seed,
        settings=settings,
        start_from=start_from,
    )
    for one in run.worlds:
        warn_of_ignored_payoffs(one, [])
    if out is None:
        return run.play(callback=callback, progress=progress)
    with TrainingFolder(out, run.identity) as folder:
        return run.play_in(folder, callback, progress)


class TrainingRun:
    """One training: checked when it is made, and then played once."""

    def __init__(
        self,
        world: World | Sequence[World],
        algorithm: Any,
        *,
        steps: float | None = None,
        networks: Any = None,
        n_worlds: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        start_from: Policy | str | Path | None = None,
    ) -> None:
        self.worlds, self.seed = checked_worlds(world), checked_seed(seed)
        settings = dict(settings or {})
        if networks is not None and settings.setdefault("networks", networks) != networks:
            raise UsageError("networks is given twice, once among the settings.")
        self.recipe, self.start_from = resolve_trainer(algorithm, settings, start_from)

        largest = max(self.worlds, key=lambda world: len(world.seats))
        usual, n_seats = self.recipe.budget(largest.seats, largest.max_cycles), len(largest.seats)
        budget: int | None = checked("steps", steps, Steps | None)
        if n_worlds is None:  # a small budget is spent on rounds rather than replicates
            n_worlds = (
                min(usual.n_worlds, max(budget // n_seats // 500, 1)) if budget else usual.n_worlds
            )
        self.n_worlds: int = checked("n_worlds", n_worlds, WorldCount)
        if self.recipe.one_world and self.n_worlds != 1:
            raise UsageError(
                f"{self.recipe!r} learns in one world at a time, so n_worlds must be 1."
            )
        # By default, every world of a long list gets an episode.
        turns = -(-len(self.worlds) // self.n_worlds)
        rounds = max(usual.rounds, turns * largest.max_cycles if turns > 1 else 0)
        self.steps: int = budget or rounds * self.n_worlds * n_seats
        # Made from the live objects and sent with them, so it is the same wherever this runs.
        self.record = first_record(self._definition)

    @cached_property
    def identity(self) -> Identity:
        """All that decides the result, the user's code included."""
        return identity_of(self._definition)

    @property
    def _definition(self) -> dict[str, Any]:
        return {
            "worlds": self.worlds,
            "algorithm": self.recipe,
            "start_from": self.start_from,
            "steps": self.steps,
            "n_worlds": self.n_worlds,
            "seed": self.seed,
        }

    def play_in(
        self,
        folder: TrainingFolder,
        callback: Callback | None = None,
        progress: Progress | None = None,
    ) -> Training:
        """`play`, from the folder's checkpoint and with new ones saved there."""
        if not folder.is_finished:
            return self.play(folder.read_checkpoint(), folder.save, callback, progress)
        if arrays := folder.read_checkpoint():
            return self.play(arrays, None, None, progress)
        if progress:
            progress(self.steps)
        return Training(*folder.read_result(self.recipe), interrupted=False)

    def play(
        self,
        resume: Arrays | None = None,
        save: Callable[[Checkpoint], None] | None = None,
        callback: Callback | None = None,
        progress: Progress | None = None,
    ) -> Training:
        with deferred_signals() as stop, contextlib.ExitStack() as cleanup:
            self._start(cleanup, resume, replayable=save is not None)
            if resume and progress:
                progress(self._steps_done)
            if save and not resume:  # a policy that cannot be saved, or a full disk, fails now
                save(self._checkpoint())
            saved_at, interrupted = time.monotonic(), False
            while self._steps_done < self.steps and not interrupted:
                if save and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    save(self._checkpoint())
                    saved_at = time.monotonic()
                status = self._play_round()
                try:
                    if progress:
                        progress(self._steps_per_round)
                    interrupted = callback is not None and guarded(callback, status) in (False,)
                except KeyboardInterrupt:
                    interrupted = True
                interrupted |= stop.signal_number is not None
            if save:
                save(self._checkpoint())
            return Training(self._policy(), self._log.curve(), self._steps_done < self.steps)

    def first_policy(self) -> Policy:
        """Before any round. This raises whatever the trainer would refuse at the start."""
        with contextlib.ExitStack() as cleanup:
            (trial := copy.copy(self))._start(cleanup, None, replayable=False)
            return trial._policy()

    def _start(
        self, cleanup: contextlib.ExitStack, resume: Arrays | None, replayable: bool
    ) -> None:
        self._batch = batch = TrainingWorlds(self.worlds, self.n_worlds, self.seed, replayable)
        if self.steps <= (needed := batch.steps_before_last_world()):
            raise UsageError(
                f"The worlds take turns by episode, and {self.steps:,} steps end before the last "
                f"one's turn. Raise steps above {needed:,}, raise n_worlds, or lower max_cycles."
            )
        self._recorder = Recorder(self._definition, self.record)
        if self.record.code:
            cleanup.enter_context(seeded_generators(self.seed))
        self._trainer = trainer = copied(self.recipe)
        self._log, self._steps_done = TrainingLog(self.worlds), 0
        seats_by_world = tuple(world.seats for world in self.worlds)
        layouts = tuple(world.state_layout for world in self.worlds)
        (seed,) = spawn_seeds(self.seed, "trainer", 1)
        live = batch.state, batch.games
        self._setup = Setup(
            seats_by_world, self.n_worlds, self.steps, seed, layouts, *live, self.start_from
        )
        state = unflatten(resume) if resume else None
        episode = batch.begin(state["worlds"]["episode"] if state else 0)

        cleanup.callback(trainer.close)
        _call(trainer.start, self._setup)
        if self.start_from is not None:
            for seats in seats_by_world:
                assign(self.start_from, seats)
            _call(trainer.warm_start, self.start_from)
        self._begin(*episode)
        if state:
            batch.replay(state["worlds"])
            _call(trainer.load_state_dict, state["trainer"])
            self._streams.load_state_dict(state["streams"])
            self._log.load_state_dict(state["log"])
            self._steps_done = state["steps"]
            if generators := state.get("global generators"):
                load_generator_states(generators)

    def _begin(self, seats: Any, streams: Any) -> None:
        self._seats, self._streams = seats, streams
        self._steps_per_round = self.n_worlds * len(seats)
        self._log.begin(seats)
        _call(self._trainer.reset, seats, streams)

    def _play_round(self) -> Status:
        trainer, batch = self._trainer, self._batch
        if batch.is_over:
            self._begin(*batch.begin(batch.episode + 1))
        before = batch.observation
        actions = read_only(checked_actions(_call(trainer.act, before), self.n_worlds, self._seats))
        step = batch.step(actions)
        self._steps_done += self._steps_per_round
        progress = min(self._steps_done / self.steps, 1.0)
        transition = Transition(
            before,
            actions,
            step.rewards,
            step.observation,
            batch.is_over,
            progress,
            batch.reward_scales,
        )
        losses = _call(trainer.update, transition) or {}
        if not isinstance(losses, Mapping):
            raise UsageError(f"{trainer!r} must return a dict of figures from update, or nothing.")
        mean_reward = self._log.add(self._steps_done, step, losses)
        return Status(self._steps_done, progress, batch.is_over, mean_reward, losses, self._policy)

    def _policy(self) -> Policy:
        policy: Policy = _call(self._trainer.policy)
        require_policy(policy)
        policy.trained_on = policy.trained_on or self._setup.trained_on
        policy.training_record = self._recorder.after(self._steps_done)
        return policy

    def _checkpoint(self) -> Checkpoint:
        parts = {
            "trainer": _call(self._trainer.state_dict),
            "worlds": self._batch.state_dict(),
            "streams": self._streams.state_dict(),
            "log": self._log.state_dict(),
            "global generators": generator_states() if self.record.code else {},
        }
        if not parts["trainer"]:
            raise UsageError(
                f"{self._policy()!r} needs a state_dict, or a checkpoint would be empty."
            )
        arrays, log = flatten(parts | {"steps": self._steps_done}), self._log
        finished = self._steps_done >= self.steps
        return Checkpoint(arrays, self._policy(), log.curve(), log.losses(), finished)


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    """A trainer's method, outside any `no_grad` or `autocast` that `train` was called in."""
    torch = sys.modules.get("torch")
    if not torch or (torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")):
        return guarded(method, *arguments)
    with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        return guarded(method, *arguments)
