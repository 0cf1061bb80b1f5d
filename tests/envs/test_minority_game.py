import numpy as np
import pytest
from support import BAR, going, refuses, seated

import coadapt
from coadapt.baselines.el_farol import minority_game
from coadapt.core.simulation import play
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.policies import MinorityStrategies


@pytest.mark.parametrize(
    ("attendance", "rewards"), [(2, [1, 1, -1, -1, -1]), (3, [-1, -1, -1, 1, 1])]
)
def test_the_smaller_side_wins(attendance, rewards):
    step = ElFarol.minority_game(5).start(Streams([0])).step(going(attendance, 5))
    assert step.rewards[0].tolist() == rewards


def test_it_needs_an_odd_number_and_public_outcomes():
    with refuses("odd"):
        ElFarol.minority_game(100)
    with refuses("every week"):
        coadapt.simulate(BAR.replace(information="own_experience"), MinorityStrategies())
    with refuses("GiB"):
        coadapt.simulate(ElFarol.minority_game(1001), MinorityStrategies(memory=24))


def test_agents_follow_their_best_table_and_break_ties_either_way():
    world = ElFarol.minority_game(15)
    episode, team, agents = seated(world, MinorityStrategies(memory=3, strategies=4))
    crowded = list(episode.observation["attendance"][0, 0, :3] > 0.5)
    scores, in_ties = np.zeros((15, 4)), []
    for actions, step in play(episode, team, 300):
        advice = agents._advice[0, sum(int(c) << age for age, c in enumerate(crowded[:3]))]
        for i, action in enumerate(actions[0]):
            best = advice[i][scores[i] == scores[i].max()]
            assert action in best
            if len(set(best)) == 2:
                in_ties.append(action - best.mean())
        crowded.insert(0, step.records[0, 0] > 7)
        scores += np.where(advice != crowded[0], 1, -1)
    assert len(in_ties) > 300
    assert np.mean(in_ties) == pytest.approx(0, abs=0.06)


def test_the_verdicts_hold_and_fail_for_coins(monkeypatch):
    monkeypatch.setattr(minority_game, "SIZES", (51, 101))
    monkeypatch.setattr(minority_game, "_MOST_WEEKS", 4000)
    section = minority_game.section(lambda _: None)
    assert section.tables[0].cells["verdict"].tolist() == ["met"] * 4
    coins = section.data["minority_game"].assign(volatility=1.0)
    assert [finding.met for finding in minority_game.findings(coins)] == [False, False, True, True]
