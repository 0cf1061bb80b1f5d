"""The estimates that can be drawn from an evaluation's runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.names import find, look_up, unknown
from coadapt.core.scenario import Metric
from coadapt.core.training_record import TrainingRecord
from coadapt.evaluation import leaderboard
from coadapt.evaluation.pooling import were_trained_in
from coadapt.evaluation.statistics import (
    Estimate,
    Statistic,
    episode_mean,
    interquartile_mean,
    paired_interval,
    pooled_interval,
    probability_of_improvement,
)
from coadapt.evaluation.suite import EXPLOITABILITY, Contest, metrics_of
from coadapt.jobs.identity import identity_of
from coadapt.registry import RUN_LABELS, WorldEntry


class Comparison(NamedTuple):
    """Of one policy with another."""

    difference: Estimate
    """In overall score, or in a scenario's metric, seed by seed."""
    probability_of_improvement: Estimate
    """That a training of the first does better than one of the second, in a random scenario."""


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    runs: pd.DataFrame
    """A row for each scenario, policy, training and seed, with a column for each metric."""
    curves: Mapping[tuple[str, str], Floats]
    """By scenario and policy, the focal seats' mean reward: (trainings, runs, rounds)."""
    candidates: Sequence[str]
    """The names of the policies under test."""
    skipped: Mapping[tuple[str, str], str]
    """By scenario and policy, why it was not played."""
    contests: Mapping[str, Contest]
    """The scenarios that were played, by name."""
    unplayed: Mapping[str, Contest] = dataclasses.field(default_factory=dict)
    """Those that every candidate skipped."""
    records: Mapping[str, Sequence[TrainingRecord | None]] = dataclasses.field(default_factory=dict)
    """By candidate, the record of each trained policy in it; None for one that has no record."""
    remarks: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """By policy, why its seeds were played one by one."""

    def estimate(self, scenario: str, policy: str, metric: str = "return") -> Estimate:
        """The interquartile mean of the episodes, averaged over the trainings. Exploitability is
        a plain mean, and never below 0."""
        values, known = self.values([scenario], policy, metric), self._metric(scenario, metric)
        estimate = pooled_interval(values, _statistic(known))
        return estimate.at_least(0.0) if known.is_expected_gain else estimate

    def difference(self, scenario: str, policy: str, metric: str = "return") -> Estimate:
        """From the world's reference agent, seed by seed."""
        reference = look_up("scenario", scenario, self.contests).entry.reference_label
        return self._difference([scenario], policy, reference, metric)

    def overall(self, world: str, policy: str | None = None) -> Estimate:
        """The mean score in the world's ranked scenarios. A sole candidate need not be named."""
        return pooled_interval(self.values(self.ranked(world), self._named(policy), "score"))

    def ranked_and_trained_in(self, world: str, policy: str) -> list[str]:
        """The ranked scenarios of a world's leaderboard that were among its training worlds."""
        records, entry = list(filter(None, self.records.get(policy, ()))), self._entry(world)
        scenarios = entry.scenarios_by_full_name
        return [k for k in entry.ranked if records and were_trained_in(records, scenarios[k].world)]

    def rank(self, world: str, policy: str | None = None) -> int:
        """The place that its overall score would take on the world's leaderboard, from 1."""
        others = leaderboard.overall_scores(self._entry(world))
        if not others:
            raise UsageError(f"{world} has no leaderboard.")
        if own := self.ranked_and_trained_in(world, self._named(policy)):
            raise UsageError(
                f"A policy that was trained in {own[0]} is a specialist, and has no rank."
            )
        value = round(self.overall(world, policy).value, leaderboard.DECIMALS)
        return 1 + sum(other.value > value for other in others.values())

    def compare(self, where: str, policy: str, other: str, metric: str | None = None) -> Comparison:
        """Two policies in a world, by their overall scores; or in a scenario, by their return
        or another `metric`. For exploitability and its like, less is an improvement."""
        if "/" in where or where in self.contests:
            scenarios, metric = [where], metric or "return"
        else:
            scenarios, metric = self.ranked(where), metric or "score"
        ours, theirs = (self.values(scenarios, name, metric) for name in (policy, other))
        if (known := self._metric(scenarios[0], metric)).lower_is_better:
            ours, theirs = -ours, -theirs
        return Comparison(
            self._difference(scenarios, policy, other, metric),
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
            and self.has(scenario, self.contests[scenario].entry.reference_label, metric)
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

    @property
    def worlds(self) -> dict[str, WorldEntry]:
        return {contest.entry.short_name: contest.entry for contest in self.contests.values()}

    def scenarios_of(self, entry: WorldEntry) -> list[str]:
        return [name for name, c in self.contests.items() if c.entry.name == entry.name]

    def ranked(self, world: str) -> list[str]:
        """The scenarios of an overall score: the world's own, or else those that were passed."""
        entry = self._entry(world)
        passed = {**self.contests, **self.unplayed}
        names = entry.ranked or [
            name for name, c in passed.items() if c.anchors and c.entry.name == entry.name
        ]
        if not names:
            raise UsageError(f"{world} has no ranked scenario, and so no overall score.")
        if missing := [name for name in names if not self._is_ranked(name, entry)]:
            raise UsageError(
                f"An overall score needs all the ranked scenarios, {entry.short_name}/ranked, but "
                f"{missing[0]} was not played as it is registered."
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

    def _difference(self, where: Sequence[str], policy: str, other: str, metric: str) -> Estimate:
        ours, theirs = (self.values(where, name, metric) for name in (policy, other))
        if policy == other:  # its trainings are not independent of themselves
            return Estimate(0.0, 0.0, 0.0)
        return paired_interval(ours, theirs, _statistic(self._metric(where[0], metric)))

    def _named(self, policy: str | None) -> str:
        if policy is None and len(self.candidates) > 1:
            raise UsageError(f"Say whose overall score: one of {list(self.candidates)}.")
        return self.candidates[0] if policy is None else policy

    def _metric(self, scenario: str, name: str) -> Metric:
        """A score is a rescaled return."""
        return metrics_of(self.contests[scenario].entry)["return" if name == "score" else name]

    def _entry(self, world: str) -> WorldEntry:
        by_name = {entry.name: entry for entry in self.worlds.values()}
        return find("world of this evaluation", world, self.worlds | by_name)

    def _is_ranked(self, name: str, entry: WorldEntry) -> bool:
        """Whether it was played, and is not a scenario of the user's that only has its name."""
        contest, own = self.contests.get(name), entry.scenarios_by_full_name.get(name)
        if contest is None or own is None:
            return contest is not None
        return own.anchors == contest.anchors and (
            own.world is contest.world
            or identity_of({"world": own.world}) == identity_of({"world": contest.world})
        )

    def _why_missing(self, scenario: str, policy: str, metric: str) -> UsageError:
        if reason := self.skipped.get((scenario, policy)):
            return UsageError(f"{policy} skipped {scenario}. {reason}")
        if scenario not in self.contests:
            return unknown("scenario of this evaluation", scenario, self.contests)
        if (scenario, policy) not in self._measured:
            return unknown("policy", policy, (p for s, p in self._measured if s == scenario))
        if metric == "score":
            return UsageError(f"{scenario} is not ranked, so it has no score. Read its return.")
        if metric in self.contests[scenario].metrics:
            return UsageError(
                f"The {metric} of {policy} is NaN in some episodes of {scenario}, so it has no "
                "estimate. The other episodes' values are in runs."
            )
        return unknown(
            f"metric of {policy} in {scenario}", metric, self._measured[scenario, policy]
        )


def _statistic(metric: Metric) -> Statistic:
    return episode_mean if metric.is_expected_gain else interquartile_mean
