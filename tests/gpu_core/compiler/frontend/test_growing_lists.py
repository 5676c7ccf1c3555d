"""Lists, deques and sets grow and shrink as Python's do, and so do the lists and objects that they hold."""

import pytest

from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides

pytestmark = pytest.mark.quick

HELPERS = """
import heapq

@dataclasses.dataclass
class Job:
    left: int
    worth: float = 0.5

class Node:
    def __init__(self, after=None):
        self.after = after
        self.visits = 0

def told(values):
    total = 0.0
    for position, value in enumerate(values):
        total += (position + 1) * value
    return len(values), total
"""
SETUP = """
self.q = []
self.p = [3, 1]
self.deck = [1, 2, 3] * 100
self.rows = [[1, 2], [1, 2]]
self.line = collections.deque([0, 0.5])
self.last = collections.deque(maxlen=3)
self.seen = {(0, 0)}
"""
FRESH = "if t == 1:\n    self.q = []\n"
LISTS = [
    FRESH + "g = np.zeros(12); g[self.q] = 1; g[: len(self.q)] = self.q; self.q.append(a); return g",
    "self.deck[t] = a; return self.deck.pop(), sum(self.deck)",
    "q = []; it = enumerate(q); q.append(t); return len(list(it))",
    FRESH + "self.q.append(a * 0.1); return *told(self.q), sum(self.q), max(self.q), self.q[-1], np.mean(self.q)",
    "if a:\n    self.p.insert(a - 2, t)\nif len(self.p) > 3 or (a == 0 and self.p):\n    del self.p[t % len(self.p)]\n"
    "return *told(self.p), t in self.p, self.p.count(3), self.p == [3, 1]",
    FRESH + "self.q = [x - 1 for x in self.q if x > 1] + [4] * a; return *told(self.q[1:-1]), *told(self.q[-2:][::-1])",
    FRESH + "self.q += [a, t % 3]\nfor x in self.q:\n    if x == a:\n        self.q.remove(x)\nreturn told(self.q)",
    FRESH + "self.q.append(a)\nfor x in reversed(self.q):\n    if x == 2:\n        self.q.pop(0)\nreturn told(self.q)",
    "q = [a]\nfor x in q:\n    if len(q) < t:\n        q.append(x + 1)\nq.reverse(); q[1:2] = q; return told(q)",
    FRESH + "self.q.append((a, None if a else t)); self.q = self.q[-3:]; x, y = self.q[0]; return x, y is None",
    FRESH + "self.q.append((a, -t)); self.q.sort(); return self.q[0] + min(self.q, key=lambda pair: pair[1])",
]
DEQUES_AND_SETS = [
    "self.line = collections.deque(x for x in [*self.p, t] if x > a); return told(self.line)",
    "self.seen.add((a, t % 3)); g = np.zeros((4, 3))\nfor x, y in self.seen:\n    g[x, y] = t\nreturn g",
    "s = {a, t}; return sum(1 << x for x in s), any(x > 4 for x in s), "
    "min(abs(x - 2) for x in s), len({x % 2 for x in s})",
    FRESH + "heapq.heappush(self.q, (a, -t)); return heapq.heappop(self.q) if t % 3 == 0 else self.q[-1]",
    "if t == 1:\n    self.goals = {1, 2}\nreturn a in self.goals",
    "s = {1}; other = s; s |= {a}; return len(other)",
    "self.line.append(a); first = self.line.popleft(); self.line.rotate(t); return first, *self.line",
    "self.last.append(t) if a else self.last.appendleft(-t)\nif a == 3: self.last.extend([1, 2])\n"
    "return told(self.last)",
    "if t == 1:\n    self.last.extend([self.g] * 3)\nself.last.append(self.g * t); return self.last[0] + self.last[-1]",
    "new = (a, t % 2) not in self.seen; self.seen.add((a, t % 2)); self.seen.discard((t, 0))\n"
    "return new, len(self.seen)",
    "s = {a, t, 1}; both = s & {1, 2}; return sum(s), max(s), len(s - both), s == {1, 2}, *told(sorted(s | {0}))",
]
POOLS = [
    "max(self.rows)[0] += a; return self.rows[0][0], self.rows[1][0]",
    "self.rows.append([a]); self.rows[-1].append(t); self.rows[0].insert(0, 1); return told(self.rows.pop(a % 2))",
    "if t == 1:\n    self.q = [[] for _ in range(3)]\nfor x in self.q[t % 3]:\n    self.calls += x\n"
    "self.q[t % 3] = []; self.q[a % 3].append(t); return self.calls, len(self.q[0]), sum(self.q[2])",
    FRESH + "self.q.append({'size': a}); self.q.append({'size': 1}); self.q.remove({'size': a}); return len(self.q)",
    "k, p, z = [1], [2], [3]\nfor _ in range(t): z, p = p, k\nz[0] = 9; return k",
    FRESH
    + "self.q.append([a, 2])\nfor row in reversed(self.q):\n    row[1] -= 1\n    if row[1] < 0 or row == [1, 1]:\n"
    "        self.q.remove(row)\n        row[0] += 5\n        self.calls += row[0]\nreturn len(self.q), self.calls",
    "self.rows.append([t, a]); first = self.rows.pop(a % 2 - 1 + (t > 20)); first[a % 2] += 1\n"
    "if a == 3 and len(self.rows) < 9: self.rows += [first, first]\nself.rows[-1][0] += 1\n"
    "return *first, *self.rows[-2], len(self.rows)",
    FRESH + "self.q.append(Job(a + 1))\nfor job in self.q:\n    job.left -= 1\n"
    "self.best = max(self.q, key=lambda j: j.left)\n"
    "self.q = [job for job in self.q if job.left > 0]; self.best.worth += t\n"
    "return sum(job.worth for job in self.q), Job(1) in self.q, bool(self.q) and self.best is self.q[0]",
    "if t == 1:\n    self.ring = Node(); self.ring.after = Node(Node(self.ring))\nfor _ in range(a):\n"
    "    self.ring = self.ring.after\nself.ring.visits += 1; return self.ring.visits, self.ring.after.visits",
    "if t == 1:\n    self.q = [None] * 3\nself.q[a % 3] = {'n': t}\nfor i in range(3):\n    x = self.q[i]\n"
    "    if x is not None:\n        x['n'] += 1\nreturn [sum(x.values()) if x else -1 for x in self.q]",
]


