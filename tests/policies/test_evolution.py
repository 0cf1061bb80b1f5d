"""The evolutionary kernels against slow twins that draw the same random bits."""

import importlib.util
import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ROOT, going, seated

import coadapt
from coadapt.core.scenario import last_rounds
from coadapt.envs import ElFarol
from coadapt.policies import EvolutionaryProgramme, GeneticAR
from coadapt.policies.el_farol import evolution
from coadapt.policies.el_farol.simd import WIDTH, load, store


class SlowStream:
    """One agent's SFC32."""

    def __init__(self, state):
        self.a, self.b, self.c, self.counter = map(int, state)

    def uniform(self):
        a, b, c, mask = self.a, self.b, self.c, 2**32 - 1
        bits = (a + b + self.counter) & mask
        self.a, self.b = b ^ (b >> 9), (c + (c << 3)) & mask
        self.c, self.counter = (((c << 21) | (c >> 11)) + bits) & mask, self.counter + 1
        return ((bits >> 9) + 0.5) / 2**23

    def below(self, n):
        return int(np.float32(self.uniform()) * np.float32(n))

    def normal(self):
        return np.sqrt(-2 * np.log(self.uniform())) * np.sin(np.pi * (self.uniform() - 0.5))


def first_week(policy, seed, **world):
    """Each agent's predictors, history and stream before week 0, and what it then did."""
    episode, team, patrons = seated(ElFarol(n_agents=19, capacity=9, **world), policy, [seed])
    before = patrons.predictors[0].astype(float)
    streams = [SlowStream(patrons._noises[i // WIDTH, :, i % WIDTH]) for i in range(19)]
    actions = team.act(episode.observation)[0]
    history = patrons._history._counts[0, 0].astype(float)
    return before, history, streams, patrons, actions


def slow_genetic_week(policy, population, history, stream):
    lags = policy.memory

    def forecast(weights, age):
        return policy.intercept_scale * weights[0] + weights[1:] @ history[age : age + lags]

    def error(weights):
        return sum(abs(forecast(weights, age + 1) - history[age]) for age in range(lags))

    for _ in range(policy.generations):
        children = []
        while len(children) < len(population):
            rivals = [
                population[stream.below(len(population))] for _ in range(2 * policy.tournament_size)
            ]
            mother, father = min(rivals[::2], key=error), min(rivals[1::2], key=error)
            crosses, cut = stream.uniform() < policy.crossover_rate, 1 + stream.below(lags)
            cut = cut if crosses else lags + 1
            children += [np.r_[mother[:cut], father[cut:]], np.r_[father[:cut], mother[cut:]]]
        population = children[: len(population)]
    return population, forecast(min(population, key=error), 0)


@given(
    st.builds(
        GeneticAR,
        generations=st.integers(0, 3),
        memory=st.integers(1, 13),
        population=st.integers(1, 21),
        tournament_size=st.integers(1, 4),
        crossover_rate=st.sampled_from([0, 0.5, 1]),
        intercept_scale=st.sampled_from([1, 100]),
        mutation_rate=st.just(0),
    ),
    st.integers(0, 99),
)
def test_the_genetic_algorithm_matches_its_twin(policy, seed):
    before, history, streams, patrons, actions = first_week(policy, seed)
    for agent in (0, 7, 18):
        population, forecast = slow_genetic_week(policy, before[agent], history, streams[agent])
        assert np.array_equal(patrons.predictors[0, agent], population)
        assert actions[agent] == (forecast <= 9)


def slow_programme_week(policy, population, history, stream):
    lags = policy.memory

    def forecast(genes, age):
        return min(abs(genes[0] + genes[1:-1] @ history[age : age + lags]), 19)

    def error(genes):
        return sum((forecast(genes, age + 1) - history[age]) ** 2 for age in range(policy.window))

    def child_of(parent):
        child, used = parent.copy(), int(np.clip(parent[-1] + stream.below(3) - 1, 1, lags))
        newcomer = 2 * stream.uniform() - 1
        child[:-1] += [policy.mutation_sd * stream.normal() for _ in range(lags + 1)]
        child[int(parent[-1]) + 1 : used + 1] = newcomer
        child[used + 1 :] = 0
        child[-1] = used
        return child

    population = list(population)
    for _ in range(policy.generations):
        population = sorted(population + list(map(child_of, population)), key=error)
        population = population[: policy.population]
    return population, forecast(min(population, key=error), 0)


@given(
    st.builds(
        EvolutionaryProgramme,
        generations=st.integers(0, 3),
        memory=st.integers(1, 11),
        population=st.integers(1, 12),
        window=st.integers(1, 13),
    ),
    st.integers(0, 99),
)
def test_the_evolutionary_programme_matches_its_twin(policy, seed):
    before, history, streams, patrons, actions = first_week(policy, seed)
    for agent in (0, 7, 18):
        population, forecast = slow_programme_week(policy, before[agent], history, streams[agent])
        assert patrons.predictors[0, agent] == pytest.approx(np.array(population), abs=1e-5)
        assert actions[agent] == (round(forecast) < 9)


@pytest.mark.parametrize(("rate", "expected"), [(None, 0.05), (0.4, 0.4), (1, 1), (1e-30, 0)])
def test_each_weight_mutates_at_its_rate_by_a_gaussian(rate, expected):
    policy = GeneticAR(generations=1, initial_weight=0, mutation_rate=rate, mutation_sd=0.3)
    episode, team, patrons = seated(ElFarol(n_agents=1600), policy, range(4))
    team.act(episode.observation)
    weights = patrons.predictors.reshape(-1, WIDTH, 10, 11)
    for others in [(1, 2), (0, 2), (0, 1)]:  # by gene, by predictor, by lane
        shares = (weights != 0).mean(0).mean(others)
        assert shares == pytest.approx(
            expected, abs=5 * np.sqrt(expected * (1 - expected) / 44_000)
        )
    if expected:
        assert stats.kstest(weights[weights != 0], stats.norm(0, 0.3).cdf).pvalue > 0.001


def test_the_vector_logarithm_is_as_exact_as_float32():
    @numba.njit
    def logs(rows):
        for i in range(len(rows)):
            store(rows, i, evolution.log(load(rows, i)))

    x = np.geomspace(2**-24, 1 - 2**-24, 1000 * WIDTH, dtype=np.float32).reshape(-1, WIDTH)
    expected = np.log(x, dtype=float)
    logs(x)
    assert x == pytest.approx(expected, rel=5e-7)


def test_bounds_checks_reach_the_vector_loads():
    @numba.njit
    def copy_row(rows, i):
        store(rows, 0, load(rows, i))

    with pytest.raises(IndexError):
        copy_row(np.zeros((2, WIDTH), np.float32), 2)


def test_a_memory_longer_than_the_observation_is_kept_by_the_agent():
    episode, team, patrons = seated(ElFarol(history=2), GeneticAR(generations=0, memory=3))
    for attendance in range(1, 8):
        team.act(episode.observation)
        episode.step(going(attendance, 100))
    assert patrons._history.see(episode.observation).ravel().tolist() == [7, 6, 5, 4, 3, 2]


def test_each_agent_forecasts_from_its_own_experience():
    world = ElFarol(n_agents=35, capacity=9, information="own_experience")
    episode, team, patrons = seated(world, GeneticAR(generations=1))
    rng = np.random.default_rng(0)
    for _ in range(15):
        team.act(episode.observation)
        episode.step(rng.integers(0, 2, (1, 35)).astype(np.int8))
    actions = team.act(episode.observation)[0]
    weights, seen = patrons.followed[0], 35 * episode.observation["attendance"][0, :, :10]
    assert (actions == (weights[:, 0] + (weights[:, 1:] * seen).sum(1) <= 9)).all()
    assert 0 < actions.sum() < 35


@pytest.mark.parametrize(
    ("generations", "n_agents", "capacity", "population", "memory"),
    [(0, 100, 60, 10, 10), (3, 37, 11, 6, 4), (2, 60, 45, 20, 7), (1, 150, 75, 4, 16)],
)
def test_it_agrees_statistically_with_the_numpy_yardstick(
    generations, n_agents, capacity, population, memory
):
    spec = importlib.util.spec_from_file_location("ga", ROOT / "benchmarks/yardsticks/numpy_ga.py")
    spec.loader.exec_module(yardstick := importlib.util.module_from_spec(spec))
    theirs = np.array(
        [
            yardstick.attendance(seed, generations, n_agents, capacity, population, memory, 200)
            for seed in range(60)
        ]
    )[:, -100:]
    world = ElFarol(n_agents=n_agents, capacity=capacity, max_cycles=200)
    policy = GeneticAR(generations=generations, population=population, memory=memory)
    ours = last_rounds(coadapt.simulate(world, policy, range(120)))["attendance"].values
    for measure in (np.mean, np.std, lambda a, axis: np.mean(a * (a <= capacity), axis)):
        assert stats.ttest_ind(measure(ours, 1), measure(theirs, 1), equal_var=False).pvalue > 0.001


def test_without_replacement_each_rank_wins_as_often_as_it_should():
    agent = GeneticAR(generations=1, crossover_rate=0, mutation_rate=0, distinct_rivals=True)
    episode, team, patrons = seated(ElFarol(n_agents=4000), agent)
    parents, counts = patrons.predictors[0], 4000 * episode.observation["attendance"][0, 0]
    team.act(episode.observation)
    lagged = np.lib.stride_tricks.sliding_window_view(counts[1:], 10)
    errors = np.abs(parents[..., :1] + parents[..., 1:] @ lagged.T - counts[:10]).sum(-1)
    ranked = np.take_along_axis(parents[..., 0], errors.argsort(1), 1)
    shares = (patrons.predictors[0, :, :, :1] == ranked[:, None]).mean((0, 1))
    assert shares == pytest.approx([math.comb(9 - rank, 2) / 120 for rank in range(10)], abs=0.007)
    assert shares[-2:].sum() == 0
