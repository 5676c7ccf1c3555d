"""Python's less common syntax keeps its meaning in a simulator, or is declined, or stops with its line."""

import pytest

from gpu_core.compiler.frontend import builder
from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides

pytestmark = pytest.mark.quick

HELPERS = """
import json, operator, statistics, sys, typing

Point = collections.namedtuple("Point", "x y", defaults=[7])
HALF, TWICE = lambda x: x / 2, lambda x: x * 2
PRICES = {0: 1.5, 2: 4.0}
SHIFTED = functools.partial(lambda x, by: x + by, by=3)

class Move(enum.IntEnum):
    STAY = 0
    GO = 1

class Sale(typing.NamedTuple):
    count: int
    price: float = 0.5
    def worth(self):
        return self.count * self.price

class Sold(Exception):
    pass

class Meter:
    reads = 0
    @property
    def reading(self):
        return self.counted()
    def counted(self):
        self.reads += 1

def average(values):
    if not values:
        return 0.0
    return sum(values) / len(values)

def sell(count):
    if count > 2:
        raise Sold(f"{count} is too many")
    return count
"""
# The texts make this log opaque, however lists that grow are held.
SETUP = "self.log = []; self.meter = Meter(); self.counts = collections.defaultdict(int); self.tally = {}"
SETUP += "; self.seen = None"
LOGGED = "self.log.append(f'{t}')\n"

