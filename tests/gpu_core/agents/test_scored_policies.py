"""What a user's learner is scored by: its `policy_values`, its `act` if it is a fixed rule, or else its Q."""

import inspect
import math
from typing import ClassVar

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, Parameter, PerAction, PerAgent, PerState
from gpu_core.agents.policies.sources import Reach
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.python import checking
from gpu_core.compiler.frontend.calls import FUNCTIONS
from gpu_core.inputs import check_parameters
from gpu_core.learners.rules.q_learning import DoubleQ, QLearning
from tests.support import simulators
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import assert_same, random_table
from tests.support.host_runtime import HostRuntime
from tests.support.small_tasks import BANDIT, Line, task_for, trained

ILLEGAL = random_table(3, 7, 6, hidden=2)


@pytest.fixture(autouse=True)
def short_check(monkeypatch):
    monkeypatch.setattr(checking, "COMPARED_STEPS", 160)


class Undecided(Learner):
    """The lower of its tables prefers action 1, and their sum action 0."""

    q_tables = 2

    def action_values(self, state):
        return np.minimum(self.q[0, state], self.q[1, state])

    def update(self, state, action, reward, next_state, terminated):
        self.q[0, state, 0], self.q[1, state, 0] = 10.0, -1.0
        self.q[0, state, 1], self.q[1, state, 1] = 1.0, 1.0


class Cautious(Undecided):
    def policy_values(self, state):
        return self.action_values(state)


class Summing(Undecided):
    def policy_values(self, state):
        return super().policy_values(state)


class WithBonus(QLearning):
    def action_values(self, state):
        return self.q[state] + 1


@pytest.mark.parametrize(
    ("learner", "plain_q"), [(Undecided, r"super\(\).policy_values\(state\)"), (WithBonus, r"self.q\[state\]")]
)
def test_own_action_values_alone_are_refused_with_both_remedies(learner, plain_q):
    with pytest.raises(InputError, match=rf"policy_values.*`return self.action_values\(state\)`.*`return {plain_q}`"):
        gpu_core.train(BANDIT, {"algorithm": learner}, steps=100)


@pytest.mark.parametrize(("learner", "score", "values"), [(Cautious, 10, [-1, 1]), (Summing, 0, [9, 2])])
def test_a_table_is_scored_by_policy_values(learner, score, values):
    exact = gpu_core.train(BANDIT, {"algorithm": learner}, steps=100, seeds=2, q_tables=True, device="cpu")
    assert (exact.greedy_return == score).all() and (exact.q == values).all()
    assert (trained(BANDIT, {"algorithm": learner}, eval_episodes=3).greedy_return == score).all()
    assert gpu_core.train_in_python(BANDIT, {"algorithm": learner}, steps=9).policy_values(0).tolist() == values


class OfCosts(Learner):
    """Its Q holds costs. An illegal action's is -inf, which is +inf once it is negated."""

    def action_values(self, state):
        return -self.q[state]

    def policy_values(self, state):
        return -self.q[state]

    def update(self, state, action, reward, next_state, terminated):
        ahead = np.where(self.q[next_state] > -np.inf, self.q[next_state], np.inf).min()
        target = gpu_core.fma(self.gamma, ahead, -reward)
        self.q[state, action] = gpu_core.fma(self.alpha, target - self.q[state, action], self.q[state, action])


MIRRORED = {
    "illegal actions": (ILLEGAL, {}),
    "tiles": (Line, {"bins": 4, "tilings": 4}),
    "masks": (simulators.Masked, {}),
}


@pytest.mark.parametrize("case", MIRRORED)
def test_learning_costs_is_q_learning_in_a_mirror(case):
    env, parameters = MIRRORED[case]
    ours = trained(env, parameters | {"algorithm": "q_learning"})
    theirs = trained(env, parameters | {"algorithm": OfCosts})
    assert len(np.unique(ours.q)) > 2
    np.testing.assert_array_equal(theirs.q, ours.q)
    np.testing.assert_array_equal(theirs.greedy_return, ours.greedy_return)
    np.testing.assert_array_equal(theirs.online_return, ours.online_return)


class Means(Learner):
    """It never writes q, and so explores uniformly. An action that it has not tried has the mean 0 / 0."""

    total = PerAction(0.0)
    count = PerAction(0)

    def update(self, state, action, reward, next_state, terminated):
        self.total[state, action] += reward
        self.count[state, action] += 1


