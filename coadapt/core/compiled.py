"""How kernels are compiled, and how one large call is shared among the cores."""

import contextlib
import functools
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from coadapt.core.arrays import even_slices

F = TypeVar("F", bound=Callable[..., Any])

# Below this much work for each thread, waking it costs more than it saves.
MIN_NANOSECONDS_PER_THREAD = 100_000

_CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_allowance = threading.local()


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """`NUMBA_DISABLE_JIT` is for debugging one's own kernels. Ours are compiled regardless: the
    SIMD ones cannot run as Python."""
    config: Any = numba.config
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


_FunctionCache: Any = FunctionCache


class _Cache(_FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):  # a file that a crash or a full disk cut short
            self.flush()
            return None


def kernel(function: F, nogil: bool = True) -> F:
    """Compile on first use, release the GIL, and cache the machine code on disk."""
    with _jit_enabled():
        compiled = numba.njit(function, nogil=nogil, error_model="numpy")
    compiled.compile = _jit_enabled()(compiled.compile)
    with contextlib.suppress(RuntimeError):  # nowhere writable: compile on each start
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def brief_kernel(function: F) -> F:
    """A kernel that keeps the GIL, since winning it back would take longer than the work."""
    return kernel(function, nogil=False)


def inlined(function: F) -> F:
    """A kernel's helper. Keep it in the kernel's module: the cache watches only that file."""
    with _jit_enabled():
        return cast(F, numba.njit(function, error_model="numpy", forceinline=True))


def stage(function: F) -> F:
    """A large helper that is not `inlined`, so that it has the registers to itself. It cannot
    allocate: counting the references to its arrays would take a tenth of its time."""
    with _jit_enabled():
        return cast(F, numba.njit(function, error_model="numpy", _nrt=False))  # type: ignore[call-overload]


def available_threads() -> int:
    """The cores that this thread may use. `NUMBA_NUM_THREADS` caps them."""
    return getattr(_allowance, "threads", 0) or _CORES


def allow_threads(threads: int) -> None:
    """Set the calling worker thread's share of the cores."""
    _allowance.threads = threads


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES, "coadapt")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def spread(
    function: Callable[..., None], rows: Sequence[NDArray[Any]], *common: Any, nanoseconds: float
) -> None:
    """Call `function(*rows, *common)`, on several cores if the `nanoseconds` of work repay it.

    Each array of `rows` is cut along its first axis, so rows must not depend on each other.
    """
    length = len(rows[0])
    parts = int(nanoseconds // MIN_NANOSECONDS_PER_THREAD)
    if parts < 2 or (parts := min(parts, length, available_threads())) < 2:
        function(*rows, *common)
        return
    cuts = even_slices(length, parts)
    others = [_pool().submit(function, *(row[cut] for row in rows), *common) for cut in cuts[1:]]
    function(*(row[cuts[0]] for row in rows), *common)
    for other in others:
        other.result()
