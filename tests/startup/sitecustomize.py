"""Runs first in every process that the tests start. As in the `coadapt` command, it spares the
garbage collector the imports' objects, which saves a second wherever PyTorch is loaded."""

import atexit
import functools
import gc
import os

gc.set_threshold(100_000)
atexit.register(gc.freeze)

if os.getenv("LIKE_WINDOWS"):  # where a process keeps its parent's id, and os.kill always kills
    os.getppid = functools.cache(os.getppid)
    os.kill = lambda pid, number, kill=os.kill: kill(pid, number and 9)
