// A Q-network of ReLU layers, trained by Adam. One block has each agent. networks/layout.py says where things lie.
#pragma once
#include "warps.cuh"

__device__ inline int member() {
#ifdef __CUDA_ARCH__
  __builtin_assume(threadIdx.x < THREADS);
#endif
  return threadIdx.x;
}

#include "products.cuh"

// An agent's memory, with SHARED_WORDS of it, from NETWORK_AT on, in shared memory.
struct Network : Memory<1> {
  float* near;

  __device__ static int member() { return ::member(); }
  __device__ static int members() { return THREADS; }

  // `first` is a constant, so the compiler knows which kind of memory this is.
  __device__ float* region(int first) const {
    return first < NETWORK_AT + SHARED_WORDS ? near + (first - NETWORK_AT) : (float*)base + first;
  }

  __device__ float& word(int first, int row, int width, int column) const { return region(first)[row * width + column]; }

  __device__ static Network load(const Job& job, u32 agent, float4* near) {
    const Network network{stored_memory(job, agent), (float*)near};
    for (int at = member(); at < SHARED_WORDS / 4; at += THREADS) near[at] = network.base[NETWORK_AT / 4 + at];
    __syncthreads();
    return network;
  }

  __device__ void store() const {
    __syncthreads();
    for (int at = member(); at < SHARED_WORDS / 4; at += THREADS) base[NETWORK_AT / 4 + at] = ((float4*)near)[at];
  }
};

// What a block's threads share, for a compiled step. Use it after a barrier.
__device__ inline Shared share(const Job& job) {
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  return {picks, (const u64*)job.outcomes};
}

// Layer L, in a pass of COUNT samples.
template <int L, int COUNT>
struct Layer {
  static constexpr bool IS_LAST = L == LAYERS - 1, LOOKS_UP = L == 0 && IS_ONE_HOT;
  static constexpr int IN = LAYER_INPUTS[L], OUT = LAYER_OUTPUTS[L], WEIGHTS = LAYER_WEIGHTS[L], STRIDE = LAYER_STRIDE[L];
  static constexpr int BIASES = LAYER_BIASES[L], OUTPUT_STRIDE = LAYER_OUTPUT_STRIDE[L], BEFORE = LAYER_BEFORE[L];
  const Network& memory;

  // The way back overwrites a hidden layer's outputs with the loss's slopes in them.
  __device__ float& output(int sample, int unit) const {
    if (IS_LAST) return memory.word(OUTPUTS_AT, sample, OUTPUT_STRIDE, unit);
    return memory.word(COUNT == 1 ? ONE_ACTIVATIONS_AT : ACTIVATIONS_AT, sample, OUTPUT_STRIDE, COUNT * BEFORE + unit);
  }

  __device__ float input(int sample, int at) const {
    if constexpr (L > 0) return Layer<L - 1, COUNT>{memory}.output(sample, at);
    else if (IS_ONE_HOT) return memory.region(INPUTS_AT)[sample] == (float)at ? 1.f : 0.f;
    else return memory.word(INPUTS_AT, sample, INPUT_STRIDE, at);
  }

  __device__ static int place(int in, int out) { return WEIGHTS + (IS_LAST ? out * STRIDE + in : in * STRIDE + out); }

  __device__ __forceinline__ void forward(const float* weights) const {
    auto weight = [&](int in, int out) { return weights[place(in, out)]; };
    auto finish = [&](int sample, int unit, float sum) {
      sum += weights[BIASES + unit];
      output(sample, unit) = !IS_LAST && sum < 0 ? 0.f : sum;  // a NaN goes on, to be noticed
    };
    if constexpr (LOOKS_UP) {
#pragma unroll 4
      for (int at = member(); at < COUNT * OUT; at += THREADS)
        finish(at / OUT, at % OUT, weight((int)memory.region(INPUTS_AT)[at / OUT], at % OUT));
    } else if constexpr (COUNT == 1) {
      vector_product<OUT, IN>([&](int at) { return input(0, at); }, weight, [&](int unit, float sum) { finish(0, unit, sum); });
    } else {
      matrix_product<COUNT, OUT, IN>([&](int sample, int at) { return input(sample, at); }, weight,
                                     [&](const Tile<COUNT, OUT, IN>& tile) { tile.each(finish); });
    }
    __syncthreads();
    if constexpr (!IS_LAST) {
      const Layer<L + 1, COUNT> above{memory};
      above.forward(weights);
    }
  }

  // Of the loss, in an output before its ReLU.
  __device__ float slope(int sample, int unit) const {
    if (!IS_LAST) return output(sample, unit);
    const float given = memory.region(SLOPES_AT)[sample];
    return (int)__float_as_uint(memory.region(ACTIONS_AT)[sample]) == unit ? given : 0.f;
  }

  // Gives `use` the gradient of every weight and bias.
  template <class Use>
  __device__ __forceinline__ void gradients(const Use& use) const {
    if constexpr (IS_LAST) {
      matrix_product<OUT, IN, COUNT, true>([&](int out, int sample) { return slope(sample, out); }, [&](int sample, int in) { return input(sample, in); },
                                           [&](const Tile<OUT, IN, COUNT>& tile) { use.tile(tile, WEIGHTS, STRIDE); });
    } else {
      matrix_product<IN, OUT, COUNT, true>([&](int in, int sample) { return input(sample, in); }, [&](int sample, int out) { return slope(sample, out); },
                                           [&](const Tile<IN, OUT, COUNT>& tile) { use.tile(tile, WEIGHTS, STRIDE); });
    }
    vector_product<OUT, COUNT>([](int) { return 1.f; }, [&](int sample, int out) { return slope(sample, out); },
                               [&](int out, float sum) { use.one(BIASES + out, sum); });
  }

