/* The local physics of a strand for a star: the laser pumps every other light wave, and each
 * through a plasma wave of its own. Only two light waves are then held at a time. It does what
 * light/network.h does, faster. The CPU and the GPU both compile this file. */
#ifndef PF_STAR_H
#define PF_STAR_H

#include "light/damped.h"
#include "light/wave_step.h"

/* Scatters the laser into light wave `daughter` and, with `advance`, steps their plasma wave.
 * Returns the photons scattered.
 *
 * Each stage is a short loop of its own, so that a processor overlaps the zones' long chains of
 * roots and divisions. */
PF_INLINE vfloat couple_strand(const pf_light *light, int daughter, const pf_passage *passage,
                               pf_strand s, bool advance, float *kept, pf_strand_values laser[],
                               pf_strand_values scattered[]) {
    const pf_plasma_wave *wave = &light->waves[daughter - 1];
    const int64_t pitch = light->pitch;
    const bool observing = s.kind.mode == PF_OBSERVE;
    vfloat flux[PF_STRAND_ZONES];
    pf_rotation rotations[PF_STRAND_ZONES];
    vfloat photons = v_splat(0);
    pf_wave_step step;
    find_fluxes(wave->upper, passage, s, flux);
    begin_wave(&step, light, wave, s);
    const float coupling = light->coupling;
    PF_EACH_ZONE(j, s) {
        const vfloat own = flux[owner(s, j)];
        const vfloat strength = table_at(passage->medium, PF_DENSITY, j) * coupling * own;
        const pf_quotient met =
            meet_wave(&step, s, j, arrival(laser, scattered, s, j, own, strength));
        rotations[j] = rotation_by(c_scale(met.above, strength), met.below);
    }
    PF_EACH_ZONE(j, s) {
        if (!advance)
            fetch_ahead(step.states, 2, pitch, j);
        vcomplex beat;
        PF_EACH_POLARISATION(p, s) {
            const pf_exchange out = exchange(laser[p][j], scattered[p][j], rotations[j]);
            photons += out.photons;
            laser[p][j] = out.pump;
            scattered[p][j] = out.daughter;
            beat = p ? c_add(beat, out.beat) : out.beat;
            if (observing && light->observed == daughter)
                c_store(light_at(s.record + s.first, pitch, p, j), pitch, out.mean_daughter);
        }
        push_wave(&step, s, j, c_scale(beat, flux[owner(s, j)]));
    }
    if (depositing(light, s) && (advance || observing))
        PF_EACH_ZONE(j, s) { deposit_damped(light, &step, passage->medium, s, j); }
    if (!advance)
        return v_splat(0);
    advance_wave(light, &step, s);
    if (s.kind.mode == PF_DOWN)
        turn_kept(kept, &step, s);
    return 4.0f * photons;
}

/* Whether the scattered light is under a millionth of the laser, both as it enters each zone and as
 * the plasma wave would make it. All that it has taken from the laser is then within rounding, and
 * a long step's sweep up can pass it by. */
PF_INLINE bool is_faint(const pf_light *light, const pf_plasma_wave *wave, pf_table medium,
                        pf_strand s, const float *kept, pf_strand_values laser[],
                        pf_strand_values scattered[]) {
    const float *const states = wave->amplitude + s.z * 2 * wave->poles * light->pitch + s.first;
    vfloat brightest = v_splat(0), entering = brightest, ripple = brightest;
    PF_EACH_POLARISATION(p, s) {
        PF_EACH_ZONE(j, s) {
            fetch_ahead(kept + 2 * p * light->pitch, 2, light->pitch, j);
            brightest = v_max(brightest, c_norm(laser[p][j]));
            entering = v_max(entering, c_norm(scattered[p][j]));
        }
    }
    if (!all_under(entering - 1e-6f * brightest, 1e-30f))
        return false;
    PF_EACH_ZONE(j, s) {
        fetch_ahead(states, 2, light->pitch, j);
        const vfloat density = table_at(medium, PF_DENSITY, j);
        const vcomplex own = c_load(states + j * PF_STRAND_GAP, light->pitch);
        ripple = v_max(ripple, c_norm(own) * density * density);
    }
    return all_under(ripple * (light->coupling * light->coupling), 1e-8f);
}

PF_INLINE void scatter_strand(const pf_light *light, int daughter, pf_strand s,
                              const pf_strand_medium *medium, pf_strand_values laser[],
                              vfloat tally[PF_TALLIES]) {
    const pf_light_wave *ring = &light->lights[daughter];
    const pf_plasma_wave *wave = &light->waves[daughter - 1];
    const pf_mode mode = s.kind.mode;
    const bool forward = !s.kind.plain && daughter < light->forward_lights;
    const bool advance = advances(mode, forward);
    const int64_t pitch = light->pitch, floats = 2 * s.kind.polarisations * pitch;
    float *const kept = ring->kept ? ring->kept + s.z * floats + s.first : ring->kept;
    float *const plane = !advance && kept ? kept : ring_plane(ring, s.block, floats) + s.first;
    pf_passage passage = begin_passage(light, ring, forward, s, medium);

    pf_strand_values scattered[2];
    load_light(plane, pitch, s, scattered);
    if (mode == PF_DOWN)
        store_light(kept, pitch, s, scattered);
    if (mode == PF_UP && !forward && wave->live[s.z] &&
        is_faint(light, wave, passage.medium, s, kept, laser, scattered))
        return;
    if (wave->live[s.z])
        tally[PF_TO_WAVES] +=
            couple_strand(light, daughter, &passage, s, advance, kept, laser, scattered) *
            (wave->upper.frequency - passage.carrier.frequency);
    else if (mode == PF_OBSERVE && light->observed == daughter)
        store_light(s.record + s.first, pitch, s, scattered);
    if (advance || (mode == PF_OBSERVE && (forward || depositing(light, s))))
        pass_strand(light, &passage, s, medium, plane, scattered);
    if (advance || forward)
        store_light(plane, pitch, s, scattered);
    end_passage(&passage, tally);
}

PF_INLINE void interact_star(const pf_light *light, pf_strand s, vfloat tally[PF_TALLIES]) {
    const pf_mode mode = s.kind.mode;
    const int64_t pitch = light->pitch;
    const int first_backward = s.kind.plain ? 1 : light->forward_lights;
    float *const plane =
        ring_plane(&light->lights[0], s.block, 2 * s.kind.polarisations * pitch) + s.first;
    const bool observed = mode == PF_OBSERVE && light->observed == 0;
    pf_strand_medium medium;
    survey_medium(light, s, &medium);
    find_relief(light, s, medium.relief);
    pf_strand_values laser[2];
    load_light(mode == PF_DOWN ? s.record + s.first : plane, pitch, s, laser);
    if (mode != PF_DOWN) {
        pf_passage passage = begin_passage(light, &light->lights[0], true, s, &medium);
        pass_strand(light, &passage, s, &medium, plane, laser);
        end_passage(&passage, tally);
    }
    if (observed)
        store_light(s.record + s.first, pitch, s, laser);

    for (int daughter = mode == PF_DOWN ? first_backward : 1; daughter < light->light_count;
         daughter++) {
        if (mode == PF_UP && daughter == first_backward)
            store_light(s.record + s.first, pitch, s, laser);
        if (s.z < light->lights[daughter].reach)
            scatter_strand(light, daughter, s, &medium, laser, tally);
    }

    if (mode != PF_DOWN)
        store_light(plane, pitch, s, laser);
    if (observed)
        average_into(s.record + s.first, pitch, s, laser);
}

#endif
