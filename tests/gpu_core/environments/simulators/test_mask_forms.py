"""Masks in a Dict observation, and masks that list each part's options in turn."""

import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import InputError, VectorEnv, evaluate, load_environment, table_from_function, train
from tests.support.mask_forms import FORMS, Closed, Shelf, Stall, played, pumps, stall

BOTH_WAYS = pytest.mark.parametrize("compiles", [True, False], ids=["compiled", "stepped"])
LEARNING = {"alpha": 0.5, "gamma": 0.9, "epsilon": 0.5}
BUDGET = {"steps": 1500, "seeds": 2, "eval_points": 1, "eval_episodes": 2}


def scores(env, parameters=LEARNING):
    return set(train(env, parameters, **BUDGET).greedy_return.ravel().tolist())


@BOTH_WAYS
def test_a_mask_in_the_observation_is_obeyed(compiles):
    """Only the mask tells whether there is stock, so the agent must observe it too."""
    assert scores(stall(compiles)) == {25}


def test_a_network_obeys_it():
    assert scores(stall(True), {"algorithm": "dqn", "hidden": 8, "alpha": 0.01, "gamma": 0.5, "epsilon": 0.5}) == {25}


@pytest.mark.parametrize(("key", "declared"), [("mask", "MultiBinary"), ("action_mask", "Box"), ("mask", None)])
def test_however_it_is_declared_each_flag_has_two_bins(key, declared):
    loaded = load_environment(stall(True, key=key, declared=declared))
    flags = [dimension for dimension in loaded.observations.dimensions if key in dimension.name]
    assert [(flag.low, flag.high, flag.is_whole) for flag in flags] == [(0, 1, True)] * 2
    assert VectorEnv(loaded, 1, device="cpu").reset(seed=0)[1]["action_mask"].tolist() == [[1, 0]]


def test_it_can_be_turned_off():
    on, off = load_environment(stall()), load_environment(stall() | {"mask": False})
    assert scores(off) == {50} and on.digest != off.digest


@BOTH_WAYS
def test_a_long_mask_is_obeyed_and_takes_no_room_in_the_table(compiles):
    env = {"python": Shelf, "compile": compiles, "time_limit": 2}
    trained = train(env, {"alpha": 1, "epsilon": 1, "gamma": 0}, **BUDGET, q_tables=True)
    assert trained.greedy_return.tolist() == [[73, 73]] and trained.q.shape[2:] == (2, 80)


def with_entry(key, entry):
    class Other(Stall):
        def look(self):
            return {key: np.array(entry(self.stock))}

    return stall(kind=Other, declared=None)


@pytest.mark.parametrize("entry", [lambda stock: [1, stock, 0], lambda stock: [1, 0.5 * stock], lambda stock: stock])
def test_an_entry_named_mask_that_is_not_a_flag_for_each_action_is_no_mask(entry):
    env = with_entry("mask", entry)
    assert played(env, lambda seen: 1) == 50
    with pytest.raises(InputError, match=r"observation\['action_mask'\].*env.mask: false"):
        load_environment(with_entry("action_mask", entry))


@BOTH_WAYS
def test_an_entry_that_stops_being_flags_is_refused(compiles):
    class Late(Stall):
        taken = 0

        def look(self):
            self.taken += 1
            return {"open": False, "mask": np.array([1, 2 if self.taken > 8000 else 1], np.int8)}

    with pytest.raises(InputError, match=r"neither 0 nor 1.*env.mask: false"):
        train(stall(compiles, Late, key="mask"), steps=8001, seeds=1, eval_points=1)


class Open(Stall):
    def action_masks(self):
        return [True, True]


@BOTH_WAYS
def test_of_two_masks_each_forbids_what_it_forbids(compiles):
    for kind, expected in ((Closed, 0), (Open, 25)):
        assert played(stall(compiles, kind), lambda seen, mask: int(mask[1])) == expected


def test_an_entry_named_mask_gives_way_to_a_mask_that_differs():
    assert played(stall(kind=Open, key="mask"), lambda seen: 1) == 50


@BOTH_WAYS
def test_four_flags_for_two_parts_of_two_are_each_parts_options(compiles):
    assert scores(pumps(spaces.MultiDiscrete([2, 2]), np.array([True, False, True, True]), compiles)) == {1}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_allows_the_same_actions_compiled_and_in_python(name):
    """Loading holds the compiled mask to the one that Python reads."""
    space, mask, actions, expected = FORMS[name]
    loaded = load_environment(pumps(space, mask, True) | ({"actions": actions} if actions else {}))
    [flags] = VectorEnv(loaded, 1, device="cpu").reset(seed=0)[1]["action_mask"]
    assert [loaded.action_names[action] for action in np.flatnonzero(flags)] == expected


@pytest.mark.parametrize("mask", [[1, 1, 1, 1], ([1, 1, 1], [1, 1]), np.ones((2, 3))])
def test_a_mask_that_does_not_fit_the_parts_is_refused(mask):
    with pytest.raises(InputError, match=r"must have 2 \+ 3 values, for the options of each part"):
        load_environment(pumps(spaces.MultiDiscrete([2, 3]), mask))


def test_a_baseline_is_given_the_mask_as_the_class_lays_it_out():
    def highest(seen, mask):
        return [np.flatnonzero(part)[-1] for part in mask]

    assert played(pumps(*FORMS["tuple"][:2]), highest) == 12
    with pytest.raises(InputError, match="which the mask rules out"):
        evaluate(stall(), lambda seen: 1)


def test_a_vector_env_gives_masks_that_gymnasium_samples_from():
    def transitions(stock, action):
        return [] if action > stock else [(1, 1 - action, 5.0 * action, False)]

    for env in (stall(True), table_from_function(transitions, start=0, actions=2)):
        envs = VectorEnv(env, 8, device="cpu")
        envs.single_action_space.seed(0)
        stocks, (_, info) = np.zeros(8, int), envs.reset(seed=0)
        for _ in range(9):
            assert info["action_mask"].tolist() == [[1, stock] for stock in stocks]
            actions = np.array([envs.single_action_space.sample(mask) for mask in info["action_mask"]])
            stocks, info = 1 - actions, envs.step(actions)[-1]
    assert (~envs.legal).tolist() == [[False, True], [False, False]]