UNSET = [
    "from math import floor as down\nimport os.path\nwith np.errstate(all='ignore'):\n    x = down(t / 2)\nreturn x",
    "if a < 2:\n    x = t\nelif a < 9:\n    x = 0.5\nreturn x",
    "for i in range(t):\n    last = i * a\nreturn last, i",
    "if a:\n    g = self.g * t\nif a:\n    return g[1]\nreturn 0",
    "x = a; del x; x = t; first, *rest = [a, t, 3]; rest.append(x); return first, *rest",
]
FUNCTIONS = [
    "f = lambda x, y=t: x * y + k\nk = a; t = 0; return f(2), f(3, y=1), HALF(a), TWICE(a), SHIFTED(a)",
    "def scaled(x, *more, by=2):\n    k = x * by\n    return k + sum(more) + t\nk = 5; return scaled(a, 1, 2), k",
    "i = t; f = lambda: i; return [f() + i for i in range(3)] + [(lambda: i)() for i in range(2)]",
    "q = [a]; add = lambda x: q.append(x); add(t); return list(map(lambda x: x + self.bump(), q)) + [self.calls]",
]
ORDERS = [
    "q = [Point(t, a), Point(3, 1)]\n"
    "return min(q, key=operator.attrgetter('y', 'x')), max(q, key=operator.itemgetter(0))",
    "return functools.reduce(lambda x, y: x * 2 + y, [a, t, 1]), math.prod([a, t]), math.copysign(t, (a - 2) * -0.0)",
    "q = [3, t, a, 2]; return max(q, key=lambda x: x % 3), min(q, key=lambda x: -x), min(t, 4, key=abs)",
    "d = {'x': a, 'y': t % 3, 'z': 1}; return max(d, key=d.get) == 'y', max([], default=t), min([a], default=9)",
    "q = [[a, 0], [2, 0], [t, 0]]; near = min(q, key=lambda p: (abs(p[0] - 2), -p[0])); return near",
    "return sorted([t, a, 3, 1]) + sorted(self.g * a % 3, reverse=True) + sorted(range(4), key=lambda i: i * a % 2)",
    "q = list(range(10)); q.sort(key=lambda x: abs(x - t), reverse=a > 1); return q",
    "q = [(a, 1.5), (t % 4, 0.5), (2, 2.5)]; return [*sorted(q)[1], *max(q), (a, t) < (2, 4), [a, t] >= [a]]",
    "unused = sorted([a, t], key=self.bump), max(self.g, key=self.bump); return self.calls",
]
ROUNDING = [
    "return [round(x, 2) for x in (t * 0.005, 2.675 * a, t * 0.125, -0.015 * t, t * 1e15 / 7, t / 3, a, a > 1)]",
    "x = np.float64(t * 0.005); y = t if a else t * 0.35; return round(x, 2), round(np.float32(x), 2), round(y, 1)",
    "x = np.float64(t * 0.005) if a else t * 0.005; return round(x, ndigits=2), round(t + 0.5, 0)",
]
COMPREHENSIONS = [
    "return sum(x for x in self.g if x > a), len([x for x in range(9) if x < t if x != a]), sum(i for i in range(t))",
    "return any(i * a == 4 for i in range(t)), all(self.bump(i) < 3 for i in range(t)), self.calls",
    "return next((x for x in self.g if x > a), -1), next(i for i in range(99) if i * i > t)",
    "x = [a, t]; return sum(x * 0.1 for x in x if x > 1), x[0]",
    "d = {'a': 1, 'b': a}; e = {'b': 0, **d, 'a': t, **{'c': 2}}; d['b'] = 9; return list(e.values())",
]
NAMED_TUPLES = [
    "cells = [Point(i, i * 0.5) for i in range(20)]; p = cells[t + a]; return p.x // 2, p.y, len({p, cells[3]})",
    "m = np.zeros((4, 8)); p = Point(a) if t > 2 else (0, 1); m[p] += t; return m[p], *m.sum(1)",
    "p = Point(a, y=t) if a else Point(t); x, y = p; return p.x, p[1], x + y, p == (1, 2), p._replace(x=5).x, len(p)",
    "s = Sale(a) if t % 2 else Sale(t, 2); return s.worth(), Sale(2).worth(), s._asdict()['price']",
    "m = np.zeros((4, 2)); p = Point(a, t % 2); m[p] = t; m[p] += 1; return m[p], {(1, 1): 5}.get(p, 0)",
]
PATTERNS = [
    "match a:\n case 0 | 3: x = 5\n case Move.GO if t > 3: x = 6\n case other: x = other * t\nreturn x",
    "match (a, t % 2):\n case (0, x) | (x, 0): return x\n case (1, *rest): return rest[0] + 20\nreturn -1",
    "x = 9\nmatch [None, (a, t), 'up', [1, 2, t]][a]:\n case None: y = 1\n case (x, 3): y = 2\n case 'up': y = 3\n"
    " case [_, _, z, *rest]: y = z + len(rest)\n case _: y = 0\nreturn x, y",
    "match (Point(a, t) if a else {'k': t}):\n case Point(1, y): return y\n case {'k': int(k)}: return -k\nreturn 0",
    "match (t > 2 if a else 1):\n case True: return 5\n case False: return 6\n case _: return 7",
]
TRIES = [
    "try:\n x = self.log.pop()\nexcept IndexError:\n x = -1\nif a:\n self.log.append(t)\nreturn x",
    "x = t\ntry:\n x = self.bump(a)\n if a:\n  x = PRICES[1]\n x = len(3)\nexcept KeyError:\n x += 10\n"
    "except TypeError:\n x += 20\nreturn x, self.calls",
    "try:\n    x = t / a\nexcept ZeroDivisionError:\n    x = -1\nelse:\n    x += 1\nfinally:\n    t = 0\nreturn x, t",
    "x = 1\ntry:\n x = self.bump(2); x = [5, 6][a]; x += PRICES[a]\nexcept KeyError:\n x += 100\n"
    "except LookupError as error:\n print(error)\nreturn x, self.calls",
    "n = 0\nfor i in range(t):\n try:\n  n += sell(i)\n  assert i != a\n"
    " except (Sold, AssertionError):\n  n += 10\nreturn n",
    "i = 7\ntry:\n try:\n  q = [math.sqrt(i - a) for i in range(1, 3)]\n except KeyError:\n  q = [0]\n"
    "except Exception:\n q = [i, i]\nreturn q",
    "try:\n    return Move(a) == 1\nexcept KeyError:\n    return 5\nexcept ValueError:\n    return 6",
    "n = 0\ntry:\n    while True:\n        n += int(self.g[n] + a > -1)\nexcept IndexError:\n    return n + t",
]
ONLY_FOR_INFO = [
    "if t == 1:\n    self.seen = collections.Counter()\nfor _ in range(a):\n    self.seen['x'] += 1\nprint(self.seen)",
    "if t == 1:\n    self.seen = collections.defaultdict(float)\nself.seen[a, t] -= 0.5; info = {**self.seen}",
    "self.counts[a] += t; self.tally.setdefault(0, 0); info = dict(self.counts)",
    "if t not in self.tally:\n    self.tally[t] = 0\nself.tally[t] += a",
    "sys.stdout.write(str(collections.Counter([a, t]))[:0])\ntry:\n    print(f'{t}')\nexcept OSError:\n    t = 0",
    "mean = average([len(x) for x in self.log if x]); last = self.log[-1] if self.log else None",
    "n = 0\nfor entry in self.log:\n    if entry > '3':\n        n += 1\nprint(n, {k: n for k in self.log})",
    "low, high = np.percentile(self.g * t, [10, 90]); info = {**dict(low=low), t: high, 'max': max(self.log, key=len)}",
    "text = json.dumps({'t': t}) + '{:.1f}'.format(statistics.mean([a, t])) + ', '.join(x.upper() for x in self.log)",
]


