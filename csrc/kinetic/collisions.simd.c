#include <math.h>

#include "kinetic/zones.h"
#include "vector/denormals.h"

static const float RYDBERG = 0.0136057f, ROOT_RYDBERG = 0.116643474f; // keV

PF_INLINE vfloat cubic(const float c[4], vfloat x) {
    return c[0] + x * (c[1] + x * (c[2] + x * c[3]));
}

// As free_free_logarithm of pyf3d/plasma/kinetic/collisions.py. `cold` is 1 / Te, within the fit's
// range. The work is in short passes, whose divisions the processor can overlap.
static inline void free_free_logarithms(const pf_free_free *light, int vectors, const column charge,
                                        const column cold, const column root_cold,
                                        column logarithms) {
    column argument, v, w;
    for (int i = 0; i < vectors; i++) {
        const vfloat y = RYDBERG * charge[i] * charge[i] * cold[i];
        argument[i] = 2.245838f / (light->photon * cold[i] * v_sqrt(1.0f + 5.649952f * y));
    }
    for (int i = 0; i < vectors; i++) {
        const vfloat root = ROOT_RYDBERG * charge[i] * root_cold[i];
        const vfloat below_v = 1.0f + 0.8f * v_sqrt(argument[i]), below_w = root + 0.3f;
        const vfloat per_both = 1.0f / (below_v * below_w);
        v[i] = below_w * per_both;
        w[i] = root * below_v * per_both;
    }
    for (int i = 0; i < vectors; i++)
        logarithms[i] = 0.693147181f * log_two(1.0f + argument[i]);
    for (int i = 0; i < vectors; i++) {
        vfloat rest = cubic(light->fit[3], w[i]);
        for (int power = 2; power >= 0; power--)
            rest = rest * v[i] + cubic(light->fit[power], w[i]);
        logarithms[i] += rest;
    }
}

// nu_ei, with each species' own free-free logarithm.
static inline void absorption_rates(const strip *s, const zones *z, const pf_free_free *light,
                                    column rate) {
    const float coldest = 0.3f / light->photon, root_coldest = sqrtf(coldest);
    column cold, root_cold, falloff, share, charge, logarithms;
    for (int i = 0; i < s->vectors; i++) {
        const vfloat per_Te = 1.0f / z->Te[i], root = v_sqrt(per_Te);
        falloff[i] = per_Te * root;
        cold[i] = v_min(per_Te, v_splat(coldest));
        root_cold[i] = v_min(root, v_splat(root_coldest));
        rate[i] = v_splat(0);
    }
    for (size_t species = 0; species < s->plasma->mixture->ion_count; species++) {
        gather_species(s, species, share, charge);
        const bool alike =
            is_even(s, s->plasma->Te) && is_even(s, s->plasma->species[species].charge);
        free_free_logarithms(light, alike ? 1 : s->vectors, charge, cold, root_cold, logarithms);
        for (int i = 0; i < s->vectors; i++)
            rate[i] += share[i] * charge[i] * charge[i] * logarithms[alike ? 0 : i];
    }
    const float scale = (float)s->plasma->collisions;
    for (int i = 0; i < s->vectors; i++)
        rate[i] *= scale * z->per_charge[i] * z->ne[i] * falloff[i];
}

void PF_VARIANT(pf_fill_collisions)(const pf_plasma *plasma, const pf_free_free *light,
                                    float *table) {
    const int64_t strips = strip_count(plasma);
#pragma omp parallel num_threads(plasma->threads)
    {
        const uint64_t mode = pf_flush_denormals();
        zones z = {0};
#pragma omp for schedule(static)
        for (int64_t index = 0; index < strips; index++) {
            const strip s = strip_at(plasma, index);
            column rate = {0};
            read_zones(&s, &z);
            if (plasma->fixed_log)
                collision_rates(&s, &z, rate);
            else
                absorption_rates(&s, &z, light, rate);
            for (int i = 0; i < s.vectors; i++)
                rate[i] *= z.ne[i];
            write_row(&s, table, PF_MEDIUM_ROWS, PF_COLLISIONS, rate);
        }
        pf_restore_denormals(mode);
    }
}
