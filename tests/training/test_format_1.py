"""What the first release stored and computed. tests/data/format_1/make.py made the files."""

import json
import runpy
import shutil
import sys
import zlib

import numpy as np
import pytest
from support import ROOT, assert_same_play, assert_same_state, flipped, refuses

import coadapt

DATA = ROOT / "tests/data/format_1"
WORLDS = runpy.run_path(str(DATA / "make.py"))["WORLDS"]
# The economy of that release is now version 0.
WORLDS |= {k: w.replace(markup=1.75, manual_cost=0) for k, w in WORLDS.items() if "economy" in k}
RETURNS, RUNS = (json.loads((DATA / name).read_text()) for name in ("returns.json", "runs.json"))


@pytest.mark.parametrize("name", RETURNS)
def test_a_saved_policy_gives_the_same_returns_and_can_be_saved_again(name, tmp_path):
    needs_code = name == "own_class"
    if needs_code:
        with refuses("trust=True"):
            coadapt.load_policy(DATA / name)
        if sys.version_info[:2] != (3, 11):
            pytest.skip("Its pickled class holds the bytecode of Python 3.11.")
    world, policy = (
        WORLDS[RETURNS[name]["world"]],
        coadapt.load_policy(DATA / name, trust=needs_code),
    )
    returns = coadapt.simulate(world, policy, range(3))["mean_return"]
    assert returns.values == pytest.approx(RETURNS[name]["returns"], rel=1e-12)
    coadapt.save_policy(policy, tmp_path)
    assert_same_play(world, policy, coadapt.load_policy(tmp_path, trust=needs_code))


@pytest.mark.parametrize("pairing", RUNS)
def test_a_built_in_policy_takes_the_same_actions(pairing):
    name, world = pairing.split(" in ")
    runs = coadapt.simulate(
        WORLDS[world], getattr(coadapt.policies, name)(), range(3), per_agent=True
    )
    assert zlib.crc32(runs["action"].values.tobytes()) == RUNS[pairing]


def test_an_old_policys_seats_keep_their_tables_when_split():
    policy = coadapt.load_policy(DATA / "tabular_q_alpha")
    assert repr(policy) == "TabularQ(alpha=0.3) after 100 rounds"
    assert policy.trained_on.rows_for(WORLDS["bar"].seats.take(slice(17, None))).tolist() == [
        17,
        18,
        19,
    ]


def test_a_flipped_bit_in_old_tables_is_damage_or_changes_nothing(tmp_path):
    folder = shutil.copytree(DATA / "StatelessQ", tmp_path / "policy")
    expected, whole, n_damaged = (
        coadapt.load_policy(folder),
        (folder / "tables.npz").read_bytes(),
        0,
    )
    for place in range(len(whole)):
        (folder / "tables.npz").write_bytes(flipped(whole, place))
        try:
            assert_same_state(coadapt.load_policy(folder), expected)
        except coadapt.UsageError as error:
            n_damaged += 1
            assert "damaged" in str(error)  # noqa: PT017
    assert n_damaged > len(whole) / 2


def test_a_sweep_opens():
    results = coadapt.load_sweep(DATA / "sweep_fixed")
    assert results.missing() == []
    assert results.to_xarray()["attendance"].sel(policy_action=1).values.tolist() == [[5, 5, 5]] * 2


def test_a_sweep_of_a_users_code_opens_whole_and_names_its_upgrade_step(tmp_path):
    folder = shutil.copytree(DATA / "sweep_grid", tmp_path / "out")
    shutil.copy(DATA / "agent.py", tmp_path)
    with refuses("your own code", "the version that began it"):
        coadapt.sweep(shutil.copy(DATA / "study.toml", tmp_path), folder)
    assert coadapt.load_sweep(folder).to_xarray().notnull().all().to_array().all()


def test_a_sweep_resumes_to_the_same_numbers_and_takes_more_seeds(tmp_path):
    stored = coadapt.load_sweep(DATA / "sweep_fixed")
    if stored.manifest["versions"]["numpy"] != ".".join(np.__version__.split(".")[:2]):
        pytest.skip("A study is finished with the NumPy that began it.")
    folder = shutil.copytree(stored.folder, tmp_path / "out")
    (folder / "pieces/000001.npz").unlink()
    world = {"name": "el_farol", "n_agents": 5, "max_cycles": 3}
    study = {"seeds": 3, "world": world, "policy": {"name": "Fixed", "action": [0, 1]}}
    results = coadapt.sweep(study, folder, jobs=1).to_xarray()
    assert results.isel(seed=slice(2)).identical(stored.to_xarray())
    assert results.notnull().all().to_array().all()
