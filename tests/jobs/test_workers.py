"""Workers may join a sweep, and they end with it."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from support import refuses, started, wait_for

import coadapt

TELLS = """
import os, pathlib, time
class Tells:
    def __init__(self, folder, seconds=0.0):
        self.folder, self.seconds = folder, seconds
    def reset(self, seat, rng):
        if seat.name == "patron_0":
            pathlib.Path(self.folder, f"pid {os.getpid()}").touch()
            time.sleep(self.seconds)
    def act(self, observation):
        return 1
"""


def telling_study(folder, seeds, seconds):
    (folder / "tells.py").write_text(TELLS)
    (folder / "study.toml").write_text(
        f'seeds = {seeds}\nseeds_per_piece = 1\nworld.name = "el_farol"\nworld.max_cycles = 2\n'
        f'[policy]\nname = "tells.py:Tells"\nfolder = "{folder}"\nseconds = {seconds}'
    )
    return folder / "study.toml"


def pids(folder):
    return {int(path.name.split()[1]) for path in Path(folder).glob("pid *")}


def cluster_of_one():
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def test_pieces_run_on_a_cluster_of_one_thread_and_on_workers_that_join(tmp_path):
    with cluster_of_one() as cluster:

        def wait_for_a_second_worker(_):
            if len(pids(tmp_path)) == len(cluster.workers) == 1:
                cluster.scale(2)
                cluster.wait_for_workers(2)

        study = telling_study(tmp_path, 20, 0.15)
        results = coadapt.sweep(
            study,
            tmp_path / "out",
            scheduler=cluster.scheduler_address,
            progress=wait_for_a_second_worker,
        )
    assert results.missing() == []
    assert len(pids(tmp_path) - {os.getpid()}) == len(pids(tmp_path)) == 2


def test_a_lost_scheduler_is_named_and_loses_no_finished_piece(tmp_path):
    with cluster_of_one() as cluster:
        address = cluster.scheduler_address

        def close_part_way(_):
            if len(list(tmp_path.glob("out/pieces/*"))) == 2:
                cluster.close()

        with refuses("scheduler", "lost"):
            coadapt.sweep(
                telling_study(tmp_path, 50, 0.1),
                tmp_path / "out",
                scheduler=address,
                progress=close_part_way,
            )
    assert 2 <= len(coadapt.load_sweep(tmp_path / "out").summary()) < 50


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_sweep(number, tmp_path, monkeypatch):
    monkeypatch.setenv("LIKE_WINDOWS", "1")
    process = started(
        "-m", "coadapt", "sweep", telling_study(tmp_path, 4, 600), "--jobs", 2, cwd=tmp_path
    )
    try:
        wait_for(lambda: len(pids(tmp_path)) == 2)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        wait_for(lambda: not any(map(is_alive, children)), seconds=10)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
