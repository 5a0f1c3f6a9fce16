// Limits, logarithms and powers of vectors, good to about 2e-7.
#pragma once

#include "vector/fade.h"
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

// For a normal x > 0, by the series of atanh with the mantissa between sqrt(1/2) and sqrt(2).
PF_INLINE vfloat log_two(vfloat x) {
    const vint exponent = ((vint)x - 0x3f3504f3) >> 23;
    const vfloat mantissa = (vfloat)((vuint)x - ((vuint)exponent << 23));
    const vfloat s = (mantissa - 1.0f) / (mantissa + 1.0f), s2 = s * s;
    const vfloat series = 1.0f + s2 * (1.0f / 3 + s2 * (1.0f / 5 + s2 * (1.0f / 7)));
    return __builtin_convertvector(exponent, vfloat) + 2.88539008f * s * series;
}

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
