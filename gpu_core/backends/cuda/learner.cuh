// An agent of train_batched.cuh: its state, its table, and its hyperparameters as they stand now.
#pragma once
#include "environment.cuh"
#include "policy.cuh"

struct Learner {
  Memory<1> memory;
  const u32* picks;
  Agent agent;
  Setting setting;
  Random random;
  float alpha;
  u32 explore_below;   // epsilon, as a threshold for a draw
  u32 tie_multiplier;  // turns a draw into the one that breaks ties: 0 for the first of them

  __device__ void take_agent(const Job& job, u32 index) {
    agent = job.agents[index];
    setting = job.settings[index / job.seeds];
    random.state = agent.random;
    tie_multiplier = setting.first_of_ties ? 0 : GOLDEN;
    tick(0);
  }

  // After the agent's steps and episodes have been counted.
  __device__ void tick(u32 ticks) {
    const double epsilon_time = (double)(EPSILON_COUNTS_STEPS ? agent.steps : agent.episodes);
    const double alpha_time = (double)(ALPHA_COUNTS_STEPS ? agent.steps : agent.episodes);
    agent.epsilon_factor = decayed_epsilon(agent.epsilon_factor, setting.epsilon_rate, ticks);
    agent.alpha_factor = decayed_alpha(agent.alpha_factor, setting.alpha_rate, ticks);
    double epsilon = scheduled_epsilon(setting.epsilon, setting.epsilon_final, setting.epsilon_rate, epsilon_time, agent.epsilon_factor);
    explore_below = (u32)(epsilon * 4294967295.0);
    alpha = (float)scheduled_alpha(setting.alpha, setting.alpha_final, setting.alpha_rate, alpha_time, agent.alpha_factor);
  }

  template <class Row>
  __device__ u32 epsilon_greedy(const Row& row) {
    u32 draw = random.draw();
    bool explore = draw < explore_below;
    float best = best_value(row);
    return pick_action(row, explore ? LOWEST : best, draw * (explore ? GOLDEN : tie_multiplier), picks);
  }
};
