"""A run belongs to its seed alone, and nothing that is kept or handed out can change or leak."""

import random
import threading
import warnings

import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BAR, WORLDS, refuses

import coadapt
from coadapt import Integers, PerAgent, simulate, with_background, with_draws
from coadapt.baselines.scenarios import SCENARIOS
from coadapt.core.observation import Observation
from coadapt.policies import UCB, Fixed
from coadapt.policies.catalogue import POLICIES
from coadapt.training.worlds import TrainingWorlds


class OneNetwork(coadapt.Policy):
    """The natural gradient learner, which would learn across the replicates of its batch."""

    def reset(self, seats, streams):
        self._streams, self._n = streams, seats.game.n_actions
        self._logits = torch.zeros(self._n, requires_grad=True)

    def act(self, observation):
        chances = self._logits.detach().softmax(0).cumsum(0).numpy()
        return np.searchsorted(chances[:-1], self._streams.uniform(observation.shape[1]))

    def update(self, observation, actions, rewards, next_observation):
        taken = self._logits.log_softmax(0)[torch.tensor(actions)]
        (gradient,) = torch.autograd.grad((taken * torch.tensor(rewards)).mean(), self._logits)
        self._logits.data += gradient.clamp(-1, 1)


class DrawsFrom:
    def __init__(self, source):
        self.source, self.layer = source, torch.nn.Linear(1, 1) if source == "torch" else None

    def act(self, observation):
        if self.source == "torch":
            return self.layer.bias.item() > 0
        return (random.random() if self.source == "random" else np.random.rand()) < 0.5  # noqa: NPY002


class Fair:
    def reset(self, seat, rng):
        self.rng, self.n = rng, len(seat.actions)

    def act(self, observation):
        return self.rng.integers(self.n)


class Doubling(coadapt.WorldWrapper):
    def start(self, streams):
        return _Doubled(self, self.world.start(streams))


class _Doubled(coadapt.EpisodeWrapper):
    def advance(self, actions):
        step = super().advance(actions)
        return step._replace(rewards=2 * step.rewards)


PLAYERS = [
    *(cls() for cls in POLICIES.values()),
    OneNetwork(),
    Fair,
    PerAgent(DrawsFrom, source="np"),
]
WRAPPERS = [
    lambda world: world,
    Doubling,
    lambda world: with_background(world, OneNetwork(), focal=1),
    lambda world: with_background(Doubling(world.base), Fair, focal=2),
]


@pytest.mark.filterwarnings("ignore:.*played by itself")
@settings(max_examples=60)
@given(
    st.sampled_from([world for world in WORLDS.values() if len(world.seats) > 1]),
    st.sampled_from(WRAPPERS),
    st.data(),
    st.lists(st.integers(0, 99), min_size=2, max_size=5, unique=True),
    st.integers(1, 3),
)
def test_any_policy_in_any_wrapper_gives_a_seed_one_run(world, wrap, data, seeds, threads):
    world = wrap(world)
    able = [p for p in PLAYERS if isinstance(p, type) or not p.incompatibility(world.seats)]
    policy, seed = data.draw(st.sampled_from(able)), data.draw(st.sampled_from(seeds))
    together = simulate(world, policy, seeds, threads=threads)
    xr.testing.assert_equal(together.sel(seed=[seed]), simulate(world, policy, [seed], threads=1))


def test_one_network_gets_one_score_at_any_runs_and_jobs_and_is_told_why(tmp_path):
    with pytest.warns(UserWarning, match="one network for all the replicates"):
        few, many = (coadapt.evaluate(OneNetwork(), BAR, runs=n, name="it") for n in (8, 12))
    returns = [result.runs.query("policy == 'it'")["return"].tolist() for result in (few, many)]
    assert returns[0] == returns[1][:8]
    assert "played by itself" in " ".join(repr(few).split())
    world = {"name": "el_farol", "n_agents": 20, "capacity": 12, "max_cycles": 25}
    study = {
        "seeds": list(range(10**12, 10**12 + 8)),
        "world": world,
        "policy": {"name": OneNetwork},
    }
    for jobs, size in [(1, 8), (2, 3)]:
        with pytest.warns(UserWarning, match="played by itself"):
            swept = coadapt.sweep(
                study | {"seeds_per_piece": size}, tmp_path / str(jobs), jobs=jobs
            )
        assert swept.summary()["mean_return"].tolist() == pytest.approx(returns[0])


