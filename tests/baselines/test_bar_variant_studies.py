import numpy as np
import pandas as pd
import pytest

from coadapt.baselines.el_farol import neighbours, public_signal
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol


def test_a_poll_asks_other_patrons_and_is_remembered():
    everyone_else = ElFarol(n_agents=5, history=3, information="neighbours")
    polled, ring = (
        w.start(Streams([0, 1])) for w in (neighbours.Polled(everyone_else), everyone_else)
    )
    for went in np.random.default_rng(0).integers(2, size=(4, 2, 5)):
        assert (polled.step(went).observation.own == ring.step(went).observation.own).all()


def test_the_studies_run(command, tmp_path, monkeypatch):
    monkeypatch.setattr(neighbours, "SEEDS", range(2))
    monkeypatch.setattr(neighbours, "SIZES", (2, 4))
    monkeypatch.setattr(neighbours, "POLLS", (4,))
    monkeypatch.setattr(public_signal, "SEEDS", range(8))
    monkeypatch.setattr(public_signal, "SIGNALS", (5,))
    monkeypatch.setattr(public_signal, "PRACTICE_WEEKS", 500)
    monkeypatch.setattr("coadapt.evaluation.exploitability.built_in_learners", dict)
    assert command("reproduce bar-variants --out .")[0] == 0
    assert (tmp_path / "report.html").read_text().count("<img") == 2
    signal = pd.read_csv(tmp_path / "signal.csv").set_index(["measure", "patrons"])["value"]
    assert signal["exploitability", "insist"] < signal["exploitability", "give way"] / 2
    assert signal["fairness", "insist"] == pytest.approx(1, abs=0.02)
    views = pd.read_csv(tmp_path / "neighbours.csv").groupby(["patrons", "seen"]).mean()
    assert views["switching"]["G = 10", 4] < views["switching"]["G = 10, polls", 4] / 2
