"""What one seat earns by playing another policy, while the others go on as they were."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from coadapt.core.arrays import Actions, Floats, Indices
from coadapt.core.cost import Cost
from coadapt.core.observation import Observation
from coadapt.core.policy import Policy
from coadapt.core.progress import Progress
from coadapt.core.seats import Seats
from coadapt.core.simulation import seat_returns
from coadapt.core.streams import Streams
from coadapt.core.team import Group, Policies, Team, assign
from coadapt.core.world import World
from coadapt.evaluation.candidates import reason_to_skip
from coadapt.evaluation.deviation_world import DeviationWorld
from coadapt.evaluation.suite import selection_seeds
from coadapt.policies import Fixed
from coadapt.policies.catalogue import POLICIES
from coadapt.training.loop import train

BEST_RESPONSE_STEPS = 100_000
_BEST_RESPONSE_WORLDS = 32
_MOST_CONSTANTS = 1000  # each costs a run, and a run's cost grows with the actions too
_ROUNDING = 1e-9


class Trial(NamedTuple):
    """A deviator in a seat, and its mean gain on the selection seeds."""

    gain: float
    agent: str
    """The name of the seat; or "any patron", say, where each episode draws one."""
    deviator: str
    policy: Policy
    world: DeviationWorld


def built_in_learners() -> dict[str, Policy]:
    """The built-in policies that react to what they see or earn."""
    return {name: cls() for name, cls in POLICIES.items() if not cls.open_loop}


def with_more(deviators: Mapping[str, Policy], more: Mapping[str, Policy]) -> dict[str, Policy]:
    """Where a name is taken, both stay."""
    renamed = {f"{k} (yours)" if k in deviators else k: one for k, one in more.items()}
    return {**deviators, **renamed}


class Deviations:
    """Tries deviators against `policy` on the selection seeds, and measures the best on others."""

    def __init__(self, world: World, policy: Policies, n_selection_runs: int) -> None:
        self._world, self._policy, self._seeds = world, policy, selection_seeds(n_selection_runs)
        self._conforming = self.conforming_returns(self._seeds)
        self.trials: list[Trial] = []

    def best_by_role(
        self,
        n_seats: int,
        more_deviators: Mapping[str, Policy],
        best_response_steps: int | None,
        progress: Progress | None = None,
    ) -> dict[str, Trial]:
        """Try the constant actions and these deviators in each role, and perhaps train one."""
        seats, best = self._world.seats, {}
        actions = np.unique(np.linspace(0, seats.game.n_actions - 1, _MOST_CONSTANTS).round())
        constants = {f"Fixed(action={a:.0f})": Fixed(action=a) for a in actions}
        deviators = with_more(constants, more_deviators)
        for role in seats.role_names:
            trials = [
                trial
                for agent, positions in self._sampled_seats(role, n_seats).items()
                for trial in self._try_out(
                    agent, DeviationWorld(self._world, self._policy, positions), deviators
                )
            ]
            if best_response_steps:
                _, agent, _, _, world = best_of(trials)
                trials += self._try_out(agent, world, _best_responses(world, best_response_steps))
            best[role] = best_of(trials)
            self.trials += trials
            if progress:
                progress(1 / len(seats.role_names))
        return best

    def conforming_returns(self, seeds: Sequence[int]) -> Floats:
        return seat_returns(self._world, assign(self._policy, self._world.seats), seeds)

    def _sampled_seats(self, role: str, count: int) -> dict[str, Indices]:
        """Where seats differ, those at evenly spaced ranks of return, from the lowest up."""
        seats = self._world.seats
        positions = seats.with_role(role)
        returns = self._conforming[:, positions]
        if len(positions) > count and not _seats_differ(returns):
            return {f"any {role}": positions}
        ranks = np.linspace(0, len(positions) - 1, min(count, len(positions))).round().astype(int)
        sampled = positions[returns.mean(0).argsort(kind="stable")[ranks], None]
        return {seats.take(one).names[0]: one for one in sampled}

    def _try_out(
        self, agent: str, world: DeviationWorld, deviators: Mapping[str, Policy]
    ) -> list[Trial]:
        """Play those of `deviators` that can take this seat."""
        able = {name: one for name, one in deviators.items() if not reason_to_skip(one, world)}
        forgone = _of_drawn_seats(self._conforming, world, self._seeds)
        gains = (_returns(world, list(able.values()), self._seeds) - forgone).mean(1)
        return [
            Trial(gain, agent, *named, world)
            for gain, named in zip(gains, able.items(), strict=True)
        ]


def best_of(trials: Iterable[Trial]) -> Trial:
    """The earliest of those that gained most, whether or not it gained at all."""
    return max(trials, key=lambda trial: trial.gain)


def measured_gains(trial: Trial, seeds: Sequence[int], conforming: Floats) -> Floats:
    """For each of `seeds`, given every seat's return on them when none deviates."""
    world, forgone = trial.world, _of_drawn_seats(conforming, trial.world, seeds)
    gains: Floats = _returns(world, [trial.policy], seeds)[0] - forgone
    # A drawn seat's luck has mean 0. Taking out what it explains is a control variate.
    control = forgone - conforming[:, world.positions].mean(1)
    if control.std() <= _ROUNDING * np.abs(forgone).max():
        return gains
    slope = np.clip(np.cov(gains, control)[0, 1] / control.var(ddof=1), -1, 0)
    adjusted: Floats = gains - slope * control
    return adjusted


