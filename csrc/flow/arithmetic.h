/* The small pieces that the flow's kernels share. */
#ifndef PF_FLOW_ARITHMETIC_H
#define PF_FLOW_ARITHMETIC_H

#include "vector/logarithm.h"
#include "vector/masks.h"

/* A NaN in x stays. */
PF_INLINE vfloat clamp(vfloat x, vfloat least, vfloat most) { return v_min(most, v_max(least, x)); }

PF_INLINE vfloat within(vfloat x, vfloat room) { return clamp(x, -room, room); }

PF_INLINE vfloat minmod(vfloat a, vfloat b) {
    const vfloat zero = {0};
    return v_max(v_min(a, b), v_min(v_max(a, b), zero));
}

/* high + low += change, with what `high` cannot hold kept in `low`. */
PF_INLINE void accumulate(vfloat *high, vfloat *low, vfloat change) {
    const vfloat rest = *low + change, sum = *high + rest;
    *low = rest - (sum - *high);
    *high = sum;
}

/* exp(x) - 1, to rounding for |x| < 0.3. */
PF_INLINE vfloat exp_near_zero(vfloat x) {
    const vfloat tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720));
    return x * (1.0f + x * (0.5f + x * (1.0f / 6 + x * tail)));
}

/* Dissipation heats the ions. Truncation error can make it negative, and cold ions give up at most
 * this share of their energy to it. */
#define PF_MOST_COOLING 0.25f

#endif
