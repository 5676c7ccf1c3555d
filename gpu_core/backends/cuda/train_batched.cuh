// Training an agent whose many environments feed one table. Its threads are SPAN blocks of GROUP_BLOCK threads.
// Every thread keeps its own copy of the agent's totals, and all copies stay equal.
#pragma once
#include "agents.cuh"
#include "batch.cuh"
#include "warps.cuh"

constexpr u32 GROUP = SPAN * GROUP_BLOCK;

struct BatchedAgent {
  const Job& job;
  const Workspace& space;
  const u64 index;
  const u32 thread;  // this thread's place among the agent's threads
  BatchState& shared;
  Learner learner;
  Batch batch;
  u64 tallies[4];  // as last read: reward, and the return, steps and count of finished episodes

  __device__ void sync() {
    __syncthreads();
    if (SPAN == 1) return;
    // The launch is cooperative, so every block is running and they can wait for each other.
    if (threadIdx.x == 0) {
      __threadfence();
      u64 awaited = (atomicAdd(&shared.arrivals, 1ull) / SPAN + 1) * SPAN;
      while (*(volatile u64*)&shared.arrivals < awaited) {}
      __threadfence();
    }
    __syncthreads();
  }

  __device__ EnvState& env_state(u32 environment) const { return space.env_states[index * ENVIRONMENTS + environment]; }
  __device__ u64* shared_tallies() const { return &shared.reward; }

  __device__ void start() {
    const u64 stream = job.streams[index % job.seeds];
    for (u32 environment = thread; environment < ENVIRONMENTS; environment += GROUP) {
      Random random{mix(stream + environment) % (((u64)MULTIPLIER << 32) - 2) + 1};
      env_state(environment).state = sample_start(job, random);
      env_state(environment).random = random.state;
    }
    if (thread == 0) shared.largest_bits = __float_as_uint(fmaxf((float)space.largest_reward, fabsf(learner.setting.q_init)));
  }

  // One step in each of the first `active` environments.
  __device__ void step_environments(u32 active) {
    u64 gained[4] = {};
    for (u32 environment = thread; environment < active; environment += GROUP) {
      EnvState now = env_state(environment);
      learner.random.state = now.random;
      const u32 row = row_of(job, now.state), action = learner.epsilon_greedy(learner.memory.row(row));
      const u32 sampled = sample_outcome(job, learner.random, now.state, action), restart = sample_start(job, learner.random);
      const Outcome outcome = job.outcomes[sampled];
      now.cell = row * WIDTH + action;
      batch.add(environment / 32 % REPLICAS, now.cell, batch.error(learner, now.cell, outcome.reward, row_of(job, outcome.next_state)));

      const i64 reward = (i64)rint(outcome.reward * (1 / space.reward_unit));
      gained[0] += reward, now.earned += reward, now.age++;
      now.state = outcome.next_state;
      if (now.state == END || (now.age == job.time_limit && job.time_limit != NO_TIME_LIMIT)) {
        if (CAPS_EPISODES && now.state != END) shared.cut = 1;
        gained[1] += now.earned, gained[2] += now.age, gained[3]++;
        now.earned = now.age = 0;
        now.state = restart;
      }
      now.random = learner.random.state;
      env_state(environment) = now;
    }
#pragma unroll
    for (u32 tally = 0; tally < 4; tally++) {
      u64 sum = warp_sum(gained[tally]);
      if (threadIdx.x % 32 == 0 && sum) atomicAdd(shared_tallies() + tally, sum);
    }
  }

  __device__ void apply(u32 cell) { batch.apply(learner, shared, space.visits + index * CELLS, cell); }

  __device__ void step() {
    Agent& agent = learner.agent;
    const u32 active = BY_EPISODES ? ENVIRONMENTS : (u32)min((i64)ENVIRONMENTS, (i64)space.budget - agent.steps);
    batch.set_unit(__uint_as_float(shared.largest_bits));
    step_environments(active);
    sync();

    i64 gained[4];
#pragma unroll
    for (u32 tally = 0; tally < 4; tally++) {
      u64 now = ((volatile u64*)shared_tallies())[tally];
      gained[tally] = (i64)(now - tallies[tally]);
      tallies[tally] = now;
    }
    if (CELLS <= ENVIRONMENTS) for (u32 cell = thread; cell < CELLS; cell += GROUP) apply(cell);
    else for (u32 environment = thread; environment < active; environment += GROUP) apply(env_state(environment).cell);
    sync();

    agent.steps += active;
    agent.total_return += (double)gained[0] * space.reward_unit;
    agent.finished_return += (double)gained[1] * space.reward_unit;
    agent.finished_steps += gained[2];
    agent.episodes += gained[3];
    learner.tick(TICKS_EACH_STEP ? active : (u32)gained[3]);
  }
};

// As `train`, with each group of threads taking every so many agents. `allowance` counts steps of every environment.
extern "C" __global__ void __launch_bounds__(GROUP_BLOCK) train_batched(Job job, Workspace space, u32 log_goal, u32 allowance, u64* counters) {
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  for (u64 index = blockIdx.x / SPAN; index < job.agent_count; index += gridDim.x / SPAN) {
    BatchedAgent batched{job, space, index, blockIdx.x % SPAN * GROUP_BLOCK + threadIdx.x, space.batch_states[index]};
    Learner& learner = batched.learner;
    Agent& agent = learner.agent;
    learner.take_agent(job, index);
    if (agent.logged >= log_goal) continue;
    learner.picks = picks;
    learner.memory.base = stored_memory(job, index).base;
    batched.batch = {(float*)learner.memory.base, space.sums + index * (2ull * REPLICAS * CELLS)};
    for (u32 tally = 0; tally < 4; tally++) batched.tallies[tally] = batched.shared_tallies()[tally];
    batched.sync();
    if (agent.steps == 0) batched.start();
    batched.sync();

    const u32 log_point_count = job.log_point_count;
    i64 goal = job.log_points[agent.logged].position;
    for (u32 left = allowance; left > 0 && agent.logged < log_goal; left--) {
      batched.step();
      while (agent.logged < log_point_count && position(agent) >= goal) {
        if (batched.thread == 0) write_log_point(job, index, agent, job.log_points[agent.logged]);
        goal = job.log_points[min(++agent.logged, log_point_count - 1)].position;
      }
    }
    batched.sync();
    if (batched.thread > 0) continue;
    agent.flags |= batched.shared.diverged * DIVERGED | batched.shared.cut * EPISODE_CUT;
    job.agents[index] = agent;
    note_pending(job, agent, log_goal, counters);
  }
}
