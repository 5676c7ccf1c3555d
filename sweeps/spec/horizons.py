"""A plan whose horizons are longer than the defaults, since the episodes of a baseline or a winner need that."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from analysis.wording import warning
from gpu_core import InputError
from gpu_core.engine import (
    NOTABLY_CUT,
    Playing,
    default_scorings,
    fitting_horizon,
    long_episodes_of,
    protocol_with_horizon,
)
from sweeps.environments import Environment
from sweeps.search.counts import search_agents
from sweeps.spec.baselines import load_baseline

if TYPE_CHECKING:
    from sweeps.spec.plan import Plan


def with_horizons(plan: "Plan", horizons: Mapping[int, int]) -> "Plan":
    """`horizons` are by the environment's index. Baselines are scored again, and the warnings made again."""
    environments = list(plan.environments)
    warnings = plan.warnings
    for index, horizon in horizons.items():
        old = environments[index]
        environments[index] = _with_horizon(plan, old, horizon)
        outdated = _warnings_of(plan, old)
        warnings = [kept for kept in warnings if kept not in outdated] + _warnings_of(plan, environments[index])
    # In an order that does not depend on the steps by which the horizons grew, so a resumed sweep has the same.
    latest = [found for grown in environments if grown.default_protocol for found in _warnings_of(plan, grown)]
    warnings = [kept for kept in warnings if kept not in latest] + latest
    return replace(plan, environments=environments, warnings=warnings)


def _with_horizon(plan: "Plan", old: Environment, horizon: int) -> Environment:
    protocol = protocol_with_horizon(old.loaded, plan.sweep.protocol_options(), horizon)
    new = replace(old, protocol=protocol, baselines={}, default_protocol=old.default_protocol or old.protocol)
    for name in old.baselines:
        new.baselines[name] = new.score_baseline(_baseline(plan, name), f"baseline {name}")
    return new


def _baseline(plan: "Plan", name: str) -> Any:
    given = plan.document.variables.expand(plan.sweep.baselines[name])
    return load_baseline(name, given, plan.document.folder)


def _warnings_of(plan: "Plan", environment: Environment) -> list[dict[str, str]]:
    """Those that depend on its horizon."""
    agents = search_agents(plan.sweep, len(plan.settings))
    warnings = list(environment.plan_warnings(plan.settings.columns, agents, environment.has_own_horizon))
    if default := environment.default_protocol:
        horizon = environment.protocol.eval_horizon
        message = (
            f"episodes on {environment.title} outlast the default horizon of {default.eval_horizon:,} steps, so this "
            f"sweep is scored over {horizon:,}. To begin another with that, give eval_horizon: {horizon}."
        )
        warnings.append(warning("horizon_lengthened", message))
    return warnings


def long_enough_for_baselines(plan: "Plan") -> "Plan":
    """One horizon serves the agents and the baselines, so it grows until it cuts no baseline that would end."""
    for index in range(len(plan.environments)):
        while horizon := _horizon_for_baselines(plan, plan.environments[index]):
            plan = with_horizons(plan, {index: horizon})
    return plan


def _horizon_for_baselines(plan: "Plan", environment: Environment) -> int | None:
    horizons = []
    for name, baseline in environment.baselines.items():
        if baseline.share_cut > NOTABLY_CUT and environment.may_lengthen:
            simulator, playing = environment.loaded, Playing.of(environment.protocol)
            scorings = default_scorings(simulator, playing)
            if lengths := long_episodes_of(simulator, _baseline(plan, name), f"baseline {name}", playing, scorings):
                horizons.append(fitting_horizon(lengths, environment.protocol))
    return max(horizons, default=None)


class SpareSearcher:
    """A copy of a plan's Tune searcher, from before it is told any score: those of a short horizon would mislead it."""

    def __init__(self, plan: "Plan") -> None:
        self.unused = None
        if any(environment.may_lengthen for environment in plan.environments):
            # It is the user's object, which may refuse in any way at all. Most sweeps never need the copy.
            with suppress(Exception):
                self.unused = copy.deepcopy(plan.sweep.searcher)

    def put_in(self, plan: "Plan") -> "Plan":
        if plan.sweep.searcher is None:
            return plan
        if self.unused is None:
            raise InputError(
                "the sweep must start once more, but its searcher cannot be copied, and has been told scores that were "
                "cut short. The folder has the longer horizon now. Run the sweep again with a new searcher."
            )
        return replace(plan, sweep=replace(plan.sweep, searcher=copy.deepcopy(self.unused)))
