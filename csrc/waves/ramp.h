/* Moving a plasma wave along z. The CPU and the GPU both compile this file.
 *
 * Light that is off its envelope's frequency has a phase that steps from one slot of its ring to
 * the next, by up to several radians. It prints that ramp on the wave that it drives, and no
 * interpolation could follow it. So the ramp of the light that resonates in a zone is taken out of
 * that zone's neighbours first. */
#ifndef PF_RAMP_H
#define PF_RAMP_H

#include "vector/complex.h"
#include "waves/stencil.h"

typedef struct {
    vcomplex at[PF_STENCIL];
} pf_ramped_weights;

/* factor * turn^slots, for a turn of size 1. */
PF_INLINE vcomplex turned(vcomplex factor, vcomplex turn, int slots) {
    for (; slots > 0; slots--)
        factor = c_mul(factor, turn);
    for (; slots < 0; slots++)
        factor = c_mul_conj(factor, turn);
    return factor;
}

/* `turn` is c_turn of the detuning, and `delay` has the light's slot at each zone of the stencil.
 */
PF_INLINE pf_ramped_weights ramped_weights(vfloat courant, vcomplex turn, const int *delay) {
    const pf_weights plain = departure_weights(courant);
    const vcomplex one = c_make(v_splat(1), v_splat(0));
    vcomplex above = one, below = one;
    pf_ramped_weights weights;
    weights.at[PF_HALO] = c_make(plain.at[PF_HALO], v_splat(0));
    PF_UNROLL_ALWAYS
    for (int k = 1; k <= PF_HALO; k++) {
        above = turned(above, turn, delay[PF_HALO + k - 1] - delay[PF_HALO + k]);
        below = turned(below, turn, delay[PF_HALO - k + 1] - delay[PF_HALO - k]);
        weights.at[PF_HALO + k] = c_scale(above, plain.at[PF_HALO + k]);
        weights.at[PF_HALO - k] = c_scale(below, plain.at[PF_HALO - k]);
    }
    return weights;
}

#endif
