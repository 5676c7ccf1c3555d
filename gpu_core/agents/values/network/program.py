"""Compiling DQN for one environment and one shape of network."""

from functools import lru_cache
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.loop import Agent
from gpu_core.agents.program import Program, Scoring, Specialisation, make_agent, make_program, make_scoring, place
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.learner import NetworkAgent, NetworkLearner, ScoredNetwork
from gpu_core.agents.values.network.network import Network
from gpu_core.agents.values.network.observers import Observed, ObservedSimulator
from gpu_core.agents.values.network.replay import Replay
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Instance
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Variable
from gpu_core.learners.algorithms import Algorithm


def _row(layout: NetworkLayout, region: str, length: int, kind: np.dtype = FLOAT32) -> Array:
    first, size = layout.regions[region]
    return Array(Buffer(region, kind, "words", first, size=size), (Axis(length, 0, 1),))


def _rows(layout: NetworkLayout, region: str, shape: tuple[int, int], kind: np.dtype, stride: int = 0) -> Array:
    first, size = layout.regions[region]
    buffer = Buffer(region, kind, "words", first, stride or shape[1], size)
    return Array(buffer, (Axis(shape[0], 1, 0), Axis(shape[1], 0, 1)))


def _network(allocator: Allocator, observed: Observed, layout: NetworkLayout) -> tuple[Instance, Any]:
    """With the Q that the agent keeps for scoring, if it keeps one."""
    allocator.words(Buffer("network", FLOAT32, "words", size=layout.stop - observed.q_words))
    observer, q = observed.observer(allocator, _rows(layout, "observations", (2, layout.observation_words), INT))
    copies = ("weights", "target_weights")
    network = allocator.instance(
        Network,
        layout=layout,
        observer=observer,
        chunk=allocator.chunk,
        inputs=_rows(layout, "inputs", (layout.samples, layout.given_inputs), FLOAT32, layout.input_stride),
        outputs=_rows(layout, "outputs", (layout.samples, layout.actions), FLOAT32, layout.layers[-1].output_stride),
        **{name: _row(layout, name, layout.network_words) for name in copies},
        **{f"{name}_at": layout.regions[name].first for name in copies},
    )
    return network, q


def _replay(allocator: Allocator, layout: NetworkLayout) -> Instance:
    return allocator.instance(
        Replay,
        layout=layout,
        transitions=_rows(layout, "transitions", (layout.replay_size, layout.transition_words), INT),
        priorities=_row(layout, "priorities", 2 * layout.leaves),
        slots=_row(layout, "slots", layout.batch_size, INT),
        importances=_row(layout, "importances", layout.batch_size),
        errors=_row(layout, "errors", layout.batch_size),
        levels=(layout.replay_size - 1).bit_length(),
    )


@lru_cache(64)
def network_program(algorithm: Algorithm, shape: Specialisation, layout: NetworkLayout) -> Program:
    """Beside a tabular learner's functions it has `start_network`, and for a table `write_table`."""
    assert algorithm.learner and isinstance(shape.environment, Observed)
    allocator = Allocator(shape.environment, choices=shape.choices)
    network, q = _network(allocator, shape.environment, layout)
    parts = {
        "layout": layout,
        "rule": allocator.instance(algorithm.learner),
        "network": network,
        "replay": _replay(allocator, layout),
        "observer": network.attributes["observer"],
        "chunk": allocator.chunk,
        "batch": _rows(layout, "batch", (layout.samples, layout.transition_words), INT),
        "actions": _row(layout, "actions", layout.samples, INT),
        "targets": _row(layout, "targets", layout.samples),
        "slopes": _row(layout, "slopes", layout.samples),
    }
    agent = make_agent(allocator, shape, NetworkAgent, NetworkLearner, q, **parts)
    places, module, step = place(allocator, algorithm), allocator.module, Variable("step", INT)
    functions = [
        translate(module, Agent.step, agent, step, name="interact"),
        translate(module, NetworkAgent.take_step, agent, step),
        translate(module, Agent.begin, agent),
        translate(module, NetworkAgent.start_network, agent),
        translate(module, Agent.start if shape.is_simulator else NetworkAgent.write_table, agent),
    ]
    return make_program(allocator, algorithm, places, functions, steps=functions[:2])


@lru_cache(64)
def network_scoring(
    shape: ObservedSimulator, layout: NetworkLayout, episodes: int, horizon: int, gamma: float
) -> Scoring:
    allocator = Allocator(shape)
    network, _ = _network(allocator, shape, layout)
    policy = allocator.instance(ScoredNetwork, network=network, observer=network.attributes["observer"])
    return make_scoring(allocator, policy, episodes, horizon, gamma)
