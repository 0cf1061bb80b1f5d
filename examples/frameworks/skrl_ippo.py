"""skrl's IPPO, which trains a network for each patron."""

import torch
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.multi_agents.torch.ippo import IPPO
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from torch import nn

import coadapt
from coadapt.envs import ElFarol

set_seed(0)
# There is room for two of the three, so the patrons must learn to do different things.
bar = ElFarol(n_agents=3, capacity=2, history=2, max_cycles=50)
env = wrap_env(coadapt.to_pettingzoo(bar), "pettingzoo", verbose=False)
names = env.possible_agents
seen, chosen = env.observation_space(names[0]), env.action_space(names[0])


class Network(Model):
    def __init__(self, n_outputs):
        Model.__init__(self, observation_space=seen, action_space=chosen, device="cpu")
        self.net = nn.Sequential(nn.Linear(seen.shape[0], 16), nn.Tanh(), nn.Linear(16, n_outputs))

    def compute(self, inputs, role=""):
        return self.net(inputs["observations"]), {}


class Actor(CategoricalMixin, Network):
    def __init__(self):
        Network.__init__(self, chosen.n)
        CategoricalMixin.__init__(self)


class Critic(DeterministicMixin, Network):
    def __init__(self):
        Network.__init__(self, 1)
        DeterministicMixin.__init__(self)


agent = IPPO(
    possible_agents=names,
    models={name: {"policy": Actor(), "value": Critic()} for name in names},
    memories={name: RandomMemory(memory_size=50, device="cpu") for name in names},
    observation_spaces=env.observation_spaces,
    state_spaces=env.state_spaces,
    action_spaces=env.action_spaces,
    device="cpu",
    cfg={
        "rollouts": 50,
        "learning_epochs": 4,
        "mini_batches": 1,
        "discount_factor": 0.5,
        "learning_rate": 0.01,
        "observation_preprocessor": RunningStandardScaler,
        "observation_preprocessor_kwargs": {name: {"size": seen} for name in names},
        # skrl 2.1 refuses its own empty defaults for these.
        "state_preprocessor_kwargs": {name: {} for name in names},
        "value_preprocessor_kwargs": {name: {} for name in names},
        "learning_rate_scheduler_kwargs": {name: {} for name in names},
        "experiment": {"write_interval": 0, "checkpoint_interval": 0, "wandb": False},
    },
)
settings = {"timesteps": 2000, "headless": True, "disable_progressbar": True}
SequentialTrainer(env=env, agents=agent, cfg=settings).train()

agent.enable_training_mode(False)
total, n_episodes = 0.0, 20
with torch.no_grad():
    for _ in range(n_episodes):
        observations, _ = env.reset()
        while env.agents:
            actions, _ = agent.act(observations, env.state(), timestep=0, timesteps=0)
            observations, rewards, *_ = env.step(actions)
            total += sum(rewards.values()).item()
print(f"measured {total / n_episodes / len(names):.1f}")

# skrl keeps each agent's scaling outside both its model and the environment. It goes in front.
scalers = {name: agent.checkpoint_modules[name]["observation_preprocessor"] for name in names}
networks = {name: nn.Sequential(scalers[name], agent.policies[name].net) for name in names}
result = coadapt.evaluate(coadapt.from_torch(networks, env=env), {"bar": bar}, name="mine")
print(f"return {result.estimate('bar', 'mine'):.1f}")
