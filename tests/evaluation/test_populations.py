"""Cross-play and empirical games."""

import numpy as np
import pytest
from matrix_game import DILEMMA, HAWK_DOVE, PENNIES, STAG_HUNT, MatrixGame
from support import BAR, ECONOMY, refuses

import coadapt
from coadapt.envs import ElFarol
from coadapt.evaluation.replicator import Grid
from coadapt.policies import Bell, CoinFlip, Fixed, StatelessQ

PURE = {name: Fixed(action=action) for action, name in enumerate("abc")}
TWO = {"a": PURE["a"], "b": PURE["b"]}


def test_cross_play_gives_back_a_games_matrix():
    assert coadapt.cross_play(MatrixGame(DILEMMA), TWO).matrix.to_numpy().tolist() == [
        [30, 0],
        [50, 10],
    ]
    by_role = coadapt.cross_play(MatrixGame(*PENNIES), TWO, role="column")
    assert by_role.matrix.to_numpy().tolist() == [[-10, 10], [10, -10]]
    assert by_role.estimate("a", "b") == (10, 10, 10)
    assert not coadapt.cross_play(MatrixGame(*PENNIES), TWO).matrix.to_numpy().any()


def test_each_of_a_pair_takes_every_seat_once():
    # Three of the five go, into a crowd, and then the other two, who fit.
    bar = ElFarol(n_agents=5, capacity=2, max_cycles=10)
    assert coadapt.cross_play(bar, TWO).matrix.loc["b", "a"] == (3 * -10 + 2 * 10) / 5


def test_separate_trainings_do_worse_together_than_alone(tmp_path):
    bar = BAR.replace(max_cycles=100)
    trainings = [
        coadapt.train(bar, Bell(), seed=seed).policy.replace(step=1e-9) for seed in range(4)
    ]
    result = coadapt.cross_play(bar, trainings, runs=8)
    assert list(result.matrix) == [f"training {i}" for i in range(4)]
    assert np.diag(result.matrix).min() > 50 > result.matrix.to_numpy().mean()
    assert 'src="data:image/png' in result.write(tmp_path).read_text()


def equilibria(table, policies=TWO):
    found = coadapt.empirical_game(MatrixGame(table, rounds=1), policies, runs=8).equilibria
    assert found["significant"].all()
    return found.drop(columns="significant").to_numpy(float)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (DILEMMA, [[0, 1, 1, True]]),
        (HAWK_DOVE, [[1 / 3, 2 / 3, 2 / 3, True]]),
        (STAG_HUNT, [[0, 1, 3, True], [0.75, 0.25, 3, False], [1, 0, 4, True]]),
    ],
)
def test_the_equilibria_of_the_classic_games(table, expected):
    assert equilibria(table) == pytest.approx(np.array(expected, float), abs=1e-6)


@pytest.mark.parametrize(("win", "is_stable"), [(2, True), (1, False), (0.5, False)])
def test_rock_paper_scissors_spirals_in_only_if_a_win_outweighs_a_loss(win, is_stable):
    table = [[0, -1, win], [win, 0, -1], [-1, win, 0]]
    expected = [[1 / 3, 1 / 3, 1 / 3, (win - 1) / 3, is_stable]]
    assert equilibria(table, PURE) == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_fine_grid_finds_the_equilibria_of_a_linear_game_as_its_corners_do(seed):
    table = np.random.default_rng(seed).normal(size=(3, 3))
    corners, fine = (g.rest_points(g.mixes @ table.T) for g in (Grid(3, 1, 1), Grid(3, 6, 59)))
    assert len(fine) % 2 == 1  # as in almost every game
    for one, other in zip(fine, corners, strict=True):
        assert one.mix == pytest.approx(other.mix, abs=1e-6)
        assert one.is_stable == other.is_stable
        assert (table @ one.mix).max() == pytest.approx(one.payoff, abs=1e-5)


