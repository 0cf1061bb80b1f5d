"""The estimates that can be drawn from an evaluation's runs."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.names import find, letters, look_up, unknown
from coadapt.core.parameters import checked
from coadapt.core.training_record import TrainingRecord
from coadapt.evaluation.facts import CandidateFacts, MetricFacts, ScenarioFacts, WorldFacts
from coadapt.evaluation.leaderboard import LISTED, Board
from coadapt.evaluation.statistics import (
    Estimate,
    Statistic,
    episode_mean,
    interquartile_mean,
    paired_interval,
    pooled_interval,
    probability_of_improvement,
)
from coadapt.evaluation.suite import EXPLOITABILITY, Contest
from coadapt.registry import RUN_LABELS, VALIDATION

_GROUPS = {"ranked": False, VALIDATION: True}


class Comparison(NamedTuple):
    """Of one policy with another."""

    difference: Estimate
    """In overall score, or in a scenario's metric, seed by seed."""
    probability_of_improvement: Estimate
    """That a training of the first does better than one of the second, in a random scenario."""


class Split(NamedTuple):
    """A world's ranked scenarios, or its validation scenarios."""

    world: WorldFacts
    is_validation: bool

    @property
    def name(self) -> str:
        return self.world.short_name + f"/{VALIDATION}" * self.is_validation

    @property
    def title(self) -> str:
        return self.world.title + f", {VALIDATION}" * self.is_validation


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Scores:
    runs: pd.DataFrame
    """A row for each scenario, policy, training and seed, with a column for each metric."""
    curves: Mapping[tuple[str, str], Floats]
    """By scenario and policy, the focal seats' mean reward: (trainings, runs, rounds)."""
    skipped: Mapping[tuple[str, str], str]
    """By scenario and policy, why it was not played."""
    contests: Mapping[str, Contest] = dataclasses.field(default_factory=dict)
    """The scenarios that were played, by name. They hold code, so loading leaves them out."""
    unplayed: Mapping[str, Contest] = dataclasses.field(default_factory=dict)
    """Those that every candidate skipped."""
    records: Mapping[str, Sequence[TrainingRecord | None]]
    """By candidate, the record of each trained policy in it; None for one that has no record."""
    remarks: Mapping[str, str]
    """By policy, why its seeds were played one by one."""
    seed: int
    """The `seed` of `evaluate`."""
    suite_version: int
    """The version of the suite that was played."""
    worlds: Mapping[str, WorldFacts]
    """By short name, the title, metrics and ranked scenarios of each world that was played."""
    scenarios: Mapping[str, ScenarioFacts]
    """By name, the gap and the baselines of each scenario that was asked for."""
    policy_facts: Mapping[str, CandidateFacts]
    """By candidate, its settings, budget and track."""
    boards: Mapping[str, Board]
    """By world, its leaderboard as it stood at the time."""

    @property
    def candidates(self) -> list[str]:
        """The names of the policies under test."""
        return list(self.policy_facts)

    @property
    def n_runs(self) -> int:
        return int(next(iter(self.curves.values())).shape[1])

    def estimate(self, scenario: str, policy: str, metric: str = "return") -> Estimate:
        """The interquartile mean of the episodes, averaged over the trainings. Exploitability is
        a plain mean, and never below 0."""
        values, known = self.values([scenario], policy, metric), self._metric(scenario, metric)
        estimate = pooled_interval(values, _statistic(known))
        return estimate.at_least(0.0) if known.is_expected_gain else estimate

    def difference(self, scenario: str, policy: str, metric: str = "return") -> Estimate:
        """From the world's reference agent, seed by seed."""
        reference = look_up("scenario", scenario, self.scenarios).reference
        return self.lead([scenario], policy, reference, metric)

    def overall(self, world: str, policy: str | None = None) -> Estimate:
        """The mean score in the world's ranked scenarios, or in its validation scenarios if only
        those were played or `world` is "NAME/validation". A sole candidate need not be named."""
        return pooled_interval(self.values(self.ranked(world), self._named(policy), "score"))

    def compare(self, where: str, policy: str, other: str, metric: str | None = None) -> Comparison:
        """Two policies in a world, by their overall scores; or in a scenario, by their return
        or another `metric`. For exploitability and its like, less is an improvement. A name that
        was not played is looked up on the leaderboard, and "NAME (leaderboard)" always is."""
        if where not in self.scenarios and self._is_split(where):
            scenarios, metric = self.ranked(where), metric or "score"
        else:
            scenarios, metric = [where], metric or "return"
        policy, other = (self._played_or_listed(scenarios[0], name) for name in (policy, other))
        if policy == other and policy in self.candidates and self._listed(scenarios[0], other):
            warnings.warn(
                f"This compares {policy} with itself. The entry is {other + LISTED!r}.",
                stacklevel=2,
            )
        ours, theirs = self._paired(scenarios, policy, other, metric)
        if (known := self._metric(scenarios[0], metric)).lower_is_better:
            ours, theirs = -ours, -theirs
        return Comparison(
            self.lead(scenarios, policy, other, metric),
            probability_of_improvement(ours, theirs, _statistic(known)),
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By scenario, policy and metric: the `estimate` and the `difference`, with intervals.
        Exploitability, which is a plain mean, is in `exploitability`."""
        rows = {
            (scenario, policy, metric): (
                *self.estimate(scenario, policy, metric),
                *self.difference(scenario, policy, metric),
            )
            for (scenario, policy), measured in self._measured.items()
            for metric in measured
            if metric != EXPLOITABILITY
            and self.has(scenario, self.scenarios[scenario].reference, metric)
        }
        columns = ["iqm", "low", "high", "difference", "difference_low", "difference_high"]
        index = pd.MultiIndex.from_tuples(rows, names=["scenario", "policy", "metric"])
        return pd.DataFrame(rows.values(), index, columns)

    @cached_property
    def exploitability(self) -> pd.DataFrame:
        """By scenario and policy: the `gain`, its interval, and each training's `deviator`."""
        runs = self.runs.reindex(columns=RUN_LABELS).dropna()
        rows = [
            (
                *key,
                *self.estimate(key[0], key[1], EXPLOITABILITY),
                "; ".join(own["deviator"].unique()),
            )
            for key, own in runs.groupby(["scenario", "policy"], sort=False)
        ]
        columns = ["scenario", "policy", "gain", "low", "high", "deviator"]
        return pd.DataFrame(rows, columns=columns).set_index(columns[:2])

    def scenarios_of(self, world: WorldFacts) -> list[str]:
        played = dict.fromkeys(scenario for scenario, _ in self.curves)
        return [name for name in played if self.scenarios[name].world == world.short_name]

    def scored(self, split: Split) -> list[str]:
        """Those of its scenarios that were played and have anchors, the user's own among them."""
        facts = {name: self.scenarios[name] for name in self.scenarios_of(split.world)}
        return [
            k for k, one in facts.items() if one.gap and one.is_validation == split.is_validation
        ]

    @property
    def splits(self) -> dict[str, Split]:
        """By name, those in which a scenario with anchors was played."""
        every = (Split(world, kind) for world in self.worlds.values() for kind in (False, True))
        return {split.name: split for split in every if self.scored(split)}

    def split(self, name: str) -> Split:
        """A world's bare name means its ranked scenarios, unless only validation was played."""
        stem, _, group = name.partition("/")
        by_name = {world.name: world for world in self.worlds.values()}
        world = find("world of this evaluation", stem, {**self.worlds, **by_name})
        if group:
            return Split(world, find("group of scenarios", group, _GROUPS))
        return Split(
            world, not self.scored(Split(world, False)) and bool(self.scored(Split(world, True)))
        )

    def ranked(self, world: str) -> list[str]:
        """The scenarios of an overall score: the world's own, or else those that were passed."""
        split = facts, is_validation = self.split(world)
        group = VALIDATION if is_validation else "ranked"
        own = facts.validation if is_validation else facts.ranked
        names = own or [
            name
            for name, one in self.scenarios.items()
            if one.gap and (one.world, one.is_validation) == (facts.short_name, is_validation)
        ]
        if not names:
            raise UsageError(
                f"{world} has no {group} scenario with anchors, and so no overall score."
            )
        played = [k for k in self.scored(split) if self.scenarios[k].is_registered or not own]
        if missing := [name for name in names if name not in played]:
            raise UsageError(
                f"An overall score needs all the {group} scenarios, {facts.short_name}/{group}, "
                f"but {missing[0]} was not played, or not as it is registered."
            )
        return names

    def policies_with_overall(self, world: str) -> list[str]:
        try:
            ranked = self.ranked(world)
        except UsageError:
            return []
        policies = (policy for scenario, policy in self.curves if scenario == ranked[0])
        return [policy for policy in policies if all(self.has(name, policy) for name in ranked)]

    def n_trainings(self, policy: str) -> int:
        return int(self.runs["training"][self.runs["policy"] == policy].nunique())

    def has(self, scenario: str, policy: str, metric: str = "return") -> bool:
        return metric in self._measured.get((scenario, policy), ())

    def values(self, scenarios: Sequence[str], policy: str, metric: str) -> Floats:
        """(trainings, scenarios, episodes)"""
        if policy.endswith(LISTED):
            return np.stack([self._stored(name, policy, metric) for name in scenarios], axis=1)
        for scenario in scenarios:
            if not self.has(scenario, policy, metric):
                raise self._why_missing(scenario, policy, metric)
        return np.stack([self._measured[name, policy][metric] for name in scenarios], axis=1)

    @cached_property
    def _measured(self) -> dict[tuple[str, str], dict[str, Floats]]:
        """By scenario, policy and metric: (trainings, episodes)."""
        metrics = self.runs.columns.difference(list(RUN_LABELS), sort=False)
        return {
            key: {
                metric: own[metric].to_numpy().reshape(own["training"].nunique(), -1)
                for metric in metrics
                if own[metric].notna().all()
            }
            for key, own in self.runs.groupby(["scenario", "policy"], sort=False)
        }

    def _listed(self, scenario: str, name: str) -> Mapping[str, Floats] | None:
        """The stored runs of an entry on the leaderboard of a scenario's world."""
        facts = self.scenarios.get(scenario)
        board = self.boards.get(facts.world) if facts else None
        return board.runs.get(name) if board else None

    def _played_or_listed(self, scenario: str, name: str) -> str:
        checked("A policy's name", name, str)
        is_played = name in self.policy_facts or self.has(scenario, name)
        return name + LISTED if not is_played and self._listed(scenario, name) else name

    def _stored(self, scenario: str, policy: str, metric: str) -> Floats:
        facts = look_up("scenario of this evaluation", scenario, self.scenarios)
        board = self.boards.get(facts.world)
        if not (board and facts.is_registered and scenario in board.scenarios):
            raise UsageError(f"No leaderboard of this suite holds runs of {scenario}.")
        if self.seed:
            raise UsageError(
                f"The runs of {policy} are those of seed 0, so they cannot be paired with those of "
                f"seed {self.seed}."
            )
        runs = look_up("entry of the leaderboard", policy.removesuffix(LISTED), board.runs)
        values = look_up("metric of the leaderboard", metric, runs)
        return values[:, board.scenarios.index(scenario), : self.n_runs]

    def _paired(self, where: Sequence[str], policy: str, other: str, metric: str) -> list[Floats]:
        """The seeds that both played. The leaderboard's may be the first of a longer series."""
        both = [self.values(where, name, metric) for name in (policy, other)]
        return [values[..., : min(one.shape[-1] for one in both)] for values in both]

    def lead(self, where: Sequence[str], policy: str, other: str, metric: str) -> Estimate:
        ours, theirs = self._paired(where, policy, other, metric)
        if policy == other:  # its trainings are not independent of themselves
            return Estimate(0.0, 0.0, 0.0)
        return paired_interval(ours, theirs, _statistic(self._metric(where[0], metric)))

    def _named(self, policy: str | None) -> str:
        if policy is None and len(self.candidates) > 1:
            raise UsageError(f"Say whose result you mean: one of {list(self.candidates)}.")
        return self.candidates[0] if policy is None else policy

    def _metric(self, scenario: str, name: str) -> MetricFacts:
        """A score is a rescaled return."""
        metrics = self.worlds[self.scenarios[scenario].world].metrics
        return metrics["return" if name == "score" else name]

    def _is_split(self, name: str) -> bool:
        return letters(name.partition("/")[2]) in ("", *_GROUPS)

    def _why_missing(self, scenario: str, policy: str, metric: str) -> UsageError:
        if reason := self.skipped.get((scenario, policy)):
            return UsageError(f"{policy} skipped {scenario}. {reason}")
        if scenario not in self.scenarios:
            return unknown("scenario of this evaluation", scenario, self.scenarios)
        if (scenario, policy) not in self._measured:
            if policy in self.policy_facts:
                return UsageError(f"{policy} did not play {scenario}.")
            if self._listed(scenario, policy):
                return UsageError(f"{policy} was not played. The entry is {policy + LISTED!r}.")
            board = self.boards.get(self.scenarios[scenario].world)
            listed = [name + LISTED for name in board.rows] if board else []
            return unknown(
                "policy", policy, [*(p for s, p in self.curves if s == scenario), *listed]
            )
        if metric == "score":
            return UsageError(f"{scenario} is not ranked, so it has no score. Read its return.")
        if metric in self.scenarios[scenario].metrics:
            return UsageError(
                f"The {metric} of {policy} is NaN in some episodes of {scenario}, so it has no "
                "estimate. The other episodes' values are in runs."
            )
        return unknown(
            f"metric of {policy} in {scenario}", metric, self._measured[scenario, policy]
        )


def _statistic(metric: MetricFacts) -> Statistic:
    return episode_mean if metric.is_expected_gain else interquartile_mean
