"""Which calls are proved to change nothing.

Such a call is worked out by Python where its arguments are constant, and is dropped where it cannot be compiled and
nothing needs its result. A call is listed with its arguments, since np.clip(a, 0, 1) only reads, and
np.clip(a, 0, 1, a) writes. Whatever is not listed is compiled, or else declines the class.
"""

import datetime
import functools
import inspect
import json
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import EnumMeta
from types import FunctionType, MethodDescriptorType, ModuleType

import numpy as np

from gpu_core.compiler.frontend.source import package_of
from gpu_core.compiler.frontend.values import (
    RUN_TIME_VALUES,
    Instance,
    Method,
    OneOf,
    OneShot,
    RunTimeValue,
    Undroppable,
    Value,
)
from gpu_core.compiler.library import primitives


def _by_name(owner: Value, names_by_count: dict[int, str]) -> dict[Value, int]:
    """Map each function to the most positional arguments that it may be given. The next may be NumPy's `out`."""
    counts = {name: count for count, names in names_by_count.items() for name in names.split()}
    return {getattr(owner, name): count for name, count in counts.items() if hasattr(owner, name)}


ANY = 1000  # arguments
NOT_PURE = -1  # in place of the most arguments, so that even none are too many
NUMPY_NAMES = {
    1: """argwhere ascontiguousarray copy finfo flatnonzero fliplr flipud hstack iinfo imag isscalar nan_to_num ndim
        nonzero real shape sinc vstack column_stack dstack fix dtype unique angle array2string array_str
        asfortranarray binary_repr block ediff1d lexsort trim_zeros unwrap""",
    2: """all amax amin any argmax argmin argsort around array array_equal asarray concatenate count_nonzero cross
        cumprod cumsum diag dot empty empty_like expand_dims flip identity inner kron max mean median min
        nanargmax nanargmin
        nanmax nanmean nanmedian nanmin nanstd nansum nanvar ones ones_like outer prod ptp ravel ravel_multi_index
        reshape round size sort squeeze stack std sum take tile trace transpose tril triu unravel_index var vdot zeros
        zeros_like isin indices bincount polyval corrcoef cov array_equiv choose compress diag_indices diagflat diagonal
        extract intersect1d nancumsum nanprod resize setdiff1d trapezoid union1d vander asanyarray""",
    3: """append array_split average clip convolve correlate delete diff digitize eye full full_like histogram
        moveaxis nanpercentile nanquantile pad percentile quantile repeat roll rot90 searchsorted select split
        swapaxes take_along_axis where polyfit broadcast_to argpartition partition tensordot tri tril_indices
        triu_indices""",
    4: "allclose arange geomspace insert isclose linspace logspace",
    5: "interp",
    ANY: "atleast_1d atleast_2d broadcast_arrays einsum gradient ix_ meshgrid result_type",
}
ARRAY_METHODS = {
    0: "tolist nonzero tobytes",
    1: """all any argmax argmin argsort astype copy cumprod cumsum dot flatten max mean min prod ravel round squeeze
        std sum take var view""",
    2: "clip repeat swapaxes",
    ANY: "item reshape transpose",
}
ARRAY_METHOD_NAMES = " ".join(ARRAY_METHODS.values()).split()
FUNCTIONS: dict[Value, int] = {
    **_by_name(np, NUMPY_NAMES),
    **_by_name(np.linalg, {1: "det inv pinv matrix_rank", 2: "solve matrix_power", 3: "norm"}),
    **_by_name(np.ndarray, ARRAY_METHODS),
    **{function: ANY for function in vars(math).values() if inspect.isbuiltin(function)},
    **dict.fromkeys((abs, all, any, bin, bool, chr, divmod, float, format, frozenset, hex, int, isinstance), ANY),
    **dict.fromkeys((len, list, max, min, ord, pow, range, repr, round, sorted, str, sum, tuple), ANY),
    **dict.fromkeys((enumerate, reversed, zip, primitives.fma), ANY),
    **_by_name(statistics, {1: "fmean mean median median_high median_low mode pstdev pvariance stdev variance"}),
    json.dumps: 1,
    type: 1,
}
# These change nothing, and yet are not constant.
CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time, time.time_ns, time.perf_counter_ns)
CLOCKS_OF_DATES = (datetime.datetime.now, datetime.date.today)  # which are bound anew each time that they are read
# None of these names a place for the result, or a function to call.
KEYWORDS = {"a_max", "a_min", "abs_tol", "atol", "axes", "axis", "bins", "constant_values", "ddof", "decimals"}
KEYWORDS |= {"default", "dtype", "endpoint", "equal_nan", "fill_value", "indexing", "initial", "k", "keepdims", "max"}
KEYWORDS |= {"min", "minlength", "mode", "n", "nan", "ndigits", "ndmin", "neginf", "num", "ord", "posinf", "q"}
KEYWORDS |= {"rel_tol", "repeats", "reps", "return_counts", "reverse", "right", "rtol", "shape", "shift", "side"}
KEYWORDS |= {"start", "step", "stop", "strict", "weights", "base", "casting", "density", "kind", "left", "method"}
KEYWORDS |= {"offset", "order", "precision", "range", "retstep", "return_index", "return_inverse", "separator"}
# To these, `copy` says only whether the result may be the argument itself. To others it may mean "write into it".
TAKE_COPY = ("array", "asarray", "astype")
# Only texts, dates and pandas' objects are likely to have these, and they change nothing there.
DESCRIBING_METHODS = {"capitalize", "center", "format", "ljust", "lower", "rjust", "strip", "title", "upper", "zfill"}
DESCRIBING_METHODS |= {"date", "isoformat", "strftime", "timestamp", "total_seconds", "weekday", "to_dict", "to_numpy"}
# The methods of pandas' tables that only read them, given one argument at most.
TABLE_METHODS = {"abs", "astype", "copy", "count", "get", "idxmax", "idxmin", "max", "mean", "median", "min", "nunique"}
TABLE_METHODS |= {"quantile", "std", "sum", "to_list", "tolist", "unique", "var", *DESCRIBING_METHODS}
READING_METHODS = ("get", "items", "keys", "values", "index", "count", "copy")  # of a list, a tuple or a dict

