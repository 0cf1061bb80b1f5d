"""Levers, and the world of the planner who sets them."""

import warnings
from typing import Annotated

import gymnasium
import numpy as np
import pytest
import xarray as xr
from gymnasium.utils.env_checker import check_env
from support import BAR, NIGHTS, going, refuses

import coadapt
from coadapt import Choice, Integers, Uniform, simulate, with_background, with_draws, with_planner
from coadapt.core.ignored_payoffs import IgnoredPayoffWarning
from coadapt.core.levers import Schedule, check_schedule
from coadapt.core.parameters import Real
from coadapt.core.streams import Streams
from coadapt.envs import ElFarol, TechnologyUptake
from coadapt.policies import (
    UCB,
    CoinFlip,
    FeedbackRule,
    Fixed,
    GeneticAR,
    MinorityStrategies,
    MixedEquilibrium,
    NoIntervention,
    PlannerTimetable,
    PredictorPool,
    ProcessOriented,
    StatelessQ,
    TabularQ,
)

pytestmark = pytest.mark.filterwarnings("error::coadapt.core.ignored_payoffs.IgnoredPayoffWarning")

ECONOMY = TechnologyUptake.of_size(2, max_cycles=24)
PUB = BAR.replace(max_cycles=24)
GA, SEEDS = GeneticAR(generations=1), range(3)
# It bootstraps from the next observation, so it notices if that shows a lever too late.
LOOKS_AHEAD = TabularQ(epsilon=0.2, gamma=0.9)


def assert_repeats(planned, plain):
    """To the last bit, in every record and in the population's reward."""
    for name in plain.keys() - {"mean_return", "focal_return", "background_return"}:
        if name not in ("focal_reward", "background_reward"):
            own = planned["population_reward" if name == "mean_reward" else name]
            np.testing.assert_array_equal(own, plain[name], name)


@pytest.mark.parametrize(
    ("world", "population", "lever", "level"),
    [
        (ECONOMY, ProcessOriented(), "subsidy", 25),
        (ECONOMY, LOOKS_AHEAD, "subsidy", -3.3),
        (ECONOMY, ProcessOriented(), "markup", 2),  # which the first observation remembers
        (ECONOMY.replace(information="own_experience"), UCB(), "integration_cost", 3),
        (PUB, GA, "notice", 12),
        (PUB.replace(signal=3), LOOKS_AHEAD, "notice", 5),
        (PUB, StatelessQ(), "capacity", 7),
        (PUB.replace(reward="difference"), LOOKS_AHEAD, "toll", 0.3),
        (PUB.replace(information="own_experience"), UCB(), "toll", 0.9),
        (PUB.replace(information="neighbours", signal=2), LOOKS_AHEAD, "toll", -0.7),
    ],
)
def test_a_constant_lever_repeats_the_plain_world(world, population, lever, level):
    planner = with_planner(world, population, levers={lever: [getattr(world, lever), level]})
    changed = simulate(world.replace(**{lever: level}), population, SEEDS)
    assert_repeats(simulate(planner, Fixed(action=1), SEEDS), changed)
    untouched = simulate(world, population, SEEDS)
    assert_repeats(simulate(planner, NoIntervention(), SEEDS), untouched)
    assert not changed.equals(untouched)


class Doubling(coadapt.WorldWrapper):
    def start(self, streams):
        return _Doubled(self, self.world.start(streams))


class _Doubled(coadapt.EpisodeWrapper):
    def advance(self, actions):
        step = super().advance(actions)
        return step._replace(rewards=2 * step.rewards)


