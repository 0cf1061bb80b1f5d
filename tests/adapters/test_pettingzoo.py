import copy
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as official
from pettingzoo.test.state_test import state_test
from support import BAR, every_id, every_world, refuses

import coadapt
from coadapt import Driver, to_pettingzoo
from coadapt.policies import Timetable

advice = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


def random_actions(env, rng):
    return {agent: int(rng.integers(env.action_space(agent).n)) for agent in env.possible_agents}


def trace(env, rounds=10**6):
    """All that the rest of an episode returns, under fixed actions."""
    rng, seen = np.random.default_rng(0), []
    while env.agents and len(seen) < rounds:
        observations, *rest = env.step(random_actions(env, rng))
        seen.append(([o.tolist() for o in observations.values()], rest, env.state().tolist()))
    return seen


def draws_at_random(world):
    return world.seats.game.name != "bar_nights"


def episode(env, **reset):
    env.reset(**reset)
    return trace(env)


@advice
@every_world
def test_the_official_tests_pass(world):
    parallel, aec = partial(to_pettingzoo, world), partial(to_pettingzoo, world, "aec")
    official.parallel_api_test(parallel(), 30)
    official.api_test(aec(), 30)
    official.parallel_seed_test(parallel)
    official.seed_test(aec)
    state_test(aec(), parallel())
    official.render_test(aec)


@advice
@every_id
def test_the_official_tests_pass_through_the_registry(env_id):
    parallel, aec = (partial(pettingzoo.make, form, env_id) for form in ("parallel", "aec"))
    official.parallel_api_test(parallel(), 5)
    official.api_test(aec(), 2)
    official.max_cycles_test(SimpleNamespace(parallel_env=parallel, env=aec))
    with refuses("Did you mean 'max_cycles'"):
        parallel(max_cycle=5)
    with refuses("render_mode"):
        parallel(render_mode="rgb")


@every_world
def test_a_seed_repeats_an_episode_and_an_unseeded_reset_goes_on(world):
    env, twin = to_pettingzoo(world), to_pettingzoo(world)
    first, second = episode(env, seed=1), episode(env)
    assert (first != second) == (episode(twin, seed=2) != first) == draws_at_random(world)
    assert [episode(twin, seed=1), episode(twin)] == [first, second]


@every_world
def test_copies_made_before_the_first_reset_do_not_share_a_stream(world):
    env = to_pettingzoo(world)
    differ = episode(copy.deepcopy(env)) != episode(pickle.loads(pickle.dumps(env)))
    assert differ == draws_at_random(world)


@every_world
def test_the_horizon_truncates_and_all_stays_in_its_space(world):
    env, rng = to_pettingzoo(world), np.random.default_rng(0)
    env.reset(seed=0)
    env.max_cycles = 12
    for t in range(1, 13):
        observations, rewards, terminated, truncated, infos = env.step(random_actions(env, rng))
        assert all(list(d) == env.possible_agents for d in (observations, rewards, infos))
        assert (set(terminated.values()), set(truncated.values())) == ({False}, {t == 12})
        assert all(env.observation_space(a).contains(o) for a, o in observations.items())
        assert env.state_space.contains(env.state())
    assert env.agents == []
    assert env.state_space is env.state_space
    with refuses("max_cycles"):
        env.max_cycles = 0


@every_world
def test_what_was_returned_belongs_to_the_caller(world):
    env, twin, rng = to_pettingzoo(world), to_pettingzoo(world), np.random.default_rng(1)
    _, first_infos = env.reset(seed=0)
    twin.reset(seed=0)
    actions = random_actions(env, rng)
    spoiled, kept = env.step(actions), twin.step(actions)
    snapshot = copy.deepcopy(kept)
    assert len({id(info) for info in spoiled[4].values()}) == len(actions)
    for info in [*first_infos.values(), *spoiled[4].values()]:
        assert list(info) == list(world.records)
        assert {type(value) for value in info.values()} == {float}
    for observation in [*spoiled[0].values(), env.state()]:
        observation[:] = -7
    for returned in spoiled:
        returned["__all__"] = True
    assert trace(env) == trace(twin)
    np.testing.assert_equal(kept, snapshot)


@every_world
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_continues_identically(world, clone):
    env = to_pettingzoo(world, render_mode="human")
    env.reset(seed=3)
    trace(env, 7)
    twin = clone(env)
    assert [trace(twin), episode(twin)] == [trace(env), episode(env)]
    env.close()
    twin.close()


