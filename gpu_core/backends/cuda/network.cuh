// A Q-network of ReLU layers, trained by Adam. One block has each agent. agents/values/network/layout.py says where things lie.
#pragma once
#include "adam.cuh"

__device__ constexpr bool is_shared(int region) { return region < NETWORK_AT + SHARED_WORDS; }

typedef Tile<LAYER_INPUTS[1], LAYER_OUTPUTS[1], SAMPLES> SecondLayer;
constexpr bool HOLDS = HOLDS_MOMENTS && SecondLayer::ROUNDS == 1;

// An agent's memory, with SHARED_WORDS of it, from NETWORK_AT on, in shared memory.
struct Network : Memory<1> {
  float* near;
  mutable HeldMoments<SecondLayer, LAYER_WEIGHTS[1], LAYER_STRIDE[1]> held;

  __device__ static int member() { return fresh_member(); }
  __device__ static int members() { return THREADS; }
  __device__ static void sync() { __syncthreads(); }

  // `first` is a constant, so the compiler knows which kind of memory this is.
  __device__ float* region(int first) const {
    return is_shared(first) ? near + (first - NETWORK_AT) : (float*)base + first;
  }

  __device__ float& word(int first, int row, int width, int column) const { return region(first)[row * width + column]; }

  __device__ static Network load(const Job& job, u32 agent, float4* near) {
    const Network network{stored_memory(job, agent), (float*)near};
    for (int at = member(); at < SHARED_WORDS / 4; at += THREADS) near[at] = network.base[NETWORK_AT / 4 + at];
    if (HOLDS) network.held.load(network.region(MEANS_AT), network.region(SQUARES_AT));
    __syncthreads();
    return network;
  }

  __device__ void store() const {
    if (HOLDS) held.store(region(MEANS_AT), region(SQUARES_AT));
    __syncthreads();
    for (int at = member(); at < SHARED_WORDS / 4; at += THREADS) base[NETWORK_AT / 4 + at] = ((float4*)near)[at];
  }
};

// What a block's threads share, for a compiled step. Use it after a barrier.
__device__ inline Shared share(const Job& job) {
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  return {picks};
}

// A NaN goes on, to be noticed.
__device__ inline float rectified(float value) {
#if HAS_TF32
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(value));
#else
  value = value < 0 ? 0 : value;
#endif
  return value;
}

// Layer L, in a pass of COUNT samples. In its products the units are rows, so each weight is read as seldom as can be.
template <int L, int COUNT>
struct Layer {
  static constexpr bool IS_LAST = L == LAYERS - 1, LOOKS_UP = L == 0 && IS_ONE_HOT;
  static constexpr int IN = LAYER_INPUTS[L], OUT = LAYER_OUTPUTS[L], WEIGHTS = LAYER_WEIGHTS[L], STRIDE = LAYER_STRIDE[L];
  static constexpr int BIASES = LAYER_BIASES[L], OUTPUT_STRIDE = LAYER_OUTPUT_STRIDE[L], BEFORE = LAYER_BEFORE[L];
  static constexpr int IN_STEP = IS_LAST ? 1 : STRIDE, OUT_STEP = IS_LAST ? STRIDE : 1;  // between weights
  static constexpr int GIVEN_STRIDE = L == 0 ? INPUT_STRIDE : LAYER_OUTPUT_STRIDE[L - (L > 0)];
  static constexpr int HIDDEN_AT = COUNT == 1 ? ONE_ACTIVATIONS_AT : ACTIVATIONS_AT;
  const Network& memory;

  // [sample, unit]. The way back overwrites a hidden layer's with the loss's slopes in them, before their ReLU.
  __device__ float* outputs() const {
    return IS_LAST ? memory.region(OUTPUTS_AT) : memory.region(HIDDEN_AT) + COUNT * BEFORE;
  }

  __device__ float* inputs() const {
    if constexpr (L == 0) return memory.region(INPUTS_AT);
    else return Layer<L - 1, COUNT>{memory}.outputs();
  }

  __device__ static float activated(float sum) { return IS_LAST ? sum : rectified(sum); }

  __device__ __forceinline__ void forward(const float* network) const {
    const float* biases = network + BIASES;
    const Lines<OUT_STEP, IN_STEP> weights{network + WEIGHTS};
    const Lines<GIVEN_STRIDE, 1, is_shared(L == 0 ? INPUTS_AT : HIDDEN_AT)> given{inputs()};
    if constexpr (LOOKS_UP) {
      look_up(network);
    } else if constexpr (COUNT == 1) {
      vector_product<OUT, IN>(given, weights, [&](int unit, float sum) { outputs()[unit] = activated(sum + biases[unit]); });
    } else {
      Tile<OUT, COUNT, IN> tile;
#pragma unroll 1
      for (int round = 0; round < tile.ROUNDS && tile.take(round); round++) {
        tile.start_rows(biases);
        tile.add_product(weights, given);
        tile.template each<1, OUTPUT_STRIDE>(outputs(), [](float& output, float sum) { output = activated(sum); });
      }
    }
    __syncthreads();
    if constexpr (!IS_LAST) {
      const Layer<L + 1, COUNT> above{memory};
      above.forward(network);
    }
  }