def test_a_policy_that_keeps_its_replicates_apart_stays_in_one_batch_without_a_word():
    sizes = []

    class Counts(Fixed):
        def reset(self, seats, streams):
            sizes.append(len(streams))

    with warnings.catch_warnings(action="error"):
        simulate(BAR, Counts(), range(9), threads=1, progress=(told := []).append)
    assert (sizes[:2], sum(told)) == ([1, 9], pytest.approx(9))
    assert sizes.count(9) == 1


class SharedValues:
    values = [0.0, 0.0]  # noqa: RUF012

    def act(self, observation):
        return self.values[1] >= self.values[0]

    def update(self, observation, action, reward, next_observation):
        self.values[action] += 0.1 * (reward - self.values[action])


TOTAL = np.zeros(1)


class SharedTotal:
    def act(self, observation):
        TOTAL[0] += 1
        return TOTAL[0] < 30


def test_state_that_all_the_seats_and_seeds_share_is_refused_by_name():
    with refuses("SharedValues.values", "__init__"):
        coadapt.evaluate(SharedValues, BAR, runs=8)
    with refuses("SharedValues.values"):
        simulate(with_background(BAR, SharedValues, focal=1), UCB())
    with refuses("changes TOTAL"):
        simulate(BAR, SharedTotal, range(2))


@pytest.mark.parametrize("source", ["torch", "random", "numpy"])
def test_a_seed_repeats_a_run_that_draws_from_a_global_generator(source):
    policy = PerAgent(DrawsFrom, source=source)
    before = random.getstate()
    with pytest.warns(UserWarning, match="global generator"):
        runs = [simulate(BAR, policy, seeds)["attendance"] for seeds in ([1, 2, 3], [3])]
    assert (runs[0].sel(seed=3) == runs[1].sel(seed=3)).all()
    assert len({*runs[0].sum("round").values}) > 1
    assert random.getstate() == before


def test_a_run_that_no_seed_repeats_says_so():
    class Unseeded:
        def act(self, observation):
            return np.random.default_rng().integers(2)

    with pytest.warns(UserWarning, match="cannot be reproduced"):
        simulate(BAR.replace(max_cycles=3), PerAgent(Unseeded))


class Cued(coadapt.Parameters, coadapt.World):
    """Pays for the action that a cue names."""

    reuse: str = "nothing"

    @property
    def seats(self):
        return coadapt.Game(
            "cued", {"player": 4}, coadapt.Layout([coadapt.Feature("cue")])
        ).all_seats()

    @property
    def records(self):
        return {"cue": coadapt.Record("The cue")}

    def start(self, streams):
        return _Cues(self, streams.for_world())


class _Cues(coadapt.Episode):
    def __init__(self, world, streams):
        self.world, self.streams, n = world, streams, len(streams)
        self.table, self.cue = np.zeros((n, 4, 2)), np.zeros((n, 1), np.float32)
        self.rewards = self.table[..., 0] if world.reuse == "a view" else np.zeros((n, 4))
        self.observation = self.observe()

    def observe(self):
        self.cue[:] = self.streams.uniform(1) < 0.5
        layout, own = self.world.seats.game.layout, np.zeros((len(self.cue), 4, 0), np.float32)
        return Observation(
            layout, self.cue.copy() if self.world.reuse == "nothing" else self.cue, own
        )

    def advance(self, actions):
        self.rewards[:] = actions == self.cue
        rewards = self.rewards.copy() if self.world.reuse == "nothing" else self.rewards
        return coadapt.Step(self.observe(), rewards, self.cue)


@pytest.mark.parametrize("reuse", ["a view", "a whole array"])
def test_a_world_may_reuse_its_arrays(reuse):
    fresh, reused = (coadapt.train(Cued(reuse=one), steps=4000).curve for one in ("nothing", reuse))
    assert reused.equals(fresh)
    assert fresh["mean_reward"][-50:].mean() > 0.9


