import numpy as np
import pytest
from scipy import integrate, stats

from coadapt.evaluation.statistics import (
    Estimate,
    mean_interval,
    paired_interval,
    pooled_interval,
    probability_of_improvement,
)


def test_the_estimates_by_hand():
    assert pooled_interval([1, 2, 3, 4, 5, 9, 100, -100]).value == 3.5
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)
    assert f"{Estimate(1, -0.5, 2):.1f}" == "1.0 [-0.5, 2.0]"
    assert [Estimate(0, low, low + 1).sign for low in (-2, -1, 0, 0.1)] == [-1, 0, 0, 1]


@pytest.mark.parametrize("runs", [8, 30, 100])
@pytest.mark.parametrize(
    "law", [stats.norm(3, 2), stats.expon(), stats.t(3)], ids=["normal", "skewed", "heavy"]
)
def test_intervals_cover_the_true_interquartile_mean_at_their_stated_rate(law, runs):
    truth = 2 * integrate.quad(law.ppf, 0.25, 0.75)[0]
    samples = law.rvs((1000, runs), random_state=np.random.default_rng(0))
    covered = [low <= truth <= high for _, low, high in map(pooled_interval, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def trainings(rng, between, n=5):
    """Runs whose trainings, seeds and single episodes all vary, around 0."""
    return rng.normal(0, between, (n, 1, 1)) + rng.normal(size=12) + rng.normal(size=(n, 1, 12))


@pytest.mark.parametrize("between", [0, 0.7, 5])
def test_pooled_intervals_cover_at_their_stated_rate_with_five_trainings(between):
    rng = np.random.default_rng(0)
    intervals = np.array([pooled_interval(trainings(rng, between)) for _ in range(1000)])
    assert np.mean(intervals[:, 1] * intervals[:, 2] < 0) == pytest.approx(0.95, abs=0.025)


def test_one_training_alone_would_not_cover():
    rng = np.random.default_rng(0)
    assert np.mean([pooled_interval(trainings(rng, 5, n=1)).sign == 0 for _ in range(200)]) < 0.4


def test_two_equal_algorithms_seldom_get_a_verdict():
    rng = np.random.default_rng(0)
    pairs = [(trainings(rng, 3), trainings(rng, 3, n=3)) for _ in range(300)]
    assert 0.94 <= np.mean([paired_interval(*pair).sign == 0 for pair in pairs]) < 1
    chances = np.array([probability_of_improvement(*pair) for pair in pairs])
    assert np.mean((chances[:, 1] <= 0.5) & (chances[:, 2] >= 0.5)) >= 0.95


def steady(*by_training):
    return np.array(by_training, float).reshape(len(by_training), -1, 1).repeat(8, axis=2)


def test_trainings_with_no_noise_get_students_interval():
    returns = [61, 105, 63, 80, -165]
    assert pooled_interval(steady(*returns)) == pytest.approx(mean_interval(returns))


def test_the_probability_of_improvement_by_hand():
    # Of the 2 × 2 × 2 comparisons, five are won and one is tied.
    ours, theirs = steady([1, 5], [3, 0]), steady([2, 0], [0, 1])
    assert probability_of_improvement(ours, theirs).value == 5.5 / 8
    sweep = probability_of_improvement(steady(5, 6, 7, 8, 9), steady(0, 1, 2, 3, 4))
    assert sweep == pytest.approx((1, 5 / (5 + 1.96**2), 1), abs=1e-4)
