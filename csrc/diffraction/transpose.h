/* Transposing PF_LANES vectors in registers. */
#ifndef PF_TRANSPOSE_H
#define PF_TRANSPOSE_H

#include "diffraction/butterflies.h"

#if PF_LANES == 1
PF_INLINE void v_transpose(vfloat *v) { (void)v; }
#else

#define PF_FOUR(f, first, n) f(first, n), f(first + 1, n), f(first + 2, n), f(first + 3, n)
#if PF_LANES == 4
#define PF_EACH_LANE(f, n) PF_FOUR(f, 0, n)
#elif PF_LANES == 8
#define PF_EACH_LANE(f, n) PF_FOUR(f, 0, n), PF_FOUR(f, 4, n)
#else
#define PF_EACH_LANE(f, n) PF_FOUR(f, 0, n), PF_FOUR(f, 4, n), PF_FOUR(f, 8, n), PF_FOUR(f, 12, n)
#endif

/* Lane i of the result is lane f(i, n) of a and b laid end to end. */
#if defined(__clang__)
#define PF_SHUFFLE(a, b, f, n) __builtin_shufflevector(a, b, PF_EACH_LANE(f, n))
#else
#define PF_SHUFFLE(a, b, f, n) __builtin_shuffle(a, b, (vint){PF_EACH_LANE(f, n)})
#endif

/* Each pattern is one instruction on every target. The first two stay within fours of lanes. */
#define PF_ZIP_ONES(i, n) ((i) / 4 * 4 + 2 * (n) + (i) % 4 / 2 + (i) % 2 * PF_LANES)
#define PF_ZIP_TWOS(i, n) ((i) / 4 * 4 + 2 * (n) + (i) % 2 + (i) % 4 / 2 * PF_LANES)
#define PF_UNZIP_FOURS(i, n) ((i) / 4 * 8 + 4 * (n) + (i) % 4)

/* Transposes four vectors within each four of their lanes. */
PF_INLINE void transpose_fours(vfloat *v) {
    const vfloat a = PF_SHUFFLE(v[0], v[1], PF_ZIP_ONES, 0);
    const vfloat b = PF_SHUFFLE(v[0], v[1], PF_ZIP_ONES, 1);
    const vfloat c = PF_SHUFFLE(v[2], v[3], PF_ZIP_ONES, 0);
    const vfloat d = PF_SHUFFLE(v[2], v[3], PF_ZIP_ONES, 1);
    v[0] = PF_SHUFFLE(a, c, PF_ZIP_TWOS, 0);
    v[1] = PF_SHUFFLE(a, c, PF_ZIP_TWOS, 1);
    v[2] = PF_SHUFFLE(b, d, PF_ZIP_TWOS, 0);
    v[3] = PF_SHUFFLE(b, d, PF_ZIP_TWOS, 1);
}

PF_INLINE void v_transpose(vfloat *v) {
    PF_UNROLLED for (int j = 0; j < PF_LANES; j += 4) transpose_fours(v + j);
    PF_UNROLLED for (int gap = 4; gap < PF_LANES; gap *= 2) {
        PF_UNROLLED for (int j = 0; j < PF_LANES; j++) {
            if (j & gap)
                continue;
            const vfloat a = v[j], b = v[j | gap];
            v[j] = PF_SHUFFLE(a, b, PF_UNZIP_FOURS, 0);
            v[j | gap] = PF_SHUFFLE(a, b, PF_UNZIP_FOURS, 1);
        }
    }
}

#endif
#endif
