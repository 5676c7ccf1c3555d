"""What the summary says of the winners' scores in `test_env`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from analysis.statistics import Estimate, Scale, combine
from analysis.wording import warning
from gpu_core import InputError
from gpu_core.validation import Array
from sweeps.environments import Environment
from sweeps.environments.base import Chosen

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

    def with_score(self, chosen: Chosen, parameters: Mapping[str, Any], q: Array) -> Chosen:
        """Add its score here to a policy that has been chosen. `q` are its agent's values."""
        try:
            return chosen._replace(test=self.environment.measure_policy(parameters, q))
        except InputError as error:  # these episodes may go where no others did, and the sweep itself is finished
            message = f"the saved policy has no score in test_env, and may be unsafe to use, since that failed: {error}"
            return chosen._replace(warnings=[*chosen.warnings, warning("policy_unscored", message)])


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
