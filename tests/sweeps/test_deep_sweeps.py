"""Networks of every shape in whole sweeps: the saved policy, replaying, and a user's rule on Ray's workers."""

from pathlib import Path

import numpy as np
import pytest

from analysis.policy import arrays_of, network_values
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import assert_same_results, run
from tests.support.deep_rules import Categorical
from tests.support.networks import CPU, Picture, Trained, environment
from tests.support.stalls import plain_episode, stall

PICTURE = {"python": Picture, "time_limit": 6}


@pytest.mark.parametrize(
    "setting",
    [
        {
            "algorithm": "ppo",
            "conv": 5,
            "hidden": "7x6",
            "layer_norm": True,
            "normalize": "running",
            "rollout_steps": 4,
        },
        {"algorithm": "qr_dqn", "quantiles": 3, "hidden": 5, "dueling": True, "normalize": "bounds"},
    ],
)
def test_a_saved_network_gives_the_values_of_the_one_that_was_trained(setting):
    agent = Trained(environment("picture"), setting, 60, CPU)
    plan = make_plan({"env": PICTURE, "steps": 60, "parameters": setting})
    representation = plan.environments[0].representation(plan.settings.parameters(0))
    description = representation.for_policy()
    q = agent.task.q_tables(agent.memory)
    arrays = arrays_of(description, q)
    assert sum(array.size for array in arrays.values()) == q.size == representation.size
    observations = np.random.default_rng(0).uniform(-2, 4, (5, 40)).astype(np.float32)
    expected = agent.outputs(agent.layers("weights"), agent.seen(observations)[0]).mean(axis=2)
    found = [network_values(description, arrays, numbers) for numbers in observations]
    np.testing.assert_allclose(found, expected, atol=1e-5)


SWEEP = {"env": stall(), "steps": 1500, "seeds": 2, "eval_points": 1, "eval_episodes": 1, "group_by": "algorithm"}
SWEEP |= {"confirm": {"top": 1, "seeds": 2, "final_seeds": 2}}
SWEEP["parameters"] = [
    {"algorithm": Categorical, "highest": 8.0, "dueling": [True], "normalize": "bounds"},
    {"algorithm": "pqn", "hidden": 16, "alpha": 0.02, "rollout_steps": 8, "epsilon": 0.5},
    {"algorithm": "q_learning", "epsilon": 0.5},
]


def test_a_users_rule_is_swept_on_ray_beside_others_and_each_policy_earns_its_score():
    results = run(SWEEP)
    for group in results.summary["groups"]:
        policy = results.policy(group=group["group"]["algorithm"])
        assert plain_episode(policy)["greedy_return"] == group["best"]["environments"][0]["policy"]["mean"] > 0
    assert "hidden" in results.varied and "batch_size" not in results.varied
    assert results.settings.dueling.dropna().tolist() == [True]
    assert not replay(results, results.find({"algorithm": "pqn"})[0], None, 1, None, "cpu", Path("agent")).differing
    assert_same_results(run(SWEEP, "ray", executor="ray"), results)
