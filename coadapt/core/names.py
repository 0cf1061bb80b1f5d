"""Looking things up by name, with errors that suggest the nearest name."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from coadapt.core.errors import NotInThisGameError, UsageError

T = TypeVar("T")


def unknown(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    choices = list(choices)
    nearest = [one for one in choices if letters(str(one)) == letters(str(name))]
    nearest = nearest or difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    if any("," in one for one in choices):
        choices = list(map(repr, choices))
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = ", ".join(choices if len(choices) <= 30 else [*choices[:3], "...", choices[-1]])
    return UsageError(f"Unknown {kind} {name!r}.{hint} Valid: {listing or 'none'}.")


def look_up(kind: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def letters(name: str) -> str:
    """A name without its case, hyphens and underscores, so that stateless-q is StatelessQ."""
    return re.sub(r"[-_ ]", "", name).lower()


def find(kind: str, name: str, table: Mapping[str, T]) -> T:
    """As `look_up`, but comparing only the names' `letters`."""
    for known in table:
        if letters(known) == letters(name):
            return table[known]
    raise unknown(kind, name, table)


class GameTable(dict[str, T]):
    """A game's fields or rules by name, with an error that lists them."""

    def __missing__(self, name: str) -> T:
        error = NotInThisGameError(str(unknown("observation field or rule", name, self)))
        error.name = name
        raise error
