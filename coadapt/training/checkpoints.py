"""A training's folder: what it is, how far it has come, its logs and its policy."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coadapt.core.errors import UsageError
from coadapt.core.parameters import settings_of
from coadapt.core.policy import Policy
from coadapt.core.state import Arrays, unflatten
from coadapt.core.user_code import UserCode
from coadapt.core.version import __version__
from coadapt.jobs.files import read_arrays, read_manifest, write_arrays, write_csv, write_manifest
from coadapt.jobs.identity import Identity
from coadapt.jobs.output_folder import FolderTakenError, OutputFolder
from coadapt.training import storage
from coadapt.training.log import TensorBoard
from coadapt.training.old_identity import difference_from_stored
from coadapt.training.trainer import Trainer

if TYPE_CHECKING:
    import pandas as pd

FORMAT, FORMAT_VERSION = storage.TRAINING_FORMAT, 2
MANIFEST, CHECKPOINT, TENSORBOARD = storage.TRAINING_MANIFEST, "checkpoint.npz", "tensorboard"
_CURVE, _KEPT_CURVE = "learning_curve.csv", "learning_curve.npz"
_FILES = (MANIFEST, CHECKPOINT, "learning_curve.*", "losses.csv", TENSORBOARD, *storage.FILES)


class Checkpoint(NamedTuple):
    arrays: Arrays
    """All that the training needs to go on."""
    policy: Policy
    curve: "pd.DataFrame"
    losses: "pd.DataFrame"
    finished: bool


def holds_training(path: Path, identity: Identity) -> bool:
    with contextlib.suppress(UsageError):
        return not difference_from_stored(_manifest(path)["training"], identity)
    return False


class TrainingFolder(OutputFolder):
    """A folder that holds this very training, or else no policy and no progress."""

    def __init__(self, path: str | Path, identity: Identity) -> None:
        self._identity, self.is_finished = identity, False
        self._board: TensorBoard | None = None
        super().__init__(path, _FILES, lambda folder: self._holds_this())

    def _holds_this(self) -> bool:
        if not (self.path / MANIFEST).exists():
            storage.require_no_policy(self)
            return False
        manifest = _manifest(self.path)
        if not (found := difference_from_stored(manifest["training"], self._identity)):
            self.is_finished = bool(manifest["finished"])
            return True
        arrays = self.read_checkpoint()
        if storage.saved_files(self.path) or (arrays and unflatten(arrays)["steps"]):
            raise FolderTakenError(
                f"{self.path} already holds another training: {found}. Choose another folder."
            )
        (self.path / CHECKPOINT).unlink(missing_ok=True)  # it failed before it learned
        return True

    def read_checkpoint(self) -> Arrays | None:
        return read_arrays(path) if (path := self.path / CHECKPOINT).exists() else None

    def read_result(self, trainer: Trainer) -> tuple[Policy, "pd.DataFrame"]:
        """Of a finished training whose large checkpoint was deleted."""
        import pandas as pd

        (code := UserCode()).add(trainer, "the trainer")
        given = settings_of(getattr(trainer, "learner", trainer))
        policy = storage.load_with(self.path, code.definitions, given)
        if not (self.path / _KEPT_CURVE).exists():  # format 1 had none
            return policy, pd.DataFrame({"steps": [self._identity["steps"]], "mean_reward": np.nan})
        return policy, pd.DataFrame(read_arrays(self.path / _KEPT_CURVE))

    def save(self, checkpoint: Checkpoint) -> None:
        """First what cannot be made again, and last the tables that follow from it."""
        files = storage.policy_files(checkpoint.policy, self.path)
        self._write_manifest(finished=False)
        with self.write_own(CHECKPOINT) as file:
            write_arrays(file, checkpoint.arrays, compress=False)
        if not len(checkpoint.curve):
            return
        storage.write_files(files, self)
        for name, table in {_CURVE: checkpoint.curve, "losses.csv": checkpoint.losses}.items():
            if len(table.columns) > 1:
                with self.write(name) as file:
                    write_csv(file, table)
        if TensorBoard.is_installed:
            self._board = self._board or TensorBoard(
                self.path / TENSORBOARD, self._identity["steps"]
            )
            self._board.write(checkpoint.curve, checkpoint.losses)
        if checkpoint.finished:
            with self.write_own(_KEPT_CURVE) as file:
                write_arrays(file, {k: column.to_numpy() for k, column in checkpoint.curve.items()})
            self._write_manifest(finished=True)

    def _write_manifest(self, finished: bool) -> None:
        content = {"coadapt": __version__, "finished": finished, "training": self._identity}
        with self.write_own(MANIFEST) as file:
            write_manifest(file, FORMAT, FORMAT_VERSION, content)

    def close(self) -> None:
        if self._board:
            self._board.close()
        super().close()


def _manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, FORMAT, [1, FORMAT_VERSION])
