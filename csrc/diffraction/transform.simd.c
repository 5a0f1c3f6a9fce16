/* The loops of the one-dimensional transforms. Each is compiled for every radix and direction. */
#include "diffraction/transform.h"
#include "diffraction/butterflies.h"

enum { AHEAD = 8 }; /* short rows that are asked for before their turn */

PF_INLINE pf_sequence packed_at(float *at) { return (pf_sequence){at, PF_PACKED, PF_LANES}; }

PF_INLINE pf_sequence starting_at(pf_sequence s, int64_t first, int64_t span) {
    return (pf_sequence){s.at + first * s.step, s.step * span, s.pitch};
}

/* One butterfly between `zones` and `modes`. Its modes are multiplied by the scalar `twiddles` or
 * by the packed `factors`, if one of them is given. */
PF_INLINE void connect(int radix, bool inverse, pf_sequence zones, pf_sequence modes, bool twiddled,
                       const float *twiddles, bool factored, const float *factors) {
    const pf_sequence from = inverse ? modes : zones, to = inverse ? zones : modes;
    vcomplex z[PF_MAX_RADIX];
    PF_UNROLLED for (int j = 0; j < radix; j++) z[j] = c_load(from.at + j * from.step, from.pitch);
    if (!inverse)
        butterfly(z, radix, false);
    PF_UNROLLED for (int k = 0; k < radix; k++) {
        if (factored || (twiddled && k > 0)) {
            const vcomplex w =
                factored ? c_load(factors + k * PF_PACKED, PF_LANES)
                         : c_make(v_splat(twiddles[2 * k - 2]), v_splat(twiddles[2 * k - 1]));
            z[k] = inverse ? c_mul_conj(z[k], w) : c_mul(z[k], w);
        }
        if (!inverse)
            c_store(to.at + k * to.step, to.pitch, z[k]);
    }
    if (inverse) {
        butterfly(z, radix, true);
        PF_UNROLLED for (int j = 0; j < radix; j++) c_store(to.at + j * to.step, to.pitch, z[j]);
    }
}

PF_INLINE void twiddled_block(int radix, bool inverse, const pf_stage *stage, pf_sequence zones,
                              pf_sequence modes) {
    const int64_t span = stage->span;
    const float *twiddles = stage->twiddles;
    for (int64_t j = 0; j < span; j++, twiddles += 2 * (radix - 1))
        connect(radix, inverse, starting_at(zones, j, span), starting_at(modes, j, span), true,
                twiddles, false, NULL);
}

PF_INLINE void in_place(int radix, bool inverse, const pf_stage *stage, int64_t length, float *at) {
    const int64_t span = stage->span;
    const float *end = at + length * PF_PACKED;
    if (span == 1)
        for (; at < end; at += radix * PF_PACKED)
            connect(radix, inverse, packed_at(at), packed_at(at), false, NULL, false, NULL);
    else
        for (; at < end; at += radix * span * PF_PACKED)
            twiddled_block(radix, inverse, stage, packed_at(at), packed_at(at));
}

PF_INLINE void last_stage(int radix, bool inverse, int64_t length, pf_sequence zones,
                          pf_sequence modes, const float *factors) {
    for (int64_t j = 0; j < length; j += radix)
        connect(radix, inverse, starting_at(zones, j, 1), starting_at(modes, j, 1), false, NULL,
                true, factors + j * PF_PACKED);
}

PF_INLINE void short_rows(int radix, bool inverse, int64_t count, int64_t gap, pf_sequence zones,
                          pf_sequence modes, const float *factors) {
    for (; count > 0; count--, zones.at += gap, modes.at += PF_PACKED) {
        for (int at = 0; !inverse && at < radix * PF_LANES; at += PF_LINE_FLOATS) {
            PF_PREFETCH(zones.at + AHEAD * gap + at);
            PF_PREFETCH(zones.at + AHEAD * gap + at + zones.pitch);
        }
        connect(radix, inverse, zones, modes, false, NULL, true, factors);
    }
}

#define RADIX_CASE(radix, loop, ...)                                                               \
    case radix:                                                                                    \
        loop(radix, __VA_ARGS__);                                                                  \
        break;
#define WITH_RADIX(radix, ...)                                                                     \
    switch (radix) {                                                                               \
        RADIX_CASE(1, __VA_ARGS__)                                                                 \
        RADIX_CASE(2, __VA_ARGS__)                                                                 \
        RADIX_CASE(3, __VA_ARGS__)                                                                 \
        RADIX_CASE(4, __VA_ARGS__)                                                                 \
        RADIX_CASE(5, __VA_ARGS__)                                                                 \
        RADIX_CASE(8, __VA_ARGS__)                                                                 \
    }

void PF_VARIANT(pf_stage_forward)(const pf_stage *stage, int64_t length, float *packed) {
    WITH_RADIX(stage->radix, in_place, false, stage, length, packed)
}

void PF_VARIANT(pf_stage_inverse)(const pf_stage *stage, int64_t length, float *packed) {
    WITH_RADIX(stage->radix, in_place, true, stage, length, packed)
}

void PF_VARIANT(pf_transform_forward)(const pf_transform *transform, const pf_sequence *zones,
                                      const pf_sequence *modes, const float *factors, float *work) {
    const pf_stage *first = transform->stages, *last = first + transform->stage_count - 1;
    const pf_sequence between = first == last ? *zones : packed_at(work);
    if (first != last)
        WITH_RADIX(first->radix, twiddled_block, false, first, *zones, packed_at(work))
    for (const pf_stage *stage = first + 1; stage < last; stage++)
        PF_VARIANT(pf_stage_forward)(stage, transform->length, work);
    WITH_RADIX(last->radix, last_stage, false, transform->length, between, *modes, factors)
}

void PF_VARIANT(pf_transform_inverse)(const pf_transform *transform, const pf_sequence *zones,
                                      const pf_sequence *modes, const float *factors, float *work) {
    const pf_stage *first = transform->stages, *last = first + transform->stage_count - 1;
    const pf_sequence between = first == last ? *zones : packed_at(work);
    WITH_RADIX(last->radix, last_stage, true, transform->length, between, *modes, factors)
    for (int s = transform->stage_count - 2; s > 0; s--)
        PF_VARIANT(pf_stage_inverse)(first + s, transform->length, work);
    if (first != last)
        WITH_RADIX(first->radix, twiddled_block, true, first, *zones, packed_at(work))
}

void PF_VARIANT(pf_transform_short)(int radix, bool inverse, int64_t count, int64_t gap,
                                    const pf_sequence *zones, const pf_sequence *modes,
                                    const float *factors) {
    if (inverse)
        WITH_RADIX(radix, short_rows, true, count, gap, *zones, *modes, factors)
    else
        WITH_RADIX(radix, short_rows, false, count, gap, *zones, *modes, factors)
}
