"""One look for all figures. They are made without pyplot, so they need no display."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MOST_POINTS = 1000


def panels(count: int = 1, columns: int = 3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows, (width, height) = math.ceil(count / columns), (6.4, 3.8) if count == 1 else (4.0, 3.0)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        styles = list(itertools.product(["-", "--", ":"], COLOURS))
        axes.set_prop_cycle(linestyle=[s for s, _ in styles], color=[c for _, c in styles])
    for axes in grid[count:]:
        axes.remove()
    return figure, grid[:count]


def legend(*grid: Axes) -> None:
    """One legend under the figure. Labels stay text, even with dollars or a leading underscore."""
    lines = [line for axes in grid for line in axes.get_lines() if line.get_gid()]
    figure: Any = grid[0].figure
    labels = [line.get_gid() or "" for line in lines]
    fitting = max(int(11 * figure.get_figwidth() / (max(map(len, labels)) + 6)), 1)
    rows = math.ceil(len(lines) / fitting)
    columns = math.ceil(len(lines) / rows)  # rows of even length
    figure.set_figheight(figure.get_figheight() + 0.21 * max(rows - 2, 0))  # to spare the panels
    box = figure.legend(
        lines, ["" for _ in lines], loc="outside lower center", ncols=columns, frameon=False
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def curves(
    axes: Axes, series: Mapping[str, ArrayLike], *, x: ArrayLike | None = None, smooth: int = 1
) -> None:
    """For each named (runs, points) array, its mean and a band of one standard error.

    Each point drawn is the mean of `smooth` neighbours, or of more in a very long series.
    """
    for name, values in series.items():
        runs = np.atleast_2d(np.asarray(values, float))
        n_points = runs.shape[1]
        starts = np.arange(0, n_points, max(smooth, math.ceil(n_points / _MOST_POINTS)))
        widths = np.diff(starts, append=n_points)
        at = np.add.reduceat(np.arange(n_points) if x is None else np.asarray(x), starts) / widths
        runs = np.add.reduceat(runs, starts, axis=1) / widths
        mean = runs.mean(0)
        (line,) = axes.plot(at, mean, linewidth=1.4, marker="o" if len(at) == 1 else "", gid=name)
        if len(runs) > 1:
            error = runs.std(0, ddof=1) / math.sqrt(len(runs))
            axes.fill_between(
                at, mean - error, mean + error, color=line.get_color(), alpha=0.2, lw=0
            )


def error_bars(axes: Axes, name: str, x: ArrayLike, runs: ArrayLike) -> None:
    """The mean of (runs, points) values, with bars of one standard error."""
    values = np.asarray(runs, float)
    error = values.std(0, ddof=1) / math.sqrt(len(values))
    axes.errorbar(x, values.mean(0), error, marker="o", markersize=4, capsize=2)[0].set_gid(name)


def intervals(axes: Axes, rows: Sequence[str], series: Mapping[str, ArrayLike]) -> None:
    """For each named (rows, 3) array of value, low and high: a dot and a bar in every row."""
    for i, (name, estimates) in enumerate(series.items()):
        value, low, high = np.asarray(estimates, float).T
        at = np.arange(len(rows)) + 0.6 * ((i + 0.5) / len(series) - 0.5)
        (dots,) = axes.plot(value, at, marker="osD^"[i % 4], markersize=4, ls="", gid=name)
        axes.hlines(at, low, high, color=dots.get_color(), linewidth=1.4)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)


def heat_map(axes: Axes, table: pd.DataFrame, label: str, style: str = "", **image: Any) -> None:
    """A cell for each of the table's, with its number in it if a `style` is given. A `label`
    adds a colour bar."""
    shown = axes.imshow(table, aspect="auto", cmap="Blues", **image)
    axes.set_xticks(range(table.shape[1]), table.columns, parse_math=False)
    axes.set_yticks(range(table.shape[0]), table.index, parse_math=False)
    axes.grid(False)
    if label:
        axes.figure.colorbar(shown, label=label)
    for (row, column), value in np.ndenumerate(table) if style else ():
        colour = "white" if np.asarray(shown.norm(value)) > 0.6 else "black"
        axes.text(
            column,
            row,
            format(value, style) if np.isfinite(value) else "",
            color=colour,
            ha="center",
            va="center",
        )
