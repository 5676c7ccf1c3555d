// Sampling the table.
#pragma once
#include "random.cuh"

constexpr u32 END = STATES;

__device__ inline u32 row_of(const Job& job, u32 state) { return HAS_ROW_MAP ? job.row_of[state] : state; }

// The first outcome from `low` to `high` whose threshold the draw does not exceed.
__device__ inline u32 search_outcome(const Job& job, u32 low, u32 high, u32 draw) {
  while (low < high) {
    u32 middle = (low + high) / 2;
    if (draw > job.thresholds[middle]) low = middle + 1;
    else high = middle;
  }
  return low;
}

__device__ inline u32 sample_outcome(const Job& job, Random& random, u32 state, u32 action) {
  u32 cell = state * ACTIONS + action;
  if (EVEN_OUTCOMES == 1) return cell;
  if (EVEN_OUTCOMES > 1) return cell * EVEN_OUTCOMES + below(random.draw(), EVEN_OUTCOMES);
  return search_outcome(job, job.offsets[cell], job.offsets[cell + 1] - 1, random.draw());
}

__device__ inline u32 sample_start(const Job& job, Random& random) {
  if (STARTS == 1) return job.start_state;
  u32 first = job.first_start, draw = random.draw();
  u32 outcome = EVEN_STARTS ? first + below(draw, STARTS) : search_outcome(job, first, first + STARTS - 1, draw);
  return job.outcomes[outcome].next_state;
}
