"""Warnings about a sweep's parameters, for what they can get wrong without being invalid."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from analysis.wording import counted, parameter_value, warning
from gpu_core.engine import time_to_floor
from gpu_core.parameters import SCHEDULED, TIMED, Columns
from sweeps.environments.base import Environment, Warnings

COLLAPSE = 10  # episodes or steps, within which a schedule's end is taken for a mistake


def _looks_like_layers(hidden: Any) -> TypeGuard[Sequence[int]]:
    """Widths to sweep are as a rule listed from the narrowest, and a network's layers seldom widen."""
    is_widths = isinstance(hidden, list | tuple) and len(hidden) in (2, 3) and all(type(each) is int for each in hidden)
    return is_widths and any(first >= second for first, second in pairwise(hidden))


def shape_warnings(environment: Environment, parameters: Any) -> Warnings:
    """`parameters` is as it was written, since reading it drops the values that a list repeats."""
    dimensions = len(environment.described().get("bounds", ()))
    for block in parameters if isinstance(parameters, list) else [parameters]:
        hidden = block.get("hidden") if isinstance(block, Mapping) else None
        if _looks_like_layers(hidden):
            yield warning(
                "list_like_shape",
                f"hidden lists {len(hidden)} widths, and each is swept as a network of one layer. For one network of "
                f"{len(hidden)} layers, write hidden: {'x'.join(map(str, hidden))}.",
            )
        bins = block.get("bins") if isinstance(block, Mapping) else None
        if (
            isinstance(bins, list | tuple)
            and len(bins) == dimensions > 1
            and not any(isinstance(each, str) for each in bins)
        ):
            yield warning(
                "list_like_shape",
                f"bins lists {dimensions} counts, and each is swept as a setting of its own. For one count in each of "
                f"the {dimensions} dimensions of {environment.name}, write bins: {'x'.join(map(str, bins))}.",
            )


def schedule_warnings(environment: Environment, columns: Columns) -> Warnings:
    """Libraries mean three things by "decay": a rate, a time constant and a factor. The wrong one ends at once."""
    is_long = {unit: environment.span(unit) > 10 * COLLAPSE for unit in ("episode", "step")}
    has_time = np.where(columns["schedule_unit"] == "step", is_long["step"], is_long["episode"])
    for name in SCHEDULED:
        for kind in TIMED:
            rows = np.flatnonzero(columns[f"{name}_schedule"] == kind)
            start, final, decay = (columns[name + part][rows] for part in ("", "_final", "_decay"))
            times = time_to_floor(kind, start, final, decay)
            # A cycle of a few steps is short but meant. One of under two is not a cycle.
            collapsed = np.flatnonzero((times <= (1 if kind == "cyclic" else COLLAPSE)) & has_time[rows])
            # The end of a wide range may collapse with no mistake.
            if len(collapsed) and 4 * len(collapsed) >= len(rows):
                at = collapsed[0]
                within = counted(max(1, int(np.ceil(times[collapsed].max()))), columns["schedule_unit"][rows[at]])
                yield warning(
                    "schedule_collapses",
                    f"{name} reaches {name}_final within {within} in {len(collapsed):,} of "
                    f"{counted(len(rows), 'setting')} with the {kind} schedule. "
                    f"{_likely_decay(name, kind, start[at] - final[at], decay[at])}",
                )


def _likely_decay(name: str, kind: str, drop: float, decay: float) -> str:
    given = f"{name}_decay {parameter_value(decay)}"
    if kind == "multiplicative":
        return f"If {given} is a rate and not a factor, give 1 - d, {parameter_value(1 - decay)}."
    as_factor = f"a factor, give {name}_schedule: multiplicative"
    if decay <= 1:
        return f"If {given} is {as_factor}. If it is a time constant d, give 1/d."
    if kind == "linear":
        return (
            f"If {given} is the length of the decay, give ({name} - {name}_final)/d, {parameter_value(drop / decay)}."
        )
    return f"If {given} is a time constant, give 1/d, {parameter_value(1 / decay)}. For {as_factor}."
