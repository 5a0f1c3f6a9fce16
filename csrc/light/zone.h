/* The physics of one zone. The CPU and the GPU both compile this file. */
#ifndef PF_ZONE_H
#define PF_ZONE_H

#include "light/light.h"
#include "vector/complex.h"
#include "vector/fade.h"

/* The share of the amplitude that absorption takes, 1 - exp(-depth) with depth = kappa dz / 2.
 * This form stays in [0, 1] however opaque the zone is, and loses no digits however clear. */
PF_INLINE vfloat absorbed_share(vfloat depth) {
    const vfloat x = v_min(depth, v_splat(1e6f));
    const vfloat grown = x * (1.0f + x * (0.5f + x * (1.0f / 6.0f)));
    return grown / (1.0f + grown);
}

/* Switches a wave off as it nears its own critical density. */
PF_INLINE vfloat below_cutoff(vfloat share_of_critical) {
    return faded(share_of_critical, PF_CUTOFF_FROM, 1);
}

/* (k_z c / w_0)^2 of a light wave, held where its speed along z would fall under PF_SLOWEST. */
PF_INLINE vfloat squared_index(pf_carrier carrier, vfloat density) {
    const float critical = carrier.frequency * carrier.frequency;
    const float turning = critical - (carrier.kx * carrier.kx + carrier.ky * carrier.ky);
    return v_max(turning - density, v_splat(PF_SLOWEST * PF_SLOWEST * critical));
}

PF_INLINE vfloat squared_indices(pf_carrier pump, pf_carrier daughter, vfloat density) {
    return squared_index(pump, density) * squared_index(daughter, density);
}

/* w_0 / (c sqrt(k_0 k_1)), which turns b_0 conj(b_1) into a_0 conj(a_1). */
PF_INLINE vfloat inverse_mean_index(pf_carrier pump, pf_carrier daughter, vfloat density) {
    return 1.0f / v_sqrt(v_sqrt(squared_indices(pump, daughter, density)));
}

/* Scattering off the plasma wave, with H = wp^2 N dz / (8 c^2 sqrt(k_0 k_1)):
 *
 *     b_0' - b_0 = -2i H <b_1>,     b_1' - b_1 = -2i conj(H) <b_0>,     <b> = (b + b') / 2.
 *
 * This is the Cayley form of a rotation by 2 |H|, so it conserves photons for any H. Its numbers
 * are H and |H|^2, each over 1 + |H|^2. */
typedef struct {
    vcomplex across;
    vfloat own;
} pf_rotation;

/* For H = above / below. */
PF_INLINE pf_rotation rotation_by(vcomplex above, vfloat below) {
    const vfloat squared = c_norm(above), per_whole = 1.0f / (squared + below * below);
    const pf_rotation found = {c_scale(above, below * per_whole), squared * per_whole};
    return found;
}

typedef struct {
    vcomplex pump, daughter; /* leaving the zone */
    vcomplex mean_daughter;  /* half way through it */
    vcomplex beat;           /* <b_0> conj(<b_1>) */
    vfloat photons;          /* a quarter of the |b|^2 that the pump gives to the daughter */
} pf_exchange;

PF_INLINE pf_exchange exchange(vcomplex pump, vcomplex daughter, pf_rotation by) {
    const vcomplex g = by.across;
    const vcomplex given = c_make(by.own * pump.re - g.im * daughter.re - g.re * daughter.im,
                                  by.own * pump.im - g.im * daughter.im + g.re * daughter.re);
    const vcomplex taken = c_make(g.re * pump.im - g.im * pump.re - by.own * daughter.re,
                                  -(g.re * pump.re) - g.im * pump.im - by.own * daughter.im);
    pf_exchange out;
    out.pump = c_make(pump.re - 2.0f * given.re, pump.im - 2.0f * given.im);
    out.daughter = c_make(daughter.re + 2.0f * taken.re, daughter.im + 2.0f * taken.im);
    out.mean_daughter = c_add(daughter, taken);
    out.beat = c_mul_conj(c_sub(pump, given), out.mean_daughter);
    out.photons = taken.re * out.mean_daughter.re + taken.im * out.mean_daughter.im;
    return out;
}

#endif
