"""Learning in simulators: published values, the same bits on both cores, masks, and sampled scores."""

import math

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, load_environment, train
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.encoding import active_rows, encoding_for
from gpu_core.environments.simulators.observations import Dimension
from gpu_core.inputs.user_learners import UserLearners
from gpu_core.parameters import complete
from gpu_core.training import train_settings
from tests.support import simulators
from tests.support.simulators import CARTPOLE_BOUNDS

ENDLESS_CAR = {"id": "MountainCar-v0", "time_limit": None}
TILES = {"bins": 8, "tilings": 8, "gamma": 1, "epsilon": 0}
UNSCORED = {"eval_points": 1, "eval_episodes": 1}


def assert_near(values, expected):
    """`expected` lists each setting's mean and its standard error."""
    mean, error = np.array(expected).T
    ours = values.std(axis=1) / math.sqrt(values.shape[1])
    assert (abs(values.mean(axis=1) - mean) < 4 * np.hypot(error, ours)).all(), values.mean(axis=1)


@pytest.mark.parametrize(
    ("learner", "lengths"),
    [
        ({"algorithm": "sarsa"}, {0.2: (395.8, 0.2), 0.5: (277.0, 0.1), 1: (231.4, 0.2), 1.5: (226.0, 0.2)}),
        ({"algorithm": "n_step_sarsa", "n_steps": 4}, {0.2: (277.0, 0.2), 0.5: (225.8, 0.2), 1: (220.6, 0.3)}),
        ({"algorithm": "n_step_sarsa", "n_steps": 8}, {0.2: (251.0, 0.5), 0.5: (225.7, 0.6)}),
        ({"algorithm": "sarsa_lambda"}, {0.5: (207.6, 0.6), 1: (183.2, 0.7), 1.5: (185.0, 0.8)}),
        ({"algorithm": "true_online_sarsa"}, {0.2: (219.8, 0.9), 0.5: (184.0, 0.9), 1: (177.4, 1), 1.5: (182.5, 1.1)}),
    ],
)
def test_mountain_car_as_in_sutton_and_barto(learner, lengths, device):
    trained = train(
        ENDLESS_CAR, TILES | learner | {"alpha": list(lengths)}, episodes=50, seeds=256, device=device, **UNSCORED
    )
    assert_near(trained.episode_length, list(lengths.values()))


def test_accumulating_traces_diverge_and_stop(device):
    parameters = TILES | {"algorithm": "sarsa_lambda", "trace": "accumulating", "alpha": 1}
    trained = train(ENDLESS_CAR, parameters, episodes=50, seeds=8, device=device, **UNSCORED)
    assert (trained.flags & 1).all() and np.isnan(trained.episode_length).all()
    assert (trained.episodes < 50).all()


def test_agents_that_diverge_leave_the_others_in_their_pack_alone():
    parameters = TILES | {"algorithm": "sarsa_lambda", "trace": "accumulating"}
    options = {"steps": 3000, "seeds": 3, "curve_points": 10, "q_tables": True, "device": "cpu", **UNSCORED}
    mixed = train(ENDLESS_CAR, parameters | {"alpha": [2, 0.01] * 64}, **options)
    alone = train(ENDLESS_CAR, parameters | {"alpha": 0.01}, **options)
    assert (mixed.flags[::2] & 1).all() and (mixed.steps[::2] < 2000).all() and (mixed.steps[1::2] == 3000).all()
    np.testing.assert_array_equal(mixed.q[1::2], np.repeat(alone.q, 64, axis=0))


def test_cartpole_with_bins(device):
    parameters = {"bins": ["6x6x12x12"] * 2 + ["1x1x6x12"] * 2, "epsilon": [0.1, 0.5] * 2}
    trained = train("CartPole-v1", parameters, steps=100_000, seeds=512, eval_points=1, device=device)
    assert_near(trained.greedy_return, [(199, 5), (323, 5), (340, 8), (226, 5)])
    assert_near(trained.episodes, [(1581, 20), (1800, 9), (798, 10), (1116, 3)])


