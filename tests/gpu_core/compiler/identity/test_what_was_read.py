"""A compiled simulator is known by exactly what the translator read of it, so an edit never reuses old results."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpu_core import load_environment, train

SOURCE = """
import dataclasses, enum, math, random, time, types
import gymnasium
import numpy as np

{top}

class Plant:
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self):
        {built}

    def reset(self):
        {reset}
        return 0

    def step(self, action):
        return 0, action * ({pay}), False

    def render(self):
        return {shown}
"""


def write(number, top="", built="pass", reset="pass", pay="1.0", shown="None"):
    source = SOURCE.format(top=top, built=built, reset=reset, pay=pay, shown=shown)
    Path("plant.py").write_text(source.replace("NUMBER", str(number)))


def plant(number, **parts):
    write(number, **parts)
    return load_environment({"python": "plant:Plant", "time_limit": 10, "compile": True})


TWO_AND_THREE = "def two(self): return 2\ndef three(self): return 3\n"
READ = {
    "an attribute called spec": {"built": "self.spec = {'price': NUMBER}", "pay": "self.spec['price']"},
    "an attribute called meaning": {
        "built": "self.a = types.SimpleNamespace(meaning=NUMBER)",
        "pay": "self.a.meaning",
    },
    "a constructor that reset calls": {
        "built": "self.pay = NUMBER if random.random() < 2 else 0",
        "reset": "self.__init__()",
        "pay": "self.pay",
    },
    "render, where step calls it": {"shown": "NUMBER", "pay": "self.render()"},
    "an attribute of a function": {"top": "def scale(): pass\nscale.by = NUMBER", "pay": "scale.by"},
    "a default argument": {"top": "BY = NUMBER\ndef scaled(by=BY): return by", "pay": "scaled()"},
    "a closure": {"top": "def make(by):\n    def f(): return by\n    return f\npay = make(NUMBER)", "pay": "pay()"},
    "a class attribute by its name": {"top": "class Prices: __unit__ = NUMBER", "pay": "Prices.__unit__"},
    "a name given as text": {"built": "self.price = NUMBER", "pay": "getattr(self, 'pri' + 'ce')"},
    "the first value of what changes": {"built": "self.n = NUMBER", "reset": "self.n += 0", "pay": "self.n"},
    "an array that is written": {"built": "self.g = np.full(2, NUMBER)", "reset": "self.g[0] = 0", "pay": "self.g[1]"},
    "an enum's value": {"top": "class Size(enum.Enum): LARGE = NUMBER", "pay": "Size.LARGE.value"},
    "one of several objects": {
        "top": "@dataclasses.dataclass\nclass Item: price: int",
        "built": "self.items = [Item(2), Item(3), Item(NUMBER)]",
        "pay": "self.items[0].price * 0 + self.items[1].price * 0 + self.items[2].price",
    },
    "which object has which property": {
        "top": TWO_AND_THREE + "class C2: p = property(two)\nclass C3: p = property(three)",
        "built": "self.items = [C2(), C3(), CNUMBER()]",
        "pay": "[item.p for item in self.items][2]",
    },
    "which method a name stands for": {
        "top": TWO_AND_THREE + "METHODS = {2: two, 3: three}",
        "built": "Plant.a, Plant.b, Plant.c = two, three, METHODS[NUMBER]",
        "pay": "0 * self.a() * self.b() + self.c()",
    },
    "whether an enum is a number": {
        "top": "class Side(enum.IntEnum if NUMBER == 3 else enum.Enum): RIGHT = 1",
        "pay": "2 + (action == Side.RIGHT)",
    },
    "which deque has which length": {
        "top": "from collections import deque",
        "built": "self.lines = [deque([0] * n, maxlen=n) for n in (2, 3, NUMBER)]",
        "reset": "for line in self.lines: line.append(0)",
        "pay": "len(self.lines[2])",
    },
    "which distribution has which parameters": {
        "top": "from scipy import stats",
        "built": "self.draws = [stats.randint(n, n + 1) for n in (2, 3, NUMBER)]",
        "pay": "[each.rvs() for each in self.draws][2]",
    },
    "a space": {"built": "self.s = gymnasium.spaces.Discrete(1, start=NUMBER)", "pay": "self.s.sample()"},
}


@pytest.mark.parametrize("edit", READ)
def test_an_edit_to_what_is_read_is_another_simulator(edit):
    first, edited = (plant(number, **READ[edit]) for number in (2, 3))
    assert first.digest != edited.digest
    scores = [
        train(env, {"gamma": 0}, steps=100, seeds=1, eval_points=1).greedy_return.item() for env in (first, edited)
    ]
    assert scores == [20, 30]


@pytest.mark.parametrize(
    "parts",
    [
        {"built": "self.started = time.time() + NUMBER"},
        {"built": "self.n = NUMBER", "reset": "self.n = 0", "pay": "self.n"},
        {"built": "self.a = types.SimpleNamespace(price=2, note=NUMBER)", "pay": "self.a.price"},
        {"shown": "NUMBER"},
        {"top": "UNUSED = NUMBER  # NUMBER"},
    ],
)
def test_an_edit_to_what_is_not_read_is_the_same_simulator(parts):
    assert plant(2, **parts).digest == plant(3, **parts).digest


def test_another_process_knows_it_by_the_same_name():
    parts = {"top": "WET = {'rain', 'snow', 'hail'}; DAYS = {1, 5, 9}", "pay": "('rain' in WET) + (action in DAYS)"}
    code = "import gpu_core; print(gpu_core.load_environment({'python': 'plant:Plant', 'time_limit': 10}).digest)"
    digest = plant(2, **parts).digest
    variables = os.environ | {"PYTHONHASHSEED": "7"}
    assert subprocess.check_output([sys.executable, "-c", code], env=variables, text=True).strip() == digest
