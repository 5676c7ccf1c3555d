"""A policy to deploy. This file needs NumPy alone: it is also the code of the MLflow model."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from os import PathLike
from typing import IO, Any

import numpy as np


def _hashable(value: Any) -> Any:
    """Without NumPy's types, and with tuples for the lists that JSON makes of them."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(_hashable, value)) if isinstance(value, list) or type(value) is tuple else value


def _stored(value: Any) -> Any:
    """Of an action or a state that JSON cannot hold, only the name is kept."""
    if isinstance(value, dict):
        return np.array(value["array"], value["dtype"]) if "array" in value else value["name"]
    return _hashable(value)


def _leaves(observation: Any, layout: Any) -> list[Any]:
    """`layout` is {"keys": [[key, layout], ...]} for a dict, a list for a tuple, or None for numbers and text."""
    if isinstance(layout, dict) and isinstance(observation, Mapping):
        return [leaf for key, part in layout["keys"] for leaf in _leaves(observation[_stored(key)], part)]
    if isinstance(layout, list) and len(observation) == len(layout):
        return [leaf for each, part in zip(observation, layout, strict=True) for leaf in _leaves(each, part)]
    if isinstance(observation := _hashable(observation), tuple):
        return [leaf for each in observation for leaf in _leaves(each, None)]
    return [observation]


