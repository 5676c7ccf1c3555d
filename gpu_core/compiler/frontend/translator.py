"""Translating statements, and so whole functions. The method for each kind of node bears its name."""

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import NamedTuple, cast

from gpu_core.compiler.frontend import arithmetic, arrays, calls, indexing, source
from gpu_core.compiler.frontend.builder import MOST_UNROLLED, Builder, Module, Place
from gpu_core.compiler.frontend.evaluator import MOST_ITERATIONS, RESULT, Exits, Frame
from gpu_core.compiler.frontend.expressions import Expressions
from gpu_core.compiler.frontend.joins import Path, Variables, cells_of
from gpu_core.compiler.frontend.loops import LoopVariables
from gpu_core.compiler.frontend.operators import OPERATORS, Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Field,
    Instance,
    Items,
    Iteration,
    Scalar,
    Truth,
    Unsupported,
    Value,
    bounds_of,
    describe,
    usable,
)
from gpu_core.compiler.ir import INT, Function, Op, Variable, constant
from gpu_core.compiler.library import growing_stand_ins, numpy_stand_ins, ordering, stand_ins
from gpu_core.compiler.library.faults import Problem
from gpu_core.errors import InputError

DEEPEST = 40  # calls within calls
MOST_TRIALS = 40  # of one loop
STAND_IN_MODULES = (stand_ins.__name__, numpy_stand_ins.__name__, ordering.__name__, growing_stand_ins.__name__)
WRITES_THROUGH_MASK = "an array cannot be written through a mask or a list of indices. Use np.where, or a loop."
ENDLESS = Problem(f"loops went round {MOST_ITERATIONS:,} times in one step, so this one may be endless")
REFUSALS: dict[type, str] = {
    ast.Try: "try cannot be compiled. Test for the case with if.",
    ast.TryStar: "except* cannot be compiled. Use a plain except.",
    ast.With: "with cannot be compiled. Open files and take locks outside the methods that are called while training.",
    ast.Match: "match cannot be compiled. Use if and elif.",
    ast.Delete: "del cannot be compiled. Remove it.",
    **dict.fromkeys((ast.Import, ast.ImportFrom), "an import cannot be compiled. Move it to the top of the file."),
    **dict.fromkeys((ast.FunctionDef, ast.ClassDef), "a nested definition cannot be compiled. Move it out."),
}

Loop = ast.For | ast.While


class Reference(NamedTuple):
    """The target of an assignment. Its owner and its index have been worked out once, as Python does for +=."""

    read: Callable[[], Value]
    write: Callable[[Value], object]
    gives_copy: bool = False  # of an array's elements, so that what += makes of them must be written back


def shared_out(items: Sequence[Value], starred: list[bool]) -> list[Value] | None:
    """Give each name its item, and a starred name the list of those left over. Return None if they do not fit."""
    if True not in starred:
        return list(items) if len(items) == len(starred) else None
    first = starred.index(True)
    stop = len(items) - (len(starred) - first - 1)
    if stop < first:
        return None
    return [*items[:first], Items(items[first:stop]), *items[stop:]]


def bound_to(
    signature: inspect.Signature, name: str, arguments: calls.Arguments, keywords: calls.Keywords
) -> Variables:
    """Return the value of each parameter in a call."""
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        known_as = name.strip("_").removeprefix("builtin_")  # as the user knows our stand-in
        raise Unsupported(f"{known_as}() cannot be called so: {error}.") from None
    bound.apply_defaults()
    parameters: Variables = {}
    parameters.update(bound.arguments.items())
    return parameters


