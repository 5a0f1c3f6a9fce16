/* What the damping of a plasma wave leaves in the plasma. The CPU and the GPU both compile this
 * file. */
#ifndef PF_DAMPED_H
#define PF_DAMPED_H

#include "light/coupling.h"

/* nu dt |sum of d_p y_p|^2 in zone j, as the light meets the wave. */
PF_INLINE vfloat linear_loss(const pf_wave_step *step, pf_strand s, int j) {
    vcomplex rest = step->start[j], sum = c_mul(step->damped_share[owner(s, j)], step->push[j]);
    PF_EACH_POLE(pole, step->wave->poles) {
        const vcomplex state = take_state(step, pole, j, &rest);
        sum = c_add_product(sum, of_pole(&step->shapes, j, pole, PF_DAMPED), state);
    }
    return table_at(wave_table(step, s), PF_DAMPING, j) * c_norm(sum);
}

/* The same for a wave that traps, from the damping that its step will measure and leave. */
PF_INLINE vfloat trapped_loss(const pf_wave_step *step, pf_strand s, int j) {
    const vfloat damping = table_at(wave_table(step, s), PF_DAMPING, j);
    vcomplex rest = step->start[j], sum = c_make(v_splat(0), v_splat(0));
    vfloat area = v_splat(0);
    for (int pole = step->wave->poles - 1; pole >= 0; pole--) {
        const vcomplex residue = of_pole(&step->shapes, j, pole, PF_RESIDUE);
        const vcomplex mean = mean_decay(pole_decay(step, s, j, pole));
        const vcomplex pushed =
            c_add_product(take_state(step, pole, j, &rest), residue, step->push[j]);
        sum = c_add_product(sum, c_mul(of_pole(&step->shapes, j, pole, PF_DAMPED), mean), pushed);
        area += residue.re;
    }
    const vfloat peak = area * damping, per_area = 1.0f / area, lost = 2.0f * peak * c_norm(sum);
    const vfloat before = c_norm(c_add(step->start[j], c_scale(step->push[j], area)));
    const pf_trapped_rates rates =
        trapped_rates(trapping_table(step, s), j, step->wave->ion_wave, zone_plateau(step, s, j),
                      measured_damping(lost, v_max(before - lost, v_splat(0))), peak, per_area);
    return rates.damping * c_norm(step->met[j]) * per_area;
}

/* Quanta are counted by the zone's drive. Where that is faded out, the count is right only for what
 * the light now pushes, taken with a margin of two. The rest of the wave was there before the fade,
 * or has moved in, so it is counted by the whole drive. */
PF_INLINE vfloat unfaded_loss(const pf_wave_step *step, pf_strand s, int j, vfloat damped) {
    const vfloat radians = 6.2831853f * v_abs(table_at(wave_table(step, s), PF_DETUNING, j));
    if (all_under(radians, PF_FADE_FROM))
        return damped;
    const vfloat pushed = 2.0f * v_sqrt(c_norm(step->met[j])) * v_sqrt(c_norm(step->push[j]));
    const vfloat rest = v_max(damped - pushed, v_splat(0));
    return v_min(damped, pushed) + rest * faded(radians, PF_FADE_FROM, PF_FADE_TO);
}

/* An ion wave leaves only the count of its quanta, since their frequency is their zone's own. */
PF_INLINE void deposit_damped(const pf_light *light, const pf_wave_step *step, pf_table medium,
                              pf_strand s, int j) {
    const pf_plasma_wave *wave = step->wave;
    vfloat damped = traps(step, s) ? trapped_loss(step, s, j) : linear_loss(step, s, j);
    if (saturates(step, s))
        damped += step->extra[j] * c_norm(step->met[j]);
    damped = unfaded_loss(step, s, j, damped);
    const vfloat density = table_at(medium, PF_DENSITY, j);
    const vfloat quanta = damped_quanta(damped, table_at(wave_table(step, s), PF_DRIVE, j),
                                        density * light->coupling);
    if (wave->ion_wave) {
        deposit(light, s, wave->quanta_row, j, quanta);
        return;
    }
    const vfloat k = wave->upper.direction * v_sqrt(squared_index(wave->upper, density)) -
                     wave->lower.direction * v_sqrt(squared_index(wave->lower, density));
    deposit(light, s, PF_HEAT, j, quanta * (wave->upper.frequency - wave->lower.frequency));
    deposit(light, s, PF_PUSH, j, quanta * k);
    deposit_across(light, s, j, quanta, wave->upper.kx - wave->lower.kx,
                   wave->upper.ky - wave->lower.ky);
}

#endif
