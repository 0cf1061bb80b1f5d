"""What a policy was trained on: where it may play, and which trained seat each seat follows."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from coadapt.core.arrays import Indices
from coadapt.core.errors import UsageError
from coadapt.core.frozen import frozen
from coadapt.core.observation import Feature, Layout
from coadapt.core.parameters import Whole, checked
from coadapt.core.seats import Seats

Networks = Literal["shared", "role", "agent"]
"""Parameter sharing: one network for all seats, one for each role, or one for each agent."""
_Ranges = Annotated[list[tuple[Whole, Whole]], Field(min_length=1)]


@dataclasses.dataclass(frozen=True)
class TrainedOn:
    game: str
    actions: Sequence[str] | None
    """None where the file of an earlier release did not record them; so too `layout`."""
    layout: Layout | None
    seats: Mapping[str, Sequence[Sequence[int]]]
    """For each role, in seat order, its trained agents' numbers as (start, stop) ranges."""
    seats_known: bool = True
    """False if only their count was recorded, as the range (0, count)."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "actions", frozen(self.actions))
        object.__setattr__(self, "seats", frozen(self.seats))

    @classmethod
    def of(cls, *seats_by_world: Seats) -> "TrainedOn":
        """The seats of one world, or all that are open in any of several."""
        game, numbers = seats_by_world[0].game, defaultdict(list)
        for seats in seats_by_world:
            for role in seats.role_names:
                numbers[role].append(seats.numbers_in_role[seats.with_role(role)])
        ranges = {role: _ranges(np.unique(np.concatenate(n))) for role, n in numbers.items()}
        return cls(game.name, game.actions, game.layout, ranges)

    def to_json(self) -> dict[str, Any]:
        layout = self.layout and {"shared": self.layout.shared, "own": self.layout.own}
        return vars(self) | {"layout": layout}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "TrainedOn":
        parts = data["layout"]
        fields = None if parts is None else checked("layout", parts, dict[str, list[Feature]])
        actions = checked("actions", data["actions"], list[str] | None)
        seats = checked("seats", data["seats"], dict[str, _Ranges])
        if any(start >= stop for ranges in seats.values() for start, stop in ranges):
            raise UsageError(f"The trained seats {seats} are not ranges of numbers.")
        layout = None if fields is None else Layout(**fields)
        return cls(**{**data, "actions": actions, "layout": layout, "seats": seats})

    def mismatch(self, seats: Seats, check_fields: bool = True) -> str | None:
        """How these seats differ from those of the training, in a way that matters."""
        game = seats.game
        if self.game != game.name:
            return f"it was trained in {self.game}, not {game.name}"
        if self.actions not in (None, game.actions):
            return f"it was trained with the actions {self.actions}, not {game.actions}"
        if check_fields and self.layout and self.layout.features != game.layout.features:
            return (
                f"it was trained on the fields {_fields(self.layout)}, not {_fields(game.layout)}"
            )
        for role in seats.role_names:
            if role not in self.seats:
                return f"it was not trained as a {role}"
        return None

    @property
    def n_seats(self) -> int:
        return sum(stop - start for ranges in self.seats.values() for start, stop in ranges)

    def rows_for(self, seats: Seats) -> Indices:
        """For each seat, the position among the trained seats of the one that it follows.

        A trained seat follows itself. Any other follows one of its role, chosen by its own
        number. So nothing depends on how the seats are split among groups.
        """
        rows, first, numbers = np.empty(len(seats), np.intp), 0, seats.numbers_in_role
        for role, ranges in self.seats.items():
            trained = np.concatenate([np.arange(start, stop) for start, stop in ranges])
            if role in seats.role_names:
                here = seats.with_role(role)
                if not self.seats_known and len(here) == len(trained):
                    trained = numbers[here]  # as many seats as were trained: these are they
                own = np.searchsorted(trained, numbers[here]) % len(trained)
                is_trained = trained[own] == numbers[here]
                rows[here] = first + np.where(is_trained, own, numbers[here] % len(trained))
            first += len(trained)
        return rows

    def n_networks(self, networks: Networks) -> int:
        return {"shared": 1, "role": len(self.seats), "agent": self.n_seats}[networks]

    def networks_for(self, seats: Seats, networks: Networks) -> Indices:
        """For each seat, the network that it follows."""
        if networks == "agent":
            return self.rows_for(seats)
        followed = np.zeros(len(seats), np.intp)
        if networks == "role":
            for role in seats.role_names:
                followed[seats.with_role(role)] = list(self.seats).index(role)
        return followed


def _ranges(numbers: Indices) -> list[list[int]]:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs]


def _fields(layout: Layout) -> str:
    def describe(feature: Feature) -> str:
        length = "" if feature.length is None else f"[{feature.length}]"
        return f"{feature.name}{length} in {feature.low:g}..{feature.high:g}"

    return f"({', '.join(map(describe, layout.features))})"
