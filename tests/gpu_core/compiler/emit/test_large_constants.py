"""A constant array that is too large to print is named by generated code, and supplied when that is loaded."""

import pickle

import numpy as np

from gpu_core import VectorEnv, load_environment, train, training
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.ir import large_constants


class Recorded:
    action_space = 2

    def __init__(self):
        self.prices = np.sqrt(np.arange(200_000.0)).reshape(-1, 2)
        self.is_open = np.arange(100_000) % 3 > 0

    def reset(self):
        self.day = 99_999
        return int(self.prices[self.day, 0] > 0)

    def step(self, action):
        self.day -= 1009
        return 0, self.prices[self.day, action] * self.is_open[self.day] + self.prices[-self.day, 0], False, False, {}


def recorded():
    return load_environment({"python": Recorded, "compile": True, "time_limit": 50, "bounds": [[0, 1]]})


def test_each_device_reads_it(device):
    envs = VectorEnv(recorded(), 2, device=device)
    envs.reset(seed=0)
    real = Recorded()
    real.reset()
    for _ in range(9):
        assert envs.step([0, 1])[1][1] == np.float32(real.step(1)[1])


def test_the_cuda_source_trains_to_the_cpus_bits(cuda, monkeypatch):
    options = {"steps": 200, "seeds": 2, "eval_episodes": 1, "q_tables": True}
    on_cpu = train(recorded(), device="cpu", **options)
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    on_cuda = train(recorded(), **options)
    assert on_cpu.q.any()
    np.testing.assert_array_equal(on_cuda.q, on_cpu.q)


def test_the_source_only_names_it_and_a_worker_learns_it_from_the_instructions(monkeypatch):
    step = recorded().code.step
    source = emit_cuda([step])
    assert len(source) < 20_000
    sent = pickle.dumps(step)
    monkeypatch.setattr(large_constants, "_arrays", {})
    pickle.loads(sent)
    assert sorted(data.size for data in large_constants.named_in(source).values()) == [100_000, 200_000]
