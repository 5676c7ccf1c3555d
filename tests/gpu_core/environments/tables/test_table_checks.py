"""A table read from P is held to step() in every state that it can reach, and its masks are never guessed."""

import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import Discrete
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit

from gpu_core import InputError, load_environment, solve, train
from gpu_core.environments.tables.sources.gymnasium_tables import table_from_environment
from gpu_core.errors import Disagreement


class Chain(gymnasium.Env):
    """1 goes on, or with the chance `slip` back to the start, as 0 does. Arriving at the far end pays 1."""

    def __init__(self, length=25, slip=0.0):
        self.length, self.slip = length, slip
        self.observation_space, self.action_space = Discrete(length + 1), Discrete(2)
        back = (0, 0.0, False)
        self.P = {
            s: {
                0: [(1.0, *back)],
                1: [(1 - slip, min(s + 1, length), float(s + 1 == length), s + 1 >= length), (slip, *back)],
            }
            for s in range(length + 1)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, self.info()

    def info(self):
        return {}

    def slips(self):
        return self.np_random.random() < self.slip

    def changed(self, state, action, outcome):
        return outcome

    def step(self, action):
        _, *outcome = self.P[self.place][action][action == 1 and bool(self.slips())]
        self.place, reward, terminated, truncated = self.changed(self.place, action, (*outcome, False))
        return self.place, reward, terminated, truncated, self.info()


def chain(*arguments, base=Chain, **methods):
    return type("Chain", (base,), methods)(*arguments)


def at(state, action, outcome, chance=1.0):
    def changed(self, *step):
        return outcome if step[:2] == (state, action) and self.np_random.random() < chance else step[2]

    return changed


def checked(env):
    return table_from_environment(env, None, None)


def test_a_bonus_that_random_play_never_earns_is_trained_on():
    env = load_environment({"python": chain(changed=at(24, 1, (25, 11.0, True, False))), "time_limit": 30})
    assert "state 24, action 1: step() gave the end with reward 11" in env.caveats["table_disagrees"]
    setting = {"alpha": 1, "q_init": 10, "gamma": 0.95, "epsilon": 0.02}
    assert train(env, setting, steps=10_000, seeds=1, eval_points=1, eval_episodes=1).greedy_return.item() == 11


@pytest.mark.parametrize(
    ("length", "slip", "action", "outcome", "message"),
    [
        (1000, 0.0, 0, (0, 5.0, False, False), "gave state 0 with reward 5"),
        (60, 0.4, 1, (3, 0.0, False, False), "gave state 3"),
        (300, 0.0, 0, (0, 0.0, True, False), "gave the end"),
        (60, 0.4, 0, (0, 0.0, False, True), "truncates episodes at no one length"),
    ],
)
def test_a_difference_far_along_a_chain_is_found(length, slip, action, outcome, message):
    with pytest.raises(Disagreement, match=message):
        checked(chain(length, slip, changed=at(length - 5, action, outcome)))


def test_a_rare_bonus_and_a_wrong_chance_are_found_where_luck_never_leads():
    with pytest.raises(Disagreement, match="state 50, action 0"):
        checked(chain(60, 0.4, changed=at(50, 0, (0, 5.0, False, False), chance=0.1)))
    with pytest.raises(Disagreement, match=r"state 50, action 1: step\(\) does not follow"):
        checked(chain(60, 0.4, changed=at(50, 1, (51, 0.0, False, False))))


def test_a_start_may_lie_beyond_a_wrappers_time_limit():
    env = RecordEpisodeStatistics(TimeLimit(chain(changed=at(24, 1, (25, 11.0, True, False))), 10))
    with pytest.raises(InputError, match=r"reward 11.*Without env\.start"):
        load_environment({"python": env, "start": 20})
    sound = TimeLimit(Chain(), 10)
    assert solve({"python": sound, "start": 20}).optimal_return == 1 and sound._max_episode_steps == 10


def test_states_may_be_tuples_kept_in_a_list():
    class Pairs:
        def __init__(self):
            self.P = {(x, 0): {"on": [(0.5, ((x + 1) % 40, 0), 0, False), (0.5, (0, 0), 0, False)]} for x in range(40)}
            self.lock, self.where = threading.Lock(), [0, 0]

        def reset(self):
            self.where[0] = 0
            return tuple(self.where)

        def step(self, action):
            self.where[0] = (self.where[0] + 1) % 40 if random.random() < 0.5 else 0
            return tuple(self.where), self.where[0] == 39, False

    with pytest.raises(Disagreement, match=r"state \(38, 0\), action on"):
        checked(Pairs())


@pytest.mark.parametrize(("kind", "options"), [(FrozenLakeEnv, {"map_name": "8x8"}), (TaxiEnv, {})])
def test_a_step_of_ones_own_on_gymnasiums_class_is_checked(kind, options):
    def step(self, action):
        state, reward, *rest = kind.step(self, action)
        return state, reward + (reward > 0), *rest

    patched = kind(**options)
    patched.step = step.__get__(patched)
    for env in (type("Mine", (kind,), {"step": step})(**options), patched):
        with pytest.raises(Disagreement, match="gave the end with reward"):
            checked(env)


class Outside(Chain):
    """Its state is in no attribute of the instance, so no copy of those has it."""

    places = {}  # noqa: RUF012
    place = property(lambda self: self.places[id(self)], lambda self, place: self.places.update({id(self): place}))


class Foreseen(Chain):
    """It draws each step's luck a step ahead."""

    luck = 0.5

    def slips(self):
        luck, self.luck = self.luck, self.np_random.random()
        return luck < self.slip


def test_state_that_cannot_be_copied_is_checked_by_real_episodes():
    with pytest.raises(Disagreement, match="state 190, action 0"):
        checked(chain(200, base=Outside, changed=at(190, 0, (0, 5.0, False, False))))


@pytest.mark.parametrize(("kind", "slip"), [(Chain, 0.3), (Outside, 0.05), (Foreseen, 0.3)])
def test_a_class_that_keeps_to_its_table_stays_a_table(kind, slip):
    env = kind(40, slip)
    random.seed(0)
    table = load_environment(env)
    assert (table.digest, table.caveats) == (load_environment(env.P).digest, {})
    assert random.random() == random.Random(0).random()


def test_rounding_is_no_difference():
    def rounded(self, state, action, outcome):
        return outcome[0], np.float32(outcome[1] + 0.1) - np.float32(0.1) + 1e-9, *outcome[2:]

    assert checked(chain(5, changed=rounded)).states == 6


def test_masks_are_read_where_luck_never_leads():
    table = checked(chain(60, 0.4, info=lambda self: {"action_mask": [True, self.place != 50]}))
    assert np.argwhere(~table.legal).tolist() == [[50, 1]] and table.reachable.max() == 50


def greedy_return(env):
    loaded = load_environment({"python": env, "time_limit": 30})
    assert (loaded.kind, loaded.has_masks, list(loaded.caveats)) == ("python", True, ["table_disagrees"])
    setting = {"alpha": 1, "q_init": 10, "gamma": 0.9, "epsilon": 0.02}
    return train(loaded, setting, steps=8000, seeds=1, eval_points=1, eval_episodes=1).greedy_return.item()


def test_a_mask_that_first_appears_late_is_obeyed():
    assert greedy_return(chain(20, info=lambda self: {"action_mask": [1, 0]} if self.place == 19 else {})) == 0


def test_a_mask_that_changes_between_visits_is_obeyed():
    class Shut(Chain):
        """The last door is shut in the first ten steps of an episode, and each step pays -1."""

        def __init__(self):
            super().__init__(3)
            for by_action in self.P.values():
                for outcomes in by_action.values():
                    outcomes[0] = (1.0, outcomes[0][1], -1.0, outcomes[0][3])

        def reset(self, **options):
            self.age = 0
            return super().reset(**options)

        def step(self, action):
            self.age += 1
            return super().step(action)

        def action_masks(self):
            return [True, self.place != 2 or self.age >= 10]

    assert greedy_return(Shut()) <= -11


def test_a_start_whose_mask_only_step_could_give_is_not_guessed():
    env = chain(3, info=lambda self: {"action_mask": [0, 1]} if self.place else {})
    for state in env.P:
        env.P[state][0] = [(1.0, 3, 0.0, True)]
    with pytest.raises(Disagreement, match=r"showed none in 1 of the states.*state 0"):
        checked(env)


def broken(self):
    raise RuntimeError("not yet")


class Walk:
    observation_space, action_space = Discrete(2), Discrete(2)

    def reset(self):
        return 0

    def step(self, action):
        return 1, float(action), True


WALK = {0: {0: [(1.0, 1, 0.0, True)], 1: [(1.0, 1, 1.0, True)]}}


class Unlisted(gymnasium.Env):
    observation_space, action_space, P = Discrete(2), Discrete(2), property(broken)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, float(action), True, False, {}


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(env, 5), RecordEpisodeStatistics])
def test_a_table_that_cannot_be_read_leaves_a_simulator(wrap):
    env = load_environment(wrap(Unlisted()))
    assert env.kind != "table" and "Unlisted.P raised RuntimeError: not yet" in env.caveats["table_unreadable"]
    with pytest.raises(InputError, match=r"env\.start is given, but reading Unlisted\.P raised"):
        load_environment({"python": wrap(Unlisted()), "start": 0})


