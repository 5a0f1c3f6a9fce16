/* The step of a plasma wave along a strand, once the light has pushed it. The CPU and the GPU both
 * compile this file. */
#ifndef PF_WAVE_STEP_H
#define PF_WAVE_STEP_H

#include "light/coupling.h"
#include "light/noise.h"

PF_INLINE pf_random draw_for(const pf_light *light, uint32_t stream, int64_t z, vuint zone) {
    const vuint eight = zone / PF_NOISE_SPAN * PF_NOISE_GAP + zone % PF_NOISE_GAP;
    return draw(light->seed, stream, light->step, (uint32_t)(light->first_plane + z), eight);
}

PF_INLINE void draw_kicks(const pf_light *light, uint32_t stream, pf_table table, pf_strand s,
                          pf_strand_values kicks) {
    if (!s.kind.plain && light->zone_index) {
        /* Part of a plane has other neighbours than the whole plane, so each zone draws for itself.
         */
        PF_EACH_ZONE(j, s) {
            const vuint zone = v_load_uint(light->zone_index + s.first + j * PF_STRAND_GAP);
            const pf_random random = draw_for(light, stream, s.z, zone);
            const vuint place = zone % PF_NOISE_SPAN / PF_NOISE_GAP;
            kicks[j] = random_kick(&random, place, table_at(table, PF_KICK, j));
        }
        return;
    }
    enum { DRAWS = PF_NOISE_GAP / PF_STRAND_GAP };
    const uint32_t skipped = (uint32_t)(s.first % PF_NOISE_SPAN) / PF_NOISE_GAP;
    pf_random random[DRAWS];
    PF_UNROLL_ALWAYS
    for (uint32_t i = 0; i < DRAWS; i++)
        if (DRAWS <= 2 || i < (uint32_t)s.count) /* two draws overlap, but more would be a waste */
            random[i] = draw_for(light, stream, s.z,
                                 (uint32_t)s.first + i * PF_STRAND_GAP + v_lane_index());
    PF_EACH_ZONE(j, s) {
        const vuint place = v_splat_uint(skipped + (uint32_t)j / DRAWS);
        kicks[j] = random_kick(&random[j % DRAWS], place, table_at(table, PF_KICK, j));
    }
}

