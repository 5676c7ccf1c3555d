"""Starting agents, and carrying each chunk of steps over into their totals."""

from gpu_core.agents.records import NO_TIME_LIMIT
from gpu_core.agents.task import Job, Variant
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.environment import sample_start
from gpu_core.backends.cpu.lanes import LANES
from gpu_core.backends.cpu.learner import return_agent
from gpu_core.backends.cpu.memory import as_lanes
from gpu_core.validation import Array


@kernel
def start_agents(job: Job, variant: Variant, scratch: Array, first: int, stop: int) -> None:
    each, learner = scratch[0], as_lanes(scratch[0])
    for group in range(first, stop, LANES):
        for lane in range(LANES):
            each.random[lane] = job.streams[(group + lane) % job.seeds]
        learner.state = sample_start(job, variant, learner)
        for lane in range(min(LANES, stop - group)):
            each.index[lane] = group + lane
            job.agents[group + lane].alpha_factor = job.agents[group + lane].epsilon_factor = 1
            return_agent(job, each, lane)


@inlined
def chunk_limits(job: Job, variant: Variant, index: int) -> tuple[int, int]:
    """How much of the budget the agent's next chunk may take, and the step at which its episode is cut."""
    agent = job.agents[index]
    position = agent.episodes if variant.by_episodes else agent.steps
    age = 0 if job.time_limit == NO_TIME_LIMIT else agent.steps - agent.finished_steps
    return min(job.log_points[agent.logged].position - position, variant.chunk_steps), job.time_limit - age


@inlined
def carry_over(
    job: Job, variant: Variant, index: int, steps: int, episodes: int, deadline: int, total: float, finished: float
) -> None:
    agent = job.agents[index]
    if episodes > 0:
        agent.episodes += episodes
        agent.finished_steps = agent.steps + (deadline - job.time_limit)
        agent.finished_return = agent.total_return + finished
    agent.steps += steps
    agent.total_return += total
    if (agent.episodes if variant.by_episodes else agent.steps) == job.log_points[agent.logged].position:
        write_log_point(job, index)


@inlined
def write_log_point(job: Job, index: int) -> None:
    agent, totals = job.agents[index], job.curve_totals[index]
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