@pytest.mark.parametrize(
    "body", [*UNSET, *FUNCTIONS, *ORDERS, *ROUNDING, *COMPREHENSIONS, *NAMED_TUPLES, *PATTERNS, *TRIES]
)
def test_it_is_compiled_with_pythons_meaning(body):
    assert_agrees(body, SETUP, HELPERS)


@pytest.mark.parametrize("body", ONLY_FOR_INFO)
def test_what_nothing_needs_is_left_out(body):
    assert_agrees(f"{LOGGED}{body}\nreturn t", SETUP, HELPERS)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("x = 1\nif self.log[-1] > '3':\n    x = 2\nreturn x", "text"),
        ("if self.log[-1] > '3':\n    self.g[0] = 2\nreturn self.g", "text"),
        ("q = [1]; other = q\nfor entry in self.log:\n    q[0] += 1\nreturn other", "text"),
        ("unused = self.log[-1] > '3' and self.bump(); return self.calls", "text"),
        ("unused = [self.bump() for entry in self.log]; return self.calls", "text"),
        ("unused = list(map(self.bump, self.log)); return self.calls", "text"),
        ("if self.log[-1] > 'z':\n    raise Sold\nreturn t", "text"),
        ("if self.log[-1] > '3':\n    return 1\nreturn t", "text"),
        ("self.log.append(self.meter); unused = self.log[-len(str(t))].reading; return t", "reading has effects"),
        ("unused = (self.meter if str(t) > '3' else self.meter).reading; return t", "reading has effects"),
        ("self.tally[t] = self.g; self.tally[t] += 1; return self.g", "not constant"),
        ("c = collections.Counter()\nfor _ in range(t):\n    c[0] += 1\n    c[0] = self.g\nreturn self.g", "Counter"),
        ("x = str(t) > '3'\nfor _ in range(t):\n    x += 1\n    x = self.g\nreturn self.g", "text"),
        ("fs = [lambda: i for i in range(2)]; i = 5; return fs[0]()", "after the function or the comprehension"),
        ("try:\n    unused = np.percentile(self.g, t * 20)\nexcept ValueError:\n    t = 0\nreturn t", "Within a try"),
        ("try:\n    return int(t * 0.5)\nexcept ValueError:\n    return 0", "cannot tell what Python raises"),
        ("try:\n    return PRICES[1] if a else t\nexcept KeyError:\n    return 0", "always raises"),
        ("try:\n    return t\nfinally:\n    self.bump()", "finally"),
    ],
)
def test_what_cannot_keep_its_meaning_is_declined(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*({cause}|length changes)"):
        both_sides(LOGGED + body, SETUP, HELPERS)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("if a < 3:\n    x = t\nreturn x", "x was read before it had a value"),
        ("try:\n    return t // a\nexcept KeyError:\n    return 0", "divided by zero"),
        ("return next(x for x in self.g if x > a)", "found no item"),
        ("return sorted([1.0, 2.0, math.nan if a else 0.0])", "NaN was among"),
    ],
)
def test_a_fault_stops_with_its_line(body, cause):
    with pytest.raises(Stopped, match=rf"line \d+: .*{cause}"):
        both_sides(body, helpers=HELPERS)


def test_nested_short_loops_that_are_too_long_written_out_stay_loops(monkeypatch):
    monkeypatch.setattr(builder, "MOST_INSTRUCTIONS", 5_000)
    loops = "for i in range(9):\n for j in range(9):\n  for k in range(9):\n"
    assert_agrees(f"n = 0\n{loops}   n += (i * t + j) % (k + a + 1)\n  if n > 900 * t:\n   break\nreturn n, i, j")
