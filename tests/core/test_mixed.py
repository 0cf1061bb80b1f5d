import numpy as np
import pytest
from support import BAR, ECONOMY, refuses

import coadapt
from coadapt import simulate, with_background
from coadapt.core.streams import Streams
from coadapt.policies import CoinFlip, Fixed, ProcessOriented, StatelessQ


def test_focal_and_background_returns_are_recorded_apart():
    bar = with_background(with_background(BAR, Fixed(action=0), 10), Fixed(action=1), 8)
    runs = simulate(bar, Fixed(action=1))
    assert bar.seats.names == ["patron_0", "patron_1"]
    assert (runs["attendance"] == 10).all()
    assert runs["focal_return"].item() == 25
    assert runs["background_return"].item() == pytest.approx(25 * 8 / 18)


def test_a_background_learns_and_draws_as_it_would_as_a_player():
    players = {"manufacturer": ProcessOriented(), "firm": StatelessQ()}
    whole = simulate(ECONOMY, players, range(3), per_agent=True)
    part = simulate(
        with_background(ECONOMY, StatelessQ(), role="firm"), ProcessOriented(), range(3)
    )
    for name in ECONOMY.records:
        assert (whole[name] == part[name]).all()
    firms = whole["reward"].where(whole["role"] == "firm").mean("agent")
    assert part["background_reward"].values == pytest.approx(firms.values)


def test_changing_the_focal_policy_leaves_the_background_its_draws():
    bar = with_background(BAR, CoinFlip(), 19)
    home, out = (simulate(bar, Fixed(action=a))["attendance"] for a in (0, 1))
    assert ((out - home) == 1).all()
    assert home.std() > 0


def test_any_seats_can_be_taken():
    bar = with_background(BAR.replace(n_agents=4), Fixed(), agents=["patron_2", "patron_0"])
    env = coadapt.to_pettingzoo(bar)
    env.reset(seed=0)
    assert env.step({"patron_1": 0, "patron_3": 1})[1] == {"patron_1": 0, "patron_3": 1}
    assert np.array_equal(env.state()[-4:], [1, 0, 1, 1])


@pytest.mark.parametrize(
    ("world", "keywords", "words"),
    [
        (BAR, {"n": 20}, ["every seat"]),
        (BAR, {"n": 21}, ["21", "20"]),
        (BAR, {"n": -1}, ["n"]),
        (BAR, {"n": 2.5}, ["n"]),
        (BAR, {"agents": ["patron_20"]}, ["patron_20"]),
        (BAR, {"agents": "patron_1"}, ["list"]),
        (BAR, {"agents": ["patron_1"], "n": 1}, ["either"]),
        (ECONOMY, {"n": 1}, ["role"]),
        (ECONOMY, {"role": "frim"}, ["'firm'"]),
    ],
)
def test_a_bad_seating_is_explained(world, keywords, words):
    with refuses(*words):
        with_background(world, CoinFlip(), **keywords)


def test_a_bare_episode_differs_only_in_the_records_that_wrappers_add():
    drawn = coadapt.with_draws(BAR, capacity=coadapt.Integers(2, 7))
    world = coadapt.with_background(drawn, StatelessQ(), focal=3)
    full, bare = world.start(Streams(range(4))), world.start(Streams(range(4)))._bare()
    for actions in np.random.default_rng(0).integers(2, size=(20, 4, 3)):
        expected, step = full.step(actions), bare.step(actions)
        assert np.array_equal(step.records, expected.records[:, : len(BAR.records)])
        assert np.array_equal(step.rewards, expected.rewards)
        assert np.array_equal(step.observation.flat(), expected.observation.flat())
        assert np.array_equal(bare.everyone(), full.everyone())
