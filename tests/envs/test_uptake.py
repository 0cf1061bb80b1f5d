import copy
import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats
from uptake_twin import Twin

from coadapt.core.errors import UsageError
from coadapt.core.levers import levers_of
from coadapt.core.simulation import simulate
from coadapt.core.streams import Streams
from coadapt.envs import TechnologyUptake
from coadapt.envs.uptake import economy
from coadapt.policies import CoinFlip, Fixed, StatelessQ

# Two equal manufacturers and one firm, with no chance in any payoff.
TINY = TechnologyUptake(
    n_manufacturers=2,
    n_firms=1,
    n_engineers=30,
    max_productivity=1,
    price=2,
    output=20,
    software_yield=0.9,
    wage=2,
    markup=0.5,
    manual_cost=0,
    licence_fee=7,
    fixed_cost=1,
    consultants=4.5,
    integrators=3,
    integration_cost=12,
    integration_spread=0,
    network_exponent=1,
    network_dilution=0,
    maturity_rate=0.5,
    maintainers=1,
    developers=6,
    experience_exponent=1,
)


def play(world, *rounds, seed=0):
    """The episode, and each round's rewards and records by name."""
    episode, outcomes = world.start(Streams([seed])), []
    for actions in rounds:
        step = episode.step(np.array([actions], np.int8))
        records = dict(zip(world.records, step.records[0], strict=True))
        outcomes.append({"rewards": step.rewards[0].tolist(), **records})
    return episode, outcomes


def engineers(outcome):
    prefix = "engineers_"
    return {k.removeprefix(prefix): n for k, n in outcome.items() if k.startswith(prefix) and n}


def test_a_round_of_consultancy():
    _, [outcome] = play(TINY, [0, 0, 0])
    assert outcome["rewards"] == [40 - 5 * 3 - 1, 40 - 5 * 3 - 1, 10 * 1]
    assert engineers(outcome) == {"consulting": 10, "idle": 20}
    assert outcome["welfare"] == (80 - 2) / 3


def test_manual_work_is_a_real_cost_and_a_subsidy_only_a_transfer():
    world = TINY.replace(manual_cost=3, subsidy=5)
    _, [consulting, software] = play(world, [0, 0, 0], [1, 1, 1])
    _, [_, unaided] = play(TINY, [0, 0, 0], [1, 1, 1])
    assert consulting["rewards"] == [40 - 5 * 3 - 1 - 3, 40 - 5 * 3 - 1 - 3, 10]
    assert (consulting["welfare"], consulting["subsidy_cost"]) == ((80 - 2 - 6) / 3, 0)
    assert np.subtract(software["rewards"], unaided["rewards"]).tolist() == [5, 5, 0]
    assert (software["welfare"], software["subsidy_cost"]) == (unaided["welfare"], 10)


def test_entry_needs_developers_once_and_the_network_cheapens_integration():
    _, [first, second] = play(TINY, [1, 1, 1], [1, 1, 1])
    assert first["rewards"] == [36 - 6 - 7 - 12 - 1, 36 - 6 - 7 - 12 - 1, 14 - 2 * 7]
    assert engineers(first) == {"development": 6, "maintenance": 1, "integration": 6, "idle": 17}
    assert (first["network"], second["network"]) == (1, 1.5)
    assert second["rewards"] == [36 - 6 - 7 - 6 - 1, 36 - 6 - 7 - 6 - 1, 14 - 2]
    assert engineers(second) == {"maintenance": 1, "integration": 6, "idle": 23}


def test_experience_cheapens_development():
    _, [_, entry] = play(TINY, [0, 0, 0], [1, 1, 1])
    assert entry["engineers_development"] == 6 / (1 + 2)


def test_without_a_vendor_a_manufacturer_pays_its_costs_and_earns_nothing():
    episode, [outcome] = play(TINY, [1, 0, 0])
    assert outcome["rewards"] == [-6 - 12 - 1, 24, 5]
    assert (outcome["user_share"], outcome["failure_share"], outcome["network"]) == (0, 0.5, 0)
    assert episode.observation["failed"].tolist() == [[1, 0, 0]]


def test_without_a_consultancy_a_manufacturer_pays_its_fixed_cost():
    _, [outcome] = play(TINY, [0, 1, 1])
    assert outcome["rewards"] == [-1, 10, 7 - 14]


