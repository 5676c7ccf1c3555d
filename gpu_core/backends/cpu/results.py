"""Metrics from the agents' totals."""

import numpy as np

from gpu_core.agents.records import PAST_ALL_LOG_POINTS
from gpu_core.backends.job import Job
from gpu_core.metrics import DIVERGED, FORMULAS, STOPPED, totals_of
from gpu_core.validation import Array


def check_patience(job: Job, point: int) -> None:
    """Stop an agent whose best score is `patience` points old. It is still scored, so its greedy curve stays level."""
    if not job.settings["patience"].any() or point + 1 == job.eval_points:
        return
    agents = job.agents
    patience = np.repeat(job.settings["patience"], job.seeds)
    best = job.curves.reshape(-1, job.agent_count)[2 * job.curve_points :][: point + 1].argmax(axis=0)
    stopping = (patience > 0) & (point - best >= patience)
    # The last tenth of the budget will have no episodes.
    early = stopping & (agents["logged"] < job.log_points_before_tail)
    job.curve_totals["tail_episodes"][early] = agents["episodes"][early]
    job.curve_totals["tail_return"][early] = agents["finished_return"][early]
    agents["logged"][stopping] = PAST_ALL_LOG_POINTS
    agents["flags"][stopping] |= STOPPED


def _totals(job: Job, points: int) -> dict[str, Array]:
    """Return what the formulas in `metrics` may ask for."""
    agents = job.agents
    greedy = job.curves.reshape(-1, job.agent_count)[2 * job.curve_points :][:points]
    reaching = greedy >= np.float64(job.least_reaching)
    return {
        "last_score": greedy[-1],
        "sum_of_scores": sum(greedy, np.zeros(job.agent_count)),  # in order, as on the GPU; NumPy's own is pairwise
        "scorings": np.array(points),
        "first_reaching": np.where(reaching.any(axis=0), reaching.argmax(axis=0), -1),
        **{name: agents[name] for name in ("steps", "episodes", "total_return", "finished_steps", "finished_return")},
        "tail_episodes": agents["episodes"] - job.curve_totals["tail_episodes"],
        "tail_return": agents["finished_return"] - job.curve_totals["tail_return"],
    }


def measure(job: Job, points: int) -> tuple[Array, Array, Array]:
    agents = job.agents
    with np.errstate(all="ignore"):
        totals = _totals(job, points)
        columns = [formula(*(totals[name] for name in totals_of(formula))) for formula in FORMULAS.values()]
        metrics = np.array(columns, np.float32)
    metrics[~np.isfinite(metrics) | (agents["flags"] & DIVERGED > 0)] = np.nan
    return metrics, np.array([agents["steps"], agents["episodes"]]), agents["flags"].astype(np.uint8)
