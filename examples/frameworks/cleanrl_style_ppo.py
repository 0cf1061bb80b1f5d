"""PPO in one file, behind the wrappers that CleanRL's scripts use for unscaled observations.

The network only ever sees normalised observations, so it comes back with its environment.
"""

import gymnasium
import numpy as np
import torch
from gymnasium import wrappers
from torch import nn

import coadapt
from coadapt.envs import ElFarol
from coadapt.policies import Fixed

N_ENVS, ROLLOUT, UPDATES, GAMMA, LAMBDA = 4, 50, 30, 0.5, 0.9


class Alternating(coadapt.Policy):
    """Goes to the bar if it stayed at home last week."""

    def act(self, observation):
        return (observation["last_action"] == 0).astype(int)


# Of the other 19, ten always go and two go every other week, which fills the bar. The learner must
# read that small swing in the attendance.
bar = ElFarol(n_agents=20, capacity=12, history=2, max_cycles=50)
bar = coadapt.with_background(bar, Fixed(action=1), 10)
bar = coadapt.with_background(bar, Fixed(action=0), 7)
bar = coadapt.with_background(bar, Alternating(), 2)


def make_env():
    env = wrappers.RecordEpisodeStatistics(coadapt.to_gymnasium(bar))
    env = wrappers.NormalizeObservation(env)
    env = wrappers.TransformObservation(env, lambda seen: np.clip(seen, -10, 10), None)
    return wrappers.NormalizeReward(env, GAMMA)


def network(n_outputs):
    return nn.Sequential(nn.Linear(n_fields, 32), nn.Tanh(), nn.Linear(32, n_outputs))


def choice(seen):
    return torch.distributions.Categorical(logits=actor(seen))


@torch.no_grad()
def play(seen, n_rounds):
    """The observations (one more than the rounds), actions, rewards and ends of episodes."""
    rounds = []
    for _ in range(n_rounds):
        actions = choice(torch.as_tensor(seen)).sample().numpy()
        following, rewards, _, ended, _ = envs.step(actions)
        rounds.append((seen, actions, rewards.astype(np.float32), ended))
        seen = following
    before, *rest = zip(*rounds, strict=True)
    return [torch.as_tensor(np.stack(column)) for column in ([*before, seen], *rest)]


def learn(seen, actions, rewards, ended):
    with torch.no_grad():
        values, old = critic(seen)[..., 0], choice(seen[:-1]).log_prob(actions)
    advantages = rewards + GAMMA * values[1:] * ~ended - values[:-1]
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += GAMMA * LAMBDA * advantages[t + 1] * ~ended[t]
    targets = advantages + values[:-1]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    for _ in range(4):
        ratio = (choice(seen[:-1]).log_prob(actions) - old).exp()
        gain = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
        optimiser.zero_grad()
        ((critic(seen[:-1])[..., 0] - targets).square().mean() / 2 - gain).backward()
        optimiser.step()


torch.manual_seed(0)
envs = gymnasium.vector.SyncVectorEnv([make_env] * N_ENVS, autoreset_mode="SameStep")
(n_fields,) = envs.single_observation_space.shape
actor, critic = network(2), network(1)
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 0.01)
seen, _ = envs.reset(seed=0)
for _ in range(UPDATES):
    rollout = play(seen, ROLLOUT)
    learn(*rollout)
    seen = rollout[0][-1].numpy()

play(seen, 5 * bar.max_cycles)
returns = [list(queue)[-5:] for queue in envs.get_attr("return_queue")]
print(f"measured {np.mean(returns):.1f}")

result = coadapt.evaluate(coadapt.from_torch(actor, env=envs), {"bar": bar}, name="mine")
print(f"return {result.estimate('bar', 'mine'):.1f}")
