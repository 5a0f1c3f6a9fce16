/* The step of a plasma wave along a strand, once the light has pushed it. The CPU and the GPU both
 * compile this file. */
#ifndef PF_WAVE_STEP_H
#define PF_WAVE_STEP_H

#include "light/coupling.h"
#include "light/noise.h"

PF_INLINE pf_random draw_strands(const pf_light *light, uint32_t stream, int64_t z, vuint zone) {
    const vuint strand = zone / PF_STRAND_SPAN * PF_STRAND_GAP + zone % PF_STRAND_GAP;
    return draw(light->seed, stream, light->step, (uint32_t)(light->first_plane + z), strand);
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

PF_INLINE void find_turns(const pf_wave_step *step, pf_strand s, pf_strand_values turned) {
    vfloat largest = v_splat(0);
    PF_EACH_OWN(j, s) {
        fetch_table_ahead(step->table, PF_WAVE_ROWS, j);
        largest = v_max(largest, v_abs(table_at(step->table, PF_DETUNING, j)));
    }
    if (all_under(largest, PF_GENTLE_TURNS)) {
        PF_EACH_OWN(j, s) { turned[j] = gently_turned_by(table_at(step->table, PF_DETUNING, j)); }
    } else {
        PF_EACH_OWN(j, s) { turned[j] = turned_by(table_at(step->table, PF_DETUNING, j)); }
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

/* Steps one pole's states under the pushes, and stores them. The poles go from the last to the
 * first. `rest` holds the sum of the states that are still to be stepped, and `met` that of the
 * others. So the first pole's state is what is left, and its rows take the whole. */
PF_INLINE void step_pole(pf_wave_step *step, pf_strand s, int pole, bool is_first, bool is_last,
                         pf_strand_values rest, pf_strand_values turned, pf_strand_values kicks,
                         pf_trapping_step *trapping) {
    const pf_strand_shapes *const shapes = &step->shapes;
    float *const states = step->states + 2 * pole * step->pitch;
    pf_strand_values means;
    if (step->is_mild) {
        PF_EACH_OWN(j, s) { means[j] = mild_mean_decay(pole_decay(step, j, pole)); }
    } else {
        PF_EACH_OWN(j, s) { means[j] = mean_decay(pole_decay(step, j, pole)); }
    }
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
