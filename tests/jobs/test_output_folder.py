"""A folder has one owner, who replaces only files that coadapt wrote."""

import pandas as pd
import pytest
from support import BAR, refuses, started, wait_for

import coadapt

WAITS = """
import pathlib, time
import coadapt

class Waits(coadapt.policies.Fixed):
    def reset(self, seats, streams):
        pathlib.Path("started").touch()
        while not pathlib.Path("go on").exists():
            time.sleep(0.01)
"""
RUN = "run el-farol -w max_cycles=3 --seeds 1"
TRAIN = "train el-farol UCB --steps 300"


@pytest.fixture
def meanwhile(tmp_path):
    """Starts a command that waits in mid-run, until the test's end lets it finish."""
    (tmp_path / "waits.py").write_text(WAITS)
    processes = []

    def start(line):
        more = ["--focal", "5", "--background", "waits.py:Waits"]
        processes.append(started("-m", "coadapt", *line.split(), *more, cwd=tmp_path))
        wait_for((tmp_path / "started").exists)

        def finish():
            (tmp_path / "go on").touch()
            assert processes[0].wait(120) == 0, processes[0].stderr.read()

        return finish

    yield start
    processes[0].kill()
    processes[0].communicate()


def test_two_trainings_at_once_each_get_a_default_folder(command, meanwhile, tmp_path):
    finish = meanwhile(TRAIN)
    assert command(TRAIN)[0] == 0
    finish()
    saved = [coadapt.load_policy(path) for path in sorted(tmp_path.glob("results/*"))]
    assert [repr(policy) for policy in saved] == ["UCB() after 60 rounds", "UCB() after 3 rounds"]
    assert "after 3 rounds to results/policy-" in command(TRAIN)[1]
    assert len(list(tmp_path.glob("results/*"))) == 2


def test_two_runs_at_once_never_share_a_folder(command, meanwhile, tmp_path):
    finish = meanwhile(RUN)
    code, said = command(f"{RUN} --out results/run")
    assert (code, "is running in" in said) == (2, True)
    assert "results/run-2" in command(RUN)[1]
    finish()
    assert "background_reward" in pd.read_csv(tmp_path / "results/run/run.csv")
    assert "to results/run " in command(RUN)[1]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (RUN, "run.csv"),
        (f"{RUN} --gif", "run.gif"),
        ("evaluate UCB", "report.html"),
        ("evaluate UCB", "learning_curves_technology_uptake.png"),
        ("reproduce", "uptake_figure_3.pdf"),
        (TRAIN, "network_0.zip"),
        (TRAIN, "learning_curve.csv"),
    ],
)
def test_a_users_file_is_never_replaced(command, tmp_path, line, name):
    (tmp_path / name).write_text("mine")
    code, said = command(f"{line} --out .")
    assert (code, name in said, "did not write it" in said) == (2, True, True)
    assert [path.name for path in tmp_path.glob("[!.]*")] == [name]
    assert (tmp_path / name).read_text() == "mine"


def test_only_coadapts_own_unedited_files_are_replaced_or_cleared(command, tmp_path):
    assert command(f"{RUN} --gif --out .")[0] == command(f"{RUN} --out .")[0] == 0
    assert not (tmp_path / "run.gif").exists()
    (tmp_path / "run.gif").write_text("mine")
    assert command(f"{RUN} --out .")[0] == 0
    assert (tmp_path / "run.gif").read_text() == "mine"
    with (tmp_path / "run.csv").open("a") as file:
        file.write("my notes")
    assert "edited" in command(f"{RUN} --out .")[1]


def test_saving_from_python_spares_a_users_file(tmp_path):
    (tmp_path / "tables.npz").write_text("mine")
    with refuses("tables.npz"):
        coadapt.save_policy(coadapt.train(BAR, "UCB", steps=20).policy, tmp_path)
    assert (tmp_path / "tables.npz").read_text() == "mine"
