"""What the bar adds to a network's memory, by hand."""

import numpy as np
import pytest

import coadapt
from coadapt.core.cues import Recalled
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol, cues

BAR = ElFarol(n_agents=10, capacity=4, history=3)


def after(weeks, compute):
    """The cues of one patron, whose number puts it at 0.3, once it has seen these attendances."""
    rules = {name: np.array([[rule]]) for name, rule in BAR.seats.game.rules.items()}
    notes, history = {}, [weeks[0]] * 3
    for attendance in weeks:
        history = [attendance, *history[:2]]
        seen = BAR.seats.game.layout.observe(
            1, 1, attendance=[np.divide(history, 10)], last_action=0, last_reward=0
        )
        as_last_week = {"attendance": np.full((1, 1, 1), attendance / 10)}
        found = compute(Recalled(seen, np.array([[-0.4]]), notes, rules, {}, as_last_week, {}))
    squashed = np.ravel(found)
    return squashed / (1 - np.abs(squashed))


def test_a_fall_that_lasts_two_weeks_has_one_peak():
    calm, *distances = after([4, 5, 7, 3, 2, 2, 4], cues._ebb_and_flow)
    assert calm == pytest.approx(2 / 8)
    assert np.divide(distances, 20) == pytest.approx([0.2, -0.1, -0.4, -0.3], abs=1e-5)


def test_where_attendance_alternates_two_forecasts_earn_a_good_record_and_the_naive_a_bad_one():
    forecasts, records, advice = after([2, 7] * 40, cues._forecasts_and_records).reshape(3, 3)
    assert np.sign(forecasts).tolist() == [1, -1, -1]
    assert records / 4 == pytest.approx([-1, 1, 1], abs=0.2)
    assert (advice < 0).all(), "by their records, all three foretell room"


@pytest.mark.parametrize("changes", [{"history": 1}, {"capacity": 99}, {"capacity": 0}])
def test_a_bar_at_its_limits_has_cues_in_range(changes):
    bar = BAR.replace(max_cycles=30, **changes)
    result = coadapt.train(bar, settings={"memory": True}, steps=600, n_worlds=2)
    assert np.isfinite(result.policy.state_dict()["actors"]).all()


@pytest.mark.parametrize("shift", [0, 1, -5])
def test_a_crowded_night_bounds_the_capacity_whatever_is_added_to_the_payoffs(shift):
    bar = BAR.replace(**{name: payoff + shift for name, payoff in BAR.payoffs.items()})
    seen = bar.start(Streams([0])).step(np.array([[1] * 7 + [0] * 3])).observation
    rules = {name: np.array([[rule]]) for name, rule in bar.seats.game.rules.items()}
    low, above_high, *_ = cues._room_at_the_bar(Recalled(seen, None, {}, rules, {}, {}, {}))
    assert not low.any()
    assert above_high[0] == pytest.approx([0.3] * 7 + [0] * 3)
