"""A simulator's action masks: where it gives them, and which of their flags stand for which action."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.actions import option_counts, options_in, own_positions
from gpu_core.validation import Array, show

# The entries of a Dict observation that may be its mask. The second is also a common name for other things.
SURE_KEY, POSSIBLE_KEY = "action_mask", "mask"
TO_IGNORE = "To ignore masks, give env.mask: false"
NO_LEGAL_ACTION = f"its action mask allows no action, and the episode goes on. {TO_IGNORE}"


def _has_rows(mask: Any) -> bool:
    if isinstance(mask, tuple | list):
        return len(mask) > 0 and np.ndim(mask[0]) > 0
    return np.ndim(mask) > 1


def flatten(mask: Any) -> Array:
    """Return a mask's values in one row. It may be a tuple of arrays that differ in length."""
    if isinstance(mask, tuple | list) and _has_rows(mask):
        return np.concatenate([np.ravel(row) for row in mask])
    return np.ravel(mask)


def _are_flags(values: Array) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def not_flags(key: str) -> str:
    return f"observation[{key!r}] is taken for the action mask, and held a value that is neither 0 nor 1. {TO_IGNORE}"


@dataclass(frozen=True)
class MaskForm:
    """How to read one simulator's masks.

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
        return list(np.transpose(self.positions))

    def read(self, env: Adapter) -> Array | None:
        """Return the flags that all the environment's masks set now, or None where it gives no mask."""
        given = env.given_mask()
        flags = None if given is None else self._values_of(given).astype(bool)
        if self.key is None or env.observation is None or self.key not in env.observation:
            return flags
        observed = self._values_of(env.observation[self.key])
        if not _are_flags(observed):
            raise ValueError(not_flags(self.key))
        return observed.astype(bool) if flags is None else observed.astype(bool) & flags

    def _values_of(self, mask: Any) -> Array:
        values = flatten(mask)
        if len(values) != self.size:
            raise ValueError(f"its action mask, {show(values)}, must have {self}")
        return values

    def legal_actions(self, env: Adapter) -> list[bool]:
        """Where the environment gives no mask on this step, every action is legal."""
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
        if isinstance(mask, tuple | list) and _has_rows(mask):
            return tuple(np.split(flags, _row_ends(mask)[:-1]))
        return flags.reshape(np.shape(mask))


def _row_ends(mask: Any) -> list[int]:
    return list(accumulate(np.size(row) for row in mask))


def possible_forms(space: Any, values: tuple[Any, ...]) -> list[MaskForm]:
    """List the forms that a mask may have for this action space, the likeliest first.

    Args:
        space: The environment's own action space.
        values: What `step` is given for each of the agent's actions, which `env.actions` may have chosen.
    """
    as_listed = MaskForm(len(values), tuple((action,) for action in range(len(values))))
    if counts := option_counts(space):
        chosen = [options_in(space, value) for value in values]
        firsts = np.cumsum([0, *counts[:-1]])
        by_part = tuple(tuple((firsts + options).tolist()) for options in chosen)
        by_action = tuple((_row_major(options.tolist(), counts),) for options in chosen)
        return [MaskForm(sum(counts), by_part, counts), MaskForm(math.prod(counts), by_action), as_listed]
    if declared := own_positions(space, values):
        count, positions = declared
        return [MaskForm(count, tuple((position,) for position in positions))]
    return [as_listed]


def _row_major(options: list[int], counts: tuple[int, ...]) -> int:
    """Number an action among all of its space's, which may be too many for NumPy's integers."""
    number = 0
    for option, count in zip(options, counts, strict=True):
        number = number * count + option
    return number


class MaskSurvey:
    """Finds the form of a simulator's masks from its first steps, which obey them meanwhile.

    Attributes:
        form: The form as it is known so far.
    """

    def __init__(self, space: Any, values: tuple[Any, ...], heeds_masks: bool) -> None:
        self._heeds_masks = heeds_masks
        self._forms = possible_forms(space, values)
        self._keys = [SURE_KEY, POSSIBLE_KEY]
        self._has_given_mask = False
        self._given_forbids_more = False
        self.form = self._forms[0]

    @property
    def has_masks(self) -> bool:
        return self._has_given_mask or self.form.key is not None

    def see(self, env: Adapter) -> list[bool] | None:
        """Look at the environment after a reset or a step. Return its legal actions, or None if masks do not count."""
        if not self._heeds_masks:
            return None
        given = env.given_mask()
        if given is not None and not self._has_given_mask:
            self._has_given_mask = True
            form = self._form_of(given)
            if form is None:
                raise ValueError(f"its action mask, {_shown(given)}, must have {self._forms[0]}")
            self.form = replace(form, key=self.form.key)
        if isinstance(env.observation, Mapping):
            self._see_observation(env.observation, given)
        return self.form.legal_actions(env)

    def _form_of(self, mask: Any) -> MaskForm | None:
        """Where two forms have one size, as for MultiDiscrete([2, 2]), the first is meant."""
        size = len(flatten(mask))
        by_part = self._forms[0]
        if by_part.parts and _has_rows(mask) and len(mask) > 1:
            # Rows that are padded to one length may add up to the count of actions, and must not be read so.
            rows_are_parts = set(_row_ends(mask)) <= set(accumulate(by_part.parts))
            return by_part if rows_are_parts and size == by_part.size else None
        return next((form for form in self._forms if form.size == size), None)

    def _see_observation(self, observation: Mapping[Any, Any], given: Any) -> None:
        key = next((key for key in self._keys if key in observation), None)
        if key is None:
            return
        try:
            observed = flatten(observation[key])
            form = self._form_of(observation[key]) if _are_flags(observed) else None
        except ValueError:  # it is too ragged to be any mask
            form = None
        if form is not None and self._has_given_mask and form.size != self.form.size:
            form = None
        is_contradicted = False
        if form is not None and given is not None and len(flatten(given)) == form.size:
            given_flags = flatten(given).astype(bool)
            is_contradicted = bool((given_flags != observed).any())
            self._given_forbids_more |= bool((given_flags < observed).any())

        if key == POSSIBLE_KEY and (form is None or is_contradicted):
            self._keys.remove(key)
            self.form = replace(self.form if self._has_given_mask else self._forms[0], key=None, key_is_enough=False)
        elif form is None:
            raise ValueError(
                f"observation[{key!r}] is {_shown(observation[key])}, but an action mask must have {self.form}, "
                f"each 0 or 1. {TO_IGNORE}"
            )
        else:
            self.form = replace(form, key=key, key_is_enough=not self._given_forbids_more)


def _shown(mask: Any) -> str:
    if isinstance(mask, tuple | list):
        return show([row.tolist() if isinstance(row, np.ndarray) else row for row in mask])
    return show(mask)
