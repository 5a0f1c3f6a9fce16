/* A plasma wave along a strand, as the light meets it and pushes it. The CPU and the GPU both
 * compile this file. */
#ifndef PF_COUPLING_H
#define PF_COUPLING_H

#include "light/passage.h"
#include "light/poles.h"
#include "light/shapes.h"
#include "light/trapping.h"

/* Finds `inverse_mean_index` in each zone by a series about the first, with no root or division.
 * Returns whether they are all so near the first that this is right to within rounding. */
PF_INLINE bool find_near_fluxes(pf_carrier pump, const pf_passage *daughter, pf_strand s,
                                vfloat flux[PF_STRAND_ZONES]) {
    const vfloat density = table_at(daughter->medium, PF_DENSITY, 0);
    const vfloat first = inverse_mean_index(pump, daughter->carrier, density);
    const vfloat per_first = 1.0f / squared_indices(pump, daughter->carrier, density);
    vfloat largest = v_splat(0);
    PF_EACH_OWN(j, s) {
        const vfloat own = table_at(daughter->medium, PF_DENSITY, j);
        const vfloat less = 1.0f - squared_indices(pump, daughter->carrier, own) * per_first;
        flux[j] = first + first * less * (0.25f + less * (5.0f / 32));
        largest = v_max(largest, v_abs(less));
    }
    return all_under(largest, 0.01f);
}

/* The factor from b_0 conj(b_1) to a_0 conj(a_1) in each zone. It fades at the daughter's cutoff,
 * which comes before the pump's. */
PF_INLINE void find_fluxes(pf_carrier pump, const pf_passage *daughter, pf_strand s,
                           vfloat flux[PF_STRAND_ZONES]) {
    if (daughter->is_gentle && !s.kind.uniform && find_near_fluxes(pump, daughter, s, flux))
        return;
    PF_EACH_OWN(j, s) {
        const vfloat density = table_at(daughter->medium, PF_DENSITY, j);
        flux[j] = inverse_mean_index(pump, daughter->carrier, density);
        if (daughter->cutoff > 0)
            flux[j] *= below_cutoff(density * daughter->cutoff);
    }
}

/* One plasma wave along a strand, in the course of a step. */
typedef struct {
    const pf_plasma_wave *wave;
    const float *coefficients; /* of the strand's first zone, as are the `states` */
    float *states;
    int64_t pitch;
    pf_strand_values start, met;   /* N as the step begins, and as the light meets it */
    pf_strand_values push;         /* -i g dt a_0 conj(a_1), summed over its couplings */
    vfloat extra[PF_STRAND_ZONES]; /* the damping that saturation adds, times dt */
    vfloat share[PF_STRAND_ZONES]; /* of a step's push, that N has taken when the light meets it */
    pf_strand_values damped_share; /* the same for the sum of d_p y_p, if there are deposits */
    pf_strand_shapes shapes;
    bool is_mild; /* whether every pole decays by under PF_MILD_DECAY in a step */
} pf_wave_step;

PF_INLINE pf_table wave_table(const pf_wave_step *step, pf_strand s) {
    const pf_table table = {step->coefficients, step->pitch, s.kind.uniform};
    return table;
}

/* nu s_p dt of a pole in zone j. */
PF_INLINE vcomplex pole_decay(const pf_wave_step *step, pf_strand s, int j, int pole) {
    return c_scale(of_pole(&step->shapes, j, pole, PF_RATE),
                   table_at(wave_table(step, s), PF_DAMPING, j));
}

/* The state of a pole in zone j, taking the poles from the last to the first. `rest` starts as N.
 */
PF_INLINE vcomplex take_state(const pf_wave_step *step, int pole, int j, vcomplex *rest) {
    if (pole == 0)
        return *rest;
    const float *from = step->states + 2 * pole * step->pitch;
    const vcomplex state = c_load(from + j * PF_STRAND_GAP, step->pitch);
    *rest = c_sub(*rest, state);
    return state;
}

