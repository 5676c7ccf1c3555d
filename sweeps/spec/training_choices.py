"""Reading the `env_` parameters, each of which sets a kwarg of the environment that a setting trains in."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analysis.conditions import condition_value
from gpu_core import InputError
from gpu_core.engine import advice_on_name
from gpu_core.parameters import ENVIRONMENT_PREFIX, Declaration
from gpu_core.validation import FLOAT32, Choice, Number, refusal
from sweeps.search.settings import Settings
from sweeps.search.space import Range, SearchOptions, Steps, Values, rounded
from sweeps.spec.conditions import plain_value
from sweeps.spec.parameter_values import read_axis
from sweeps.spec.tune_spaces import from_tune, sampling_function
from sweeps.spec.variables import holds_secret_or_variable

MOST_COMBINATIONS = 1024
WHOLE = Number(-(2**53), 2**53, integer=True)
LISTING_KEYS = ("values", "grid_search")

Combination = tuple[Any, ...]  # a value for each name, as its column holds it


@dataclass
class TrainingChoices:
    """A sweep's `env_` parameters. A column holds numbers or texts, and the class is given each value as it was typed.

    Attributes:
        allowed: What each one's column holds.
        typed: For each, the values as they were typed, by what stands for them in its column.
    """

    allowed: dict[str, Number | Choice] = field(default_factory=dict)
    typed: dict[str, dict[Any, Any]] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self.allowed))

    @property
    def kwargs(self) -> list[str]:
        return [name.removeprefix(ENVIRONMENT_PREFIX) for name in self.names]

    def as_typed(self, name: str, value: Any) -> Any:
        return self.typed[name].get(value, value)

    def kwargs_of(self, combination: Combination) -> dict[str, Any]:
        values = map(self.as_typed, self.names, combination)
        return dict(zip(self.kwargs, values, strict=True))

    def for_column(self, name: str, given: Any, on_grid: bool) -> Any:
        """Return what a block gives for a parameter, with any list of values as its column holds them."""
        values = _listed(name, given, on_grid)
        if values is None:
            return given
        column = [_in_column(self.allowed[name], value) for value in values]
        is_crossed = isinstance(given, Mapping) and "grid_search" in given
        return {"grid_search": column} if is_crossed else column

    def written(self, name: str, axis: Values) -> Any:
        values = [self.as_typed(name, value) for value in axis.values.tolist()]
        return {"grid_search": values} if axis.crossed else values


def read_choices(blocks: Sequence[Any], written: Any, declared: Collection[str], on_grid: bool) -> TrainingChoices:
    """Find the `env_` parameters of these blocks. One that a user's learner declares keeps its own meaning.

    `written` is the value of `parameters` before any variables in it were expanded.
    """
    blocks = [block for block in blocks if isinstance(block, Mapping)]
    names = dict.fromkeys(name for block in blocks for name in block if _is_choice(name, declared))
    choices = TrainingChoices()
    for name in names:
        if not all(name in block for block in blocks):
            raise InputError(f"{name} is given in only some blocks of parameters. Give it in each.")
        _refuse_secret(name, written)
        lists = [_listed(name, block[name], on_grid) for block in blocks]
        values = [value for listed in lists for value in listed or ()]
        allowed = _allowed(name, values, has_range=None in lists)
        choices.allowed[name] = allowed
        choices.typed[name] = {}
        for value in values:
            first = choices.typed[name].setdefault(_in_column(allowed, value), value)
            if isinstance(first, str) != isinstance(value, str):
                raise InputError(f"parameters.{name} has both {first!r} and {value!r}, which results would show alike.")
    return choices


def _is_choice(name: Any, declared: Collection[str]) -> bool:
    if not isinstance(name, str) or name in declared or not name.startswith(ENVIRONMENT_PREFIX):
        return False
    # Such as env_id and env_kwargs, which mean something else in other libraries' files.
    is_foreign = advice_on_name(name) is not None
    return name.removeprefix(ENVIRONMENT_PREFIX).isidentifier() and not is_foreign


def _refuse_secret(name: str, written: Any) -> None:
    kwarg = name.removeprefix(ENVIRONMENT_PREFIX)
    for block in written if isinstance(written, list) else [written]:
        if isinstance(block, Mapping) and holds_secret_or_variable({kwarg: block.get(name)}):
            raise InputError(
                f"{name} has a secret or a variable, but its values are shown in every output. Give that one under "
                "env.kwargs."
            )


def _listed(name: str, given: Any, on_grid: bool) -> list[Any] | None:
    """Return a parameter's values as the class is to be given them, or None where they are real numbers to draw."""
    key = f"parameters.{name}"
    if sampling_function(given):
        return None
    given = from_tune(key, given)
    if isinstance(given, Mapping):
        listing = [given[listing_key] for listing_key in LISTING_KEYS if listing_key in given]
        if "value" in given:
            listing.append([given["value"]])
        if not listing:
            return _whole_numbers(name, given, on_grid)
        given = listing[0]
    if isinstance(given, np.ndarray):
        given = given.tolist()
    values = given if isinstance(given, list | tuple | range) else [given]
    check_count(len(values))
    return [plain_value(key, value) for value in values]


def _whole_numbers(name: str, given: Mapping[str, Any], on_grid: bool) -> list[int] | None:
    """Return a range's values, if it is written in whole numbers and takes only those."""
    axis = read_axis(Declaration(name, FLOAT32, None, ""), given, on_grid)
    if isinstance(axis, Range) and axis.whole and not on_grid:
        check_count(int(axis.high - axis.low) + 1)
        return list(range(int(axis.low), int(axis.high) + 1))
    if not (on_grid or isinstance(axis, Steps)):
        return None
    check_count(axis.count)
    values = axis.grid().tolist()
    is_typed_whole = not any(isinstance(number, float) for number in given.values())
    if is_typed_whole and all(value.is_integer() for value in values):
        return [int(value) for value in values]
    return None


def _allowed(name: str, values: list[Any], has_range: bool) -> Number | Choice:
    if all(type(value) is float or (type(value) is int and abs(value) <= WHOLE.high) for value in values):
        is_whole = not has_range and all(type(value) is int for value in values)
        return WHOLE if is_whole else FLOAT32
    if has_range:
        raise refusal(f"parameters.{name}", values, "numbers, since another block gives it a range")
    return Choice(tuple(dict.fromkeys(map(condition_value, values))))


def _in_column(allowed: Number | Choice, value: Any) -> Any:
    if isinstance(allowed, Choice):
        return condition_value(value)
    return rounded(np.array([value])).item()


def check_count(count: int) -> None:
    if count > MOST_COMBINATIONS:
        raise InputError(f"the env_ parameters make {count:,} combinations, but the limit is {MOST_COMBINATIONS:,}.")


def combinations_of(names: tuple[str, ...], sweep: SearchOptions, settings: Settings) -> list[Combination]:
    """Return each combination of values that the search may ask for. Each is built before anything trains."""
    if not sweep.is_adaptive:
        found = dict.fromkeys(zip(*(settings.columns[name].tolist() for name in names), strict=True))
        check_count(len(found))
        return list(found)
    found = {}
    for block in sweep.blocks:
        for name in names:
            if not isinstance(block.get(name), Values | Steps):
                raise InputError(
                    f"{name} is drawn from a range, but this search chooses as it goes, and each environment is built "
                    "before it starts. Give a list, or a range with a step."
                )
        check_count(int(np.prod([block[name].count for name in names], dtype=float)))
        found |= dict.fromkeys(itertools.product(*(block[name].grid().tolist() for name in names)))
        check_count(len(found))
    return list(found)
