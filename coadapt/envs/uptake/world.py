"""The technology-uptake economy of Klügl and Kyvik Nordås (2023), with reconstructed equations."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from coadapt.core.arrays import Actions, Features, Floats, Indices
from coadapt.core.cost import Cost, require_memory
from coadapt.core.levers import Lever, Levers, Schedule, check_schedule, levers_of
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.parameters import (
    AgentCount,
    Count,
    Flag,
    NonNegative,
    Parameters,
    Positive,
    Probability,
    Rate,
    Real,
    Rounds,
    Whole,
    checked,
    differ_only_in,
)
from coadapt.core.seats import Game, Seats
from coadapt.core.streams import Streams
from coadapt.core.world import Display, Episode, Record, Step, World
from coadapt.envs.uptake import economy

_PER_SIZE_FACTOR = {"n_manufacturers": 10, "n_firms": 3, "n_engineers": 150}
_BYTES_PER_AGENT = 192
_NANOSECONDS_PER_AGENT = 12

_Exponent = Annotated[NonNegative, Field(le=4)]

_FROM_THE_MODEL = ("profit_gain", "cost_saving", "ready_share", "network")


class TechnologyUptake(Parameters, World):
    """Manufacturers and engineering firms each choose consultancy (0) or software (1)."""

    n_manufacturers: Annotated[AgentCount, "Manufacturers."] = 200
    n_firms: Annotated[AgentCount, "Engineering firms."] = 60
    n_engineers: Annotated[Whole, "Engineers, whom both kinds of agent hire."] = 3000
    max_cycles: Annotated[Rounds, "Rounds in an episode."] = 1000
    initial_employment: Annotated[Probability, "Share of engineers who start at a firm."] = 2 / 3
    pareto_shape: Annotated[Positive, "Shape of the productivity distribution."] = 2.6
    max_productivity: Annotated[Real, Field(ge=1), "Where that distribution is cut."] = 17.0
    price: Annotated[NonNegative, Lever(), "Price of a unit of output."] = 1.0
    wage: Annotated[Positive, Lever(), "An engineer's wage for a round."] = 1.0
    markup: Annotated[
        NonNegative, Lever(), "What a firm adds to a consultant's wage, as a share."
    ] = 0.7
    manual_cost: Annotated[
        NonNegative, Lever(), "With consultants, the cost of manual work per unit of productivity."
    ] = 8.2
    licence_fee: Annotated[NonNegative, Lever(), "What a user pays its vendor each round."] = 9.8
    subsidy: Annotated[
        Real,
        Lever(spending=lambda level, records: records["subsidy_cost"]),
        "Paid each round to each who produces with software. A tax is negative.",
    ] = 0.0
    fixed_cost: Annotated[NonNegative, Lever(), "A manufacturer's other costs in a round."] = 6.0
    output: Annotated[NonNegative, "Units made with consultants, per unit of productivity."] = 30.0
    software_yield: Annotated[NonNegative, "Output with software, as a share of that."] = 0.941
    consultants: Annotated[Positive, "Consultants needed per unit of productivity."] = 7.6
    integrators: Annotated[Positive, "Integrators needed at productivity 1."] = 8.4
    integrator_exponent: Annotated[
        _Exponent, Field(le=1), "How that need grows with productivity."
    ] = 0.81
    integration_cost: Annotated[
        NonNegative, Lever(), "A user's mean cost per round with no network."
    ] = 34.3
    integration_spread: Annotated[Probability, "How far that cost varies, as a share."] = 0.55
    network_exponent: Annotated[_Exponent, "How steeply the network lowers that cost."] = 1.24
    network_dilution: Annotated[
        Probability, "At 0 the network counts heads; at 1, only the share of users."
    ] = 0.7
    maturity_rate: Annotated[Rate, "Share of its way to 1 that maturity goes in a round."] = 0.0043
    maintainers: Annotated[Count, "Engineers that a vendor employs every round."] = 1
    developers: Annotated[Positive, "Developers needed on entry, with no experience."] = 34.0
    experience_exponent: Annotated[_Exponent, "How steeply experience lowers that need."] = 0.22
    irreversible: Annotated[Flag, "A manufacturer that has used software must keep to it."] = False
    information: Annotated[
        Literal["public", "own_experience"],
        "Whether the open seats are told what the model predicts, or see only outcomes.",
    ] = "public"
    observe_identity: Annotated[Flag, "Add an agent's seat, from 0 to 1, to what it sees."] = False
    schedule: Annotated[
        Schedule, "Unannounced changes, as {round: {lever: its level from that round on}}."
    ] = ()

    @classmethod
    def of_size(cls, factor: int, **parameters: Any) -> Self:
        """The paper's proportions at another size. The default economy is factor 20."""
        return cls(**cls.head_counts(factor) | parameters)

    @staticmethod
    def head_counts(size_factor: int) -> dict[str, Any]:
        factor = checked("size factor", size_factor, Count)
        return {name: n * factor for name, n in _PER_SIZE_FACTOR.items()}

    def check(self) -> None:
        check_schedule(self)
        require_memory(self.cost_estimate.n_bytes, "An economy of n_manufacturers + n_firms agents")

    def most_welfare(self, total_productivity: float) -> float:
        """An upper bound on the mean welfare of an episode: every manufacturer produces in the
        better way, with no integration cost. Wages, fees and subsidies are only transfers."""
        schedule, c, total = dict(self.schedule), self.constants, 0.0
        starts = sorted({0, *schedule})
        for start, end in zip(starts, [*starts[1:], self.max_cycles], strict=True):
            c = c._replace(**dict(schedule.get(start, ())))
            sales = c.price * c.output
            per_unit = max(sales - c.manual_cost, sales * c.software_yield, 0)
            each_round = per_unit * total_productivity - c.fixed_cost * c.n_manufacturers
            total += each_round * (end - start)
        return total / self.max_cycles / len(self.seats)

    @property
    def money_unit(self) -> float:
        """The sum that an observation shows as 0.5: about the smallest manufacturer's wage bill."""
        return float(self.announced.wage * max(self.announced.consultants, 1))

    @cached_property
    def seats(self) -> Seats:
        identity = [Feature("identity")] if self.observe_identity else []
        return Game(
            name="technology_uptake",
            roles={"manufacturer": self.n_manufacturers, "firm": self.n_firms},
            layout=Layout(economy.SHARED, [*economy.OWN, *identity]),
            rules=self.constants._asdict(),
            reward_scale=max(self.price * self.output / 2, self.money_unit),
            actions=("Consultancy", "Software"),
            states={"last_action": [0.5], "profit_gain": [0], "user_share": [0.25, 0.75]},
            withheld=_FROM_THE_MODEL if self.information == "own_experience" else (),
        ).all_seats()

    @property
    def fully_informed(self) -> Self:
        return self if self.information == "public" else self.with_hidden(information="public")

    @property
    def announced_fee(self) -> float:
        return float(self.announced.licence_fee)

    @property
    def constants(self) -> economy.Constants:
        """What the equations depend on, before any scheduled change: the game's `rules`."""
        return economy.Constants(*(float(getattr(self, n)) for n in economy.Constants._fields))

    @property
    def records(self) -> Mapping[str, Record]:
        return dict(economy.RECORDS)

    @property
    def state_layout(self) -> Layout:
        return Layout(
            [
                *economy.SHARED,
                Feature("last_actions", length=self.n_manufacturers + self.n_firms),
                Feature("productivity", length=self.n_manufacturers),
                Feature("profit_gain", low=-1, length=self.n_manufacturers),
                Feature("maturity", length=self.n_manufacturers),
                Feature("entry_cost", length=self.n_firms),
            ]
        )

    @property
    def display(self) -> Display:
        return Display("Technology uptake", ("user_share", "vendor_share"), 1, "Share")

    @property
    def cost_estimate(self) -> Cost:
        n = self.n_manufacturers + self.n_firms
        return Cost(n * _BYTES_PER_AGENT, n * _NANOSECONDS_PER_AGENT)

    def start(self, streams: Streams) -> "Economy":
        return Economy([self], streams.for_world())

    def start_together(self, worlds: Sequence[Any], streams: Streams) -> Episode | None:
        if type(self) is TechnologyUptake and differ_only_in(worlds, "schedule", *levers_of(self)):
            return Economy(worlds, streams.for_world())
        return None


