"""Each setting's curves over its seeds, pooled in the order that `training_result.seed_split` defines."""

import math

import numpy as np

from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.job import Job
from gpu_core.metrics import DIVERGED
from gpu_core.validation import Array


@inlined
def _pool(nodes: Array, left: int, right: int) -> None:
    """Pool as `pool_curves` does, into the left of two rows of (count, mean, standard deviation)."""
    left_count = np.float64(nodes[left, 0])
    right_count = np.float64(nodes[right, 0])
    if right_count == 0:
        return
    left_mean = np.float64(nodes[left, 1])
    right_mean = np.float64(nodes[right, 1])
    left_std = np.float64(nodes[left, 2])
    right_std = np.float64(nodes[right, 2])
    count = left_count + right_count
    gap = left_mean - right_mean
    squares = gap * gap * left_count * right_count / count
    squares += left_std * left_std * (left_count - 1)
    squares += right_std * right_std * (right_count - 1)
    nodes[left, 0] = count
    nodes[left, 1] = (left_count * left_mean + right_count * right_mean) / count
    nodes[left, 2] = math.sqrt(squares / (count - 1)) if count > 1 else 0


@kernel
def _reduce(curves: Array, is_healthy: Array, nodes: Array, moments: Array) -> None:
    points, settings, seeds = curves.shape
    for point in range(points):
        for setting in range(settings):
            for seed in range(seeds):
                value = curves[point, setting, seed]
                counts = is_healthy[setting, seed] and math.isfinite(value)
                nodes[seed, 0] = 1 if counts else 0
                nodes[seed, 1] = value if counts else 0
                nodes[seed, 2] = 0
            width = 1
            while width < seeds:
                for left in range(0, seeds - width, 2 * width):
                    _pool(nodes, left, left + width)
                width *= 2
            moments[0, setting, point] = count = nodes[0, 0]
            moments[1, setting, point] = nodes[0, 1] if count > 0 else np.nan
            moments[2, setting, point] = nodes[0, 2] if count > 1 else np.nan


def reduce_curves(job: Job) -> Array:
    """Return [count, mean or standard deviation over the seeds, setting, point]. Diverged agents are left out."""
    curves = job.curves.reshape(-1, len(job.settings), job.seeds)
    is_healthy = (job.agents["flags"] & DIVERGED == 0).reshape(-1, job.seeds)
    moments = np.empty((3, len(job.settings), len(curves)), np.float32)
    _reduce(curves, is_healthy, np.empty((job.seeds, 3), np.float32), moments)
    return moments
