/* Thermal noise: random phases that depend only on seed, wave, step and global zone.
 * The CPU and the GPU both compile this file.
 *
 * The generator is Threefry-4x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, SC11). It takes
 * only additions, rotations and exclusive-ors, which every vector unit has. One call serves
 * eight zones, 16 apart, in a span of 128. A kick has one of four phases: that gives it the mean
 * and the covariance of any other circular noise, and the light sums so many kicks that it is
 * Gaussian either way. */
#ifndef PF_NOISE_H
#define PF_NOISE_H

#include "vector/complex.h"

enum { PF_NOISE_GAP = 16, PF_NOISE_SPAN = 128 };

typedef struct {
    vuint word[4];
} pf_random;

PF_INLINE void mix(vuint *a, vuint *b, int bits) {
    *a += *b;
    *b = ((*b << bits) | (*b >> (32 - bits))) ^ *a;
}

PF_INLINE void two_rounds(vuint x[4], int a, int b, int c, int d) {
    mix(&x[0], &x[1], a);
    mix(&x[2], &x[3], b);
    mix(&x[0], &x[3], c);
    mix(&x[2], &x[1], d);
}

PF_INLINE void add_key(vuint x[4], const uint32_t key[5], uint32_t times) {
    x[0] += key[times % 5];
    x[1] += key[(times + 1) % 5];
    x[2] += key[(times + 2) % 5];
    x[3] += key[(times + 3) % 5] + times;
}

PF_INLINE pf_random draw(uint64_t seed, uint32_t stream, uint64_t step, uint32_t plane,
                         vuint eight) {
    const uint32_t low = (uint32_t)seed, high = (uint32_t)(seed >> 32);
    const uint32_t key[5] = {low, high, stream, 0, 0x1BD11BDAu ^ low ^ high ^ stream};
    pf_random random = {{eight, v_splat_uint(plane), v_splat_uint((uint32_t)step),
                         v_splat_uint((uint32_t)(step >> 32))}};
    vuint *x = random.word;
    add_key(x, key, 0);
    two_rounds(x, 10, 26, 11, 21);
    two_rounds(x, 13, 27, 23, 5);
    add_key(x, key, 1);
    two_rounds(x, 6, 20, 17, 11);
    two_rounds(x, 25, 10, 18, 20);
    add_key(x, key, 2);
    two_rounds(x, 10, 26, 11, 21);
    two_rounds(x, 13, 27, 23, 5);
    add_key(x, key, 3);
    mix(&x[0], &x[1], 6);
    mix(&x[2], &x[3], 20);
    return random;
}

/* The kick of this size for the zone at place j among its eight: size (+-1 +- i) / sqrt(2). */
PF_INLINE vcomplex random_kick(const pf_random *random, vuint j, vfloat size) {
    const vfloat part = size * 0.707106781f;
    return c_make(v_flip(part, random->word[0] << j), v_flip(part, random->word[1] << j));
}

#endif
