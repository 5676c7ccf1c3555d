"""Working out a simulator's dimensions, from its observation space and from a sample of its observations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.simulators.masks import MaskForm
from gpu_core.environments.simulators.observations import Dimension, Layout, Observations, leaves
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

MOST_DIMENSIONS = 4096
MOST_OBSERVED_FLAGS = 6  # of a mask in the observation. Each doubles the rows of a table


class Misfit(InputError):
    """The observations are not what the space declares."""


class Declared(NamedTuple):
    """What a space says of its observations."""

    layout: Layout
    dimensions: list[Dimension]


def observations_of(space: Any, seen: Sequence[Any], mask_form: MaskForm | None = None) -> Observations:
    """Describe the observations, from the space where there is one, and otherwise from a sample of them.

    A mask among them may tell states apart that the rest does not, so the agent observes it too. A long one is left
    out, unless it is all that there is: no table could hold it, and the agent obeys it all the same.

    Raises:
        Misfit: The sample does not fit the space.
    """
    if mask_form is None or mask_form.key is None:
        return _surveyed(space, seen)
    key = mask_form.key
    if mask_form.size > MOST_OBSERVED_FLAGS and set(seen[0]) != {key}:
        return _surveyed(space, [_without(observation, key) for observation in seen], left_out=key)
    observations = _surveyed(space, seen)
    dimensions = list(observations.dimensions)
    for index in observations.dimensions_under(key):
        # A flag needs two bins and no env.bounds, even where it is declared as a float, or not at all.
        dimensions[index] = dimensions[index]._replace(low=0.0, high=1.0, is_whole=True)
    return replace(observations, dimensions=tuple(dimensions))


def element_names(array_name: str, shape: Sequence[int]) -> list[str]:
    """Return the name of each number of an array, such as `observation[0][1]`."""
    names = []
    for indices in np.ndindex(*shape):
        brackets = "".join(f"[{index}]" for index in indices)
        names.append(array_name + brackets)
    return names


def _without(observation: Mapping[Any, Any], left_out: str) -> dict[Any, Any]:
    return {key: part for key, part in observation.items() if key != left_out}


def _surveyed(space: Any, seen: Sequence[Any], left_out: str | None = None) -> Observations:
    declared = _declared(space, "observation", left_out)
    layout = declared.layout if declared else _layout_of(seen[0])
    try:
        rows = [leaves(observation, layout) for observation in seen]
    except (TypeError, LookupError, ValueError):
        if declared:
            raise Misfit(f"the observations, such as {show(seen[0])}, do not all fit {space}") from None
        raise InputError(f"the observations, such as {show(seen[0])}, do not all fit one shape.") from None

    count = len(declared.dimensions) if declared else len(rows[0])
    _check_count(count)
    for row, observation in zip(rows, seen, strict=True):
        if len(row) == count:
            continue
        found = f"the observation {show(observation)} has {len(row)} numbers"
        if declared:
            raise Misfit(f"{found}, and {space} has {count}")
        raise InputError(f"{found}, and the first had {count}.")

    columns = list(zip(*rows, strict=True))
    if declared:
        dimensions = declared.dimensions
        _check_sample(space, dimensions, columns)
    else:
        dimensions = _sampled_dimensions(list(_leaf_names(seen[0], "observation")), columns)
    is_number = layout is None and count == 1 and np.ndim(seen[0]) == 0
    shape = seen[0].shape if isinstance(seen[0], np.ndarray) else ()
    return Observations(layout, tuple(dimensions), is_number, shape)


def _check_count(count: int) -> None:
    if not 0 < count <= MOST_DIMENSIONS:
        raise InputError(
            f"the observation has {count:,} numbers, but must have 1 to {MOST_DIMENSIONS:,}. Wrap the "
            "environment so that it observes fewer."
        )


def _check_sample(space: Any, dimensions: Sequence[Dimension], columns: Sequence[Sequence[Any]]) -> None:
    """Raise Misfit if the sample has texts where numbers are declared, or fractions where whole ones are."""
    sampled = _sampled_dimensions([dimension.name for dimension in dimensions], columns)
    for declared, found, values in zip(dimensions, sampled, columns, strict=True):
        if found.labels or (declared.is_whole and any(value % 1 for value in values)):
            raise Misfit(f"{declared.name} takes values that {space} does not have")


def _is_space(space: Any, name: str) -> bool:
    """Say whether a space is of this kind. It goes by name, since old gym has classes of its own."""
    return any(kind.__name__ == name for kind in type(space).__mro__)


def _declared(space: Any, name: str, left_out: str | None = None) -> Declared | None:
    """Return what a space declares, or None where it, or a part of it, is of no kind that we know."""
    if _is_space(space, "Dict") or _is_space(space, "Tuple"):
        return _declared_in_parts(space, name, left_out)
    if _is_space(space, "Box"):
        return _declared_array(name, space.low, space.high, is_whole=space.dtype.kind != "f")
    if _is_space(space, "MultiBinary"):
        return _declared_array(name, np.zeros(space.shape), np.ones(space.shape), is_whole=True)
    if _is_space(space, "Discrete") or _is_space(space, "MultiDiscrete"):
        counts = np.asarray(space.nvec if hasattr(space, "nvec") else space.n, np.int64)
        low = np.broadcast_to(getattr(space, "start", 0), counts.shape)
        return _declared_array(name, low, low + counts - 1, is_whole=True, is_choice=True)
    return None


def _declared_in_parts(space: Any, name: str, left_out: str | None) -> Declared | None:
    is_dict = _is_space(space, "Dict")
    parts = dict(space.spaces) if is_dict else dict(enumerate(space.spaces))
    parts.pop(left_out, None)
    layouts = {}
    dimensions = []
    for key, part in parts.items():
        declared = _declared(part, f"{name}[{key!r}]")
        if declared:
            layouts[key] = declared.layout
            dimensions += declared.dimensions
    if len(layouts) < len(parts):
        return None
    return Declared(layouts if is_dict else tuple(layouts.values()), dimensions)


def _declared_array(name: str, lows: Array, highs: Array, is_whole: bool, is_choice: bool = False) -> Declared:
    if lows.size > MOST_DIMENSIONS:  # which would take long to list
        raise Misfit(f"{name} is declared to have {lows.size:,} numbers")
    names = element_names(name, np.shape(lows))
    dimensions = []
    for element, low, high in zip(names, np.ravel(lows), np.ravel(highs), strict=True):
        dimensions.append(Dimension(element, _as_written(low), _as_written(high), is_whole, is_choice=is_choice))
    return Declared(None, dimensions)


def _as_written(bound: np.number) -> float:
    """Convert a bound by way of text, so that a float32 of 0.6 is 0.6. Adding 0 makes a number of a truth value."""
    return float(str(bound + 0))


def _layout_of(observation: Any) -> Layout:
    if isinstance(observation, Mapping):
        return {key: _layout_of(part) for key, part in observation.items()}
    if isinstance(observation, tuple | list):
        layouts = tuple(_layout_of(part) for part in observation)
        if any(layout is not None for layout in layouts):
            return layouts
    return None


def _leaf_names(observation: Any, name: str) -> Iterator[str]:
    if isinstance(observation, np.ndarray):
        yield from element_names(name, observation.shape)
    elif isinstance(observation, Mapping):
        for key, part in observation.items():
            yield from _leaf_names(part, f"{name}[{key!r}]")
    elif isinstance(observation, tuple | list):
        for index, part in enumerate(observation):
            yield from _leaf_names(part, f"{name}[{index}]")
    else:
        yield name


def _sampled_dimensions(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> list[Dimension]:
    return [_sampled_dimension(name, values) for name, values in zip(names, columns, strict=True)]


def _sampled_dimension(name: str, values: Sequence[Any]) -> Dimension:
    """Return the dimension that these values show. A sample gives no bounds for numbers."""
    kinds = set(map(type, values))  # which are far fewer than the values
    if all(issubclass(kind, str) for kind in kinds):
        labels = tuple(sorted({str(value) for value in values}))
        return Dimension(name, 0, len(labels) - 1, is_whole=True, labels=labels, is_choice=True)
    if not all(issubclass(kind, Real | np.bool_) for kind in kinds):
        odd = next(value for value in values if not isinstance(value, Real | np.bool_))
        raise InputError(f"{name} is {show(odd)}, but must be always a number, or always a text.")
    if all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return Dimension(name, 0, 1, is_whole=True)
    is_whole = all(issubclass(kind, Integral | np.bool_) for kind in kinds)
    return Dimension(name, -math.inf, math.inf, is_whole)
