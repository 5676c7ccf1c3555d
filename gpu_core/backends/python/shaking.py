"""Telling a real difference from rounding, by running a step again with every inexact number shaken.

Compiled code rounds each result to float32, where Python often keeps float64, and has its own exp and log. How much
that can matter depends on the rule: a difference of large terms magnifies it, and a near-tie turns it into another
branch. So the step is run several times in Python, with a random error of a few float32 units added to each inexact
result (Monte Carlo arithmetic). The spread of the outcomes then grows with the largest operand, and a near-tie shows
as a decision that changes. The compiler plays no part in this, so a wrong translation cannot excuse itself.
"""

import ast
import copy
import inspect
import itertools
import operator
from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FunctionType, GeneratorType, MethodType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.source import is_users, nested, tree_of
from gpu_core.compiler.frontend.values import Unsupported

NOISE = 2.0**-19  # the largest relative error that is added: 16 to 32 units in the last place of a float32
SHORT_BITS = 12  # a number with no more significant bits, such as 3 or 0.25, is taken to be exact
SHAKER = "_qsweep_shaker"  # the variable by which rewritten code knows its `Shaker`
# Our own modules whose arithmetic a rule can lead to. The rest are exact, or work on the bits of floats.
PRIMITIVES = ("gpu_core.compiler.library.primitives", "gpu_core.learners.states")
OUR_RULES = tuple(f"gpu_core.learners.{name}" for name in ("base", "exploration", "traces", "rules"))
PURE_PACKAGES = ("builtins", "math", "numpy")
# Functions that only move or choose among their arguments. Some give views, and so must get the arrays themselves.
EXACT = {
    *("max", "min", "amax", "amin", "maximum", "minimum", "best_value", "larger", "abs", "fabs", "absolute", "where"),
    *("clip", "sort", "roll", "append", "concatenate", "flatten", "item", "tolist", "view", "fill", "float"),
    *("array", "asarray", "copy", "zeros", "ones", "empty", "full", "zeros_like", "ones_like", "empty_like"),
    *("float32", "float64", "tuple", "list", "zip", "enumerate", "reversed", "len", "isinstance"),
}
WHOLE = {"floor", "ceil", "rint", "sign", "astype"}  # these add no error, but can magnify their argument's
OPERATORS = {
    **{"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv},
    **{"FloorDiv": operator.floordiv, "Mod": operator.mod, "Pow": operator.pow, "MatMult": operator.matmul},
}
_comparisons = itertools.count()  # numbers those that have been rewritten


def _is_float(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f"
    return isinstance(value, float | np.floating)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray)


def _is_long(numbers: Any) -> Any:
    scaled = np.frexp(numbers)[0] * 2**SHORT_BITS
    return scaled != np.rint(scaled)


def _is_not_single(numbers: Any) -> Any:
    return numbers != numbers.astype(np.float32)


def _always(numbers: Any) -> Any:
    return True


class NearTie(Exception):
    """Shaking has changed a decision."""


class Shaker:
    """Runs functions with their arithmetic shaken, and notes what they decide."""

    def __init__(self) -> None:
        self.noise = 0.0
        self.random = np.random.default_rng(0)
        self.decisions: list[Any] = []
        self.expected: list[Any] | None = None
        self.has_nan = False  # whether an action was picked among values that hold NaN, which each core does its way
        self._twins: dict[FunctionType, FunctionType | None] = {}
        self._compared: dict[int, Any] = {}  # the last operand of each comparison

    def begin(self, expected: list[Any] | None = None) -> None:
        """Start a run. The first has no noise. A later one is given its decisions, and raises `NearTie` at another."""
        self.noise = 0.0 if expected is None else NOISE
        self.expected = expected
        self.decisions = []
        self.has_nan = False

    def _shake(self, value: Any, is_inexact: Callable[[Any], Any]) -> Any:
        """Gives a value of the same type, which a float32 can hold."""
        if type(value) in (list, tuple):
            return type(value)(self._shake(part, is_inexact) for part in value)
        if not (self.noise and _is_float(value)):
            return value
        numbers = np.asarray(value, np.float64)
        error = self.noise * self.random.uniform(-1, 1, numbers.shape) * is_inexact(numbers)
        shaken = (numbers * (1 + error)).astype(np.float32)
        if np.array_equal(shaken, numbers):
            return value
        return np.asarray(shaken, value.dtype) if isinstance(value, np.ndarray) else type(value)(shaken)

    def _note(self, value: Any) -> Any:
        """Of a float, it is a decision whether it is negative, zero, positive or infinite."""
        if _is_float(value):
            numbers = np.asarray(value)
            decision = [(numbers > 0).tolist(), (numbers < 0).tolist(), np.isinf(numbers).tolist()]
        elif _is_number(value) or isinstance(value, np.bool_):
            decision = np.asarray(value).tolist()
        else:
            return value
        position = len(self.decisions)
        # It stops at once, since a loop that waits for an error to vanish might never end.
        if self.expected is not None and self.expected[position : position + 1] != [decision]:
            raise NearTie
        self.decisions.append(decision)
        return value

    # Rewritten code calls the methods from here on.
    def operand(self, value: Any) -> Any:
        """Compiled code would have rounded a float64."""
        return self._shake(value, _is_not_single)

    def accumulated(self, value: Any) -> Any:
        """After `name += ...`. An array must stay the one that it is, and is shaken when it is next used."""
        return value if isinstance(value, np.ndarray) else self._note(self._shake(value, _is_long))

    def binary(self, name: str, left: Any, right: Any) -> Any:
        if name in ("Pow", "MatMult"):
            return self._inexact_call(OPERATORS[name], (left, right), {})
        result = OPERATORS[name](self.operand(left), self.operand(right))
        return self._note(self._shake(result, _is_long)) if _is_number(result) else result

    def compared(self, comparison: int, position: int, value: Any) -> Any:
        """The order of two operands is the decision, since shaking would never make them equal."""
        value = self.operand(value)
        previous = self._compared.get(comparison)
        self._compared[comparison] = value
        if position and _is_number(previous):
            candidates = value if isinstance(value, tuple | list | set | frozenset | dict) else [value]
            for candidate in filter(_is_number, candidates):
                self._note_order(previous, candidate)
        return value

    def _note_order(self, left: Any, right: Any) -> None:
        if _is_float(left) or _is_float(right):
            self._note(np.subtract(left, right, dtype=np.float64))

    def attribute(self, owner: Any, name: str) -> Any:
        declared = inspect.getattr_static(type(owner), name, None)
        if isinstance(declared, property) and declared.fget and (twin := self._twin(declared.fget)):
            return twin(owner)
        return getattr(owner, name)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, MethodType) and (twin := self._twin(function.__func__)):
            return twin(function.__self__, *arguments, **keywords)
        if twin := self._twin(function):
            return twin(*arguments, **keywords)
        name = getattr(function, "__name__", "")
        if name in ("best_value", "pick"):
            self.has_nan |= bool(np.isnan(arguments[0]).any())
        if name in EXACT:
            return function(*arguments, **keywords)
        if isinstance(getattr(function, "__self__", None), np.ndarray | np.generic):
            arguments = (function.__self__, *arguments)
            function = getattr(type(function.__self__), name)
        elif not _is_pure(function):
            # A draw, or a part of ours with effects. It may be called only once.
            shaken = {key: self.operand(value) for key, value in keywords.items()}
            return self._note(self._shake(function(*self.operand(arguments), **shaken), _is_long))
        if name == "sum" and isinstance(arguments[0], GeneratorType):
            arguments = (list(arguments[0]), *arguments[1:])
        if name in WHOLE:
            return self._note(function(*self.operand(arguments), **keywords))
        return self._inexact_call(function, arguments, keywords)

    def _inexact_call(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = function(*self.operand(arguments), **keywords)
        if self.noise and _is_float(result):
            # Shaking its arguments too shows any cancellation within it, as in a sum.
            result = self._shake(function(*self._shake(arguments, _is_long), **keywords), _always)
        return self._note(result)

    def _twin(self, function: Any) -> FunctionType | None:
        """The function rewritten to call this shaker; None for a function that is to be called as it is."""
        if not isinstance(function, FunctionType):
            return None
        if function not in self._twins:
            self._twins[function] = _rewritten(function, self) if _is_part_of_rule(function) else None
        return self._twins[function]


def _is_pure(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return True
    module = getattr(function, "__module__", None) or ""
    return not isinstance(function, partial) and (module.partition(".")[0] in PURE_PACKAGES or module in PRIMITIVES)


def _is_part_of_rule(function: FunctionType) -> bool:
    module = function.__globals__.get("__name__", "")
    if not is_users(function):
        return module.startswith(OUR_RULES)
    return module.partition(".")[0] not in PURE_PACKAGES


def _ask(method: str, *arguments: Any) -> ast.Call:
    """`SHAKER.method(*arguments)`. An argument that is no syntax tree is a constant."""
    nodes = [argument if isinstance(argument, ast.expr) else ast.Constant(argument) for argument in arguments]
    return ast.Call(ast.Attribute(ast.Name(SHAKER, ast.Load()), method, ast.Load()), nodes, [])


class Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        name = type(node.op).__name__
        return _ask("binary", name, node.left, node.right) if name in OPERATORS else node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        node.value = _ask("operand", node.value)
        if not isinstance(node.target, ast.Name):
            return [node]
        name = node.target.id
        return [node, ast.Assign([ast.Name(name, ast.Store())], _ask("accumulated", ast.Name(name, ast.Load())))]

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if any(isinstance(test, ast.Is | ast.IsNot) for test in node.ops):
            return node
        comparison = next(_comparisons)
        node.left = _ask("compared", comparison, 0, node.left)
        node.comparators = [_ask("compared", comparison, *pair) for pair in enumerate(node.comparators, 1)]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return _ask("attribute", node.value, node.attr) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            return node  # which looks at the frame that calls it
        call = _ask("call", node.func, *node.args)
        call.keywords = node.keywords
        return call


def _rewritten(function: FunctionType, shaker: Shaker) -> FunctionType | None:
    try:
        tree = copy.deepcopy(tree_of(function))
    except Unsupported:
        return None
    tree.body = Rewriter().visit(ast.Module(tree.body, [])).body
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells[SHAKER] = CellType(shaker)
    # It is compiled within a function that has these variables, so that it takes them from a closure.
    module = ast.parse(f"def outer({', '.join(cells)}): pass")
    outer = module.body[0]
    assert isinstance(outer, ast.FunctionDef)
    tree.name = "<shaken>"
    outer.body = [tree]
    compiled = compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec", dont_inherit=True)
    code: CodeType = next(inner for inner in nested(compiled) if inner.co_name == tree.name)
    closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin
