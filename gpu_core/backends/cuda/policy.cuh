// Choosing an action from a row of values.
#pragma once
#include "memory.cuh"
#include "random.cuh"

constexpr float LOWEST = -3.4028234664e38f;  // every legal action's value is at least this

template <class Row>
__device__ float best_value(const Row& row) {
  float best = row[0];
#pragma unroll UNROLL
  for (u32 action = 1; action < ACTIONS; action++) best = fmaxf(best, row[action]);
  return best;
}

template <class Memory>
struct SumOfRows {
  Memory memory;
  u32 row;
  __device__ float operator[](u32 action) const {
    float sum = memory.row(row)[action];
#pragma unroll
    for (u32 table = 1; table < SCORED_TABLES; table++) sum += memory.row(table * ROWS + row)[action];
    return sum;
  }
};

// The values in which the scored policy is greedy.
template <class Memory>
__device__ auto acting_row(const Memory& memory, u32 row) {
  if constexpr (SCORED_TABLES > 1) return SumOfRows<Memory>{memory, row};
  else return memory.row(row);
}

// What a block's threads share, for a compiled step.
struct Shared {
  const u32* picks;
};

// With up to four actions, which twelfth a draw falls in settles the pick among 1, 2, 3 or 4 candidates.
// Word i holds, two bits each, the action that twelfth i picks from each of the 16 sets of candidates.
__device__ inline u32 picks_of_twelfth(u32 twelfth) {
  u32 word = 0;
  for (u32 set = 1; set < 16; set++) {
    u32 rest = set;
    for (u32 skip = twelfth * __popc(set) / 12; skip > 0; skip--) rest &= rest - 1;
    word |= (u32)(__ffs(rest) - 1) << (2 * set);
  }
  return word;
}

// Uniform among up to four values that are at least `floor`. A draw of 0 gives the first.
template <class... Values>
__device__ u32 pick_of_few(const u32* picks, float floor, u32 draw, Values... values) {
  // Twice the set, summed in the low bits of 2^23: the float pipe has room and the integer pipe has none.
  float shift = 8388608.f, bit = 1.f;
  ((shift = __fmaf_rn(values >= floor ? 1.f : 0.f, bit *= 2, shift)), ...);
  return __funnelshift_r(picks[below(draw, 12)], 0, __float_as_uint(shift)) & 3;
}

// The same for a whole row, for train_batched.cuh. Padding is -infinity, and so never picked.
template <class Row>
__device__ u32 pick_action(const Row& row, float floor, u32 draw, const u32* picks) {
  if (ACTIONS <= 4) return pick_of_few(picks, floor, draw, row[0], row[1], row[2], row[3]);
  u32 count = 0;
#pragma unroll UNROLL
  for (u32 action = 0; action < ACTIONS; action++) count += row[action] >= floor;
  u32 pick = below(draw, count), seen = 0, chosen = 0;
#pragma unroll UNROLL
  for (u32 action = 0; action + 1 < ACTIONS; action++) {
    seen += row[action] >= floor;
    chosen += seen <= pick;
  }
  return chosen;
}
