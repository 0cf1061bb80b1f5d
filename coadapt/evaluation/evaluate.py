"""`evaluate`: a policy and the baselines in the same seats, under the same seeds."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coadapt.core.arrays import Floats
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.parameters import Flag, checked
from coadapt.core.progress import Progress, weighted
from coadapt.core.team import Policies
from coadapt.core.world import World
from coadapt.evaluation import USUAL_RUNS
from coadapt.evaluation.budgets import Budget, budgets_of
from coadapt.evaluation.candidates import (
    candidates_from,
    in_roles,
    pooled,
    reason_to_skip,
    settings_in_words,
)
from coadapt.evaluation.facts import CandidateFacts, ScenarioFacts, WorldFacts, fingerprint
from coadapt.evaluation.leaderboard import LISTED, boards_for
from coadapt.evaluation.pieces import Piece
from coadapt.evaluation.plays import Play, play_scenario
from coadapt.evaluation.pooling import records_of, were_trained_in
from coadapt.evaluation.reference_runs import stored
from coadapt.evaluation.results import Evaluation
from coadapt.evaluation.suite import (
    OPEN_LOOP,
    SUITE_VERSION,
    Contest,
    contests_of,
    evaluation_seeds,
    select,
)
from coadapt.evaluation.tracks import Track, track_of
from coadapt.jobs.output_folder import OutputFolder
from coadapt.registry import entries
from coadapt.reports.result import require_no_benchmark

Skipped = dict[tuple[str, str], str]


class Entrant(NamedTuple):
    """One training of a policy in one scenario."""

    player: Policies
    piece: Piece


Entrants = dict[str, list[Entrant]]
"""Who plays a scenario: by name, the trainings of each."""


def evaluate(
    policy: Any,
    scenarios: Any = None,
    *,
    runs: int = USUAL_RUNS,
    seed: int = 0,
    name: str | None = None,
    trained_steps: float | Mapping[str, float] | None = None,
    exploitability: bool = True,
    best_response: bool = False,
    out: str | Path | OutputFolder | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a policy on the scenario suite. Scenarios that it cannot play are listed as skipped.

    Args:
        policy: A policy, a class for one agent, an SB3 model, a built-in name, "file.py:Class" or
            the path of a saved policy. Or a dict with one of these for each role or agent. Or a
            list of trainings that differ only in their seed. Or a dict of rivals, by their names.
        scenarios: Names such as "el_farol/everyone", "el_farol/ranked" or "el_farol/validation",
            or a world's name for all but its validation scenarios; or your own worlds and
            `Scenario`s. By default the suite, or, for a policy that can play none of it, the
            other registered worlds.
        runs: Episodes in each scenario, 8 or more. Each starts from the policy as it was passed.
        seed: Each value gives other episodes. Only those of 0 give a rank.
        name: What the results call a single policy.
        trained_steps: The agent-steps of one training, for policies that have no record of it.
            Or a dict of those, by name.
        exploitability: Measure it where the policy holds every seat, and there are several.
        best_response: Try all the built-in learners for that, and train a deviator. It needs
            PyTorch, and takes far longer.
        out: A folder for the report. Runs are kept there as they finish, and a later call plays
            only those that are missing.
        progress: Called with the fraction of the work just done.
    """
    seeds = evaluation_seeds(runs, seed)
    exploitability = checked("exploitability", exploitability, Flag)
    if checked("best_response", best_response, Flag) and not exploitability:
        raise UsageError("best_response is for measuring exploitability, which is switched off.")
    if best_response:
        require_extra("torch", "torch")
    known = contests_of(entries())
    suite = {key: contest for key, contest in known.items() if contest.entry.in_suite}
    chosen = suite if scenarios is None else select(scenarios)
    roles = {role for c in (known | chosen).values() for role in c.world.seats.game.roles}
    candidates = {k: pooled(v) for k, v in candidates_from(policy, roles).items()}
    if name is not None:
        if len(candidates) > 1:
            raise UsageError("name is for a single policy. The keys of a dict name several.")
        candidates = dict.fromkeys([str(name)], *candidates.values())
    if taken := [label for label in candidates if label.endswith(LISTED)]:
        raise UsageError(f"The name {taken[0]!r} would be taken for a leaderboard's entry.")
    budgets = budgets_of(candidates, trained_steps)

    with contextlib.ExitStack() as cleanup:
        if isinstance(out, str | Path):
            out = cleanup.enter_context(OutputFolder(out, Evaluation.FILES, require_no_benchmark))
        elif not isinstance(out, OutputFolder | None):
            raise UsageError(f"out must be the path of a folder, not {out!r}.")
        field = _Field(candidates, chosen, out)
        reasons = field.reasons()
        if not field.entrants and scenarios is None:
            field = _Field(candidates, {k: c for k, c in known.items() if k not in suite}, out)
            reasons = reasons | field.reasons()
        if not field.entrants:
            lines = "".join(f"\n{name}: {reason}" for reason, name in reasons.items())
            raise UsageError(
                f"No scenario can be played.{lines}\nIn Python, evaluate takes your own world too."
            )
        table, curves, remarks = field.play(
            len(seeds), int(seed), exploitability, best_response, progress
        )
        played = {key: field.contests[key] for key in field.entrants}
        result = Evaluation(
            runs=table,
            curves=curves,
            skipped=field.skipped,
            remarks=remarks,
            contests=played,
            unplayed={key: c for key, c in field.contests.items() if key not in played},
            records={label: records_of(trainings) for label, trainings in candidates.items()},
            seed=int(seed),
            suite_version=SUITE_VERSION,
            worlds={c.entry.short_name: WorldFacts.of(c.entry) for c in played.values()},
            scenarios=field.facts,
            policy_facts={label: field.facts_of(label, budgets[label]) for label in candidates},
            boards=boards_for(played),
        )
        if out:
            result.write_to(out)
    return result


