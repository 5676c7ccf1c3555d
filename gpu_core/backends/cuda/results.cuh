// Metrics and curves, reduced on the device so that little is copied back.
#pragma once

__device__ inline bool is_finite(float value) { return fabsf(value) <= 3.4028234664e38f; }

// metrics: [metric, agent], in the order of MEASURES. counts: [steps or episodes, agent].
extern "C" __global__ void measure(Job job, float* metrics, i64* counts, unsigned char* flags) {
  const u64 index = blockIdx.x * blockDim.x + threadIdx.x, count = job.agent_count;
  if (index >= count) return;
  const Agent agent = job.agents[index];
  const CurveTotals totals = job.curve_totals[index];
  const float* greedy = job.curves + 2 * job.curve_points * count + index;
  double greedy_sum = 0, first_reaching = -1;
  for (u32 point = 0; point < job.eval_points; point++) {
    greedy_sum += greedy[point * count];
    if (first_reaching < 0 && greedy[point * count] >= job.least_reaching) first_reaching = point;
  }

  const double values[] = {
      greedy[(job.eval_points - 1) * count],
      greedy_sum / (double)job.eval_points,
      agent.finished_return / (double)agent.episodes,
      (agent.finished_return - totals.tail_return) / (double)(agent.episodes - totals.tail_episodes),
      agent.total_return / (double)agent.steps,
      (double)agent.finished_steps / (double)agent.episodes,
      first_reaching,
  };
#pragma unroll
  for (u32 metric = 0; metric < sizeof(values) / sizeof(double); metric++) {
    float value = (float)values[metric];
    metrics[metric * count + index] = is_finite(value) && !(agent.flags & DIVERGED) ? value : UNDEFINED;
  }
  counts[index] = agent.steps;
  counts[count + index] = agent.episodes;
  flags[index] = agent.flags;
}

// moments: [count, mean or standard deviation over the seeds, setting, point]. Diverged agents are left out.
extern "C" __global__ void reduce_curves(Job job, float* moments) {
  const u64 points = 2 * job.curve_points + job.eval_points, size = job.agent_count / job.seeds * points;
  const u64 index = (u64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= size) return;
  const u64 first = index / points * job.seeds;
  const float* values = job.curves + index % points * job.agent_count + first;
  double count = 0, origin = 0, sum = 0, squares = 0;
  for (u32 seed = 0; seed < job.seeds; seed++) {
    if (!is_finite(values[seed]) || (MAY_OVERFLOW && job.agents[first + seed].flags & DIVERGED)) continue;
    // Measured from the first value, so that a small spread about a large mean does not cancel.
    if (count == 0) origin = values[seed];
    double offset = values[seed] - origin;
    count += 1;
    sum += offset;
    squares += offset * offset;
  }
  moments[index] = (float)count;
  moments[size + index] = count > 0 ? (float)(origin + sum / count) : UNDEFINED;
  moments[2 * size + index] = count > 1 ? (float)sqrt(fmax(squares - sum * sum / count, 0.0) / (count - 1)) : UNDEFINED;
}
