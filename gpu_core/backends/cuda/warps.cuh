// Sums over a warp.
#pragma once

template <class Number>
__device__ Number warp_sum(Number value) {
#pragma unroll
  for (u32 distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}
