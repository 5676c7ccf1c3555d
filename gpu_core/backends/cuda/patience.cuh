// Stopping early.
#pragma once

__device__ inline void stop_agent(const Job& job, u32 index, Agent& agent) {
  if (agent.logged < job.log_points_before_tail) {  // the last tenth of the budget will have no episodes
    job.curve_totals[index].tail_episodes = agent.episodes;
    job.curve_totals[index].tail_return = agent.finished_return;
  }
  agent.logged = PAST_ALL_LOG_POINTS;
  agent.flags |= STOPPED;
}

// Stop an agent whose best score is `patience` points old. It is still scored, so its greedy curve stays level.
__device__ inline void check_patience(const Job& job, u32 index, u32 point) {
  u32 patience = job.settings[index / job.seeds].patience, best = 0;
  if (patience == 0 || point + 1 == job.eval_points) return;
  const float* greedy = job.curves + (u64)2 * job.curve_points * job.agent_count + index;
  for (u64 later = 1; later <= point; later++)
    if (greedy[later * job.agent_count] > greedy[(u64)best * job.agent_count]) best = later;
  if (point - best >= patience) stop_agent(job, index, job.agents[index]);
}
