"""Schedules, subsidies, drawn parameters and what `per_agent` keeps."""

import numpy as np
import pettingzoo
import pytest
import xarray as xr
from support import BAR, ECONOMY, refuses

import coadapt
from coadapt import Choice, Integers, Uniform, simulate, with_background, with_draws
from coadapt.baselines.el_farol import readings
from coadapt.baselines.scenarios import SCENARIOS
from coadapt.baselines.uptake import robustness
from coadapt.envs import ElFarol, TechnologyUptake
from coadapt.policies import CoinFlip, Fixed, ProcessOriented, StatelessQ

ALL_CHANGE = {"price": 0.7, "wage": 2, "licence_fee": 30, "subsidy": 4, "integration_cost": 1}


def test_full_adoption_pays_both_roles_but_nobody_gains_by_adopting_alone():
    never, always = (simulate(TechnologyUptake(), Fixed(action=a), range(5)).mean() for a in (0, 1))
    assert always["mean_reward"] > 1.15 * never["mean_reward"]
    assert all(always[k] > never[k] for k in ("welfare", "manufacturer_profit", "firm_profit"))
    for role in ("manufacturer", "firm"):
        alone = with_background(TechnologyUptake(), Fixed(action=0), focal=1, focal_role=role)
        stays, adopts = (simulate(alone, Fixed(action=a), range(5))["mean_return"] for a in (0, 1))
        assert (stays > adopts).all()


@pytest.mark.parametrize("policy", [ProcessOriented(), StatelessQ()], ids=repr)
def test_a_schedule_changes_nothing_before_its_round(policy):
    economy = TechnologyUptake.of_size(5, max_cycles=15)
    plain, shocked = (
        simulate(world, policy, range(3), per_agent=True)
        for world in (economy, economy.replace(schedule={10: ALL_CHANGE}))
    )
    xr.testing.assert_equal(
        plain.isel(round=slice(10)).drop_vars("mean_return"),
        shocked.isel(round=slice(10)).drop_vars("mean_return"),
    )
    assert (plain["welfare"][:, 10] != shocked["welfare"][:, 10]).all()


@pytest.mark.parametrize(
    "change", [{"licence_fee": 4}, {"subsidy": 9}, {"price": 0.2, "markup": 2}]
)
def test_process_oriented_agents_respond_to_the_values_in_force(change):
    economy = TechnologyUptake(max_cycles=30)
    announced, scheduled, plain = (
        simulate(world, ProcessOriented(), range(3), per_agent=True)["action"]
        for world in (economy.replace(**change), economy.replace(schedule={0: change}), economy)
    )
    assert (announced == scheduled).mean() > 0.999
    assert (announced == plain).mean() < 0.95


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ({5: {"n_firms": 2}}, ["n_firms cannot change", "licence_fee"]),
        ({5: {"prize": 2}}, ["Did you mean 'price'"]),
        ({5: {"price": -1}}, ["price", "-1"]),
        ({5: 0.8}, ["{300={price=0.8}}"]),
        ({-1: {"price": 1}}, ["schedule"]),
        ({5: {"price": 1}, "5": {"wage": 2}}, ["twice"]),
    ],
)
def test_a_bad_schedule_is_explained(schedule, words):
    with refuses(*words):
        TechnologyUptake(schedule=schedule)


SHOCK = {Integers(3, 20): {"price": Uniform(0.5, 0.9)}}


def test_each_episode_plays_the_world_that_was_drawn_for_it_unannounced():
    world = with_draws(ECONOMY, schedule=SHOCK, licence_fee=Choice(5, 12))
    runs = simulate(world, ProcessOriented(), range(12), per_agent=True)
    assert world.seats.game.rules == ECONOMY.seats.game.rules
    assert len(np.unique(runs["drawn_schedule_round"])) > 4
    for seed, run in runs.groupby("seed"):
        round_, price, fee = (
            run[f"drawn_{k}"][0, 0].item()
            for k in ("schedule_round", "schedule_price", "licence_fee")
        )
        fixed = ECONOMY.replace(schedule={0: {"licence_fee": fee}, int(round_): {"price": price}})
        expected = simulate(fixed, ProcessOriented(), [seed], per_agent=True)
        xr.testing.assert_equal(run[list(expected)], expected)


def test_a_drawn_capacity_changes_from_episode_to_episode():
    env, capacities = coadapt.to_pettingzoo(with_draws(BAR, capacity=Integers(3, 5))), set()
    env.max_cycles = 1  # infos show the draws only in the last step
    env.reset(seed=0)
    for _ in range(30):
        info = env.step(dict.fromkeys(env.agents, 1))[4]["patron_0"]
        capacities.add((info["capacity"], info["drawn_capacity"]))
        env.reset()
    assert capacities == {(3, 3), (4, 4), (5, 5)}


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"n_agents": Integers(5, 9)}, ["n_agents cannot be drawn"]),
        ({"max_cycles": Choice(25, 9)}, ["max_cycles cannot be drawn"]),
        ({"capacity": Uniform(3, 9)}, ["capacity", "integer"]),
        ({"capacity": [3, 9]}, ["Choice(3, 9)"]),
        ({"capcity": Integers(3, 9)}, ["Did you mean 'capacity'"]),
        ({"capacity": "integers(9, 3)"}, ["low above"]),
        ({"home_payoff": "uniform(0,5, 1)"}, ["points for decimals"]),
    ],
)
def test_what_cannot_be_drawn_is_refused(parameters, words):
    with refuses(*words):
        with_draws(BAR, **parameters)


