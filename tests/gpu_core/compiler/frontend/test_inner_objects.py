"""Objects within a simulator change as they do in Python, whether it was built with them or makes them as it runs."""

import pytest

from benchmarks.generated.comparing import Outcome, Verdict, judge
from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import assert_agrees, both_sides, source_of

pytestmark = pytest.mark.quick

HELPERS = """
import types

class Plant:
    height = 0

    def __init__(self, garden=None):
        self.garden = garden
        self.soil = np.zeros(3)
        self.leaves = [0, 0.5]

    def water(self, amount):
        self.height = min(self.height + amount, 9)
        return self

    @property
    def shade(self):
        return 2 * self.height

    @shade.setter
    def shade(self, value):
        self.height = value // 2

class Vine(Plant):
    def water(self, amount):
        return super().water(2 * amount)

    def prune(self):
        super(Vine, self).water(-1)

class Pot:
    def __init__(self, plant):
        self.plant = plant

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.plant, name)

class Seedling:
    __slots__ = ("age",)

    def __init__(self):
        self.age = 0

    def __len__(self):
        return self.age

    def __call__(self, days):
        self.age += days

@dataclasses.dataclass
class Tank:
    level: float = 0.5
    flows: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.spare = self.level * 2

@dataclasses.dataclass(frozen=True)
class Place:
    x: int
    y: int = 0

    def __add__(self, other):
        return Place(self.x + other.x, self.y + other.y)

SHARED = Plant()
"""
SETUP = """
self.plant = Plant(self)
self.alias = self.plant
self.beds = {"north": [Plant(), Vine()]}
self.pot = Pot(Pot(Vine()))
self.tank = Tank()
self.seedling = Seedling()
self.space = gymnasium.spaces.Discrete(2)
"""
BUILT = [
    "self.plant.water(a); return self.alias.height, self.plant.shade, self.plant is self.alias",
    "self.plant.garden.calls += a; self.plant.shade = t; return self.calls, self.alias.height",
    "self.beds['north'][a % 2].water(1); return [plant.height for plant in self.beds['north']]",
    "self.plant.soil[a % 3] += t; self.plant.leaves[a % 2] += 1; return *self.alias.soil, *self.alias.leaves",
    "self.pot.water(a).prune(); return self.pot.height, self.pot.plant.plant.height",
    "if a == 1:\n    self.alias = self.beds['north'][0]\nself.alias.height += 1; return self.plant.height",
    "before = hasattr(self.plant, 'age'), getattr(self.plant, 'age', -1)\nif a: self.plant.age = t\nreturn before",
    "self.tank.level += 0.1 * (a - 1); return self.tank == Tank(0.5), self.tank in [Tank(0.6)], self.tank.level",
    "self.seedling(a == 2); setattr(self.plant, 'height', t); return len(self.seedling), bool(self.seedling)",
    "unused = self.pot.water(a); return self.pot.shade",
    "for _ in range(t):\n    self.calls += self.plant.height\n    self.plant.height = a\nreturn self.calls",
]
MADE = [
    "if t == 1:\n    self.plant = Vine(self)\nself.plant.water(a).garden.calls += 1\nreturn self.calls",
    "if t == 1:\n    self.new = Plant()\nself.new.soil[a % 3] += 1; self.new.leaves[0] += a\nreturn self.new.soil",
    "self.at = Place(0) if t == 1 else self.at + Place(a, y=1); return self.at.x, self.at.y, self.at == Place(3, 1)",
    "p = Plant(); q = p\nif a: q.water(t)\nreturn p.height, p is q, isinstance(p, Vine), type(p) is Plant",
    "self.tank.level = a; b = copy.copy(self.tank); self.tank.level = t; return b.level, b.spare",
    "p = copy.deepcopy(self.beds['north'][1]); p.soil[0] += t; p.water(a); return p.height, p.soil[0], p.leaves[1]",
    "p = Vine() if a else Plant(); p.water(t); return p.height",
    "p = Place(0)\nfor _ in range(t): p += Place(a)\nreturn p.x",
    "s = types.SimpleNamespace(x=a); r = copy.copy(s); s.x += t; return s.x, r.x, Tank(a * 0.1).spare",
]


@pytest.mark.parametrize("body", [*BUILT, *MADE])
def test_an_object_changes_as_in_python(body):
    assert_agrees(body, SETUP, HELPERS)


@pytest.mark.parametrize(
    ("reset", "body"),
    [
        ("self.new = self.other = Plant()", "self.new.soil[a % 3] += 1; return self.other.soil"),
        (
            "self.new = Plant(); self.new.leaves = [Plant(self.new), Plant(self.new)]",
            "self.new.leaves[a % 2].garden.soil[1] += t; self.new.leaves[1].water(a)\n"
            "return *self.new.soil, self.new.leaves[1].shade",
        ),
        ("self.last = self.g", "self.g[a] += 1; seen = self.last[0]; self.last = self.g; return seen"),
        ("self.last = self.g * 2", "self.g[a] += 1; seen = self.last[0]; self.last = self.g; return seen"),
        ("self.a = self.b = [0]", "self.a.append(a); self.b[0] += 1; return len(self.b), self.a[0]"),
    ],
)
def test_what_reset_shares_stays_shared(reset, body):
    source = source_of(body, SETUP, HELPERS).replace("self.t = 0", f"self.t = 0; {reset}")
    assert judge(source) == Verdict(Outcome.AGREES)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("SHARED.water(a); return SHARED.height", "the plain objects that it holds"),
        ("self.space.n = t; return self.space.contains(a)", "the plain objects that it holds"),
        ("self.tank.level += a; return len(repr(self.tank))", "through another object"),
        ("self.tank.__dict__['level'] = a; return self.tank.level", "through its __dict__"),
        ("self.tank.level = a; return self.tank.__dict__['level']", "another way to the attributes|__dict__"),
    ],
)
def test_what_cannot_be_followed_is_declined(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*({cause})"):
        both_sides(body, SETUP, HELPERS)
