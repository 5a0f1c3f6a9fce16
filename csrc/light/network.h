/* The local physics of a strand for any table of waves. The CPU and the GPU both compile this file.
 *
 * The beams' light passes through the medium. Then each plasma wave in turn exchanges photons over
 * its couplings, and takes one step under the sum of their beats. Then the other light passes. */
#ifndef PF_NETWORK_H
#define PF_NETWORK_H

#include "light/damped.h"
#include "light/pair.h"
#include "light/wave_step.h"

PF_INLINE bool is_present(const pf_light *light, pf_coupling coupling, pf_strand s) {
    return s.z < light->lights[coupling.pump].reach && s.z < light->lights[coupling.daughter].reach;
}

/* What a coupling's light meets of the wave in zone j, for each unit of it, times the factor from
 * b_0 conj(b_1) to a_0 conj(a_1). `flux` is that factor for the wave's own beat. */
PF_INLINE vcomplex matched(const pf_light *light, pf_coupling coupling, const pf_wave_step *step,
                           pf_strand s, int j, vfloat density, vfloat flux) {
    if (!coupling.mismatch)
        return c_make(flux, v_splat(0));
    const float *row = coupling.mismatch + s.z * PF_MISMATCH_ROWS;
    const vfloat turns =
        row[PF_TURNS] + row[PF_LAG] * table_at(wave_table(step, s), PF_DETUNING, j);
    const vfloat own = inverse_mean_index(light->lights[coupling.pump].carrier,
                                          light->lights[coupling.daughter].carrier, density);
    return c_scale(c_turn(turns), own * row[PF_KEPT]);
}

/* One plasma wave, and what its couplings share along a strand. */
typedef struct {
    pf_wave_step step;
    const pf_coupling *couplings;
    pf_table medium;
    float coupling; /* pf_light's, over the wave's length */
    vfloat fluxes[PF_STRAND_ZONES];
    pf_arrival arrivals[PF_STRAND_ZONES]; /* summed over the couplings, as are the `beats` */
    pf_strand_values beats;
} pf_scattering;

/* Adds what this coupling's light, as it enters each zone, would do to the wave. */
PF_INLINE void add_arrivals(const pf_light *light, pf_scattering *all, pf_coupling pair,
                            const pf_overlap *o, pf_strand s, pf_all_light b) {
    PF_EACH_ZONE(j, s) {
        const vfloat density = table_at(all->medium, PF_DENSITY, j);
        const vcomplex match =
            matched(light, pair, &all->step, s, j, density, all->fluxes[owner(s, j)]);
        const pf_arrival one = pair_arrival(b[pair.pump], b[pair.daughter], o, s, j);
        all->arrivals[j].beat = c_add(all->arrivals[j].beat, c_mul_conj(one.beat, match));
        all->arrivals[j].lead += one.lead * c_norm(match) * (density * all->coupling);
    }
}

/* Scatters this coupling's light off the wave, and adds its beat. Returns the photons scattered. */
PF_INLINE vfloat scatter_pair(const pf_light *light, pf_scattering *all, pf_coupling pair,
                              const pf_overlap *o, pf_strand s, pf_all_light b) {
    vfloat photons = v_splat(0);
    PF_EACH_ZONE(j, s) {
        const vfloat density = table_at(all->medium, PF_DENSITY, j);
        const vcomplex match =
            matched(light, pair, &all->step, s, j, density, all->fluxes[owner(s, j)]);
        vcomplex ripple = all->step.met[j];
        if (o->at[PF_PROMPT] != 0) {
            const vfloat prompt = o->at[PF_PROMPT] / (density + o->at[PF_SCREENING]);
            ripple = c_add(ripple, c_scale(all->arrivals[j].beat, prompt));
        }
        const vcomplex h = c_scale(c_mul(ripple, match), density * all->coupling);
        const vcomplex beat = pair_exchange(b[pair.pump], b[pair.daughter], o, s, j, h, &photons);
        all->beats[j] = c_add(all->beats[j], c_mul_conj(beat, match));
    }
    return 4.0f * photons;
}

/* Finds the wave that the light meets, scatters the light off it, and sets its push. Returns the
 * photons scattered. A wave's one coupling stays in the frame of its two rays from the first stage
 * to the last. Several may share a light wave, and so may not. */
PF_INLINE vfloat scatter_pairs(const pf_light *light, pf_scattering *all, pf_strand s,
                               pf_all_light b) {
    const int count = all->step.wave->coupling_count;
    vfloat photons = v_splat(0);
    PF_UNROLL for (int j = 0; j < PF_STRAND_ZONES; j++) {
        all->arrivals[j].beat = all->beats[j] = c_make(v_splat(0), v_splat(0));
        all->arrivals[j].lead = v_splat(0);
    }
    for (int c = 0; c < count; c++) {
        const pf_coupling pair = all->couplings[c];
        if (!is_present(light, pair, s))
            continue;
        const pf_overlap o = overlap_of(pair, s);
        turn_pair(pair, &o, s, 1, b);
        add_arrivals(light, all, pair, &o, s, b);
        if (count > 1)
            turn_pair(pair, &o, s, -1, b);
    }
    PF_EACH_ZONE(j, s) { meet_wave(&all->step, s, j, all->arrivals[j]); }
    for (int c = 0; c < count; c++) {
        const pf_coupling pair = all->couplings[c];
        if (!is_present(light, pair, s))
            continue;
        const pf_overlap o = overlap_of(pair, s);
        if (count > 1)
            turn_pair(pair, &o, s, 1, b);
        photons += scatter_pair(light, all, pair, &o, s, b);
        turn_pair(pair, &o, s, -1, b);
    }
    PF_EACH_ZONE(j, s) { push_wave(&all->step, s, j, all->beats[j]); }
    return photons;
}

