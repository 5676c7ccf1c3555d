"""Metrics from the agents' totals."""

import numpy as np

from gpu_core.agents.records import PAST_ALL_LOG_POINTS
from gpu_core.agents.task import Job
from gpu_core.metrics import DIVERGED, STOPPED
from gpu_core.validation import Array


def check_patience(job: Job, point: int) -> None:
    """Stop an agent whose best score is `patience` points old. It is still scored, so its greedy curve stays level."""
    if not job.settings["patience"].any() or point + 1 == job.eval_points:
        return
    agents, patience = job.agents, np.repeat(job.settings["patience"], job.seeds)
    best = job.curves.reshape(-1, job.agent_count)[2 * job.curve_points :][: point + 1].argmax(axis=0)
    stopping = (patience > 0) & (point - best >= patience)
    # The last tenth of the budget will have no episodes.
    early = stopping & (agents["logged"] < job.log_points_before_tail)
    job.curve_totals["tail_episodes"][early] = agents["episodes"][early]
    job.curve_totals["tail_return"][early] = agents["finished_return"][early]
    agents["logged"][stopping] = PAST_ALL_LOG_POINTS
    agents["flags"][stopping] |= STOPPED


def measure(job: Job) -> tuple[Array, Array, Array]:
    """[metric, agent] in the order of MEASURES, [steps or episodes, agent], and the flags."""
    agents, curve_totals = job.agents, job.curve_totals
    greedy = job.curves.reshape(-1, job.agent_count)[2 * job.curve_points :][: job.eval_points]
    reaching = greedy >= np.float64(job.least_reaching)
    with np.errstate(all="ignore"):
        metrics = np.array(
            [
                greedy[-1],
                # Summed in order, as the GPU does; NumPy's own sum is pairwise.
                sum(greedy, np.zeros(job.agent_count)) / job.eval_points,
                agents["finished_return"] / agents["episodes"],
                (agents["finished_return"] - curve_totals["tail_return"])
                / (agents["episodes"] - curve_totals["tail_episodes"]),
                agents["total_return"] / agents["steps"],
                agents["finished_steps"] / agents["episodes"],
                np.where(reaching.any(axis=0), reaching.argmax(axis=0), -1),
            ],
            np.float32,
        )
    metrics[~np.isfinite(metrics) | (agents["flags"] & DIVERGED > 0)] = np.nan
    return metrics, np.array([agents["steps"], agents["episodes"]]), agents["flags"].astype(np.uint8)
