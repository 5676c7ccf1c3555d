"""A simulator's random draws.

In training they all come from the agent's stream. While the compiled code is held to the real class, each is handed to
the real generator instead, so that both meet the same luck if and only if they ask for the same things.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.values import (
    Array,
    Field,
    Instance,
    Items,
    Iteration,
    Scalar,
    Unsupported,
    describe,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import FLOAT64, Buffer
from gpu_core.compiler.library import primitives
from gpu_core.compiler.library.generators import InFullPrecision, NumpyGenerator, NumpyRandomState, PythonRandom

FAMILIES: dict[type, type[InFullPrecision]] = {
    np.random.Generator: NumpyGenerator,
    np.random.RandomState: NumpyRandomState,
    random.Random: PythonRandom,
}
MAKERS: dict[Any, type[InFullPrecision]] = {
    np.random.default_rng: NumpyGenerator,
    np.random.RandomState: NumpyRandomState,
    random.Random: PythonRandom,
}


class Seed:
    """What `reset` is given as its seed. The agent's stream goes on, so it is only ever passed to a generator."""


SEED = Seed()


@dataclass(eq=False)
class Stream:
    """One of the simulator's generators."""

    family: type[InFullPrecision] | None  # None for a space, which has `sample`
    like: Any = None  # the real one, where it was made before training


@dataclass(frozen=True)
class Draw:
    stream: Stream
    name: str


@dataclass
class Twins:
    """The real generators, while the compiled code is checked."""

    generators: dict[Stream, Any]
    seed: int = 0


Request = Callable[[Twins, Iterator[float]], Any]  # takes the numbers among a draw's arguments


