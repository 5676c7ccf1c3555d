// The learning rules. Each says what it acts on and how it learns from one transition.
#pragma once
#include "learner.cuh"

// Watkins (1989).
struct QLearning {
  template <class Tables>
  __device__ static auto values(const Tables& memory, u32 row) { return memory.row(row); }

  __device__ static void learn(const Job&, Learner& learner, const Transition& step) {
    learner.update(step.row, step.action, step.reward, best_value(learner.memory.row(step.next_row)));
  }
};

#if ALGORITHM == Q_LEARNING
using Rule = QLearning;
#endif
