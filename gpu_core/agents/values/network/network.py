"""A Q-network, as compiled code uses it. `forward` and `backward` are each device's own, and end with a `sync`."""

import math
from typing import Any

import numpy as np

from gpu_core.agents.records import LARGEST_Q
from gpu_core.agents.streams import stream_for
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.compiler.library.teams import call, is_leader, shared_out, sync
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Component, Register


class Network(Component):
    layout: NetworkLayout
    observer: Any
    chunk: Any
    inputs: Any  # [sample, input]
    outputs: Any  # [sample, action]
    weights: Any
    target_weights: Any
    weights_at: int
    target_weights_at: int
    q_init = Register(np.float32, column="q_init")

    def start(self) -> None:
        """Draw the weights within 1 / sqrt(fan-in), as PyTorch does. The actions' biases start at q_init."""
        key = self.np_random.state ^ 2**64 - 1
        layers = self.layout.layers
        for layer in layers[:-1]:
            self._draw(key, layer.weights, layer.inputs, layer.outputs, layer.stride, layer.inputs)
            self._draw(key, layer.biases, 1, layer.outputs, 0, layer.inputs)
        last = layers[-1]
        self._draw(key, last.weights, last.outputs, last.inputs, last.stride, last.inputs)
        for action in shared_out(last.outputs):
            self.weights[last.biases + action] = self.q_init
        sync()
        self.copy_to_target()

    def _draw(self, key: Any, first: int, rows: int, columns: int, stride: int, fan_in: int) -> None:
        for number in shared_out(rows * columns):
            at = first + number // columns * stride + number % columns
            uniform = np.float32(np.uint32(stream_for(key, at) >> 39)) * 2.0**-23 - 1
            self.weights[at] = uniform / math.sqrt(fan_in)

    def copy_to_target(self) -> None:
        for at in shared_out(len(self.weights), may_repeat=True):
            self.target_weights[at] = self.weights[at]

    def look_at(self, observation: Any) -> None:
        """Leave the values of one observation for `values`."""
        for at in shared_out(self.layout.given_inputs):
            self.inputs[0, at] = self.observer.input(observation, at)
        sync()
        call("forward", self.weights_at, 1)

    def values(self, observation: Any) -> Any:
        """Return finite values, and -inf for an illegal action. If the network's are not finite, it has diverged."""
        values = np.empty(self.n_actions, np.float32)
        for action, value in enumerate(self.outputs[0]):
            if not abs(value) <= LARGEST_Q:
                self.chunk.overflow = 1
                value = 0.0
            values[action] = np.where(self.observer.is_legal(observation, action), value, -math.inf)
        return values

    def show(self, observations: Any) -> None:
        """Make these the inputs of a pass."""
        count = self.layout.given_inputs
        for at in shared_out(len(observations) * count, may_repeat=True):
            self.inputs[at // count, at % count] = self.observer.input(observations[at // count], at % count)
        sync()

    def forward(self) -> None:
        call("forward", self.weights_at, self.layout.samples)

    def forward_target(self) -> None:
        call("forward", self.target_weights_at, self.layout.samples)

    def best(self, sample: int, observation: Any) -> tuple[Any, Any]:
        """Return the first of the best legal actions after a pass forward, and its value."""
        chosen: Any = 0
        best: Any = np.float32(-math.inf)
        for action, value in enumerate(self.outputs[sample]):
            is_better = (value > best) & self.observer.is_legal(observation, action)
            chosen = np.where(is_better, action, chosen)
            best = np.where(is_better, value, best)
        return chosen, best

    def backward(self, number: int, rate: Any, first_weight: Any, second_weight: Any, max_norm: Any) -> None:
        """Add the gradient of the batch's pass with that number. After its last pass, take Adam's step.

        The regions `actions` and `slopes` give the loss's slope in one output of each sample. Adam's two averages are
        divided by their weights.
        """
        call("backward", number, rate, first_weight, second_weight, max_norm)


class NetworkLearner(Learner):
    """The learner that the team's leader steps. It acts on the network, and hands each transition to its experience."""

    network: Network
    rule: Any  # a `rules.dqn.Dqn`, which has the parameters
    experience: Any

    def look(self, state: int) -> None:
        """Have the whole team run the network, unless the action will be a random one."""
        if self._exploration.will_explore():
            sync()
        else:
            self.network.look_at(self.network.observer.observation(state))

    def action_values(self, state: int) -> Any:
        return self.network.values(self.network.observer.observation(state))

    def act(self, state: int) -> int:
        self.experience.add_state(state)
        return self.explore(state)

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        self.experience.add_outcome(state, action, reward, next_state, terminated)


def write_table(learner: NetworkLearner) -> None:
    """Write the network's value of every state where scoring looks for an agent's Q."""
    network = learner.network
    for row in range(len(learner.q) - 1):
        observation = network.observer.observation(row)
        network.look_at(observation)
        if is_leader():
            learner.q[row] = network.values(observation)


class ScoredNetwork(Component):
    """The policy that a `Scorer` plays. Every member of the team steps an environment of its own, and all agree."""

    network: Network

    def action_values(self, state: int) -> Any:
        # The copies write their observations to one place. Without this wait, a member that is behind could write an
        # episode's last observation over the next one's first, which another member is about to read.
        sync()
        observation = self.network.observer.observation(state)
        self.network.look_at(observation)
        values = self.network.values(observation)
        sync()
        return values
