"""Simulators that differ only in numbers train in one kernel, with the bits that each has alone."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import load_environment, train, training
from gpu_core.agents.streams import stream_starts
from gpu_core.engine import TrainedIn, make_task, resolve_protocol, with_shared_kernels
from gpu_core.parameters import complete
from tests.support.cases import assert_same
from tests.support.stalls import SUMMARIES, stall

OPTIONS = {"steps": 400, "seeds": 3, "eval_points": 2, "eval_episodes": 3, "q_tables": True}
NETWORK = {"algorithm": "dqn", "hidden": 8, "replay_size": 32}


class Toll:
    """It has a number of each type, as a constant and in an array."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(4)

    def __init__(self, traffic=2.0, fee=3, fees=(1.5, 2.5, 3.5), wear=0.25, queues=(1, 2, 3, 2)):
        self.traffic = traffic
        self.fee = fee
        self.fees = np.array(fees, np.float32)
        self.wear = np.float32(wear)
        self.queues = list(queues)

    def reset(self, seed=None):
        self.random = np.random.default_rng(seed)
        self.day = 0
        self.cash = self.fee
        return 0

    def step(self, action):
        cars = self.random.poisson(self.traffic)
        self.day += 1
        self.cash = (self.cash + self.fee * action) % 11
        reward = self.fees[self.day % 3] * np.float32(action) - self.wear * np.float32(cars) + self.cash / 7
        return self.queues[cars % 4], reward, self.day == 9, False, {}


OTHER_TOLL = {"traffic": 3.5, "fee": 5, "fees": (0.1, -7, 2), "wear": 0.3, "queues": (3, 0, 1, 1)}


@pytest.fixture(scope="module")
def tolls():
    return [load_environment({"python": Toll, "kwargs": kwargs, "compile": True}) for kwargs in ({}, OTHER_TOLL)]


def kernels_of(env, parameters=None):
    protocol = resolve_protocol(env, steps=100)
    task = make_task(env, protocol, complete(parameters or {}), stream_starts(0, "search", range(1)))
    return task.program.cuda, task.program.llvm, task.scoring.cuda, task.scoring.llvm


@pytest.mark.parametrize("learner", [{}, {"num_envs": 2, "replay_size": 16}, NETWORK])
def test_they_share_their_kernels_and_keep_their_bits(tolls, learner):
    sharing = with_shared_kernels(tolls)
    assert kernels_of(tolls[0], learner) != kernels_of(tolls[1], learner)
    assert kernels_of(sharing[0], learner) == kernels_of(sharing[1], learner)
    for alone, shared in zip(tolls, sharing, strict=True):
        assert shared.digest == alone.digest
        assert_same(train(shared, learner, device="cpu", **OPTIONS), train(alone, learner, device="cpu", **OPTIONS))


def test_the_gpu_reads_each_ones_numbers_in_training_and_in_scoring(tolls, cuda, monkeypatch):
    crossed = [replace(scored, trained_in=TrainedIn(trained)) for scored, trained in (tolls, tolls[::-1])]
    expected = [train(env, device="cpu", **OPTIONS) for env in crossed]
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    sharing = with_shared_kernels(crossed)
    assert kernels_of(sharing[0]) == kernels_of(sharing[1])
    for env, on_cpu in zip(sharing, expected, strict=True):
        assert_same(train(env, **OPTIONS), on_cpu)


@pytest.mark.quick
def test_only_those_with_one_outline_and_the_same_spaces_share():
    stalls = [stall(price=2.5), stall(price=4.5), stall(days=9), stall(price=4.5) | {"compile": False}]
    loaded = [load_environment(keys | {"info": SUMMARIES}) for keys in stalls]
    sharing = with_shared_kernels([*loaded, load_environment("FrozenLake-v1")])
    assert [env.shared is not None for env in sharing[:4]] == [True, True, False, False]
    assert_same(train(sharing[1], **OPTIONS), train(loaded[1], **OPTIONS))
    assert replace(sharing[1], code=loaded[0].code).shared is None
