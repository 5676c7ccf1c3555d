"""A pack of agents that learn from batches, on the CPU."""

import numpy as np

from gpu_core.agents.streams import generator_states
from gpu_core.agents.task import Task
from gpu_core.backends.batches import Shape, make_workspace, written_in
from gpu_core.backends.cpu.learner import LEARNER
from gpu_core.backends.cpu.memory import aligned
from gpu_core.backends.cpu.population import CpuPopulation
from gpu_core.backends.cpu.train_batched import train_batched
from gpu_core.validation import Array


class CpuBatchedPopulation(CpuPopulation):
    def __init__(self, task: Task, shape: Shape, threads: int | None) -> None:
        super().__init__(task, threads)
        shape = shape._replace(replicas=1)
        self.workspace = space = make_workspace(task, shape, np.zeros)
        streams = np.tile(task.streams, len(self.job.settings))[:, None]
        q_init = np.repeat(self.job.settings["q_init"], self.job.seeds)
        space.env_states["random"] = generator_states(streams + np.arange(shape.environments, dtype=np.uint64)).ravel()
        space.batch_states["largest_bits"] = np.maximum(np.float32(space.largest_reward), np.abs(q_init)).view(
            np.uint32
        )

    def _written(self) -> dict[str, Array]:
        return super()._written() | written_in(self.workspace)

    def _train(self, log_goal: int, allowance: int) -> None:
        def work(first: int, stop: int) -> None:
            scratch = aligned(1, LEARNER)
            train_batched(self.job, self.variant, self.workspace, scratch, first, stop, log_goal, allowance)

        self._share_out(work, max(1, min(64, self.task.agent_count // (4 * self.threads))))
