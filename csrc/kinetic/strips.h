// Zones are worked on in strips that fit the first-level cache: part of a plane, or, where a plane
// has one value, a run of planes. The last vector of a strip is made up with copies of its last
// zone.
#pragma once

#include "kinetic/coefficients.h"
#include "kinetic/functions.h"

enum { STRIP = 128, VECTORS = STRIP / PF_LANES, AHEAD = 2 * STRIP };

typedef vfloat column[VECTORS];

typedef struct {
    const pf_plasma *plasma;
    int64_t plane, start;
    int count, vectors;
} strip;

static inline int64_t strips_in(int64_t zones) { return (zones + STRIP - 1) / STRIP; }

static inline int64_t strip_count(const pf_plasma *p) {
    return p->width == 1 ? strips_in(p->planes) : p->planes * strips_in(p->ny * p->nx);
}

static inline strip strip_at(const pf_plasma *p, int64_t index) {
    strip s = {p, index * STRIP, 0, 0, 0};
    int64_t left = p->planes - s.plane;
    if (p->width > 1) {
        const int64_t each = strips_in(p->ny * p->nx);
        s.plane = index / each, s.start = index % each * STRIP;
        left = p->ny * p->nx - s.start;
    }
    s.count = left < STRIP ? (int)left : STRIP;
    s.vectors = (s.count + PF_LANES - 1) / PF_LANES;
    return s;
}

// Whether a field's layout gives it one value in the whole strip.
static inline bool is_even(const strip *s, pf_field field) {
    return s->plasma->width == 1 ? !field.strides[0] : !field.strides[1] && !field.strides[2];
}

// Asks for what lies AHEAD of `at`, which may be beyond the array. A strip has more rows than the
// processor would follow by itself.
PF_INLINE void look_ahead(const float *at) {
    PF_PREFETCH((const void *)((uintptr_t)at + AHEAD * sizeof *at));
}

static inline void copy_floats(float *to, const float *from, int64_t stride, int count) {
    int i = 0;
    if (stride == 1)
        for (; i + PF_LANES <= count; i += PF_LANES) {
            look_ahead(from + i);
            v_store(to + i, v_load(from + i));
        }
    else if (stride == 0)
        for (const vfloat value = v_splat(*from); i + PF_LANES <= count; i += PF_LANES)
            v_store(to + i, value);
    for (; i < count; i++)
        to[i] = from[i * stride];
}

static inline void gather(const strip *s, pf_field field, column values) {
    const int64_t nx = s->plasma->nx, *stride = field.strides;
    const float *plane = field.values + s->plane * stride[0];
    float *to = (float *)values;
    if (s->plasma->width == 1)
        copy_floats(to, plane, stride[0], s->count);
    else if (stride[1] == nx * stride[2] || s->plasma->ny == 1)
        copy_floats(to, plane + s->start * stride[2], stride[2], s->count);
    else
        for (int64_t done = 0, y = s->start / nx, x = s->start % nx; done < s->count; y++, x = 0) {
            const int count = (int)(nx - x < s->count - done ? nx - x : s->count - done);
            copy_floats(to + done, plane + y * stride[1] + x * stride[2], stride[2], count);
            done += count;
        }
    for (int i = s->count; i < s->vectors * PF_LANES; i++)
        to[i] = to[s->count - 1];
}

static inline void read_row(const strip *s, const float *table, int rows, int row, column values) {
    const int64_t width = s->plasma->width;
    gather(s, (pf_field){table + row * width, {rows * width, s->plasma->nx, 1}}, values);
}

static inline void write_row(const strip *s, float *table, int rows, int row, const column values) {
    const int64_t width = s->plasma->width;
    float *to = table + (s->plane * rows + row) * width + s->start;
    const int whole = width > 1 ? s->count / PF_LANES : 0, stride = width > 1 ? 1 : rows;
    for (int i = 0; i < whole; i++) {
        look_ahead(to + i * PF_LANES);
        v_store(to + i * PF_LANES, values[i]);
    }
    for (int i = whole * PF_LANES; i < s->count; i++)
        to[i * stride] = ((const float *)values)[i];
}
