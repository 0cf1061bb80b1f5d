"""Sending live objects by value, so that a worker runs the user's code just as it is here."""

import contextlib
import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from coadapt.core import version
from coadapt.core.errors import UsageError
from coadapt.core.global_generators import process_lock
from coadapt.core.seats import STATE_ENCODERS
from coadapt.core.user_code import CodePickler, UserCode
from coadapt.core.user_files import is_users_module

_REGISTRY_LOCK = threading.Lock()


def versions() -> dict[str, str]:
    """Of what decides a seed's numbers. NumPy may change a generator's draws in a minor release."""
    return {"coadapt": version.__version__, "numpy": ".".join(np.__version__.split(".")[:2])}


class Parcel:
    """Some work as `content`, for a worker to open."""

    def __init__(self, work: Any) -> None:
        job = (code := UserCode()).add(work, "the job")
        code.require_sendable()
        self._definitions, users = code.definitions, _users_modules() if code.definitions else {}
        modules = {name: module for name, module in users.items() if module in code.attributes}
        around = modules, code.environment, code.state_encoders
        with _REGISTRY_LOCK, contextlib.ExitStack() as registrations:
            for name in users.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(users[name])
                registrations.callback(cloudpickle.unregister_pickle_by_value, users[name])
            sender = _Sender(sent := io.BytesIO(), code, f"{job} {hash(str(code.digests))}")
            sender.dump((around, work, self._definitions))
        self.content = pickle.dumps((_software(), bool(self._definitions), sent.getvalue()))

    def read(self, reply: bytes) -> Any:
        """A worker's reply. Its objects are of the classes that were sent, which stay untouched."""

        class Reader(pickle.Unpickler):
            persistent_load = self._definitions.__getitem__

        return Reader(io.BytesIO(reply)).load()


@contextlib.contextmanager
def opened(content: bytes) -> Iterator[tuple[Any, Callable[[Any], bytes]]]:
    """A fresh copy of a parcel's work, and the function that turns a result into a reply."""
    software, has_code, sent = pickle.loads(content)
    if software != _software():
        raise UsageError(f"The worker has {_software()}, but the job runs with {software}.")
    with (
        process_lock() if has_code else contextlib.nullcontext(),
        contextlib.ExitStack() as cleanup,
    ):
        before = _users_modules() if has_code else {}
        around, work, definitions = pickle.loads(sent)
        tables: Any = sys.modules, os.environ, STATE_ENCODERS
        for table, values in zip(tables, around, strict=True):
            cleanup.callback(_put, table, {name: table.get(name) for name in values})
            _put(table, values)
        yield work, lambda result: _reply(result, definitions)
        if has_code and (unsent := _users_modules().keys() - before.keys() - around[0].keys()):
            _put(sys.modules, dict.fromkeys(unsent))  # so that the next task is caught too
            raise UsageError(
                f"The job imported your module {min(unsent)}, which could not be found before it "
                "ran and so was not sent. Import it at the top of a file."
            )


def _put(table: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value


def _software() -> dict[str, str]:
    return versions() | {"Python": "{}.{}".format(*sys.version_info)}


def _users_modules() -> dict[str, ModuleType]:
    found = sys.modules.copy().items()
    return {k: v for k, v in found if is_users_module(v) and k == v.__name__ != "__main__"}


def _reply(result: Any, definitions: Sequence[Any]) -> bytes:
    """The job's classes and functions are named by their number."""
    numbers = {id(definition): i for i, definition in enumerate(definitions)}
    pickler = CodePickler(
        reply := io.BytesIO(), uuid.uuid4().hex, lambda part: numbers.get(id(part))
    )
    pickler.dump(result)
    return reply.getvalue()


class _Sender(CodePickler):
    """A module arrives with the attributes that the job reads, as the globals of its functions."""

    def __init__(self, file: io.BytesIO, code: UserCode, job: str) -> None:
        super().__init__(file, job)
        self._attributes = code.attributes
        self.globals_ref |= {id(vars(module)): _GlobalsOf(module) for module in code.attributes}

    def reducer_override(self, value: Any) -> Any:
        if is_users_module(value):
            names = ("__file__", "__package__", "__path__", *self._attributes.get(value, ()))
            return (
                ModuleType,
                (value.__name__,),
                {k: vars(value)[k] for k in names if k in vars(value)},
            )
        return super().reducer_override(value)


class _GlobalsOf:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self._module,)
