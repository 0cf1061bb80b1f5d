"""What the evolutionary forecasters share: populations of predictors, laid out for the kernels."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from coadapt.core.arrays import Floats
from coadapt.core.compiled import spread
from coadapt.core.cost import Cost
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, NonNegative, Whole
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.policies.el_farol.attendance_history import AttendanceHistory
from coadapt.policies.el_farol.evolution import NOISE_WORDS
from coadapt.policies.el_farol.simd import WIDTH

Weeks = Annotated[Count, Field(le=1000)]


class EvolvingForecasters(Policy):
    """Patrons who each evolve a population of autoregressive predictors and follow the fittest."""

    games = ("el_farol",)
    _nanoseconds_per_gene: ClassVar[float]

    generations: Annotated[Whole, Field(le=10_000), "Generations evolved each week."] = 10
    memory: Annotated[Weeks, "Past weeks that a forecast may use."] = 10
    population: Annotated[Count, Field(le=10_000), "Predictors that each agent owns."] = 10
    mutation_sd: Annotated[NonNegative, "Standard deviation of a weight's mutation."] = 0.1
    initial_weight: Annotated[NonNegative, "Weights start uniform within ± this."] = 1.0

    @abstractmethod
    def first_predictors(self, rng: np.random.Generator, n: int) -> Floats:
        """(n, population, genes)"""

    @property
    @abstractmethod
    def weeks_remembered(self) -> int: ...

    def false_history(self, seats: Seats, streams: Streams) -> Floats | None:
        """The weeks before the first, (W, weeks), if they are not the world's."""
        return None

    def random_weights(self, rng: np.random.Generator, n: int) -> Floats:
        """(n, population, 1 + memory), the intercept first."""
        shape = (n, self.population, 1 + self.memory)
        return rng.uniform(-self.initial_weight, self.initial_weight, shape)

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._rules, self._shape = seats.game.rules, (len(streams), len(seats))
        self._history = AttendanceHistory(
            seats, streams, self.weeks_remembered, self.false_history(seats, streams)
        )
        self._nanoseconds = len(streams) * self.cost_estimate(seats).nanoseconds
        n_blocks = -(-len(seats) // WIDTH)  # the last block's spare SIMD lanes are ignored

        def first_blocks(rng: np.random.Generator) -> NDArray[np.float32]:
            predictors = self.first_predictors(rng, n_blocks * WIDTH).astype(np.float32)
            return predictors.reshape(n_blocks, WIDTH, -1).transpose(0, 2, 1)

        populations = np.concatenate([first_blocks(rng) for rng in streams.generators])
        self._populations = np.ascontiguousarray(populations)
        self._noises = streams.each(
            lambda rng: rng.integers(2**32, size=(n_blocks, NOISE_WORDS, WIDTH), dtype=np.uint32)
        ).reshape(-1, NOISE_WORDS, WIDTH)
        self._places = np.indices((len(streams), n_blocks)).reshape(2, -1).T.copy() * (1, WIDTH)
        n_genes = populations.shape[1] // self.population
        self._followed = np.zeros((len(populations), n_genes, WIDTH), np.float32)

    def evolve(
        self, week: Callable[..., None], observation: Observation, *constants: Any
    ) -> NDArray[np.float32]:
        """Run one of the kernels for a week, and return the forecasts: (W, n)."""
        forecasts = np.empty((len(self._populations), WIDTH), np.float32)
        blocks = (self._populations, self._noises, self._places, self._followed, forecasts)
        history = self._history.see(observation)
        spread(week, blocks, history, self.generations, *constants, nanoseconds=self._nanoseconds)
        return forecasts.reshape(self._shape[0], -1)[:, : self._shape[1]]

    @property
    def predictors(self) -> NDArray[np.float32]:
        """Every agent's population now: (W, n, population, genes), the intercept first."""
        return self._by_seat(self._populations).reshape(*self._shape, self.population, -1)

    @property
    def followed(self) -> NDArray[np.float32]:
        """The predictor that each agent followed last: (W, n, genes)."""
        return self._by_seat(self._followed)

    def cost_estimate(self, seats: Seats) -> Cost:
        genes = max(len(seats), WIDTH) * self.population * (self.memory + 2)
        n_bytes = 16 * genes + AttendanceHistory.n_bytes(seats, self.weeks_remembered)
        return Cost(n_bytes, self._nanoseconds_per_gene * genes * (self.generations + 0.5))

    def _by_seat(self, blocks: NDArray[np.float32]) -> NDArray[np.float32]:
        seats = blocks.transpose(0, 2, 1).reshape(self._shape[0], -1, blocks.shape[1])
        return seats[:, : self._shape[1]].copy()
