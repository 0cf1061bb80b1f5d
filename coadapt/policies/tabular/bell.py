"""The adaptive rule of Bell, Sethares and Bucklew (2003)."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from coadapt.core.arrays import Actions, Floats
from coadapt.core.compiled import kernel
from coadapt.core.observation import Observation
from coadapt.core.parameters import Rate
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import head_count, hears_at_home
from coadapt.policies.learner import Learner


class Bell(Learner):
    """Goes with a probability that it nudges by `step × (capacity − attendance)`.

    The gap is counted per hundred patrons, so the rule is as stable at any size. A game other than
    El Farol has no such gap: there, by our extension, it is +1 or −1 as the latest reward of
    action 1 was above or below that of action 0. Probabilities start uniform in [0, 1].
    """

    reads_observations = False

    step: Annotated[Rate, "Change of the probability for each unit of the gap."] = 0.01
    updates: Annotated[
        Literal["goers", "everyone"], "Who adjusts: those who took action 1, or all who can know."
    ] = "goers"

    def blank(self, seats: Seats) -> dict[str, ArrayLike]:
        return {"probability": 0, "latest_rewards": [np.nan, np.nan]}

    def reset(self, seats: Seats, streams: Streams) -> None:
        super().reset(seats, streams)
        if not self.initial_state:
            self.tables["probability"][:] = streams.uniform(len(seats)).ravel()

    def probabilities(self, observation: Observation, out: Floats) -> None:
        out[:] = self.tables["probability"]

    def learn(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        game, everyone = self._seats.game, self.updates == "everyone"
        gaps = np.empty(after.shape)
        if game.name == "el_farol":
            n = game.rules["n_agents"]
            attendance = head_count(after["attendance"][..., 0], n)
            gaps[:] = (game.rules["capacity"] - attendance) * 100 / n
            everyone &= hears_at_home(game)
        else:
            self.run(_compare, [self.tables["latest_rewards"], actions, rewards, gaps.ravel()])
        self.run(_nudge, [self.tables["probability"], actions, gaps.ravel()], self.step, everyone)


@kernel
def _compare(latest: Floats, actions: Actions, rewards: Floats, gaps: Floats) -> None:
    for i in range(len(gaps)):
        latest[i, actions[i]] = rewards[i]
        gaps[i] = int(latest[i, 1] > latest[i, 0]) - int(latest[i, 1] < latest[i, 0])


@kernel
def _nudge(
    probability: Floats, actions: Actions, gaps: Floats, step: float, everyone: bool
) -> None:
    for i in range(len(gaps)):
        if everyone or actions[i]:
            probability[i] = min(max(probability[i] + step * gaps[i], 0.0), 1.0)
