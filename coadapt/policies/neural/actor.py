"""The policy that a `NetworkTrainer`, such as IPPO, trains."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from coadapt.core.arrays import Actions, Features, Floats
from coadapt.core.cost import Cost
from coadapt.core.errors import UsageError
from coadapt.core.extras import require_extra
from coadapt.core.frozen import FrozenDict
from coadapt.core.observation import Layout, Observation
from coadapt.core.parameters import Count, Flag, Parameters, declarations
from coadapt.core.policy import Policy
from coadapt.core.seats import Game, Seats
from coadapt.core.state import State
from coadapt.core.streams import Streams
from coadapt.core.trained_on import Networks
from coadapt.policies.neural.inputs import Block, blocks_of, inputs_of
from coadapt.policies.neural.memory import Memory, RuleRanges, layout_with_memory
from coadapt.policies.neural.normaliser import Normaliser
from coadapt.policies.neural.stack import Activation, Architecture, Stack
from coadapt.policies.sampling import sample_actions

require_extra("torch", "torch")

import torch

Widths = Annotated[
    tuple[Annotated[Count, Field(le=10_000)], ...],
    Field(min_length=1),
    BeforeValidator(lambda given: (given,) if isinstance(given, int | float) else given),
]
Seated = tuple[Block, Normaliser | None, Stack]


class NetworkSettings(Parameters):
    """What a trainer and its policy must agree on."""

    networks: Annotated[Networks, "Parameter sharing: by all, by role, or none."] = "shared"
    hidden: Annotated[Widths, "The widths of the hidden layers."] = (32, 32)
    activation: Annotated[Activation, "Of the hidden layers."] = "relu"
    recurrent: Annotated[Flag, "Put a GRU after them, trained through each rollout."] = False
    memory: Annotated[Flag, "Add running statistics of the seat's past, and the rules."] = False
    normalize_observations: Annotated[Flag, "By each network's running mean and SD."] = False
    predict_rewards: Annotated[
        Flag, "The actors also learn to predict the seat's own reward for each action."
    ] = False

    @property
    def network_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declarations(NetworkSettings)}

    def inputs(self, game: Game, rules: RuleRanges) -> Layout:
        """What the networks read."""
        return layout_with_memory(game, rules) if self.memory else game.layout

    def architecture(self, game: Game, rules: RuleRanges) -> Architecture:
        """An actor has an output for each action, and then any predicted rewards."""
        size, n_outputs = self.inputs(game, rules).size, game.n_actions * (1 + self.predict_rewards)
        return Architecture(size, self.hidden, n_outputs, self.activation, self.recurrent)


class Actors:
    """Actor networks in their seats for one episode, in training and in play alike."""

    def __init__(self, stacks: list[Seated], game: Game, streams: Streams, sample: bool) -> None:
        self._stacks, self._game, self._streams, self._sample = stacks, game, streams, sample
        self.memories = {b.name: s.blank_memory(len(streams) * b.seats_each) for b, _, s in stacks}

    def probs(self, observation: Observation) -> Features:
        """The probability of each action in this round: (W, n, K)."""
        n_actions = self._game.n_actions
        probs = np.empty((*observation.shape, n_actions), np.float32)
        for block, normalise, stack in self._stacks:
            memory = self.memories[block.name]
            inputs = inputs_of(observation.take(block.positions), block)
            rows = torch.from_numpy(normalise(inputs.rows) if normalise else inputs.rows)
            outputs, self.memories[block.name] = stack(rows, memory, None, inputs.row_of_sample)
            logits = outputs if outputs.shape[1] == n_actions else outputs[:, :n_actions]
            if self._sample:
                by_row = logits.softmax(1).numpy().swapaxes(1, 2)
            else:
                by_row = logits.numpy().argmax(1)[..., None] == np.arange(n_actions)
            if inputs.row_of_sample is not None and memory is None:
                by_row = by_row.take(inputs.row_of_sample, 1)
            probs[:, block.positions] = block.by_seat(by_row, len(probs))
        return probs

    def draw(self, probs: Features, together: bool = False) -> Actions:
        n_seats, chances = probs.shape[1], probs.reshape(-1, self._game.n_actions)[:, 1:]
        draw = self._streams.uniform
        uniforms = draw(1).repeat(n_seats, 1) if together else draw(n_seats)
        return sample_actions(chances, uniforms, self._game)


class ActorPolicy(NetworkSettings, Policy):
    """Each seat follows the actor network that was trained for it."""

    fixed_by_training = ("algorithm", *declarations(NetworkSettings))

    algorithm: Annotated[str, "What trained it."] = "IPPO"
    trained_with: Annotated[Mapping[str, Any], "Settings that further training keeps."] = (
        FrozenDict()
    )
    sample: Annotated[Flag, "Draw each action, rather than take the best."] = True

    def __repr__(self) -> str:
        count, kind = len(self.initial_state["actors"]), "recurrent " if self.recurrent else ""
        greedy = "" if self.sample else ", greedy"
        return f"{self.algorithm}({count} trained {kind}network{'s' * (count > 1)}{greedy})"

    def state_dict(self) -> State:
        """`actors` has a row of weights for each network. So have any critics, to train further,
        and, if it normalises them, the sums of its `observations`. With a memory, `rules` has
        the range of each rule that it reads."""
        return super().state_dict()

    def load_state_dict(self, state: State) -> None:
        if self.trained_on is None or len(state["actors"]) != self.trained_on.n_networks(
            self.networks
        ):
            raise UsageError("These weights are not those of the seats that were trained.")
        self.initial_state = state

    def trainer_settings(self) -> tuple[str, dict[str, Any]]:
        return self.algorithm, {**self.trained_with, **self.network_settings}

    @property
    def rule_ranges(self) -> RuleRanges:
        return dict(self.initial_state.get("rules", {}))

    @property
    def needs_update(self) -> bool:
        return self.memory

    def incompatibility(self, seats: Seats) -> str | None:
        n_weights = self.architecture(seats.game, self.rule_ranges).n_weights
        fits = self.initial_state["actors"].shape[1] == n_weights
        misfit = "its weights do not fit its layers"
        if self.memory:
            misfit = "its memory was made for other cues, or for other fields being public"
        return super().incompatibility(seats) or (None if fits else misfit)

    def reset(self, seats: Seats, streams: Streams) -> None:
        assert self.trained_on
        game, state, rules = seats.game, self.initial_state, self.rule_ranges
        stacks = list[Seated]()
        for block in blocks_of(seats, self.trained_on, self.networks):
            normaliser, weights = None, torch.from_numpy(state["actors"][block.networks])
            if self.normalize_observations:
                sums = state["observations"][block.networks]
                normaliser = Normaliser(self.inputs(game, rules), sums)
            stacks.append((block, normaliser, Stack(self.architecture(game, rules), weights)))
        self._actors = Actors(stacks, game, streams, self.sample)
        if self.memory:
            self._memory = Memory([game] * len(streams), len(seats), rules, streams)

    def act(self, observation: Observation) -> Actions:
        inputs = self._memory.recall(observation) if self.memory else observation
        return self._actors.draw(self._actors.probs(inputs))

    def update(
        self,
        observation: Observation,
        actions: Actions,
        rewards: Floats,
        next_observation: Observation,
    ) -> None:
        if self.memory:
            self._memory.note(actions, rewards)

    def cost_estimate(self, seats: Seats) -> Cost:
        n_weights = self.initial_state["actors"].shape[1]
        return Cost(8 * sum(self.hidden) * len(seats), n_weights / 50 * len(seats))