def test_another_layers_table_serves():
    assert solve(type("Outer", (gymnasium.Wrapper,), {"P": WALK})(Unlisted())).optimal_return == 1
    inner = type("Listed", (Unlisted,), {"P": WALK})()
    assert solve(type("Outer", (gymnasium.Wrapper,), {"P": property(broken)})(inner)).optimal_return == 1


def test_other_attributes_that_raise_are_done_without():
    names = ("initial_state_distrib", "isd", "features", "spec", "unwrapped", "seed", "observation_space")
    assert solve(type("Odd", (Walk,), {"P": WALK} | dict.fromkeys(names, property(broken)))()).optimal_return == 1
    assert solve(type("Odd", (Walk,), {"P": WALK, "__getattr__": lambda self, name: {}[name]})).optimal_return == 1


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"P": property(broken)}, "P"),
        ({"P": WALK, "isd": property(broken)}, "isd"),
        ({"P": WALK | {1: WALK[0]}, "isd": property(broken), "reset": lambda self: random.randrange(2)}, "isd"),
    ],
)
def test_an_attribute_that_is_needed_and_raises_is_named(attributes, name):
    with pytest.raises(InputError, match=f"reading Odd.{name} raised RuntimeError: not yet"):
        load_environment(type("Odd", (), attributes)())
