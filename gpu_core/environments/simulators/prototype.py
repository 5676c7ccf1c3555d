"""The user's environment as it was built. Each agent, and each scoring, gets a fresh and seeded copy."""

import copy
import inspect
import io
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from gpu_core.compiler.source import is_installed
from gpu_core.environments.adapter import layers_of
from gpu_core.errors import InputError

GLOBAL_GENERATORS = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
DEEPEST, WIDEST = 4, 256  # of the search for generators among attributes


def _is_generator(value: Any) -> bool:
    """Spaces count too, since they have `sample`."""
    return type(value) in GENERATORS or any(kind.__name__ == "Space" for kind in type(value).__mro__)


def _state_of(generator: Any) -> Any:
    if type(generator) not in GENERATORS:
        return copy.deepcopy(vars(generator))
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _set_state(generator: Any, state: Any) -> None:
    if type(generator) not in GENERATORS:
        vars(generator).update(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _seed(generators: list[Any], *key: int) -> None:
    for generator, seed in zip(
        generators, np.random.SeedSequence(key).generate_state(len(generators)).tolist(), strict=True
    ):
        if isinstance(generator, np.random.Generator):
            _set_state(generator, type(generator.bit_generator)(seed).state)
        else:
            generator.seed(seed)


@contextmanager
def keeping_states(generators: list[Any]) -> Iterator[None]:
    states = [_state_of(each) for each in generators]
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            _set_state(generator, state)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """`random` and `np.random`, which are then put back."""
    with keeping_states(GLOBAL_GENERATORS):
        _seed(GLOBAL_GENERATORS, seed)
        yield


def global_states() -> bytes:
    return pickle.dumps([_state_of(each) for each in GLOBAL_GENERATORS])


def _generators_in(value: Any, seen: set[int], depth: int = DEEPEST) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type | ModuleType | FunctionType):
        return
    seen.add(id(value))
    if _is_generator(value):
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


class _Pickler(cloudpickle.Pickler):
    """Unlike a deep copy, this copies a lambda along with the `self` that it holds."""

    def __init__(self, file: io.BytesIO, shared: list[Any], shares: Callable[[Any], bool]) -> None:
        super().__init__(file)
        self.shared, self.shares = shared, shares

    def persistent_id(self, value: Any) -> int | None:
        if not self.shares(value):
            return None
        if not any(value is each for each in self.shared):
            self.shared.append(value)
        return next(at for at, each in enumerate(self.shared) if each is value)


def _dumps(value: Any, shared: list[Any], shares: Callable[[Any], bool]) -> bytes:
    _Pickler(file := io.BytesIO(), shared, shares).dump(value)
    return file.getvalue()


def _loads(data: bytes, shared: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, at: int) -> Any:
            return shared[at]

    return Unpickler(io.BytesIO(data)).load()


def _arrived(data: bytes) -> "Prototype":
    prototype = object.__new__(Prototype)
    vars(prototype).update(_loads(data, GLOBAL_GENERATORS))
    return prototype


class Prototype:
    def __init__(
        self, env: Any, build: Callable[[], Any] | None, modules: Mapping[str, ModuleType], folder: Path
    ) -> None:
        """`build` makes another, for an environment that cannot be copied. `modules` are the user's own."""
        self.modules, self.folder, self.build = dict(modules), folder.resolve(), None
        kinds = own_classes(env)
        methods = [each for kind in kinds for each in vars(kind).values() if isinstance(each, FunctionType)]
        scopes = [*map(vars, kinds), *(each.__globals__ for each in methods), *map(vars, self.modules.values())]
        found = (each for scope in scopes for each in scope.values() if _is_generator(each))
        self.shared_generators = list({id(each): each for each in (*GLOBAL_GENERATORS, *found)}.values())
        layers = layers_of(env)
        # Gymnasium makes its generator when it is first asked for.
        getattr(layers[-1], "np_random", None)
        # An EzPickle is copied by building it again, which would lose what was set on it afterwards.
        is_rebuilt = hasattr(layers[-1], "_ezpickle_args")
        self.settings = (
            {name: each for name, each in vars(layers[-1]).items() if isinstance(each, int | float | str)}
            if is_rebuilt
            else {}
        )
        self.shared: list[Any] = []
        try:
            self.data = _dumps(env, self.shared, self._is_shared)
            _loads(self.data, self.shared)
        except Exception as error:  # pickling fails in many ways
            if build is None:
                raise InputError(
                    f"it cannot be copied for each agent: {error}. Give its class, or a function that makes it."
                ) from error
            self.data, self.shared, self.build = b"", [], build

    def _is_shared(self, value: Any) -> bool:
        """Code is not copied, and nor is what the code knows by its identity."""
        if isinstance(value, FunctionType):
            return not value.__closure__
        is_known = type(value) is object or (
            type(value) in GENERATORS and any(value is each for each in self.shared_generators)
        )
        return is_known or isinstance(value, type | ModuleType)

    def __reduce__(self) -> Any:
        """For a worker, which may not have the user's files: their modules travel whole."""
        with self.running():
            names = {name for name in self.modules if name not in cloudpickle.list_registry_pickle_by_value()}
            own = [module for name, module in self.modules.items() if name in names]
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            try:
                data = _dumps(
                    vars(self), list(GLOBAL_GENERATORS), lambda value: any(value is each for each in GLOBAL_GENERATORS)
                )
            except Exception as error:  # pickling fails in many ways
                raise InputError(f"the environment cannot be sent to workers: {error}. Use executor local.") from error
            finally:
                for module in own:
                    cloudpickle.unregister_pickle_by_value(module)
        return _arrived, (data,)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within, the user's modules can be imported. After, the generators outside the copy are as they were."""
        hidden, folder = {name: sys.modules.get(name) for name in self.modules}, str(self.folder)
        sys.modules.update(self.modules)
        sys.path.insert(0, folder)
        try:
            with keeping_states(self.shared_generators):
                yield
        finally:
            with suppress(ValueError):
                sys.path.remove(folder)
            for name, module in hidden.items():
                sys.modules.pop(name, None)
                sys.modules.update({name: module} if module else {})

    def generators(self, env: Any) -> list[Any]:
        """In the same order for every copy."""
        seen = {id(each) for each in self.shared_generators}
        return [
            *self.shared_generators,
            *(each for layer in layers_of(env)[::-1] for each in _generators_in(layer, seen)),
        ]

    def fresh(self, seed: int) -> Any:
        """Call it while `running`."""
        _seed(GLOBAL_GENERATORS, 0)
        env = self.build() if self.build else _loads(self.data, self.shared)
        core = layers_of(env)[-1]
        getattr(core, "np_random", None)
        for name, value in self.settings.items():
            setattr(core, name, value)
        _seed(self.generators(env), seed)
        return env
