"""A saved policy as an ONNX model. It follows the steps of `analysis.policy`, for a batch of rows at once."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from analysis.arrays import Array
from analysis.errors import ResultsError
from analysis.policy import Policy, arrays_of, column_names, kind_of_policy, mask_size
from analysis.policy.masks import flag_positions
from analysis.policy.networks import LAYER_NORM_EPSILON
from analysis.policy.states import States, from_stored

INPUT = "obs"
OUTPUT = "action"
OPSET = 17  # the first with LayerNorm. An old one suits the runtimes that game engines ship
MOST_STATE_NUMBERS = 2**24  # from the lowest state's to the highest's

Description = Mapping[str, Any]


class Graph:
    """The nodes and constants so far. Each value is known by its name, and its first axis is the batch."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node, and return the name of its result. An input that is an array becomes a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"{operation.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def _constant(self, array: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def clip(self, value: str, low: Array, high: Array) -> str:
        """Clip each column to its own ends. ONNX's Clip takes only one pair."""
        return self.add("Min", self.add("Max", value, low), high)

    def reshape(self, value: str, *shape: int) -> str:
        """Give each of the batch's rows this shape."""
        return self.add("Reshape", value, _whole([-1, *shape]))

    def pick(self, value: str, places: Any, axis: int = 1) -> str:
        return self.add("Gather", value, _whole(places), axis=axis)


def _whole(values: Any) -> Array:
    return np.array(values, np.int64)


def _single(values: Any) -> Array:
    return np.array(values, np.float32)


def _double(values: Any) -> Array:
    return np.array(values, np.float64)


def _of_each_dimension(description: Description, key: str) -> list[Any]:
    return [dimension[key] for dimension in description["dimensions"]]


def _normalised(graph: Graph, numbers: str, normalisation: Description) -> str:
    deviations = np.sqrt(_double(normalisation["variance"]) + normalisation["epsilon"])
    centred = graph.add("Sub", graph.add("Cast", numbers, to=TensorProto.DOUBLE), _double(normalisation["mean"]))
    scaled = graph.add("Cast", graph.add("Div", centred, deviations), to=TensorProto.FLOAT)
    return graph.clip(scaled, _single(normalisation["low"]), _single(normalisation["high"]))


def _tile_values(graph: Graph, description: Description, table: Array, numbers: str) -> str:
    """Return [batch, action]. Bins are one tiling. The edges are found in float64, as training finds them."""
    precise = graph.add("Cast", numbers, to=TensorProto.DOUBLE)
    above_low = graph.add("Sub", precise, _double(_of_each_dimension(description, "low")))
    scaled = graph.add("Mul", above_low, _double(_of_each_dimension(description, "steps_per_unit")))
    clipped = graph.clip(scaled, _double(0), _double(_of_each_dimension(description, "top")))
    tiles = _of_each_dimension(description, "tiles")
    steps = graph.reshape(graph.add("Cast", clipped, to=TensorProto.INT64), 1, len(tiles))

    tilings = np.arange(description["tilings"])
    steps_per_bin = _whole(_of_each_dimension(description, "steps_per_bin"))
    shifts = np.outer(tilings, 2 * np.arange(len(tiles)) + 1) % steps_per_bin
    places = graph.add("Div", graph.add("Add", steps, _whole(shifts)), steps_per_bin)
    strides = [math.prod(tiles[dimension + 1 :]) for dimension in range(len(tiles))]
    within_tiling = graph.add("ReduceSum", graph.add("Mul", places, _whole(strides)), _whole([2]), keepdims=0)
    rows = graph.add("Add", within_tiling, _whole(tilings * math.prod(tiles)))
    return graph.add("ReduceSum", graph.add("Gather", _single(table), rows), _whole([1]), keepdims=0)


def _network_inputs(graph: Graph, description: Description, numbers: str) -> str:
    """Return [batch, input], in which each choice is one-hot."""
    if not any(_of_each_dimension(description, "is_choice")):
        return numbers
    parts = []
    for place, dimension in enumerate(description["dimensions"]):
        part = graph.pick(numbers, [place])
        if dimension["is_choice"]:
            low = dimension["low"]
            high = dimension["high"]
            clipped = graph.clip(part, _single(low), _single(high))
            is_chosen = graph.add("Equal", clipped, _single(np.arange(low, high + 1)))
            part = graph.add("Cast", is_chosen, to=TensorProto.FLOAT)
        parts.append(part)
    return graph.add("Concat", *parts, axis=1)


def _sums(graph: Graph, description: Description, active: str, weights: Array) -> str:
    if weights.ndim == 2:
        return graph.add("MatMul", graph.add("Flatten", active), weights)
    # ONNX has an image's channels first, and the policy has them last.
    image = graph.add("Transpose", graph.reshape(active, *description["image"]), perm=[0, 3, 1, 2])
    filtered = graph.add("Conv", image, weights.transpose(3, 2, 0, 1))
    return graph.add("Transpose", filtered, perm=[0, 2, 3, 1])


def _network_outputs(graph: Graph, description: Description, table: Array, inputs: str) -> str:
    arrays = arrays_of(description, _single(table))
    active = inputs
    if limit := description.get("input_limit"):
        scaled = graph.add("Mul", graph.add("Sub", active, arrays["shifts"]), arrays["scales"])
        active = graph.clip(scaled, _single(-limit), _single(limit))
    layers = sum(name.startswith("weights_") for name in arrays)
    for layer in range(layers):
        active = _sums(graph, description, active, arrays[f"weights_{layer}"])
        active = graph.add("Add", active, arrays[f"biases_{layer}"])
        if f"gains_{layer}" in arrays:
            gains = arrays[f"gains_{layer}"]
            offsets = arrays[f"offsets_{layer}"]
            active = graph.add("LayerNormalization", active, gains, offsets, epsilon=LAYER_NORM_EPSILON)
        if layer < layers - 1:
            active = graph.add("Tanh" if description.get("activation") == "tanh" else "Relu", active)
    return active


def _network_values(graph: Graph, description: Description, table: Array, numbers: str) -> str:
    """Return [batch, action]."""
    outputs = _network_outputs(graph, description, table, _network_inputs(graph, description, numbers))
    actions = len(description["actions"])
    per_action = description.get("per_action", 1)
    rows = graph.reshape(outputs, description["widths"][-1] // per_action, per_action)
    if description.get("dueling"):
        advantages = graph.pick(rows, range(actions))
        level = graph.add("Sub", graph.pick(rows, [actions]), graph.add("ReduceMean", advantages, axes=[1]))
        rows = graph.add("Add", advantages, level)
    if description.get("reading") == "mean":
        return graph.add("ReduceMean", rows, axes=[2], keepdims=0)
    if description.get("reading") == "softmax":
        return graph.add("MatMul", graph.add("Softmax", rows), _single(np.linspace(0, 1, per_action)))
    return graph.pick(rows, 0, axis=2)


def _masks_columns(description: Description) -> tuple[list[list[int]], int]:
    """Return the input's columns for each mask that must be heeded, and the count of all its columns."""
    width = len(description["dimensions"])
    masks = []
    if description.get("mask_dimensions"):
        masks.append(list(description["mask_dimensions"]))
    if description["has_masks"] and not (masks and description["mask_key_is_enough"]):
        masks.append(list(range(width, width + mask_size(description))))
        width += mask_size(description)
    return masks, width


def _without_illegal(graph: Graph, description: Description, values: str, mask_columns: list[int]) -> str:
    flags = graph.pick(INPUT, _whole(mask_columns)[flag_positions(description)])  # [batch, action, flag]
    lowest = graph.add("ReduceMin", graph.add("Abs", flags), axes=[2], keepdims=0)
    return graph.add("Where", graph.add("Greater", lowest, _single(0)), values, _single(-np.inf))


def _choose_by_values(graph: Graph, policy: Policy) -> tuple[onnx.ValueInfoProto, str]:
    description = policy.description
    numbers = graph.pick(INPUT, range(len(description["dimensions"])))
    if "normalisation" in description:
        numbers = _normalised(graph, numbers, description["normalisation"])
    read_values = _network_values if "widths" in description else _tile_values
    values = read_values(graph, description, policy.table, numbers)
    masks, width = _masks_columns(description)
    for mask_columns in masks:
        values = _without_illegal(graph, description, values, mask_columns)
    chosen = graph.add("ArgMax", values, axis=1, keepdims=0)
    return helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", width]), chosen


def _state_numbers(policy: Policy) -> Array:
    states = States(policy.description, len(policy.table)).listed
    for state in states:
        if type(state) is not int:
            raise ResultsError(
                f"ONNX takes only numbered states, and {policy.description['env']} has the state {state!r}. "
                "winner/best_policy.csv has each state's action, for any language."
            )
    if max(states) - min(states) >= MOST_STATE_NUMBERS:
        raise ResultsError(f"the states run from {min(states):,} to {max(states):,}, which is too far for ONNX.")
    return _whole(states)


def _choose_by_state(graph: Graph, policy: Policy) -> tuple[onnx.ValueInfoProto, str]:
    """A number that is no state leads beyond the end of a list, so that the runtime refuses it."""
    states = _state_numbers(policy)
    lowest = states.min()
    by_state = np.full(states.max() - lowest + 1, len(policy.description["actions"]))
    by_state[states - lowest] = np.maximum(policy.table, 0)
    place = graph.add("Sub", INPUT, _whole(lowest))
    # ONNX would count a negative place from the end.
    place = graph.add("Where", graph.add("Less", place, _whole(0)), _whole(len(by_state)), place)
    chosen = graph.add("Gather", by_state.astype(np.int32), place)
    return helper.make_tensor_value_info(INPUT, TensorProto.INT64, ["batch"]), chosen


CHOOSERS = {"actions": _choose_by_state, "values": _choose_by_values}


def _own_actions(description: Description) -> Array:
    """Return the user's actions, a row each: as numbers where all are numbers of one shape, and otherwise as text."""
    actions = [from_stored(action) for action in description["actions"]]
    cells = np.array(actions, object)
    if all(isinstance(cell, int | np.integer) for cell in cells.flat):
        return _whole(actions)
    if all(isinstance(cell, int | float | np.number) for cell in cells.flat):
        return _single(actions)
    return np.array([str(action) for action in actions], object)


def _notes(description: Description) -> dict[str, str]:
    """Return what a reader of the model needs in order to fill its input."""
    notes = {"env": description["env"]}
    if "dimensions" in description:
        columns = column_names(_of_each_dimension(description, "name"))
        labels = zip(columns, _of_each_dimension(description, "labels"), strict=True)
        notes["labels"] = json.dumps({column: texts for column, texts in labels if texts})
        _, width = _masks_columns(description)
        notes["columns"] = json.dumps(columns + [f"mask[{flag}]" for flag in range(width - len(columns))])
    return notes


def onnx_model(policy: Policy) -> onnx.ModelProto:
    graph = Graph()
    given, chosen = CHOOSERS[kind_of_policy(policy.description)](graph, policy)
    actions = _own_actions(policy.description)
    graph.nodes.append(helper.make_node("Identity", [graph.add("Gather", actions, chosen)], [OUTPUT]))
    action_type = helper.np_dtype_to_tensor_dtype(actions.dtype)
    taken = helper.make_tensor_value_info(OUTPUT, action_type, ["batch", *actions.shape[1:]])
    whole = helper.make_graph(graph.nodes, "policy", [given], [taken], graph.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    oldest_format = helper.find_min_ir_version_for(opsets)
    model = helper.make_model(whole, producer_name="qsweep", opset_imports=opsets, ir_version=oldest_format)
    helper.set_model_props(model, _notes(policy.description))
    return model
