"""The `coadapt` command."""

import _thread
import atexit
import gc
import io
import os
import signal
import sys
import threading
import traceback
import warnings
from types import FrameType

from coadapt.cli import commands, scoring  # noqa: F401 (they add their commands to the app)
from coadapt.cli.app import app
from coadapt.core.errors import UsageError
from coadapt.core.extras import MissingExtraError
from coadapt.core.user_files import is_users_file

_INTERRUPTED = 130


def main() -> None:
    # Imports make a million objects that stay. Searching them for cycles, again and again and once
    # more on exit, would take a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        app()
    except SystemExit as stop:
        if place := _place_in_users_code(stop):
            _fail(f"{place}: it called exit(), so the command did not finish.")
        if stop.code != _INTERRUPTED:
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(_INTERRUPTED)  # a plain exit would wait for threads inside compiled code
    except (UsageError, MissingExtraError) as error:
        place = _place_in_users_code(error.__cause__) if error.__cause__ else None
        _fail(f"{place}: {error}" if place else str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer agents, rounds or seeds.")
    except Exception as error:
        if place := _place_in_users_code(error):
            _fail(f"{place}: {type(error).__name__}: {error}")
        if isinstance(error, OSError):
            _fail(str(error))
        raise


def _interrupt(number: int, frame: FrameType | None) -> None:
    """While Numba compiles, LLVM calls back into Python and discards any exception raised there.
    So a Ctrl-C that lands in such a call is sent again a moment later."""
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if not any(module.startswith("llvmlite.binding") for module in modules):
        raise KeyboardInterrupt
    threading.Timer(0.02, _thread.interrupt_main).start()


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def _place_in_users_code(error: BaseException) -> str | None:
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users_file(frame.f_code.co_filename):
            return f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}"
    return None
