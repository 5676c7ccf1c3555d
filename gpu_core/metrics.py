"""What is measured of each agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    more_is_better: bool
    meaning: str


METRICS = {
    metric.name: metric
    for metric in (
        Metric("greedy_return", True, "expected return of the final greedy policy"),
        Metric("mean_greedy_return", True, "mean of the greedy curve: the speed of learning"),
        Metric("online_return", True, "mean return of the episodes finished in training"),
        Metric("final_online_return", True, "the same over the last tenth of the budget"),
        Metric("reward_per_step", True, "all reward in training, divided by the steps"),
        Metric("episode_length", False, "mean length of the episodes finished in training"),
        Metric("reached_target", True, "1 if any point of the greedy curve reaches `target`, else 0"),
        Metric("steps_to_target", False, "the steps at the first such point; the budget where there is none"),
    )
}
TARGET_METRICS = ("reached_target", "steps_to_target")


def metric_names(has_target: bool) -> list[str]:
    return [name for name in METRICS if has_target or name not in TARGET_METRICS]


# What the cores write for each agent: the metrics, then the first greedy point that reaches the target, or -1.
MEASURES = (*metric_names(False), "first_reaching")

CURVES = ("online", "length", "greedy")

# Bits of an agent's `flags`.
DIVERGED = 1  # an update overflowed float32
EPISODE_CUT = 2  # an episode with no time limit reached the cap
STOPPED = 4  # its patience ran out
