"""Every example, and every snippet of the README and the docs, runs as a user would run it."""

import itertools
import re
import runpy
import shlex

import pytest
from support import BUILT_IN, ROOT, python, succeeded

import coadapt
from coadapt.baselines.scenarios import SCENARIOS
from coadapt.core.parameters import declarations
from coadapt.evaluation.suite import SUITE_VERSION
from coadapt.policies.catalogue import POLICIES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUBPACKAGES = {"baselines", "core", "envs", "policies", "registry", "training"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(*arguments, cwd):
    """With Numba's defaults. Its bounds checks make the GA three times as slow."""
    return succeeded(python(*arguments, cwd=cwd, NUMBA_BOUNDSCHECK="0", NUMBA_CACHE_DIR=""))


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_the_example_runs(example, tmp_path):
    assert run(example, cwd=tmp_path)


@every_page
def test_the_snippets_run(page, tmp_path):
    """A block that starts with a file's name is saved. Commands run, then the Python blocks."""
    program = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if named := re.match(r"# (\w+\.(py|toml))\n", block):
            (tmp_path / named[1]).write_text(block)
        elif language == "python":
            program += block
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in block.splitlines()):
                if words[0] == "coadapt":
                    expanded = [list(tmp_path.glob(w)) if "*" in w else [w] for w in words]
                    run("-m", *itertools.chain(*expanded), cwd=tmp_path)
                elif words[0] not in ("pip", "source"):
                    assert (ROOT / words[words[0] == "python"]).is_file()
    (tmp_path / "page.py").write_text(program, encoding="utf-8")
    run("page.py", cwd=tmp_path)


@every_page
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_parameter_tables_give_the_real_defaults(name):
    table = read(name.replace("_", "-") + ".md").split("## Parameters")[1].split("\n## ")[0]
    documented = {
        key: eval(value) for key, value in re.findall(r"^\| `(\w+)` \| (.+?) \|", table, re.M)
    }
    assert documented == {
        key: found.default for key, found in declarations(BUILT_IN[name].world_class).items()
    }


def test_the_reference_is_up_to_date_and_has_every_public_name():
    page = runpy.run_path(str(ROOT / "scripts/reference.py"))["page"]()
    assert page == read("reference.md"), "Run python scripts/reference.py"
    names = {*dir(coadapt), *coadapt.envs.__all__, *POLICIES} - SUBPACKAGES
    assert {name for name in names if name[0] != "_"} <= set(re.findall(r"^### (\w+)", page, re.M))


def test_every_scenario_and_policy_is_documented():
    for name, scenario in SCENARIOS.items():
        assert f"| `{name}` | {scenario.description} |" in read("scenarios.md")
    assert f"suite version {SUITE_VERSION}." in read("benchmark.md")
    assert f"Suite version {SUITE_VERSION}," in read("leaderboard.md")
    for name in POLICIES:
        assert f"`{name}`" in read("policies.md")
        # It cannot play every ranked scenario, so it is listed as part of the paper baseline.
        listed = f"is `{name}` where" if name == "ProcessOriented" else f"| {name}"
        # No scenario of a leaderboard has a signal or a planner.
        is_unranked = name == "SignalPlans" or POLICIES[name].games == ("planner",)
        assert listed in read("leaderboard.md") or is_unranked
