// Exact scores of any table: one block an agent, whose folded policy lies in global memory.
#pragma once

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
static_assert(sizeof(Folded) <= SCORE_SCRATCH_BYTES, "as score_geometry.py counts it");

// A state's reward and its first entries, in a thread's registers. A state past either end of the table has none.
struct Held {
  u32 state = END, count = 0, sources[SCORE_SLOTS] = {};
  Real reward = 0, weights[SCORE_SLOTS] = {};

  __device__ static Held of(const Job& job, const Folded& folded, u32 state) {
    Held held;
    if (state >= STATES) return held;
    held.state = state, held.count = folded.counts[state], held.reward = folded.rewards[state];
#pragma unroll
    for (u32 slot = 0; slot < SCORE_SLOTS; slot++) {
      if (slot >= held.count) continue;
      const u32 at = Folded::entry(job, state, slot);
      held.weights[slot] = folded.weights[at], held.sources[slot] = folded.sources[at];
    }
    return held;
  }

  // Where it `compares`, returns whether the value differs from the one before.
  __device__ bool back_up(const Job& job, const Folded& folded, const Real* now, Real* later, bool compares) const {
    if (state == END) return false;
    Real value = reward;
#pragma unroll
    for (u32 slot = 0; slot < SCORE_SLOTS; slot++) value = fused(weights[slot], now[sources[slot]], value);
    for (u32 slot = SCORE_SLOTS; SCORE_SLOTS < SCORE_SUCCESSORS && slot < count; slot++) {
      const u32 at = Folded::entry(job, state, slot);
      value = fused(folded.weights[at], now[folded.sources[at]], value);
    }
    later[state] = value;
    return compares && value != now[state];
  }
};

// A launch makes the sweeps `from` to `to`, and counts the agents that need more. One that has settled stays so.
// A block that sweeps in tiles needs all of a multiprocessor's registers.
extern "C" __global__ void __launch_bounds__(SCORE_BLOCK, SCORE_SWEEPS > 1 ? 1 : 0)
score(Job job, u32 point, u32 first, u32 from, u32 to, Folded* scratch, u64* unsettled) {
  DYNAMIC_SHARED(float4, near);
  const u32 agent = first + blockIdx.x;
  Folded& folded = scratch[blockIdx.x];
  Real *values = SCORE_SHARED_BYTES ? (Real*)near : folded.values[0], *next = values + STATES;
  for (u32 state = threadIdx.x; state < STATES; state += SCORE_BLOCK) {
    if (from == 0) folded.fold(job, agent, state);
    values[state] = folded.values[0][state];
  }
  const Held only = Held::of(job, folded, threadIdx.x);
  __syncthreads();

  // In the order that tiling.py explains. A tile has a state for each thread. As its sweeps lag further, the last
  // threads pass to the states that they had in the tile before, so each entry is fetched once for all the sweeps.
  bool moving = true;
  for (u32 done = from; moving && done < to; done += SCORE_SWEEPS) {
    const u32 sweeps = min(to - done, (u32)SCORE_SWEEPS);
    bool changed = false;
    Held earlier;
    for (u32 tile = 0; tile < STATES + (SCORE_SWEEPS - 1) * SCORE_REACH; tile += SCORE_BLOCK) {
      const Held held = STATES <= SCORE_BLOCK ? only : Held::of(job, folded, tile + threadIdx.x);
#pragma unroll
      for (u32 sweep = 0; sweep < SCORE_SWEEPS; sweep++) {
        if (sweep == sweeps) break;
        Real *now = sweep % 2 ? next : values, *later = sweep % 2 ? values : next;
        const bool is_last = sweep + 1 == sweeps;
        if (threadIdx.x + sweep * SCORE_REACH < SCORE_BLOCK) changed |= held.back_up(job, folded, now, later, is_last);
        else changed |= earlier.back_up(job, folded, now, later, is_last);
        if (SCORE_SWEEPS > 1) __syncthreads();
      }
      earlier = held;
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
