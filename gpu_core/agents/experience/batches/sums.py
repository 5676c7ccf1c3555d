"""Two ways to keep a running sum in a float64's room, in the compiler's subset. Both start at 0.0."""

from typing import Any

import numpy as np

from gpu_core.learners.declarations import Component


class FloatSums(Component):
    """Sums in float64, whose bits depend on the order of their terms."""

    def term(self, value: Any) -> Any:
        return np.float64(value)

    def plus(self, total: Any, term: Any) -> Any:
        return total + term

    def read(self, total: Any) -> Any:
        return total


class IntegerSums(Component):
    """Sums of whole multiples of a unit. Order cannot matter, so many threads that add at once get these bits."""

    unit: Any  # a power of two

    def term(self, value: Any) -> Any:
        # The subset's only integers of 64 bits are unsigned, so the two's complement is taken by hand.
        multiples = np.rint(np.float64(value) * (1 / self.unit))
        size = np.uint64(abs(multiples))
        return np.where(multiples < 0, np.uint64(0) - size, size).view(np.float64)

    def plus(self, total: Any, term: Any) -> Any:
        return (total.view(np.uint64) + term.view(np.uint64)).view(np.float64)

    def read(self, total: Any) -> Any:
        bits = total.view(np.uint64)
        is_negative = bits >> 63 != 0
        size = np.float64(np.where(is_negative, np.uint64(0) - bits, bits))
        return np.where(is_negative, -size, size) * self.unit
