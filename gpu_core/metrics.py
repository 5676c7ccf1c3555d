"""What is measured of each agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    more_is_better: bool
    meaning: str
    curve: str = "greedy"  # the learning curve that shows it best
    depends_on: tuple[str, ...] = ()  # keys of the protocol that its value depends on, beside those of every score


METRICS = {
    metric.name: metric
    for metric in (
        Metric("greedy_return", True, "expected return of the final greedy policy"),
        Metric(
            "mean_greedy_return", True, "mean of the greedy curve: the speed of learning", depends_on=("eval_points",)
        ),
        Metric("online_return", True, "mean return of the episodes finished in training", curve="online"),
        Metric("final_online_return", True, "the same over the last tenth of the budget", curve="online"),
        Metric("reward_per_step", True, "all reward in training, divided by the steps"),
        Metric("episode_length", False, "mean length of the episodes finished in training", curve="length"),
        Metric(
            "reached_target",
            True,
            "1 if any point of the greedy curve reaches `target`, else 0",
            depends_on=("target", "eval_points"),
        ),
        Metric(
            "steps_to_target",
            False,
            "the steps at the first such point; the budget where there is none",
            depends_on=("target", "eval_points"),
        ),
        Metric("long_run_reward", True, "in a game, the greedy policies' reward a step, averaged over the players"),
        *(Metric(f"long_run_reward_{player}", True, f"the same for player {player}") for player in range(1, 5)),
        Metric("profit_gain", True, "long_run_reward, where the competitive benchmark is 0 and the cooperative one 1"),
        Metric("cycle_length", False, "the length of the cycle that greedy play ends in"),
    )
}
TARGET_METRICS = ("reached_target", "steps_to_target")


def game_metrics(players: int) -> list[str]:
    own = (f"long_run_reward_{player + 1}" for player in range(players))
    return ["long_run_reward", *own, "profit_gain", "cycle_length"]


def metric_names(has_target: bool, players: int = 1) -> list[str]:
    common = [name for name in METRICS if name not in (*TARGET_METRICS, *game_metrics(4))]
    return common + list(TARGET_METRICS) * has_target + game_metrics(players) * (players > 1)


# What the cores write for each agent: the metrics, then the first greedy point that reaches the target, or -1.
MEASURES = (*metric_names(False), "first_reaching")

CURVES = ("online", "length", "greedy")

# Bits of an agent's `flags`.
DIVERGED = 1  # an update overflowed float32
EPISODE_CUT = 2  # an episode with no time limit reached the cap
STOPPED = 4  # its patience ran out, or its game became stable
STABLE = 8  # the second of those
SCORE_CUT = 16  # the horizon cut an episode of its last sampled score, or over 1% of a game's. Users never see it
