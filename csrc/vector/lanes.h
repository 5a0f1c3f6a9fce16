/* vfloat and vuint: PF_LANES values that take the ordinary arithmetic operators.
 *
 * On a CPU they are the compiler's vector types. On a GPU a thread is one lane, so they are
 * scalars. Code written with these types and functions alone compiles for both. */
#ifndef PF_LANES_H
#define PF_LANES_H

#include "vector/inline.h"

#ifdef __CUDACC__
#include "cuda/lanes.cuh"
#elif PF_LANES == 1
#include "vector/scalar.h"
#else

#include <string.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef float vfloat __attribute__((vector_size(4 * PF_LANES)));
typedef uint32_t vuint __attribute__((vector_size(4 * PF_LANES)));
typedef int32_t vint __attribute__((vector_size(4 * PF_LANES)));

PF_INLINE vfloat v_splat(float x) { return x - (vfloat){0}; }
PF_INLINE vuint v_splat_uint(uint32_t x) { return x + (vuint){0}; }

/* Unlike memcpy, a store of this type leaves the compiler sure of every pointer and count. */
typedef float unaligned_floats __attribute__((vector_size(4 * PF_LANES), aligned(4)));

PF_INLINE vfloat v_load(const float *from) { return *(const unaligned_floats *)from; }

PF_INLINE vuint v_load_uint(const uint32_t *from) {
    vuint x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* From memory that the running kernel never writes, which a GPU may read ahead of any store. */
PF_INLINE vfloat v_load_constant(const float *from) { return v_load(from); }
PF_INLINE vfloat v_splat_constant(const float *from) { return v_splat(*from); }

PF_INLINE void v_store(float *to, vfloat x) { *(unaligned_floats *)to = x; }

/* 0, 1, 2, ... */
PF_INLINE vuint v_lane_index(void) {
    vuint index = {0};
    for (int lane = 0; lane < PF_LANES; lane++)
        index[lane] = (uint32_t)lane;
    return index;
}

PF_INLINE float v_lane(vfloat x, int lane) { return x[lane]; }

/* -x where the highest bit is set, else x. */
PF_INLINE vfloat v_flip(vfloat x, vuint bits) { return (vfloat)((vuint)x ^ (bits & 0x80000000u)); }
PF_INLINE vfloat v_abs(vfloat x) { return (vfloat)((vuint)x & 0x7fffffffu); }

#if defined(__x86_64__)
#if PF_LANES == 16
#define PF_X86(operation) _mm512_##operation##_ps
#elif PF_LANES == 8
#define PF_X86(operation) _mm256_##operation##_ps
#else
#define PF_X86(operation) _mm_##operation##_ps
#endif
PF_INLINE vfloat v_sqrt(vfloat x) { return PF_X86(sqrt)(x); }
PF_INLINE vfloat v_min(vfloat a, vfloat b) { return PF_X86(min)(a, b); }
PF_INLINE vfloat v_max(vfloat a, vfloat b) { return PF_X86(max)(a, b); }
#elif defined(__aarch64__)
PF_INLINE vfloat v_sqrt(vfloat x) { return (vfloat)vsqrtq_f32((float32x4_t)x); }
PF_INLINE vfloat v_min(vfloat a, vfloat b) {
    return (vfloat)vminq_f32((float32x4_t)a, (float32x4_t)b);
}
PF_INLINE vfloat v_max(vfloat a, vfloat b) {
    return (vfloat)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
}
#else
PF_INLINE vfloat v_sqrt(vfloat x) {
    for (int lane = 0; lane < PF_LANES; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
}
PF_INLINE vfloat v_min(vfloat a, vfloat b) {
    return (vfloat)(((vint)a & (a < b)) | ((vint)b & ~(a < b)));
}
PF_INLINE vfloat v_max(vfloat a, vfloat b) { return -v_min(-a, -b); }
#endif

#endif
#endif
