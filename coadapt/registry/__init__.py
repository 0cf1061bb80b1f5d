"""One entry for each world. Whatever works for any world finds what is particular to one here."""

from coadapt.registry.entry import RUN_LABELS, Target, WorldEntry
from coadapt.registry.table import entries, entry_of, find_world, register_world, training_worlds

__all__ = [
    "RUN_LABELS",
    "Target",
    "WorldEntry",
    "entries",
    "entry_of",
    "find_world",
    "register_world",
    "training_worlds",
]
