// Enough of CUDA for g++ to build the real kernels. A block's threads are coroutines that yield at each barrier and vote.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define DYNAMIC_SHARED(type, name) type* name = (type*)dynamic_shared.data()

using std::max;
using std::min;
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static std::vector<float4> dynamic_shared;

template <class To, class From> To reinterpret(From value) { To out; std::memcpy(&out, &value, sizeof out); return out; }
inline float __uint_as_float(unsigned bits) { return reinterpret<float>(bits); }
inline unsigned __float_as_uint(float value) { return reinterpret<unsigned>(value); }
inline double __longlong_as_double(long long bits) { return reinterpret<double>(bits); }
inline long long __double_as_longlong(double value) { return reinterpret<long long>(value); }
inline float __fmaf_rn(float a, float b, float c) { return std::fma(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return std::fma(a, b, c); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return ((unsigned long long)high << 32 | low) >> (by & 31);
}
template <class T> T atomicAdd(T* address, T value) { return std::exchange(*address, *address + value); }
template <class T> T atomicExch(T* address, T value) { return std::exchange(*address, value); }
template <class T> T atomicMax(T* address, T value) { return std::exchange(*address, max(*address, value)); }
inline void __threadfence() {}

// A card faults on a wide load that is not aligned, and the host would not.
inline void* checked_alignment(const void* address, size_t bytes) {
  if ((size_t)address % bytes) std::abort();
  return (void*)address;
}
#define __builtin_assume_aligned checked_alignment

enum Status { RUNNING, AT_VOTE, AT_BARRIER, EXITED };
static ucontext_t scheduler;
static std::vector<ucontext_t> threads;
static std::function<void()> body;
static Status statuses[1024];
static bool votes[1024];

// Returns whether any of the threads that waited together voted true.
inline bool wait_at(Status place, bool vote) {
  statuses[threadIdx.x] = place, votes[threadIdx.x] = vote;
  swapcontext(&threads[threadIdx.x], &scheduler);
  return votes[threadIdx.x];
}
inline bool __any_sync(unsigned, bool vote) { return wait_at(AT_VOTE, vote); }
inline void __syncwarp() { wait_at(AT_VOTE, false); }
inline bool __syncthreads_or(bool vote) { return wait_at(AT_BARRIER, vote); }
inline void __syncthreads() { wait_at(AT_BARRIER, false); }

// Every thread of a block shuffles together in these kernels, so a barrier stands in for the warp.
template <class T> T __shfl_sync(unsigned, T value, unsigned lane) {
  static T offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  T taken = offered[threadIdx.x / 32 * 32 + lane];
  __syncthreads();
  return taken;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned by) { return __shfl_sync(mask, value, threadIdx.x % 32 ^ by); }

// Lets those of some threads that wait at the place go on, and counts them.
static unsigned release(unsigned first, unsigned stop, Status place) {
  bool any = false;
  unsigned count = 0;
  for (unsigned thread = first; thread < stop; thread++) any |= statuses[thread] == place && votes[thread];
  for (unsigned thread = first; thread < stop; thread++)
    if (statuses[thread] == place) statuses[thread] = RUNNING, votes[thread] = any, count++;
  return count;
}

static void run_block() {
  constexpr size_t STACK = 1 << 15;
  static std::vector<char> stacks(1024 * STACK);
  threads.resize(blockDim.x);
  std::fill_n(statuses, blockDim.x, RUNNING);
  for (unsigned thread = 0; thread < blockDim.x; thread++) {
    getcontext(&threads[thread]);
    threads[thread].uc_stack = {&stacks[thread * STACK], 0, STACK};
    threads[thread].uc_link = &scheduler;
    makecontext(&threads[thread], [] { body(); }, 0);
  }
  // Threads run in a shuffled order, so that a missing barrier shows.
  static std::minstd_rand generator;
  std::vector<unsigned> order(blockDim.x);
  std::iota(order.begin(), order.end(), 0);
  for (bool going = true; going;) {
    std::shuffle(order.begin(), order.end(), generator);
    for (unsigned thread : order) {
      if (statuses[thread] != RUNNING) continue;
      threadIdx.x = thread, statuses[thread] = EXITED;  // unless it waits
      swapcontext(&scheduler, &threads[thread]);
    }
    going = false;
    for (unsigned first = 0; first < blockDim.x; first += 32) {
      const unsigned voters = release(first, min(first + 32, blockDim.x), AT_VOTE);
      if (voters % 32) std::abort();  // the kernels' votes name the whole warp
      going |= voters > 0;
    }
    going = going || release(0, blockDim.x, AT_BARRIER);
  }
}

template <class... Types, size_t... At>
void launch(void (*kernel)(Types...), void** arguments, std::index_sequence<At...>) {
  body = [=] { kernel(*(Types*)arguments[At]...); };
  for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
}

template <class... Types>
void launch(void (*kernel)(Types...), unsigned grid, unsigned block, unsigned shared, void** arguments) {
  gridDim.x = grid;
  blockDim.x = block;
  dynamic_shared.assign(shared / 16 + 1, {NAN, NAN, NAN, NAN});
  launch(kernel, arguments, std::index_sequence_for<Types...>{});
}

#define EXPORT(kernel) \
  extern "C" void launch_##kernel(unsigned grid, unsigned block, unsigned shared, void** arguments) { \
    launch(kernel, grid, block, shared, arguments); \
  }
