"""A user's world, with only its parameters, seats, records and rules."""

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test
from support import refuses

import coadapt
from coadapt import Feature, registry
from coadapt.core.seats import STATE_ENCODERS
from coadapt.evaluation import figures
from coadapt.policies import Bell, CoinFlip, Fixed, TabularQ


class Auction(coadapt.Parameters, coadapt.World):
    """Everyone is paid its own bid."""

    max_cycles: int = 6
    stakes: list[float] = [50.0]  # noqa: RUF012
    record: str = "top_bid"

    @property
    def seats(self):
        layout = coadapt.Layout([], [Feature("bids", high=3, length=2)])
        roles, rules = {"buyer": 3, "seller": 2}, {"capacity": 1, "n_agents": 5}
        return coadapt.Game("auction", roles, layout, rules, 100, ["0", "1", "2", "3"]).all_seats()

    @property
    def records(self):
        return {self.record: coadapt.Record("The highest bid, less one")}

    def start(self, streams):
        return Bidding(self, len(streams))


class Bidding(coadapt.Episode):
    def __init__(self, world, n_worlds):
        self.world = world
        self.observation = world.seats.game.layout.observe(n_worlds, 5, bids=0)

    def advance(self, actions):
        bids = np.stack([actions, self.observation["bids"][..., 0]], axis=2)
        seen = self.observation.layout.observe(*actions.shape, bids=bids)
        return coadapt.Step(seen, actions * int(self.world.stakes[0]), actions.max(1)[:, None] - 1)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(STATE_ENCODERS, "auction", None)
    monkeypatch.setattr(
        registry.table, "_ENTRIES", {entry.name: entry for entry in registry.entries()}
    )
    coadapt.register_world(
        Auction, name="sale", reference=Fixed(action=2), state_encoder=lambda game: {"bids": [1.5]}
    )


def test_it_has_ids_a_state_and_a_picture(registered):
    env = pettingzoo.make("parallel", "coadapt/sale-v0", render_mode="rgb_array")
    parallel_api_test(env, 10)
    env.reset()
    env.step(dict.fromkeys(env.agents, 3))
    assert env.state().tolist() == [3, 0] * 5
    assert env.state_space.contains(env.state())
    assert env.render().shape == (320, 720, 3)
    one = gymnasium.make("coadapt/sale-v0", role="seller")
    one.reset()
    assert one.step(0)[4]["background_reward"] == 100


def test_it_is_trained_swept_and_evaluated_under_its_own_entry(registered, tmp_path):
    policy = coadapt.train(Auction(), TabularQ(), steps=5000).policy
    result = coadapt.evaluate({"mine": policy}, "sale", runs=8)
    assert result.difference("sale/everyone", "mine").low > 200
    assert result.runs["score"].isna().all()
    study = {
        "seeds": 1,
        "world": {"name": "sale"},
        "seats": {"focal": 1},
        "policy": {"name": "TabularQ"},
    }
    assert coadapt.sweep(study, tmp_path, jobs=1).summary()["background_reward"].item() == 100
    with refuses("already registered"):
        coadapt.register_world(Auction, name="uptake")


def test_it_needs_no_entry_and_is_not_taken_for_a_bar():
    assert coadapt.simulate(Auction(), Fixed(action=3))["mean_return"].item() == 6 * 150
    actions = coadapt.simulate(Auction(), CoinFlip(), range(99), per_agent=True)["action"]
    assert actions.mean() == pytest.approx(1.5, abs=0.1)
    assert set(coadapt.evaluate(Fixed(), Auction(), runs=8).runs["policy"]) == {
        "Fixed()",
        "reference",
    }
    with refuses("two actions"):
        coadapt.simulate(Auction(), Bell())
    with refuses("encoder="):
        coadapt.simulate(Auction(), TabularQ())


def test_its_parameters_are_frozen_all_the_way_down():
    with pytest.raises(TypeError):
        Auction().stakes[0] = 1


@pytest.mark.parametrize(
    "changes", [{"max_cycles": 0}, {"record": "mean_reward"}, {"record": "steps"}]
)
def test_what_would_spoil_its_results_is_refused(changes):
    with refuses(str(*changes.values())):
        coadapt.simulate(Auction(**changes), Fixed())


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda step: step._replace(rewards=step.rewards[0]), ["rewards", "(1, 5)"]),
        (lambda step: step._replace(rewards=step.rewards * np.nan), ["NaN", "round 0"]),
        (lambda step: step._replace(records=np.zeros((1, 2))), ["records", "(1,)"]),
    ],
)
def test_a_mistake_in_its_rules_is_named(spoil, words, monkeypatch):
    advance = Bidding.advance
    monkeypatch.setattr(Bidding, "advance", lambda *arguments: spoil(advance(*arguments)))
    with refuses(*words):
        coadapt.simulate(Auction(), Fixed())


def test_a_parameter_may_have_the_name_of_an_adapters_attribute():
    class Named(Auction):
        rewards: str = "plain"
        agents: int = 5

    env = coadapt.to_pettingzoo(Named(), "aec")
    env.reset()
    assert env.rewards == dict.fromkeys(env.agents, 0)


def test_every_anchored_scenario_of_an_unregistered_world_is_drawn():
    anchors = coadapt.Anchors(Fixed(action=1), gap=100)
    scenarios = {
        name: coadapt.Scenario(name, Auction(max_cycles=rounds), anchors)
        for name, rounds in [("short", 2), ("long", 4)]
    }
    (picture,) = figures.scores(coadapt.evaluate(Fixed(action=2), scenarios, runs=8))
    assert {label.get_text() for label in picture.figure.axes[0].get_yticklabels()} == {*scenarios}