class ScoredMeans(Means):
    def policy_values(self, state):
        return self.total[state] / self.count[state]


def test_a_simulator_is_scored_by_tables_of_the_learners_own():
    result = gpu_core.train(Line, {"algorithm": ScoredMeans, "bins": 20}, steps=300, seeds=2, q_tables=True)
    assert (result.greedy_return == 5).all() and not result.flags.any()
    assert result.q[0, 0, 1::2].tolist() == [[0, 1]] * 5 + [[0, -1]] * 5


class Close(Learner):
    """In float32 its three values are one. The best is never legal in `Masked`, and the second pays."""

    step = PerAgent(1e-12)

    def policy_values(self, state):
        return 1 + self.step * np.arange(self.n_actions)

    def update(self, state, action, reward, next_state, terminated):
        pass


@pytest.mark.parametrize(("env", "score"), [(BANDIT, 10), (simulators.Masked, 5)])
def test_values_that_float32_cannot_tell_apart_keep_their_order(env, score):
    assert (trained(env, {"algorithm": Close, "tie_break": "first"}).greedy_return == score).all()


class Subclassed(DoubleQ):
    pass


def test_a_subclass_of_a_built_in_learner_has_its_bits():
    assert_same(trained(ILLEGAL, {"algorithm": Subclassed}), trained(ILLEGAL, {"algorithm": "double_q"}))


class Threshold(Learner):
    limit = Parameter(5)

    def act(self, state):
        return 1 if state < self.limit else 0


class AlwaysOne(Learner):
    earned = PerAgent(0.0)  # which act does not read

    def act(self, state):
        return 1

    def update(self, state, action, reward, next_state, terminated):
        self.earned += reward


def line(place, action):
    return [(1.0, place + 1, action if place < 5 else -action, place == 9)]


LINE = gpu_core.table_from_function(line, start=0, actions=2, time_limit=10)


@pytest.mark.parametrize(
    "env",
    [LINE, Line, {"python": Line, "compile": False}],
    ids=["table", "compiled", "stepped"],
)
def test_a_fixed_rule_is_scored_by_its_act(env):
    result = gpu_core.train(env, {"algorithm": Threshold, "limit": [2, 5, 9]}, steps=20, seeds=2, q_tables=True)
    assert result.greedy_return.tolist() == [[2, 2], [5, 5], [1, 1]]
    assert result.q[0, 0, :10].argmax(axis=1).tolist() == [1, 1] + [0] * 8


def test_a_fixed_rule_that_ignores_the_state_takes_tiles():
    result = trained(Line, {"algorithm": AlwaysOne, "tilings": 3})
    assert (result.greedy_return == 0).all() and (result.q.argmax(axis=-1) == 1).all()


class TitForTat(Learner):
    """The state is the last joint action: twice the first player's, plus the second's."""

    seat = Parameter(2, min=1, max=2)

    def act(self, state):
        return state // 2 if self.seat == 2 else state % 2


@pytest.mark.parametrize(("rule", "learner"), [(1, 2), (2, 1)])
def test_a_fixed_rival_is_scored_as_it_plays(rule, learner):
    learning = {"alpha": 0.15, "gamma": 0.9, "epsilon": 0.5}
    against_defection = trained("PrisonersDilemma", learning | {f"player{rule}_algorithm": AlwaysOne}, 20_000)
    assert (against_defection[f"long_run_reward_{learner}"] == 1).all()
    against_copying = trained(
        "PrisonersDilemma", learning | {f"player{rule}_algorithm": TitForTat, "seat": rule}, 20_000
    )
    assert (against_copying.long_run_reward == 3).all()
    assert against_copying.q[0, 0, rule - 1].argmax(axis=1).tolist() == {1: [0, 1, 0, 1], 2: [0, 0, 1, 1]}[rule]


class Defector(QLearning):
    def act(self, state):
        return 1


def test_a_fixed_rival_that_also_learns_is_not_scored_by_actions_that_it_never_tried():
    parameters = {"player2_algorithm": Defector, "player2_q_init": 400, "gamma": 0.5, "epsilon": 0.5}
    assert (trained("PrisonersDilemma", parameters, 5000).long_run_reward_1 == 1).all()


class OfCostsEverywhere(OfCosts):
    """The same rule, but it is not plain that a step changes only its own state."""

    last = PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        self.last = state
        super().update(self.last, action, reward, next_state, terminated)


