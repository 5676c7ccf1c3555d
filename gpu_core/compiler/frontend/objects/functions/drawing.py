"""Translating a simulator's draws: from the agent's stream, or as requests to the real generators."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, indexing
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.functions import array_making
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import builtin_calls
from gpu_core.compiler.frontend.objects.functions.draws import (
    SEED,
    Draw,
    Draws,
    Family,
    Request,
    Stream,
    Twins,
    family_made_by,
    is_gymnasiums_maker,
)
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.values import (
    Array,
    Field,
    Instance,
    Items,
    Iteration,
    Scalar,
    Unsupported,
    Value,
    as_number,
    bounds_of,
    describe,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import FLOAT64, constant
from gpu_core.compiler.library import primitives, scipy_stats
from gpu_core.compiler.library.generators import NumpyGenerator, PythonRandom

ANY_STATE = 0x1234_5678_9ABC_DEF0  # of a stream
MOST_LISTED = 64  # positions, where only a few of them are drawn

Ask = Callable[..., Value]  # makes a draw in Python. It takes the real generator, and then the draw's arguments
Rebuild = Callable[[Iterator[float]], Value]  # makes an argument in Python, from the numbers that were handed over


class DrawTranslator:
    """Translates the calls that `Draws.takes`."""

    def __init__(self, translator: UnionTranslator, draws: Draws) -> None:
        self.translator = translator
        self.builder = translator.builder
        self.draws = draws

    def call(self, function: Value, arguments: Arguments, keywords: Keywords) -> Value:
        draw = self.draws.as_draw(function)
        if draw is None or draw.name == "seed":
            given = [*arguments, *keywords.values()]
            if len(given) != 1 or given[0] is not SEED:
                raise Unsupported("this seeds a generator with something other than the seed that reset is given.")
            if draw is None:
                return self._make_generator(cast(Callable[[int], Any], function))
            self._seed(draw.stream)
            return None

        stream = draw.stream
        self.draws.note_draw(stream)
        if stream.family is None:
            return self._sample(stream, has_mask=bool(arguments or keywords))
        chooser = self._chooser(draw)
        if chooser:
            try:
                return chooser(stream, *arguments, **keywords)
            except TypeError:
                raise Unsupported(f"{draw.name}() is compiled only in its plain form.") from None
        if draw.name not in stream.family.names:
            known = ", ".join(sorted([*stream.family.names, "choice", "shuffle"]))
            raise Unsupported(f"{draw.name}() cannot be compiled. Make it from those that can: {known}.")
        return self._distribution(draw, arguments, keywords)

    # Seeding

    def _seed(self, stream: Stream) -> None:
        def seed(twins: Twins, _: Iterator[float]) -> None:
            twins.generators[stream].seed(twins.seed)

        self.draws.note_seed(stream)
        self._request(seed, [])

    def _make_generator(self, maker: Callable[[int], Any]) -> Value:
        stream = self.draws.streams.setdefault(self.builder.where, Stream(family_made_by(maker)))
        gives_pair = is_gymnasiums_maker(maker)

        def make(twins: Twins, _: Iterator[float]) -> None:
            made = maker(twins.seed)
            twins.generators[stream] = made[0] if gives_pair else made

        self.draws.note_seed(stream)
        self._request(make, [])
        return (stream, SEED) if gives_pair else stream

    # Kinds of draw

    def _our_method(self, stream: Stream, name: str) -> Value:
        """Return our own version of a generator's method, which draws from the agent's stream."""
        return self.translator.attribute(self._our_generator(stream.family or NumpyGenerator), name)

    def _our_generator(self, family: Family) -> Instance:
        if self.draws.requests is not None:
            # Our draw is then made only for its checks. From a state of 0, one that may try again would never end.
            self.builder.store(self.draws.state, constant(ANY_STATE, self.draws.state.type))
        return Instance(family, {"state": Field(self.draws.state)})

    def _sample(self, stream: Stream, has_mask: bool) -> Value:
        space = stream.like
        if type(space).__name__ != "Discrete" or has_mask:
            raise Unsupported("sample() is compiled for a Discrete space, with no mask. Draw from self.np_random.")
        start = int(space.start)
        count = int(space.n)
        self.builder.note_read("space", space, start, count)
        ours = self.translator.call(self._our_method(stream, "integers"), start, start + count)
        return self._as_drawn(self._drawn(ours, stream, lambda real: real.sample()), np.int64)

    def _distribution(self, draw: Draw, arguments: Arguments, keywords: Keywords) -> Value:
        name = draw.name
        options = {key: self._as_parameter(value) for key, value in keywords.items() if key != "dtype"}
        is_single = python_types.numpy_type(keywords.get("dtype")) is np.float32
        method = self._our_method(draw.stream, "random_single" if name == "random" and is_single else name)
        ours = self.translator.call(method, *map(self._as_parameter, arguments), **options)

        def ask(real: object, *values: Value) -> Value:
            by_keyword = dict(zip(keywords, values[len(arguments) :], strict=True))
            return getattr(real, name)(*values[: len(arguments)], **by_keyword)

        parameters = (*arguments, *keywords.values())
        drawn = self._drawn(ours, draw.stream, ask, *parameters)
        if draw.stream.family is PythonRandom and is_float(drawn) and name != "random":
            return self._as_computed(drawn, ask, parameters)
        default = np.int64 if name == "integers" else None
        return self._as_drawn(drawn, keywords.get("dtype", default))

    def from_scipy(self, stream: Stream, distribution: Any, arguments: Arguments, keywords: Keywords) -> Value:
        """Translate distribution.rvs(), for one of `scipy_stats.DRAWS`. The keywords have no random_state."""
        self.draws.note_draw(stream)
        source = self._our_generator(NumpyGenerator)
        options = {key: self._as_parameter(value) for key, value in keywords.items()}
        draw = scipy_stats.DRAWS[distribution.name]
        ours = self.translator.call(draw, source, *map(self._as_parameter, arguments), **options)

        def ask(real: object, *values: Value) -> Value:
            by_keyword = dict(zip(keywords, values[len(arguments) :], strict=True))
            return distribution.rvs(*values[: len(arguments)], **by_keyword, random_state=real)

        drawn = self._as_drawn(self._drawn(ours, stream, ask, *arguments, *keywords.values()), None)
        if is_float(drawn):  # which, unlike one that NumPy draws, is NumPy's own number
            return python_types.typed(self.builder, as_number(drawn), frozenset({np.float64}))
        return drawn

    def _chooser(self, draw: Draw) -> Callable[..., Value] | None:
        """Return the translation of a method that chooses among values, or orders them. Only positions are drawn."""
        choosers: dict[str, Callable[..., Value]] = {"shuffle": self._shuffle}
        if draw.stream.family is PythonRandom:
            choosers |= {"choice": self._python_choice, "choices": self._python_choices, "sample": self._python_sample}
        else:
            choosers |= {"choice": self._numpy_choice, "permutation": self._permutation}
        return choosers.get(draw.name)

    def _without_replacement(self, stream: Stream, ask: Ask, count: Value, size: Value, chances: Value = None) -> Value:
        """Draw an array of `size` different positions among `count`. `ask` takes those two, and the chances."""
        translator = self.translator
        count = indexing.as_position(self.builder, count)
        size = indexing.as_position(self.builder, size)
        most = int(bounds_of(count)[1])
        room = max(1, int(min(bounds_of(size)[1], most)))
        if chances is not None:
            ours = translator.call(self._our_method(stream, "distinct_weighted"), count, size, room, chances)
        elif most > max(MOST_LISTED, 2 * room):
            ours = translator.call(self._our_method(stream, "distinct"), count, size, room)
        else:
            ours = translator.call(self._our_method(stream, "shuffled"), count, size, max(1, most))
        # Python gives only the positions that are wanted, and the rest are not read.
        roomy = indexing.view(self.builder, cast(Array, ours), slice(room))
        drawn = cast(Array, self._drawn(roomy, stream, ask, count, size, chances))
        return self._as_drawn(indexing.view(self.builder, drawn, slice(size)), None)

    def _order_of(self, stream: Stream, count: Value) -> Value:
        """Draw the order in which shuffle() leaves so many values. It takes the same draws whatever they are."""

        def ask(real: Any, length: int, *_: Value) -> list[int]:
            order = list(range(length))
            real.shuffle(order)
            return order

        return self._without_replacement(stream, ask, count, count)

    # These have the real methods' names for their parameters, which the user may give as keywords.

    def _shuffle(self, stream: Stream, x: Value) -> None:
        translator = self.translator
        order = self._order_of(stream, translator.iteration(x).length)
        if not arrays.is_array(x):
            if isinstance(x, tuple) and not isinstance(x, Items):
                raise Unsupported("a tuple cannot be shuffled. Make it a list.")
            translator.item_reference(x, slice(None)).write(builtin_calls.reordered(translator, x, order))
        elif stream.family is PythonRandom and len(x.shape) > 1:
            raise Unsupported("random.shuffle() spoils an array of rows. Use NumPy's shuffle.")
        else:
            arrays.assign(self.builder, arrays.as_array(self.builder, x), translator.item(x, order))

    def _permutation(self, stream: Stream, x: Value) -> Value:
        translator = self.translator
        if is_number(x):
            return self._order_of(stream, x)
        return translator.item(translator.call(np.asarray, x), self._order_of(stream, translator.iteration(x).length))

    def _python_sample(self, stream: Stream, population: Value, k: Value) -> Value:
        count = self.translator.iteration(population).length
        drawn = self._without_replacement(stream, lambda real, n, size, _: real.sample(range(n), size), count, k)
        if isinstance(population, range | Iteration):
            return Items(self._pick(population, position) for position in self.translator.unpack(drawn))
        return builtin_calls.reordered(self.translator, population, drawn)

    def _numpy_choice(
        self, stream: Stream, a: Value, size: Value = None, replace: Value = True, p: Value = None
    ) -> Value:
        translator = self.translator
        if not isinstance(replace, bool):
            raise Unsupported("choice() is compiled where `replace` is True or False.")
        if isinstance(size, tuple | list):
            total = math.prod(array_making.constant_shape(self.builder, size))
            return translator.call(np.reshape, self._numpy_choice(stream, a, total, replace, p), size)
        count = a if is_number(a) else translator.iteration(a).length
        if replace:
            position = self._with_replacement(stream, count, size, p)
        else:

            def ask(real: Any, n: int, wanted: int, chances: Value) -> Value:
                return real.choice(n, None if size is None else wanted, False, chances)

            position = self._without_replacement(stream, ask, count, 1 if size is None else size, p)
            if size is None:
                position = translator.call(int, translator.item(position, 0))
        if is_number(a):
            return position
        is_text = isinstance(a, tuple | list | np.ndarray) and all(isinstance(part, str) for part in a)
        return translator.item(a if is_text else translator.call(np.asarray, a), position)

    def _with_replacement(self, stream: Stream, count: Value, size: Value, p: Value) -> Value:
        if not isinstance(size, int | np.integer | None):
            raise Unsupported("choice() with replacement is compiled for a constant size. Draw them in a loop.")
        ours = self.translator.call(self._our_method(stream, "position"), count, size, p)
        drawn = self._drawn(ours, stream, lambda real, n, chances: real.choice(n, size, p=chances), count, p)
        return self._as_drawn(drawn, None)

    def _python_choice(self, stream: Stream, seq: Value) -> Value:
        count = self.translator.iteration(seq).length
        ours = self.translator.call(self._our_method(stream, "position"), count)
        return self._pick(seq, self._drawn(ours, stream, lambda real, n: real.choice(range(n)), count))

    def _python_choices(self, stream: Stream, population: Value, weights: Value = None, *, k: int = 1) -> Value:
        count = self.translator.iteration(population).length
        ours = self.translator.call(self._our_method(stream, "positions"), count, weights, k)
        drawn = self._drawn(ours, stream, lambda real, n, given: real.choices(range(n), given, k=k), count, weights)
        return Items(self._pick(population, position) for position in self.translator.unpack(drawn))

    def _pick(self, population: Value, position: Value) -> Value:
        translator = self.translator
        if isinstance(population, tuple | list | str) and not isinstance(population, Iteration):
            return translator.item(population, position)
        items = translator.iteration(population)
        if items.is_mixed:
            return translator.item(tuple(translator.unpack(population)), position)
        return items.item(cast(Scalar, position))

    # Types

    def _as_parameter(self, value: Value) -> Value:
        """Widen a float32 parameter, since a draw is computed in float64."""
        builder = self.builder
        if not (is_number(value) or arrays.is_array(value)) or np.float32 not in python_types.types_of(value):
            return value
        return arrays.elementwise(builder, lambda number: python_types.converted(builder, number, np.float64), [value])

    def _as_drawn(self, drawn: Value, dtype: Value) -> Value:
        """Give a draw its type. One number is Python's own, unless it is an integer for which NumPy is given a type."""
        if not self.builder.follows_python:
            return drawn
        if isinstance(drawn, Array):
            default = float if drawn.buffer.type.kind == "f" else int
            return self.translator.call(np.ndarray.astype, drawn, dtype or default)
        kind: type
        if dtype is bool:
            kind = bool
        elif is_float(drawn):
            kind = float
        elif dtype in (None, int, bool):
            kind = int
        else:
            return self.translator.call(np.ndarray.astype, drawn, dtype)
        rounded = self.translator.call(np.ndarray.astype, drawn, dtype or kind)
        return python_types.typed(self.builder, as_number(rounded), frozenset({kind}))

    def _as_computed(self, drawn: Value, ask: Ask, parameters: Sequence[Value]) -> Value:
        """Give its type to a draw of the module random, which computes with its parameters in the types they have."""
        choices = [python_types.in_order(python_types.types_of(number)) for number in parameters]
        samples = [ask(random.Random(0), *(kind(1) for kind in kinds)) for kinds in product(*choices)]
        types = frozenset().union(*map(python_types.types_of, samples))
        python_types.refuse_rounding_apart(types, parameters)
        return python_types.typed(self.builder, as_number(drawn), types)

    # Handing a draw to Python

    def _drawn(self, ours: Value, stream: Stream, ask: Ask, *arguments: Value) -> Value:
        """Return our draw; or if draws are handed to Python, what `ask` gives, in the shape and type of ours."""
        builder = self.builder
        if isinstance(ours, Scalar) and is_float(ours) and ours.type != builder.module.real:
            ours = arithmetic.convert(builder, ours, builder.module.real)
        if self.draws.requests is None:
            return ours
        numbers: list[Scalar] = []
        rebuilders = [self._rebuilder(argument, numbers) for argument in arguments]

        def request(twins: Twins, given: Iterator[float]) -> Value:
            return ask(twins.generators[stream], *[rebuild(given) for rebuild in rebuilders])

        count = int(np.prod(cast(tuple[int, ...], ours.shape))) if isinstance(ours, Array) else 1
        exchange = self._request(request, numbers, count)
        assert exchange
        if not isinstance(ours, Array):
            answer = arrays.item(builder, exchange, 0)
            return Scalar(arithmetic.operand(builder, answer, arithmetic.common_type(builder, ours)))
        arrays.fill(builder, ours, Array(exchange.buffer, ours.axes))
        return ours

    def _request(self, request: Request, numbers: list[Scalar], results: int = 0) -> Array | None:
        """Have Python run a request on these numbers, if draws are handed to it. Return where it leaves its results."""
        builder = self.builder
        draws = self.draws
        if draws.requests is None:
            return None
        size = max(1, len(numbers), results)
        draws.exchanged = max(draws.exchanged, size)
        exchange = arrays.new_array(builder, (size,), FLOAT64)
        for position, number in enumerate(numbers):
            arrays.write(builder, indexing.view(builder, exchange, position), number)
        draws.requests.append(request)
        self.translator.call(primitives.call_python, len(draws.requests) - 1, exchange)
        return exchange

    def _rebuilder(self, value: Value, numbers: list[Scalar]) -> Rebuild:
        """Add the value's run-time numbers to the list, and return how Python makes the value from them."""
        if is_constant(value):
            return lambda given: value
        if isinstance(value, Scalar):
            numbers.append(value)
            kind: type = float if is_float(value) else int
            if python_types.types_of(value) == {np.float32}:
                kind = np.float32
            return lambda given: kind(next(given))
        if isinstance(value, Array) and not is_constant(value.shape):
            raise Unsupported("a draw cannot take an array whose length varies. Give the others a chance of 0.")
        if not isinstance(value, Array | tuple):
            raise Unsupported(f"a draw takes numbers and arrays, and this is {describe(value)}.")
        parts = [self._rebuilder(part, numbers) for part in self.translator.unpack(value)]
        if isinstance(value, Array):
            buffer = value.buffer
            return lambda given: np.array([rebuild(given) for rebuild in parts], buffer.type)
        return lambda given: [rebuild(given) for rebuild in parts]
