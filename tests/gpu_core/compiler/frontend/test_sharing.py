"""What two names share stays shared, and a write that compiled code could not follow is never dropped."""

import pytest

from gpu_core import load_environment
from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides
from tests.support.short_checks import with_short_checks  # noqa: F401

pytestmark = pytest.mark.quick

HELPERS = """
import heapq

STATE = {"x": 0}

class Unit:
    def __init__(self, held):
        self.held = held

    def put(self, value):
        self.held[0] = value

    @property
    def bumped(self):
        held = self.held
        held += 1

    @property
    def least(self):
        return heapq.heappop(self.held)

@dataclasses.dataclass
class Job:
    size: int
    done: float = math.nan
"""
UNKNOWN = "np.median([a, 0, 3]) > 1"


@pytest.mark.parametrize("built", ["[0, 0]", "{0: 0}", "collections.deque([0])", "np.zeros(1)"])
def test_a_collection_that_an_inner_object_was_built_with_stays_shared(built):
    setup = f"self.q = {built}; self.unit = Unit(self.q)"
    assert_agrees("self.unit.put(a); self.q[0] += t; return self.unit.held[0]", setup, HELPERS)


class Server:
    def __init__(self, queue):
        self.queue = queue

    def serve(self):
        return self.queue.pop(0) if self.queue else 0


class Desk:
    action_space = 2

    def __init__(self):
        self.queue = []
        self.server = Server(self.queue)

    def reset(self):
        self.queue.clear()
        return 0

    def step(self, action):
        if action:
            self.queue.append(len(self.queue) + 1)
        reward = 0 if action else self.server.serve()
        return len(self.queue), reward, len(self.queue) == 5


def test_a_shared_queue_passes_the_check():
    assert not load_environment({"python": Desk, "compile": True, "time_limit": 20}).is_stepped


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("q = self.q = [0]; self.put = lambda x: q.append(x)", "self.put(a); return len(self.q)"),
        ("self.q = [0]; self.put = functools.partial(Unit.put, Unit(self.q))", "self.put(a); return self.q"),
        ("self.q = [0]; self.put = Unit(self.q).put", "self.put(a); return self.q"),
        ("self.q = STATE", "STATE['x'] = a; return self.q['x']"),
    ],
)
def test_a_write_that_bypasses_the_attribute_is_declined(setup, body):
    with pytest.raises(Declined, match="Change it through the attribute"):
        both_sides(body, setup, HELPERS)


@pytest.mark.parametrize("built", ["[Unit(shared), Unit(shared)]", "[(unit := Unit([0])), unit]"])
def test_a_deep_copy_of_what_is_shared_is_declined(built):
    with pytest.raises(Declined, match="twice"):
        body = "units = copy.deepcopy(self.units); units[0].put(a); return units[1].held"
        both_sides(body, f"shared = [0]; self.units = {built}", HELPERS)


@pytest.mark.parametrize(
    ("built", "body"),
    [
        ("Unit(np.zeros(2))", f"held = (self.x if {UNKNOWN} else self.y).held; held += 1; return self.x.held"),
        ("set()", f"held = self.x if {UNKNOWN} else self.y; held |= {{t}}; return len(self.x)"),
        ("collections.deque()", f"held = self.x if {UNKNOWN} else self.y; held += [t]; return len(self.x)"),
        ("Unit(np.zeros(2))", f"unused = (self.x if {UNKNOWN} else self.y).bumped; return self.x.held"),
        ("Unit(list(range(200)))", f"unused = (self.x if {UNKNOWN} else self.y).least; return len(self.x.held)"),
    ],
)
def test_a_change_to_an_unknown_one_of_several_is_declined(built, body):
    with pytest.raises(Declined, match="median"):
        both_sides(body, f"self.x = {built}; self.y = {built}", HELPERS)


@pytest.mark.parametrize("method", ["__str__", "__repr__", "__call__"])
def test_a_special_method_with_effects_is_not_dropped(method):
    helpers = f"""
    class Meter:
        reads = 0
        def {method}(self):
            self.reads += 1
            return ""
        shown = property(lambda self: self() if callable(self) else str(self))
    """
    with pytest.raises(Declined):
        both_sides("print({t: self.meter}[t].shown); return self.meter.reads", "self.meter = Meter()", helpers)


def test_a_frozenset_is_not_changed_in_place():
    with pytest.raises(Declined, match="frozenset"):
        both_sides("old = self.base | {a}; new = old; new |= {t + 5}; return len(old)", "self.base = frozenset({1})")


@pytest.mark.parametrize(
    "body",
    ["job = Job(a); return job in [job]", "return math.nan in [math.nan if a else 1.0]", "return Job(a) == Job(a)"],
)
def test_it_stops_where_python_would_ask_if_two_nans_are_one_object(body):
    with pytest.raises(Stopped, match="NaN met NaN"):
        both_sides(body, helpers=HELPERS)


def test_nans_do_not_matter_where_something_else_differs():
    assert_agrees("return Job(a) == Job(a + 1), Job(a, t * 0.5) in [Job(a), Job(a, 1.0)]", helpers=HELPERS)
