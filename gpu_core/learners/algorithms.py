"""The values of the parameter `algorithm`: the built-in learners by name, and the user's classes."""

import copy
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from gpu_core.compiler.frontend.source import tree_of
from gpu_core.compiler.frontend.values import Unsupported
from gpu_core.errors import InputError
from gpu_core.learners import rules
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, declarations_of
from gpu_core.learners.deep import OUTPUTS_PER_ACTION, DeepLearner
from gpu_core.learners.hooks import check_hooks, overrides
from gpu_core.learners.identity import digest_of
from gpu_core.learners.network_rules import BASES, ROLLOUTS, NetworkRule, check_deep_class, defaults_of, network_rule_of
from gpu_core.learners.reading import attributes_read
from gpu_core.validation import Number, refusal

# The attributes that every learner has, and so may not declare.
GIVEN = (*Learner.__annotations__, *(name for name in vars(Learner) if not name.startswith("__")))
MAY_BE_DECLARED = ("q_tables", "log")  # of those. A learner that has a `log` of its own goes without ours
# A learner that reads any of these uses the sweep's exploration, even if it has an `act` of its own.
EXPLORING_METHODS = frozenset({"act", "explore", "expected_value"})
# The attributes through which a learner reads each of these parameters.
READ_THROUGH = {"alpha": {"alpha", "alpha_at"}, "gamma": {"gamma"}}
Q_TABLES = Number(1, 64, integer=True)


@dataclass(eq=False)
class Algorithm:
    """What the rest of qsweep knows of a learner."""

    name: str
    learner: type[Learner] | None  # None on a worker, which has the user's class only as `programs`
    parameters: Mapping[str, Parameter]
    refuses: Mapping[str, tuple[str, ...]]
    explores: bool  # by the sweep's exploration, and not only by an `act` of its own
    reads_epsilon: bool
    q_tables: int | str  # their count, or the name of the parameter that gives it
    never_reads: frozenset[str] = frozenset()  # of alpha and gamma, those that its code is proved not to
    digest: str | None = None  # of a user's class, which it identifies in place of the name
    file: str | None = None  # where that was defined
    network: NetworkRule | None = None  # None where it learns a table
    is_bounded: bool = False  # no Q can grow by more than a reward in an update. Only a built-in class can promise it
    defaults: Mapping[str, Any] = field(default_factory=dict)  # that take the place of some parameters' own
    programs: dict[Any, Any] = field(default_factory=dict)  # what has been compiled, by what it was compiled for

    @property
    def is_network(self) -> bool:
        return self.network is not None

    @property
    def has_rollouts(self) -> bool:
        return self.network is not None and self.network.learns_from == ROLLOUTS

    @property
    def sizes(self) -> list[str]:
        """The names of its own parameters that are numbers, and yet select a kernel."""
        counts = (self.q_tables, self.network and self.network.per_action)
        return [name for name, parameter in self.parameters.items() if parameter.selects_code or name in counts]

    def __reduce__(self) -> tuple[Callable[..., "Algorithm"], tuple[object, ...]]:
        """Pickle a built-in learner as its name, and a user's without its class, which a worker may lack."""
        if self.digest is None:
            return _built_in, (self.name,)
        return _from_fields, (vars(self) | {"learner": None},)


def _built_in(name: str) -> Algorithm:
    return BUILT_IN[name]


def _from_fields(fields: dict[str, Any]) -> Algorithm:
    return Algorithm(**fields)


def _methods(learner: type[Learner]) -> list[FunctionType]:
    """Return the methods of a class and of its bases, not counting those that every learner of its kind is given."""
    methods = []
    for base in learner.__mro__:
        if base not in (*BASES, Learner, object):
            methods += [value for value in vars(base).values() if isinstance(value, FunctionType)]
    return methods


def _names_read(learner: type[Learner]) -> set[str]:
    return {name for method in _methods(learner) for name in method.__code__.co_names}


def _within_limits(parameter: Parameter, limits: Number) -> Parameter:
    """Return a parameter that counts something, allowing only those of its values that are within these limits."""
    assert isinstance(parameter.allowed, Number)
    narrowed = copy.copy(parameter)
    low = max(parameter.allowed.low, limits.low)
    high = min(parameter.allowed.high, limits.high)
    narrowed.allowed = Number(low, high, integer=True)
    return narrowed


