"""The bar with a public signal, or with neighbours."""

import networkx as nx
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import BAR, refuses

import coadapt
from coadapt.core.cues import Recalled
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol
from coadapt.policies import CoinFlip, GeneticAR


def local(neighbours, n_agents=4, **parameters):
    return ElFarol(n_agents=n_agents, information="neighbours", neighbours=neighbours, **parameters)


def test_a_patron_on_a_ring_sees_those_on_both_sides_even_from_home():
    episode = local(2, 5, history=3).start(Streams([0]))
    first = episode.observation["attendance"][0, 0, 0]
    episode.step(np.array([[1, 0, 0, 1, 0]]))
    seen = episode.step(np.array([[0, 1, 1, 0, 0]])).observation
    shares = [[0.5, 0], [0.5, 0.5], [0.5, 0.5], [0.5, 0], [0, 1]]
    assert seen["attendance"][0].tolist() == [[*weeks, first] for weeks in shares]
    assert seen["neighbourhood"][0] == pytest.approx(0.4)


@given(st.integers(2, 9), st.integers(0, 999))
def test_any_graph_shows_the_mean_of_the_listed_seats(n, seed):
    rng = np.random.default_rng(seed)
    lists = [rng.permutation(np.delete(range(n), i))[: rng.integers(1, n)] for i in range(n)]
    went = rng.integers(2, size=(2, n))
    seen = local(lists, n, signal=2, observe_identity=True).start(Streams([0, 1])).step(went)[0]
    for i, others in enumerate(lists):
        assert seen["attendance"][:, i, 0] == pytest.approx(went[:, others].mean(1))
        assert seen["neighbourhood"][:, i] == pytest.approx(len(others) / n)


@pytest.mark.parametrize(
    ("ring", "graph"), [(2, nx.cycle_graph(6)), (None, nx.circulant_graph(6, [1, 2])), (5, None)]
)
def test_a_ring_plays_as_the_same_graph_does(ring, graph):
    worlds = [local(one, 6, max_cycles=9) for one in (ring, graph or nx.complete_graph(6))]
    runs = [coadapt.simulate(world, GeneticAR(generations=1), per_agent=True) for world in worlds]
    xr.testing.assert_equal(*runs)


@pytest.mark.parametrize(
    ("graph", "lists"),
    [
        (nx.Graph([(2, 1), (1, 0)]), ((1,), (0, 2), (1,))),
        (nx.Graph([("b", "c"), ("b", "a")]), ((1, 2), (0,), (0,))),
        (nx.DiGraph([(0, 1), (1, 2), (2, 0)]), ((1,), (2,), (0,))),
        ({"1": [0], "0": [2], "2": [0, 1]}, ((2,), (0,), (0, 1))),
        (np.array([[1], [2], [0]]), ((1,), (2,), (0,))),
    ],
)
def test_a_graph_is_kept_as_plain_lists_of_seats(graph, lists):
    assert repr(local(graph, 3).replace(history=2).neighbours) == repr(lists)


def test_a_large_graph_has_a_short_name_of_its_own():
    names = {repr(local(graph, 50)) for graph in (nx.cycle_graph(50), nx.path_graph(50))}
    assert [len(name) < 80 for name in names] == [True, True]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (0, "cannot have 0 neighbours"),
        (4, "cannot have 4 neighbours"),
        (1, "must be even"),
        (2.5, "whole number for a ring"),
        (True, "whole number for a ring"),
        ("ring", "whole number for a ring"),
        ([1, 2, 3, 0], "a list of seat numbers for each patron"),
        (nx.cycle_graph(5), "describes 5 patrons"),
        (nx.empty_graph(4), "patron 0 has none"),
        ([[1], [4], [0], [0]], "patron 1 lists 4"),
        ([[1], [-1], [0], [0]], "patron 1 lists -1"),
        ([[1], [0], [2], [0]], "patron 2 is its own"),
        (nx.to_numpy_array(nx.cycle_graph(4), dtype=int), "adjacency matrix"),
        ({0: [1], 1: ["x"]}, "no such node"),
    ],
)
def test_a_bad_graph_is_refused_with_its_fault(graph, words):
    with refuses("neighbours", words):
        local(graph)


