// A Q-network with one hidden ReLU layer, trained by Adam on half the squared TD error. One warp trains each agent.
// Thread t owns hidden units t, t + 32, ... and every weight that touches them, so those need no barriers.
#pragma once
#include "replay.cuh"

constexpr u32 UNITS = (HIDDEN + 31) / 32 + (HIDDEN == 0);
constexpr u32 HIDDEN_BIASES = INPUTS * HIDDEN, OUTPUTS = HIDDEN_BIASES + HIDDEN, OUTPUT_BIASES = OUTPUTS + ACTIONS * HIDDEN;

#define EACH_UNIT \
  _Pragma("unroll") for (u32 own = 0, unit = threadIdx.x; own < UNITS; own++, unit += 32) if (HIDDEN % 32 == 0 || unit < HIDDEN)

template <class Number>
__device__ Number warp_sum(Number value) {
#pragma unroll
  for (u32 distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

struct Network {
  float* weights;  // then, WEIGHTS apart, their gradients and Adam's two moments
  const float* features;

  __device__ void activate(u32 row, float (&active)[UNITS]) const {
    EACH_UNIT {
      float sum = weights[HIDDEN_BIASES + unit];
      if (!HAS_FEATURES) sum += weights[row * HIDDEN + unit];
      for (u32 input = 0; HAS_FEATURES && input < INPUTS; input++)
        sum = __fmaf_rn(features[(u64)row * INPUTS + input], weights[input * HIDDEN + unit], sum);
      active[own] = fmaxf(sum, 0.f);
    }
  }

  __device__ float value(const float (&active)[UNITS], u32 action) const {
    float sum = 0;
    EACH_UNIT sum = __fmaf_rn(active[own], weights[OUTPUTS + action * HIDDEN + unit], sum);
    return warp_sum(sum) + weights[OUTPUT_BIASES + action];
  }

  // Write a row of the Q-table from the network, and return its best value.
  __device__ float read_off(const Job& job, BatchState& shared, float* q, u32 row) const {
    float active[UNITS], best = LOWEST;
    activate(row, active);
#pragma unroll UNROLL
    for (u32 action = 0; action < ACTIONS; action++) {
      float found = value(active, action);
      if (!(fabsf(found) <= LARGEST_Q)) shared.diverged = 1, found = 0;
      found += job.blank[row * WIDTH + action];
      if (threadIdx.x == 0) q[row * WIDTH + action] = found;
      best = fmaxf(best, found);
    }
    return best;
  }

  // Add one sample to the gradients, and return its error.
  __device__ float backward(u32 cell, float target, float weight) const {
    const u32 row = cell / WIDTH, action = cell % WIDTH;
    float active[UNITS], *gradients = weights + WEIGHTS;
    activate(row, active);
    const float error = target - value(active, action), slope = -error * weight;
    EACH_UNIT {
      const u32 output = OUTPUTS + action * HIDDEN + unit;
      const float back = active[own] > 0 ? slope * weights[output] : 0.f;
      gradients[output] = __fmaf_rn(slope, active[own], gradients[output]);
      gradients[HIDDEN_BIASES + unit] += back;
      if (!HAS_FEATURES) gradients[row * HIDDEN + unit] += back;
      for (u32 input = 0; HAS_FEATURES && input < INPUTS; input++)
        gradients[input * HIDDEN + unit] += back * features[(u64)row * INPUTS + input];
    }
    if (threadIdx.x == 0) gradients[OUTPUT_BIASES + action] += slope;
    return error;
  }

  // `targets` holds the target network's value of every row.
  __device__ void gather_gradients(const Job& job, BatchState& shared, Sample* batch, const float* targets, float gamma) const {
    for (u32 first = 0; first < BATCH_SIZE; first += 32) {
      // Each thread fetches one sample, and then the warp goes through them together.
      Sample& sample = batch[min(first + threadIdx.x, BATCH_SIZE - 1u)];
      const Outcome outcome = job.outcomes[sample.outcome];
      const float target = outcome.reward + gamma * targets[row_of(job, outcome.next_state)];
      const float weight = sample.weight / (float)BATCH_SIZE;
      const u32 cell = sample.cell;
      for (u32 lane = 0; lane < min(32u, BATCH_SIZE - first); lane++) {
        constexpr u32 ALL = 0xffffffff;
        float error = backward(__shfl_sync(ALL, cell, lane), __shfl_sync(ALL, target, lane), __shfl_sync(ALL, weight, lane));
        if (!(fabsf(error) <= LARGEST_ERROR)) shared.diverged = 1;
        if (LEAVES && threadIdx.x == lane) sample.error = error;
      }
    }
  }

  // `faded` are the two decay rates to the power of the steps taken, this one included.
  __device__ void adam(float rate, double first_faded, double second_faded) const {
    const float step = rate / (float)(1 - first_faded), unbias = 1.f / (float)(1 - second_faded);
#pragma unroll 4
    for (u32 index = threadIdx.x; index < WEIGHTS; index += 32) {
      float *weight = weights + index, gradient = weight[WEIGHTS];
      float mean = __fmaf_rn((float)(1 - FIRST_DECAY), gradient, (float)FIRST_DECAY * weight[2ull * WEIGHTS]);
      float square = __fmaf_rn((float)(1 - SECOND_DECAY) * gradient, gradient, (float)SECOND_DECAY * weight[3ull * WEIGHTS]);
      float unbiased = __fmaf_rn(square, unbias, 1e-30f);  // so that its root is finite to take as x × x^-1/2
      *weight -= __fdividef(step * mean, __fmaf_rn(unbiased, rsqrtf(unbiased), ADAM_EPSILON));
      weight[WEIGHTS] = 0;
      weight[2ull * WEIGHTS] = mean;
      weight[3ull * WEIGHTS] = square;
    }
  }

  // Uniform within 1 / sqrt(fan-in), as PyTorch starts a linear layer. The action biases start at q_init.
  __device__ void start(u64 stream, float q_init) const {
    for (u32 index = threadIdx.x; index < WEIGHTS; index += 32) {
      float uniform = (float)(mix(~stream + index) >> 40) * 0x1p-23f - 1;
      weights[index] = index >= OUTPUT_BIASES ? q_init : uniform / sqrtf(index < OUTPUTS ? INPUTS : HIDDEN);
    }
  }
};
