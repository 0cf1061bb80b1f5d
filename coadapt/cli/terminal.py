"""Reading `key=value` options, and showing progress and tables."""

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rich import progress as bars
from rich.console import Console

from coadapt.core.errors import UsageError
from coadapt.core.progress import Progress
from coadapt.core.toml_values import read_toml

if TYPE_CHECKING:
    from coadapt.reports.section import Table

_WORDS = {"true": True, "false": False}


def keywords(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Values are read as TOML or as Python, or else as text, so that words need no quotes."""
    values: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals or not key:
            raise UsageError(f"Write a parameter as key=value, not {pair!r}.")
        if key in values:
            raise UsageError(f"The parameter {key} is given twice.")
        values[key] = _value(text)
    return values


def _value(text: str) -> Any:
    unreadable = (MemoryError, RecursionError, SyntaxError, TypeError, ValueError)
    with contextlib.suppress(*unreadable):
        quoted = re.sub(r"""("[^"]*"|'[^']*')|\bNone\b""", lambda m: m[1] or '"None"', text)
        return read_toml(f"value = {quoted}")["value"]
    with contextlib.suppress(*unreadable):
        # Such as (64, 64), which `coadapt list` prints, and .5, which TOML forbids.
        return ast.literal_eval(text) if text.startswith(("(", "[", "{")) else float(text)
    return _WORDS.get(text.lower(), text)


@contextlib.contextmanager
def progress_bar(label: str, total: float = 1) -> Iterator[Progress]:
    columns = (bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
    with bars.Progress(label, *columns, console=Console(stderr=True)) as bar:
        task, pending = bar.add_task(label, total=total), 0.0

        def advance(amount: float) -> None:
            nonlocal pending
            pending += amount
            if pending > total / 500:  # Rich's bookkeeping would outweigh a small round
                bar.advance(task, pending)
                pending = 0.0

        yield advance
        if bar.tasks[0].completed > 0.99 * total:
            bar.update(task, completed=total)


def show(tables: Iterable["Table"]) -> None:
    from coadapt.reports.output import print_table

    console = Console()
    for table in tables:
        print_table(table, console if console.is_terminal else Console(width=140))
