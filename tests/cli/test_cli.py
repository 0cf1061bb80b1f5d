import functools
import os
import signal
import time

import pandas as pd
import pytest
from PIL import Image
from support import python, started, succeeded

import coadapt
from coadapt.cli.options import targets_named
from coadapt.cli.terminal import keywords
from coadapt.envs import ElFarol
from coadapt.policies import GeneticAR
from coadapt.reports.section import Section


def test_values_are_read_as_people_type_them():
    typed = [
        "a=1",
        "b = .5",
        "c=True",
        "d=FALSE",
        "long-name=own_experience",
        "e={250=40}",
        "f=1e3",
    ]
    expected = {"a": 1, "b": 0.5, "c": True, "d": False, "long_name": "own_experience"}
    assert keywords(typed) == expected | {"e": {"250": 40}, "f": 1000}
    nones = keywords(["a=None", 'b={c=[None,"None",6]}', 'd={3="choice(6,None)"}', "e=Nonesuch"])
    assert list(nones.values()) == [
        None,
        {"c": [None, None, 6]},
        {"3": "choice(6,None)"},
        "Nonesuch",
    ]


def test_run_writes_a_summary_a_plot_the_data_and_a_gif(command, tmp_path):
    code, said = command(
        "run el-farol -w max_cycles=12 -p generations=1 --seeds 2 --first-seed 5 --gif"
    )
    assert (code, "societal_benefit" in said) == (0, True)
    expected = coadapt.simulate(ElFarol(max_cycles=12), GeneticAR(generations=1), [5, 6])
    data = pd.read_csv(tmp_path / "results/run/run.csv")
    assert data["attendance"].tolist() == expected["attendance"].values.ravel().tolist()
    assert Image.open(tmp_path / "results/run/run.gif").n_frames == 12
    assert (tmp_path / "results/run/run.png").exists()


@pytest.mark.parametrize(
    "algorithm",
    ["ppo -p gamma=0.1", "mappo -p gamma=0.1 --networks agent", "tabular-q -p gamma=0.1"],
)
def test_what_train_saves_runs_as_player_and_background_and_is_evaluated(
    command, tmp_path, algorithm
):
    bar = "el-farol -w n_agents=20 -w capacity=12 -w max_cycles=30"
    assert (
        command(f"train {bar} {algorithm} --focal 2 -b generations=1 --steps 2000 --out mine")[0]
        == 0
    )
    assert (tmp_path / "mine/learning_curve.png").exists()
    assert command(f"run {bar} mine --seeds 1")[0] == 0
    assert "background_reward" in command(f"run {bar} UCB --focal 3 --background mine")[1]
    code, said = command("evaluate mine -s el_farol/small -s uptake/small --runs 8 --name Mine")
    assert code == 0
    assert "Mine against the best baseline" in said
    assert "trained in el_farol" in said
    assert "already holds" in command(f"train {bar} {algorithm} --out mine")[1]
    assert command(f"train {bar} mine --focal 2 --steps 2e3 --out more")[0] == 0


def test_list_shows_names_and_parameters(command):
    assert all(name in command("list")[1] for name in ("el_farol", "Thompson", "uptake/firms"))
    assert "tournament_size 3" in command("list genetic-ar")[1]


MINE = """\
class Buggy:
  def act(self, observation):
    return 1 / 0
class Keen:
  def __init__(self, go=True, rate=0.5):
    self.go = go
  def act(self, observation):
    return bool(self.go)
class Quitter:
  def act(self, observation):
    raise SystemExit
class Scripted:
  def act(self, observation):
    return next(iter([]))
"""


