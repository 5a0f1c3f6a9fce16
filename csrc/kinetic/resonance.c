#include "kinetic/resonance.h"

#include <math.h>

static inline double clamp(double x, double least, double most) {
    const double raised = x > least ? x : least;
    return raised < most ? raised : most;
}

// The sum of weight / mass: the ions' share of wp^2, as a Langmuir wave feels it.
static double lightness(const pf_mixture *mixture) {
    double sum = 0;
    for (size_t s = 0; s < mixture->ion_count; s++)
        sum += mixture->ions[s].weight / mixture->ions[s].mass;
    return sum;
}

bool pf_resonate(const pf_mixture *mixture, pf_wave wave, pf_peak_table *table,
                 const pf_kinetic_zones *zones, const pf_resonances *out) {
    const bool ion = wave == PF_ION_WAVE;
    for (size_t i = 0; i < zones->count; i++) {
        if (!isfinite(zones->k[i] + zones->ne[i] + zones->Te[i] + zones->Ti[i] + zones->nu_ei[i])) {
            out->frequency[i] = out->damping[i] = out->strength[i] = out->group_velocity[i] = NAN;
            continue;
        }
        const double Te = clamp(zones->Te[i], 1e-30, 1e30), ve = sqrt(mixture->ve2_per_kev * Te);
        const double kve = clamp(fabs(zones->k[i]), 1e-30, 1e30) * ve;
        // Thinner plasma, and vacuum, keep the resonance of the density at which the fade ends.
        const double own_wp = sqrt(mixture->wp2_per_density * clamp(zones->ne[i], 0, 1e60));
        const bool thin = own_wp * PF_MOST_DEBYE <= kve;
        const double warmth = ion ? 0 : pf_warmth(mixture, Te);
        pf_ion room[PF_MOST_SPECIES];
        const pf_mixture local = pf_zone_mixture(mixture, zones, i, room);
        double wp = thin ? kve / PF_MOST_DEBYE : own_wp;
        // To a Langmuir wave, ions lighter than the table's are as so many more electrons.
        if (table && zones->weights) {
            const double resonant2 = wp * wp / (1 + 2.5 * warmth) + 3 * kve * kve;
            wp += wp * 0.5 * (lightness(&local) - lightness(mixture)) * wp * wp / resonant2;
        }
        const double per_wp = 1 / wp;
        const double debye = thin ? PF_MOST_DEBYE : fmin(kve * per_wp, PF_MOST_DEBYE);
        const double debye2 = debye * debye;
        const double ratio = ion || !table ? clamp(zones->Ti[i] / Te, 0, PF_MOST_RATIO) : 0;
        const double collisions =
            clamp(zones->nu_ei[i] * per_wp, PF_LEAST_COLLISIONS, PF_MOST_COLLISIONS);

        pf_peak peak;
        if (!table)
            peak = pf_find_peak(&local, wave, debye2, ratio, collisions, warmth);
        else if (!pf_peak_table_at(table, debye2, ion ? ratio : collisions, warmth, &peak))
            return false;

        const double strength =
            clamp(peak.strength, 0, INFINITY) * pf_fade(debye, PF_FADE_FROM_DEBYE, PF_MOST_DEBYE);
        const double unit = ion ? kve : wp;
        out->frequency[i] = unit * peak.frequency;
        out->damping[i] = unit * peak.damping;
        if (ion) {
            out->strength[i] =
                strength * kve / debye2 * pf_fade(ratio, PF_MOST_RATIO / 2, PF_MOST_RATIO);
            // Where two modes merge into a flat top, dw_r/dk has no bound and no meaning.
            out->group_velocity[i] = ve * clamp(peak.frequency + 2 * debye2 * peak.slope,
                                                -2 * peak.frequency, 2 * peak.frequency);
        } else {
            out->strength[i] =
                strength * wp * pf_fade(collisions, PF_MOST_COLLISIONS / 2, PF_MOST_COLLISIONS);
            out->group_velocity[i] = ve * 2 * debye * peak.slope;
        }
    }
    return true;
}
