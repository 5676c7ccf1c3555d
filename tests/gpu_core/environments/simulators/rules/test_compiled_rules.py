"""A rule scores the same compiled as in Python, and is left to Python where it would not."""

from collections import namedtuple
from functools import cache

import gymnasium
import numpy as np
import pytest

from gpu_core import InputError, evaluate, load_environment
from gpu_core.engine import Playing, Rule, RuleRequest, play_given, score_rule
from gpu_core.environments.simulators.rules import compiled_player
from gpu_core.environments.simulators.rules.player import Effort

pytestmark = pytest.mark.quick

Place = namedtuple("Place", "time weather")
PLAYING = Playing(gamma=0.5, horizon=5, episodes=2, random_seed=0)
ASKED = [0]


class Week:
    """No luck, and an observation with every kind of part. Each step pays its action times the day."""

    action_space = (1, 3, 8)

    def observe(self):
        place = Place(self.day, "wet" if self.day % 2 else "dry")
        observation = {"place": place, "load": np.array([self.day / 4, 1], np.float32), "log": [self.day > 2, 0.5]}
        return observation, {"action_mask": np.array([1, 1, self.day != 2])}

    def reset(self):
        self.day = 0
        return self.observe()

    def step(self, action):
        self.day += 1
        observation, info = self.observe()
        return observation, action * self.day, self.day == 6, False, info


class Coins(gymnasium.Env):
    action_space, observation_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(100_000)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return int(self.np_random.integers(100_000)), {}

    def step(self, coin):
        return 0, float(self.np_random.random() < (0.2, 0.6, 0.6, 0.5)[coin]), True, False, {}


@cache
def loaded(kind):
    return load_environment({"python": kind})


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr("gpu_core.environments.simulators.rules.watching.MOST_NOTED_STEPS", 20)
    monkeypatch.setattr("gpu_core.environments.simulators.given_policies.MOST_SCORINGS", 4)
    monkeypatch.setattr("gpu_core.environments.simulators.rules.player.PythonRulePlayer.effort", Effort(9, 99, 2, 9, 0))


def by_everything(seen, mask, limit, when):
    if seen["place"].weather == when and mask[2]:
        return 8.0
    if seen["load"].sum() > limit or seen["log"][0]:
        return "3"
    return np.array([1])


def test_each_candidate_returns_what_it_does_in_python():
    rule = Rule(by_everything, {"limit": (1.1, 2, 0), "when": ("dry", "wet", None)})
    scored = score_rule(loaded(Week), RuleRequest(rule, "it", PLAYING))
    expected = [play_given(loaded(Week), rule.policy_of(at), "it", PLAYING, 1).returns.mean() for at in range(9)]
    assert scored.why_in_python is None
    assert scored.tuning.scores.tolist() == expected and len(set(expected)) > 5
    assert scored.tuning.best == np.argmax(expected) and set(scored.played.returns.flat) == {max(expected)}
    assert scored.played.share_cut == 1


def test_tuning_has_common_episodes_and_enough_of_them_and_measuring_has_others(monkeypatch):
    rounds = []
    compare = compiled_player.CompiledRulePlayer.compare

    def noting(player, *arguments):
        rounds.append(compare(player, *arguments))
        return rounds[-1]

    monkeypatch.setattr(compiled_player.CompiledRulePlayer, "compare", noting)
    request = RuleRequest(Rule(lambda seen, coin: coin, {"coin": (0, 2, 1, 3)}), "it", Playing(1, 1000, 20, 0), 3000)
    alone, shared = (score_rule(loaded(Coins), request._replace(threads=threads)) for threads in (1, 3))
    # The two best coins are alike, so only on common episodes do they tie.
    assert alone.tuning.best == 1 and alone.tuning.scores[1] == alone.tuning.scores[2]
    assert rounds[-1].steps.min() >= 500_000
    assert alone.played.returns.shape == (6000, 20) and alone.played.returns.mean() == pytest.approx(0.6, abs=0.006)
    assert np.array_equal(alone.played.returns, shared.played.returns)
    assert np.array_equal(alone.tuning.scores, shared.tuning.scores)


def counting(seen):
    ASKED[0] += 1
    return 3 if ASKED[0] < 0 else 1


def drawing(seen):
    return 1 if np.random.random() < 2 else 3


@pytest.mark.parametrize("function", [counting, drawing, lambda seen: int(str(seen["place"].time)[:0] + "1")])
def test_a_rule_that_remembers_or_draws_or_cannot_be_compiled_is_played_in_python(function):
    scored = score_rule(loaded(Week), RuleRequest(Rule(function), "it", PLAYING))
    assert scored.why_in_python
    assert set(scored.played.returns.flat) == {sum(day * 0.5 ** (day - 1) for day in range(1, 6))}


def test_a_rule_that_is_compiled_wrongly_is_played_in_python():
    def function(seen):
        return 1

    function.compiles_as = lambda seen: 3
    assert "another action" in score_rule(loaded(Week), RuleRequest(Rule(function), "it", PLAYING)).why_in_python


@pytest.mark.parametrize(
    ("action", "message"), [(2, "it with action=2 takes 2 for"), (8, "action=8 takes 8 .* the mask rules out")]
)
def test_a_candidate_that_fails_is_named_though_the_check_never_plays_it(action, message):
    rule = Rule(lambda seen, action: action, {"action": (1, action, 3, 1.0)})
    with pytest.raises(InputError, match=message):
        score_rule(loaded(Week), RuleRequest(rule, "it", PLAYING))


def test_a_grid_that_python_would_take_too_long_over_is_refused(monkeypatch):
    monkeypatch.setattr("gpu_core.environments.simulators.rules.scoring.MOST_PYTHON_STEPS", 99)
    rule = Rule(lambda seen, unused: drawing(seen), {"unused": tuple(range(10))})
    with pytest.raises(InputError, match="10 combinations of parameters, which would take about 100 steps"):
        score_rule(loaded(Week), RuleRequest(rule, "it", PLAYING))


class LateCount:
    """What was a flag for as long as the rule was watched becomes 2."""

    action_space = 2

    def reset(self):
        self.day = 0
        return (0, False)

    def step(self, action):
        self.day += 1
        return (self.day % 5, 2 if self.day > 50 else self.day % 2 == 0), float(action), self.day == 60, False, {}


def test_a_flag_that_becomes_a_count_is_not_cut_to_one():
    assert evaluate({"python": LateCount, "time_limit": 60}, lambda observation: int(observation[1] == 2)) == 9
