"""Translating the syntax of expressions. The method for each kind of node bears its name."""

import ast
import math
import sys
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gpu_core.compiler.frontend import arithmetic, source
from gpu_core.compiler.frontend.evaluator import RESULT
from gpu_core.compiler.frontend.joins import Path, Variables, cells_of
from gpu_core.compiler.frontend.operations import MOST_ITEMS, NEEDS_CONSTANT_LENGTH, Operations
from gpu_core.compiler.frontend.operators import OPERATORS
from gpu_core.compiler.frontend.values import (
    Entries,
    Instance,
    Items,
    NeedsLoop,
    Scalar,
    Truth,
    Unsupported,
    Value,
    describe,
    is_constant,
    usable,
)
from gpu_core.compiler.ir import BOOL

REFUSALS: dict[type, str] = {
    ast.Lambda: "a lambda cannot be compiled. Write a method or a function; for a key, use np.argmax.",
    ast.GeneratorExp: "a generator is worked out as it is used, and so cannot be kept. Use a list, in square brackets.",
    ast.Set: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.SetComp: "a set cannot be compiled. Use a tuple, or mark its members in a table.",
    ast.DictComp: "a dict cannot be made while training. Use a table or an array.",
}
# These go through all of their first argument at once, so a generator that is given to them is as good as a list.
TAKE_EVERY_ITEM = (sum, min, max, list, tuple, sorted, set, frozenset, dict, deque, Counter, math.fsum, math.prod)


