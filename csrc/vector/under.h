/* The test by which a kernel takes a short cut. The CPU and the GPU both compile this file. */
#ifndef PF_UNDER_H
#define PF_UNDER_H

#include "vector/lanes.h"
#if !defined(__CUDACC__) && PF_LANES > 1
#include "vector/masks.h"
#endif

/* Whether every lane is under `most`. A short cut's error is within rounding, so it does not matter
 * which zones share a vector. */
PF_INLINE bool all_under(vfloat x, float most) {
#if defined(__CUDACC__) || PF_LANES == 1
    return !(x >= most);
#else
    return !lane_bits(x >= most);
#endif
}

#endif
