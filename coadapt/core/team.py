"""Policies in their seats: who plays where, and one checked `act` for all of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from coadapt.core.actions import checked_actions
from coadapt.core.arrays import Actions, Floats, Indices, as_slice
from coadapt.core.cost import Cost, require_memory
from coadapt.core.errors import UsageError
from coadapt.core.frozen import copied, read_only
from coadapt.core.names import unknown
from coadapt.core.observation import Observation, ObservationCache
from coadapt.core.parameters import Parameters
from coadapt.core.per_agent import PerAgent
from coadapt.core.policy import Policy, require_policy
from coadapt.core.seats import Seats
from coadapt.core.streams import Streams
from coadapt.core.trainable import known_state

Policies = Policy | Mapping[str, Policy]
"""One policy for all seats, or one for each role or agent, by name."""


class Group(NamedTuple):
    """A policy and the seats that it plays."""

    policy: Policy
    seats: Seats


def role_of_agent(name: str) -> str | None:
    role, _, number = name.rpartition("_")
    return role if number.isdecimal() else None


def groups_of(policies: Policies, seats: Seats) -> list[Group]:
    if not isinstance(policies, Mapping):
        return [Group(policies, seats)]
    agents, roles = _by_agent(policies, seats)
    if missing := without_policy(policies, seats):
        raise UsageError(f"No policy was given for {missing}.")
    named = list(agents.values())
    positions = {role: np.setdiff1d(seats.with_role(role), named) for role in roles}
    positions |= {name: np.array([position]) for name, position in agents.items()}
    return [Group(policies[key], seats.take(at)) for key, at in positions.items() if len(at)]


def without_policy(policies: Mapping[str, Policy], seats: Seats) -> str | None:
    """A role or an agent among `seats` that a line-up leaves out."""
    agents, roles = _by_agent(policies, seats)
    for role in (role for role in seats.role_names if role not in roles):
        if len(left := np.setdiff1d(seats.with_role(role), list(agents.values()))):
            return seats.take(left[:1]).names[0] if agents else f"the role {role!r}"
    return None


def _by_agent(policies: Mapping[str, Policy], seats: Seats) -> tuple[dict[str, int], list[str]]:
    """The positions of the agents that a line-up names among `seats`, and the roles it names."""
    roles = [key for key in policies if key in seats.game.roles]
    if len(roles) == len(policies):
        return {}, roles
    known = [*seats.game.roles, *seats.game.all_seats().names]
    if others := policies.keys() - set(known):
        raise unknown("role or agent", others.pop(), known)
    return {name: i for i, name in enumerate(seats.names) if name in policies}, roles


def assign(policies: Policies, seats: Seats) -> list[Group]:
    """Give every seat its policy, or say why that cannot be done."""
    groups = [Group(_ready(policy), taken) for policy, taken in groups_of(policies, seats)]
    for policy, taken in groups:
        if reason := policy.incompatibility(taken):
            raise UsageError(f"{policy!r} cannot play here: {reason}.")
        require_memory(policy.cost_estimate(taken).n_bytes, f"{policy!r} in {len(taken):,} seats")
    return groups


def as_policy(given: Any) -> Any:
    """A class for one agent as a policy, and anything else as it is."""
    is_class = isinstance(given, type) and not issubclass(given, Parameters)
    return PerAgent(given) if is_class and hasattr(given, "act") else given


def _ready(given: Any) -> Policy:
    """A policy that was played by hand keeps what it has learned, which its next `reset` would
    forget."""
    require_policy(given := as_policy(given))
    can_load = type(given).load_state_dict is not Policy.load_state_dict
    if given._was_reset and can_load and (state := known_state(given)):
        return cast(Policy, copied(given).with_state(state, given.trained_on))
    return cast(Policy, given)


def share(seats: Seats, populations: Iterable[tuple[Policies, Indices]]) -> list[Group]:
    """Give each population its positions among `seats`."""
    seated = (assign(policy, seats.take(at)) for policy, at in populations if len(at))
    return [group for groups in seated for group in groups]


def total_cost(base: Cost, groups: Sequence[Group]) -> Cost:
    for policy, seats in groups:
        base = base.plus(policy.cost_estimate(seats))
    return base


def guarded(method: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's method. Two exceptions would otherwise end the run as if it had finished."""
    try:
        return method(*arguments)
    except (SystemExit, StopIteration) as error:
        owner, name = getattr(method, "__self__", "The callback"), getattr(method, "__name__", "it")
        cause = "called exit()" if isinstance(error, SystemExit) else "raised StopIteration"
        raise UsageError(f"{owner} {cause} in {name}.") from error


class Team:
    """Fresh copies of some policies, playing their groups of seats for one episode.

    `seats` are the seats that the arrays passed to `act` and `update` cover.
    """

    def __init__(self, groups: Sequence[Group], seats: Seats, streams: Streams) -> None:
        self.policies = [copied(group.policy) for group in groups]
        self._seats = [group.seats for group in groups]
        self._positions = [as_slice(np.searchsorted(seats.numbers, s.numbers)) for s in self._seats]
        self._shape = (len(streams), len(seats))
        self._alone = len(groups[0].seats) == len(seats)
        self._learners = [i for i, policy in enumerate(self.policies) if policy.needs_update]
        self._round = 0
        self._cache: ObservationCache[list[Observation]] = ObservationCache()
        for policy, taken in zip(self.policies, self._seats, strict=True):
            guarded(policy.reset, taken, streams.for_policy(int(taken.numbers[0])))

    @property
    def learns(self) -> bool:
        """Whether any of the policies has a use for `update`."""
        return bool(self._learners)

    def act(self, observation: Observation) -> Actions:
        """(W, n) actions, with 0 in any seat that no group holds."""
        if self._alone:
            return self._checked_act(0, observation)
        actions = np.zeros(self._shape, np.int64)
        for member, part in enumerate(self._cache(self._parts, observation)):
            actions[:, self._positions[member]] = self._checked_act(member, part)
        return actions

    def update(
        self, before: Observation, actions: Actions, rewards: Floats, after: Observation
    ) -> None:
        self._round += 1
        read_only(actions)  # they are yet to be recorded
        read_only(rewards)
        if self._alone:
            guarded(self.policies[0].update, before, actions, rewards, after)
            return
        if not self._learners:
            return
        befores, afters = self._cache(self._parts, before), self._cache(self._parts, after)
        for member in self._learners:
            at, policy = self._positions[member], self.policies[member]
            guarded(policy.update, befores[member], actions[:, at], rewards[:, at], afters[member])

    def _parts(self, observation: Observation) -> list[Observation]:
        return [observation.take(at) for at in self._positions]

    def _checked_act(self, member: int, observation: Observation) -> Actions:
        policy = self.policies[member]
        try:
            chosen = guarded(policy.act, observation)
            return checked_actions(chosen, self._shape[0], self._seats[member])
        except UsageError as error:
            error.args = (f"{policy!r} in round {self._round}: {error}",)
            raise
