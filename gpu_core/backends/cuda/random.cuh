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

// SplitMix64's output function, as in streams.py.
__device__ inline u64 mix(u64 word) {
  word += 0x9E3779B97F4A7C15;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
  word = (word ^ word >> 27) * 0x94D049BB133111EB;
  return word ^ word >> 31;
}
