"""The compiled crowds of bar nights against slow twins that draw the same numbers."""

import numpy as np
import pytest

import coadapt
from coadapt.baselines.bar_nights.crowds import CrowdAvoiders, Fashion
from coadapt.core.streams import Streams
from coadapt.envs import BarNights

PATRONS, WEEKS, SEED = 30, 40, 3


def played(crowd, n_nights):
    """The crowd's nights in each week, and a function that repeats its draws."""
    bar = BarNights(n_agents=PATRONS, n_nights=n_nights, max_cycles=WEEKS)
    nights = coadapt.simulate(bar, crowd, [0, SEED], per_agent=True)["action"].values[1]
    streams = Streams([SEED]).for_policy(0)
    return nights, lambda n: streams.uniform(n)[0]


@pytest.mark.parametrize("n_nights", [2, 7, 12])
def test_followers_of_fashion_match_their_twin(n_nights):
    weeks, draw = played(Fashion(change=0.2, drift=0.3, skew=1.5), n_nights)
    ranks = 1 + draw(n_nights).argsort()
    for nights in weeks:
        drifts, changes = draw(2) < (0.3, 0.2)
        new_ranks = 1 + draw(n_nights).argsort()
        ranks = new_ranks if changes else np.roll(ranks, int(drifts))
        chances = ranks**1.5 / (ranks**1.5).sum()
        assert (nights == (1 + chances[1:].cumsum().searchsorted(draw(PATRONS))) % n_nights).all()


def test_avoiders_of_crowds_match_their_twin():
    weeks, draw = played(CrowdAvoiders(restlessness=0.4), 7)
    expected, attendance = (7 * draw(PATRONS)).astype(int), np.zeros(7)
    for nights in weeks:
        quietest = np.lexsort([draw(7), attendance])[0]
        expected = np.where(draw(PATRONS) < 0.4, quietest, expected)
        assert (nights == expected).all()
        attendance = np.bincount(nights, minlength=7)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_skew_that_overflows_is_refused():
    with pytest.raises(coadapt.UsageError, match="skew is too large"):
        played(Fashion(skew=1000), 7)
