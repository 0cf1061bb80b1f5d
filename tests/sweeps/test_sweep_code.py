"""A study's identity covers all the user code that it runs. Its workers end with it."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from support import python, refuses, started, succeeded, wait_for

import coadapt

WORLD = {"name": "el_farol", "n_agents": 5, "max_cycles": 2}
IMPORTS = {
    "at the top": ("import helper", "helper.GOES"),
    "in a method": ("", "__import__('helper').GOES"),
    "by a computed name": ("import importlib", "importlib.import_module('hel' + 'per').GOES"),
    "through a package": ("from tools.habits import goes", "goes()"),
}
WAYS = {
    "by its file": ("import helper", "'agent.py:Agent'"),
    "as a class": ("from agent import Agent", "Agent"),
    "from the script": ("import agent\nclass Own(agent.Agent): pass", "Own"),
}
SCRIPT = """
import pathlib, sys, coadapt
{imports}
def attendance(out):
    study = {{"seeds": 1, "world": {world}, "policy": {{"name": {name}}}}}
    try:
        results = coadapt.sweep(study, out, jobs=1)
    except coadapt.UsageError as error:
        return "another" if "another study" in str(error) else error
    return results.failures or results.summary()["attendance"].item()

print(attendance("first"), attendance("first"))
pathlib.Path("helper.py").write_text("GOES = 0")
print(attendance("second"), attendance("first"))
"""


@pytest.mark.parametrize(
    ("how", "way"),
    [
        *((how, "by its file") for how in IMPORTS),
        ("in a method", "as a class"),
        ("through a package", "from the script"),
    ],
)
def test_editing_a_helper_makes_another_study_with_new_numbers(how, way, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/habits.py").write_text(
        "def goes():\n  from helper import GOES\n  return GOES"
    )
    (tmp_path / "helper.py").write_text("GOES = 1")
    agent = "{}\nclass Agent:\n  def act(self, observation):\n    return {}"
    (tmp_path / "agent.py").write_text(agent.format(*IMPORTS[how]))
    script = SCRIPT.format(imports=WAYS[way][0], name=WAYS[way][1], world=WORLD)
    (tmp_path / "script.py").write_text(script)
    assert succeeded(python("script.py", cwd=tmp_path)).split() == ["5.0", "5.0", "0.0", "another"]


def test_a_scripts_class_counts_by_its_code_and_the_globals_that_it_reads(tmp_path):
    script = f"""
import sys, coadapt
GOES, seeds = int(sys.argv[1]), int(sys.argv[2])
class Agent:
    def act(self, observation):
        return GOES
study = {{"seeds": seeds, "world": {WORLD}, "policy": {{"name": Agent}}}}
print(len(coadapt.sweep(study, "out").summary()))
"""
    assert succeeded(python("-c", script, 1, 1, cwd=tmp_path)) == "1\n"
    assert succeeded(python("-c", "# An edit elsewhere\n" + script, 1, 2, cwd=tmp_path)) == "2\n"
    assert "another study" in python("-c", script, 0, 2, cwd=tmp_path).stderr


def test_what_a_script_sets_in_a_module_reaches_the_workers_and_the_identity(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import time\nSTARTED = time.time()\n"
        "GOES = 0\nSHARE = 0 / 3\nTWICE = 2 * GOES\nCONFIG = {}\nclass Agent:\n  also = 0\n"
        "  def act(self, observation):\n    return GOES * self.also * SHARE * TWICE * len(CONFIG)"
    )
    script = f"""
import sys, agent, coadapt
agent.GOES = int(sys.argv[1])
agent.Agent.also = agent.SHARE = agent.TWICE = agent.CONFIG["on"] = 1
study = {{"seeds": 1, "world": {WORLD}, "policy": {{"name": agent.Agent}}}}
print(coadapt.sweep(study, "out").summary()["attendance"].item())
"""
    for _ in ("new", "resumed, at another time"):
        assert succeeded(python("-c", script, 1, cwd=tmp_path)) == "5.0\n"
    assert "another study" in python("-c", script, 0, cwd=tmp_path).stderr


def test_a_module_that_the_identity_could_not_foresee_fails_every_piece(tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "far/away/hidden.py").write_text("GOES = 1")
    (tmp_path / "agent.py").write_text(
        "import sys\nclass Agent:\n  def act(self, observation):\n"
        f"    sys.path.append('{tmp_path}/far/away')\n    import hidden\n    return hidden.GOES"
    )
    study = {
        "seeds": 2,
        "seeds_per_piece": 1,
        "world": WORLD,
        "policy": {"name": f"{tmp_path}/agent.py:Agent"},
    }
    failures = coadapt.sweep(study, tmp_path / "out", jobs=1).failures
    assert ["module hidden" in reason for reason in failures.values()] == [True, True]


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
def test_workers_end_with_their_sweep(number, tmp_path):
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
