"""What is measured of each agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    more_is_better: bool
    meaning: str


# The order is that of the rows which the cores write.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("greedy_return", True, "exact expected return of the final greedy policy"),
        Metric("mean_greedy_return", True, "mean of the greedy curve: the speed of learning"),
        Metric("online_return", True, "mean return of the episodes finished in training"),
        Metric("final_online_return", True, "the same over the last tenth of the budget"),
        Metric("reward_per_step", True, "all reward in training, divided by the steps"),
        Metric("episode_length", False, "mean length of the episodes finished in training"),
    )
}

CURVES = ("online", "length", "greedy")

# Bits of an agent's `flags`.
DIVERGED = 1  # an update overflowed float32
EPISODE_CUT = 2  # an episode with no time limit reached the cap
