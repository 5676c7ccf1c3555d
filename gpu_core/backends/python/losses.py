"""The check of a user's deep rule before training: its compiled loss must be the loss that its Python gives.

Both are given the same random outputs in place of a network's.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from gpu_core.agents.allocator import in_chunk
from gpu_core.agents.task import Task
from gpu_core.agents.values.intrinsics import agent_module
from gpu_core.agents.values.network.architecture import Architecture
from gpu_core.agents.values.network.descent import State
from gpu_core.agents.values.network.losses import NEXT_STATE, STATE
from gpu_core.agents.values.network.network import Network
from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Field, Instance
from gpu_core.compiler.ir import INT, Buffer, Space, Variable
from gpu_core.compiler.library.primitives import within
from gpu_core.errors import InputError
from gpu_core.learners.network_rules import PLAIN, ends_of_returns
from gpu_core.validation import Array, Truth

SAMPLES = 200
MOST_DIFFERING = 2  # since rounding may tip a comparison in a few
TOLERANCE = 1e-3  # of the loss, or of the usual one


class Trial:
    """Stands in for a `Sample`, and calls the loss. Python runs it, and it is compiled too."""

    rule: Any
    network: Any
    has_rollouts: bool
    states: tuple[Any, Any]
    outputs: Any  # [sample, of the target network, of the next state, action, and perhaps output]
    actions: Any
    numbers: Any  # [sample, the critic's output and the loss's other arguments]
    losses: Any
    number: int

    def outputs_of(self, state: Any, is_target: bool) -> Any:
        return self.outputs[within(self.number, SAMPLES), int(is_target), int(state.is_next)].copy()

    def critic_of(self, state: Any) -> Any:
        return self.numbers[within(self.number, SAMPLES), 0]

    def find_loss(self, number: int) -> None:
        self.number = number
        given = self.numbers[number]
        action = within(self.actions[number], self.network.n_actions)
        state, next_state = self.states
        if self.has_rollouts:
            self.losses[number] = self.rule.sample_loss(state, action, given[1], given[2], given[3], -abs(given[4]))
        else:
            discount = min(abs(given[2]), self.rule.gamma)
            self.losses[number] = self.rule.sample_loss(state, action, given[1], discount, next_state)


def _random_arrays(architecture: Architecture) -> dict[str, Array]:
    generator = np.random.default_rng(0)
    of_action = () if architecture.reading == PLAIN else (architecture.per_action,)
    return {
        "outputs": generator.standard_normal((SAMPLES, 2, 2, architecture.actions, *of_action), np.float32),
        "actions": generator.integers(architecture.actions, size=SAMPLES, dtype=np.int32),
        "numbers": generator.standard_normal((SAMPLES, 5), np.float32),
        "losses": np.full(SAMPLES, np.nan, np.float32),
    }


def _parameters(task: Task, row: int) -> dict[str, Any]:
    """Return the rule's attributes in one setting. Those that are numbers at run time are NumPy's."""
    algorithm = task.columns.algorithm
    found: dict[str, Any] = {name: np.float32(task.columns[name][row]) for name in ("alpha", "gamma", "epsilon")}
    for name, parameter in algorithm.parameters.items():
        value = task.columns[name][row].item()
        if isinstance(parameter.allowed, Truth):
            found[name] = value == "true"
        elif isinstance(value, str):
            found[name] = value
        elif name in algorithm.sizes:
            found[name] = int(value)
        else:
            found[name] = np.int32(value) if isinstance(parameter.default, int) else np.float32(value)
    return found


def _make_trial(task: Task, make: Any, parameters: dict[str, Any], own: dict[str, Any]) -> Any:
    """Put a trial together. `make(kind, attributes)` gives an object, for Python or for the compiler."""
    algorithm = task.columns.algorithm
    learner: Any = algorithm.learner
    layout = task.values.network
    assert layout
    shape = {"n_actions": layout.architecture.actions}
    network = make(Network, shape | ends_of_returns(learner, parameters) | {"layout": layout})
    rule = make(learner, shape | parameters)
    trial = make(Trial, own | {"rule": rule, "network": network, "has_rollouts": algorithm.has_rollouts})
    attributes = rule.attributes if isinstance(rule, Instance) else vars(rule)
    attributes["_sample"] = trial
    return trial


def _compiled_losses(task: Task, parameters: dict[str, Any], arrays: dict[str, Array]) -> Array:
    """Return each sample's loss, which is NaN where a check has failed."""
    memory: list[Array] = []

    def buffer_for(array: Array) -> Buffer:
        memory.append(array.copy())
        return Buffer(f"array{len(memory)}", array.dtype, Space.ARRAYS, len(memory) - 1)

    own: dict[str, Any] = {name: over(buffer_for(array), array.shape) for name, array in arrays.items()}
    own |= {"states": (STATE, NEXT_STATE), "number": Field(buffer_for(np.zeros(1, INT)))}
    given = dict(parameters)
    for name, value in parameters.items():
        if isinstance(value, np.number):
            given[name] = Field(buffer_for(np.array([value])))
    module = agent_module(buffer_for(np.zeros(1, INT)), in_chunk("overflow").buffer, ())
    function = translate(module, Trial.find_loss, _make_trial(task, Instance, given, own), Variable("number", INT))
    loop_over(function, runs_briefly=True)(addresses(memory), 0, SAMPLES)
    return memory[own["losses"].buffer.place]