def layers_of(numbers: np.ndarray, widths: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """A network's weights, [input, output], and its biases, for each layer. `numbers` has them in that order."""
    layers, rest = [], numbers.ravel()
    for inputs, outputs in pairwise(widths):
        weights, biases, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
        layers.append((weights.reshape(inputs, outputs), biases))
    return layers


class Policy:
    """A callable from your own state or observation to your own action, which `Results.policy` returns.

    It takes the first of any actions that tie. In a table it gives None where there is no action to take. Where a
    simulator has masks, give the mask too: `policy(observation, mask)`.

    Args:
        description: How states and actions are numbered, and where the policy came from.
        table: For a table, each state's action, or -1. For a simulator, the Q-values, shaped [row, action]; or a
            network's weights.

    Example:
        >>> results.policy(which="optimal")(0)
        0
    """

    def __init__(self, description: dict[str, Any], table: np.ndarray) -> None:
        self.description, self.table = description, table
        self._actions = [_stored(each) for each in description["actions"]]
        states = list(enumerate(map(_stored, description.get("states") or ())))
        self._numbers = {state: at for at, state in states}
        self._shared = {state for at, state in states if self._numbers[state] != at}  # by objects that print alike
        self._names = {str(state): at for at, state in states} | self._numbers

    def __repr__(self) -> str:
        return f"Policy({self.description['which']!r}, env={self.description['env']!r})"

    def __call__(self, state: Any, mask: Any = None) -> Any:
        is_simulator = "dimensions" in self.description
        number = self._greedy_action(state, mask) if is_simulator else self.table[self._state_number(state)]
        action = None if number < 0 else self._actions[number]
        return action.copy() if isinstance(action, np.ndarray) else action

    def _state_number(self, state: Any) -> int:
        key = _hashable(state)
        key = None if isinstance(key, float) and np.isnan(key) else key  # which a data frame makes of None
        if str(state) in self._shared:
            raise ValueError(
                f"several states of {self.description['env']} are called {state}, so its action is not known."
            )
        if not self._numbers:
            if isinstance(key, int | float) and key in range(len(self.table)):
                return int(key)
        elif not isinstance(key, dict) and key in self._numbers:
            return self._numbers[key]
        elif str(state) in self._names:
            return self._names[str(state)]
        example = next(iter(self._numbers), 0)
        raise ValueError(f"{self.description['env']} has no state {state!r}. Its first is {example!r}.")

    def _greedy_action(self, observation: Any, mask: Any) -> int:
        numbers = self._numbers_in(observation)
        is_network = "widths" in self.description
        values = self._network_values(numbers) if is_network else self.table[self._rows(numbers)].sum(axis=0)
        if mask is None and self.description["has_masks"]:
            raise ValueError(f"{self.description['env']} has action masks, so the policy needs the mask too.")
        if mask is not None:
            legal = np.asarray(mask, bool)[self.description["mask_positions"] or slice(None)]
            if legal.shape != values.shape or not legal.any():
                raise ValueError(f"the mask {mask!r} must have a value for each action, and allow one of them.")
            values = np.where(legal, values, -np.inf)
        return int(values.argmax())

    def _numbers_in(self, observation: Any) -> list[float]:
        """NaN is refused."""
        dimensions = self.description["dimensions"]
        with suppress(TypeError, ValueError, LookupError):
            pairs = zip(dimensions, _leaves(observation, self.description["layout"]), strict=True)
            numbers = [each["labels"].index(value) if each["labels"] else value + 0.0 for each, value in pairs]
            if not np.isnan(numbers).any():
                return numbers
        names = ", ".join(each["name"] for each in dimensions)
        raise ValueError(f"{observation!r} is no observation of {self.description['env']}: {names}.")

    def _network_values(self, numbers: list[float]) -> np.ndarray:
        """A choice is one-hot, and any other number is an input as it is."""
        inputs: list[float] = []
        for each, number in zip(self.description["dimensions"], numbers, strict=True):
            if each["is_choice"]:
                inputs += list(np.arange(each["low"], each["high"] + 1) == min(max(number, each["low"]), each["high"]))
            else:
                inputs.append(number)
        active = np.array(inputs, np.float32)
        for weights, biases in layers_of(self.table, self.description["widths"]):
            sums = active @ weights + biases
            active = np.maximum(sums, 0)
        if not np.isfinite(sums).all():
            raise ValueError(f"the network's values of {numbers} are not finite, so it has no action there.")
        return sums

    def _rows(self, numbers: list[float]) -> list[int]:
        """The active row of each tiling. In dimension d, tiling t is shifted by (2d + 1) t steps, modulo a bin.

        Values outside the bounds go to the end bins.
        """
        dimensions, tilings = self.description["dimensions"], self.description["tilings"]
        steps = [
            int(min(max((number - each["low"]) * each["steps_per_unit"], 0), each["top"]))
            for each, number in zip(dimensions, numbers, strict=True)
        ]
        rows = []
        for tiling in range(tilings):
            row = tiling
            for at, (each, step) in enumerate(zip(dimensions, steps, strict=True)):
                row = (
                    row * each["tiles"]
                    + (step + (2 * at + 1) * tiling % each["steps_per_bin"]) // each["steps_per_bin"]
                )
            rows.append(row)
        return rows

    def predict(self, model_input: Any) -> np.ndarray:
        """Choose many actions at once. This is what the MLflow model does.

        Args:
            model_input: States or observations, a row each, or a data frame with a `state` column of them. Where a
                simulator has masks, each row is the observation's numbers and then the mask's.

        Returns:
            An action for each row.

        Example:
            >>> results.policy(which="optimal").predict([0, 14]).tolist()
            [0, 1]
        """
        if hasattr(model_input, "columns"):
            model_input = model_input["state"] if "state" in model_input.columns else model_input.to_numpy()
        if self.description.get("has_masks"):
            count, rows = len(self.description["dimensions"]), map(_hashable, model_input)
            actions = [self(row[:count], row[count:] or None) for row in rows]
        else:
            actions = [self(row) for row in model_input]
        if all(isinstance(each, int | float | np.ndarray) for each in actions):
            return np.array(actions)
        return np.fromiter(actions, object, len(actions))

    def save(self, file: str | PathLike[str] | IO[bytes]) -> None:
        """Write it as .npz, with nothing pickled.

        Args:
            file: A path that ends in .npz, or a file open for writing bytes.

        Returns:
            Nothing.

        Example:
            >>> results.policy().save("policy.npz")
        """
        np.savez(file, description=np.frombuffer(json.dumps(self.description).encode(), np.uint8), table=self.table)

    @classmethod
    def read(cls, file: str | PathLike[str] | IO[bytes]) -> "Policy":
        """Read what `save` wrote.

        Args:
            file: A path, or a file open for reading bytes.

        Returns:
            The `Policy`.

        Example:
            >>> Policy.read(results.folder / "winner/best_policy.npz")
            Policy('best', env='FrozenLake-v1')
        """
        with np.load(file) as stored:
            return cls(json.loads(stored["description"].tobytes()), stored["table"])


def _load_pyfunc(path: str) -> Policy:
    """By which MLflow loads the model."""
    return Policy.read(path)