def _describe(name: str, learner: type[Learner], reads: set[str], **details: Any) -> Algorithm:
    """Make the algorithm for a class. `reads` are the attributes that its helper functions read."""
    reads = reads | _names_read(learner)
    declarations = declarations_of(learner)
    parameters = {key: declared for key, declared in declarations.items() if isinstance(declared, Parameter)}
    q_tables = learner.q_tables
    if isinstance(q_tables, Parameter):
        # With `q_tables = ensemble`, the parameter goes by its first name alone.
        names = [key for key, declared in parameters.items() if declared is q_tables and key != "q_tables"]
        counting = parameters.pop("q_tables")
        q_tables = names[0] if names else "q_tables"
        parameters[q_tables] = _within_limits(counting, Q_TABLES)
    explores = learner.act is Learner.act or not EXPLORING_METHODS.isdisjoint(reads)
    network = network_rule_of(learner)
    if network:
        explores = not network.has_critic
        if isinstance(network.per_action, str):
            parameters[network.per_action] = _within_limits(parameters[network.per_action], OUTPUTS_PER_ACTION)
    return Algorithm(
        name=name,
        learner=learner,
        parameters=parameters,
        refuses=learner.refuses,
        explores=explores,
        network=network,
        defaults=defaults_of(learner),
        reads_epsilon="epsilon" in reads,
        q_tables=q_tables,
        **details,
    )


def _find_built_in() -> dict[str, Algorithm]:
    """Find the classes in `rules` that have a `name` of their own. Q-learning is first, and the rest are sorted."""
    found = {}
    for module_info in pkgutil.iter_modules(rules.__path__):
        module = importlib.import_module(f"{rules.__name__}.{module_info.name}")
        for learner in vars(module).values():
            if not (isinstance(learner, type) and issubclass(learner, Learner)):
                continue
            own = vars(learner)
            if name := own.get("name"):
                found[name] = _describe(name, learner, set(), is_bounded=own.get("is_bounded", False))
    names = ["q_learning", *sorted(found.keys() - {"q_learning"})]
    return {name: found[name] for name in names}


BUILT_IN = _find_built_in()


def algorithm_of(learner: object, name: str) -> Algorithm:
    """Return the algorithm for a class. Its source is read now, so a later edit to the file changes nothing."""
    if not (isinstance(learner, type) and issubclass(learner, Learner)):
        raise refusal(f"algorithm {name}", learner, "a subclass of gpu_core.Learner: the class, and not an instance")
    for algorithm in BUILT_IN.values():
        if algorithm.learner is learner:
            return algorithm
    _check_class(learner, name)
    digest, reads = digest_of(learner)
    if issubclass(learner, DeepLearner):
        check_deep_class(learner, name, reads | _names_read(learner))
        file = learner.sample_loss.__code__.co_filename  # type: ignore[attr-defined]
        return _describe(name, learner, reads, digest=digest, file=file)
    check_hooks(learner, name, reads | _names_read(learner))
    main_method = learner.update if overrides(learner, "update") else learner.act
    algorithm = _describe(name, learner, reads, digest=digest, file=main_method.__code__.co_filename)
    return _with_proved_reads(algorithm, attributes_read(learner))


def _with_proved_reads(algorithm: Algorithm, read: set[str] | None) -> Algorithm:
    """Say what a learner reads, where all of that is known. The names in its code also count overridden methods'."""
    if read is None:
        return algorithm
    return replace(
        algorithm,
        explores=not read.isdisjoint({"explore", "expected_value"}),
        reads_epsilon="epsilon" in read,
        never_reads=frozenset(name for name, attributes in READ_THROUGH.items() if read.isdisjoint(attributes)),
    )


def _check_class(learner: type[Learner], name: str) -> None:
    """Refuse a class that could not be compiled as its author meant."""
    if learner.__init__ is not object.__init__:
        raise InputError(
            f"algorithm {name} has an __init__, which would never be run. Declare its values on the class, with "
            "gpu_core.Parameter, PerAction, PerState and PerAgent."
        )
    given_at_run_time = Learner.__annotations__.keys() - vars(Learner).keys()
    for key in (*declarations_of(learner), *given_at_run_time):
        if key in GIVEN and key not in MAY_BE_DECLARED and hasattr(learner, key):
            raise InputError(f"algorithm {name} defines {key}, which every learner is given. Remove it, or rename it.")
    q_tables = learner.q_tables
    if not isinstance(q_tables, Parameter):
        Q_TABLES.check(f"{name}.q_tables", q_tables)
    elif isinstance(q_tables.default, int):
        Q_TABLES.check(f"the default of {name}.q_tables", q_tables.default)
    else:
        raise refusal(f"the default of {name}.q_tables", q_tables.default, "an int, such as 2")
    try:
        for method in _methods(learner):
            tree_of(method)
    except Unsupported as error:
        raise InputError(f"algorithm {name}: {error}") from None
