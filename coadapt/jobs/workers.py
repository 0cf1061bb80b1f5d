"""Where tasks run: in processes of this machine, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from multiprocessing.managers import SyncManager
from typing import Any, TypeVar

import joblib
from joblib.externals import loky

from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.parameters import Count, checked

T = TypeVar("T")

DIED = "Its worker died: out of memory, or a crash."
_CONNECT_SECONDS = 10


def count_of(jobs: int | None, scheduler: Any) -> int:
    """The local processes to use."""
    if jobs is not None and scheduler is not None:
        raise UsageError("Give either jobs or scheduler, not both.")
    return int(min(checked("jobs", jobs, Count | None) or joblib.cpu_count(), 256))


class LocalWorkers:
    crash: type[Exception] = futures.BrokenExecutor
    """What a task raises when a worker dies."""
    connected = contextlib.nullcontext

    def __init__(self, jobs: int) -> None:
        self._jobs, self._cleanup = jobs, contextlib.ExitStack()
        lifeline, self._held_end = multiprocessing.Pipe(duplex=False)
        self._begin = _ending_with_parent(lifeline)
        self._pool = self._new_pool()

    def submit(self, function: Callable[..., Any], *task: Any) -> Any:
        with contextlib.suppress(self.crash):  # a crash breaks the whole pool
            return self._pool.submit(function, *task)
        self._pool = self._new_pool()
        return self._pool.submit(function, *task)

    def _new_pool(self) -> Any:
        one_thread = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
        pool = loky.ProcessPoolExecutor(self._jobs, initializer=self._begin, env=one_thread)
        self._cleanup.callback(pool.shutdown, kill_workers=True)
        return pool

    def width(self) -> int:
        """How many tasks can run at once, now."""
        return self._jobs

    def mailbox(self) -> tuple[Any, Any]:
        """A queue and an event that running tasks share with this process."""
        self.submit(int)  # so that the workers start up meanwhile
        manager = SyncManager(ctx=loky.backend.get_context("loky"))
        manager.start(self._begin)
        self._cleanup.callback(manager.shutdown)
        return manager.Queue(), manager.Event()

    def close(self) -> None:
        self._cleanup.close()


def _ending_with_parent(lifeline: Any) -> Callable[[], None]:
    """A parent that is killed cannot stop its workers, so each watches for its pipe to close.
    Other signals are the parent's to handle. As a closure, this starts with no import of ours."""

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    def begin() -> None:
        for name in {"SIGINT", "SIGTERM", "SIGHUP"}.intersection(dir(signal)):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()

    return begin


class DaskWorkers:
    def __init__(self, scheduler: Any) -> None:
        """From its address, or from a `Client`, which is left as it is."""
        require_extra("dask", "distributed")
        from distributed import Client, KilledWorker

        self.crash: type[Exception] = KilledWorker
        address = (
            scheduler.scheduler_info()["address"] if isinstance(scheduler, Client) else scheduler
        )
        self._address, self._width, self._counted_at = address, 0, 0.0
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError:
            self.close()
            raise UsageError(f"The Dask scheduler at {address} has no workers.") from None
        self._executor = self._client.get_executor(pure=False)

    def submit(self, function: Callable[..., Any], *task: Any) -> Any:
        with self.connected():
            return self._executor.submit(function, *task)

    def width(self) -> int:
        if time.monotonic() - self._counted_at > 1 or self._client.status != "running":
            with self.connected():
                self._width = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return max(self._width, 1)

    def mailbox(self) -> tuple[Any, Any]:
        from distributed import Event, Queue

        return Queue(client=self._client), Event(client=self._client)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close()

    @contextlib.contextmanager
    def connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise OSError(f"the connection is {self._client.status}")
            yield
        except Exception as error:  # Dask reports a lost connection in many ways
            raise UsageError(
                f"The Dask scheduler at {self._address} was lost ({error}). The work so far "
                "is kept, and the same command runs the rest."
            ) from None


Workers = LocalWorkers | DaskWorkers


def open_workers(jobs: int, scheduler: Any) -> "contextlib.closing[Workers]":
    return contextlib.closing(DaskWorkers(scheduler) if scheduler else LocalWorkers(jobs))


def outcomes(
    workers: Workers,
    function: Callable[..., Any],
    items: Iterable[T],
    task: Callable[[T], tuple[Any, ...]],
    listen: Callable[[], bool] = lambda: True,
) -> Iterator[tuple[T, Any]]:
    """Each item's result as it comes, or `DIED`. `task` gives an item's arguments. `listen` is
    called while waiting, and once it returns False no more are started.

    A crash takes down every task in flight. Those are then run one at a time, to find its cause.
    """
    waiting, suspects = deque(items), deque[T]()
    running: dict[futures.Future[Any], T] = {}

    def submit(item: T) -> None:
        running[workers.submit(function, *task(item))] = item

    alone, goes_on = False, True
    while running or (goes_on and (waiting or suspects)):
        width = workers.width()
        if not running and (alone := bool(suspects)):
            submit(suspects.popleft())
        while goes_on and waiting and not (alone or suspects) and len(running) < 2 * width:
            submit(waiting.popleft())
        futures.wait(running, timeout=0.25, return_when=futures.FIRST_COMPLETED)
        done, goes_on = [future for future in running if future.done()], listen()
        for future in done:
            item = running.pop(future)
            try:
                result = future.result()
            except (workers.crash, futures.CancelledError):
                if not alone:
                    suspects.append(item)
                    continue
                workers.width()  # raises if it was the scheduler that died
                result = DIED
            yield item, result
