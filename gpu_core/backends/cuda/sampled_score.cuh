// The mean return of greedy episodes, a thread for each agent. `score_agent` is compiled.
#pragma once
#include "patience.cuh"

extern "C" __global__ void score(Job job, u32 point, u32 first, u32 stop, u64* fault) {
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  __syncthreads();
  const u32 index = first + blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= stop) return;
  Registers none;
  Chunk chunk{};
  chunk.random = job.streams[index % job.seeds];
  const Shared shared{picks, (const u64*)job.outcomes};
  score_agent(job, shared, stored_memory(job, index), none, chunk, job.settings[index / job.seeds].first_of_ties);
  if (chunk.fault) atomicMax(fault, (u64)~index << 32 | chunk.fault);
  job.curves[(u64)(2 * job.curve_points + point) * job.agent_count + index] = chunk.total;
  check_patience(job, index, point);
}
