"""The native TorchRL environment and the way back, in both versions of scripts/test-frameworks."""

import numpy as np
import pytest
import torch
from support import BAR, ECONOMY, every_world, example_return, refuses
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch_settings import every_setting, under
from torchrl.collectors import Collector
from torchrl.data import Composite, Unbounded
from torchrl.envs import (
    ObservationNorm,
    ParallelEnv,
    RewardSum,
    SerialEnv,
    StepCounter,
    TensorDictPrimer,
    TransformedEnv,
    check_env_specs,
)
from torchrl.modules import MultiAgentMLP, ProbabilisticActor

import coadapt
from coadapt.policies import StatelessQ


def test_the_example_learns(tmp_path):
    assert example_return("torchrl_ppo.py", tmp_path) > -10  # from -25, when half go


@every_world
def test_it_passes_the_checks_and_repeats_the_trajectory_of_simulate(world):
    env = coadapt.to_torchrl(world, 3)
    check_env_specs(env)
    runs, rounds = coadapt.simulate(world, StatelessQ(), [5, 6, 7], per_agent=True), iter(range(25))
    at = {role: world.seats.with_role(role) for role in world.seats.role_names}

    def replay(td):
        actions = torch.from_numpy(runs["action"].values[:, next(rounds)]).long()
        return td.update({(role, "action"): actions[:, at[role]] for role in at})

    env.set_seed(5)
    played = env.rollout(100, replay)["next"]
    assert played.shape == (3, 25)
    assert [name for names in env.group_map.values() for name in names] == world.seats.names
    for role in at:
        expected = runs["reward"].values[..., at[role]].astype(np.float32)
        assert np.array_equal(played[role, "reward"][..., 0], expected)
    for name, record in world.records.items():
        expected = runs[name].values.astype(np.float32)
        expected[:, :-1] *= not record.secret
        assert np.array_equal(played["info", name][..., 0], expected)
    assert played["truncated"][..., 0].tolist() == [[False] * 24 + [True]] * 3
    assert torch.equal(played["done"], played["truncated"])
    assert not played["terminated"].any()
    assert torch.equal(played["state"][:, -1], env.state())


def test_a_collector_goes_on_through_the_ends_of_episodes():
    env = TransformedEnv(coadapt.to_torchrl(coadapt.training_worlds("bar_nights"), 2), RewardSum())
    (batch,) = Collector(env, frames_per_batch=500, total_frames=500)
    assert batch["next", "done"].sum() == 2
    totals = batch["next", "patron", "episode_reward"][:, 199]
    assert torch.allclose(totals, batch["next", "patron", "reward"][:, :200].sum(1), atol=1e-3)


def test_bad_steps_are_refused():
    env = coadapt.to_torchrl(BAR, 2)
    data = env.reset()
    with refuses("No action"):
        env.step(data)
    with refuses("patron_0", "0 or 1"):
        env.step(data.set(("patron", "action"), torch.full((2, 20), 2)))
    with refuses("reset together"):
        env.reset(data.set("_reset", torch.tensor([[True], [False]])))


def by_seat(role, n):
    """An actor that sends the seats with odd numbers, whatever they see."""

    def choose(seen):
        return (torch.arange(n, device=seen.device) % 2).expand(seen.shape[:-1])

    return TensorDictModule(choose, [(role, "observation")], [(role, "action")])


def test_a_seat_keeps_its_place_in_the_actor_and_others_follow_a_trained_one(tmp_path):
    actor = TensorDictSequential(by_seat("manufacturer", 10), by_seat("firm", 3))
    policy = coadapt.from_torchrl(actor, coadapt.to_torchrl(ECONOMY))
    larger = coadapt.with_background(
        ECONOMY.of_size(2, max_cycles=1), policy, 19, role="manufacturer"
    )
    actions = coadapt.simulate(larger, policy, [0, 1], per_agent=True)["effective_action"]
    assert actions[1, 0].values.tolist() == [0, 1] * 10 + [0, 1, 0] * 2
    with refuses("own library"):
        coadapt.save_policy(policy, tmp_path)


@pytest.mark.parametrize("key", ["state", ("info", "attendance")])
def test_an_actor_that_saw_more_than_a_seat_does_is_refused(key):
    env = coadapt.to_torchrl(BAR)
    with refuses("does not see"):
        coadapt.from_torchrl(TensorDictModule(torch.abs, [key], [env.action_key]), env)
    scaled = TransformedEnv(env, ObservationNorm(0, 2, [("patron", "observation")]))
    with refuses("ObservationNorm"):
        coadapt.from_torchrl(by_seat("patron", 20), scaled)


SEEN, ACTION, MEMORY = (("patron", name) for name in ("observation", "action", "memory"))


def attendance(actor, env, **options):
    policy = coadapt.from_torchrl(actor, env, **options)
    return coadapt.simulate(BAR, policy, range(4))["attendance"].values


def test_actions_are_drawn_from_the_actors_own_distribution_under_any_key():
    def constant(seen):
        return torch.tensor([0.2, 0]).expand(*seen.shape[:-1], 2)

    def sharpened(logits):
        return torch.distributions.Categorical(logits=5 * logits)

    scores, env = TensorDictModule(constant, [SEEN], ["scores"]), coadapt.to_torchrl(BAR)
    actor = ProbabilisticActor(scores, {"logits": "scores"}, [ACTION], distribution_class=sharpened)
    assert attendance(actor, env).mean() / 20 == pytest.approx(1 / (1 + np.e), abs=0.03)
    assert not attendance(actor, env, sample=False).any()


