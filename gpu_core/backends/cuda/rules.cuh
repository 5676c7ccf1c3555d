// The learning rules: how each learns from one transition. Section numbers are Sutton and Barto's (2018).
#pragma once
#include "learner.cuh"

// 6.5.
__device__ inline void q_learning(const Job&, Learner& learner, const Transition& step) {
  learner.update(step.row, step.action, step.reward, best_value(learner.memory.row(step.next_row)));
}

// 6.4. The next action is picked before the update.
__device__ inline void sarsa(const Job&, Learner& learner, const Transition& step) {
  learner.agent.action = learner.epsilon_greedy(learner.memory.row(step.next_row));
  learner.update(step.row, step.action, step.reward, learner.memory.cell(step.next_row, learner.agent.action));
}

// 6.6.
__device__ inline void expected_sarsa(const Job&, Learner& learner, const Transition& step) {
  auto row = learner.memory.row(step.next_row);
  float best = best_value(row);
  learner.update(step.row, step.action, step.reward, __fmaf_rn(learner.epsilon, mean_value(row) - best, best));
}

// 6.7. A coin says which table learns. That one picks the action, and the other values it.
__device__ inline void double_q(const Job&, Learner& learner, const Transition& step) {
  u32 draw = learner.random.draw(), own = (draw >> 31) * ROWS;
  auto row = learner.memory.row(own + step.next_row);
  u32 action = pick_action(row, best_value(row), (draw << 1) * learner.tie_multiplier, learner.picks);
  learner.update(own + step.row, step.action, step.reward, learner.memory.cell(ROWS - own + step.next_row, action));
}

// 8.2. Planning replays the last outcome of a random action taken in a random state seen.
__device__ inline void dyna_q(const Job& job, Learner& learner, const Transition& step) {
  auto& memory = learner.memory;
  auto seen = [&](u32 index) -> float& { return memory.cell(MODEL_ROW + ROWS + index / (4 * QUADS), index % (4 * QUADS)); };
  q_learning(job, learner, step);
  if (best_value(memory.row(MODEL_ROW + step.row)) == 0) seen(learner.agent.seen++) = __uint_as_float(step.row);
  memory.cell(MODEL_ROW + step.row, step.action) = __uint_as_float(KNOWN | step.outcome);
  for (u32 planned = 0; planned < learner.setting.planning_steps; planned++) {
    u32 row = __float_as_uint(seen(below(learner.random.draw(), learner.agent.seen)));
    u32 action = pick_action(memory.row(MODEL_ROW + row), __uint_as_float(KNOWN), learner.random.draw(), learner.picks);
    u32 sampled = __float_as_uint(memory.cell(MODEL_ROW + row, action)) ^ KNOWN;
    Outcome outcome = job.outcomes[sampled];
    q_learning(job, learner, {row, action, sampled, row_of(job, outcome.next_state), outcome.reward});
  }
}
