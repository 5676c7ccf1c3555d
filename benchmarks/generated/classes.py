"""The source of a module with one simulator class, `Generated`, from a seed."""

import random
from dataclasses import replace
from textwrap import indent

from benchmarks.generated import heaps, syntax
from benchmarks.generated.expressions import DARING_EXPRESSIONS
from benchmarks.generated.grammar import Name, Scope, needs
from benchmarks.generated.playing import play
from benchmarks.generated.statements import DARING_STATEMENTS, FAULTS, ORDINARY_STATEMENTS

DARING_SHARE = 0.3  # of the classes have a construct that may well be declined
FAULTY_SHARE = 0.02  # raise on purpose
HEAP_EVERY = 3  # seeds, one has inner objects and collections that grow

MODULE = """\
import math

import numpy as np

N = {length}
ROWS = {rows}
COLUMNS = {columns}
GAIN = 0.1
TABLE = np.linspace(0.1, 1.7, N)
LAYOUT = np.linspace(0.1, 2.9, ROWS * COLUMNS).reshape(ROWS, COLUMNS)

{helpers}

def same(value):
    return value


def bump(values, amount):
    values[0] += amount
    return values


def pairs(values):
    return zip(values, reversed(values))


def tenths(values):
    return (value * 0.1 for value in values)


{classes}class Generated:
    rate = 0.3
    prices = (1, 0.7)

{methods}
"""
CONSTANTS = [
    Name("GAIN", "float", is_writable=False, weight=1),
    Name("TABLE", "floats", is_writable=False, weight=1),
    Name("self.rate", "float", is_writable=False, weight=1),
    Name("self.prices", "tuple", is_writable=False, weight=1),
    Name("self.t", "int", is_writable=False),
]

# For each kind of attribute: the values that it may start with, and the numbers that show it in the observation.
ATTRIBUTES = {
    "int": (["0", "3", "np.int64(2)", "np.int32(5)"], ["{}"]),
    "float": (["0.0", "0.1", "0", "np.float32(0.1)", "np.float64(0.7)"], ["{}"]),
    "bool": (["False", "True", "np.True_"], ["{}"]),
    "floats": (
        [
            "np.full(N, 0.1, <real type>)",
            "np.linspace(1.3, -0.4, N).astype(<real type>)",
            "(np.arange(N) * 7 % 5 * 0.1).astype(<real type>)",
        ],
        ["{}[0]", "{}[self.t % N]"],
    ),
    "ints": (["np.zeros(N, <whole type>)", "(np.arange(N) * 7 % 5).astype(<whole type>)"], ["{}[0]", "{}[self.t % N]"]),
    "mask": (["np.zeros(N, bool)", "np.arange(N) % 2 == 0"], ["{}[0]", "{}[self.t % N]"]),
    "small": (["(np.arange(N) * 37 % 120).astype(<small type>)"], ["{}[0]", "{}[self.t % N]"]),
    "grid": (
        ["LAYOUT.astype(<real type>)"],
        ["{}[0, 1]", "{}[self.t % ROWS, self.t // ROWS % COLUMNS]"],
    ),
    "list": (["[0.1, 0.7, 0.3]", "[0, 0, 0]", "[1, 0.2, np.float32(0.3)]"], ["{}[0]", "{}[1]", "{}[2]"]),
    "tuple": (["(1, 0.1)"], ["{}[0]", "{}[1]"]),
    "dict": (["{'a': 0.1, 'b': 0.7}", "{'a': 0, 'b': 1}"], ["{}['a']", "{}['b']"]),
    "maybe": (["None"], ["(-1.5 if {0} is None else {0})"]),
    "text": (["'low'"], ["{} == 'low'"]),
}
COMMON_KINDS = ["int", "float", "float", "floats", "floats", "floats", "ints", "list", "list", "dict", "grid", "small"]


def _method(header: str, statements: list[str]) -> str:
    return header + "\n" + indent("\n".join(statements), "    ")


def _length(generator: random.Random) -> int:
    """NumPy sums in another order from 8 numbers on, and in yet another above 128.

    The compiler unrolls loops of up to 16, so the lengths just below that are slow to translate, and are seldom drawn.
    """
    weights = {(3, 4): 36, (5, 7): 4, (8, 9): 10, (10, 16): 4, (17, 20): 36, (129, 150): 9, (257, 300): 1}
    [(low, high)] = generator.choices(list(weights), list(weights.values()))
    return generator.randint(low, high)


def _helper(scope: Scope) -> tuple[str, Name]:
    """A method or a property, and an expression by which `step` calls it."""
    style = scope.generator.choice(["property", "method", "getter"])
    arrays = [name for name in scope.names if name.kind == "floats" and name.is_writable]
    if style == "getter" and arrays:
        returned = scope.generator.choice(arrays).text + scope.generator.choice(["", "[::-1]", ".copy()"])
        return _method("def held(self):", [f"return {returned}"]), Name("self.held()", "floats", is_writable=False)
    if style == "property":
        method = _method("@property\ndef level(self):", [scope.fill("return <float>", 2)])
        return method, Name("self.level", "float", is_writable=False)
    inner = scope.with_names(Name("amount", "float"))
    body = ["seen = 0.0", inner.statement(), inner.fill("if <rare>:\n    return <int>"), "return seen + amount"]
    call = scope.fill("self.helper(<float>)", 0)
    return _method("def helper(self, amount=0.1):", body), Name(call, "float", is_writable=False)


