/* Between the rows of a plane and its tiles: step 1 of plan.h.
 *
 * Rows whose vectors are not full go through a copy, since each vector overhangs the next. The
 * lanes beyond the width are never read as modes. */
#include "diffraction/plan.h"

#define ROWS_AHEAD 2

/* A plane of at most this many zones is still in the second-level cache when it is written. */
#define CACHED_ZONES 65536

/* The first stage takes a row out of order, which the processor's own prefetching cannot follow. */
PF_INLINE void prefetch_row(const pf_workspace *w, int64_t y) {
    const int64_t nx = w->plan->nx;
    if (y < 0 || y >= w->plan->ny)
        return;
    for (int64_t at = y * nx; at < (y + 1) * nx; at += PF_LINE_FLOATS)
        pf_prefetch(w->plane + at, w->pitch);
}

/* Takes all the rows at once if each is one butterfly, and returns whether they are. */
static bool took_short_rows(const pf_workspace *w, bool inverse) {
    const pf_diffraction *plan = w->plan;
    if (plan->along.stage_count > 1 || plan->width < PF_LANES || plan->banded)
        return false;
    const pf_sequence rows = {w->plane, PF_LANES, w->pitch}, modes = pf_row_of_tiles(w, 0);
    PF_VARIANT(pf_transform_short)((int)plan->along.length, inverse, plan->ny, plan->nx, &rows,
                                   &modes, inverse ? plan->scaled_twiddles : plan->lane_twiddles);
    return true;
}

void PF_VARIANT(pf_rows_forward)(const pf_workspace *w) {
    if (took_short_rows(w, false))
        return;
    const pf_diffraction *plan = w->plan;
    const int64_t m = plan->along.length, nx = plan->nx, pitch = w->pitch;
    float *work = w->scratch + plan->tile_vectors * PF_PACKED, *copy = work + m * PF_PACKED;
    for (int64_t y = 0; y < ROWS_AHEAD; y++)
        prefetch_row(w, y);
    for (int64_t y = 0; y < plan->ny; y++) {
        prefetch_row(w, y + ROWS_AHEAD);
        const pf_sequence modes = pf_row_of_tiles(w, y);
        pf_sequence row = {w->plane + y * nx, PF_LANES, pitch};
        if (plan->width < PF_LANES) {
            memcpy(copy, row.at, (size_t)nx * sizeof(float));
            memcpy(copy + nx, row.at + pitch, (size_t)nx * sizeof(float));
            row = (pf_sequence){copy, plan->width, nx};
        }
        PF_VARIANT(pf_transform_forward)(&plan->along, &row, &modes, plan->lane_twiddles, work);
    }
}

/* From the last row to the first, so that a band overwrites only tiles that have been read. */
void PF_VARIANT(pf_rows_inverse)(const pf_workspace *w) {
    if (took_short_rows(w, true))
        return;
    const pf_diffraction *plan = w->plan;
    const int64_t m = plan->along.length, nx = plan->nx, pitch = w->pitch;
    float *work = w->scratch + plan->tile_vectors * PF_PACKED, *copy = work + m * PF_PACKED;
    for (int64_t y = plan->ny - 1; y >= 0; y--) {
        if (nx * plan->ny > CACHED_ZONES)
            prefetch_row(w, y - (plan->banded ? 2 * PF_BAND_ROWS : ROWS_AHEAD));
        const pf_sequence modes = pf_row_of_tiles(w, y);
        const pf_sequence row = plan->width < PF_LANES
                                    ? (pf_sequence){work, PF_PACKED, PF_LANES}
                                    : (pf_sequence){w->plane + y * nx, PF_LANES, pitch};
        PF_VARIANT(pf_transform_inverse)(&plan->along, &row, &modes, plan->scaled_twiddles, work);
        for (int part = 0; part < 2 && plan->width < PF_LANES; part++) {
            for (int64_t j = 0; j < m; j++)
                v_store(copy + j * plan->width, v_load(work + j * PF_PACKED + part * PF_LANES));
            memcpy(w->plane + y * nx + part * pitch, copy, (size_t)nx * sizeof(float));
        }
    }
}
