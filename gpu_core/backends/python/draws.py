"""`self.np_random` for a learner that runs in Python. Compiled code makes each draw, from the agent's stream."""

from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends.allocator import in_chunk
from gpu_core.backends.python.memory import AgentMemory, entry_to
from gpu_core.compiler.builder import Module
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, Buffer, Site
from gpu_core.compiler.library.random import Generator
from gpu_core.compiler.llvm import emit_llvm
from gpu_core.compiler.native import addresses
from gpu_core.compiler.translator import translate
from gpu_core.compiler.values import Array, Axis, Instance, Method

MOST_PARAMETERS = 8
EXCHANGE = Array(Buffer("exchange", FLOAT64, "arrays", size=MOST_PARAMETERS), (Axis(MOST_PARAMETERS, 0, 1),))


def _draw_once(method: Any, kinds: tuple[Any, ...], exchange: Any) -> Any:
    """In the compiler's subset. The exchange brings the parameters, and takes back the draw."""
    drawn = method(*[kind(exchange[position]) for position, kind in enumerate(kinds)])
    exchange[0] = drawn
    return drawn


# A draw checks its parameters only when a user's code has called it, so this copy belongs to no module of ours.
_draw_as_user = FunctionType(_draw_once.__code__, {"__name__": "learner"})


class CompiledDraw(NamedTuple):
    llvm: str
    gives_floats: bool
    sites: list[Site]


@cache
def _compile(method: Any, kinds: tuple[Any, ...]) -> CompiledDraw:
    module = Module(in_chunk("fault").buffer)
    generator = Instance(Generator, {"state": in_chunk("random")})
    function = translate(module, _draw_as_user, Method(method, generator), kinds, EXCHANGE, name="draw")
    assert function.result
    return CompiledDraw(emit_llvm([function]) + entry_to("draw"), function.result.type.kind == "f", module.sites)


def _kind_of(number: Any) -> Any:
    is_whole = isinstance(number, int | np.integer | np.bool_) and abs(int(number)) < 2**31
    return INT.type if is_whole else FLOAT32.type


class AgentGenerator(Generator):
    """The distributions are compiled. `bits` and `choice`, which only call them or use integers, run as they are."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        self._stream = memory.numbers(in_chunk("random").buffer)
        self._fault = memory.numbers(in_chunk("fault").buffer)
        self._exchange = np.zeros(MOST_PARAMETERS)
        self._inputs = addresses([self._exchange])
        self._bound: dict[Any, tuple[CompiledDraw, Callable[[int], None]]] = {}
        for name, method in vars(Generator).items():
            if getattr(method, "takes_size", False):
                setattr(self, name, partial(self._draw, method))

    @property
    def state(self) -> Any:
        return self._stream[0]

    @state.setter
    def state(self, state: Any) -> None:
        self._stream[0] = state

    def choice(self, a: Any, *arguments: Any, **keywords: Any) -> Any:
        # To compiled code, every integer is an int.
        is_count = isinstance(a, np.integer | np.ndarray) and a.ndim == 0
        return super().choice(int(a) if is_count else a, *arguments, **keywords)

    def _draw(self, method: FunctionType, *arguments: Any, **keywords: Any) -> Any:
        """Draw with NumPy's `size` and arrays of parameters, element by element as compiled code does."""
        code = method.__code__
        names = code.co_varnames[1 : code.co_argcount]
        given = dict(zip(reversed(names), reversed(method.__defaults__ or ()), strict=False))
        given.update(zip([*names, "size"], arguments, strict=False))
        given.update(keywords)
        size = given.pop("size", None)
        if given.keys() != set(names) or len(arguments) > len(names) + 1:
            raise TypeError(f"{method.__name__}() takes {', '.join([*names, 'size'])}.")
        parameters = [given[name] for name in names if given[name] is not None]
        if size is None and all(np.isscalar(parameter) for parameter in parameters):
            return self._draw_one(method, parameters)
        shape = np.broadcast_shapes(() if size is None else size, *map(np.shape, parameters))
        columns = [np.broadcast_to(parameter, shape) for parameter in parameters]
        drawn = [self._draw_one(method, [column[place] for column in columns]) for place in np.ndindex(shape)]
        return np.reshape(drawn, shape)[()]

    def _draw_one(self, method: FunctionType, parameters: list[Any]) -> Any:
        key = method, tuple(map(_kind_of, parameters))
        if key not in self._bound:
            compiled = _compile(*key)
            self._bound[key] = compiled, self._memory.bind(compiled.llvm, "draw", self._inputs)
        compiled, draw = self._bound[key]
        self._exchange[: len(parameters)] = parameters
        draw(0)
        if site := int(self._fault[0]):
            self._fault[0] = 0
            raise ValueError(compiled.sites[site - 1].problem)
        return np.float32(self._exchange[0]) if compiled.gives_floats else int(self._exchange[0])