WRAPPERS = {
    "plain": lambda world: world,
    "background": lambda world: with_background(world, LOOKS_AHEAD, focal=3),
    "wrapped background": lambda world: Doubling(with_background(world, LOOKS_AHEAD, focal=3)),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize(
    ("world", "lever", "levels", "draws"),
    [
        (ECONOMY, "subsidy", [0, 40, -5], {}),
        (ECONOMY, "price", [1, 0.2, 3], {"integration_cost": Uniform(5, 50)}),  # in one batch
        (ECONOMY, "wage", [1, 2, 0.5], {"output": Choice(20, 30)}),  # stepping apart
        (ECONOMY.replace(information="own_experience"), "licence_fee", [9.8, 1, 30], {}),
        (PUB, "notice", [None, 3, 19], {"capacity": Integers(5, 15)}),
        (PUB, "toll", [0, 0.5, 2], {}),
    ],
)
def test_a_timetable_repeats_the_schedule(world, lever, levels, draws, wrap):
    def made(rules):
        return wrap(with_draws(rules, **draws) if draws else rules)

    actions, cuts = [1, 0, 2, 1, 2, 1, 0], [2, 3, 7, 8, 12, 17]
    schedule = {t: {lever: levels[a]} for t, a in zip([0, *cuts], actions, strict=True)}
    planner = with_planner(made(world), LOOKS_AHEAD, levers={lever: levels})
    assert_repeats(
        simulate(planner, PlannerTimetable(actions=actions, cuts=cuts), SEEDS),
        simulate(made(world.replace(schedule=schedule)), LOOKS_AHEAD, SEEDS),
    )


def test_a_step_is_the_mean_of_its_rounds_less_the_cost_of_funds():
    levers = {"subsidy": [-2, 30], "price": [1, 0.9, 0.8]}
    planner = with_planner(
        ECONOMY, ProcessOriented(), levers=levers, every=8, objective="welfare", cost_of_funds=0.3
    )
    assert planner.seats.game.actions[4] == "subsidy=30, price=0.9"
    runs = simulate(planner, PlannerTimetable(actions=[4, 2], cuts=[2]), SEEDS)
    schedule = {0: {"subsidy": 30, "price": 0.9}, 16: {"subsidy": -2, "price": 0.8}}
    plain = simulate(ECONOMY.replace(schedule=schedule), ProcessOriented(), SEEDS)
    welfare, paid = (plain[k].values.reshape(3, 3, 8).mean(2) for k in ("welfare", "subsidy_cost"))
    assert (paid[:, 0] > 0).all()
    assert (paid[:, 2] < 0).all()
    assert runs["spending"].values == pytest.approx(paid)
    assert runs["mean_reward"].values == pytest.approx(welfare - 0.3 * paid / 26)
    assert runs["subsidy_level"][0].values.tolist() == [30, 30, -2]


@pytest.mark.parametrize(
    ("objective", "reward"),
    [("societal_benefit", 4 + 0.1 * 2), ("population_reward", 0.5 + 0.05), ("net_reward", 1.05)],
)
def test_revenue_counts_in_the_units_of_the_objective(objective, reward):
    bar = ElFarol(n_agents=4, capacity=4, max_cycles=2)
    planner = with_planner(
        bar, Fixed(), levers={"toll": [0, 0.5]}, objective=objective, cost_of_funds=0.1
    )
    assert simulate(planner, Fixed())["mean_reward"].values == pytest.approx(reward)


@pytest.mark.parametrize("focal", [26, 20], ids=["alone", "with a background"])
def test_by_default_a_subsidy_is_worth_only_what_it_changes(focal):
    world = with_background(ECONOMY, Fixed(), 26 - focal, role="firm")
    planner = with_planner(world, Fixed(), levers={"subsidy": [0, 1000]}, cost_of_funds=0.3)
    without, paid = (simulate(planner, Fixed(action=action)) for action in (0, 1))
    assert (spent := paid["spending"].sum().item() / 26) > 0
    assert (paid - without)["mean_return"].item() == pytest.approx(-0.3 * spent)


def test_the_populations_return_is_over_all_its_rounds():
    planner = with_planner(PUB, StatelessQ(), levers={"toll": [0, 1]}, every=6)
    alone = simulate(PUB, StatelessQ(), SEEDS)["mean_return"].values
    runs = simulate(planner, NoIntervention(), SEEDS)
    assert runs["population_return"].values == pytest.approx(alone)
    assert runs["mean_return"].values == pytest.approx(alone / 6)


@pytest.mark.parametrize(
    ("reward", "goer", "stayer"),
    [("individual", 0.75, 0), ("shared", 0.375, 0.375), ("difference", 0.75, 0)],
)
def test_a_toll_comes_off_the_payoff_of_going(reward, goer, stayer):
    episode = ElFarol(n_agents=4, capacity=2, toll=0.25, reward=reward).start(Streams([0]))
    assert episode.step(going(2, 4)).rewards.tolist() == [[goer, goer, stayer, stayer]]


def test_a_notice_replaces_last_weeks_attendance_and_stays_in_the_history():
    bar = ElFarol(n_agents=4, history=3, schedule={2: {"notice": 0}, 3: {"notice": None}})
    episode = bar.start(Streams([0]))
    steps = [episode.step(going(n, 4)) for n in (1, 2, 3)]
    assert (4 * steps[1].observation["attendance"][0, 0, :2]).tolist() == [0, 1]
    assert (4 * steps[2].observation["attendance"][0, 0]).tolist() == [3, 0, 1]
    assert (4 * episode.state()[0, :3]).tolist() == [3, 2, 1]
    assert [step.records[0, 0] for step in steps] == [1, 2, 3]


def test_the_planner_sees_the_true_attendance_and_the_time_but_no_draw():
    levers = {"notice": [None, 1]}
    planner = with_planner(
        with_draws(PUB, capacity=Integers(3, 9)), Fixed(), levers=levers, every=6
    )
    layout = planner.seats.game.layout
    assert layout == with_planner(PUB, Fixed(), levers=levers, every=6).seats.game.layout
    assert not [name for name in layout.names if "capacity" in name]
    env = coadapt.to_gymnasium(planner)
    env.reset(seed=0)
    seen, _, _, _, info = env.step(1)
    assert seen[layout["attendance"]][0] == pytest.approx(1 / 20)
    assert [seen[layout["mean_attendance"]], seen[layout["elapsed"]]] == [1, 0.25]
    assert seen[layout["last_action"]].tolist() == [0, 1]
    assert (info["attendance"], info["capacity"], info["drawn_capacity"]) == (20, 0, 0)


def subsidiser(world=ECONOMY, **keywords):
    keywords = {"levers": {"subsidy": [0, 20]}, "every": 4, "objective": "welfare"} | keywords
    return with_planner(world, ProcessOriented(), **keywords)


def test_draws_are_the_same_inside_and_outside():
    cost = {"integration_cost": Uniform(30, 300)}
    inside, outside = subsidiser(with_draws(ECONOMY, **cost)), with_draws(subsidiser(), **cost)
    xr.testing.assert_identical(*(simulate(one, CoinFlip(), SEEDS) for one in (inside, outside)))
    runs = simulate(with_draws(subsidiser(), **cost, cost_of_funds=Uniform(0, 1)), Fixed(), SEEDS)
    expected = runs["welfare"] - runs["drawn_cost_of_funds"] * runs["spending"] / 26
    assert runs["mean_reward"].values == pytest.approx(expected.values)


@pytest.mark.parametrize(
    "world",
    [
        with_draws(subsidiser(), integration_cost=Uniform(30, 300)),
        with_planner(PUB, GA, levers={"notice": [None, 12]}, objective="societal_benefit"),
    ],
    ids=["economy", "bar"],
)
def test_it_passes_gymnasiums_check(world):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(coadapt.to_gymnasium(world), skip_render_check=True)


@pytest.mark.parametrize(
    ("algorithm", "steps"),
    [("IPPO", 3000), ("PPO", 2500), (UCB(), 300), ("TabularQ", 2000)],
    ids=str,
)
def test_learners_find_the_toll_that_pays(algorithm, steps):
    pytest.importorskip("stable_baselines3")
    levers, bar = {"toll": [0, 0.5, -0.5]}, ElFarol(n_agents=4, capacity=4, max_cycles=10)
    world = with_planner(bar, Fixed(), levers=levers, objective="attendance", cost_of_funds=0.5)
    settings = {"n_steps": 64, "batch_size": 64, "gamma": 0.1} if algorithm == "PPO" else None
    n_worlds = 4 if algorithm in ("IPPO", "PPO") else 1
    policy = coadapt.train(
        world, algorithm, steps=steps, n_worlds=n_worlds, settings=settings
    ).policy
    assert simulate(world, policy, range(5))["toll_level"].mean() > 0.35


class Gambler:
    def act(self, observation):
        return np.random.random() < 0.5  # noqa: NPY002


def test_a_users_population_is_checked_as_in_simulate():
    world = with_planner(PUB, Gambler, levers={"toll": [0, 1]})
    with pytest.warns(UserWarning, match="global generator"):
        batch, alone = (simulate(world, Fixed(), seeds) for seeds in ([1, 2], [2]))
    xr.testing.assert_equal(batch.sel(seed=[2]), alone)


def test_one_training_takes_worlds_with_different_draws():
    worlds = [with_draws(subsidiser(), wage=Uniform(1, 2), price=Choice(1, 2)), subsidiser()]
    curve = coadapt.train(worlds, UCB(), steps=48).curve
    assert list(curve)[-1] == "subsidy_cost"


def test_evaluate_compares_with_no_intervention_where_the_levels_allow_it():
    worlds = {"can": subsidiser(), "cannot": subsidiser(levers={"subsidy": [5, 20]})}
    runs = coadapt.evaluate(UCB(), worlds, runs=8, name="it").runs
    assert runs.groupby("scenario")["policy"].agg(set).to_dict() == {
        "can": {"it", "no intervention", "coin flipper"},
        "cannot": {"it", "reference"},
    }
    assert (runs.query("policy == 'no intervention'")["spending"] == 0).all()


def test_a_study_sweeps_a_planner_and_the_world_inside(tmp_path):
    (study := tmp_path / "study.toml").write_text("""
        seeds = 2
        policy = {name = "Fixed"}
        [world]
        name = "planner"
        world = "el-farol"
        n_agents = 20
        max_cycles = 12
        population = [{name = "StatelessQ", alpha = 0.9}, "PredictorPool"]
        capacity = [8, "integers(10, 12)"]
        levers = {notice = ["None", 12]}
        objective = "societal_benefit"
        every = 4
    """)
    swept = coadapt.sweep(study, tmp_path / "out", jobs=1).to_xarray()["mean_reward"]
    bar = ElFarol(n_agents=20, capacity=8, max_cycles=12, notice=12)
    named = {"StatelessQ(alpha=0.9)": StatelessQ(alpha=0.9), "PredictorPool": PredictorPool()}
    for label, population in named.items():
        benefit = simulate(bar, population, range(2))["societal_benefit"].values
        own = swept.sel(world_population=label, world_capacity="8").values
        assert own == pytest.approx(benefit.reshape(2, 3, 4).mean(2))


def test_an_id_takes_a_preset_and_changes_to_it():
    env = gymnasium.make("coadapt/planner-v0", integration_cost=120, max_cycles=50, every=5)
    world = env.unwrapped.world
    assert (world.max_cycles, world.cost_of_funds, world.world.integration_cost) == (10, 0.3, 120)
    tolls = gymnasium.make("coadapt/planner-v0", preset="toll").unwrapped.world
    assert tolls.seats.game.actions[1] == "toll=0.4"
    small = gymnasium.make("coadapt/planner-v0", max_episode_steps=20, size_factor=2).unwrapped
    assert (small.world.max_cycles, len(small.world.world.seats)) == (20, 26)
    with refuses("Did you mean 'notice'"):
        gymnasium.make("coadapt/planner-v0", preset="notices")


class Charged(coadapt.WorldWrapper):
    fee: Annotated[Real, coadapt.Lever(lambda fee, records: -fee * records["attendance"])] = 0.0
    schedule: Schedule = ()

    def check(self):
        check_schedule(self)

    def start(self, streams):
        episode = _Charging(self, self.world.start(streams))
        episode.levers = coadapt.Levers(self, len(streams))
        return episode


class _Charging(coadapt.EpisodeWrapper):
    def advance(self, actions):
        step = super().advance(actions)
        return step._replace(rewards=step.rewards - self.levers["fee"][:, None] * actions)


def test_a_users_lever_serves_a_planner_and_a_schedule_beside_the_levers_inside():
    levers = {"fee": [0, 0.5], "notice": [None, 3]}
    planner = with_planner(Charged(PUB), StatelessQ(), levers=levers)
    planned = simulate(planner, PlannerTimetable(actions=[0, 3], cuts=[5]), SEEDS)
    scheduled = Charged(PUB.replace(schedule={5: {"notice": 3}}), schedule={5: {"fee": 0.5}})
    assert_repeats(planned, simulate(scheduled, StatelessQ(), SEEDS))
    assert_repeats(planned, simulate(PUB.replace(schedule={5: {"toll": 0.5}}), StatelessQ(), SEEDS))
    assert (planned["spending"] == -planned["fee_level"] * planned["attendance"]).all()


def charged(fee_of):
    """A new class, whose episode charges `fee_of(episode)`."""

    class Charging(coadapt.EpisodeWrapper):
        rounds = 0

        def advance(self, actions):
            self.rounds += 1
            step = super().advance(actions)
            return step._replace(rewards=step.rewards - np.reshape(fee_of(self), (-1, 1)) * actions)

    class Own(Charged):
        def start(self, streams):
            episode = Charging(self, self.world.start(streams))
            episode.levers = coadapt.Levers(self, len(streams))
            return episode

    return Own


@pytest.mark.parametrize(
    "use",
    [
        lambda cls: with_planner(cls(PUB), Fixed(), levers={"fee": [0, 1]}),
        lambda cls: simulate(cls(PUB, schedule={3: {"fee": 1}}), Fixed()),
        lambda cls: with_draws(cls(PUB), schedule={Integers(1, 3): {"fee": 1}}),
    ],
    ids=["planner", "schedule", "drawn schedule"],
)
def test_a_lever_that_its_episode_does_not_obey_is_refused(use):
    class Forgetful(Charged):
        start = Doubling.start

    with refuses("fee", "self.levers = coadapt.Levers"):
        use(Forgetful)
    with refuses("lever fee of Own does nothing", "world.fee"):
        use(charged(lambda episode: episode.wrapper.fee))
    use(charged(lambda episode: episode.levers["fee"] if episode.rounds == 24 else 0))
    use(charged(lambda episode: episode.levers["fee"] if episode.rounds > 24 else 0))


def test_a_subclass_that_changes_a_default_keeps_the_lever():
    class Small(ElFarol):
        capacity: int = 3

    runs = simulate(Small(max_cycles=2, capacity_schedule={1: 5}), Fixed())
    assert runs["capacity"].values.tolist() == [[3, 5]]


@pytest.mark.parametrize(
    ("world", "keywords", "words"),
    [
        (ECONOMY, {"levers": {"subsidi": [0, 1]}}, ["Did you mean 'subsidy'"]),
        (ECONOMY, {"levers": {"n_firms": [2, 3]}}, ["n_firms cannot change", "licence_fee"]),
        (NIGHTS, {"levers": {"capacity": [2, 3]}}, ["BarNights has no lever"]),
        (ECONOMY, {"levers": {}}, ["needs a lever", "subsidy"]),
        (ECONOMY, {"levers": {"subsidy": 5}}, ["list of levels"]),
        (ECONOMY, {"levers": ["subsidy"]}, ["list of levels"]),
        (ECONOMY, {"levers": {"subsidy": [5]}}, ["2 to 10,000 actions, not 1"]),
        (ECONOMY, {"levers": {"subsidy": [5, 5.0]}}, ["twice"]),
        (ECONOMY, {"levers": {"subsidy": [0, None]}}, ["subsidy", "None"]),
        (ECONOMY, {"levers": {"subsidy": [0, "5"]}}, ["must be a number"]),
        (ECONOMY, {"levers": {"subsidy": [0, np.nan]}}, ["subsidy", "nan"]),
        (ECONOMY, {"levers": {"price": [1, -1]}}, ["price", "-1"]),
        (ECONOMY, {"every": 5}, ["every must divide", "24"]),
        (ECONOMY, {"objective": "wellfare"}, ["Did you mean 'welfare'"]),
        (ECONOMY, {"cost_of_funds": -1}, ["cost_of_funds"]),
        (ECONOMY, {"levers": {"wage": [1, 2]}, "cost_of_funds": 1}, ["spend nothing"]),
        (ECONOMY.replace(schedule={3: {"subsidy": 1}}), {}, ["drawn or scheduled"]),
        (with_draws(ECONOMY, subsidy=Choice(1, 2)), {}, ["drawn or scheduled"]),
        (with_draws(ECONOMY, schedule={Integers(1, 2): {"subsidy": 1}}), {}, ["or scheduled"]),
        (PUB.replace(capacity_schedule={3: 1}), {"levers": {"capacity": [1, 2]}}, ["scheduled"]),
        (PUB, {"levers": {"notice": [None, 21]}}, ["more than the 20 patrons"]),
        (PUB, {"levers": {"notice": [None, 2.5]}}, ["notice", "integer"]),
        (PUB.replace(information="neighbours"), {"levers": {"notice": [1, 2]}}, ["'neighbours'"]),
        (subsidiser(), {}, ["already a planner"]),
    ],
)
def test_a_bad_lever_or_level_is_explained(world, keywords, words):
    with refuses(*words):
        with_planner(world, StatelessQ(), **{"levers": {"subsidy": [0, 1]}} | keywords)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ElFarol(notice=3, information="own_experience"), ["notice", "'own_experience'"]),
        (lambda: ElFarol(schedule={3: {"notice": 101}}), ["more than the 100"]),
        (lambda: ElFarol(schedule={3: {"capacity": 9}}), ["capacity_schedule"]),
        (lambda: with_planner(PUB, ProcessOriented(), levers={"toll": [0, 1]}), ["cannot play"]),
        (lambda: with_draws(subsidiser(), subsidy=Choice(1, 2)), ["drawn or scheduled"]),
        (lambda: PlannerTimetable(actions=[0, 1], cuts=[]), ["one more of actions"]),
        (lambda: PlannerTimetable(cuts=[5], period=5), ["step 5 never comes"]),
        (lambda: FeedbackRule(actions=[0, 1, 0], cuts=[2, 1]), ["must rise"]),
        (lambda: simulate(subsidiser(), FeedbackRule(field="users")), ["only user_share"]),
        (lambda: simulate(subsidiser(), FeedbackRule(actions=[2, 0])), ["from 0 to 1"]),
        (lambda: simulate(subsidiser(), PlannerTimetable(cuts=[6])), ["step 6 never", "has 6"]),
        (lambda: simulate(subsidiser(), FeedbackRule(field="user_share", cuts=[6])), ["0 to 1"]),
    ],
)
def test_other_mistakes_are_explained(make, words):
    with refuses(*words):
        make()


