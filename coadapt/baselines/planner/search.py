"""Finding the best constant, timetable and feedback rule of a planner's world."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from coadapt.baselines.planner.suite import CONSTANT, FEEDBACK, TIMETABLE
from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.names import look_up
from coadapt.core.parameters import Count, Whole, checked
from coadapt.core.planner import as_shown, in_own_units
from coadapt.core.policy import Policy
from coadapt.core.simulation import begin, play, seat_returns, simulate
from coadapt.core.streams import Streams
from coadapt.core.team import assign
from coadapt.core.world import World, require_world
from coadapt.evaluation.grids import planner_timetables
from coadapt.evaluation.suite import selection_seeds
from coadapt.policies import CoinFlip, FeedbackRule, Fixed, PlannerTimetable
from coadapt.policies.planner import Stages

_NEIGHBOURS, _FINALISTS = 16, 3
_MOST_STAGES = 100  # more would be a record of one episode's noise, and no timetable to read
_PERIODS = (2, 3, 4, 5, 7, 10, 12, 15, 20, 25, 30, 50)
_FIRST_CUTS = (0.15, 0.5, 0.85)  # as shares of the range that a field was seen to have

Ranges = Mapping[str, tuple[float, float]]


def find_baselines(
    world: World,
    *,
    runs: int = 64,
    refinements: int = 10,
    fields: str | Sequence[str] | None = None,
    imitate: Policy | None = None,
) -> dict[str, Policy]:
    """By name, the constant, the timetable and the feedback rule with the highest mean return.

    Each search races a grid of simple candidates. It then races the winner against changed copies
    of itself, again and again. It plays selection seeds, which no evaluation uses.

    Args:
        world: From `with_planner`.
        runs: The episodes on which a race's finalists are compared.
        refinements: The races after the first.
        fields: Those that a feedback rule may read. By default, all.
        imitate: A trained planner. What it did in some episodes is tried as timetables too.
    """
    names = [fields] if isinstance(fields, str) else fields
    return Search(world, runs, refinements).baselines(names, imitate)


class Search:
    def __init__(self, world: World, runs: int, refinements: int) -> None:
        require_world(world)
        if world.seats.game.name != "planner":
            raise UsageError(f"Expected a world from with_planner, not {world!r}.")
        self._world, self._seeds = world, selection_seeds(checked("runs", runs, Count))
        self._refinements = checked("refinements", refinements, Whole)
        self._actions, self._rng = range(world.seats.game.n_actions), np.random.default_rng(0)
        self._returns: dict[str, Floats] = {}

    @property
    def episodes(self) -> int:
        """Played so far."""
        return sum(map(len, self._returns.values()))

    def baselines(self, fields: Sequence[str] | None, imitate: Policy | None) -> dict[str, Policy]:
        ranges = self._ranges()
        if fields is not None:
            ranges = {name: look_up("varying field", name, ranges) for name in fields}
        imitations = [] if imitate is None else self._imitations(imitate)
        constant = self._race(Fixed(action=action) for action in self._actions)
        return {
            CONSTANT: constant,
            TIMETABLE: self._timetable(constant.action, imitations),
            FEEDBACK: self._feedback(constant.action, ranges),
        }

    def play(self, policy: Policy, seeds: Sequence[int] | None = None) -> Floats:
        """Its returns, by default on all the search's seeds."""
        groups = assign(policy, self._world.seats)
        return seat_returns(self._world, groups, seeds or self._seeds)[:, 0]

    def _timetable(self, usual: int, imitations: Sequence[Stages]) -> Policy:
        n_steps = self._world.max_cycles
        cycles = (
            PlannerTimetable(actions=(other, usual), cuts=(1,), period=period)
            for other in self._actions
            for period in _PERIODS
            if other != usual
        )
        steady = PlannerTimetable(actions=(usual,), cuts=())
        grid = [steady, *planner_timetables(self._world), *cycles, *imitations]

        def new_cut(rule: Any, near: Any) -> int:
            if near is None:
                return int(round((rule.period or n_steps) ** self._rng.random(), 0))
            return int(near + self._rng.choice([-1, 1]) * max(1, near * self._rng.random() / 3))

        return self._refined(grid, new_cut)

    def _feedback(self, usual: int, ranges: Ranges) -> Policy:
        """It starts from single cuts, and from ladders through all the actions. Cuts are placed
        on the scale of the observation, which is logarithmic for large records."""
        game = self._world.seats.game

        def cut_at(field: str, shown: float) -> float:
            return in_own_units(game, field, round(float(shown), 3))

        pairs = [pair for pair in itertools.permutations(self._actions, 2) if usual in pair]
        shapes: list[tuple[Any, Any]] = [(pair, [share]) for pair in pairs for share in _FIRST_CUTS]
        even = np.arange(1, len(self._actions)) / len(self._actions)
        for ladder in (self._actions, self._actions[::-1]):
            shapes += [(tuple(ladder), even**power) for power in (0.3, 1, 3)]
        grid = [
            FeedbackRule(field=name, actions=actions, cuts=cuts)
            for name, (low, high) in ranges.items()
            for actions, shares in shapes
            if len(set(cuts := tuple(cut_at(name, low + x * (high - low)) for x in shares)))
            == len(cuts)
        ]
        if not grid:
            raise UsageError("No field varies enough for a feedback rule to read it.")

        def new_cut(rule: Any, near: Any) -> float:
            low, high = ranges[rule.field]
            if near is None:
                return cut_at(rule.field, self._rng.uniform(low, high))
            shown = float(as_shown(game, rule.field, near).round(3))
            return cut_at(rule.field, shown + self._rng.normal(0, (high - low) / 12))

        return self._refined(grid, new_cut)

    def _race(self, candidates: Iterable[Policy]) -> Any:
        """Successive halving: the best quarter go on to four times as many seeds."""
        able = (one for one in candidates if not one.incompatibility(self._world.seats))
        left = list({repr(one): one for one in able}.values())
        for count in (max(len(self._seeds) // share, 1) for share in (16, 4, 1)):
            left.sort(key=functools.partial(self.mean_return, count=count), reverse=True)
            del left[max(len(left) // 4, _FINALISTS) :]
        return left[0]

    def mean_return(self, policy: Policy, count: int | None = None) -> float:
        known = self._returns.get(repr(policy), np.empty(0))
        if seeds := self._seeds[len(known) : count]:
            known = self._returns[repr(policy)] = np.append(known, self.play(policy, seeds))
        return float(known[:count].mean())

    def _refined(self, grid: Sequence[Stages], new_cut: Callable[[Any, Any], Any]) -> Policy:
        best: Stages = self._race(grid)
        for _ in range(self._refinements):
            changed = (self._changed(best, new_cut) for _ in range(20 * _NEIGHBOURS))
            untried = {repr(one): one for one in changed if one and repr(one) not in self._returns}
            rival = self._race([best, *list(untried.values())[:_NEIGHBOURS]])
            best = max(best, rival, key=self.mean_return)
        return best

    def _changed(self, rule: Stages, new_cut: Callable[[Any, Any], Any]) -> Stages | None:
        """With one cut moved, one action changed, or one stage added."""
        rng, cuts, actions = self._rng, list(rule.cuts), list(rule.actions)
        kind, action = rng.integers(3), int(rng.choice(self._actions))
        if kind == 0 and cuts:
            at = rng.integers(len(cuts))
            cuts[at] = new_cut(rule, cuts[at])
        elif kind == 1:
            actions[rng.integers(len(actions))] = action
        else:
            cuts = sorted([*cuts, cut := new_cut(rule, None)])
            actions.insert(cuts.index(cut) + rng.integers(2), action)
        kept = [i for i in range(len(cuts)) if actions[i] != actions[i + 1]]
        try:
            return rule.replace(
                cuts=[cuts[i] for i in kept], actions=[actions[0], *(actions[i + 1] for i in kept)]
            )
        except UsageError:  # the cuts are out of order, or past the period
            return None

    def _imitations(self, policy: Policy) -> list[Stages]:
        runs = simulate(self._world, policy, self._seeds[:_NEIGHBOURS], per_agent=True)
        found: list[Stages] = []
        for actions in runs["action"].values[..., 0]:
            cuts = np.flatnonzero(np.diff(actions)) + 1
            taken = actions[[0, *cuts]].tolist()
            found.append(PlannerTimetable(actions=taken, cuts=tuple(cuts.tolist())))
        return [one for one in found if len(one.actions) <= _MOST_STAGES]

    def _ranges(self) -> Ranges:
        """Of each field that varies, under the constants and under random actions."""
        layout = self._world.seats.game.layout
        seen = np.concatenate(list(self._observations()))
        firsts = {k: seen[:, layout[k]].reshape(len(seen), -1)[:, 0] for k in layout.names}
        ranges = {k: tuple(np.quantile(v, [0.02, 0.98]).tolist()) for k, v in firsts.items()}
        del ranges["elapsed"], ranges["last_action"]  # with these it would be a timetable
        return {k: (low, high) for k, (low, high) in ranges.items() if low < high}

    def _observations(self) -> Iterator[Any]:
        for policy in (CoinFlip(), *(Fixed(action=action) for action in self._actions)):
            started = begin(self._world, policy, Streams(self._seeds[:4]))
            yield from (s.observation.shared for _, s in play(*started, self._world.max_cycles))
