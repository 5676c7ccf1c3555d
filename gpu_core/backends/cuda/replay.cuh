// Experience replay, uniform or by proportional priority (Schaul et al., 2016). One warp trains each agent.
#pragma once
#include "batch.cuh"

struct Replay {
  u32* buffer;
  float* tree;
  Sample* batch;

  __device__ void store(BatchState& shared, i64 step, u32 cell, u32 outcome) const {
    u32 slot = step % max(REPLAY_SIZE, 1);
    buffer[2 * slot] = cell;
    buffer[2 * slot + 1] = outcome;
    if (!LEAVES) return;
    tree[LEAVES + slot] = fmaxf(1.f, __uint_as_float(shared.priority_bits));  // the highest so far
    for (u32 node = (LEAVES + slot) / 2; node > 0; node /= 2) tree[node] = tree[2 * node] + tree[2 * node + 1];
  }

  // The leaf at which the running sum of priorities passes `mass`. Rounding never leads to an empty slot.
  __device__ u32 find(float mass) const {
    u32 node = 1;
    while (node < LEAVES) {
      node *= 2;
      if (mass >= tree[node] && tree[node + 1] > 0) mass -= tree[node++];
    }
    return node - LEAVES;
  }

  // With replacement. Priorities are sampled once in each of BATCH_SIZE equal stretches of their sum.
  __device__ void sample(const Setting& setting, u32 draw, i64 stored) const {
    const bool prioritised = LEAVES && setting.priority_exponent > 0;
    float least = LARGEST_Q;
    for (u32 item = threadIdx.x; item < BATCH_SIZE; item += GROUP_BLOCK) {
      u32 own = scramble(draw + item * GOLDEN), slot = below(own, (u32)min(stored, (i64)REPLAY_SIZE));
      if (prioritised) {
        slot = find(((float)item + (float)(own >> 8) * 0x1p-24f) / (float)BATCH_SIZE * tree[1]);
        least = fminf(least, tree[LEAVES + slot]);
      }
      batch[item] = {slot, buffer[2 * slot], buffer[2 * slot + 1], 1.f, 0.f};
    }
    if (!prioritised) return;
    // Importance weights, scaled so that the batch's largest is 1.
    for (u32 distance = 16; distance > 0; distance /= 2) least = fminf(least, __shfl_xor_sync(0xffffffff, least, distance));
    for (u32 item = threadIdx.x; item < BATCH_SIZE; item += GROUP_BLOCK)
      batch[item].weight = power(tree[LEAVES + batch[item].slot] / least, -setting.importance_exponent);
  }

  // Samples of one slot have one error, so their threads write the same values.
  __device__ void reprioritise(const Setting& setting, BatchState& shared) const {
    if (!LEAVES || setting.priority_exponent == 0) return;
    for (u32 item = threadIdx.x; item < BATCH_SIZE; item += GROUP_BLOCK) {
      float priority = power(fminf(fabsf(batch[item].error), 1e20f) + LEAST_ERROR, setting.priority_exponent);
      tree[LEAVES + batch[item].slot] = priority;
      if (priority > 1) atomicMax(&shared.priority_bits, __float_as_uint(priority));
    }
    for (u32 level = 1; LEAVES >> level; level++) {
      __syncthreads();
      for (u32 item = threadIdx.x; item < BATCH_SIZE; item += GROUP_BLOCK) {
        u32 node = (LEAVES + batch[item].slot) >> level;
        tree[node] = tree[2 * node] + tree[2 * node + 1];
      }
    }
  }
};
