// What the kernels that train a compiled learner share: starting its agents, and each chunk's two ends.
#pragma once
#include "agents.cuh"
#include "patience.cuh"

// A chunk goes no further than `goal`.
__device__ inline Chunk begin_chunk(const Job& job, const Agent& agent, i64 goal) {
  const int limit = job.time_limit;
  Chunk chunk{};
  chunk.remaining = (int)min(goal - position(agent), (i64)CHUNK_STEPS);
  chunk.random = agent.random, chunk.state = agent.state;
  chunk.deadline = limit == NO_TIME_LIMIT ? limit : limit - (int)(agent.steps - agent.finished_steps);
  if (MAY_OVERFLOW) chunk.overflow = agent.overflow;
  return chunk;
}

__device__ inline bool ends_early(const Chunk& chunk) {
  return (BY_EPISODES && chunk.episodes == chunk.remaining) || (CAN_FAULT && chunk.fault) || (IS_GAME && chunk.is_stable);
}

__device__ inline void end_chunk(const Job& job, Agent& agent, const Chunk& chunk, int steps) {
  if (chunk.episodes > 0) {
    agent.episodes += chunk.episodes;
    agent.finished_steps = agent.steps + (chunk.deadline - (int)job.time_limit);
    agent.finished_return = agent.total_return + chunk.finished;
  }
  agent.steps += steps;
  agent.total_return += chunk.total;
  agent.random = chunk.random, agent.state = chunk.state;
  if (IS_GAME && chunk.is_stable) agent.flags |= STABLE;
  if (CAPS_EPISODES && chunk.cut) agent.flags |= EPISODE_CUT;
  if (MAY_OVERFLOW && chunk.overflow) agent.flags |= DIVERGED, agent.overflow = chunk.overflow;
}

// After a chunk.
__device__ inline void log_progress(const Job& job, u32 index, Agent& agent, i64 goal) {
  if (position(agent) == goal) write_log_point(job, index, agent, job.log_points[agent.logged++]);
  if (IS_GAME && agent.flags & STABLE) stop_agent(job, index, agent);
  // It has no score, and may take the longest episodes that there are.
  if (IS_SIMULATOR && MAY_OVERFLOW && agent.overflow) agent.logged = PAST_ALL_LOG_POINTS;
}

extern "C" __global__ void start_registers(Job job) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < job.agent_count) ((Registers*)job.registers)[index] = ((const Registers*)job.first_registers)[index / job.seeds];
}

#if HAS_START
extern "C" __global__ void start_compiled(Job job, u64* fault) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= job.agent_count) return;
  Chunk chunk{};
  chunk.random = job.agents[index].random, chunk.state = job.agents[index].state;
  start(job, Shared{}, stored_memory(job, index), ((Registers*)job.registers)[index], chunk);
  job.agents[index].random = chunk.random, job.agents[index].state = chunk.state;
  if (chunk.overflow) job.agents[index].flags |= DIVERGED;
  if (chunk.fault) atomicMax(fault, (u64)~index << 32 | chunk.fault);
}
#endif

#if WRITES_POLICY
// Before a scoring, each agent from `first` to `stop` writes its policy into the table that is scored.
extern "C" __global__ void write_policies(Job job, u32 first, u32 stop, u64* fault) {
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  __syncthreads();
  const u32 index = first + blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= stop) return;
  Chunk chunk{};
  write_policy(job, Shared{picks}, stored_memory(job, index), ((Registers*)job.registers)[index], chunk);
  if (chunk.fault) atomicMax(fault, (u64)~index << 32 | chunk.fault);
}
#endif
