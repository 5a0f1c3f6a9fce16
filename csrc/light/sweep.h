/* The CPU's passes over a pf_light. */
#ifndef PF_SWEEP_H
#define PF_SWEEP_H

#include "diffraction/diffraction.h"
#include "light/light.h"
#include "vector/variant.h"

/* Floats of scratch that each thread of pf_sweep needs, zeroed and aligned to 64 bytes. */
int64_t pf_sweep_scratch(const pf_light *light, const pf_diffraction *plan);

/* A whole step of every block, each plane's work done while it is in cache; or, with `observe`,
 * the PF_OBSERVE pass, for which it makes its own copies of the forward light. */
void pf_sweep(pf_variant variant, const pf_light *light, const pf_diffraction *plan, bool observe,
              int threads, float *scratch);

/* The local physics alone, in plane `place` of every block. The caller diffracts. */
void pf_interact(pf_variant variant, const pf_light *light, pf_mode mode, int64_t place,
                 int threads);

/* Fills the `shares` of a plasma wave of the table, which must not be uniform. */
void pf_keep_shares(pf_variant variant, const pf_light *light, const pf_plasma_wave *wave,
                    int threads);

/* The sum of |b|^2 over each of `count` planes of this many floats. */
void pf_power(pf_variant variant, const float *planes, int64_t count, int64_t floats, int threads,
              double *power);

PF_DECLARE_VARIANTS(void, pf_interact_plane,
                    (const pf_light *light, pf_mode mode, int64_t z, float *record));
PF_DECLARE_VARIANTS(void, pf_keep_plane_shares,
                    (const pf_light *light, const pf_plasma_wave *wave, int64_t z));
PF_DECLARE_VARIANTS(double, pf_plane_power, (const float *plane, int64_t pitch));

#endif
