"""What a sweep will do. Making the plan finds every bad input, before anything is trained or written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from analysis.redaction import TEXT_PREFIX
from analysis.wording import warning
from gpu_core import InputError
from gpu_core.engine import bytes_per_agent, check_learners, open_device, resolve_protocol
from gpu_core.metrics import metric_names
from gpu_core.parameters import select, variant_groups
from sweeps.environments import Environment, environment_of
from sweeps.search import counts, sampling
from sweeps.search.groups import groups_of, searches_apart
from sweeps.search.settings import Settings
from sweeps.search.tune_searcher import prepare_searcher
from sweeps.spec.baselines import load_baseline, origin_warnings
from sweeps.spec.document import Document, SweepSource, read_document
from sweeps.spec.games import check_players, suited_to
from sweeps.spec.horizons import long_enough_for_baselines
from sweeps.spec.network_costs import NetworkCosts, network_costs
from sweeps.spec.plan_warnings import network_warnings, schedule_warnings, shape_warnings
from sweeps.spec.sweep import Sweep, read_sweep

MOST_AGENTS = 2**26
MOST_CURVE_POINTS = 2**27  # over all settings
SURELY_FITTING_BYTES = 2**27


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    environments: list[Environment]
    settings: Settings  # for tpe or a searcher, only a random stand-in
    warnings: list[dict[str, str]]
    document: Document
    largest_agent_bytes: int
    groups: list[int]  # each one's count of settings

    @property
    def is_game(self) -> bool:
        return self.environments[0].players > 1

    @property
    def setting_count(self) -> int:
        return self.sweep.samples or 0 if self.sweep.is_adaptive else len(self.settings)

    @property
    def metrics(self) -> list[str]:
        return metric_names(self.sweep.target is not None, self.environments[0].players)

    @property
    def confirmation(self) -> counts.Confirmation | None:
        return counts.confirmation(self.sweep, self.setting_count, self.groups)

    @property
    def search_agents(self) -> int:
        return len(self.environments) * counts.search_agents(self.sweep, self.setting_count)

    @property
    def agents(self) -> int:
        return self.search_agents + len(self.environments) * (self.confirmation.agents if self.confirmation else 0)

    @property
    def python_seconds(self) -> tuple[float, float]:
        """The least and the most that its stepped environments should take, on one core."""
        agents, each = self.agents / len(self.environments), [each.agent_seconds for each in self.environments]
        return agents * sum(least for least, _ in each), agents * sum(most for _, most in each)

    @property
    def network_costs(self) -> NetworkCosts | None:
        if not self.settings.columns.is_network.any():
            return None
        return network_costs(self.environments, self.settings.columns, self.agents)

    @property
    def stepped_network_seconds(self) -> float:
        """On one core, for the networks that are trained a core at a time, since their environments are stepped."""
        stepped = [each for each in self.environments if each.agent_seconds[0]]
        if not (stepped and self.settings.columns.is_network.any()):
            return 0
        agents = self.agents * len(stepped) // len(self.environments)
        return network_costs(stepped, self.settings.columns, agents).core_seconds

    def check_memory(self) -> None:
        """Refuse an agent that this machine could not train. Opening a GPU is slow, so small ones just pass."""
        if self.largest_agent_bytes > SURELY_FITTING_BYTES:
            device = open_device()
            if self.largest_agent_bytes > (free := device.free_bytes()):
                raise InputError(
                    f"one agent needs {self.largest_agent_bytes / 1e9:.3g} GB, and {device.name} has "
                    f"{free / 1e9:.3g} GB free. Use a smaller table, network or replay buffer, or a larger machine."
                )

    def described(self) -> dict[str, Any]:
        return {
            "settings": self.setting_count,
            "agents": self.agents,
            "search_agents": self.search_agents,
            "environments": [environment.described() for environment in self.environments],
            "warnings": self.warnings,
        }


def make_plan(source: SweepSource, assignments: Sequence[str] = ()) -> Plan:
    document = read_document(source, assignments)
    sweep, tables = read_sweep(document), []
    for env in sweep.environments:
        with document.at("env"):
            tables.append(document.variables.load_environment(env, document.folder, sweep.random_seed))
    sweep = suited_to(tables, sweep, document)
    with document.at("parameters"):
        sampling.check_parameters(sweep)
        settings = sampling.sample(sweep, sweep.samples) if sweep.samples else sampling.grid(sweep)
        sampling.check_computed(sweep, settings)
        check_players(tables, sweep, settings.columns)
    with document.at("method"):
        ignored = [] if sweep.searcher is None else prepare_searcher(sweep)
    if not document.problems:
        _check_size(sweep, (sweep.samples or 0) if sweep.is_adaptive else len(settings))
    document.refuse_problems()
    tables = _named_apart(tables, sweep)
    environments = [
        environment_of(each, resolve_protocol(each, **sweep.protocol_options()), sweep.eval_horizon is not None)
        for each in tables
    ]
    with document.at("group_by"):
        groups = _group_sizes(sweep, settings, [each.name for each in tables])
    warnings = []
    for name, given in sweep.baselines.items():
        with document.at("baselines", name):
            policy = load_baseline(name, document.variables.expand(given), document.folder)
            for each in environments:
                warnings += origin_warnings(name, policy, each.described())
                each.baselines[name] = each.score_baseline(policy, f"baseline {name}")
    document.refuse_problems()
    # Sizing the agents also finds an environment that a learner cannot use.
    variants = [select(settings.columns, rows[:1]) for rows in variant_groups(settings.columns)]
    largest = max(bytes_per_agent(each.task(columns, 1)) for each in environments for columns in variants)
    for environment in environments:
        check_learners(environment.loaded, environment.protocol, settings.columns)
    agents = counts.search_agents(sweep, len(settings))
    warnings += [warning("module_differs", message) for message in sweep.learner_caveats]
    for each in environments:
        warnings += [warning(code, message) for code, message in each.loaded.caveats.items()]
        warnings += each.plan_warnings(settings.columns, agents, sweep.eval_horizon is not None)
        warnings += network_warnings(each, settings.columns)
        warnings += shape_warnings(each, document.values.get("parameters"))
    warnings += schedule_warnings(environments[0], settings.columns)
    if ignored:
        message = (
            f"the searcher keeps a space of its own, or of an earlier sweep, and ignores that of {', '.join(ignored)}."
        )
        warnings.append(warning("searcher_keeps_space", message))
    if sweep.is_adaptive and sweep.group_by and not searches_apart(sweep):
        message = "one search serves every group, so it tunes the best groups more than the rest. Use method: sobol."
        warnings.append(warning("groups_share_search", message))
    return long_enough_for_baselines(Plan(sweep, environments, settings, warnings, document, largest, groups))


def _group_sizes(sweep: Sweep, settings: Settings, environments: list[str]) -> list[int]:
    for name in sweep.group_by:
        if name != "env" and not (sweep.searcher or sweep.declared[name].used(settings.columns).any()):
            raise InputError(f"group_by has {name}, which no setting uses.")
    return [int(each.members(settings).sum()) for each in groups_of(sweep, settings, environments)]


def _named_apart(tables: list[Any], sweep: Sweep) -> list[Any]:
    """Environments that share a name get their options added to it, and failing that their place in the list."""

    def with_options(name: str, env: Any) -> str:
        given = env if isinstance(env, Mapping) else {}
        options = {
            **(given.get("kwargs") or {}),
            **{key: given[key] for key in ("time_limit", "start") if key in given},
        }
        return " ".join([name, *(f"{key}={value}" for key, value in options.items() if TEXT_PREFIX not in str(value))])[
            :80
        ]

    names = [table.name for table in tables]
    names = [
        with_options(*each) if names.count(each[0]) > 1 else each[0]
        for each in zip(names, sweep.environments, strict=True)
    ]
    while len(set(names)) < len(names):
        names = [f"{name} ({at + 1})" if names.count(name) > 1 else name for at, name in enumerate(names)]
    return [
        table if table.name == name else replace(table, name=name) for table, name in zip(tables, names, strict=True)
    ]


def _check_size(sweep: Sweep, settings: int) -> None:
    confirmation = counts.confirmation(sweep, settings)
    agents = (counts.search_agents(sweep, settings) + (confirmation.agents if confirmation else 0)) * len(
        sweep.environments
    )
    if agents > MOST_AGENTS:
        raise InputError(
            f"seeds is {sweep.seeds:,}, which with {settings:,} settings and confirmation makes {agents:,} agents, "
            f"but the limit is {MOST_AGENTS:,}."
        )
    settings *= len(sweep.environments)
    points = settings * (2 * sweep.curve_points + sweep.eval_points)
    if points > MOST_CURVE_POINTS:
        raise InputError(
            f"curve_points is {sweep.curve_points:,} and eval_points is {sweep.eval_points:,}, which for "
            f"{settings:,} settings makes {points:,} points, but the limit is {MOST_CURVE_POINTS:,}."
        )
