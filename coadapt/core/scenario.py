"""What a world's entry in the registry says about measuring a policy there."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike

from coadapt.core.policy import Policy
from coadapt.core.world import World

if TYPE_CHECKING:
    import xarray as xr

LAST_ROUNDS = 100
"""Summaries of a run cover this many rounds at its end, as Rand and Stonedahl's measures do."""


class Anchors(NamedTuple):
    """What scores 0 and 1 in a ranked scenario."""

    open_loop: Policy
    """The best policy that ignores what it sees. Its return scores 0, seed by seed."""
    gap: float
    """How much more the best specialist earns. That lead scores 1."""


class Scenario(NamedTuple):
    """The policy under test takes the open seats of `world`. With `anchors` it is ranked."""

    description: str
    world: World
    anchors: Anchors | None = None


class Metric(NamedTuple):
    """A figure that `evaluate` reports for each episode."""

    measure: "Callable[[xr.Dataset, World], ArrayLike]"
    """From the result of `simulate` and its world to a value for each seed, or NaN."""
    style: str = ".2f"
    needs_agents: bool = False
    """Whether it reads what `per_agent=True` adds."""
    least_seats: int = 1
    needs_every_seat: bool = False
    """Whether it applies only where the policy holds all the seats."""
    lower_is_better: bool = False
    is_expected_gain: bool = False
    """Whether its estimate is the plain mean, in which rare large values count, and at least 0."""


def last_rounds(runs: "xr.Dataset") -> "xr.Dataset":
    return runs.isel(round=slice(-LAST_ROUNDS, None))


def worlds_played(runs: "xr.Dataset", world: World) -> list[Any]:
    """For each seed of the runs, the base world with the parameters drawn for it."""
    return [world.of_seed(seed) for seed in runs["seed"].values.tolist()]
