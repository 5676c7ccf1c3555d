"""A simulator's calls that change nothing. Where one cannot be compiled, that matters only if its result is needed."""

import inspect
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from gpu_core.compiler.frontend import calls
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.functions import numeric
from gpu_core.compiler.frontend.objects.functions import containers, numpy_calls, numpy_functions
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.values import Array, OneShot, Scalar, Unsupported, Value

TAKE_NONE = (bool, any, all, str, repr, type)
# These take a list as it is. Any other function makes an array of it, for which its numbers' types must be known.
TAKE_LISTS = (len, tuple, list, zip, enumerate, reversed, sum, min, max, any, all, str, repr)
GO_THROUGH = (tuple, list, sum, min, max, sorted, frozenset, math.fsum, math.prod)  # all of their first argument
TAKE_ITERATORS = (zip, enumerate, any, all)
LOWER_ENDS = ("a_min", "min")  # by which np.clip may be given its ends
UPPER_ENDS = ("a_max", "max")


def call(
    translator: UnionTranslator, function: Callable[..., Value], arguments: Arguments, keywords: Keywords
) -> Value:
    """Translate a call that changes nothing, and so can be dropped if nothing needs its result."""
    if function is np.clip and keywords and keywords.keys() <= {*LOWER_ENDS, *UPPER_ENDS}:
        arguments = _with_ends_by_position(arguments, keywords)
        keywords = {}
    # Going through an iterator may change something, so that is never dropped.
    if arguments and (function in GO_THROUGH or function.__name__ == "join"):
        arguments = (containers.gone_through(translator, arguments[0]), *arguments[1:])
    given = (*arguments, *keywords.values())
    if function in TAKE_ITERATORS and any(isinstance(argument, OneShot) for argument in given):
        return calls.call(translator, function, arguments, keywords)

    if translator.builder.follows_python and not calls.can_be_folded(function, arguments, keywords):
        translation = numpy_functions.translation_of(function, arguments, keywords)
        if translation:
            return _call_more_numpy(translator, function, translation, arguments, keywords)

    is_numeric = function in numeric.FUNCTIONS
    if is_numeric or function in (np.array, np.asarray):
        given = tuple(map(translator.as_arrays, given))
    elif function not in calls.FUNCTIONS and heap.holds((Scalar, Array), given):
        # It is not compiled for any of the options, so they need not be told apart.
        return translator.unless_needed(
            lambda *_: calls.call(translator, function, arguments, keywords), *given, makes_new=False
        )

    def translate(*values: Value) -> Value:
        by_position = values[: len(arguments)]
        by_keyword = dict(zip(keywords, values[len(arguments) :], strict=True))
        is_typed = is_numeric and translator.builder.follows_python
        if is_typed and not calls.can_be_folded(function, by_position, by_keyword):
            return numpy_calls.call(translator, function, by_position, by_keyword)
        return calls.call(translator, function, by_position, by_keyword)

    work = partial(translator.unless_needed, translate, makes_new=is_numeric)
    return translator.each_option(work, *given, takes_none=function in TAKE_NONE, within=function not in TAKE_LISTS)


def _with_ends_by_position(arguments: Arguments, keywords: Keywords) -> Arguments:
    ends = [next((keywords[name] for name in names if name in keywords), None) for names in (LOWER_ENDS, UPPER_ENDS)]
    return (*arguments, *ends[len(arguments) - 1 :])


def _call_more_numpy(
    translator: UnionTranslator,
    function: Callable[..., Value],
    translation: Translation,
    arguments: Arguments,
    keywords: Keywords,
) -> Value:
    def translate(*values: Value) -> Value:
        by_position = values[: len(arguments)]
        by_keyword = dict(zip(keywords, values[len(arguments) :], strict=True))
        if calls.can_be_folded(function, by_position, by_keyword):
            return translator.fold(function, *by_position, **by_keyword)
        try:
            inspect.signature(translation).bind(translator, *by_position, **by_keyword)
        except TypeError as error:
            raise Unsupported(f"{function.__name__}() is compiled only in its plain form: {error}.") from None
        return translation(translator, *by_position, **by_keyword)

    def work() -> Value:
        given = [translator.as_arrays(value) for value in (*arguments, *keywords.values())]
        return translator.each_option(
            partial(translator.unless_needed, translate, makes_new=makes_new), *given, within=True
        )

    makes_new = function not in numpy_functions.MAY_GIVE_VIEWS
    return translator.unless_ambiguous(work, is_view=not makes_new)
