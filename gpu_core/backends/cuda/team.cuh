// Training an agent that learns from batches. Its team is SPAN blocks of TEAM_BLOCK threads.
// Every thread keeps its own copy of the agent's totals, and all copies stay equal.
#pragma once
#include "agents.cuh"
#include "network.cuh"

constexpr u32 TEAM = SPAN * TEAM_BLOCK;

struct Crew {
  const Job& job;
  const Workspace& space;
  const u64 index;
  const u32 member;  // this thread's place in the team
  Team& team;
  Learner learner;
  Batch batch;
  Replay replay;
  Network network;
  u64 tallies[4];  // as last read: reward, and the return, steps and count of finished episodes

  __device__ void sync() {
    __syncthreads();
    if (SPAN == 1) return;
    // There are no more blocks than multiprocessors, so all are running and can wait for each other.
    if (threadIdx.x == 0) {
      __threadfence();
      u64 awaited = (atomicAdd(&team.arrivals, 1ull) / SPAN + 1) * SPAN;
      while (*(volatile u64*)&team.arrivals < awaited) {}
      __threadfence();
    }
    __syncthreads();
  }

  __device__ Walker& walker(u32 environment) const { return space.walkers[index * ENVIRONMENTS + environment]; }
  __device__ u64* shared_tallies() const { return &team.reward; }

  __device__ void start() {
    const u64 stream = job.streams[index % job.seeds];
    for (u32 environment = member; environment < ENVIRONMENTS; environment += TEAM) {
      Random random{mix(stream + environment) % (((u64)MULTIPLIER << 32) - 2) + 1};
      walker(environment).state = sample_start(job, random);
      walker(environment).random = random.state;
    }
    if (HIDDEN) network.start(stream, learner.setting.q_init);
    if (member == 0) {
      team.largest_bits = __float_as_uint(fmaxf((float)space.largest_reward, fabsf(learner.setting.q_init)));
      team.first_faded = team.second_faded = 1;
    }
  }

  // One step in each of the first `active` environments.
  __device__ void walk(u32 active) {
    u64 gained[4] = {};
    for (u32 environment = member; environment < active; environment += TEAM) {
      Walker now = walker(environment);
      learner.random.state = now.random;
      const u32 row = row_of(job, now.state), action = learner.epsilon_greedy(learner.memory.row(row));
      const u32 sampled = sample_outcome(job, learner.random, now.state, action), restart = sample_start(job, learner.random);
      const Outcome outcome = job.outcomes[sampled];
      now.cell = row * WIDTH + action;
      if (REPLAY_SIZE) replay.store(team, learner.agent.steps, now.cell, sampled);
      else batch.add(environment / 32 % REPLICAS, now.cell, batch.error(learner, now.cell, outcome.reward, row_of(job, outcome.next_state)));

      const i64 reward = (i64)rint(outcome.reward * (1 / space.reward_unit));
      gained[0] += reward, now.earned += reward, now.age++;
      now.state = outcome.next_state;
      if (now.state == END || (now.age == job.time_limit && job.time_limit != NO_TIME_LIMIT)) {
        if (CAPS_EPISODES && now.state != END) team.cut = 1;
        gained[1] += now.earned, gained[2] += now.age, gained[3]++;
        now.earned = now.age = 0;
        now.state = restart;
      }
      now.random = learner.random.state;
      walker(environment) = now;
    }
#pragma unroll
    for (u32 tally = 0; tally < 4; tally++) {
      u64 sum = ENVIRONMENTS > 1 ? warp_sum(gained[tally]) : gained[tally];
      if (threadIdx.x % 32 == 0 && sum) atomicAdd(shared_tallies() + tally, sum);
    }
  }

  __device__ void learn_from_replay() {
    const Setting& setting = learner.setting;
    const i64 stored = learner.agent.steps + 1;
    if (HIDDEN && stored % setting.train_period) return;
    Random random{learner.agent.random};
    replay.sample(setting, random.draw(), stored);
    learner.agent.random = random.state;
    if (HIDDEN) {
      const double first = team.first_faded * FIRST_DECAY, second = team.second_faded * SECOND_DECAY;
      sync();
      network.gather_gradients(job, team, replay.batch, space.targets + index * ROWS, setting.gamma);
      sync();
      network.adam(learner.alpha, first, second);
      if (member == 0) team.first_faded = first, team.second_faded = second;
    } else {
      for (u32 item = member; item < BATCH_SIZE; item += TEAM) {
        Sample& sample = replay.batch[item];
        const Outcome outcome = job.outcomes[sample.outcome];
        sample.error = batch.error(learner, sample.cell, outcome.reward, row_of(job, outcome.next_state));
        batch.add(0, sample.cell, sample.weight * sample.error);
      }
      sync();
      for (u32 item = member; item < BATCH_SIZE; item += TEAM) apply(replay.batch[item].cell);
    }
    replay.reprioritise(setting, team);
  }

