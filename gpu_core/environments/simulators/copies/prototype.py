"""The user's environment as it was built. Each agent, and each scoring, gets a fresh and seeded copy."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from gpu_core.compiler.frontend.source import is_installed, names_in
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.fresh_imports import importable, user_modules
from gpu_core.environments.seeding import GLOBAL_GENERATORS, is_generator, keeping_states, seed_each
from gpu_core.environments.simulators.copies import copying
from gpu_core.environments.simulators.copies.reach import Reach, imports_of, is_users, own_package
from gpu_core.environments.simulators.copies.shared_state import SharedState
from gpu_core.environments.simulators.identity.construction import Luck
from gpu_core.environments.simulators.lasting.in_source import Uses
from gpu_core.errors import InputError

DEEPEST, WIDEST = 4, 256  # of the search for generators among attributes
CALLED_METHODS = ("reset", "step", "seed", "action_masks", "observation", "action", "reward")  # by us, or by a wrapper


def _generators_in(value: Any, seen: set[int], depth: int = DEEPEST) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type | ModuleType | FunctionType):
        return
    seen.add(id(value))
    if is_generator(value):
        yield value
        return
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    for part in [*(parts if len(parts) <= WIDEST else ()), *getattr(value, "__dict__", {}).values()] if depth else ():
        yield from _generators_in(part, seen, depth - 1)


def own_classes(env: Any) -> list[type]:
    """The user's, among those of the environment and its wrappers."""
    kinds = dict.fromkeys(kind for layer in layers_of(env) for kind in type(layer).__mro__)
    files = {kind: getattr(inspect.getmodule(kind), "__file__", None) or "" for kind in kinds}
    return [kind for kind in kinds if not is_installed(kind.__module__.partition(".")[0], files[kind])]


def called_in_play(functions: Sequence[FunctionType]) -> list[FunctionType]:
    """Returns those that a reset or a step may call, to judge by their names."""
    names = set(CALLED_METHODS)
    called: list[FunctionType] = []
    while new := [function for function in functions if function.__name__ in names and function not in called]:
        called += new
        for function in new:
            used = names_in(function.__code__)
            names |= used.globals | used.attributes
    return called


def _import_late_modules(functions: Sequence[FunctionType]) -> bool:
    """Imports the user's modules that a step would, so that their state is known from the start. Says if any were."""
    count = len(sys.modules)
    for function in called_in_play(functions):
        for name in imports_of(function):
            with suppress(Exception):  # if a step does import it, that will show the error
                found = importlib.util.find_spec(name.partition(".")[0])
                if found and found.origin and is_users(name, found.origin, "") and name not in sys.stdlib_module_names:
                    importlib.import_module(name)
    return len(sys.modules) > count


def sharing(outside: Iterable[int]) -> Callable[[Any], bool]:
    """Returns the test of what all copies share: code, the global generators, and the objects with these ids."""
    known = {*outside, *map(id, GLOBAL_GENERATORS)}

    def is_shared(value: Any) -> bool:
        if isinstance(value, FunctionType) and not value.__closure__:
            return True
        # A bare object is a marker, which code knows by its identity.
        return id(value) in known or type(value) is object or isinstance(value, type | ModuleType)

    return is_shared


def _arrived(data: bytes) -> "Prototype":
    prototype = object.__new__(Prototype)
    attributes, large_data_changes = copying.loads_sent(data)
    vars(prototype).update(attributes)
    with prototype.importable():
        reach = Reach(prototype.package, code=prototype.code)
        prototype.state = SharedState(reach.holders, large_data_changes)
        prototype.uses = Uses(reach.functions)
    return prototype


class Prototype:
    def __init__(
        self,
        env: Any,
        build: Callable[[], Any] | None,
        modules: Mapping[str, ModuleType],
        folder: Path,
        luck: Luck | None = None,
    ) -> None:
        """`build` makes another, for an environment that cannot be copied. `modules` are the user's own."""
        self.folder = folder.resolve()
        self.luck = luck or Luck.of_seed(0)
        self.build: Callable[[], Any] | None = None
        layers = layers_of(env)
        self.package = own_package(type(layers[-1]))
        with self.luck.repeated():
            # Gymnasium makes its generator when it is first asked for.
            getattr(layers[-1], "np_random", None)
            reach = Reach(self.package, layers)
            while _import_late_modules(reach.functions):
                reach = Reach(self.package, layers)
        self.modules = {**modules, **user_modules([*reach.functions, *reach.modules])}
        self.code = reach.code
        self.uses = Uses(reach.functions)
        self.shared_generators = [*GLOBAL_GENERATORS, *reach.generators]
        # An EzPickle is copied by building it again, which would lose what was set on it afterwards.
        self.settings = {}
        if hasattr(layers[-1], "_ezpickle_args"):
            attributes = vars(layers[-1]).items()
            self.settings = {name: value for name, value in attributes if isinstance(value, int | float | str)}
        self.state = SharedState(reach.holders)
        try:
            with self.state.kept(), self.luck.repeated():
                self.data, self.shared = self._pickled(env, reach.restorable())
                copying.loads(self.data, self.shared)
        except Exception as error:  # pickling fails in many ways
            if build is None:
                raise InputError(
                    f"it cannot be copied for each agent: {error}. Give its class, or a function that makes it."
                ) from error
            self.data = b""
            self.shared = []
            self.build = build

    def _pickled(self, env: Any, outside: Mapping[int, Any]) -> tuple[bytes, list[Any]]:
        """An attribute that is also a global stays that very object. `state` gives each copy its own content."""
        return copying.dumps_to_copy(env, sharing(outside))

    def __reduce__(self) -> Any:
        attributes = {name: value for name, value in vars(self).items() if name not in ("state", "uses")}
        with self.running():
            self.state.reset()
            try:
                data = copying.dumps_to_send((attributes, self.state.large_data_changes), self.modules.values())
            except Exception as error:  # pickling fails in many ways
                raise InputError(f"the environment cannot be sent to workers: {error}. Use executor local.") from error
        return _arrived, (data,)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Within, the user's modules can be imported."""
        with importable(self.modules, self.folder):
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within, copies can be made and played. After, the user's classes, globals and generators are as they were."""
        with self.importable(), keeping_states(GLOBAL_GENERATORS), self.state.kept():
            yield

    def generators(self, env: Any) -> list[Any]:
        """In the same order for every copy."""
        seen = {id(each) for each in self.shared_generators}
        return [
            *self.shared_generators,
            *(each for layer in layers_of(env)[::-1] for each in _generators_in(layer, seen)),
        ]

    def fresh(self, seed: int) -> Any:
        """Returns a copy, and resets the user's classes and globals for it. Call it while `running`.

        To keep an earlier copy's classes and globals, make and play the new one within a further `running`.
        """
        self.state.reset()
        with self.luck.repeated():
            env = self.build() if self.build else copying.loads(self.data, self.shared)
            core = layers_of(env)[-1]
            generator = getattr(core, "np_random", None)
        for name, value in self.settings.items():
            setattr(core, name, value)
        gymnasium = sys.modules.get("gymnasium")
        if gymnasium and inspect.getattr_static(core, "np_random", None) is gymnasium.Env.np_random:
            core.np_random = generator  # so that Gymnasium forgets the seed, which is about to be replaced
        seed_each(self.generators(env), seed)
        return env