PF_INLINE void find_turns(const pf_wave_step *step, pf_strand s, pf_strand_values turned) {
    vfloat largest = v_splat(0);
    PF_EACH_OWN(j, s) {
        largest = v_max(largest, v_abs(table_at(wave_table(step, s), PF_DETUNING, j)));
    }
    if (all_under(largest, PF_GENTLE_TURNS)) {
        PF_EACH_OWN(j, s) {
            turned[j] = gently_turned_by(table_at(wave_table(step, s), PF_DETUNING, j));
        }
    } else {
        PF_EACH_OWN(j, s) { turned[j] = turned_by(table_at(wave_table(step, s), PF_DETUNING, j)); }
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
        const vfloat peak = trapping->area[j] * table_at(wave_table(step, s), PF_DAMPING, j);
        per_area[j] = s.kind.uniform && j ? per_area[0] : 1.0f / trapping->area[j];
        damping[j] = measured_damping(2.0f * peak * c_norm(trapping->damped[j]), c_norm(total[j]));
    }
    PF_EACH_ZONE(j, s) {
        const vfloat peak = trapping->area[j] * table_at(wave_table(step, s), PF_DAMPING, j);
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

PF_INLINE pf_pole_step pole_step(const pf_wave_step *step, pf_strand s, int j, int pole) {
    const vcomplex decay = pole_decay(step, s, j, pole);
    const pf_pole_step found = {decay, step->is_mild ? mild_mean_decay(decay) : mean_decay(decay)};
    return found;
}

/* Steps the states of this many poles under the pushes, and stores them. `trapping` is null if the
 * wave does not trap. If it does, the new N is left in `met`. */
PF_INLINE void step_poles(pf_wave_step *step, pf_strand s, int poles, pf_strand_values turned,
                          pf_strand_values kicks, pf_trapping_step *trapping) {
    const pf_strand_shapes *const shapes = &step->shapes;
    const int64_t pitch = step->pitch;
    pf_shared_step shared[PF_MAX_POLES]; /* for a uniform strand */
    PF_UNROLL_ALWAYS
    for (int pole = 0; pole < poles; pole++)
        shared[pole] =
            shared_step(pole_step(step, s, 0, pole), turned[0], of_pole(shapes, 0, pole, PF_NOISE));
    PF_EACH_ZONE(j, s) {
        fetch_ahead(step->states, 2 * poles, pitch, j);
        const int own = owner(s, j);
        float *const states = step->states + j * PF_STRAND_GAP;
        vcomplex rest = step->start[j], whole = rest;
        PF_UNROLL_ALWAYS
        for (int pole = poles - 1; pole >= 0; pole--) {
            const pf_pole_step by = s.kind.uniform ? shared[pole].own : pole_step(step, s, j, pole);
            const vcomplex residue = of_pole(shapes, own, pole, PF_RESIDUE);
            const vcomplex pushed =
                c_add_product(take_state(step, pole, j, &rest), residue, step->push[j]);
            const vcomplex state =
                s.kind.uniform
                    ? stepped_alike(pushed, kicks[j], &shared[pole])
                    : stepped(pushed, c_mul(of_pole(shapes, j, pole, PF_NOISE), kicks[j]), by,
                              turned[j]);
            whole = pole == poles - 1 ? state : c_add(whole, state);
            c_store(states + 2 * pole * pitch, pitch, pole ? state : whole);
            if (trapping) {
                const vcomplex damped = c_mul(of_pole(shapes, own, pole, PF_DAMPED), by.mean);
                trapping->damped[j] = c_add_product(trapping->damped[j], damped, pushed);
                trapping->area[j] += residue.re;
            }
        }
        if (trapping)
            step->met[j] = whole;
    }
}

/* Each count of poles has a loop of its own. */
PF_INLINE void step_wave(pf_wave_step *step, pf_strand s, pf_strand_values turned,
                         pf_strand_values kicks, pf_trapping_step *trapping) {
    if (step->wave->poles == 1)
        step_poles(step, s, 1, turned, kicks, trapping);
    else if (step->wave->poles == 2)
        step_poles(step, s, 2, turned, kicks, trapping);
    else
        step_poles(step, s, PF_MAX_POLES, turned, kicks, trapping);
}

PF_INLINE void advance_wave(const pf_light *light, pf_wave_step *step, pf_strand s) {
    pf_strand_values turned, kicks;
    find_turns(step, s, turned);
    if (step->wave->noisy)
        draw_kicks(light, step->wave->stream, wave_table(step, s), s, kicks);
    else
        PF_EACH_ZONE(j, s) { kicks[j] = c_make(v_splat(0), v_splat(0)); }
    if (!traps(step, s)) {
        step_wave(step, s, turned, kicks, (pf_trapping_step *)0);
        return;
    }
    pf_trapping_step trapping;
    begin_trapping(step, s, &trapping, kicks);
    step_wave(step, s, turned, kicks, &trapping);
    end_trapping(step, s, &trapping, step->met);
}

/* In the next long step the laser meets the backscatter that was kept from this one. Light that is
 * off its envelope will have turned by then, as its plasma wave has just turned the other way. A
 * wave too weak to deplete the laser, whose phase is mostly noise, leaves it as it is. */
PF_INLINE void turn_kept(float *kept, const pf_wave_step *step, pf_strand s) {
    const float TOO_WEAK = 1e-10f; /* |N|^2 */
    PF_EACH_ZONE(j, s) {
        vcomplex turn =
            c_mul_conj(step->start[j], c_load(step->states + j * PF_STRAND_GAP, step->pitch));
        turn.re += TOO_WEAK;
        turn = c_scale(turn, 1.0f / v_sqrt(c_norm(turn) + 1e-30f));
        PF_EACH_POLARISATION(p, s) {
            float *const at = light_at(kept, step->pitch, p, j);
            c_store(at, step->pitch, c_mul(c_load(at, step->pitch), turn));
        }
    }
}

#endif