@pytest.mark.parametrize("written", [MEMORY, ("next", *MEMORY)])
def test_a_memory_starts_from_its_primer_and_is_carried_on(written):
    group = Composite(memory=Unbounded((1, 20)), shape=(1, 20))
    primer = TensorDictPrimer(Composite(patron=group, shape=(1,)), default_value=1.0)
    env = TransformedEnv(coadapt.to_torchrl(BAR), primer)
    actor = TensorDictModule(lambda h: ((h % 2).long(), h + 1), [MEMORY], [ACTION, written])
    assert attendance(actor, env)[0, :4].tolist() == [20, 0, 20, 0]


@pytest.mark.parametrize(
    ("choose", "keys", "words"),
    [
        (lambda seen: torch.randint(2, seen.shape[:-1]), (SEEN, ACTION), "random numbers"),
        (lambda seen: seen[..., 0].long(), (SEEN, "action"), "writes no action"),
        (lambda seen: seen[..., :2].long(), (SEEN, ACTION), "one-hot"),
        (lambda total: total[..., 0].long(), (("patron", "episode_reward"), ACTION), "not see"),
    ],
)
def test_an_actor_that_would_play_otherwise_here_is_refused(choose, keys, words):
    env = TransformedEnv(coadapt.to_torchrl(BAR), RewardSum())
    with refuses(words):
        coadapt.from_torchrl(TensorDictModule(choose, [keys[0]], [keys[1]]), env)


def multi_agent_actor(n_agents):
    network = MultiAgentMLP(22, 2, n_agents, centralised=False, share_params=False, num_cells=[4])
    logits = TensorDictModule(network, [("patron", "observation")], [("patron", "logits")])
    keys = {"in_keys": [("patron", "logits")], "out_keys": [("patron", "action")]}
    return ProbabilisticActor(logits, distribution_class=torch.distributions.Categorical, **keys)


def test_a_training_among_an_actor_is_identified_by_its_weights(tmp_path):
    def train():
        others = coadapt.from_torchrl(multi_agent_actor(20), coadapt.to_torchrl(BAR))
        return coadapt.train(coadapt.with_background(BAR, others, 5), "UCB", steps=99, out=tmp_path)

    torch.manual_seed(0)
    train()
    with refuses("another training"):
        train()
    torch.manual_seed(0)
    assert not train().interrupted


def test_an_actor_of_other_seats_is_refused():
    with refuses("does not fit", "trained it"):
        coadapt.from_torchrl(multi_agent_actor(8), coadapt.to_torchrl(BAR))


def bars():
    return coadapt.to_torchrl(BAR, 2)


def scaled_bars():
    return TransformedEnv(bars(), ObservationNorm(0, 2, [SEEN]))


@pytest.mark.parametrize(
    "make",
    [
        lambda: TransformedEnv(scaled_bars(), StepCounter(), auto_unwrap=False),
        lambda: TransformedEnv(SerialEnv(2, [bars, scaled_bars]), StepCounter()),
    ],
)
def test_a_transform_is_found_at_any_depth(make):
    with refuses("ObservationNorm"):
        coadapt.from_torchrl(by_seat("patron", 20), make())


@pytest.mark.parametrize("batched", [SerialEnv, ParallelEnv])
def test_a_batch_of_environments_gives_a_policy_and_is_left_working(batched):
    actor, options = multi_agent_actor(20), {"mp_start_method": "fork"}
    env = batched(2, bars, **options if batched is ParallelEnv else {})
    usual = attendance(actor, bars())
    assert np.array_equal(attendance(actor, env), usual)
    assert env.is_closed
    data = env.reset()
    assert np.array_equal(attendance(actor, TransformedEnv(env, StepCounter())), usual)
    assert env.rand_step(data)["next"].shape == (2, 2)
    env.close()
    assert np.array_equal(attendance(actor, env), usual)


def test_a_memory_is_found_inside_a_batch_of_environments():
    def primed():
        group = Composite(memory=Unbounded((2, 20)), shape=(2, 20))
        primer = TensorDictPrimer(Composite(patron=group, shape=(2,)), default_value=1.0)
        return TransformedEnv(bars(), primer)

    actor = TensorDictModule(lambda h: ((h % 2).long(), h + 1), [MEMORY], [ACTION, MEMORY])
    assert attendance(actor, SerialEnv(2, primed))[0, :4].tolist() == [20, 0, 20, 0]


@every_setting
def test_the_users_settings_of_pytorch_change_nothing(setting):
    def rollout():
        env = bars()
        env.set_seed(0)
        data = env.rollout(30, by_seat("patron", 20), break_when_any_done=False)
        check_env_specs(env)
        return data

    actor = multi_agent_actor(20)
    usual = [attendance(actor, bars(), sample=sample) for sample in (True, False)]
    with under(setting):
        found = [attendance(actor, bars(), sample=sample) for sample in (True, False)]
        data = rollout()
    assert np.array_equal(found, usual)
    torch.testing.assert_close(data.to_dict(), rollout().to_dict(), rtol=0, atol=0)


def test_an_actor_that_was_built_in_float64_plays():
    with under("float64"):
        actor = multi_agent_actor(20)
        assert 0 < attendance(actor, bars()).mean() < 20
