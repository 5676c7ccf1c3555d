"""What a compiler is tempted to get wrong. Each body is compiled with Python's meaning, or is declined, or stops."""

import pytest

from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides

pytestmark = pytest.mark.quick

CONSTANTS = """
SPACE = gymnasium.spaces.Discrete(3)
BOX = gymnasium.spaces.Box(0, 9, (4,))
GRID = np.arange(20, dtype="f4").reshape(4, 5)
"""
POWERS = [
    "return int(math.pow(2, a + 3)), int(100 * (a + 1) ** 1.5), int(np.log10(10 ** (a + 1))), int(10.0 ** a)",
    "return math.log(10 ** (a + 1), 10), math.log(5 ** (a + 1), a * 0 + 5), int(math.log2(2**t))",
]
SUMS = [
    "tanks = np.zeros(10); tanks[: t + 1] = 0.1; return tanks.sum(), tanks.mean(), tanks.sum() >= 1.0",
    "g = np.arange(300) * 0.1 + a; return g.sum(), g[::-2].sum(), g.var(), g[g > 7 * a].sum(), g[: 30 * t].sum()",
    "g = GRID * 0.1 + a; return g.sum(), g[:, 1:].sum(), g[: a + 1].sum(), g.std()",
    "return sum([0.1 * t] * 10), sum([a, 0.1, 0.2, np.float64(0.3), 0.1]), sum([[a], [t]], [])[1]",
]
TYPES = [
    "g = np.array([200, t], np.uint8); return [*g**2, *(g + 100), *(g - 201 + a), *np.square(g), *-g]",
    "x = np.float32(0.1 * t); limit = 0.1 * t; return x == limit, x > limit, x > np.float64(limit), x * limit",
    "x = 2**24 + 1 if a else np.float32(1); return x, x + 2, x * 0.1",
    "x = 7 if a else 7.5; return np.array([x]).dtype.kind == 'i', x // 2, isinstance(x, int)",
    "x = t if a else 0.5; held = np.array([x, x]); held[0] = 2.7; return held",
    "x = np.float32(t) / 3; y = 2 if a else np.int64(2); return x * y, x * np.int8(3), x + np.int32(t)",
    "x = min(max(np.float32(0.37 * t), 0.7), 2.9); return x * 1.1, x + 0.1",
    "x = [1, 0.1, np.float32(0.1), True][a]; return x * np.float32(1.1), x * 1.1",
    "return (a > 1) + (t > 2), (self.g[a] > 1) + (self.g[1] < t), ~(self.g[a] > 1), -(a > 1), [5, 7][a > 1]",
    "good = self.g + t > 3; return np.where(~good[np.array([0, a])], 1.0, 0.0)",
    "g = (self.g + t).astype('f4'); g += 0.1; g *= np.float64(1.1); return g",
    "g = (self.g + t).astype('f4'); return [*np.append(g[:1], 0.1), g[[0, a]][1] * 0.1]",
    "g = np.array([100, t], np.int8); g += np.array([100, 100]); return g",
    "return SPACE.contains(a), SPACE.contains(a * 1.0), BOX.contains(self.g + a)",
    "return np.float64(t) / (a * 1.0), (self.g + t)[0] / a",
    "return max({3: t, 9: 0}), min(range(2, 5)), 1 < t < np.int64(3)",
]
TYPES += [
    "g = np.arange(3) * 100 * t; h = np.zeros(3, 'i1'); h[:] = g; return [*g.astype('u1'), *h, np.int8(g[2])]",
    "g = (self.g + t).astype('f4'); same = np.float32(g); same += 1; return g",
    "x = np.float32(t) / 10; return x in {0.1, 0.5}, {0.1: 1, 0.5: 2}.get(x, 0), x in [0.1, 0.5]",
    "q = [np.float32(0.1 * t) if (a + i) % 3 else 0.1 for i in range(10)]; return np.mean(q), np.mean(q[1:3])",
    "q = [0.1, 0.7, 3]; return q[:t][-1] * 2, max(q[: a + 1]), [0.1, 0.2][:t][-1] * np.float32(3)",
    "best = 1e18 if a else t; return best - 1, best * 2",
    "r = np.where(a > 1, 1.0, 0.0); r += t; return r",
]
VIEWS = [
    "purse = {'coins': 1.0}; view = purse.values(); purse['coins'] += a; return sum(view), 3.0 in view, len(view)",
    "d = {'a': t, 'b': 1.0}; n = 0\nfor key, value in d.items():\n    d['b'] = value * 2; n += value\nreturn n",
    "q = [a, t]; pairs = zip(q, reversed(q)); q[0] = 7; return [x * y for x, y in pairs]",
    "later = map(self.bump, [a, t]); before = self.calls; return [before, *later, self.calls]",
    "return any(map(self.bump, [a, 1, t])), self.calls",
    "q = [a]; return q + (q.append(t) or [1])",
    "q = [1, 2] if a else None\nif q is None:\n    return 0\nfor x in q:\n    q[1] = t\nreturn x",
    "return [self.g.fill(t) or x for x in self.g]",
    "return [i for i in range(3) if i > 0 if self.bump()] + [self.calls]",
    "return [i * x * y for (i, x), y in zip(enumerate([a, t]), self.g)]",
    "unused = np.maximum.accumulate(self.g + a), (self.g + a).astype('f4', copy=False); return np.array(t, copy=True)",
    "if not hasattr(self, 'first'):\n    self.first = a\nreturn self.first",
    "self.__hidden = a; return self._Generated__hidden",
    "unused = np.median(self.g + a); text = f'{t}' + str(unused); print(end=''); started = time.time(); return self.g",
]


