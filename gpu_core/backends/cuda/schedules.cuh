// Epsilon and alpha over time. float64 keeps a schedule on its formula for billions of steps.
#pragma once

// `factor` is rate^time, kept up by `decayed`.
template <int KIND>
__device__ double scheduled(double start, double final, double rate, double time, double factor) {
  if (KIND == LINEAR) return fmax(final, __fma_rn(-rate, time, start));
  if (KIND == EXPONENTIAL) return __fma_rn(start - final, factor, final);
  if (KIND == MULTIPLICATIVE) return fmax(final, start * factor);
  if (KIND == CYCLIC) return __fma_rn(2 * (final - start), fabs(rate * time - rint(rate * time)), start);
  return start;
}

template <int KIND>
__device__ double decayed(double factor, double rate) {
  return KIND == EXPONENTIAL || KIND == MULTIPLICATIVE ? __fma_rn(factor, rate, TINY) : factor;
}

template <int TERMS>
__device__ float polynomial(const float (&coefficients)[TERMS], float x) {
  float sum = coefficients[0];
#pragma unroll
  for (int term = 1; term < TERMS; term++) sum = __fmaf_rn(sum, x, coefficients[term]);
  return sum;
}

// As exp2(exponent × log2(base)), for a base that is positive and normal.
__device__ inline float power(float base, float exponent) {
  constexpr float LOG2[] = {LOG2_OF_ONE_PLUS}, EXP2[] = {EXP2_NEAR_ZERO};
  constexpr float ROUNDER = 12582912.f;  // 1.5 × 2^23: adding it leaves the nearest integer in the low bits
  u32 bits = __float_as_uint(base);
  float whole = __uint_as_float(bits >> 23 | 0x4b000000) - 8388735.f;  // 2^23 + 127
  float mantissa = __uint_as_float((bits & 0x7fffff) | 0x3f800000);
  float log = fmaxf(exponent * (whole + polynomial(LOG2, mantissa - 1.f)), -120.f), rounded = log + ROUNDER;
  return __uint_as_float(__float_as_uint(polynomial(EXP2, log - (rounded - ROUNDER))) + (__float_as_uint(rounded) << 23));
}