def test_a_firm_that_cannot_hire_its_whole_staff_is_not_on_the_market():
    episode, [outcome] = play(TINY.replace(n_engineers=6), [1, 1, 1])
    assert (outcome["vendor_share"], outcome["failure_share"], outcome["rewards"][2]) == (0, 1, 0)
    assert episode.observation["failed"][0, 2] == 1


def test_integrators_who_are_laid_off_can_be_hired_only_a_round_later():
    _, outcomes = play(TINY.replace(n_engineers=10), [1, 1, 0], [0, 0, 0], [0, 0, 0])
    assert [engineers(outcome) for outcome in outcomes] == [
        {"integration": 6, "idle": 4},
        {"idle": 10},
        {"consulting": 10},
    ]


def test_maturity_is_lost_on_leaving():
    _, outcomes = play(TINY, [1, 1, 1], [0, 1, 1], [1, 1, 1])
    assert [outcome["network"] for outcome in outcomes] == [1, 0.75, 0.5 + 0.875]


def test_irreversible_adoption_binds_only_manufacturers_that_have_used_software():
    world = TINY.replace(irreversible=True)
    episode, _ = play(world, [1, 0, 1], [0, 0, 0], [0, 0, 0])
    assert episode.actions.tolist() == episode.observation["last_action"].tolist() == [[1, 0, 0]]
    episode, _ = play(world, [1, 0, 0], [0, 0, 0])
    assert episode.actions.tolist() == [[0, 0, 0]]


def test_no_seat_is_favoured_when_engineers_run_short():
    world = TINY.replace(n_manufacturers=4, n_engineers=5, max_cycles=2000)
    produced = simulate(world, Fixed(action=0), per_agent=True)["reward"][0, :, :4] > 0
    assert (produced.sum("agent") == 1).all()
    assert produced.mean("round").values == pytest.approx(0.25, abs=0.04)


def test_the_start_is_the_papers():
    world = TechnologyUptake()
    episode = world.start(Streams([0, 1]))
    assert episode.firms["staff"].sum(1).tolist() == [2000, 2000]
    assert episode.idle.tolist() == [1000, 1000]
    assert not episode.actions.any()
    productivity = episode.manufacturers["productivity"][0]
    pareto = stats.truncpareto(world.pareto_shape, world.max_productivity)
    assert sorted((200 * pareto.cdf(productivity)).astype(int)) == list(range(200))
    assert abs(stats.spearmanr(productivity, range(200)).statistic) < 0.25


def test_of_size():
    assert TechnologyUptake.of_size(20).parameters == TechnologyUptake().parameters
    small = TechnologyUptake.of_size(1, price=2, n_engineers=100)
    assert (small.n_manufacturers, small.n_firms, small.n_engineers, small.price) == (10, 3, 100, 2)
    with pytest.raises(UsageError, match="factor"):
        TechnologyUptake.of_size(0.5)


def test_an_economy_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr("coadapt.core.cost.MAX_BYTES", 2**20)
    with pytest.raises(UsageError, match="n_manufacturers"):
        TechnologyUptake.of_size(2000)


def test_identity_is_one_more_field():
    plain, _ = play(TINY, [1, 0, 1])
    marked, _ = play(TINY.replace(observe_identity=True), [1, 0, 1])
    assert marked.observation["identity"].tolist() == [[0, 0.5, 1]]
    np.testing.assert_array_equal(marked.observation.flat()[..., :-1], plain.observation.flat())


def test_the_state_is_laid_out_as_declared():
    episode, _ = play(TINY, [1, 0, 1])
    state, layout = episode.state()[0], TINY.state_layout
    assert len(state) == layout.size
    assert state[layout["last_actions"]].tolist() == [1, 0, 1]
    assert state[layout["maturity"]].tolist() == [0.5, 0]
    assert state[layout["user_share"]] == 0.5
    assert state[layout["entry_cost"]] == pytest.approx(14 / (14 + TINY.money_unit))


@pytest.mark.parametrize("factor", [5, 20, 500])
def test_a_manufacturers_gain_is_easy_to_read_at_any_size(factor):
    world = TechnologyUptake.of_size(factor)
    m, episode = world.n_manufacturers, world.start(Streams([0]))
    assert np.median(episode.observation["profit_gain"][0, :m]) < -0.3
    for _ in range(100):
        episode.step(np.ones_like(episode.actions))
    assert np.median(episode.observation["profit_gain"][0, :m]) > 0.2


