import copy

import numpy as np
import pytest
from support import BAR, ECONOMY, refuses, seated

import coadapt
from coadapt import PerAgent
from coadapt.core.simulation import play


class Diarist:
    def __init__(self, action=1):
        self.action, self.diary = action, []

    def reset(self, seat, rng):
        self.seat, self.draw = seat, rng.random()

    def act(self, observation):
        return self.action

    def update(self, *lesson):
        self.diary.append(lesson)


def test_each_seat_has_its_own_instance_seat_and_generator():
    _, _, policy = seated(ECONOMY, PerAgent(Diarist), [0, 1])
    assert len({agent.draw for agent in policy.agents}) == 26
    assert policy.agents[25].seat[:3] == ("firm_2", "firm", "technology_uptake")


def test_an_agent_sees_a_vector_with_named_fields():
    episode, team, policy = seated(BAR, PerAgent(Diarist))
    list(play(episode, team, 2))
    before, action, reward, after = policy.agents[3].diary[0]
    assert (action, reward, before["last_action"], after["last_action"]) == (1, -1, 0, 1)
    assert after.shape == (22,)
    assert after["attendance"][0] == after[0] == copy.deepcopy(after)["attendance"][0] == 1
    assert type(after * 2) is np.ndarray
    assert np.isscalar(after.mean())
    assert np.sort(after.astype(float).reshape(1, -1).copy())[0, -1] == 1


def test_agents_do_not_share_a_mutable_keyword():
    _, _, policy = seated(BAR, PerAgent(Diarist, action=[]), [0, 1])
    assert len({id(agent.action) for agent in policy.agents}) == 40


def test_an_agent_plays_as_a_background():
    bar = coadapt.with_background(BAR, PerAgent(Diarist, action=0), 15)
    assert (coadapt.simulate(bar, PerAgent(Diarist))["attendance"] == 5).all()


@pytest.mark.parametrize("action", [2, None, 0.5, "1", [1], np.ones(2)])
def test_a_bad_action_names_the_class_the_agent_and_the_round(action):
    with refuses("Diarist", "patron_0", "round 0"):
        coadapt.simulate(BAR, PerAgent(Diarist, action=action))


def test_a_class_that_cannot_work_is_refused_at_once():
    class Forgetful(Diarist):
        def update(self, reward):
            pass

    with refuses("Forgetful.update", "next_observation"):
        PerAgent(Forgetful)
    with refuses("updte", "Did you mean update"):
        PerAgent(type("Typist", (), {"act": Diarist.act, "updte": Diarist.update}))
    with refuses("batched"):
        PerAgent(coadapt.policies.UCB)
    with refuses("act"):
        PerAgent(object)
    with refuses("acton"):
        PerAgent(Diarist, acton=1)
    with refuses("class"):
        PerAgent(Diarist())
