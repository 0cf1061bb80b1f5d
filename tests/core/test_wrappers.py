"""A user's wrapper holds wherever its world goes."""

import dataclasses

import numpy as np
import pytest
import xarray as xr
from support import BAR, ECONOMY, every_world, refuses

import coadapt
from coadapt import Choice, Integers, simulate, with_background, with_draws
from coadapt.policies import UCB, CoinFlip, Fixed, TabularQ


class Tolled(coadapt.WorldWrapper):
    toll: float = 0.25

    def start(self, streams):
        return PayAtTheDoor(self, self.world.start(streams))


class PayAtTheDoor(coadapt.EpisodeWrapper):
    def advance(self, actions):
        step = super().advance(actions)
        return step._replace(rewards=step.rewards - self.wrapper.toll * actions)


class Forwarding(coadapt.WorldWrapper):
    def start(self, streams):
        return coadapt.EpisodeWrapper(self, self.world.start(streams))


ROOMY = BAR.replace(capacity=20)


@every_world
def test_a_wrapper_that_overrides_nothing_changes_no_run(world):
    plain, wrapped = (
        simulate(w, UCB(), range(2), per_agent=True) for w in (world, Forwarding(world))
    )
    xr.testing.assert_allclose(plain, wrapped, rtol=1e-12)


@pytest.mark.parametrize(
    ("world", "background_earns"),
    [
        (with_background(Tolled(ROOMY), Fixed(), 5), 0.75),
        (Tolled(with_background(ROOMY, Fixed(), 5)), 1),
        (with_draws(Tolled(with_background(ROOMY, Fixed(), 5)), capacity=Integers(20, 30)), 1),
        (with_draws(with_background(Tolled(ROOMY), Fixed(), 5), capacity=Integers(20, 30)), 0.75),
    ],
)
def test_changed_rewards_show_in_every_result(world, background_earns):
    runs = simulate(world, Fixed(), range(2), per_agent=True)
    for name in ("mean_reward", "focal_reward", "reward"):
        assert (runs[name] == 0.75).all()
    assert (runs["background_reward"] == background_earns).all()
    assert (runs["payoff"].sel(participant="patron_19") == background_earns).all()


def test_a_wrappers_own_parameter_is_checked_and_can_be_drawn():
    with refuses("Did you mean 'toll'"):
        Tolled(ROOMY, tol=1)
    with refuses("Expected a world"):
        Tolled()
    runs = simulate(with_draws(Tolled(ROOMY), toll=Choice(0.5, 2)), Fixed(), range(8))
    assert (runs["mean_reward"] == 1 - runs["drawn_toll"]).all()
    assert set(runs["drawn_toll"].values.flat) == {0.5, 2}


def test_backgrounds_or_draws_on_both_sides_of_a_wrapper_are_refused():
    with refuses("one side"):
        with_background(Tolled(with_background(BAR, UCB(), 5)), UCB(), 5)
    with refuses("one side"):
        with_draws(Tolled(with_draws(BAR, capacity=Integers(1, 5))), home_payoff=Choice(0, 1))


def test_changed_observations_reach_the_policy_from_the_first_round():
    class Blind(coadapt.EpisodeWrapper):
        def observe(self, seen):
            return coadapt.Observation(seen.layout, 0 * seen.shared, seen.own)

    class Dark(coadapt.WorldWrapper):
        def start(self, streams):
            return Blind(self, self.world.start(streams))

    class Looks(coadapt.Policy):
        def act(self, observation):
            return np.full(observation.shape, observation["attendance"].any())

    assert (simulate(BAR, Looks())["attendance"] == 20).all()
    assert (simulate(Dark(BAR), Looks())["attendance"] == 0).all()


def test_learners_and_deviators_meet_the_wrapped_rewards():
    dear = Tolled(ROOMY, toll=2)
    trained = coadapt.train(dear, TabularQ(), steps=20_000).policy
    assert simulate(dear, trained)["attendance"].mean() < 3
    found = coadapt.exploitability(dear, Fixed(), runs=8, best_response=False)
    assert found.gain.value == pytest.approx(25)


def test_a_wrapper_with_a_default_world_can_be_swept(tmp_path):
    class TolledBar(Tolled):
        world: coadapt.World = ROOMY

    study = {
        "seeds": 1,
        "world": {"name": TolledBar, "toll": [0.5, 1], "uncrowded_payoff": 2},
        "policy": {"name": "Fixed"},
    }
    assert coadapt.sweep(study, tmp_path, jobs=1).summary()["mean_reward"].tolist() == [1.5, 1]


def test_a_drawn_economy_shows_money_in_the_announced_unit():
    hidden = with_draws(ECONOMY, consultants=Choice(2, 3), wage=Choice(2, 3)).of_seed(0)
    assert hidden.consultants * hidden.wage != hidden.money_unit == ECONOMY.money_unit
    assert simulate(hidden, CoinFlip())["welfare"].notnull().all()


def test_a_bar_without_its_attendances_is_evaluated_by_what_took_effect():
    class Closed(coadapt.WorldWrapper):
        @property
        def seats(self):
            game = self.world.seats.game
            return dataclasses.replace(game, layout=coadapt.Layout([], game.layout.own)).all_seats()

        def start(self, streams):
            return AllStay(self, self.world.start(streams))

    class AllStay(coadapt.EpisodeWrapper):
        def observe(self, seen):
            return coadapt.Observation(self.wrapper.seats.game.layout, seen.shared[:, :0], seen.own)

        def advance(self, actions):
            return super().advance(0 * actions)

    result = coadapt.evaluate(Fixed(), {"closed": Closed(BAR)}, runs=8)
    assert result.estimate("closed", "Fixed()", "fairness").value == 0
