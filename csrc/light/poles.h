/* One zone of a plasma wave with several poles. The CPU and the GPU both compile this file.
 *
 * The wave is N = sum of y_p, and each state obeys
 *
 *     dy_p/dt = -(nu s_p + i detuning) y_p - i g r_p a_0 conj(a_1) + n_p noise.
 *
 * nu, the detuning and g are the zone's own. The numbers s_p, r_p and n_p are those of its shape.
 * A step is the midpoint rule in the frame that turns with the detuning: the beat gives a push
 * -i g dt a_0 conj(a_1), the light meets the wave half way through that push, and the states then
 * decay and turn. The gain therefore depends only on how far the light is from the resonance, and
 * not on how far either is from the envelope. */
#ifndef PF_POLES_H
#define PF_POLES_H

#include "vector/complex.h"

/* (1 - exp(-z)) / z for Re z >= 0: the mean of the decay over a step. It is a rational function of
 * third order, whose exp(-z) never amplifies and tends to 0 for a large z. */
PF_INLINE vcomplex mean_decay(vcomplex z) {
    const vcomplex above = c_make(1.0f + z.re * (1.0f / 6), z.im * (1.0f / 6));
    const vcomplex whole = c_make(1.0f + z.re * (above.re - 1.0f / 3) - z.im * above.im,
                                  z.im * (2.0f / 3 + z.re * (1.0f / 3)));
    return c_scale(c_mul_conj(above, whole), 1.0f / c_norm(whole));
}

/* Up to this |z|, the first terms of the series in z give the same step to within rounding. */
#define PF_MILD_DECAY 0.06f

PF_INLINE vcomplex mild_mean_decay(vcomplex z) {
    const vcomplex inner = c_make(0.5f - z.re * (1.0f / 6), z.im * (-1.0f / 6));
    return c_sub_product(c_make(v_splat(1), v_splat(0)), z, inner);
}

/* 1 - exp(-2 pi i turns), which loses no digits for a small angle. */
PF_INLINE vcomplex turned_by(vfloat turns) {
    const vcomplex half = c_half_turn(turns);
    const vfloat twice = half.im + half.im;
    return c_make(twice * half.im, twice * half.re);
}

/* The same for under 0.2 rad. */
PF_INLINE vcomplex gently_turned_by(vfloat turns) {
    const vfloat radians = 6.2831853f * turns, u = radians * radians;
    return c_make(u * (0.5f + u * (-1.0f / 24 + u * (1.0f / 720))), c_small_turn(radians).im);
}

PF_INLINE vcomplex push_of(vcomplex beat, vfloat drive) {
    return c_make(drive * beat.im, -drive * beat.re);
}

/* A state has taken 1 over this of a step's push when the light meets it. That is a half for a
 * narrow pole, and falls so that the steady response on the pole is exact. N takes the real part of
 * that share of each residue. `rate` is s_p, and `damping` is nu dt. */
PF_INLINE vcomplex met_divisor(vcomplex rate, vfloat damping) {
    const vfloat third = damping * (1.0f / 3);
    return c_make(2.0f + third * rate.re, third * rate.im);
}

PF_INLINE vfloat mild_taken_share(vcomplex residue, vcomplex decay) {
    return residue.re * (0.5f - decay.re * (1.0f / 12)) + residue.im * (decay.im * (1.0f / 12));
}

typedef struct {
    vcomplex decay, mean; /* nu s_p dt, and its mean_decay */
} pf_pole_step;

/* A state, with its push, after a step. `turned` is turned_by(detuning). The kick acts evenly
 * through the step, so a broad pole keeps little of it. */
PF_INLINE vcomplex stepped(vcomplex pushed, vcomplex kick, pf_pole_step by, vcomplex turned) {
    const vcomplex left = c_add_product(pushed, by.mean, c_sub_product(kick, by.decay, pushed));
    return c_sub_product(left, turned, left);
}

/* The same step for many zones that have one decay, one turn and one n_p: a state with its push
 * loses the share `lost` of itself, and gains `kept` times the zone's kick. */
typedef struct {
    pf_pole_step own;
    vcomplex lost, kept;
} pf_shared_step;

PF_INLINE pf_shared_step shared_step(pf_pole_step by, vcomplex turned, vcomplex noise) {
    const vcomplex kept = c_sub_product(by.mean, turned, by.mean);
    const pf_shared_step step = {by, c_add_product(turned, kept, by.decay), c_mul(kept, noise)};
    return step;
}

PF_INLINE vcomplex stepped_alike(vcomplex pushed, vcomplex kick, const pf_shared_step *by) {
    return c_sub_product(c_add_product(pushed, by->kept, kick), by->lost, pushed);
}

/* The quanta that damping takes in a step, in the units of |b|^2: one for each photon that the wave
 * has scattered. `damped` is nu dt |sum of d_p y_p|^2, which is nu dt |N|^2 for one pole. */
PF_INLINE vfloat damped_quanta(vfloat damped, vfloat drive, vfloat coupling) {
    return 4.0f * damped * coupling * (drive / (drive * drive + 1e-30f));
}

#endif