def test_schedules_draws_and_sizes_come_from_commands_ids_and_studies(command, tmp_path):
    line = "run uptake -w size_factor=1 -w max_cycles=4 -w schedule={2={subsidy=3}}"
    assert "drawn_price" in command(f"{line} -w price=uniform(1,2)")[1]
    env = pettingzoo.make(
        "parallel", "coadapt/el_farol-v0", minority_game=5, home_payoff=Choice(0, 1)
    )
    assert len(env.possible_agents) == 5
    (tmp_path / "study.toml").write_text(
        'seeds = 4\npolicy.name = "Fixed"\n'
        '[[world]]\nname = "uptake"\nsize_factor = 1\nmax_cycles = 9\nversion = 0\n'
        '[[world]]\nname = "uptake"\nsize_factor = 2\nmax_cycles = 9\n'
        'schedule = {"integers(2, 7)" = {subsidy = 1}}'
    )
    results = coadapt.sweep(tmp_path / "study.toml", "paired", jobs=1).to_xarray()
    old = simulate(ECONOMY.replace(max_cycles=9, markup=1.75, manual_cost=0), Fixed(), range(4))
    assert np.array_equal(results["welfare"][0], old["welfare"])
    shocked = results.isel(world_entry=1)
    assert (
        (shocked["subsidy_cost"] > 0) == (shocked["round"] >= shocked["drawn_schedule_round"])
    ).all()
    sizes = {
        "seeds": 1,
        "world": {"name": "uptake", "size_factor": [1, 3], "max_cycles": 1},
        "policy": {"name": "Fixed", "action": 0},
    }
    summary = coadapt.sweep(sizes, "sizes", jobs=1).summary()
    assert (summary["engineers_consulting"] + summary["engineers_idle"]).tolist() == [150, 450]


def test_a_learner_trains_resumes_and_is_scored_in_a_drawn_world(tmp_path):
    world = with_draws(with_background(BAR, StatelessQ(), 15), capacity=Integers(5, 15))
    keywords = {"steps": 2000, "n_worlds": 4}
    coadapt.train(world, "MAPPO", out=tmp_path, callback=lambda s: s.steps < 700, **keywords)
    resumed = coadapt.train(world, "MAPPO", out=tmp_path, **keywords)
    assert resumed.curve.equals(coadapt.train(world, "MAPPO", **keywords).curve)
    assert coadapt.evaluate(resumed.policy, world, runs=8).runs["return"].notna().all()


def test_per_agent_keeps_traits_effective_actions_and_the_background():
    economy = ECONOMY.replace(irreversible=True)
    players = {"manufacturer": CoinFlip(), "firm": Fixed()}
    whole = simulate(economy, players, range(3), per_agent=True)
    part = simulate(
        with_background(economy, CoinFlip(), role="manufacturer"), Fixed(), range(3), per_agent=True
    )
    for name in ("effective_action", "payoff", "productivity"):
        np.testing.assert_array_equal(part[name], whole[name])
    assert part["participant"][part["is_focal"]].values.tolist() == ["firm_0", "firm_1", "firm_2"]
    assert (part["reward"].values == whole["reward"].values[..., 10:]).all()
    assert whole["effective_action"][:, -1, :10].mean() > 0.9 > whole["action"][:, -1, :10].mean()
    first = coadapt.to_gymnasium_vector(economy, 3).reset(seed=0)[0].reshape(3, 13, -1)
    seen = first[:, :10, economy.seats.game.layout["productivity"]]
    assert 1 - 1 / whole["productivity"].values[:, :10] == pytest.approx(seen, abs=1e-6)
    assert whole["productivity"][:, 10:].isnull().all()


def test_the_robustness_study_finds_a_constant_that_matters(monkeypatch):
    def verdicts(constants, first_seed):
        return dict.fromkeys(robustness.paper.CLAIMS, True) | {"C3": constants["wage"] >= 1}

    assert not robustness.verdicts({"integration_cost": 0}, 0)["C3"]
    monkeypatch.setattr(robustness, "verdicts", verdicts)
    cells = robustness.section(lambda _: None).tables[0].cells.set_index("row")
    assert cells.loc["C3"].tolist()[1:] == ["50%", "100%", "higher wage"]
    assert cells.loc["C4"].tolist()[1:] == ["100%", "100%", ""]


def test_only_some_readings_can_matter_without_evolution(monkeypatch):
    monkeypatch.setattr(readings, "SEEDS", range(3))
    cells = readings.section(lambda _: None).tables[0].cells[1:]
    assert (cells["G = 0"] == cells["G = 0"].iloc[0]).tolist() == [True, False, True, True, False]
    assert cells["G = 10"].is_unique


