"""Warnings about a sweep's parameters, for what they can get wrong without being invalid."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from analysis.wording import counted, parameter_value, warning
from gpu_core.engine import time_to_floor
from gpu_core.parameters import SCHEDULED, TIMED, Columns, select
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


def network_warnings(environment: Environment, columns: Columns) -> Warnings:
    """A recipe's periods are in steps, and are easily left as they were when its budget is cut."""
    if not columns.is_network.any():
        return
    own, steps = select(columns, columns.is_network), environment.span("step")
    budget = (
        f"{steps:,.0f} steps" if environment.protocol.unit == "steps" else f"some {steps:,.0f} steps of random play"
    )
    never_updates = (own["learning_starts"] // own["train_period"] + 1) * own["train_period"] > steps
    if count := int(never_updates.sum()):
        yield warning(
            "never_updates",
            f"in {counted(count, 'setting')} the first update would come after the budget of {budget} on "
            f"{environment.title}, so the network stays random. Lower learning_starts or train_period, or "
            "raise the budget.",
        )
    # With a budget in episodes, an agent that learns may take many more steps.
    never_copies = (own["target_period"] >= steps) & (own["gamma"] > 0) & ~never_updates
    if environment.protocol.unit == "steps" and (count := int(never_copies.sum())):
        yield warning(
            "never_updates",
            f"in {counted(count, 'setting')} target_period is no less than the budget of {budget}, so the target "
            "network stays random. Lower target_period, or raise the budget.",
        )
    idle_points = own["learning_starts"] // (steps / environment.protocol.eval_points) - 1
    if count := int(((own["patience"] > 0) & (2 * idle_points >= own["patience"]) & ~never_updates).sum()):
        yield warning(
            "patience_before_learning",
            f"in {counted(count, 'setting')} half or more of patience is spent before learning_starts on "
            f"{environment.title}, while the score cannot improve, so agents may stop with little or no training. "
            "Raise patience, or lower eval_points or learning_starts.",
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
