"""What a training logs: the worlds' records and the rewards, and the trainer's losses."""

import importlib.util
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coadapt.core.arrays import Floats, as_slice
from coadapt.core.errors import UsageError
from coadapt.core.seats import Seats
from coadapt.core.state import State
from coadapt.core.world import Step, World
from coadapt.training.trainer import Losses

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 20_000


class _Series:
    """Figures against steps. When it is full, neighbouring rows are merged into their mean."""

    def __init__(self, width: int) -> None:
        self._rows = np.zeros((MAX_ROWS, 2 + width))  # the last step, a count, then the sums
        self._n_rows, self._span = 0, 1

    def add(self, steps: int, values: Any) -> None:
        if self._n_rows == 0 or self._rows[self._n_rows - 1, 1] == self._span:
            if self._n_rows == MAX_ROWS:
                self._halve()
            self._n_rows += 1
        row = self._rows[self._n_rows - 1]
        row[0], row[1] = steps, row[1] + 1
        row[2:] += values

    def _halve(self) -> None:
        merged = self._rows[1::2].copy()
        merged[:, 1:] += self._rows[::2, 1:]
        self._rows[:] = 0
        self._rows[: len(merged)], self._n_rows, self._span = merged, len(merged), 2 * self._span

    def frame(self, columns: Sequence[str]) -> "pd.DataFrame":
        import pandas as pd

        rows = self._rows[: self._n_rows]
        steps = pd.Index(rows[:, 0].astype(int), name="steps")
        return pd.DataFrame(rows[:, 2:] / rows[:, 1:2], steps, columns)

    @property
    def rows(self) -> Floats:
        return self._rows[: self._n_rows]

    def restore(self, rows: Floats) -> "_Series":
        self._rows[: len(rows)], self._n_rows = rows, len(rows)
        self._span = int(rows[0, 1]) if len(rows) else 1
        return self


class TrainingLog:
    def __init__(self, worlds: Sequence[World]) -> None:
        roles = list(dict.fromkeys(role for world in worlds for role in world.seats.role_names))
        self._roles = roles if len(roles) > 1 else []
        by_role = (f"{role}/mean_reward" for role in self._roles)
        self._columns = ["mean_reward", *by_role, *worlds[0].announced.records]
        self._curve, self._values = _Series(len(self._columns)), np.empty(len(self._columns))
        self._losses: dict[str, _Series] = {}

    def begin(self, seats: Seats) -> None:
        open_roles = seats.role_names
        self._by_role = [
            as_slice(seats.with_role(role)) if role in open_roles else None for role in self._roles
        ]

    def add(self, steps: int, step: Step, losses: Losses) -> float:
        """Returns the mean reward."""
        values, rewards = self._values, step.rewards
        values[0] = mean_reward = _mean(rewards)
        if not math.isfinite(mean_reward):
            raise UsageError(f"The world gave a reward of NaN or infinity after {steps:,} steps.")
        for column, positions in enumerate(self._by_role, 1):
            values[column] = np.nan if positions is None else _mean(rewards[:, positions])
        values[1 + len(self._roles) :] = np.add.reduce(step.records) / len(rewards)
        self._curve.add(steps, values)
        for name, loss in losses.items():
            figure = loss.item() if hasattr(loss, "item") and math.prod(loss.shape) == 1 else loss  # type: ignore[attr-defined]
            if name == "steps" or not (isinstance(name, str) and isinstance(figure, int | float)):
                raise UsageError(
                    f"update returned {name!r}: {loss!r}. It logs single numbers, "
                    'by any name but "steps".'
                )
            if name not in self._losses:
                self._losses[name] = _Series(1)
            self._losses[name].add(steps, figure)
        return mean_reward

    def curve(self) -> "pd.DataFrame":
        return self._curve.frame(self._columns).reset_index()

    def losses(self) -> "pd.DataFrame":
        import pandas as pd

        frames = [series.frame([name]) for name, series in self._losses.items()]
        return pd.concat([_Series(0).frame([]), *frames], axis=1).sort_index().reset_index()

    def state_dict(self) -> State:
        losses = {name: series.rows for name, series in self._losses.items()}
        return {"curve": self._curve.rows, "losses": losses}

    def load_state_dict(self, state: State) -> None:
        self._curve.restore(state["curve"])
        self._losses = {k: _Series(1).restore(rows) for k, rows in state["losses"].items()}


def _mean(array: Floats) -> float:
    """A third of the time of `array.mean()`, which counts in every round."""
    return float(np.add.reduce(array, None)) / array.size


class TensorBoard:
    """Event files for the log, thinned to a size that TensorBoard shows whole."""

    is_installed = importlib.util.find_spec("tensorboard") is not None
    _POINTS = 1000

    def __init__(self, folder: Path, total_steps: int) -> None:
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()  # they may run past the checkpoint, whose log is written again
        self._writer, self._written = EventFileWriter(str(folder)), 0
        self._stride = max(total_steps // self._POINTS, 1)

    def write(self, *frames: "pd.DataFrame") -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        new = [frame[frame["steps"] > self._written] for frame in frames]
        for frame in filter(len, new):
            groups = frame.groupby((frame["steps"] - 1) // self._stride)
            means = groups.mean().drop(columns="steps").to_dict("records")
            for steps, row in zip(groups["steps"].max().tolist(), means, strict=True):
                values = [Summary.Value(tag=k, simple_value=v) for k, v in row.items() if v == v]
                event = Event(wall_time=time.time(), step=steps, summary=Summary(value=values))
                self._writer.add_event(event)
                self._written = max(self._written, steps)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
