"""`Learner.log` gives a curve of a value's mean between points, and a metric over the last tenth."""

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Population, train, training
from tests.support.cases import assert_same

pytestmark = pytest.mark.quick

OPTIONS = {"steps": 1000, "seeds": 5, "curve_points": 8, "eval_points": 3}


class Silent(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        self.q[state, action] += self.alpha * error


class Errors(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        self.log("td_error", abs(error))
        self.log(name="reward", value=reward)
        self.q[state, action] += self.alpha * error


class Clock(Silent):
    ticks = gpu_core.PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        super().update(state, action, reward, next_state, terminated)
        self.ticks += 1
        self.log("ticks", self.ticks)
        if self.ticks <= 125:
            self.log("early", self.ticks % 2 == 0)
        self.log("once infinite", np.inf if self.ticks == 3 else 1e-9)

    def policy_values(self, state):
        self.log("ticks", 1e9)
        return self.q[state]


def test_the_curve_and_the_metric_are_means_over_their_steps():
    trained = train("FrozenLake-v1", {"algorithm": Clock}, device="cpu", **OPTIONS)
    ticks = trained.curves["log_ticks"]
    assert ticks.x.tolist() == list(range(125, 1001, 125))
    np.testing.assert_array_equal(ticks.mean[0], np.arange(1, 1001).reshape(8, -1).mean(axis=1))
    assert (ticks.count == 5).all() and (trained["log_ticks"] == 950.5).all()
    early = trained.curves["log_early"]
    assert early.mean[0, 0] == np.float32(62 / 125) and not early.count[0, 1:].any()
    assert np.isnan(trained["log_early"]).all()
    np.testing.assert_allclose(trained.curves["log_once infinite"].mean[0], [np.nan, *[1e-9] * 7], 1e-6)


@pytest.mark.parametrize(
    ("env", "learner"),
    [("CliffWalking-v1", {}), ("CartPole-v1", {"bins": 3}), ("Taxi-v4", {"num_envs": 5}), ("PrisonersDilemma", {})],
)
def test_it_changes_no_other_result_and_both_devices_give_its_bits(cuda, monkeypatch, env, learner):
    env = {"id": env, "time_limit": 50}
    silent = train(env, {"algorithm": Silent} | learner, device="cpu", **OPTIONS)
    on_cpu = train(env, {"algorithm": Errors} | learner, device="cpu", **OPTIONS)
    for name, values in silent.agents.items():
        np.testing.assert_array_equal(on_cpu[name], values, name)
    mean_reward = on_cpu.curves["log_reward"].mean.mean()
    assert mean_reward == pytest.approx(silent["reward_per_step"].mean(), rel=1e-5)
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    assert_same(train(env, {"algorithm": Errors} | learner, **OPTIONS), on_cpu)


def test_a_curve_pools_its_seeds_and_other_learners_have_none():
    both = train("Taxi-v4", {"algorithm": ["sarsa", Errors]}, device="cpu", **OPTIONS)
    options = OPTIONS | {"seeds": 1}
    alone = [
        train("Taxi-v4", {"algorithm": Errors}, device="cpu", **options | {"seeds": range(seed, seed + 1)})
        for seed in range(5)
    ]
    points = np.array([trained.curves["log_td_error"].mean[0] for trained in alone])
    curve = both.curves["log_td_error"]
    np.testing.assert_allclose(curve.mean[1], points.mean(axis=0), 1e-6)
    np.testing.assert_allclose(curve.std[1], points.std(axis=0, ddof=1), 1e-4)
    assert np.isnan(both["log_td_error"][0]).all() and not curve.count[0].any()


def test_a_saved_population_goes_on_with_the_same_logs():
    whole = train("Taxi-v4", {"algorithm": Errors}, device="cpu", **OPTIONS)
    population = Population("Taxi-v4", {"algorithm": Errors}, device="cpu", **OPTIONS)
    population.advance(300)
    population.save("state.npz")
    resumed = Population("Taxi-v4", {"algorithm": Errors}, device="cpu", **OPTIONS)
    resumed.restore("state.npz")
    resumed.advance()
    assert_same(resumed.score(), whole)


class OwnLog(Silent):
    def log(self, value):
        return np.log(value)

    def act(self, state):
        return int(self.log(1.0))


class OwnTable(Silent):
    log = gpu_core.PerState(0)

    def update(self, state, action, reward, next_state, terminated):
        super().update(state, action, reward, next_state, terminated)
        self.log[state] += 1


@pytest.mark.parametrize("learner", [OwnLog, OwnTable])
def test_a_learners_own_log_keeps_its_meaning(learner):
    trained = train("FrozenLake-v1", {"algorithm": learner}, device="cpu", **OPTIONS)
    assert list(trained.curves) == ["online", "length", "greedy"]


class LogsARow(Silent):
    def end_episode(self):
        self.log("values", self.q[0])


class LogsBadly(Silent):
    def end_episode(self):
        self.log("a/b", 1)


@pytest.mark.parametrize(("learner", "message"), [(LogsARow, "one number can be logged"), (LogsBadly, "is 'a/b'")])
def test_what_cannot_be_logged_is_refused_with_its_line(learner, message):
    with pytest.raises(InputError, match=rf"test_logs.py, line \d+: .*{message}"):
        train("FrozenLake-v1", {"algorithm": learner}, device="cpu", **OPTIONS)
