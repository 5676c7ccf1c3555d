"""A network as an agent's values."""

from collections.abc import Hashable
from dataclasses import astuple
from functools import lru_cache

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.assembly import make_agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.sources import ScoredPolicy
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import CompiledScoring, Sampling, Scoring, compile_scorer
from gpu_core.agents.translations import kept_on_disk
from gpu_core.agents.values.base import LaidOut, Values
from gpu_core.agents.values.network.architecture import Architecture
from gpu_core.agents.values.network.first_weights import OrthogonalWeights, UniformWeights
from gpu_core.agents.values.network.layout import NetworkLayout, Room, padded
from gpu_core.agents.values.network.network import Network, NetworkLearner, ScoredNetwork, write_table
from gpu_core.agents.values.network.observed import ObservedShape
from gpu_core.agents.values.network.scaling import MOMENTS, SCALINGS
from gpu_core.agents.view import TabularView, View
from gpu_core.compiler.frontend import values
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Unusable
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, Buffer, Function, Space
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.network_rules import ends_of_returns
from gpu_core.parameters import Columns
from gpu_core.protocol import Protocol
from gpu_core.validation import Array

NO_TABLE = Unusable("is a tabular learner's. A deep rule has self.network(state)")
NO_DRAWS = Unusable("cannot be drawn from in a loss, since the samples of a batch are taken side by side")


def _observations(allocator: Allocator, layout: NetworkLayout) -> values.Array:
    """Return where the environment leaves its observation, as [in training or in scoring, word]."""
    words = layout.observation_words
    if allocator.copies:  # each member has its own, until it has put that in the rollout
        return values.Array(allocator.local("observed", INT, words), (values.Axis(2, 0, 0), values.Axis(words, 0, 1)))
    return layout.matrix("observations", (2, words), INT)


def _scaling(allocator: Allocator, layout: NetworkLayout, observer: values.Instance) -> values.Instance:
    kind = SCALINGS[layout.architecture.normalize]
    count = layout.given_inputs
    return allocator.instance(
        kind,
        observer=observer,
        shifts=layout.vector("shifts", count),
        scales=layout.vector("scales", count),
        moments=allocator.matrix(FLOAT64, count, MOMENTS) if kind.learns else None,
    )


def _lay_out_network(
    allocator: Allocator, shape: ObservedShape, layout: NetworkLayout
) -> tuple[values.Instance, values.Array | None]:
    """Return the network, and the table that the agent keeps for scoring, if it keeps one."""
    allocator.words(Buffer("network", FLOAT32, Space.WORDS, size=layout.stop - shape.q_words))
    observer, q = shape.observer(allocator, _observations(allocator, layout))
    network = allocator.instance(
        Network,
        layout=layout,
        observer=observer,
        scaling=_scaling(allocator, layout, observer),
        chunk=allocator.chunk,
        inputs=layout.matrix("inputs", (layout.samples, layout.given_inputs), FLOAT32, layout.input_stride),
        outputs=layout.output_rows("outputs"),
        weights=layout.vector("weights", layout.network_words),
        target_weights=layout.vector("target_weights", layout.network_words),
        weights_at=layout.regions["weights"].first,
        target_weights_at=layout.regions["target_weights"].first,
    )
    return network, q


@lru_cache(64)
def _network_scorer(shape: ObservedShape, layout: NetworkLayout, sampling: Sampling) -> CompiledScoring:
    def translate_scorer() -> CompiledScoring:
        allocator = Allocator(shape)
        network, _ = _lay_out_network(allocator, shape, layout)
        policy = allocator.instance(ScoredNetwork, network=network)
        return compile_scorer(allocator, policy, sampling)._replace(needs_team=True)

    return kept_on_disk(("network scorer", shape, astuple(layout), sampling), translate_scorer)


class NetworkValues(Values):
    """A network that plays the scored episodes itself, and whose weights are saved."""

    network: NetworkLayout

    def __init__(self, view: View, columns: Columns, room: Room) -> None:
        [shape] = view.shapes
        rule = columns.algorithm.network
        assert isinstance(shape, ObservedShape) and rule
        self.view = view
        self.shape = shape
        setting = {name: column[0] for name, column in columns.items()}
        self.network = NetworkLayout(
            first=padded(shape.q_words),
            architecture=Architecture.of(setting, rule, shape.inputs, shape.actions),
            observation_words=shape.observation_words,
            room=room,
            clips_gradients=bool(columns["max_grad_norm"].any()),
        )

    @property
    def key(self) -> Hashable:
        return astuple(self.network)  # without what the layout has worked out so far, which its pickle would hold

    def lay_out(self, algorithm: Algorithm, options: LearnerOptions, is_summarised: bool) -> LaidOut:
        assert algorithm.learner
        allocator = Allocator(self.shape, choices=options.choices)
        layout = self.network
        if layout.room.steps_copies_apart:
            allocator.keep_copies_apart(layout.room.copies)
        network, q = _lay_out_network(allocator, self.shape, layout)
        rule = allocator.instance(algorithm.learner, q=NO_TABLE, np_random=NO_DRAWS)
        agent = make_agent(allocator, options, NetworkLearner, q, network=network, rule=rule)
        for rate in ("alpha", "gamma", "epsilon"):
            rule.attributes[rate] = agent.attributes["learner"].attributes[rate]
        drawing = OrthogonalWeights if algorithm.has_rollouts else UniformWeights
        weights = network.attributes["weights"]
        first_weights = allocator.instance(drawing, layout=layout, weights=weights, chunk=allocator.chunk)
        network.attributes |= {"first_weights": first_weights, **ends_of_returns(rule.kind, rule.attributes)}
        return LaidOut(allocator, agent, ScoredPolicy())

    def functions(self, laid_out: LaidOut) -> list[Function]:
        network = laid_out.agent.attributes["learner"].attributes["network"]
        return [translate(laid_out.allocator.module, Network.start, network, name="start_team")]

    def scoring(self, program: Program, protocol: Protocol) -> Scoring:
        return _network_scorer(self.view.scored_shape(program), self.network, Sampling.of(protocol))

    @property
    def q_shape(self) -> tuple[int, ...]:
        return 1, self.network.architecture.saved_numbers

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        """Return one row of all that the policy needs, in the order of `NetworkLayout.saved_in`."""
        arrays = self.network.saved_in(memory)
        return np.concatenate([array.reshape(len(memory), 1, -1) for array in arrays], axis=-1)

    def import_q(self, memory: Array, q: Array) -> None:
        weights = q.reshape(len(q), -1)
        first = 0
        for array in self.network.saved_in(memory):
            stop = first + array[0].size
            array[:] = weights[:, first:stop].reshape(array.shape)
            first = stop


class TabulatedNetworkValues(NetworkValues):
    """A network whose value of every state is written into a table, which is what is scored and saved."""

    view: TabularView

    def functions(self, laid_out: LaidOut) -> list[Function]:
        learner = laid_out.agent.attributes["learner"]
        write_policy = translate(laid_out.allocator.module, write_table, learner, name="write_policy")
        return [*super().functions(laid_out), write_policy]

    def scoring(self, program: Program, protocol: Protocol) -> Scoring:
        return self.view.scoring(program)

    @property
    def q_shape(self) -> tuple[int, ...]:
        return self.view.q_shape

    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        return self.view.export_q(memory, program, q_init)
