// The parts of a hidden layer that are no plain product: the activation, LayerNorm, and a convolution's windows.
#pragma once
#include "adam.cuh"

// A NaN goes on, to be noticed.
__device__ inline float activated(float sum) {
  if (IS_TANH) {
#ifdef __CUDA_ARCH__
    return 1 - 2 * Adam::reciprocal(__expf(2 * sum) + 1);
#else
    return tanhf(sum);
#endif
  }
#if HAS_TF32
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(sum));
#else
  sum = sum < 0 ? 0 : sum;
#endif
  return sum;
}

// The slope in what the activation was given, from what it gave and the slope in that.
__device__ inline float before_activation(float output, float slope) {
  if (IS_TANH) return slope - slope * output * output;
  return output > 0 ? slope : 0;
}

// An operand of a product: the 3 × 3 windows of every sample's image. The windows are the lines, or the terms.
template <bool WINDOWS_ARE_LINES, int POSITIONS>
struct Windows {
  static constexpr bool SIDE_BY_SIDE = false, LOADS_PIECES = false;
  static constexpr int KERNEL = 3;
  const float* inputs;
  int first_line, first_term;

  __device__ Windows from(int line, int term) const { return {inputs, first_line + line, first_term + term}; }

  __device__ float at(int line, int term) const {
    // Where there is no convolution these are never used, and only must not be 0.
    constexpr u32 ACROSS = IMAGE_CHANNELS ? IMAGE_WIDTH - KERNEL + 1 : 1, WINDOW_ROW = IMAGE_CHANNELS ? KERNEL * IMAGE_CHANNELS : 1;
    const u32 window = WINDOWS_ARE_LINES ? first_line + line : first_term + term;
    const u32 within = WINDOWS_ARE_LINES ? first_term + term : first_line + line;
    const u32 position = window % POSITIONS, row = position / ACROSS + within / WINDOW_ROW;
    return inputs[window / POSITIONS * INPUT_STRIDE + (row * IMAGE_WIDTH + position % ACROSS) * IMAGE_CHANNELS + within % WINDOW_ROW];
  }
};

// LayerNorm over each of COUNT rows of UNITS. Several threads share each row. Both ways end with a barrier.
template <int COUNT, int UNITS, int STRIDE>
struct LayerNorm {
  static constexpr int SHARING = COUNT * 32 <= THREADS && UNITS > 32 ? 32 : 4, AT_ONCE = THREADS / SHARING;
  static constexpr int OFFSETS = parts(UNITS, 16) * 16;  // how far they lie after the gains
  float *sums, *normed, *inverse_deviations;

  __device__ static float mean_over_row(float own) {
#pragma unroll
    for (int distance = 1; distance < SHARING; distance *= 2) own += __shfl_xor_sync(0xffffffff, own, distance);
    return own / UNITS;
  }

  // use(the thread's row, its first unit). A thread past the last row has no units, and still takes part in the sums.
  template <class Use>
  __device__ __forceinline__ static void each_row(Use use) {
    const u32 thread = fresh_member();
#pragma unroll 1
    for (int first = 0; first < COUNT; first += AT_ONCE) {
      const int row = first + thread / SHARING;
      use(row, row < COUNT ? (int)(thread % SHARING) : UNITS);
    }
    __syncthreads();
  }

  // Replaces the sums by the layer's activations.
  template <bool KEEPS_NORMED>
  __device__ __forceinline__ void forward(const float* gains) const {
    each_row([&](int row, int first) {
      float* own = sums + row * STRIDE;
      float total = 0, squares = 0;
      for (int unit = first; unit < UNITS; unit += SHARING) total += own[unit];
      const float mean = mean_over_row(total);
      for (int unit = first; unit < UNITS; unit += SHARING) squares = __fmaf_rn(own[unit] - mean, own[unit] - mean, squares);
      const float inverse = Adam::inverse_root(mean_over_row(squares) + LAYER_NORM_EPSILON);
      if (KEEPS_NORMED && first == 0) inverse_deviations[row] = inverse;
      for (int unit = first; unit < UNITS; unit += SHARING) {
        const float value = (own[unit] - mean) * inverse;
        if (KEEPS_NORMED) normed[row * STRIDE + unit] = value;
        own[unit] = activated(__fmaf_rn(value, gains[unit], gains[OFFSETS + unit]));
      }
    });
  }

  // `sums` holds the slopes in what it gave, and is left with those in what it was given.
  __device__ __forceinline__ void backward(const float* gains, const GradientSum& gradient, int gains_at) const {
    add_gradients(gradient, gains_at);
    each_row([&](int row, int first) {
      float* slopes = sums + row * STRIDE;
      const float* values = normed + row * STRIDE;
      float total = 0, along = 0;
      for (int unit = first; unit < UNITS; unit += SHARING) {
        const float slope = slopes[unit] * gains[unit];
        total += slope, along = __fmaf_rn(slope, values[unit], along);
      }
      const float mean = mean_over_row(total), mean_along = mean_over_row(along);
      for (int unit = first; unit < UNITS; unit += SHARING)
        slopes[unit] = (slopes[unit] * gains[unit] - mean - values[unit] * mean_along) * inverse_deviations[row];
    });
  }

  // Of the gains and the offsets. Several threads share each unit, where there are few units.
  __device__ __forceinline__ void add_gradients(const GradientSum& gradient, int gains_at) const {
    constexpr int PARTS = UNITS * 16 <= THREADS ? 16 : UNITS * 4 <= THREADS ? 4 : 2;
    const u32 thread = fresh_member();
#pragma unroll 1
    for (int first = 0; first < UNITS; first += THREADS / PARTS) {
      const int unit = first + thread / PARTS;
      float of_gain = 0, of_offset = 0;
#pragma unroll 4
      for (int row = unit < UNITS ? thread % PARTS : COUNT; row < COUNT; row += PARTS) {
        const float slope = sums[row * STRIDE + unit];
        of_gain = __fmaf_rn(slope, normed[row * STRIDE + unit], of_gain), of_offset += slope;
      }
#pragma unroll
      for (int distance = 1; distance < PARTS; distance *= 2) {
        of_gain += __shfl_xor_sync(0xffffffff, of_gain, distance);
        of_offset += __shfl_xor_sync(0xffffffff, of_offset, distance);
      }
      if (unit < UNITS && thread % PARTS == 0) gradient.one(gains_at + unit, of_gain), gradient.one(gains_at + OFFSETS + unit, of_offset);
    }
    __syncthreads();
  }
};
