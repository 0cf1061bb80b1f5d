"""The minority game's phase transition: volatility against the size of the agents' memory."""

import itertools

import numpy as np
import pandas as pd

from coadapt.baselines.findings import Finding, findings_table
from coadapt.core.progress import Progress, weighted
from coadapt.core.simulation import simulate
from coadapt.envs import ElFarol
from coadapt.policies import MinorityStrategies
from coadapt.reports import charts
from coadapt.reports.section import Picture, Section

SEEDS, SIZES = range(16), (51, 101, 201)
_LEAST_ALPHA, _MOST_ALPHA = 0.03, 11
_WEEKS_PER_PATTERN, _FEWEST_WEEKS, _MOST_WEEKS = 100, 4000, 20_000


def section(progress: Progress) -> Section:
    runs = measure(progress)
    figure, (axes,) = charts.panels()
    for n, own in runs.groupby("n_agents"):
        by_seed = own.pivot(index="seed", columns="alpha", values="volatility")
        charts.error_bars(axes, f"N = {n}", by_seed.columns, by_seed)
    axes.axhline(1, color="grey", linestyle="--", gid="coin flippers")
    axes.set(xscale="log", yscale="log", xlabel="$2^m / N$", ylabel=r"$\sigma^2 / N$")
    axes.minorticks_off()
    for axis, ticks in ((axes.xaxis, (0.1, 0.3, 1, 3, 10)), (axes.yaxis, (0.2, 0.5, 1, 2, 5))):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    charts.legend(axes)
    return Section(
        "The minority game: Challet and Zhang (1997)",
        [
            "N agents own two strategies each, over the last m outcomes. σ² is the mean square of "
            "the goers less the stayers, over the second half of a run; coin flippers have σ² = N. "
            f"Each point rests on seeds {SEEDS[0]} to {SEEDS[-1]}. Nothing was calibrated, and the "
            "thresholds are this project's.",
            "For infinite N, theory puts the minimum at 2^m / N = 0.3374. Here m is a whole "
            "number, so the minimum is found only to a factor of two.",
        ],
        [findings_table("The known shape beside our runs", findings(runs))],
        [Picture("minority_game", "Volatility against memory, for three sizes.", figure)],
        {"minority_game": runs},
    )


def measure(progress: Progress) -> pd.DataFrame:
    """A row for each size, memory and seed."""
    grid = itertools.product(SIZES, range(1, 13))
    weeks = {
        (n, m): int(np.clip(_WEEKS_PER_PATTERN * 2**m, _FEWEST_WEEKS, _MOST_WEEKS))
        for n, m in grid
        if _LEAST_ALPHA <= 2**m / n <= _MOST_ALPHA
    }
    frames = []
    parts = weighted(progress, list(weeks.values()), len(SEEDS))
    for (n, m), part in zip(weeks, parts, strict=True):
        world = ElFarol.minority_game(n, max_cycles=weeks[n, m])
        runs = simulate(world, MinorityStrategies(memory=m), SEEDS, progress=part)
        excess = 2 * runs["attendance"].values[:, weeks[n, m] // 2 :] - n
        columns = {"n_agents": n, "memory": m, "alpha": 2**m / n, "seed": SEEDS}
        frames.append(pd.DataFrame({**columns, "volatility": (excess**2).mean(1) / n}))
    return pd.concat(frames, ignore_index=True)


def findings(runs: pd.DataFrame) -> list[Finding]:
    means = runs.groupby(["n_agents", "alpha"])["volatility"].mean()
    curves = [means[n] for n in runs["n_agents"].unique()]
    left, right = [c.iloc[0] for c in curves], [c.iloc[-1] for c in curves]
    least, where = [c.min() for c in curves], [c.idxmin() for c in curves]
    # Doubling N and adding one to m keeps 2^m / N nearly the same, so the points line up.
    table = means.reset_index().assign(step=lambda rows: np.log2(rows["alpha"] / 0.32).round())
    by_step = table.groupby("step")["volatility"]
    spread = (by_step.max() / by_step.min()).max()

    def listed(values: list[float]) -> str:
        return ", ".join(f"{value:.2f}" for value in values)

    return [
        Finding("M1", "Short memories do worse than coins", "above 1", listed(left), min(left) > 1),
        Finding(
            "M2",
            "Volatility is least near 2^m / N = 0.34 to 0.5, and below the coins'",
            "the nearest points, 0.3 to 0.7; below 1",
            f"at {listed(where)}; {listed(least)}",
            min(where) >= 0.3 and max(where) <= 0.7 and max(least) < 1,
        ),
        Finding(
            "M3",
            "With long memories it rises toward the coins'",
            "from 0.8 to 1.05",
            listed(right),
            min(right) >= 0.8 and max(right) <= 1.05,
        ),
        Finding(
            "M4",
            "The curves of different N fall on one another",
            "within a factor of 1.5 everywhere",
            f"a factor of {spread:.2f} at most",
            spread <= 1.5,
        ),
    ]
