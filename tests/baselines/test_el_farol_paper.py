import pandas as pd

from coadapt.baselines.el_farol import paper as el_farol_paper


def test_the_verdicts_fail_for_runs_that_contradict_the_paper():
    runs = pd.DataFrame(
        {
            "agent": agent,
            "generations": generations,
            "seed": seed,
            "attendance": 40 + (generations or 0) + seed,
            "societal_benefit": (generations or 0) + seed,
            "attendance_sd": 30 + (generations or 0) * (seed - 1),
        }
        for agent, generations in [
            ("GA, G = 0", 0),
            ("GA, G = 10", 10),
            ("Fogel", None),
            ("Arthur, k = 12", None),
        ]
        for seed in range(3)
    )
    assert [finding.met for finding in el_farol_paper.findings(runs)] == [False] * 7
