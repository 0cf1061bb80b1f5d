"""All that an algorithm on stacked networks needs, apart from its update."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Features, Floats, Indices
from coadapt.core.compiled import available_threads
from coadapt.core.cost import require_memory
from coadapt.core.errors import UsageError
from coadapt.core.observation import Observation
from coadapt.core.parameters import Count, Flag, Positive, Probability
from coadapt.core.policy import Policy
from coadapt.core.seats import Seats
from coadapt.core.state import Arrays, State
from coadapt.core.streams import Streams, spawn_seeds
from coadapt.policies.neural.actor import ActorPolicy, Actors, NetworkSettings
from coadapt.policies.neural.inputs import blocks_of, inputs_of
from coadapt.policies.neural.memory import Memory, varying_rules
from coadapt.policies.neural.normaliser import Normaliser
from coadapt.policies.neural.stack import Architecture, Stack
from coadapt.training.networks.learners import Learners
from coadapt.training.networks.rollout import Chunk, Rollout
from coadapt.training.trainer import Budget, Losses, Setup, Trainer, Transition

# With fewer multiplications in a minibatch, threads would mostly wait for the GIL.
_LEAST_WORK_FOR_THREADS = 1_000_000


class NetworkTrainer(NetworkSettings, Trainer):
    """Builds, plays, checkpoints and exports the networks. A subclass writes `learn`."""

    greedy: ClassVar[bool] = False
    """Whether the actors take the action with the highest output. Otherwise outputs are logits."""
    can_predict_rewards: ClassVar[bool] = False
    """Whether `learn` trains the further outputs that `predict_rewards` gives the actors."""

    n_steps: Annotated[Count, "Rounds in a rollout. The end of an episode cuts one short."] = 10
    n_epochs: Annotated[Count, "Passes over each rollout."] = 1
    n_minibatches: Annotated[Count, "Gradient steps in each pass."] = 4
    learning_rate: Annotated[Positive, "Adam's, at the start."] = 3e-3
    learning_rate_decay: Annotated[Flag, "Lower it in a straight line toward 0."] = True
    max_grad_norm: Annotated[Positive, "For each network alone."] = 0.5
    team_spirit: Annotated[
        Probability, "The weight of the open seats' mean reward in each seat's own."
    ] = 0.0
    explore_together: Annotated[
        Flag, "In training, a world's seats draw their actions with one random number."
    ] = False

    @abstractmethod
    def learn(self, rollout: Rollout) -> Losses | None:
        """Update the networks, and return any figures to log."""

    def explore(self, probs: Features, progress: float) -> Features:
        """The probabilities (W, n, K) to act by in training, given those of the policy."""
        return probs

    def critics(self, actor: Architecture, n_state: int) -> Mapping[str, Architecture]:
        """Further networks beside each actor, by kind. `n_state` is the size of `state()`."""
        return {}

    def minibatches(self) -> list[tuple[Indices, Indices]]:
        """For all the epochs: B rounds and their B worlds, to index a tensor (T, W, ...) with."""
        n_worlds = self._setup.n_worlds
        return [np.divmod(places, n_worlds) for places in self.shuffled(n_worlds)]

    def shuffled(self, n_columns: int) -> list[Indices]:
        """Each minibatch's places in a table of rounds × columns. A GRU needs whole columns."""
        rng = np.random.default_rng([self._setup.seed, self._n_updates])
        starts = np.arange(len(self._rounds["actions"])) * n_columns
        count = n_columns if self.recurrent else len(starts) * n_columns
        orders = (rng.permutation(count) for _ in range(self.n_epochs))
        parts = [p for o in orders for p in np.array_split(o, min(self.n_minibatches, count))]
        return [(starts[:, None] + part).ravel() for part in parts] if self.recurrent else parts

    def gradient_step(self, loss: torch.Tensor) -> None:
        """Descend `loss`, a mean over all seats. Each network takes the mean over its own."""
        if not (torch.is_tensor(loss) and loss.requires_grad and loss.numel() == 1):
            raise UsageError("A loss must be one number that is computed from rollout.forward.")
        loss.backward()  # type: ignore[no-untyped-call]
        for learners in self._playing:
            scale = len(self._seats) / learners.block.seats_each
            for optimiser in itertools.chain(*learners.optimisers.values()):
                optimiser.step(self.rate_now, scale)

    def map_for(self, chunk: Chunk, samples: Indices) -> Callable[..., Iterator[Any]]:
        """`map`, on several threads if such chunks and minibatches are large enough to gain."""
        n_rows = min(chunk.inputs.rows.shape[1], len(samples))
        work = chunk.optimisers["actors"].stack.weights.numel() * n_rows
        return self._pool.map if work > _LEAST_WORK_FOR_THREADS else map

    def budget(self, seats: Seats, max_cycles: int) -> Budget:
        if self.networks != "agent":
            return Budget(int(np.clip(3200 // len(seats), 1, 32)), 10_000)
        # Each network learns from its own seat alone, and so needs more replicates and rounds.
        n_worlds = int(np.clip(8000 // len(seats), 1, 32))
        return Budget(n_worlds, int(np.clip(48e6 / n_worlds / len(seats), 5000, 15_000)))

    def start(self, setup: Setup) -> None:
        if self.predict_rewards and not self.can_predict_rewards:
            raise UsageError(f"{type(self).__name__} has no loss for predict_rewards. IPPO has.")
        self._setup, self._trained_on = setup, setup.trained_on
        self._n_networks = count = self._trained_on.n_networks(self.networks)
        self._rules = varying_rules(setup.seats_by_world) if self.memory else {}
        if self.memory and isinstance(setup.start_from, ActorPolicy):
            self._rules = setup.start_from.rule_ranges  # its weights read these
        self._inputs = self.inputs(setup.game, self._rules)
        actor = self.architecture(setup.game, self._rules)
        critics = self.critics(actor, max(layout.size for layout in setup.state_layouts))
        if taken := critics.keys() & {"actors", "observations", "memories", "rules"}:
            raise UsageError(f"A kind of critic cannot be called {taken.pop()!r}.")
        shapes = {"actors": actor, **critics}
        self._n_state = max(shape.n_state for shape in shapes.values())
        most_seats = max(map(len, setup.seats_by_world))
        per_sample = 3 * actor.n_inputs + 4 * sum(self.hidden) * (1 + 4 * self.recurrent)
        rollout = (self.n_steps + 1) * setup.n_worlds * (most_seats * per_sample + self._n_state)
        what = f"{count:,} networks, with rollouts of n_steps × n_worlds × {most_seats:,} seats,"
        require_memory(4 * (rollout + 6 * count * sum(s.n_weights for s in shapes.values())), what)

        # Small networks gain little from PyTorch's threads, and lose much when cores are shared.
        self._users_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        self._pool = ThreadPoolExecutor(available_threads(), "coadapt", torch.set_num_threads, (1,))

        self._learners: dict[str, Learners] = {}
        seeds = {kind: np.array(spawn_seeds(setup.seed, kind, count)) for kind in shapes}
        for seats in [setup.seats] if self.networks == "agent" else setup.seats_by_world:
            for block in blocks_of(seats, self._trained_on, self.networks):
                stacks = {
                    kind: Stack(shape, shape.initial_weights(seeds[kind][block.networks].tolist()))
                    for kind, shape in shapes.items()
                }
                size = self.n_steps * setup.n_worlds * block.seats_each / self.n_minibatches
                learners = Learners(block, stacks, size, self.max_grad_norm)
                if self.normalize_observations:
                    sums = np.zeros((len(block.networks), 3, actor.n_inputs))
                    learners.normaliser = Normaliser(self._inputs, sums)
                self._learners[block.name] = learners
        self._n_updates, self._progress = 0, 0.0

    def warm_start(self, policy: Policy) -> None:
        if not isinstance(policy, ActorPolicy) or policy.trained_on is None:
            raise UsageError(
                f"{self!r} cannot start from {policy!r}. It takes up the networks that IPPO, "
                "MAPPO, PQN or another NetworkTrainer trained."
            )
        needed = policy.network_settings | {"networks": self.networks}
        del needed["predict_rewards"]
        if differing := [f"{k}={v!r}" for k, v in needed.items() if getattr(self, k) != v]:
            raise UsageError(f"To start from {policy!r}, set {', '.join(differing)}.")
        sources, theirs = np.full(self._n_networks, -1), policy.state_dict()
        for seats in self._setup.seats_by_world:
            ours = self._trained_on.networks_for(seats, self.networks)
            sources[ours] = followed = policy.trained_on.networks_for(seats, policy.networks)
            if (sources[ours] != followed).any():
                raise UsageError(f"The networks of {policy!r} cannot be merged. Keep them apart.")
        for learners in self._learners.values():
            rows = sources[learners.block.networks]
            if learners.normaliser:
                learners.normaliser.load(theirs["observations"][rows])
            shape = policy.architecture(self._setup.game, self._rules)
            given = Stack(shape, torch.from_numpy(theirs["actors"][rows])).layers
            for name, layer in learners.stacks["actors"].layers.items():
                common = min(layer.shape[1], given[name].shape[1])  # one may predict rewards
                layer[:, :common] = given[name][:, :common]
            # A critic that is new, or has other inputs, starts anew.
            for kind in (learners.stacks.keys() & theirs.keys()) - {"actors"}:
                if theirs[kind].shape[1] == (weights := learners.stacks[kind].weights).shape[1]:
                    weights.copy_(torch.from_numpy(theirs[kind][rows]))

    def reset(self, seats: Seats, streams: Streams) -> None:
        self._seats, blocks = seats, blocks_of(seats, self._trained_on, self.networks)
        self._playing = [self._learners[block.name] for block in blocks]
        for block, learners in zip(blocks, self._playing, strict=True):
            learners.reset(block, len(streams))
        actors = [(one.block, one.normaliser, one.stacks["actors"]) for one in self._playing]
        self._actors = Actors(actors, seats.game, streams, sample=not self.greedy)
        self._rounds: dict[str, list[NDArray[Any]]] = {}
        if self.memory:
            self._memory = Memory(self._setup.games(), len(seats), self._rules, streams)

    def act(self, observation: Observation) -> Actions:
        observation = self._note(observation)
        self._keep(probs=(probs := self.explore(self._actors.probs(observation), self._progress)))
        return self._actors.draw(probs, self.explore_together)

    def update(self, transition: Transition) -> Losses | None:
        self._keep(actions=transition.actions, rewards=transition.rewards)
        if self.memory:
            self._memory.note(transition.actions, transition.rewards)
        is_full = len(self._rounds["actions"]) == self.n_steps
        if not (is_full or transition.truncated or transition.progress == 1):
            return None
        self._note(transition.next_observation)
        self.rate_now = self.learning_rate * (1 - self._progress * self.learning_rate_decay)
        losses = self.learn(rollout := self._rollout(transition.reward_scales))
        for name, chunks in rollout.chunks.items():
            memories = self._learners[name].memories
            memories["actors"] = self._actors.memories[name]
            for kind in [k for k in memories if k != "actors" and memories[k] is not None]:
                memories[kind] = torch.cat([chunk.last_memory(kind) for chunk in chunks])
        self._rounds = {}
        self._n_updates, self._progress = self._n_updates + 1, transition.progress
        return losses

    def _note(self, observation: Observation) -> Observation:
        """Keep what the networks read in this round, and return it."""
        inputs = self._memory.recall(observation) if self.memory else observation
        self._keep(shared=inputs.shared, own=inputs.own)
        if self._n_state:
            self._keep(states=self._setup.state())
        return inputs

    def _keep(self, **arrays: NDArray[Any]) -> None:
        for name, array in arrays.items():
            self._rounds.setdefault(name, []).append(array)

    def _rollout(self, reward_scales: Floats) -> Rollout:
        arrays = {name: np.concatenate(rounds) for name, rounds in self._rounds.items()}
        actions, probs, rewards = arrays["actions"], arrays["probs"], arrays["rewards"]
        taken = probs.take(np.arange(actions.size) * probs.shape[2] + actions.ravel())
        mixed = rewards
        if self.team_spirit:
            mixed = rewards + self.team_spirit * (rewards.mean(1, keepdims=True) - rewards)
        shape = -1, self._setup.n_worlds, len(self._seats)
        scaled = ((x.reshape(shape) / reward_scales).astype(np.float32) for x in (mixed, rewards))
        played = [torch.from_numpy(array.reshape(shape)) for array in (actions, taken, *scaled)]
        return Rollout({b.block.name: self._chunks(b, arrays) for b in self._playing}, *played)

    def _chunks(self, learners: Learners, arrays: Arrays) -> list[Chunk]:
        block, n_rounds, states = learners.block, len(self._rounds["actions"]), arrays.get("states")
        seen = Observation.around(self._inputs, arrays["shared"], arrays["own"][:, block.positions])
        inputs = inputs_of(seen, block)
        if learners.normaliser:
            learners.normaliser.add(seen, block, n_rounds)
            inputs = inputs._replace(rows=learners.normaliser(inputs.rows))
        return [Chunk(learners, i, inputs, states, n_rounds) for i in range(len(learners.chunks))]

    def policy(self) -> ActorPolicy:
        state: State = {"rules": self._rules} if self._rules else {}
        for learners in self._learners.values():
            for kind, array in learners.learned().items():
                state.setdefault(kind, np.empty((self._n_networks, *array.shape[1:]), array.dtype))
                state[kind][learners.block.networks] = array
        # The policy holds only plain data, so that it loads without the user's code.
        cls, shape = type(self), self.network_settings
        plain = {k: v for k, v in self.parameters.items() if isinstance(v, int | float | str)}
        return ActorPolicy(
            algorithm=("" if cls.__module__.startswith("coadapt.") else "custom ") + cls.__name__,
            trained_with={name: plain[name] for name in sorted(plain.keys() - shape.keys())},
            sample=not self.greedy,
            **shape,
        ).with_state(state, self._trained_on)

    def state_dict(self) -> State:
        return {
            "networks": {name: learners.state_dict() for name, learners in self._learners.items()},
            "rollout": {name: np.stack(rounds) for name, rounds in self._rounds.items()},
            "memories": self._actors.memories,
            "updates": (self._n_updates, self._progress),
        } | ({"memory": self._memory.state_dict()} if self.memory else {})

    def load_state_dict(self, state: State) -> None:
        for name, learners in self._learners.items():
            learners.load_state_dict(state["networks"][name])
        self._rounds = {name: list(rounds) for name, rounds in state["rollout"].items()}
        self._actors.memories = state["memories"]
        self._n_updates, self._progress = state["updates"]
        if self.memory:
            self._memory.load_state_dict(state["memory"])

    def close(self) -> None:
        if hasattr(self, "_pool"):
            self._pool.shutdown()
            torch.set_num_threads(self._users_threads)
