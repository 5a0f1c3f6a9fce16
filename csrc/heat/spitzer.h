/* The conductivity of a zone, and the limit on a face's flux. Units are those of conduction.h. */
#ifndef PF_SPITZER_H
#define PF_SPITZER_H

#include "heat/conduction.h"
#include "vector/logarithm.h"

/* Coefficients follow Te + change only this far from Te. That takes in the ripples that a step
 * removes, and keeps the iteration on them a contraction. */
#define PF_FOLLOWED 0.1f

PF_INLINE vfloat followed(vfloat Te, vfloat change) {
    return Te + v_min(v_max(change, -PF_FOLLOWED * Te), PF_FOLLOWED * Te);
}

PF_INLINE vfloat spitzer_harm(const pf_heat *h, vfloat Te, vfloat ne, vfloat zstar) {
    const vfloat lnL = h->coulomb_log > 0
                           ? v_splat(h->coulomb_log)
                           : v_max(v_splat(2.0f), h->log_offset + 0.5f * logarithm(Te * Te / ne));
    return h->spitzer * (zstar + 0.24f) * Te * Te * v_sqrt(Te) / (zstar * (zstar + 4.2f) * lnL);
}

PF_INLINE vfloat limiting_flux(const pf_heat *h, vfloat Te, vfloat ne) {
    return h->streaming * ne * Te * v_sqrt(Te);
}

/* q = q_SH / (1 + |q_SH| / limit), as a conductivity. */
PF_INLINE vfloat limited(vfloat kappa, vfloat gradient, vfloat limit) {
    return only_where(limit > 0.0f, kappa * limit / (limit + kappa * gradient));
}

#endif
