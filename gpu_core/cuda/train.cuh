// Training: a persistent grid whose threads each take an agent from a queue, advance it, and take the next.
#pragma once
#include "rules.cuh"

extern "C" __global__ void start_agents(Job job) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= job.agent_count) return;
  Random random{job.streams[index % job.seeds]};
  Agent agent{};
  agent.state = sample_start(job, random);
  agent.random = random.state;
  agent.action = NO_ACTION;
  agent.alpha_factor = agent.epsilon_factor = 1;
  job.agents[index] = agent;
  job.ledgers[index] = Ledger{};
  for (u32 point = 0; point < 2 * job.curve_points; point++)
    job.curves[(u64)point * job.agent_count + index] = UNDEFINED;
}

extern "C" __global__ void start_memory(Job job) {
  constexpr u64 CELLS = (u64)MEMORY_ROWS * QUADS * 4;
  u64 stride = (u64)gridDim.x * blockDim.x;
  for (u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x; index < job.agent_count * CELLS; index += stride) {
    u32 cell = index % CELLS, row = cell / (4 * QUADS);
    float q_init = row % ROWS == ROWS - 1 ? 0.f : job.settings[(u32)(index / CELLS) / job.seeds].q_init;
    job.memory[index] = row < TABLES * ROWS ? job.blank[cell % (ROWS * 4 * QUADS)] + q_init : 0.f;
  }
}

__device__ inline i64 position(const Agent& agent) { return BY_EPISODES ? agent.episodes : agent.steps; }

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

__device__ inline void note_mark(const Job& job, u32 index, const Agent& agent, const Mark& mark) {
  Ledger& ledger = job.ledgers[index];
  if (mark.tail_starts) {
    ledger.tail_episodes = agent.episodes;
    ledger.tail_return = agent.finished_return;
  }
  if (mark.point < 0 || agent.episodes == ledger.point_episodes) return;
  double episodes = (double)(agent.episodes - ledger.point_episodes);
  float* online = job.curves + (u64)mark.point * job.agent_count + index;
  float* length = online + (u64)job.curve_points * job.agent_count;
  *online = (float)((agent.finished_return - ledger.point_return) / episodes);
  *length = (float)((double)(agent.finished_steps - ledger.point_steps) / episodes);
  ledger.point_episodes = agent.episodes;
  ledger.point_steps = agent.finished_steps;
  ledger.point_return = agent.finished_return;
}

// Advance every agent by at most `allowance` chunks, until it has passed `marks` marks.
// counters: the queue's head, the agents that have further to go, and how far those have yet to go in all.
extern "C" __global__ void __launch_bounds__(BLOCK, 1) train(Job job, u32 marks, u32 allowance, u64* counters) {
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
      index = (u32)atomicAdd(counters, 1ull);
      more = index < job.agent_count;
      if (!more || job.agents[index].mark >= marks) continue;
      learner.take_agent(job, index);
      if (TABLES_IN_SHARED) copy_memory(stored_memory(job, index), learner.memory);
      else learner.memory.base = stored_memory(job, index).base;
      chunks_left = allowance;
    }
    __syncwarp();
    if (!more) continue;

    i64 goal = job.marks[agent.mark].position;
    run_chunk(job, OUTCOMES_IN_SHARED ? near_outcomes : job.outcomes, learner, goal);
    if (position(agent) == goal) note_mark(job, index, agent, job.marks[agent.mark++]);
    if (--chunks_left > 0 && agent.mark < marks) continue;

    chunks_left = 0;
    agent.random = learner.random.state;
    job.agents[index] = agent;
    if (TABLES_IN_SHARED) copy_memory(learner.memory, stored_memory(job, index));
    if (agent.mark < marks) {
      atomicAdd(counters + 1, 1ull);
      atomicAdd(counters + 2, (u64)(job.marks[marks - 1].position - position(agent)));
    }
  }
}
