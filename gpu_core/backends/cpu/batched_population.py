"""A pack of agents that learn from batches, on the CPU."""

import numpy as np

from gpu_core.backends.batches import Shape, make_workspace, written_in
from gpu_core.backends.cpu.learner import LEARNER
from gpu_core.backends.cpu.memory import aligned
from gpu_core.backends.cpu.population import CpuPopulation
from gpu_core.backends.cpu.train_batched import train_batched
from gpu_core.backends.job import Task
from gpu_core.backends.streams import generator_states, mix
from gpu_core.validation import Array


class CpuBatchedPopulation(CpuPopulation):
    def __init__(self, task: Task, shape: Shape, threads: int | None) -> None:
        super().__init__(task, threads)
        self.shape = shape = shape._replace(replicas=1)
        self.workspace = space = make_workspace(task, shape, np.array, np.zeros)
        streams = np.tile(task.streams, len(self.job.settings))[:, None]
        q_init = np.repeat(self.job.settings["q_init"], self.job.seeds)
        space.env_states["random"] = generator_states(streams + np.arange(shape.environments, dtype=np.uint64)).ravel()
        space.batch_states["largest_bits"] = np.maximum(np.float32(space.largest_reward), np.abs(q_init)).view(
            np.uint32
        )
        space.batch_states["first_faded"] = space.batch_states["second_faded"] = 1
        if shape.hidden:
            # Uniform within 1 / sqrt(fan-in), as PyTorch starts a linear layer. The action biases start at q_init.
            index, weights = np.arange(shape.weights, dtype=np.uint64), space.network.reshape(len(streams), 4, -1)[:, 0]
            fan_in = np.where(index < (shape.inputs + 1) * shape.hidden, shape.inputs, shape.hidden)
            weights[:] = ((mix(~streams + index) >> np.uint64(40)) * 2.0**-23 - 1) / np.sqrt(fan_in)
            weights[:, -self.variant.actions :] = q_init[:, None]

    def _written(self) -> dict[str, Array]:
        return super()._written() | written_in(self.workspace)

    def _train(self, log_goal: int, allowance: int) -> None:
        def work(first: int, stop: int) -> None:
            scratch = aligned(1, LEARNER), aligned(self.shape.hidden, np.float32)
            train_batched(self.job, self.variant, self.shape, self.workspace, scratch, first, stop, log_goal, allowance)

        self._share_out(work, max(1, min(64, self.task.agent_count // (4 * self.threads))))
