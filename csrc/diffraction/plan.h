/* How a plane is taken apart. Private to this folder.
 *
 * A row of nx = width * m zones is m vectors of `width` neighbours, where width is the largest
 * divisor of nx that fits the lanes. With x = width * j + lane and the mode k1 + m * k2,
 *
 *     1. `along`, of length m, takes j to k1 in each row, and multiplies by exp(-2 pi i lane
 * k1/nx);
 *     2. `down`, of length ny, takes y to ky in each tile: the ny vectors that share a k1;
 *     3. `across`, of length width, takes lane to k2.
 *
 * Only the last mixes lanes. It is done on a group of as many vectors as there are lanes, which is
 * transposed, transformed, multiplied by the propagator and taken back in one visit.
 *
 * Step 1 streams through the plane and writes the tiles to scratch, each contiguous, so that steps
 * 2 and 3 run in the nearest caches. A tile is padded to whole groups. In a thin plane, with few
 * rows, the tiles are instead laid end to end and groups run across them.
 *
 * A large plane and a copy of it would crowd each other out of the last cache, so it is banded: the
 * tiles of each band of rows go where the band before it was, and only the first band's go to
 * scratch. Tiles are then gathered, a pair at a time, for steps 2 and 3.
 *
 * The propagator depends on k, so it is formed anew for each group, and shared with the same group
 * of the mirror tile, which holds -kx, unless the carrier is tilted. */
#ifndef PF_DIFFRACTION_PLAN_H
#define PF_DIFFRACTION_PLAN_H

#include "diffraction/diffraction.h"
#include "diffraction/transform.h"

#define PF_BAND_ROWS 16

struct pf_diffraction {
    pf_variant variant;
    int64_t nx, ny; /* exchanged if the plane has nx = 1 */
    int width;
    pf_transform along, down, across;
    bool exchanged, thin, banded;
    int64_t tile_step;    /* vectors from one tile to the next */
    int64_t group_count;  /* in a tile, or in the whole of a thin plane */
    int64_t tile_vectors; /* of scratch, with padding; if banded, two tiles and then a band */

    float *lane_twiddles, *scaled_twiddles; /* packed, by tile; the second for the way back */
    int64_t *mirror;                        /* by tile: the tile of -kx */
    float *k1;                              /* by tile; in a thin plane, by vector */
    float *ky, *ky2;                        /* by vector of a tile, or of a thin plane */
    float m_k2[PF_MAX_LANES];
    float kx_unit, kx_unit2;
    double largest_kx, largest_ky, largest_kperp2;

    /* 1 / (nx ny) = scale * (rest[0] + rest[1]), where scale is a power of two. One rounded factor
     * would change the power by the same share on every plane. */
    float scale, rest[2];
};

#ifdef PF_LANES
#include "vector/lanes.h"

/* One plane, and the scratch of the thread that works on it. */
typedef struct {
    const pf_diffraction *plan;
    float *plane;
    int64_t pitch;
    float *scratch;
} pf_workspace;

/* Where row y is kept, by tile, between step 1 and its inverse. */
static inline pf_sequence pf_row_of_tiles(const pf_workspace *w, int64_t y) {
    const int64_t step = w->plan->tile_step * PF_PACKED;
    if (!w->plan->banded)
        return (pf_sequence){w->scratch + y * PF_PACKED, step, PF_LANES};
    const int64_t band = y / PF_BAND_ROWS, zones = PF_BAND_ROWS * w->plan->nx;
    float *home = band ? w->plane + (band - 1) * zones : w->scratch + 2 * step;
    return (pf_sequence){home + y % PF_BAND_ROWS * PF_LANES, PF_BAND_ROWS * PF_LANES,
                         band ? w->pitch : zones};
}

/* Asks for a cache line of real parts and one of imaginary parts. */
PF_INLINE void pf_prefetch(const float *at, int64_t pitch) {
    PF_PREFETCH(at);
    PF_PREFETCH(at + pitch);
}

/* Step 1 and its inverse. */
void PF_VARIANT(pf_rows_forward)(const pf_workspace *w);
void PF_VARIANT(pf_rows_inverse)(const pf_workspace *w);
#endif

PF_DECLARE_VARIANTS(double, pf_diffract,
                    (const pf_diffraction *plan, float *plane, int64_t pitch, double k,
                     const double tilt[2], double dz, float *scratch));

#endif
