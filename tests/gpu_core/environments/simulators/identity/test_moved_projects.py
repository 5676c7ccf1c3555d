"""No simulator, learner or saved state is known by where its project lies."""

import shutil
from pathlib import Path

import pytest

from gpu_core import load_environment, train
from gpu_core.engine import UserLearners, state_kind
from sweeps.spec.plan import make_plan

SETTINGS = """
from pathlib import Path
ROOT = Path(__file__).resolve().parents[1]
"""
STORE = """
import functools, os, types
from pathlib import Path
import numpy as np
from gymnasium import spaces
import gpu_core
from ..settings import ROOT

FILE = Path(__file__).parent / "demand.csv"
HELD = {held}
PRICES = {{True: np.full(5000, 2.0), False: np.full(5000, 3.0)}}

class Shop:
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    held = HELD

    def __init__(self, path=FILE):
        self.path, self.kept = path, HELD
        self.demand = np.loadtxt(path)

    def reset(self):
        return 0

    def step(self, action, source=HELD):
        if self.kept is None or self.held is None:
            raise ValueError(f"there is no {{FILE}}")
        return 0, action * {pay}, False, {{"source": source, "file": str(FILE)}}

class Rule(gpu_core.Learner):
    source = HELD

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (reward - self.q[state, action])

def table():
    pay = np.loadtxt(FILE)
    return {{0: {{action: [(1.0, 0, pay[action], False)] for action in (0, 1)}}}}

def game():
    return gpu_core.load_environment({{"payoffs": [[[pay, pay] for pay in np.loadtxt(FILE).tolist()]] * 2}})
"""
PLACES = ("ray/session/working_dir_files/_ray_pkg_1", "copy")


def write(root, held="FILE", pay="self.demand[1]"):
    files = {"__init__.py": "", "settings.py": SETTINGS, "envs/__init__.py": "", "envs/demand.csv": "1\n2\n"}
    files["envs/store.py"] = STORE.format(held=held, pay=pay)
    Path(root, "shop/envs").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(root, "shop", name).write_text(text)
    return Path(root).absolute()


def shop(root, reference="shop.envs.store:Shop", **options):
    return load_environment({"python": reference, "time_limit": 10} | options, folder=root)


def rule_digest(root):
    learners = UserLearners(root)
    return learners.found[learners.name("shop.envs.store:Rule")].digest


@pytest.mark.parametrize(
    "held",
    [
        "FILE, str(FILE), ROOT, f'{ROOT}/', __file__, {FILE: ROOT / 'data'}",
        "f'sqlite:///{FILE}', FILE.as_uri(), f'reading {FILE}.', os.fsencode(FILE)",
        "np.array([str(FILE)]), np.str_(FILE)",
        "functools.partial(np.loadtxt, FILE), types.SimpleNamespace(path=FILE)",
    ],
)
def test_a_held_path_names_nothing(held):
    digests = []
    for place in PLACES:
        root = write(place, held)
        digests.append([shop(root, compile=True).digest, shop(root, compile=False).digest, rule_digest(root)])
    assert digests[0] == digests[1]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("kind", [Path, str])
def test_a_path_in_the_kwargs_counts_by_its_data(kind, compiled):
    def digest(root):
        return shop(root, compile=compiled, kwargs={"path": kind(root / "shop/envs/demand.csv")}).digest

    first, second = map(write, PLACES)
    assert digest(first) == digest(second)
    (second / "shop/envs/demand.csv").write_text("1\n3\n")
    assert digest(first) != digest(second)


@pytest.mark.parametrize("data", ["shared/demand.csv", "copy/shop/envs/demand.csv"])
def test_a_full_path_that_was_typed_stays_put_when_a_copy_lies_near_it(data):
    data = Path(data).absolute()
    data.parent.mkdir(parents=True)
    data.write_text("1\n2\n")
    roots = [write(place, held=repr(f"{data.parent}/")) for place in PLACES]
    assert len({shop(root, compile=False).digest for root in roots}) == 1
    roots = [write(place) for place in PLACES]
    assert len({shop(root, compile=False, kwargs={"path": str(data)}).digest for root in roots}) == 1


@pytest.mark.parametrize("pay", ["(2 if 'sunny' in HELD else 3)", "PRICES['sunny' in HELD][action]"])
def test_what_compiled_code_makes_of_a_path_still_counts(pay):
    simulators = [shop(write(place, "str(FILE)", pay), compile=True) for place in ("sunny", "rainy")]
    assert simulators[0].digest != simulators[1].digest
    trained = [train(simulator, {"gamma": 0}, steps=100, seeds=1, eval_points=1) for simulator in simulators]
    assert [training.greedy_return.item() for training in trained] == [20, 30]


def test_another_file_within_the_project_is_another_stepped_simulator_and_rule(monkeypatch):
    digests = []
    for name in ("a", "b"):
        monkeypatch.setenv("FOLDER", name)
        root = write("project", "ROOT / os.environ['FOLDER']")
        digests.append((shop(root, compile=False).digest, rule_digest(root)))
    assert digests[0][0] != digests[1][0] and digests[0][1] != digests[1][1]


@pytest.mark.parametrize(
    ("env", "algorithm"),
    [
        ({"python": "shop.envs.store:Shop", "time_limit": 10}, "q_learning"),
        ({"python": "shop.envs.store:Shop", "time_limit": 10}, "dqn"),
        ({"python": "shop.envs.store:table", "time_limit": 10}, "shop.envs.store:Rule"),
        ({"python": "shop.envs.store:game"}, "shop.envs.store:Rule"),
    ],
)
def test_a_pack_that_was_saved_midway_goes_on_in_another_place(env, algorithm):
    kinds = set()
    for place in PLACES:
        sweep = {"env": env, "steps": 100, "parameters": {"algorithm": algorithm}, "base_dir": write(place)}
        plan = make_plan(sweep)
        kinds.add(state_kind(plan.environments[0].task(plan.settings.columns, 1), "cpu"))
    assert len(kinds) == 1


def test_a_module_with_relative_imports_can_be_named_by_its_file():
    root = write("project")
    by_name = shop(root, compile=False)
    assert shop(root, "shop/envs/store.py:Shop", compile=False).digest == by_name.digest
    shutil.move(root, "moved")
    assert shop(Path("moved/shop/envs"), "store:Shop", compile=False).digest == by_name.digest
