import numpy as np
import pytest

from coadapt.core.errors import UsageError
from coadapt.core.mixed import with_background
from coadapt.core.observation import Observation
from coadapt.core.simulation import simulate
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol, TechnologyUptake
from coadapt.policies import Fixed, ProcessOriented

WORLD = TechnologyUptake(n_manufacturers=100, n_firms=20_000, licence_fee=4)
READY_TO_BUY = {"profit_gain": 0.1, "cost_saving": 0.2, "vendor_share": 0.1, "can_staff": 1}


def shown(money):
    return money / (WORLD.money_unit + abs(money))


def share_choosing_software(role, fields, **parameters):
    seats, layout = WORLD.seats.take(WORLD.seats.with_role(role)), WORLD.seats.game.layout
    flat = np.zeros((1, len(seats), layout.size), np.float32)
    for name, value in fields.items():
        flat[..., layout[name]] = value
    policy = ProcessOriented(**parameters)
    policy.reset(seats, Streams([0]))
    return policy.act(Observation.from_flat(layout, flat)).mean()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 1),
        ({"profit_gain": 0}, 0),
        ({"vendor_share": 0}, 0),
        ({"can_staff": 0}, 0),
        ({"last_action": 1}, 1),
        ({"last_action": 1, "profit_gain": -0.1}, 0),
        ({"last_action": 1, "failed": 1}, 0),
        ({"last_action": 0, "failed": 1}, 1),
    ],
)
def test_a_manufacturer_buys_software_if_it_pays_and_is_possible(changes, expected):
    assert share_choosing_software("manufacturer", READY_TO_BUY | changes) == expected


def test_a_cost_minimiser_ignores_lost_revenue():
    fields = READY_TO_BUY | {"profit_gain": -0.1}
    assert share_choosing_software("manufacturer", fields, criterion="cost") == 1
    fields = READY_TO_BUY | {"cost_saving": -0.1}
    assert share_choosing_software("manufacturer", fields, criterion="cost") == 0


@pytest.mark.parametrize(("bound", "expected"), [(1, 0.75), (0.5, 0.5), (0.24, 0)])
def test_a_firm_enters_if_its_random_share_beats_its_last_profit(bound, expected):
    # The market is worth 50 × 4, so it takes a quarter of it to cover 10 and beat 40.
    fields = {"ready_share": 0.5, "entry_cost": shown(10), "last_reward": shown(40)}
    share = share_choosing_software("firm", fields, market_share_bound=bound)
    assert share == pytest.approx(expected, rel=0.03)


def test_no_firm_enters_without_demand():
    assert share_choosing_software("firm", {"entry_cost": shown(1)}) == 0


@pytest.mark.filterwarnings("error")
def test_a_profit_too_large_to_show_keeps_a_firm_in_consultancy():
    assert share_choosing_software("firm", {"ready_share": 1, "last_reward": 1}) == 0


@pytest.mark.parametrize(
    ("profit", "failed", "expected"), [(5, 0, 1), (0, 0, 1), (-1, 0, 0), (0, 1, 0)]
)
def test_a_vendor_stays_until_it_makes_a_loss_or_cannot_hire(profit, failed, expected):
    fields = {"last_action": 1, "last_reward": shown(profit), "failed": failed, "ready_share": 1}
    assert share_choosing_software("firm", fields) == expected


def test_it_plays_any_subset_of_seats():
    world = TechnologyUptake(max_cycles=100)
    world = with_background(world, Fixed(action=0), agents=["manufacturer_3", "firm_0", "firm_9"])
    runs = simulate(world, ProcessOriented(), range(4))
    assert (runs["user_share"][:, -1] == 199 / 200).all()


def test_manufacturers_wait_for_vendors():
    policies = {"manufacturer": ProcessOriented(), "firm": Fixed(action=0)}
    runs = simulate(TechnologyUptake(max_cycles=20, integration_cost=0), policies, per_agent=True)
    assert not runs["action"].any()


@pytest.mark.parametrize(
    ("changes", "most"), [({"markup": 1.75, "manual_cost": 0}, 0.2), ({}, 0.5)]
)
def test_a_minority_of_firms_rush_in_and_few_engineers_end_idle(changes, most):
    runs = simulate(
        TechnologyUptake(max_cycles=100, **changes), ProcessOriented(), range(5000, 5050)
    )
    assert runs["vendor_share"][:, 0].mean() < most
    assert runs["engineers_idle"][:, -1].mean() < 0.15 * 3000


def test_it_refuses_other_games():
    with pytest.raises(UsageError, match="technology_uptake"):
        simulate(ElFarol(), ProcessOriented())
