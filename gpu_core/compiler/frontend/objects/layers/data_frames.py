"""Translating reads of a constant DataFrame or Series, at rows that are known only at run time.

Each column that is read becomes a constant array. What pandas makes of a row depends on all its columns, so the same
subscripts are also applied to the real table's first row, and that sample gives each cell its type. pandas is looked
at only if the user's code has imported it.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any, NamedTuple, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, indexing, purity
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.layers.comprehensions import known
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator, Operation
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.translator import Reference
from gpu_core.compiler.frontend.values import (
    Array,
    Integer,
    Items,
    OneOf,
    RunTimeValue,
    Scalar,
    Unsupported,
    Value,
    as_number,
    is_constant,
    is_number,
)
from gpu_core.compiler.library.faults import Problem

BY_POSITION = {"iloc": True, "iat": True, "loc": False, "at": False}  # the indexers
DATE_FIELDS = {"year", "quarter", "month", "day", "hour", "minute", "second", "dayofweek", "day_of_week", "dayofyear"}
DATE_FIELDS |= {"day_of_year", "days_in_month", "is_month_start", "is_month_end"}
STATISTICS = ("max", "mean", "min", "sum")  # of some rows of a column, which are NumPy's where it has no NaN
NO_SUCH_LABEL = Problem("a table has no row with this label", KeyError)
NOT_CONSTANT = "a DataFrame or a Series is compiled only while it is read. Keep what changes in a NumPy array."
EVERY = slice(None)


def _is_pandas(value: Value, *names: str) -> bool:
    pandas = sys.modules.get("pandas")
    name = type(value).__name__
    return pandas is not None and name in names and type(value) is getattr(pandas, name)


def _is_table(value: Value) -> bool:
    return _is_pandas(value, "DataFrame", "Series")


def _is_index(value: Value) -> bool:
    return _is_pandas(value, "Index", "RangeIndex", "DatetimeIndex")


class Indexer(NamedTuple):
    real: object  # which is kept, so that its id stays its own
    table: Any
    is_by_position: bool


@dataclass(frozen=True, eq=False)
class Rows(RunTimeValue):
    """One row of a table, or an array of them. One row of a Series is a cell, which is kept so only if it is a date."""

    table: Any
    positions: Integer | Array
    sample: Any  # what pandas gives for the first row, or for all of them

    @property
    def description(self) -> str:  # type: ignore[override]
        if isinstance(self.positions, Array):
            return f"some rows of a {type(self.table).__name__}"
        return "a date" if self.table.ndim == 1 else "a row of a DataFrame"


@dataclass(frozen=True, eq=False)
class Reader(RunTimeValue):
    """A method that only reads a table."""

    work: Callable[..., Value]

    description = "a method of a table"
    is_function = True


# Python works these out, so that their answers are among what the translator has read.


def numbers_of(table: Any, dtype: Any = None) -> np.ndarray:
    """Return a table's numbers. Those of a column whose own type is no plain one must all be of one type."""
    if table.ndim == 1 and dtype is None and not (isinstance(table.dtype, np.dtype) and table.dtype.kind in "biuf"):
        if len(set(map(type, table))) > 1:
            raise TypeError("this column has values of several types, or missing ones. Convert it with astype()")
        return np.array(list(table))
    return np.asarray(table.to_numpy(dtype))


