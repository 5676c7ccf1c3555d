"""Telling from its syntax that a loop does the same whatever the order of its items, as one over a set must.

Its body may test anything that only reads, and do one kind of thing: mark places with one value, add up integers, add
to a set, or return one constant. Whatever is not recognised is taken to depend on the order.
"""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gpu_core.compiler.frontend.objects.layers.comprehensions import SO_FAR
from gpu_core.compiler.library import stand_ins

READING_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.IfExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.Load),
)
READING_FUNCTIONS = ("abs", "min", "max", "int", "float", "bool", "len")


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _only_reads(node: ast.AST) -> bool:
    for part in ast.walk(node):
        is_plain_call = isinstance(part, ast.Call) and getattr(part.func, "id", "") in READING_FUNCTIONS
        if not (is_plain_call or isinstance(part, READING_SYNTAX)):
            return False
    return True


def leaves_of(node: ast.AST) -> Iterator[ast.expr]:
    """Give each name and each chain of attributes whose value an expression uses."""
    if isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name | ast.Attribute)
    ):
        yield node
        return
    for part in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from leaves_of(part)


@dataclass
class Effects:
    """What the body of a loop does.

    Attributes:
        unordered: The items of comprehensions whose lists go straight to a function that does not mind their order.
        targets: The names that the loop and those within it bind.
        reads: Each expression that it works out.
        marked: The arrays and lists that it writes to.
        marks: The values that it writes there.
        totals: The names that it adds to, each with the terms.
        answers: The values that it returns.
        gathers: Whether it adds to the set or the list of a comprehension.
    """

    unordered: Collection[ast.expr]
    targets: set[str] = field(default_factory=set)
    reads: list[ast.expr] = field(default_factory=list)
    marked: list[ast.expr] = field(default_factory=list)
    marks: list[ast.expr] = field(default_factory=list)
    totals: dict[str, list[ast.expr]] = field(default_factory=dict)
    answers: list[ast.Constant] = field(default_factory=list)
    gathers: bool = False

    def note_loop(self, node: ast.For) -> bool:
        """Note what a loop does, and return whether all of it was recognised."""
        if node.orelse or not all(isinstance(part, ast.Name | ast.Tuple | ast.Store) for part in ast.walk(node.target)):
            return False
        self.targets |= names_in(node.target)
        return all(map(self._note, node.body))

    def _note(self, node: ast.stmt) -> bool:
        match node:
            case ast.Pass() | ast.Continue():
                return True
            case ast.If(test, body, orelse):
                self.reads.append(test)
                return all(map(self._note, [*body, *orelse]))
            case ast.Return(ast.Constant() as answer):
                self.answers.append(answer)
            case ast.Assign([ast.Subscript() as place], value):
                self._note_mark(place, value)
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub(), term):
                self._note_term(name, term)
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), ast.Add(), term)) if name == same:
                self._note_term(name, term)
            case ast.Assign([ast.Name(name)], ast.Call(ast.Constant(stand_ins.summed_with), [_, term])):
                self._note_term(name, term)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), [item])) if name == SO_FAR:
                self.reads.append(item)
                self.gathers = True
                return method == "add" or item in self.unordered
            case ast.Expr(value):
                self.reads.append(value)
            case _:
                return False
        return True

    def _note_mark(self, place: ast.expr, value: ast.expr) -> None:
        while isinstance(place, ast.Subscript):
            self.reads.append(place.slice)
            place = place.value
        self.marked.append(place)
        self.marks.append(value)
        self.reads.append(value)

    def _note_term(self, name: str, term: ast.expr) -> None:
        self.totals.setdefault(name, []).append(term)
        self.reads.append(term)

    def may_be_in_any_order(self) -> bool:
        """Tell whether the syntax allows any order. The values that it names must be looked at too."""
        kinds = [self.marked, self.totals, self.answers, self.gathers]
        if sum(map(bool, kinds)) > 1 or not all(map(_only_reads, [*self.reads, *self.marked])):
            return False
        if any(names_in(read) & self.totals.keys() for read in self.reads) or self.targets & self.totals.keys():
            return False
        if any(names_in(node) & self.targets for node in (*self.marks, *self.marked)):
            return False
        return len({ast.dump(value) for value in (*self.marks, *self.answers)}) <= 1
