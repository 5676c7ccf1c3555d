// The batched Bellman update: every error is taken against the same table, and each cell moves by alpha times the mean
// of its errors. They are summed as integers, so the order of the threads cannot matter.
#pragma once
#include "learner.cuh"

constexpr u32 WIDTH = 4 * QUADS, CELLS = ROWS * WIDTH;

struct Batch {
  float* q;
  i64* sums;
  double unit;  // of the integers: 2^-44 of the largest reward or value, so 65,536 errors fit in 63 bits

  __device__ void set_unit(float largest) {
    unit = (double)__uint_as_float(max(__float_as_uint(largest) & 0x7f800000, 0x800000u)) * 0x1p-43;
  }

  __device__ float error(const Learner& learner, u32 cell, float reward, u32 next_row) const {
    return reward + learner.setting.gamma * best_value(learner.memory.row(next_row)) - q[cell];
  }

  __device__ void add(u32 replica, u32 cell, float error) const {
    u64* sum = (u64*)sums + 2 * ((u64)replica * CELLS + cell);
    atomicAdd(sum, (u64)(i64)rint(error * (1 / unit)));
    atomicAdd(sum + 1, 1ull);
  }

  // Several threads may come for one cell; the one that takes its count moves it. With replicas, only one comes.
  __device__ void apply(const Learner& learner, BatchState& shared, u32* visits, u32 cell) const {
    i64 total = 0, count = 0;
#pragma unroll
    for (u32 replica = 0; replica < REPLICAS; replica++) {
      u64* sum = (u64*)sums + 2 * ((u64)replica * CELLS + cell);
      i64 taken = (i64)atomicExch(sum + 1, 0ull);
      count += taken;
      if (REPLICAS > 1 || taken) total += (i64)atomicExch(sum, 0ull);
    }
    if (count == 0) return;
    float rate = learner.alpha;
    if (COUNTS_VISITS) {
      visits[cell] = min(visits[cell] + 1, MOST_VISITS);
      rate = alpha_by_visits(rate, learner.setting.alpha_final, learner.setting.alpha_rate, visits[cell]);
    }
    float moved = q[cell] + rate * (float)((double)total * unit / (double)count);
    if (!(fabsf(moved) <= LARGEST_Q)) atomicMax(&shared.diverged, 1u);
    else if (fabsf(q[cell] = moved) > __uint_as_float(shared.largest_bits)) atomicMax(&shared.largest_bits, __float_as_uint(fabsf(moved)));
  }
};
