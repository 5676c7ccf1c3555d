"""Refusing values that are each allowed, but not together."""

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

    for name in ("num_envs", "replay_size"):
        if name not in algorithm.batches:
            takers = " and ".join(other.name for other in declared.algorithms.values() if name in other.batches)
            is_given = columns[name] != declared[name].default
            _refuse_pair(columns, is_given, name, "algorithm", f"{name} goes with {takers} alone")


def refuse_combinations(columns: Columns) -> None:
    """Refuse what no algorithm takes."""
    has_several_envs = columns["num_envs"] > 1
    has_replay = columns["replay_size"] > 0
    rule = "a setting has several environments or replay, not both"
    _refuse_pair(columns, has_several_envs & has_replay, "num_envs", "replay_size", rule)

    is_too_fast = (columns["alpha"] > 1) & (columns["tilings"] == 1)
    _refuse_pair(columns, is_too_fast, "alpha", "tilings", "alpha may pass 1 only with several tilings")

    explores_otherwise = ~among(columns["exploration"], ["epsilon_greedy"])
    rule = "agents that learn from batches are epsilon_greedy"
    _refuse_pair(columns, explores_otherwise & columns.is_network, "exploration", "algorithm", rule)
    _refuse_pair(columns, explores_otherwise & has_several_envs, "exploration", "num_envs", rule)
    _refuse_pair(columns, explores_otherwise & has_replay, "exploration", "replay_size", rule)

    for name in SCHEDULED:
        decay = columns[f"{name}_decay"]
        is_growing = (decay > 1) & among(columns[f"{name}_schedule"], ["multiplicative"])
        if is_growing.any():
            raise refusal(f"{name}_decay", decay[is_growing][0], "at most 1 for a multiplicative schedule")
