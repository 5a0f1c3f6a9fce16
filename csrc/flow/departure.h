/* Stepping the departure from a gentle background, which is marked 0, without stepping that too.
 *
 * The sweep is given the jumps of the departure: of v - v0 for a velocity v, and q0 times that of
 * q / q0 for a density or a temperature q. So it leaves the background exactly as it is. What the
 * held equations have besides is in proportion to the background's slopes. With u the velocity
 * along the line, and ' the derivative along it:
 *
 *     dq/dt = -(u - u0) q (ln q0)'
 *     dv/dt = -(u - u0) v0'
 *     du/dt = -(u - u0) u0' - [Z (Te - Te0) (ln ne0 Te0)' + (Ti - Ti0) (ln ne0 Ti0)'] / mass
 *
 * These are added after the sweep, with the mean of the values before it and after it. */
#ifndef PF_FLOW_DEPARTURE_H
#define PF_FLOW_DEPARTURE_H

#include "flow/fluid.h"
#include "vector/lanes.h"

/* The background's part in the jump of a field. */
PF_INLINE vfloat held_jump(int field, const float *high, const float *background, int64_t gap) {
    const vfloat below = v_load(background), above = v_load(background + gap);
    if (field >= PF_UZ)
        return above - below;
    return (above - below) * ((v_load(high) + v_load(high + gap)) / (below + above));
}

/* The members are those of a pf_line. */
typedef struct {
    const pf_material *ion;
    int normal;
    float step;
    int64_t values, gap, pitch;
    const float *high, *background;
    float *change;
} pf_departure;

PF_INLINE vfloat halfway(const pf_departure *d, int field, int64_t i) {
    const int64_t at = field * d->pitch + i;
    return v_load(d->high + at) - v_load(d->background + at) + 0.5f * v_load(d->change + at);
}

/* A field that is not `sloped` has an even background. */
static void add_slopes(const pf_departure d, const bool sloped[PF_SHARES]) {
    const float per_Te = d.ion->charge / d.ion->mass, per_Ti = 1 / d.ion->mass;
    for (int64_t i = 0; i < d.values; i += PF_LANES) {
        const vfloat slip = halfway(&d, d.normal, i);
        const vfloat electrons = per_Te * halfway(&d, PF_TE, i),
                     ions = per_Ti * halfway(&d, PF_TI, i);
        const vfloat buoyancy[PF_UZ] = {electrons + ions, electrons, ions};
        vfloat push = {0};
        PF_UNROLL_ALWAYS for (int f = 0; f < PF_SHARES; f++) {
            if (!sloped[f])
                continue;
            const float *const held = d.background + f * d.pitch + i;
            float *const change = d.change + f * d.pitch + i;
            vfloat slope = 0.5f * d.step * (v_load(held + d.gap) - v_load(held - d.gap));
            if (f < PF_UZ) {
                slope /= v_load(held);
                push -= slope * buoyancy[f];
                slope *= v_load(held) + halfway(&d, f, i);
            }
            v_store(change, v_load(change) - slip * slope);
        }
        float *const kick = d.change + d.normal * d.pitch + i;
        v_store(kick, v_load(kick) + push);
    }
}

#endif
