"""`train`, `benchmark` and `sweep` find their own work again, and lose none when stopped."""

import json
import os
import shutil
import signal

import numpy as np
import pytest
from support import BAR, assert_same_state, python, refuses, started, succeeded, wait_for

import coadapt
from coadapt.jobs.files import read_arrays
from coadapt.jobs.output_folder import OutputFolder

JOB = """
import os, pathlib, sys, time
import coadapt

class Slow(coadapt.policies.UCB):
    def learn(self, *lesson):
        super().learn(*lesson)
        if self.rounds == 5:
            with open(LOG, "a") as log:
                log.write("begun\\n")
        if self.rounds > 20 and pathlib.Path(LOG).with_name("slowly").exists():
            pathlib.Path(LOG).with_name(f"reached {{os.getpid()}}").touch()
            time.sleep(0.05)

LOG, WHERE, shares = {log!r}, {where}, []
def progress(share):
    shares.append(share)
    if 0 < sum(shares) < 0.3:
        pathlib.Path("moved").touch()

bar = {{"n_agents": 20, "capacity": 12, "max_cycles": 25}}
if {job!r} == "sweep":
    study = {{"seeds": 2, "world": {{"name": "el_farol", **bar}}, "train": {{"name": Slow, "steps": 2e4}}}}
    assert not coadapt.sweep(study, "out", progress=progress, **WHERE).failures
else:
    world = coadapt.envs.ElFarol(**bar)
    coadapt.benchmark(Slow(), world, trainings=2, steps=2e4, runs=8, out="out", progress=progress, **WHERE)
"""  # noqa: E501


@pytest.mark.parametrize(
    ("job", "venue", "number"),
    [
        ("sweep", "processes", signal.SIGINT),
        ("sweep", "dask", signal.SIGINT),
        ("benchmark", "processes", signal.SIGINT),
        ("benchmark", "processes", signal.SIGTERM),
        ("benchmark", "dask", signal.SIGTERM),
    ],
)
def test_stopped_trainings_in_workers_resume_from_checkpoints(
    job, venue, number, request, tmp_path
):
    where = {"scheduler": request.getfixturevalue("scheduler")} if venue == "dask" else {"jobs": 2}
    log = tmp_path / "log"
    (tmp_path / "job.py").write_text(JOB.format(job=job, where=where, log=str(log)))
    (tmp_path / "slowly").touch()
    with started("job.py", cwd=tmp_path) as process:
        try:
            wait_for(lambda: len(list(tmp_path.glob("reached *"))) == 2)
            wait_for((tmp_path / "moved").exists, seconds=10)
            os.killpg(process.pid, number)  # as a terminal or a batch system sends it
            assert process.wait(60) == -number
        finally:
            process.kill()
    assert len(list(tmp_path.glob("out/*/*/checkpoint.npz"))) == 2
    (tmp_path / "slowly").unlink()
    log.write_text("")
    succeeded(python("job.py", cwd=tmp_path))
    assert log.read_text() == ""  # no training played its first rounds again
    resumed = tables_in(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    succeeded(python("job.py", cwd=tmp_path))
    assert len(resumed) == 2
    np.testing.assert_equal(resumed, tables_in(tmp_path / "out"))


def tables_in(folder):
    return [read_arrays(path) for path in sorted(folder.glob("*/*/tables.npz"))]


def test_a_setting_that_a_later_release_adds_counts_only_away_from_its_default(tmp_path):
    def train(**settings):
        return coadapt.train(BAR, steps=400, settings=settings, out=tmp_path)

    first = train()
    manifest = json.loads((tmp_path / "training.json").read_text())
    del manifest["training"]["algorithm"]["team_spirit"]
    del manifest["training"]["worlds"][0]["observe_identity"]
    (tmp_path / "training.json").write_text(json.dumps(manifest))
    assert_same_state(train().policy, first.policy)
    with refuses("another training", "team_spirit"):
        train(team_spirit=1)


def test_a_benchmark_finds_its_own_folder_though_the_usual_one_is_free_again(command, tmp_path):
    line = "benchmark bar-nights UCB --trainings 1 --steps 2e4 -s bar_nights/fads --runs 8"
    with OutputFolder(tmp_path / "results/benchmark/bar_nights", ()):
        assert command(line)[0] == 0
    (policy,) = tmp_path.glob("results/benchmark/*/UCB/training_0/policy.json")
    written = policy.stat().st_mtime_ns
    assert f"{policy.parents[2].name}/report.html" in command(line)[1]
    assert list(tmp_path.glob("results/benchmark/*/UCB/training_0/policy.json")) == [policy]
    assert policy.stat().st_mtime_ns == written


def test_each_version_of_a_study_has_a_default_folder_of_its_own(command, tmp_path):
    def folder_of(capacity, seeds=1):
        (tmp_path / "study.toml").write_text(
            f'seeds = {seeds}\npolicy.name = "UCB"\n'
            f'[world]\nname = "el_farol"\nmax_cycles = 2\ncapacity = {capacity}'
        )
        return command("sweep study.toml --jobs 1")[1].partition("Summary: ")[2].split()[0]

    first, second = folder_of(40), folder_of(50)
    assert first == "results/study/summary.csv" != second
    assert (folder_of(50, seeds=2), folder_of(40)) == (second, first)


def test_a_benchmark_takes_a_dask_client_and_leaves_it_open(scheduler):
    from distributed import Client

    options = {"trainings": 2, "steps": 1000, "runs": 8}
    with Client(scheduler, set_as_default=False) as client:
        remote = coadapt.benchmark("UCB", BAR, scheduler=client, **options)
        assert client.submit(abs, -1).result() == 1
    assert remote.runs.equals(coadapt.benchmark("UCB", BAR, jobs=1, **options).runs)