PF_INLINE void scatter_off(const pf_light *light, int index, pf_strand s,
                           const pf_strand_medium *medium, pf_all_light b, vfloat tally[]) {
    const pf_plasma_wave *wave = &light->waves[index];
    const pf_coupling first = light->couplings[wave->first_coupling];
    if (!is_present(light, first, s))
        return;
    const bool advance = advances(s.kind.mode, index < light->forward_waves);
    const pf_light_wave *const daughter = &light->lights[first.daughter];
    const pf_passage passage =
        begin_passage(light, daughter, is_forward(light, first.daughter), s, medium);
    pf_scattering all;
    all.couplings = light->couplings + wave->first_coupling;
    all.medium = passage.medium;
    all.coupling = light->coupling * wave->length;
    begin_wave(&all.step, light, wave, s);
    find_fluxes(wave->upper, &passage, s, all.fluxes);
    const vfloat photons = scatter_pairs(light, &all, s, b);
    if (depositing(light, s) && (advance || s.kind.mode == PF_OBSERVE))
        PF_EACH_ZONE(j, s) { deposit_damped(light, &all.step, passage.medium, s, j); }
    if (!advance)
        return;
    advance_wave(light, &all.step, s);
    if (s.kind.mode == PF_DOWN && wave->turns_light)
        turn_kept(daughter->kept + s.z * light_plane(light) + s.first, &all.step, s);
    tally[PF_TO_WAVES] += photons * (wave->upper.frequency - wave->lower.frequency);
    if (wave->tally > 0)
        tally[wave->tally] += photons;
    else if (wave->tally < 0)
        tally[-wave->tally] -= photons;
}

/* Passes the beams' light, or else all the other light, through the medium. */
PF_INLINE void pass_lights(const pf_light *light, bool beams, pf_strand s,
                           const pf_strand_medium *medium, pf_all_light b, vfloat tally[]) {
    for (int i = 0; i < light->light_count; i++) {
        const pf_light_wave *ring = &light->lights[i];
        const bool due = s.kind.mode == PF_OBSERVE || advances(s.kind.mode, is_forward(light, i));
        if (ring->of_beams != beams || s.z >= ring->reach || !due)
            continue;
        pf_passage passage = begin_passage(light, ring, is_forward(light, i), s, medium);
        pass_strand(light, &passage, s, medium, arriving_plane(light, i, s) + s.first, b[i]);
        end_passage(&passage, tally);
    }
}

/* Whether this stage has this light wave in this plane. */
PF_INLINE bool takes_part(const pf_light *light, int index, pf_strand s) {
    return s.z < light->lights[index].reach && (!light->between || light->lights[index].of_beams);
}

PF_INLINE void load_lights(const pf_light *light, pf_strand s, pf_all_light b) {
    const int64_t pitch = light->pitch, floats = light_plane(light);
    for (int i = 0; i < light->light_count; i++) {
        const pf_light_wave *ring = &light->lights[i];
        if (!takes_part(light, i, s))
            continue;
        load_light(arriving_plane(light, i, s) + s.first, pitch, s, b[i]);
        if (s.kind.mode == PF_DOWN && ring->kept)
            store_light(ring->kept + s.z * floats + s.first, pitch, s, b[i]);
    }
}

/* The wave whose turn it is. The first to scatter has the pump to itself, so with several beams
 * the waves of each direction go in reverse at every other zone that light crosses, and no beam is
 * favoured. */
PF_INLINE int wave_in_turn(const pf_light *light, pf_strand s, int turn) {
    const bool several_beams = light->lights[1].of_beams;
    if (!several_beams ||
        (light->step + (uint64_t)(s.z % light->block_planes) + light->between) % 2 == 0)
        return turn;
    const int forward = light->forward_waves;
    return turn < forward ? forward - 1 - turn : light->wave_count - 1 - (turn - forward);
}

PF_INLINE void interact_network(const pf_light *light, pf_strand s, vfloat tally[]) {
    const pf_mode mode = s.kind.mode;
    const int64_t pitch = light->pitch, floats = light_plane(light);
    const bool between = light->between;
    const bool observed = mode == PF_OBSERVE && !between && light->observed >= 0 &&
                          s.z < light->lights[light->observed].reach;
    pf_strand_medium medium;
    pf_all_light b;
    load_lights(light, s, b);
    survey_medium(light, s, &medium);
    if (!between) {
        find_relief(light, s, medium.relief);
        pass_lights(light, true, s, &medium, b, tally);
    }
    if (observed)
        store_light(s.record + s.first, pitch, s, b[light->observed]);

    for (int w = mode == PF_DOWN ? light->forward_waves : 0; w < light->wave_count; w++) {
        if (mode == PF_UP && w == light->forward_waves)
            for (int i = 0; i < light->forward_lights; i++)
                if (s.z < light->lights[i].reach)
                    store_light(s.record + i * floats + s.first, pitch, s, b[i]);
        const int wave = wave_in_turn(light, s, w);
        if (light->waves[wave].between == between && light->waves[wave].live[s.z])
            scatter_off(light, wave, s, &medium, b, tally);
    }

    if (observed)
        average_into(s.record + s.first, pitch, s, b[light->observed]);
    if (!between)
        pass_lights(light, false, s, &medium, b, tally);
    for (int i = 0; i < light->light_count; i++) {
        const bool forward = is_forward(light, i);
        if (takes_part(light, i, s) && advances(mode == PF_OBSERVE ? PF_UP : mode, forward))
            store_light(ring_plane(&light->lights[i], s.block, floats) + s.first, pitch, s, b[i]);
    }
}

#endif
