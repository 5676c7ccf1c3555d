"""Translating the normalising wrappers so that compiled code does what `Normalisers` does in Python."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.values import Array, Number, Opaque, Unsupported, Value, is_number
from gpu_core.compiler.ir import BOOL, FLOAT64, Buffer, Space
from gpu_core.environments.simulators.normalising.wrappers import statistics_of
from gpu_core.environments.simulators.simulator_code import KeptStatistics

MOMENTS = ("mean", "var", "count")  # in the order of `statistics_of`
UPDATES = ("update", "update_from_moments")  # the methods that `Normalisers.freeze` switches off


class TranslatedStatistics:
    """Ties the moments of a copy's `NormalizeObservation` wrappers to buffers that the code's caller can reach.

    In training, each call leaves the moments in those buffers. In scoring they are frozen: each call takes the moments
    from there, and takes them again after any update. So one translation serves both, and has no branch for it.
    """

    def __init__(self, normalisers: Sequence[Any]) -> None:
        self.moments = [layer.obs_rms for layer in normalisers]
        first = statistics_of(normalisers)
        self.kept = KeptStatistics(
            numbers=Buffer("statistics", FLOAT64, Space.OUTER, size=len(first)),
            is_frozen=Buffer("is_frozen", BOOL, Space.OUTER),
            first=tuple(first.tolist()),
        )
        # For each number or array of moments: its object, its name, and the part of the buffer that it has.
        self.places: list[tuple[Any, str, Array]] = []
        start = 0
        for moments in self.moments:
            for name in MOMENTS:
                shape = np.shape(getattr(moments, name))
                axes = arrays.over(self.kept.numbers, shape).axes
                self.places.append((moments, name, Array(self.kept.numbers, axes, column=start)))
                start += int(np.prod(shape))

    def is_update(self, function: Value, owner: Value) -> bool:
        """Say whether a call of this function, with this first argument, updates the moments."""
        return getattr(function, "__name__", "") in UPDATES and any(owner is moments for moments in self.moments)

    def take_if_frozen(self, translator: ObjectTranslator) -> None:
        is_frozen = arrays.read(translator.builder, Array(self.kept.is_frozen, ()))
        for moments, name, place in self.places:
            choose = partial(_frozen_or_own, translator, is_frozen, place)
            translator.set_attribute(moments, name, translator.each_option(choose, _moment(translator, moments, name)))

    def leave_unless_frozen(self, translator: ObjectTranslator) -> None:
        builder = translator.builder
        is_learning = arithmetic.negation(builder, arrays.read(builder, Array(self.kept.is_frozen, ())))

        def leave(place: Array, own: Value) -> None:
            with builder.only_if(arithmetic.operand(builder, is_learning, BOOL)):
                arrays.fill(builder, place, own if is_number(own) else arrays.as_array(builder, own))

        for moments, name, place in self.places:
            translator.each_option(partial(leave, place), _moment(translator, moments, name))


def _moment(translator: ObjectTranslator, moments: Any, name: str) -> Value:
    return translator.current(translator.attribute(moments, name))


def _frozen_or_own(translator: ObjectTranslator, is_frozen: Value, place: Array, own: Value) -> Value:
    """Return the buffer's numbers where they are frozen, and otherwise the wrapper's own. Either has its own's type."""
    builder = translator.builder
    if isinstance(own, Opaque):
        raise own.refusal()
    if isinstance(own, np.ndarray) and own.ndim == 0:
        own = own[()]
    shape = own.shape if arrays.is_array(own) else ()
    if shape != place.shape or not (is_number(own) or arrays.is_array(own)):
        raise Unsupported("the moments of obs_rms change their shape, and so cannot be frozen. Keep them one shape.")

    def choose(frozen: Number, number: Number) -> Number:
        types = python_types.types_of(number)
        chosen = arithmetic.select(builder, is_frozen, python_types.typed(builder, frozen, types), number)
        return python_types.typed(builder, chosen, types)

    return arrays.elementwise(builder, choose, [arrays.value_of(builder, place), own])
