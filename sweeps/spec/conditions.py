"""Reading `conditions`: the values of an environment's kwargs that make different problems."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.parameters import Declaration
from gpu_core.validation import FLOAT32, refusal
from sweeps.spec.parameter_values import read_axis
from sweeps.spec.variables import holds_secret_or_variable

MOST_CONDITIONS = 1024
EXAMPLE = "{lead_time: [1, 2], penalty: [4, 9]}"

Condition = dict[str, Any]  # a value for each of some kwargs


@dataclass(frozen=True)
class Conditions:
    """A sweep's conditions. Each block maps kwargs to their values, which are crossed."""

    blocks: list[dict[str, list[Any]]]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for block in self.blocks for name in block))

    def crossed(self) -> list[Condition]:
        """Return each condition once, in the order in which they were written."""
        distinct: dict[str, Condition] = {}
        for block in self.blocks:
            for values in itertools.product(*block.values()):
                condition = dict(zip(block, values, strict=True))
                distinct.setdefault(json.dumps(condition, sort_keys=True), condition)
        return list(distinct.values())

    def written(self) -> Any:
        """Return them as a sweep file would give them, with lists for tuples."""
        return json.loads(json.dumps(self.blocks if len(self.blocks) > 1 else self.blocks[0]))


def read_conditions(given: Any, written: Any) -> Conditions | None:
    """Check the key's value. `written` is that value before any variables in it were expanded."""
    if given is None:
        return None
    if holds_secret_or_variable(written):
        raise InputError(
            "conditions has a secret or a variable, but its values are shown in every output. Give that one under "
            "env.kwargs."
        )
    blocks = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(block, Mapping) for block in blocks) or not any(blocks):
        raise refusal(
            "conditions", given, f"a mapping from kwargs to their values, such as {EXAMPLE}, or a list of those"
        )
    conditions = Conditions([_read_block(block) for block in blocks])
    check_count(sum(math.prod(map(len, block.values())) for block in conditions.blocks))
    return conditions


def check_count(environments: int) -> None:
    if environments > MOST_CONDITIONS:
        raise InputError(f"conditions make {environments:,} environments, but the limit is {MOST_CONDITIONS:,}.")


def _read_block(block: Mapping[Any, Any]) -> dict[str, list[Any]]:
    for name in block:
        if not isinstance(name, str) or not name.isidentifier() or name == "env":
            raise refusal("a condition's name", name, "the name of one of the environment's kwargs, other than env")
    return {name: _read_values(name, values) for name, values in block.items()}


def _read_values(name: str, given: Any) -> list[Any]:
    key = f"conditions.{name}"
    if isinstance(given, Mapping):
        if list(given) != ["values"]:
            return _read_range(name, given)
        given = given["values"]
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, list | tuple | range):
        given = [given]
    if not given:
        raise refusal(key, given, "at least one value")
    check_count(len(given))
    return [plain_value(key, value) for value in given]


def _read_range(name: str, given: Mapping[Any, Any]) -> list[Any]:
    """Read a range. The class gets integers if the range is written in those, and has only those."""
    key = f"conditions.{name}"
    if not {"min", "max"} <= given.keys() or not given.keys() & {"count", "step"}:
        raise refusal(key, given, "a list, or a range with min, max, and count or step. Put a mapping within a list")
    axis = read_axis(Declaration(name, FLOAT32, None, ""), given, on_grid=True, section="conditions")
    check_count(axis.count)
    values = axis.grid().tolist()
    is_typed_whole = not any(isinstance(number, float) for number in given.values())
    if is_typed_whole and all(value.is_integer() for value in values):
        return [int(value) for value in values]
    return values


def plain_value(key: str, value: Any) -> Any:
    """Return the value in Python's own types. It must be one that a folder can record, and a table can show."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        return [plain_value(key, item) for item in value]
    if isinstance(value, tuple):
        return tuple(plain_value(key, item) for item in value)
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {name: plain_value(key, item) for name, item in value.items()}
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    raise refusal(key, value, "a finite number, a text, true, false, null, or a list or a mapping of those")