# The objects of these packages answer an operator or an attribute without changing anything.
TRUSTED_PACKAGES = {"builtins", "abc", "array", "collections", "dataclasses", "datetime", "decimal", "enum"}
TRUSTED_PACKAGES |= {"fractions", "numbers", "pathlib", "types", "typing"}
TRUSTED_PACKAGES |= {"gpu_core", "gym", "gymnasium", "numpy", "pandas"}
# Special methods that no operator calls, or that only make text.
HARMLESS_METHODS = {"__init__", "__new__", "__post_init__", "__init_subclass__", "__call__", "__del__", "__repr__"}
HARMLESS_METHODS |= {"__str__", "__format__", "__enter__", "__exit__", "__copy__", "__deepcopy__", "__getstate__"}
HARMLESS_METHODS |= {"__setstate__", "__reduce__", "__annotate__", "__annotate_func__"}
PLAIN_TYPES = {bool, int, float, str, bytes, type(None)}


def _most_arguments(function: Value) -> int:
    """Return how many positional arguments a function may be given and still be known to be pure."""
    if isinstance(function, np.ufunc):
        calls_python = all("O" in signature for signature in function.types)
        return NOT_PURE if calls_python else function.nin
    if isinstance(function, EnumMeta) or (isinstance(function, type) and issubclass(function, np.number | np.bool_)):
        return 1
    owner = getattr(function, "__self__", None)
    if type(owner).__name__ in ("date", "datetime", "Timestamp") and isinstance(owner, datetime.date):
        return 1 if getattr(function, "__name__", "") in DESCRIBING_METHODS else NOT_PURE
    if inspect.ismethod(function) and str(type(owner).__module__).partition(".")[0] == "pandas":
        is_data = type(owner).__name__ in ("DataFrame", "Series")
        return 1 if is_data and function.__name__ in TABLE_METHODS else NOT_PURE
    if inspect.isbuiltin(function) and not isinstance(owner, ModuleType | type | None):
        return _most_arguments_of_method(owner, function.__name__)
    try:
        return FUNCTIONS.get(function, NOT_PURE)
    except TypeError:  # it has no hash
        return NOT_PURE


def _most_arguments_of_method(owner: Value, name: str) -> int:
    if isinstance(owner, np.ndarray | np.generic) and hasattr(np.ndarray, name):
        return FUNCTIONS.get(getattr(np.ndarray, name), NOT_PURE)
    if isinstance(owner, np.ufunc) and name in ("reduce", "accumulate", "outer"):
        return 2 if _most_arguments(owner) > 0 else NOT_PURE
    if isinstance(owner, str | bytes | int | float):
        return ANY
    return ANY if isinstance(owner, dict | tuple | list) and name in READING_METHODS else NOT_PURE