/* From the last to the first. */
#define PF_EACH_POLE(pole, count)                                                                  \
    PF_UNROLL_ALWAYS for (int pole = PF_MAX_POLES - 1; pole >= 0; pole--) if (pole < (count))

/* With every pole mild, the share is linear in the damping. */
PF_INLINE void find_mild_shares(pf_wave_step *step, pf_strand s) {
    const vcomplex zero = c_make(v_splat(0), v_splat(0));
    vfloat undamped = v_splat(0), damped = v_splat(0);
    PF_EACH_POLE(pole, step->wave->poles) {
        const vcomplex residue = of_pole(&step->shapes, 0, pole, PF_RESIDUE);
        undamped += mild_taken_share(residue, zero);
        damped += mild_taken_share(residue, of_pole(&step->shapes, 0, pole, PF_RATE));
    }
    PF_EACH_ZONE(j, s) {
        step->share[j] =
            undamped + (damped - undamped) * table_at(wave_table(step, s), PF_DAMPING, j);
    }
}

PF_INLINE void find_shares(pf_wave_step *step, pf_strand s, bool and_damped) {
    PF_EACH_OWN(j, s) {
        const vfloat damping = table_at(wave_table(step, s), PF_DAMPING, j);
        vfloat share = v_splat(0);
        vcomplex damped = c_make(share, share);
        PF_EACH_POLE(pole, step->wave->poles) {
            const vcomplex below = met_divisor(of_pole(&step->shapes, j, pole, PF_RATE), damping);
            const vcomplex residue = of_pole(&step->shapes, j, pole, PF_RESIDUE);
            const vfloat per_norm = 1.0f / c_norm(below);
            share += c_mul_conj(residue, below).re * per_norm;
            if (and_damped)
                damped = c_add(damped,
                               c_scale(c_mul_conj(of_pole(&step->shapes, j, pole, PF_NOISE), below),
                                       per_norm));
        }
        step->share[j] = share;
        if (and_damped)
            step->damped_share[j] = damped;
    }
}

PF_INLINE void point_at_wave(pf_wave_step *step, const pf_light *light, const pf_plasma_wave *wave,
                             pf_strand s) {
    step->wave = wave;
    step->pitch = light->pitch;
    step->coefficients = plane_table(wave->coefficients, PF_WAVE_ROWS, light->pitch, s).values;
    step->states = wave->amplitude + s.z * 2 * wave->poles * light->pitch + s.first;
}

PF_INLINE float *kept_shares(const pf_wave_step *step, pf_strand s) {
    return step->wave->shares + s.z * step->pitch + s.first;
}

PF_INLINE void begin_wave(pf_wave_step *step, const pf_light *light, const pf_plasma_wave *wave,
                          pf_strand s) {
    point_at_wave(step, light, wave, s);
    load_strand(step->states, light->pitch, s, step->start);
    const pf_table table = wave_table(step, s);
    const bool only_meets = s.kind.mode == PF_UP && s.kind.star && light->forward_lights == 1;
    const bool and_damped = !only_meets && depositing(light, s);
    const bool are_kept = s.kind.mode != PF_CLASSICAL && !s.kind.uniform && wave->shares;
    if (!(only_meets && are_kept)) {
        const bool needs_all = !s.kind.plain || s.kind.traps;
        find_shapes(&step->shapes, wave, table, s, needs_all ? PF_POLE_NUMBERS : PF_DAMPED);
        step->is_mild = all_decay_less(&step->shapes, wave->poles, table, s, PF_MILD_DECAY);
    }
    if (and_damped) {
        find_shares(step, s, true);
    } else if (are_kept) {
        PF_EACH_ZONE(j, s) {
            fetch_ahead(kept_shares(step, s), 1, 0, j);
            step->share[j] = v_load(kept_shares(step, s) + j * PF_STRAND_GAP);
        }
    } else if (step->is_mild) {
        find_mild_shares(step, s);
    } else {
        find_shares(step, s, false);
    }
}

