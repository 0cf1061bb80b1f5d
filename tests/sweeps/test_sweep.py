import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from support import assert_same_state, flipped, refuses, wait_for

import coadapt
from coadapt.envs import ElFarol
from coadapt.policies import GeneticAR, StatelessQ
from coadapt.sweeps.study import read_study

STUDY = """\
seeds = 3
seeds_per_piece = 2

[world]
name = "el_farol"
n_agents = 20
capacity = [8, 12]
max_cycles = 30

[policy]
name = "GeneticAR"
generations = [0, 2]
mutation_sd = 1.0
"""

AGENTS = """\
import os, time
import odds

class Moody:
    def __init__(self, mood):
        self.mood = mood

    def reset(self, seat, rng):
        self.rng = rng
        if self.mood == "raises":
            raise RuntimeError("not today")
        if self.mood == "exits":
            raise SystemExit
        if self.mood == "crashes":
            os._exit(1)
        if self.mood == "slow" and seat.name == "patron_0":
            time.sleep(0.25)

    def act(self, observation):
        return self.rng.random() < odds.EVEN
"""


def write(folder, text=STUDY):
    (folder / "agents.py").write_text(AGENTS)
    (folder / "odds.py").write_text("EVEN = 0.5")
    (folder / "study.toml").write_bytes(text.encode())
    return folder / "study.toml"


def moody(folder, moods, seeds):
    return write(
        folder,
        f"seeds = {seeds}\nseeds_per_piece = 1\n"
        '[world]\nname = "el_farol"\nn_agents = 5\ncapacity = 3\nmax_cycles = 10\n'
        f'[policy]\nname = "agents.py:Moody"\nmood = {json.dumps(moods)}\n',
    )


def test_results_are_those_of_simulate(tmp_path):
    coadapt.sweep(write(tmp_path), tmp_path / "out", jobs=1)
    results = coadapt.load_sweep(tmp_path / "out")
    attendance = results.to_xarray()["attendance"]
    assert attendance.dims == ("world_capacity", "policy_generations", "seed", "round")
    world = ElFarol(n_agents=20, capacity=8, max_cycles=30)
    expected = coadapt.simulate(world, GeneticAR(generations=2, mutation_sd=1), range(3))[
        "attendance"
    ]
    assert np.array_equal(attendance.sel(world_capacity=8, policy_generations=2), expected)
    assert len(results.to_pandas()) == 2 * 2 * 3 * 30
    row = results.summary().set_index(["world_capacity", "policy_generations", "seed"]).loc[8, 2, 2]
    assert row["attendance"] == expected[2].mean()
    assert results.manifest["study"]["cells"][0]["policy"]["memory"] == 10
    assert results.manifest["versions"]["coadapt"] == coadapt.__version__


def test_the_python_form_sweeps_policies_seats_and_horizons(tmp_path):
    study = {
        "seeds": [5, 9],
        "world": {"name": "uptake", "max_cycles": np.array([4, 6])},
        "seats": {"role": "firm", "focal": 2.0},
        "background": {"name": "coin-flip", "probability": 0.2},
        "policy": {"name": [StatelessQ, "ucb"]},
    }
    reward = coadapt.sweep(study, tmp_path, jobs=1).to_xarray()["focal_reward"]
    assert reward["policy_name"].values.tolist() == ["StatelessQ", "UCB"]
    assert reward.count("round").max(["policy_name", "seed"]).values.tolist() == [4, 6]


