"""How long a sweep should take, with the stepping in Python and the networks' arithmetic added up."""

from typing import NamedTuple

from gpu_core.engine import count_cores
from sweeps.spec.network_costs import network_costs
from sweeps.spec.plan import Plan


class Seconds(NamedTuple):
    likely: float  # if episodes last as long as the random policy's
    most: float  # if they grow to their longest


class TimeEstimate(NamedTuple):
    on_cpu: Seconds
    cores: int
    on_h100: Seconds | None  # None where an environment is stepped in Python, which needs the CPU


def estimate_time(plan: Plan, stepping_cores: int) -> TimeEstimate | None:
    """Add up the parts that take time. None for tables and compiled code with no network, which have no estimate."""
    has_networks = plan.settings.columns.is_network.any()
    is_stepped = any(environment.is_stepped for environment in plan.environments)
    if not (has_networks or is_stepped):
        return None
    agents = plan.agents // len(plan.environments)  # in each environment
    stepping_cores = min(stepping_cores, plan.agents)
    likely, most = (seconds / stepping_cores for seconds in plan.python_seconds)
    if not has_networks:
        return TimeEstimate(Seconds(likely, most), stepping_cores, None)

    cores_used = stepping_cores if is_stepped else 1
    likely_on_h100 = most_on_h100 = 0.0
    for environment in plan.environments:
        short = network_costs([environment], plan.settings.columns, agents)
        grown = network_costs([environment], plan.settings.columns, agents, episodes_grow=True)
        # A stepped agent's network runs on the core that steps it.
        available = stepping_cores if environment.is_stepped else count_cores()
        cores = max(1, min(available, short.agents))
        cores_used = max(cores_used, cores)
        likely += short.core_seconds / cores
        most += grown.core_seconds / cores
        likely_on_h100 += short.h100_seconds or 0
        most_on_h100 += grown.h100_seconds or 0
    on_h100 = None if is_stepped else Seconds(likely_on_h100, most_on_h100)
    return TimeEstimate(Seconds(likely, most), cores_used, on_h100)
