"""Translating the comprehensions whose filter or length is known only at run time.

One that is constant is written out item by item. Any other becomes the function that a person would write for it,
with a loop, and that is inlined. A sum or a count of one makes no list.
"""

import ast
from collections.abc import Callable
from functools import partial

from gpu_core.compiler.frontend import source
from gpu_core.compiler.frontend.objects.layers.closures import ClosureTranslator
from gpu_core.compiler.frontend.values import Entries, NeedsLoop, Unsupported, Value, is_constant
from gpu_core.compiler.library import stand_ins
from gpu_core.compiler.library.faults import NO_NEXT_ITEM

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
SO_FAR = "<so far>"  # a variable that no code can name


def _so_far() -> ast.Name:
    return ast.Name(SO_FAR, ast.Load())


def _keep(value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(SO_FAR, ast.Store())], value)


def known(value: Value) -> ast.expr:
    """Make an expression for a value that has been worked out."""
    node = ast.Constant(None)
    node.value = value  # type: ignore[assignment]
    return node


def _call(function: Value, *arguments: ast.expr) -> ast.expr:
    return ast.Call(known(function), list(arguments), [])


def _add_by(method: str, item: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Attribute(_so_far(), method, ast.Load()), [item], []))


def _loops(node: Comprehension, body: list[ast.stmt]) -> ast.stmt:
    """Return the comprehension's clauses as `for` and `if` statements around a body."""
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        body = [ast.For(clause.target, clause.iter, body, [])]
    return body[0]


class ComprehensionTranslator(ClosureTranslator):
    """Falls back on a loop for a comprehension that cannot be written out."""

    def _written_out_or(self, written_out: Callable[[], Value], as_loop: Callable[[], Value]) -> Value:
        checkpoint = self.checkpoint()
        try:
            return written_out()
        except NeedsLoop:
            self.roll_back(checkpoint)
        return as_loop()

    def _inline_loop(self, node: Comprehension, body: list[ast.stmt]) -> Value:
        """Translate the statements that stand for a comprehension, as a function of their own."""
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):  # which would assign the function's
            raise Unsupported(":= cannot be compiled in a comprehension. Use a loop.")
        tree = source.function_with(body, "the comprehension", node)
        # Its first iterable may have the name of one of its own variables, so none of those is hidden.
        names = self.frame.names_at(len(self.frame.outside))
        self.enter(self.frame.function, tree, names, self.closure(tree).place)
        self.frame.variables.update(names)
        return self.run_call(tree)

    def _gathered(self, node: Comprehension, empty: ast.expr, add: ast.stmt) -> Value:
        return self._inline_loop(node, [_keep(empty), _loops(node, [add]), ast.Return(_so_far())])

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        as_loop = partial(self._gathered, node, ast.List([], ast.Load()), _add_by("append", node.elt))
        return self._written_out_or(partial(self._written_out_list, node), as_loop)

    def _written_out_list(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        return super()._ListComp(node)

    def _SetComp(self, node: ast.SetComp) -> Value:
        return self._gathered(node, _call(set), _add_by("add", node.elt))

    def _DictComp(self, node: ast.DictComp) -> Value:
        def written_out() -> Value:
            pair = ast.Tuple([node.key, node.value], ast.Load())
            pairs = self.unpack(self._written_out_list(ast.ListComp(pair, node.generators)))
            entries = [self.unpack(entry) for entry in pairs]
            if not all(is_constant(key) for key, _ in entries):
                return self.dict_with_unknown_keys()
            return Entries((key, value) for key, value in entries)

        # Python works out the key before the value, as update() does with a pair.
        entry = ast.List([ast.Tuple([node.key, node.value], ast.Load())], ast.Load())
        as_loop = partial(self._gathered, node, ast.Dict([], []), _add_by("update", entry))
        return self._written_out_or(written_out, as_loop)

    def dict_with_unknown_keys(self) -> Value:
        return self.heap.own(self.builder.opaque("a dict's keys must be constants. Use an array."))

    def _Dict(self, node: ast.Dict) -> Value:
        parts: list[Value] = []  # each dict that ** gives, and a list of one pair for each key that is written
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                parts.append(self.call(dict, self.evaluate(value)))  # a copy, which later entries cannot change
            else:
                parts.append([(self.evaluate(key), self.evaluate(value))])
        pairs = [part[0] for part in parts if isinstance(part, list)]
        if not all(is_constant(key) for key, _ in pairs):
            return self.dict_with_unknown_keys()
        if len(pairs) == len(parts):
            return Entries(pairs)
        made = self.current(Entries())
        for part in parts:
            added = Entries(part) if isinstance(part, list) else part
            self.call(self.attribute(self.current(made), "update"), self.current(added))
        return made

    def _until_settled(self, node: ast.GeneratorExp, wanted: bool) -> Value:
        test = node.elt if wanted else ast.UnaryOp(ast.Not(), node.elt)
        settle = ast.If(test, [ast.Return(known(wanted))], [])
        as_loop = partial(self._inline_loop, node, [_loops(node, [settle]), ast.Return(known(not wanted))])
        return self._written_out_or(partial(super()._until_settled, node, wanted), as_loop)

    def call_written(self, function: Value, node: ast.Call) -> Value:
        first = node.args[0] if node.args else None
        if node.keywords or not isinstance(first, ast.GeneratorExp | ast.ListComp):
            return super().call_written(function, node)
        if function is next and isinstance(first, ast.GeneratorExp) and len(node.args) <= 2:
            return self._first_item(first, node.args[1:])
        is_count = function is len and isinstance(first, ast.ListComp)
        if len(node.args) > 1 or not (is_count or function is sum):
            return super().call_written(function, node)

        def written_out() -> Value:
            return self.call(function, self.current(self._written_out_list(first)))

        return self._written_out_or(written_out, partial(self._count if is_count else self._sum, first))

    def _count(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        one_more = _keep(ast.BinOp(_so_far(), ast.Add(), known(1)))
        loops = _loops(node, [ast.Expr(node.elt), one_more])
        return self._inline_loop(node, [_keep(known(0)), loops, ast.Return(_so_far())])

    def _sum(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        loops = _loops(node, [_keep(_call(stand_ins.summed_with, _so_far(), node.elt))])
        total = _call(stand_ins.total_of, _so_far())
        return self._inline_loop(node, [_keep(known(stand_ins.NOTHING_SUMMED)), loops, ast.Return(total)])

    def _first_item(self, node: ast.GeneratorExp, default: list[ast.expr]) -> Value:
        """Translate next(), which works out no later item. Python works out the default first."""
        if any(isinstance(part, ast.Call) for given in default for part in ast.walk(given)):
            raise Unsupported("next() is compiled with a default that calls nothing. Give the default a name first.")
        ending: ast.stmt = ast.Raise(known(NO_NEXT_ITEM))
        if default:
            ending = ast.Return(known(self.evaluate(default[0])))
        return self._inline_loop(node, [_loops(node, [ast.Return(node.elt)]), ending])

    def _Raise(self, node: ast.Raise) -> None:
        if isinstance(node.exc, ast.Constant) and node.exc.value is NO_NEXT_ITEM:
            self.builder.fail(NO_NEXT_ITEM)
            self.is_live = False
        else:
            super()._Raise(node)
