"""Settings of PyTorch that a user may have made."""

import contextlib

import pytest
import torch


def _current():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    return torch.get_default_dtype(), torch.empty(0).device, torch.is_autocast_enabled("cpu"), modes


@contextlib.contextmanager
def under(setting):
    """Also checks that the block leaves the setting as it was."""
    with contextlib.ExitStack() as stack:
        if setting == "float64":
            torch.set_default_dtype(torch.float64)
            stack.callback(torch.set_default_dtype, torch.float32)
        elif setting == "meta":
            torch.set_default_device("meta")
            stack.callback(torch.set_default_device, None)
        else:
            stack.enter_context(
                torch.autocast("cpu") if setting == "autocast" else getattr(torch, setting)()
            )
        before = _current()
        yield
        assert _current() == before


every_setting = pytest.mark.parametrize(
    "setting", ["float64", "meta", "no_grad", "inference_mode", "autocast"]
)