class Translator(Expressions):
    """Translates one function, with all that it calls, into the blocks of its builder."""

    # Calls

    def inline(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        assert isinstance(function, FunctionType)
        builder = self.builder
        tree = source.definition_of(function)
        is_users = source.is_users(function)
        signature = inspect.signature(function, follow_wrapped=False) if is_users else calls.signature_of_ours(function)
        parameters = bound_to(signature, function.__name__, arguments, keywords)
        is_stand_in = function.__module__ in STAND_IN_MODULES and builder.acts_for_user
        self.enter(function, tree, parameters, Place(function.__code__.co_filename, tree.lineno, is_users, is_stand_in))
        if is_users:
            builder.note_read("function", function, tree, function.__defaults__, function.__kwdefaults__)
        if inspect.isgeneratorfunction(function):
            raise Unsupported("yield cannot be compiled. Return a list or an array.")
        return self.run_call(tree)

    def enter(self, function: FunctionType, tree: ast.FunctionDef, names: Variables, place: Place) -> None:
        """Begin a call, with these variables of its own. `function` is the one whose globals its code sees."""
        if len(self.frames) > DEEPEST:
            raise Unsupported(f"{tree.name} calls itself. Use a loop.")
        cells = cells_of(self.frame.variables) if self.frames else {}
        self.frames.append(Frame(function, cells | names))
        self.builder.places.append(place)

    def run_call(self, tree: ast.FunctionDef) -> Value:
        """Translate the body of the call that has just been entered, go back to its caller, and return its result."""
        builder = self.builder
        self.run(tree.body)
        if self.is_live:
            self._give_back(None)

        if self.frame.returns:
            returned = self.joins.join(self.frame.returns)
        else:
            # The function always fails. What follows is never run, but needs a block, and a number is the likeliest
            # result to suit it.
            builder.block = builder.new_block()
            returned = {RESULT: 0}
        builder.places[-1].line = tree.lineno
        result = usable(f"what {tree.name} returns", returned[RESULT])
        self.frames.pop()
        builder.places.pop()
        if self.frames:
            self.frame.variables = self.frame.variables | cells_of(returned)
        self.is_live = True
        return result

    def _give_back(self, result: Value) -> None:
        self._leave(self.frame.returns, cells_of(self.frame.variables) | {RESULT: result})

    def _Return(self, node: ast.Return) -> None:
        self._give_back(self.evaluate(node.value) if node.value else None)

    # Paths

    def run(self, statements: Sequence[ast.stmt]) -> None:
        """Translate statements, until no path reaches the next."""
        for node in statements:
            if not self.is_live:
                return
            self.run_statement(node)

    def run_statement(self, node: ast.stmt) -> None:
        place = self.builder.places[-1]
        place.line = node.lineno
        if place.is_users:
            self.builder.module.lines.add((place.file, place.line))
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise Unsupported(REFUSALS.get(type(node), "this statement cannot be compiled. Use if, for and while."))
        method(node)

    def _leave(self, paths: list[Path], variables: Variables | None = None) -> None:
        """End the path in hand, which goes on where `paths` meet."""
        if self.is_live:
            # Outside a loop, nothing that is translated from now on can have happened on this path.
            stale = None if self.loop else frozenset(self.builder.stale)
            paths.append(
                Path(self.builder.block, dict(self.frame.variables) if variables is None else variables, stale)
            )
        self.is_live = False

    def _meet(self, paths: list[Path]) -> None:
        """Go on from where these paths meet. If there are none, nothing reaches what follows."""
        self.is_live = bool(paths)
        self.frame.variables = dict(self.joins.join(paths)) if paths else {}

    def _If(self, node: ast.If) -> None:
        test = self.evaluate_test(node.test)
        if not isinstance(test, Scalar):
            self.run(node.body if test else node.orelse)
            return
        before = self.frame.variables
        paths: list[Path] = []
        for block, side in zip(self.builder.branch(test.operand), (node.body, node.orelse), strict=True):
            self.builder.block = block
            self.frame.variables = dict(before)
            self.is_live = True
            self.run(side)
            self._leave(paths)
        self._meet(paths)

    # Simple statements

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Global(self, node: ast.Global | ast.Nonlocal) -> None:
        raise Unsupported(f"agents cannot share a variable. {self.builder.module.advice.for_shared_variable}")

    _Nonlocal = _Global

    def _Assert(self, node: ast.Assert) -> None:
        if self.builder.users_place is None:
            return
        if self.builder.in_users_code:
            problem = f"`assert {ast.unparse(node.test)}` failed"
            if isinstance(node.msg, ast.Constant) and node.msg.value:
                problem += f": {node.msg.value!s}"
            problem = self.problem_of(node, problem)
        else:
            message = self.evaluate(node.msg) if node.msg else None
            problem = message if isinstance(message, str) else str(message)
        self.builder.check(self.evaluate_test(node.test), problem)

    def _Raise(self, node: ast.Raise) -> None:
        if not self.builder.in_users_code:
            # Our own code raises only on what is constant, and so refuses it before training.
            assert isinstance(node.exc, ast.Call)
            raise Unsupported(self.evaluate(node.exc.args[0]))
        self.builder.fail(self.problem_of(node, f"`{ast.unparse(node)}` was reached"))
        self.is_live = False

    def problem_of(self, node: ast.Assert | ast.Raise, text: str) -> str:
        """Return the fault for a statement by which the user's code raises. A layer that has `try` says what it is."""
        return text

    # Assignments

    def _Assign(self, node: ast.Assign) -> None:
        is_unpacked = len(node.targets) == 1 and isinstance(node.targets[0], ast.Tuple | ast.List)
        value = self.evaluate_whole(node.value) if is_unpacked else self.evaluate(node.value)
        for target in node.targets:
            self.bind(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        references = self._references(node.target)
        olds = [reference.read() for reference in references]  # before the right side, which may change them
        change = self.evaluate(node.value)
        for old, reference in zip(olds, references, strict=True):
            self.augment(OPERATORS[type(node.op)], old, change, reference)

    def augment(self, operator: Operator, old: Value, change: Value, target: Reference) -> None:
        """Translate `target += change` and the like, where the target held `old`."""
        if isinstance(old, Items | list):
            raise Unsupported("a list cannot change while training. Use an array.")
        new = self.binary(operator, old, change)
        if arrays.is_array(old):  # in place, so that every view of it changes
            arrays.assign(self.builder, arrays.as_array(self.builder, old), new)
        else:
            target.write(new)

    def bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.frame.variables[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            starred = [isinstance(part, ast.Starred) for part in target.elts]
            items = self.unpack(value)
            shares = shared_out(items, starred)
            if shares is None:
                raise Unsupported(f"this unpacks {len(items)} values into {len(target.elts)} names.")
            for part, share in zip(target.elts, shares, strict=True):
                self.bind(part, share)
        elif isinstance(target, ast.Starred):
            self.bind(target.value, self.own_list(value))
        else:
            for reference in self._references(target):
                reference.write(value)

    def own_list(self, items: Value) -> Value:
        """Return a new list as one that the code may change. A layer that has such lists gives it its identity."""
        return items

    def _references(self, target: ast.expr) -> list[Reference]:
        """Return what a target stands for, which as a rule is one thing."""
        if isinstance(target, ast.Name):
            return [Reference(partial(self.evaluate, target), partial(self.bind, target))]
        if isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            name = self.mangled(target.attr)
            return [Reference(partial(self.attribute, owner, name), partial(self.set_attribute, owner, name))]
        if not isinstance(target, ast.Subscript):
            raise Unsupported(f"`{ast.unparse(target)}` cannot be assigned. Give each value a name.")
        container = self.evaluate(target.value)
        key = self.evaluate(target.slice)
        if isinstance(container, Instance):
            return self._references_within(container, key)
        return [self.item_reference(container, key)]

    def _references_within(self, container: Instance, key: Value) -> list[Reference]:
        """Where a class has `_parts(key)`, an assignment to the key is made to each of the keys that it returns."""
        setter = self.attribute(container, "__setitem__")
        keys: Sequence[Value] = [key]
        if hasattr(container.kind, "_parts"):
            keys = cast(Sequence[Value], self.call(self.attribute(container, "_parts"), key))
        return [Reference(partial(self.item, container, part), partial(self.call, setter, part)) for part in keys]

    def item_reference(self, container: Value, key: Value) -> Reference:
        builder = self.builder
        if not arrays.is_array(container):
            advice = builder.module.advice.for_changing_collection
            raise Unsupported(f"{describe(container)} cannot change while training. {advice}")
        if arrays.is_array(key):
            raise Unsupported(WRITES_THROUGH_MASK)
        view = indexing.view(builder, arrays.as_array(builder, container), key)
        return Reference(partial(arrays.value_of, builder, view), partial(arrays.assign, builder, view))

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        builder = self.builder
        held = owner.attributes.get(name) if isinstance(owner, Instance) else None
        if isinstance(held, Array):
            raise Unsupported(f"the table {name} cannot be replaced. Write into it, as in self.{name}[:] = 0.")
        if not isinstance(held, Field):
            raise Unsupported(f"{name} cannot be assigned. {builder.module.advice.for_new_attribute.format(name=name)}")
        if held.read_only and builder.in_users_code:
            raise Unsupported(f"self.{name} cannot be assigned. {held.read_only}")
        arrays.assign(builder, held.element(), value)

    # Loops

    def _Break(self, node: ast.Break) -> None:
        self._leave(self.frame.loops[-1].breaks)

    def _Continue(self, node: ast.Continue) -> None:
        self._leave(self.frame.loops[-1].continues)

    def _While(self, node: ast.While) -> None:
        self._loop(node, partial(self.evaluate_test, node.test), begin_round=lambda: None)

    def _For(self, node: ast.For) -> None:
        items = self.iteration(self.evaluate(node.iter))
        if isinstance(items.length, int) and (items.is_mixed or items.length <= MOST_UNROLLED):
            self.go_through_few(node, items, items.length)
        else:
            self._count_through(node, items)

    def go_through_few(self, node: ast.For, items: Iteration, length: int) -> None:
        """Write the body out for each item."""
        breaks: list[Path] = []
        for position in range(length):
            if self.is_live:
                self.bind(node.target, items.item(position))
                self._run_body(node, breaks)
        if self.is_live:
            items.at_end()
        self._finish_loop(node, breaks)

    def _count_through(self, node: ast.For, items: Iteration) -> None:
        """Translate a `for` as a `while`, whose position is a variable that no code can name."""
        builder = self.builder
        counter = f"<position {len(self.frame.loops)}>"
        self.frame.variables[counter] = 0

        def has_more() -> Truth:
            return arithmetic.compare(builder, Comparison.LT, self.frame.variables[counter], items.length)

        def begin_round() -> None:
            last = bounds_of(items.length)[1] - 1
            position = Scalar(arithmetic.operand(builder, self.frame.variables[counter], INT), 0, last)
            # It moves on before the body, so that `continue` needs nothing more.
            self.frame.variables[counter] = arithmetic.offset(builder, position, 1, 1)
            self.bind(node.target, items.item(position))

        top = len(builder.blocks)
        self._loop(node, has_more, begin_round)
        header = next(block for block in builder.blocks[top:] if block.most_rounds is not None)
        header.most_rounds = bounds_of(items.length)[1]

    def _loop(self, node: Loop, test: Callable[[], Truth], begin_round: Callable[[], None]) -> None:
        """Translate a loop that runs at run time, by trials: see `loops`."""
        carried = LoopVariables(self.joins, self.frame.variables)
        outer_loop = self.loop
        self.loop = object()
        checkpoint = self.checkpoint()
        for _ in range(MOST_TRIALS):
            self.frame.variables = carried.enter()
            ended, breaks = self._try_round(node, test, begin_round)
            # If every path has left the loop, there is no next round for anything to fit.
            if not carried.widen(self.frame.variables if self.is_live else {}):
                break
            self.roll_back(checkpoint)
        else:
            raise Unsupported("the variables of this loop keep changing their kind. Give each one kind.")
        self.loop = outer_loop
        if self.is_live:
            carried.go_round()
        self._meet(ended)
        self._finish_loop(node, breaks)

    def _try_round(
        self, node: Loop, test: Callable[[], Truth], begin_round: Callable[[], None]
    ) -> tuple[list[Path], list[Path]]:
        """Translate the test and the body. Return the path on which the test fails, if any, and those that break."""
        builder = self.builder
        ended: list[Path] = []
        breaks: list[Path] = []
        builder.places[-1].line = node.lineno  # an earlier trial has left it in the body
        goes_on = test()
        if isinstance(goes_on, Scalar):
            builder.block, after = builder.branch(goes_on.operand)
            ended.append(Path(after, dict(self.frame.variables)))
        elif not goes_on:
            self._leave(ended)
        if self.is_live:
            self._count_iteration()
            begin_round()
            self._run_body(node, breaks)
        return ended, breaks

    def _run_body(self, node: Loop, breaks: list[Path]) -> None:
        """Translate the body once, and go on from where its end meets each `continue`."""
        exits = Exits(breaks, continues=[])
        self.frame.loops.append(exits)
        self.run(node.body)
        self._leave(exits.continues)
        self.frame.loops.pop()
        self._meet(exits.continues)

    def _finish_loop(self, node: Loop, breaks: list[Path]) -> None:
        """Run the loop's `else` on the path in hand, which then meets those that have skipped it by `break`."""
        self.run(node.orelse)
        self._leave(breaks)
        self._meet(breaks)

    def _count_iteration(self) -> None:
        """Count a round of one of the user's loops, since an endless one would hang the GPU."""
        builder = self.builder
        if not builder.in_users_code:
            return
        builder.module.has_users_loops = True
        builder.assign(self.iterations_left, builder.emit(Op.SUB, INT, self.iterations_left, constant(1, INT)))
        has_more = arithmetic.compare(builder, Comparison.GE, Scalar(self.iterations_left), 0)
        builder.check(has_more, ENDLESS)


def translate(module: Module, function: Callable[..., Value], *arguments: Value, name: str = "") -> Function:
    """Return the function's instructions. An argument that is a `Variable` is a parameter, and the rest are known now.

    Raises:
        InputError: The code is outside the subset.
    """
    return translate_with(Translator(module), function, arguments, name)


def translate_with(
    translator: Translator, function: Callable[..., Value], arguments: Sequence[Value], name: str
) -> Function:
    builder = translator.builder
    parameters = [argument for argument in arguments if isinstance(argument, Variable)]
    values = [Scalar(argument) if isinstance(argument, Variable) else argument for argument in arguments]
    try:
        returned = translator.call(function, *values)
    except Unsupported as error:
        raise InputError(with_place(builder, error)) from None
    result = None
    if returned is not None:
        result = builder.variable(arithmetic.common_type(builder, returned))
        builder.assign(result, arithmetic.operand(builder, returned, result.type))
    return Function(name or function.__name__, parameters, builder.blocks, result, builder.block.label)


def with_place(builder: Builder, error: Unsupported) -> str:
    """Return a refusal's message, after its file and line."""
    where = error.where or builder.where
    return f"{where}: {error}" if where else str(error)