PF_INLINE bool saturates(const pf_wave_step *step, pf_strand s) {
    return !s.kind.plain && step->wave->saturation > 0;
}

PF_INLINE bool traps(const pf_wave_step *step, pf_strand s) {
    return s.kind.traps && step->wave->trapping;
}

PF_INLINE pf_table trapping_table(const pf_wave_step *step, pf_strand s) {
    return plane_table(step->wave->trapping, PF_TRAP_ROWS, step->pitch, s);
}

PF_INLINE float *trapped_at(const pf_wave_step *step, pf_strand s, int j) {
    return step->wave->trapped + s.z * step->pitch + s.first + j * PF_STRAND_GAP;
}

PF_INLINE pf_plateau zone_plateau(const pf_wave_step *step, pf_strand s, int j) {
    return find_plateau(trapping_table(step, s), j, v_load(trapped_at(step, s, j)),
                        c_norm(step->met[j]));
}

/* What one coupling's light, as it enters a zone, would do to the wave. */
typedef struct {
    vcomplex beat; /* a_0 conj(a_1) */
    vfloat lead;   /* the beat across the zone is greater by i lead N, as the light scatters */
} pf_arrival;

/* `strength` is H / N of `exchange`. */
PF_INLINE pf_arrival arrival(pf_strand_values pump[], pf_strand_values daughter[], pf_strand s,
                             int j, vfloat flux, vfloat strength) {
    vcomplex beat = c_mul_conj(pump[0][j], daughter[0][j]);
    vfloat excess = c_norm(pump[0][j]) - c_norm(daughter[0][j]);
    if (s.kind.polarisations == 2) {
        beat = c_add(beat, c_mul_conj(pump[1][j], daughter[1][j]));
        excess += c_norm(pump[1][j]) - c_norm(daughter[1][j]);
    }
    const pf_arrival found = {c_scale(beat, flux), excess * flux * strength};
    return found;
}

typedef struct {
    vcomplex above;
    vfloat below;
} pf_quotient;

/* The N that the light meets in zone j: met = start + share (push - extra met). The push
 * depends on `met` through the scattering, and is taken to first order in it. A plain strand
 * needs only the quotient; any other also keeps its value. */
PF_INLINE pf_quotient meet_wave(pf_wave_step *step, pf_strand s, int j, pf_arrival light) {
    const vfloat share = step->share[owner(s, j)];
    const vfloat drive = table_at(wave_table(step, s), PF_DRIVE, j) * share;
    const vcomplex known = c_add(step->start[j], push_of(light.beat, drive));
    vfloat divisor = v_max(1.0f - drive * light.lead, v_splat(0.5f));
    if (saturates(step, s)) {
        const vfloat most =
            table_at(wave_table(step, s), PF_DAMPING, j) * step->wave->saturation * c_norm(known);
        const vfloat guess = divisor + share * most;
        step->extra[j] = most / (guess * guess);
        divisor += share * step->extra[j];
    }
    if (!s.kind.plain || s.kind.traps)
        step->met[j] = c_scale(known, 1.0f / divisor);
    const pf_quotient met = {known, divisor};
    return met;
}

/* Sets zone j's push from a_0 conj(a_1) in mid-zone. Saturation damps N as a push against it. */
PF_INLINE void push_wave(pf_wave_step *step, pf_strand s, int j, vcomplex beat) {
    if (s.kind.mode != PF_UP)
        fetch_table_ahead(wave_table(step, s), PF_WAVE_ROWS, j);
    else if (!s.kind.uniform)
        fetch_ahead(step->coefficients + PF_DRIVE * step->pitch, 1, 0, j);
    step->push[j] = push_of(beat, table_at(wave_table(step, s), PF_DRIVE, j));
    if (saturates(step, s))
        step->push[j] = c_sub(step->push[j], c_scale(step->met[j], step->extra[j]));
}

#endif
