import numpy as np
import torch

import coadapt


class Counter:
    """Goes with the share of its visits that paid."""

    def reset(self, seat, rng):
        self.rng, self.visits = rng, np.ones(2)

    def act(self, observation):
        return self.rng.random() < self.visits[1] / self.visits.sum()

    def update(self, observation, action, reward, next_observation):
        self.visits[int(reward > 0)] += action

    def state_dict(self):
        return {"visits": self.visits}

    def load_state_dict(self, state):
        self.visits = state["visits"]


class Habit(coadapt.Policy):
    """Its state exists only after a reset."""

    rate: float = 0.1

    def reset(self, seats, streams):
        start = getattr(self, "_start", np.full(len(seats), 0.5))
        self._streams, self._chance = streams, np.tile(start, (len(streams), 1))

    def act(self, observation):
        return self._streams.uniform(observation.shape[1]) < self._chance

    def update(self, observation, actions, rewards, next_observation):
        self._chance = np.clip(self._chance + self.rate * rewards, 0.05, 0.95)

    def state_dict(self):
        return {"chance": self._chance[0]}

    def load_state_dict(self, state):
        self._start = state["chance"]


class LastAction:
    n_states = 2

    def __call__(self, observation):
        return observation["last_action"].astype(int)


class Doubled(torch.nn.Linear):
    def forward(self, rows):
        return 2 * super().forward(rows)
