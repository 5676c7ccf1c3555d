"""Warnings about a sweep's parameters, for what they can get wrong without being invalid."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np

from analysis.wording import counted, number, parameter_value, warning
from gpu_core.engine import schedule_value, time_to_floor
from gpu_core.parameters import SCHEDULED, TIMED, Columns, of_player, select
from sweeps.environments.base import Environment, Warnings

COLLAPSE = 10  # episodes or steps, within which a schedule's end is taken for a mistake
UNFINISHED = 0.25  # the share of a schedule's way that is far from its final value, when the budget ends
MOST_TRIED = 1_000  # settings whose schedules are followed to the end of the budget


def _looks_like_layers(hidden: Any) -> TypeGuard[Sequence[int]]:
    # Widths to sweep are as a rule listed from the narrowest, and a network's layers seldom widen.
    is_widths = (
        isinstance(hidden, list | tuple) and len(hidden) in (2, 3) and all(type(width) is int for width in hidden)
    )
    return is_widths and any(first >= second for first, second in pairwise(hidden))


def shape_warnings(environment: Environment, parameters: Any) -> Warnings:
    """Warn of a list that was likely meant as one shape.

    `parameters` is as it was written, since reading it drops the values that a list repeats.
    """
    dimensions = environment.dimensions
    blocks = parameters if isinstance(parameters, list) else [parameters]
    for block in blocks:
        if not isinstance(block, Mapping):
            continue
        hidden = block.get("hidden")
        if _looks_like_layers(hidden):
            yield warning(
                "list_like_shape",
                f"hidden lists {len(hidden)} widths, and each is swept as a network of one layer. For one network of "
                f"{len(hidden)} layers, write hidden: {'x'.join(map(str, hidden))}.",
            )
        bins = block.get("bins")
        if (
            isinstance(bins, list | tuple)
            and len(bins) == dimensions > 1
            and not any(isinstance(count, str) for count in bins)
        ):
            yield warning(
                "list_like_shape",
                f"bins lists {dimensions} counts, and each is swept as a setting of its own. For one count in each of "
                f"the {dimensions} dimensions of {environment.name}, write bins: {'x'.join(map(str, bins))}.",
            )


def network_warnings(environment: Environment, columns: Columns) -> Warnings:
    """Warn of periods that the budget outgrows: a recipe's are easily left as they were when its budget is cut."""
    steps = environment.span("step")
    budget = (
        f"{steps:,.0f} steps" if environment.protocol.unit == "steps" else f"some {steps:,.0f} steps of random play"
    )
    if columns.has_rollouts.any():
        yield from _rollout_warnings(environment, select(columns, columns.has_rollouts), steps, budget)
    has_replay = columns.is_network & ~columns.has_rollouts
    if has_replay.any():
        yield from _replay_warnings(environment, select(columns, has_replay), steps, budget)


def _rollout_warnings(environment: Environment, own: Columns, steps: float, budget: str) -> Warnings:
    rollouts = 1 + (own["normalize"] == "running")  # whose first rollout only sets the statistics
    if count := int((rollouts * own["num_envs"] * own["rollout_steps"] > steps).sum()):
        yield warning(
            "never_updates",
            f"in {counted(count, 'setting')} the first update would come after the budget of {budget} on "
            f"{environment.title}, so the network stays random. Lower num_envs or rollout_steps, or raise the budget.",
        )


def _replay_warnings(environment: Environment, own: Columns, steps: float, budget: str) -> Warnings:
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
    count = int(never_copies.sum())
    if environment.protocol.unit == "steps" and count:
        yield warning(
            "never_updates",
            f"in {counted(count, 'setting')} target_period is no less than the budget of {budget}, so the target "
            "network stays random. Lower target_period, or raise the budget.",
        )
    idle_points = own["learning_starts"] // (steps / environment.protocol.eval_points) - 1
    wastes_patience = (own["patience"] > 0) & (2 * idle_points >= own["patience"]) & ~never_updates
    if count := int(wastes_patience.sum()):
        yield warning(
            "patience_before_learning",
            f"in {counted(count, 'setting')} half or more of patience is spent before learning_starts on "
            f"{environment.title}, while the score cannot improve, so agents may stop with little or no training. "
            "Raise patience, or lower eval_points or learning_starts.",
        )


def batch_warnings(environment: Environment, columns: Columns) -> Warnings:
    """Warn of so many environments that each is left with less than an episode."""
    if environment.protocol.unit != "steps":
        return
    copies = int(columns["num_envs"].max())
    steps_each = environment.protocol.budget / copies
    if copies > 1 and steps_each < environment.random_length:
        yield warning(
            "few_steps_each",
            f"with num_envs {copies:,}, each environment gets {number(steps_each, 3)} steps, and a random "
            f"episode on {environment.title} lasts {number(environment.random_length, 3)}. Training then sees only the "
            "starts of episodes, and online returns count only the shortest. Lower num_envs, or raise steps.",
        )


def schedule_warnings(environment: Environment, columns: Columns) -> Warnings:
    yield from _collapsing_schedules(environment, columns)
    seats = [columns, *(of_player(columns, player) for player in columns.declared.players)]
    for name in SCHEDULED:
        for seat in seats:
            if message := _unfinished_schedule(environment, seat, name):
                yield warning("schedule_unfinished", message)
                break


def _unfinished_schedule(environment: Environment, columns: Columns, name: str) -> str | None:
    """Say where a schedule hardly moves, as one does whose decay was worked out for steps or a longer budget."""
    has_end = np.isin(columns[f"{name}_schedule"], ("linear", "exponential", "multiplicative"))
    rows = np.flatnonzero(has_end & (columns.fraction(name) == 0))
    keys = (f"{name}_schedule", name, f"{name}_final", f"{name}_decay", "schedule_unit")
    tried = rows[:: len(rows) // MOST_TRIED + 1]
    unfinished = []
    for kind, start, final, decay, unit in zip(*(columns[key][tried].tolist() for key in keys), strict=True):
        last = schedule_value(kind, start, final, decay, environment.span(unit))
        if start != final and (last - final) / (start - final) > UNFINISHED:
            unfinished.append((kind, last, final, decay, unit))
    # The slow end of a range may be unfinished with no mistake.
    if 2 * len(unfinished) <= len(tried):
        return None

    kind, last, final, decay, unit = unfinished[0]
    message = (
        f"{name} ends far from {name}_final in {len(unfinished) / len(tried):.0%} of the settings where it decays. "
        f"With {name}_decay {parameter_value(decay)} per {unit}, it ends at {number(last, 2)} and not {final:g}"
    )
    if environment.protocol.unit != f"{unit}s":
        message += f", if episodes last {number(environment.random_length, 3)} steps as the random policy's do"
    if unit == "episode":
        message += ". If that decay is per step, give schedule_unit: step"
    linear = "" if kind == "linear" else f"{name}_schedule: linear, and "
    return f"{message}. To reach {name}_final at a share of the budget, give {linear}{name}_fraction in its place."


def _collapsing_schedules(environment: Environment, columns: Columns) -> Warnings:
    """Warn of schedules that end at once.

    Libraries mean three things by "decay": a rate, a time constant and a factor. The wrong one does this.
    """
    is_long = {unit: environment.span(unit) > 10 * COLLAPSE for unit in ("episode", "step")}
    has_time = np.where(columns["schedule_unit"] == "step", is_long["step"], is_long["episode"])
    for name in SCHEDULED:
        for kind in TIMED:
            rows = np.flatnonzero((columns[f"{name}_schedule"] == kind) & (columns.fraction(name) == 0))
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