def _object_with(kind: type, attributes: dict[str, Any]) -> Any:
    made: Any = object.__new__(kind)
    vars(made).update(attributes)
    return made


def compare_losses(task: Task, row: int) -> None:
    """Refuse the rule if its compiled loss is not its Python's, with the parameters of one setting."""
    assert task.values.network
    arrays = _random_arrays(task.values.network.architecture)
    parameters = _parameters(task, row)
    compiled = _compiled_losses(task, parameters, arrays)

    in_python = {name: int(value) if isinstance(value, np.integer) else value for name, value in parameters.items()}
    states = tuple(_object_with(State, {"is_next": is_next}) for is_next in (False, True))
    trial = _make_trial(task, _object_with, in_python, arrays | {"states": states})
    code = trial.rule.sample_loss.__code__
    where = f"{code.co_filename}, line {code.co_firstlineno}"
    compared = np.flatnonzero(np.isfinite(compiled))
    for number in compared.tolist():
        try:
            with np.errstate(all="ignore"):
                trial.find_loss(number)
        except Exception as error:
            raise InputError(
                f"{where}: in Python this loss raises {type(error).__name__}: {error}, and compiled it does not. Write "
                "that statement another way."
            ) from error
    ours = compiled[compared]
    theirs = arrays["losses"][compared]
    usual = np.median(np.abs(ours)) if len(ours) else 0
    differing = np.flatnonzero(~np.isclose(ours, theirs, TOLERANCE, TOLERANCE * usual))
    if len(differing) > MOST_DIFFERING:
        first = differing[0]
        raise InputError(
            f"{where}: compiled, this loss is {ours[first]:.7g} where in Python it is {theirs[first]:.7g}, and they "
            f"differ on {len(differing)} of {len(compared)} random samples. Write it another way."
        )
    if task.values.network.architecture.has_critic:
        _check_trains_policy(trial, compared, where)


def _check_trains_policy(trial: Any, samples: Array, where: str) -> None:
    """Refuse a loss that only the critic's output moves. The gradient cannot tell, since the two share a buffer."""
    before = trial.losses.copy()
    trial.outputs = np.random.default_rng(1).standard_normal(trial.outputs.shape, np.float32)
    for number in samples.tolist():
        with np.errstate(all="ignore"), suppress(Exception):  # a failure on other outputs shows that it reads them
            trial.losses[number] = np.nan
            trial.find_loss(number)
        if trial.losses[number] != before[number]:
            return
    if len(samples):
        raise InputError(
            f"{where}: this loss does not depend on self.log_policy(state), so the policy would never be trained. "
            "old_log_probability is only a number from the rollout."
        )
