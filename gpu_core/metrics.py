"""What is measured of every agent. A part may declare more, as a game does."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

CURVES = ("online", "length", "greedy")

# The user's own metrics are named with these. What follows must be fit for a column, a file and MLflow.
INFO_PREFIX = "info_"
LOG_PREFIX = "log_"
OWN_NAME = r"[A-Za-z0-9_]([A-Za-z0-9_. -]{0,58}[A-Za-z0-9_])?"
OWN_NAME_WORDS = "a text of up to 60 letters, digits and _, with any spaces, . or - between them"

# Bits of an agent's `flags`.
DIVERGED = 1  # an update overflowed float32
EPISODE_CUT = 2  # an episode with no time limit reached the cap
STOPPED = 4  # its patience ran out, or its game became stable
STABLE = 8  # the second of those
SCORE_CUT = 16  # the horizon cut an episode of its last sampled score, or over 1% of a game's. Users never see it


@dataclass(frozen=True)
class Metric:
    name: str
    more_is_better: bool
    meaning: str
    curve: str = "greedy"  # the learning curve that shows it best
    depends_on: tuple[str, ...] = ()  # keys of the protocol that its value depends on, beside those of every score
    is_of_training: bool = False  # and not of the scored policy


def is_users_own(name: object) -> bool:
    """Say whether a metric of this name would come from a simulator's `info`, or from a learner's `log`."""
    return isinstance(name, str) and name.startswith((INFO_PREFIX, LOG_PREFIX))


def log_metric(name: str) -> Metric:
    """Return the metric of what a learner logs under this name. Its curve has the metric's own name."""
    meaning = f"mean of what the learner logs as {name!r}, over the last tenth of the budget"
    return Metric(LOG_PREFIX + name, True, meaning, curve=LOG_PREFIX + name, is_of_training=True)


# A formula's parameters name the totals that it needs, each in float64:
#   last_score, sum_of_scores, scorings        of the greedy curve so far
#   first_reaching                             its first point that reaches the target, or -1
#   steps, episodes, total_return              of all training
#   finished_steps, finished_return            of the episodes that have ended
#   tail_episodes, tail_return                 of those that ended in the last tenth of the budget
# The CPU calls it with arrays, and for the GPU it is compiled. A result that is not finite is undefined.
Formula = Callable[..., Any]
FORMULAS: dict[str, Formula] = {}
TRAINING_METRICS: list[Metric] = []


def totals_of(formula: Formula) -> list[str]:
    """Return the names of the totals that a formula takes."""
    return list(inspect.signature(formula).parameters)


def _metric(meaning: str, more_is_better: bool = True, **details: Any) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        FORMULAS[formula.__name__] = formula
        TRAINING_METRICS.append(Metric(formula.__name__, more_is_better, meaning, **details))
        return formula

    return declare


@_metric("expected return of the final greedy policy")
def greedy_return(last_score: float) -> float:
    return last_score


@_metric("mean of the greedy curve: the speed of learning", depends_on=("eval_points",))
def mean_greedy_return(sum_of_scores: float, scorings: float) -> float:
    return sum_of_scores / scorings


@_metric("mean return of the episodes finished in training", curve="online", is_of_training=True)
def online_return(finished_return: float, episodes: float) -> float:
    return finished_return / episodes


@_metric("the same over the last tenth of the budget", curve="online", is_of_training=True)
def final_online_return(tail_return: float, tail_episodes: float) -> float:
    return tail_return / tail_episodes


@_metric("all reward in training, divided by the steps", is_of_training=True)
def reward_per_step(total_return: float, steps: float) -> float:
    return total_return / steps


@_metric("mean length of the episodes finished in training", more_is_better=False, curve="length", is_of_training=True)
def episode_length(finished_steps: float, episodes: float) -> float:
    return finished_steps / episodes


def first_reaching(first_reaching: float) -> float:
    """This is no metric itself, but those of a target follow from it."""
    return first_reaching


FORMULAS["first_reaching"] = first_reaching

OF_TARGET = ("target", "eval_points")
TARGET_METRICS = (
    Metric("reached_target", True, "1 if any point of the greedy curve reaches `target`, else 0", depends_on=OF_TARGET),
    Metric(
        "steps_to_target",
        False,
        "the steps at the first such point; the budget where there is none",
        depends_on=OF_TARGET,
    ),
)