class Economy(Episode):
    """`manufacturers` (W, M), `firms` (W, F) and `idle` (W,) are its books, changed in place."""

    levers: Levers
    _in_full: Observation
    _last_round: tuple[Floats, Floats] | None = None

    def __init__(self, worlds: Sequence[TechnologyUptake], streams: Streams) -> None:
        """`worlds` has one for all the replicates, or one for each, with its own constants."""
        world = worlds[0]
        m, f = world.n_manufacturers, world.n_firms
        self._game = world.seats.game
        self.levers = Levers(worlds, len(streams))
        self._columns = np.array([economy.Constants._fields.index(k) for k in self.levers.columns])
        self._constants = np.tile(
            [one.constants for one in worlds], (len(streams) // len(worlds), 1)
        )
        self._constants[:, self._columns] = self.levers.levels
        self._streams, self._n_draws = streams, economy.draws_per_round(m)
        self._identity = np.linspace(0, 1, m + f) if world.observe_identity else None

        # One draw from each of m equal bands, so that seeds differ little in their mix of sizes.
        quantiles = streams.each(lambda rng: (rng.permutation(m) + rng.random(m)) / m)
        self.manufacturers = np.zeros((len(streams), m), economy.MANUFACTURER)
        self.manufacturers["productivity"] = economy.productivity_at(
            quantiles, world.pareto_shape, world.max_productivity
        )
        employed = round(world.initial_employment * world.n_engineers)
        self.firms = np.zeros((len(streams), f), economy.FIRM)
        self.firms["staff"] = streams.each(lambda rng: rng.multinomial(employed, np.full(f, 1 / f)))
        self.idle = np.full(len(streams), world.n_engineers - employed, float)

        self.actions = np.zeros((len(streams), m + f), np.int64)
        self._draws = streams.uniform(self._n_draws)
        self.observation = self._opening()

    def advance(self, actions: Actions) -> Step:
        self._draws = self._streams.uniform(self._n_draws)
        self.actions, shared, own, profits, records = economy.play_round(
            self._constants, self.manufacturers, self.firms, self.idle, self._draws, actions
        )
        self._last_round = profits, records
        return Step(self._observe(shared, own), profits, records)

    def observe_again(self) -> Observation:
        rows = np.flatnonzero((self._constants[:, self._columns] != self.levers.levels).any(1))
        if not len(rows):
            return self.observation
        self._constants[:, self._columns] = self.levers.levels
        if self._last_round is None:
            return self._opening()
        shared, own = self._in_full.shared.copy(), self._in_full.own.copy()
        self._fill_in(rows, *(array[rows] for array in self._last_round), shared, own)
        self._in_full = Observation.around(self._game.layout, shared, own)
        return self._in_full.without(self._game.withheld)

    def traits(self) -> dict[str, Floats]:
        of_firms = np.full(self.firms.shape, np.nan)
        return {"productivity": np.hstack([self.manufacturers["productivity"], of_firms])}

    def state(self) -> Features:
        seen, m = self._in_full, self.manufacturers.shape[1]
        parts: list[ArrayLike] = [
            seen.shared,
            self.actions,
            seen["productivity"][:, :m],
            seen["profit_gain"][:, :m],
            self.manufacturers["maturity"],
            seen["entry_cost"][:, m:],
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _opening(self) -> Observation:
        remembered = economy.open_economy(
            self._constants, self.manufacturers, self.firms, self.idle
        )
        shared = np.empty((len(self.idle), len(economy.SHARED)), np.float32)
        own = np.empty((*self.actions.shape, len(economy.OWN)), np.float32)
        self._fill_in(np.arange(len(self.idle)), *remembered, shared, own)
        return self._observe(shared, own)

    def _fill_in(self, rows: Indices, *arrays: Any) -> None:
        books = self._constants, self.manufacturers, self.firms, self._draws, self.actions
        economy.observe_rows(rows, *books, *arrays)

    def _observe(self, shared: Features, own: Features) -> Observation:
        if self._identity is not None:
            identity = np.broadcast_to(self._identity[:, None], (*own.shape[:2], 1))
            own = np.concatenate([own, identity], axis=2, dtype=np.float32)
        self._in_full = Observation.around(self._game.layout, shared, own)
        return self._in_full.without(self._game.withheld)
