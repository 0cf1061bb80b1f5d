"""What the bar's agents make of a signal, and of their neighbours."""

import numpy as np
import pytest
from support import BAR, refuses, seated

import coadapt
from coadapt.baselines.el_farol import metrics
from coadapt.core.observation import Observation
from coadapt.core.simulation import play
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.policies import (
    Bell,
    CoinFlip,
    EvolutionaryProgramme,
    Fixed,
    GeneticAR,
    Hybrid,
    MinorityStrategies,
    OnlineForecaster,
    PredictorPool,
    Rota,
    SignalPlans,
    TabularQ,
)

SIGNALLED, RING = ElFarol(signal=10), BAR.replace(information="neighbours")


def played(world, policy):
    return coadapt.simulate(world, policy, range(10), per_agent=True)


def test_signal_plans_are_efficient_fair_and_give_a_bully_nothing():
    runs = played(SIGNALLED, SignalPlans())
    assert metrics.societal_benefit(runs, SIGNALLED).mean() >= 55
    assert metrics.fairness(runs, SIGNALLED).mean() >= 0.9

    def gain_of_always_going(policy):
        bully = played(coadapt.with_background(SIGNALLED, policy, focal=1), Fixed(action=1))
        return bully["reward"].sum("round").mean() - runs["mean_return"].mean()

    assert gain_of_always_going(SignalPlans()) < 0
    assert gain_of_always_going(SignalPlans(insist=False)) > 150


@pytest.mark.parametrize("n_values", [1, 4, 10])
def test_independent_plans_are_as_fair_as_theory_says(n_values):
    world = ElFarol(signal=n_values)
    fairness = metrics.fairness(played(world, SignalPlans(insist=False)), world).mean()
    assert fairness == pytest.approx(1 / (1 + 2 / (3 * n_values)), abs=0.02)


def test_a_patron_who_insists_swaps_nights_but_keeps_their_number():
    world = coadapt.with_background(BAR.replace(signal=5, max_cycles=99), Fixed(action=1), 1)
    episode, team, patrons = seated(world, SignalPlans())
    first = patrons.tables["plan"].copy()
    for _ in play(episode, team, 99):
        assert (patrons.tables["plan"].sum(1) == 3).all()
    assert (patrons.tables["plan"] != first).any()


@pytest.mark.parametrize("capacity", [37, 75])
def test_settled_plans_are_not_frozen(capacity):
    settled = coadapt.train(SIGNALLED, SignalPlans(), steps=50_000).policy
    assert (played(SIGNALLED, settled)["attendance"] == 60).all()
    changed = SIGNALLED.replace(capacity=capacity)
    assert metrics.efficiency(played(changed, settled), changed).mean() > 0.95


def test_tabular_states_tell_the_signals_values_apart():
    world = BAR.replace(signal=3)
    for encoder, per_value in ((None, 8), ({"signal": 3}, 1)):
        episode, team, learner = seated(world, TabularQ(encoder=encoder, initial_value=9))
        ((_, step),) = play(episode, team, 1)
        assert learner.tables["q"].shape[1] == 3 * per_value
        assert set((learner.tables["q"] != 9).nonzero()[1] % 3) == {step.records[0, -1]}
    with refuses("signal", "one-hot field of length 4"):
        coadapt.simulate(world, TabularQ(encoder={"signal": 4}))


@pytest.mark.parametrize(
    "policy",
    [
        GeneticAR(generations=2),
        EvolutionaryProgramme(generations=2),
        PredictorPool(),
        OnlineForecaster(),
        Bell(updates="everyone"),
    ],
    ids=repr,
)
def test_a_patron_takes_its_neighbours_share_for_the_attendance(policy):
    """Shown the public attendance as every neighbourhood's, it plays as in the public bar."""
    episode, team, _ = seated(BAR, policy)
    twin = policy.replace()
    twin.reset(RING.seats, Streams([0]).for_policy(0))

    def as_local(seen):
        own = np.dstack([seen.flat(), np.full(seen.shape, 0.2)])
        return Observation(RING.seats.game.layout, seen.shared[:, :0], own)

    before = as_local(episode.observation)
    for actions, (seen, rewards, _) in play(episode, team, 25):
        assert (twin.act(before) == actions).all()
        twin.update(before, actions, rewards, before := as_local(seen))


@pytest.mark.parametrize(
    ("policy", "world", "words"),
    [
        (Rota(), RING, "only its neighbours"),
        (Hybrid(), coadapt.with_background(RING, CoinFlip(), focal=2), "only neighbours"),
        (MinorityStrategies(), RING, "every week's outcome"),
        (SignalPlans(), RING.replace(signal=2), "every week's attendance"),
        (SignalPlans(), BAR, "needs a signal"),
    ],
)
def test_a_rule_that_needs_the_exact_attendance_says_so(policy, world, words):
    with refuses(type(policy).__name__, words):
        coadapt.simulate(world, policy)
