"""onnxruntime takes the saved policy's actions, for each kind of policy."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

import analysis
import gpu_core
from analysis import Policy, ResultsError
from analysis.onnx_policy import onnx_model
from analysis.policy import arrays_of
from gpu_core.environments.simulators.normalising.statistics import join_statistics
from gpu_core.learners.network_rules import REPLAY, NetworkRule
from sweeps.environments.representations import representation_for
from sweeps.environments.simulator_policies import as_policy
from tests.support.commands import qsweep_here, run
from tests.support.networks import Picture


class Dial(gym.Env):
    """Its observation has a real number and a choice, and its actions are -1, 0 and 1."""

    action_space = spaces.Discrete(3, start=-1)
    observation_space = spaces.Dict(angle=spaces.Box(-1, 2, (2,), np.float32), gear=spaces.Discrete(4, start=1))

    def observe(self):
        return {"angle": self.np_random.uniform(-1, 2, 2).astype(np.float32), "gear": self.np_random.integers(1, 5)}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        return self.observe(), 1.0, False, False, {}


class MaskedDial(Dial):
    def action_masks(self):
        return np.array([True, False, True])


class DialThatShowsItsMask(Dial):
    observation_space = spaces.Dict(dict(Dial.observation_space) | {"action_mask": spaces.MultiBinary(3)})

    def observe(self):
        return super().observe() | {"action_mask": np.array([1, 0, 1], np.int8)}


def normalised_cartpole():
    return gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))


def actions_of(model, rows):
    onnx.checker.check_model(model, full_check=True)
    [actions] = onnxruntime.InferenceSession(model.SerializeToString()).run(["action"], {"obs": rows})
    return actions


PLAIN = NetworkRule(REPLAY)
NETWORK = {"hidden": "9x7", "activation": "relu", "layer_norm": False, "dueling": False, "conv": 0, "normalize": "none"}
KINDS = {
    "bins": (Dial, {"bins": "5x3x4"}, None),
    "tiles": (Dial, {"bins": "5x3x4", "tilings": 8}, None),
    "tiles with a mask": (MaskedDial, {"bins": "4", "tilings": 2}, None),
    "bins with a mask among the numbers": (DialThatShowsItsMask, {"bins": "auto"}, None),
    "normalised bins": (normalised_cartpole, {"bins": "4"}, None),
    "network with a mask": (MaskedDial, NETWORK, PLAIN),
    "normalised network": (normalised_cartpole, NETWORK | {"activation": "tanh", "normalize": "running"}, PLAIN),
    "convolution": (Picture, NETWORK | {"conv": 6, "activation": "tanh", "layer_norm": True, "dueling": True}, PLAIN),
    "quantiles": (Dial, NETWORK | {"dueling": True}, NetworkRule(REPLAY, 5, "mean")),
    "atoms": (Dial, NETWORK, NetworkRule(REPLAY, 5, "softmax")),
}


def random_rows(description, width, generator):
    """Rows that reach beyond the bounds, whose choices are whole and whose masks allow something."""
    rows = generator.uniform(-2, 3, (300, width)).astype(np.float32)
    dimensions = description["dimensions"]
    for place, dimension in enumerate(dimensions):
        if dimension["is_choice"]:
            rows[:, place] = generator.integers(dimension["low"] - 1, dimension["high"] + 2, len(rows))
    mask = description["mask_dimensions"] or list(range(len(dimensions), width))
    if mask:
        rows[:, mask] = (generator.random((len(rows), 3)) < 0.4) | np.eye(3, dtype=bool)[np.arange(len(rows)) % 3]
    return rows


@pytest.mark.parametrize("kind", KINDS)
def test_a_simulators_policy(kind):
    source, parameters, rule = KINDS[kind]
    bounds = {"bounds": [[-2, 2]] * 4} if source is normalised_cartpole else {}
    simulator = gpu_core.load_environment({"python": source, "time_limit": 5, "compile": False} | bounds)
    representation = representation_for(simulator, parameters, rule)
    generator = np.random.default_rng(1)
    q = generator.normal(size=representation.size).reshape(-1, 1 if rule else simulator.actions)
    if rule:
        for name, array in arrays_of(representation.for_policy(), q).items():
            if name.startswith(("biases", "offsets")):
                array *= 0.1  # or they would choose one action whatever is seen
    if simulator.normalisation:
        q = join_statistics(q, generator.uniform(0.5, 2, simulator.normalisation.size))
    policy = as_policy(representation, q)
    model = onnx_model(policy)
    columns = json.loads({note.key: note.value for note in model.metadata_props}["columns"])
    rows = random_rows(policy.description, len(columns), generator)
    expected = policy.predict(rows)
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(actions_of(model, rows), expected)


def table_policy(states, actions):
    return Policy({"env": "mine", "which": "best", "states": states, "actions": actions}, np.array([1, 0, -1]))


@pytest.mark.quick
@pytest.mark.parametrize(
    "actions",
    [
        [5, -10],
        [0.5, 2],
        ["sell", "wait"],
        [[1, 2], [3, 4]],
        [{"array": [each], "dtype": "float32"} for each in (1, 2)],
    ],
)
def test_a_table_gives_the_users_own_actions_in_their_own_states(actions):
    policy = table_policy([7, -2, 3], actions)
    taken = actions_of(onnx_model(policy), np.array([-2, 7]))
    np.testing.assert_array_equal(taken, [policy(-2), policy(7)])


@pytest.mark.quick
@pytest.mark.parametrize("state", [-3, 0, 8, -11])
def test_the_runtime_refuses_an_unknown_state(state):
    with pytest.raises(Exception, match="out of data bounds"):
        actions_of(onnx_model(table_policy([7, -2, 3], [0, 1])), np.array([state]))


@pytest.mark.quick
def test_named_states_are_refused():
    with pytest.raises(ResultsError, match="only numbered states, and mine has the state 'low'"):
        onnx_model(table_policy(["low", "high", "end"], [0, 1]))


def test_the_command_exports_a_groups_winner():
    results = run({"group_by": "alpha"})
    printed = qsweep_here("export", "out", "--onnx", "--group", "alpha=0.9", "--out", "game")
    assert printed == "game/policy.onnx\n"
    live = [0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14]
    taken = actions_of(onnx.load(Path("game/policy.onnx")), np.array(live))
    np.testing.assert_array_equal(taken, results.policy(group=0.9).predict(live))
    assert analysis.export_onnx(results) == results.folder / "policy.onnx"
