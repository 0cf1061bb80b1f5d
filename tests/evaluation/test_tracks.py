"""Tracks: policies that read other seats are found, and no others are blamed."""

import random

import numpy as np
import pytest

import coadapt
from coadapt import PerAgent, Policy
from coadapt.envs import BarNights, ElFarol, TechnologyUptake
from coadapt.evaluation.candidates import reason_to_skip
from coadapt.evaluation.tracks import track_of
from coadapt.policies import CoinFlip, Fixed
from coadapt.policies.catalogue import POLICIES

GLOBAL = np.random.random
BAR = ElFarol(n_agents=20, capacity=12, max_cycles=60)
WORLDS = {
    "bar": BAR.replace(signal=5),
    "private bar": BAR.replace(information="own_experience"),
    "nights": BarNights(n_agents=12, n_nights=3, max_cycles=40),
    "economy": TechnologyUptake(n_manufacturers=12, n_firms=4, max_cycles=40),
    "planner": coadapt.with_planner(BAR, coadapt.policies.UCB(), levers={"toll": [0, 1]}, every=5),
}


@pytest.mark.parametrize("name", POLICIES)
def test_built_in_policies_are_decentralised(name):
    policy = POLICIES[name]()
    tracks = {k: track_of(policy, w) for k, w in WORLDS.items() if not reason_to_skip(policy, w)}
    assert set(tracks.values()) == {"decentralised"}, tracks


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("IPPO", {}), ("MAPPO", {}), ("PQN", {}), ("IPPO", {"recurrent": True})],
)
def test_trained_networks_are_decentralised(algorithm, settings):
    pytest.importorskip("torch")
    policy = coadapt.train(BAR, algorithm, steps=2400, n_worlds=2, settings=settings).policy
    assert track_of(policy, BAR) == "decentralised"
    assert track_of(policy.replace(sample=False), BAR) == "decentralised"


class Queue(Policy):
    """The first k seats go, and k falls when any of them was crowded."""

    def reset(self, seats, streams):
        self._n = len(seats)
        self._k = np.full(len(streams), max(1.0, self._n * 0.3))
        self._t, self._step = np.zeros(len(streams)), np.ones(len(streams))

    def act(self, observation):
        return np.arange(self._n)[None] < np.maximum(np.round(self._k), 1)[:, None]

    def update(self, observation, actions, rewards, next_observation):
        bad = rewards.min(1) < 0
        self._t = np.where(bad, 0, self._t + 1)
        self._step = np.where(bad, self._step * 2.5, 1)
        down, up = np.minimum(self._step * 1.5, self._k * 0.6), np.clip(self._t - 6, 0, 8)
        self._k = np.clip(np.where(bad, self._k - down, self._k + up), 1, self._n)


def rule(decide):
    """A policy that acts by `decide(self)`, from what it keeps of the last round."""

    class Rule(Policy):
        def reset(self, seats, streams):
            self.streams, self.t, self.seat = streams, 0, np.arange(len(seats))
            self.a = self.r = np.zeros((len(streams), len(seats)))
            self.own_rng = np.random.default_rng(streams.generators[0].integers(2**63))

        def act(self, observation):
            self.o, self.u = observation, self.streams.uniform(len(self.seat))
            return np.broadcast_to(decide(self), observation.shape).astype(int)

        def update(self, observation, actions, rewards, next_observation):
            self.a, self.r, self.t = actions, rewards, self.t + 1

    return Rule()


def redrawn(p, draw):
    """Only the seats that did not gain draw, so each shifts the draws of the next."""
    goes = np.ones(p.r.shape, bool)
    goes[p.r <= 0] = draw(int((p.r <= 0).sum())) < 0.5
    return goes


def pooled(values):
    return values.mean(1, keepdims=True)


def tied(p):
    """Seven go, and the rest have a tie, which an error that depends on the other rows breaks."""
    logit = p.o["attendance"][..., 0] - np.float32(0.35) + 1e-9 * (pooled(p.a) - 0.35)
    return (p.seat < 7) | ((logit > 0) & (logit < 0.01))


