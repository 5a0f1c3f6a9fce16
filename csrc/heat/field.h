/* An array over a rank's zones, whose rows are contiguous and of any length. */
#ifndef PF_HEAT_FIELD_H
#define PF_HEAT_FIELD_H

#include "vector/variant.h"
#include <stdint.h>

/* Zone (z, y, x) is at[z * plane + y * row + x]. A stride of 0 repeats a row or a plane. */
typedef struct {
    float *at;
    int64_t plane, row;
} pf_heat_field;

#ifdef PF_LANES
#include "vector/masks.h"

PF_INLINE float *row_of(pf_heat_field field, int64_t z, int64_t y) {
    return field.at + z * field.plane + y * field.row;
}

/* The first `count` lanes; all if it is more, and none if it is negative. The rest load as 0. */
#if PF_LANES == 16 && defined(__x86_64__)
PF_INLINE __mmask16 first_lanes(int64_t count) {
    return count >= PF_LANES ? 0xffff : count <= 0 ? 0 : (__mmask16)((1u << count) - 1);
}
PF_INLINE vfloat load_some(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
PF_INLINE void store_some(float *to, int64_t count, vfloat x) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}
#else
PF_INLINE vfloat load_some(const float *from, int64_t count) {
    if (__builtin_expect(count >= PF_LANES, 1))
        return v_load(from);
    float lanes[PF_LANES] = {0};
    for (int lane = 0; lane < count; lane++)
        lanes[lane] = from[lane];
    return v_load(lanes);
}
PF_INLINE void store_some(float *to, int64_t count, vfloat x) {
    if (__builtin_expect(count >= PF_LANES, 1))
        v_store(to, x);
    else
        for (int lane = 0; lane < count; lane++)
            to[lane] = x[lane];
}
#endif

PF_INLINE vfloat inverse_or_zero(vfloat x) { return only_where(x > 0.0f, 1.0f / x); }
#endif

#endif
