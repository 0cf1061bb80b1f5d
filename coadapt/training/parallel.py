"""Checkpointed trainings in workers, for `benchmark` and `sweep` alike.

A worker only computes. It reports its steps and sends its checkpoints to this process, which alone
writes, so no disk is shared.
"""

import contextlib
import pickle
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from signal import SIGINT
from typing import Any, NamedTuple, TypeVar

from coadapt.core.errors import UsageError
from coadapt.core.global_generators import process_lock
from coadapt.jobs.by_value import Parcel, opened
from coadapt.jobs.identity import Identity
from coadapt.jobs.workers import Workers, outcomes
from coadapt.training.checkpoints import TrainingFolder
from coadapt.training.loop import Training, TrainingRun
from coadapt.training.signals import deferred_signals

K = TypeVar("K")

_REPORT_SECONDS = 0.5
_UNREAD_REPORTS = 300  # for each worker; with more, whoever sent the job is gone
_STOPPED = "It was stopped, as its reports went unread. The same command resumes it."


class Job(NamedTuple):
    run: TrainingRun
    folder: Path | None
    identity: Identity
    """What the folder must hold, if it holds a training."""
    then: Callable[[Training], Any] | None = None
    """Makes the result, still in the worker. By default that is the `Training`."""


def train_all(
    keys: Iterable[K],
    job_of: Callable[[K], Job],
    workers: Workers | None,
    done: Callable[[K, Any], None],
    progress: Callable[[float], None],
) -> None:
    """Train in `workers`, or one by one in this process. Either way, a job runs on its own copy of
    the user's code. `done` gets each result, or as text why a worker failed. `progress` is told
    of each part of a training. Ctrl-C and SIGTERM wait for the checkpoints."""
    with deferred_signals() as signal, contextlib.closing(_Supervisor(job_of, progress)) as jobs:

        def is_stopped() -> bool:
            return signal.signal_number is not None

        if workers is None:
            link = _Link(jobs.receive, is_stopped)
            ended: Any = ((key, _train(*jobs.task(key), link)) for key in keys if not is_stopped())
        else:
            ended = _in_workers(workers, keys, jobs, is_stopped)
        with contextlib.closing(ended):
            for key, outcome in ended:
                if outcome == _STOPPED and (workers is None or is_stopped()):
                    signal.signal_number = signal.signal_number or SIGINT
                else:
                    done(key, jobs.end(key, outcome))
    if is_stopped():
        raise KeyboardInterrupt


def _in_workers(
    workers: Workers, keys: Iterable[K], jobs: "_Supervisor", is_stopped: Callable[[], bool]
) -> Iterator[tuple[K, bytes | str]]:
    queue, stop = workers.mailbox()

    def listen() -> bool:
        with workers.connected():
            if is_stopped():
                stop.set()
            messages = [queue.get() for _ in range(queue.qsize())]
        for message in messages:
            jobs.receive(message)
        return not is_stopped()

    def task(key: K) -> tuple[Any, ...]:
        return *jobs.task(key), queue, stop, _UNREAD_REPORTS * workers.width()

    try:
        yield from outcomes(workers, _train_in_worker, keys, task, listen)
    finally:
        with contextlib.suppress(UsageError), workers.connected():
            stop.set()  # a cluster outlives this process, and would train on
        workers.close()  # before a SIGTERM takes its effect


class _Supervisor:
    """The jobs in flight: their folders, and how far each has come."""

    def __init__(self, job_of: Callable[[Any], Job], progress: Callable[[float], None]) -> None:
        self._job_of, self._progress = job_of, progress
        self._numbers: dict[Any, int] = {}
        self._begun: dict[int, tuple[Parcel, TrainingFolder | None]] = {}
        self._shares: dict[int, float] = {}

    def task(self, key: Any) -> tuple[int, bytes]:
        """After a worker's death it is asked for again, and goes on from the last checkpoint."""
        if (number := self._numbers.setdefault(key, len(self._numbers))) not in self._begun:
            job = self._job_of(key)
            parcel = Parcel((job.run, job.then))
            self._begun[number] = (
                parcel,
                TrainingFolder(job.folder, job.identity) if job.folder else None,
            )
        parcel, folder = self._begun[number]
        resume = folder and folder.read_checkpoint()
        return number, pickle.dumps((parcel.content, bool(folder), resume))

    def receive(self, message: bytes) -> None:
        number, share, checkpoint = pickle.loads(message)
        parcel, folder = self._begun.get(number, (None, None))
        if parcel and folder and checkpoint:
            folder.save(parcel.read(checkpoint))
        self._advance(number, share)

    def end(self, key: Any, outcome: bytes | str) -> Any:
        parcel, folder = self._begun.pop(number := self._numbers[key])
        if folder:
            folder.close()
        self._advance(number, 1)
        return outcome if isinstance(outcome, str) else parcel.read(outcome)

    def _advance(self, number: int, share: float) -> None:
        if (gain := share - self._shares.get(number, 0)) > 0:
            self._shares[number] = share
            self._progress(gain)

    def close(self) -> None:
        for _, folder in self._begun.values():
            if folder:
                folder.close()


class _Link(NamedTuple):
    send: Callable[[bytes], None]
    is_stopped: Callable[[], bool]


def _train_in_worker(number: int, task: bytes, queue: Any, stop: Any, most: int) -> bytes | str:
    try:
        return _train(number, task, _Link(queue.put, lambda: stop.is_set() or queue.qsize() > most))
    except (Exception, SystemExit):
        return traceback.format_exc()


def _train(number: int, task: bytes, link: _Link) -> bytes | str:
    content, is_kept, resume = pickle.loads(task)
    reported_at = 0.0

    def report(status: Any) -> bool:
        nonlocal reported_at
        if time.monotonic() - reported_at < _REPORT_SECONDS:
            return True
        link.send(pickle.dumps((number, status.progress, None)))
        reported_at = time.monotonic()
        return not link.is_stopped()

    with process_lock(), opened(content) as ((run, then), reply):
        if link.is_stopped():
            return _STOPPED
        save = (lambda kept: link.send(pickle.dumps((number, 0, reply(kept))))) if is_kept else None
        training = run.play(resume, save, report)
        return _STOPPED if training.interrupted else reply(then(training) if then else training)
