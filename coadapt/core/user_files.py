"""A user's own Python files: telling them from libraries, and loading `file.py:Name`."""

import contextlib
import dis
import functools
import itertools
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from coadapt.core.errors import UsageError
from coadapt.core.names import unknown

_RUNS = itertools.count(1)


class _Neighbour(NamedTuple):
    """A module or a package that a loaded file imports from its own folder."""

    texts: dict[Path, bytes]
    is_imported_later: bool
    """Whether a function imports it, when it is called."""


_NEIGHBOURS: dict[str, _Neighbour] = {}


@functools.cache
def is_users_file(path: str) -> bool:
    """Whether a file is not part of Python, of an installed package or of coadapt."""
    libraries = _library_folders()
    is_library = path.startswith(libraries) or os.path.realpath(path).startswith(libraries)
    return not is_library and Path(path).exists()


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    folders.append(str(Path(__file__).parents[1]))
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def is_users_module(module: Any) -> bool:
    """A compiled module is not, since only Python code can be read and sent."""
    found = vars(module) if isinstance(module, ModuleType) else {}
    if found.get("__name__") == "__main__":
        return True
    if isinstance(file := found.get("__file__"), str):
        return file.endswith(".py") and is_users_file(file)
    return bool(found.get("__spec__")) and any(map(is_users_file, found.get("__path__", ())))


def code_within(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of all the functions and classes which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def imports_in(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """For each import statement: its module, perhaps relative, and the names after `import`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval, names.argval or ()


def names_code(spec: object) -> bool:
    """Whether this is text that points into a Python file."""
    return isinstance(spec, str) and (".py:" in spec or spec.endswith(".py"))


class Loader:
    """Loads from files whose paths start at `folder`. Each file runs afresh, but only once."""

    def __init__(self, folder: Path = Path()) -> None:
        self.folder, self._modules = folder, dict[Path, ModuleType]()

    def load(self, spec: str) -> Any:
        """What `file.py:Name` names."""
        if spec.endswith(".py"):
            raise UsageError(f"Name the class in the file too, as in {spec}:MyAgent.")
        file, _, name = spec.rpartition(":")
        if not (path := self.folder / Path(file).expanduser()).is_file():
            raise UsageError(f"There is no file {path}.")
        if path not in self._modules:
            self._modules[path] = _run(path.resolve())
        found = vars(self._modules[path])
        if name not in found:
            own = [k for k, v in found.items() if getattr(v, "__module__", "") == found["__name__"]]
            raise unknown(f"class in {path}:", name, own)
        return found[name]


def _run(path: Path) -> ModuleType:
    """As Python runs a script, with its folder first on the path, but under a name of its own."""
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    _refresh(neighbours := _neighbours_of(code, path.parent, {}), path)
    module = ModuleType(f"{path.stem}#{next(_RUNS)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.insert(0, folder := str(path.parent))
    try:
        exec(code, vars(module))
    except SystemExit as error:
        raise UsageError(f"{path} called exit() while it was imported.") from error
    finally:
        if not any(one.is_imported_later for one in neighbours.values()):
            sys.path.remove(folder)  # so that none of its files hides a library
            sys.path += [folder] * (folder not in sys.path)
    return module


def _neighbours_of(
    code: CodeType, folder: Path, found: dict[str, _Neighbour], is_later: bool = False
) -> dict[str, _Neighbour]:
    for part in code_within(code):
        for name in (module.partition(".")[0] for module, _ in imports_in(part)):
            if name in ("", "coadapt", *sys.stdlib_module_names):
                continue
            files = [*folder.glob(f"{name}.py"), *sorted(folder.glob(f"{name}/**/*.py"))]
            later = is_later or part is not code
            is_new = name not in found or later > found[name].is_imported_later
            if files and is_new:
                found[name] = _Neighbour({f.resolve(): f.read_bytes() for f in files}, later)
                for file, text in found[name].texts.items():
                    with contextlib.suppress(SyntaxError):  # reported if it is ever imported
                        _neighbours_of(compile(text, file, "exec"), folder, found, later)
    return found


def _refresh(neighbours: dict[str, _Neighbour], path: Path) -> None:
    """Python keeps one module of each name. Forget those that were edited, or came from beside
    another file, and refuse where that would change what other code runs."""
    for name, neighbour in neighbours.items():
        known, file = _NEIGHBOURS.get(name), getattr(sys.modules.get(name), "__file__", None)
        if known:
            clashes = known.is_imported_later and not known.texts.keys() & neighbour.texts.keys()
        else:
            clashes = bool(
                file and is_users_file(file) and Path(file).resolve() not in neighbour.texts
            )
        if clashes:
            raise UsageError(
                f"{path} imports the {name} beside it, but {file or 'another'} is in use under "
                "that name. Rename one of them."
            )
    if any(_NEIGHBOURS.get(name, one).texts != one.texts for name, one in neighbours.items()):
        for name in [name for name in sys.modules if name.partition(".")[0] in neighbours]:
            # Its cached bytecode goes too, or an edit within the same second would be overlooked.
            if is_users_module(sys.modules[name]) and (cached := sys.modules.pop(name).__spec__):
                with contextlib.suppress(OSError):
                    os.remove(cached.cached or "")  # noqa: PTH107
    _NEIGHBOURS.update(neighbours)
