/* One-dimensional Fourier transforms of a sequence of vectors, each lane on its own.
 *
 * Forward is decimation in frequency and leaves the modes in digit-reversed order. The inverse is
 * decimation in time, takes that order and is not normalised. So nothing is ever reordered. */
#ifndef PF_TRANSFORM_H
#define PF_TRANSFORM_H

#include "vector/variant.h"
#include <stdint.h>

#define PF_MAX_STAGES 24

/* Butterflies of `radix` elements, `span` apart, on each block of radix * span elements. */
typedef struct {
    int radix;
    int64_t span;
    float *twiddles; /* [span][radix - 1][re, im]; NULL in the last stage, whose span is 1 */
} pf_stage;

typedef struct {
    int64_t length;
    int stage_count; /* at least 1 */
    pf_stage stages[PF_MAX_STAGES];
} pf_transform;

/* Element j has its real parts at at + j * step, and its imaginary parts `pitch` floats later. */
typedef struct {
    float *at;
    int64_t step, pitch;
} pf_sequence;

/* The length is 2^a 3^b 5^c, below 2^31. `halved` makes the first radix 2. False if memory runs
 * out. Release it either way. */
bool pf_transform_init(pf_transform *transform, int64_t length, bool halved);
void pf_transform_release(pf_transform *transform);

/* The mode, from 0 to length - 1, that the forward transform leaves at this position. */
int64_t pf_transform_mode(const pf_transform *transform, int64_t position);

/* exp(-2 pi i numerator / denominator), rounded so that its modulus is nearest to 1. */
void pf_twiddle(int64_t numerator, int64_t denominator, float *re, float *im);

#ifdef PF_LANES
/* A packed sequence alternates vectors of real and of imaginary parts. */
#define PF_PACKED (2 * PF_LANES)

/* One stage, in place, on `length` packed elements: any whole number of its blocks. */
void PF_VARIANT(pf_stage_forward)(const pf_stage *stage, int64_t length, float *packed);
void PF_VARIANT(pf_stage_inverse)(const pf_stage *stage, int64_t length, float *packed);

/* A whole transform from one place to another, through `work`, which holds a packed sequence and
 * may be `zones` itself. Each mode is also multiplied by its element of the packed `factors`: after
 * the forward transform, and by the conjugate before the inverse. */
void PF_VARIANT(pf_transform_forward)(const pf_transform *transform, const pf_sequence *zones,
                                      const pf_sequence *modes, const float *factors, float *work);
void PF_VARIANT(pf_transform_inverse)(const pf_transform *transform, const pf_sequence *zones,
                                      const pf_sequence *modes, const float *factors, float *work);

/* The same for `count` transforms of one stage, which are too short to be worth a call each. Their
 * zones lie `gap` floats apart, and their modes one packed element apart. */
void PF_VARIANT(pf_transform_short)(int radix, bool inverse, int64_t count, int64_t gap,
                                    const pf_sequence *zones, const pf_sequence *modes,
                                    const float *factors);
#endif

#endif
