// Training: a persistent grid whose threads each take an agent from a queue, advance it, and take the next.
#pragma once
#include "agents.cuh"
#include "rules.cuh"

// Up to CHUNK steps, and no further than `goal`. Counters are 32 bits wide in here, and carried over at the end.
__device__ inline void run_chunk(const Job& job, const Outcome* outcomes, Learner& learner, i64 goal) {
  Agent& agent = learner.agent;
  const int remaining = (int)min(goal - position(agent), (i64)CHUNK), limit = job.time_limit;
  const int length = BY_EPISODES ? CHUNK : remaining;
  int deadline = limit == NO_TIME_LIMIT ? limit : limit - (int)(agent.steps - agent.finished_steps);
  int step = 0, episodes = 0;
  float total = 0, finished = 0;
  u32 state = agent.state;

#pragma unroll 4
  while (step < length) {
    u32 row = row_of(job, state);
    u32 action = agent.action;
    if (!CHOOSES_AHEAD || action == NO_ACTION) action = learner.epsilon_greedy(acting_row(learner.memory, row));
    u32 sampled = sample_outcome(job, learner.random, state, action);
    Outcome outcome = outcomes[sampled];
    state = outcome.next_state;
    RULE(job, learner, {row, action, sampled, row_of(job, state), outcome.reward});
    total += outcome.reward;
    step++;
    if (TICKS_EACH_STEP) learner.tick();
    if (state == END || step == deadline) {
      if (CAPS_EPISODES && state != END) agent.flags |= EPISODE_CUT;
      episodes++;
      finished = total;
      deadline = step + limit;
      state = sample_start(job, learner.random);
      if (CHOOSES_AHEAD) agent.action = NO_ACTION;
      if (!TICKS_EACH_STEP) learner.tick();
    }
    if (BY_EPISODES && episodes == remaining) break;
  }

  if (episodes > 0) {
    agent.episodes += episodes;
    agent.finished_steps = agent.steps + (deadline - limit);
    agent.finished_return = agent.total_return + finished;
  }
  agent.steps += step;
  agent.total_return += total;
  agent.state = state;
}

// Advance agents *queue to `stop` by at most `allowance` chunks, until each has passed `log_goal` log points.
extern "C" __global__ void __launch_bounds__(BLOCK, 1) train(Job job, u32 log_goal, u32 allowance, u64* counters, u64* queue, u32 stop) {
  DYNAMIC_SHARED(float4, tables);
  __shared__ u32 picks[12];
  __shared__ Outcome near_outcomes[OUTCOMES_IN_SHARED ? OUTCOMES_IN_SHARED : 1];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  for (int at = threadIdx.x; at < OUTCOMES_IN_SHARED; at += blockDim.x) near_outcomes[at] = job.outcomes[at];
  __syncthreads();

  Learner learner;
  learner.picks = picks;
  learner.memory.base = tables + threadIdx.x;
  Agent& agent = learner.agent;
  u32 index = 0, chunks_left = 0;
  bool more = true;
  // The vote brings the warp together after each chunk, so a thread whose agent ends early waits no longer than that.
  while (__any_sync(0xffffffff, more)) {
    while (more && chunks_left == 0) {
      index = (u32)atomicAdd(queue, 1ull);
      more = index < stop;
      if (!more || job.agents[index].logged >= log_goal) continue;
      learner.take_agent(job, index);
      if (TABLES_IN_SHARED) copy_memory(stored_memory(job, index), learner.memory);
      else learner.memory.base = stored_memory(job, index).base;
      chunks_left = allowance;
    }
    __syncwarp();
    if (!more) continue;

    i64 goal = job.log_points[agent.logged].position;
    run_chunk(job, OUTCOMES_IN_SHARED ? near_outcomes : job.outcomes, learner, goal);
    if (position(agent) == goal) write_log_point(job, index, agent, job.log_points[agent.logged++]);
    if (--chunks_left > 0 && agent.logged < log_goal) continue;

    chunks_left = 0;
    agent.random = learner.random.state;
    job.agents[index] = agent;
    if (TABLES_IN_SHARED) copy_memory(learner.memory, stored_memory(job, index));
    note_pending(job, agent, log_goal, counters);
  }
}
