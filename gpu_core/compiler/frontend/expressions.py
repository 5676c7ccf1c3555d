"""Translating expressions. What is constant, Python works out."""

import ast
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, array_making, arrays, calls, iterators, source
from gpu_core.compiler.frontend.builder import ZERO, Builder
from gpu_core.compiler.frontend.joins import Path, Variables, cells_of, join
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Field,
    Instance,
    Items,
    Iteration,
    Method,
    OneShot,
    Scalar,
    Undroppable,
    Unsupported,
    Unusable,
    describe,
    is_boolean,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library import stand_ins

OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.Div: ("truediv", operator.truediv),
    ast.FloorDiv: ("floordiv", operator.floordiv),
    ast.Mod: ("mod", operator.mod),
    ast.Pow: ("pow", operator.pow),
    ast.MatMult: ("matmul", operator.matmul),
    ast.BitAnd: ("and", operator.and_),
    ast.BitOr: ("or", operator.or_),
    ast.BitXor: ("xor", operator.xor),
    ast.LShift: ("shl", operator.lshift),
    ast.RShift: ("shr", operator.rshift),
}
COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
UNARY: dict[type, Callable[..., Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert}
ADVICE: dict[type, str] = {
    ast.Lambda: "a lambda cannot be compiled. Write a method or a function; for a key, use np.argmax.",
    ast.GeneratorExp: "a generator is worked out as it is used, and so cannot be kept. Use a list, in square brackets.",
    ast.JoinedStr: "text cannot be made while training. Keep numbers in a table, or a PerAgent.",
    ast.Set: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.SetComp: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.DictComp: "a dict cannot be made while training. Use a table or an array.",
}
MOST_ITEMS = 256  # of a comprehension, or a tuple that a loop goes through
RESULT = "<result>"
# These go through all of their first argument at once, so a generator that is given to them is as good as a list.
TAKE_EVERY_ITEM = (sum, min, max, list, tuple, sorted, set, frozenset, dict, math.fsum, math.prod)


@dataclass
class Frame:
    """A call that is being inlined."""

    function: FunctionType
    variables: Variables
    returns: list[Path] = field(default_factory=list)
    loops: list[tuple[list[Path], list[Path]]] = field(default_factory=list)  # the paths that break, and that continue


class Expressions:
    """`Translator` adds the statements."""

    builder: Builder
    frames: list[Frame]
    loop: object = None  # stands for the innermost run-time loop that is being translated

    def inline(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def evaluate(self, node: ast.expr) -> Any:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise Unsupported(
                ADVICE.get(type(node), f"`{ast.unparse(node)}` cannot be compiled. Use plain statements.")
            )
        return method(node)

    def evaluate_whole(self, node: ast.expr) -> Any:
        """Evaluate what is about to be gone through from end to end, with nothing done in between."""
        return self._ListComp(node) if isinstance(node, ast.GeneratorExp) else self.evaluate(node)

    def condition(self, value: Any) -> Any:
        if arrays.is_array(value) and all(length == 1 for length in value.shape):
            value = array_making.item(self, value)
        if arrays.is_array(value):
            raise Unsupported("an array is neither true nor false. Use np.any, np.all or len.")
        if (isinstance(value, Instance) and hasattr(value.kind, "__len__")) or isinstance(value, Iteration):
            value = self.iteration(value).length
        if isinstance(value, Instance) and hasattr(value.kind, "__bool__"):
            return self.condition(self.call(self.attribute(value, "__bool__")))
        return arithmetic.truth(self.builder, value)

    def either(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        """Pick one of two values that have both been worked out."""
        condition = self.condition(condition)
        if is_number(if_true) and is_number(if_false):
            return arithmetic.select(self.builder, condition, if_true, if_false)
        return self.choose(condition, lambda: if_true, lambda: if_false)

    def choose(self, condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        """Only the side that is taken is run."""
        if not isinstance(condition, Scalar):
            return if_true() if condition else if_false()
        builder, before, paths = self.builder, self.frame.variables, []
        for block, side in zip(builder.branch(condition.operand), (if_true, if_false), strict=True):
            builder.block, self.frame.variables = block, dict(before)
            value = side()
            paths.append(Path(builder.block, self.frame.variables | {RESULT: value}))
        self.frame.variables = join(builder, paths) or {}
        return usable("this", self.frame.variables.pop(RESULT))

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        if node.id in self.frame.variables:
            return usable(node.id, self.frame.variables[node.id])
        undefined = f"{node.id} is not defined here. Assign it first, or import it at the top of the file."
        function = self.frame.function
        if node.id in (*function.__code__.co_varnames, *function.__code__.co_cellvars):
            raise Unsupported(undefined)
        try:
            value = source.outer_value(function, self.mangled(node.id))
        except KeyError:
            raise Unsupported(undefined) from None
        if self.builder.in_users_code:
            self.builder.note_read("name", function, sys.intern(node.id), value)
        return value

    def mangled(self, name: str) -> str:
        """Within a class, Python spells __name as _Class__name."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        *outer, _ = self.frame.function.__code__.co_qualname.split(".")
        scopes = zip(outer, [*outer[1:], ""], strict=False)
        classes = [scope for scope, inner in scopes if "<locals>" not in (scope, inner)]
        return f"_{classes[-1].lstrip('_')}{name}" if classes else name

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target, value := self.evaluate(node.value))
        return value

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.unpack(self.evaluate_whole(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._items(node.elts))

    def _List(self, node: ast.List) -> Any:
        return Items(self._items(node.elts))

    def _Dict(self, node: ast.Dict) -> Any:
        keys = [self.evaluate(key) if key else Method(None, None) for key in node.keys]
        if not all(map(is_constant, keys)):
            raise Unsupported("a dict's keys must be constants. For a value for each state, declare a PerState table.")
        return Entries(zip(keys, map(self.evaluate, node.values), strict=True))

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*(each and self.evaluate(each) for each in (node.lower, node.upper, node.step)))

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        before, items = self.frame.variables, list[Any]()

        def generate(clauses: list[ast.comprehension]) -> None:
            if not clauses:
                items.append(self.evaluate(node.elt))
                return
            for item in self.one_by_one(self.evaluate(clauses[0].iter)):
                self.bind(clauses[0].target, item)
                if all(map(passes, clauses[0].ifs)):
                    generate(clauses[1:])

        def passes(test: ast.expr) -> bool:
            if not is_constant(holds := self.condition(self.evaluate(test))):
                raise Unsupported("a list's length must be constant. Use np.flatnonzero, a mask, or a loop.")
            return holds

        if any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
            raise Unsupported(":= cannot be compiled in a comprehension. Use a loop.")
        self.frame.variables = dict(before)
        generate(node.generators)
        self.frame.variables = before | cells_of(self.frame.variables)
        return Items(items)

    def _IfExp(self, node: ast.IfExp) -> Any:
        test = self.condition(self.evaluate(node.test))
        return self.choose(test, lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        def rest(values: list[ast.expr]) -> Any:
            first = self.evaluate(values[0])
            if len(values) == 1:
                return first
            sides = (lambda: rest(values[1:]), lambda: first)
            return self.choose(self.condition(first), *(sides if isinstance(node.op, ast.And) else sides[::-1]))

        return rest(node.values)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self.unary(node, self.evaluate(node.operand))

    def unary(self, node: ast.UnaryOp, value: Any) -> Any:
        if isinstance(node.op, ast.Not):
            return arithmetic.negation(self.builder, self.condition(value))
        function = UNARY[type(node.op)]
        if is_constant(value):
            return calls.fold(self.builder, function, value)
        if not arrays.is_array(value):
            arithmetic.common_type(self.builder, value)  # which refuses what is no number
        return arrays.elementwise(self.builder, partial(self.unary_of_number, function), [value])

    def unary_of_number(self, function: Callable[..., Any], number: Scalar) -> Any:
        builder = self.builder
        if function is operator.neg:
            return arithmetic.negative(builder, number)
        if function is operator.pos:
            return arithmetic.binary(builder, "mul", number, 1)
        if is_boolean(number):
            return arithmetic.negation(builder, number)
        return arithmetic.binary(builder, "xor", number, -1)

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.binary(type(node.op), self.evaluate(node.left), self.evaluate(node.right))

    def binary(self, kind: type, left: Any, right: Any) -> Any:
        builder = self.builder
        name, function = OPERATORS[kind]
        has_arrays = arrays.is_array(left) or arrays.is_array(right)
        if not has_arrays and (_is_sequence(left) or _is_sequence(right)):
            return self._of_sequences(kind, left, right)
        if is_constant(left) and is_constant(right):
            return calls.fold(builder, function, left, right)
        if name == "matmul":
            return self.call(np.dot, left, right)
        if has_arrays:
            return arrays.elementwise(builder, partial(self.binary_of_elements, kind), [left, right])
        arithmetic.common_type(builder, left, right)  # which refuses what is no number
        return self.binary_of_numbers(kind, left, right)

    def _of_sequences(self, kind: type, left: Any, right: Any) -> Any:
        """Join or repeat lists and tuples, whatever they hold."""
        if isinstance(left, str) and is_constant(right):
            return calls.fold(self.builder, OPERATORS[kind][1], left, right)
        sequence, other = (left, right) if _is_sequence(left) else (right, left)
        made = Items if isinstance(sequence, Items | list) else tuple
        if kind is ast.Add and _is_sequence(other) and isinstance(other, Items | list) == (made is Items):
            return made((*left, *right))
        if kind is ast.Mult and isinstance(other, int | np.integer):
            return made(tuple(sequence) * int(other))
        raise Unsupported(f"this operator cannot be compiled for {describe(left)} and {describe(right)}. Use an array.")

    def binary_of_numbers(self, kind: type, left: Any, right: Any) -> Any:
        name = OPERATORS[kind][0]
        if name == "pow":
            return self.inline(math_library.power, left, right)
        if name in ("floordiv", "mod") and (is_float(left) or is_float(right)):
            return self.inline(number_library.divide_down, left, right)[name == "mod"]
        return arithmetic.binary(self.builder, name, left, right)

    def binary_of_elements(self, kind: type, left: Any, right: Any) -> Any:
        """Where NumPy's operators differ from Python's."""
        if kind is ast.Add and is_boolean(left) and is_boolean(right):
            kind = ast.BitOr
        if kind is ast.Mult and is_boolean(left) and is_boolean(right):
            kind = ast.BitAnd
        if kind is ast.Div:
            left = arithmetic.convert(self.builder, left, arithmetic.common_type(self.builder, left, 0.0))
        return self.binary_of_numbers(kind, left, right)

    def _Compare(self, node: ast.Compare) -> Any:
        def rest(left: Any, at: int) -> Any:
            right = self.evaluate(node.comparators[at])
            holds = self.compare(node.ops[at], left, right)
            if at + 1 == len(node.ops):
                return holds
            return self.choose(self.condition(holds), lambda: rest(right, at + 1), lambda: holds)

        return rest(self.evaluate(node.left), 0)

    def compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        builder = self.builder
        if isinstance(kind, ast.Is | ast.IsNot):
            if is_number(left) and is_number(right) and not is_constant((left, right)):
                raise Unsupported("`is` compares objects, and these are numbers. Use ==.")
            return (left is right) == isinstance(kind, ast.Is)
        if isinstance(kind, ast.In | ast.NotIn):
            if is_constant(left) and (is_constant(right) or isinstance(right, dict)):
                found = calls.fold(builder, operator.contains, right, left)
            else:
                members = tuple(right) if isinstance(right, dict) else right
                if isinstance(right, set | frozenset):  # whose own order changes from run to run
                    members = tuple(sorted(right, key=repr))
                if isinstance(members, str | OneShot):
                    raise Undroppable(f"`in` cannot be compiled here for {describe(members)}. Use a tuple.")
                found = self.inline(stand_ins.contains, members, left)
            return found if isinstance(kind, ast.In) else arithmetic.negation(builder, found)
        name = COMPARISONS[type(kind)]
        if is_constant(left) and is_constant(right):
            return calls.fold(
                builder,
                getattr(operator, name),
                *(list(each) if isinstance(each, Items) else each for each in (left, right)),
            )
        if arrays.is_array(left) or arrays.is_array(right):
            return arrays.elementwise(builder, partial(self.compare_numbers, name), [left, right])
        if name in ("eq", "ne") and type(left) is type(right) and isinstance(left, tuple):
            equal: Any = len(left) == len(right)
            for pair in zip(left, right, strict=False):
                equal = arithmetic.both(builder, equal, self.condition(self.compare(ast.Eq(), *pair)))
            return equal if name == "eq" else arithmetic.negation(builder, equal)
        return self.compare_numbers(name, left, right)

    def compare_numbers(self, name: str, left: Any, right: Any) -> Any:
        return arithmetic.compare(self.builder, name, left, right)

    def _Attribute(self, node: ast.Attribute) -> Any:
        return self.attribute(self.evaluate(node.value), self.mangled(node.attr))

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Array | Scalar) or (isinstance(owner, np.ndarray) and name in calls.METHODS):
            return calls.attribute_of_array(self.builder, owner, name)
        if isinstance(owner, Items):
            raise Unsupported(
                f"a list cannot change while training, so it has no {name}. Use np.zeros(n), or PerAgent(0.0, size=n)."
            )
        if isinstance(owner, Iteration | OneShot | Method):
            raise Unsupported(f"{describe(owner)} has no {name} here.")
        if not isinstance(owner, Instance):
            return calls.fold(self.builder, getattr, owner, name, keep_array=True)
        if name in owner.attributes and owner.after is None:
            value = owner.attributes[name]
            if isinstance(value, Field):
                return Scalar(
                    self.builder.emit("load", value.buffer.type, ZERO, ZERO, buffer=value.buffer), value.low, value.high
                )
            return usable(f"self.{name}", value)
        classes = owner.kind.__mro__[owner.kind.__mro__.index(owner.after) + 1 if owner.after else 0 :]
        for found in (vars(each)[name] for each in classes if name in vars(each)):
            itself = replace(owner, after=None) if owner.after else owner
            self.builder.note_read("class attribute", owner.after, sys.intern(name), found)
            if isinstance(found, property) and isinstance(found.fget, FunctionType):
                return self.inline(found.fget, itself)
            return (
                Method(found, itself)
                if inspect.isfunction(found)
                else getattr(owner.kind, name)
                if isinstance(found, staticmethod | classmethod)
                else found
            )
        raise Unsupported(f"{owner.kind.__name__} has no {name}. {calls.suggest_attribute(owner, name)}")

    def _Subscript(self, node: ast.Subscript) -> Any:
        return self.item(self.evaluate(node.value), self.evaluate(node.slice))

    def item(self, container: Any, key: Any) -> Any:
        builder = self.builder
        if isinstance(container, Instance):
            return self.call(self.attribute(container, "__getitem__"), key)
        if isinstance(container, OneShot):
            raise Unsupported("an iterator cannot be indexed. Use list().")
        if is_constant(key) and not isinstance(container, Array | Scalar | Iteration):
            key = list(key) if isinstance(key, Items) else key  # NumPy takes a tuple as one index for each axis
            found = calls.fold(builder, operator.getitem, container, key, keep_array=True)
            return Items(found) if isinstance(container, Items) and isinstance(key, slice) else found
        if isinstance(container, dict):
            return self.inline(stand_ins.look_up, tuple(container.items()), key)
        if arrays.is_array(key) or isinstance(key, Items | list):
            return array_making.take(self, arrays.as_array(builder, container), arrays.as_array(builder, key))
        return arrays.read(builder, arrays.view(builder, arrays.as_array(builder, container), key))

    def _Call(self, node: ast.Call) -> Any:
        function = self.evaluate(node.func)
        if (function is any or function is all) and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp):
            return self._until_settled(node.args[0], function is any)
        if node.args and isinstance(node.args[0], ast.GeneratorExp) and _takes_every_item(function):
            arguments = [self.evaluate_whole(node.args[0]), *self._items(node.args[1:])]
        else:
            arguments = self._items(node.args)
        keywords: dict[str, Any] = {}
        for each in node.keywords:
            value = self.evaluate(each.value)
            if each.arg is None and not isinstance(value, dict):
                raise Unsupported(f"** takes a dict, and this is {describe(value)}.")
            keywords |= value if each.arg is None else {each.arg: value}
        if function is super and not arguments:
            itself = self.frame.variables[self.frame.function.__code__.co_varnames[0]]
            if not isinstance(itself, Instance):
                raise Unsupported("super() is compiled only in the methods of the class itself.")
            return replace(itself, after=source.outer_value(self.frame.function, "__class__"))
        return self.call(function, *arguments, **keywords)

    def _until_settled(self, node: ast.GeneratorExp, wanted: bool) -> Any:
        """any() or all(), which work out no item after the first that settles them."""
        before, paths = self.frame.variables, list[Path]()

        def leave_if(condition: Any, into: list[Path], result: Any) -> None:
            leaving, going_on = self.builder.branch(arithmetic.operand(self.builder, condition, BOOL))
            into.append(Path(leaving, self.frame.variables | result))
            self.builder.block = going_on

        def generate(clauses: list[ast.comprehension]) -> None:
            if not clauses:
                holds = self.condition(self.evaluate(node.elt))
                leave_if(holds if wanted else arithmetic.negation(self.builder, holds), paths, {RESULT: wanted})
                return
            for item in self.one_by_one(self.evaluate(clauses[0].iter)):
                self.bind(clauses[0].target, item)
                skipped: list[Path] = []
                for test in clauses[0].ifs:
                    if (passes := self.condition(self.evaluate(test))) is False:
                        break
                    leave_if(arithmetic.negation(self.builder, passes), skipped, {})
                else:
                    generate(clauses[1:])
                self.frame.variables = dict(
                    join(self.builder, [*skipped, Path(self.builder.block, self.frame.variables)]) or {}
                )

        if any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
            raise Unsupported(":= cannot be compiled in a comprehension. Use a loop.")
        self.frame.variables = dict(before)
        generate(node.generators)
        paths.append(Path(self.builder.block, self.frame.variables | {RESULT: not wanted}))
        kept = [Path(each.block, cells_of(each.variables) | {RESULT: each.variables[RESULT]}) for each in paths]
        joined = join(self.builder, kept) or {}
        self.frame.variables = before | cells_of(joined)
        return joined[RESULT]

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return calls.call(self, function, arguments, keywords)

    def iteration(self, value: Any) -> Iteration:
        builder = self.builder
        if isinstance(value, Iteration):
            return value
        if isinstance(value, OneShot):
            if value.is_used or value.loop is not self.loop:
                raise Undroppable("an iterator is empty once it has been used, so it cannot be kept. Use list().")
            value.is_used = True
            return value.items
        if isinstance(value, range):
            return iterators.range_of(self, value.start, value.stop, value.step)
        if arrays.is_array(value):
            array = arrays.as_array(builder, value)
            return Iteration(arrays.length_of(builder, array), lambda position: arrays.item(builder, array, position))
        if isinstance(value, Instance):
            length = self.call(self.attribute(value, "__len__"))
            return Iteration(length, lambda position: self.call(self.attribute(value, "_item"), position))
        if isinstance(value, set | frozenset):
            raise Unsupported("a set's order changes from run to run. Use a tuple, or sorted().")
        if is_number(value) or (
            not isinstance(value, tuple | list | dict | str | type) and not hasattr(value, "mapping")
        ):
            raise Unsupported(f"{describe(value)} cannot be gone through. Use a range, an array or a tuple.")
        items = calls.fold(builder, tuple, value)
        if len(items) > MOST_ITEMS:
            return self.iteration(self.long_sequence(items))
        return Iteration(len(items), items.__getitem__, is_mixed=True)

    def long_sequence(self, items: tuple[Any, ...]) -> Any:
        """Hold more items than a loop is unrolled for."""
        return calls.fold(self.builder, np.asarray, items, keep_array=True)

    def one_by_one(self, value: Any) -> Iterator[Any]:
        """Work out each item only when it is asked for, since what is done with one may change the next."""
        items = self.iteration(value)
        if not isinstance(items.length, int) or items.length > MOST_ITEMS:
            raise Unsupported(f"this needs a constant length, of at most {MOST_ITEMS}. Use a for loop.")
        for position in range(items.length):
            yield items.item(position)
        items.at_end()

    def unpack(self, value: Any) -> list[Any]:
        return list(self.one_by_one(value))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) and not isinstance(value, Iteration | Method)


def _takes_every_item(function: Any) -> bool:
    is_join = isinstance(getattr(function, "__self__", None), str) and function.__name__ == "join"
    return is_join or any(function is known for known in TAKE_EVERY_ITEM)


def usable(name: str, value: Any) -> Any:
    if isinstance(value, Unusable):
        raise Unsupported(f"{name} {value.reason}.")
    return value
