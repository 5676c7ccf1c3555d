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

from gpu_core.compiler.frontend.source import names_in
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.fresh_imports import importable, user_modules
from gpu_core.environments.seeding import GLOBAL_GENERATORS, is_generator, keeping_states, seed_each
from gpu_core.environments.simulators.copies import copying
from gpu_core.environments.simulators.copies.ownership import is_users_module, own_package
from gpu_core.environments.simulators.copies.reach import Reach, imports_of
from gpu_core.environments.simulators.copies.shared_state import SharedState
from gpu_core.environments.simulators.identity.construction import Luck
from gpu_core.environments.simulators.lasting.in_source import Uses
from gpu_core.errors import InputError

# The search for generators among attributes goes so deep, and into collections up to so long.
DEEPEST = 4
WIDEST = 256
CALLED_METHODS = ("reset", "step", "seed", "action_masks", "observation", "action", "reward")  # by us, or by a wrapper


def _generators_in(value: object, seen: set[int], depth: int = DEEPEST) -> Iterator[Any]:
    """Yield the generators and spaces that a value holds, and whose ids are not yet in `seen`."""
    if id(value) in seen or isinstance(value, type | ModuleType | FunctionType):
        return
    seen.add(id(value))
    if is_generator(value):
        yield value
        return
    if depth == 0:
        return
    parts: list[object] = []
    if isinstance(value, dict | list | tuple) and len(value) <= WIDEST:
        parts += value.values() if isinstance(value, dict) else value
    parts += getattr(value, "__dict__", {}).values()
    for part in parts:
        yield from _generators_in(part, seen, depth - 1)


def called_in_play(functions: Sequence[FunctionType]) -> list[FunctionType]:
    """Return those of the functions that a reset or a step may call, to judge by their names."""
    names = set(CALLED_METHODS)
    called: list[FunctionType] = []
    while True:
        new = [function for function in functions if function.__name__ in names and function not in called]
        if not new:
            return called
        called += new
        for function in new:
            used = names_in(function.__code__)
            names |= used.globals | used.attributes


def _import_if_users(name: str) -> None:
    with suppress(Exception):  # if a step does import it, that will show the error
        found = importlib.util.find_spec(name.partition(".")[0])
        if found is None or not found.origin or name in sys.stdlib_module_names:
            return
        if is_users_module(name, found.origin, package=""):
            importlib.import_module(name)


def _reach_of(layers: list[Any], package: str) -> Reach:
    """Search from an environment. The user's modules that a step would import are imported, so that they count."""
    while True:
        reach = Reach(package, layers)
        module_count = len(sys.modules)
        for function in called_in_play(reach.functions):
            for name in imports_of(function):
                _import_if_users(name)
        if len(sys.modules) <= module_count:
            return reach


def _ez_pickle_settings(unwrapped: object) -> dict[str, object]:
    """Return an EzPickle's plain attributes. It is copied by building it again, which loses what was set since."""
    if not hasattr(unwrapped, "_ezpickle_args"):
        return {}
    return {name: value for name, value in vars(unwrapped).items() if isinstance(value, int | float | str)}


def sharing(outside: Iterable[int]) -> copying.SharingTest:
    """Return the test of what all copies share: code, the global generators, and the objects with these ids."""
    known = {*outside, *map(id, GLOBAL_GENERATORS)}

    def is_shared(value: object) -> bool:
        if isinstance(value, FunctionType) and not value.__closure__:
            return True
        # A bare object is a marker, which code knows by its identity.
        return id(value) in known or type(value) is object or isinstance(value, type | ModuleType)

    return is_shared


def _arrived(data: bytes) -> "Prototype":
    """Return the prototype that was sent to this worker. What holds its classes and globals is made here anew."""
    prototype = object.__new__(Prototype)
    attributes, large_data_changes = copying.loads_sent(data)
    vars(prototype).update(attributes)
    with prototype.importable():
        reach = Reach(prototype.package, code=prototype.code)
        prototype.state = SharedState(reach.holders, large_data_changes)
        prototype.uses = Uses(reach.functions)
    return prototype