@dataclass
class Draws:
    state: Buffer  # of the agent's stream
    streams: dict[Any, Stream] = field(default_factory=dict)  # by the real one's id, or by the line that makes it
    requests: list[Request] | None = None  # a list, to hand the draws to Python
    exchanged: int = 1  # the most numbers that a request takes or gives

    seeded: dict[Stream, Any] = field(default_factory=dict)  # those that reset seeds, and their families
    drawn: set[Stream] = field(default_factory=set)
    drawn_in_reset: set[Stream] | None = None  # in the reset under way; None in a step

    def know(self, generators: Sequence[Any]) -> list[Stream]:
        self.streams = {id(each): Stream(FAMILIES.get(type(each)), each) for each in generators}
        return list(self.streams.values())

    def method(self, owner: Any, name: str) -> Draw | None:
        stream = owner if isinstance(owner, Stream) else self.streams.get(id(owner))
        return Draw(stream, name) if stream and (stream.family or name in ("sample", "seed")) else None

    def _as_draw(self, function: Any) -> Draw | None:
        if function is np.random.seed:
            return self.method(np.random.random.__self__, "seed")  # type: ignore[attr-defined]
        return (
            function
            if isinstance(function, Draw)
            else self.method(getattr(function, "__self__", None), getattr(function, "__name__", ""))
        )

    def takes(self, function: Any) -> bool:
        return bool(self._as_draw(function)) or _family_made_by(function) is not None

    def call(
        self, translator: UnionTranslator, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        draw = self._as_draw(function)
        if draw is None or draw.name == "seed":
            return self._seed(translator, function, draw, [*arguments, *keywords.values()])
        stream, name = draw.stream, draw.name
        self._note_draw(stream)
        source = Instance(stream.family or NumpyGenerator, {"state": Field(self.state)})
        if stream.family is None:
            if type(stream.like).__name__ != "Discrete" or arguments or keywords:
                raise Unsupported("sample() is compiled for a Discrete space, with no mask. Draw from self.np_random.")
            start = int(stream.like.start)
            translator.builder.note_read("space", stream.like, start, int(stream.like.n))
            ours = translator.call(translator.attribute(source, "integers"), start, start + int(stream.like.n))
            return _as_drawn(translator, self._drawn(translator, ours, stream, lambda real: real.sample()), np.int64)
        if chooser := CHOOSERS.get((stream.family is PythonRandom, name)):
            try:
                return chooser(self, translator, source, stream, *arguments, **keywords)
            except TypeError:
                raise Unsupported(f"{name}() is compiled only in its plain form.") from None
        if name not in stream.family.names:
            raise Unsupported(f"{name}() cannot be compiled. These can: {', '.join(stream.family.names)}, choice.")
        widened = partial(_as_parameter, translator)
        options = {key: widened(value) for key, value in keywords.items() if key != "dtype"}
        is_single = python_types.numpy_type(keywords.get("dtype")) is np.float32
        method = translator.attribute(source, "random_single" if name == "random" and is_single else name)
        ours = translator.call(method, *map(widened, arguments), **options)

        def ask(real: Any, *values: Any) -> Any:
            return getattr(real, name)(
                *values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True))
            )

        drawn = self._drawn(translator, ours, stream, ask, *arguments, *keywords.values())
        if stream.family is PythonRandom and is_float(drawn) and name != "random":
            return _as_computed(translator, drawn, ask, (*arguments, *keywords.values()))
        default = np.int64 if name == "integers" else None
        return _as_drawn(translator, drawn, keywords.get("dtype", default))

    def _note_draw(self, stream: Stream) -> None:
        self.drawn.add(stream)
        if self.drawn_in_reset is not None:
            self.drawn_in_reset.add(stream)
        families = [family for each, family in self.seeded.items() if each in self.drawn]
        if len(set(families)) < len(families):
            raise Unsupported("two generators with one seed repeat each other's draws. Draw from one of them.")

    def _note_seed(self, stream: Stream) -> None:
        """The agent's stream stands for a seeded one only if it is seeded once an episode, before any draw."""
        if self.drawn_in_reset is None or stream in self.drawn_in_reset:
            raise Unsupported("this seeds a generator again, so that its draws repeat. Seed it once, in reset.")
        self.seeded[stream] = stream.family or NumpyGenerator

    def _seed(self, translator: UnionTranslator, function: Any, draw: Draw | None, given: list[Any]) -> Any:
        if len(given) != 1 or given[0] is not SEED:
            raise Unsupported("this seeds a generator with something other than the seed that reset is given.")
        if draw:
            self._note_seed(draw.stream)
            self._request(translator, lambda twins, _: twins.generators[draw.stream].seed(twins.seed) and None, [])
            return None
        stream = self.streams.setdefault(translator.builder.where, Stream(_family_made_by(function)))
        is_pair = function not in MAKERS
        self._note_seed(stream)

        def make(twins: Twins, _: Any) -> None:
            twins.generators[stream] = function(twins.seed)[0] if is_pair else function(twins.seed)

        self._request(translator, make, [])
        return (stream, SEED) if is_pair else stream

    def _request(
        self, translator: UnionTranslator, request: Request, numbers: list[Any], results: int = 0
    ) -> Array | None:
        if self.requests is None:
            return None
        size = max(1, len(numbers), results)
        exchange, self.exchanged = arrays.new_array(translator.builder, (size,), FLOAT64), max(self.exchanged, size)
        for at, number in enumerate(numbers):
            arrays.write(translator.builder, arrays.view(translator.builder, exchange, at), number)
        self.requests.append(request)
        translator.call(primitives.call_python, len(self.requests) - 1, exchange)
        return exchange

    def _drawn(
        self, translator: UnionTranslator, ours: Any, stream: Stream, ask: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Our draw; or in its shape and type, what ask(the real generator, *arguments) gives."""
        builder = translator.builder
        if isinstance(ours, Scalar) and ours.type.kind == "f" and ours.type != builder.module.real:
            ours = arithmetic.convert(builder, ours, builder.module.real)
        if self.requests is None:
            return ours
        numbers: list[Any] = []
        rebuilt = [_rebuilder(translator, each, numbers) for each in arguments]
        count = int(np.prod(ours.shape)) if isinstance(ours, Array) else 1
        exchange = self._request(
            translator,
            lambda twins, given: ask(twins.generators[stream], *[each(given) for each in rebuilt]),
            numbers,
            count,
        )
        assert exchange
        if not isinstance(ours, Array):
            return Scalar(
                arithmetic.operand(builder, arrays.item(builder, exchange, 0), arithmetic.common_type(builder, ours))
            )
        arrays.fill(builder, ours, Array(exchange.buffer, ours.axes))
        return ours

    def numpy_choice(
        self,
        translator: UnionTranslator,
        source: Instance,
        stream: Stream,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
    ) -> Any:
        if replace is not True or not isinstance(size, int | None):
            raise Unsupported("choice() is compiled with replacement, and a size that is one number.")
        count = a if is_number(a) else translator.iteration(a).length
        ours = translator.call(translator.attribute(source, "position"), count, size, p)
        position = self._drawn(
            translator, ours, stream, lambda real, n, chances: real.choice(n, size, p=chances), count, p
        )
        position = _as_drawn(translator, position, None)
        if is_number(a):
            return position
        is_text = isinstance(a, tuple | list | np.ndarray) and all(isinstance(each, str) for each in a)
        return translator.item(a if is_text else translator.call(np.asarray, a), position)

    def python_choice(self, translator: UnionTranslator, source: Instance, stream: Stream, seq: Any) -> Any:
        count = translator.iteration(seq).length
        ours = translator.call(translator.attribute(source, "position"), count)
        return _pick(
            translator, seq, self._drawn(translator, ours, stream, lambda real, n: real.choice(range(n)), count)
        )

    def python_choices(
        self,
        translator: UnionTranslator,
        source: Instance,
        stream: Stream,
        population: Any,
        weights: Any = None,
        *,
        k: int = 1,
    ) -> Any:
        count = translator.iteration(population).length
        ours = translator.call(translator.attribute(source, "positions"), count, weights, k)
        positions = self._drawn(
            translator, ours, stream, lambda real, n, each: real.choices(range(n), each, k=k), count, weights
        )
        return Items(_pick(translator, population, each) for each in translator.unpack(positions))


CHOOSERS: dict[tuple[bool, str], Callable[..., Any]] = {
    (False, "choice"): Draws.numpy_choice,
    (True, "choice"): Draws.python_choice,
    (True, "choices"): Draws.python_choices,
}


def _as_parameter(translator: UnionTranslator, value: Any) -> Any:
    """A draw is computed in float64, even from a float32 parameter."""
    builder = translator.builder
    if not (is_number(value) or arrays.is_array(value)) or np.float32 not in python_types.types_of(value):
        return value
    return arrays.elementwise(builder, lambda number: python_types.converted(builder, number, np.float64), [value])


def _as_drawn(translator: UnionTranslator, drawn: Any, dtype: Any) -> Any:
    """Give a draw its type. One number is Python's own, unless it is an integer for which NumPy is given a type."""
    builder = translator.builder
    if not builder.follows_python:
        return drawn
    if isinstance(drawn, Array):
        default = float if drawn.buffer.type.kind == "f" else int
        return translator.call(np.ndarray.astype, drawn, dtype or default)
    if dtype in (None, int, bool) or is_float(drawn):
        kind = bool if dtype is bool else float if is_float(drawn) else int
        rounded = translator.call(np.ndarray.astype, drawn, dtype or kind)
        return python_types.typed(builder, rounded, frozenset({kind}))
    return translator.call(np.ndarray.astype, drawn, dtype)


def _as_computed(translator: UnionTranslator, drawn: Any, ask: Callable[..., Any], parameters: Sequence[Any]) -> Any:
    """The module random computes with its parameters as they are, so one of NumPy's may make the draw NumPy's too."""
    choices = [python_types.in_order(python_types.types_of(number)) for number in parameters]
    samples = [ask(random.Random(0), *(kind(1) for kind in kinds)) for kinds in product(*choices)]
    types = frozenset().union(*map(python_types.types_of, samples))
    python_types.refuse_rounding_apart(types, parameters)
    return python_types.typed(translator.builder, drawn, types)


def _pick(translator: UnionTranslator, population: Any, position: Any) -> Any:
    if isinstance(population, tuple | list | str) and not isinstance(population, Iteration):
        return translator.item(population, position)
    items = translator.iteration(population)
    return translator.item(tuple(translator.unpack(population)), position) if items.is_mixed else items.item(position)


def _family_made_by(function: Any) -> type[InFullPrecision] | None:
    if (getattr(function, "__module__", ""), getattr(function, "__name__", "")) == (
        "gymnasium.utils.seeding",
        "np_random",
    ):
        return NumpyGenerator
    return next((family for maker, family in MAKERS.items() if maker is function), None)


def _rebuilder(translator: UnionTranslator, value: Any, numbers: list[Any]) -> Callable[[Iterator[float]], Any]:
    """Adds the value's run-time numbers to the list. Returns how Python makes the value from them."""
    if is_constant(value):
        return lambda given: value
    if isinstance(value, Scalar):
        numbers.append(value)
        kind: type = float if value.type.kind == "f" else int
        if python_types.types_of(value) == {np.float32}:
            kind = np.float32
        return lambda given: kind(next(given))
    if not isinstance(value, Array | tuple):
        raise Unsupported(f"a draw takes numbers and arrays, and this is {describe(value)}.")
    parts = [_rebuilder(translator, each, numbers) for each in translator.unpack(value)]
    if isinstance(value, Array):
        return lambda given: np.array([part(given) for part in parts], value.buffer.type)
    return lambda given: [part(given) for part in parts]
