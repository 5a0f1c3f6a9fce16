// The one pole that stands for a plasma wave in each zone. Units: um, ps, keV, cm^-3.
#pragma once

#include "kinetic/table.h"

// One array entry per zone: w_r, nu, nu Im K(w_r) and dw_r/dk.
typedef struct {
    double *frequency, *damping, *strength, *group_velocity;
} pf_resonances;

// Reads `table`, which must be of this mixture and wave, or searches zone by zone if it is NULL.
// An ion wave's table does not serve zones that have their own weights.
// A zone with an argument that is not finite gets NaN. False if memory runs out.
bool pf_resonate(const pf_mixture *mixture, pf_wave wave, pf_peak_table *table,
                 const pf_kinetic_zones *zones, const pf_resonances *out);
