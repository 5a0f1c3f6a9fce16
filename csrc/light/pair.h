/* The two light waves of a coupling in one zone, at any angle to each other.
 * The CPU and the GPU both compile this file. */
#ifndef PF_PAIR_H
#define PF_PAIR_H

#include "light/coupling.h"

/* Every light wave along the strand, by its place in the table and its polarisation. */
typedef pf_strand_values pf_all_light[PF_MAX_LIGHT_WAVES][2];

/* A plane's row of a coupling's `overlap`. */
typedef struct {
    float at[PF_OVERLAP_ROWS];
    bool turns;
} pf_overlap;

PF_INLINE pf_overlap overlap_of(pf_coupling coupling, pf_strand s) {
    pf_overlap found = {{1, 0, 1, 0, 1, 1, 0, 1}, false};
    if (coupling.overlap) {
        for (int row = 0; row < PF_OVERLAP_ROWS; row++)
            found.at[row] = coupling.overlap[s.z * PF_OVERLAP_ROWS + row];
        found.turns = found.at[PF_PUMP_SINE] != 0 || found.at[PF_DAUGHTER_SINE] != 0;
    }
    return found;
}

/* Turns the polarisations of a light wave by the angle with this cosine and sine. */
PF_INLINE void turn_light(pf_strand_values b[2], pf_strand s, float cosine, float sine) {
    const vfloat c = v_splat(cosine), t = v_splat(sine);
    PF_EACH_ZONE(j, s) {
        const vcomplex first = b[0][j], second = b[1][j];
        b[0][j] = c_add(c_scale(first, c), c_scale(second, t));
        b[1][j] = c_sub(c_scale(second, c), c_scale(first, t));
    }
}

/* Into the frame of the two rays, if `way` is 1, and back if it is -1. */
PF_INLINE void turn_pair(pf_coupling coupling, const pf_overlap *o, pf_strand s, float way,
                         pf_all_light b) {
    if (s.kind.polarisations == 2 && o->turns) {
        turn_light(b[coupling.pump], s, o->at[PF_PUMP_COSINE], way * o->at[PF_PUMP_SINE]);
        turn_light(b[coupling.daughter], s, o->at[PF_DAUGHTER_COSINE],
                   way * o->at[PF_DAUGHTER_SINE]);
    }
}

/* As `arrival` with a flux and a strength of 1, for light in the frame of the two rays. */
PF_INLINE pf_arrival pair_arrival(pf_strand_values pump[], pf_strand_values daughter[],
                                  const pf_overlap *o, pf_strand s, int j) {
    pf_arrival found = {c_make(v_splat(0), v_splat(0)), v_splat(0)};
    PF_EACH_POLARISATION(p, s) {
        const float factor = o->at[PF_FIRST_FACTOR + p];
        const vcomplex beat = c_mul_conj(pump[p][j], daughter[p][j]);
        found.beat = c_add(found.beat, c_scale(beat, v_splat(factor)));
        found.lead += (c_norm(pump[p][j]) - c_norm(daughter[p][j])) * (factor * factor);
    }
    return found;
}

/* As `exchange`, likewise. Returns b_0 . conj(b_1) in mid-zone, and adds to `photons`. */
PF_INLINE vcomplex pair_exchange(pf_strand_values pump[], pf_strand_values daughter[],
                                 const pf_overlap *o, pf_strand s, int j, vcomplex h,
                                 vfloat *photons) {
    vcomplex beat = c_make(v_splat(0), v_splat(0));
    PF_EACH_POLARISATION(p, s) {
        const vfloat factor = v_splat(o->at[PF_FIRST_FACTOR + p]);
        const pf_exchange out =
            exchange(pump[p][j], daughter[p][j], rotation_by(c_scale(h, factor), v_splat(1)));
        pump[p][j] = out.pump;
        daughter[p][j] = out.daughter;
        *photons += out.photons;
        beat = c_add(beat, c_scale(out.beat, factor));
    }
    return beat;
}

#endif
