"""A simulator whose lists grow, and whose inner objects change, is checked, trained and known as any other is."""

import collections
import dataclasses

import gymnasium
import numpy as np
import pytest

from benchmarks.generated.comparing import Outcome, judge, translate
from benchmarks.generated.playing import play
from gpu_core import load_environment
from gpu_core.backends.devices import open_device
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.checking.native import RESET, START, Native
from gpu_core.parameters import complete
from gpu_core.training import train_settings
from tests.support.cases import assert_same
from tests.support.differential import source_of


@dataclasses.dataclass
class Order:
    left: int
    price: float


class Till:
    def __init__(self, prices):
        self.prices = collections.deque(prices)
        self.code = 1

    def next_price(self):
        self.code = (self.code * 1103515245 + 12345) % 2**31
        self.prices.rotate(self.code % 3)
        return self.prices[0]


class Kitchen:
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(5)

    def __init__(self):
        self.prices = collections.deque((0.5, 1.0, 2.0))
        self.history = []

    def reset(self):
        self.till = Till(self.prices)
        self.orders = []
        self.spare = self.till
        return len(self.orders)

    def step(self, action):
        if action and len(self.orders) < 4:
            self.orders.append(Order(int(np.random.randint(1, 5)), self.till.next_price()))
        for order in self.orders:
            order.left -= 1
        paid = sum(order.price for order in self.orders if order.left == 0)
        self.orders = [order for order in self.orders if order.left > 0]
        self.history.append(paid)
        return len(self.orders), paid, False, False, {"mean": np.mean(self.history)}


def kitchen():
    return load_environment({"python": Kitchen, "time_limit": 20, "compile": True})


def test_both_devices_train_it_to_the_same_bits(cuda):
    simulator = kitchen()
    protocol = resolve_protocol(simulator, steps=300, eval_points=1, eval_episodes=2)
    on_cpu, on_cuda = (
        train_settings(simulator, protocol, complete({}), "search", range(2), device, q_tables=True)
        for device in (open_device("cpu"), cuda)
    )
    assert on_cpu.q.max() > 0
    assert_same(on_cuda, on_cpu)


EDITS = {
    "a deque": ("self.q = collections.deque([NUMBER])", "self.q.rotate(a); return self.q[0]", ""),
    "its maxlen": ("self.q = collections.deque([], NUMBER)", "self.q.append(a); return len(self.q)", ""),
    "a pooled list": (
        "self.q = [[NUMBER], [1]]",
        "self.q.insert(a, self.q.pop()); self.q[0][0] += 1; return self.q[0]",
        "",
    ),
    "an inner object": ("self.p = P(); self.p.x = NUMBER", "self.p.x += a; return self.p.x", "class P: pass"),
    "its class": ("self.p = P()", "self.p.x += a; return self.p.x", "class P: x = NUMBER"),
    "a default": ("", "return P().x * a", "@dataclasses.dataclass\nclass P: x: int = NUMBER"),
    "which is which": (
        "self.p = [P(), P()]; self.q = self.p[NUMBER - 2]",
        "self.q.x += a; return self.p[0].x",
        "class P: x = 0",
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_what_is_read_is_another_simulator(edit):
    setup, body, helpers = EDITS[edit]
    sources = [source_of(body, setup, helpers).replace("NUMBER", number) for number in "223"]
    first, again, edited = (translate(source, play(source)).digest for source in sources)
    assert first == again != edited


def test_more_room_is_the_same_simulator():
    source = source_of("self.q.append(a); return sum(self.q)", "self.q = []")
    room = Room((("self.q", 64),), has_wide_integers=True)
    assert translate(source, play(source)).digest == translate(source, play(source), room).digest


def test_a_copy_of_the_class_can_be_given_the_compiled_state():
    simulator = kitchen()
    native = Native(simulator.code)
    for call in (START, 1, 1, 1, RESET, 1, 1):
        native.run(call)
    copy = Kitchen()
    twin = simulator.check.methods.twin(copy)
    twin.restore(native.memory)
    assert copy.till.code > 2**16
    assert copy.spare is copy.till
    assert copy.orders and all(type(order) is Order for order in copy.orders)
    for name, real, compiled in twin.matched(native.memory):
        assert name == "self.till" or compiled.tolist() == [real], name


@pytest.mark.parametrize(
    "body",
    [
        "self.q.append(a); return len(self.q), sum(self.q)",
        "self.q.append([a, t]); self.q[a % len(self.q)][0] += 1; return self.q[0] + self.q[-1]",
        "x = (t + 70000) ** 3 * -a; return x % 1009, x // 10**12, x >> 40, abs(x) > 1e9, (1 << 30 + t) % 11",
        "return np.dot(np.array([t * 2**20]), np.array([2**20])) % 13, int(t * 1e10) % 7",
    ],
)
def test_a_list_or_an_integer_that_passes_its_room_agrees_with_more(body):
    assert judge(source_of(body, "self.q = []")).outcome is Outcome.AGREES


@pytest.mark.parametrize(
    ("body", "cause"),
    [("return (t + 70000) ** 5 % 7", "passed 64 bits"), ("return (t + 2**30) ** 2 / 3 > 0", "used as a float")],
)
def test_an_integer_that_64_bits_cannot_hold_stops_the_code(body, cause):
    verdict = judge(source_of(body))
    assert verdict.outcome is Outcome.STOPPED_ALONE
    assert cause in verdict.detail
