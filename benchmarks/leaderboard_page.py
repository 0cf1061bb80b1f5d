"""Rewrites docs/leaderboard.md and its figure from the data that ships."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from timing import markdown

from coadapt.evaluation.budgets import in_millions
from coadapt.evaluation.leaderboard import boards_for
from coadapt.evaluation.statistics import Estimate, paired_interval
from coadapt.evaluation.suite import SUITE_VERSION, contests_of
from coadapt.registry import entries_with_leaderboard
from coadapt.reports import charts

DOCS = Path(__file__).parents[1] / "docs"
TITLES = {"el_farol": "El Farol", "technology_uptake": "Uptake", "bar_nights": "Bar nights"}
NETWORKS = ["IPPO", "IPPO, 2M", "MAPPO", "PQN", "IPPO, untuned", "PPO"]
RULES = ["Hybrid", "Threshold", "QuietestNight", "WinStayLoseShift", "RegretMatching"]
SHOWN = [*NETWORKS, *RULES, "UCB", "StatelessQ", "GeneticAR", "paper baseline"]
AT_THE_BAR = ["Rota(patience=2000), trained", "Timetable", "Rota", "IPPO, a network each"]
AT_THE_BAR += ["IPPO", "WinStayLoseShift", "MixedEquilibrium", "GeneticAR"]


def draw(boards):
    figure, grid = charts.panels(3, sharey=True)
    figure.set_size_inches(11.5, 5.4)
    for axes, (name, board) in zip(grid, boards.items(), strict=True):
        scores = {k: np.mean(row["scores"], 0) for k, row in board["policies"].items()}
        scenarios = [scenario.partition("/")[2] for scenario in board["scenarios"]]
        table = pd.DataFrame(scores, scenarios).T.reindex(SHOWN).round(1) + 0.0
        charts.heat_map(axes, table, "Score" * (axes is grid[-1]), ".1f", vmin=0, vmax=1)
        axes.set_title(TITLES[name])
        axes.set_xticks(range(len(scenarios)), scenarios, rotation=35, ha="right")
    figure.savefig(DOCS / "images/leaderboard.png", dpi=100)


def overall_table(boards):
    """Ordered by a policy's mean score in the worlds that it plays."""
    rows = {name: row for board in boards.values() for name, row in board["policies"].items()}
    scores = {k: {p: r["overall"][0] for p, r in b["policies"].items()} for k, b in boards.items()}

    def cell(board, policy):
        if not (row := board["policies"].get(policy)):
            return ""
        leader = next(p for p, r in board["policies"].items() if r["budget"] == row["budget"])
        text = f"{Estimate(*row['overall']):z.2f}"
        return f"**{text}**" if policy == leader else text

    def table(names):
        cells = [
            [p, in_millions(rows[p]["budget"]), *(cell(b, p) for b in boards.values())]
            for p in names
        ]
        return markdown(["Policy", "Budget", *TITLES.values()], cells)

    order = pd.DataFrame(scores).mean(axis=1).sort_values(ascending=False, kind="stable").index
    first, rest = table(order[order.isin(SHOWN)]), table(order[~order.isin(SHOWN)])
    return f"{first}\n\n<details><summary>The other policies</summary>\n\n{rest}\n\n</details>"


def leads_table():
    """Of the best network over the best rule, paired by seed."""
    rows = []
    for entry in entries_with_leaderboard():
        (board,) = boards_for(contests_of([entry])).values()
        network, rule = (
            next(name for name, row in board.rows.items() if row["kind"] == kind)
            for kind in ("network", "rule")
        )
        lead = paired_interval(board.runs[network]["score"], board.runs[rule]["score"])
        steps = in_millions(board.rows[network]["steps"])
        rule = f"`{board.rows[rule]['settings']}`"
        rows.append([TITLES[entry.name], f"{network}, {steps} agent-steps", rule, f"{lead:+.2f}"])
    return markdown(["World", "Best network", "Best rule", "The network's lead"], rows)


def unseen_table():
    found = json.loads(Path(__file__).with_name("unseen_bars.json").read_bytes())
    rows = [
        [bar, f"{x['return']:.0f}", f"`{x['rule'].split('(')[0]}`", f"{Estimate(*x['lead']):+.0f}"]
        for bar, x in found.items()
    ]
    return markdown(["Bar", "IPPO's return", "Best rule there", "IPPO's lead"], rows)


