"""A pack of agents that learn from batches, on the GPU."""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends.batches import Shape, make_workspace, shape_of
from gpu_core.backends.cuda.geometry import WARP, Limits, whole_warps
from gpu_core.backends.cuda.pack import CudaPack
from gpu_core.backends.cuda.runtime import Runtime
from gpu_core.backends.cuda.source import as_struct, generate_source
from gpu_core.backends.job import Task


class TeamGeometry(NamedTuple):
    """CUDA sees each as a macro in capitals. Nothing here affects a result."""

    team_block: int
    span: int  # blocks a team
    network_in_shared: bool


def choose_team_geometry(shape: Shape, limits: Limits) -> TeamGeometry:
    block = WARP if shape.replay_size else min(whole_warps(shape.environments), 512)
    span = min(shape.environments // block, limits.multiprocessors) if shape.environments > 4 * block else 1
    return TeamGeometry(block, span, 0 < 16 * shape.weights <= limits.shared_bytes_per_block - 1024)


class CudaTeamPack(CudaPack):
    def __init__(self, task: Task, shape: Shape, runtime: Runtime) -> None:
        self.shape, self.team = shape, choose_team_geometry(shape, runtime.limits)
        self.workspace = make_workspace(task, shape, runtime.upload, runtime.zeros)
        super().__init__(task, runtime)

    def _source(self) -> str:
        geometry = self.geometry._replace(tables_in_shared=False)
        return generate_source("team.cuh", [self.variant, geometry, self.shape, self.team], [self.job, self.workspace])

    def _launch_training(self, *arguments: Any) -> None:
        team, count, multiprocessors = self.team, self.task.agent_count, self.runtime.limits.multiprocessors
        teams = min(count, multiprocessors // team.span) if team.span > 1 else count
        shared = 16 * self.shape.weights * team.network_in_shared
        workspace: np.ndarray = as_struct(self.workspace)
        self._launch("train_teams", teams * team.span, team.team_block, workspace, *arguments, shared=shared)


def start_on_gpu(task: Task, runtime: Runtime) -> CudaPack:
    shape = shape_of(task)
    return CudaTeamPack(task, shape, runtime) if shape else CudaPack(task, runtime)
