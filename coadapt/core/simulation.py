"""The one loop that runs any policy in any world, and `simulate`, which runs it for many seeds."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

import numpy as np

from coadapt.core.arrays import Actions, Floats, even_slices
from coadapt.core.compiled import allow_threads, available_threads
from coadapt.core.cost import Cost, require_memory
from coadapt.core.errors import UsageError
from coadapt.core.global_generators import SIMULATION_THREADS
from coadapt.core.ignored_payoffs import warn_of_ignored_payoffs
from coadapt.core.independence import Keep, play_independently, users_policies
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, checked
from coadapt.core.per_agent import PerAgent
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress
from coadapt.core.results import AgentResults, Results
from coadapt.core.streams import Streams, checked_seeds
from coadapt.core.team import Group, Policies, Team, assign, total_cost
from coadapt.core.world import Episode, Step, World, require_world

if TYPE_CHECKING:
    import xarray as xr

_BATCH_BYTES = 8 * 2**20  # a batch stays within the processor's last cache
_MAX_BATCH = 512
_MIN_NANOSECONDS = 25_000  # with less compiled work in a batch's round, threads queue for the GIL


def begin(world: World, policy: Policies, streams: Streams) -> tuple[Episode, Team]:
    """An episode for each seed, and fresh copies of the policy in its open seats."""
    return world.start(streams), Team(assign(policy, world.seats), world.seats, streams)


def play(episode: Episode, team: Team, rounds: int) -> Iterator[tuple[Actions, Step]]:
    """Play round after round, yielding the team's actions and their outcome."""
    for _ in range(rounds):
        before = episode.observation
        actions = team.act(before)
        step = episode.step(actions)
        team.update(before, actions, step.rewards, step.observation)
        yield actions, step


def simulate(
    world: World,
    policy: Policies,
    seeds: Iterable[int] = (0,),
    *,
    per_agent: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "xr.Dataset":
    """Run one episode for each seed. A seed's run does not depend on the others or on `threads`.

    Args:
        policy: Plays every open seat; or a dict with a policy for each role or agent. It is
            copied, so the object that you pass stays as it is.
        per_agent: Also keep each open seat's `action` and `reward`, over "agent" too.
            And over "participant", which counts the background too: the `effective_action`, the
            `payoff`, and the world's traits, such as `productivity`.
        threads: The most cores to use. By default, all.
        progress: Called from worker threads with the number of runs, often a fraction, just done.

    Returns:
        The world's records and the seats' `mean_reward` over ("seed", "round"), and for each
        `*_reward` its sum `*_return` over ("seed",).
    """
    require_world(world)
    groups, seeds = assign(policy, world.seats), checked_seeds(seeds)
    warn_of_ignored_payoffs(world, groups)
    results, agents = Results(world, seeds), AgentResults(world, seeds) if per_agent else None

    def keep(batch: slice, round_: int, actions: Actions, step: Step, episode: Episode) -> None:
        results.keep(batch, round_, step)
        if agents:
            agents.keep(batch, round_, actions, episode)

    reason = _run_seeds(world, lambda batch: groups, seeds, keep, threads, progress)
    runs = results.dataset(groups[0].policy if isinstance(policy, type) else policy)
    runs.attrs |= {"played_alone": reason} if reason else {}
    return agents.added_to(runs) if agents else runs


def seat_returns(
    world: World,
    groups: Sequence[Group] | Callable[[slice], Sequence[Group]],
    seeds: Sequence[int],
    progress: Progress | None = None,
) -> Floats:
    """Each open seat's return: (seeds, n). `groups` may depend on the slice of `seeds`."""
    require_memory(8 * len(seeds) * len(world.seats), f"The returns of {len(seeds):,} episodes")
    returns = np.zeros((len(seeds), len(world.seats)))

    def keep(batch: slice, round_: int, actions: Actions, step: Step, episode: Episode) -> None:
        returns[batch] = returns[batch] + step.rewards if round_ else step.rewards

    groups_for = groups if callable(groups) else lambda batch: groups
    _run_seeds(world, groups_for, seeds, keep, None, progress)
    if not np.isfinite(returns).all():
        raise UsageError(f"{world!r} gave a reward of NaN or infinity.")
    return returns


def mixes_replicates(world: World, n_worlds: int) -> bool:
    """Whether a background of the user's would play differently in a batch than alone. For
    adapters and trainings, which cannot play their episodes again."""
    if n_worlds == 1 or all(isinstance(one, PerAgent) for one in users_policies(world)):
        return False
    groups = [Group(_Idle(), world.seats)]
    return bool(_run_seeds(world, lambda batch: groups, range(3), lambda *outcome: None, 1, None))


class _Idle(Policy):
    def act(self, observation: Observation) -> Actions:
        return np.zeros(observation.shape, np.int64)


def _run_seeds(
    world: World,
    groups_for: Callable[[slice], Sequence[Group]],
    seeds: Sequence[int],
    keep: Keep,
    threads: int | None,
    progress: Progress | None,
) -> str | None:
    """Returns why the seeds had to be played one by one, if they had."""
    threads = available_threads() if threads is None else checked("threads", threads, Count)
    cost = total_cost(world.cost_estimate, groups_for(slice(0, 1)))
    batches, workers = _plan(len(seeds), cost, threads)
    n_rounds, unreported = world.max_cycles, float(len(seeds))

    def keep_and_report(batch: slice, *outcome: Any) -> None:
        nonlocal unreported
        keep(batch, *outcome)
        if progress and unreported > 1e-9:  # seeds that are played again count once
            unreported -= (amount := (batch.stop - batch.start) / n_rounds)
            progress(amount)

    def play_batches(batches: Sequence[slice], keep: Keep) -> None:
        stop, n_workers = threading.Event(), min(workers, len(batches))

        def run(batch: slice) -> None:
            allow_threads(max(1, threads // n_workers))
            streams = Streams(seeds[batch])
            episode, team = world.start(streams), Team(groups_for(batch), world.seats, streams)
            for round_, (actions, step) in enumerate(play(episode, team, n_rounds)):
                if stop.is_set():
                    return
                keep(batch, round_, actions, step, episode)

        # The calling thread only waits, so Ctrl-C reaches it at once, even during a long kernel.
        pool, may_wait = ThreadPoolExecutor(n_workers, SIMULATION_THREADS), False
        try:
            finished, _ = wait([pool.submit(run, b) for b in batches], return_when=FIRST_EXCEPTION)
            may_wait = True
            for future in finished:
                future.result()
        finally:
            stop.set()
            pool.shutdown(wait=may_wait, cancel_futures=True)

    kept = keep_and_report if progress else keep
    if policies := list(users_policies([world, groups_for(slice(None))])):
        return play_independently(play_batches, batches, kept, n_rounds, seeds, policies)
    play_batches(batches, kept)
    return None


def _plan(n_seeds: int, cost: Cost, threads: int) -> tuple[list[slice], int]:
    """Cut the seeds into even batches of bounded memory, and choose how many run at once."""
    largest = min(max(int(_BATCH_BYTES // cost.n_bytes), 1), _MAX_BATCH)
    workers = min(threads, n_seeds)
    while workers > 1 and min(largest, n_seeds / workers) * cost.nanoseconds < _MIN_NANOSECONDS:
        workers -= 1
    count = min(n_seeds, workers * math.ceil(n_seeds / largest / workers))
    return even_slices(n_seeds, count), workers
