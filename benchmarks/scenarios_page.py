"""Rewrites the tables of docs/scenarios.md from the scenarios and their anchors."""

import json
import re
from pathlib import Path

from timing import markdown

from coadapt.baselines.planner import suite
from coadapt.baselines.ranking import ANCHORS
from coadapt.evaluation.statistics import Estimate
from coadapt.registry import entries_with_leaderboard

PAGE = Path(__file__).parents[1] / "docs/scenarios.md"
COLUMNS = ["The policy plays", "Scores 0", "Its return", "Scores 1", "Gap", "Standard errors"]


def scored(title, scenarios, anchors):
    rows = []
    for name, (description, _, (open_loop, gap)) in scenarios.items():
        found = anchors[Path(name).name]
        specialist = re.sub(r", seed \d+| \d+$|\(.*\)", "", found["specialist"])
        floor, gap_text = (
            f"{x:,.{0 if gap > 500 else 1}f}" for x in (found["open_loop_return"], gap)
        )
        clarity = f"{gap / found['standard_error']:.0f}"
        zero = re.sub(r"(\.\d\d)\d+", r"\1", repr(open_loop)).replace("Fixed()", "Fixed(action=1)")
        rows.append([f"`{name}`", description, f"`{zero}`", floor, specialist, gap_text, clarity])
    return markdown([title, *COLUMNS], rows)


def tables():
    for entry in entries_with_leaderboard():
        anchors = json.loads(entry.leaderboard.with_name(ANCHORS).read_bytes())
        every = entry.scenarios_by_full_name
        yield scored("Validation scenario", entry.validation_by_full_name, anchors["validation"])
        yield scored("Ranked scenario", {k: every[k] for k in entry.ranked}, anchors["ranked"])
        others = [[f"`{k}`", one.description] for k, one in every.items() if not one.anchors]
        yield markdown(["Other scenario", COLUMNS[0]], others)
    yield markdown(["Planner scenario", COLUMNS[0], "Scores 1", "Gap [95% interval]"], planners())


def planners():
    stored = json.loads(suite.FOUND.read_bytes())
    for name, (description, _, anchors) in suite.SCENARIOS.items():
        specialist, gap = stored[name]["specialist"], Estimate(*stored[name]["gap"])
        yield [
            f"`planner/{name}`",
            description,
            specialist if anchors else "no score",
            f"{gap:z,.0f}",
        ]


def write_page():
    new = tables()
    text = re.sub(
        r"(?m)^\| \w+ scenario \|.*(\n\|.*)*", lambda _: next(new), PAGE.read_text("utf-8")
    )
    PAGE.write_text(text, "utf-8")


if __name__ == "__main__":
    write_page()
