"""The user's own classes that a saved policy needs. It holds their names, never their code."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from coadapt.core.errors import UsageError
from coadapt.core.policy import Policy
from coadapt.core.user_code import UserCode
from coadapt.core.user_files import Loader, is_users_file, names_code

_PYTHON = "Python version"


def reference_to(value: Any, folder: Path) -> dict[str, Any]:
    """Where a class or function, or an object's class, is defined."""
    is_instance = not hasattr(value, "__qualname__")
    defined = type(value) if is_instance else value
    file = getattr(sys.modules.get(defined.__module__), "__file__", None)
    return {
        "name": defined.__name__,
        "module": defined.__module__.partition("#")[0],
        "file": _path_from(folder, file) if file and is_users_file(file) else None,
        "instance": is_instance,
    }


def _path_from(folder: Path, file: str) -> str:
    try:
        return Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return Path(file).as_posix()


def digests_of(policy: Policy) -> dict[str, str]:
    """Of the user's code that a policy plays by: its class, or its agents', and all they use. An
    encoder or a module is checked by what it gives instead."""
    code = UserCode(counts_generators=False)
    code.add([type(policy), getattr(policy, "agent_class", None)], "the policy")
    trained = policy.training_record.code if policy.training_record else {}
    kept = {name: digest for name, digest in code.digests.items() if trained.get(name, digest)}
    return {_PYTHON: _python(), **kept} if kept else {}


def require_unedited(policy: Policy, saved: Mapping[str, str], folder: Path) -> None:
    if not saved or saved == (now := digests_of(policy)):
        return
    cause = (
        f"Your code differs in {next(k for k in now | dict(saved) if saved.get(k) != now.get(k))}"
    )
    if saved.get(_PYTHON) != _python():
        cause = f"It ran on Python {saved.get(_PYTHON)}, so edits to your code cannot be ruled out"
    raise UsageError(
        f"The policy in {folder} may not play as it did when it was saved. {cause}. To go on, "
        "pass allow_edits=True, or -p allow_edits=true."
    )


def _python() -> str:
    return "{}.{}".format(*sys.version_info)


class NeededCode:
    """Finds each class among those that the user named or, with `trust`, where it was defined."""

    def __init__(self, folder: Path, code: Any, trust: bool) -> None:
        self._folder, self._trust = folder, trust
        self._loader = Loader()
        named = map(self._load, code if isinstance(code, list | tuple) else [code])
        self._named = {getattr(item, "__name__", repr(item)): item for item in named}

    def find(self, reference: Mapping[str, Any]) -> Any:
        name = reference["name"]
        if name in self._named:
            return self._named[name]
        if not self._trust:
            raise UsageError(
                f"The policy in {self._folder} needs your own {name}, and code is not saved. Name "
                f'it: load_policy(path, code="file.py:{name}"), or -p code=file.py:{name} '
                f"(PATH,code=file.py:{name} in a command's list of policies). Or, if "
                "you trust the folder, pass trust=True or --trust to import it from where it was."
            )
        return self._import(name, reference["module"], reference["file"])

    def value(self, parameter: str, reference: Mapping[str, Any] | None, given: Any) -> Any:
        """A parameter that was an object: as `given`, or else made anew with no arguments."""
        if given is not None and not names_code(given):
            return given
        again = f"Pass it again: load_policy(path, {parameter}=...)."
        is_instance = reference is None or reference["instance"]
        if given is None and is_instance and not self._can_make(reference):
            raise UsageError(
                f"The policy in {self._folder} was trained with your own {parameter}, and code is "
                f"not saved. {again} On the command line: -p {parameter}=file.py:Class."
            )
        found = self._load(given) if given else self.find(reference or {})
        try:
            is_maker = isinstance(found, type) or (given and isinstance(found, FunctionType))
            return found() if is_instance and is_maker else found
        except TypeError as error:
            raise UsageError(
                f"{found.__name__} cannot be built: {error}. {again} On the command line, name "
                f"a function that builds it: -p {parameter}=file.py:function."
            ) from None

    def _can_make(self, reference: Mapping[str, Any] | None) -> bool:
        """An array or a dict would come back empty, and a library's object with its defaults."""
        if reference is None:
            return False
        return reference["name"] in self._named or (self._trust and reference["file"] is not None)

    def _load(self, given: Any) -> Any:
        return self._loader.load(given) if isinstance(given, str) else given

    def _import(self, name: str, module: str, file: str | None) -> Any:
        path = (self._folder.resolve() / file).resolve() if file else None
        places = [getattr(sys.modules.get(module), "__file__", None)]
        with contextlib.suppress(ImportError, ValueError):
            places.append(getattr(importlib.util.find_spec(module), "origin", None))
        if path and path.is_file() and path not in [Path(one or "").resolve() for one in places]:
            return self._loader.load(f"{path}:{name}")
        try:
            return getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError):
            raise UsageError(
                f"The policy in {self._folder} needs {name}, which is no longer in "
                f'{path or module}. Say where it is: code="file.py:{name}".'
            ) from None
