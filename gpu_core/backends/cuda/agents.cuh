// Starting agents, and noting how far they have come.
#pragma once

extern "C" __global__ void start_memory(Job job) {
  constexpr u64 CELLS = (u64)MEMORY_ROWS * QUADS * 4;
  u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x; index < job.agent_count * CELLS; index += stride) {
    u32 cell = index % CELLS, row = cell / (4 * QUADS);
    float value = job.first_values[cell];
    // The last row of each table is the end's, which stays 0.
    if (row < FILLED_ROWS && row % ROWS != ROWS - 1) value += job.settings[(u32)(index / CELLS) / job.seeds].q_init;
    job.memory[index] = value;
  }
}

// After start_memory. `start` is compiled.
extern "C" __global__ void start_agents(Job job, u64* fault) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= job.agent_count) return;
  Registers& registers = ((Registers*)job.registers)[index];
  registers = ((const Registers*)job.first_registers)[index / job.seeds];
  Chunk chunk{};
  chunk.random = job.streams[index % job.seeds];
  start(job, Shared{}, stored_memory(job, index), registers, chunk);
  if (chunk.fault) note_fault(fault, index, chunk.fault);

  Agent agent{};
  agent.random = chunk.random;
  agent.state = chunk.state;
  agent.alpha_factor = agent.epsilon_factor = 1;
  if (chunk.overflow) agent.flags = DIVERGED;
  job.agents[index] = agent;
  job.curve_totals[index] = CurveTotals{};
  for (u32 point = 0; point < 2 * job.curve_points + job.eval_points; point++)
    job.curves[(u64)point * job.agent_count + index] = UNDEFINED;
}

__device__ inline i64 position(const Agent& agent) { return BY_EPISODES ? agent.episodes : agent.steps; }

__device__ inline void write_log_point(const Job& job, u32 index, const Agent& agent, const LogPoint& log_point) {
  CurveTotals& totals = job.curve_totals[index];
  if (log_point.tail_starts) {
    totals.tail_episodes = agent.episodes;
    totals.tail_return = agent.finished_return;
  }
  if (log_point.point < 0 || agent.episodes == totals.point_episodes) return;
  double episodes = (double)(agent.episodes - totals.point_episodes);
  float* online = job.curves + (u64)log_point.point * job.agent_count + index;
  float* length = online + (u64)job.curve_points * job.agent_count;
  *online = (float)((agent.finished_return - totals.point_return) / episodes);
  *length = (float)((double)(agent.finished_steps - totals.point_steps) / episodes);
  totals.point_episodes = agent.episodes;
  totals.point_steps = agent.finished_steps;
  totals.point_return = agent.finished_return;
}

// For an agent that may pass several log points in one step.
__device__ inline void write_log_points(const Job& job, u32 index, Agent& agent) {
  while (agent.logged < job.log_point_count && position(agent) >= job.log_points[agent.logged].position)
    write_log_point(job, index, agent, job.log_points[agent.logged++]);
}

// counters: the agents that have further to go, how far those have yet to go in all, and any failed check.
__device__ inline void note_pending(const Job& job, const Agent& agent, u32 log_goal, u64* counters) {
  if (agent.logged >= log_goal) return;
  atomicAdd(counters, 1ull);
  atomicAdd(counters + 1, (u64)(job.log_points[log_goal - 1].position - position(agent)));
}