def test_a_seed_runs_the_same_alone_and_in_a_batch():
    world = TechnologyUptake.of_size(3, max_cycles=150)
    batch = simulate(world, StatelessQ(), [4, 5, 6], per_agent=True)
    assert batch.sel(seed=[5]).equals(simulate(world, StatelessQ(), [5], per_agent=True))
    assert not np.array_equal(batch["reward"][0], batch["reward"][1])


def test_actions_do_not_shift_the_worlds_draws():
    world = TINY.replace(integration_spread=0.5, network_exponent=0)
    gains = [
        play(world, *[actions] * 3)[0].observation["profit_gain"].tolist()
        for actions in ([0, 0, 0], [1, 1, 1])
    ]
    assert gains[0] == gains[1] != play(world, [0, 0, 0])[0].observation["profit_gain"].tolist()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_plays_on_alike_and_returned_arrays_stay_as_they_were(clone):
    episode = TechnologyUptake.of_size(2).start(Streams([0, 1]))
    rounds = np.random.default_rng(0).integers(0, 2, (5, 2, 26), np.int8)
    step = episode.step(rounds[0])
    returned = [step.observation.own, step.observation.shared, *step[1:], episode.actions]
    before, other = copy.deepcopy(returned), clone(episode)
    for actions in rounds[1:]:
        np.testing.assert_array_equal(episode.step(actions).rewards, other.step(actions).rewards)
    np.testing.assert_equal(returned, before)


def test_head_counts_are_recorded_as_integers():
    runs = simulate(TechnologyUptake(max_cycles=3), CoinFlip())
    assert runs["engineers_idle"].dtype.kind == "i"


SIZES = {
    "n_manufacturers": st.integers(1, 25),
    "n_firms": st.integers(1, 6),
    "n_engineers": st.integers(0, 400),
    "irreversible": st.booleans(),
}
SHARES = [
    "initial_employment",
    "integrator_exponent",
    "integration_spread",
    "network_dilution",
]
SUMS = [
    "price",
    "markup",
    "manual_cost",
    "subsidy",
    "licence_fee",
    "fixed_cost",
    "output",
    "integration_cost",
]
NEEDS = ["wage", "consultants", "integrators", "developers"]
EXPONENTS = ["network_exponent", "experience_exponent"]


def between(low, high):
    return st.integers(0, 997).map(lambda step: low + (high - low) * step / 997)


def extreme(low, high):
    return st.sampled_from([low, high]) | st.floats(low, high)


plausible_worlds = st.builds(
    TechnologyUptake,
    **SIZES,
    **dict.fromkeys(SHARES + EXPONENTS, between(0, 1)),
    **dict.fromkeys(SUMS + NEEDS, between(0.31, 12.3)),
    software_yield=between(0.5, 1.2),
    maturity_rate=between(0.01, 1),
    maintainers=st.integers(1, 3),
    schedule=st.dictionaries(
        st.integers(0, 19),
        st.dictionaries(st.sampled_from(list(levers_of(TechnologyUptake()))), between(0.31, 12.3)),
    ),
)
extreme_worlds = st.builds(
    TechnologyUptake,
    **SIZES | {"n_engineers": st.sampled_from([0, 1, 100, 10**9])},
    **dict.fromkeys(SHARES, extreme(0, 1)),
    **dict.fromkeys([*SUMS, "software_yield"], extreme(0, 1e9)),
    **dict.fromkeys([*NEEDS, "pareto_shape"], extreme(1e-9, 1e9)),
    **dict.fromkeys(EXPONENTS, extreme(0, 4)),
    max_productivity=extreme(1, 1e9),
    maturity_rate=extreme(5e-324, 1),
    maintainers=st.sampled_from([1, 10**9]),
    observe_identity=st.booleans(),
)
seeds = st.integers(0, 2**32)


def random_rounds(world, seed):
    """Actions for one world, including rounds in which a whole role does the same."""
    rng, sizes = np.random.default_rng(seed), [world.n_manufacturers, world.n_firms]
    for _ in range(20):
        chances = rng.choice([0, 0.2, 0.5, 0.8, 1], 2).repeat(sizes)
        yield (rng.random((1, sum(sizes))) < chances).astype(np.int8)


