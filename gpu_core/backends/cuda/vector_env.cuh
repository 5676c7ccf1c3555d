// One step of many environments, for a learner that lives elsewhere. It mirrors cpu/vector_env.py.
#pragma once
#include "environment.cuh"

// An environment whose episode ended on the last step starts again on this one. `actions` is null for a reset.
extern "C" __global__ void step_environments(Job job, EnvState* env_states, const i64* seen_as, u32* refused, u32 count,
                                             const char* actions, u32 action_bytes, i64* observations, float* rewards,
                                             bool* terminated, bool* truncated) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  EnvState now = env_states[index];
  Random random{now.random};
  float reward = 0;
  bool ends = false, cut = false;
  u32 draw = random.draw(), at = job.first_start;
  if (!actions || now.cell) {
    at = search_outcome(job, at, at + STARTS - 1, draw);
    now.age = 0;
  } else {
    const i64 action = action_bytes == 4 ? ((const int*)actions)[index] : ((const i64*)actions)[index];
    const u32 cell = now.state * ACTIONS + (u32)action;
    if (action < 0 || action >= ACTIONS || job.offsets[cell] == job.offsets[cell + 1]) {
      *refused = index + 1;
      observations[index] = -1, rewards[index] = UNDEFINED, terminated[index] = truncated[index] = false;
      return;
    }
    at = search_outcome(job, job.offsets[cell], job.offsets[cell + 1] - 1, draw);
    reward = job.outcomes[at].reward;
    ends = job.outcomes[at].next_state == END;
    cut = ++now.age == job.time_limit && job.time_limit != NO_TIME_LIMIT;
  }
  env_states[index] = {random.state, 0, now.age, job.outcomes[at].next_state, ends || cut};
  observations[index] = seen_as[at], rewards[index] = reward, terminated[index] = ends, truncated[index] = cut;
}
