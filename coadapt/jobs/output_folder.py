"""A folder for results. It has one owner at a time, who replaces only files that coadapt wrote.

The hidden `.coadapt` folder inside it holds a lock, and a ledger of the checksums of reports and
tables. A job's own files need no ledger, since its manifest shows whose they are.
"""

import contextlib
import hashlib
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Self

from coadapt.core.errors import UsageError

HIDDEN = ".coadapt"


class FolderTakenError(UsageError):
    """A folder is in use, or holds files that must not be replaced."""


class OutputFolder:
    """Reserve it before the work starts: `with OutputFolder(path, ["run.*"]) as folder`.

    `patterns` match the files that may be written. If one of the user's files matches, or another
    process holds the folder, it is refused at once. `check` may refuse it too. It returns True if
    the folder holds the job that is about to run, which no other file then stands in the way of.
    """

    def __init__(
        self,
        path: str | Path,
        patterns: Iterable[str],
        check: Callable[["OutputFolder"], bool | None] = lambda folder: False,
    ) -> None:
        import filelock  # a tenth of a second that --help need not pay

        self.path = Path(path).expanduser()
        self._lock = filelock.FileLock(self.path / HIDDEN / "lock", thread_local=False)
        try:
            (self.path / HIDDEN).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise FolderTakenError(f"Another coadapt command is running in {self.path}.") from None
        except OSError as error:
            raise UsageError(f"Cannot write to the folder {self.path}: {error.strerror}.") from None
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self)
            self._ledger: dict[str, list[str]] = {}
            with contextlib.suppress(FileNotFoundError, TypeError, ValueError):
                self._ledger = dict(json.loads((self.path / HIDDEN / "files.json").read_bytes()))
            others = (file for file in self._matching(patterns) if not self._is_ours(file))
            if not check(self) and (file := next(others, None)):
                raise FolderTakenError(
                    f"{file} would be replaced, but coadapt did not write it, or it was edited "
                    "since. Move it, or choose another folder."
                )
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._lock.release()

    @contextlib.contextmanager
    def write_own(self, name: str) -> Iterator[IO[bytes]]:
        """One of a job's own files. It takes its name only once it is whole and on the disk."""
        with self._partial(name) as file:
            yield file
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        Path(file.name).replace(self.path / name)

    @contextlib.contextmanager
    def write(self, name: str) -> Iterator[IO[bytes]]:
        """A report or a table. If the one that is there was edited, or is open in another program,
        it stays, and the new one is put beside it."""
        with self._partial(name) as file:
            yield file
        new, path = Path(file.name), self.path / name
        digest, old = _digest(new), _digest(path)
        if old not in ("", digest) and name not in self._ledger:  # as in a copy with no ledger
            path.replace(_free_name(path, "earlier"))
        while not self._put(new, digest, path):
            path = path.with_suffix(f".new{path.suffix}")
            warnings.warn(
                f"{self.path / name} was edited or is open. See {path.name}.", stacklevel=1
            )

    def write_bytes(self, name: str, content: bytes) -> Path:
        with self.write(name) as file:
            file.write(content)
        return self.path / name

    def clear(self, patterns: Iterable[str]) -> None:
        """Delete coadapt's earlier files, so that none is taken for a part of the new results."""
        for file in filter(self._is_ours, self._matching(patterns)):
            with contextlib.suppress(PermissionError):
                file.unlink()

    def _matching(self, patterns: Iterable[str]) -> Iterator[Path]:
        return (file for pattern in patterns for file in sorted(self.path.glob(pattern)))

    def _is_ours(self, path: Path) -> bool:
        digests = self._ledger.get(path.name)
        return isinstance(digests, list) and _digest(path) in digests

    def _put(self, new: Path, digest: str, path: Path) -> bool:
        if os.path.lexists(path) and not self._is_ours(path) and _digest(path) != digest:
            return False
        # The old checksum stays too, as a kill may come before the new file is in place.
        self._ledger[path.name] = [digest, _digest(path) or digest]
        with self.write_own(f"{HIDDEN}/files.json") as file:
            file.write(json.dumps(self._ledger).encode())
        try:
            new.replace(path)
        except PermissionError:
            if not path.exists():
                raise
            return False
        return True

    @contextlib.contextmanager
    def _partial(self, name: str) -> Iterator[IO[bytes]]:
        partial = self.path / HIDDEN / f"{Path(name).name}.partial"
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(self.path / name)) from error


def is_unused(path: Path) -> bool:
    """Whether a folder holds nothing, and no command is running there."""
    if not path.exists():
        return True
    if any(path.glob("[!.]*")):
        return False
    with contextlib.suppress(FolderTakenError), OutputFolder(path, ()):
        return True
    return False


def _free_name(path: Path, word: str) -> Path:
    while path.exists():
        path = path.with_suffix(f".{word}{path.suffix}")
    return path


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