@pytest.mark.parametrize("body", [*POWERS, *SUMS, *TYPES, *VIEWS])
def test_it_is_compiled_with_pythons_meaning(body):
    assert_agrees(body, helpers=CONSTANTS)


def test_a_state_that_is_sometimes_a_float32_is_rounded_only_then():
    body = "self.x = 0.1 if a == 0 else self.x + np.float32(0.3) if a == 1 else self.x * 1.1; return self.x"
    assert_agrees(body, setup="self.x = 0")


def test_a_constant_with_its_own_indexing_is_followed():
    helpers = "class Prices:\n    def __getitem__(self, day):\n        return 2 * day + 1"
    assert_agrees("return self.prices[t], self.prices[2]", "self.prices = Prices()", helpers)


SETUP = """
self.ticker = Ticker(self)
self.counter = iter(range(9))
self.columns = np.ones((3, 4)).T * 0.1
self.purse = {"coins": 0}
self.view = self.purse.values()
self.get = self.purse.get
self.proxy = weakref.proxy(self)
"""
HELPERS = """
import weakref

class Ticker:
    def __init__(self, env):
        self.env = env
    def __len__(self):
        return self.env.bump()
    def __getattr__(self, name):
        return self.env.bump() if name == "tick" else object.__getattribute__(self, name)
"""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("g = self.g * t; unused = np.clip(g, 0, 1, g); return g", "clip.. may write into an array"),
        ("g = self.g * t; unused = np.cumsum(g, 0, None, g); return g", "cumsum.. may write into an array"),
        ("g = self.g * -t; unused = np.median(g, overwrite_input=True); return g", "given overwrite_input"),
        ("g = self.g * t; unused = np.negative(g, g); return g", "negative.. may write into an array"),
        ("g = self.g * t; unused = g.round(0, g); return g", "round"),
        ("g = self.g * t; unused = np.nan_to_num(g, False); return g", "nan_to_num"),
        ("unused = self.g.put(0, t); return self.g", "put"),
        ("unused = np.apply_along_axis(self.bump, 0, self.g); return self.calls", "apply_along_axis"),
        ("unused = np.size(self.ticker); return self.calls", "__len__ of Ticker"),
        ("return sum(self.counter) + t", "an iterator changes as it is read"),
        ("pairs: object = zip([a], [1]); return len(list(pairs)) + len(list(pairs))", "an iterator is empty once"),
        ("pairs = zip([a], [1]); n = 0\nwhile n < t:\n    n += 1 + len(list(pairs))\nreturn n", "an iterator is empty"),
        ("later = (x * t for x in self.g); t = 0; return sum(later)", "a generator is worked out as it is used"),
        ("q = []; it = zip(q, q); q.append(t); return len(list(it))", "changes its length"),
        ("q = [1, 2]; q += self.g[:2] * t; return len(q)", "a list and an array"),
        ("x = np.where(a > 1, 1.0, 2.0); y = x; x += 1; return y", "no dimensions"),
        ("return (self.columns * t).sum()", "how a constant array lies in memory"),
        ("return len(([1, 2, 3][:t]) * 2)", "cannot be repeated"),
        ("return [[i, 0] for i in range(20)][t].copy() * 2", "can only be indexed"),
        ("m = [[0, 0] for i in range(20)]; r = m[t]; m[1][0] = 5; return r[0]", "has been written since"),
        (
            "k, p, z = [self.g + i for i in range(3)]\nfor _ in range(t): z, p = p, k\nz[0] = 9; return k",
            "written since",
        ),
        ("self.purse['coins'] += a; return sum(self.view)", "through another object"),
        ("self.purse['coins'] += a; return self.get('coins')", "through another object"),
        ("self.calls += a; return self.proxy.calls", "another way to the attributes"),
        ("return np.exp(np.array([t], np.uint8))", "float16"),
    ],
)
def test_what_cannot_keep_its_meaning_is_declined(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*{cause}"):
        both_sides(body, SETUP, HELPERS)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1.5 / (a * 1.0)", "divided by zero"),
        ("return t // (a * 1.0)", "divided by zero"),
        ("return 0.5 % a", "divided by zero"),
        ("return (a * 1.0) ** -1", "0 was raised to a negative power"),
        ("return math.exp(t * 100)", "too large"),
        ("x = 2**30 + t if a else 0.5; return x * x % 10", r"passed 2\^53"),
        ("return np.array([t], np.uint8).sum() - 5", "does not fit in uint64"),
        ("return np.dot(np.array([t * 2**20]), np.array([2**20]))", "passed 2,147,483,647"),
    ],
)
def test_what_python_refuses_or_32_bits_cannot_hold_stops_with_its_line(body, cause):
    with pytest.raises(Stopped, match=rf"line \d+: .*{cause}"):
        both_sides(body)
