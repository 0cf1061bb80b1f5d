"""What release 0.2.0 stored and computed. tests/data/format_2/make.py made the files."""

import json
import runpy
import shutil

import numpy as np
import pytest
from support import ROOT, assert_same_play, refuses

import coadapt

DATA = ROOT / "tests/data/format_2"
MADE = runpy.run_path(str(DATA / "make.py"))
RETURNS, RUNS = (json.loads((DATA / name).read_text()) for name in ("returns.json", "runs.json"))


@pytest.mark.parametrize("path", RETURNS)
def test_a_saved_policy_gives_the_same_returns(path):
    found = MADE["returns"](RETURNS[path]["world"], DATA / path)
    assert found["returns"] == pytest.approx(RETURNS[path]["returns"], rel=1e-12)


@pytest.mark.parametrize("pairing", RUNS)
def test_a_built_in_policy_plays_the_same_run(pairing):
    assert MADE["checksum"](*pairing.split(" in ")) == RUNS[pairing]


@pytest.mark.parametrize("name", ["TabularQ", "IPPO", "MAPPO"])
def test_an_unfinished_training_resumes_to_the_same_weights(name, tmp_path):
    folder, told = shutil.copytree(DATA / "trainings" / name, tmp_path / "out"), []
    resumed = MADE["train"](name, out=folder, progress=told.append)
    assert (told[0] >= 850, resumed.interrupted) == (True, False)
    expected = coadapt.load_policy(DATA / "trainings/unbroken" / name).state_dict()
    for key, array in coadapt.load_policy(folder).state_dict().items():
        assert array == pytest.approx(expected[key], abs=1e-4)


def test_an_unfinished_training_that_normalises_resumes(tmp_path):
    """Not to the same weights, since that release counted only each rollout's last round."""
    folder, told = shutil.copytree(DATA / "trainings/normalised", tmp_path / "out"), []
    assert not MADE["train"]("normalised", out=folder, progress=told.append).interrupted
    assert told[0] >= 850


def test_a_training_that_started_from_a_policy_among_trained_agents_resumes(tmp_path):
    folder, told = shutil.copytree(DATA / "trainings/among_trained", tmp_path / "out"), []
    resumed = MADE["train_among_trained"](out=folder, progress=told.append)
    assert told[0] == 850
    assert resumed.curve.equals(MADE["train_among_trained"]().curve)


def test_an_unfinished_training_of_sb3_resumes(tmp_path):
    folder, told = shutil.copytree(DATA / "trainings/A2C", tmp_path / "out"), []
    assert not MADE["train"]("A2C", out=folder, progress=told.append).interrupted
    assert told[0] == 850


@pytest.mark.parametrize("name", ["TabularQ", "IPPO", "MAPPO", "normalised", "A2C"])
def test_a_finished_training_returns_at_once(name, tmp_path):
    folder, rounds = shutil.copytree(DATA / "trainings/unbroken" / name, tmp_path / "out"), []
    policy = MADE["train"](name, out=folder, callback=rounds.append).policy
    assert rounds == []
    world = MADE["WORLDS"][MADE["TRAININGS"][name][0]]
    assert_same_play(world, policy, coadapt.load_policy(DATA / "trainings/unbroken" / name))


def test_an_unfinished_training_of_a_users_code_names_its_upgrade_step(tmp_path):
    with refuses("your own code", "the version that began it"):
        MADE["train"]("own", out=shutil.copytree(DATA / "trainings/own", tmp_path / "out"))


def test_a_benchmark_keeps_its_trainings(tmp_path):
    folder = shutil.copytree(DATA / "benchmark", tmp_path / "out")
    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/*/tables.npz")}
    MADE["benchmark"](folder)
    assert len(written) == 2
    assert written == {path: path.stat().st_mtime_ns for path in written}


@pytest.mark.parametrize("name", MADE["STUDIES"])
def test_a_sweep_opens_and_resumes_to_the_same_numbers(name, tmp_path, monkeypatch):
    stored = coadapt.load_sweep(DATA / "sweeps" / name)
    assert stored.missing() == []
    if stored.manifest["versions"]["numpy"] != ".".join(np.__version__.split(".")[:2]):
        pytest.skip("A study is finished with the NumPy that began it.")
    folder = shutil.copytree(stored.folder, tmp_path / "out")
    (folder / "pieces/000001.npz").unlink()
    monkeypatch.chdir(DATA)
    resumed = coadapt.sweep(MADE["STUDIES"][name], folder, jobs=1)
    assert resumed.to_xarray().equals(stored.to_xarray())
