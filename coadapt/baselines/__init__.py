"""For each built-in world: its entry in the registry, and its papers' experiments."""

from coadapt.core.submodules import import_on_use

__getattr__ = import_on_use(__name__)
