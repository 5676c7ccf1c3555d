"""The population for each kind of task, on the GPU."""

from typing import cast

from gpu_core.agents.task import Task
from gpu_core.backends.batches import shape_of
from gpu_core.backends.cuda.batched_population import CudaBatchedPopulation
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.cuda.runtime import Runtime


def start_on_gpu(task: Task, runtime: Runtime) -> CudaPopulation:
    if task.columns.algorithm.is_network:
        from gpu_core.agents.values.network.tasks import NetworkTask
        from gpu_core.backends.cuda.network_population import CudaNetworkPopulation

        return CudaNetworkPopulation(cast(NetworkTask, task), runtime)
    shape = shape_of(task)
    return CudaBatchedPopulation(task, shape, runtime) if shape else CudaPopulation(task, runtime)
