"""Parts of the plan in words, for what a file can get wrong without being invalid."""

from collections.abc import Iterator

import numpy as np
from rich.filesize import decimal

from analysis.wording import counted, number
from gpu_core.engine import schedule_value
from gpu_core.parameters import SCHEDULED, TIMED, Columns
from sweeps.environments import Environment
from sweeps.spec.plan import Plan
from sweeps.spec.time_estimate import Seconds, estimate_time

UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
SHARES = (0, 0.1, 0.5, 1)


def _duration(seconds: float) -> str:
    unit, size = next(each for each in UNITS if seconds >= 2 * each[1] or each[1] == 1)
    return counted(max(1, round(seconds / size)), unit)


def _span(seconds: Seconds, place: str) -> str:
    likely, most = map(_duration, seconds)
    if most == likely:
        return f"about {likely} {place}"
    return f"about {likely} {place}, or up to {most} if episodes grow to their longest"


def describe_time(plan: Plan, stepping_cores: int) -> str | None:
    """Give the plan's one estimate of time, if it has a stepped environment or a network."""
    if not (estimate := estimate_time(plan, stepping_cores)):
        return None
    parts = []
    if any(plan.python_seconds):
        parts.append("of stepping in Python")
    if plan.settings.columns.is_network.any():
        parts.append("of DQN")
    words = _span(estimate.on_cpu, f"{' and '.join(parts)} on {counted(estimate.cores, 'core')}")
    if estimate.on_h100:
        words += f"; {_span(estimate.on_h100, 'on an H100')}"
    return words


def describe_memory(plan: Plan) -> str | None:
    """Give the memory of the plan's networks, if it has any."""
    if not (costs := plan.network_costs):
        return None
    sizes = f"up to {decimal(costs.bytes_per_agent)} for each DQN agent, and {decimal(costs.bytes)} for"
    return f"{sizes} all {costs.agents:,}; they train as many at a time as fit"


def _if_episodes_are_random(environment: Environment) -> str:
    return f", if episodes last {number(environment.random_length, 3)} steps as the random policy's do"


def _describe_fractions(columns: Columns, name: str, most: int) -> Iterator[str]:
    schedules = np.column_stack([columns.fraction(name), columns[name], columns[f"{name}_final"]])
    given = schedules[(columns.fraction(name) > 0) & (columns[f"{name}_schedule"] == "linear")]
    distinct = np.unique(given[:: len(given) // 10_000 + 1], axis=0)
    for index in np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int):
        fraction, start, final = distinct[index]
        values = ", ".join(number(value, 3) for value in np.interp(SHARES, [0, fraction], [start, final]))
        yield f"{name}, linear with fraction {fraction:.12g}: {values} at 0, 10, 50 and 100% of the budget"
    if len(distinct) > most:
        yield f"and more for {name}"


def describe_schedules(plan: Plan, most: int = 4) -> Iterator[str]:
    """Where schedules stand at 0, 10, 50 and 100% of the budget."""
    columns, first = plan.settings.columns, plan.environments[0]
    for name in SCHEDULED:
        keys = (f"{name}_schedule", "schedule_unit", f"{name}_decay", name, f"{name}_final")
        yield from _describe_fractions(columns, name, most)
        rows = np.flatnonzero((columns[keys[0]] != "constant") & (columns.fraction(name) == 0))
        rows = rows[:: len(rows) // 10_000 + 1]
        distinct = sorted(set(zip(*(columns[key][rows].tolist() for key in keys), strict=True)))
        for index in np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int):
            kind, unit, decay, start, final = distinct[index]
            span, assumed = first.span(unit), ""
            if first.protocol.unit != f"{unit}s":
                assumed = _if_episodes_are_random(first)
            times = [share * span for share in SHARES] if kind in TIMED else [0, 9, 99, 999]
            values = ", ".join(number(schedule_value(kind, start, final, decay, time), 3) for time in times)
            when = f"0, 10, 50 and 100% of the budget{assumed}" if kind in TIMED else "visits 1, 10, 100 and 1,000"
            per = f" per {unit}" * (kind in TIMED)
            yield f"{name}, {kind} with decay {decay:.12g}{per}: {values} at {when}"
        if len(distinct) > most:
            yield f"and more for {name}"
