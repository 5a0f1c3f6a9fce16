/* A plasma wave along a strand: how strongly it couples two light waves, what its damping leaves in
 * the plasma, and its step. The CPU and the GPU both compile this file. */
#ifndef PF_COUPLING_H
#define PF_COUPLING_H

#include "light/noise.h"
#include "light/passage.h"
#include "light/poles.h"
#include "light/shapes.h"
#include "light/trapping.h"

PF_INLINE pf_random draw_strands(const pf_light *light, uint32_t stream, int64_t z, vuint zone) {
    const vuint strand = zone / PF_STRAND_SPAN * PF_STRAND_GAP + zone % PF_STRAND_GAP;
    return draw(light->seed, stream, light->step, (uint32_t)(light->first_plane + z), strand);
}

/* The factor from b_0 conj(b_1) to a_0 conj(a_1) in each zone. It fades at the daughter's cutoff,
 * which comes before the pump's. */
PF_INLINE void find_fluxes(pf_carrier pump, const pf_passage *daughter, pf_strand s,
                           vfloat flux[PF_STRAND_ZONES]) {
    PF_EACH_OWN(j, s) {
        const vfloat density = table_at(daughter->medium, PF_DENSITY, j);
        flux[j] = inverse_mean_index(pump, daughter->carrier, density);
        if (daughter->cutoff > 0)
            flux[j] *= below_cutoff(density * daughter->cutoff);
    }
}

PF_INLINE void draw_kicks(const pf_light *light, uint32_t stream, pf_table table, pf_strand s,
                          pf_strand_values kicks) {
    if (!s.kind.plain && light->zone_index) {
        /* Part of a plane has other strands than the whole plane, so each zone draws for itself. */
        PF_EACH_ZONE(j, s) {
            const vuint zone = v_load_uint(light->zone_index + s.first + j * PF_STRAND_GAP);
            const pf_random random = draw_strands(light, stream, s.z, zone);
            const vuint place = zone % PF_STRAND_SPAN / PF_STRAND_GAP;
            kicks[j] = random_kick(&random, place, table_at(table, PF_KICK, j));
        }
        return;
    }
    const uint32_t skipped = (uint32_t)(s.first % PF_STRAND_SPAN) / PF_STRAND_GAP;
    const pf_random random = draw_strands(light, stream, s.z, (uint32_t)s.first + v_lane_index());
    PF_EACH_ZONE(j, s) {
        const vuint place = v_splat_uint(skipped + (uint32_t)j);
        kicks[j] = random_kick(&random, place, table_at(table, PF_KICK, j));
    }
}

/* One plasma wave along a strand, in the course of a step. */
typedef struct {
    const pf_plasma_wave *wave;
    pf_table table;
    float *states; /* of the strand's first zone */
    int64_t pitch;
    pf_strand_values start, met;   /* N as the step begins, and as the light meets it */
    pf_strand_values push;         /* -i g dt a_0 conj(a_1), summed over its couplings */
    vfloat extra[PF_STRAND_ZONES]; /* the damping that saturation adds, times dt */
    vfloat share[PF_STRAND_ZONES]; /* of a step's push, that N has taken when the light meets it */
    pf_strand_values damped_share; /* the same for the sum of d_p y_p, if there are deposits */
    pf_strand_shapes shapes;
    bool is_mild; /* whether every pole decays by under PF_MILD_DECAY in a step */
} pf_wave_step;

/* nu s_p dt of a pole in zone j. */
PF_INLINE vcomplex pole_decay(const pf_wave_step *step, int j, int pole) {
    return c_scale(of_pole(&step->shapes, j, pole, PF_RATE), table_at(step->table, PF_DAMPING, j));
}

/* From the last to the first. */
#ifdef __CUDACC__
#define PF_EACH_POLE(pole, count)                                                                  \
    PF_UNROLL for (int pole = PF_MAX_POLES - 1; pole >= 0; pole--) if (pole < (count))
#else
#define PF_EACH_POLE(pole, count) for (int pole = (count) - 1; pole >= 0; pole--)
#endif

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
        step->share[j] = undamped + (damped - undamped) * table_at(step->table, PF_DAMPING, j);
    }
}

PF_INLINE void find_shares(pf_wave_step *step, pf_strand s, bool and_damped) {
    PF_EACH_OWN(j, s) {
        vfloat share = v_splat(0);
        vcomplex damped = c_make(share, share);
        PF_EACH_POLE(pole, step->wave->poles) {
            const vcomplex met = met_share(pole_decay(step, j, pole));
            share += taken_share(of_pole(&step->shapes, j, pole, PF_RESIDUE), met);
            if (and_damped)
                damped = c_add_product(damped, of_pole(&step->shapes, j, pole, PF_NOISE), met);
        }
        step->share[j] = share;
        if (and_damped)
            step->damped_share[j] = damped;
    }
}