SMALL = TechnologyUptake.of_size(1, max_cycles=20)


def test_the_order_of_keys_has_no_effect_on_draws():
    shocks = [(Integers(2, 4), {"subsidy": 9}), ("integers(6, 9)", {"subsidy": 0})]
    draws = [("price", Uniform(0.5, 1)), ("wage", "uniform(1, 2)")]
    one, other = (
        simulate(
            with_draws(SMALL, schedule=dict(shocks[::way]), **dict(draws[::way])),
            Fixed(action=1),
            range(4),
        )
        for way in (1, -1)
    )
    xr.testing.assert_identical(one, other)
    assert (one["drawn_schedule_round"] < one["drawn_schedule_round_2"]).all()


def test_two_shocks_may_have_the_same_range_of_rounds():
    shocks = {Integers(2, 16): {"subsidy": 5}, Integers(2, 16): {"price": 0.9}}
    runs = simulate(with_draws(SMALL, schedule=shocks), Fixed(action=1), range(6))
    assert (runs["subsidy_cost"].sum("round") > 0).all()
    assert (runs["drawn_schedule_round"] != runs["drawn_schedule_round_2"]).any()


def test_a_drawn_schedule_adds_to_the_worlds_own():
    subsidised = SMALL.replace(schedule={2: {"subsidy": 50}})
    shocked = with_draws(subsidised, schedule={Integers(10, 12): {"price": 0.9}})
    before, after = (simulate(world, Fixed(action=1)) for world in (subsidised, shocked))
    assert after["subsidy_cost"].sum() == before["subsidy_cost"].sum() > 0
    assert after["welfare"].sum() < before["welfare"].sum()

    bar = ElFarol(max_cycles=9, capacity_schedule={2: 10})
    runs = simulate(with_draws(bar, capacity_schedule={Integers(5, 5): 20}), CoinFlip())
    assert runs["capacity"].values.ravel().tolist() == [60] * 2 + [10] * 3 + [20] * 4


def test_a_choice_among_other_things_than_numbers_records_its_position():
    world = with_draws(SMALL, schedule=Choice({}, {5: {"subsidy": 9}}))
    runs = simulate(world, Fixed(action=1), range(12)).isel(round=-1)
    assert (runs["drawn_schedule"] == (runs["subsidy_cost"] > 0)).all()
    assert 0 < runs["drawn_schedule"].sum() < 12


def test_a_drawn_payoff_is_seen_in_the_announced_unit():
    env = coadapt.to_pettingzoo(with_draws(ElFarol(), crowded_payoff=Choice(-5, -5)))
    env.reset(seed=0)
    first = env.agents[0]
    seen, rewards, *_ = env.step({agent: agent == first for agent in env.agents})
    assert seen[first][-1] == rewards[first] == 1


def test_the_world_of_a_seed_has_the_parameters_drawn_for_it():
    drawn = with_draws(ElFarol(n_agents=10, max_cycles=30), capacity=Integers(0, 9))
    runs = coadapt.simulate(drawn, CoinFlip(), range(8))
    assert [drawn.of_seed(seed).capacity for seed in range(8)] == runs["capacity"][
        :, 0
    ].values.tolist()
    result = coadapt.evaluate(CoinFlip(), {"drawn": drawn}, runs=20)
    assert result.runs["efficiency"].isna().any()  # a bar with no places has none
    assert "nan" not in str(result)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SMALL.replace(schedule={20: {"price": 1}}), "round 20 never comes"),
        (lambda: with_draws(SMALL, price=Uniform(-1, 1)), "TechnologyUptake.price"),
        (
            lambda: with_draws(SMALL.replace(schedule={0: {"wage": 5}}), wage=Uniform(1, 2)),
            "wage would never hold",
        ),
        (
            lambda: with_draws(ElFarol(capacity_schedule={0: 5}), capacity=Integers(1, 2)),
            "capacity would never hold",
        ),
        (
            lambda: with_draws(with_draws(SMALL, wage=Choice(1, 2)), wage=Choice(3, 4)),
            "already draws wage",
        ),
        (
            lambda: pettingzoo.make("parallel", "coadapt/el_farol-v0", minority_game=5, n_agents=7),
            "sets n_agents itself",
        ),
        (
            lambda: pettingzoo.make("parallel", "coadapt/technology_uptake-v0", version=1),
            "version 0",
        ),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(make, message):
    with pytest.raises(coadapt.UsageError, match=message):
        make()


@pytest.mark.parametrize("scenario", ["el_farol/hidden_capacity", "uptake/exit_timing"])
def test_drawn_worlds_that_step_together_play_as_each_would_alone(scenario):
    world = SCENARIOS[scenario].world.base
    together = coadapt.simulate(world, StatelessQ(), [3, 4, 5])
    for seed in (3, 4, 5):
        alone = coadapt.simulate(world.of_seed(seed), StatelessQ(), [seed])
        xr.testing.assert_equal(together[list(alone)].sel(seed=[seed]), alone)