def test_a_flag_is_false_however_it_is_capitalised(command, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    command("run el-farol mine.py:Keen -p go=FALSE -w max_cycles=2")
    assert set(pd.read_csv(tmp_path / "results/run/run.csv")["attendance"]) == {0}


def test_a_module_beside_a_policy_can_be_imported_late(command, tmp_path):
    (folder := tmp_path / "agents").mkdir()
    (folder / "habit.py").write_text("GOES = 1")
    (folder / "late.py").write_text(
        "class Late:\n  def act(self, observation):\n    import habit\n    return habit.GOES"
    )
    assert command("run el-farol agents/late.py:Late -w max_cycles=2")[0] == 0
    assert set(pd.read_csv(tmp_path / "results/run/run.csv")["attendance"]) == {100}


def test_the_kernels_run_where_numba_is_told_not_to_compile(tmp_path):
    script = """
import coadapt, numba
runs = coadapt.simulate(coadapt.envs.ElFarol(max_cycles=5), coadapt.policies.GeneticAR())
print(runs["attendance"].values.tolist(), type(numba.njit(lambda: 0)).__name__)
"""
    said = succeeded(python("-c", script, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path)))
    expected = coadapt.simulate(ElFarol(max_cycles=5), GeneticAR())["attendance"].values.tolist()
    assert said == f"{expected} function\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run el-faro", "Did you mean 'el_farol'"),
        ("run el-farol Thomson", "Did you mean 'Thompson'"),
        ("run el-farol -w capacity", "key=value"),
        ("run el-farol -w capacity=nan", "ElFarol.capacity"),
        ("run el-farol -p memory=1 -p memory=2", "twice"),
        ("run el-farol --focal 101", "from 1 to 100"),
        ("run el-farol --background UCB", "focal"),
        ("run uptake GeneticAR", "plays el_farol"),
        ("run el-farol --seeds x", "--seeds"),
        ("run el-farol mine.py", "mine.py:MyAgent"),
        ("run el-farol gone.py:A", "no file"),
        ("run el-farol mine.py:Bugy", "Did you mean 'Buggy'"),
        ("run el-farol mine.py:Buggy", "mine.py, line 3, in act: ZeroDivisionError"),
        ("run el-farol broken.py:A", "broken.py, line 1: SyntaxError"),
        ("run el-farol bad.zip", "not a Stable-Baselines3 model"),
        ("train el-farol PP0", "PPO"),
        ("train el-farol mine.py:Quitter --steps 1000000000", "cannot be trained"),
        ("run el-farol --focal 100 --background UCB", "gets no seat"),
        ("run el-farol -w self=3", "Unknown ElFarol parameter 'self'"),
        ("run el-farol UCB -p self=3", "Unknown UCB parameter 'self'"),
        ("train el-farol PPO -p target_kl=0,01", "target_kl"),
        ("train el-farol PPO -p use_sde=no", "use_sde: should be true or false"),
        ("train el-farol --steps 2.5", "steps"),
        ("run el-farol mine.py:Keen -p go=off", "go: should be true or false"),
        ("run el-farol mine.py:Keen -p rate=0,1", "rate: should be a number"),
        ("run el-farol mine.py:Quitter", "called exit()"),
        ("run el-farol mine.py:Scripted", "mine.py, line 14, in act: "),
        ("evaluate mine.py:Scripted", "raised StopIteration"),
        ("run el-farol exits.py:A", "called exit()"),
        ("run bar-nights Bell", "two actions, and bar_nights has 7"),
        ("train el-farol PPO -p learning_rate=-1", "learning_rate"),
        ("train el-farol PPO -p gamma=nan", "gamma"),
        ("train el-farol PPO -p n_epochs=2.5", "n_epochs"),
        ("reproduce uptak", "Did you mean 'uptake'"),
        ("sweep gone.toml", "Cannot read"),
        *(
            (f"{start} --out mine.py/folder", "Cannot write")
            for start in ("reproduce", "run uptake", "train uptake", "evaluate UCB")
        ),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(command, tmp_path, line, words):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "exits.py").write_text("raise SystemExit")
    (tmp_path / "broken.py").write_text("class A")
    (tmp_path / "bad.zip").write_text("text")
    code, said = command(line)
    assert code == 2
    assert words in said


