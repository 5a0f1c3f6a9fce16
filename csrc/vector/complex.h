/* Complex arithmetic on lanes, with real and imaginary parts apart. */
#ifndef PF_COMPLEX_H
#define PF_COMPLEX_H

#include "vector/lanes.h"

typedef struct {
    vfloat re, im;
} vcomplex;

PF_INLINE vcomplex c_make(vfloat re, vfloat im) {
    vcomplex z = {re, im};
    return z;
}

PF_INLINE vcomplex c_add(vcomplex a, vcomplex b) { return c_make(a.re + b.re, a.im + b.im); }
PF_INLINE vcomplex c_sub(vcomplex a, vcomplex b) { return c_make(a.re - b.re, a.im - b.im); }
PF_INLINE vcomplex c_scale(vcomplex a, vfloat s) { return c_make(a.re * s, a.im * s); }
PF_INLINE vfloat c_norm(vcomplex a) { return a.re * a.re + a.im * a.im; }

PF_INLINE vcomplex c_mul(vcomplex a, vcomplex b) {
    return c_make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* c + a b, and c - a b, in four fused operations */
PF_INLINE vcomplex c_add_product(vcomplex c, vcomplex a, vcomplex b) {
    return c_make(c.re + a.re * b.re - a.im * b.im, c.im + a.im * b.re + a.re * b.im);
}

PF_INLINE vcomplex c_sub_product(vcomplex c, vcomplex a, vcomplex b) {
    return c_make(c.re - a.re * b.re + a.im * b.im, c.im - a.im * b.re - a.re * b.im);
}

/* a conj(b) */
PF_INLINE vcomplex c_mul_conj(vcomplex a, vcomplex b) {
    return c_make(a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im);
}

/* The imaginary parts lie `pitch` floats after the real ones. */
PF_INLINE vcomplex c_load(const float *from, int64_t pitch) {
    return c_make(v_load(from), v_load(from + pitch));
}

PF_INLINE void c_store(float *to, int64_t pitch, vcomplex z) {
    v_store(to, z.re);
    v_store(to + pitch, z.im);
}

/* A square root of exp(2 pi i turns), for |turns| < 2^22; exactly 1 at 0.
 *
 * Adding 1.5 * 2^23 rounds to a whole turn. The polynomials are least-squares fits of the sine
 * and cosine on Chebyshev nodes, good to single-precision rounding. */
PF_INLINE vcomplex c_half_turn(vfloat turns) {
    const vfloat r = turns - ((turns + 12582912.0f) - 12582912.0f), u = r * r;
    const vfloat s =
        r * (3.14159264f +
             u * (-5.16771008f + u * (2.55007752f + u * (-0.598291286f + u * 0.0776576603f))));
    const vfloat c =
        1.0f +
        u * (-4.93480215f +
             u * (4.05870955f + u * (-1.33521561f + u * (0.234951738f + u * -0.024417305f))));
    return c_make(c, s);
}

/* exp(i radians), to single-precision rounding for |radians| <= 0.2. */
PF_INLINE vcomplex c_small_turn(vfloat radians) {
    const vfloat u = radians * radians;
    return c_make(1.0f + u * (-0.5f + u * (1.0f / 24)),
                  radians * (1.0f + u * (-1.0f / 6 + u * (1.0f / 120))));
}

/* exp(2 pi i turns) */
PF_INLINE vcomplex c_turn(vfloat turns) {
    const vcomplex half = c_half_turn(turns);
    const vfloat twice = half.im + half.im;
    return c_make(1.0f - twice * half.im, twice * half.re);
}

#endif
