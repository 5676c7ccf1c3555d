"""A simulator's action masks: where it gives them, and which of their flags stand for which action."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.actions import ActionValues, option_counts, options_in, own_positions
from gpu_core.validation import Array, show

TO_IGNORE = "To ignore masks, give env.mask: false"
NO_LEGAL_ACTION = f"its action mask allows no action, and the episode goes on. {TO_IGNORE}"


def has_rows(mask: Any) -> bool:
    """Say whether a mask is made of rows, and not of flags alone."""
    if isinstance(mask, tuple | list):
        return len(mask) > 0 and np.ndim(mask[0]) > 0
    return np.ndim(mask) > 1


def row_ends(mask: Any) -> list[int]:
    """Return where each row of a mask ends, once it is flattened."""
    return list(accumulate(np.size(row) for row in mask))


def flatten(mask: Any) -> Array:
    """Return a mask's values in one row. It may be a tuple of arrays that differ in length."""
    if isinstance(mask, tuple | list) and has_rows(mask):
        return np.concatenate([np.ravel(row) for row in mask])
    return np.ravel(mask)


def are_flags(values: Array) -> bool:
    """Say whether all the values are numbers that are 0 or 1."""
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def not_flags(key: str) -> str:
    """Return the message for an entry of the observation that turns out to be no mask."""
    return f"observation[{key!r}] is taken for the action mask, and held a value that is neither 0 nor 1. {TO_IGNORE}"


@dataclass(frozen=True)
class MaskForm:
    """How to read one simulator's masks. Its repr goes into digests, so its name and its fields must stay.

    Attributes:
        size: The count of flags in a mask.
        positions: For each of the agent's actions, the flags that must all be set for it to be legal.
        parts: The count of options of each part of an action, where a mask lists those in turn. Otherwise empty.
        key: The entry of the observation that holds a mask, if one does.
        key_is_enough: Whether that entry was seen to forbid all that `info` and `action_masks()` do.
    """

    size: int
    positions: tuple[tuple[int, ...], ...]
    parts: tuple[int, ...] = ()
    key: str | None = None
    key_is_enough: bool = False

    def __str__(self) -> str:
        if self.parts:
            return f"{' + '.join(map(str, self.parts))} values, for the options of each part of an action in turn"
        return f"one value for each of its {self.size} actions"

    @cached_property
    def _positions_by_part(self) -> list[Array]:
        """For each part of an action: the flag that each of the agent's actions needs there."""
        return list(np.transpose(self.positions))

    def read(self, env: Adapter) -> Array | None:
        """Return the flags that all the environment's masks set now, or None where it gives no mask."""
        given = env.given_mask()
        flags = None if given is None else self._values_of(given).astype(bool)
        if self.key is None or env.observation is None or self.key not in env.observation:
            return flags
        observed = self._values_of(env.observation[self.key])
        if not are_flags(observed):
            raise ValueError(not_flags(self.key))
        if flags is None:
            return observed.astype(bool)
        return observed.astype(bool) & flags

    def _values_of(self, mask: Any) -> Array:
        values = flatten(mask)
        if len(values) != self.size:
            raise ValueError(f"its action mask, {show(values)}, must have {self}")
        return values

    def legal_actions(self, env: Adapter) -> list[bool]:
        """Return whether each of the agent's actions is legal now. Where there is no mask on this step, all are."""
        flags = self.read(env)
        if flags is None:
            return [True] * len(self.positions)
        first, *others = self._positions_by_part
        legal = flags[first]
        for positions in others:
            legal &= flags[positions]
        return legal.tolist()

    def for_baseline(self, env: Adapter) -> Any:
        """Return the mask as truth values, laid out as the environment lays it out."""
        flags = self.read(env)
        if flags is None:
            return None
        mask = env.given_mask()
        if mask is None:
            mask = env.observation[self.key]
        if isinstance(mask, tuple | list) and has_rows(mask):
            return tuple(np.split(flags, row_ends(mask)[:-1]))
        return flags.reshape(np.shape(mask))


def possible_forms(space: Any, values: ActionValues) -> list[MaskForm]:
    """List the forms that a mask may have for this action space, the likeliest first.

    Args:
        space: The environment's own action space.
        values: What `step` is given for each of the agent's actions, which `env.actions` may have chosen.
    """
    as_listed = _one_flag_each(len(values), range(len(values)))
    counts = option_counts(space)
    if counts:
        chosen = [options_in(space, value) for value in values]
        part_starts = np.cumsum([0, *counts[:-1]])
        positions = tuple(tuple((part_starts + options).tolist()) for options in chosen)
        by_part = MaskForm(sum(counts), positions, parts=counts)
        by_action = _one_flag_each(math.prod(counts), [_row_major(options.tolist(), counts) for options in chosen])
        return [by_part, by_action, as_listed]
    declared = own_positions(space, values)
    if declared:
        return [_one_flag_each(*declared)]
    return [as_listed]


def _one_flag_each(size: int, positions: Iterable[int]) -> MaskForm:
    return MaskForm(size, tuple((position,) for position in positions))


def _row_major(options: list[int], counts: tuple[int, ...]) -> int:
    """Number an action among all of its space's, which may be too many for NumPy's integers."""
    number = 0
    for option, count in zip(options, counts, strict=True):
        number = number * count + option
    return number
