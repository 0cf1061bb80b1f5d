"""What `simulate` keeps of its runs, and the dataset that it makes of that."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from coadapt.core.arrays import Actions, Floats, require_shape
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.team import Policies
from coadapt.core.version import __version__
from coadapt.core.world import Episode, Step, World

if TYPE_CHECKING:
    import xarray as xr


def seed_coordinate(seeds: Sequence[int]) -> "xr.Variable":
    """Seeds as a coordinate that `to_netcdf` can store exactly, though SciPy's writer has no
    64-bit integers."""
    import xarray as xr

    largest = max(seeds)
    encoding = {} if largest < 2**31 else {"dtype": "float64" if largest <= 2**53 else "U19"}
    return xr.Variable("seed", seeds, encoding=encoding)


class Results:
    """Arrays that the batches fill, each its own seeds."""

    def __init__(self, world: World, seeds: list[int]) -> None:
        self._world, self._seeds = world, seeds
        shape = (len(seeds), world.max_cycles)
        require_memory(8 * math.prod(shape) * (len(world.records) + 1), _described(shape))
        self._records = np.empty((*shape, len(world.records)))
        self._total_reward = np.empty(shape)

    def keep(self, batch: slice, round_: int, step: Step) -> None:
        if round_ == 0:
            require_shape("records", step.records.shape[1:], self._records.shape[2:])
        self._records[batch, round_] = step.records
        np.add.reduce(step.rewards, 1, out=self._total_reward[batch, round_])

    def dataset(self, policy: Policies) -> "xr.Dataset":
        import xarray as xr  # half a second that a PettingZoo user need not pay

        world, dims = self._world, ("seed", "round")
        if not np.isfinite(self._total_reward).all():
            seed, round_ = np.argwhere(~np.isfinite(self._total_reward))[0]
            raise UsageError(
                f"{world!r} gave a reward of NaN or infinity in round {round_} of seed "
                f"{self._seeds[seed]}."
            )
        series: dict[str, tuple[np.ndarray, str]] = {
            name: (self._records[..., i].astype(record.dtype), record.description)
            for i, (name, record) in enumerate(world.records.items())
        }
        series["mean_reward"] = self._total_reward / len(world.seats), "Mean reward of the policy"
        variables = {
            name: xr.Variable(dims, values, {"long_name": description})
            for name, (values, description) in series.items()
        }
        for name, (values, _) in series.items():
            if name.endswith("_reward"):
                rounds = 1 if name == "mean_reward" else world.announced._rounds_in_a_step
                total = xr.Variable("seed", rounds * values.sum(1))
                variables.setdefault(name.replace("_reward", "_return"), total)
        coords: dict[str, object] = {
            "seed": seed_coordinate(self._seeds),
            "round": np.arange(world.max_cycles),
        }
        attrs = {"world": repr(world), "policy": repr(policy), "coadapt": __version__}
        return xr.Dataset(variables, coords, attrs)


class AgentResults:
    """What `per_agent` adds."""

    def __init__(self, world: World, seeds: list[int]) -> None:
        self._open, self._everyone = world.seats, world.seats.game.all_seats()
        shape = (len(seeds), world.max_cycles, len(self._everyone))
        what = f"{_described(shape)} × {shape[2]:,} agents (per_agent)"
        require_memory(math.prod(shape) * (11 if world.seats.is_everyone else 19), what)
        dtype = world.seats.game.stored_action_dtype
        self._chosen = np.empty((*shape[:2], len(self._open)), dtype)
        self._effective, self._payoffs = np.empty(shape, dtype), np.empty(shape)
        self._traits: dict[str, Floats] = {}

    def keep(self, batch: slice, round_: int, actions: Actions, episode: Episode) -> None:
        self._chosen[batch, round_] = actions
        everyone = episode.everyone()
        assert everyone
        self._effective[batch, round_], self._payoffs[batch, round_] = everyone
        for name, values in episode.traits().items() if round_ == 0 else ():
            self._traits.setdefault(name, np.empty(self._payoffs.shape[::2]))[batch] = values

    def added_to(self, runs: "xr.Dataset") -> "xr.Dataset":
        by_agent, by_participant = ("seed", "round", "agent"), ("seed", "round", "participant")
        all_open = self._open.is_everyone
        variables = {
            "action": (by_agent, self._chosen),
            "reward": (
                by_agent,
                self._payoffs if all_open else self._payoffs[..., self._open.numbers],
            ),
            "effective_action": (by_participant, self._effective),
            "payoff": (by_participant, self._payoffs),
            **{name: (("seed", "participant"), values) for name, values in self._traits.items()},
        }
        return runs.assign(variables).assign_coords(
            agent=self._open.names,
            role=("agent", self._open.role_of_each),
            participant=self._everyone.names,
            participant_role=("participant", self._everyone.role_of_each),
            is_focal=("participant", np.isin(self._everyone.numbers, self._open.numbers)),
        )


def _described(shape: Sequence[int]) -> str:
    return f"The results of {shape[0]:,} seeds × {shape[1]:,} rounds (max_cycles)"
