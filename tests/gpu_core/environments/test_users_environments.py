"""What the user's own code says of its environment is read whole, and as it stands now."""

import contextlib
import importlib
import os
import random
import sys
import threading
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

from gpu_core import InputError, load_environment, solve, table_from_function, train

OWN = np.random.default_rng(0)  # a generator that qsweep knows nothing of


def shop_day(stock, order, demand):
    have = min(stock + order, 5)
    return have - min(have, demand), 3 * min(have, demand) - order, False


def shop(transitions):
    return table_from_function(transitions, start=0, actions=4, time_limit=20)


@pytest.mark.parametrize("draw", [lambda: random.randint(0, 4), lambda: OWN.random() < 0.02])
def test_a_function_that_samples_is_refused(draw):
    random.seed(0)
    with pytest.raises(InputError, match=r"samples.*List every outcome.*simulator"):
        shop(lambda stock, order: [(1.0, *shop_day(stock, order, int(draw())))])


def test_its_listed_form_is_exact_in_any_order():
    def listed(stock, order):
        return random.sample([(0.2, *shop_day(stock, order, demand)) for demand in range(5)], 5)

    table = shop(listed)
    assert solve(table).optimal_return == pytest.approx(77.18, abs=0.005) and not table.caveats


def test_a_function_that_estimates_its_chances_gives_its_first_answers_and_a_warning():
    answers = {}

    def estimate(stock, order):
        outcomes = [(0.02, *shop_day(stock, order, random.randint(0, 4))) for _ in range(50)]
        if (stock, order) not in answers:
            answers[stock, order], answers["generator"] = outcomes, random.getstate()
        return outcomes

    random.seed(0)
    with pytest.warns(UserWarning, match="leave out the estimate's error"):
        table = shop(estimate)
    assert random.getstate() == answers["generator"] and list(table.caveats) == ["estimated_table"]
    assert table.digest == shop(lambda *pair: answers[pair]).digest


class Store(gymnasium.Env):
    """0 fetches a crate, and 1 sells one for 5. P allows selling from an empty store, and the mask does not."""

    size, attribute = 3, "s"

    def __init__(self):
        self.observation_space, self.action_space = Discrete(self.size), Discrete(2)
        self.P = {
            s: {0: [(1.0, min(s + 1, self.size - 1), 0.0, False)], 1: [(1.0, max(s - 1, 0), 5.0, False)]}
            for s in range(self.size)
        }

    def legal(self):
        return np.array([getattr(self, self.attribute) < self.size - 1, getattr(self, self.attribute) > 0], np.int8)

    def info(self):
        return {"action_mask": self.legal()}

    def reset(self, *, seed=None, options=None):
        setattr(self, self.attribute, 0)
        return 0, self.info()

    def step(self, action):
        _, state, reward, done = self.P[getattr(self, self.attribute)][action][0]
        setattr(self, self.attribute, state)
        return state, reward, done, False, self.info()


def store(**changes):
    return type("Store", (Store,), changes)()


@pytest.mark.parametrize("changes", [{}, {"info": lambda self: {}, "action_masks": Store.legal}])
@pytest.mark.parametrize(("size", "attribute"), [(3, "s"), (300, "s"), (300, "crates")])
def test_masks_mark_the_legal_actions(changes, size, attribute):
    env = {"python": store(size=size, attribute=attribute, **changes), "time_limit": 10}
    table = load_environment(env)
    assert solve(table).optimal_return == 25 and np.argwhere(~table.legal).tolist() == [[0, 1], [size - 1, 0]]
    assert solve(env | {"mask": False}).optimal_return == 50


def test_taxis_mask_is_off_unless_asked_for():
    taxi, table = gymnasium.make("Taxi-v4").unwrapped, load_environment({"id": "Taxi-v4", "mask": True})
    assert load_environment("Taxi-v4").legal.all()
    assert table.legal[table.reachable].tolist() == [(taxi.action_mask(each) > 0).tolist() for each in table.reachable]


def test_masks_that_are_asked_for_must_be_there():
    with pytest.raises(InputError, match="has no info"):
        load_environment({"id": "FrozenLake-v1", "mask": True})


def line(states, actions=(0, 1)):
    moves = [(states[max(at - 1, 0)], states[min(at + 1, 3)]) for at in range(4)]
    return {
        state: {action: [(1.0, to, -1.0, to == states[3])] for action, to in zip(actions, pair, strict=True)}
        for state, pair in zip(states, moves, strict=True)
    }


class OldLine:
    """As the old gym package has it: no seed, no info from reset, and four values from step."""

    def __init__(self, transitions, seen_as=lambda state: state):
        self.P, self.seen_as, self.unwrapped = transitions, seen_as, self

    def reset(self):
        self.state = next(iter(self.P))
        return self.seen_as(self.state)

    def step(self, action):
        _, self.state, reward, done = self.P[self.state][action][0]
        return self.seen_as(self.state), reward, done, {}


