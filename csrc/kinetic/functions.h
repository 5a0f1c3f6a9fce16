// Limits, logarithms and powers of vectors, good to about 2e-7.
#pragma once

#include "vector/fade.h"
#include "vector/logarithm.h"
#include "vector/masks.h"

PF_INLINE float largest_lane(vfloat x) {
    float most = x[0];
    for (int lane = 1; lane < PF_LANES; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

// NaN gives `least`, so that the result may serve as an index.
PF_INLINE vfloat clamped(vfloat x, float least, float most) {
    return v_min(choose(x > least, x, v_splat(least)), v_splat(most));
}

// For a normal x > 0.
PF_INLINE vfloat log_two(vfloat x) { return 1.44269504f * logarithm(x); }

// (exp(x) - 1) / x, for |x| < 0.35.
PF_INLINE vfloat exponential_slope(vfloat x) {
    const vfloat tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040)));
    return 1.0f + x * (0.5f + x * (1.0f / 6 + x * tail));
}

// 2^x, which is 0 below x = -126.5.
PF_INLINE vfloat two_to(vfloat x) {
    x = v_min(v_max(x, v_splat(-127)), v_splat(127));
    const vint biased = __builtin_convertvector(x + 127.5f, vint);
    const vfloat rest = (x - __builtin_convertvector(biased - 127, vfloat)) * 0.693147181f;
    return (1.0f + rest * exponential_slope(rest)) * (vfloat)(biased << 23);
}
