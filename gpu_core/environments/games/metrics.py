"""What is measured of a game, beside what is measured of any agent."""

from gpu_core.metrics import Metric

MOST_PLAYERS = 4


def game_metrics(players: int = MOST_PLAYERS) -> list[Metric]:
    numbers = range(1, players + 1)
    return [
        Metric("long_run_reward", True, "in a game, the greedy policies' reward a step, averaged over the players"),
        *(Metric(f"long_run_reward_{number}", True, f"the same for player {number}") for number in numbers),
        Metric("profit_gain", True, "long_run_reward, where the competitive benchmark is 0 and the cooperative one 1"),
        *(Metric(f"profit_gain_{number}", True, f"the same for player {number}, by its own") for number in numbers),
        Metric("cycle_length", False, "the length of the cycle that greedy play ends in"),
    ]
