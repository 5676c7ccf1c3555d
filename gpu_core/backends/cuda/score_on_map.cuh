// Exact scores of a table whose moves all go to a neighbouring cell of a map: one thread a square patch of cells.
// Their weights and values stay in its registers, and only the patch's rim passes through shared memory.
#pragma once

// In the order of the states' numbers, which is the order in which every kernel adds.
enum Move { UP, LEFT, STAY, RIGHT, DOWN, MOVES };

constexpr int SIDE = SCORE_PATCH_SIDE, PITCH = SCORE_PATCHES_ACROSS * SIDE + 2;

struct Cell {
  Real reward, weights[MOVES];
};

// `at` points into the map, which has each cell's state, or END, and a border of END all round.
__device__ inline Cell fold_cell(const Job& job, u32 agent, const u32* at) {
  Cell cell{};
  if (*at == END) return cell;
  const u32 around[MOVES] = {at[-PITCH], at[-1], *at, at[1], at[PITCH]};
  const u32* successors = job.successors + job.successor_offsets[*at];
  const Real share = fold_policy(job, agent, *at, cell.reward, [&](int slot, Real weight) {
    if (slot < 0) return;
#pragma unroll
    for (int move = 0; move < MOVES; move++) cell.weights[move] += around[move] == successors[slot] ? weight : 0;
  });
#pragma unroll
  for (int move = 0; move < MOVES; move++) cell.weights[move] *= share;
  return cell;
}

template <class Visit>
__device__ void for_each_cell(Visit visit) {
#pragma unroll
  for (int row = 0; row < SIDE; row++) {
#pragma unroll
    for (int column = 0; column < SIDE; column++) visit(row, column);
  }
}

extern "C" __global__ void __launch_bounds__(SCORE_BLOCK, 1) score(Job job, u32 point, u32 first, u32 stop, const u32* map) {
  constexpr u32 AGENTS_PER_BLOCK = SCORE_BLOCK / SCORE_PATCHES, ACROSS = SCORE_PATCHES_ACROSS, LAST = SIDE - 1;
  typedef Real Rims[SIDE][SIDE][SCORE_BLOCK];
  DYNAMIC_SHARED(float4, near);
  const u32 own = threadIdx.x, in_block = own / SCORE_PATCHES, patch = own % SCORE_PATCHES;
  const u32 agent = first + blockIdx.x * AGENTS_PER_BLOCK + in_block;
  const bool working = in_block < AGENTS_PER_BLOCK && agent < stop;
  const u32* corner = map + (patch / ACROSS * SIDE + 1) * PITCH + patch % ACROSS * SIDE + 1;

  // Folding is long, so its loop stays rolled. Only a copy that is indexed by constants can live in registers.
  Cell folded[SIDE * SIDE], cells[SIDE][SIDE];
#pragma unroll 1
  for (int at = 0; at < SIDE * SIDE; at++)
    folded[at] = working ? fold_cell(job, agent, corner + at / SIDE * PITCH + at % SIDE) : Cell{};
  // Sweeps go in pairs, so that the buffers' addresses are constants. One sweep from zero gives the reward.
  Real values[SIDE][SIDE];
  for_each_cell([&](int row, int column) {
    cells[row][column] = folded[row * SIDE + column];
    values[row][column] = job.horizon % 2 ? cells[row][column].reward : 0;
  });

  // No move leaves the map, so at its edge any of the agent's own values will do.
  const u32 above = working && patch >= ACROSS ? own - ACROSS : own;
  const u32 below = working && patch + ACROSS < SCORE_PATCHES ? own + ACROSS : own;
  const u32 left = working && patch > 0 ? own - 1 : own, right = working && patch + 1 < SCORE_PATCHES ? own + 1 : own;
  // Returns whether any value differs from the one before.
  auto sweep = [&](Rims& rims) {
    for_each_cell([&](int row, int column) {
      if (row % LAST == 0 || column % LAST == 0) rims[row][column][own] = values[row][column];
    });
    __syncthreads();
    Real later[SIDE][SIDE];
    bool changed = false;
    for_each_cell([&](int row, int column) {
      const Real* weights = cells[row][column].weights;
      Real value = cells[row][column].reward;
      value = fused(weights[UP], row > 0 ? values[row - 1][column] : rims[LAST][column][above], value);
      value = fused(weights[LEFT], column > 0 ? values[row][column - 1] : rims[row][LAST][left], value);
      value = fused(weights[STAY], values[row][column], value);
      value = fused(weights[RIGHT], column < LAST ? values[row][column + 1] : rims[row][0][right], value);
      value = fused(weights[DOWN], row < LAST ? values[row + 1][column] : rims[0][column][below], value);
      later[row][column] = value, changed |= value != values[row][column];
    });
    for_each_cell([&](int row, int column) { values[row][column] = later[row][column]; });
    return changed;
  };

  Rims* const buffers = (Rims*)near;
  auto sweep_twice = [&] {
    sweep(buffers[0]);
    return sweep(buffers[1]);
  };
  // Comparing the values costs a quarter of a sweep, so only one sweep in 32 does.
  for (u32 pairs = job.horizon / 2; pairs > 0; pairs--) {
#pragma unroll 1
    for (; pairs % 16 != 1; pairs--) sweep_twice();
    if (!__syncthreads_or(sweep_twice())) break;
  }

  Real* const by_state = (Real*)near + in_block * STATES;
  for_each_cell([&](int row, int column) {
    const u32 state = corner[row * PITCH + column];
    if (working && state != END) by_state[state] = values[row][column];
  });
  __syncthreads();
  if (working && patch == 0) write_score(job, agent, point, by_state);
}