def test_tiles_follow_their_formula():
    generator = np.random.default_rng(0)
    for _ in range(40):
        count, tilings = generator.integers(1, 4), int(generator.integers(2, 65))
        low, width, bins = (
            generator.normal(size=count),
            generator.uniform(0.1, 9, count),
            generator.integers(1, 9, count),
        )
        dimensions = [Dimension("", *ends, False) for ends in zip(low, low + width * bins, strict=True)]
        encoding, point = (
            encoding_for(dimensions, 2, bins.tolist(), tilings),
            low + width * generator.uniform(-1, bins + 1),
        )
        shifts = np.outer(np.arange(tilings), 2 * np.arange(count) + 1) % tilings / tilings
        tiles = np.floor(np.clip((point - low) / width, 0, bins) + shifts).astype(int)
        expected = np.ravel_multi_index([np.arange(tilings), *tiles.T], (tilings, *(bins + 1)))
        assert active_rows(encoding, point.tolist()) == expected.tolist()


def test_default_bins_keep_whole_numbers_and_stay_within_65536_states():
    real, whole = Dimension("", 0, 49, False), Dimension("", -1, 3, True)
    assert str(encoding_for([real, whole], 2)) == "10x5 bins"
    assert str(encoding_for([real] * 8, 2)) == "4x4x4x4x4x4x4x4 bins"
    assert [active_rows(encoding_for([whole], 2), [each])[0] for each in (-7, -1, 0, 3, 9)] == [0, 0, 1, 4, 4]
    assert [active_rows(encoding_for([real], 2, [49]), [float(each)])[0] for each in range(50)] == [*range(49), 48]


class OwnTraces(gpu_core.Learner):
    """SARSA(λ) as a user would write it, with a count beside it."""

    on_policy = True
    traces, visits = gpu_core.Traces(), gpu_core.PerAction(0)

    def update(self, state, action, reward, next_state, terminated):
        self.visits[state][action] += 1
        assert self.visits[state, action] > 0.99
        error = reward + self.gamma * self.q[next_state][self.next_action] - self.q[state][action]
        self.traces[state, action] = 1
        for earlier, taken, trace in self.traces:
            self.q[earlier, taken] += self.alpha * error * trace
        self.traces.update(self.q, 0.0, 0.0 if terminated or self.truncated else self.gamma * 0.9)


def test_a_users_learner_runs_on_tiles_as_the_built_in_does():
    options = {"episodes": 3, "seeds": 4, "q_tables": True, **UNSCORED}
    ours, theirs = (
        train("MountainCar-v0", TILES | {"algorithm": each, "q_init": 2}, **options)
        for each in ("sarsa_lambda", OwnTraces)
    )
    assert ours.q.shape == (1, 4, 8 * 9 * 9, 3) and ours.q.max() == 2 / 8 > ours.q.min()
    np.testing.assert_array_equal(ours.q, theirs.q)


CASES = {
    "bins": ("CartPole-v1", {"bins": "3x3x6x3", "q_init": [0, 3]}),
    "large bins": ("Acrobot-v1", {"bins": 4, "algorithm": "double_q", "tie_break": "first"}),
    "tiles": ("MountainCar-v0", TILES | {"algorithm": "sarsa", "alpha": [0.5, 1.5]}),
    "few in shared memory": ("MountainCar-v0", {"bins": 8, "tilings": 4}),
    "kept tiles": ("MountainCar-v0", {"tilings": 3, "algorithm": "n_step_sarsa", "exploration": "ucb"}),
    "own traces": ("MountainCar-v0", TILES | {"algorithm": OwnTraces}),
    "float64": (
        {"python": "gymnasium.envs.classic_control:CartPoleEnv", "bounds": CARTPOLE_BOUNDS, "time_limit": 50},
        {"bins": 3, "algorithm": "dyna_q"},
    ),
    "arrays in memory": (simulators.MutatedNeverAssigned, {"algorithm": "actor_critic"}),
    "draws": ({"python": simulators.Draws, "kwargs": {"kind": "normal"}}, {"algorithm": "expected_sarsa"}),
    "masks": (simulators.Masked, {"algorithm": "dyna_q"}),
    "a table": ("Taxi-v4", {"algorithm": "double_q"}),
    "a table in batches": ("FrozenLake-v1", {"replay_size": 16}),
}


