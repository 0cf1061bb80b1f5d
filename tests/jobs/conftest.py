"""Programs that send jobs, from a script or from a real Jupyter kernel, to processes or to Dask."""

import pytest
from support import python, succeeded

PRELUDE = """
import multiprocessing, os, pathlib, sys, coadapt
WHERE = {where}
BAR = coadapt.envs.ElFarol(n_agents=5, capacity=5, max_cycles=4)
AMONG = coadapt.with_background(BAR.replace(n_agents=6), coadapt.policies.Fixed(), 1)

def outcome(job):
    try:
        return job()
    except coadapt.UsageError as error:
        return "another" if "holds another" in str(error) else f"refused: {{error}}"

def swept(agent, out="study"):
    world = {{"name": "el_farol", "n_agents": 5, "max_cycles": 2}}
    study = {{"seeds": 1, "world": world, "policy": {{"name": agent}}}}
    results = coadapt.sweep(study, out, **WHERE)
    return results.failures or results.summary()["attendance"].item()

def benchmarked(agent, **options):
    result = coadapt.benchmark(agent, AMONG, trainings=2, steps=40, runs=8, name="it", **options)
    return [policy.state_dict()["agents"][0]["seen"] for policy in result.policies["it"]]

def played(policy):
    return coadapt.simulate(BAR, policy)["attendance"].mean().item()

class Learns:
    def reset(self, seat, rng): self.seen = 0
    def update(self, observation, action, reward, next_observation): self.seen += action
    def state_dict(self): return {{"seen": self.seen}}
    def load_state_dict(self, state): self.seen = state["seen"]
"""


@pytest.fixture(scope="package")
def scheduler():
    """Its workers cannot import the tests' files."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


def in_kernel(cells, folder, environment):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(cwd=str(folder))
    printed = []

    def keep(message):
        if message["content"].get("name") == "stdout":
            printed.append(message["content"]["text"])

    try:
        for cell in [f"import os; os.environ.update({environment!r})", *cells]:
            reply = client.execute_interactive(cell, timeout=600, output_hook=keep)["content"]
            assert reply["status"] == "ok", "\n".join(reply["traceback"])
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    return "".join(printed)


@pytest.fixture
def program(request, tmp_path):
    """Runs its arguments as one new process, and returns the lines that it printed."""
    venue = getattr(request, "param", "script")
    where = {"scheduler": request.getfixturevalue("scheduler")} if venue == "dask" else {"jobs": 2}

    def run(*cells, **environment):
        cells = [PRELUDE.format(where=where), *cells]
        if venue == "jupyter":
            return in_kernel(cells, tmp_path, environment).splitlines()
        spawn = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)"
        (tmp_path / "script.py").write_text("\n".join([spawn, *cells]))
        return succeeded(python("script.py", cwd=tmp_path, **environment)).splitlines()

    return run
