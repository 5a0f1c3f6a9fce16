/* The shapes of a plasma wave along a strand. The CPU and the GPU both compile this file. */
#ifndef PF_LIGHT_SHAPES_H
#define PF_LIGHT_SHAPES_H

#include "light/strand.h"

#if defined(__CUDACC__) || PF_LANES == 1

typedef struct {
    const float *numbers;
    pf_table table;
    int width;
} pf_strand_shapes;

PF_INLINE void find_shapes(pf_strand_shapes *found, const pf_plasma_wave *wave, pf_table table,
                           pf_strand s, int count) {
    (void)s;
    (void)count;
    found->numbers = wave->shapes;
    found->table = table;
    found->width = wave->poles * PF_POLE_NUMBERS;
}

PF_INLINE vfloat pole_number(const pf_strand_shapes *shapes, int j, int pole, int number) {
    const int shape = (int)table_at(shapes->table, PF_SHAPE, j);
    return v_load_constant(shapes->numbers + shape * shapes->width + pole * PF_POLE_NUMBERS +
                           number);
}

PF_INLINE bool all_decay_less(const pf_strand_shapes *shapes, int poles, pf_table table,
                              pf_strand s, float most) {
    (void)shapes, (void)poles, (void)table, (void)s, (void)most;
    return false;
}

#else

#include "diffraction/transpose.h"
#include "vector/masks.h"

/* Each lane's numbers, written out. A strand nearly always has one shape, and then one zone's serve
 * for all. */
typedef struct {
    vfloat numbers[PF_STRAND_ZONES * PF_MAX_POLES * PF_POLE_NUMBERS];
    int stride;
} pf_strand_shapes;

typedef float four_floats __attribute__((vector_size(16), aligned(4)));

/* Four numbers from each of the places that lie four apart in `starts`. */
PF_INLINE vfloat load_fours(const float *from, const int64_t *starts) {
#define PF_FOUR_AT(lane) (*(const four_floats *)(from + starts[lane]))
#if PF_LANES == 4
    return PF_FOUR_AT(0);
#elif PF_LANES == 8
    return _mm256_set_m128(PF_FOUR_AT(4), PF_FOUR_AT(0));
#else
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_set_m128(PF_FOUR_AT(4), PF_FOUR_AT(0))),
                              _mm256_set_m128(PF_FOUR_AT(12), PF_FOUR_AT(8)), 1);
#endif
}

/* Each lane loads its own shape's numbers four at a time, and those are turned into columns. */
PF_INLINE void find_mixed_shapes(pf_strand_shapes *found, const pf_plasma_wave *wave,
                                 pf_table table, int zones) {
    const int width = wave->poles * PF_POLE_NUMBERS;
    found->stride = PF_MAX_POLES * PF_POLE_NUMBERS;
    vint all[PF_STRAND_ZONES];
    for (int j = 0; j < zones; j++)
        all[j] = __builtin_convertvector(table_at(table, PF_SHAPE, j), vint) * width;
    for (int j = 0; j < zones; j++) {
        int64_t starts[PF_LANES];
        PF_UNROLLED for (int lane = 0; lane < PF_LANES; lane++) starts[lane] = all[j][lane];
        for (int first = 0; first < width; first += 4) {
            vfloat rows[4];
            PF_UNROLLED for (int k = 0; k < 4; k++) rows[k] =
                load_fours(wave->shapes + first, starts + k);
            transpose_fours(rows);
            PF_UNROLLED for (int k = 0; k < 4; k++)
                found->numbers[j * PF_MAX_POLES * PF_POLE_NUMBERS + first + k] = rows[k];
        }
    }
}

/* Only the first `count` numbers of each pole may be read afterwards. */
PF_INLINE void find_shapes(pf_strand_shapes *found, const pf_plasma_wave *wave, pf_table table,
                           pf_strand s, int count) {
    const float first = table_at(table, PF_SHAPE, 0)[0];
    const int width = wave->poles * PF_POLE_NUMBERS;
    vint differs = {0};
    if (!table.uniform)
        PF_EACH_ZONE(j, s) { differs |= table_at(table, PF_SHAPE, j) != first; }
    if (lane_bits(differs)) {
        find_mixed_shapes(found, wave, table, s.count);
        return;
    }
    const float *const from = wave->shapes + (int)first * width;
    found->stride = 0;
    for (int at = 0; at < width; at += PF_POLE_NUMBERS)
        PF_UNROLLED for (int k = 0; k < count; k++) found->numbers[at + k] = v_splat(from[at + k]);
}

PF_INLINE vfloat pole_number(const pf_strand_shapes *shapes, int j, int pole, int number) {
    return shapes->numbers[j * shapes->stride + pole * PF_POLE_NUMBERS + number];
}

/* Whether every |nu s_p dt| is known to be under `most`. A GPU does not look. */
PF_INLINE bool all_decay_less(const pf_strand_shapes *shapes, int poles, pf_table table,
                              pf_strand s, float most) {
    if (table.uniform || shapes->stride)
        return false;
    vfloat damping = v_splat(0), rate = v_splat(0);
    PF_EACH_ZONE(j, s) { damping = v_max(damping, table_at(table, PF_DAMPING, j)); }
    for (int pole = 0; pole < poles; pole++) {
        const vfloat *const own = shapes->numbers + pole * PF_POLE_NUMBERS + PF_RATE;
        rate = v_max(rate, own[0] * own[0] + own[1] * own[1]);
    }
    return all_under(damping * damping * rate, most * most);
}

#endif

/* s, r, n or d of a pole in zone j: `which` is PF_RATE, PF_RESIDUE, PF_NOISE or PF_DAMPED. */
PF_INLINE vcomplex of_pole(const pf_strand_shapes *shapes, int j, int pole, int which) {
    return c_make(pole_number(shapes, j, pole, which), pole_number(shapes, j, pole, which + 1));
}

#endif
