"""Lets `coadapt.training.ppo.IPPO` be written after `import coadapt` alone."""

import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType


def import_on_use(package: str) -> Callable[[str], ModuleType]:
    """The `__getattr__` of a package."""

    def submodule(name: str) -> ModuleType:
        if name.startswith("_") or not importlib.util.find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return submodule
