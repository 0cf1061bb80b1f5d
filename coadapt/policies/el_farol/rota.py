"""Patrons who settle on regular nights. This rule is the project's own, not from a paper."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from coadapt.core.arrays import Actions, Floats
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count
from coadapt.core.seats import Seats
from coadapt.policies.el_farol.attendance_history import head_count, sees_neighbours
from coadapt.policies.learner import Learner


class Rota(Learner):
    """Keeps a plan for each week of a cycle, and changes it only as often as the bar needs.

    After a crowded night each goer gives that week up with the chance that would remove the
    excess; after a slack one each stay-at-home who knows of it takes the week up likewise. A week
    that draws exactly the announced capacity never changes again. Different weeks settle on
    different regulars, so a longer cycle is fairer but slower to learn.

    Giving way is what a patron who always goes exploits. Once its `patience` ends, it never does.
    """

    games = ("el_farol",)
    reads_observations = False
    fixed_by_training = ("cycle",)

    cycle: Annotated[Count, Field(le=10_000), "Weeks after which the plan repeats."] = 10
    patience: Annotated[
        Count | None, "Weeks, those of training included, after which it keeps its plan for good."
    ] = None

    def incompatibility(self, seats: Seats) -> str | None:
        if sees_neighbours(seats.game):
            return "it needs the exact attendance, and a patron here sees only its neighbours"
        return super().incompatibility(seats)

    def blank(self, seats: Seats) -> dict[str, ArrayLike]:
        rules = seats.game.rules
        return {"plan": np.full(self.cycle, min(rules["capacity"] / rules["n_agents"], 1))}

    def probabilities(self, observation: Observation, out: Floats) -> None:
        out[:] = self.tables["plan"][:, self.rounds % self.cycle]

    def learn(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        if self.patience is not None and self.rounds >= self.patience:
            return
        game = self._seats.game
        n, capacity = game.rules["n_agents"], game.rules["capacity"]
        attendance = head_count(after["attendance"][..., 0], n)
        keep = np.minimum(capacity / np.maximum(attendance, 1), 1)
        join = np.clip((capacity - attendance) / np.maximum(n - attendance, 1), 0, 1)
        plan = np.where(
            actions.reshape(after.shape), keep, join * game.layout.is_shared("attendance")
        )
        self.tables["plan"][:, self.rounds % self.cycle] = plan.ravel()
