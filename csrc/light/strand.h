/* A strand: the zones of a plane that go through each stage together; and its reads and writes.
 * The CPU and the GPU both compile this file.
 *
 * On a CPU it is 128 neighbouring zones, as so many vectors. On a GPU it is up to eight zones, 16
 * apart, so that neighbouring threads read neighbouring zones. */
#ifndef PF_STRAND_H
#define PF_STRAND_H

#include "light/light.h"
#include "light/noise.h"
#include "vector/complex.h"
#include "vector/under.h"

#ifdef __CUDACC__
enum { PF_STRAND_GAP = PF_NOISE_GAP };
#else
enum { PF_STRAND_GAP = PF_LANES };
#endif
enum { PF_STRAND_SPAN = PF_NOISE_SPAN, PF_STRAND_ZONES = PF_STRAND_SPAN / PF_STRAND_GAP };

/* What is known at compile time wherever a strand's functions are inlined. A plain strand is of a
 * star, and has no code for split planes, deposits, forward scatter or saturation. */
typedef struct {
    pf_mode mode;
    int polarisations;
    bool star, plain, uniform;
    bool traps; /* whether any wave may */
} pf_kind;

typedef struct {
    pf_kind kind;
    int64_t block, z;
    int64_t first; /* the first lane's first zone; a GPU thread may start part way along */
    int count;
    float *record; /* this plane of pf_light.record */
} pf_strand;

typedef vcomplex pf_strand_values[PF_STRAND_ZONES];

#ifdef __CUDACC__
#define PF_EACH_ZONE(j, strand)                                                                    \
    PF_UNROLL for (int j = 0; j < PF_STRAND_ZONES; j++) if (j < (strand).count)
#else
#define PF_EACH_ZONE(j, strand) for (int j = 0; j < (strand).count; j++)
#endif
/* Whether zone j has coefficients of its own, and not the first's. */
PF_INLINE bool has_own(pf_strand s, int j) { return !s.kind.uniform || j == 0; }
PF_INLINE int owner(pf_strand s, int j) { return s.kind.uniform ? 0 : j; }

#ifdef __CUDACC__
#define PF_EACH_OWN(j, strand) PF_EACH_ZONE(j, strand) if (has_own(strand, j))
#else
#define PF_EACH_OWN(j, strand)                                                                     \
    for (int j = 0; j < ((strand).kind.uniform ? 1 : (strand).count); j++)
#endif
#define PF_EACH_POLARISATION(p, strand)                                                            \
    PF_UNROLL for (int p = 0; p < (strand).kind.polarisations; p++)

PF_INLINE int strand_count(int64_t zones, int64_t first) {
    const int64_t left = (zones - first + PF_STRAND_GAP - 1) / PF_STRAND_GAP;
    return left < PF_STRAND_ZONES ? (int)left : (int)PF_STRAND_ZONES;
}

/* Loading before any store keeps many reads from memory in flight at once. */
PF_INLINE void load_strand(const float *from, int64_t pitch, pf_strand s, pf_strand_values values) {
    if (s.count == PF_STRAND_ZONES) {
        PF_UNROLL_ALWAYS
        for (int j = 0; j < PF_STRAND_ZONES; j++)
            values[j] = c_load(from + j * PF_STRAND_GAP, pitch);
        return;
    }
    PF_UNROLL
    for (int j = 0; j < PF_STRAND_ZONES; j++)
        values[j] =
            j < s.count ? c_load(from + j * PF_STRAND_GAP, pitch) : c_make(v_splat(0), v_splat(0));
}

/* Asks for zone j of the next span, in each of `rows` rows. A strand reads a dozen rows
 * or more in bursts, which a processor's own prefetching follows poorly. So each loop that is long
 * in arithmetic asks for a few of them. */
PF_INLINE void fetch_ahead(const float *from, int rows, int64_t pitch, int j) {
    if (j * PF_STRAND_GAP % PF_LINE_FLOATS)
        return;
    PF_UNROLL_ALWAYS
    for (int row = 0; row < rows; row++) {
        PF_PREFETCH(from + row * pitch + j * PF_STRAND_GAP + PF_STRAND_SPAN);
    }
}

/* Where polarisation p of zone j is, in a plane of light that starts at the strand's first zone. */
PF_INLINE float *light_at(float *plane, int64_t pitch, int p, int j) {
    return plane + 2 * p * pitch + j * PF_STRAND_GAP;
}

PF_INLINE void load_light(float *plane, int64_t pitch, pf_strand s, pf_strand_values b[]) {
    PF_EACH_POLARISATION(p, s) { load_strand(light_at(plane, pitch, p, 0), pitch, s, b[p]); }
}

PF_INLINE void store_light(float *plane, int64_t pitch, pf_strand s, pf_strand_values b[]) {
    PF_EACH_POLARISATION(p, s) {
        PF_EACH_ZONE(j, s) { c_store(light_at(plane, pitch, p, j), pitch, b[p][j]); }
    }
}

/* Replaces the light in `plane` by the mean of it and `b`. */
PF_INLINE void average_into(float *plane, int64_t pitch, pf_strand s, pf_strand_values b[]) {
    PF_EACH_POLARISATION(p, s) {
        PF_EACH_ZONE(j, s) {
            float *const at = light_at(plane, pitch, p, j);
            c_store(at, pitch, c_scale(c_add(c_load(at, pitch), b[p][j]), v_splat(0.5f)));
        }
    }
}

/* A table with a value per zone, or with one for the whole plane. */
typedef struct {
    const float *values;
    int64_t pitch;
    bool uniform;
} pf_table;

PF_INLINE pf_table plane_table(const float *table, int rows, int64_t pitch, pf_strand s) {
    const bool uniform = s.kind.uniform;
    const pf_table plane = {uniform ? table + s.z * rows : table + s.z * rows * pitch + s.first,
                            pitch, uniform};
    return plane;
}

PF_INLINE vfloat table_at(pf_table table, int row, int j) {
    return table.uniform ? v_splat_constant(table.values + row)
                         : v_load_constant(table.values + row * table.pitch + j * PF_STRAND_GAP);
}

PF_INLINE void fetch_table_ahead(pf_table table, int rows, int j) {
    fetch_ahead(table.values, table.uniform ? 0 : rows, table.pitch, j);
}

PF_INLINE bool depositing(const pf_light *light, pf_strand s) {
    return !s.kind.plain && light->deposits;
}

PF_INLINE void deposit(const pf_light *light, pf_strand s, int row, int j, vfloat amount) {
    float *const at = light->deposits + (s.z * light->deposit_rows + row) * light->pitch + s.first +
                      j * PF_STRAND_GAP;
    fetch_ahead(at, 1, 0, 0);
    v_store(at, v_load(at) + amount);
}

/* The momentum across z of this many photons or quanta. */
PF_INLINE void deposit_across(const pf_light *light, pf_strand s, int j, vfloat amount, float kx,
                              float ky) {
    if (light->tilted) {
        deposit(light, s, PF_PUSH_X, j, amount * kx);
        deposit(light, s, PF_PUSH_Y, j, amount * ky);
    }
}

#endif
