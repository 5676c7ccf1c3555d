"""What qsweep knows of a deep learner without running it, and the mistakes for which such a class is refused."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpu_core.errors import InputError
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, declarations_of
from gpu_core.learners.deep import DeepLearner, Outputs, ReplayLearner, RolloutLearner
from gpu_core.learners.hooks import METHODS, check_spelling
from gpu_core.validation import refusal

REPLAY = "replay"
ROLLOUTS = "rollouts"
PLAIN = "plain"  # the reading of a rule that has one output for each action
BASES = (DeepLearner, ReplayLearner, RolloutLearner)
# qsweep's own code reads these, so a class may give one another default, and no other meaning.
OWN_PARAMETERS = {name: declared for base in BASES for name, declared in declarations_of(base).items()}
GIVEN_METHODS = ("network", "target_network", "critic", "log_policy", "values_of")
ENDING_NAME = re.compile(r"(is_|not_|non_?)?(done|terminal|terminated|termination|truncated)s?|mask|d")
HOOKS = ("sample_loss", "sample_priority")
OPTIONS = ("outputs", "defaults", "has_critic", "normalises_advantages", "refuses")


@dataclass(frozen=True)
class NetworkRule:
    """All of a deep learner's class that shapes its agents.

    Attributes:
        learns_from: REPLAY or ROLLOUTS.
        per_action: The outputs for each action, or the name of the parameter that counts them.
        reading: How they give the action's value: PLAIN, or as `Outputs` has it.
    """

    learns_from: str
    per_action: int | str = 1
    reading: str = PLAIN
    has_critic: bool = False


def _name_of_parameter(learner: type, given: Any) -> Any:
    """Return the name under which a class declares this parameter. Anything but a parameter is returned as it is."""
    if not isinstance(given, Parameter):
        return given
    for name, declared in declarations_of(learner).items():
        if declared is given:
            return name
    raise InputError(f"the outputs of {learner.__name__} have a Parameter with no name. Declare it on the class first.")


def ends_of_returns(learner: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `low` and the `high` of a class's outputs, if it declares any. Either may be one of `parameters`."""
    ends = {}
    if learner.outputs:
        for end in ("low", "high"):
            given = _name_of_parameter(learner, getattr(learner.outputs, end))
            ends[end] = parameters[given] if isinstance(given, str) else float(given)
    return ends


def network_rule_of(learner: type[Learner]) -> NetworkRule | None:
    if not issubclass(learner, DeepLearner):
        return None
    has_rollouts = issubclass(learner, RolloutLearner)
    learns_from = ROLLOUTS if has_rollouts else REPLAY
    has_critic = issubclass(learner, RolloutLearner) and bool(learner.has_critic)
    outputs = learner.outputs
    if outputs is None:
        return NetworkRule(learns_from, has_critic=has_critic)
    return NetworkRule(learns_from, _name_of_parameter(learner, outputs.per_action), outputs.value, has_critic)


def defaults_of(learner: type[Learner]) -> dict[str, Any]:
    """Return a deep learner's own defaults, with those of its bases that it has not changed."""
    defaults: dict[str, Any] = {}
    for base in reversed(learner.__mro__):
        if issubclass(base, DeepLearner):
            # A parameter that a class declares again has the default that it is given there.
            defaults = {name: value for name, value in defaults.items() if name not in vars(base)}
            defaults |= vars(base).get("defaults", {})
    return defaults


def check_deep_class(learner: type[DeepLearner], name: str, reads: set[str]) -> None:
    """Refuse a class that would be trained otherwise than its author meant. It reads the attributes `reads`."""
    bases = [base for base in (ReplayLearner, RolloutLearner) if issubclass(learner, base)]
    if len(bases) != 1:
        raise InputError(f"algorithm {name} must extend one of gpu_core.ReplayLearner and gpu_core.RolloutLearner.")
    [base] = bases
    check_spelling(learner, base, name, reads, HOOKS, OPTIONS)
    _check_loss(learner, base, name)
    _check_declarations(learner, base, name)
    for method in METHODS:
        if getattr(learner, method) is not getattr(Learner, method):
            raise InputError(f"algorithm {name} defines {method}, which is for tables. A deep rule is its loss.")
    for method in GIVEN_METHODS:
        if hasattr(base, method) and getattr(learner, method) is not getattr(base, method):
            raise InputError(f"algorithm {name} defines {method}, which it is given. Remove it, or rename it.")
    for option in (*HOOKS, *OPTIONS, "on_policy", "q_tables", "counts_visits"):
        is_ours = option in (*HOOKS, *OPTIONS) and hasattr(base, option)
        if not is_ours and option not in reads and getattr(learner, option, None) is not getattr(base, option, None):
            raise InputError(f"algorithm {name} defines {option}, which means nothing to a {base.__name__}.")
    if not isinstance(learner.outputs, Outputs | None):
        raise refusal(f"{name}.outputs", learner.outputs, "a gpu_core.Outputs, such as Outputs(32, 'mean')")
    if not isinstance(learner.defaults, dict):
        raise refusal(f"{name}.defaults", learner.defaults, "a dict, such as {'hidden': '64x64'}")


def _check_loss(learner: Any, base: Any, name: str) -> None:
    wanted = list(inspect.signature(base.sample_loss).parameters)
    is_defined = learner.sample_loss is not base.sample_loss and inspect.isfunction(learner.sample_loss)
    try:
        inspect.signature(learner.sample_loss).bind(*wanted)
    except TypeError:
        is_defined = False
    if not is_defined:
        raise InputError(f"algorithm {name} needs a method sample_loss({', '.join(wanted)}).")
    for hook in HOOKS:
        if inspect.isfunction(getattr(learner, hook, None)):
            _check_order(getattr(learner, hook), wanted, name)


def _check_order(method: Any, wanted: list[str], name: str) -> None:
    """Arguments are passed by position. Refuse one whose name shows that something else was expected there."""
    for given, passed in zip(inspect.signature(method).parameters, wanted, strict=False):
        if given != passed and (given in wanted or ENDING_NAME.fullmatch(given)):
            hint = " The discount is 0 where the episode terminated." if passed in ("discount", "next_state") else ""
            raise InputError(
                f"algorithm {name}: {method.__name__} has {given} where {passed} is passed. Its arguments must be in "
                f"the order ({', '.join(wanted)}).{hint}"
            )


def _check_declarations(learner: type, base: type, name: str) -> None:
    for key, declared in declarations_of(base).items():
        if getattr(learner, key) is not declared:
            raise InputError(
                f"algorithm {name} defines {key}, which is a parameter of every {base.__name__}. To change its "
                f"default, write defaults = {{{key!r}: ...}} on the class. If yours means something else, rename it."
            )
    for key, declared in declarations_of(learner).items():
        if not isinstance(declared, Parameter):
            raise InputError(
                f"algorithm {name} declares {key}, but the samples of a batch are taken side by side, so a deep rule "
                "can keep nothing beside its network."
            )
