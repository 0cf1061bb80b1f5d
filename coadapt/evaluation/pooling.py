"""Which policies are trainings of one algorithm, and what a report says of their training."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from coadapt.core.policy import Policy, class_name
from coadapt.core.team import Policies
from coadapt.core.trainable import known_state
from coadapt.core.training_record import TrainingRecord
from coadapt.core.user_code import UserCode
from coadapt.core.world import World
from coadapt.jobs.identity import describe, difference
from coadapt.training.old_identity import difference_from_stored


def members_of(player: Policies) -> Mapping[str, Policy]:
    return player if isinstance(player, Mapping) else {"": player}


def difference_besides_seed(one: Policies, other: Policies) -> str | None:
    """Why they are not two trainings of one algorithm, or None if they are."""
    ours, theirs = members_of(one), members_of(other)
    if ours.keys() != theirs.keys():
        return "they are line-ups of other seats"
    found = (_difference(policy, theirs[key]) for key, policy in ours.items())
    return next(filter(None, found), None)


def _difference(one: Policy, other: Policy) -> str | None:
    records = one.training_record, other.training_record
    if records[0] and records[1]:
        ours, theirs = _without_seeds(records[0], records[1])
        return difference(ours, theirs, sides=("in one", "in another"))
    if any(records):
        return "only one has a record of its training"
    kinds = [
        (class_name(policy), repr(policy), policy.trainer_settings()) for policy in (one, other)
    ]
    return None if kinds[0] == kinds[1] else "their classes or settings differ"


def _without_seeds(*records: TrainingRecord) -> list[dict[str, Any]]:
    """What a training itself changed in the user's globals is no setting of it."""
    common = [k for k in records[0].code if all(record.code.get(k) for record in records)]
    earlier: Sequence[Any] = [record.start_from for record in records]
    if all(isinstance(one, TrainingRecord) for one in earlier):
        earlier = _without_seeds(*earlier)
    return [
        dataclasses.asdict(record)
        | {"algorithm": None, "seed": None, "start_from": start_from}
        | {"code": {name: record.code[name] for name in common}}
        for record, start_from in zip(records, earlier, strict=True)
    ]


def without_copies(players: Iterable[Policies]) -> list[Policies]:
    """The same policy twice is still one training."""

    def content(policy: Policy) -> str:
        record, code = policy.training_record, UserCode()
        seeds = [earlier.seed for earlier in record.lineage()] if record else []
        return str([seeds, describe(policy, code, "the policy"), code.digests])

    players = list(players)
    if len(players) < 2:
        return players
    return list({str([*map(content, members_of(p).values())]): p for p in players}.values())


def is_trained(policy: Policy) -> bool:
    return bool(policy.training_record or policy.trained_on or known_state(policy))


def records_of(trainings: Iterable[Policies]) -> list[TrainingRecord | None]:
    """Of each trained policy in them; None for one that has no record."""
    members = (one for player in trainings for one in members_of(player).values())
    return [one.training_record for one in members if is_trained(one)]


def were_trained_in(records: Iterable[TrainingRecord], world: World) -> bool:
    """Whether any of them, or a policy that it started from, was. Wrappers of the user's, further
    backgrounds and the length of an episode make no difference."""

    def bare(stored: Any) -> Any:
        if stored["class"] == "Planner":  # another game than the one inside
            return stored
        if not isinstance(stored.get("world"), Mapping):
            return stored | {"max_cycles": world.max_cycles} if "max_cycles" in stored else stored
        is_ours = stored["class"] in ("Drawn", "Mixed")
        return stored | {"world": bare(stored["world"])} if is_ours else bare(stored["world"])

    def within(stored: Any) -> Iterator[Any]:
        yield stored
        groups = stored.get("background", ()) if stored["class"] == "Mixed" else ()
        for count in range(len(groups)):
            yield stored | {"background": groups[:count]} if count else stored["world"]

    live = describe(world, UserCode(), "the world")
    stored = (one for record in records for earlier in record.lineage() for one in earlier.worlds)
    described = (one for one in stored if isinstance(one, Mapping))
    return any(not difference_from_stored(v, live) for one in described for v in within(bare(one)))