CENTRALISED = {
    "a leader's reward": lambda p: p.r[:, :1] >= 0,
    "the last seat's field": lambda p: p.o["last_action"][:, -1:] < 0.5,
    "a neighbour's action": lambda p: np.roll(p.a, 1, 1) == 0,
    "a mean of rewards": lambda p: p.u < 0.6 + 0.3 * pooled(p.r),
    "a weak mean": lambda p: p.u < 0.6 + 0.03 * pooled(p.r),
    "a count, in a record where nobody goes": lambda p: pooled(p.a) > 0.4,
    "a loss that the record lacks": lambda p: p.r.min(1, keepdims=True) < 0,
    "a late leak": lambda p: np.where(p.t < 55, p.u < 0.5, pooled(p.r) > 0),
    "with global draws": lambda p: GLOBAL(p.u.shape) < 0.5 + 0.4 * pooled(p.r),
    "with shifting draws": lambda p: redrawn(p, GLOBAL) & (p.r.min() >= 0),
    "with unseeded draws": lambda p: (
        np.random.default_rng().random(p.u.shape) < 0.9 * (p.r.min() < 0)
    ),
    "across replicates too": lambda p: p.r.mean() >= 0,
}
DECENTRALISED = {
    "its own reward": lambda p: p.u < 0.6 + 0.3 * p.r,
    "global draws": lambda p: GLOBAL(p.u.shape) < 0.6 + 0.3 * p.r,
    "shifting global draws": lambda p: redrawn(p, GLOBAL),
    "shifting draws of a generator": lambda p: redrawn(p, p.own_rng.random),
    "shifting draws of its streams": lambda p: redrawn(p, p.streams.generators[0].random),
    "unseeded draws": lambda p: np.random.default_rng().random(p.u.shape) < 0.6 + 0.3 * p.r,
    "one table for all replicates": lambda p: p.u < 0.6 + 0.3 * p.r.mean(0),
    "rounding": tied,
}


@pytest.mark.parametrize("name", CENTRALISED)
def test_reading_other_seats_is_centralised(name):
    assert track_of(rule(CENTRALISED[name]), BAR) == "centralised"


@pytest.mark.parametrize("name", DECENTRALISED)
def test_chance_batches_and_rounding_are_not_centralised(name):
    assert track_of(rule(DECENTRALISED[name]), BAR) == "decentralised"


def test_any_one_seat_that_reads_any_other_is_found():
    world = ElFarol(n_agents=6, capacity=3, max_cycles=20)
    for i, j in np.argwhere(~np.eye(6, dtype=bool)):
        policy = rule(lambda p, i=i, j=j: (p.seat == i) & (p.a[:, j : j + 1] == 0))
        assert track_of(policy, world) == "centralised", (i, j)


def test_the_queue_is_centralised_unless_it_has_one_seat():
    for world in (BAR, ElFarol(), coadapt.with_background(BAR, CoinFlip(), focal=5)):
        assert track_of(Queue(), world) == "centralised"
    assert track_of(Queue(), coadapt.with_background(BAR, CoinFlip(), focal=1)) == "decentralised"


def test_a_line_up_is_centralised_if_a_member_is():
    world, leader = WORLDS["economy"], rule(CENTRALISED["a leader's reward"])
    assert track_of({"manufacturer": Fixed(), "firm": leader}, world) == "centralised"
    assert track_of({"manufacturer": Fixed(), "firm_2": leader, "firm": Fixed()}, world) == (
        "decentralised"
    )


def test_the_roles_of_other_seats_are_common_knowledge():
    policy = rule(lambda p: p.seat < p.o["is_firm"].sum(1, keepdims=True))
    assert track_of(policy, WORLDS["economy"]) == "decentralised"


BOARD = {}


class Loner:
    def reset(self, seat, rng):
        self.name, self.reward = seat.name, 0
        BOARD.clear()

    def act(self, observation):
        return self.reward > 0 or random.random() < 0.5

    def update(self, observation, action, reward, next_observation):
        self.reward = BOARD[self.name] = reward


class Gossip(Loner):
    def act(self, observation):
        return BOARD.get("patron_3", 0) >= 0


def test_separate_agents_are_decentralised_unless_they_pass_notes():
    assert track_of(PerAgent(Loner), BAR) == "decentralised"
    assert track_of(PerAgent(Gossip), BAR) == "centralised"


def test_a_policy_that_refuses_odd_values_is_replayed_with_recorded_ones():
    def strict(decide):
        def checked(p):
            assert (p.o["last_action"] * p.r == p.r).all()
            return decide(p)

        return rule(checked)

    assert track_of(strict(lambda p: p.u < 0.6 + 0.3 * p.r), BAR) == "decentralised"
    assert track_of(strict(lambda p: p.u < 0.6 + 0.3 * pooled(p.r)), BAR) == "centralised"


def test_a_policy_that_fails_on_any_change_is_centralised_with_a_warning():
    def audit(p):
        assert p.t == 0 or np.allclose(pooled(p.o["last_action"]), p.o["attendance"][..., 0])
        return p.u < 0.5

    with pytest.warns(UserWarning, match="cannot be shown to decide seat by seat"):
        assert track_of(rule(audit), BAR) == "centralised"


def test_it_steps_the_world_once_and_asks_for_few_decisions(monkeypatch):
    world, steps, decisions = ElFarol(), [], []
    episode = type(world.start(coadapt.core.streams.Streams([0])))
    advance = episode.advance
    monkeypatch.setattr(episode, "advance", lambda *given: steps.append(1) or advance(*given))
    track_of(rule(lambda p: decisions.append(len(p.u)) or p.u < 0.6), world)
    assert len(steps) == world.max_cycles
    assert sum(decisions) <= 5 * world.max_cycles
