"""One entry for each world. Whatever works for any world finds what is particular to one here."""

from coadapt.registry.entry import BEST_RULE, RUN_LABELS, VALIDATION, Target, WorldEntry
from coadapt.registry.table import (
    entries,
    entries_with_leaderboard,
    entry_of,
    find_world,
    register_world,
    training_worlds,
)

__all__ = [
    "BEST_RULE",
    "RUN_LABELS",
    "VALIDATION",
    "Target",
    "WorldEntry",
    "entries",
    "entries_with_leaderboard",
    "entry_of",
    "find_world",
    "register_world",
    "training_worlds",
]
