// The mean return of a network's greedy episodes in a simulator, with a block for each agent. `score_agent` is compiled.
#pragma once
#include "network.cuh"
#include "patience.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) score(Job job, u32 point, u32 first, u64* fault) {
  DYNAMIC_SHARED(float4, near);
  const u32 index = first + blockIdx.x;
  const Shared shared = share(job);
  const Network memory = Network::load(job, index, near);
  Chunk chunk{};
  chunk.random = job.streams[index % job.seeds];
  score_agent(job, shared, memory, ((Registers*)job.registers)[index], chunk, job.settings[index / job.seeds].first_of_ties);
  if (threadIdx.x > 0) return;
  if (chunk.fault) note_fault(fault, index, chunk.fault);
  if (chunk.overflow) job.agents[index].flags |= DIVERGED;
  job.curves[(u64)(2 * job.curve_points + point) * job.agent_count + index] = chunk.total;
  job.agents[index].flags = (job.agents[index].flags & ~SCORE_CUT) | (chunk.cut ? SCORE_CUT : 0);
  check_patience(job, index, point);
}