def _returns(world: DeviationWorld, deviators: Sequence[Policy], seeds: Sequence[int]) -> Floats:
    """(deviators, seeds), from one batch."""
    rows, each = [one for one in deviators for _ in seeds], [*seeds] * len(deviators)
    returns = seat_returns(
        world, lambda at: [Group(_ByReplicate(rows[at], each[at]), world.seats)], each
    )
    return returns.reshape(len(deviators), -1)


def _of_drawn_seats(returns: Floats, world: DeviationWorld, seeds: Sequence[int]) -> Floats:
    return returns[np.arange(len(seeds)), world.drawn_positions(Streams(seeds))]


def _seats_differ(returns: Floats) -> bool:
    """By an analysis of variance of (episodes, seats), at the 1% level."""
    n_episodes, n_seats = returns.shape
    relative = returns - returns.mean(1, keepdims=True)
    between, within = n_episodes * relative.mean(0).var(), relative.var(0, ddof=1).mean()
    critical = special.fdtri(n_seats - 1, (n_seats - 1) * (n_episodes - 1), 0.99)
    return bool(between > max(critical * within, (_ROUNDING * np.abs(returns).max()) ** 2))


def _best_responses(world: World, steps: int) -> dict[str, Policy]:
    n_worlds = min(_BEST_RESPONSE_WORLDS, max(steps // world.max_cycles // 2, 1))
    training = train(world, "IPPO", steps=steps, n_worlds=n_worlds)
    if training.interrupted:
        raise KeyboardInterrupt
    return {
        "trained best response, greedy": training.policy.replace(sample=False),
        "trained best response": training.policy,
    }


class _ByReplicate(Policy):
    """Another policy in each replicate. One batch then pays the world's overhead only once."""

    def __init__(self, policies: Sequence[Policy], seeds: Sequence[int]) -> None:
        self._policies, self._seeds = policies, seeds

    def __repr__(self) -> str:
        return "A deviator"

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._teams: list[tuple[slice, Team]] = []
        for _, alike in itertools.groupby(range(len(streams)), lambda i: id(self._policies[i])):
            rows = list(alike)
            # Streams of another episode, since the population may draw from this seat's own.
            own = Streams([self._seeds[row] for row in rows], episode=1)
            team = Team([Group(self._policies[rows[0]], seats)], seats, own)
            self._teams.append((slice(rows[0], rows[-1] + 1), team))
        self._seen: list[Observation] = []

    def act(self, observation: Observation) -> Actions:
        self._seen = self._seen or self._split(observation)
        pairs = zip(self._teams, self._seen, strict=True)
        return np.concatenate([team.act(seen) for (_, team), seen in pairs])

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        befores, self._seen = self._seen, self._split(next_observation)
        for (rows, team), before, after in zip(self._teams, befores, self._seen, strict=True):
            if team.learns:
                team.update(before, actions[rows], rewards[rows], after)

    def cost_estimate(self, seats: Seats) -> Cost:
        return self._policies[0].cost_estimate(seats)

    def _split(self, seen: Observation) -> list[Observation]:
        return [
            Observation.around(seen.layout, seen.shared[at], seen.own[at]) for at, _ in self._teams
        ]
