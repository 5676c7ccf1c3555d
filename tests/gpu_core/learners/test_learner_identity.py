"""A user's learner is known by all that it reads, and by nothing else."""

import itertools
import sys
from pathlib import Path

import pytest

from gpu_core.compiler.frontend.source import operands_of
from gpu_core.inputs.user_learners import UserLearners

pytestmark = pytest.mark.quick

RULE = """
import functools
import gpu_core
{top}

class Mine({base}):
    {member}

    {decorator}
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += {term}
"""
LIBRARY = """
import functools
import gpu_core

RATE = VALUE

class Base(gpu_core.Learner):
    def rate(self):
        return VALUE

def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper():
            return factor * function()
        return wrapper
    return decorate
"""
HOLDER = "class Holder:\n    pass\nheld = Holder()\n"
SCALED = """
def scaled(factor):
    def decorate(update):
        def wrapper(self, state, action, reward, next_state, terminated):
            update(self, state, action, factor * reward, next_state, terminated)
        return wrapper
    return decorate
"""
EDITS = {
    "meaning": {"top": HOLDER + "held.meaning = VALUE", "term": "held.meaning"},
    "sunder": {"member": "_rate_ = VALUE", "term": "self._rate_"},
    "dunder": {"member": "__rate__ = VALUE", "term": "self.__rate__"},
    "by getattr": {"member": "__rate__ = VALUE", "term": "getattr(self, '__rate__')"},
    "abc": {"member": "_abc_rate = VALUE", "term": "self._abc_rate"},
    "mangled": {"member": "__rate = VALUE", "term": "self.__rate"},
    "mangled global": {"top": "_Mine__rate = VALUE", "term": "__rate"},
    "on a function": {"top": "def rate():\n    return rate.value\nrate.value = VALUE", "term": "rate()"},
    "default": {"top": "RATE = VALUE\ndef rate(value=RATE):\n    return value", "term": "rate()"},
    "cached": {"top": "@functools.cache\ndef rate():\n    return VALUE", "term": "rate()"},
    "decorator": {"top": SCALED, "decorator": "@scaled(VALUE)"},
    "base": {"top": "class Base(gpu_core.Learner):\n    _rate_ = VALUE", "base": "Base", "term": "self._rate_"},
    "on a number": {"top": "class Rate(float):\n    pass\nrate = Rate()\nrate.more = VALUE", "term": "rate.more"},
    "installed constant": {"top": "import vendor", "term": "vendor.RATE"},
    "installed base": {"top": "import vendor", "base": "vendor.Base", "term": "self.rate()"},
    "installed decorator": {
        "top": "from vendor import scaled\n@scaled(2)\ndef rate():\n    return VALUE",
        "term": "rate()",
    },
}


@pytest.fixture
def digest(monkeypatch):
    installed = Path("site-packages").resolve()
    installed.mkdir()
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest(value, **parts):
        parts = {"top": "", "base": "gpu_core.Learner", "member": "", "decorator": "", "term": "reward"} | parts
        # The files' lengths differ, since Python takes a file of the same length and time to be unchanged.
        padding = "#" * value
        (installed / "vendor.py").write_text(LIBRARY.replace("VALUE", str(value)) + padding)
        Path("rules.py").write_text(RULE.format(**parts).replace("VALUE", str(value)) + padding)
        learners = UserLearners(Path())
        learners.name("rules:Mine")
        sys.modules.pop("vendor", None)
        return learners.found["rules:Mine"].digest

    return digest


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_anything_that_it_reads_makes_another_learner(digest, edit):
    assert digest(1, **EDITS[edit]) == digest(1, **EDITS[edit]) != digest(2, **EDITS[edit])


@pytest.mark.parametrize(
    "parts",
    [
        {"member": "bonus = gpu_core.Parameter(0.5, meaning='take VALUE')"},
        {"member": "'''Take VALUE.'''"},
        {"top": "q = state = UNREAD = VALUE"},
    ],
)
def test_words_for_people_and_unread_globals_do_not_count(digest, parts):
    assert digest(1, **parts) == digest(2, **parts)


def test_code_without_source_is_known_by_every_operation():
    bodies = ["x + 1", "x + 2", "x - 1", "x", "-x", "not x", "x is y", "x is not y", "x in y", "x and y", "x or y"]
    operations = [operands_of(eval(f"lambda x, y: {body}").__code__) for body in bodies]
    assert all(first != second for first, second in itertools.combinations(operations, 2))


def test_a_function_has_the_same_operations_whether_or_not_its_cell_has_the_import():
    function = "def f(x):\n    for i in range(3):\n        x = math.sqrt(x) if x else math.exp(i)\n    return x"
    found = []
    for cell in (function, "import math\n" + function):
        exec(cell, names := {})
        found.append(operands_of(names["f"].__code__))
    assert found[0] == found[1]
