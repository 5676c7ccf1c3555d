"""A policy to deploy, which needs NumPy alone."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import IO, Any

import numpy as np

from .columns import Columns, rows_of, state_in
from .masks import legal_actions
from .observations import action_values, numbers_in
from .states import States, from_stored
from .untrained import has_trained, untrained_bins


def kind_of_policy(description: Mapping[str, Any]) -> str:
    """Return "values" for a policy that describes an observation's dimensions, and "actions" for one over states."""
    return "values" if "dimensions" in description else "actions"


class ByActions:
    """Chooses from a table that holds each state's action, or -1."""

    def __init__(self, description: dict[str, Any], table: np.ndarray) -> None:
        self.table = table
        self.states = States(description, len(table))
        self.untrained = frozenset(description.get("untrained", ()))
        self.knows_training = "untrained" in description

    def choose(self, state: Any, mask: Any) -> int:
        return self.table[self.states.number_of(state)]

    def is_trained(self, state: Any, mask: Any) -> bool:
        return self.states.number_of(state) not in self.untrained

    def untrained_states(self) -> list[Any]:
        return [self.states.listed[number] for number in sorted(self.untrained)]

    def read(self, rows: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
        """Return the state in each row, with no mask."""
        return ((state_in(row), None) for row in rows)


class ByValues:
    """Chooses the legal action of the highest value, from bins, tiles or a network."""

    def __init__(self, description: dict[str, Any], table: np.ndarray) -> None:
        self.description = description
        self.table = table
        self.knows_training = "first_value" in description

    def choose(self, observation: Any, mask: Any) -> int:
        numbers = numbers_in(self.description, observation)
        values = action_values(self.description, self.table, numbers)
        legal = legal_actions(self.description, observation, numbers, mask)
        return int(np.where(legal, values, -np.inf).argmax())

    def is_trained(self, observation: Any, mask: Any) -> bool:
        numbers = numbers_in(self.description, observation)
        return has_trained(self.description, self.table, numbers, self.choose(observation, mask))

    def untrained_states(self) -> list[Any]:
        return untrained_bins(self.description, self.table)

    def read(self, rows: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
        """Return the observation and the mask in each row."""
        return map(Columns(self.description).read, rows)


CHOOSERS: dict[str, type[ByActions | ByValues]] = {"actions": ByActions, "values": ByValues}


class Policy:
    """A callable from your own state or observation to your own action, which `Results.policy` returns.

    It takes the first of any actions that tie. In a table it gives None where there is no action to take. Where a
    simulator has masks that are not in its observation, give the mask too: `policy(observation, mask)`.

    Args:
        description: How states and actions are numbered, and where the policy came from.
        table: For a table, each state's action, or -1. For a simulator, the Q-values, shaped [row, action]; or a
            network's weights.

    Example:
        >>> results.policy(which="optimal")(0)
        0
    """

    def __init__(self, description: dict[str, Any], table: np.ndarray) -> None:
        self.description = description
        self.table = table
        self._actions = [from_stored(action) for action in description["actions"]]
        self._chooser = CHOOSERS[kind_of_policy(description)](description, table)

    def __repr__(self) -> str:
        return f"Policy({self.description['which']!r}, env={self.description['env']!r})"

    def __call__(self, state: Any, mask: Any = None) -> Any:
        number = self._chooser.choose(state, mask)
        action = None if number < 0 else self._actions[number]
        return action.copy() if isinstance(action, np.ndarray) else action

    def is_trained(self, state: Any, mask: Any = None) -> bool:
        """Say whether training changed the value of the action that it takes. If not, that action is only a guess.

        Args:
            state: A state or an observation, as the policy takes it.
            mask: As the policy takes it.

        Returns:
            False where the value is still `q_init`. It raises ValueError for a network, and for an optimal policy.

        Example:
            >>> results.policy().is_trained(0)
            True
        """
        self._require_training_known()
        return self._chooser.is_trained(state, mask)

    def untrained_states(self) -> list[Any]:
        """List the states for which `is_trained` is false.

        Returns:
            For a table, its states. For bins, the numbers at the middle of each, in the order of the policy's columns.

        Example:
            >>> 0 in results.policy().untrained_states()
            False
        """
        self._require_training_known()
        return self._chooser.untrained_states()

    def _require_training_known(self) -> None:
        if not self._chooser.knows_training:
            raise ValueError(
                f"{self!r} does not say where it was trained. Only one that was learned in a table, in bins or in "
                "tiles does, unless an earlier release saved it."
            )

    def predict(self, model_input: Any) -> np.ndarray:
        """Choose many actions at once. This is what the MLflow model does.

        Args:
            model_input: States or observations, a row each. A data frame or a list of dicts is read by column name: a
                table has `state`, and a simulator has its observation's names and `mask`. In an array, each row is the
                observation's numbers and then the mask's.

        Returns:
            An action for each row.

        Example:
            >>> results.policy(which="optimal").predict([0, 14]).tolist()
            [0, 1]
        """
        actions = [self(state, mask) for state, mask in self._chooser.read(rows_of(model_input))]
        if all(isinstance(action, int | float | np.ndarray) for action in actions):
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
