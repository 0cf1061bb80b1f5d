import threading
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from support import BAR, ECONOMY, every_world, refuses

import coadapt
from coadapt.core import compiled
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.policies import CoinFlip, Fixed, GeneticAR, ProcessOriented, StatelessQ


def test_the_result_is_labelled():
    runs = coadapt.simulate(BAR, Fixed(), [7, 3], per_agent=True)
    assert runs["attendance"].dims == ("seed", "round")
    assert runs["seed"].values.tolist() == [7, 3]
    assert (runs["attendance"] == 20).all()
    assert runs["reward"].sel(seed=3, agent="patron_19").sum() == -25
    assert runs["mean_return"].values.tolist() == [-25, -25]
    assert "action" not in coadapt.simulate(BAR, Fixed())


def test_a_stream_is_the_same_in_parts_and_in_any_batch():
    in_parts, at_once = Streams([1, 2]), Streams([2])
    parts = np.hstack([in_parts.uniform(n) for n in (1, 4000, 3, 9000, 200)])
    assert (parts[1] == at_once.uniform(parts.shape[1])[0]).all()


def test_uniform_numbers_are_those_of_numpy():
    sequence = np.random.SeedSequence(7, spawn_key=(2, 3))  # the episode, and the purpose
    expected = np.random.Generator(np.random.SFC64(sequence)).random(1000)
    assert (Streams([1, 7], episode=2).uniform(1000)[1] == expected).all()


def test_a_checkpoint_may_hold_numbers_that_were_drawn_ahead():
    saved, resumed = Streams([1, 2]), Streams([1, 2])
    ahead = saved.uniform(5)
    resumed.load_state_dict(saved.state_dict() | {"ahead": ahead})
    assert (np.hstack([resumed.uniform(3) for _ in range(3)]) == Streams([1, 2]).uniform(9)).all()


def test_branches_and_episodes_have_streams_of_their_own():
    root = Streams([0])
    branches = [
        root.for_world(),
        root.for_policy(0),
        root.for_policy(1),
        root.next_episode().for_world(),
    ]
    assert len({branch.uniform(1).item() for branch in branches}) == 4


@pytest.mark.parametrize(
    ("world", "policy", "seeds"),
    [
        (ElFarol(max_cycles=10), GeneticAR(), range(7)),
        (ElFarol(n_agents=1000, capacity=600, max_cycles=5), GeneticAR(), [0]),
        (ElFarol(n_agents=300_000, capacity=10**5, max_cycles=4), StatelessQ(), [0]),
    ],
)
def test_threads_change_nothing(world, policy, seeds):
    one, many = (coadapt.simulate(world, policy, seeds, threads=n, per_agent=True) for n in (1, 3))
    xr.testing.assert_identical(one, many)


def test_a_large_call_is_shared_among_threads():
    rows, callers = np.zeros(10), set()

    def work(part, amount):
        callers.add(threading.get_ident())
        part += amount

    compiled.allow_threads(2)
    try:
        compiled.spread(work, [rows], 3, nanoseconds=1e9)
    finally:
        compiled.allow_threads(0)
    assert (len(callers), set(rows)) == (2, {3})


def test_working_memory_does_not_grow_with_the_seeds():
    def peak(n_seeds):
        tracemalloc.start()
        coadapt.simulate(ElFarol(max_cycles=2), GeneticAR(generations=0), range(n_seeds), threads=1)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert peak(2000)[0] < 1.5 * peak(200)[0]


@every_world
def test_the_global_generator_is_untouched(world):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    coadapt.simulate(world, StatelessQ())
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_progress_adds_up_to_the_runs():
    amounts = []
    coadapt.simulate(BAR, CoinFlip(), range(5), progress=amounts.append)
    assert sum(amounts) == pytest.approx(5)


@pytest.mark.parametrize("seeds", [30, [], [-1], [0.5], [True], "12", [None]])
def test_bad_seeds_are_refused(seeds):
    with refuses("seed"):
        coadapt.simulate(BAR, CoinFlip(), seeds)


@pytest.mark.parametrize(
    ("world", "policy", "words"),
    [
        (ElFarol, CoinFlip(), ["ElFarol()"]),
        (BAR, CoinFlip, ["CoinFlip()"]),
        (BAR, object, ["PerAgent"]),
        (BAR, ProcessOriented(), ["technology_uptake", "el_farol"]),
        (ECONOMY, {"firm": CoinFlip()}, ["manufacturer"]),
        (ECONOMY, {"firms": CoinFlip()}, ["Did you mean 'firm'"]),
    ],
)
def test_a_mismatch_of_world_and_policy_is_explained(world, policy, words):
    with refuses(*words):
        coadapt.simulate(world, policy)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (np.zeros(20), ["shape", "(1, 20)", "(20,)"]),
        (None, ["shape"]),
        ([[0] * 19 + [2]], ["patron_19", "2"]),
        ([[0] * 19 + [np.nan]], ["patron_19", "nan"]),
        ([[0] * 19 + ["go"]], ["patron_19", "'go'"]),
        ([[0] * 19 + [[1, 0]]], ["array"]),
    ],
)
def test_a_policy_that_misbehaves_is_named_with_the_round(bad, words):
    class Erratic(coadapt.Policy):
        _calls = 0

        def act(self, observation):
            self._calls += 1
            return bad if self._calls == 4 else np.zeros(observation.shape)

    with refuses("Erratic", "round 3", *words):
        coadapt.simulate(BAR, Erratic())


@pytest.mark.parametrize("target", ["observation", "actions", "rewards"])
def test_a_policy_cannot_write_into_the_world_or_the_results(target):
    class Vandal(Fixed):
        def update(self, observation, actions, rewards, after):
            {"observation": after["attendance"], "actions": actions, "rewards": rewards}[target][
                :
            ] = 0

    for world, policy in [(BAR, Vandal()), (coadapt.with_background(BAR, Vandal(), 5), Fixed())]:
        with pytest.raises(ValueError, match="read-only"):
            coadapt.simulate(world, policy)


def test_a_policy_may_have_an_array_for_a_parameter():
    class Weighted(Fixed):
        weights: np.ndarray = np.zeros(2)

    assert "array([1., 1.])" in coadapt.simulate(BAR, Weighted(weights=np.ones(2))).policy


@pytest.mark.parametrize("seed", [7, 10**12, 2**63 - 2])
def test_results_can_be_stored_as_netcdf_with_any_seed(seed, tmp_path):
    runs = coadapt.simulate(BAR, CoinFlip(), [seed, seed + 1], per_agent=True)
    runs.to_netcdf(tmp_path / "runs.nc")
    stored = xr.load_dataset(tmp_path / "runs.nc")
    assert [int(value) for value in stored["seed"].values] == [seed, seed + 1]
    assert np.array_equal(stored["action"], runs["action"])
