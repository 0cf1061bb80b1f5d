"""What worlds, policies and adapters have in common. Nothing here knows a particular game."""

from coadapt.core.submodules import import_on_use

__getattr__ = import_on_use(__name__)
