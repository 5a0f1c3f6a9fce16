#include "kinetic/zones.h"
#include "vector/denormals.h"

PF_INLINE vfloat cubic(const float c[4], vfloat x) {
    return c[0] + x * (c[1] + x * (c[2] + x * c[3]));
}

// As free_free_logarithm of pyf3d/plasma/kinetic/collisions.py. `cold` is 1 / Te.
PF_INLINE vfloat free_free_logarithm(const pf_free_free *light, vfloat charge, vfloat cold) {
    cold = v_min(cold, v_splat(0.3f / light->photon));
    const vfloat y = 0.0136057f * charge * charge * cold, root = v_sqrt(y);
    const vfloat argument = 2.245838f / (light->photon * cold * v_sqrt(1.0f + 5.649952f * y));
    const vfloat v = 1.0f / (1.0f + 0.8f * v_sqrt(argument)), w = root / (root + 0.3f);
    vfloat rest = cubic(light->fit[3], w);
    for (int power = 2; power >= 0; power--)
        rest = rest * v + cubic(light->fit[power], w);
    return 0.693147181f * log_two(1.0f + argument) + rest;
}

// nu_ei, with each species' own free-free logarithm.
static inline void absorption_rates(const strip *s, const zones *z, const pf_free_free *light,
                                    column rate) {
    column cold, share, charge;
    for (int i = 0; i < s->vectors; i++) {
        cold[i] = 1.0f / z->Te[i];
        rate[i] = v_splat(0);
    }
    for (size_t species = 0; species < s->plasma->mixture->ion_count; species++) {
        gather_species(s, species, share, charge);
        const bool alike =
            is_even(s, s->plasma->Te) && is_even(s, s->plasma->species[species].charge);
        vfloat logarithm = {0};
        for (int i = 0; i < s->vectors; i++) {
            if (i == 0 || !alike)
                logarithm = free_free_logarithm(light, charge[i], cold[i]);
            rate[i] += share[i] * charge[i] * charge[i] * logarithm;
        }
    }
    const float scale = (float)s->plasma->collisions;
    for (int i = 0; i < s->vectors; i++)
        rate[i] *= scale * z->per_charge[i] * z->ne[i] * cold[i] * v_sqrt(cold[i]);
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
