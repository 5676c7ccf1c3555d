// What a learning rule works with: one agent's state, its tables and its hyperparameters as they stand now.
#pragma once
#include "environment.cuh"
#include "policy.cuh"

struct Transition {
  u32 row, action, outcome, next_row;
  float reward;
};

struct Learner {
  Memory<TABLES_IN_SHARED ? BLOCK : 1> memory;
  const u32* picks;
  Agent agent;
  Random random;
  float alpha, gamma;
  u32 explore_below;   // epsilon, as a threshold for a draw
  u32 tie_multiplier;  // turns a draw into the one that breaks ties: 0 for the first of them

  __device__ void take_setting(const Setting& setting) {
    alpha = (float)setting.alpha;
    gamma = setting.gamma;
    explore_below = (u32)(setting.epsilon * 4294967295.0);
    tie_multiplier = setting.first_of_ties ? 0 : GOLDEN;
  }

  template <class Row>
  __device__ u32 epsilon_greedy(const Row& row) {
    u32 draw = random.draw();
    bool explore = draw < explore_below;
    float best = best_value(row);
    return pick_action(row, explore ? LOWEST : best, draw * (explore ? GOLDEN : tie_multiplier), picks);
  }

  // Move one cell toward reward + gamma × value.
  __device__ void update(u32 row, u32 action, float reward, float value) {
    float& cell = memory.cell(row, action);
    float old = cell, moved = __fmaf_rn(alpha, __fmaf_rn(gamma, value, reward) - old, old);
    // An overflow is flagged and never stored, since the cores treat NaN differently.
    if (MAY_OVERFLOW && !(fabsf(moved) <= LARGEST_Q)) agent.flags |= DIVERGED;
    else cell = moved;
  }
};
