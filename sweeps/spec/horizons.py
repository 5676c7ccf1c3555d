"""Horizons that are longer than the defaults, since the episodes of a baseline or a winner need that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from analysis.wording import warning
from gpu_core.engine import Rule, protocol_with_horizon
from sweeps.environments import Environment
from sweeps.search.counts import search_agents
from sweeps.search.settings import Settings
from sweeps.spec.baselines import load_baseline
from sweeps.spec.document import Document
from sweeps.spec.sweep import Sweep


@dataclass(frozen=True)
class Horizons:
    """Makes again what a plan has that depends on a horizon: its protocols, its baselines' scores and its warnings."""

    sweep: Sweep
    settings: Settings
    document: Document

    def lengthen(
        self, environments: list[Environment], warnings: list[dict[str, str]], horizons: Mapping[int, int]
    ) -> tuple[list[Environment], list[dict[str, str]]]:
        """Return the environments and the warnings under these horizons, which are by an environment's index."""
        environments = list(environments)
        for index, horizon in horizons.items():
            old = environments[index]
            environments[index] = self._with_horizon(old, horizon)
            outdated = self._warnings_of(old)
            warnings = [kept for kept in warnings if kept not in outdated]
        # In an order that does not depend on the steps by which the horizons grew, so a resumed sweep has the same.
        latest = []
        for environment in environments:
            if environment.default_protocol:
                latest += self._warnings_of(environment)
        return environments, [kept for kept in warnings if kept not in latest] + latest

    def needed_by_baselines(self, environment: Environment) -> int | None:
        """Return a longer horizon, if the environment's cuts a baseline whose episodes would end."""
        needed = [baseline.needed_horizon for baseline in environment.baselines.values()]
        return max(filter(None, needed), default=None)

    def _with_horizon(self, old: Environment, horizon: int) -> Environment:
        protocol = protocol_with_horizon(old.loaded, self.sweep.protocol_options(), horizon)
        new = replace(old, protocol=protocol, baselines={}, default_protocol=old.default_protocol or old.protocol)
        for name in old.baselines:
            new.baselines[name] = new.score_baseline(self._baseline(name), f"baseline {name}")
        return self.with_test_baselines(new)

    def with_test_baselines(self, environment: Environment, horizon: int | None = None) -> Environment:
        """Score its baselines in its `test_env` too, as they were tuned. `horizon` is a longer one for that."""
        test = environment.held_out
        if test is None:
            return environment
        if horizon:
            test = replace(test, protocol=protocol_with_horizon(test.loaded, self.sweep.protocol_options(), horizon))
        test = replace(test, baselines={}, compared_seeds=environment.compared_seeds)
        for name, tuned in environment.baselines.items():
            policy = self._baseline(name)
            if isinstance(policy, Rule):
                policy = policy.fixed_at(tuned.parameters)
            test.baselines[name] = test.score_baseline(policy, f"in test_env, baseline {name}")
        tested = replace(environment, held_out=test)
        needed = self.needed_by_baselines(test)
        return self.with_test_baselines(tested, needed) if needed else tested

    def _baseline(self, name: str) -> Any:
        given = self.document.variables.expand(self.sweep.baselines[name])
        return load_baseline(name, given, self.document.folder)

    def _warnings_of(self, environment: Environment) -> list[dict[str, str]]:
        """Return the warnings that depend on the environment's horizon."""
        agents = search_agents(self.sweep, len(self.settings))
        warnings = list(environment.plan_warnings(self.settings.columns, agents, environment.has_own_horizon))
        if default := environment.default_protocol:
            horizon = environment.protocol.eval_horizon
            message = (
                f"episodes on {environment.title} outlast the default horizon of {default.eval_horizon:,} steps, so "
                f"this sweep is scored over {horizon:,}. To begin another with that, give eval_horizon: {horizon}."
            )
            warnings.append(warning("horizon_lengthened", message))
        return warnings
