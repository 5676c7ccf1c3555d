"""Games as other libraries write them."""

import numpy as np
import pytest
import yaml
from gymnasium.spaces import Discrete

from gpu_core import InputError, load_environment, train
from sweeps.cli.terminal import Terminal
from sweeps.spec.plan import make_plan

pytestmark = pytest.mark.quick

FIRST, SECOND = [[9, 0], [10, 1]], [[9, 10], [0, 1]]  # a prisoner's dilemma, in which both get 1
PAIRS = [[[9, 9], [0, 10]], [[10, 0], [1, 1]]]


def test_a_matrix_for_each_player_is_the_game_of_its_pairs():
    env = {"payoffs": {"player2": np.array(SECOND), "player1": FIRST}, "kwargs": {"memory": 0}}
    game = load_environment(env)
    assert game.digest == load_environment(env | {"payoffs": PAIRS}).digest and not game.caveats
    trained = train(game, {"alpha": 0.0005, "gamma": 0, "epsilon": 1}, steps=200_000, seeds=2)
    assert trained.long_run_reward.tolist() == [[1, 1]]


def test_three_players_with_unequal_actions():
    matrices = np.arange(3 * 2 * 3 * 4).reshape(3, 2, 3, 4)
    game = load_environment({"payoffs": {f"player{player + 1}": matrices[player] for player in range(3)}})
    assert game.actions == (2, 3, 4)
    assert game.moves([0], [1 * 12 + 2 * 4 + 3]).rewards.tolist() == [[23, 47, 71]]


@pytest.mark.parametrize("lists", [[FIRST, SECOND], np.arange(12).reshape(2, 3, 2) / 4], ids=["2x2", "3x2"])
def test_lists_with_two_readings_are_warned_of_with_both(lists):
    with pytest.warns(UserWarning, match="Nashpy") as said:
        train({"payoffs": lists}, steps=1, seeds=1)
    as_read, other = (text.partition("}")[0] + "}" for text in str(said[0].message).split("give payoffs: ")[1:])
    assert yaml.safe_load(other) == {"player1": np.array(lists[0]).tolist(), "player2": np.array(lists[1]).tolist()}
    assert load_environment({"payoffs": yaml.safe_load(as_read)}).digest == load_environment({"payoffs": lists}).digest


@pytest.mark.parametrize("lists", [np.arange(12).reshape(3, 2, 2), [[[1, 0], [0, 0]], [[0, 0], [0, 1]]]])
def test_lists_with_one_reading_are_not_warned_of(lists):
    assert not load_environment({"payoffs": lists}).caveats


def test_the_plan_prints_a_small_game_as_it_was_read(capsys):
    plan = make_plan({"env": {"payoffs": [FIRST, SECOND]}, "steps": 10})
    Terminal().plan(plan, 1)
    printed = " ".join(capsys.readouterr().out.split())
    assert "player 1 chooses the row" in printed and " 0 1 0 9, 0 10, 1 1 9, 10 0, 1 " in printed
    assert "[payoffs_ambiguous]" in printed
    assert plan.described()["environments"][0]["payoffs"] == {
        "player1": [[9, 10], [9, 0]],
        "player2": [[0, 1], [10, 1]],
    }


@pytest.mark.parametrize(
    ("payoffs", "cause"),
    [
        ([np.eye(3), np.eye(3)], r"give payoffs: \{player1: A, player2: B\}"),
        ({"player1": FIRST}, "must have player1 and player2"),
        ({"player1": FIRST, "player3": SECOND}, "must have player1 and player2"),
        ({"player1": FIRST, "player2": [9, 10]}, "payoffs.player2 is"),
        ({"player1": FIRST, "player2": [[9, 10], [0]]}, "payoffs.player2 is"),
        ({"player1": np.ones((2, 3)), "player2": np.ones((3, 2))}, "a row is an action of player 1"),
        ({"player1": FIRST, "player2": [[9, "x"], [0, 1]]}, "a reward in payoffs is 'x'"),
    ],
)
def test_bad_matrices_are_refused(payoffs, cause):
    with pytest.raises(InputError, match=cause):
        load_environment({"payoffs": payoffs})


class Parallel:
    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return Discrete(1)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        return dict.fromkeys(self.possible_agents, 0), {agent: {} for agent in self.possible_agents}

    def step(self, actions):
        ends = dict.fromkeys(actions, True)
        return dict.fromkeys(actions, 0), actions, ends, ends, {}


class TakingTurns(type("AECEnv", (), {"__module__": "pettingzoo.utils.env"})):
    def reset(self, seed=None, options=None):
        self.agent_selection = "left"

    def step(self, action):
        self.agent_selection = "right"


class AgainstAFixedRival(Parallel):
    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(action), True, False, {}


@pytest.mark.parametrize("env", [Parallel, Parallel(), {"python": TakingTurns, "actions": 2}])
def test_a_pettingzoo_environment_is_named_as_one(env):
    with pytest.raises(InputError, match=r"is a PettingZoo environment.*gpu_core\.game_from_function"):
        load_environment(env)


def test_one_agents_view_of_such_a_game_is_a_simulator():
    assert load_environment({"python": AgainstAFixedRival, "compile": False}).actions == 2
