/* A smooth switch. The CPU and the GPU both compile this file. */
#ifndef PF_FADE_H
#define PF_FADE_H

#include "vector/lanes.h"

/* 1 up to `start`, and 0 from `end` on. */
PF_INLINE vfloat faded(vfloat x, float start, float end) {
    const vfloat left = v_min(v_max((end - x) * (1 / (end - start)), v_splat(0)), v_splat(1));
    return left * left * (3.0f - 2.0f * left);
}

#endif