@pytest.mark.parametrize(("learner", "reach"), [(OfCosts, Reach.OWN_STATE), (OfCostsEverywhere, Reach.ANY_STATE)])
def test_a_game_is_stable_when_its_scored_policies_are(learner, reach):
    parameters = {"alpha": 0.5, "stable_steps": 60}
    assert task_for("PrisonersDilemma", parameters | {"algorithm": learner}).program.policies[0].reach is reach
    ours = trained("PrisonersDilemma", parameters, 3000, seeds=8)
    theirs = trained("PrisonersDilemma", parameters | {"player2_algorithm": learner}, 3000, seeds=8)
    assert len(np.unique(ours.steps)) > 4
    for name in ("steps", "long_run_reward_1", "long_run_reward_2", "q"):
        np.testing.assert_array_equal(getattr(theirs, name), getattr(ours, name), name)


class Grim(Learner):
    is_angry = PerAgent(0)

    def act(self, state):
        return self.is_angry

    def update(self, state, action, reward, next_state, terminated):
        if reward < 1:
            self.is_angry = 1


class Coin(Learner):
    def act(self, state):
        return self.np_random.integers(2)


class Scheduled(Learner):
    def act(self, state):
        return int(self.epsilon < 0.05)


class HighestLegal(Learner):
    def act(self, state):
        return np.flatnonzero(self.q[state] > -np.inf)[-1]


class Noisy(QLearning):
    def policy_values(self, state):
        return self.q[state] + self.np_random.normal(size=self.n_actions)


class Marking(QLearning):
    asked = PerState(0)

    def policy_values(self, state):
        self.asked[state] += 1
        return self.q[state]


class OneNumber(QLearning):
    def policy_values(self, state):
        return self.q[state].argmax()


class Normalised(QLearning):
    def policy_values(self, state):
        return self.q[state] / (1 + abs(self.q[state].max()))


class Argmin(OfCosts):
    action_values = Learner.action_values
    policy_values = Learner.policy_values

    def act(self, state):
        if self.np_random.random() < self.epsilon:
            return self.np_random.integers(self.n_actions)
        return self.q[state].argmin()


class UpTo(Learner):
    """It never leaves state 0, and has no action for the states beyond 1."""

    def act(self, state):
        return -state


def staying(place, action):
    return [(1.0, (place + action) % 3, 0.0, False)]


class Staying(Learner):
    def act(self, state):
        return 0


def staying_only_at_first(place, action):
    return [] if place == 2 and action == 0 else staying(place, action)