class Expressions(Operations):
    """The layer of the translator that takes an expression apart, in the order in which Python works it out."""

    @abstractmethod
    def bind(self, target: ast.expr, value: Value) -> None:
        """Translate `target = value`."""

    def evaluate(self, node: ast.expr) -> Value:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            otherwise = f"`{ast.unparse(node)}` cannot be compiled. Use plain statements."
            raise Unsupported(REFUSALS.get(type(node), otherwise))
        return method(node)

    def evaluate_whole(self, node: ast.expr) -> Value:
        """Evaluate what is about to be gone through from end to end, with nothing done in between."""
        return self._ListComp(node) if isinstance(node, ast.GeneratorExp) else self.evaluate(node)

    def evaluate_test(self, node: ast.expr) -> Truth:
        return self.condition(self.evaluate(node))

    def _evaluate_items(self, nodes: list[ast.expr]) -> list[Value]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.unpack(self.evaluate_whole(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _Constant(self, node: ast.Constant) -> Value:
        return node.value

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        raise Unsupported(f"text cannot be made while training. {self.builder.module.advice.for_text}")

    def _Name(self, node: ast.Name) -> Value:
        frame = self.frame
        if node.id in frame.variables:
            return usable(node.id, frame.variables[node.id])
        undefined = f"{node.id} is not defined here. Assign it first, or import it at the top of the file."
        code = frame.function.__code__
        if node.id in code.co_varnames or node.id in code.co_cellvars:  # a local, which hides any global
            raise Unsupported(undefined)
        try:
            value = source.outer_value(frame.function, self.mangled(node.id))
        except KeyError:
            raise Unsupported(undefined) from None
        if self.builder.in_users_code:
            self.builder.note_read("name", frame.function, sys.intern(node.id), value)
        return value

    def mangled(self, name: str) -> str:
        """Return a name as Python looks it up: within a class, it spells __name as _Class__name."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        *outer, _ = self.frame.function.__code__.co_qualname.split(".")
        # In a qualified name, <locals> follows each function. The other scopes are classes.
        scopes = zip(outer, [*outer[1:], ""], strict=False)
        classes = [scope for scope, inner in scopes if "<locals>" not in (scope, inner)]
        return f"_{classes[-1].lstrip('_')}{name}" if classes else name

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.bind(node.target, value)
        return value

    def _Tuple(self, node: ast.Tuple) -> Value:
        return tuple(self._evaluate_items(node.elts))

    def _List(self, node: ast.List) -> Value:
        return Items(self._evaluate_items(node.elts))

    def _Dict(self, node: ast.Dict) -> Value:
        keys = [self.evaluate(key) for key in node.keys if key]  # there is none for **other
        if len(keys) < len(node.keys) or not all(map(is_constant, keys)):
            raise Unsupported(f"a dict's keys must be constants. {self.builder.module.advice.for_dict_key}")
        return Entries(zip(keys, map(self.evaluate, node.values), strict=True))

    def _Slice(self, node: ast.Slice) -> slice:
        ends = [self.evaluate(end) if end else None for end in (node.lower, node.upper, node.step)]
        return slice(*ends)

    def _begin_comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        """Give a comprehension variables of its own."""
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):  # which would assign the function's
            raise Unsupported(":= cannot be compiled in a comprehension. Use a loop.")
        self.frame.outside.append(self.frame.variables)
        self.frame.variables = dict(self.frame.variables)

    def _end_comprehension(self, variables: Variables) -> None:
        self.frame.variables = self.frame.outside.pop() | cells_of(variables)

    def _items_of_clause(self, clause: ast.comprehension) -> Iterator[Value]:
        items = self.iteration(self.evaluate(clause.iter))
        if not isinstance(items.length, int) or items.length > MOST_ITEMS:
            raise NeedsLoop(NEEDS_CONSTANT_LENGTH)
        return self.one_by_one(items)

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        items: list[Value] = []

        def generate(clauses: list[ast.comprehension]) -> None:
            if not clauses:
                items.append(self.evaluate(node.elt))
                return
            for item in self._items_of_clause(clauses[0]):
                self.bind(clauses[0].target, item)
                if all(map(passes, clauses[0].ifs)):
                    generate(clauses[1:])

        def passes(test: ast.expr) -> bool:
            holds = self.evaluate_test(test)
            if isinstance(holds, Scalar):
                raise NeedsLoop("a list's length must be constant. Use np.flatnonzero, a mask, or a loop.")
            return holds

        self._begin_comprehension(node)
        generate(node.generators)
        self._end_comprehension(self.frame.variables)
        return Items(items)

    def _until_settled(self, node: ast.GeneratorExp, wanted: bool) -> Value:
        """Translate any() or all() of a generator, which work out no item after the first that is `wanted`."""
        builder = self.builder
        settled: list[Path] = []

        def leave_if(condition: Truth, paths: list[Path], variables: Variables) -> None:
            leaving, builder.block = builder.branch(arithmetic.operand(builder, condition, BOOL))
            paths.append(Path(leaving, variables))

        def with_answer(answer: bool) -> Variables:
            return cells_of(self.frame.variables) | {RESULT: answer}

        def generate(clauses: list[ast.comprehension]) -> None:
            if not clauses:
                holds = self.evaluate_test(node.elt)
                settles = holds if wanted else arithmetic.negation(builder, holds)
                leave_if(settles, settled, with_answer(wanted))
                return
            for item in self._items_of_clause(clauses[0]):
                self.bind(clauses[0].target, item)
                skipped: list[Path] = []
                if all(may_pass(test, skipped) for test in clauses[0].ifs):
                    generate(clauses[1:])
                self.frame.variables = dict(self.joins.join([*skipped, Path(builder.block, self.frame.variables)]))

        def may_pass(test: ast.expr, skipped: list[Path]) -> bool:
            passes = self.evaluate_test(test)
            if passes is False:
                return False
            leave_if(arithmetic.negation(builder, passes), skipped, dict(self.frame.variables))
            return True

        self._begin_comprehension(node)
        generate(node.generators)
        joined = self.joins.join([*settled, Path(builder.block, with_answer(not wanted))])
        self._end_comprehension(joined)
        return joined[RESULT]

    def _IfExp(self, node: ast.IfExp) -> Value:
        test = self.evaluate_test(node.test)
        return self.choose(test, partial(self.evaluate, node.body), partial(self.evaluate, node.orelse))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        def from_position(position: int) -> Value:
            value = self.evaluate(node.values[position])
            if position + 1 == len(node.values):
                return value
            go_on = partial(from_position, position + 1)
            if isinstance(node.op, ast.And):
                return self.choose(self.condition(value), go_on, lambda: value)
            return self.choose(self.condition(value), lambda: value, go_on)

        return from_position(0)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        return self.unary(node.op, self.evaluate(node.operand))

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.binary(OPERATORS[type(node.op)], self.evaluate(node.left), self.evaluate(node.right))

    def _Compare(self, node: ast.Compare) -> Value:
        def from_position(position: int, left: Value) -> Value:
            right = self.evaluate(node.comparators[position])
            holds = self.compare(node.ops[position], left, right)
            if position + 1 == len(node.ops):
                return holds
            return self.choose(self.condition(holds), partial(from_position, position + 1, right), lambda: holds)

        return from_position(0, self.evaluate(node.left))

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.evaluate(node.value), self.mangled(node.attr))

    def _Subscript(self, node: ast.Subscript) -> Value:
        return self.item(self.evaluate(node.value), self.evaluate(node.slice))

    def _Call(self, node: ast.Call) -> Value:
        return self.call_written(self.evaluate(node.func), node)

    def call_written(self, function: Value, node: ast.Call) -> Value:
        """Translate a call whose function has been worked out, and whose arguments have not."""
        first = node.args[0] if node.args else None
        if isinstance(first, ast.GeneratorExp) and len(node.args) == 1 and (function is any or function is all):
            return self._until_settled(first, wanted=function is any)
        if isinstance(first, ast.GeneratorExp) and _takes_every_item(function):
            arguments = [self.evaluate_whole(first), *self._evaluate_items(node.args[1:])]
        else:
            arguments = self._evaluate_items(node.args)
        keywords = self._evaluate_keywords(node.keywords)
        if function is super and not arguments:
            return self._super()
        return self.call(function, *arguments, **keywords)

    def _evaluate_keywords(self, nodes: list[ast.keyword]) -> dict[str, Value]:
        keywords: dict[str, Value] = {}
        for node in nodes:
            value = self.evaluate(node.value)
            if node.arg is not None:
                keywords[node.arg] = value
            elif isinstance(value, dict):
                keywords |= value
            else:
                raise Unsupported(f"** takes a dict, and this is {describe(value)}.")
        return keywords

    def _super(self) -> Instance:
        function = self.frame.function
        itself = self.frame.variables[function.__code__.co_varnames[0]]
        if not isinstance(itself, Instance):
            raise Unsupported("super() is compiled only in the methods of the class itself.")
        return replace(itself, after=source.outer_value(function, "__class__"))


def _takes_every_item(function: Value) -> bool:
    is_join = isinstance(getattr(function, "__self__", None), str) and getattr(function, "__name__", "") == "join"
    return is_join or any(function is known for known in TAKE_EVERY_ITEM)
