"""Finding out from a simulator's first steps whether it gives action masks, and in which form."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.actions import ActionValues
from gpu_core.environments.simulators.masks import (
    TO_IGNORE,
    MaskForm,
    are_flags,
    flatten,
    has_rows,
    possible_forms,
    row_ends,
)
from gpu_core.validation import show

# The entries of a Dict observation that may be its mask. The second is also a common name for other things.
SURE_KEY = "action_mask"
POSSIBLE_KEY = "mask"


class MaskSurvey:
    """Finds the form of a simulator's masks from its first steps, which obey them meanwhile.

    A mask is *given* by `info` or by `action_masks()`, and *observed* as an entry of a Dict observation.

    Attributes:
        form: The form as it is known so far.
    """

    def __init__(self, space: Any, values: ActionValues, heeds_masks: bool) -> None:
        self._heeds_masks = heeds_masks
        self._forms = possible_forms(space, values)
        self._keys = [SURE_KEY, POSSIBLE_KEY]  # that have not been ruled out
        self._has_given_mask = False
        self._given_forbids_more = False  # than the observed mask, on any step so far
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
        """Return the form that a mask fits. Where two have one size, as for MultiDiscrete([2, 2]), it is the first."""
        size = len(flatten(mask))
        by_part = self._forms[0]
        if by_part.parts and has_rows(mask) and len(mask) > 1:
            # Rows that are padded to one length may add up to the count of actions, and must not be read so.
            rows_are_parts = set(row_ends(mask)) <= set(accumulate(by_part.parts))
            return by_part if rows_are_parts and size == by_part.size else None
        return next((form for form in self._forms if form.size == size), None)

    def _form_of_entry(self, entry: Any) -> MaskForm | None:
        """Return the form of an entry of the observation, or None if it cannot be this simulator's mask."""
        try:
            if not are_flags(flatten(entry)):
                return None
            form = self._form_of(entry)
        except ValueError:  # it is too ragged to be any mask
            return None
        if form is not None and self._has_given_mask and form.size != self.form.size:
            return None
        return form

    def _see_observation(self, observation: Mapping[Any, Any], given: Any) -> None:
        key = next((key for key in self._keys if key in observation), None)
        if key is None:
            return
        form = self._form_of_entry(observation[key])
        is_contradicted = False
        if form is not None and given is not None and len(flatten(given)) == form.size:
            given_flags = flatten(given).astype(bool)
            observed_flags = flatten(observation[key])
            is_contradicted = bool((given_flags != observed_flags).any())
            if (given_flags < observed_flags).any():
                self._given_forbids_more = True

        if key == POSSIBLE_KEY and (form is None or is_contradicted):
            self._rule_out(key)
        elif form is None:
            raise ValueError(
                f"observation[{key!r}] is {_shown(observation[key])}, but an action mask must have {self.form}, "
                f"each 0 or 1. {TO_IGNORE}"
            )
        else:
            self.form = replace(form, key=key, key_is_enough=not self._given_forbids_more)

    def _rule_out(self, key: str) -> None:
        self._keys.remove(key)
        form = self.form if self._has_given_mask else self._forms[0]
        self.form = replace(form, key=None, key_is_enough=False)


def _shown(mask: Any) -> str:
    if isinstance(mask, tuple | list):
        return show([row.tolist() if isinstance(row, np.ndarray) else row for row in mask])
    return show(mask)
