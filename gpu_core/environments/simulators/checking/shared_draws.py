"""Giving compiled code the draws that the real class is about to get."""

import ctypes
from typing import Any

import numpy as np

from gpu_core.compiler.emit.native import Callback
from gpu_core.compiler.frontend.objects.functions.draws import Draws, Stream, Twins

# Any odd numbers of 128 bits would do. These are the fractions of the golden ratio and of the square root of two.
MULTIPLIER = 0x9E3779B97F4A7C15F39CC0605CEDC835
INCREMENT = 0x6A09E667F3BCC908B2FB1366EA957D3F


class SharedDraws:
    """Compiled code draws from the real class's own generators, which are seeded alike before each side's step.

    So the two meet the same luck if they ask for the same things, and a step can be run again with the same draws.
    To seed a Mersenne Twister is far quicker than to save its state and put it back.

    Attributes:
        requests: The draws that the compiled code may ask for, by their number.
        drawn_streams: The streams that it draws from.
        generators: The real generator of each stream.
        luck: What the step or the reset under way seeds them from. A reset is given it as its seed too.
        error: What a draw of the last compiled run raised, if one did.
        has_drawn: Whether that run asked for anything.
    """

    def __init__(self, draws: Draws) -> None:
        self.requests = list(draws.requests or ())
        self._exchange_type = ctypes.c_double * draws.exchanged
        self.drawn_streams = [stream for stream in draws.streams.values() if stream in draws.drawn]
        self.callback = Callback(self._draw)
        self.generators: dict[Stream, Any] = {}
        self.luck = 0
        self.error: BaseException | None = None
        self.has_drawn = False
        self._twins = Twins({})

    def begin_compiled_run(self) -> None:
        self.error = None
        self.has_drawn = False

    def seed_generators(self) -> None:
        for number, stream in enumerate(self.drawn_streams, 1):
            if stream in self.generators:
                _seed(self.generators[stream], self.luck + number)

    def _draw(self, request: int, address: int) -> None:
        """Answer the compiled code, which has left the draw's arguments at this address and will read it there."""
        try:
            if not self.has_drawn:
                self.has_drawn = True
                self.seed_generators()
                self._twins = Twins(dict(self.generators), self.luck)  # which a reset may make new generators in
            numbers = self._exchange_type.from_address(address)
            drawn = self.requests[request](self._twins, iter(numbers))
            if isinstance(drawn, int | float):
                numbers[0] = drawn
            elif drawn is not None:
                values = np.ravel(drawn).tolist()
                numbers[: len(values)] = values
        except BaseException as error:  # it cannot pass through compiled code
            self.error = error


def _seed(generator: Any, seed: int) -> None:
    """Seed a generator or a space, as quickly as can be."""
    generator = getattr(generator, "np_random", generator)  # a space has one of its own
    if not isinstance(generator, np.random.Generator):
        generator.seed(seed)
        return
    bits = generator.bit_generator
    if type(bits) is np.random.PCG64:  # the usual kind. To make another would take as long as most steps
        words: Any = {"state": seed * MULTIPLIER % 2**128, "inc": INCREMENT}
        bits.state = {"bit_generator": "PCG64", "state": words, "has_uint32": 0, "uinteger": 0}
    else:
        bits.state = type(bits)(seed).state
