// What a learning rule works with: one agent's state, its tables and its hyperparameters as they stand now.
#pragma once
#include "environment.cuh"
#include "policy.cuh"
#include "schedules.cuh"

struct Transition {
  u32 row, action, outcome, next_row;
  float reward;
};

struct Learner {
  Memory<TABLES_IN_SHARED ? BLOCK : 1> memory;
  const u32* picks;
  Agent agent;
  Setting setting;
  Random random;
  double time;  // a schedule's t
  float alpha, epsilon;
  u32 explore_below;   // epsilon, as a threshold for a draw
  u32 tie_multiplier;  // turns a draw into the one that breaks ties: 0 for the first of them

  __device__ void take_agent(const Job& job, u32 index) {
    agent = job.agents[index];
    setting = job.settings[index / job.seeds];
    random.state = agent.random;
    time = (double)(TICKS_EACH_STEP ? agent.steps : agent.episodes);
    tie_multiplier = setting.first_of_ties ? 0 : GOLDEN;
    follow_schedules();
  }

  __device__ void follow_schedules() {
    double now = scheduled<EPSILON_SCHEDULE>(setting.epsilon, setting.epsilon_final, setting.epsilon_rate, time, agent.epsilon_factor);
    epsilon = (float)now;
    explore_below = (u32)(now * 4294967295.0);
    alpha = (float)scheduled<ALPHA_SCHEDULE>(setting.alpha, setting.alpha_final, setting.alpha_rate, time, agent.alpha_factor);
  }

  __device__ void tick() {
    if (EPSILON_SCHEDULE == CONSTANT && (ALPHA_SCHEDULE == CONSTANT || ALPHA_SCHEDULE == VISITS)) return;
    time += 1;
    agent.epsilon_factor = decayed<EPSILON_SCHEDULE>(agent.epsilon_factor, setting.epsilon_rate);
    agent.alpha_factor = decayed<ALPHA_SCHEDULE>(agent.alpha_factor, setting.alpha_rate);
    follow_schedules();
  }

  // As many ticks at once, by repeated squaring.
  __device__ void tick_many(u32 ticks) {
    time += ticks;
    for (double epsilon_rate = setting.epsilon_rate, alpha_rate = setting.alpha_rate; ticks > 0; ticks /= 2) {
      if (ticks % 2) {
        agent.epsilon_factor = decayed<EPSILON_SCHEDULE>(agent.epsilon_factor, epsilon_rate);
        agent.alpha_factor = decayed<ALPHA_SCHEDULE>(agent.alpha_factor, alpha_rate);
      }
      epsilon_rate *= epsilon_rate, alpha_rate *= alpha_rate;
    }
    follow_schedules();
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
    float rate = alpha;
    if (ALPHA_SCHEDULE == VISITS) {
      float& visits = memory.cell(VISITS_ROW + row, action);
      u32 count = min(__float_as_uint(visits) + 1, MOST_VISITS);
      visits = __uint_as_float(count);
      rate = fmaxf((float)setting.alpha_final, alpha * power((float)count, -(float)setting.alpha_rate));
    }
    float& cell = memory.cell(row, action);
    float old = cell, moved = __fmaf_rn(rate, __fmaf_rn(setting.gamma, value, reward) - old, old);
    // An overflow is flagged and never stored, since the cores treat NaN differently.
    if (MAY_OVERFLOW && !(fabsf(moved) <= LARGEST_Q)) agent.flags |= DIVERGED;
    else if (TABLES_IN_SHARED || __float_as_uint(moved) != __float_as_uint(old)) cell = moved;  // spares a write-back
  }
};
