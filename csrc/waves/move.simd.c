#include "waves/move.h"
#include "vector/denormals.h"
#include "vector/threads.h"
#include "waves/ramp.h"

/* Zones that go along z together: seven planes of them fit in the first-level cache. */
enum { COLUMNS = 128, REAL_COLUMNS = 512 };

/* A processor's own prefetching does not follow a jump from plane to plane. */
enum { PLANES_AHEAD = 3 };

typedef float plane_part[PF_MOVE_ROWS][COLUMNS];

/* Moves plane z, from the old values of the planes about it. */
static void move_part(const pf_moving *m, int64_t z, int64_t first, int64_t count,
                      const plane_part old[PF_STENCIL]) {
    const int64_t pitch = m->pitch, floats = m->rows * pitch;
    const float *rows[PF_STENCIL];
    for (int k = 0; k < PF_STENCIL; k++)
        rows[k] = old[(z + k) % PF_STENCIL][0];
    float *const to = m->wave + (z + PF_HALO) * floats + first;
    const float *const speed = m->speed + z * m->stride;
    const float *const detuning = m->detuning + z * m->detuning_stride;
    pf_ramped_weights weights;
    for (int64_t i = 0; i < count; i += PF_LANES) {
        if (!m->uniform) {
            PF_PREFETCH(speed + PLANES_AHEAD * m->stride + first + i);
            PF_PREFETCH(detuning + PLANES_AHEAD * m->detuning_stride + first + i);
            weights = ramped_weights(v_load(speed + first + i) * m->scale,
                                     v_load(detuning + first + i), m->delay + z);
        } else if (i == 0) {
            weights = ramped_weights(v_splat(*speed * m->scale), v_splat(*detuning), m->delay + z);
        }
        for (int64_t row = 0; row < m->rows; row += 2) {
            PF_PREFETCH(to + (PF_HALO + PLANES_AHEAD) * floats + row * pitch + i);
            PF_PREFETCH(to + (PF_HALO + PLANES_AHEAD) * floats + (row + 1) * pitch + i);
            /* Four short chains of additions, which a processor overlaps. */
            vcomplex by_re = c_make(v_splat(0), v_splat(0)), by_im = by_re;
            PF_UNROLL_ALWAYS
            for (int k = 0; k < PF_STENCIL; k++) {
                const vcomplex value = c_load(rows[k] + row * COLUMNS + i, COLUMNS);
                by_re = c_add(by_re, c_scale(value, weights.at[k].re));
                if (k != PF_HALO)
                    by_im = c_add(by_im, c_scale(value, weights.at[k].im));
            }
            c_store(to + row * pitch + i, pitch, c_make(by_re.re - by_im.im, by_re.im + by_im.re));
        }
    }
}

static void move_columns(const pf_moving *m, int64_t first, int64_t count) {
    _Alignas(64) plane_part old[PF_STENCIL];
    int64_t ahead = 0; /* the next plane to be copied, counting the halo */
    for (int64_t z = 0; z < m->planes; z++) {
        if (!m->live[z])
            continue;
        for (ahead = ahead > z ? ahead : z; ahead < z + PF_STENCIL; ahead++)
            for (int64_t row = 0; row < m->rows; row++) {
                const float *const from = m->wave + (ahead * m->rows + row) * m->pitch + first;
                for (int64_t i = 0; i < count; i += PF_LANES)
                    v_store(old[ahead % PF_STENCIL][row] + i, v_load(from + i));
            }
        move_part(m, z, first, count, (const plane_part *)old);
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

/* Moves `length` values whose neighbours lie `gap` apart. Without `edges` they wrap. */
static void move_line(float *line, int64_t length, int64_t gap, const float *edges,
                      const float *courant, bool uniform, float *extended, float *moved) {
    const int64_t halo = PF_HALO * gap;
    memcpy(extended + halo, line, (size_t)length * sizeof(float));
    for (int64_t k = 0; k < halo; k++) {
        const bool near = halo <= length; /* spares a division */
        extended[k] = edges ? edges[k] : line[near ? length - halo + k : wrapped(k - halo, length)];
        extended[halo + length + k] = edges ? edges[halo + k] : line[near ? k : k % length];
    }
    pf_weights weights = departure_weights(v_splat(*courant));
    for (int64_t i = 0; i < length; i += PF_LANES) {
        if (!uniform)
            weights = departure_weights(v_load(courant + i));
        vfloat sum = {0};
        for (int k = 0; k < PF_STENCIL; k++)
            sum += weights.at[k] * v_load(extended + i + k * gap);
        v_store(moved + i, sum);
    }
    memcpy(line, moved, (size_t)length * sizeof(float));
}

static void move_plane(const pf_moving *m, int64_t z, int axis, float *scratch) {
    const int64_t zones = m->nx * m->ny, length = axis == 0 ? m->nx : zones;
    float *const courant = scratch, *const moved = courant + m->pitch + PF_MAX_LANES;
    float *const extended = moved + m->pitch + PF_MAX_LANES;
    const float *const speed = m->speed + z * m->stride;
    for (int64_t i = 0; i < zones; i++)
        courant[i] = (m->uniform ? *speed : speed[i]) * m->scale;
    const int64_t gap = axis == 0 ? 1 : m->nx, edge = 2 * PF_HALO * gap, lines = zones / length;
    for (int64_t part = 0; part < m->rows; part++)
        for (int64_t line = 0; line < lines; line++)
            move_line(m->wave + ((z + PF_HALO) * m->rows + part) * m->pitch + line * length, length,
                      gap,
                      m->edges ? m->edges + ((z * m->rows + part) * lines + line) * edge : NULL,
                      courant + line * length, m->uniform, extended, moved);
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