def test_regulars_fill_the_bar_to_its_capacity(tmp_path):
    bar = ElFarol(n_agents=11, capacity=4, max_cycles=10)
    game = coadapt.empirical_game(bar, TWO, runs=8)
    going = game.payoffs[game.payoffs["policy"] == "b"].sort_values("share of b")
    assert going["return"].tolist() == [10] * 4 + [-10] * 7
    assert game.equilibria[["share of b", "stable"]].to_numpy().tolist() == [[0.35, True]]
    game.write(tmp_path)
    assert (tmp_path / "replicator.png").is_file()


@pytest.mark.parametrize("names", [("x", "y"), ("$x", "y$", "_z")])
def test_an_equilibrium_that_noise_made_is_not_significant(names, tmp_path):
    game = coadapt.empirical_game(BAR, {name: CoinFlip() for name in names}, runs=8, steps=4)
    assert len(game.equilibria)
    assert not game.equilibria["significant"].any()
    assert "cannot be told apart" in game.write(tmp_path).read_text()


def test_noise_seldom_makes_a_significant_equilibrium():
    grid, rng, n_false = Grid(2, 10, 99), np.random.default_rng(0), 0
    for returns in rng.normal(size=(200, 11, 2, 30)):
        mixes = np.array([rest.mix for rest in grid.rest_points(returns.mean(-1))])
        n_false += any(grid.are_significant(returns, mixes))
    assert n_false <= 0.05 * 200


@pytest.mark.parametrize("rounds", [12, 20])
def test_an_exact_tie_is_neither_stable_nor_significant(rounds, tmp_path):
    roomy = ElFarol(n_agents=10, capacity=10, max_cycles=rounds)
    game = coadapt.empirical_game(roomy, {"x": Fixed(), "y": Fixed()}, runs=8, steps=3)
    assert not game.equilibria[["stable", "significant"]].to_numpy().any()
    assert game.write(tmp_path).exists()


def test_bad_requests_are_explained():
    one_seat = coadapt.with_background(BAR, Fixed(), focal=1)
    for call, words in [
        (lambda: coadapt.cross_play(BAR, {"a": Fixed()}), ["two or more"]),
        (lambda: coadapt.cross_play(one_seat, TWO), ["two open seats"]),
        (lambda: coadapt.cross_play(BAR, TWO, role="patron"), ["another role"]),
        (lambda: coadapt.cross_play(BAR, [Fixed(), StatelessQ()]), ["dict"]),
        (lambda: coadapt.cross_play(BAR, PURE), ["0 to 1"]),
        (lambda: coadapt.empirical_game(ECONOMY, TWO), ["one role", "with_background"]),
        (lambda: coadapt.empirical_game(BAR, [CoinFlip()] * 4), ["two or three"]),
        (lambda: coadapt.empirical_game(BAR, TWO, steps=0), ["steps"]),
    ]:
        with refuses(*words):
            call()


def test_the_commands(command, tmp_path):
    bar = "el-farol -w n_agents=10 -w capacity=4 -w max_cycles=10 --runs 8"
    code, said = command(f"exploitability {bar} Fixed -p action=0 --no-best-response")
    assert (code, "at least 10.00 [10.00, 10.00]" in said) == (0, True)
    code, said = command(f"cross-play {bar} Fixed,action=0 UCB,discount=0.9,exploration=1")
    assert (code, "UCB,discount=0.9,exploration=1" in said) == (0, True)
    code, said = command("empirical-game uptake -w max_cycles=9 --role firm Fixed UCB --steps 2")
    assert (code, "Equilibria" in said) == (0, True)
    assert len(list(tmp_path.glob("results/*/report.html"))) == 3


def test_a_trained_policys_payoff_does_not_depend_on_the_order_of_the_names():
    bar = ElFarol(n_agents=10, capacity=6, max_cycles=10)
    regulars = coadapt.train(bar, Bell(), steps=20_000).policy

    def alone_among_absentees(policies):
        table = coadapt.empirical_game(bar, policies, steps=1).payoffs.set_index("policy")
        return table[table["share of trained"] == 0].loc["trained"]

    one = alone_among_absentees({"trained": regulars, "home": PURE["a"]})
    other = alone_among_absentees({"home": PURE["a"], "trained": regulars})
    for payoff in (one, other):  # about six of the ten seats are regulars
        assert payoff["return"] == pytest.approx(6, abs=2.5)
