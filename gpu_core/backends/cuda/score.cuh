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

// score_geometry.py says which kernel suits which table. All give the same bits, since a weight of 0 changes nothing.
#if SCORE_PATCHES
#include "score_on_map.cuh"
#elif SCORE_SCRATCH_BYTES
#include "score_through_scratch.cuh"
#else
#include "score_in_registers.cuh"
#endif