class Prototype:
    """What makes copies of one environment: from its pickle where it has one, and else by building it again.

    Attributes:
        folder: Where the user's modules are imported from.
        luck: What a constructor's draws come from.
        package: That of the environment's class.
        modules: The user's own, by name.
        code: The classes and functions that the environment leads to.
        uses: What the user's functions do with each attribute and global.
        state: What lies outside the instance, and is reset for each copy.
        shared_generators: The generators and spaces outside the instance.
        settings: Attributes that are set on each copy, since its pickle would lose them.
        data, shared: The pickle, and the objects that it refers to and does not copy.
        build: What makes each copy, where there is no pickle. Otherwise None.
    """

    def __init__(
        self,
        env: Any,
        build: Callable[[], Any] | None,
        modules: Mapping[str, ModuleType],
        folder: Path,
        luck: Luck | None = None,
    ) -> None:
        layers = layers_of(env)
        unwrapped = layers[-1]
        self.folder = folder.resolve()
        self.luck = luck or Luck.of_seed(0)
        self.package = own_package(type(unwrapped))
        with self.luck.repeated():
            getattr(unwrapped, "np_random", None)  # Gymnasium makes its generator when it is first asked for
            reach = _reach_of(layers, self.package)
        self.modules = {**modules, **user_modules([*reach.functions, *reach.modules])}
        self.code = reach.code
        self.uses = Uses(reach.functions)
        self.shared_generators = [*GLOBAL_GENERATORS, *reach.generators]
        self.settings = _ez_pickle_settings(unwrapped)
        self.state = SharedState(reach.holders)

        self.build: Callable[[], Any] | None = None
        try:
            with self.state.kept(), self.luck.repeated():
                # An attribute that is also a global stays that very object. `state` gives each copy its own content.
                self.data, self.shared = copying.dumps_to_copy(env, sharing(reach.restorable()))
                copying.loads(self.data, self.shared)  # which may fail where pickling did not
        except Exception as error:  # pickling fails in many ways
            if build is None:
                raise InputError(
                    f"it cannot be copied for each agent: {error}. Give its class, or a function that makes it."
                ) from error
            self.data = b""
            self.shared = []
            self.build = build

    def __reduce__(self) -> tuple[Callable[[bytes], "Prototype"], tuple[bytes]]:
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
        """Let the user's modules be imported within the block."""
        with importable(self.modules, self.folder):
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Let copies be made and played within the block, and then put back the classes, globals and generators."""
        with self.importable(), keeping_states(GLOBAL_GENERATORS), self.state.kept():
            yield

    def generators(self, env: Any) -> list[Any]:
        """Return all the generators and spaces that a copy may draw from, in the same order for every copy."""
        generators = list(self.shared_generators)
        seen = {id(generator) for generator in generators}
        for layer in reversed(layers_of(env)):
            generators += _generators_in(layer, seen)
        return generators

    def fresh(self, seed: int) -> Any:
        """Return a copy, and reset the user's classes and globals for it. Call it while `running`.

        To keep an earlier copy's classes and globals, make and play the new one within a further `running`.
        """
        self.state.reset()
        with self.luck.repeated():
            env = self.build() if self.build else copying.loads(self.data, self.shared)
            unwrapped = layers_of(env)[-1]
            generator = getattr(unwrapped, "np_random", None)
        for name, value in self.settings.items():
            setattr(unwrapped, name, value)
        gymnasium = sys.modules.get("gymnasium")
        if gymnasium and inspect.getattr_static(unwrapped, "np_random", None) is gymnasium.Env.np_random:
            unwrapped.np_random = generator  # so that Gymnasium forgets the seed, which is about to be replaced
        seed_each(self.generators(env), seed)
        return env
