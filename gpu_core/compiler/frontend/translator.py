"""Translating statements, and so whole functions."""

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from gpu_core.compiler.frontend import arithmetic, arrays, calls, joins, source
from gpu_core.compiler.frontend.builder import MOST_UNROLLED, Builder, Module, Place, constant
from gpu_core.compiler.frontend.expressions import RESULT, Expressions, Frame, usable
from gpu_core.compiler.frontend.joins import Path, Variables, cells_of, join
from gpu_core.compiler.frontend.values import (
    Array,
    Cell,
    Field,
    Instance,
    Items,
    Scalar,
    Unsupported,
    bounds_of,
    describe,
)
from gpu_core.compiler.ir import INT, Function, Variable
from gpu_core.compiler.library import stand_ins
from gpu_core.errors import InputError

MOST_ITERATIONS = 2**20  # of all the user's loops together, in one call
DEEPEST = 40
Reference = tuple[Callable[[], Any], Callable[[Any], None]]  # how to read something, and how to write it
POSITION = "<position {}>"
ADVICE: dict[type, str] = {
    ast.Try: "try cannot be compiled. Test for the case with if.",
    ast.With: "with cannot be compiled. Remove it.",
    ast.Match: "match cannot be compiled. Use if and elif.",
    ast.Delete: "del cannot be compiled. Remove it.",
    **dict.fromkeys((ast.Global, ast.Nonlocal), "agents cannot share a variable. Declare a PerAgent on the class."),
    **dict.fromkeys((ast.Import, ast.ImportFrom), "an import cannot be compiled. Move it to the top of the file."),
    **dict.fromkeys((ast.FunctionDef, ast.ClassDef), "a nested definition cannot be compiled. Move it out."),
}


