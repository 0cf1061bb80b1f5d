"""Environments in which many agents adapt to each other, and their papers' agents."""

import lazy_loader

from coadapt.core.ids import announce_built_in_worlds
from coadapt.core.version import __version__ as __version__

# The names in __init__.pyi load on first use, so importing costs no Numba, torch or Matplotlib.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
_EXTRAS = ("sb3", "torch", "torchrl", "benchmarl", "NetworkTrainer")
__all__ = [name for name in _names if not name.endswith(_EXTRAS)]

announce_built_in_worlds()
