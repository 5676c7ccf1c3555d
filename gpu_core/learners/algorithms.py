"""The values of the parameter `algorithm`: the built-in learners by name, and the user's classes."""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from gpu_core.compiler.frontend.source import tree_of
from gpu_core.compiler.frontend.values import Unsupported
from gpu_core.errors import InputError
from gpu_core.learners import rules
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, declarations_of
from gpu_core.learners.hooks import check_hooks, overrides
from gpu_core.learners.identity import digest_of
from gpu_core.validation import Number, refusal

GIVEN = (*Learner.__annotations__, *(name for name in vars(Learner) if not name.startswith("__")))


@dataclass(eq=False)
class Algorithm:
    """What the rest of qsweep knows of a learner."""

    name: str
    learner: type[Learner] | None  # None on a worker, which has the user's class only as `programs`
    parameters: Mapping[str, Parameter]
    refuses: Mapping[str, tuple[str, ...]]
    explores: bool  # by the sweep's exploration, and not only by an `act` of its own
    reads_epsilon: bool
    q_tables: int
    digest: str | None = None  # of a user's class, which it identifies in place of the name
    file: str | None = None  # where that was defined
    # These a built-in learner may set on its class.
    is_network: bool = False
    is_bounded: bool = False  # no Q can grow by more than a reward in an update
    batches: tuple[str, ...] = ()  # which of num_envs and replay_size it takes
    defaults: Mapping[str, float] = field(default_factory=dict)  # its own, for parameters that all learners have
    programs: dict[Any, Any] = field(default_factory=dict)  # what has been compiled, by what it was compiled for

    def __reduce__(self) -> Any:
        if self.digest is None:
            return _built_in, (self.name,)
        return _from_fields, (vars(self) | {"learner": None},)


def _built_in(name: str) -> Algorithm:
    return BUILT_IN[name]


def _from_fields(fields: dict[str, Any]) -> Algorithm:
    return Algorithm(**fields)


def _methods(learner: type[Learner]) -> list[FunctionType]:
    """But for those of `Learner` itself."""
    bases = [base for base in learner.__mro__ if base not in (Learner, object)]
    return [each for base in bases for each in vars(base).values() if isinstance(each, FunctionType)]


def _names_read(learner: type[Learner]) -> set[str]:
    return {name for method in _methods(learner) for name in method.__code__.co_names}


def _describe(name: str, learner: type[Learner], reads: set[str], **details: Any) -> Algorithm:
    """`reads` are attribute names that its helpers read."""
    reads = reads | _names_read(learner)
    parameters = {key: each for key, each in declarations_of(learner).items() if isinstance(each, Parameter)}
    explores = learner.act is Learner.act or bool(reads & {"act", "explore", "expected_value"})
    return Algorithm(
        name, learner, parameters, learner.refuses, explores, "epsilon" in reads, learner.q_tables, **details
    )


def _find_built_in() -> dict[str, Algorithm]:
    found = {}
    for module in pkgutil.iter_modules(rules.__path__):
        for learner in vars(importlib.import_module(f"{rules.__name__}.{module.name}")).values():
            if isinstance(learner, type) and issubclass(learner, Learner) and (name := vars(learner).get("name")):
                own = ("is_network", "is_bounded", "batches", "defaults")
                found[name] = _describe(
                    name, learner, set(), **{key: vars(learner)[key] for key in own if key in vars(learner)}
                )
    return dict(sorted(found.items(), key=lambda each: (each[0] != "q_learning", each[0])))


BUILT_IN = _find_built_in()


def algorithm_of(learner: Any, name: str) -> Algorithm:
    """For a class. Its source is read now, so a later edit to the file changes nothing."""
    if not (isinstance(learner, type) and issubclass(learner, Learner)):
        raise refusal(f"algorithm {name}", learner, "a subclass of gpu_core.Learner: the class, and not an instance")
    for algorithm in BUILT_IN.values():
        if algorithm.learner is learner:
            return algorithm
    _check_class(learner, name)
    digest, reads = digest_of(learner)
    check_hooks(learner, name, reads | _names_read(learner))
    main_method = learner.update if overrides(learner, "update") else learner.act
    return _describe(name, learner, reads, digest=digest, file=main_method.__code__.co_filename)


def _check_class(learner: type[Learner], name: str) -> None:
    if learner.__init__ is not object.__init__:
        raise InputError(
            f"algorithm {name} has an __init__, which would never be run. Declare its values on the class, with "
            "gpu_core.Parameter, PerAction, PerState and PerAgent."
        )
    for key in (*declarations_of(learner), *Learner.__annotations__.keys() - vars(Learner).keys()):
        if key in GIVEN and hasattr(learner, key):
            raise InputError(f"algorithm {name} defines {key}, which every learner is given. Remove it, or rename it.")
    Number(1, 64, integer=True).check(f"{name}.q_tables", learner.q_tables)
    try:
        for method in _methods(learner):
            tree_of(method)
    except Unsupported as error:
        raise InputError(f"algorithm {name}: {error}") from None