@given(plausible_worlds, seeds)
@example(TechnologyUptake(), 0)
def test_the_kernel_matches_its_slow_twin(world, seed):
    episode, layout = world.start(Streams([seed])), world.seats.game.layout
    streams, n_draws = Streams([seed]).for_world(), economy.draws_per_round(world.n_manufacturers)
    productivities, staffs = episode.manufacturers["productivity"][0], episode.firms["staff"][0]
    twin = Twin(world, productivities, staffs, streams.uniform(n_draws)[0])
    for actions in random_rounds(world, seed):
        seen = [[fields.get(name, 0) for name in layout.names] for fields in twin.observations()]
        np.testing.assert_allclose(episode.observation.flat()[0], seen, atol=1e-6)
        step, records = episode.step(actions), twin.play(actions[0], streams.uniform(n_draws)[0])
        agents = twin.manufacturers + twin.firms
        assert episode.actions[0].tolist() == [agent.action for agent in agents]
        np.testing.assert_allclose(step.rewards[0], [agent.profit for agent in agents], atol=1e-9)
        np.testing.assert_allclose(step.records[0], [records[k] for k in world.records], atol=1e-9)


@given(plausible_worlds | extreme_worlds, seeds)
@example(TechnologyUptake(n_firms=1, n_engineers=0), 0)
def test_engineers_are_conserved_and_nobody_produces_without_staff_and_a_supplier(world, seed):
    episode, m = world.start(Streams([seed])), world.n_manufacturers
    makers, firms, schedule = episode.manufacturers[0], episode.firms[0], dict(world.schedule)
    for round_, actions in enumerate(list(random_rounds(world, seed))):
        world = world.replace(**dict(schedule.get(round_, ())))
        step = episode.step(actions)
        counts = engineers(dict(zip(world.records, step.records[0], strict=True)))
        assert all(count > 0 for count in counts.values())
        assert sum(counts.values()) == world.n_engineers
        assert makers["staff"].sum() + firms["staff"].sum() + episode.idle[0] == world.n_engineers

        produced, software = makers["supplier"] != economy.NOBODY, episode.actions[0] == 1
        assert (step.rewards[0, :m][~produced] <= -world.fixed_cost).all()
        users, clients = makers[produced & software[:m]], makers[produced & ~software[:m]]
        assert (users["staff"] == users["integrators"]).all()
        assert software[m:][users["supplier"]].all()
        assert (firms["staff"][users["supplier"]] >= world.maintainers).all()
        assert not software[m:][clients["supplier"]].any()
        hired_out = np.bincount(clients["supplier"], clients["consultants"], world.n_firms)
        assert (hired_out == firms["staff"])[~software[m:]].all()


@given(plausible_worlds, seeds)
def test_payments_between_agents_balance(world, seed):
    """Fees, bills, wages and subsidies only move money, so welfare is output less real costs."""
    episode, m = world.start(Streams([seed])), world.n_manufacturers
    makers = episode.manufacturers[0]
    announced, schedule = world, dict(world.schedule)
    for round_, actions in enumerate(random_rounds(announced, seed)):
        world = world.replace(**dict(schedule.get(round_, ())))
        integration = makers["integration_cost"].copy()
        step = episode.step(actions)
        software, produced = episode.actions[0, :m], makers["supplier"] != economy.NOBODY
        output = world.output * makers["productivity"] * world.software_yield**software * produced
        manual = world.manual_cost * makers["productivity"] * produced * (1 - software)
        surplus = (world.price * output - world.fixed_cost - integration * software - manual).sum()
        subsidies = step.records[0, list(world.records).index("subsidy_cost")]
        assert subsidies == pytest.approx(world.subsidy * (software * produced).sum())
        wages = world.wage * (world.n_engineers - episode.idle[0])
        welfare = step.records[0, list(world.records).index("welfare")]
        assert step.rewards.sum() + wages - subsidies == pytest.approx(surplus, abs=1e-7)
        assert welfare * len(world.seats) == pytest.approx(surplus, abs=1e-7)


@pytest.mark.filterwarnings("error")
@given(plausible_worlds | extreme_worlds, seeds)
def test_everything_is_finite_and_within_its_bounds(world, seed):
    episode = world.start(Streams([seed]))
    for actions in random_rounds(world, seed):
        for values, layout in [
            (episode.observation.flat(), world.seats.game.layout),
            (episode.state(), world.state_layout),
        ]:
            low, high = layout.bounds()
            assert values.dtype == np.float32
            assert ((low <= values) & (values <= high)).all()
        step = episode.step(actions)
        assert np.isfinite(step.rewards.astype(np.float32)).all()
        assert np.isfinite(step.records).all()
