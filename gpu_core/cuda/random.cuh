// MWC64X, a multiply-with-carry generator: one wide multiply-add and one xor a draw.
#pragma once

struct Random {
  u64 state;

  __device__ u32 draw() {
    u32 value = (u32)state, carry = (u32)(state >> 32);
    state = (u64)value * MULTIPLIER + carry;
    return value ^ carry;
  }
};

// Uniform on 0 .. count - 1.
__device__ inline u32 below(u32 draw, u32 count) { return __umulhi(draw, count); }
