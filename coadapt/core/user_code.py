"""The user's classes, functions and globals that some objects reach, as they are in memory now."""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import inspect
import io
import itertools
import logging
import marshal
import operator
import os
import pickle
import random
import sys
import weakref
from collections import deque
from collections.abc import Sequence
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any

import cloudpickle
from numba.core.serialize import ReduceMixin
from numpy.random import Generator, RandomState, mtrand

from coadapt.core.errors import UsageError
from coadapt.core.policy import Policy
from coadapt.core.seats import STATE_ENCODERS
from coadapt.core.user_files import code_within, imports_in, is_users_file, is_users_module
from coadapt.core.world import World

_USES_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_FINDING_CODE = ("import_module", "run_path", "__subclasses__")
_CACHED_FUNCTION = type(functools.cache(len))
# A worker has its own. `from random import choice` holds the generator, say.
_OF_THE_PROCESS = {
    id(getattr(*place)): place for place in [(os, "environ"), (random, "_inst"), (mtrand, "_rand")]
}
_PICKLED_ANYWAY = (
    type,
    FunctionType,
    pickle.PickleBuffer,
    bytes,
    int,
    float,
    list,
    tuple,
    dict,
    type(os.environ),
)


def is_users(definition: Any) -> bool:
    """Whether a class or a function is the user's, or has no name by which to import it."""
    module = sys.modules.get(getattr(definition, "__module__", None) or "")
    is_nameless = "<" in getattr(definition, "__qualname__", "")
    return module is None or is_nameless or is_users_module(module)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds what cloudpickle would refuse, or would send by name or from a cache."""

    def __init__(self, file: IO[bytes], job: str = "", stand_in: Any = None) -> None:
        """`stand_in` may give what to write in place of an object, or None."""
        if stand_in:
            self.persistent_id = stand_in
        super().__init__(file, 5)
        self.job, self._numbers = job, itertools.count()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # with its file's name, for tracebacks
            return marshal.loads, (marshal.dumps(value),)
        if place := _OF_THE_PROCESS.get(id(value)):
            return getattr, place
        if type(value) is weakref.WeakKeyDictionary:  # as in `functools.singledispatch`
            return type(value), (dict(value),)
        if type(value) is functools.cached_property:  # it holds a lock
            return type(value), (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and is_users(value):
            # A function of no arguments may hold settings that a script has changed since.
            holds_one = value.cache_info().currsize and not inspect.signature(value).parameters
            if holds_one:
                return functools.cache, (functools.partial(operator.getitem, [value()], 0),)
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ReduceMixin):  # a function that Numba compiles
            if value.__module__.startswith("coadapt."):
                return vars(value)["__qualname__"]
            states = value._reduce_states()
            if "uuid" in states:  # by which a worker finds the machine code of an earlier task
                states["uuid"] = f"{self.job} {next(self._numbers)}"
            return functools.partial(type(value)._rebuild, **states), ()
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Without its tracking id a class arrives as a new one. With it, cloudpickle would
            # write its methods into an earlier copy, or into the user's own.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class UserCode:
    """Follows objects to the user's definitions, and those to the globals and modules they read."""

    def __init__(self, counts_generators: bool = True) -> None:
        self._ignored = () if counts_generators else (random.Random, Generator, RandomState)
        self.digests: dict[str, str] = {}
        """By name: a hash of each function, attribute of a class, global and variable."""
        self.definitions: list[Any] = []
        self.attributes: dict[ModuleType, dict[str, None]] = {}
        """The names that are read of each of the user's modules."""
        self.environment: dict[str, str | None] = {}
        self.state_encoders: dict[str, Any] = {}
        self.uses_random = False
        self.generators: list[Any] = []
        """Those that were left out of the hashes."""
        self._unsendable: list[str] = []
        self._unknowable: list[str] = []
        self._labels: dict[Any, str] = {}
        self._waiting: deque[tuple[str, Any]] = deque()

    def add(self, value: Any, name: str) -> str:
        """Follow `value`, and return its own hash."""
        digest = self._digest(value, name)
        while self._waiting:
            label, part = self._waiting.popleft()
            self.digests[label] = self._digest(part, label)
        return digest

    def require_known(self) -> None:
        if self._unknowable:
            raise UsageError(
                f"{self._unknowable[0]}, so what it runs cannot be known beforehand. Use plain "
                "names and import statements there."
            )

    def require_sendable(self) -> None:
        self.require_known()
        if self._unsendable:
            raise UsageError(
                f"{self._unsendable[0]}, which cannot be sent to a worker. Make it where it is "
                "used, such as in reset or start."
            )

    def _digest(self, value: Any, name: str) -> str:
        pickler = CodePickler(content := io.BytesIO(), "", lambda part: self._stand_in(part, name))
        try:
            pickler.dump(value)
        except Exception as error:  # a library may refuse with any error
            self._unsendable.append(f"{name} holds an object that has no copy ({error})")
        return hashlib.sha256(content.getbuffer()).hexdigest()[:16]

    def _stand_in(self, value: Any, name: str) -> Any:
        """For what a pickle would not write the same way in every process."""
        if type(value) is str:
            return b"text " + value.encode(errors="backslashreplace")
        if isinstance(value, logging.Logger):
            return "a logger"
        self.uses_random |= value is random or value is vars(random)["_inst"]
        if isinstance(value, self._ignored) and id(value) not in _OF_THE_PROCESS:
            self.generators.append(value)
            return "a generator"
        if type(value) in (set, frozenset):
            return sorted(self._digest(item, name) for item in value)
        if isinstance(value, io.IOBase) and not isinstance(value, io.BytesIO | io.StringIO):
            if value not in (sys.stdout, sys.stderr):
                self._unsendable.append(f"{name} holds an open file")
            return "a file"
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_argcount
            return [value.co_code, value.co_exceptiontable, value.co_consts, *names]
        if type(value).__name__ in ("UntypedStorage", "TypedStorage"):  # a pickle has its address
            return [str(getattr(value, "dtype", "")), _bytes_of(value)]
        if is_users_module(value):
            for attribute in vars(value):
                if attribute == "__getattr__" or not attribute.startswith("__"):
                    self._read(value, [attribute])
            return "a module"
        if type(value) is FunctionType and value.__globals__.get("__name__") == Policy.__module__:
            return [getattr(value, "__wrapped__", value.__qualname__)]  # an upgrade is no edit
        if isinstance(value, type | FunctionType) and is_users(value):
            return self._define(value)
        self.note_states(value)
        if not _has_a_pickle(value):
            self._unsendable.append(f"{name} holds a {type(value).__name__}")
            return type(value).__name__
        return None

    def note_states(self, value: Any) -> None:
        """What was registered for a world's game is part of the world."""
        if isinstance(value, World) and (game := value.seats.game.name) in STATE_ENCODERS:
            self.state_encoders[game] = STATE_ENCODERS[game]
            self._note(game, "state_encoder", STATE_ENCODERS[game])

    def _note(self, key: Any, name: str, part: Any) -> str:
        """Queue a part once, under a name that no other has."""
        if key not in self._labels:
            labels = (name if i == 1 else f"{name} #{i}" for i in itertools.count(1))
            self._labels[key] = label = next(one for one in labels if one not in self.digests)
            self.digests[label] = ""
            self._waiting.append((label, part))
        return self._labels[key]

    def _define(self, value: Any) -> str:
        if id(value) in self._labels:
            return self._labels[id(value)]
        self.definitions.append(value)
        if is_users_module(module := sys.modules.get(value.__module__)):
            self.attributes.setdefault(module, {})  # type: ignore[arg-type]
        if isinstance(value, FunctionType):
            self._follow(value)
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__
            return self._note(id(value), value.__qualname__, (*parts, vars(value)))
        own = {k: v for k, v in sorted(vars(value).items()) if _is_written(k, v)}
        methods = {k: own.pop(k) for k in list(own) if isinstance(own[k], FunctionType)}
        label = self._note(id(value), value.__qualname__, (type(value), value.__bases__, methods))
        for name, member in own.items():
            self._note((id(value), name), f"{label}.{name}", member)
        return label

    def _follow(self, function: FunctionType) -> None:
        for code in code_within(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for i, step in enumerate(steps):
                if step.opname in _USES_A_GLOBAL:
                    dotted = itertools.takewhile(
                        _reads_attribute, itertools.islice(steps, i + 1, None)
                    )
                    self._read(function.__globals__, [step.argval, *(s.argval for s in dotted)])
                if _finds_code_by_text(step, function.__globals__):
                    self._unknowable.append(f"{function.__qualname__} calls {step.argval}")
            for module, names in imports_in(code):
                self._import(module, names, function.__globals__.get("__package__"))
            if {"environ", "getenv"}.intersection(code.co_names):
                for name in filter(_names_a_variable, code.co_consts):
                    self.environment[name] = os.getenv(name)
                    self._note(f"${name}", f"${name}", os.getenv(name))

    def _read(self, namespace: Any, path: Sequence[str]) -> None:
        """Of `module.name`, only that name counts. A module that is used otherwise counts whole."""
        if isinstance(namespace, ModuleType):
            self.attributes.setdefault(namespace, {})[path[0]] = None
            namespace = vars(namespace)
        if path[0] in namespace and path[0] not in ("__name__", "__file__"):
            value = namespace[path[0]]
            if is_users_module(value) and path[1:] and path[1] in vars(value):
                self._read(value, path[1:])
            else:
                self._note((id(namespace), path[0]), path[0], value)

    def _import(self, name: str, members: Sequence[str], package: str | None) -> None:
        """An import inside a function is made now, so that the module is sent with the rest."""
        with contextlib.suppress(Exception):  # it is raised again if the function gets there
            name = importlib.util.resolve_name(name, package)
            if _is_users_package(top := name.partition(".")[0]):
                module = __import__(name, fromlist=members)
                for parent in itertools.accumulate(name.split("."), "{}.{}".format):
                    self.attributes.setdefault(sys.modules[parent], {})
                if members:
                    for member in members:
                        self._read(module, [member])
                else:
                    self._note(module, top, module)


def _is_users_package(name: str) -> bool:
    if name in sys.modules or not (spec := importlib.util.find_spec(name)):
        return is_users_module(sys.modules.get(name))
    return any(map(is_users_file, spec.submodule_search_locations or [spec.origin or "built-in"]))


def _has_a_pickle(value: Any) -> bool:
    if isinstance(value, _PICKLED_ANYWAY) or type(value) in CodePickler.dispatch_table:
        return True
    try:
        return bool(value.__reduce_ex__(5))
    except Exception:
        return False


def _is_written(name: str, member: Any) -> bool:
    """Not one of the attributes that Python and coadapt add to a class."""
    is_added = name.startswith("__") or name in ("_abc_impl", "_declarations")
    return isinstance(member, FunctionType | classmethod | staticmethod) or not is_added


def _reads_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def _finds_code_by_text(step: dis.Instruction, namespace: dict[str, Any]) -> bool:
    if step.opname == "LOAD_GLOBAL" and step.argval not in namespace:
        return step.argval in ("eval", "exec", "globals", "__import__")
    return step.opcode in dis.hasname and step.argval in _FINDING_CODE


def _names_a_variable(constant: Any) -> bool:
    return isinstance(constant, str) and constant.isidentifier()


def _bytes_of(storage: Any) -> bytes:
    tensor = sys.modules["torch"].empty(0, dtype=sys.modules["torch"].uint8)
    untyped = getattr(storage, "_untyped_storage", storage)
    return bytes(tensor.set_(untyped.cpu()).numpy())
