#include "waves/move.h"
#include "vector/denormals.h"
#include "vector/threads.h"
#include "vector/under.h"
#include "waves/ramp.h"
#include <float.h>

/* Zones that go along z together: seven planes of them fit in the first-level cache. */
enum { COLUMNS = 128, REAL_COLUMNS = 512 };

/* A processor's own prefetching does not follow a jump from plane to plane. */
enum { PLANES_AHEAD = 3 };

/* The old values of the last three planes, in the columns that are being moved. */
typedef float planes_below[PF_HALO][PF_MOVE_ROWS][COLUMNS];

/* Moves the vector of zones `at`, and leaves its old value in place of the lowest one below. Only
 * the zones of the stencil from `low` to `high` have any weight. */
PF_INLINE void move_vector(const pf_ramped_weights *weights, int low, int high, float *at,
                           int64_t pitch, int64_t floats, float *const below[], int64_t kept) {
    PF_PREFETCH(at + (PF_HALO + PLANES_AHEAD) * floats);
    PF_PREFETCH(at + (PF_HALO + PLANES_AHEAD) * floats + pitch);
    /* Four short chains of additions, which a processor overlaps. */
    const vcomplex own = c_load(at, pitch);
    vcomplex by_re = c_scale(own, weights->at[PF_HALO].re), by_im = own;
    PF_UNROLL_ALWAYS
    for (int k = low; k <= high; k++) {
        if (k == PF_HALO)
            continue;
        const vcomplex value = k < PF_HALO ? c_load(below[k] + kept, COLUMNS)
                                           : c_load(at + (k - PF_HALO) * floats, pitch);
        const vcomplex part = c_scale(value, weights->at[k].im);
        by_re = c_add(by_re, c_scale(value, weights->at[k].re));
        by_im = k == low ? part : c_add(by_im, part);
    }
    c_store(below[0] + kept, COLUMNS, own);
    c_store(at, pitch, c_make(by_re.re - by_im.im, by_re.im + by_im.re));
}

PF_INLINE void move_part(const pf_moving *m, int64_t z, int64_t first, int64_t count, bool uniform,
                         int low, int high, planes_below old) {
    const int64_t pitch = m->pitch, rows = m->rows, floats = rows * pitch;
    float *const below[] = {old[z % PF_HALO][0], old[(z + 1) % PF_HALO][0],
                            old[(z + 2) % PF_HALO][0]};
    float *const here = m->wave + (z + PF_HALO) * floats + first;
    const float *const speed = m->speed + z * m->stride;
    const float *const detuning = m->detuning + z * m->detuning_stride;
    const float scale = m->scale;
    if (uniform) {
        const pf_ramped_weights weights =
            ramped_weights(v_splat(*speed * scale), c_turn(v_splat(*detuning)), m->delay + z);
        for (int64_t row = 0; row < rows; row += 2)
            for (int64_t i = 0; i < count; i += PF_LANES)
                move_vector(&weights, low, high, here + row * pitch + i, pitch, floats, below,
                            row * COLUMNS + i);
        return;
    }
    vcomplex turns[COLUMNS / PF_LANES];
    for (int64_t i = 0; i < count; i += PF_LANES) {
        PF_PREFETCH(speed + PLANES_AHEAD * m->stride + first + i);
        PF_PREFETCH(detuning + PLANES_AHEAD * m->detuning_stride + first + i);
        turns[i / PF_LANES] = c_turn(v_load(detuning + first + i));
    }
    for (int64_t i = 0; i < count; i += PF_LANES) {
        const pf_ramped_weights weights =
            ramped_weights(v_load(speed + first + i) * scale, turns[i / PF_LANES], m->delay + z);
        for (int64_t row = 0; row < rows; row += 2)
            move_vector(&weights, low, high, here + row * pitch + i, pitch, floats, below,
                        row * COLUMNS + i);
    }
}

/* The far downwind zone has no weight, so zones that all move one way need only six planes. */
PF_INLINE void move_either_way(const pf_moving *m, int64_t z, int64_t first, int64_t count,
                               bool uniform, planes_below old) {
    const float *const speed = m->speed + z * m->stride;
    vfloat least = v_splat(speed[uniform ? 0 : first]), most = least;
    for (int64_t i = first; !uniform && i < first + count; i += PF_LANES) {
        least = v_min(least, v_load(speed + i));
        most = v_max(most, v_load(speed + i));
    }
    if (all_under(-least, FLT_MIN))
        move_part(m, z, first, count, uniform, 0, PF_STENCIL - 2, old);
    else if (all_under(most, FLT_MIN))
        move_part(m, z, first, count, uniform, 1, PF_STENCIL - 1, old);
    else
        move_part(m, z, first, count, uniform, 0, PF_STENCIL - 1, old);
}

static void move_columns(const pf_moving *m, int64_t first, int64_t count) {
    _Alignas(64) planes_below old;
    int64_t kept = 0; /* the first plane whose old values are not yet kept, counting the halo */
    for (int64_t z = 0; z < m->planes; z++) {
        if (!m->live[z])
            continue;
        for (kept = kept > z ? kept : z; kept < z + PF_HALO; kept++)
            for (int64_t row = 0; row < m->rows; row++) {
                const float *const from = m->wave + (kept * m->rows + row) * m->pitch + first;
                for (int64_t i = 0; i < count; i += PF_LANES)
                    v_store(old[kept % PF_HALO][row] + i, v_load(from + i));
            }
        if (m->uniform)
            move_either_way(m, z, first, count, true, old);
        else
            move_either_way(m, z, first, count, false, old);
        kept++;
    }
}

