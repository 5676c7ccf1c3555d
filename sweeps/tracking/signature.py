"""The signature and the example input of a policy's MLflow model.

MLflow applies the signature before the policy sees a request: it drops the columns that are not listed, and casts the
others. So no column of numbers has a type. As `long`, a served 1.7 would be cut to 1, and as `double`, a data frame
of integers would be refused. The policy checks the values itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.policy import Columns, Policy, kind_of_policy, mask_size

EXAMPLE_STATES = 3


def _states(policy: Policy) -> Sequence[Any]:
    """Returns a table's states as a request gives them, which for an object is its name."""
    states = policy.description["states"]
    if not states:
        return range(len(policy.table))
    return [state["name"] if isinstance(state, dict) else state for state in states]


def _example_states(policy: Policy) -> pd.DataFrame:
    states = _states(policy)
    chosen = [states[number] for number in np.flatnonzero(policy.table >= 0)[:EXAMPLE_STATES]]
    return pd.DataFrame({"state": chosen}, dtype=object if None in chosen else None)


def _example_observation(policy: Policy) -> pd.DataFrame:
    description = policy.description
    columns = Columns(description)
    record: dict[str, Any] = {}
    for name, dimension in zip(columns.names, description["dimensions"], strict=True):
        nearest_to_zero = min(max(0, dimension["low"]), dimension["high"])
        record[name] = dimension["labels"][0] if dimension["labels"] else nearest_to_zero
    for at in description.get("mask_dimensions", ()):
        record[columns.names[at]] = 1
    for name in columns.masks:
        record[name] = [1] * mask_size(description)
    return pd.DataFrame([record])


def _state_inputs(policy: Policy) -> list[Any]:
    from mlflow.types.schema import AnyType, ColSpec

    is_text = all(isinstance(state, str) for state in _states(policy))
    return [ColSpec("string" if is_text else AnyType(), "state")]


def _observation_inputs(policy: Policy) -> list[Any]:
    """Returns an array's positions, and then the names in the same order. A request uses either, so all are optional.

    MLflow makes an array into the columns 0, 1, 2 and so on, and can find column 0 only if it is listed first.
    """
    from mlflow.types.schema import AnyType, ColSpec

    description = policy.description
    columns = Columns(description)
    width = len(columns.names) + (mask_size(description) if columns.masks else 0)
    # The one position too many lets the policy refuse a row that is too long, which MLflow would cut to size.
    names: list[Any] = [*range(width + 1), *columns.names, *columns.parts, *columns.masks]
    return [ColSpec(AnyType(), name, required=False) for name in names]


class Inputs(NamedTuple):
    """What a model takes, for one kind of policy."""

    columns: Callable[[Policy], list[Any]]
    example: Callable[[Policy], pd.DataFrame]


INPUTS = {
    "actions": Inputs(_state_inputs, _example_states),
    "values": Inputs(_observation_inputs, _example_observation),
}


def example_for(policy: Policy) -> pd.DataFrame:
    return INPUTS[kind_of_policy(policy.description)].example(policy)


def signature_of(policy: Policy) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    kinds = {type(action) for action in policy.description["actions"]}
    action_type: Any = AnyType()
    if kinds == {int}:
        action_type = "long"
    elif kinds == {str}:
        action_type = "string"
    inputs = INPUTS[kind_of_policy(policy.description)].columns(policy)
    return ModelSignature(Schema(inputs), Schema([ColSpec(action_type, "action")]))