def is_function(value: Value) -> bool:
    if isinstance(value, RunTimeValue):
        return value.is_function
    if isinstance(value, OneOf):
        return any(map(is_function, value.options))
    return isinstance(value, Method) or (callable(value) and not isinstance(value, type))


def _unknown_keywords(function: Value, keywords: Mapping[str, Value]) -> list[str]:
    unknown = [name for name in keywords if name not in KEYWORDS]
    if "copy" in unknown and getattr(function, "__name__", "") in TAKE_COPY:
        unknown.remove("copy")
    return unknown


def is_pure(function: Value, arguments: tuple[Value, ...], keywords: Mapping[str, Value]) -> bool:
    """Tell whether the call changes nothing, so long as none of its arguments has code of its own."""
    if any(map(is_function, (*arguments, *keywords.values()))):  # which it might call
        return False
    count = len(arguments)
    if isinstance(function, MethodDescriptorType):  # the first argument is the array whose method it is
        count -= 1
    if isinstance(getattr(function, "__self__", None), str):  # whose format() takes any keywords
        return inspect.isbuiltin(function)
    return max(count, 0) <= _most_arguments(function) and not _unknown_keywords(function, keywords)


def is_clock(function: Value) -> bool:
    return inspect.isbuiltin(function) and function in (*CLOCKS, *CLOCKS_OF_DATES)


def why_not_pure(function: Callable[..., Value], keywords: Mapping[str, Value]) -> str:
    """Explain the refusal of a function that is pure in its plain form."""
    name = function.__name__
    if "key" in keywords:
        return f"{name}() cannot be compiled with a key. Use a loop."
    given = ", ".join(_unknown_keywords(function, keywords)) or "so many arguments"
    return (
        f"{name}() may write into an array when it is given {given}. Call it in its plain form, and assign its result."
    )


def is_trusted(function: Value) -> bool:
    """Tell whether a method is a trusted library's, or one that Python has written for a dataclass."""
    if not isinstance(function, FunctionType):
        return True
    return package_of(function) in TRUSTED_PACKAGES or function.__code__.co_filename == "<string>"


@functools.lru_cache(1024)
def _own_special_method(kind: type) -> str | None:
    for base in kind.__mro__:
        for name, method in vars(base).items():
            is_special = name.startswith("__") and name.endswith("__") and name not in HARMLESS_METHODS
            if is_special and not is_trusted(method):
                return name
    return None


def has_own_code(kind: type) -> bool:
    """Tell whether an operator or a function that is applied to one of the class's objects may run the user's code."""
    return _own_special_method(kind) is not None


def refuse_own_code(values: Iterable[Value], looks_within: bool) -> None:
    """Refuse objects that would run code of their own if an operator or a function were applied to them."""
    for value in values:
        if type(value) in PLAIN_TYPES:
            continue
        if isinstance(value, Iterator | OneShot):
            raise Undroppable("an iterator changes as it is read, and cannot be compiled here. Use a list.")
        if isinstance(value, RUN_TIME_VALUES) and not isinstance(value, Instance | OneOf):
            continue
        kind = value.kind if isinstance(value, Instance) else type(value)
        name = _own_special_method(kind)
        if name:
            raise Undroppable(
                f"this may call {name} of {kind.__name__}, which cannot be compiled. Call a plain method."
            )
        if looks_within:
            refuse_own_code(parts_within(value), looks_within)


def parts_within(value: Value) -> Iterable[Value]:
    """Return all that a collection holds, a dict's keys included."""
    if isinstance(value, OneOf):
        return value.options
    if isinstance(value, dict):
        return (*value, *value.values())
    if isinstance(value, np.ndarray):
        return value.flat if value.dtype == object else ()
    return value if isinstance(value, tuple | list | set | frozenset) else ()


def refuse_computed_attribute(owner: Value, name: str) -> None:
    """Refuse an attribute of a constant that code of the user's works out."""
    found = inspect.getattr_static(owner, name, None)
    hooks = [getattr(type(owner), "__getattribute__", None), getattr(type(found), "__get__", None)]
    if found is None:
        hooks.append(getattr(type(owner), "__getattr__", None))
    if isinstance(found, functools.cached_property):
        hooks = [found.func]
    if not all(map(is_trusted, hooks)):
        raise Undroppable(f"{name} is worked out by code that cannot be followed. Make it an attribute or a property.")
