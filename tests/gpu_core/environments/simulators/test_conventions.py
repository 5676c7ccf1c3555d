"""Classes that are not written as Gymnasium would have them mean the same, compiled or stepped."""

import dm_env
import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import InputError, VectorEnv, evaluate, load_environment, train
from gpu_core.environments.simulators.stepping import Stepper
from tests.support import conventions
from tests.support.conventions import Lift, Picture, PictureAndChoice, TimeSteps
from tests.support.short_checks import with_short_checks  # noqa: F401

DQN = {"algorithm": "dqn", "hidden": "8", "learning_starts": 10, "batch_size": 4, "alpha": 0.01}


def both_ways(kind, **keys):
    return [load_environment({"python": kind, "time_limit": 20, "compile": way, **keys}) for way in (True, False)]


@pytest.mark.parametrize("name", ["NoInfo", "NoLastObservation", "NoLastNumber", "OldGym", "Underscored", "TimeSteps"])
def test_each_is_compiled_and_is_the_same_task(name):
    compiled, stepped = both_ways(getattr(conventions, name))
    for simulator in (compiled, stepped):
        assert evaluate(simulator, lambda observation: 1, eval_episodes=2) == -3
    copies = VectorEnv(compiled, 1, device="cpu")
    copies.reset(seed=0)
    ends = [copies.step([action])[2][0] for action in (1, 0, 1, 1)]
    assert ends == [False, False, False, True]


class Recent(Lift):
    """It observes a list whose length the compiler cannot know."""

    observation_space = spaces.MultiDiscrete([2, 2])

    def reset(self):
        super().reset()
        self.actions = [0, 0]
        return self.actions

    def step(self, action):
        self.actions.append(action)
        while len(self.actions) > 2:
            self.actions.pop(0)
        return self.actions if action else np.array(self.actions), *super().step(action)[1:]


def test_an_observation_may_be_a_list_that_grows_and_shrinks():
    copies = VectorEnv({"python": Recent, "compile": True}, 1, device="cpu")
    copies.reset(seed=0)
    assert [copies.step([action])[0][0].tolist() for action in (1, 0)] == [[0, 1], [1, 0]]


def test_an_instance_with_underscored_methods_is_taken_as_it_is():
    assert load_environment(conventions.Underscored()).kind == "compiled"


class Cut(TimeSteps):
    def last(self, observation):
        return dm_env.truncation(-1.0, observation)


class Discounting(TimeSteps):
    def last(self, observation):
        return dm_env.truncation(-1.0, observation, discount=0.5)


def test_a_last_time_step_that_is_not_discounted_to_nothing_is_a_cut():
    copies = VectorEnv({"python": Cut, "compile": True}, 1, device="cpu")
    copies.reset(seed=0)
    *_, (_, _, terminated, truncated, _) = [copies.step([1]) for _ in range(3)]
    assert truncated[0] and not terminated[0]
    with pytest.raises(InputError, match="discount must be 1, or 0 on the last step"):
        load_environment(Discounting)


class NothingWhenCut(Lift):
    def step(self, action):
        return None, 0.0, False, True, {}


def test_a_cut_needs_an_observation_to_bootstrap_from():
    with pytest.raises(InputError, match="only where the episode terminates"):
        load_environment(NothingWhenCut)


class WrongSpace(Lift):
    def reset(self):
        return np.array([super().reset(), 0])

    def step(self, action):
        floor, reward, is_over, info = super().step(action)
        return np.array([floor, action]), reward, is_over, info


@pytest.mark.parametrize("space", [spaces.Discrete(8), spaces.Box(0, 1, (99, 99)), spaces.Dict(a=spaces.Discrete(2))])
def test_a_space_that_the_observations_do_not_fit_is_ignored_with_a_warning(space):
    env = WrongSpace()
    env.observation_space = space
    simulator = load_environment({"python": env, "bounds": [[0, 3], [0, 1]], "compile": True})
    assert len(simulator.observations.dimensions) == 2
    assert "observation_space of WrongSpace is ignored" in simulator.caveats["space_misfit"]


@pytest.mark.parametrize("kind", [Picture, PictureAndChoice])
def test_a_network_learns_the_same_from_a_wide_observation_compiled_or_stepped(kind):
    compiled, stepped = both_ways(kind)
    copies = VectorEnv(compiled, 1, device="cpu")
    copies.reset(seed=0)
    with stepped.prototype.running():
        stepper = Stepper(stepped, 0)
        stepper.reset(0)
        assert copies.step([1])[0][0].tolist() == stepper.step(1)[0]
    for simulator in (compiled, stepped):
        trained = train(simulator, DQN, seeds=1, steps=600, eval_points=1, eval_episodes=1, device="cpu")
        assert trained.greedy_return.item() == -3


class Flags(Lift):
    observation_space = spaces.MultiBinary(60)

    def reset(self):
        return np.arange(60) == super().reset()

    def step(self, action):
        floor, reward, is_over, info = super().step(action)
        return np.arange(60) == floor, reward, is_over, info


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Picture, "observes 100 numbers, and at most 64 can be cut into bins. Use a network"),
        (Flags, r"the bins of 60 dimensions make a table of about 10\^18 rows.*Use a network"),
    ],
)
def test_a_table_that_is_too_large_is_refused_in_few_words(kind, message):
    with pytest.raises(InputError, match=message):
        train({"python": kind, "time_limit": 20}, steps=10, seeds=1)


class Screen(Lift):
    observation_space = spaces.Box(0, 255, (84, 84), np.uint8)

    def reset(self):
        return np.zeros((84, 84), np.uint8)

    def step(self, action):
        return self.reset(), 0.0, False, {}


def test_an_observation_that_no_network_takes_is_refused():
    with pytest.raises(InputError, match="has 7,056 numbers, but must have 1 to 4,096"):
        load_environment(Screen)
