"""Environments that Python steps, and what any simulator may declare."""

import random
import threading

import gymnasium
import numpy as np
import pytest
import yaml
from gymnasium import spaces

from gpu_core import InputError, load_environment, solve, train
from tests.support import simulators
from tests.support.simulators import Walk

SHARED = np.random.default_rng()


def stepped(kind, **options):
    return load_environment({"python": kind, "compile": False, **options})


class EveryGenerator(Walk):
    def __init__(self):
        self.slope, self.own = np.random.rand() + random.random(), np.random.default_rng(5)
        self.value = lambda: self.at * self.slope

    def pay(self):
        drawn = (random.random(), np.random.rand(), self.own.random(), self.np_random.random(), SHARED.random())
        return self.value() + sum(drawn) + self.action_space.sample()


def test_an_agent_is_a_function_of_its_seed_and_leaves_the_programs_generators_alone():
    env = stepped(EveryGenerator)
    before = random.getstate(), np.random.get_state()[1].tolist(), SHARED.bit_generator.state
    budget = {"steps": 300, "eval_episodes": 2, "eval_horizon": 100}
    together = train(env, {"alpha": [0.1, 0.5]}, seeds=3, eval_points=5, **budget)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), SHARED.bit_generator.state)
    alone = train(stepped(EveryGenerator), {"alpha": 0.5}, seeds=range(2, 3), eval_points=1, **budget)
    for name in ("greedy_return", "online_return", "episodes"):
        assert alone[name].item() == together[name][1, 2]
    assert not env.caveats and len(set(together.online_return[0])) == 3


def test_it_is_built_under_the_random_seed():
    digests = [load_environment(EveryGenerator, random_seed=seed).digest for seed in (1, 1, 2)]
    assert digests[0] == digests[1] != digests[2]


def test_a_generator_with_a_fixed_seed_gives_each_agent_other_luck():
    env = stepped(simulators.Draws, kwargs={"kind": "np.random.randint"})
    assert len(set(train(env, {"alpha": 0}, steps=200, seeds=4).reward_per_step[0])) == 4


class Unrepeatable(Walk):
    def pay(self):
        return np.random.default_rng().random()


def test_one_that_cannot_be_seeded_is_said_to_be_so():
    with pytest.warns(UserWarning, match="plays differently on the same seed"):
        train(Unrepeatable, steps=10, seeds=1, eval_horizon=100)


class HoldsALock(simulators.HasAPart):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


def test_one_that_cannot_be_copied_is_built_again():
    """Its reward counts the steps that it has ever taken."""
    assert (train(HoldsALock, steps=99, seeds=2, eval_points=3).reward_per_step == 50).all()
    with pytest.raises(InputError, match=r"cannot be copied for each agent.*Give its class"):
        load_environment(HoldsALock())


def test_a_time_limit_within_stepped_wrappers_is_kept():
    wrapped = gymnasium.wrappers.TransformReward(
        gymnasium.make("MountainCar-v0", max_episode_steps=25), lambda each: 2 * each
    )
    env = load_environment({"python": wrapped, "compile": False})
    assert (env.kind, env.time_limit) == ("python", 25)
    trained = train(env, {"tilings": 4}, steps=100, seeds=2, eval_episodes=1)
    assert (trained.greedy_return == -50).all() and (trained.episodes == 4).all()
    with pytest.raises(InputError, match="at most 25"):
        load_environment({"python": wrapped, "time_limit": 26})
    with pytest.raises(InputError, match="device is 'cuda', but env MountainCar-v0 is stepped"):
        train(env, steps=1, device="cuda")


def test_a_table_that_omits_what_step_does_is_stepped_with_a_notice():
    env = load_environment({"id": "Taxi-v4", "kwargs": {"fickle_passenger": True}})
    assert (env.kind, env.has_masks, list(env.caveats)) == ("python", False, ["table_disagrees"])
    assert train(env, steps=400, seeds=1, eval_points=1, eval_episodes=1, q_tables=True).q.shape == (1, 1, 500, 6)
    with pytest.raises(InputError, match="is a simulator, which has no exact values"):
        solve(env)


class CutsItself(Walk):
    """One state, which pays 1 for ever. Its value is 2 only if a cut bootstraps."""

    def begin(self):
        self.age = 0

    def step(self, action):
        self.age += 1
        return 3, 1.0, False, self.age == 2, {}


@pytest.mark.parametrize("compiles", [True, False])
def test_an_episode_that_the_environment_cuts_still_bootstraps(compiles):
    env = {"python": CutsItself, "compile": compiles}
    trained = train(env, {"gamma": 0.5, "alpha": 0.5, "epsilon": 1}, episodes=200, seeds=1, q_tables=True)
    np.testing.assert_allclose(trained.q[0, 0, 3], 2, rtol=1e-6)
    assert (trained.steps.item(), trained.flags.item(), trained.greedy_return.item()) == (400, 0, 2)


