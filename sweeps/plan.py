"""What a sweep will do. Making the plan finds every bad input, before anything is trained or written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpu_core import Solution, Table, load_environment, solve
from gpu_core.errors import InputError
from gpu_core.protocol import Protocol
from sweeps.search import sampling
from sweeps.settings import Settings
from sweeps.spec.document import SweepSource, read_document
from sweeps.spec.sweep import Sweep, read_sweep

MOST_AGENTS = 2**26
MOST_CURVE_POINTS = 2**27  # over all settings


@dataclass(frozen=True)
class Environment:
    table: Table
    protocol: Protocol
    solution: Solution

    def described(self) -> dict[str, Any]:
        return {
            "name": self.table.name,
            "states": self.table.states,
            "actions": self.table.actions,
            "time_limit": self.table.time_limit,
            "optimal_return": self.solution.optimal_return,
            "random_return": self.solution.random_return,
            "eval_gamma": self.protocol.eval_gamma,
            "eval_horizon": self.protocol.eval_horizon,
        }


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    environments: list[Environment]
    settings: Settings
    warnings: list[dict[str, str]]

    @property
    def agents(self) -> int:
        return len(self.environments) * len(self.settings) * self.sweep.seeds

    def described(self) -> dict[str, Any]:
        return {
            "settings": len(self.settings),
            "agents": self.agents,
            "environments": [environment.described() for environment in self.environments],
            "warnings": self.warnings,
        }


def make_plan(source: SweepSource, assignments: Sequence[str] = ()) -> Plan:
    document = read_document(source, assignments)
    sweep = read_sweep(document)
    with document.at("parameters"):
        sampling.check_parameters(sweep)
        settings = sampling.sample(sweep, sweep.samples) if sweep.samples else sampling.grid(sweep)
    _check_size(sweep, len(settings) * len(sweep.environments))
    with document.at("env"):
        tables = [load_environment(env, folder=document.folder) for env in sweep.environments]
    protocols = [Protocol.resolve(table, **sweep.protocol_options()) for table in tables]
    environments = [
        Environment(table, protocol, solve(table, eval_gamma=protocol.eval_gamma, eval_horizon=protocol.eval_horizon))
        for table, protocol in zip(tables, protocols, strict=True)
    ]
    return Plan(sweep, environments, settings, [])


def _check_size(sweep: Sweep, settings: int) -> None:
    if settings * sweep.seeds > MOST_AGENTS:
        raise InputError(
            f"seeds is {sweep.seeds:,}, which for {settings:,} settings makes {settings * sweep.seeds:,} agents, "
            f"but the limit is {MOST_AGENTS:,}."
        )
    points = settings * (2 * sweep.curve_points + sweep.eval_points)
    if points > MOST_CURVE_POINTS:
        raise InputError(
            f"curve_points is {sweep.curve_points:,} and eval_points is {sweep.eval_points:,}, which for "
            f"{settings:,} settings makes {points:,} points, but the limit is {MOST_CURVE_POINTS:,}."
        )