def _featured(generator: random.Random, is_daring: bool, has_heap: bool) -> str:
    """The template that a class is built around, so that those which need rare kinds of attribute get their turn."""
    if has_heap:
        return generator.choice(
            heaps.DARING if is_daring and generator.random() < 0.5 else generator.choice(heaps.STATEMENTS)
        )
    if not is_daring:
        return generator.choice(generator.choice(ORDINARY_STATEMENTS))
    if generator.random() < 0.7:
        return generator.choice(DARING_STATEMENTS)
    return f"seen += {generator.choice(DARING_EXPRESSIONS)}"


def _perhaps_in_rare_branch(scope: Scope, template: str) -> str:
    statement = scope.with_names().fill(template)
    if scope.generator.random() < 0.3:
        return _method(scope.fill("if <rare>:"), [statement])
    return statement


def _step(scope: Scope, shown: list[str], featured: str, is_faulty: bool) -> str:
    generator = scope.generator
    more = 2 if isinstance(scope, heaps.HeapScope) else 0  # since one must fill a list before another can use it
    body = [scope.statement for _ in range(more + generator.choice([1, 1, 2, 2, 3]))]
    body.insert(generator.randint(0, len(body)), lambda: _perhaps_in_rare_branch(scope, featured))
    statements = ["self.t += 1", "seen = 0.0", *(write() for write in body)]
    statements.append(scope.fill(generator.choice(["reward = <float>", "reward = <float>", "reward = <int>"]), 2))
    if is_faulty:
        statements.append(scope.fill(generator.choice(scope.usable(FAULTS))))
    observation = ", ".join(["seen", *shown])
    terminated = scope.fill("self.t > 8 and <bool>", 0)
    info = scope.fill(generator.choice(["{}"] * 6 + ["{'level': <float>}", "{'mean': np.mean(<floats>), 't': self.t}"]))
    statements.append(f"return ({observation}), reward, {terminated}, self.t >= 12, {info}")
    return _method("def step(self, action):", statements)


def _add_attribute(scope: Scope, name: str, kind: str, constructor: list[str], reset: list[str]) -> list[str]:
    """Assign an attribute in the constructor, in reset or in both, and return the numbers that show it."""
    generator = scope.generator
    first_values, views = (ATTRIBUTES | heaps.ATTRIBUTES)[kind]
    owner = generator.choice(list(heaps.OWNERS)) if isinstance(scope, heaps.HeapScope) else "self"
    assignment = f"{owner}.{name} = {scope.fill(generator.choice(first_values))}"
    methods = generator.choice([[constructor], [reset], [constructor, reset]])
    for method in [reset] if owner == "self.made" else methods:
        method.append(assignment)
    ways = heaps.OWNERS[owner] if isinstance(scope, heaps.HeapScope) else [owner]
    scope.names += [Name(f"{way}.{name}", kind, weight=6 // len(ways)) for way in ways]
    return [view.format(f"{owner}.{name}") for view in views]


def _draft(generator: random.Random, is_daring: bool, is_faulty: bool, has_heap: bool) -> str:
    scope = (heaps.HeapScope if has_heap else Scope)(generator, _length(generator), list(CONSTANTS))
    constructor = ["self.t = 0", "self.episode = 0", "self.history = []"]
    reset = ["self.t = 0", "self.episode += 1"]
    shown: list[str] = []
    featured = _featured(generator, is_daring, has_heap)
    kinds = sorted({kind for _, kind in needs(featured)}) or [generator.choice(COMMON_KINDS)]
    if has_heap:
        constructor += heaps.BUILT
        reset += heaps.MADE_BY_RESET
        kinds += [generator.choice([*kinds, *heaps.ATTRIBUTES]), generator.choice(COMMON_KINDS)]
    else:
        kinds += generator.choices([*COMMON_KINDS, *ATTRIBUTES], k=generator.randint(1, 2))
    for number, kind in enumerate(kinds):
        shown += _add_attribute(scope, f"{kind}{number}", kind, constructor, reset)
    reset.append("seen = 0.0")
    if generator.random() < 0.2:
        reset.append(scope.with_names().statement())
    # The next step shows the state too, and a reset that observes it is far slower to translate.
    shown_by_reset = shown if generator.random() < 0.1 else ["0"] * len(shown)
    reset.append(f"return ({', '.join(['seen', *shown_by_reset])}), {{}}")
    methods = [_method("def __init__(self):", constructor), _method("def reset(self, seed=None):", reset)]

    in_step = scope.with_names(Name("action", "int", is_writable=False))
    if generator.random() < 0.4:
        helper, call = _helper(scope)
        methods.append(helper)
        in_step.names.append(replace(call, weight=20))
    methods.append(_step(in_step, shown, featured, is_faulty))
    return MODULE.format(
        helpers=syntax.HELPERS,
        classes=heaps.CLASSES if has_heap else "",
        length=scope.length,
        rows=generator.choice([2, 2, 3]),
        columns=generator.choice([2, 3, 4, 17]),
        methods=indent("\n\n".join(methods), "    "),
    )


def generate(seed: int) -> str:
    """Drafts are drawn until one plays in CPython with modest numbers, and raises only where it is meant to."""
    generator = random.Random(seed)
    is_daring = generator.random() < DARING_SHARE
    is_faulty = generator.random() < FAULTY_SHARE
    while True:
        source = _draft(generator, is_daring, is_faulty, has_heap=seed % HEAP_EVERY == 1)
        record = play(source)
        if not record.is_modest:
            continue
        if record.error is None or (is_faulty and record.failed_line.startswith(("reward +=", "assert"))):
            return source
