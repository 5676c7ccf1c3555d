"""Rules with eligibility traces. Each chooses its next action before it updates."""

from typing import ClassVar

import numpy as np

from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, PerAgent
from gpu_core.learners.traces import Traces


class TracedLearner(Learner):
    """What the rules with traces have in common."""

    on_policy = True
    refuses: ClassVar = {"alpha_schedule": ("visits",)}  # one rate serves every trace
    trace_decay = Parameter(0.9, min=0, max=1, meaning="λ, of the traces or of the returns")
    traces = Traces()

    def decay(self, terminated: bool) -> float:
        """Return what the traces are multiplied by after this step. No trace outlives its episode."""
        return 0.0 if terminated or self.truncated else self.gamma * self.trace_decay


class SarsaLambda(TracedLearner):
    """SARSA(λ) (section 12.7). A replacing trace leaves those of the state's other actions to decay."""

    name = "sarsa_lambda"
    trace = Parameter("replacing", choices=("replacing", "accumulating"), meaning="what a visit does to its trace")

    def visit(self, state: int, action: int) -> None:
        if self.trace == "replacing":
            self.traces[state, action] = 1
        else:
            self.traces[state, action] += 1

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        error = reward + self.gamma * self.q[next_state, self.next_action] - self.q[state, action]
        self.visit(state, action)
        self.traces.update(self.q, self.alpha * error, self.decay(terminated))


class WatkinsQLambda(SarsaLambda):
    """Watkins's Q(λ) (section 12.10).

    The traces are cut after the update, if the next action's value was below the best before it.
    """

    name = "q_lambda"

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        best = np.max(self.q[next_state])
        stays_greedy = self.q[next_state, self.next_action] == best
        error = reward + self.gamma * best - self.q[state, action]
        self.visit(state, action)
        self.traces.update(self.q, self.alpha * error, self.decay(terminated) if stays_greedy else 0.0)


class TrueOnlineSarsa(TracedLearner):
    """True online SARSA(λ) (section 12.7), after van Seijen and others (2016), with dutch traces."""

    name = "true_online_sarsa"
    old_value = PerAgent(np.float32(0))

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        value = self.q[state, action]
        next_value = self.q[next_state, self.next_action]
        error = reward + self.gamma * next_value - value
        drift = value - self.old_value
        self.traces[state, action] += 1 - self.alpha * self.traces[state, action]
        self.traces.update(self.q, self.alpha * (error + drift), self.decay(terminated))
        self.q[state, action] -= self.alpha * drift
        self.old_value = next_value

    def end_episode(self) -> None:
        self.old_value = 0.0
