"""Filling in the holes of templates, at random.

| Hole | What fills it |
|---|---|
| `<float>` | any expression of that kind |
| `<&float>` | a name of that kind, to be read |
| `<@float>` | a name that may also be assigned or changed |
| `<new float>` | a fresh name, which later statements may use |
| `<loop float>` | a fresh name, which only this statement's blocks may use |
| `<local>` | a fresh name that nothing else uses |
| `<block>` | statements |

Holes that end in the same digit, such as two of `<@list1>`, get the same text.
"""

import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from textwrap import indent

from benchmarks.generated.expressions import EXPRESSIONS, LITERALS, UNROLLED
from benchmarks.generated.statements import CONTROL, ORDINARY_STATEMENTS

HOLE = re.compile(r"( *)<(@|&|new |loop |)([a-z][a-z ]*)(\d?)>")
LONGEST_UNROLLED = 9
LITERAL_WEIGHT = 2  # of all literals together, beside the weights of the names


@dataclass(frozen=True)
class Name:
    text: str  # such as "self.floats0" or "self.helper(0.1)"
    kind: str
    is_writable: bool = True
    weight: int = 6  # how often it is picked. A constant's is small, since the compiler lets Python work those out.


@cache
def needs(template: str) -> frozenset[tuple[str, str]]:
    """The marks and kinds of the names without which the template cannot be filled."""
    return frozenset((mark, kind) for _, mark, kind, _ in HOLE.findall(template) if mark in ("@", "&"))


@dataclass
class Scope:
    """A place in a method, with the names that can be used there."""

    generator: random.Random
    length: int  # N, the length of the class's arrays
    names: list[Name]
    serials: Iterator[int] = field(default_factory=itertools.count)
    is_nested: bool = False

    def with_names(self, *names: Name) -> "Scope":
        """What is assigned in the new scope stays out of this one."""
        return replace(self, names=[*self.names, *names])

    def usable(self, templates: list[str]) -> list[str]:
        """Those for which there are names of the right kinds."""
        available = {("&", name.kind) for name in self.names}
        available |= {("@", name.kind) for name in self.names if name.is_writable}
        return [template for template in templates if needs(template) <= available]

    def _pick(self, names: list[Name]) -> str:
        return self.generator.choices(names, [name.weight for name in names])[0].text

    def expression(self, kind: str, depth: int) -> str:
        templates = EXPRESSIONS.get(kind, [])
        if self.length <= LONGEST_UNROLLED:
            templates = templates + UNROLLED.get(kind, [])
        if kind not in LITERALS or (templates and depth > 0):
            return self.fill(self.generator.choice(self.usable(templates)), self.generator.randrange(max(depth, 1)))
        names = [name for name in self.names if name.kind == kind]
        if self.generator.random() * (sum(name.weight for name in names) + LITERAL_WEIGHT) > LITERAL_WEIGHT:
            return self._pick(names)
        return self.generator.choice(LITERALS[kind])

    def statement(self) -> str:
        templates: list[str] = []
        while not templates:
            group = self.generator.choice(ORDINARY_STATEMENTS)
            if not (self.is_nested and group is CONTROL):
                templates = self.usable(group)
        return self.fill(self.generator.choice(templates), self.generator.choice([1, 1, 2]))

    def fill(self, template: str, depth: int = 1) -> str:
        """`depth` is the most levels of operations in each of the template's expressions."""
        numbered: dict[str, str] = {}
        declared: list[Name] = []
        loop_variables: list[Name] = []

        def text_for(mark: str, kind: str) -> str:
            if mark in ("@", "&"):
                names = [name for name in self.names if name.kind == kind and (name.is_writable or mark == "&")]
                return self._pick(names)
            if not mark and kind != "local":
                return self.expression(kind, depth)
            name = Name(f"{kind}_{next(self.serials)}", kind, is_writable=mark == "new ")
            if mark == "new ":
                declared.append(name)
            elif mark == "loop ":
                loop_variables.append(name)
            return name.text

        def fill_hole(hole: re.Match[str]) -> str:
            spaces, mark, kind, digit = hole.groups()
            if kind == "block":
                inner = replace(self.with_names(*loop_variables), is_nested=True)
                statements = [inner.statement() for _ in range(self.generator.choice([1, 1, 2]))]
                return indent("\n".join(statements), spaces)
            if not digit:
                return spaces + text_for(mark, kind)
            key = mark + kind + digit
            if key not in numbered:
                numbered[key] = text_for(mark, kind)
            return spaces + numbered[key]

        text = HOLE.sub(fill_hole, template)
        self.names += declared
        return text