class _Field:
    """The candidates and the baselines, in each scenario that a candidate can play."""

    def __init__(
        self,
        candidates: Mapping[str, Sequence[Policies]],
        contests: Mapping[str, Contest],
        folder: OutputFolder | None,
    ) -> None:
        self.candidates, self.contests = candidates, contests
        # These come before any play, which may change the user's globals.
        self.facts = {name: ScenarioFacts.of(name, one) for name, one in contests.items()}
        self._hashes = {k: list(map(fingerprint, own)) for k, own in candidates.items()}
        places = {k: fingerprint([c.world, c.metrics]) for k, c in contests.items()}
        unknowable = [label for label, own in self._hashes.items() if None in own]
        unknowable += [name for name, place in places.items() if place is None]
        if folder and unknowable:
            warnings.warn(
                f"{unknowable[0]} finds code by its name, as with eval, so a change to it could "
                "go unnoticed. Its runs are played anew each time.",
                stacklevel=3,
            )
        self.entrants: dict[str, Entrants] = {}
        self.skipped: Skipped = {}
        for name, place in places.items():
            self._enter(name, Piece(folder).of(place))

    def reasons(self) -> dict[str, str]:
        """Each reason for skipping, with the first scenario that gave it."""
        first: dict[str, str] = {}
        for (name, _), reason in self.skipped.items():
            first.setdefault(reason, name)
        return first

    def _enter(self, name: str, piece: Piece) -> None:
        world, baselines = self.contests[name].world, self.contests[name].baselines
        if clash := self.candidates.keys() & baselines.keys():
            raise UsageError(f"The name {clash.pop()!r} belongs to a baseline. Choose another.")
        able: Entrants = {}
        for label, trainings in self.candidates.items():
            own = list(zip(trainings, map(piece.of, self._hashes[label]), strict=True))
            reasons = (p.of("trial").once(partial(_trial, one, world)) for one, p in own)
            if reason := next(filter(None, reasons), None):
                self.skipped[name, label] = reason
            else:
                able[label] = [Entrant(in_roles(one, world), p) for one, p in own]
        if able:
            self.entrants[name] = able | {
                label: [Entrant(one, piece.of(fingerprint(one)))]
                for label, one in baselines.items()
            }

    def play(
        self,
        runs: int,
        seed: int,
        exploitability: bool,
        best_response: bool,
        progress: Progress | None,
    ) -> tuple[pd.DataFrame, dict[tuple[str, str], Floats], dict[str, str]]:
        """The `runs`, `curves` and `remarks` of an evaluation."""
        n_plays = sum(len(own) for one in self.entrants.values() for own in one.values())
        parts = iter(weighted(progress, [1] * n_plays, runs))
        frames, curves, remarks = [], {}, {}
        for key, by_name in self.entrants.items():
            contest, plays = self.contests[key], {}
            seeds = contest.seeds(runs, seed)
            seats = contest.world.seats
            can_deviate = exploitability and seats.is_everyone and len(seats) > 1
            for label, entrants in by_name.items():
                is_reference = label == contest.entry.reference_label
                deviates = can_deviate and (is_reference or label in self.candidates)
                may_be_stored = is_reference and not best_response
                if may_be_stored and (play := stored(key, contest, seeds, deviates)):
                    next(parts)(runs)
                    plays[label] = [play]
                else:
                    plays[label] = [
                        play_scenario(contest, one, seeds, deviates, best_response, next(parts), p)
                        for one, p in entrants
                    ]
                if remark := plays[label][0].remark:
                    remarks[label] = remark
                curves[key, label] = np.array([play.rewards for play in plays[label]])
            frames += [
                pd.DataFrame(
                    {"scenario": key, "policy": label, "training": i, "seed": seeds}
                    | {"score": _score(contest, play, plays), **play.measured}
                )
                for label, trainings in plays.items()
                for i, play in enumerate(trainings)
            ]
        return pd.concat(frames, ignore_index=True), curves, remarks

    def facts_of(self, label: str, budget: Budget) -> CandidateFacts:
        trainings = self.candidates[label]
        records = list(filter(None, records_of(trainings)))
        held_out = {
            name: one.world
            for entry in (self.contests[key].entry for key in self.entrants)
            for name, one in (entry.scenarios_by_full_name | entry.validation_by_full_name).items()
            if name in entry.ranked or name in entry.validation_by_full_name
        }
        trained_in = [
            k for k, world in held_out.items() if records and were_trained_in(records, world)
        ]
        settings = settings_in_words(trainings[0])
        return CandidateFacts(self._hashes[label], settings, budget, self._track(label), trained_in)

    def _track(self, label: str) -> Track:
        found = (
            piece.of("track").once(partial(track_of, player, self.contests[name].world))
            for name, by_name in self.entrants.items()
            for player, piece in by_name.get(label, [])
        )
        return "centralised" if "centralised" in found else "decentralised"


def _trial(player: Policies, world: World) -> str:
    return reason_to_skip(player, world) or ""


def _score(contest: Contest, play: Play, plays: Mapping[str, Sequence[Play]]) -> Floats | float:
    if not contest.anchors:
        return np.nan
    lead: Floats = play.measured["return"] - plays[OPEN_LOOP][0].measured["return"]
    return lead / contest.anchors.gap