@pytest.mark.parametrize("case", CASES)
def test_both_cores_give_the_same_bits(case, cuda, tmp_path):
    env, learners = load_environment(CASES[case][0]), UserLearners(tmp_path)
    given = CASES[case][1] | {"algorithm": learners.name(CASES[case][1].get("algorithm", "q_learning")), "patience": 1}
    protocol = resolve_protocol(env, steps=1500, eval_points=3, eval_episodes=3, eval_gamma=0.99, eval_horizon=60)
    columns = complete(given, learners.declarations(["tilings"]))
    ours, theirs = (
        train_settings(env, protocol, columns, "search", range(35), each, True) for each in (open_device("cpu"), cuda)
    )
    np.testing.assert_array_equal(ours.q, theirs.q)
    for name, values in ours.agents.items():
        np.testing.assert_array_equal(values, theirs[name], name)


@pytest.mark.parametrize(
    "parameters",
    [
        *({"algorithm": each} for each in ("q_learning", "sarsa", "expected_sarsa", "double_q", "dyna_q", "q_lambda")),
        {"algorithm": "n_step_sarsa", "exploration": "softmax"},
        {"algorithm": "true_online_sarsa", "tilings": 4, "bins": 2},
        {"algorithm": "actor_critic"},
    ],
)
def test_masks_hold_in_acting_and_scoring(parameters):
    """The class asserts that each action is legal."""
    trained = train(simulators.Masked, parameters | {"gamma": 0.5}, steps=3000, seeds=4)
    assert (trained.greedy_return == 5).all()


@pytest.mark.parametrize("compiles", [True, False])
def test_masks_hold_in_targets(compiles):
    """All steps share one row, in which the third action keeps its first value."""
    parameters = {"q_init": 1000, "gamma": 0.5, "epsilon": 1}
    trained = train({"python": simulators.Masked, "compile": compiles}, parameters, steps=3000, seeds=2, q_tables=True)
    assert (trained.q[0, :, 3, :2] < 2).all() and (trained.q[0, :, 3, 2] == 1000).all()


class LooksBack(gpu_core.Learner):
    last = gpu_core.PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = reward + self.gamma * self.q[self.last].max()
        self.last = state


@pytest.mark.parametrize(
    ("env", "parameters", "message"),
    [
        ("CartPole-v1", {"bins": "3x3"}, "the observation has 4 dimensions"),
        ("CartPole-v1", {"bins": "3xx"}, "as in 6x6x12x12"),
        ("CartPole-v1", {"bins": 0}, "bins is 0"),
        ("CartPole-v1", {"bins": 1000}, "the limits are 4,194,304 rows"),
        ("CartPole-v1", {"tilings": 65}, "from 1 to 64"),
        ("CartPole-v1", {"alpha": 1.5}, "from 0 to 1"),
        ("CartPole-v1", {"alpha": 1.5, "tilings": [1, 2]}, "only with several tilings"),
        ("CartPole-v1", {"algorithm": "dyna_q", "tilings": 2}, "needs bins alone"),
        ("CartPole-v1", {"algorithm": "dqn", "bins": 4}, "takes the observation as it is"),
        ("Acrobot-v1", {"algorithm": "n_step_sarsa", "bins": 4, "tilings": 16}, "too many states"),
        ("FrozenLake-v1", {"bins": 4}, "is a table"),
        (
            simulators.Masked,
            {"algorithm": LooksBack},
            r"test_bins_and_tiles.py, line \d+: .*legal actions are known only",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(env, parameters, message):
    with pytest.raises(InputError, match=message):
        train(env, parameters, steps=10)


def test_a_tables_sampled_score_agrees_with_its_exact_one(device):
    options = {"steps": 5000, "seeds": 16, "eval_points": 1, "eval_gamma": 0.95, "device": device}
    exact, sampled = (train("FrozenLake-v1", {"alpha": 0.3}, eval_episodes=each, **options) for each in (None, 20_000))
    np.testing.assert_array_equal(exact.online_return, sampled.online_return)
    np.testing.assert_allclose(sampled.greedy_return, exact.greedy_return, atol=0.008)
    assert (sampled.greedy_return != exact.greedy_return).any()


def test_scoring_meets_the_same_luck_in_every_setting_and_leaves_training_alone():
    env = load_environment({"python": simulators.Draws, "kwargs": {"kind": "uniform"}})
    parameters = {"alpha": 0, "tie_break": "first", "epsilon": [0.1, 0.9]}
    once, often = (train(env, parameters, steps=500, seeds=8, eval_points=each) for each in (1, 10))
    assert (once.greedy_return[0] == often.greedy_return[1]).all() and len(set(once.greedy_return[0])) == 8
    np.testing.assert_array_equal(once.episodes, often.episodes)
