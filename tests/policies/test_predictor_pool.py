import numpy as np
import pytest
from support import refuses, seated

from coadapt.core.simulation import play
from coadapt.envs import ElFarol
from coadapt.policies import PredictorPool


def slow_pool(history, n):
    weeks = range(2, len(history) + 1)
    trends = [np.polyval(np.polyfit(-np.arange(j), history[:j], 1), 1) for j in weeks]
    constants = n * (np.arange(len(history)) + 0.5) / len(history)
    averages = [history[:j].mean() for j in weeks]
    return np.r_[history, n - history, constants, averages, np.clip(trends, 0, n)]


@pytest.mark.parametrize("information", ["public", "own_experience"])
def test_each_agent_follows_its_most_accurate_rule(information):
    world = ElFarol(n_agents=31, capacity=18, information=information)
    episode, team, patrons = seated(world, PredictorPool(memory=4, predictors=5, error_decay=0.75))
    owned, errors = patrons._owned[0], np.zeros((31, 18))
    assert all(len(set(rules)) == 5 for rules in owned)
    seen = episode.observation
    for actions, step in play(episode, team, 20):
        histories = np.broadcast_to(np.rint(31.0 * seen["attendance"][0, :, :4]), (31, 4))
        for i, history in enumerate(histories.astype(float)):
            forecasts = slow_pool(history, 31).round(9)
            best = owned[i][errors[i, owned[i]].round(9).argmin()]
            assert actions[0, i] == (forecasts[best] <= 18)
            if information == "public" or actions[0, i]:
                errors[i] = 0.75 * errors[i] + 0.25 * abs(forecasts - step.records[0, 0])
        seen = step.observation


def test_an_agent_cannot_own_more_than_the_pool():
    with refuses("predictors", "48"):
        PredictorPool(predictors=49)