static void move_real_columns(const pf_moving *m, int64_t first, int64_t count) {
    _Alignas(64) float below[REAL_COLUMNS];
    for (int64_t z = 0; z < m->planes; z++) {
        if (!m->live[z])
            continue;
        float *const here = m->wave + (z + PF_HALO) * m->pitch + first;
        const float *const old = z && m->live[z - 1] ? below : here - m->pitch;
        const float *const speed = m->speed + z * m->stride;
        for (int64_t i = 0; i < count; i += PF_LANES) {
            const vfloat courant = m->uniform ? v_splat(*speed) : v_load(speed + first + i);
            const vfloat own = v_load(here + i), above = v_load(here + m->pitch + i);
            v_store(here + i, upwind(courant * m->scale, v_load(old + i), own, above));
            v_store(below + i, own);
        }
    }
}

static int64_t wrapped(int64_t index, int64_t length) { return (index % length + length) % length; }

/* Copies a line between `halo` more values at each end. Without `edges` it wraps. */
static void extend(const float *line, int64_t length, int64_t halo, const float *edges,
                   float *extended) {
    memcpy(extended + halo, line, (size_t)length * sizeof(float));
    for (int64_t k = 0; k < halo; k++) {
        const bool near = halo <= length; /* spares a division */
        extended[k] = edges ? edges[k] : line[near ? length - halo + k : wrapped(k - halo, length)];
        extended[halo + length + k] = edges ? edges[halo + k] : line[near ? k : k % length];
    }
}

/* Moves `length` zones of every row, whose neighbours lie `gap` apart. Their old values are in
 * `extended`, whose rows are `width` long. */
static void move_line(const pf_moving *m, float *line, int64_t length, int64_t gap,
                      const float *speed, const float *extended, int64_t width) {
    const int64_t rows = m->rows, pitch = m->pitch;
    pf_weights weights = departure_weights(v_splat(*speed * m->scale));
    for (int64_t i = 0; i < length; i += PF_LANES) {
        const size_t bytes = (size_t)(length - i) * sizeof(float);
        const bool is_whole = i + PF_LANES <= length;
        if (!m->uniform) {
            vfloat last = {0};
            if (!is_whole)
                memcpy(&last, speed + i, bytes);
            weights = departure_weights((is_whole ? v_load(speed + i) : last) * m->scale);
        }
        for (int64_t row = 0; row < rows; row++) {
            vfloat sum = {0};
            PF_UNROLL_ALWAYS
            for (int k = 0; k < PF_STENCIL; k++)
                sum += weights.at[k] * v_load(extended + row * width + i + k * gap);
            if (is_whole) {
                v_store(line + row * pitch + i, sum);
            } else {
                const vfloat last = sum;
                memcpy(line + row * pitch + i, &last, bytes);
            }
        }
    }
}

/* Along y the whole plane is one line. */
static void move_plane(const pf_moving *m, int64_t z, int axis, float *scratch) {
    const int64_t zones = m->nx * m->ny, length = axis == 0 ? m->nx : zones, lines = zones / length;
    const int64_t gap = axis == 0 ? 1 : m->nx, halo = PF_HALO * gap;
    const int64_t width = length + 2 * halo + PF_LANES;
    for (int64_t line = 0; line < lines; line++) {
        float *const first = m->wave + (z + PF_HALO) * m->rows * m->pitch + line * length;
        for (int64_t row = 0; row < m->rows; row++)
            extend(first + row * m->pitch, length, halo,
                   m->edges ? m->edges + ((z * m->rows + row) * lines + line) * 2 * halo : NULL,
                   scratch + row * width);
        move_line(m, first, length, gap,
                  m->speed + z * m->stride + (m->uniform ? 0 : line * length), scratch, width);
    }
}

void PF_VARIANT(pf_move)(const pf_moving *m, int axis, int threads, float *scratch) {
    const int64_t zones = m->nx * m->ny;
    (void)threads;
#pragma omp parallel num_threads(threads)
    {
        const uint64_t mode = pf_flush_denormals();
        if (axis == 2 && m->rows == 1) {
#pragma omp for schedule(static) nowait
            for (int64_t first = 0; first < zones; first += REAL_COLUMNS)
                move_real_columns(m, first,
                                  zones - first < REAL_COLUMNS ? zones - first : REAL_COLUMNS);
        } else if (axis == 2) {
#pragma omp for schedule(static) nowait
            for (int64_t first = 0; first < zones; first += COLUMNS)
                move_columns(m, first, zones - first < COLUMNS ? zones - first : COLUMNS);
        } else {
#pragma omp for schedule(static) nowait
            for (int64_t z = 0; z < m->planes; z++)
                move_plane(m, z, axis, scratch + pf_thread() * pf_move_scratch(m));
        }
        pf_restore_denormals(mode);
    }
}
