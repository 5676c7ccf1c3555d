"""A stepped simulator is known by its code, its data and its files, and not by where or when it ran."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_core
from gpu_core import load_environment

TRADER = """
import datetime, logging, os, pathlib, secrets, sqlite3, tempfile, threading, time, uuid
import numpy as np
from gymnasium import spaces
HERE = pathlib.Path(__file__).parent
{top}

class Trader:
    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def __init__(self):
        {built}

    def reset(self):
        self.day = 0
        return 0

    def step(self, action):
        self.day += 1
        if self.day == {day}:
            {late}
        return 0, 0.0, False
"""


def write(folder="project", **parts):
    Path(folder, "data").mkdir(parents=True, exist_ok=True)
    blank = {"top": "", "built": "pass", "late": "pass", "day": 10**6}
    Path(folder, "trader.py").write_text(TRADER.format(**blank | parts))


def digest(folder="project"):
    return load_environment({"python": "trader:Trader", "compile": False, "time_limit": 500}, folder=folder).digest


@pytest.mark.parametrize(
    "parts",
    [
        {"built": "self.prices = np.loadtxt(HERE / 'data/day_1.csv')"},
        {"built": "self.file = open(next((HERE / 'data').iterdir()))"},
        {"top": "FILE = open(next((HERE / 'data').iterdir()))"},
        {"late": "next((HERE / 'data').iterdir()).read_text()", "day": 450},
        {"late": "np.loadtxt(HERE / 'data' / 'day_1.csv')"},
        {"late": "np.loadtxt(f'{HERE}/data/day_{action}.csv')"},
        {"built": "self.paths = list(HERE.glob('data/*'))", "late": "np.loadtxt(self.paths[0])"},
        {"top": "def prices(name):\n    return np.loadtxt(HERE / name)", "late": "prices('data/day_1.csv')"},
    ],
)
def test_an_edit_to_a_file_that_play_does_not_show_makes_another_simulator(parts):
    write(**parts)
    prices = Path("project/data/day_1.csv")
    prices.write_text("1\n2\n")
    first = digest()
    shutil.copytree("project", "some/other/place")
    assert digest("some/other/place") == first
    prices.write_text("1\n3\n")
    assert digest() != first


@pytest.mark.parametrize("name", ["spec", "meaning", "_np_random_seed", "__rate__"])
def test_every_attribute_counts(name, monkeypatch):
    write(built=f"self.{name} = {{'price': float(os.environ['PRICE'])}}")
    digests = []
    for price in "121":
        monkeypatch.setenv("PRICE", price)
        digests.append(digest())
    assert digests[0] == digests[2] != digests[1]


def test_an_edit_to_a_constructor_that_reset_calls_makes_another_simulator():
    digests = set()
    for chance in (0.001, 0.002):
        write(built=f"self.lucky = np.random.rand() < {chance}", late="self.__init__()")
        digests.add(digest())
    assert len(digests) == 2


@pytest.mark.parametrize(
    "parts",
    [
        {"built": "self.started = time.time(), time.perf_counter(), time.time_ns(), datetime.datetime.now()"},
        {"built": "self.run = {'id': uuid.uuid4(), 'name': uuid.uuid4().hex, 'folder': tempfile.mkdtemp(dir=HERE)}"},
        {"built": "self.log = open(HERE / 'log.txt', 'a'); print(time.time(), file=self.log, flush=True)"},
        {"late": "open(HERE / 'trader.py').close(); print(time.time(), file=open(HERE / 'log.txt', 'a'))", "day": 5},
        {"top": "STARTED = time.time()", "late": "print(time.time() - STARTED)"},
    ],
)
def test_times_ids_and_logs_do_not_count(parts):
    write(**parts)
    assert digest() == digest()


def test_a_log_that_only_training_writes_does_not_count():
    write(built="self.log = HERE / 'log.txt'", late="np.loadtxt(HERE / 'prices.csv'); open(self.log, 'a').write('!')")
    first = digest()
    Path("project/log.txt").write_text("!")
    assert digest() == first


@pytest.mark.parametrize(
    "parts",
    [
        {"built": "self.jackpot = secrets.randbits(60); self.id = uuid.uuid4()"},
        {"built": "self.word = secrets.token_hex()", "late": "return 0, int(self.word[:4], 16), False", "day": 1},
    ],
)
def test_a_layout_that_cannot_be_seeded_is_never_reused(parts):
    write(**parts)
    assert digest() != digest()


ORDINARY = """
import dataclasses, enum, pandas
class Side(enum.Enum):
    BUY = 1
    SELL = 2
@dataclasses.dataclass(eq=False)
class Node:
    name: int
    links: set
NODES = [Node(name, set()) for name in range(2000)]
for node in NODES:
    node.links |= {NODES[node.name - 1], NODES[node.name - 7]}
"""


def test_another_process_in_another_place_finds_the_same_digest():
    attributes = [
        "{'a', 'b', 'c', Side.BUY, Side.SELL, ('d', 'e')}",
        "object(), NODES, logging.getLogger(__name__), threading.Lock(), open(HERE / 'data/prices.csv')",
        "pandas.read_csv(HERE / 'data/prices.csv'), str(HERE), np.random.default_rng(), lambda: self.day",
    ]
    write(top=ORDINARY, built=f"self.things = {', '.join(attributes)}")
    Path("project/data/prices.csv").write_text("name,price\nfig,1.5\n,\nplum,2\n")
    shutil.copytree("project", "some/other/place")
    load = "gpu_core.load_environment({'python': 'trader:Trader', 'compile': False, 'time_limit': 500})"
    variables = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": str(Path(gpu_core.__file__).parents[1])}
    command = [sys.executable, "-c", f"import gpu_core; print({load}.digest)"]
    assert subprocess.check_output(command, cwd="some/other/place", env=variables, text=True).strip() == digest()


def test_a_comment_is_no_edit():
    write()
    first = digest()
    write(top="# the prices are in euros")
    assert digest() == first