@pytest.mark.parametrize(
    ("line", "leaves"),
    [
        ("run el-farol mine.py:Slow --seeds 1000", None),
        ("evaluate mine.py:Slow", None),
        ("sweep study.toml", "results/study/manifest.json"),
        (
            "train el-farol PPO --focal 1 --background mine.py:Slow --steps 100000000",
            "results/policy/policy.json",
        ),
    ],
)
def test_ctrl_c_ends_a_command_cleanly(tmp_path, line, leaves):
    agent = (
        "class Slow:\n  def act(self, observation):\n    open('started', 'w').close()\n    return 1"
    )
    (tmp_path / "mine.py").write_text(agent)
    (tmp_path / "study.toml").write_text(
        'seeds = 999\nworld.name = "uptake"\npolicy.name = "mine.py:Slow"'
    )
    process = started("-m", "coadapt", *line.split(), cwd=tmp_path)
    try:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in said) == (130, False), said
    assert leaves is None or (tmp_path / leaves).exists()


def test_ctrl_c_is_not_lost_inside_the_compiler(tmp_path):
    script = """
import signal
from numba.core.codegen import JITCodeLibrary as Library
compiled, pressed = Library._object_compiled_hook, []

def press_once(*arguments):
    if not pressed:
        pressed.append(True)
        signal.raise_signal(signal.SIGINT)
    compiled(*arguments)

Library._object_compiled_hook = staticmethod(press_once)
signal.signal(signal.SIGINT, signal.default_int_handler)
from coadapt.cli import main
main()
"""
    line = ["evaluate", "Fixed", "-s", "el_farol/small"]
    process = python("-c", script, *line, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert (process.returncode, "Traceback" in process.stderr) == (130, False), process.stderr


def test_the_future_work_studies_run(command, tmp_path, monkeypatch):
    monkeypatch.setattr("coadapt.baselines.el_farol.future_work.SEEDS", range(3))
    monkeypatch.setattr("coadapt.baselines.uptake.future_work.N_RUNS", 3)
    code, said = command("reproduce future-work")
    folder = tmp_path / "results/papers"
    assert code == 0
    assert "The larger loss comes from generations per week" in said
    assert (folder / "report.html").read_text().count("<img") == 4
    assert set(pd.read_csv(folder / "attendance_distribution.csv").groupby("G")["weeks"].sum()) == {
        300
    }
    diversity = pd.read_csv(folder / "diversity.csv").groupby("G").mean()
    assert diversity.loc[0, "within_an_agent"] == pytest.approx((0.9 / 3) ** 0.5, abs=0.02)


def test_the_architecture_studies_run(command, monkeypatch, tmp_path):
    brief = functools.partial(coadapt.empirical_game, steps=1, runs=8)
    monkeypatch.setattr("coadapt.baselines.architectures.empirical_game", brief)
    code, said = command("reproduce architecture --out .")
    assert (code, said.count("Equilibria")) == (0, 3)
    assert len(list(tmp_path.glob("architecture_*.png"))) == 3


def test_reproduce_keeps_the_targets_that_finished(command, monkeypatch, tmp_path):
    def fail(progress):
        raise coadapt.UsageError("The second target failed.")

    def finish(progress):
        return Section("Finished", ["All of it."])

    for target, stand_in in zip(targets_named(["papers"]).values(), (finish, fail), strict=True):
        monkeypatch.setattr(target.function.replace(":", "."), stand_in)
    assert command("reproduce --out .")[0] == 2
    assert "All of it." in (tmp_path / "report.html").read_text()


def test_a_ctrl_c_inside_the_compiler_comes_again_without_killing_the_process():
    script = """
import sys, time
from coadapt.cli import _interrupt
try:
    exec("_interrupt(2, sys._getframe())", {**globals(), "__name__": "llvmlite.binding.ffi"})
    time.sleep(0.5)
except KeyboardInterrupt:
    print("heard")
"""
    script = "import signal; signal.signal(2, signal.default_int_handler)" + script
    assert succeeded(python("-c", script, LIKE_WINDOWS="1")) == "heard\n"
