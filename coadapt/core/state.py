"""A learner's state as plain arrays, and back as it was given. No pickle is involved."""

import hashlib
import importlib
import json
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coadapt.core.errors import UsageError

State = dict[str, Any]
"""By name: arrays, tensors, numbers, text and bytes, or dicts, lists, tuples and deques of them."""
Arrays = dict[str, NDArray[Any]]

_STRUCTURE = "_structure"


def flatten(state: Mapping[str, Any]) -> Arrays:
    """Each array under its dotted path, and one more that describes how they nest."""
    arrays: Arrays = {}

    def keep(kind: str, array: NDArray[Any], path: str) -> list[Any]:
        while path in arrays or path == _STRUCTURE:
            path += "_"
        arrays[path] = array
        return [kind, path]

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return keep(
                "array" if isinstance(value, np.ndarray) else "scalar", np.asarray(value), path
            )
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, bytes):
            return keep("bytes", np.frombuffer(value, np.uint8), path)
        if hasattr(value, "detach"):
            return keep("tensor", value.detach().cpu().numpy(), path)
        if isinstance(value, Mapping):
            pairs = [
                (encode(k, path), encode(v, f"{path}.{k}".lstrip("."))) for k, v in value.items()
            ]
            return ["dict", pairs]
        if isinstance(value, list | tuple | deque):
            items = [encode(item, f"{path}.{i}") for i, item in enumerate(value)]
            kind = next(cls for cls in (list, tuple, deque) if isinstance(value, cls)).__name__
            return [kind, items, getattr(value, "maxlen", None)]
        raise UsageError(
            f"The state {path!r} is a {type(value).__name__}, which would need a pickle. A state "
            "holds arrays, tensors, numbers and text, in dicts, lists, tuples and deques."
        )

    if not isinstance(state, Mapping):
        raise UsageError(f"state_dict must return a dict, not a {type(state).__name__}.")
    structure = json.dumps(encode(state, ""))
    return arrays | {_STRUCTURE: np.frombuffer(structure.encode(), np.uint8)}


def unflatten(arrays: Arrays) -> State:
    def decode(node: Any) -> Any:
        match node:
            case ["array", path]:
                return arrays[path]
            case ["scalar", path]:
                return arrays[path][()]
            case ["bytes", path]:
                return arrays[path].tobytes()
            case ["tensor", path]:
                return importlib.import_module("torch").from_numpy(arrays[path])
            case ["dict", pairs]:
                return {decode(key): decode(value) for key, value in pairs}
            case ["deque", items, maxlen]:
                return deque(map(decode, items), maxlen)
            case [kind, items, _]:
                return {"list": list, "tuple": tuple}[kind](map(decode, items))
        return node

    state: State = decode(json.loads(arrays[_STRUCTURE].tobytes()))
    return state


def checksum(arrays: Mapping[str, NDArray[Any]]) -> str:
    """Of their names, types, shapes and values."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def same_state(one: State, other: State) -> bool:
    return checksum(flatten(one)) == checksum(flatten(other))
