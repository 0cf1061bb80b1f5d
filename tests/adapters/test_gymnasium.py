from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from support import BAR, every_id, every_world, refuses

import coadapt
from coadapt.policies import Fixed, StatelessQ


@every_id
def test_the_one_seat_view_passes_check_env(env_id):
    check_env(gymnasium.make(env_id, max_cycles=20, render_mode="rgb_array").unwrapped)


def test_the_registered_view_takes_a_role_and_a_background():
    env = gymnasium.make("coadapt/technology_uptake-v0", role="firm", background=StatelessQ())
    assert env.unwrapped.world.seats.names == ["firm_0"]
    assert "259 × StatelessQ()" in repr(env.unwrapped.world)


def test_one_seat_earns_what_simulate_gives_it():
    bar = coadapt.with_background(BAR, StatelessQ(), 19)
    env = coadapt.to_gymnasium(bar)
    env.reset(seed=9)
    with refuses("patron_0", "2"):
        env.step(2)
    steps = [env.step(1) for _ in range(25)]
    expected = coadapt.simulate(bar, Fixed(), [9]).sel(seed=9)
    assert [step[1] for step in steps] == expected["focal_reward"].values.tolist()
    assert [step[4]["attendance"] for step in steps] == expected["attendance"].values.tolist()
    assert [step[3] for step in steps] == [False] * 24 + [True]


def test_many_seats_are_refused():
    with refuses("with_background"):
        coadapt.to_gymnasium(BAR)


@every_world
def test_the_vector_view_works_under_episode_statistics(world):
    envs = RecordEpisodeStatistics(coadapt.to_gymnasium_vector(world, 3))
    assert envs.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.NEXT_STEP
    observations, _ = envs.reset(seed=10)
    assert envs.single_observation_space.contains(observations[0])
    returns = []
    for _ in range(2 * 25 + 1):
        observations, _, _, truncated, infos = envs.step(np.ones(envs.num_envs, int))
        assert envs.observation_space.contains(observations)
        if truncated.all():
            assert set(infos["episode"]["l"]) == {25}
            returns.append(infos["episode"]["r"])
    expected = coadapt.simulate(world, Fixed(), [10, 11, 12], per_agent=True)["reward"].sum("round")
    assert len(returns) == 2
    assert returns[0] == pytest.approx(expected.values.ravel())


@every_id
def test_make_vec_gives_the_batched_view(env_id):
    envs = gymnasium.make_vec(env_id, 4)
    envs.reset(seed=0)
    assert envs.unwrapped.session.n_worlds == 4
    assert envs.step(envs.action_space.sample())[1].shape == (4,)
    with refuses("shape"):
        envs.step([1])


def length(env):
    env.reset(seed=0)
    return next(t for t in range(1, 10_000) if np.all(env.step(env.action_space.sample())[3]))


def test_max_episode_steps_is_the_length_of_an_episode():
    make = partial(gymnasium.make, "coadapt/el_farol-v0", n_agents=3, background=Fixed())
    assert [length(make(max_episode_steps=n)) for n in (4, 600, None, -1)] == [4, 600, 500, 500]
    assert length(gymnasium.make(make(max_episode_steps=600).spec)) == 600
    assert length(gymnasium.make_vec("coadapt/bar_nights-v0", 2, max_episode_steps=4)) == 4
    with pytest.raises(coadapt.UsageError, match="max_cycles"):
        make(max_episode_steps=600, max_cycles=50)


@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.wrappers.RecordEpisodeStatistics])
def test_a_setting_is_applied_or_refused(wrap):
    env = wrap(gymnasium.make("coadapt/el_farol-v0", background=Fixed()))
    with refuses("capacity", "fixed"):
        env.set_wrapper_attr("capacity", 1)
    env.set_wrapper_attr("max_cycles", 3)
    env.unwrapped.render_mode = "ansi"
    assert length(env) == 3
    assert env.render().startswith("El Farol, round 3")


SMALL = {
    "id": "coadapt/el_farol-v0",
    "n_agents": 5,
    "background": "coin-flip",
    "max_episode_steps": 3,
}


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_the_native_vector_view_does_what_gymnasiums_own_does(mode):
    native = gymnasium.make_vec(num_envs=2, autoreset_mode=mode, **SMALL)
    options = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}}
    theirs = gymnasium.make_vec(num_envs=2, **options, **SMALL)
    np.testing.assert_equal(native.reset(seed=[1, 7])[0], theirs.reset(seed=[1, 7])[0])
    for _ in range(8):
        outcome = native.step(np.array([[1], [0]]))
        *expected, infos = theirs.step([1, 0])
        np.testing.assert_equal(outcome[:4], expected)
        if "final_obs" in infos:
            np.testing.assert_equal(list(outcome[4].pop("final_obs")), list(infos["final_obs"]))
            np.testing.assert_equal(outcome[4]["final_info"], infos["final_info"])
        if mode.name == "DISABLED" and outcome[3].all():
            for envs in (native, theirs):
                envs.reset(options={"reset_mask": outcome[3]})
    assert native.state().shape == (2, native.world.state_layout.size)
    with refuses("each of the 2 worlds"):
        native.reset(seed=[1])
    native.close()
    assert native.closed


def test_frames_are_collected_and_recorded(tmp_path):
    env = gymnasium.make(render_mode="rgb_array_list", **SMALL)
    envs = gymnasium.make_vec(num_envs=2, render_mode="rgb_array_list", **SMALL)
    for one, action in [(env, np.array([1])), (envs, [1, 0])]:
        one.reset(seed=0)
        one.step(action)
    assert list(map(len, [env.render(), *envs.render()])) == [2, 2, 2]
    pair = coadapt.with_background(BAR.replace(max_cycles=2), Fixed(), focal=2)
    seats = coadapt.to_gymnasium_vector(pair, 2, render_mode="rgb_array")
    recorder = gymnasium.wrappers.vector.RecordVideo(seats, str(tmp_path / "videos"))
    recorder.reset(seed=0)
    recorder.step(np.ones(4, int))
    recorder.close()
    assert list(tmp_path.glob("videos/*.mp4"))


def test_a_spec_with_a_named_background_survives_json():
    env = gymnasium.make(**SMALL)
    again = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    np.testing.assert_equal(env.reset(seed=3), again.reset(seed=3))
    np.testing.assert_equal(env.unwrapped.state(), again.unwrapped.state())
    assert "4 × CoinFlip()" in repr(again.unwrapped.world)


def test_a_list_of_worlds_takes_turns_by_seed_and_by_episode():
    bars = [coadapt.with_background(BAR.replace(n_agents=n), Fixed(), focal=2) for n in (3, 5, 8)]
    envs = coadapt.to_gymnasium_vector(bars, 2, render_mode="ansi")
    envs.reset(seed=0)
    for expected in ([3, 5], [5, 8], [8, 3]):
        assert envs.step(np.ones(4, int))[4]["attendance"][::2].tolist() == expected
        assert envs.state().shape == (2, bars[2].state_layout.size)
        assert envs.render()
        envs.reset()
    with refuses("open seats"):
        coadapt.to_gymnasium_vector([BAR, bars[0]])
