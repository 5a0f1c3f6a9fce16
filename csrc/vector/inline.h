/* What a header needs in order to compile as C for the CPU and as CUDA for the GPU. */
#ifndef PF_INLINE_H
#define PF_INLINE_H

#ifdef __CUDACC__
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef unsigned uint32_t;
#define PF_INLINE static __device__ __forceinline__
#else
#include <stdbool.h>
#include <stdint.h>
#define PF_INLINE static inline __attribute__((always_inline))
#endif

#define PF_LINE_FLOATS 16 /* in a cache line */

/* Asks the second-level cache for a line, which need not exist. A GPU has other threads to run
 * while one waits. */
#ifdef __CUDACC__
#define PF_PREFETCH(at)
#else
#define PF_PREFETCH(at) __builtin_prefetch(at, 0, 2)
#endif

/* A GPU thread keeps an array in registers only if every index is a constant. */
#ifdef __CUDACC__
#define PF_UNROLL _Pragma("unroll")
#define PF_UNROLL_ALWAYS PF_UNROLL
#else
#define PF_UNROLL
#define PF_UNROLL_ALWAYS _Pragma("GCC unroll 8")
#endif

#endif
