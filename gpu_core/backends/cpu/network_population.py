"""A pack of DQN agents on the CPU."""

import numpy as np

from gpu_core.agents.values.network.tasks import NetworkTask
from gpu_core.backends.cpu.network import plan_of, provide_network
from gpu_core.backends.cpu.population import CpuPopulation
from gpu_core.backends.cpu.stepped_population import SteppedPopulation
from gpu_core.validation import Array


class CpuNetworkPopulation(CpuPopulation):
    task: NetworkTask
    lanes = 1  # a network fills the vectors, and the cache, by itself

    def __init__(self, task: NetworkTask, threads: int | None = None) -> None:
        provide_network()
        self.plan = plan_of(task.network)
        super().__init__(task, threads)
        self.streams = np.tile(self.job.streams, len(self.job.settings))
        self._for_each(task.program.llvm, "start_network", self.streams)

    def _input_arrays(self) -> list[Array]:
        return [*super()._input_arrays(), self.plan]

    def score(self, point: int) -> None:
        if not self.task.is_simulator:
            self._for_each(self.task.program.llvm, "write_table", self.streams)
        super().score(point)


class SteppedNetworkPopulation(SteppedPopulation, CpuNetworkPopulation):
    """One agent whose simulator is stepped in Python."""
