// Starting agents, and noting how far they have come.
#pragma once
#include "environment.cuh"
#include "results.cuh"
#include "score.cuh"

extern "C" __global__ void start_agents(Job job) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= job.agent_count) return;
  Random random{job.streams[index % job.seeds]};
  Agent agent{};
  agent.state = sample_start(job, random);
  agent.random = random.state;
  agent.action = NO_ACTION;
  agent.alpha_factor = agent.epsilon_factor = 1;
  job.agents[index] = agent;
  job.ledgers[index] = Ledger{};
  for (u32 point = 0; point < 2 * job.curve_points; point++)
    job.curves[(u64)point * job.agent_count + index] = UNDEFINED;
}

extern "C" __global__ void start_memory(Job job) {
  constexpr u64 CELLS = (u64)MEMORY_ROWS * QUADS * 4;
  u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x; index < job.agent_count * CELLS; index += stride) {
    u32 cell = index % CELLS, row = cell / (4 * QUADS);
    float q_init = row % ROWS == ROWS - 1 ? 0.f : job.settings[(u32)(index / CELLS) / job.seeds].q_init;
    job.memory[index] = row < TABLES * ROWS ? job.blank[cell % (ROWS * 4 * QUADS)] + q_init : 0.f;
  }
}

__device__ inline i64 position(const Agent& agent) { return BY_EPISODES ? agent.episodes : agent.steps; }

__device__ inline void note_mark(const Job& job, u32 index, const Agent& agent, const Mark& mark) {
  Ledger& ledger = job.ledgers[index];
  if (mark.tail_starts) {
    ledger.tail_episodes = agent.episodes;
    ledger.tail_return = agent.finished_return;
  }
  if (mark.point < 0 || agent.episodes == ledger.point_episodes) return;
  double episodes = (double)(agent.episodes - ledger.point_episodes);
  float* online = job.curves + (u64)mark.point * job.agent_count + index;
  float* length = online + (u64)job.curve_points * job.agent_count;
  *online = (float)((agent.finished_return - ledger.point_return) / episodes);
  *length = (float)((double)(agent.finished_steps - ledger.point_steps) / episodes);
  ledger.point_episodes = agent.episodes;
  ledger.point_steps = agent.finished_steps;
  ledger.point_return = agent.finished_return;
}

// counters: a queue's head, the agents that have further to go, and how far those have yet to go in all.
__device__ inline void note_pending(const Job& job, const Agent& agent, u32 marks, u64* counters) {
  if (agent.mark >= marks) return;
  atomicAdd(counters + 1, 1ull);
  atomicAdd(counters + 2, (u64)(job.marks[marks - 1].position - position(agent)));
}
