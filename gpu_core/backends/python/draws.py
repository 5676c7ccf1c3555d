"""`self.np_random` for a learner that runs in Python. Compiled code makes each draw, from the agent's stream."""

import operator
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.allocator import in_chunk
from gpu_core.backends.python.frames import callers_in_step, is_users_frame
from gpu_core.backends.python.memory import AgentMemory, entry_to
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.emit.native import addresses
from gpu_core.compiler.frontend.arrays import MOST_CONSTANT, over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Instance, Method
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, Buffer, Site, Space
from gpu_core.compiler.library.random import Generator

MOST_PARAMETERS = 8
# The exchange brings a draw's parameters, and takes back what is drawn.
EXCHANGE = over(Buffer("exchange", FLOAT64, Space.ARRAYS, place=0, size=MOST_PARAMETERS), [MOST_PARAMETERS])


# These two are in the compiler's subset.
def _draw_number(method: Any, exchange: Any, kinds: tuple[Any, ...], options: dict[str, Any]) -> Any:
    drawn = method(*[kind(exchange[position]) for position, kind in enumerate(kinds)], **options)
    exchange[0] = drawn
    return drawn


def _draw_position(choice: Any, exchange: Any, chances: Any) -> Any:
    drawn = choice(len(chances), p=chances)
    exchange[0] = drawn
    return drawn


def _as_users(function: Any) -> FunctionType:
    """A copy that belongs to no module of ours. A draw checks its parameters only where a user's code has called it."""
    return FunctionType(function.__code__, {"__name__": "learner"})


class CompiledDraw(NamedTuple):
    llvm: str
    gives_floats: bool
    sites: list[Site]


def _compile(caller: Any, method: Any, *arguments: Any) -> CompiledDraw:
    module = Module(in_chunk("fault").buffer)
    generator = Instance(Generator, {"state": in_chunk("random")})
    function = translate(module, caller, Method(method, generator), EXCHANGE, *arguments, name="draw")
    assert function.result
    return CompiledDraw(emit_llvm([function]) + entry_to("draw"), function.result.type.kind == "f", module.sites)


@cache
def _compile_number(method: Any, kinds: tuple[Any, ...], options: tuple[tuple[str, Any], ...]) -> CompiledDraw:
    return _compile(_as_users(_draw_number), method, kinds, dict(options))


@cache
def _compile_position(count: int, is_for_user: bool) -> CompiledDraw:
    """A built-in rule's own choice is a coarser draw than a user's."""
    chances = over(Buffer("chances", FLOAT32, Space.ARRAYS, place=1, size=count), [count])
    return _compile(_as_users(_draw_position) if is_for_user else _draw_position, Generator.choice, chances)


def _kind_of(number: Any) -> Any:
    is_whole = isinstance(number, int | np.integer | np.bool_) and abs(int(number)) < 2**31
    return INT.type if is_whole else FLOAT32.type


class AgentGenerator(Generator):
    """Each distribution calls its compiled code. Python can run `bits` and `weighted` as they are."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        self._stream = memory.numbers(in_chunk("random").buffer)
        self._fault = memory.numbers(in_chunk("fault").buffer)
        self._exchange = np.zeros(MOST_PARAMETERS)
        self._chances = np.zeros(MOST_CONSTANT, np.float32)
        self._inputs = addresses([self._exchange, self._chances])
        self._bound: dict[int, Callable[[int], None]] = {}  # by the id of a compiled draw, which is never freed
        for name, method in vars(Generator).items():
            if getattr(method, "takes_size", False):
                setattr(self, name, partial(self._draw, method))

    @property
    def state(self) -> Any:
        return self._stream[0]

    @state.setter
    def state(self, state: Any) -> None:
        self._stream[0] = state

    def choice(self, a: Any, size: Any = None, p: Any = None) -> Any:
        if size is not None:
            return np.array([self.choice(a, p=p) for _ in range(size)])
        is_count = not isinstance(a, tuple | list | range) and np.ndim(a) == 0
        count = operator.index(a) if is_count else len(a)
        if p is None:
            position = self.integers(count)
        elif len(p) != count:
            raise ValueError(f"choice() was given {len(p)} chances for {count} values")
        else:
            self._chances[:count] = p
            position = self._run(_compile_position(count, any(map(is_users_frame, callers_in_step()))))
        return position if is_count else a[position]

    def _draw(self, method: FunctionType, *arguments: Any, **keywords: Any) -> Any:
        """Draw with NumPy's `size` and arrays of parameters, element by element as compiled code does."""
        code = method.__code__
        names = code.co_varnames[1 : code.co_argcount]
        given = dict(zip(reversed(names), reversed(method.__defaults__ or ()), strict=False))
        given.update(zip([*names, "size"], arguments, strict=False))
        given.update(keywords)
        size = given.pop("size", None)
        options = tuple((name, given.pop(name)) for name in method.__kwdefaults__ or () if name in given)
        if given.keys() != set(names) or len(arguments) > len(names) + 1:
            raise TypeError(f"{method.__name__}() takes {', '.join([*names, 'size'])}.")
        parameters = [given[name] for name in names if given[name] is not None]
        if size is None and all(np.isscalar(parameter) for parameter in parameters):
            return self._draw_one(method, parameters, options)
        shape = np.broadcast_shapes(() if size is None else size, *map(np.shape, parameters))
        columns = [np.broadcast_to(parameter, shape) for parameter in parameters]
        drawn = [self._draw_one(method, [column[place] for column in columns], options) for place in np.ndindex(shape)]
        return np.reshape(drawn, shape)[()]

    def _draw_one(self, method: FunctionType, parameters: list[Any], options: tuple[tuple[str, Any], ...]) -> Any:
        self._exchange[: len(parameters)] = parameters
        return self._run(_compile_number(method, tuple(map(_kind_of, parameters)), options))

    def _run(self, compiled: CompiledDraw) -> Any:
        if id(compiled) not in self._bound:
            self._bound[id(compiled)] = self._memory.bind(compiled.llvm, "draw", self._inputs)
        self._bound[id(compiled)](0)
        if site := int(self._fault[0]):
            self._fault[0] = 0
            raise ValueError(compiled.sites[site - 1].problem)
        return np.float32(self._exchange[0]) if compiled.gives_floats else int(self._exchange[0])
