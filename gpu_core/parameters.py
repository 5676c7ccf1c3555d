"""Every hyperparameter, declared once. Validation, packing, result columns and the manual's table come from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.learners.algorithms import ALGORITHMS, MOST_PLANNING_STEPS
from gpu_core.learners.schedules import SCHEDULES
from gpu_core.validation import FLOAT32, UNIT, Array, Choice, Number, refusal, unknown

Columns = dict[str, Array]
POSITIVE = ("above 0",)


@dataclass(frozen=True)
class Parameter:
    name: str
    allowed: Number | Choice
    default: float | str | None  # None: a setting that uses the parameter must give it
    meaning: str
    # Structural parameters select a kernel variant, so a pack holds one value of each.
    structural: bool = False
    # A setting uses the parameter if any of these other parameters has one of the listed values. Empty: always.
    used_with: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    dqn_default: float | None = None

    def defaults(self, algorithms: Array) -> Any:
        """For each setting, or one for all."""
        usual = self.default or (0 if isinstance(self.allowed, Number) and self.allowed.integer else 0.0)
        return usual if self.dqn_default is None else np.where(algorithms == "dqn", self.dqn_default, usual)

    def used(self, columns: Mapping[str, Array]) -> Array:
        """Which settings use this parameter."""
        used = np.full(count_settings(columns), not self.used_with)
        for name, values in self.used_with.items():
            used |= columns[name] > 0 if values == POSITIVE else np.isin(columns[name], values)
        return used


def _schedule(name: str, kinds: tuple[str, ...]) -> tuple[Parameter, ...]:
    moving = {f"{name}_schedule": kinds[1:]}
    return (
        Parameter(f"{name}_schedule", Choice(kinds), "constant", f"how {name} changes", structural=True),
        Parameter(f"{name}_decay", Number(0, 1000), None, "the schedule's d", used_with=moving),
        Parameter(f"{name}_final", UNIT, 0.0, "the schedule's f", used_with=moving),
    )


def _whole(low: int, high: int) -> Number:
    return Number(low, high, integer=True)


TIMED = SCHEDULES[1:-1]
REPLAY, NETWORK = {"replay_size": POSITIVE}, {"algorithm": ("dqn",)}

PARAMETERS = {
    parameter.name: parameter
    for parameter in (
        Parameter("algorithm", Choice(tuple(ALGORITHMS)), "q_learning", "the learning rule", structural=True),
        Parameter("alpha", UNIT, 0.1, "learning rate; Adam's, for DQN", dqn_default=0.001),
        Parameter("gamma", UNIT, 0.99, "discount used in learning"),
        Parameter("epsilon", UNIT, 0.1, "chance of exploring, uniformly over all legal actions"),
        Parameter("q_init", FLOAT32, 0.0, "the value that every Q starts at"),
        Parameter("tie_break", Choice(("random", "first")), "random", "among equal Q, in acting and in scoring"),
        *_schedule("epsilon", SCHEDULES[:-1]),
        *_schedule("alpha", SCHEDULES),
        Parameter(
            "schedule_unit",
            Choice(("episode", "step")),
            "episode",
            "what a schedule's t counts, from 0",
            structural=True,
            used_with={"epsilon_schedule": TIMED, "alpha_schedule": TIMED},
        ),
        Parameter(
            "patience",
            _whole(0, 10_000),
            0,
            "stop after this many greedy-curve points with no improvement; 0 never stops",
        ),
        Parameter(
            "planning_steps",
            _whole(0, MOST_PLANNING_STEPS),
            5,
            "model updates for each real step",
            used_with={"algorithm": ("dyna_q",)},
        ),
        Parameter("num_envs", _whole(1, 65_536), 1, "environments that feed one table", structural=True),
        Parameter(
            "replay_size", _whole(0, 2**22), 0, "transitions kept for replay", structural=True, dqn_default=10_000
        ),
        Parameter("batch_size", _whole(1, 4096), 32, "transitions replayed at once", structural=True, used_with=REPLAY),
        Parameter(
            "priority_exponent",
            UNIT,
            0.0,
            "priority is the size of the TD error to this power; 0 is uniform",
            used_with=REPLAY,
        ),
        Parameter(
            "importance_exponent",
            UNIT,
            0.5,
            "how far importance weights undo the priorities",
            used_with={"priority_exponent": POSITIVE},
        ),
        Parameter("hidden", _whole(1, 1024), 64, "units in the hidden layer", structural=True, used_with=NETWORK),
        Parameter(
            "target_period", _whole(1, 10**9), 100, "steps between copies to the target network", used_with=NETWORK
        ),
        Parameter("train_period", _whole(1, 10**9), 1, "steps between updates", used_with=NETWORK),
    )
}

# What other libraries and tutorials call them.
ALIASES = {
    **dict.fromkeys(("learning_rate", "lr", "step_size"), "alpha"),
    **dict.fromkeys(("discount", "discount_factor", "discount_rate"), "gamma"),
    **dict.fromkeys(("eps", "exploration_rate", "max_epsilon", "initial_epsilon", "start_epsilon"), "epsilon"),
    **dict.fromkeys(("initial_q", "q0"), "q_init"),
    **dict.fromkeys(("min_epsilon", "epsilon_min", "final_epsilon", "epsilon_end"), "epsilon_final"),
    **dict.fromkeys(("decay", "decay_rate", "eps_decay"), "epsilon_decay"),
}


def declaration(name: object) -> Parameter:
    if not isinstance(name, str) or name not in PARAMETERS:
        raise InputError(unknown("parameter", name, PARAMETERS, ALIASES))
    return PARAMETERS[name]


def count_settings(columns: Mapping[str, Array]) -> int:
    return len(next(iter(columns.values())))


def complete(given: Mapping[str, Any]) -> Columns:
    """Checked columns of one length for every parameter. A value that its setting ignores becomes the default."""
    checked = {}
    for name, values in given.items():
        values = values.to_numpy() if hasattr(values, "to_numpy") else values
        is_column = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim > 0)
        if isinstance(values, np.ndarray) and values.ndim > 1:
            raise InputError(f"{name} has shape {values.shape}, but must be one value or one column of values.")
        checked[name] = declaration(name).allowed.column(name, values if is_column else [values])
    lengths = {name: len(column) for name, column in checked.items() if len(column) != 1}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        raise InputError(f"parameter columns must have one length, of at least 1, but have {lengths}.")
    count = max(lengths.values(), default=1)

    algorithms = checked.get("algorithm", np.array(["q_learning"]))
    columns = {
        name: np.broadcast_to(checked.get(name, parameter.defaults(algorithms)), count)
        for name, parameter in PARAMETERS.items()
    }
    for name, parameter in PARAMETERS.items():
        if parameter.used_with:
            used = parameter.used(columns)
            if parameter.default is None and name not in checked and used.any():
                user = next(f"{key}: {columns[key][used][0]}" for key in parameter.used_with)
                raise InputError(f"{user} needs {name}, {parameter.allowed}.")
            if name in checked:
                columns[name] = np.where(used, columns[name], parameter.defaults(algorithms))
    _refuse_combinations(columns)
    return columns


def _refuse_combinations(columns: Columns) -> None:
    algorithm, several, replays = columns["algorithm"], columns["num_envs"] > 1, columns["replay_size"] > 0
    is_plain, is_network = algorithm == "q_learning", algorithm == "dqn"
    for bad, first, second, rule in (
        (several & ~is_plain, "num_envs", "algorithm", "num_envs goes with q_learning alone"),
        (replays & ~is_plain & ~is_network, "replay_size", "algorithm", "replay goes with q_learning and dqn"),
        (several & replays, "num_envs", "replay_size", "a setting has several environments or replay, not both"),
        (is_network & (columns["alpha_schedule"] == "visits"), "alpha_schedule", "algorithm", "visits needs a table"),
    ):
        if bad.any():
            raise InputError(
                f"{first} is {columns[first][bad][0]} and {second} is {columns[second][bad][0]}, but {rule}."
            )
    for name in ("epsilon", "alpha"):
        growing = (columns[f"{name}_decay"] > 1) & (columns[f"{name}_schedule"] == "multiplicative")
        if growing.any():
            raise refusal(
                f"{name}_decay", columns[f"{name}_decay"][growing][0], "at most 1 for a multiplicative schedule"
            )


def refuse_unused(given: Iterable[str], used: Iterable[str]) -> None:
    """A parameter that no setting uses is a mistake: whoever gave it expects it to do something."""
    for name in sorted(set(given) - set(used)):
        needs = " or ".join(f"{key}: {', '.join(values)}" for key, values in PARAMETERS[name].used_with.items())
        hint = name.endswith("_decay") * f" To multiply by it each episode, add {name[:-6]}_schedule: multiplicative."
        raise InputError(f"{name} is given, but no setting uses it. It needs {needs}.{hint}")


def select(columns: Mapping[str, Array], rows: Array | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def variant_groups(columns: Mapping[str, Array]) -> list[Array]:
    """The settings' positions, split so that each group needs one kernel variant."""
    key = np.zeros(count_settings(columns), np.int64)
    for name, parameter in PARAMETERS.items():
        # A column that is one value broadcast has no stride.
        if parameter.structural and columns[name].strides[0] and (columns[name] != columns[name][0]).any():
            values, codes = np.unique(columns[name], return_inverse=True)
            key = key * len(values) + codes
    return [np.flatnonzero(key == value) for value in np.unique(key)]
