"""Results outlast spreadsheets, copies, odd names, terminals and damaged caches."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import BAR, assert_same_state, python, refuses, succeeded

import coadapt
from coadapt.policies import UCB, Fixed

BENCHMARK = {"trainings": 1, "steps": 500, "runs": 8}


def test_a_table_that_a_spreadsheet_saved_is_kept_and_so_are_the_trainings(tmp_path):
    coadapt.benchmark("UCB", BAR, out=tmp_path, **BENCHMARK)
    tables = [tmp_path / "evaluation_runs.csv", tmp_path / "UCB/training_0/learning_curve.csv"]
    for path in tables:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    kept = {path: path.stat().st_mtime_ns for path in [*tables, *tmp_path.glob("*/*/*.npz")]}
    with pytest.warns(UserWarning, match=r"evaluation_runs\.new\.csv"):
        coadapt.benchmark("UCB", BAR, out=tmp_path, **BENCHMARK | {"trainings": 2})
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert pd.read_csv(tmp_path / "evaluation_runs.new.csv")["training"].max() == 1


def test_a_copy_without_the_hidden_folder_resumes(tmp_path):
    coadapt.train(BAR, "UCB", steps=500, out=tmp_path / "a", callback=lambda s: s.steps < 200)
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=shutil.ignore_patterns(".*"))
    resumed = coadapt.train(BAR, "UCB", steps=500, out=copy, progress=(told := []).append)
    assert told[0] == 200
    assert len(pd.read_csv(copy / "learning_curve.csv")) == len(resumed.curve) == 25


class Parity:
    n_states = 2

    def __call__(self, observation):
        return observation["last_action"].astype(int)


class Mine(UCB):
    pass


@pytest.mark.parametrize("algorithm", ["IPPO", Mine(), coadapt.policies.TabularQ(encoder=Parity())])
def test_a_finished_training_needs_no_checkpoint(algorithm, tmp_path):
    first = coadapt.train(BAR, algorithm, steps=1000, out=tmp_path)
    (tmp_path / "checkpoint.npz").unlink()
    (tmp_path / "learning_curve.csv").write_text("my notes")
    again = coadapt.train(BAR, algorithm, steps=1000, out=tmp_path, callback=lambda status: 1 / 0)
    assert_same_state(again.policy, first.policy)
    assert again.curve.equals(first.curve)


def test_no_other_report_replaces_a_benchmarks(command, tmp_path):
    coadapt.benchmark("UCB", BAR, out=tmp_path, **BENCHMARK)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*.*")}
    with refuses("holds a benchmark"):
        coadapt.evaluate(UCB(), BAR, runs=8).write(tmp_path)
    assert "holds a benchmark" in command("cross-play el-farol EXP3 Bell --out .")[1]
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_dollar_signs_in_names_stay_text(tmp_path):
    name = "fee $5, up 10% to $5.50"
    scenario = coadapt.Scenario(name, BAR, coadapt.Anchors(Fixed(action=0), gap=1))
    page = coadapt.evaluate({r"$\frac$": UCB()}, scenario, runs=8).write(tmp_path)
    assert name in page.read_text("utf-8")


def test_the_runs_are_written_before_anything_is_drawn(tmp_path, monkeypatch):
    result = coadapt.evaluate(UCB(), BAR, runs=8)
    monkeypatch.setattr("coadapt.reports.charts.panels", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result.write(tmp_path)
    assert len(pd.read_csv(tmp_path / "evaluation_runs.csv")) == len(result.runs)


def test_output_does_not_depend_on_the_terminals_encoding(tmp_path):
    script = """
import coadapt
print(coadapt.evaluate({"α": "UCB"}, "el_farol/small", runs=8, exploitability=False))
"""
    (tmp_path / "script.py").write_text(script, "utf-8")
    evaluate = "-m coadapt evaluate UCB -s el_farol/small --runs 8 --no-exploitability --name ж"
    for line in ("script.py", evaluate, "-m coadapt list"):
        assert "small" in succeeded(python(*line.split(), cwd=tmp_path, PYTHONIOENCODING="ascii"))
    assert "ж" in (tmp_path / "results/evaluation/report.html").read_text("utf-8")


def test_a_table_that_another_program_holds_open_costs_no_policy(tmp_path, monkeypatch):
    def replace_unless_held(source, target, replace=os.replace):
        if Path(target).name == "learning_curve.csv":
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    coadapt.train(BAR, "UCB", steps=500, out=tmp_path, callback=lambda status: False)
    monkeypatch.setattr(os, "replace", replace_unless_held)
    with pytest.warns(UserWarning, match="is open"):
        coadapt.train(BAR, "UCB", steps=500, out=tmp_path)
    assert repr(coadapt.load_policy(tmp_path)) == "UCB() after 25 rounds"
    assert len(pd.read_csv(tmp_path / "learning_curve.new.csv")) == 25


@pytest.mark.parametrize(("pattern", "length"), [("*.nbi", 0), ("*.nbi", 30), ("*.nbc", 100)])
def test_a_damaged_cache_of_kernels_is_compiled_again(pattern, length, tmp_path):
    (tmp_path / "script.py").write_text(
        "from coadapt.core.compiled import kernel\n@kernel\ndef double(x): return 2 * x\n"
        "print(double(21), sum(double.stats.cache_hits.values()))"
    )

    def run():
        return succeeded(python("script.py", cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)))

    run()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:length])
    assert (run(), run()) == ("42 0\n", "42 1\n")


def test_a_class_on_another_drive_is_named_by_its_whole_path(tmp_path, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        coadapt.save_policy(Mine(), tmp_path)
    assert type(coadapt.load_policy(tmp_path, trust=True)).__name__ == "Mine"
