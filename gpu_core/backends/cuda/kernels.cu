// The one translation unit. source.py puts the variant's macros and the generated structs before it.

#define UNDEFINED __uint_as_float(0x7fc00000)

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

#include "policy.cuh"

// COMPILED

// A header that has the kernels, such as train.cuh or sampled_score.cuh.
#include KERNELS