DECAYING = {"epsilon_schedule": "linear", "epsilon_decay": 0.01}
REFUSED = {
    "own tables": (BANDIT, {"algorithm": Means}, "writes self.count and self.total but never q.*policy_values"),
    "memory": ("PrisonersDilemma", {"player2_algorithm": Grim}, "Grim .*uses self.is_angry.*memory which the state"),
    "a draw": (BANDIT, {"algorithm": Coin}, "fixed rule.*draws at random"),
    "a schedule": (BANDIT, {"algorithm": Scheduled} | DECAYING, "uses self.epsilon, which changes"),
    "a rule on tiles": (Line, {"algorithm": Threshold, "tilings": 2}, "fixed rule.*Leave tilings out"),
    "a rule of the mask": (simulators.Masked, {"algorithm": HighestLegal}, "mask.*policy_values.*rank the actions"),
    "drawn values": (BANDIT, {"algorithm": Noisy}, "draws at random in policy_values"),
    "a write": (BANDIT, {"algorithm": Marking}, "writes self.asked in policy_values"),
    "no array": (BANDIT, {"algorithm": OneNumber}, r"line \d+: policy_values must return an array"),
    "a minimum on tiles": (Line, {"algorithm": Cautious, "tilings": 2}, "not a weighted sum of its tables"),
    "a ratio on tiles": (Line, {"algorithm": ScoredMeans, "tilings": 2}, "not a weighted sum of its tables"),
    "values of the mask": (simulators.Masked, {"algorithm": Normalised}, "depends on other actions' q"),
    "an illegal action": (
        gpu_core.table_from_function(staying_only_at_first, start=0, actions=2, time_limit=5),
        {"algorithm": Staying},
        "or illegal, in some state",
    ),
    "an unreached state": (
        gpu_core.table_from_function(staying, start=0, actions=2, time_limit=5),
        {"algorithm": UpTo},
        r"line \d+: act returned an action that is out of range.*covers every state",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_scored_exactly_is_refused(case):
    env, parameters, reason = REFUSED[case]
    with pytest.raises(InputError, match=reason):
        trained(env, parameters)


def test_an_act_that_prefers_low_values_of_q_is_refused():
    with pytest.raises(InputError, match=r"prefers low values of q.*`return -self.q\[state\]`"):
        gpu_core.train(BANDIT, {"algorithm": Argmin, "epsilon": 1}, steps=100)


class Wandering(QLearning):
    def act(self, state):
        return self.np_random.integers(self.n_actions)


def test_q_learning_from_random_play_is_still_scored_by_q():
    assert (gpu_core.train(BANDIT, {"algorithm": Wandering, "gamma": 0}, steps=100, seeds=2).greedy_return == 10).all()


def test_a_rule_of_a_tables_legal_actions_is_scored():
    highest = [np.flatnonzero(legal)[-1] if legal.any() else 0 for legal in ILLEGAL.legal[: ILLEGAL.states]]
    result = trained(ILLEGAL, {"algorithm": HighestLegal})
    assert result.greedy_return[0, 0] == pytest.approx(gpu_core.evaluate(ILLEGAL, lambda state: highest[state]), 1e-5)


def _method(self, *arguments):
    pass


@pytest.mark.parametrize(
    ("attribute", "value", "meant"),
    [
        ("policy_value", _method, "policy_values"),
        ("updat", _method, "update"),
        ("Act", _method, "act"),
        ("on_episode_end", _method, "end_episode"),
        ("onpolicy", True, "on_policy"),
    ],
)
def test_a_misspelt_name_is_refused(attribute, value, meant):
    learner = type("Mine", (QLearning,), {attribute: value})
    with pytest.raises(InputError, match=f"defines {attribute}, which nothing uses. Did you mean {meant}"):
        check_parameters({"algorithm": learner})


def test_a_class_with_act_and_a_method_that_nothing_calls_still_needs_update():
    with pytest.raises(InputError, match="needs a method update"):
        check_parameters({"algorithm": type("Mine", (Threshold,), {"learn": _method})})


class Squashed(QLearning):
    def policy_values(self, state):
        return np.tanh(self.q[state] + 2)


def test_policy_values_are_compared_with_their_python(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, np.tanh, FUNCTIONS[np.sin])
    line = inspect.getsourcelines(Squashed.policy_values)[1]
    with pytest.raises(InputError, match=rf"line {line}: this gives action \d 0.9\d+ in Python"):
        gpu_core.train(BANDIT, {"algorithm": Squashed}, steps=100)


class Looping(QLearning):
    """Over all the states its loop goes round more often than one step may."""

    rounds: ClassVar = 2**17

    def policy_values(self, state):
        total = 0
        while total < self.rounds + state:
            total += 1
        return self.q[state]


def test_each_state_has_a_whole_steps_allowance_of_loops():
    result = trained(LINE, {"algorithm": Looping, "gamma": 0, "epsilon": 1}, seeds=1)
    assert result.greedy_return == 5


class Optimistic(ScoredMeans):
    """What is scored depends on a schedule, and on two of its tables."""

    def policy_values(self, state):
        return super().policy_values(state) + self.epsilon / np.sqrt(self.count[state] + math.e)


ON_BOTH_CORES = {
    "table": (ILLEGAL, {"algorithm": Optimistic}),
    "tiles": (Line, {"algorithm": OfCosts, "bins": 4, "tilings": 3}),
    "game": (
        "PrisonersDilemma",
        {"player1_algorithm": ScoredMeans, "player2_algorithm": TitForTat, "stable_steps": [0, 40]},
    ),
}


@pytest.mark.parametrize("case", ON_BOTH_CORES)
def test_both_cores_give_the_same_bits(case, cuda):
    expected = trained(*ON_BOTH_CORES[case], seeds=5)
    assert len(np.unique(expected.q)) > 2
    assert_same(trained(*ON_BOTH_CORES[case], device=cuda, seeds=5), expected)


def test_both_cores_report_a_state_without_an_action(cuda):
    env, parameters, reason = REFUSED["an unreached state"]
    with pytest.raises(InputError, match=reason):
        trained(env, parameters, device=cuda)


def test_the_kernel_that_writes_policies_compiles():
    runtime = HostRuntime(CARDS["H100"])
    runtime.launch = lambda *arguments: None
    assert_compiles(CudaPopulation(task_for(*ON_BOTH_CORES["table"]), runtime).source, runtime.limits.architecture)