class Breaks(simulators.HasAPart):
    def __init__(self, how):
        super().__init__()
        self.how = how

    def pay(self):
        return self.how() if super().pay() > 6000 else 0


@pytest.mark.parametrize(
    ("how", "raised", "message"),
    [
        (lambda: 1 / 0, InputError, r"(?s)Traceback.*in step.*in pay.*1 / 0.*ZeroDivisionError"),
        (lambda: np.nan, InputError, "a reward was nan"),
        (lambda: (_ for _ in ()).throw(KeyboardInterrupt), KeyboardInterrupt, None),
    ],
)
def test_a_failure_in_training_is_shown_with_its_own_traceback(how, raised, message):
    env = stepped(Breaks, kwargs={"how": how}, time_limit=100)
    with pytest.raises(raised, match=message) as caught:
        train(env, steps=10_000, seeds=1)
    assert "gpu_core/backends" not in str(caught.value)


def test_refused_bounds_can_be_pasted():
    env = {"python": simulators.NoneUntilReset, "actions": 4}
    with pytest.raises(InputError, match=r"no bounds for observation\[0\], observation\[1\]") as caught:
        train(env, steps=1)
    pasted = yaml.safe_load("bounds:" + str(caught.value).split("bounds:")[1])
    assert pasted == {"bounds": [[0, 3], [0, 3]]}
    assert (train(env | pasted, {"alpha": 0.5}, steps=5000, seeds=4).greedy_return >= -9).all()


def walk_with(**attributes):
    return type("Changed", (Walk,), attributes)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"python": simulators.NoneUntilReset}, "no action_space. Give env.actions"),
        ({"id": "Pendulum-v1"}, r"not discrete. Give env.actions.*\[-2.0, 0.0, 2.0\]"),
        ({"id": "Pendulum-v1", "actions": [0, 3]}, "an action in env.actions is .3.0."),
        ({"id": "Pendulum-v1", "actions": 3}, "a list of values"),
        ({"python": Walk, "actions": [1, 1]}, "each action once"),
        ({"python": walk_with(action_space=spaces.Discrete(257))}, "from 1 to 256"),
        ({"id": "CartPole-v1", "bounds": [[0, 1]]}, "a list of 4 pairs"),
        ({"id": "MountainCar-v0", "bounds": [[1, 0], None]}, "low below high"),
        ({"id": "CartPole-v1", "precision": 16}, "32 or 64"),
        ({"id": "CartPole-v1", "precision": 32, "compile": False}, "only compiled code"),
        ({"id": "CartPole-v1", "compile": "yes"}, "auto, true or false"),
        ({"id": "CartPole-v1", "start": 0}, "env.start is given"),
        ({"id": "FrozenLake-v1", "bounds": [[0, 1]]}, "is a table"),
        ({"id": "DynaMaze", "compile": False}, "no step"),
    ],
)
def test_bad_declarations_are_refused(env, message):
    with pytest.raises(InputError, match=message):
        load_environment(env)


def test_listed_actions_keep_their_places_in_the_mask():
    for compiles in (True, False):
        env = {"python": simulators.Masked, "actions": [2, 1, 0], "compile": compiles}
        assert train(env, {"gamma": 0}, steps=500, seeds=1).greedy_return.item() == 5


def test_an_attribute_called_p_need_not_be_a_table():
    assert load_environment(walk_with(P=2.5)).kind == "compiled"
    assert load_environment({"id": "FrozenLake-v1", "compile": False}).kind == "python"


class MasksLate(Walk):
    taken = 0

    def step(self, action):
        self.taken += 1
        return 3, float(action), False, False, {"action_mask": [1, 0]} if self.taken > 6000 else {}


@pytest.mark.parametrize("compiles", [True, False])
def test_a_mask_that_comes_late_is_not_ignored(compiles):
    env, options = {"python": MasksLate, "compile": compiles, "time_limit": 10}, {"steps": 8000, "seeds": 1}
    with pytest.raises(InputError, match="its first steps gave none"):
        train(env, **options)
    with pytest.warns(UserWarning, match="gave no info"):
        assert train(env | {"mask": True}, **options).final_online_return.item() <= 1


def test_a_library_that_pip_put_in_another_folder_is_not_sent_to_workers(tmp_path):
    for folder in ("vendored", "vendored-1.0.dist-info"):
        (tmp_path / folder).mkdir()
    (tmp_path / "vendored/__init__.py").write_text("")
    (tmp_path / "mine.py").write_text("import vendored\nfrom tests.support.simulators import HasAPart\n")
    modules = load_environment({"python": "mine:HasAPart"}).prototype.modules
    assert "tests.support.simulators" in modules and "vendored" not in modules
