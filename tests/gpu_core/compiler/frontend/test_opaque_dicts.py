"""A dict that cannot be compiled may be counted in unseen, but only while that cannot change anything else in place."""

import pytest

from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import assert_agrees, both_sides

pytestmark = pytest.mark.quick

HELPERS = """
from collections import Counter, defaultdict, deque

def put(key, value):
    SHARED[key] = value

class Fallback(dict):
    def __init__(self, value):
        self.value = value

    def __missing__(self, key):
        return self.value
"""
THREE_DICTS = "self.d = {}; self.e = {}; self.f = {}"
SHARED_AT_FIRST = "if t == 1:\n    self.d = self.e = Counter()\n"


def assert_declined(body, setup=""):
    with pytest.raises(Declined):
        both_sides(f"{body}\nreturn self.g", setup, HELPERS)


@pytest.mark.parametrize(
    "body",
    [
        "d = Counter(); e = d if a else Counter(); d[0] = self.g; e[0] += 1",
        "d = Counter(); e = d if a else None; d[0] = self.g\nif a:\n    e[0] += 1",
        "k = d = Counter(); e = Counter(); f = Counter()\nfor _ in range(t):\n    d, e, f = e, f, d\n"
        "k[0] = self.g; e[0] += 1",
        "d = Counter(); e = {0: 1}\nif time.time():\n    e = d\nd[0] = self.g; x = e[0]; x += 1",
        "d = {}; d[a] = self.g; x = copy.copy(d)[a]; x += 1",
    ],
)
def test_an_array_that_is_put_in_through_another_name_is_not_changed_unseen(body):
    assert_declined(body)


@pytest.mark.parametrize(
    "body",
    [
        SHARED_AT_FIRST + "else:\n    self.e[0] = self.g; self.d[0] += 1",
        SHARED_AT_FIRST + "else:\n    self.d[0] += 1; self.e[0] = self.g",
        SHARED_AT_FIRST + "elif t == 2:\n    self.f = self.e; self.e = Counter()\n"
        "elif t == 3:\n    self.f[0] = self.g; self.f = Counter()\n"
        "else:\n    self.d[0] += 1",
    ],
)
def test_an_array_that_is_put_in_through_another_attribute_is_not_changed_unseen(body):
    assert_declined(body, THREE_DICTS)


def test_an_array_that_is_put_in_through_a_global_is_not_changed_unseen():
    setup = "global SHARED; SHARED = self.d = {0: 1}"
    assert_declined("self.d[a + 1] = 1\nif t > 1:\n    put(0, self.g)\nself.d[0] += 1", setup)


@pytest.mark.parametrize(
    ("body", "setup"),
    [
        ("d = {}; d[a] = self.g[0, ...]; d[a] += 1", ""),
        ("x = np.where(a, 1.0, 2.0); d = {}; d[a] = x; d[a] += 1; self.g[0] = x", ""),
        ("x = self.g[0, ...] if time.time() else 0; x += 1", ""),
        ("d = {}; d[a] = self.b; d[a] += b'1'; self.g[0] = len(self.b)", "self.b = bytearray(2)"),
        ("x = self.b; x += b'1'; self.g[0] = len(self.b)", "self.b = bytearray(2)"),
        ("self.d[a] += 1", "self.d = Fallback(self.g)"),
    ],
)
def test_what_changes_in_place_is_not_taken_for_a_number(body, setup):
    assert_declined(body, setup)


def test_a_write_reaches_what_a_loop_has_put_in_place_of_an_opaque_collection():
    assert_declined("d = {0: 1}; e = Counter()\nfor _ in range(t):\n    e = d\ne[0] = 5; self.g[0] = d[0]")
    assert_agrees("e = deque([1])\nfor _ in range(t):\n    e = self.g\ne[0] = t; return self.g", helpers=HELPERS)


@pytest.mark.parametrize(
    ("body", "setup"),
    [
        (SHARED_AT_FIRST + "else:\n    self.e[a] += 1; self.d[0] += 1", THREE_DICTS),
        ("self.d[a] += 1; self.e[t] += 1", "self.d = self.e = defaultdict(int)"),
        ("e = Counter() if a else Counter(); e[t] += 1", ""),
        ("d = Counter()\nfor i in range(t):\n    if i == a:\n        d = Counter()\n    d[i] += 1", ""),
    ],
)
def test_a_dict_that_only_counts_may_be_shared(body, setup):
    assert_agrees(f"{body}\nreturn a, t", setup, HELPERS)
