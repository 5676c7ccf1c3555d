"""What the summary says of the winners' scores in `test_env`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from analysis.statistics import Estimate, Scale, combine
from gpu_core.validation import Array
from sweeps.environments import Environment

RETURN = "greedy_return"


class Tested(NamedTuple):
    """What was measured in one `test_env`."""

    environment: Environment  # with its baselines
    agents: Mapping[str, Mapping[str, Array]]  # each metric of each winner's, by the winner's id

    def described(self, setting: str) -> dict[str, Any]:
        """Return the `test` of a winner's scores in this environment."""
        estimates = {name: Estimate.of(values) for name, values in self.agents[setting].items()}
        return {
            "seeds": len(self.agents[setting][RETURN]),
            "metrics": {name: estimate.interval()._asdict() for name, estimate in estimates.items()},
            **self.environment.gains(estimates),
        }


def headline(
    tested: Sequence[Tested], setting: str, ranking: str, scales: Sequence[Scale] | None
) -> dict[str, float] | None:
    """Return a winner's `test`: in the metric that ranked it, or else in its return, where a test cannot have that.

    Several environments are put on the scales that ranked it, and so need that metric.
    """
    agents = [measured.agents[setting] for measured in tested]
    metric = ranking if ranking in agents[0] else RETURN
    scores = agents[0][metric]
    if scales:
        if metric != ranking or not any(scale.has_weight for scale in scales):
            return None
        seeds = min(len(metrics[metric]) for metrics in agents)
        scores = combine([metrics[metric][:seeds] for metrics in agents], scales)
    return Estimate.of(np.asarray(scores)).interval()._asdict()
