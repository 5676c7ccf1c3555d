// Exact scores of a small table: one thread a state, its weights in registers, several agents a block.
#pragma once

extern "C" __global__ void __launch_bounds__(SCORE_BLOCK) score(Job job, u32 point, u32 first, u32 stop) {
  constexpr u32 AGENTS_PER_BLOCK = SCORE_BLOCK / STATES;
  __shared__ Real values[2][SCORE_BLOCK];
  const u32 in_block = threadIdx.x / STATES, state = threadIdx.x % STATES, agent = first + blockIdx.x * AGENTS_PER_BLOCK + in_block;
  const bool working = in_block < AGENTS_PER_BLOCK && agent < stop;
  Real reward = 0, weights[SCORE_SLOTS] = {};
  u32 count = 0, sources[SCORE_SLOTS] = {threadIdx.x};
  if (working) {
    Real totals[SCORE_SLOTS] = {};
    const Real share = fold_policy(job, agent, state, reward, [&](int target, Real weight) {
#pragma unroll
      for (int slot = 0; slot < SCORE_SLOTS; slot++) totals[slot] += slot == target ? weight : 0;
    });
    // Only the successors that the greedy actions reach are kept. Registers can be indexed only by constants.
#pragma unroll
    for (int slot = 0; slot < SCORE_SLOTS; slot++) {
      if (totals[slot] * share == 0) continue;
      const u32 source = in_block * STATES + job.successors[job.successor_offsets[state] + slot];
#pragma unroll
      for (int place = 0; place <= slot; place++) {
        weights[place] = place == count ? totals[slot] * share : weights[place];
        sources[place] = place == count ? source : sources[place];
      }
      count++;
    }
  }

  auto sweep = [&](int from) {
    Real value = fused(weights[0], values[from][sources[0]], reward);
    if (count > 1) {
#pragma unroll
      for (int slot = 1; slot < SCORE_SLOTS; slot++)
        if (slot < count) value = fused(weights[slot], values[from][sources[slot]], value);
    }
    return values[1 - from][threadIdx.x] = value;
  };
  // Sweeps go in pairs, so that the buffers' addresses are constants. One sweep from zero gives the reward.
  values[0][threadIdx.x] = job.horizon % 2 ? reward : 0;
  __syncthreads();
  for (u32 pair = 0; pair < job.horizon / 2; pair++) {
    Real before = sweep(0);
    __syncthreads();
    if (!__syncthreads_or(sweep(1) != before)) break;
  }
  if (working && state == 0) write_score(job, agent, point, values[0] + in_block * STATES);
}
