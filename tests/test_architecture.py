import ast
import re

import pytest
from support import ROOT, python, succeeded

LAYERS = [
    "core",
    "jobs",
    "envs policies reports",
    "registry",
    "adapters training",
    "evaluation",
    "baselines sweeps",
    "cli",
]
SOURCES = list(ROOT.glob("coadapt/*/**/*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def part_of(path):
    return path.relative_to(ROOT / "coadapt").parts[0]


def test_imports_point_one_way():
    rank = {part: i for i, layer in enumerate(LAYERS) for part in layer.split()}
    for path in SOURCES:
        part = part_of(path)
        for package, *inner in imports(path):
            if package == "coadapt" and part != "cli":  # which uses the public names
                assert inner, path
                assert inner[0] == part or rank[inner[0]] < rank[part], (path, inner)


def test_only_the_neural_modules_import_torch():
    for path in SOURCES:
        if {"torch", "stable_baselines3"} & {package for package, *_ in imports(path)}:
            assert re.search("neural|networks|ppo|pqn|sb3|torchrl", str(path.relative_to(ROOT))), (
                path
            )


def test_no_loose_module_stands_between_the_folders():
    assert {path.stem for path in ROOT.glob("coadapt/*.py")} == {"__init__", "__main__"}


def test_what_works_for_any_world_names_none():
    general = [
        p
        for p in SOURCES
        if part_of(p) in ("training", "evaluation", "sweeps", "reports", "cli", "adapters")
    ]
    for path in general:
        code = re.sub(r'(?s)""".*?"""', "", path.read_text())
        assert not re.search("(?i)farol|uptake|nights|coadapt.envs", code), path


def modules_after(statement):
    return set(succeeded(python("-c", f"import sys; {statement}; print(*sys.modules)")).split())


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import coadapt.cli", "numba pydantic pandas matplotlib torch"),
        (
            "from coadapt import *; envs.ElFarol, policies.GeneticAR, train, evaluate, sweep",
            "torch",
        ),
        (
            "import coadapt, gymnasium; gymnasium.make('coadapt/el_farol-v0').reset()",
            "xarray matplotlib torch",
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(statement, unwanted):
    assert not set(unwanted.split()) & modules_after(statement)


def test_every_dotted_name_of_the_docs_works_after_import_coadapt():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    names = sorted(set(re.findall(r"`(coadapt(?:\.\w+){2,})", pages)), reverse=True)
    assert "coadapt.training.ppo.IPPO" in names
    succeeded(python("-c", "; ".join(["import coadapt", *names])))


def test_the_supported_pythons_are_stated_alike():
    assert '">=3.11,<3.15"' in (ROOT / "pyproject.toml").read_text()
    assert "3.11 to 3.14" in (ROOT / "docs/limits.md").read_text("utf-8")
