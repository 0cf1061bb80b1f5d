"""Which scenarios an evaluation plays, and who else plays them."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, cast

from pydantic import Field

from coadapt.core.errors import UsageError
from coadapt.core.names import letters, unknown
from coadapt.core.parameters import Count, Positive, Whole, checked
from coadapt.core.policy import Policy
from coadapt.core.scenario import Anchors, Metric, Scenario
from coadapt.core.user_files import names_code
from coadapt.core.world import World
from coadapt.evaluation.statistics import FEWEST_RUNS
from coadapt.policies import CoinFlip
from coadapt.registry import BEST_RULE, VALIDATION, WorldEntry, entries, entry_of, find_world

SUITE_VERSION = 3
"""Goes up when a scenario, a baseline, a metric or an anchor changes."""

MOST_RUNS = 1000
FIRST_EVALUATION_SEED = 10**12
"""Evaluation seeds start here. SB3's are below 2**32, and those of `train` above 2**62."""

COIN, OPEN_LOOP = "coin flipper", "best open-loop"
EXPLOITABILITY, _RANKED = "exploitability", "ranked"


def evaluation_seeds(runs: int, seed: int = 0) -> range:
    """The episodes' seeds. Each value of `seed` has a block of its own."""
    runs = checked("runs", runs, Annotated[Count, Field(ge=FEWEST_RUNS, le=MOST_RUNS)])
    seed = checked("seed", seed, Annotated[Whole, Field(lt=FIRST_EVALUATION_SEED // MOST_RUNS)])
    first = FIRST_EVALUATION_SEED + seed * MOST_RUNS
    return range(first, first + runs)


def validation_seeds(runs: int, seed: int = 0) -> range:
    """As `evaluation_seeds`, for validation scenarios. They start at 3 * 10**12."""
    first = evaluation_seeds(runs, seed).start + 2 * FIRST_EVALUATION_SEED
    return range(first, first + runs)


def selection_seeds(count: int) -> range:
    """For choosing among policies, so that the choice is measured on other seeds."""
    return range(2 * FIRST_EVALUATION_SEED, 2 * FIRST_EVALUATION_SEED + count)


class Contest(Scenario):
    """A scenario that knows the entry of its world, and so who else plays it."""

    entry: WorldEntry
    is_validation: bool

    @classmethod
    def of(cls, scenario: Scenario, entry: WorldEntry, is_validation: bool = False) -> Self:
        contest = cls(*scenario)
        contest.entry, contest.is_validation = entry, is_validation
        return contest

    def seeds(self, runs: int, seed: int = 0) -> range:
        return (validation_seeds if self.is_validation else evaluation_seeds)(runs, seed)

    @property
    def reference(self) -> Policy:
        return self.entry.reference_in(self.world)

    @property
    def baselines(self) -> dict[str, Policy]:
        """Those that can play here, the reference first."""
        entry, reference = self.entry, self.reference
        if reason := reference.incompatibility(self.world.seats):
            raise UsageError(f"The reference agent {reference!r} cannot play here: {reason}.")
        rule = {BEST_RULE: entry.best_rule} if entry.best_rule else {}
        others = {**rule, COIN: CoinFlip(), **entry.baselines_in(self.world)}
        if repr(reference) == repr(others[COIN]):
            del others[COIN]
        able = {k: v for k, v in others.items() if not v.incompatibility(self.world.seats)}
        anchor = {OPEN_LOOP: self.anchors.open_loop} if self.anchors else {}
        return {entry.reference_label: reference, **able, **anchor}

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those that are measured from its runs."""
        seats = self.world.seats
        return {
            name: metric
            for name, metric in metrics_of(self.entry).items()
            if len(seats) >= metric.least_seats
            and (seats.is_everyone or not metric.needs_every_seat)
            and name != EXPLOITABILITY
        }


def metrics_of(entry: WorldEntry) -> dict[str, Metric]:
    total = Metric(lambda runs, world: runs["mean_return"], return_format(entry.training_worlds[0]))
    gain = entry.metrics.get("return", total)._replace(lower_is_better=True, is_expected_gain=True)
    return {"return": total, **entry.metrics, EXPLOITABILITY: gain}


def return_format(world: World) -> str:
    """A format that gives a large return in this world four digits."""
    large = world.seats.game.reward_scale * world.max_cycles
    return f".{max(3 - math.floor(math.log10(large)), 0)}f"


def short(full_name: str) -> str:
    """A scenario's name without that of its world."""
    return full_name.split("/", 1)[-1].removeprefix(f"{VALIDATION}/")


def contests_of(chosen: Iterable[WorldEntry]) -> dict[str, Contest]:
    return {
        name: Contest.of(scenario, entry)
        for entry in chosen
        for name, scenario in entry.scenarios_by_full_name.items()
    }


def validation_of(chosen: Iterable[WorldEntry]) -> dict[str, Contest]:
    return {
        name: Contest.of(scenario, entry, is_validation=True)
        for entry in chosen
        for name, scenario in entry.validation_by_full_name.items()
    }


def select(wanted: Any) -> dict[str, Contest]:
    """From scenarios' names, worlds' names, classes or `file.py:Class`, worlds and `Scenario`s."""
    if isinstance(wanted, Mapping):
        return {str(name): _own(given) for name, given in wanted.items()}
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str | Scenario)
    chosen: dict[str, Contest] = {}
    for given in wanted if is_several else [wanted]:
        if isinstance(given, World | Scenario):
            contest = _own(given)
            name = f"{contest.entry.short_name}/{contest.description}"
            if name in chosen and chosen[name].world is not contest.world:
                raise UsageError(f"Two scenarios are called {name}. Name them in a dict.")
            chosen[name] = contest
        elif names_code(given) or isinstance(given, type):
            chosen |= contests_of([find_world(given)])
        else:
            chosen |= _named(str(given))
    if not chosen:
        raise UsageError("scenarios must name at least one scenario.")
    return chosen


def _own(given: Any) -> Contest:
    if hasattr(given, "entry"):
        return cast(Contest, given)
    scenario = Scenario(repr(given), given) if isinstance(given, World) else given
    if not isinstance(scenario, Scenario) or not isinstance(scenario.world, World):
        raise UsageError(f"Expected a world or a Scenario, not {given!r}.")
    if anchors := scenario.anchors:
        if not isinstance(anchors, Anchors):
            raise UsageError(f"Expected coadapt.Anchors(open_loop, gap), not {anchors!r}.")
        checked("gap of the anchors", anchors.gap, Positive)
    entry = entry_of(scenario.world)
    return Contest.of(scenario, entry, any(scenario is one for one in entry.validation.values()))


def _named(name: str) -> dict[str, Contest]:
    known = contests_of(entries()) | validation_of(entries())
    matches = {k: c for k, c in known.items() if letters(name) in map(letters, _names_of(k, c))}
    if not matches:
        raise unknown("scenario", name, [*(entry.short_name for entry in entries()), *known])
    return matches


def _names_of(full_name: str, contest: Contest) -> list[str]:
    """Its own name, and those of the groups that it is in."""
    worlds = [contest.entry.name, contest.entry.short_name]
    groups = [VALIDATION] if contest.is_validation else [_RANKED] if contest.anchors else []
    own = [full_name.partition("/")[2], *groups]
    names = [*(f"{world}/{name}" for world in worlds for name in own)]
    names += groups if contest.entry.game != "planner" else []  # which is played only when named
    return names if contest.is_validation else [*worlds, *names]
