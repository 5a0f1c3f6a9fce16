/* The plasma as a fluid, on one rank's box. Units are um, ps, keV and n/nc, so a mass is in
 * keV ps^2/um^2. Axes count as an array's do: 0 is z, 1 is y and 2 is x.
 *
 * An evolving field is the sum of two floats, `high` and `low`. The kernels work on differences
 * between zones and on changes in time, so a ripple keeps a float's precision however small it is
 * beside the mean. */
#ifndef PF_FLUID_H
#define PF_FLUID_H

#include <stdint.h>

#include "vector/variant.h"

/* The shares of a mixture's species follow, then those charges that vary. */
enum { PF_NE, PF_TE, PF_TI, PF_UZ, PF_UY, PF_UX, PF_SHARES };
enum { PF_MOST_MATERIALS = 16, PF_MOST_FIELDS = PF_SHARES + 2 * PF_MOST_MATERIALS };
enum { PF_FLOW_HALO = 6 };

/* Strides are in floats, and 0 along an axis that the values do not vary on. NULL is all zeros.
 * Except in a halo, the stride along x is at most 1. */
typedef struct {
    float *at;
    int64_t stride[3];
} pf_view;

typedef struct {
    float mass, charge;
    float exchange;   /* m_e / mass */
    int charge_field; /* 0 if the charge is the same everywhere */
} pf_material;

typedef struct {
    int64_t shape[3];
    int fields, species; /* a mixture that is the same everywhere is one mean species */
    pf_material ions[PF_MOST_MATERIALS];
    pf_view high[PF_MOST_FIELDS];
    pf_view low[PF_MOST_FIELDS];        /* NULL where the field does not evolve */
    pf_view background[PF_MOST_FIELDS]; /* the velocities; every field if `held` */
    bool isothermal, held;
    int threads;
} pf_fluid;

typedef enum { PF_PERIODIC, PF_OPEN, PF_WALL } pf_boundary;

/* How a sweep keeps a held background steady. It need not, if that is even along the axis. It can
 * step the background too, and take off that drift. Or, if the background is gentle and the mixture
 * is the same everywhere, it can step the departure alone, at half the cost. */
typedef enum { PF_EVEN, PF_DRIFT, PF_DEPARTURE } pf_holding;

/* Halos hold the PF_FLOW_HALO zones below the box along the axis, then those above it. They are
 * read only if the box is shorter than the grid. */
typedef struct {
    int axis;
    pf_boundary boundary;
    int64_t start, length; /* the box's first index, and the grid's zones */
    float step;            /* dt / dx */
    pf_view light;         /* sum |a|^2 */
    pf_holding holding;
    bool spares_ripples; /* whether weak sound is to be damped less; see flow/move.simd.c */
    pf_view high_halo[PF_MOST_FIELDS], low_halo[PF_MOST_FIELDS], light_halo;
    pf_view background_halo[PF_MOST_FIELDS];
} pf_axis_sweep;

/* Heat is in keV/ps, and force in keV/um, per critical-density particle. */
typedef struct {
    pf_view electron_heat, ion_heat, force[3]; /* along z, y and x */
    float dt;
    float collisions;  /* nu_ei = collisions Z* ne lnL / Te^1.5; 0 for no exchange */
    float coulomb_log; /* lnL, or 0 for max(2, log_offset - ln(sqrt(ne) / Te)) */
    float log_offset;
} pf_sources;

/* A plane's row of a survey. The sums of the fields follow, the velocities' less the background. */
enum { PF_FAULTS, PF_PACE, PF_SUMS };

#define PF_QUARTER_REST_ENERGY 127.7497377f /* the ponderomotive potential at |a| = 1 */

/* Floats for each thread, which must start as zeros. */
int64_t pf_flow_scratch(const pf_fluid *fluid, int axis);
PF_DECLARE_VARIANTS(void, pf_flow_sweep, (const pf_fluid *, const pf_axis_sweep *, float *scratch));

/* The pace is the largest (c + 2 |u|) * per_length[axis], in 1/ps. */
PF_DECLARE_VARIANTS(void, pf_flow_survey,
                    (const pf_fluid *, const pf_view *light, const float per_length[3],
                     double *rows));
PF_DECLARE_VARIANTS(void, pf_flow_deposit, (const pf_fluid *, const pf_sources *));
PF_DECLARE_VARIANTS(void, pf_flow_add, (const pf_fluid *, int field, const pf_view *change));

/* Between steps, `high` may lead the field, and `low` then holds the way back. The other kernels
 * need the field settled: with `high` the float that is nearest to it, which is also written to
 * `before`. A lead moves `high` on by half of its change since `before`, but leaves a density or a
 * temperature half its value. Neither changes the sum.
 *
 * That overstates a ripple which turns by w in a step by 3 w^2 / 8. So a lead may be given the
 * change of the step before, in `earlier`. It then follows the parabola through the three values,
 * and leaves the new change there. */
PF_DECLARE_VARIANTS(void, pf_flow_settle, (const pf_fluid *, int field, const pf_view *before));
PF_DECLARE_VARIANTS(void, pf_flow_lead,
                    (const pf_fluid *, int field, const pf_view *before, const pf_view *earlier));

/* For planes first <= z < first + count, which are planes 0 and on of `values` and of `means`
 * (count, 3): write u - u_background - mean; or add `values` to u and heat the ions by the kinetic
 * energy that this takes from those ripples. */
typedef struct {
    int64_t first, count;
    const float *means;
    pf_view values[3];
} pf_ripples;
PF_DECLARE_VARIANTS(void, pf_flow_ripples, (const pf_fluid *, const pf_ripples *));
PF_DECLARE_VARIANTS(void, pf_flow_damp, (const pf_fluid *, const pf_ripples *));

#endif
