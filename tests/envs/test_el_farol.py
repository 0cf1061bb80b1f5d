import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import going, refuses

from coadapt.core.spaces import box
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol


def week(attendance, **parameters):
    world = ElFarol(**parameters)
    return world.start(Streams([0])).step(going(attendance, world.n_agents))


@pytest.mark.parametrize(
    ("attendance", "payoff", "benefit"), [(1, 1, 1), (59, 1, 59), (60, 1, 60), (61, -1, 0)]
)
def test_only_more_than_the_capacity_is_crowded(attendance, payoff, benefit):
    step = week(attendance)
    assert step.rewards[0].tolist() == [payoff] * attendance + [0] * (100 - attendance)
    assert step.records[0].tolist() == [attendance, benefit, 60]


def test_the_three_payoffs_are_parameters():
    payoffs = {"uncrowded_payoff": 4, "crowded_payoff": -2, "home_payoff": 1}
    assert week(60, **payoffs).rewards[0, [0, 99]].tolist() == [4, 1]
    crowded = week(61, **payoffs)
    assert crowded.rewards[0, [0, 99]].tolist() == [-2, 1]
    assert crowded.observation["last_reward"][0, [0, 99]].tolist() == [-0.5, 0.25]


def test_the_shared_reward_is_the_mean_payoff():
    assert set(week(50, reward="shared").rewards[0]) == {0.5}
    assert set(week(70, reward="shared").rewards[0]) == {-0.7}


@pytest.mark.parametrize(("attendance", "added"), [(60, 1), (61, -61 - 60), (62, -1)])
def test_the_difference_reward_is_what_going_added(attendance, added):
    assert week(attendance, reward="difference").rewards[0, [0, 99]].tolist() == [added, 0]


def test_the_false_history_is_whole_numbers_below_the_number_of_patrons():
    counts = 5 * ElFarol(n_agents=5).start(Streams(range(50))).observation["attendance"]
    assert counts.shape == (50, 1, 20)
    assert set(counts.round(4).ravel()) == {0, 1, 2, 3, 4}


def test_a_patron_with_its_own_experience_remembers_only_its_visits():
    episode = ElFarol(n_agents=4, history=3, information="own_experience").start(Streams([0]))
    a, b, c = episode.observation["attendance"][0, 0]
    episode.step(np.array([[1, 1, 1, 0]], np.int8))
    seen = episode.step(np.array([[1, 0, 0, 0]], np.int8)).observation["attendance"][0]
    assert seen.tolist() == [[0.25, 0.75, a], [0.75, a, b], [0.75, a, b], [a, b, c]]


def test_the_capacity_follows_its_schedule_unannounced():
    world = ElFarol(capacity_schedule={"3": 70, 1: 40})
    episode = world.start(Streams([0]))
    steps = [episode.step(going(50, 100)) for _ in range(4)]
    assert [step.records[0, 2] for step in steps] == [60, 40, 40, 70]
    assert [step.rewards[0, 0] for step in steps] == [1, -1, -1, 1]
    assert world.seats.game.rules["capacity"] == 60


def test_a_schedule_names_its_faults():
    with refuses("capacity_schedule"):
        ElFarol(capacity_schedule={3: -1})
    with refuses("capacity_schedule", "twice"):
        ElFarol(capacity_schedule=[(3, 1), (3, 2)])


def test_public_history_is_held_once():
    observation = ElFarol(n_agents=10_000).start(Streams([0])).observation
    assert observation.shared.shape == (1, 20)
    assert observation.own.shape == (1, 10_000, 2)


def test_identity_tells_patrons_apart():
    assert week(1, n_agents=3, observe_identity=True).observation["identity"].tolist() == [
        [0, 0.5, 1]
    ]


def slow_rewards(world, went):
    def payoffs(went):
        crowded = sum(went) > world.capacity
        out = world.crowded_payoff if crowded else world.uncrowded_payoff
        home = world.crowded_home_payoff if crowded else None
        home = world.home_payoff if home is None else home
        return [out if goes else home for goes in went]

    if world.reward == "individual":
        return payoffs(went)
    if world.reward == "shared":
        return [np.mean(payoffs(went))] * len(went)
    without = ([*went[:i], 0, *went[i + 1 :]] for i in range(len(went)))
    return [sum(payoffs(went)) - sum(payoffs(other)) for other in without]


@given(
    st.builds(
        ElFarol,
        n_agents=st.integers(1, 12),
        capacity=st.integers(0, 14),
        history=st.integers(1, 5),
        uncrowded_payoff=st.integers(-5, 5),
        crowded_payoff=st.integers(-5, 5),
        home_payoff=st.integers(-5, 5),
        crowded_home_payoff=st.none() | st.integers(-5, 5),
        information=st.sampled_from(["public", "own_experience"]),
        reward=st.sampled_from(["individual", "shared", "difference"]),
        observe_identity=st.booleans(),
    ),
    st.integers(0, 1000),
)
def test_the_kernel_agrees_with_the_rules_and_stays_in_its_spaces(world, seed):
    episode, rng = world.start(Streams([seed, seed + 1])), np.random.default_rng(seed)
    for _ in range(6):
        actions = rng.integers(0, 2, (2, world.n_agents)).astype(np.int8)
        step = episode.step(actions)
        assert step.rewards[1] == pytest.approx(slow_rewards(world, actions[1].tolist()))
        assert all(map(box(world.seats.game.layout).contains, step.observation.rows()))
        assert all(map(box(world.state_layout).contains, episode.state()))


def test_an_episode_refuses_actions_of_the_wrong_shape():
    with refuses("(1, 100)", "(1, 101)"):
        ElFarol().start(Streams([0])).step(going(3, 101))
