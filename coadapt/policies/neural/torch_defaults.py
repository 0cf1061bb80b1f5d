"""PyTorch as it starts, whatever the user has set since."""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def torch_defaults(
    *, grad: bool = False, dtype: torch.dtype | None = torch.float32
) -> Iterator[None]:
    """New tensors are of `dtype` and on the CPU, until the block or the decorated function ends.

    All threads share the default dtype, so code that may run on several passes None to leave it.
    """
    with contextlib.ExitStack() as stack:
        if dtype not in (None, before := torch.get_default_dtype()):
            stack.callback(torch.set_default_dtype, before)
            torch.set_default_dtype(dtype)
        if not torch.empty(0).is_cpu:  # only then, since it slows every operation
            stack.enter_context(torch.device("cpu"))
        if torch.is_autocast_enabled("cpu"):
            stack.enter_context(torch.autocast("cpu", enabled=False))
        with torch.inference_mode(False), torch.set_grad_enabled(grad):
            yield


def dtype_of(module: torch.nn.Module) -> torch.dtype:
    """What it takes as input: float64 if it was built under that default."""
    return next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
