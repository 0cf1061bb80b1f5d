"""Values that are drawn afresh for each episode: see `with_draws`."""

import ast
import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from coadapt.core.errors import UsageError
from coadapt.core.parameters import Real, Whole, checked


class Distribution(ABC):
    """No two are equal, so that a schedule can have two shocks with the same range of rounds."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Any: ...

    @property
    @abstractmethod
    def examples(self) -> tuple[Any, ...]:
        """Values that are tried before any is drawn. If they are valid, all should be."""


@dataclasses.dataclass(frozen=True, eq=False)
class Uniform(Distribution):
    """Any number from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _require_range(self, Real)

    def draw(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(self.low, self.high))

    @property
    def examples(self) -> tuple[float, ...]:
        return self.low, self.high, self.low + (self.high - self.low) / np.pi


@dataclasses.dataclass(frozen=True, eq=False)
class Integers(Distribution):
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int

    def __post_init__(self) -> None:
        _require_range(self, Whole)

    def draw(self, rng: np.random.Generator) -> int:
        return int(rng.integers(self.low, self.high + 1))

    @property
    def examples(self) -> tuple[int, ...]:
        return self.low, self.high


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class Choice(Distribution):
    """One of these values, each as likely."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        if len(values) < 2:
            raise UsageError("Choice takes two or more values, as in Choice(40, 60).")
        object.__setattr__(self, "values", values)

    def draw(self, rng: np.random.Generator) -> Any:
        return self.values[rng.integers(len(self.values))]

    @property
    def examples(self) -> tuple[Any, ...]:
        return self.values


def _require_range(given: Uniform | Integers, kind: Any) -> None:
    for name in ("low", "high"):
        where = f"{type(given).__name__}.{name}"
        object.__setattr__(given, name, checked(where, getattr(given, name), kind))
    if given.low > given.high:
        raise UsageError(f"{given!r} has its low above its high.")


_BY_NAME: dict[str, Any] = {"uniform": Uniform, "integers": Integers, "choice": Choice}


def _from_text(value: Any) -> Any:
    """A distribution for text such as "uniform(0.8, 1.2)"; anything else as it is."""
    call = isinstance(value, str) and re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", value)
    if not call or call[1].lower() not in _BY_NAME:
        return value
    try:
        arguments = [_literal(text.strip()) for text in call[2].split(",")]
        return _BY_NAME[call[1].lower()](*arguments)
    except TypeError:
        raise UsageError(f"{value} needs a low and a high, with points for decimals.") from None


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return text


def parsed(value: Any) -> Any:
    """`value` with its distributions and rounds read from text, and its tables in a fixed order,
    so that the order in which they were typed has no effect on the draws."""
    if not isinstance(value, Mapping):
        return _from_text(value)
    items = [
        (int(key) if re.fullmatch(r"\s*\d{1,18}\s*", str(key)) else _from_text(key), parsed(item))
        for key, item in value.items()
    ]
    return dict(sorted(items, key=lambda item: (_earliest(item[0]), repr(item))))


def _earliest(key: Any) -> float:
    rounds = key.examples if isinstance(key, Distribution) else [key]
    return min((round_ for round_ in rounds if isinstance(round_, int)), default=0)


def substituted(value: Any, pick: Callable[[Distribution, str], Any], path: str) -> Any:
    """A `parsed` value with each distribution in it, as a key too, replaced by `pick`'s answer.

    `pick` is also told the distribution's place, such as "schedule_round" or "schedule_price".
    """
    if isinstance(value, Distribution):
        return pick(value, path)
    if not isinstance(value, Mapping):
        return value
    result: dict[Any, Any] = {}
    for key, item in value.items():
        place = f"{path}_{key}" if isinstance(key, str) else path
        key, item = substituted(key, pick, f"{path}_round"), substituted(item, pick, place)
        # Two shocks may be drawn for the same round.
        both = isinstance(item, dict) and isinstance(result.get(key), dict)
        result[key] = result[key] | item if both else item
    return result


def distributions_in(value: Any, path: str = "") -> list[tuple[Distribution, str]]:
    found: list[tuple[Distribution, str]] = []

    def note(distribution: Distribution, place: str) -> int:
        found.append((distribution, place))
        return -len(found)

    substituted(parsed(value), note, path)
    return found


def examples_of(value: Any) -> list[Any]:
    """Enough versions of `value` that every example of every distribution in it is in one."""

    def version(i: int) -> Any:
        return substituted(value, lambda given, _: given.examples[i % len(given.examples)], "")

    count = max((len(found.examples) for found, _ in distributions_in(value)), default=1)
    return [version(i) for i in range(count)]
