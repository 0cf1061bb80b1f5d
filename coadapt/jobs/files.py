"""The formats of stored files: manifests, checked arrays and CSV tables. None holds a pickle."""

import hashlib
import io
import json
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.errors import UsageError
from coadapt.core.state import checksum

if TYPE_CHECKING:
    import pandas as pd

_CHECKSUM = "_sha256"


class DamagedFileError(UsageError):
    """A stored file is not as it was written."""

    def __init__(self, path: Path | str, reason: object) -> None:
        super().__init__(path, reason)

    def __str__(self) -> str:
        return "{} is damaged: {}".format(*self.args)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_arrays(
    file: IO[bytes], arrays: Mapping[str, NDArray[Any]], compress: bool = True
) -> None:
    """An `.npz` file with a checksum of its names, types, shapes and values."""
    # `np.savez` takes the names as keywords, so it cannot store one called "file".
    with zipfile.ZipFile(file, "w") as npz:
        for name, array in {**arrays, _CHECKSUM: np.array(checksum(arrays))}.items():
            # Networks' weights hardly shrink, and trying would take most of the time of saving.
            shrinks = compress and array.dtype != np.float32
            npz.compression = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
            with npz.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    return arrays_in(path.read_bytes(), path)


def arrays_in(content: bytes, path: Path) -> dict[str, NDArray[Any]]:
    """Of the `.npz` file at `path`. Files of format 1 have no checksums but zip's own."""
    try:
        # Reading each member whole makes zipfile check its CRC before NumPy parses it.
        with zipfile.ZipFile(io.BytesIO(content)) as npz:
            members = {name.removesuffix(".npy"): npz.read(name) for name in npz.namelist()}
        arrays = {k: np.load(io.BytesIO(v), allow_pickle=False) for k, v in members.items()}
    except Exception as error:  # damage can surface as nearly any error of zipfile, zlib or NumPy
        raise DamagedFileError(path, error) from None
    # A damaged directory can hide members from zipfile, which ignores the count at the file's end.
    is_whole = int.from_bytes(content[-12:-10], "little") == min(len(members), 0xFFFF)
    stored = arrays.pop(_CHECKSUM, None)
    if not is_whole or (stored is not None and str(stored) != checksum(arrays)):
        raise DamagedFileError(path, "its checksum does not match.")
    return arrays


def write_csv(file: IO[bytes], data: "pd.DataFrame", header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    table = data.copy(deep=False)
    for name in data.select_dtypes(exclude="number"):
        table[name] = data[name].map(as_text)
    table.rename(columns=as_text).to_csv(file, index=False, header=header)


def write_manifest(file: IO[bytes], kind: str, version: int, content: Mapping[str, Any]) -> None:
    text = json.dumps({"format": kind, "format_version": version, **content}, indent=2)
    file.write(text.encode() + b"\n")


def read_manifest(path: Path, kind: str, versions: Collection[int]) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise DamagedFileError(path, error) from None
    if not isinstance(manifest, dict) or manifest.get("format") != kind:
        raise UsageError(f"{path} does not describe a {kind}.")
    if type(manifest.get("format_version")) is not int:
        raise DamagedFileError(path, "it has no format_version.")
    if manifest["format_version"] not in tuple(versions):
        raise UsageError(
            f"{path} has format version {manifest['format_version']}, but this coadapt "
            f"reads up to version {max(versions)}. Upgrade coadapt."
        )
    return manifest
