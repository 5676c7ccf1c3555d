"""Translating expressions. What is constant, Python works out."""

import ast
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler import arithmetic, arrays, calls, source
from gpu_core.compiler.builder import ZERO, Builder
from gpu_core.compiler.ir import BOOL
from gpu_core.compiler.joins import Path, Variables, cells_of, join
from gpu_core.compiler.library import arrays as array_library
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.values import (
    Array,
    Entries,
    Field,
    Instance,
    Items,
    Iteration,
    Method,
    Scalar,
    Unsupported,
    Unusable,
    describe,
    is_boolean,
    is_constant,
    is_float,
    is_number,
)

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
    ast.JoinedStr: "text cannot be made while training. Keep numbers in a table, or a PerAgent.",
    ast.Set: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.SetComp: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.DictComp: "a dict cannot be made while training. Use a table or an array.",
}
MOST_ITEMS = 256  # of a comprehension, or a tuple that a loop goes through
RESULT = "<result>"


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

    def condition(self, value: Any) -> Any:
        if isinstance(value, Array) or arrays.is_array(value):
            raise Unsupported("an array is neither true nor false. Use np.any, np.all or len.")
        if (isinstance(value, Instance) and hasattr(value.kind, "__len__")) or isinstance(value, Iteration):
            value = self.iteration(value).length
        return arithmetic.truth(self.builder, value)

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
        try:
            if node.id not in self.frame.function.__code__.co_varnames:
                return source.outer_value(self.frame.function, node.id)
        except KeyError:
            pass
        raise Unsupported(f"{node.id} is not defined here. Assign it first, or import it at the top of the file.")

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target, value := self.evaluate(node.value))
        return value

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            items += self.unpack(self.evaluate(node.value)) if isinstance(node, ast.Starred) else [self.evaluate(node)]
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
            for each in self.unpack(self.evaluate(clauses[0].iter)):
                self.bind(clauses[0].target, each)
                tests = [self.condition(self.evaluate(test)) for test in clauses[0].ifs]
                if not all(map(is_constant, tests)):
                    raise Unsupported("a list's length must be constant. Use np.flatnonzero, a mask, or a loop.")
                if all(tests):
                    generate(clauses[1:])

        if any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
            raise Unsupported(":= cannot be compiled in a comprehension. Use a loop.")
        self.frame.variables = dict(before)
        generate(node.generators)
        self.frame.variables = before | cells_of(self.frame.variables)
        return Items(items)

    _GeneratorExp = _ListComp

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
        builder = self.builder
        if isinstance(node.op, ast.Not):
            return arithmetic.negation(builder, self.condition(value))
        if is_constant(value):
            return calls.fold(builder, UNARY[type(node.op)], value)

        def of_number(number: Any) -> Any:
            if isinstance(node.op, ast.Invert):
                return (
                    arithmetic.negation(builder, number)
                    if is_boolean(number)
                    else arithmetic.binary(builder, "xor", number, -1)
                )
            return (
                arithmetic.negative(builder, number)
                if isinstance(node.op, ast.USub)
                else arithmetic.binary(builder, "mul", number, 1)
            )

        return arrays.elementwise(builder, of_number, [value])

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.binary(type(node.op), self.evaluate(node.left), self.evaluate(node.right))

    def binary(self, kind: type, left: Any, right: Any) -> Any:
        builder, (name, function) = self.builder, OPERATORS[kind]
        is_sequence = [isinstance(each, tuple | list) for each in (left, right)]
        if any(is_sequence) and not (arrays.is_array(left) or arrays.is_array(right)):
            joined = calls.fold(
                builder, function, *(tuple(each) if isinstance(each, list) else each for each in (left, right))
            )
            return Items(joined) if isinstance(left, Items | list) or isinstance(right, Items | list) else joined
        if is_constant(left) and is_constant(right):
            return calls.fold(builder, function, left, right)
        if name == "matmul":
            return self.inline(array_library.dot_, left, right)
        if (
            isinstance(left, Array)
            or isinstance(right, Array)
            or any(is_sequence)
            or not (is_number(left) and is_number(right))
        ):
            if not (arrays.is_array(left) or arrays.is_array(right)):
                arithmetic.common_type(builder, left, right)  # which refuses what is no number
            return arrays.elementwise(builder, lambda *pair: self._of_elements(kind, *pair), [left, right])
        if name == "pow":
            return self.inline(math_library.power, left, right)
        if name in ("floordiv", "mod") and (is_float(left) or is_float(right)):
            return self.inline(number_library.divide_down, left, right)[name == "mod"]
        return arithmetic.binary(builder, name, left, right)

    def _of_elements(self, kind: type, left: Any, right: Any) -> Any:
        """Where NumPy's operators differ from Python's."""
        if kind is ast.Add and is_boolean(left) and is_boolean(right):
            kind = ast.BitOr
        if kind is ast.Div:
            left = arithmetic.convert(self.builder, left, arithmetic.common_type(self.builder, left, 0.0))
        return self.binary(kind, left, right)

    def _Compare(self, node: ast.Compare) -> Any:
        def rest(left: Any, at: int) -> Any:
            right = self.evaluate(node.comparators[at])
            holds = self.compare(node.ops[at], left, right)
            if at + 1 == len(node.ops):
                return holds
            return self.choose(self.condition(holds), lambda: rest(right, at + 1), lambda: False)

        return rest(self.evaluate(node.left), 0)

    def compare(self, kind: ast.cmpop, left: Any, right: Any) -> Any:
        builder = self.builder
        if isinstance(kind, ast.Is | ast.IsNot):
            if (isinstance(left, Scalar) or isinstance(right, Scalar)) and left is not None and right is not None:
                raise Unsupported("`is` compares objects, and these are numbers. Use ==.")
            return (left is right) == isinstance(kind, ast.Is)
        if isinstance(kind, ast.In | ast.NotIn):
            if is_constant(left) and (is_constant(right) or isinstance(right, dict)):
                found = calls.fold(builder, operator.contains, right, left)
            else:
                found = self.inline(
                    array_library.contains, tuple(right) if isinstance(right, set | frozenset | dict) else right, left
                )
            return found if isinstance(kind, ast.In) else arithmetic.negation(builder, found)
        name = COMPARISONS[type(kind)]
        if is_constant(left) and is_constant(right):
            return calls.fold(
                builder,
                getattr(operator, name),
                *(list(each) if isinstance(each, Items) else each for each in (left, right)),
            )
        if arrays.is_array(left) or arrays.is_array(right):
            return arrays.elementwise(builder, lambda *pair: arithmetic.compare(builder, name, *pair), [left, right])
        if name in ("eq", "ne") and type(left) is type(right) and isinstance(left, tuple):
            equal: Any = len(left) == len(right)
            for pair in zip(left, right, strict=False):
                equal = arithmetic.both(builder, equal, self.condition(self.compare(ast.Eq(), *pair)))
            return equal if name == "eq" else arithmetic.negation(builder, equal)
        return arithmetic.compare(builder, name, left, right)

    def _Attribute(self, node: ast.Attribute) -> Any:
        return self.attribute(self.evaluate(node.value), node.attr)

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Array | Scalar) or (isinstance(owner, np.ndarray) and name in calls.METHODS):
            return calls.attribute_of_array(self.builder, owner, name)
        if isinstance(owner, Items):
            raise Unsupported(
                f"a list cannot change while training, so it has no {name}. Use np.zeros(n), or PerAgent(0.0, size=n)."
            )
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
        if is_constant(key) and not isinstance(container, Array | Scalar | Iteration):
            key = list(key) if isinstance(key, Items) else key  # NumPy takes a tuple as one index for each axis
            found = calls.fold(builder, operator.getitem, container, key, keep_array=True)
            return Items(found) if isinstance(container, Items) and isinstance(key, slice) else found
        if isinstance(container, dict):
            return self.inline(array_library.look_up, tuple(container.items()), key)
        if arrays.is_array(key) or isinstance(key, Items | list):
            return self.inline(array_library.take, arrays.as_array(builder, container), arrays.as_array(builder, key))
        return arrays.read(builder, arrays.view(builder, arrays.as_array(builder, container), key))

    def _Call(self, node: ast.Call) -> Any:
        function = self.evaluate(node.func)
        if (function is any or function is all) and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp):
            return self._until_settled(node.args[0], function is any)
        arguments, keywords = self._items(node.args), dict[str, Any]()
        for each in node.keywords:
            keywords |= {each.arg: self.evaluate(each.value)} if each.arg else self.evaluate(each.value)
        if function is super and not arguments:
            itself = self.frame.variables[self.frame.function.__code__.co_varnames[0]]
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
            for each in self.unpack(self.evaluate(clauses[0].iter)):
                self.bind(clauses[0].target, each)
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
        if isinstance(value, range):
            return calls.range_of(self, value.start, value.stop, value.step)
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
            return self.iteration(calls.fold(builder, np.asarray, items, keep_array=True))
        return Iteration(len(items), items.__getitem__, is_mixed=True)

    def unpack(self, value: Any) -> list[Any]:
        length, item, _ = self.iteration(value)
        if not isinstance(length, int) or length > MOST_ITEMS:
            raise Unsupported(f"this needs a constant length, of at most {MOST_ITEMS}. Use a for loop.")
        return [item(position) for position in range(length)]


def usable(name: str, value: Any) -> Any:
    if isinstance(value, Unusable):
        raise Unsupported(f"{name} {value.reason}.")
    return value
