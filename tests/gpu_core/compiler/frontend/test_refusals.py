"""One translation lists every line that keeps a class from being compiled, each once, and with a remedy that fits."""

import re

import pytest

from gpu_core import load_environment

pytestmark = pytest.mark.quick

SOURCE = """
import bisect, itertools
import numpy as np, pandas as pd

class Blocked:
    action_space = 2

    def reset(self):
        self.t = 0
        self.last = "0"
        with open(__file__) as file:  # with
            self.t = len(list(itertools.product([1], [2])))  # Use for loops
        return 0

    def step(self, action):
        self.t += 1
        self.last = f"{self.t}"  # text cannot be made
        info = {"spread": np.percentile([self.t, 1], 30), "late": 1 if str(action) > "0" else 0}
        queue = [action, self.t]
        bisect.insort(queue, 3)  # searchsorted
        if self.last > "5":
            queue[0] = next(iter(queue))  # keep a position in a list
            return 1, 0.0, True, False, info
        bonus = np.median([self.t, action])  # median
        fee = np.arcsinh(action)  # arcsinh
        seen = int(np.cbrt(action))  # cbrt
        late = pd.Series([1, 2]).cumsum().shift(action, fill_value=0).values[0]  # Work it out in __init__
        return seen, bonus - fee + late + queue[0], False, False, info
"""


def test_each_line_in_the_way_is_listed_once_and_no_other(tmp_path):
    (tmp_path / "blocked_class.py").write_text(SOURCE)
    simulator = load_environment({"python": "blocked_class:Blocked", "time_limit": 9}, folder=tmp_path)
    listed = re.findall(r"blocked_class.py, line (\d+): (.*)", simulator.why_stepped)
    lines = enumerate(SOURCE.splitlines(), 1)
    expected = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    assert [int(number) for number, _ in listed] == list(expected), simulator.why_stepped
    for number, reason in listed:
        assert expected[int(number)] in reason
