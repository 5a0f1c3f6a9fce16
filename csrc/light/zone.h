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

typedef struct {
    vcomplex pump, daughter;           /* leaving the zone */
    vcomplex mean_pump, mean_daughter; /* half way through it */
    vcomplex beat;                     /* mean_pump conj(mean_daughter) */
} pf_exchange;

/* Scattering off the plasma wave, with H = wp^2 N dz / (8 c^2 sqrt(k_0 k_1)):
 *
 *     b_0' - b_0 = -2i H <b_1>,     b_1' - b_1 = -2i conj(H) <b_0>,     <b> = (b + b') / 2.
 *
 * This is the Cayley form of a rotation by 2 |H|, so it conserves photons for any H. */
PF_INLINE pf_exchange exchange(vcomplex pump, vcomplex daughter, vcomplex h) {
    const vfloat norm = 1.0f / (1.0f + c_norm(h));
    pf_exchange out;
    out.mean_pump = c_scale(c_make(pump.re + h.im * daughter.re + h.re * daughter.im,
                                   pump.im + h.im * daughter.im - h.re * daughter.re),
                            norm);
    out.mean_daughter = c_scale(c_make(daughter.re - h.im * pump.re + h.re * pump.im,
                                       daughter.im - h.im * pump.im - h.re * pump.re),
                                norm);
    const vcomplex twice = c_add(h, h), pumped = out.mean_pump, scattered = out.mean_daughter;
    out.pump = c_make(pump.re + twice.im * scattered.re + twice.re * scattered.im,
                      pump.im + twice.im * scattered.im - twice.re * scattered.re);
    out.daughter = c_make(daughter.re - twice.im * pumped.re + twice.re * pumped.im,
                          daughter.im - twice.im * pumped.im - twice.re * pumped.re);
    out.beat = c_mul_conj(out.mean_pump, out.mean_daughter);
    return out;
}

/* The |b|^2 that an exchange moves from the pump to the daughter. */
PF_INLINE vfloat scattered_photons(vcomplex h, vcomplex beat) {
    return 4.0f * (h.re * beat.im - h.im * beat.re);
}

#endif