def test_a_drawn_shock_that_may_never_come_is_refused():
    with refuses("week 400 never comes"):
        with_draws(BAR.replace(max_cycles=200), capacity_schedule={Integers(100, 400): 5})


@pytest.mark.parametrize("form", ["pettingzoo", "gymnasium_vector"])
def test_infos_keep_the_draws_until_the_last_step(form):
    world = SCENARIOS["el_farol/hidden_capacity"].world
    env = getattr(coadapt, f"to_{form}")(world)
    env.max_cycles, secret = 2, [name for name in world.records if "capacity" in name]
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, 1) if form == "pettingzoo" else np.ones(env.num_envs, int)
    first, last = (env.step(actions)[4] for _ in range(2))
    if form == "pettingzoo":
        first, last = first["patron_0"], last["patron_0"]
    true = simulate(world, Fixed()).isel(seed=0, round=1)
    assert len(secret) > 2
    for name in secret:
        assert not np.any(first[name])
        assert np.all(last[name] == true[name].item())
    assert np.all(first["attendance"])


@pytest.mark.parametrize(
    "peek",
    [
        lambda streams: streams.seeds,
        lambda streams: streams.for_draws(),
        lambda streams: streams.take([0]).next_episode(),
        lambda streams: streams.generators[0].spawn(1)[0].bit_generator.seed_seq.entropy,
    ],
)
def test_a_policy_cannot_find_the_seed_of_the_draws(peek):
    class Peeks(Fixed):
        def reset(self, seats, streams):
            peek(streams)

    with pytest.raises((coadapt.UsageError, AttributeError), match=r"not told the seeds|entropy"):
        simulate(BAR, Peeks())


def test_a_class_for_one_agent_is_played_and_one_that_cannot_be_copied_is_named():
    class Asks:
        def __init__(self, client):
            pass

        def act(self, observation):
            return 1

    xr.testing.assert_identical(simulate(BAR, Fair), simulate(BAR, PerAgent(Fair)))
    with refuses("client", "no copy", "lock"):
        PerAgent(Asks, client=threading.Lock())


def test_a_policy_may_simulate_inside_a_run():
    class LooksAhead(Fixed):
        def reset(self, seats, streams):
            simulate(BAR.replace(max_cycles=2), Fair)

    assert simulate(BAR, LooksAhead(), range(2))["attendance"].min() == 20


class Wanders:
    def reset(self, seat, rng):
        self.total = 0.0

    def act(self, observation):
        return random.random() < 0.5

    def update(self, observation, action, reward, next_observation):
        self.total += reward

    def state_dict(self):
        return {"total": self.total}

    def load_state_dict(self, state):
        self.total = state["total"]


def test_a_seed_repeats_a_training_that_draws_from_a_global_generator():
    first, again, other = (coadapt.train(BAR, Wanders, steps=500, seed=s).curve for s in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


TABLE = np.zeros(2)


class WarmsUp:
    def reset(self, seat, rng):
        self.round = 0

    def act(self, observation):
        return self.round % 2 if self.round < 30 else TABLE[1] > 1000

    def update(self, observation, action, reward, next_observation):
        self.round += 1
        TABLE[action] += 1


def test_a_global_table_is_found_though_the_opening_does_not_show_it_and_stays_refused():
    for _ in range(2):
        with refuses("WarmsUp changes TABLE"):
            simulate(BAR.replace(max_cycles=40), WarmsUp, range(3))


@pytest.mark.filterwarnings("ignore:.*played by itself")
def test_a_background_with_one_network_is_kept_apart_in_adapters_and_trainings():
    world = with_background(BAR, OneNetwork(), focal=1)
    envs = coadapt.to_gymnasium_vector(world, 4)
    envs.reset(seed=0)
    returns = sum(envs.step(np.ones(4, int))[1] for _ in range(world.max_cycles))
    assert returns.tolist() == simulate(world, Fixed(), range(4))["mean_return"].values.tolist()

    def first_world(n_worlds):
        (worlds := TrainingWorlds([world], n_worlds, 0, False)).begin(0)
        return [worlds.step(np.ones((n_worlds, 1), int)).records[0, 0] for _ in range(25)]

    assert first_world(3) == first_world(1)
