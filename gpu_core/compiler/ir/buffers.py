"""The memory that instructions load from and store to."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import numpy as np

from gpu_core.compiler.ir import large_constants

WORD_BYTES = 4


class Space(StrEnum):
    """Where a buffer lies. That also says what its `place` counts."""

    # These two are in the memory that the caller keeps for one thread, or for one team of threads.
    ROWS = auto()  # a table whose rows all have the memory's own width. `place` counts rows
    WORDS = auto()  # any other table. `place` counts words

    # Each of these is one number, as a field of the record of that name. `place` counts bytes.
    REGISTERS = auto()
    CHUNK = auto()

    # These are arrays that every thread shares. `place` counts arrays.
    INPUTS = auto()  # one that is only read
    ARRAYS = auto()  # one that may be written too

    # These have no `place`.
    LOCAL = auto()  # an array that lasts for one call
    CONSTANT = auto()  # an array whose `data` is known
    OUTER = auto()  # what a function shares with the one that it will be spliced into
    FUNCTION = auto()  # no memory: the buffer only names the function that is called


@dataclass(eq=False)
class Buffer:
    """A piece of memory. An element is at (row, column), and lies row × `width` + column from the start."""

    name: str
    type: np.dtype
    space: Space
    place: int = 0
    width: int = 0
    size: int = 1
    data: Any = None  # of a constant, its array; of an input, the CUDA expression that points to it
    born: int = 0  # of an array within one call: when it was made, in the builder's count of names
    python_types: frozenset[Any] = frozenset()  # that its elements may have in a simulator: see `python_types`
    symbol: str = ""  # of a constant that is too large to print: its name among the `large_constants`

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.symbol:
            self.data = large_constants.keep(self.symbol, self.data)

    @property
    def first_word(self) -> int:
        """The word of the thread's memory at which the buffer begins."""
        if self.space == Space.ROWS:
            return self.place * self.width
        return self.place

    @property
    def element_words(self) -> int:
        """The number of words that each element takes."""
        return self.type.itemsize // WORD_BYTES
