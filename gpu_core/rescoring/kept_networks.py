"""A learner that can hold any saved network, so that one can be scored again without the rule that trained it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from gpu_core.agents.values.network.architecture import SHAPING
from gpu_core.learners.algorithms import BUILT_IN, Algorithm
from gpu_core.learners.deep import ReplayLearner
from gpu_core.learners.network_rules import REPLAY, NetworkRule


class Keeper(ReplayLearner):
    """It is never trained."""

    def sample_loss(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        return self.values_of(self.network(state))[action]


@cache
def _keeper(per_action: int, reading: str) -> Algorithm:
    rule = NetworkRule(REPLAY, per_action, reading)
    return replace(BUILT_IN["dqn"], name="keeper", learner=Keeper, network=rule, programs={})


def keeping(setting: Mapping[str, Any], rule: NetworkRule) -> dict[str, Any]:
    """Return the parameters of an agent that has room for the saved network of this setting. A critic is not saved."""
    per_action = setting[rule.per_action] if isinstance(rule.per_action, str) else rule.per_action
    shape = {name: setting[name] for name in SHAPING if name in setting}
    return shape | {"algorithm": _keeper(int(per_action), rule.reading), "replay_size": 0}