PF_INLINE void begin_wave(pf_wave_step *step, const pf_light *light, const pf_plasma_wave *wave,
                          pf_strand s) {
    step->wave = wave;
    step->pitch = light->pitch;
    step->table = plane_table(wave->coefficients, PF_WAVE_ROWS, light->pitch, s);
    step->states = wave->amplitude + s.z * 2 * wave->poles * light->pitch + s.first;
    load_strand(step->states, light->pitch, s, step->start);
    const bool only_meets = s.kind.mode == PF_UP && s.kind.star && light->forward_lights == 1;
    if (only_meets)
        find_shapes(&step->shapes, wave, step->table, s, PF_NOISE);
    else
        find_shapes(&step->shapes, wave, step->table, s,
                    s.kind.plain && !s.kind.traps ? PF_DAMPED : PF_POLE_NUMBERS);
    step->is_mild = all_decay_less(&step->shapes, wave->poles, step->table, s, PF_MILD_DECAY);
    if (!only_meets && depositing(light, s))
        find_shares(step, s, true);
    else if (step->is_mild)
        find_mild_shares(step, s);
    else
        find_shares(step, s, false);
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

/* Finds the N that the light meets in zone j: met = start + share (push - extra met). The push
 * depends on `met` through the scattering, and is taken to first order in it. */
PF_INLINE void meet_wave(pf_wave_step *step, pf_strand s, int j, pf_arrival light) {
    const vfloat share = step->share[owner(s, j)];
    const vfloat drive = table_at(step->table, PF_DRIVE, j) * share;
    const vcomplex known = c_add(step->start[j], push_of(light.beat, drive));
    vfloat divisor = v_max(1.0f - drive * light.lead, v_splat(0.5f));
    if (saturates(step, s)) {
        const vfloat most =
            table_at(step->table, PF_DAMPING, j) * step->wave->saturation * c_norm(known);
        const vfloat guess = divisor + share * most;
        step->extra[j] = most / (guess * guess);
        divisor += share * step->extra[j];
    }
    step->met[j] = c_scale(known, 1.0f / divisor);
}

/* Sets zone j's push from a_0 conj(a_1) in mid-zone. Saturation damps N as a push against it. */
PF_INLINE void push_wave(pf_wave_step *step, pf_strand s, int j, vcomplex beat) {
    step->push[j] = push_of(beat, table_at(step->table, PF_DRIVE, j));
    if (saturates(step, s))
        step->push[j] = c_sub(step->push[j], c_scale(step->met[j], step->extra[j]));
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

/* nu dt |sum of d_p y_p|^2 in zone j, as the light meets the wave. */
PF_INLINE vfloat linear_loss(const pf_wave_step *step, pf_strand s, int j) {
    vcomplex rest = step->start[j], sum = c_mul(step->damped_share[owner(s, j)], step->push[j]);
    PF_EACH_POLE(pole, step->wave->poles) {
        const vcomplex state = take_state(step, pole, j, &rest);
        sum = c_add_product(sum, of_pole(&step->shapes, j, pole, PF_DAMPED), state);
    }
    return table_at(step->table, PF_DAMPING, j) * c_norm(sum);
}

/* The same for a wave that traps, from the damping that its step will measure and leave. */
PF_INLINE vfloat trapped_loss(const pf_wave_step *step, pf_strand s, int j) {
    const vfloat damping = table_at(step->table, PF_DAMPING, j);
    vcomplex rest = step->start[j], sum = c_make(v_splat(0), v_splat(0));
    vfloat area = v_splat(0);
    for (int pole = step->wave->poles - 1; pole >= 0; pole--) {
        const vcomplex residue = of_pole(&step->shapes, j, pole, PF_RESIDUE);
        const vcomplex mean = mean_decay(pole_decay(step, j, pole));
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
PF_INLINE vfloat unfaded_loss(const pf_wave_step *step, int j, vfloat damped) {
    const vfloat radians = 6.2831853f * v_abs(table_at(step->table, PF_DETUNING, j));
    const vfloat within = (PF_FADE_TO - radians) * (1 / (PF_FADE_TO - PF_FADE_FROM));
    const vfloat left = v_min(v_max(within, v_splat(0)), v_splat(1));
    const vfloat pushed = 2.0f * v_sqrt(c_norm(step->met[j])) * v_sqrt(c_norm(step->push[j]));
    const vfloat rest = v_max(damped - pushed, v_splat(0));
    return v_min(damped, pushed) + rest * (left * left * (3.0f - 2.0f * left));
}

/* An ion wave leaves only the count of its quanta, since their frequency is their zone's own. */
PF_INLINE void deposit_damped(const pf_light *light, const pf_wave_step *step, pf_table medium,
                              pf_strand s, int j) {
    const pf_plasma_wave *wave = step->wave;
    vfloat damped = traps(step, s) ? trapped_loss(step, s, j) : linear_loss(step, s, j);
    if (saturates(step, s))
        damped += step->extra[j] * c_norm(step->met[j]);
    damped = unfaded_loss(step, j, damped);
    const vfloat density = table_at(medium, PF_DENSITY, j);
    const vfloat quanta =
        damped_quanta(damped, table_at(step->table, PF_DRIVE, j), density * light->coupling);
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

PF_INLINE void find_turns(const pf_wave_step *step, pf_strand s, pf_strand_values turned) {
    PF_EACH_OWN(j, s) {
        fetch_table_ahead(step->table, PF_WAVE_ROWS, j);
        turned[j] = turned_by(table_at(step->table, PF_DETUNING, j));
    }
}

/* What the step of a wave that traps must remember of its poles. */
typedef struct {
    pf_plateau plateau[PF_STRAND_ZONES];
    pf_strand_values damped;      /* the mean over the step of the sum of d_p y_p */
    vfloat area[PF_STRAND_ZONES]; /* the sum of r_p */
} pf_trapping_step;

/* Steps the trapped particles. The noise falls with the damping, so that its level stays. */
PF_INLINE void begin_trapping(const pf_wave_step *step, pf_strand s, pf_trapping_step *trapping,
                              pf_strand_values kicks) {
    const pf_table rows = trapping_table(step, s);
    PF_EACH_ZONE(j, s) {
        fetch_ahead(trapped_at(step, s, 0), 1, 0, j);
        fetch_table_ahead(rows, PF_RAISING, j);
        trapping->plateau[j] = zone_plateau(step, s, j);
        trapping->damped[j] = c_make(v_splat(0), v_splat(0));
        trapping->area[j] = v_splat(0);
    }
    PF_EACH_ZONE(j, s) {
        const vfloat gone = trapping->plateau[j].flat * (1.0f - table_at(rows, PF_LASTING, j));
        v_store(trapped_at(step, s, j), trapping->plateau[j].held);
        kicks[j] = c_scale(kicks[j], v_sqrt(1.0f - gone));
    }
}

/* Hands back to the stored states what trapping spares of their loss, as a push on N. */
PF_INLINE void end_trapping(const pf_wave_step *step, pf_strand s, const pf_trapping_step *trapping,
                            pf_strand_values total) {
    vfloat damping[PF_STRAND_ZONES], per_area[PF_STRAND_ZONES];
    pf_trapped_rates rates[PF_STRAND_ZONES];
    PF_EACH_ZONE(j, s) {
        const vfloat peak = trapping->area[j] * table_at(step->table, PF_DAMPING, j);
        per_area[j] = s.kind.uniform && j ? per_area[0] : 1.0f / trapping->area[j];
        damping[j] = measured_damping(2.0f * peak * c_norm(trapping->damped[j]), c_norm(total[j]));
    }
    PF_EACH_ZONE(j, s) {
        const vfloat peak = trapping->area[j] * table_at(step->table, PF_DAMPING, j);
        rates[j] = trapped_rates(trapping_table(step, s), j, step->wave->ion_wave,
                                 trapping->plateau[j], damping[j], peak, per_area[j]);
    }
    PF_EACH_ZONE(j, s) {
        const vcomplex gained = restored(total[j], damping[j] - rates[j].damping, rates[j].shift);
        c_store(step->states + j * PF_STRAND_GAP, step->pitch, c_add(total[j], gained));
        total[j] = c_scale(gained, per_area[j]);
    }
    for (int pole = 1; pole < step->wave->poles; pole++)
        PF_EACH_ZONE(j, s) {
            float *const at = step->states + 2 * pole * step->pitch + j * PF_STRAND_GAP;
            const vcomplex residue = of_pole(&step->shapes, j, pole, PF_RESIDUE);
            c_store(at, step->pitch, c_add_product(c_load(at, step->pitch), residue, total[j]));
        }
}

/* Steps one pole's states under the pushes, and stores them. `start` holds the sum of the states
 * that have not been stepped yet, and `met` that of those that have. The first pole comes last, so
 * its state is what is left, and its rows take the whole. */
PF_INLINE void step_pole(pf_wave_step *step, pf_strand s, int pole, bool is_first, bool is_last,
                         pf_strand_values rest, pf_strand_values turned, pf_strand_values kicks,
                         pf_trapping_step *trapping) {
    const pf_strand_shapes *const shapes = &step->shapes;
    float *const states = step->states + 2 * pole * step->pitch;
    pf_strand_values means;
    if (step->is_mild)
        PF_EACH_OWN(j, s) { means[j] = mild_mean_decay(pole_decay(step, j, pole)); }
    else
        PF_EACH_OWN(j, s) { means[j] = mean_decay(pole_decay(step, j, pole)); }
    pf_shared_step shared = shared_step(pole_decay(step, 0, pole), means[0], turned[0]);
    shared.kept = c_mul(shared.kept, of_pole(shapes, 0, pole, PF_NOISE));
    PF_EACH_ZONE(j, s) {
        fetch_ahead(states, 2, step->pitch, j);
        const int own = owner(s, j);
        vcomplex state = is_last ? step->start[j] : rest[j];
        if (!is_first) {
            const vcomplex stored = c_load(states + j * PF_STRAND_GAP, step->pitch);
            rest[j] = c_sub(state, stored);
            state = stored;
        }
        const vcomplex residue = of_pole(shapes, own, pole, PF_RESIDUE);
        const vcomplex pushed = c_add_product(state, residue, step->push[j]);
        if (s.kind.uniform)
            state =
                c_sub_product(c_add_product(pushed, shared.kept, kicks[j]), shared.lost, pushed);
        else
            state = stepped(pushed, c_mul(of_pole(shapes, j, pole, PF_NOISE), kicks[j]),
                            pole_decay(step, j, pole), means[j], turned[j]);
        step->met[j] = is_last ? state : c_add(step->met[j], state);
        c_store(states + j * PF_STRAND_GAP, step->pitch, is_first ? step->met[j] : state);
        if (trapping) {
            const vcomplex damped = c_mul(of_pole(shapes, own, pole, PF_DAMPED), means[own]);
            trapping->damped[j] = c_add_product(trapping->damped[j], damped, pushed);
            trapping->area[j] += residue.re;
        }
    }
}

/* It leaves the new N in `met`. `trapping` is null if the wave does not trap. */
PF_INLINE void step_poles(pf_wave_step *step, pf_strand s, pf_strand_values turned,
                          pf_strand_values kicks, pf_trapping_step *trapping) {
    const int poles = step->wave->poles;
    pf_strand_values rest;
    if (poles == 1) {
        step_pole(step, s, 0, true, true, rest, turned, kicks, trapping);
        return;
    }
    step_pole(step, s, poles - 1, false, true, rest, turned, kicks, trapping);
    if (poles == PF_MAX_POLES)
        step_pole(step, s, 1, false, false, rest, turned, kicks, trapping);
    step_pole(step, s, 0, true, false, rest, turned, kicks, trapping);
}

PF_INLINE void advance_wave(const pf_light *light, pf_wave_step *step, pf_strand s) {
    pf_strand_values turned, kicks;
    find_turns(step, s, turned);
    if (step->wave->noisy)
        draw_kicks(light, step->wave->stream, step->table, s, kicks);
    else
        PF_EACH_ZONE(j, s) { kicks[j] = c_make(v_splat(0), v_splat(0)); }
    if (!traps(step, s)) {
        step_poles(step, s, turned, kicks, (pf_trapping_step *)0);
        return;
    }
    pf_trapping_step trapping;
    begin_trapping(step, s, &trapping, kicks);
    step_poles(step, s, turned, kicks, &trapping);
    end_trapping(step, s, &trapping, step->met);
}

/* In the next long step the laser meets the backscatter that was kept from this one. Light that is
 * off its envelope will have turned by then, as its plasma wave has just turned the other way. A
 * wave too weak to deplete the laser, whose phase is mostly noise, leaves it as it is. */
PF_INLINE void turn_kept(float *kept, const pf_wave_step *step, pf_strand s) {
    PF_EACH_ZONE(j, s) {
        vcomplex turn =
            c_mul_conj(step->start[j], c_load(step->states + j * PF_STRAND_GAP, step->pitch));
        turn.re += 1e-10f;
        turn = c_scale(turn, 1.0f / v_sqrt(c_norm(turn) + 1e-30f));
        PF_EACH_POLARISATION(p, s) {
            float *const at = light_at(kept, step->pitch, p, j);
            c_store(at, step->pitch, c_mul(c_load(at, step->pitch), turn));
        }
    }
}

#endif