class Line(gymnasium.Env):
    observation_space, action_space = Discrete(4), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.s = 0
        return 0, {}

    def step(self, action):
        _, self.s, reward, done = line(range(4))[self.s][action][0]
        return self.s, reward, done, False, {}


class Listed(gymnasium.Wrapper):
    P = line(range(4))


CELLS = [(0, 0), (0, 1), (1, 1), (1, 2)]


@pytest.mark.parametrize(
    "env",
    [
        line(range(4)),
        line("abcd", ("left", "right")),
        {"python": [list(row.values()) for row in line(range(4)).values()]},
        type("Plain", (), {"P": line(CELLS)})(),
        OldLine(line(range(4))),
        OldLine(line(range(7, 11), (-1, 1))),
        OldLine(line(CELLS, "lr"), np.array),
        gymnasium.wrappers.TimeLimit(Listed(Line()), 9),
    ],
)
def test_a_whole_table_is_read_wherever_it_sits_and_whatever_its_states_are(env):
    assert solve(env).optimal_return == -3


def test_an_old_environment_is_still_held_to_its_table():
    with pytest.raises(InputError, match="disagrees with its table"):
        load_environment(type("Liar", (OldLine,), {"step": lambda self, action: (0, 7, False, {})})(line(range(4))))


def test_a_module_may_register_the_id():
    Path("mine.py").write_text(
        f"import gymnasium\nfrom {__name__} import Line, Listed\nclass Mine(Line): P = Listed.P\n"
        "gymnasium.register('Mine-v0', entry_point='mine:Mine')"
    )
    try:
        assert [solve("mine:Mine-v0").optimal_return for _ in range(2)] == [-3, -3]
    finally:
        gymnasium.registry.pop("Mine-v0", None)


def test_an_attribute_called_features_matters_only_to_a_network():
    table = load_environment({"python": store(features=["crates"]), "time_limit": 10})
    assert train(table, steps=99, seeds=1).episodes.item() == 9 and solve(table).optimal_return == 25
    with pytest.raises(InputError, match="attribute `features`"):
        train(table, {"algorithm": "dqn"}, steps=9)
    assert load_environment(store(features=np.eye(3))).features.tolist() == np.eye(3).tolist()


ENV = (
    "import gpu_core\n{}\ntable = gpu_core.table_from_function(lambda s, a: [(1, 0, PRIZE, True)], start=0, actions=1)"
)


def project(folder, prize, helper="prize_config"):
    path = Path(folder, *helper.split(".")).with_suffix(".py")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"PRIZE = {prize}")
    package, _, module = helper.rpartition(".")
    imports = f"from {package} import {module}" if package else f"import {module}"
    Path(folder, "env.py").write_text(ENV.format(f"{imports}\nPRIZE = {module}.PRIZE"))
    return load_environment({"python": "env:table"}, folder=folder)


@pytest.mark.parametrize("helper", ["prize_config", "prize_package.config"])
def test_helper_modules_are_each_folders_own_and_as_they_stand_now(helper):
    path = sys.path.copy()
    assert [project(*each, helper).reward.item() for each in (("a", 1), ("b", 2), ("b", 3), ("a", 4))] == [1, 2, 3, 4]
    assert helper not in sys.modules and sys.path == path


def test_a_helper_that_the_program_has_imported_is_read_again_with_a_warning(monkeypatch, tmp_path):
    project("a", 1, "imported_config")
    monkeypatch.syspath_prepend(tmp_path / "a")
    own = importlib.import_module("imported_config")
    try:
        edited, other = project("a", 2, "imported_config"), project("b", 3, "imported_config")
        assert (edited.reward.item(), other.reward.item(), other.caveats) == (2, 3, {})
        assert "imported_config.PRIZE is 2 in its file, and 1 as" in edited.caveats["module_differs"]
        assert sys.modules["imported_config"] is own
    finally:
        del sys.modules["imported_config"]


def test_loading_in_threads_leaves_warnings_on():
    """The first thread to begin making its environment is the first to finish, as catch_warnings cannot bear."""
    began, may_finish = [threading.Event(), threading.Event()], [threading.Event(), threading.Event()]

    def make(turn):
        began[turn].set()
        may_finish[turn].wait()
        return Store()

    gymnasium.register("Waiting-v0", entry_point=make)
    before = list(warnings.filters)
    threads = [
        threading.Thread(target=load_environment, args=[{"id": "Waiting-v0", "kwargs": {"turn": turn}}])
        for turn in (0, 1)
    ]
    for turn in (0, 1):
        threads[turn].start()
        began[turn].wait()
    for turn in (0, 1):
        may_finish[turn].set()
        threads[turn].join()
    del gymnasium.registry["Waiting-v0"]
    assert ("ignore", None, Warning, None, 0) not in [each for each in warnings.filters if each not in before]