class Translator(Expressions):
    def __init__(self, module: Module) -> None:
        self.builder, self.frames = Builder(module, self.call), []
        self.is_live = True  # whether any path reaches the statement in hand
        self.iterations_left = self.builder.variable(INT)
        self.restart_loop_count()

    def restart_loop_count(self) -> None:
        self.builder.assign(self.iterations_left, constant(MOST_ITERATIONS, INT))

    def inline(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        assert isinstance(function, FunctionType)
        tree = source.tree_of(function)
        if len(self.frames) > DEEPEST:
            raise Unsupported(f"{function.__name__} calls itself. Use a loop.")
        is_users = source.is_users(function)
        signature = inspect.signature(function, follow_wrapped=False) if is_users else calls.signature_of_ours(function)
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise Unsupported(
                f"{function.__name__.strip('_').removeprefix('builtin_')}() cannot be called so: {error}."
            ) from None
        bound.apply_defaults()
        variables = cells_of(self.frame.variables) if self.frames else {}
        variables.update(bound.arguments.items())
        self.frames.append(frame := Frame(function, variables))
        is_stand_in = function.__module__ == stand_ins.__name__ and self.builder.acts_for_user
        place = Place(function.__code__.co_filename, tree.lineno, is_users, is_stand_in)
        self.builder.places.append(place)
        if place.is_users:
            self.builder.note_read("function", function, tree, function.__defaults__, function.__kwdefaults__)
        if inspect.isgeneratorfunction(function):
            raise Unsupported("yield cannot be compiled. Return an array.")
        self.run(tree.body)
        if self.is_live:
            self.give_back(None)
        returned = join(self.builder, frame.returns)
        if returned is None:  # it always fails, so what follows is never run
            self.builder.block = self.builder.new_block()
        self.builder.places[-1].line = tree.lineno
        result = usable(f"what {function.__name__} returns", returned[RESULT]) if returned else 0
        self.frames.pop()
        self.builder.places.pop()
        if self.frames:
            self.frame.variables = self.frame.variables | cells_of(returned or {})
        self.is_live = True
        return result

    def give_back(self, result: Any) -> None:
        self.leave(self.frame.returns, cells_of(self.frame.variables) | {RESULT: result})

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            if not self.is_live:
                return
            place = self.builder.places[-1]
            place.line = node.lineno
            if place.is_users:
                self.builder.module.lines.add((place.file, place.line))
            if (method := getattr(self, f"_{type(node).__name__}", None)) is None:
                raise Unsupported(ADVICE.get(type(node), "this statement cannot be compiled. Use if, for and while."))
            method(node)

    def leave(self, paths: list[Path], variables: Variables | None = None) -> None:
        """The path in hand goes on where `paths` meet."""
        if self.is_live:
            paths.append(Path(self.builder.block, dict(self.frame.variables) if variables is None else variables))
        self.is_live = False

    def meet(self, paths: list[Path]) -> None:
        variables = join(self.builder, paths)
        self.frame.variables, self.is_live = dict(variables or {}), variables is not None

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Return(self, node: ast.Return) -> None:
        self.give_back(node.value and self.evaluate(node.value))

    def _Break(self, node: ast.Break) -> None:
        self.leave(self.frame.loops[-1][0])

    def _Continue(self, node: ast.Continue) -> None:
        self.leave(self.frame.loops[-1][1])

    def _Assert(self, node: ast.Assert) -> None:
        if self.builder.users_place is None:
            return
        if self.builder.in_users_code:
            problem = f"`assert {ast.unparse(node.test)}` failed"
            if isinstance(node.msg, ast.Constant) and node.msg.value:
                problem += f": {node.msg.value!s}"
        else:
            problem = str(node.msg and self.evaluate(node.msg))
        self.builder.check(self.condition(self.evaluate(node.test)), problem)

    def _Raise(self, node: ast.Raise) -> None:
        if self.builder.in_users_code:
            self.builder.fail(f"`{ast.unparse(node)}` was reached")
            self.is_live = False
        else:  # our own code raises only on what is constant, and so refuses it before training
            assert isinstance(node.exc, ast.Call)
            raise Unsupported(self.evaluate(node.exc.args[0]))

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
        olds, change = [read() for read, _ in references], self.evaluate(node.value)
        for old, (_, write) in zip(olds, references, strict=True):
            self.augment(type(node.op), old, change, write)

    def augment(self, operator: type, old: Any, change: Any, write: Callable[[Any], None]) -> None:
        if isinstance(old, Items | list):
            raise Unsupported("a list cannot change while training. Use an array.")
        new = self.binary(operator, old, change)
        if arrays.is_array(old):  # in place, so that every view of it changes
            arrays.assign(self.builder, arrays.as_array(self.builder, old), new)
        else:
            write(new)

    def bind(self, target: ast.expr, value: Any) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            for _, write in self._references(target):
                write(value)
            return
        if len(items := self.unpack(value)) != len(target.elts):
            raise Unsupported(f"this unpacks {len(items)} values into {len(target.elts)} names.")
        for pair in zip(target.elts, items, strict=True):
            self.bind(*pair)

    def _references(self, target: ast.expr) -> list[Reference]:
        """Its owner and its index are worked out once. Only a trace has several parts: one for each tile."""
        if isinstance(target, ast.Name):
            return [(lambda: self.evaluate(target), lambda value: self.frame.variables.update({target.id: value}))]
        if isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            name = self.mangled(target.attr)
            return [(partial(self.attribute, owner, name), partial(self.set_attribute, owner, name))]
        if not isinstance(target, ast.Subscript):
            raise Unsupported(f"`{ast.unparse(target)}` cannot be assigned. Give each value a name.")
        container, key = self.evaluate(target.value), self.evaluate(target.slice)
        if isinstance(container, Instance):
            setter = self.attribute(container, "__setitem__")
            keys = self.call(self.attribute(container, "_parts"), key) if hasattr(container.kind, "_parts") else [key]
            return [(partial(self.item, container, each), partial(self.call, setter, each)) for each in keys]
        return [self.item_reference(container, key)]

    def item_reference(self, container: Any, key: Any) -> Reference:
        builder = self.builder
        if not arrays.is_array(container):
            raise Unsupported(f"{describe(container)} cannot change while training. Use an array, or declare a table.")
        if arrays.is_array(key):
            raise Unsupported(
                "an array cannot be written through a mask or a list of indices. Use np.where, or a loop."
            )
        view = arrays.view(builder, arrays.as_array(builder, container), key)
        return lambda: arrays.read(builder, view), lambda value: arrays.assign(builder, view, value)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        held = owner.attributes.get(name) if isinstance(owner, Instance) else None
        if isinstance(held, Array):
            raise Unsupported(f"the table {name} cannot be replaced. Write into it, as in self.{name}[:] = 0.")
        if not isinstance(held, Field):
            raise Unsupported(
                f"{name} cannot be assigned. To keep a number, declare {name} = gpu_core.PerAgent(0.0) on the class."
            )
        if held.read_only and self.builder.in_users_code:
            raise Unsupported(f"self.{name} cannot be assigned. {held.read_only}")
        arrays.assign(self.builder, Array(held.buffer, ()), value)

    def _If(self, node: ast.If) -> None:
        test = self.condition(self.evaluate(node.test))
        if not isinstance(test, Scalar):
            self.run(node.body if test else node.orelse)
            return
        before, paths = self.frame.variables, list[Path]()
        for block, side in zip(self.builder.branch(test.operand), (node.body, node.orelse), strict=True):
            self.builder.block, self.frame.variables, self.is_live = block, dict(before), True
            self.run(side)
            self.leave(paths)
        self.meet(paths)

    def _While(self, node: ast.While) -> None:
        self._loop(node, lambda: self.condition(self.evaluate(node.test)), lambda: None)

    def _For(self, node: ast.For) -> None:
        length, item, is_mixed, at_end = self.iteration(self.evaluate(node.iter))
        if isinstance(length, int) and (is_mixed or length <= MOST_UNROLLED):
            breaks: list[Path] = []
            for position in range(length):
                if self.is_live:
                    self.bind(node.target, item(position))
                    self._pass_through(node.body, breaks)
            if self.is_live:
                at_end()
            self._finish_loop(node, breaks)
            return
        name = POSITION.format(len(self.frame.loops))
        self.frame.variables[name] = 0

        def advance() -> None:
            position = Scalar(
                arithmetic.operand(self.builder, self.frame.variables[name], INT), 0, bounds_of(length)[1] - 1
            )
            self.frame.variables[name] = arithmetic.offset(self.builder, position, 1, 1)
            self.bind(node.target, item(position))

        self._loop(node, lambda: arithmetic.compare(self.builder, "lt", self.frame.variables[name], length), advance)

    def _pass_through(self, body: list[ast.stmt], breaks: list[Path]) -> None:
        self.frame.loops.append((breaks, continues := list[Path]()))
        self.run(body)
        self.leave(continues)
        self.frame.loops.pop()
        self.meet(continues)

    def _finish_loop(self, node: ast.For | ast.While, breaks: list[Path]) -> None:
        self.run(node.orelse)
        self.leave(breaks)
        self.meet(breaks)

    def _loop(self, node: ast.For | ast.While, test: Callable[[], Any], begin: Callable[[], None]) -> None:
        """Which variables the loop changes is found by trying: each that does not fit gets a wider holder."""
        builder, frame, entry, before = self.builder, self.frame, self.builder.block, self.frame.variables
        sizes = len(builder.blocks), len(entry.instructions), len(frame.returns)
        seen = {name: [joins.value_of(builder, name, before)] for name in before}
        copies, began = set(builder.originals).union(*builder.originals.values()), builder.names + 1
        builder.name("loop")  # so that what the loop makes is born later
        outer_loop = self.loop
        self.loop = object()
        for _ in range(DEEPEST):
            del builder.blocks[sizes[0] :], entry.instructions[sizes[1] :], frame.returns[sizes[2] :]
            builder.block, entry.condition, stale = entry, None, builder.stale & copies
            holders = {name: joins.hold(builder, values) for name, values in seen.items()}
            joins.link_aliases(holders.values())
            for name, holder in holders.items():
                holder.put(seen[name][0])
            builder.jump(header := builder.new_block())
            builder.block, self.is_live = header, True
            frame.variables = {name: holder.take() for name, holder in holders.items()}
            builder.places[-1].line = node.lineno
            breaks, ended = list[Path](), list[Path]()
            if isinstance(goes_on := test(), Scalar):
                builder.block, after = builder.branch(goes_on.operand)
                ended.append(Path(after, dict(frame.variables)))
            elif not goes_on:
                self.leave(ended)
            if self.is_live:
                self._count_iteration()
                begin()
                self._pass_through(node.body, breaks)
            now = {name: joins.value_of(builder, name, frame.variables) for name in frame.variables if self.is_live}
            misfits = [name for name, holder in holders.items() if name in now and not holder.fits(now[name])]
            for name in now:
                if isinstance(name, Cell) and name not in seen and name.born < began:  # first changed in the loop
                    seen[name] = [joins.value_of(builder, name, before)]
                    misfits.append(name)
            if not misfits and stale == builder.stale & copies:
                break
            for name in misfits:
                seen[name].append(now[name])
        else:
            raise Unsupported("the variables of this loop keep changing their kind. Give each one kind.")
        self.loop = outer_loop
        if self.is_live:
            for name, holder in holders.items():
                holder.put(now[name])
            builder.jump(header)
        self.meet(ended)
        self._finish_loop(node, breaks)

    def _count_iteration(self) -> None:
        """An endless loop would hang the GPU."""
        builder = self.builder
        if builder.in_users_code:
            builder.module.has_users_loops = True
            builder.assign(self.iterations_left, builder.emit("sub", INT, self.iterations_left, constant(1, INT)))
            has_more = arithmetic.compare(builder, "ge", Scalar(self.iterations_left), 0)
            builder.check(
                has_more, f"loops went round {MOST_ITERATIONS:,} times in one step, so this one may be endless"
            )


def translate(module: Module, function: Any, *arguments: Any, name: str = "") -> Function:
    """The function's instructions. An argument that is a `Variable` is a parameter, and the others are known now."""
    translator = Translator(module)
    builder, parameters = translator.builder, [each for each in arguments if isinstance(each, Variable)]
    try:
        returned = translator.call(
            function, *(Scalar(each) if isinstance(each, Variable) else each for each in arguments)
        )
    except Unsupported as error:
        raise InputError(with_place(builder, error)) from None
    result = None
    if returned is not None:
        result = builder.variable(arithmetic.common_type(builder, returned))
        builder.assign(result, arithmetic.operand(builder, returned, result.type))
    return Function(name or function.__name__, parameters, builder.blocks, result, builder.block.label)


def with_place(builder: Builder, error: Unsupported) -> str:
    where = error.where or builder.where
    return f"{where}: {error}" if where else str(error)
