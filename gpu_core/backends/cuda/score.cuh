// The exact return of each agent's greedy policy, by backward induction.
// The policy is first folded into one reward for each state and one weight for each of its successors.
#pragma once
#include "environment.cuh"
#include "patience.cuh"
#include "policy.cuh"

#if SCORES_IN_DOUBLE
typedef double Real;
__device__ inline Real fused(Real left, Real right, Real addend) { return __fma_rn(left, right, addend); }
#else
typedef float Real;
__device__ inline Real fused(Real left, Real right, Real addend) { return __fmaf_rn(left, right, addend); }
#endif

// Calls add(slot, weight) for each outcome of each greedy action. Returns 1 / their count, and their mean reward.
template <class Add>
__device__ Real fold_policy(const Job& job, u32 agent, u32 state, Real& reward, Add add) {
  auto row = acting_row(stored_memory(job, agent), row_of(job, state));
  const float best = best_value(row);
  const bool first_only = job.settings[agent / job.seeds].first_of_ties;
  Real count = 0;
  reward = 0;
#pragma unroll UNROLL
  for (u32 action = 0; action < ACTIONS; action++) {
    if (row[action] != best || (first_only && count > 0)) continue;
    u32 cell = state * ACTIONS + action;
    count += 1;
    reward += (Real)job.expected_reward[cell];
    for (u32 at = job.offsets[cell]; at < job.offsets[cell + 1]; at++) add(job.slots[at], (Real)job.weights[at]);
  }
  Real share = 1 / count;
  reward *= share;
  return share;
}

__device__ inline void write_score(const Job& job, u32 agent, u32 point, const Real* values) {
  double sum = 0;
  for (u32 start = 0; start < STARTS; start++)
    sum += job.start_probability[start] * values[job.outcomes[job.first_start + start].next_state];
  job.curves[(u64)(2 * job.curve_points + point) * job.agent_count + agent] = (float)(sum * job.reward_scale);
  check_patience(job, agent, point);
}

#if SCORE_IN_REGISTERS

// One thread a state, its weights in registers, several agents a block.
extern "C" __global__ void __launch_bounds__(SCORE_BLOCK) score(Job job, u32 point, u32 first, u32 stop) {
  constexpr u32 AGENTS_PER_BLOCK = SCORE_BLOCK / STATES;
  __shared__ Real values[2][SCORE_BLOCK];
  const u32 in_block = threadIdx.x / STATES, state = threadIdx.x % STATES, agent = first + blockIdx.x * AGENTS_PER_BLOCK + in_block;
  const bool working = in_block < AGENTS_PER_BLOCK && agent < stop;
  Real reward = 0, weights[SUCCESSORS];
  u32 sources[SUCCESSORS];
#pragma unroll
  for (int slot = 0; slot < SUCCESSORS; slot++) {
    u32 at = job.successor_offsets[state] + slot;
    sources[slot] = working && at < job.successor_offsets[state + 1] ? in_block * STATES + job.successors[at] : threadIdx.x;
    weights[slot] = 0;
  }
  if (working) {
    Real share = fold_policy(job, agent, state, reward, [&](int target, Real weight) {
#pragma unroll
      for (int slot = 0; slot < SUCCESSORS; slot++) weights[slot] += slot == target ? weight : 0;
    });
#pragma unroll
    for (int slot = 0; slot < SUCCESSORS; slot++) weights[slot] *= share;
  }

  auto sweep = [&](int from) {
    Real value = reward;
#pragma unroll
    for (int slot = 0; slot < SUCCESSORS; slot++) value = fused(weights[slot], values[from][sources[slot]], value);
    return values[1 - from][threadIdx.x] = value;
  };
  // Sweeps go in pairs, so that the buffers' addresses are constants. One sweep from zero gives the reward.
  values[0][threadIdx.x] = job.horizon % 2 ? reward : 0;
  __syncthreads();
  for (u32 pair = 0; pair < job.horizon / 2; pair++) {
    Real before = sweep(0);
    __syncthreads();
    if (!__syncthreads_or(sweep(1) != before)) break;
  }
  if (working && state == 0) write_score(job, agent, point, values[0] + in_block * STATES);
}

#else

#if STATES < 65536
typedef unsigned short Source;
#else
typedef u32 Source;
#endif

// One agent's folded policy, in scratch. A state keeps only the successors that its greedy actions can reach.
struct Folded {
  Real rewards[STATES], values[2][STATES], weights[SCORE_ENTRIES];
  Source counts[STATES], sources[SCORE_ENTRIES];

