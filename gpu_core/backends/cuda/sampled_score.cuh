// A compiled `score_agent`, with a thread for each agent: the mean return of greedy episodes, or a game's exact score.
#pragma once
#include "patience.cuh"

// With SCORE_IN_SHARED, a block has BLOCK agents, laid out as they are in training.
extern "C" __global__ void score(Job job, u32 point, u32 first, u32 stop, u64* fault) {
  DYNAMIC_SHARED(float4, tables);
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  __syncthreads();
  const u32 place = SCORE_IN_SHARED ? place_in_block() : threadIdx.x, agents = SCORE_IN_SHARED ? BLOCK : blockDim.x;
  const u32 index = first + blockIdx.x * agents + place;
  if (place >= agents || index >= stop) return;
#if SCORE_IN_SHARED
  Memory<BLOCK> memory = Memory<BLOCK>::in_shared(tables, place);
  memory.words = in_one_register(memory.words);
  copy_memory(stored_memory(job, index), memory);
#else
  const Memory<1> memory = stored_memory(job, index);
#endif
  Chunk chunk{};
  chunk.random = job.streams[index % job.seeds];
  chunk.state = job.agents[index].state;  // where a game that never ends is scored from
  const Shared shared{picks};
  score_agent(job, shared, memory, ((Registers*)job.registers)[index], chunk, job.settings[index / job.seeds].first_of_ties);
  if (chunk.fault) note_fault(fault, index, chunk.fault);
  job.curves[(u64)(2 * job.curve_points + point) * job.agent_count + index] = chunk.total;
  job.agents[index].flags = (job.agents[index].flags & ~SCORE_CUT) | (chunk.cut ? SCORE_CUT : 0);
  check_patience(job, index, point);
}
