"""`group_by`: the parts of a sweep that each get a winner of their own."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.validation import Array
from sweeps.search.sampling import settings_of
from sweeps.search.settings import Settings
from sweeps.search.space import SearchOptions, Values

MOST_GROUPS = 100


@dataclass(frozen=True)
class Group:
    label: dict[str, Any]  # each name in group_by, with its value as results give it
    values: dict[str, Any]  # of its parameters, as columns hold them. None where its settings do not use one
    environment: int | None

    def members(self, settings: Settings) -> Array:
        is_member = np.ones(len(settings), bool)
        for name, value in self.values.items():
            used = settings.columns.declared[name].used(settings.columns)
            is_member &= ~used if value is None else used & (settings.columns[name] == value)
        return is_member


def _parameters(sweep: SearchOptions) -> list[str]:
    return [name for name in sweep.group_by if name != "env"]


def _values(sweep: SearchOptions, settings: Settings, row: int) -> dict[str, Any]:
    columns = settings[row : row + 1].columns
    return {
        name: columns[name][0].item() if sweep.declared[name].used(columns)[0] else None for name in _parameters(sweep)
    }


def groups_of(sweep: SearchOptions, settings: Settings, environments: Sequence[str]) -> list[Group]:
    """Return the groups, in the order in which they first appear. There are none without `group_by`."""
    if not sweep.group_by:
        return []
    key = np.zeros(len(settings), np.int64)
    for name in _parameters(sweep):
        values, codes = np.unique(settings.columns[name], return_inverse=True)
        codes = np.where(sweep.declared[name].used(settings.columns), codes, len(values))
        key = np.unique(key * (len(values) + 1) + codes, return_inverse=True)[1]
    firsts = np.sort(np.unique(key, return_index=True)[1]).tolist()
    places: list[int | None] = [*range(len(environments))] if "env" in sweep.group_by else [None]
    if len(firsts) * len(places) > MOST_GROUPS:
        raise InputError(
            f"group_by makes {len(firsts) * len(places):,} groups, but the limit is {MOST_GROUPS}. Group by parameters "
            "that take a short list of values."
        )
    groups = []
    for place, row in itertools.product(places, firsts):
        given = settings.parameters(row)
        if place is not None:
            given["env"] = environments[place]
        groups.append(Group({name: given.get(name) for name in sweep.group_by}, _values(sweep, settings, row), place))
    return groups


def searches_apart(sweep: SearchOptions) -> bool:
    """Whether an adaptive method can search each group for itself. Otherwise it would favour the best."""
    has_lists = all(
        isinstance(block[name], Values) for block in sweep.blocks for name in sweep.group_by if name in block
    )
    is_computed = any(name in computed for computed in sweep.computed for name in sweep.group_by)
    return sweep.method == "tpe" and has_lists and not is_computed and "env" not in sweep.group_by


def searches(sweep: SearchOptions) -> list[SearchOptions]:
    """Return a search for each group, with an equal share of the samples; or the sweep, if it is not divided."""
    if not (sweep.group_by and searches_apart(sweep)):
        return [sweep]
    parts: dict[tuple[Any, ...], SearchOptions] = {}
    for index, block in enumerate(sweep.blocks):
        names = [name for name in sweep.group_by if name in block]
        for values in itertools.product(*(block[name].grid() for name in names)):
            own = block | {name: Values(np.array([value])) for name, value in zip(names, values, strict=True)}
            some = settings_of(sweep, index, {name: axis.at(np.zeros(1)) for name, axis in own.items()}, range(1))
            part = parts.setdefault(tuple(_values(sweep, some, 0).values()), replace(sweep, blocks=[], computed=[]))
            part.blocks.append(own)
            part.computed.append(sweep.computed[index])
    share, left_over = divmod(sweep.samples or 0, len(parts))
    return [
        replace(part, samples=share + 1 if place < left_over else max(1, share))
        for place, part in enumerate(parts.values())
    ]
