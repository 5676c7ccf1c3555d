"""From the plan to a winner."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.ranking import order_settings
from gpu_core.domains import Array
from gpu_core.metrics import METRICS
from sweeps.plan import Plan
from sweeps.settings import Settings


@dataclass(frozen=True)
class Request:
    """Seeds 0 to `seeds` − 1 of a phase, for these settings, in every environment."""

    phase: str
    settings: Settings
    seeds: int


# Trains what the folder lacks. Gives, for each environment, the named columns shaped [setting, seed].
Evaluate = Callable[[Request, tuple[str, ...]], list[dict[str, Array]]]


@dataclass(frozen=True)
class Outcome:
    requests: list[Request]  # what the outputs hold: no agent twice
    ranked: Settings  # the winner first


def search(plan: Plan, evaluate: Evaluate) -> Outcome:
    metric = plan.sweep.metric
    request = Request("search", plan.settings, plan.sweep.seeds)
    [agents] = evaluate(request, (metric,))
    sign = 1 if METRICS[metric].more_is_better else -1
    order = order_settings(sign * agents[metric], np.zeros(len(plan.settings)))
    return Outcome([request], plan.settings[order])
