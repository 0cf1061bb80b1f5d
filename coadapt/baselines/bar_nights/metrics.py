"""What is measured of bar nights. Each function gives a value for each seed of some runs."""

from typing import TYPE_CHECKING

import numpy as np

from coadapt.baselines.fairness import jain_index
from coadapt.core.arrays import Floats
from coadapt.core.scenario import last_rounds, worlds_played
from coadapt.core.world import World

if TYPE_CHECKING:
    import xarray as xr


def societal_benefit(runs: "xr.Dataset", world: World) -> Floats:
    return np.asarray(last_rounds(runs)["societal_benefit"].mean("round"), float)


def efficiency(runs: "xr.Dataset", world: World) -> Floats:
    """The societal benefit, as a share of the largest possible."""
    optima: Floats = np.array([bar.optimum for bar in worlds_played(runs, world)])
    return societal_benefit(runs, world) / optima


def fairness(runs: "xr.Dataset", world: World) -> Floats:
    """Jain's index of the patrons' shares of their nights' worth, whatever they are paid."""
    shares = []
    for bar, nights in zip(
        worlds_played(runs, world), last_rounds(runs)["effective_action"].values, strict=True
    ):
        company = np.array([np.bincount(week)[week] for week in nights])
        shares.append((bar.worth(company) / company).sum(0))
    return jain_index(np.array(shares))