  // The slopes in the layer below need the weights as they were, and its gradients need the inputs that they replace.
  // So they wait in registers.
  template <class Use>
  __device__ __forceinline__ void backward(const Use& use) const {
    if constexpr (L == 0) {
      gradients(use);
    } else {
      typedef Tile<COUNT, IN, OUT> Slopes;
      const Layer<L - 1, COUNT> below{memory};
      const float* weights = memory.region(WEIGHTS_AT);
      Slopes slopes[Slopes::ROUNDS];
#pragma unroll
      for (int round = 0; round < Slopes::ROUNDS; round++)
        if (slopes[round].take(round))
          slopes[round].multiply([&](int sample, int out) { return slope(sample, out); }, [&](int out, int in) { return weights[place(in, out)]; });
      __syncthreads();
      gradients(use);
      __syncthreads();
#pragma unroll
      for (int round = 0; round < Slopes::ROUNDS; round++)
        if (slopes[round].take(round))
          slopes[round].each([&](int sample, int unit, float sum) { below.output(sample, unit) = below.output(sample, unit) > 0 ? sum : 0.f; });
      __syncthreads();
      below.backward(use);
    }
  }
};

struct Adam {
  float *weights, *means, *squares;
  float rate, unbias;

  __device__ void move(float& weight, float& mean, float& square, float gradient) const {
    mean = __fmaf_rn((float)(1 - FIRST_DECAY), gradient, (float)FIRST_DECAY * mean);
    square = fminf(__fmaf_rn((float)(1 - SECOND_DECAY) * gradient, gradient, (float)SECOND_DECAY * square), LARGEST_SQUARE);
    const float unbiased = __fmaf_rn(square, unbias, 1e-30f);  // so that its root is finite to take as x × x^-1/2
    weight = __fmaf_rn(-rate * mean, reciprocal(__fmaf_rn(unbiased, inverse_root(unbiased), ADAM_EPSILON)), weight);
  }

  __device__ void one(int at, float gradient) const {
    float weight = weights[at], mean = means[at], square = squares[at];
    move(weight, mean, square, gradient);
    weights[at] = weight, means[at] = mean, squares[at] = square;
  }

  __device__ void pair(int at, float2 gradient) const {
    float2 weight = *(float2*)(weights + at), mean = *(float2*)(means + at), square = *(float2*)(squares + at);
    move(weight.x, mean.x, square.x, gradient.x), move(weight.y, mean.y, square.y, gradient.y);
    *(float2*)(weights + at) = weight, *(float2*)(means + at) = mean, *(float2*)(squares + at) = square;
  }

  template <class Gradients>
  __device__ void tile(const Gradients& gradients, int first, int stride) const {
    gradients.each_pair([&](int row, int column, float2 gradient) { pair(first + row * stride + column, gradient); });
  }

  // One instruction each, for numbers that are not subnormal.
#ifdef __CUDA_ARCH__
  __device__ static float reciprocal(float x) { asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
  __device__ static float inverse_root(float x) { asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
#else
  static float reciprocal(float x) { return 1 / x; }
  static float inverse_root(float x) { return 1 / sqrtf(x); }
#endif
};

// Keeps the gradient, where Adam must wait for more passes or for its norm.
struct GradientSum {
  float* gradients;
  bool is_first;

  __device__ void one(int at, float gradient) const { gradients[at] = is_first ? gradient : gradients[at] + gradient; }

  template <class Gradients>
  __device__ void tile(const Gradients& part, int first, int stride) const {
    part.each([&](int row, int column, float gradient) { one(first + row * stride + column, gradient); });
  }

  __device__ float norm() const {
    __shared__ float of_warps[WARPS];
    float sum = 0, total = 0;
#pragma unroll 4
    for (int at = member(); at < NETWORK_WORDS; at += THREADS) sum = __fmaf_rn(gradients[at], gradients[at], sum);
    of_warps[member() / 32] = warp_sum(sum);
    __syncthreads();
    for (int warp = 0; warp < WARPS; warp++) total += of_warps[warp];
    return sqrtf(total);
  }
};

// The two functions that compiled code calls: see networks/network.py.
__device__ __forceinline__ void forward(const Job&, const Shared&, const Network& memory, Registers&, Chunk&, int weights_at, int count) {
  if (count == 1) Layer<0, 1>{memory}.forward(memory.region(weights_at));
  else Layer<0, SAMPLES>{memory}.forward(memory.region(weights_at));
}

__device__ __forceinline__ void backward(const Job&, const Shared&, const Network& memory, Registers&, Chunk&, int pass, float rate, float unbias, float max_norm) {
  const Layer<LAYERS - 1, SAMPLES> last{memory};
  const Adam adam{memory.region(WEIGHTS_AT), memory.region(MEANS_AT), memory.region(SQUARES_AT), rate, unbias};
  if (PASSES == 1 && !CLIPS_GRADIENTS) {
    last.backward(adam);  // and so no gradient is ever stored
  } else {
    const GradientSum sum{memory.region(GRADIENTS_AT), pass == 0};
    last.backward(sum);
    __syncthreads();
    if (pass + 1 < PASSES) return;
    const float scale = CLIPS_GRADIENTS && max_norm > 0 ? fminf(max_norm / (sum.norm() + LEAST_NORM), 1) : 1;
#pragma unroll 4
    for (int at = 2 * member(); at < NETWORK_WORDS; at += 2 * THREADS) {
      const float2 gradient = *(float2*)(sum.gradients + at);
      adam.pair(at, float2{gradient.x * scale, gradient.y * scale});
    }
  }
  __syncthreads();
}