  // A one-hot input picks a row of weights.
  __device__ __forceinline__ void look_up(const float* network) const {
    constexpr u32 FOURS = parts(OUT, 4);
    const u32 thread = fresh_member();
#pragma unroll 4
    for (u32 round = 0; round < parts(COUNT * FOURS, THREADS); round++) {
      const u32 at = round * THREADS + thread, sample = at / FOURS, four = at % FOURS;
      if (sample >= COUNT) break;
      const float4 row = ((const float4*)(network + WEIGHTS + (int)inputs()[sample] * STRIDE))[four];
      const float4 bias = ((const float4*)(network + BIASES))[four];
      ((float4*)(outputs() + sample * OUTPUT_STRIDE))[four] =
          float4{rectified(row.x + bias.x), rectified(row.y + bias.y), rectified(row.z + bias.z), rectified(row.w + bias.w)};
    }
  }

  // The loss's slopes in the outputs, with a line for each sample or for each unit.
  template <bool BY_SAMPLE>
  __device__ auto slopes() const {
    if constexpr (IS_LAST) return OneHot<BY_SAMPLE, int, true>{(const int*)memory.region(ACTIONS_AT), memory.region(SLOPES_AT), 0};
    else return Lines<BY_SAMPLE ? OUTPUT_STRIDE : 1, BY_SAMPLE ? 1 : OUTPUT_STRIDE, is_shared(HIDDEN_AT)>{outputs()};
  }

  __device__ auto inputs_by_unit() const {
    if constexpr (LOOKS_UP) return OneHot<false, float, false>{inputs(), inputs(), 0};
    else return Lines<1, GIVEN_STRIDE>{inputs()};
  }

  // Gives `use` the gradient of every weight and bias.
  template <class Use>
  __device__ __forceinline__ void gradients(const Use& use) const {
    Tile<IS_LAST ? OUT : IN, IS_LAST ? IN : OUT, COUNT> tile;
#pragma unroll 1
    for (int round = 0; round < tile.ROUNDS && tile.take(round); round++) {
      if constexpr (IS_LAST) tile.template add_product<true>(slopes<false>(), inputs_by_unit());
      else tile.template add_product<true>(inputs_by_unit(), slopes<false>());
      if constexpr (HOLDS && L == 1) memory.held.descend(use, tile);
      else use.template tile<STRIDE>(tile, WEIGHTS);
    }
    vector_product<OUT, COUNT, true>(Ones{}, slopes<false>(), [&](int unit, float sum) { use.one(BIASES + unit, sum); });
  }

  // The slopes in the layer below need the weights as they were, and the gradients need the inputs that those slopes
  // replace. So they wait in registers.
  template <class Use>
  __device__ __forceinline__ void backward(const Use& use) const {
    if constexpr (L == 0) {
      gradients(use);
    } else {
      constexpr int ROUNDS = Tile<IN, COUNT, OUT>::ROUNDS;
      Tile<IN, COUNT, OUT> passed[ROUNDS];
      bool has_tile[ROUNDS];
#pragma unroll
      for (int round = 0; round < ROUNDS; round++)
        if ((has_tile[round] = passed[round].take(round)))
          passed[round].add_product(Lines<IN_STEP, OUT_STEP>{memory.region(WEIGHTS_AT) + WEIGHTS}, slopes<true>());
      __syncthreads();
      gradients(use);
      __syncthreads();
#pragma unroll
      for (int round = 0; round < ROUNDS; round++)
        if (has_tile[round]) passed[round].template each<1, GIVEN_STRIDE>(inputs(), [](float& input, float sum) { input = input > 0 ? sum : 0; });
      __syncthreads();
      const Layer<L - 1, COUNT> below{memory};
      below.backward(use);
    }
  }
};

// The two functions that compiled code calls: see agents/values/network/network.py.
__device__ __forceinline__ void forward(const Job&, const Shared&, const Network& memory, Registers&, Chunk&, int weights_at, int count) {
  if (count == 1) Layer<0, 1>{memory}.forward(memory.region(weights_at));
  else Layer<0, SAMPLES>{memory}.forward(memory.region(weights_at));
}

__device__ __forceinline__ void backward(const Job&, const Shared&, const Network& memory, Registers&, Chunk&, int pass, float rate, float first_weight, float second_weight, float max_norm) {
  const Layer<LAYERS - 1, SAMPLES> last{memory};
  const Adam adam{memory.region(WEIGHTS_AT), memory.region(MEANS_AT), memory.region(SQUARES_AT),
                  rate * Adam::reciprocal(first_weight), Adam::reciprocal(second_weight)};
  if constexpr (PASSES == 1 && !CLIPS_GRADIENTS) {
    last.backward(adam);  // and so no gradient is ever stored
  } else {
    const GradientSum sum{memory.region(GRADIENTS_AT), PASSES == 1 || pass == 0};
    last.backward(sum);
    __syncthreads();
    if (pass + 1 < PASSES) return;
    const float scale = CLIPS_GRADIENTS && max_norm > 0 ? fminf(max_norm / (sum.norm() + LEAST_NORM), 1) : 1;
    adam.all(sum.gradients, scale);
  }
  __syncthreads();
}
