"""The learning rules, and what each needs of a core. The rules themselves are in cuda/rules.cuh and cpu/rules.py."""

from typing import NamedTuple

MOST_PLANNING_STEPS = 1000


class Algorithm(NamedTuple):
    tables: int = 1  # with two, the agent acts on their sum
    chooses_ahead: bool = False  # the rule picks the next action, which the agent then takes
    keeps_model: bool = False  # of the last outcome of each action, with a list of the states seen


ALGORITHMS = {
    "q_learning": Algorithm(),
    "sarsa": Algorithm(chooses_ahead=True),
    "expected_sarsa": Algorithm(),
    "double_q": Algorithm(tables=2),
    "dyna_q": Algorithm(keeps_model=True),
    "dqn": Algorithm(),  # see backends/batches.py
}


def algorithm_number(name: str) -> int:
    return list(ALGORITHMS).index(name)
