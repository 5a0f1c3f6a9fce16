/* Moves a plasma wave along one axis, in place. */
#ifndef PF_MOVE_H
#define PF_MOVE_H

#include "vector/variant.h"
#include <stdbool.h>
#include <stdint.h>

enum { PF_MOVE_ROWS = 6 };
enum { PF_MOVE_HALO = 3 }; /* zones that the stencil of waves/stencil.h reaches on each side */

typedef struct {
    float *wave;        /* (3 + planes + 3, rows, pitch): a halo of three planes at each end */
    const float *speed; /* (planes, stride), or one value a plane if uniform */
    const float *edges; /* or null. Along x or y, the neighbouring ranks' zones; see below */
    float scale;        /* positive; speed * scale is the distance moved, in zones */
    int64_t planes, rows, nx, ny, pitch, stride, uniform; /* pairs of re and im, or one real row */
    /* Along z only; see waves/ramp.h. One real row needs only `live`. */
    const float *detuning; /* as `speed`, with `detuning_stride` */
    const int *delay;      /* (3 + planes + 3) */
    const bool *live;      /* (planes): the others are left as they are */
    int64_t detuning_stride;
} pf_moving;

/* Floats of scratch that each thread needs to move along x or y. */
static inline int64_t pf_move_scratch(const pf_moving *m) {
    return m->rows * ((m->nx + 2 * PF_MOVE_HALO) * (m->ny + 2 * PF_MOVE_HALO) + PF_MAX_LANES);
}

/* `axis` is 0 for x, 1 for y, which are periodic, or 2 for z, which reads the halos.
 * `edges` is (planes, rows, ny, 6) along x and (planes, rows, 6, nx) along y: the three zones
 * before the rank's part, then the three after. */
PF_DECLARE_VARIANTS(void, pf_move, (const pf_moving *m, int axis, int threads, float *scratch));

#endif
