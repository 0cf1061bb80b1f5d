"""The El Farol bar problem (Arthur 1994), as Rand and Stonedahl (2007) set it up."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from coadapt.core.arrays import Actions, Features, Floats
from coadapt.core.compiled import kernel
from coadapt.core.cost import Cost, require_memory
from coadapt.core.errors import UsageError
from coadapt.core.levers import Lever, Levers, Schedule, check_schedule, levers_of
from coadapt.core.observation import Feature, Layout, Observation
from coadapt.core.parameters import (
    AgentCount,
    Count,
    Flag,
    Parameters,
    Real,
    Rounds,
    Whole,
    checked,
    differ_only_in,
)
from coadapt.core.seats import Game, Seats
from coadapt.core.streams import Streams
from coadapt.core.world import Display, Episode, Record, Step, World
from coadapt.envs import cues
from coadapt.envs.neighbours import Graph, Neighbours, graph_of
from coadapt.envs.public_signal import Signal, with_signal_cues

_INDIVIDUAL, _SHARED, _DIFFERENCE = range(3)
_REWARD_RULES = {"individual": _INDIVIDUAL, "shared": _SHARED, "difference": _DIFFERENCE}


def _as_pairs(schedule: object) -> object:
    if isinstance(schedule, str):
        raise ValueError("should map weeks to capacities; on the command line, {250=40}")
    if not isinstance(schedule, Mapping):
        return schedule
    # The keys of a TOML or JSON table can only be text.
    return [(int(w) if isinstance(w, str) else w, capacity) for w, capacity in schedule.items()]


class ElFarol(Parameters, World):
    """Each week, patrons choose at once to stay home (0) or go (1) to a bar that may be crowded."""

    n_agents: Annotated[AgentCount, "Patrons."] = 100
    capacity: Annotated[Whole, Lever(), "The bar is crowded when more than this many go."] = 60
    max_cycles: Annotated[Rounds, "Weeks in an episode."] = 500
    history: Annotated[Count, Field(le=10_000), "Past attendances in an observation."] = 20
    uncrowded_payoff: Annotated[Real, "For going when the bar is not crowded."] = 1.0
    crowded_payoff: Annotated[Real, "For going when it is crowded."] = -1.0
    home_payoff: Annotated[Real, "For staying home."] = 0.0
    crowded_home_payoff: Annotated[
        Real | None, "For staying home when the bar is crowded. By default, home_payoff."
    ] = None
    information: Annotated[
        Literal["public", "own_experience", "neighbours"],
        "Whether a patron learns every attendance, only those of its own visits, or only the "
        "share of its neighbours who went.",
    ] = "public"
    neighbours: Annotated[
        Neighbours,
        "Their number on a ring, a list of seats for each patron, or a NetworkX graph. "
        "By default, a ring with 4.",
    ] = None
    signal: Annotated[
        Whole, Field(le=1000), "Values of a random signal that all see each week; 0 for none."
    ] = 0
    reward: Annotated[
        Literal["individual", "shared", "difference"],
        "A patron's own payoff, the mean payoff, or what its going added to the total.",
    ] = "individual"
    capacity_schedule: Annotated[
        tuple[tuple[Whole, Whole], ...],
        BeforeValidator(_as_pairs),
        "Unannounced changes, as {week: capacity from that week on}.",
    ] = ()
    observe_identity: Annotated[Flag, "Add a patron's seat, from 0 to 1, to what it sees."] = False
    toll: Annotated[
        Real,
        Lever(spending=lambda toll, records: -toll * records["attendance"]),
        "Taken off the payoff of each patron who goes.",
    ] = 0.0
    notice: Annotated[
        Whole | None, Lever(), "The attendance that is posted in place of last week's true one."
    ] = None
    schedule: Annotated[
        Schedule, "Unannounced changes of toll and notice, as {week: {lever: its level}}."
    ] = ()

    @classmethod
    def minority_game(cls, n_agents: int = 101, **parameters: Any) -> Self:
        """Challet and Zhang's game: each of the smaller side wins 1, and the others lose 1."""
        rules = cls.minority_rules(n_agents)
        if fixed := parameters.keys() & rules.keys():
            raise UsageError(
                f"A minority game sets {min(fixed)} itself. For a variant, use .replace."
            )
        return cls(**rules, **parameters)

    @staticmethod
    def minority_rules(n_agents: int) -> dict[str, Any]:
        if checked("n_agents", n_agents, AgentCount) % 2 == 0:
            raise UsageError(f"A minority game needs an odd n_agents, not {n_agents}.")
        going = {"uncrowded_payoff": 1, "crowded_payoff": -1}
        staying = {"home_payoff": -1, "crowded_home_payoff": 1}
        return {"n_agents": n_agents, "capacity": n_agents // 2, **going, **staying}

    def with_hidden(self, /, **changes: Any) -> Self:
        """A drawn schedule adds to the bar's own."""
        if "capacity" in changes and 0 in dict(self.capacity_schedule):
            raise UsageError("A drawn capacity would never hold: the schedule sets it in week 0.")
        drawn = dict(self.replace(**{"capacity_schedule": (), **changes}).capacity_schedule)
        if (last := max(drawn, default=0)) >= self.max_cycles:
            raise UsageError(
                f"The schedule's week {last} never comes: max_cycles is {self.max_cycles}, "
                "and weeks count from 0."
            )
        schedule = dict(self.capacity_schedule) | drawn
        return super().with_hidden(**changes | {"capacity_schedule": schedule})

    @property
    def reward_unit(self) -> float:
        """The reward that an observation shows as 1."""
        return float(max(map(abs, self.announced.payoffs.values())) or 1)

    @property
    def payoffs(self) -> dict[str, float]:
        return {
            "uncrowded_payoff": self.uncrowded_payoff,
            "crowded_payoff": self.crowded_payoff,
            "home_payoff": self.home_payoff,
            "crowded_home_payoff": (
                self.home_payoff if self.crowded_home_payoff is None else self.crowded_home_payoff
            ),
        }

    @property
    def payoff_parameters(self) -> tuple[str, ...]:
        """The payoffs of a minority game are the game itself, which its agents are made for."""
        is_minority = self.minority_rules(1).items() >= self.payoffs.items()
        return ("toll",) if is_minority else ("toll", *self.payoffs)

    @property
    def scheduled_changes(self) -> list[tuple[int, str, Any]]:
        capacities = [(week, "capacity", capacity) for week, capacity in self.capacity_schedule]
        return capacities + super().scheduled_changes

    def check(self) -> None:
        check_schedule(self)
        scheduled = [dict(changes) for _, changes in self.schedule]
        if any("capacity" in changes for changes in scheduled):
            raise UsageError("To schedule the capacity, use capacity_schedule={week: capacity}.")
        for notice in (self.notice, *(changes.get("notice") for changes in scheduled)):
            if notice is None:
                continue
            if notice > self.n_agents:
                raise UsageError(
                    f"A notice of {notice:g} is more than the {self.n_agents} patrons."
                )
            if self.information != "public":
                raise UsageError(
                    f"A notice replaces the public attendance, and with information="
                    f"{self.information!r} there is none."
                )
        if len(dict(self.capacity_schedule)) < len(self.capacity_schedule):
            raise UsageError("ElFarol.capacity_schedule names a week twice.")
        if self.neighbours is not None and self.information != "neighbours":
            raise UsageError('ElFarol.neighbours does nothing without information="neighbours".')
        require_memory(self.cost_estimate.n_bytes, f"With {self.information}, n_agents × history")

    @cached_property
    def _graph(self) -> Graph | None:
        is_local = self.information == "neighbours"
        return graph_of(self.neighbours, self.n_agents) if is_local else None

    @property
    def _signal_field(self) -> list[Feature]:
        return [Feature("signal", length=self.signal)] if self.signal else []

    @cached_property
    def seats(self) -> Seats:
        attendance = [Feature("attendance", length=self.history)]
        own = [Feature("last_action"), Feature("last_reward", low=-1)]
        if self._graph:
            own.append(Feature("neighbourhood"))
        if self.observe_identity:
            own.append(Feature("identity"))
        public, full = self.information == "public", (self.capacity + 0.5) / self.n_agents
        shared, own = (attendance, own) if public else ([], attendance + own)
        states = {"last_action": [0.5], "attendance": [full - 0.15, full, full + 0.15]}
        # These cues bound the capacity by the town's attendance, which neighbours only hint at.
        room = None if self._graph else cues.EL_FAROL
        return Game(
            name="el_farol",
            roles={"patron": self.n_agents},
            layout=Layout(shared + self._signal_field, own),
            rules={"n_agents": self.n_agents, "capacity": self.capacity, **self.payoffs},
            reward_scale=self.reward_unit,
            actions=("Home", "Bar"),
            states={**states, "signal": self.signal} if self.signal else states,
            histories=["attendance"],
            cues=with_signal_cues(room) if self.signal else room,
        ).all_seats()

    @property
    def records(self) -> Mapping[str, Record]:
        return {
            "attendance": Record("Attendance", int, is_total=True),
            "societal_benefit": Record("Societal benefit", int, is_total=True),
            "capacity": Record("Capacity", int, secret=bool(self.capacity_schedule)),
            **({"signal": Record("Signal", int)} if self.signal else {}),
        }

    @property
    def state_layout(self) -> Layout:
        return Layout(
            [
                Feature("attendance", length=self.history),
                Feature("capacity"),
                Feature("last_actions", length=self.n_agents),
                *self._signal_field,
            ]
        )

    @property
    def display(self) -> Display:
        return Display("El Farol", ("attendance", "capacity"), self.n_agents, "Patrons")

    @property
    def cost_estimate(self) -> Cost:
        private = 0 if self.information == "public" else self.history
        n_edges = len(self._graph.seen) if self._graph else 0
        return Cost(
            self.n_agents * (64 + 8 * private) + 8 * (self.history + self.signal),
            self.n_agents * (1 + private) + n_edges,
        )

    def start(self, streams: Streams) -> Episode:
        return _Bar([self], streams.for_world())

    def start_together(self, worlds: Sequence[Any], streams: Streams) -> Episode | None:
        changeable = "capacity_schedule", "schedule", *levers_of(self)
        if type(self) is ElFarol and differ_only_in(worlds, *changeable):
            return _Bar(worlds, streams.for_world())
        return None


class _Bar(Episode):
    levers: Levers

    def __init__(self, worlds: Sequence[ElFarol], streams: Streams) -> None:
        """`worlds` has one for all the replicates, or one for each, with its own levers."""
        world = worlds[0]
        n, game = world.n_agents, world.seats.game
        self._layout = game.layout
        self._public, self._graph = world.information == "public", world._graph
        self._signal = Signal(world.signal, streams) if world.signal else None
        self._rules: Any = (*world.payoffs.values(), _REWARD_RULES[world.reward], world.reward_unit)
        self.levers = Levers(worlds, len(streams))
        self._columns = self.levers.columns["capacity"], self.levers.columns["toll"]
        self._posted: Features | None = None  # the history as shown, once there has been a notice
        false_history = streams.each(lambda rng: rng.integers(0, n, world.history))
        self._history = (false_history / n).astype(np.float32)
        self.actions = np.zeros((len(streams), n), np.int64)

        own = np.zeros((len(streams), n, self._layout.n_own), np.float32)
        if not self._public:
            own[:, :, : world.history] = self._history[:, None]
        if self._graph:
            own[:, :, game.layout.locate("neighbourhood")[1]] = self._graph.degrees / n
        if world.observe_identity:
            own[:, :, -1] = np.linspace(0, 1, n)
        self.observation = self._observe(own)
        self.observation = self.observe_again()

    def advance(self, actions: Actions) -> Step:
        before = self.observation.own
        self._history, own, rewards, records = _play_week(
            actions,
            self._history,
            before,
            self._public,
            self.levers.levels,
            *self._columns,
            *self._rules,
        )
        if self._graph:
            self._graph.look(actions, before, own, self._history.shape[1])
        elif not self._public:
            _remember_visits(actions, self._history, before, own)
        if self._signal:
            records = self._signal.end_week(records)
        if self._posted is not None:
            self._post(self._posted[:, :-1])
        return Step(self._observe(own), rewards, records)

    def observe_again(self) -> Observation:
        if self._posted is None and np.isnan(self.levers["notice"]).all():
            return self.observation
        self._post((self._history if self._posted is None else self._posted)[:, 1:])
        return self._observe(self.observation.own)

    def state(self) -> Features:
        capacity = np.minimum(self.levers["capacity"][:, None] / self.actions.shape[1], 1)
        state = np.concatenate([self._history, capacity, self.actions], axis=1, dtype=np.float32)
        return self._signal.beside(state) if self._signal else state

    def _post(self, earlier: Features) -> None:
        notice = self.levers["notice"][:, None] / self.actions.shape[1]
        newest = np.where(np.isnan(notice), self._history[:, :1], notice)
        self._posted = np.concatenate([newest, earlier], axis=1, dtype=np.float32)

    def _observe(self, own: Features) -> Observation:
        history = self._history if self._posted is None else self._posted
        shared = history if self._public else history[:, :0]
        if self._signal:
            shared = self._signal.beside(shared)
        return Observation.around(self._layout, shared, own)


@kernel
def _play_week(
    went: Actions,
    history: Features,
    own: Features,
    public: bool,
    levers: Floats,
    capacity_column: int,
    toll_column: int,
    untolled_uncrowded: float,
    untolled_crowded: float,
    home: float,
    crowded_home: float,
    reward_rule: int,
    reward_scale: float,
) -> tuple[Features, Features, Floats, Floats]:
    """Return the next history (W, H) and own features (W, N, K), the rewards and the records.
    The columns of a private history are left for the caller to fill."""
    n_worlds, n = went.shape
    n_remembered = 0 if public else history.shape[1]
    next_history, next_own = np.empty_like(history), np.empty_like(own)
    rewards, records = np.empty((n_worlds, n)), np.empty((n_worlds, 3))
    for w in range(n_worlds):
        attendance, capacity = 0, levers[w, capacity_column]
        toll = levers[w, toll_column]
        uncrowded, crowded = untolled_uncrowded - toll, untolled_crowded - toll
        for i in range(n):
            attendance += went[w, i]
        payoff, at_home = (uncrowded, home) if attendance <= capacity else (crowded, crowded_home)
        total = attendance * payoff + (n - attendance) * at_home
        if reward_rule == _INDIVIDUAL:
            for_going, for_staying = payoff, at_home
        elif reward_rule == _SHARED:
            for_going = for_staying = total / n
        else:
            others = attendance - 1
            payoff, at_home = (uncrowded, home) if others <= capacity else (crowded, crowded_home)
            total_without = others * payoff + (n - others) * at_home
            for_going, for_staying = total - total_without, 0.0
        records[w, 0] = attendance
        records[w, 1] = attendance if attendance <= capacity else 0
        records[w, 2] = capacity

        next_history[w, 0] = attendance / n
        for age in range(1, history.shape[1]):
            next_history[w, age] = history[w, age - 1]
        seen_going = min(max(for_going / reward_scale, -1.0), 1.0)
        seen_staying = min(max(for_staying / reward_scale, -1.0), 1.0)
        for i in range(n):
            goes = went[w, i]
            rewards[w, i] = for_going if goes else for_staying
            next_own[w, i, n_remembered] = goes
            next_own[w, i, n_remembered + 1] = seen_going if goes else seen_staying
        for column in range(n_remembered + 2, own.shape[2]):
            for i in range(n):
                next_own[w, i, column] = own[w, i, column]
    return next_history, next_own, rewards, records


@kernel
def _remember_visits(went: Actions, history: Features, own: Features, next_own: Features) -> None:
    for w in range(len(went)):
        for i in range(went.shape[1]):
            shift = 1 if went[w, i] else 0
            next_own[w, i, 0] = history[w, 0]
            for age in range(shift, history.shape[1]):
                next_own[w, i, age] = own[w, i, age - shift]