@pytest.mark.parametrize(
    "variant",
    [
        STUDY.replace("\n", "\r\n"),
        "\ufeff" + STUDY,
        STUDY.replace("1.0", "1")
        .replace("[8, 12]", "[8.0, 12.0]")
        .replace("seeds = 3", "seeds = 3.0"),
        STUDY.replace("el_farol", "El-Farol").replace("GeneticAR", "genetic_ar"),
        STUDY.replace("seeds = 3", "seeds = [0, 1, 2]") + "memory = 10  # the default\n",
    ],
)
def test_ordinary_variants_are_the_same_study(variant, tmp_path):
    clean = json.dumps(read_study(write(tmp_path)).definition)
    assert json.dumps(read_study(write(tmp_path, variant)).definition) == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("capacity", "capcity", ["'capcity'", "Did you mean 'capacity'"]),
        ("generations", "generation", ["Did you mean 'generations'"]),
        ("[policy]", "[polcy]", ["Did you mean 'policy'"]),
        ("seeds =", "seed =", ["Did you mean 'seeds'"]),
        ('name = "el', 'nmae = "el', ["'name'", "nmae"]),
        ("GeneticAR", "Genetic", ["Did you mean 'GeneticAR'"]),
        ("[8, 12]", "[8, -12]", ["capacity", "-12"]),
        ("[8, 12]", "[8, 8.0]", ["world.capacity", "twice"]),
        ("[8, 12]", "[]", ["world.capacity", "empty"]),
        ("[8, 12]", "[8, 12", ["line"]),
        ('"el_farol"', "el_farol", ["line 5", "name = el_farol", "quotes"]),
        ("mutation_sd = 1.0", "seeds = 5", ["policy.seeds", "top"]),
        ("mutation_sd = 1.0", "[seats]\nfocus = 1", ["Did you mean 'focal'"]),
        ("seeds = 3", "seeds = 900000", ["pieces", "limit"]),
    ],
)
def test_a_mistake_is_named_before_any_work_starts(old, new, words, tmp_path):
    with refuses("study.toml", *words):
        coadapt.sweep(write(tmp_path, STUDY.replace(old, new)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_it_never_overwrites_or_mixes_with_other_results(tmp_path, monkeypatch):
    out = tmp_path / "out"
    coadapt.sweep(write(tmp_path), out, jobs=1)
    before = {path: path.read_bytes() for path in out.rglob("[!.]*.*")}
    with refuses("another study", "policy.mutation_sd is 1.0 there and 2.0 here"):
        coadapt.sweep(write(tmp_path, STUDY.replace("1.0", "2.0")), out)
    with refuses("other files"):
        coadapt.sweep(write(tmp_path), tmp_path)
    assert before == {path: path.read_bytes() for path in out.rglob("[!.]*.*")}

    expected, pieces = coadapt.load_sweep(out).to_xarray(), sorted(out.glob("pieces/*"))
    pieces[0].write_bytes(pieces[0].read_bytes()[:200])
    pieces[1].write_bytes(pieces[3].read_bytes())
    assert [piece.number for piece in coadapt.load_sweep(out).missing()] == [0, 1]
    with monkeypatch.context() as patch:
        patch.setattr(coadapt.core.version, "__version__", "9.0")
        with refuses("other software", "9.0"):
            coadapt.sweep(write(tmp_path), out)
    xr.testing.assert_identical(coadapt.sweep(write(tmp_path), out, jobs=1).to_xarray(), expected)


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [("agents.py", "<", ">", "Moody.act"), ("odds.py", "0.5", "0.6", "EVEN")],
)
def test_editing_a_users_code_makes_another_study(file, old, new, part, tmp_path):
    study = moody(tmp_path, "calm", 1)
    coadapt.sweep(study, tmp_path / "out", jobs=1)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with refuses("another study", f"your code differs in {part}"):
        coadapt.sweep(study, tmp_path / "out")


def test_two_folders_may_have_modules_of_the_same_name(tmp_path):
    attendance = []
    for odds in (0, 1):
        (folder := tmp_path / str(odds)).mkdir()
        study = moody(folder, "calm", 1)
        (folder / "odds.py").write_text(f"EVEN = {odds}")
        world, policy, *_ = read_study(study).cells[0]
        attendance.append(coadapt.simulate(world, policy)["attendance"].mean())
    assert attendance == [0, 5]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failing_piece_is_reported_and_loses_no_other(jobs, tmp_path):
    study = moody(tmp_path, ["raises", "crashes", "exits", "calm", "=calm"], 1)
    results = coadapt.sweep(study, tmp_path / "out", jobs=jobs)
    reasons = dict(sorted(results.failures.items()))
    assert [piece.split(",")[0] for piece in reasons] == [
        "policy_mood=crashes",
        "policy_mood=exits",
        "policy_mood=raises",
    ]
    assert "not today" in (tmp_path / "out/failures.txt").read_text()
    assert results.to_xarray()["attendance"].count(["seed", "round"]).values.tolist() == [
        0,
        0,
        0,
        10,
        10,
    ]
    assert "\n'=calm," in (tmp_path / "out/summary.csv").read_text()


def test_after_kill_9_the_same_command_resumes_to_identical_results(tmp_path):
    study, out = moody(tmp_path, "slow", 16), tmp_path / "out"
    command = [sys.executable, "-m", "coadapt", "sweep", study, "--out", out]
    first = subprocess.Popen(command, start_new_session=True)
    try:
        wait_for(lambda: len(list(out.glob("pieces/*.npz"))) >= 2)
        with refuses("is running"):
            coadapt.sweep(study, out)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    kept = {path: path.stat().st_mtime_ns for path in out.glob("pieces/*.npz")}
    assert len(kept) < 16
    subprocess.run(command, check=True)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    unbroken = coadapt.sweep(study, tmp_path / "unbroken")
    xr.testing.assert_identical(coadapt.load_sweep(out).to_xarray(), unbroken.to_xarray())


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    from distributed import Client, LocalCluster

    study, out, victims = moody(tmp_path, "slow", 20), tmp_path / "out", []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        with Client(cluster) as client:
            pids = list(client.run(os.getpid).values())

        def kill_one_part_way(_):
            if len(list(out.glob("pieces/*.npz"))) == 4:
                (tmp_path / "agents.py").unlink()  # the workers never needed it
                victims.append(pids[0])
                os.kill(pids[0], signal.SIGKILL)

        remote = coadapt.sweep(
            study, out, scheduler=cluster.scheduler_address, progress=kill_one_part_way
        )
    assert (len(victims), remote.failures, remote.missing()) == (1, {}, [])
    local = coadapt.sweep(moody(tmp_path, "slow", 20), tmp_path / "local")
    xr.testing.assert_identical(remote.to_xarray(), local.to_xarray())


def test_policies_with_different_parameters_and_a_users_batched_policy(tmp_path):
    (tmp_path / "batched.py").write_text(
        "from __future__ import annotations\n"
        "from coadapt import Policy\n"
        "from coadapt.core.parameters import Probability\n"
        "class Keen(Policy):\n"
        "    bar: Probability = 0.5\n"
        "    def act(self, observation): return observation['last_action'] < self.bar\n"
    )
    entries = (
        '[[policy]]\nname = "fixed"\naction = 1.0\n[[policy]]\nname = "batched.py:Keen"\nbar = 0'
    )
    study = write(tmp_path, f'seeds = 1\nworld.name = "el_farol"\n{entries}')
    summary = coadapt.sweep(study, tmp_path / "out").summary().set_index("policy_entry")
    assert summary["attendance"].to_dict() == {
        "Fixed(action=1)": 100,
        "batched.py:Keen(bar=0.0)": 0,
    }


def test_a_finished_study_is_given_more_seeds(tmp_path):
    out = tmp_path / "out"
    coadapt.sweep(write(tmp_path), out, jobs=1)
    kept = {path: path.stat().st_mtime_ns for path in out.glob("pieces/*")}
    longer = write(tmp_path, STUDY.replace("seeds = 3", "seeds = 6"))
    extended, at_once = (coadapt.sweep(longer, folder) for folder in (out, tmp_path / "at_once"))
    xr.testing.assert_identical(extended.to_xarray(), at_once.to_xarray())
    assert (out / "summary.csv").read_text() == (tmp_path / "at_once/summary.csv").read_text()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    with refuses("seed 3", "not taken away"):
        coadapt.sweep(write(tmp_path), out)


def test_a_study_trains_a_grid_of_algorithms_settings_and_seeds(tmp_path):
    study = {
        "seeds": [3, 4],
        "world": {"name": "el_farol", "n_agents": 4, "capacity": 2, "max_cycles": 10},
        "train": [
            {"name": "StatelessQ", "alpha": 0.1, "steps": 400, "episodes": 3},
            {"name": "IPPO", "hidden": [8], "steps": 400, "n_worlds": 2, "episodes": 3},
        ],
    }
    results = coadapt.sweep(study, tmp_path, jobs=1)
    assert results.failures == {}
    world, row = ElFarol(n_agents=4, capacity=2, max_cycles=10), results.summary().iloc[-1]
    expected = coadapt.train(world, steps=400, n_worlds=2, seed=4, settings={"hidden": [8]})
    assert_same_state(coadapt.load_policy(tmp_path / row["policy"]), expected.policy)
    runs = coadapt.simulate(world, expected.policy, range(10**12, 10**12 + 3))
    assert row["mean_return"] == pytest.approx(runs["mean_return"].mean())
    curves = results.learning_curves().set_index(["train_entry", "seed"]).sort_index()
    curve = curves.loc[row["train_entry"], 4]
    assert curve["mean_reward"].tolist() == expected.curve["mean_reward"].tolist()
    with refuses("Did you mean 'gamma'"):
        read_study(study | {"train": {"name": ["IPPO", "MAPPO"], "gama": [0.5, 0.9]}})


def test_every_flipped_bit_of_a_piece_is_found_or_harmless(tmp_path):
    study = {"seeds": 1, "world": {"name": "el_farol", "max_cycles": 2}, "policy": {"name": "UCB"}}
    results, path = coadapt.sweep(study, tmp_path, jobs=1), tmp_path / "pieces/000000.npz"
    expected, whole = results.summary(), path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(flipped(whole, place))
        assert results.missing() or results.summary().equals(expected)
    path.write_bytes(flipped(whole, 100))
    assert results.missing()
    assert coadapt.sweep(study, tmp_path, jobs=1).summary().equals(expected)


def test_a_background_that_never_gets_a_seat_is_refused():
    study = {
        "world": {"name": "el_farol"},
        "policy": {"name": "UCB"},
        "background": {"name": "UCB"},
    }
    with refuses("no seat"):
        read_study(study | {"seats": {"focal": 100}})
    assert len(read_study(study | {"seats": {"focal": [50, 100]}}).cells) == 2