def test_the_rules_change_action_at_their_cuts():
    world = with_planner(PUB, Fixed(), levers={"toll": [0, 1, 2]}, every=4)

    def tolls(rule):
        return simulate(world, rule)["toll_level"].values[0].tolist()

    assert tolls(PlannerTimetable(actions=[2, 1], cuts=[1], period=4)) == [2, 1, 1, 1, 2, 1]
    assert tolls(FeedbackRule(field="elapsed", actions=[2, 0, 1], cuts=[0.2, 0.5])) == [
        2,
        2,
        0,
        1,
        1,
        1,
    ]


@pytest.mark.parametrize(("record", "cut"), [("attendance", 11), ("population_reward", -3)])
def test_a_feedback_rule_cuts_a_record_in_its_own_units(record, cut):
    world = with_planner(PUB.replace(home_payoff=-7), CoinFlip(), levers={"toll": [0, 1]})
    runs = simulate(world, FeedbackRule(field=f"mean_{record}", actions=[0, 1], cuts=[cut]))
    tolled = runs["toll_level"].values[0, 1:]
    assert 0 < tolled.mean() < 1
    assert (tolled == (runs[record].values[0, :-1] >= cut)).all()


def test_its_pictures_count_steps_and_show_its_levers():
    env = coadapt.to_gymnasium(world := subsidiser(), render_mode="ansi")
    env.reset(seed=0)
    env.step(1)
    assert env.render().startswith("Technology uptake, step 1")
    assert world.display.panels == ("subsidy_level", "spending")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: with_planner(PUB, GA, levers={"toll": [0, 5]}), "GeneticAR.* ignores toll"),
        (lambda: simulate(PUB.replace(toll=5), PredictorPool()), "ignores toll"),
        (lambda: simulate(PUB.replace(toll=5), MixedEquilibrium()), "ignores toll"),
        (lambda: simulate(PUB.replace(crowded_payoff=-5), GA), "ignores crowded_payoff:"),
        (lambda: simulate(PUB.replace(schedule={3: {"toll": 1}}), GA), "ignores toll"),
        (lambda: simulate(with_draws(PUB, toll=Uniform(0, 1)), GA), "ignores toll"),
        (lambda: simulate(with_background(PUB.replace(toll=1), GA, 19), UCB()), "GeneticAR"),
        (
            lambda: coadapt.train(with_background(PUB.replace(toll=1), GA, 19), UCB(), steps=9),
            "GeneticAR",
        ),
    ],
)
def test_a_payoff_that_the_agents_ignore_draws_a_warning(make, message):
    with pytest.warns(IgnoredPayoffWarning, match=message):
        make()


def test_a_study_warns_once_and_before_it_plays(tmp_path):
    world = {"name": "el_farol", "n_agents": 5, "max_cycles": 3, "toll": [0, 1, 5]}
    study = {"seeds": 1, "world": world, "policy": {"name": "PredictorPool"}}
    with pytest.warns(IgnoredPayoffWarning) as caught:
        coadapt.sweep(study, tmp_path, jobs=1)
    assert [one.category for one in caught].count(IgnoredPayoffWarning) == 1


@pytest.mark.parametrize(
    ("world", "policy"),
    [
        (PUB, GA),
        (PUB.replace(toll=0.001, home_payoff=0.1), StatelessQ()),
        (PUB.replace(crowded_payoff=-5), MixedEquilibrium()),
        (PUB.replace(toll=5), CoinFlip()),
        (ElFarol.minority_game(11, max_cycles=5), MinorityStrategies()),
    ],
)
def test_no_other_payoff_draws_a_warning(world, policy):
    with warnings.catch_warnings(record=True) as caught:
        simulate(world, policy)
    assert not caught
