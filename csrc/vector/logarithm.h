/* The natural logarithm of a CPU's vectors, by the series of 2 atanh. */
#ifndef PF_LOGARITHM_H
#define PF_LOGARITHM_H

#include "vector/lanes.h"

/* ln(1 + x), to rounding for -0.4 < x < 0.7, and rising with x for all x > -1. */
PF_INLINE vfloat log_near_one(vfloat x) {
    const vfloat t = x / (2.0f + x), u = t * t;
    return t * (2.0f + u * (2.0f / 3 + u * (2.0f / 5 + u * (2.0f / 7 + u * (2.0f / 9)))));
}

/* ln x, for positive x. */
PF_INLINE vfloat logarithm(vfloat x) {
    const vint exponent = ((vint)x - 0x3f3504f3) >> 23; /* from sqrt(1/2) */
    const vfloat mantissa = (vfloat)((vuint)x - ((vuint)exponent << 23));
    return 0.69314718f * __builtin_convertvector(exponent, vfloat) + log_near_one(mantissa - 1.0f);
}

#endif