def bar_table(everyone):
    styles = {"societal_benefit": ".1f", "fairness": ".2f", "exploitability": ".0f"}
    rows = [
        [
            name,
            *(f"{Estimate(*everyone[name][metric]):{style}}" for metric, style in styles.items()),
        ]
        for name in AT_THE_BAR
    ]
    return markdown(["All 100 patrons", "Societal benefit", "Fairness", "Exploitability"], rows)


def write_page():
    boards = {
        entry.name: json.loads(entry.leaderboard.read_text())
        for entry in entries_with_leaderboard()
    }
    draw(boards)
    probes = [np.array(list(board["open_loop_probes"].values())) for board in boards.values()]
    best = "{:z.2f}, {:z.2f} and {:z.2f}".format(*(scores.mean(1).max() for scores in probes))
    picked = "{:z.2f}, {:z.2f} and {:z.2f}".format(*(scores.max(0).mean() for scores in probes))
    memoryless = json.loads(Path(__file__).with_name("memoryless.json").read_bytes())
    page = f"""\
# Leaderboard

Suite version {SUITE_VERSION}, with [overall scores](benchmark.md#scores) and 95% intervals. A score of 0 is the best
open-loop policy, and 1 is the best specialist. Bold marks the best entry that needs each [budget](benchmark.md#budgets).
Every entry is [decentralised](benchmark.md#tracks).

{overall_table(boards)}

- `IPPO`, `MAPPO`, `PQN` and "IPPO, 2M" have a [memory](training.md#memory) and the settings that were tuned on validation.
  "Untuned" networks and Stable-Baselines3's `PPO`, `A2C` and `DQN` have their default settings. All were trained five times, and
  [ship with the package](benchmark.md#pretrained-networks).
- The [short rules](policies.md#short-rules) were tuned on validation. The other policies have their defaults, and start each
  episode blank unless they are marked "trained".
- `GeneticAR` and `StatelessQ` are the papers' agents. The economy's "paper baseline" is `ProcessOriented` where it is told what
  it plans with, and `StatelessQ` elsewhere.

![Mean scores of some policies in each ranked scenario](images/leaderboard.png)

## Do the learners beat the rules?

{leads_table()}

The bar's learner is our second design. We had seen the ranked scores of the first, and knew that it was weakest among crowds that
forecast. The second was then chosen in the validation scenarios and six similar bars, and ranked once. As a further check, we made up
three bars after it had been trained. Each has partners that it never met.

{unseen_table()}

Of {len(probes[0])} open-loop policies that were not searched for anchors, the best score {best} in the three
worlds. Picking among them for each scenario gives {picked}.

In the economy, `python benchmarks/memoryless.py` tried {memoryless["tried"]:,} rules that combine up to three comparisons of a field with a
level, in the ranked scenarios themselves. The best scores {memoryless["overall"]:.2f}.

## When one policy holds the whole bar

{bar_table(boards["el_farol"]["everyone"])}

The trained `Rota` and the networks for each patron were trained in that very bar. Once its patience
ends, that `Rota` is a timetable which the patrons found for themselves.

## Regenerating it

Each of these scripts in `benchmarks/` uses the results of those above it. Those that take over ten minutes resume if they are
stopped. Give `networks.py`, `anchors.py`, `rules.py` or `leaderboard.py` a world's name to redo only that world.
 The times are for two cores, estimated from runs that shared them with other work.

| Script | Writes | Minutes |
|---|---|---|
| `networks.py` | The pretrained networks | 45 |
| `anchors.py` | Each world's `anchors.json` | 25 |
| `rules.py` | `rules.json`, the rules' tuned settings | 6 |
| `memoryless.py` | `memoryless.json`, beside itself | 5 |
| `unseen_bars.py` | `unseen_bars.json`, beside itself | 1 |
| `reference_runs.py` | The paper baselines' stored runs | 1 |
| `leaderboard.py` | This page, and `leaderboard.json` with the settings, budgets and scores of every training | 15 |
"""
    (DOCS / "leaderboard.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    write_page()
