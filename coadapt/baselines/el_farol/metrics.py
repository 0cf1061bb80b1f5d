"""What is measured of a bar. Each function gives a value for each seed of some runs."""

from typing import TYPE_CHECKING

import numpy as np

from coadapt.baselines.fairness import jain_index
from coadapt.core.arrays import Floats
from coadapt.core.scenario import last_rounds
from coadapt.core.world import World

if TYPE_CHECKING:
    import xarray as xr


def _values(per_seed: "xr.DataArray") -> Floats:
    return np.asarray(per_seed, float)


def mean_attendance(runs: "xr.Dataset", world: World) -> Floats:
    return _values(last_rounds(runs)["attendance"].mean("round"))


def societal_benefit(runs: "xr.Dataset", world: World) -> Floats:
    return _values(last_rounds(runs)["societal_benefit"].mean("round"))


def volatility(runs: "xr.Dataset", world: World) -> Floats:
    return _values(last_rounds(runs)["attendance"].std("round", ddof=int(runs.sizes["round"] > 1)))


def fairness(runs: "xr.Dataset", world: World) -> Floats:
    """Jain's index of the focal patrons' uncrowded nights out; 0 if none of them had one."""
    last = last_rounds(runs)
    uncrowded = (last["attendance"] <= last["capacity"]).values
    nights = (last["effective_action"].values[..., world.seats.numbers] * uncrowded[..., None]).sum(
        1, dtype=float
    )
    return jain_index(nights)


def efficiency(runs: "xr.Dataset", world: World) -> Floats:
    """The societal benefit, as a share of the places that the bar had."""
    last = last_rounds(runs)
    places = last["capacity"].clip(max=world.seats.game.n_agents).sum("round")
    return _values(last["societal_benefit"].sum("round") / places.where(places > 0))
