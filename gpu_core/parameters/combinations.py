"""Refusing values that are each allowed, but not together."""

import numpy as np

from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.schedules import SCHEDULED
from gpu_core.parameters.columns import Columns
from gpu_core.parameters.declaration import among
from gpu_core.validation import Array, refusal


def _refuse_pair(columns: Columns, is_bad: Array, first: str, second: str, rule: str) -> None:
    """Refuse the first bad setting, if there is one, with its values of two parameters and the rule that they break."""
    if is_bad.any():
        first_value = columns[first][is_bad][0]
        second_value = columns[second][is_bad][0]
        raise InputError(f"{first} is {first_value} and {second} is {second_value}, but {rule}.")


def refuse_for_algorithm(algorithm: Algorithm, columns: Columns) -> None:
    """Refuse what this algorithm does not take. The columns are of its settings alone."""
    declared = columns.declared
    for name, parameter in algorithm.parameters.items():
        if algorithm.name not in declared[name].own_defaults:
            raise InputError(f"{algorithm.name} cannot be swept beside a learner whose {name} is of another kind.")
        if parameter.allowed != declared[name].allowed:
            parameter.allowed.column(f"{name} for {algorithm.name}", columns[name])
        if name in declared.shared:  # the learner's own shadows one that an exploration needs
            exploration = "ucb" if name == "ucb_c" else "softmax"
            is_needed = among(columns["exploration"], [exploration])
            _refuse_pair(columns, is_needed, "exploration", "algorithm", f"that class has a {name} of its own")

    for name, values in algorithm.refuses.items():
        parameter_name = declared.named(name).name  # a user's class may name one that does not exist
        is_refused = among(columns[parameter_name], values)
        _refuse_pair(columns, is_refused, name, "algorithm", "the two make no sense together")


def refuse_combinations(columns: Columns) -> None:
    """Refuse what no algorithm takes."""
    is_too_fast = (columns["alpha"] > 1) & (columns["tilings"] == 1)
    _refuse_pair(columns, is_too_fast, "alpha", "tilings", "alpha may pass 1 only with several tilings")

    rule = (
        "it learns from replay, whose batches already mix many episodes. More environments would only mean fewer "
        "updates for each step, which train_period gives"
    )
    has_replay = columns.is_network & ~columns.has_rollouts
    _refuse_pair(columns, has_replay & (columns["num_envs"] > 1), "num_envs", "algorithm", rule)
    if has_replay.any():
        is_too_long = has_replay & (columns["return_steps"] > np.maximum(columns["replay_size"], 1))
        _refuse_pair(columns, is_too_long, "return_steps", "replay_size", "a return is read from the buffer")
    is_empty = (columns["batch_size"] == 0) & ~columns.has_rollouts
    _refuse_pair(columns, is_empty, "batch_size", "algorithm", "only a rule with rollouts takes 0, for all of one")
    rule = "a network keeps no count of visits"
    is_by_visits = columns.is_network & among(columns["alpha_schedule"], ["visits"])
    _refuse_pair(columns, is_by_visits, "alpha_schedule", "algorithm", rule)
    rule = "UCB counts the visits to each state, and a network keeps nothing by state"
    _refuse_pair(columns, columns.is_network & among(columns["exploration"], ["ucb"]), "exploration", "algorithm", rule)

    for name in SCHEDULED:
        decay = columns[f"{name}_decay"]
        is_growing = (decay > 1) & among(columns[f"{name}_schedule"], ["multiplicative"])
        if is_growing.any():
            raise refusal(f"{name}_decay", decay[is_growing][0], "at most 1 for a multiplicative schedule")