def texts_of(column: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the texts that differ, and before them the position among those of each row's."""
    codes, texts = column.factorize()
    if len(texts) > heap.MOST_PARTS or (codes < 0).any() or any(type(text) is not str for text in texts):
        raise TypeError(f"a column of texts may have {heap.MOST_PARTS} that differ, and none missing. Number them")
    return codes, tuple(texts)


def date_field_of(column: Any, name: str) -> np.ndarray:
    if column.isna().any():
        raise TypeError("this column has missing dates. Drop them, or fill them in")
    return np.asarray(getattr(column.dt, name))


def labels_of(table: Any) -> range:
    """Return a table's labels, which must count up one by one."""
    labels = table.index
    is_whole = labels.nlevels == 1 and labels.dtype.kind in "iu" and len(labels) > 0
    if not (is_whole and np.array_equal(labels, np.arange(labels[0], labels[0] + len(labels)))):
        raise TypeError("rows are found by label only where the labels count up. Use iloc, or reset_index()")
    return range(labels[0], labels[0] + len(labels))


def has_missing(column: Any) -> bool:
    return bool(column.isna().any())


def sample_of(table: Any, columns: Any, is_by_position: bool) -> Any:
    """Return what pandas gives for these columns of the first row."""
    indexer = table.iloc if is_by_position else table.loc
    first = 0 if is_by_position else table.index[0]
    return indexer[first] if columns is None else indexer[first, columns]


class FrameTranslator(ObjectTranslator):
    """Adds cells, rows and windows of rows. Whatever is constant is still worked out by pandas itself."""

    def __init__(self, module: Module, owners: Owners, draws: Draws) -> None:
        super().__init__(module, owners, draws)
        self.indexers: dict[int, Indexer] = {}  # by the id of the real one

    def _asked(self, question: Callable[..., Any], *arguments: Value) -> Any:
        return self.work_out(question, [heap.thawed(argument) for argument in arguments])

    # Subscripts

    def _Subscript(self, node: ast.Subscript) -> Value:
        """Take a window such as iloc[t - 4 : t] from an array of the positions, which keeps its length constant."""
        written = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if "pandas" not in sys.modules or not written or not isinstance(written[0], ast.Slice):
            return super()._Subscript(node)
        container = self.evaluate(node.value)
        indexer = self.indexers.get(id(container))
        table = indexer.table if indexer and indexer.is_by_position else container
        if not _is_table(table):
            return super()._Subscript(ast.Subscript(known(container), node.slice, node.ctx))
        every = np.arange(self._asked(len, table))
        positions = super()._Subscript(ast.Subscript(known(every), written[0], node.ctx))
        columns = [self.evaluate(part) for part in written[1:]]
        if is_constant(positions) and is_constant(tuple(columns)):
            rows = _as_slice(cast(np.ndarray, positions))
            return self.item(container, (rows, *columns) if columns else rows)
        return self.unless_needed(partial(self._rows_of, table, True), positions, *columns, makes_new=False)

    def item(self, container: Value, key: Value) -> Value:
        indexer = self.indexers.get(id(container))
        work: Callable[[Value], Value]
        if isinstance(container, OneOf) and heap.holds(Rows, container):
            return self.each_option(lambda option: self.item(option, key), container)
        if isinstance(container, Rows):
            work = partial(self._columns_of_rows, container)
        elif is_constant(key):
            return super().item(container, heap.thawed(key) if indexer else key)
        elif indexer:
            work = partial(self._through, indexer)
        elif _is_pandas(container, "Series"):
            work = partial(self._through, Indexer(None, container, is_by_position=False))
        elif _is_index(container):
            work = partial(self._through, Indexer(None, cast(Any, container).to_series(), is_by_position=True))
        else:
            return super().item(container, key)
        return self.each_option(partial(self.unless_needed, work, makes_new=False), key, within=True)

    def item_reference(self, container: Value, key: Value) -> Reference:
        if isinstance(container, Rows) or id(container) in self.indexers or _is_table(container):
            raise Unsupported(NOT_CONSTANT)
        return super().item_reference(container, key)

    def _through(self, indexer: Indexer, key: Value) -> Value:
        table = indexer.table
        if is_constant(key):  # as it is, for each of the texts that it may be
            return self._asked(getitem, table.iloc if indexer.is_by_position else table.loc, key)
        rows, *columns = cast(tuple[Value, ...], key) if type(key) is tuple else (key,)
        if not indexer.is_by_position:
            positions = self._positions_of_labels(table, rows)
        elif is_number(rows):
            positions = indexing.checked_position(self.builder, rows, self._asked(len, table))
        else:
            positions = super().item(np.arange(self._asked(len, table)), rows)
        return self._rows_of(table, indexer.is_by_position, positions, *columns)

    def _positions_of_labels(self, table: Any, labels: Value) -> Value:
        builder = self.builder
        every = self._asked(labels_of, table)

        def position_of(label: Value) -> Integer:
            return arithmetic.binary(builder, Operator.SUB, indexing.as_position(builder, label), every.start)

        if not isinstance(labels, slice):
            position = position_of(labels)
            is_above = arithmetic.compare(builder, Comparison.GE, position, 0)
            is_below = arithmetic.compare(builder, Comparison.LT, position, len(every))
            builder.check(arithmetic.both(builder, is_above, is_below), NO_SUCH_LABEL)
            return position
        if labels.step is not None:
            raise Unsupported("a slice of labels is compiled with no step. Use iloc.")
        # It takes in its last label, and a negative one does not count from the end.
        start = 0 if labels.start is None else self.call(max, position_of(labels.start), 0)
        last = len(every) if labels.stop is None else self.call(max, position_of(labels.stop), -1)
        return super().item(np.arange(len(every)), slice(start, self.binary(Operator.ADD, last, 1)))

    def _rows_of(
        self, table: Any, is_by_position: bool, positions: Value, columns: Value = None, *more: Value
    ) -> Value:
        if (
            more
            or (columns is not None and table.ndim == 1)
            or not (is_number(positions) or arrays.is_array(positions))
        ):
            raise Unsupported("a table is compiled for a subscript of its rows, and then one of its columns.")
        if not is_constant(columns):
            if not (is_by_position and is_number(columns) and is_number(positions)) or len(set(table.dtypes)) > 1:
                raise Unsupported(
                    "a column is chosen at run time only by iloc, among those of one type. Use to_numpy()."
                )
            return super().item(self._asked(numbers_of, table), (positions, columns))
        chosen = table
        if columns is not None:
            chosen = self._asked(getitem, table.iloc if is_by_position else table.loc, (EVERY, columns))
        if arrays.is_array(positions):
            return Rows(chosen, arrays.copy(self.builder, positions), chosen)
        return self._settled(
            Rows(chosen, cast(Integer, positions), self._asked(sample_of, table, columns, is_by_position))
        )

    def _columns_of_rows(self, rows: Rows, key: Value) -> Value:
        names = key if isinstance(key, Items | list) else [key]
        if rows.table.ndim == 1 or not is_constant(key) or not all(name in rows.table.columns for name in names):
            raise Unsupported(f"{rows.description} takes the name of a column, or a list of them. Use to_numpy().")
        return self._settled(
            Rows(self._asked(getitem, rows.table, key), rows.positions, self._asked(getitem, rows.sample, key))
        )

    def _settled(self, rows: Rows) -> Value:
        """Return one cell as its number or its text. Anything else stays as it is."""
        column = rows.table
        if column.ndim > 1 or isinstance(rows.positions, Array) or _is_pandas(rows.sample, "Timestamp"):
            return rows
        if isinstance(rows.sample, str):
            codes, texts = self._asked(texts_of, column)
            code = arrays.item(self.builder, arrays.as_array(self.builder, codes), rows.positions)
            return OneOf(replace(cast(Scalar, code), low=0, high=len(texts) - 1), texts) if len(texts) > 1 else texts[0]
        return self._cell(self._asked(numbers_of, column), rows.positions, rows.sample)

    def _cell(self, numbers: np.ndarray, position: Integer, sample: Value) -> Value:
        builder = self.builder
        types = python_types.types_of(as_number(sample))
        number = arrays.item(builder, arrays.as_array(builder, numbers), position)
        return python_types.typed(builder, as_number(number), types)

    # Attributes and methods

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Rows):
            found = self.unless_needed(partial(self._attribute_of_rows, name=name), owner)
            return (
                Operation(found, name) if name in purity.DESCRIBING_METHODS and not isinstance(found, Reader) else found
            )
        if _is_table(owner) and name == "to_numpy":  # whose result may be a view, and so stays a constant
            return Reader(partial(self._constant_numbers, owner))
        found = super().attribute(owner, name)
        if _is_table(owner) and name in BY_POSITION:
            self.indexers[id(found)] = Indexer(found, owner, BY_POSITION[name])
        return found

    def _constant_numbers(self, table: Any, dtype: Value = None) -> Value:
        return self._asked(type(table).to_numpy, table, dtype)

    def _attribute_of_rows(self, rows: Rows, name: str) -> Value:
        if _is_pandas(rows.sample, "Timestamp"):
            return self._attribute_of_date(rows, name)
        if name == "values":
            return self._as_array(rows)
        if name == "to_numpy":
            return Reader(partial(self._as_array, rows))
        if name in ("tolist", "to_list") and rows.sample.ndim == 1:
            return Reader(lambda: self.call(np.ndarray.tolist, self._as_array(rows)))
        if name in STATISTICS and rows.table.ndim == 1:
            return Reader(partial(self._statistic, rows, name))
        if rows.table.ndim > 1 and not hasattr(type(rows.sample), name) and name != "name":
            return self._columns_of_rows(rows, name)
        if name in purity.TABLE_METHODS:
            return Reader(partial(self._not_compiled, rows, name))
        return self._not_compiled(rows, name)

    def _not_compiled(self, rows: Rows, name: str, *_: Value) -> Value:
        raise Unsupported(f"{name} cannot be compiled for {rows.description}. Take its columns by name, or to_numpy().")

    def _attribute_of_date(self, date: Rows, name: str) -> Value:
        if name == "weekday":
            return Reader(partial(self._attribute_of_date, date, "dayofweek"))
        if name not in DATE_FIELDS:
            raise Unsupported(f"{name} cannot be compiled for a date. Give the table a column for it, in __init__.")
        numbers = self._asked(date_field_of, date.table, name)
        return self._cell(numbers, cast(Integer, date.positions), getattr(date.sample, name))

    def _as_array(self, rows: Rows, dtype: Value = None) -> Value:
        """Return the rows' numbers. In Python they may be a view of the table, so they cannot be written here."""
        held = np.asarray(rows.sample).dtype if dtype is None else np.dtype(python_types.numpy_type(dtype))
        if held.kind not in "biuf":
            raise Unsupported("these columns make an array of objects. Choose them before the row, or give a dtype.")
        numbers = arrays.as_array(self.builder, self._asked(numbers_of, rows.table, held))
        taken = cast(Array, super().item(numbers, rows.positions))
        if taken.buffer is not numbers.buffer:
            self.builder.originals[taken.buffer] = {numbers.buffer}
        return taken

    def _statistic(self, rows: Rows, name: str) -> Value:
        if rows.table.dtype not in (np.float64, np.int64) or self._asked(has_missing, rows.table):
            raise Unsupported(f"{name}() is compiled for a column of float64 or int64 with no NaN. Use to_numpy().")
        return self.call(getattr(np, name), self._as_array(rows))

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if isinstance(function, Reader):
            if not purity.is_pure(np.asarray, (None, *arguments), keywords):
                raise Unsupported("this method of a table is compiled in its plain form. Use to_numpy(), and NumPy.")
            return self.unless_needed(partial(_read, function, keywords), *arguments, makes_new=False)
        is_conversion = function is np.array or function is np.asarray
        if is_conversion and arguments and isinstance(arguments[0], Rows):
            dtype = (*arguments[1:], keywords.get("dtype"))[0]
            arguments = (self.unless_needed(self._as_array, arguments[0], dtype, makes_new=False), *arguments[1:])
        for name in STATISTICS:  # each of which NumPy leaves to the Series' own method
            if (
                function is getattr(np, name)
                and len(arguments) == 1
                and isinstance(arguments[0], Rows)
                and not keywords
            ):
                return self.call(self.attribute(arguments[0], name))
        pandas = sys.modules.get("pandas")
        if pandas and len(arguments) == 1 and is_number(arguments[0]) and not keywords:
            if function is pandas.isna:
                return self.call(bool, self.compare(ast.NotEq(), arguments[0], arguments[0]))
            if function is pandas.notna:
                return self.call(bool, self.compare(ast.Eq(), arguments[0], arguments[0]))
        return super().call(function, *arguments, **keywords)


def _read(reader: Reader, keywords: dict[str, Value], *arguments: Value) -> Value:
    try:
        inspect.signature(reader.work).bind(*arguments, **keywords)
    except TypeError as error:
        raise Unsupported(f"this method of a table is compiled only in its plain form: {error}.") from None
    return reader.work(*arguments, **keywords)


def _as_slice(positions: np.ndarray) -> slice:
    """Return the slice that gives these positions, which are evenly spaced."""
    if len(positions) == 0:
        return slice(0, 0)
    step = int(positions[1] - positions[0]) if len(positions) > 1 else 1
    stop = int(positions[-1]) + step
    return slice(int(positions[0]), stop if stop >= 0 else None, step)
