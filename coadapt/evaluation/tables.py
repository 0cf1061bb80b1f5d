"""An evaluation as tables for reading."""

import itertools
from collections.abc import Iterator

import pandas as pd

from coadapt.core.training_record import TrainingRecord
from coadapt.evaluation import leaderboard
from coadapt.evaluation.scores import Scores
from coadapt.evaluation.suite import EXPLOITABILITY, metrics_of
from coadapt.registry import WorldEntry
from coadapt.reports.output import without_repeats
from coadapt.reports.section import Table

_VERDICTS = {1: "better", 0: "no clear difference", -1: "worse"}
_MOST_RIVALS = 6  # past this, the pairs would fill pages


def overall(result: Scores) -> list[Table]:
    """The headline, where a world's ranked scenarios were all played."""
    rows = []
    for world, entry in result.worlds.items():
        scored, n_others = result.policies_with_overall(world), len(leaderboard.rows_of(entry))
        for policy in (name for name in scored if name in result.candidates):
            row = {"world": world, "policy": policy, "trainings": result.n_trainings(policy)}
            row["overall score"] = f"{result.overall(world, policy):.2f}"
            if n_others and result.ranked_and_trained_in(world, policy):
                row["rank"] = "none: a specialist"
            elif n_others:
                row["rank"] = f"{result.rank(world, policy)} of {n_others + 1}"
            lead = result.compare(world, policy, entry.reference_label).difference
            row[f"score − {_reference(result)}'s"] = f"{lead:+.2f}"
            rows.append(row | {"verdict": _VERDICTS[lead.sign]})
    if not rows:
        return []
    cells = without_repeats(pd.DataFrame(rows).fillna(""), "world")
    note = "0 is the best open-loop policy, and 1 the best specialist, in each ranked scenario."
    return [Table("Overall", cells, f"{note} {_one_training_note(result)}".strip())]


def trainings(result: Scores) -> list[Table]:
    """How each trained candidate was trained, and whatever limits the trust in its scores."""
    rows = []
    for policy in dict.fromkeys([*result.candidates, *result.remarks]):
        records = list(filter(None, result.records.get(policy, ())))
        row = {
            "policy": policy,
            "algorithm": "; ".join(dict.fromkeys(record.algorithm for record in records)),
            "agent-steps": "; ".join(dict.fromkeys(map(_steps, records))),
            "remarks": " ".join(_remarks(result, policy)),
        }
        rows += [row] if records or row["remarks"] else []
    return [Table("Trainings", _used(rows))] if rows else []


def _steps(record: TrainingRecord) -> str:
    if record.finished:
        return f"{record.budget:,}"
    return f"{'a part' if record.steps is None else format(record.steps, ',')} of {record.budget:,}"


def _remarks(result: Scores, policy: str) -> Iterator[str]:
    given = result.records.get(policy, ())
    records = [earlier for record in filter(None, given) for earlier in record.lineage()]
    if not all(record is None or record.finished for record in given):
        yield "Its training is unfinished."
    if len(records) > len(list(filter(None, given))):
        yield "It went on from an earlier training."
    if None in given or any(isinstance(record.start_from, str) for record in records):
        yield "It has training with no record, which may have been in these very scenarios."
    if own := [k for world in result.worlds for k in result.ranked_and_trained_in(world, policy)]:
        yield f"It is a specialist, trained in {', '.join(own)}."
    if policy in result.remarks:
        yield result.remarks[policy]


def comparisons(result: Scores) -> list[Table]:
    rows = []
    for world in result.worlds:
        rivals = [name for name in result.policies_with_overall(world) if name in result.candidates]
        if len(rivals) > _MOST_RIVALS:
            continue
        for one, other in itertools.combinations(rivals, 2):
            lead, chance = result.compare(world, one, other)
            rows.append((world, one, other, f"{lead:+.2f}", f"{chance:.2f}", _VERDICTS[lead.sign]))
    columns = ["world", "policy", "against", "lead", "probability of improvement", "verdict"]
    cells = without_repeats(pd.DataFrame(rows, columns=columns), "world")
    return [Table("Overall, pair by pair", cells)] if rows else []


