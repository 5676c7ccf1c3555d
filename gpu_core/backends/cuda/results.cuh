// Metrics and curves, reduced on the device so that little is copied back.
#pragma once

__device__ inline bool is_finite(float value) { return fabsf(value) <= 3.4028234664e38f; }

// What the formulas in metrics.py may ask for. They are compiled, and MEASURE_ALL calls each.
struct Totals {
  double last_score, sum_of_scores, scorings, first_reaching;
  double steps, episodes, total_return, finished_steps, finished_return, tail_episodes, tail_return;
};

// After `points` scorings. metrics: [formula, agent]. counts: [steps or episodes, agent].
extern "C" __global__ void measure(Job job, u32 points, float* metrics, i64* counts, unsigned char* flags) {
  const u64 index = blockIdx.x * blockDim.x + threadIdx.x, count = job.agent_count;
  if (index >= count) return;
  const Agent agent = job.agents[index];
  const CurveTotals before = job.curve_totals[index];
  const float* greedy = job.curves + 2 * job.curve_points * count + index;
  Totals totals;
  totals.last_score = greedy[(points - 1) * count];
  totals.sum_of_scores = 0;
  totals.scorings = points;
  totals.first_reaching = -1;
  for (u32 point = 0; point < points; point++) {
    totals.sum_of_scores += greedy[point * count];
    if (totals.first_reaching < 0 && greedy[point * count] >= job.least_reaching) totals.first_reaching = point;
  }
  totals.steps = (double)agent.steps;
  totals.episodes = (double)agent.episodes;
  totals.total_return = agent.total_return;
  totals.finished_steps = (double)agent.finished_steps;
  totals.finished_return = agent.finished_return;
  totals.tail_episodes = (double)(agent.episodes - before.tail_episodes);
  totals.tail_return = agent.finished_return - before.tail_return;

  const double values[] = {MEASURE_ALL(totals)};
#pragma unroll
  for (u32 metric = 0; metric < sizeof(values) / sizeof(double); metric++) {
    float value = (float)values[metric];
    metrics[metric * count + index] = is_finite(value) && !(agent.flags & DIVERGED) ? value : UNDEFINED;
  }
  counts[index] = agent.steps;
  counts[count + index] = agent.episodes;
  flags[index] = agent.flags;
}

struct Moments {
  float count, mean, std;
};

// As `pool_curves`.
__device__ inline Moments pool(const Moments& left, const Moments& right) {
  if (right.count == 0) return left;
  const double left_count = left.count, right_count = right.count, count = left_count + right_count;
  const double gap = (double)left.mean - (double)right.mean;
  double squares = gap * gap * left_count * right_count / count;
  squares += (double)left.std * (double)left.std * (left_count - 1);
  squares += (double)right.std * (double)right.std * (right_count - 1);
  const double mean = (left_count * left.mean + right_count * right.mean) / count;
  return Moments{(float)count, (float)mean, count > 1 ? (float)sqrt(squares / (count - 1)) : 0.f};
}

// moments: [count, mean or standard deviation over the seeds, setting, point]. Diverged agents are left out.
// Seeds are pooled in the order that `seed_split` defines: the stack holds one block for each set bit of their count.
extern "C" __global__ void reduce_curves(Job job, float* moments) {
  const u64 points = 2 * job.curve_points + job.eval_points, size = job.agent_count / job.seeds * points;
  const u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= size) return;
  const u64 first = index / points * job.seeds;
  const float* values = job.curves + index % points * job.agent_count + first;
  Moments stack[25], top{};
  u32 depth = 0;
  for (u32 seed = 0; seed < job.seeds; seed++) {
    const bool counts = is_finite(values[seed]) && !(MAY_OVERFLOW && job.agents[first + seed].flags & DIVERGED);
    top = Moments{counts ? 1.f : 0.f, counts ? values[seed] : 0.f, 0.f};
    for (u32 bits = seed; bits & 1; bits >>= 1) top = pool(stack[--depth], top);
    stack[depth++] = top;
  }
  for (depth--; depth > 0; depth--) top = pool(stack[depth - 1], top);
  moments[index] = top.count;
  moments[size + index] = top.count > 0 ? top.mean : UNDEFINED;
  moments[2 * size + index] = top.count > 1 ? top.std : UNDEFINED;
}
