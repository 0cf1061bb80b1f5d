"""The trainer protocol, the trainers, checkpoints and saved policies."""

from coadapt.core.submodules import import_on_use

__getattr__ = import_on_use(__name__)
