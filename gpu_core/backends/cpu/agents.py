"""Carrying each chunk of steps over into an agent's totals."""

from gpu_core.agents.records import NO_TIME_LIMIT
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.job import Constants, Job


@inlined
def chunk_limits(job: Job, constants: Constants, index: int) -> tuple[int, int]:
    """Return how much of the budget the agent's next chunk may take, and the step at which its episode is cut."""
    agent = job.agents[index]
    position = agent.episodes if constants.by_episodes else agent.steps
    age = 0 if job.time_limit == NO_TIME_LIMIT else agent.steps - agent.finished_steps
    return min(job.log_points[agent.logged].position - position, constants.chunk_steps), job.time_limit - age


@inlined
def carry_over(
    job: Job, constants: Constants, index: int, steps: int, episodes: int, deadline: int, total: float, finished: float
) -> None:
    agent = job.agents[index]
    if episodes > 0:
        agent.episodes += episodes
        agent.finished_steps = agent.steps + (deadline - job.time_limit)
        agent.finished_return = agent.total_return + finished
    agent.steps += steps
    agent.total_return += total
    write_log_points(job, constants, index)


@inlined
def write_log_points(job: Job, constants: Constants, index: int) -> None:
    """Write those that the agent has reached. One with several environments may pass more than one in a step."""
    agent = job.agents[index]
    position = agent.episodes if constants.by_episodes else agent.steps
    while agent.logged < job.log_point_count and position >= job.log_points[agent.logged].position:
        write_log_point(job, index)


@inlined
def write_log_point(job: Job, index: int) -> None:
    agent = job.agents[index]
    totals = job.curve_totals[index]
    log_point = job.log_points[agent.logged]
    agent.logged += 1
    if log_point.tail_starts:
        totals.tail_episodes = agent.episodes
        totals.tail_return = agent.finished_return
    episodes = agent.episodes - totals.point_episodes
    if log_point.point >= 0 and episodes > 0:
        online = log_point.point * job.agent_count + index
        job.curves[online] = (agent.finished_return - totals.point_return) / episodes
        job.curves[online + job.curve_points * job.agent_count] = (agent.finished_steps - totals.point_steps) / episodes
        totals.point_episodes = agent.episodes
        totals.point_steps = agent.finished_steps
        totals.point_return = agent.finished_return
