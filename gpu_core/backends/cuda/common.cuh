// What every kernel may use. source.py puts the macros and the generated structs before it.
#pragma once

#define UNDEFINED __uint_as_float(0x7fc00000)

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

// Of the agents whose checks fail, the first is reported.
__device__ inline void note_fault(u64* fault, u32 agent, u32 site) { atomicMax(fault, (u64)~agent << 32 | site); }
