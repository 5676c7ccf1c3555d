"""Wrappers are compiled with what they wrap. Loading holds each to its Python, step by step."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from gpu_core import InputError, load_environment, train
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.parameters import complete
from gpu_core.rescoring.kept_tables import score_tables
from gpu_core.training import train_settings
from tests.support.boilers import Boiler, TwoSteps, as_in_cleanrl, as_in_old_gym, normalised
from tests.support.cases import assert_same
from tests.support.short_checks import with_short_checks  # noqa: F401

GREEDY = {"bins": 40, "alpha": 0.5, "gamma": 0, "epsilon": 0, "tie_break": "first", "q_init": 60}
BRIEF = {"seeds": 1, "steps": 300, "eval_points": 3, "eval_episodes": 2, "q_tables": True, "device": "cpu"}


def loaded(make, compiles=True):
    return load_environment({"python": make, "bounds": [-2, 2], "compile": compiles, "time_limit": 20})


def two_steps_of_normalised_rewards():
    return TwoSteps(wrappers.NormalizeReward(normalised()))


@pytest.mark.parametrize("make", [as_in_cleanrl, as_in_old_gym, two_steps_of_normalised_rewards])
def test_an_agent_without_luck_learns_and_scores_the_same_compiled_or_stepped(make):
    """So its statistics are learned alike, are frozen alike in scoring, and its returns are raw."""
    compiled, stepped = (train(loaded(make, compiles), GREEDY, **BRIEF) for compiles in (True, False))
    np.testing.assert_array_equal(compiled.statistics, stepped.statistics)
    np.testing.assert_array_equal(compiled.q, stepped.q)
    np.testing.assert_array_equal(compiled.curves["greedy"].mean, stepped.curves["greedy"].mean)
    assert compiled.online_return == stepped.online_return > 500


@pytest.mark.parametrize("parameters", [GREEDY, {"algorithm": "dqn", "hidden": 8, "batch_size": 4, "alpha": 0.01}])
def test_statistics_have_the_same_bits_on_each_device(parameters, cuda):
    simulator = loaded(normalised)
    protocol = resolve_protocol(simulator, steps=40, eval_points=2, eval_episodes=1)
    on_cpu, on_cuda = (
        train_settings(simulator, protocol, complete(parameters), "search", range(1), device, q_tables=True)
        for device in (open_device("cpu"), cuda)
    )
    if "hidden" in parameters:  # a network's own sums differ by device
        np.testing.assert_array_equal(on_cuda.q[..., -1, :3], on_cpu.q[..., -1, :3])
    else:
        assert_same(on_cuda, on_cpu)


def test_a_kept_table_is_scored_by_its_own_statistics():
    simulator = loaded(normalised)
    protocol = resolve_protocol(simulator, steps=300, eval_points=1, eval_episodes=1)
    trained = train_settings(simulator, protocol, complete(GREEDY), "search", range(1), open_device("cpu"), True)
    tables = trained.q[0].repeat(2, axis=0)
    tables[1, 40, 0] = 0  # the mean, so that every pressure looks high
    assert score_tables(simulator, protocol, {"bins": 40}, tables, [0, 0]).tolist() == [trained.greedy_return, 500]
    assert protocol.warm_up_steps is None and not simulator.code_keeps.anything


def test_a_wrapper_that_only_records_keeps_nothing():
    plain = load_environment({"python": Boiler, "compile": True})
    recorded = load_environment({"python": lambda: wrappers.RecordEpisodeStatistics(Boiler()), "compile": True})
    assert len(recorded.code.state) == len(plain.code.state)


def paid_by_the_recorded_length():
    recorder = wrappers.RecordEpisodeStatistics(Boiler())
    return wrappers.TransformReward(recorder, lambda reward: reward + (recorder.episode_lengths > 10_000))


def test_a_dropped_recorders_figures_are_never_read_as_they_were_built():
    with pytest.raises(InputError, match="RecordEpisodeStatistics is dropped"):
        load_environment({"python": paid_by_the_recorded_length, "compile": True})


class Masking(gymnasium.Wrapper):
    """It forbids the action that was taken last, and keeps a level that outlives `reset`."""

    def __init__(self, env):
        super().__init__(env)
        self.level = 0
        self.last = 0

    def reset(self, **options):
        self.level = min(self.level + 1, 5)
        self.last = 0
        return self.env.reset(**options)

    def step(self, action):
        self.last = action
        observation, _, *rest = self.env.step(action)
        return observation, float(self.level), *rest

    def action_masks(self):
        return [self.last != 0, self.last != 1]


def test_a_wrappers_masks_and_curriculum_count_as_the_environments_do():
    simulator = load_environment({"python": lambda: wrappers.OrderEnforcing(Masking(Boiler())), "compile": True})
    assert simulator.has_masks
    trained = train(simulator, seeds=1, steps=200, eval_points=1, eval_episodes=2, device="cpu")
    assert trained.greedy_return == 20 * 5


def test_an_edit_to_a_wrappers_constant_makes_another_simulator():
    def scaled(scale):
        return load_environment(wrappers.TransformReward(Boiler(), lambda reward: scale * reward))

    first, same, other = map(scaled, (2, 2, 3))
    assert first.kind == "compiled" and first.digest == same.digest != other.digest


class Parts(gymnasium.Env):
    action_space = spaces.Box(-2, 2, (1,))
    observation_space = spaces.Dict(
        place=spaces.Box(-9, 9, (1,)), turn=spaces.Discrete(3), flags=spaces.MultiDiscrete([2, 3])
    )

    def seen(self):
        flags = np.array([self.turn % 2, self.turn % 3])
        return {"place": np.array([self.place], np.float32), "turn": self.turn % 3, "flags": flags}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0.0
        self.turn = 0
        return self.seen(), {}

    def step(self, action):
        self.place += float(action[0]) / 4
        self.turn += 1
        return self.seen(), self.place, self.turn == 9, False, {}


def flat():
    return wrappers.FlattenObservation(wrappers.DiscretizeAction(Parts(), 3))


STACKS = {
    "actions": lambda: wrappers.StickyAction(wrappers.DiscretizeAction(wrappers.RescaleAction(Parts(), -1, 1), 3), 0.3),
    "rewards": lambda: wrappers.ClipReward(flat(), -0.5, None),
    "observations": lambda: wrappers.DtypeObservation(wrappers.ReshapeObservation(flat(), (3, 3)), np.float64),
    "time": lambda: wrappers.TimeAwareObservation(wrappers.TimeLimit(flat(), 5)),
    "frames": lambda: wrappers.FrameStackObservation(wrappers.RescaleObservation(flat(), 0, 1), 2),
    "delay": lambda: wrappers.DelayObservation(flat(), 2),
    "filter": lambda: wrappers.FilterObservation(wrappers.DiscretizeAction(Parts(), 3), ["turn"]),
}


@pytest.mark.parametrize("name", STACKS)
def test_gymnasiums_wrappers_compile(name):
    assert load_environment({"python": STACKS[name], "compile": True}).kind == "compiled"


class TwoObstacles(Boiler):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        reward += np.linalg.det(np.eye(2) * action)
        observation = observation + np.linalg.inv(np.eye(1) + action)[0]
        return observation, reward, *rest


def test_every_line_that_stands_in_the_way_is_named_at_once():
    count, first, second = load_environment(TwoObstacles).why_stepped.splitlines()
    assert count == "2 things stand in the way."
    assert "det()" in first and "inv()" in second