@pytest.mark.parametrize("body", [*LISTS, *DEQUES_AND_SETS, *POOLS])
def test_a_collection_changes_as_in_python(body):
    assert_agrees(body, SETUP, HELPERS)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("s = {a, t}\nfor x in s:\n    return x", "a set's order"),
        ("return min({a, t}, key=lambda x: x % 2)", "a set's order"),
        ("p = ()\nfor x in {30, 4, 100}:\n    p += (x + a,)\nreturn p", "a set's order"),
        (
            "n = 0\ntry:\n for x in {2, 1, a}:\n  n += 6 // x\nexcept Exception:\n pass\nreturn n",
            "a set's order",
        ),
        ("return sum({a * 0.1, t * 0.1, 0.7})", "a set's order"),
        ("self.line.append(a)\nfor x in self.line:\n    if t > 99: self.line.pop()\nreturn x", "changes its length"),
        ("self.last.append(self.g); self.g += 1; return self.last[0]", "changed in place"),
        ("self.last.append(self.g * t); self.last[0][0] = 1; return self.last[0]", "changed in place"),
        ("self.q.append({'x': a}); self.q[-1]['y'] = t; return self.q.pop(a * 0)['x']", "must keep its size"),
        ("s = {a, t}; g = np.zeros(11)\nfor x in s:\n    g[x] = g[x + 1] + 1\nreturn g", "a set's order"),
        ("s = {a, t}; g = np.zeros(11); v = g[1:]\nfor x in s:\n    if not v[x]: g[x] = 1\nreturn g", "a set's order"),
        ("s = {a, t}\nreturn sum(x * 0.1 for x in s)", "a set's order"),
        ("s = {a, t}\nreturn [x for x in s][0]", "a set's order"),
        ("s = {a, t}; n = 0\nfor x in s:\n    n += x\nreturn x", "last member of a set"),
    ],
)
def test_what_cannot_keep_its_meaning_is_declined(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*{cause}"):
        both_sides(body, SETUP, HELPERS)


WHOLES = "q = [x + 1 for x in range(a)]; "
SINGLES = "q = [np.float32(x) for x in range(a)]; "
ROWS = "q = [(x, 1) for x in range(a)]; "


@pytest.mark.parametrize(
    "body",
    [
        WHOLES + "return np.sum(q) // 2, np.prod(q) % 4, (np.array(q) > 1).sum(), self.g[int(np.sum(q)) % 4]",
        WHOLES + "return self.g[np.sum(q) % 4] if q else 0",
        WHOLES + "return np.dot(q, q), np.linalg.norm(q)",
        SINGLES + "return np.mean(q) + 0.1 if q else 0",
        "q = [x / 2 for x in range(a)]; return np.dot(q, q)",
        ROWS + "return np.sum(q, axis=0) if q else (len(np.array(q)), 0)",
    ],
)
def test_numpy_is_given_a_list_that_is_empty_at_times(body):
    assert_agrees(body)


@pytest.mark.parametrize(
    "body",
    [
        WHOLES + "return np.array(q).dtype == np.float64",
        WHOLES + "return isinstance(np.sum([q, q]), float)",
        WHOLES + "g = np.array([np.array(q).sum(), 1]); g[0] = 0.5; return g",
        SINGLES + "return np.sum(q) + 0.1",
        ROWS + "return np.array(q).shape[-1]",
        ROWS + "return np.sum(np.sum(q, axis=0) + 1)",
    ],
)
def test_an_empty_list_stops_the_run_where_its_type_or_its_dimensions_matter(body):
    with pytest.raises(Stopped, match=r"line \d+: NumPy takes an empty list for one row of float64"):
        both_sides(body)


def test_a_list_that_passes_its_room_stops_and_is_named():
    with pytest.raises(Stopped, match=r"self\.p passed its room for 16 items"):
        both_sides("self.p.append(a); return len(self.p)", SETUP, HELPERS)