  __device__ void apply(u32 cell) { batch.apply(learner, team, space.visits + index * CELLS, cell); }

  // The whole Q-table from the network. Its best values are what a copy of the network would give as targets.
  __device__ void read_off(bool as_targets) {
    for (u32 row = 0; row + 1 < ROWS; row++) {
      float best = network.read_off(job, team, batch.q, row);
      if (as_targets && member == 0) space.targets[index * ROWS + row] = best;
    }
  }

  __device__ void step() {
    Agent& agent = learner.agent;
    const u32 active = BY_EPISODES ? ENVIRONMENTS : (u32)min((i64)ENVIRONMENTS, (i64)space.budget - agent.steps);
    if (HIDDEN) {
      if (agent.steps % learner.setting.target_period == 0) read_off(true);
      else network.read_off(job, team, batch.q, row_of(job, walker(0).state));
      sync();
    } else {
      batch.set_unit(__uint_as_float(team.largest_bits));
    }
    walk(active);
    sync();

    i64 gained[4];
#pragma unroll
    for (u32 tally = 0; tally < 4; tally++) {
      u64 now = ((volatile u64*)shared_tallies())[tally];
      gained[tally] = (i64)(now - tallies[tally]);
      tallies[tally] = now;
    }
    if (REPLAY_SIZE) learn_from_replay();
    else if (CELLS <= ENVIRONMENTS) for (u32 cell = member; cell < CELLS; cell += TEAM) apply(cell);
    else for (u32 environment = member; environment < active; environment += TEAM) apply(walker(environment).cell);
    sync();

    agent.steps += active;
    agent.total_return += (double)gained[0] * space.reward_unit;
    agent.finished_return += (double)gained[1] * space.reward_unit;
    agent.finished_steps += gained[2];
    agent.episodes += gained[3];
    learner.tick_many(TICKS_EACH_STEP ? active : (u32)gained[3]);
  }
};

// As `train`, with each team taking every so many agents. `allowance` counts steps of every environment.
extern "C" __global__ void __launch_bounds__(TEAM_BLOCK) train_teams(Job job, Workspace space, u32 marks, u32 allowance, u64* counters) {
  DYNAMIC_SHARED(float, near_network);
  __shared__ u32 picks[12];
  if (threadIdx.x < 12) picks[threadIdx.x] = picks_of_twelfth(threadIdx.x);
  for (u64 index = blockIdx.x / SPAN; index < job.agent_count; index += gridDim.x / SPAN) {
    Crew crew{job, space, index, blockIdx.x % SPAN * TEAM_BLOCK + threadIdx.x, space.teams[index]};
    Learner& learner = crew.learner;
    Agent& agent = learner.agent;
    learner.take_agent(job, index);
    if (agent.mark >= marks) continue;
    learner.picks = picks;
    learner.memory.base = stored_memory(job, index).base;
    crew.batch = {(float*)learner.memory.base, space.sums + index * (2ull * REPLICAS * CELLS)};
    crew.replay = {space.buffer + index * (2ull * REPLAY_SIZE), space.priorities + index * (2ull * LEAVES), space.batch + index * BATCH_SIZE};
    float* stored = space.network + index * (4ull * WEIGHTS);
    crew.network = {NETWORK_IN_SHARED ? near_network : stored, space.features};
    for (u32 at = threadIdx.x; NETWORK_IN_SHARED && at < 4 * WEIGHTS; at += TEAM_BLOCK) near_network[at] = stored[at];
    for (u32 tally = 0; tally < 4; tally++) crew.tallies[tally] = crew.shared_tallies()[tally];
    crew.sync();
    if (agent.steps == 0) crew.start();
    crew.sync();

    const u32 all_marks = job.marks_in_all;
    i64 goal = job.marks[agent.mark].position;
    for (u32 left = allowance; left > 0 && agent.mark < marks; left--) {
      crew.step();
      while (agent.mark < all_marks && position(agent) >= goal) {
        if (crew.member == 0) note_mark(job, index, agent, job.marks[agent.mark]);
        goal = job.marks[min(++agent.mark, all_marks - 1)].position;
      }
    }
    if (HIDDEN) crew.read_off(false);
    crew.sync();
    for (u32 at = threadIdx.x; NETWORK_IN_SHARED && at < 4 * WEIGHTS; at += TEAM_BLOCK) stored[at] = near_network[at];
    if (crew.member > 0) continue;
    agent.flags |= crew.team.diverged * DIVERGED | crew.team.cut * EPISODE_CUT;
    job.agents[index] = agent;
    note_pending(job, agent, marks, counters);
  }
}
