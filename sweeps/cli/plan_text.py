"""Parts of the plan in words, for what a file can get wrong without being invalid."""

from collections.abc import Iterator

import numpy as np

from analysis.wording import counted, number
from gpu_core import Table
from gpu_core.engine import schedule_value
from gpu_core.parameters import SCHEDULED, TIMED
from sweeps.spec.environment import Environment
from sweeps.spec.plan import Plan

SHARES = (0, 0.1, 0.5, 1)


def describe_environment(environment: Environment) -> str:
    table, protocol, solution = environment.table, environment.protocol, environment.solution
    shape = f" in {counted(len(table.grid), 'row')} of {len(table.grid[0])}" if table.grid else ""
    limit = f"time limit {table.time_limit:,}" if table.time_limit else "no time limit"
    limit += f", scored over {protocol.eval_horizon:,} steps" * (protocol.eval_horizon != table.time_limit)
    limit += f", discounted by {protocol.eval_gamma:.12g}" * (protocol.eval_gamma < 1)
    values = f"optimum {number(solution.optimal_return)}, random policy {number(solution.random_return)}"
    size = f"{counted(table.states, 'state')}{shape}, {counted(table.actions, 'action')}"
    return f"{table.name}: {size}, {limit}; {values}"


def describe_ends(table: Table) -> str:
    """The starts and the states with no actions, among which a misspelt name shows."""

    def some(chosen: np.ndarray) -> str:
        names = [(table.state_names or ())[index] for index in np.flatnonzero(chosen[: table.states])[:5]]
        return ", ".join(names) + (f" and {chosen.sum() - 5:,} more" if chosen.sum() > 5 else "")

    if len(table.hidden):
        return ""
    stuck = table.legal.sum(axis=1) == 0
    return f"starts in {some(table.start > 0)}" + (
        f"; terminal, having no actions: {some(stuck)}" if stuck.any() else ""
    )


def describe_schedules(plan: Plan, most: int = 4) -> Iterator[str]:
    """Where schedules stand at 0, 10, 50 and 100% of the budget."""
    columns, first = plan.settings.columns, plan.environments[0]
    for name in SCHEDULED:
        keys = (f"{name}_schedule", "schedule_unit", f"{name}_decay", name, f"{name}_final")
        rows = np.flatnonzero(columns[keys[0]] != "constant")
        rows = rows[:: len(rows) // 10_000 + 1]
        distinct = sorted(set(zip(*(columns[key][rows].tolist() for key in keys), strict=True)))
        for index in np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int):
            kind, unit, decay, start, final = distinct[index]
            span, assumed = first.span(unit), ""
            if first.protocol.unit != f"{unit}s":
                assumed = (
                    f", if episodes last {number(first.solution.random_length, 3)} steps as the random policy's do"
                )
            times = [share * span for share in SHARES] if kind in TIMED else [0, 9, 99, 999]
            values = ", ".join(number(schedule_value(kind, start, final, decay, time), 3) for time in times)
            when = f"0, 10, 50 and 100% of the budget{assumed}" if kind in TIMED else "visits 1, 10, 100 and 1,000"
            per = f" per {unit}" * (kind in TIMED)
            yield f"{name}, {kind} with decay {decay:.12g}{per}: {values} at {when}"
        if len(distinct) > most:
            yield f"and more for {name}"
