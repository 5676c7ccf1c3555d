// One step of many copies of a simulator. `step_copy` is compiled.
#pragma once

extern "C" __global__ void step_copies(Arrays arrays, u32 count) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) step_copy(arrays, index);
}
