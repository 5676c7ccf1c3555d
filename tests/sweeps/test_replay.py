"""`qsweep replay`."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

from gpu_core import InputError
from sweeps.replay import replay
from tests.support.commands import qsweep, run


def test_a_replayed_policy_earns_its_score_in_gymnasium(device):
    results = run({"steps": 20_000, "confirm": True}, device="cpu")
    output = qsweep("replay", "out", "--out", "agent", "--device", device).stdout
    assert "phase final, seed 0" in output and "DIFFERS" not in output
    np.testing.assert_array_equal(np.load("agent/q_table.npy"), np.load("out/winner/q_table.npy"))
    policy, env, returns = np.load("agent/policy_probabilities.npy").cumsum(axis=1), gymnasium.make("FrozenLake-v1"), []
    for episode in range(1500):
        (state, _), over = env.reset(seed=episode), False
        while not over:
            state, reward, *ends, _ = env.step(int(np.searchsorted(policy[state], env.np_random.random())))
            over = any(ends)
        returns.append(reward)
    score = results.scores("final").iloc[0, 0]
    assert score > 0.3 and abs(np.mean(returns) - score) < 4 * np.sqrt(score * (1 - score) / 1500)


def test_any_agent_can_be_replayed_and_a_mismatch_exits_1():
    results = run({"env": ["Taxi-v4", "FrozenLake-v1"], "parameters": {"algorithm": ["dyna_q", "sarsa"]}, "steps": 300})
    last = results.settings.setting.iloc[-1]
    assert replay(results, last[:7], None, 5, "FrozenLake-v1", "cpu", None).differing == []
    with pytest.raises(InputError, match="seed is 6, but must be from 0 to 5"):
        replay(results, last, None, 6, None, "cpu", None)
    with pytest.raises(InputError, match="has only search"):
        replay(results, last, "final", 0, None, "cpu", None)
    agents = pd.read_parquet("out/agents.parquet")
    agents.assign(online_return=agents.online_return + 1e-6).to_parquet("out/agents.parquet")
    assert "stored online_return" in qsweep("replay", "out", status=1).stderr