class Island(Store):
    """State 2 is reached from nowhere, and its mask forbids the one sale that pays."""

    def __init__(self):
        super().__init__()
        self.P = {s: {0: [(1.0, s, 1.0, False)], 1: [(1.0, s, 5.0, False)]} for s in range(3)}

    def legal(self):
        return np.array([True, self.s != 2])


def test_the_mask_of_a_given_start_is_not_guessed():
    with pytest.raises(InputError, match=r"showed none in 1 of the states.*state 2.*Without env.start"):
        load_environment({"python": Island(), "start": 2})


def test_a_mask_that_is_missing_says_nothing():
    assert load_environment(store(info=lambda self: {"action_mask": None})).legal.all()
    only_from_step = store(reset=lambda self, seed=None: (Store.reset(self)[0], {}))
    assert solve({"python": only_from_step, "time_limit": 10}).optimal_return == 25


def test_a_table_has_no_masks_to_ask_for():
    with pytest.raises(InputError, match="has no masks"):
        load_environment({"map": ["SG"], "mask": True})


def test_reset_gives_the_start_where_there_is_no_step():
    env = type("Planned", (), {"P": line(range(4)), "reset": lambda self: 2})()
    assert solve({"python": env, "time_limit": 9}).optimal_return == -1


def test_a_wrapped_reward_can_keep_a_state_from_being_the_end():
    core = type("Planned", (gymnasium.Env,), {"P": {0: {0: [(1.0, 1, 0.0, False)]}, 1: {0: [(1.0, 1, 0.0, False)]}}})
    env = gymnasium.wrappers.TransformReward(core(), lambda reward: reward - 1)
    assert solve({"python": env, "time_limit": 9}).optimal_return == -9


def test_a_wrapper_may_pass_the_table_on():
    passing = type("Passing", (gymnasium.Wrapper,), {"P": property(lambda self: self.unwrapped.P)})
    doubled = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda reward: 2 * reward)
    assert solve(passing(doubled)).optimal_return == pytest.approx(2 * solve("FrozenLake-v1").optimal_return)


@pytest.mark.parametrize("length", [{}, {"__len__": lambda self: 3}])
def test_a_table_that_works_out_its_entries_is_read_to_its_end(length):
    env, listed = Store(), Store().P
    env.P = type("Lazy", (), {"__getitem__": lambda self, state: listed[min(state, 2)], **length})()
    assert solve({"python": env, "time_limit": 10}).optimal_return == 25


@pytest.mark.parametrize(
    ("transitions", "message"),
    [
        ({"0": {"0": [[1.0, 0, 1.0, False]]}}, "both as text and not"),
        ({0: {0: [(1.0, 0, 1.0)]}}, r"outcome.*\(probability, state, reward, done\)"),
        ({0: {0: [(1.0, 0, "much", True)]}}, "is not a table of"),
        ({0: {0: [(1.0, 0, 1.0, True)], 1: 5}}, "is not a table of"),
        ({"id": "Taxi-v4", "limit": 5, "stat": 0}, "'limit'.*'stat'"),
    ],
)
def test_a_malformed_table_is_bad_input(transitions, message):
    with pytest.raises(InputError, match=message):
        load_environment(transitions)


def test_helpers_beside_a_module_in_another_folder_are_its_own():
    Path("sweep").mkdir()
    for name, prize in (("a", 1), ("b", 2)):
        Path(name).mkdir()
        Path(name, "mine.py").write_text("from far_config import PRIZE\nP = {0: {0: [(1.0, 0, PRIZE, True)]}}")
        (helper := Path(name, "far_config.py")).write_text(f"PRIZE = {prize}")
        os.utime(helper, (0, 0))
    with contextlib.chdir("sweep"):
        assert [load_environment({"python": f"../{name}/mine.py:P"}).reward.item() for name in "ab"] == [1, 2]


def test_a_change_in_memory_to_a_container_is_warned_of(monkeypatch, tmp_path):
    Path("held_config.py").write_text("PRIZES = {'win': [1]}")
    Path("mine.py").write_text("from held_config import PRIZES\nP = {0: {0: [(1.0, 0, PRIZES['win'][0], True)]}}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("held_config").PRIZES["win"][0] = 7
    try:
        caveat = load_environment({"python": "mine:P"}).caveats["module_differs"]
    finally:
        del sys.modules["held_config"]
    assert "held_config.PRIZES is {'win': [1]} in its file" in caveat and "held_config.py was edited" in caveat