def verdicts(result: Scores) -> list[Table]:
    """How each candidate's return compares with the reference agent's, and what it skipped."""
    reference, rows = _reference(result), []
    for scenario, policy in result.curves:
        if policy in result.candidates:
            style = metrics_of(result.contests[scenario].entry)["return"].style
            lead, row = (
                result.difference(scenario, policy),
                {"scenario": scenario, "policy": policy},
            )
            row["score"] = _cell(result, scenario, policy, "score", ".2f", intervals=True)
            row[f"return − {reference}'s"] = f"{lead:+{style}}"
            rows.append(row | {"verdict": _VERDICTS[lead.sign]})
    cells, caption = without_repeats(_used(rows), "scenario"), f"Against the {reference}"
    if len(result.candidates) == 1:
        cells = cells.drop(columns="policy")
        caption = f"{result.candidates[0]} against the {reference}"
    return [Table(caption, cells, _one_training_note(result)), *_skipped(result)]


def metrics(result: Scores, entry: WorldEntry, intervals: bool = False) -> Table:
    styles = {"score": ".2f"} | {name: m.style for name, m in metrics_of(entry).items()}
    rows = [
        {"scenario": scenario.removeprefix(f"{entry.short_name}/"), "policy": policy}
        | {
            name.replace("_", " "): _cell(result, scenario, policy, name, style, intervals)
            for name, style in styles.items()
        }
        for scenario, policy in result.curves
        if scenario in result.scenarios_of(entry)
    ]
    cells = without_repeats(_used(rows), "scenario")
    note = "Exploitability is a mean, and a lower bound." if EXPLOITABILITY in cells else ""
    return Table(f"{entry.title}: interquartile means", cells, note)


def deviators(result: Scores, entry: WorldEntry) -> list[Table]:
    found, style = result.exploitability.reset_index(), metrics_of(entry)["return"].style
    rows = [
        (scenario, policy, f"{result.estimate(scenario, policy, EXPLOITABILITY):{style}}", name)
        for scenario, policy, name in found[["scenario", "policy", "deviator"]].to_numpy()
        if scenario in result.scenarios_of(entry)
    ]
    cells = pd.DataFrame(rows, columns=["scenario", "policy", "gain", "best deviator"])
    return [Table("Deviators", without_repeats(cells, "scenario"))] if rows else []


def _reference(result: Scores) -> str:
    labels = {entry.reference_label for entry in result.worlds.values()}
    return labels.pop() if len(labels) == 1 else "reference"


def _one_training_note(result: Scores) -> str:
    single = [name for name in result.candidates if result.n_trainings(name) == 1]
    if not single:
        return ""
    whose = "" if len(single) == len(result.candidates) else f" of {', '.join(single)}"
    return f"With one training{whose}, an interval leaves out the variation between trainings."


def _used(rows: list[dict[str, str]]) -> pd.DataFrame:
    """Without the columns that are empty throughout."""
    cells = pd.DataFrame(rows)
    return cells.loc[:, (cells != "").any()]


def _cell(
    result: Scores, scenario: str, policy: str, metric: str, style: str, intervals: bool
) -> str:
    if not result.has(scenario, policy, metric):
        return ""
    estimate = result.estimate(scenario, policy, metric)
    return format(estimate if intervals else estimate.value, style)


def _skipped(result: Scores) -> list[Table]:
    by_reason: dict[tuple[str, str], list[str]] = {}
    for (scenario, policy), reason in result.skipped.items():
        by_reason.setdefault((policy, reason), []).append(scenario)
    rows = [(*key, ", ".join(scenarios)) for key, scenarios in by_reason.items()]
    cells = pd.DataFrame(rows, columns=["policy", "reason", "scenarios"])
    return [Table("Skipped", cells)] if rows else []
