"""A simulator's observation as a flat list of numbers, and the range of each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpu_core.environments.simulators.masks import MaskForm
from gpu_core.errors import InputError
from gpu_core.validation import Number, refusal, show

MOST_DIMENSIONS = 64
MOST_OBSERVED_FLAGS = 6  # of a mask in the observation. Each doubles the rows of a table
UNBOUNDED = 1e30  # spaces often give the largest float for no bound
PLAIN_NUMBERS = frozenset({bool, int, float, np.int64, np.float32, np.float64})
BOUND = Number(-UNBOUNDED, UNBOUNDED)


class Dimension(NamedTuple):
    name: str
    low: float
    high: float
    is_whole: bool
    labels: tuple[str, ...] = ()  # where it is a text: those that it may be, numbered from 0
    is_choice: bool = False  # one of several things, and no quantity

    @property
    def is_bounded(self) -> bool:
        return max(abs(self.low), abs(self.high)) < (2**31 - 1 if self.is_whole else UNBOUNDED)


# How to go through an observation: a dict or a tuple of layouts; or None for a number, a text, or any array of those.
Layout = dict[Any, Any] | tuple[Any, ...] | None


def leaves(observation: Any, layout: Layout) -> list[Any]:
    if isinstance(layout, dict):
        return [leaf for key, part in layout.items() for leaf in leaves(observation[key], part)]
    if layout is not None:
        return [leaf for each, part in zip(observation, layout, strict=True) for leaf in leaves(each, part)]
    if isinstance(observation, np.ndarray):
        return observation.ravel().tolist()
    if not isinstance(observation, tuple | list):
        return [observation]
    # Python does this at every step that it plays, and most tuples are flat.
    if PLAIN_NUMBERS.issuperset(map(type, observation)):
        return list(observation)
    return [leaf for part in observation for leaf in leaves(part, None)]


@dataclass(frozen=True)
class Observations:
    layout: Layout
    dimensions: tuple[Dimension, ...]
    is_number: bool  # and not an array or a collection

    @property
    def has_labels(self) -> bool:
        return any(each.labels for each in self.dimensions)

    def dimensions_under(self, key: str) -> list[int]:
        """Return the positions of the numbers that this entry of a Dict observation holds."""
        prefix = f"observation[{key!r}]"
        return [at for at, dimension in enumerate(self.dimensions) if dimension.name.startswith(prefix)]

    def numbered(self, flat: list[Any]) -> list[Any]:
        for value, each in zip(flat, self.dimensions, strict=True):
            if each.labels and value not in each.labels:
                raise ValueError(
                    f"{each.name} is {show(value)}, which random play never gave. Observe a number instead"
                )
        return [
            each.labels.index(value) if each.labels else value
            for value, each in zip(flat, self.dimensions, strict=True)
        ]


def _is_space(space: Any, name: str) -> bool:
    """By name, since old gym has classes of its own."""
    return any(kind.__name__ == name for kind in type(space).__mro__)


def _names(prefix: str, shape: Sequence[int]) -> list[str]:
    return [prefix + "".join(f"[{each}]" for each in index) for index in np.ndindex(*shape)]


def _check_count(count: int) -> None:
    if not 0 < count <= MOST_DIMENSIONS:
        raise InputError(
            f"the observation has {count:,} numbers, but must have 1 to {MOST_DIMENSIONS}. Wrap the "
            "environment so that it observes fewer."
        )


def _declared(space: Any, name: str, left_out: str | None = None) -> tuple[Layout, list[Dimension]] | None:
    """None where the space, or a part of it, is of no kind that we know."""
    if _is_space(space, "Dict") or _is_space(space, "Tuple"):
        parts = dict(space.spaces) if _is_space(space, "Dict") else dict(enumerate(space.spaces))
        parts.pop(left_out, None)
        found = {key: each for key, part in parts.items() if (each := _declared(part, f"{name}[{key!r}]"))}
        layouts = {key: layout for key, (layout, _) in found.items()}
        dimensions = [each for _, part in found.values() for each in part]
        return (
            (layouts if _is_space(space, "Dict") else tuple(layouts.values()), dimensions)
            if len(found) == len(parts)
            else None
        )
    if _is_space(space, "Box"):
        low, high, is_whole = space.low, space.high, space.dtype.kind != "f"
    elif _is_space(space, "MultiBinary"):
        low, high, is_whole = np.zeros(space.shape), np.ones(space.shape), True
    elif _is_space(space, "Discrete") or _is_space(space, "MultiDiscrete"):
        counts = np.asarray(space.nvec if hasattr(space, "nvec") else space.n, np.int64)
        low = np.broadcast_to(getattr(space, "start", 0), counts.shape)
        high, is_whole = low + counts - 1, True
    else:
        return None
    _check_count(low.size)
    # By way of text, so that a float32 bound of 0.6 is 0.6.
    lows, highs = ([float(str(each + 0)) for each in np.ravel(ends)] for ends in (low, high))
    is_choice = _is_space(space, "Discrete") or _is_space(space, "MultiDiscrete")
    named = zip(_names(name, np.shape(low)), lows, highs, strict=True)
    return None, [Dimension(*each, is_whole, is_choice=is_choice) for each in named]


def _layout_of(observation: Any) -> Layout:
    if isinstance(observation, Mapping):
        return {key: _layout_of(each) for key, each in observation.items()}
    parts = tuple(map(_layout_of, observation)) if isinstance(observation, tuple | list) else ()
    return parts if any(each is not None for each in parts) else None


def _leaf_names(observation: Any, name: str) -> Iterator[str]:
    if isinstance(observation, np.ndarray):
        yield from _names(name, observation.shape)
    elif isinstance(observation, Mapping | tuple | list):
        for key, each in observation.items() if isinstance(observation, Mapping) else enumerate(observation):
            yield from _leaf_names(each, f"{name}[{key!r}]")
    else:
        yield name


def _undeclared(name: str, values: Sequence[Any]) -> Dimension:
    if all(isinstance(each, str) for each in values):
        return Dimension(name, 0, len(set(values)) - 1, True, tuple(sorted(set(map(str, values)))), is_choice=True)
    if strange := [each for each in values if not isinstance(each, Real | np.bool_)]:
        raise InputError(f"{name} is {show(strange[0])}, but must be always a number, or always a text.")
    if all(isinstance(each, bool | np.bool_) for each in values):
        return Dimension(name, 0, 1, True)
    return Dimension(name, -math.inf, math.inf, all(isinstance(each, Integral | np.bool_) for each in values))


def observations_of(space: Any, seen: Sequence[Any], mask_form: MaskForm | None = None) -> Observations:
    """Describe the observations, from the space where there is one, and otherwise from a sample of them.

    A mask among them may tell states apart that the rest does not, so the agent observes it too. A long one is left
    out, unless it is all that there is: no table could hold it, and the agent obeys it all the same.
    """
    if mask_form is None or mask_form.key is None:
        return _observations_of(space, seen)
    key = mask_form.key
    if mask_form.size > MOST_OBSERVED_FLAGS and set(seen[0]) != {key}:
        rest = [{name: part for name, part in observation.items() if name != key} for observation in seen]
        return _observations_of(space, rest, left_out=key)
    observations = _observations_of(space, seen)
    dimensions = list(observations.dimensions)
    for at in observations.dimensions_under(key):
        # A flag needs two bins and no env.bounds, even where it is declared as a float, or not at all.
        dimensions[at] = dimensions[at]._replace(low=0.0, high=1.0, is_whole=True)
    return replace(observations, dimensions=tuple(dimensions))


def _observations_of(space: Any, seen: Sequence[Any], left_out: str | None = None) -> Observations:
    declared = _declared(space, "observation", left_out)
    layout = declared[0] if declared else _layout_of(seen[0])
    try:
        rows = [leaves(each, layout) for each in seen]
    except (TypeError, LookupError, ValueError):
        raise InputError(f"the observations, such as {show(seen[0])}, do not all fit {space or 'one shape'}.") from None
    _check_count(count := len(declared[1]) if declared else len(rows[0]))
    for row, observation in zip(rows, seen, strict=True):
        if len(row) != count:
            expected = f"{space} has" if declared else "the first had"
            raise InputError(f"the observation {show(observation)} has {len(row)} numbers, and {expected} {count}.")
    names = [each.name for each in declared[1]] if declared else list(_leaf_names(seen[0], "observation"))
    dimensions = [_undeclared(name, column) for name, column in zip(names, zip(*rows, strict=True), strict=True)]
    for at, each in enumerate(declared[1] if declared else ()):
        if dimensions[at].labels or (each.is_whole and any(row[at] % 1 for row in rows)):
            raise InputError(f"{each.name} takes values that {space} does not have. Mend the space, or remove it.")
        dimensions[at] = each
    return Observations(layout, tuple(dimensions), layout is None and np.ndim(seen[0] if count == 1 else [0]) == 0)


def with_bounds(observations: Observations, bounds: Any) -> Observations:
    """A dimension whose pair is null keeps its own."""
    dimensions, bounds = list(observations.dimensions), bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    if len(dimensions) == 1 and isinstance(bounds, list | tuple) and len(bounds) == 2:
        bounds = [bounds]
    if not isinstance(bounds, list | tuple) or len(bounds) != len(dimensions):
        names = ", ".join(each.name for each in dimensions)
        raise refusal("env.bounds", bounds, f"a list of {len(dimensions)} pairs [low, high], for {names}")
    for at, (each, pair) in enumerate(zip(observations.dimensions, bounds, strict=True)):
        if pair is None:
            continue
        key = f"env.bounds for {each.name}"
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise refusal(key, pair, "a pair [low, high]")
        low, high = BOUND.column(key, list(pair)).tolist()
        if low > high or (low == high and not each.is_whole):
            raise refusal(key, pair, "a pair [low, high], with low below high")
        # Whole numbers between bounds that are not whole are binned as real ones are.
        is_whole = each.is_whole and low % 1 == high % 1 == 0
        dimensions[at] = each._replace(low=low, high=high, is_whole=is_whole, is_choice=each.is_choice and is_whole)
    return replace(observations, dimensions=tuple(dimensions))


def bounds_to_paste(observations: Observations, seen: np.ndarray) -> str:
    """`seen` is [step, dimension]. A dimension that has bounds keeps them, and the others get the sample's."""
    pairs = []
    for each, values in zip(observations.dimensions, seen.T, strict=True):
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, high = (each.low, each.high) if each.is_bounded else (finite.min(), finite.max())
        if not (each.is_bounded or each.is_whole):
            unit = 10.0 ** (math.floor(math.log10(high - low or 1)) - 1)
            low, high = math.floor(low / unit) * unit, (math.floor(high / unit) + 1) * unit
        ends = (np.format_float_positional(end + 0.0, 10, trim="-") for end in (low, high))
        pairs.append(f"[{', '.join(ends)}]")
    return f"bounds: [{', '.join(pairs)}]"