@every_world
def test_the_aec_form_hides_the_round_and_gives_the_parallel_returns(world):
    parallel, aec, rng = to_pettingzoo(world), to_pettingzoo(world, "aec"), np.random.default_rng(2)
    observations, _ = parallel.reset(seed=5)
    aec.reset(seed=5)
    rewards = dict.fromkeys(parallel.agents, 0)
    while parallel.agents:
        actions, state = random_actions(parallel, rng), parallel.state()
        for agent in aec.agent_iter(len(actions)):
            observation, reward, *_ = aec.last()
            assert np.array_equal(observation, observations[agent])
            assert np.array_equal(aec.state(), state)
            assert reward == rewards[agent]
            aec.step(actions[agent])
        observations, rewards, *_ = parallel.step(actions)
    for agent in aec.agent_iter():
        assert aec.last()[1:4] == (rewards.pop(agent), False, True)
        aec.step(None)
    assert not rewards
    with refuses("reset"):
        aec.step(0)


@every_world
@pytest.mark.parametrize("kind", [bool, np.bool_, np.int8, np.int64, np.float32, np.array])
def test_actions_may_be_of_any_usual_type(world, kind):
    env, twin = to_pettingzoo(world), to_pettingzoo(world)
    env.reset(seed=0)
    twin.reset(seed=0)
    actions = {agent: i % 2 for i, agent in enumerate(env.agents)}
    converted = {agent: kind(action) for agent, action in reversed(actions.items())}
    np.testing.assert_equal(env.step(converted), twin.step(actions))


@every_world
def test_a_bad_step_names_its_cause_and_changes_nothing(world):
    env, aec = to_pettingzoo(world), to_pettingzoo(world, "aec")
    if len(env.possible_agents) == 1:
        pytest.skip("it spoils the first and the last of several agents")
    good, (first, *_, last) = dict.fromkeys(env.possible_agents, 1), env.possible_agents
    for early in (lambda: env.step(good), env.state, lambda: aec.step(1), aec.last):
        with refuses("reset"):
            early()
    env.reset(seed=0)
    aec.reset(seed=0)
    for bad in (
        env.action_space(first).n.item(),
        -1,
        256,
        0.5,
        np.nan,
        None,
        "1",
        np.array([0, 1]),
    ):
        with refuses(last, repr(bad)):
            env.step(good | {last: bad})
        with refuses(first, repr(bad)):
            aec.step(bad)
    with refuses("stranger"):
        env.step(good | {"stranger": 1})
    with refuses("No action", last):
        env.step({agent: 1 for agent in good if agent != last})
    with refuses("dict"):
        env.step(list(good.values()))
    parameter = list(world.announced.parameters)[1]
    with refuses(parameter, "fixed"):
        setattr(env, parameter, 3)
    with refuses(parameter, "fixed"):
        env.reset(options={parameter: 3})
    with refuses("seed"):
        env.reset(seed=-1)
    assert aec.agent_selection == first
    assert trace(env) == episode(to_pettingzoo(world), seed=0)
    with refuses("ended", "reset"):
        env.step(good)


def test_rendering_shows_the_bar_and_its_history(capsys):
    frames = {}
    for mode in ("ansi", "rgb_array", "human"):
        env = to_pettingzoo(BAR, render_mode=mode)
        env.reset(seed=0)
        blank = env.render()
        for attendance in (0, 20, 5):
            env.step({agent: i < attendance for i, agent in enumerate(env.agents)})
        frames[mode] = blank, env.render("ignored")
        env.close()
    lines = frames["ansi"][1].splitlines()
    assert lines[2].split() == ["Bar", "#" * 15 + "." * 45, "5"]
    assert lines[3].split() == ["attendance", "▁█▃", "5"]
    assert not np.array_equal(*frames["rgb_array"])
    assert frames["ansi"][1] in capsys.readouterr().out  # there is no display


def test_a_driver_in_a_list_of_worlds_knows_the_rules_of_the_one_in_play():
    bars = [BAR.replace(n_agents=10, capacity=c, max_cycles=5) for c in (2, 8)]
    env, timetable = to_pettingzoo(bars), Timetable()
    early = Driver(timetable, env, seed=1)
    observations, _ = env.reset(seed=1)
    assert sum(Driver(timetable, env, seed=1).act(observations).values()) == 8
    with refuses("after reset"):
        early.act(observations)


def test_a_list_of_worlds_is_drawn_as_the_one_in_play():
    among = coadapt.with_background(BAR.replace(n_agents=50), Timetable(), focal=20)
    frames = []
    for world in ([BAR, among], among):
        env = to_pettingzoo(world, render_mode="rgb_array")
        env.reset(seed=1)
        env.step(dict.fromkeys(env.agents, 1))
        frames.append(env.render())
    assert np.array_equal(*frames)