  // Where the lists are padded to one length, a warp's threads read neighbouring entries.
  __device__ static u32 entry(const Job& job, u32 state, u32 slot) {
    return SCORE_PADS ? slot * STATES + state : job.successor_offsets[state] + slot;
  }

  __device__ void fold(const Job& job, u32 agent, u32 state) {
    const u32 first = job.successor_offsets[state], slots = job.successor_offsets[state + 1] - first;
    for (u32 slot = 0; slot < slots; slot++) weights[entry(job, state, slot)] = 0;
    const Real share = fold_policy(job, agent, state, rewards[state], [&](int slot, Real weight) {
      if (slot >= 0) weights[entry(job, state, slot)] += weight;
    });
    u32 count = 0;
    for (u32 slot = 0; slot < slots; slot++) {
      const Real weight = weights[entry(job, state, slot)] * share;
      if (weight == 0) continue;
      const u32 at = entry(job, state, count++);
      weights[at] = weight, sources[at] = job.successors[first + slot];
    }
    counts[state] = count, values[0][state] = 0;
  }
};
static_assert(sizeof(Folded) <= SCORE_BYTES, "as geometry.py counts it");

// One block an agent. A launch makes the sweeps `from` to `to`, and counts the agents that need more.
// One that has settled stays so. A block that sweeps in tiles needs a multiprocessor's cache, and so may have its registers.
extern "C" __global__ void __launch_bounds__(SCORE_BLOCK, TILE_SWEEPS > 1 ? 1 : 0)
score(Job job, u32 point, u32 first, u32 from, u32 to, Folded* scratch, u64* unsettled) {
  DYNAMIC_SHARED(float4, near);
  const u32 agent = first + blockIdx.x;
  Folded& folded = scratch[blockIdx.x];
  Real *values = SCORE_VALUES_IN_SHARED ? (Real*)near : folded.values[0], *next = values + STATES;
  for (u32 state = threadIdx.x; state < STATES; state += SCORE_BLOCK) {
    if (from == 0) folded.fold(job, agent, state);
    values[state] = folded.values[0][state];
  }

  // Where a thread has only one state, it holds that one's first SUCCESSORS entries in registers.
  Real weights[SUCCESSORS + 1];
  u32 sources[SUCCESSORS + 1];
#pragma unroll
  for (int slot = 0; slot < SUCCESSORS; slot++) {
    const bool is_listed = threadIdx.x < STATES && slot < folded.counts[threadIdx.x];
    weights[slot] = is_listed ? folded.weights[Folded::entry(job, threadIdx.x, slot)] : 0;
    sources[slot] = is_listed ? folded.sources[Folded::entry(job, threadIdx.x, slot)] : 0;
  }
  __syncthreads();

  // Returns whether the value differs from the one before.
  auto back_up = [&](u32 state, const Real* now, Real* later) {
    Real value = folded.rewards[state];
    const u32 count = folded.counts[state];
#pragma unroll
    for (int slot = 0; slot < SUCCESSORS; slot++) value = fused(weights[slot], now[sources[slot]], value);
    for (u32 slot = SUCCESSORS; slot < count; slot++) {
      const u32 at = Folded::entry(job, state, slot);
      value = fused(folded.weights[at], now[folded.sources[at]], value);
    }
    later[state] = value;
    return value != now[state];
  };

  // In the order that tiling.py explains.
  bool moving = true;
  for (u32 done = from; moving && done < to; done += TILE_SWEEPS) {
    const int sweeps = to - done < TILE_SWEEPS ? to - done : TILE_SWEEPS;
    bool changed = false;
    for (int tile = 0; tile < STATES + (sweeps - 1) * TILE_REACH; tile += TILE_WIDTH) {
      for (int sweep = 0; sweep < sweeps; sweep++) {
        const int left = tile - sweep * TILE_REACH;
        for (int state = left + (int)threadIdx.x; state < left + TILE_WIDTH && state < STATES; state += SCORE_BLOCK)
          if (state >= 0) changed |= back_up(state, sweep % 2 ? next : values, sweep % 2 ? values : next);
        if (TILE_SWEEPS > 1) __syncthreads();
      }
    }
    if (sweeps % 2) {
      Real* older = values;
      values = next;
      next = older;
    }
    moving = __syncthreads_or(changed);
  }
  for (u32 state = threadIdx.x; to < job.horizon && values != folded.values[0] && state < STATES; state += SCORE_BLOCK)
    folded.values[0][state] = values[state];
  if (threadIdx.x > 0) return;
  if (moving && to < job.horizon) atomicAdd(unsettled, 1ull);
  else write_score(job, agent, point, values);
}

#endif
