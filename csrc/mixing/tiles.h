/* Tiles: a few lines of an array side by side, so that vectors run across the lines.
 *
 * A recurrence along a line is serial. Each row of a tile holds TILE_VECTORS independent vectors,
 * which hide its latency. Every line meets the same arithmetic wherever it lies in a tile. */
#ifndef PF_TILES_H
#define PF_TILES_H

#include "vector/inline.h"
#include <string.h>

enum { LANES = PF_LANES / 2, TILE_VECTORS = 4, TILE = LANES * TILE_VECTORS };

typedef double vdouble __attribute__((vector_size(8 * LANES)));
typedef struct {
    vdouble v[TILE_VECTORS];
} tile_row;

#define EACH_VECTOR(k) _Pragma("GCC unroll 4") for (int k = 0; k < TILE_VECTORS; k++)

PF_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

PF_INLINE vdouble load(const double *from) {
    vdouble x;
    memcpy(&x, from, sizeof x);
    return x;
}

PF_INLINE void store(double *to, vdouble x, bool add) {
    if (add)
        x += load(to);
    memcpy(to, &x, sizeof x);
}

/* The first `count` lanes from neighbouring values; the rest are zero. */
PF_INLINE void read_row(tile_row *row, const double *from, int64_t count) {
    if (count >= TILE) {
        EACH_VECTOR(k) row->v[k] = load(from + k * LANES);
        return;
    }
    memset(row, 0, sizeof *row);
    memcpy(row, from, (size_t)count * sizeof(double));
}

PF_INLINE void write_row(const tile_row *row, double *to, int64_t count, bool add) {
    if (count >= TILE) {
        EACH_VECTOR(k) store(to + k * LANES, row->v[k], add);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = row->v[i / LANES][i % LANES] + (add ? to[i] : 0.0);
}

#if PF_LANES == 4
#define EVEN_LANES 0, 2
#define ODD_LANES 1, 3
#elif PF_LANES == 8
#define EVEN_LANES 0, 4, 2, 6
#define ODD_LANES 1, 5, 3, 7
#define EVEN_PAIRS 0, 1, 4, 5
#define ODD_PAIRS 2, 3, 6, 7
#else
#define EVEN_LANES 0, 8, 2, 10, 4, 12, 6, 14
#define ODD_LANES 1, 9, 3, 11, 5, 13, 7, 15
#define EVEN_PAIRS 0, 1, 8, 9, 4, 5, 12, 13
#define ODD_PAIRS 2, 3, 10, 11, 6, 7, 14, 15
#define EVEN_FOURS 0, 1, 2, 3, 8, 9, 10, 11
#define ODD_FOURS 4, 5, 6, 7, 12, 13, 14, 15
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int64_t vindex __attribute__((vector_size(8 * LANES)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vindex){__VA_ARGS__})
#endif

#define EACH_LANE(i) _Pragma("GCC unroll 8") for (int i = 0; i < LANES; i++)
#define INTERLEAVE(square, apart, even, odd)                                                       \
    EACH_LANE(i) if (!(i & apart)) {                                                               \
        const vdouble a = square[i], b = square[i + apart];                                        \
        square[i] = SHUFFLE(a, b, even);                                                           \
        square[i + apart] = SHUFFLE(a, b, odd);                                                    \
    }

PF_INLINE void transpose(vdouble square[LANES]) {
    INTERLEAVE(square, 1, EVEN_LANES, ODD_LANES);
#if PF_LANES >= 8
    INTERLEAVE(square, 2, EVEN_PAIRS, ODD_PAIRS);
#endif
#if PF_LANES >= 16
    INTERLEAVE(square, 4, EVEN_FOURS, ODD_FOURS);
#endif
}

/* From `count` contiguous lines of n values each. */
PF_INLINE void read_lines(tile_row *rows, const double *from, int64_t n, int64_t count) {
    const int64_t whole = count == TILE ? n - n % LANES : 0;
    for (int k = 0; k < TILE_VECTORS; k++)
        for (int64_t j = 0; j < whole; j += LANES) {
            vdouble square[LANES];
            EACH_LANE(i) square[i] = load(from + (k * LANES + i) * n + j);
            transpose(square);
            EACH_LANE(i) rows[j + i].v[k] = square[i];
        }
    for (int64_t j = whole; j < n; j++)
        for (int64_t i = 0; i < TILE; i++)
            rows[j].v[i / LANES][i % LANES] = i < count ? from[i * n + j] : 0.0;
}

PF_INLINE void write_lines(const tile_row *rows, double *to, int64_t n, int64_t count, bool add) {
    const int64_t whole = count == TILE ? n - n % LANES : 0;
    for (int k = 0; k < TILE_VECTORS; k++)
        for (int64_t j = 0; j < whole; j += LANES) {
            vdouble square[LANES];
            EACH_LANE(i) square[i] = rows[j + i].v[k];
            transpose(square);
            EACH_LANE(i) store(to + (k * LANES + i) * n + j, square[i], add);
        }
    for (int64_t j = whole; j < n; j++)
        for (int64_t i = 0; i < count; i++)
            to[i * n + j] = rows[j].v[i / LANES][i % LANES] + (add ? to[i * n + j] : 0.0);
}

#endif
