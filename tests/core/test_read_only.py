"""Nothing that a policy or a wrapper is handed can change a world, a scenario or a later result."""

import contextlib
import operator

import pytest
import xarray as xr
from support import BAR

import coadapt
from coadapt.baselines.scenarios import SCENARIOS
from coadapt.policies import CoinFlip, Fixed, TabularQ

ATTEMPTS = {
    "rules": lambda seats, streams, seen: operator.setitem(seats.game.rules, "capacity", 1),
    "rules.update": lambda seats, streams, seen: seats.game.rules.update(capacity=1),
    "rules.pop": lambda seats, streams, seen: seats.game.rules.pop("capacity"),
    "roles": lambda seats, streams, seen: operator.setitem(seats.game.roles, "patron", 3),
    "numbers": lambda seats, streams, seen: (
        seats.game.all_seats().numbers.fill(0) or seats.numbers.fill(0)
    ),
    "seat roles": lambda seats, streams, seen: seats.roles.fill(1),
    "names": lambda seats, streams, seen: seats.names.reverse(),
    "role names": lambda seats, streams, seen: seats.role_names.clear(),
    "layout": lambda seats, streams, seen: setattr(seats.game.layout, "n_shared", 3),
    "observation": lambda seats, streams, seen: setattr(seen, "own", seen.own[:, :, :1]),
    "its layout": lambda seats, streams, seen: setattr(seen.layout, "n_own", 5),
}


@pytest.mark.parametrize("attempt", ATTEMPTS.values(), ids=ATTEMPTS)
def test_a_policy_cannot_change_a_later_result(attempt):
    class Meddler(Fixed):
        def reset(self, seats, streams):
            self._handed = seats, streams

        def act(self, observation):
            with contextlib.suppress(ValueError, AttributeError):
                attempt(*self._handed, observation)
            return super().act(observation)

    world = BAR.replace()
    meddled = coadapt.simulate(world, Meddler(), per_agent=True)
    xr.testing.assert_equal(meddled, coadapt.simulate(BAR, Fixed(), per_agent=True))
    later, expected = (coadapt.simulate(w, CoinFlip(), per_agent=True) for w in (world, BAR))
    xr.testing.assert_identical(later, expected)


def test_a_world_keeps_its_own_copy_of_a_background():
    class Mood(coadapt.Policy):
        _goes = True

        def act(self, observation):
            return observation["last_action"] * 0 + self._goes

    policy = Mood()
    world = coadapt.with_background(BAR, policy, 5)
    policy._goes = False
    assert coadapt.simulate(world, Fixed(action=0))["attendance"].mean() == 5


def test_scenarios_worlds_and_encoders_cannot_be_assigned():
    mixed = SCENARIOS["el_farol/half_and_half"].world
    for change in (
        lambda: setattr(mixed, "max_cycles", 3),
        lambda: setattr(mixed, "capacity", 3),
        lambda: delattr(mixed.base, "capacity"),
        lambda: operator.setitem(SCENARIOS, "el_farol/small", None),
        lambda: TabularQ(encoder={"attendance": [0.5]}).encoder.clear(),
    ):
        with pytest.raises((AttributeError, TypeError, coadapt.UsageError)):
            change()


def test_environments_share_no_metadata():
    coadapt.to_pettingzoo(BAR).metadata["render_modes"].clear()
    assert "ansi" in coadapt.to_gymnasium_vector(BAR).metadata["render_modes"]
