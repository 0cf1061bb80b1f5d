"""Tianshou's DQN, with a network for each patron, on the turn-by-turn (AEC) form."""

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import coadapt
from coadapt.envs import ElFarol

torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002 (Tianshou explores with the global generator)
# Going is always a mistake here, which every patron has to learn.
bar = ElFarol(n_agents=4, capacity=0, max_cycles=50)
env = PettingZooEnv(coadapt.to_pettingzoo(bar, "aec"))


def learner():
    network = Net(state_shape=env.observation_space.shape, action_shape=2, hidden_sizes=[32])
    # Tianshou does not tell an agent's own policy that it is training, so it reads eps_inference.
    policy = DiscreteQLearningPolicy(
        model=network, action_space=env.action_space, eps_inference=0.5
    )
    # A round's rewards come with its last turn. With a horizon of one turn, only the last patron
    # would ever see a reward. Tianshou also discounts by the turn, not by the round.
    return DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=3e-3),
        gamma=0.9,
        n_step_return_horizon=len(env.agents),
        target_update_freq=20,
    )


names = bar.seats.names
learners = [learner() for _ in names]
algorithm = MultiAgentOffPolicyAlgorithm(algorithms=learners, env=env)
buffer = VectorReplayBuffer(10_000, 1)
collector = Collector(algorithm, DummyVectorEnv([lambda: env]), buffer, exploration_noise=True)
collector.reset(gym_reset_kwargs={"seed": 0})
with policy_within_training_step(algorithm.policy):
    for _ in range(10):
        collector.collect(n_step=200)
        for _ in range(15):
            algorithm.update(buffer, 256)

# Tianshou's Net also returns a hidden state. Its `model` gives only the values.
networks = {name: one.policy.model.model for name, one in zip(names, learners, strict=True)}
policy = coadapt.from_torch(networks, sample=False, world=bar)
result = coadapt.evaluate(policy, {"bar": bar}, name="mine")
print(f"return {result.estimate('bar', 'mine'):.1f}")
