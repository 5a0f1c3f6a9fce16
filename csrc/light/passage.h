/* What the medium does to one light wave along a strand.
 * The CPU and the GPU both compile this file. */
#ifndef PF_PASSAGE_H
#define PF_PASSAGE_H

#include "light/strand.h"
#include "light/zone.h"

/* 1 - Langdon's factor, 0.553 / (1 + (0.27 / alpha)^0.75), to within 0.001 and with no root. */
PF_INLINE vfloat langdon_relief(vfloat alpha) {
    const vfloat x = v_min(alpha, v_splat(1e6f));
    return x * (0.0804060f + x * (5.659429f + x * (11.559951f + x * 0.552689f))) /
           (0.00940491f + x * (2.032643f + x * (19.243934f + x * (22.132443f + x))));
}

/* The plane from which this pass takes a light wave. A sweep of the long step has the light of the
 * other direction from a record. A star keeps none of forward scatter, so there it is the light
 * that has left the block. */
PF_INLINE float *arriving_plane(const pf_light *light, int index, pf_strand s) {
    const pf_light_wave *ring = &light->lights[index];
    const int64_t floats = 2 * s.kind.polarisations * light->pitch;
    if (s.kind.mode == PF_DOWN && index < (s.kind.star ? 1 : light->forward_lights))
        return s.record + index * floats;
    if (s.kind.mode != PF_DOWN && ring->kept)
        return ring->kept + s.z * floats;
    return ring_plane(ring, s.block, floats);
}

/* The share of each zone's absorption that the Langdon effect takes away, under all the light that
 * arrives there. Call it before any of that light has been changed. */
PF_INLINE void find_relief(const pf_light *light, pf_strand s, vfloat relief[PF_STRAND_ZONES]) {
    PF_UNROLL
    for (int j = 0; j < PF_STRAND_ZONES; j++)
        relief[j] = v_splat(0);
    if (!light->temperature)
        return;
    const bool uniform = s.kind.uniform || light->temperature_width == 1;
    const float *const temperature = light->temperature + s.z * light->temperature_width;
    const float scale = uniform ? light->langdon / (*temperature + 1e-9f) : light->langdon;
    for (int i = 0; i < light->light_count; i++) {
        if (s.z >= light->lights[i].reach)
            continue;
        float *const plane = arriving_plane(light, i, s) + s.first;
        const float weight = scale * (float)light->lights[i].path[s.z * PF_PATH_ROWS + PF_SWELLING];
        PF_EACH_POLARISATION(p, s) {
            PF_EACH_ZONE(j, s) {
                relief[j] +=
                    weight * c_norm(c_load(light_at(plane, light->pitch, p, j), light->pitch));
            }
        }
    }
    if (!uniform)
        PF_EACH_ZONE(j, s) {
            fetch_ahead(temperature + s.first, 1, 0, j);
            relief[j] /= v_load_constant(temperature + s.first + j * PF_STRAND_GAP) + 1e-9f;
        }
    PF_EACH_ZONE(j, s) {
        fetch_table_ahead(plane_table(light->medium, PF_MEDIUM_ROWS, light->pitch, s),
                          PF_MEDIUM_ROWS, j);
        relief[j] = langdon_relief(relief[j]);
    }
}

/* What all the light of a strand shares. */
typedef struct {
    vfloat relief[PF_STRAND_ZONES];
    vfloat spread, collisions; /* the largest |n - n_ref|, and the largest PF_COLLISIONS */
} pf_strand_medium;

/* Fills all but the relief. */
PF_INLINE void survey_medium(const pf_light *light, pf_strand s, pf_strand_medium *found) {
    const pf_table medium = plane_table(light->medium, PF_MEDIUM_ROWS, light->pitch, s);
    const float reference = light->reference[s.z];
    vfloat spread = v_splat(0), collisions = v_splat(0);
    PF_EACH_OWN(j, s) {
        spread = v_max(spread, v_abs(table_at(medium, PF_DENSITY, j) - reference));
        collisions = v_max(collisions, table_at(medium, PF_COLLISIONS, j));
    }
    found->spread = spread;
    found->collisions = collisions;
}

typedef struct {
    pf_table medium;
    const float *rim;
    float reference, refraction, opacity, cutoff, direction;
    pf_carrier carrier;
    vfloat absorbed, sideways;
    bool is_gentle;
} pf_passage;

/* In a gentle strand the first terms of the series are right to within rounding. */
#define PF_GENTLE_TURNS 0.032f
#define PF_GENTLE_DEPTH 0.008f

PF_INLINE bool is_gentle(const pf_passage *p, const pf_strand_medium *medium) {
    return all_under(v_abs(medium->spread * p->refraction), PF_GENTLE_TURNS) &&
           all_under(medium->collisions * p->opacity, PF_GENTLE_DEPTH) &&
           all_under((medium->spread + p->reference) * p->cutoff, PF_CUTOFF_FROM);
}