def test_other_mistakes_are_named():
    with refuses('information="neighbours"'):
        ElFarol(neighbours=4)
    with refuses("GiB"):
        local(100_000, 1_000_000)
    with refuses("signal"):
        ElFarol(signal=-1)
    with refuses("information cannot be drawn"):
        private = ElFarol(information="own_experience")
        coadapt.with_draws(private, information=coadapt.Choice("own_experience", "neighbours"))


def test_the_signal_is_even_shown_before_its_week_and_changes_nothing_else():
    episode, plain = BAR.replace(signal=3).start(Streams(range(30))), BAR.start(Streams(range(30)))
    values = []
    for went in np.random.default_rng(0).integers(2, size=(25, 30, 20)):
        shown = episode.observation["signal"][:, 0]
        assert (episode.state() == np.hstack([plain.state(), shown])).all()
        ours, theirs = episode.step(went), plain.step(went)
        assert (ours.rewards == theirs.rewards).all()
        assert (ours.records[:, :3] == theirs.records).all()
        values.append(ours.records[:, 3].astype(int))
        assert (shown == np.eye(3)[values[-1]]).all()
    pairs = 3 * np.array(values[:-1:2]) + values[1::2]
    assert stats.chisquare(np.bincount(pairs.ravel(), minlength=9)).pvalue > 0.01


@pytest.mark.parametrize(
    "draws", [{"capacity": coadapt.Integers(5, 15)}, {"neighbours": coadapt.Choice(2, 6)}]
)
def test_a_drawn_bar_plays_as_the_bar_of_its_seed(draws):
    """The first kind steps together, and the second apart."""
    drawn = coadapt.with_draws(BAR.replace(information="neighbours", signal=3), **draws)
    batch = drawn.start(Streams(range(4)))
    apart = [drawn.of_seed(seed).start(Streams([seed])) for seed in range(4)]
    for went in np.random.default_rng(0).integers(2, size=(5, 4, 20)):
        seen = [
            one.step(row[None]).observation.flat() for one, row in zip(apart, went, strict=True)
        ]
        assert (batch.step(went).observation.flat() == np.concatenate(seen)).all()


def test_a_networks_cues_recall_the_last_week_with_this_signal():
    world = ElFarol(n_agents=4, capacity=1, signal=2)
    cues, notes, last = world.seats.game.cues, {}, {}
    rules = {name: np.full((1, 1), rule) for name, rule in world.seats.game.rules.items()}
    episode = world.start(Streams([0]))
    for went in np.random.default_rng(0).integers(2, size=(12, 4)):
        recalled = Recalled(episode.observation, np.zeros((1, 4)), notes, rules, {}, {}, {})
        shown = cues.compute(recalled)[0]
        _, rewards, ((attendance, *_, value),) = episode.step(went[None])
        assert shown.shape == (4, cues.size)
        assert shown[:, -3:] == pytest.approx(last.get(value, 0))
        excess = (attendance - 1) / (2 + abs(attendance - 1))
        last[value] = np.column_stack([2 * went - 1, rewards[0], [excess] * 4])


def test_a_network_with_memory_trains_among_neighbours_and_plays_only_there(tmp_path):
    pytest.importorskip("torch")
    world = BAR.replace(information="neighbours", signal=2)
    coadapt.train(world, "MAPPO", steps=1000, n_worlds=2, settings={"memory": True}, out=tmp_path)
    policy = coadapt.load_policy(tmp_path)
    assert coadapt.simulate(world.replace(neighbours=8), policy).sizes["round"] == 25
    with refuses("neighbourhood"):
        coadapt.simulate(world.replace(information="own_experience"), policy)


def test_a_study_sweeps_graphs_and_signals(tmp_path):
    (tmp_path / "study.toml").write_text("""
        seeds = 2
        [world]
        name = "el_farol"
        n_agents = 3
        capacity = 1
        max_cycles = 5
        information = "neighbours"
        neighbours = [2, [[1], [2], [0]]]
        signal = [0, 2]
        [policy]
        name = "CoinFlip"
    """)
    summary = coadapt.sweep(tmp_path / "study.toml", tmp_path / "out", jobs=1).summary()
    expected = coadapt.simulate(ElFarol(n_agents=3, capacity=1, max_cycles=5), CoinFlip(), [0, 1])
    assert summary["attendance"].tolist() == pytest.approx(
        [*expected["attendance"].values.mean(1)] * 4
    )
