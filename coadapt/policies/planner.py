"""The rules that a trained planner has to beat. They play the worlds of `with_planner`."""

import itertools
from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Real, Whole
from coadapt.core.planner import as_shown
from coadapt.core.policy import Policy
from coadapt.core.seats import Game, Seats
from coadapt.core.streams import Streams


class NoIntervention(Policy):
    """Leaves every lever at the level that the world itself gives it."""

    games = ("planner",)
    open_loop = True

    def incompatibility(self, seats: Seats) -> str | None:
        if reason := super().incompatibility(seats):
            return reason
        has_one = "no_intervention" in seats.game.rules
        return None if has_one else "the world's own levels are not among the planner's"

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._action = int(seats.game.rules["no_intervention"])

    def act(self, observation: Observation) -> NDArray[Any]:
        return np.full(observation.shape, self._action)


class Stages(Policy):
    """Takes the first action below the first cut, the second from there to the next, and so on."""

    games = ("planner",)

    actions: tuple[Whole, ...] = (0,)
    cuts: tuple[Any, ...] = ()

    def check(self) -> None:
        name = type(self).__name__
        if len(self.actions) != len(self.cuts) + 1:
            raise UsageError(f"{name} needs one more of actions than of cuts, which lie between.")
        if any(low >= high for low, high in itertools.pairwise(self.cuts)):
            raise UsageError(f"The cuts of {name} must rise, unlike {self.cuts}.")

    def incompatibility(self, seats: Seats) -> str | None:
        game = seats.game
        return super().incompatibility(seats) or game.lacks(max(self.actions)) or self._misfit(game)

    @abstractmethod
    def _misfit(self, game: Game) -> str | None:
        """Why a stage could never be reached."""

    def _action_at(self, value: Any, cuts: Any) -> NDArray[Any]:
        return np.asarray(np.take(self.actions, np.searchsorted(cuts, value, "right")))


class PlannerTimetable(Stages):
    """A planner who follows the clock, and changes its action at fixed steps."""

    open_loop = True

    actions: Annotated[tuple[Whole, ...], "In the order in which they are taken."] = (1, 0)
    cuts: Annotated[tuple[Count, ...], "The steps, from 0, at which the next one begins."] = (10,)
    period: Annotated[Count | None, "If given, it starts again after this many steps."] = None

    def check(self) -> None:
        super().check()
        if self.period and self.period <= max(self.cuts, default=0):
            raise UsageError(f"With a period of {self.period}, step {self.cuts[-1]} never comes.")

    def _misfit(self, game: Game) -> str | None:
        if (last := max(self.cuts, default=0)) < game.rules["steps"]:
            return None
        return (
            f"step {last} never comes. Cuts count the planner's steps from 0, and an episode has "
            f"{game.rules['steps']}, each of {game.rules['every']} round(s)"
        )

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._step = -1

    def act(self, observation: Observation) -> NDArray[Any]:
        self._step += 1
        step = self._step % self.period if self.period else self._step
        return np.full(observation.shape, self._action_at(step, self.cuts))


class FeedbackRule(Stages):
    """A planner whose action depends on the range in which one field of its observation lies."""

    field: Annotated[str, "Of a vector field, the first (newest) entry counts."] = (
        "mean_population_reward"
    )
    actions: Annotated[tuple[Whole, ...], "From the lowest range to the highest."] = (1, 0)
    cuts: Annotated[
        tuple[Real, ...],
        "The values at which the next range begins. For the mean of a record they count in that "
        "record's own units, and for any other field as it is observed.",
    ] = (0.0,)

    def _misfit(self, game: Game) -> str | None:
        features = {feature.name: feature for feature in game.layout.features}
        if self.field not in features:
            return f"the planner sees no field {self.field!r}, only {', '.join(features)}"
        _, low, high, _ = features[self.field]
        if all(low < cut <= high for cut in as_shown(game, self.field, self.cuts)):
            return None
        return (
            f"{self.field} is observed from {low:g} to {high:g}, and its cuts must divide that "
            "range. Only the mean_ of a record takes cuts in the record's own units"
        )

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._cuts = as_shown(seats.game, self.field, self.cuts).round(6)

    def act(self, observation: Observation) -> NDArray[Any]:
        values = observation[self.field]
        newest = values[..., 0] if values.ndim == 3 else values
        # An observation holds 0.6 as a float32, which a cut of 0.6 must not miss by rounding.
        return self._action_at(newest.astype(float).round(6), self._cuts)