/* `forward` repeats the carrier's direction, for callers that know it at compile time. */
PF_INLINE pf_passage begin_passage(const pf_light *light, const pf_light_wave *ring, bool forward,
                                   pf_strand s, const pf_strand_medium *medium) {
    const double *path = ring->path + s.z * PF_PATH_ROWS;
    const vfloat zero = v_splat(0);
    pf_passage passage = {plane_table(light->medium, PF_MEDIUM_ROWS, light->pitch, s),
                          light->rim ? light->rim + s.first : light->rim,
                          light->reference[s.z],
                          (float)path[PF_REFRACTION],
                          (float)path[PF_OPACITY],
                          ring->cutoff,
                          forward ? 1.0f : -1.0f,
                          ring->carrier,
                          zero,
                          zero,
                          false};
    passage.is_gentle = is_gentle(&passage, medium);
    return passage;
}

/* b <- b turn left, then the rim. */
PF_INLINE void pass_zone(const pf_light *light, pf_passage *p, pf_strand s, int j, vcomplex turn,
                         vfloat left, pf_strand_values b[]) {
    const vfloat power =
        s.kind.polarisations == 1 ? c_norm(b[0][j]) : c_norm(b[0][j]) + c_norm(b[1][j]);
    const vfloat lost = power * ((1.0f - left) * (1.0f + left));
    p->absorbed += lost;
    if (depositing(light, s)) {
        const vfloat k = v_sqrt(squared_index(p->carrier, table_at(p->medium, PF_DENSITY, j)));
        deposit(light, s, PF_QUIVER, j, (power - 0.5f * lost) / k);
        deposit(light, s, PF_HEAT, j, lost * p->carrier.frequency);
        deposit(light, s, PF_PUSH, j, lost * k * p->direction);
        deposit_across(light, s, j, lost, p->carrier.kx, p->carrier.ky);
    }
    if (p->rim) {
        const vfloat inside = v_load_constant(p->rim + j * PF_STRAND_GAP);
        p->sideways += (power - lost) * (1.0f - inside) * (1.0f + inside);
        left *= inside;
    }
    const vcomplex factor = c_scale(turn, left);
    PF_EACH_POLARISATION(i, s) { b[i][j] = c_mul(b[i][j], factor); }
}

/* b <- b exp(-i (wp^2 - wp_ref^2) dz / (2 c^2 k) - kappa dz / 2). `plane` is the light's own.
 *
 * Where a zone takes the share m of the amplitude in weak light, it leaves (1 - m)^(1 - relief).
 * The series of (1 - m)^-relief is cut after m^2, which never makes light. What is left is
 * rounded once, so that a gentle strand and any other agree on the little that a clear zone takes.
 */
PF_INLINE void pass_strand(const pf_light *light, pf_passage *p, pf_strand s,
                           const pf_strand_medium *medium, const float *plane,
                           pf_strand_values b[]) {
    vcomplex turn = c_make(v_splat(1), v_splat(0));
    if (p->is_gentle) {
        const float radians = 6.2831853f * p->refraction;
        PF_EACH_ZONE(j, s) {
            fetch_ahead(plane, 2 * s.kind.polarisations, light->pitch, j);
            if (has_own(s, j))
                turn = c_small_turn((table_at(p->medium, PF_DENSITY, j) - p->reference) * radians);
            const vfloat weak = table_at(p->medium, PF_COLLISIONS, j) * p->opacity;
            const vfloat depth = weak - weak * medium->relief[j];
            pass_zone(light, p, s, j, turn, 1.0f - depth * (1.0f - 0.5f * depth), b);
        }
        return;
    }
    vfloat taken = v_splat(0), rise = taken, bend = taken;
    PF_EACH_ZONE(j, s) {
        fetch_ahead(plane, 2 * s.kind.polarisations, light->pitch, j);
        if (has_own(s, j)) {
            const vfloat density = table_at(p->medium, PF_DENSITY, j);
            const vfloat m = absorbed_share(table_at(p->medium, PF_COLLISIONS, j) * p->opacity);
            taken = m;
            if (p->cutoff > 0)
                taken += (1.0f - m) * (1.0f - below_cutoff(density * p->cutoff));
            rise = (1.0f - taken) * m;
            bend = rise * (0.5f * m);
            rise += bend;
            turn = c_turn((density - p->reference) * p->refraction);
        }
        const vfloat relief = medium->relief[j];
        pass_zone(light, p, s, j, turn, 1.0f - (taken - relief * (rise + relief * bend)), b);
    }
}

PF_INLINE void end_passage(const pf_passage *p, vfloat tally[PF_TALLIES]) {
    tally[PF_ABSORBED] += p->absorbed * p->carrier.frequency;
    tally[PF_SIDEWAYS] += p->sideways * p->carrier.frequency;
}

#endif
