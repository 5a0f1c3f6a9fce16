/* The sweeps over zones of one backward-Euler step of (3/2) ne dTe/dt = div(kappa grad Te):
 *
 *     ne change + L(Te + change) = held,    L u = sum over faces of conductance (u - u beyond)
 *
 * in keV, um, ps and n / nc, where conductance = (2/3) kappa duration / spacing^2. A zone with
 * ne <= 0 is vacuum: its faces conduct nothing, and its Te is never used. */
#ifndef PF_CONDUCTION_H
#define PF_CONDUCTION_H

#include "heat/field.h"

#define PF_HEAT_SUMS 6

/* Numbers that differ from plane to plane. */
typedef struct {
    float shift;   /* named by the sweeps that use it */
    float covered; /* how much of 1 / diagonal the solve in modes takes care of */
    float thin;    /* a zone whose ne is at most this is thin, and does not change */
} pf_heat_plane;

/* Axes count z, y, x. */
typedef struct {
    int64_t nz, ny, nx;
    pf_heat_field Te, ne, zstar, change;
    pf_heat_field steady_Te, held; /* of a background, and its L Te; rows of zeros without one */

    /* These share their strides, and have a halo of one zone, which is 0 beyond a closed end. */
    pf_heat_field residual, direction, work;
    pf_heat_field conducted; /* what L acts on: `direction` itself in the local model */
    pf_heat_field faces[3];  /* the conductance of each zone's lower face */
    int64_t step[3];         /* floats to the next zone; 0 along an axis that has only one */

    const float *level; /* planes -1 to nz: a Te, from which ripples are measured */
    const pf_heat_plane *by_plane;
    float number; /* named by the sweeps that use it */

    float per_length[3], duration;
    float spitzer;     /* (2/3) kappa = spitzer (Z + 0.24) / (Z (Z + 4.2)) Te^(5/2) / lnL */
    float streaming;   /* (2/3) of the limiting flux = streaming ne Te^(3/2); 0 for no limit */
    float coulomb_log; /* 0 for lnL = max(2, log_offset + ln(Te^2 / ne) / 2) */
    float log_offset;
} pf_heat;

/* Each sweep leaves PF_HEAT_SUMS numbers a plane; those that it names are in brackets. */
typedef enum {
    /* [zones with plasma, ne, ne Te, ne Z*, ne^2, -(least Te)] */
    PF_HEAT_SURVEY,
    /* change = shift - (Te - steady_Te) */
    PF_HEAT_FLATTEN,
    /* residual = (2/3) kappa; work = (2/3) limiting flux; direction = Te + change - level */
    PF_HEAT_CONDUCTIVITY,
    /* faces, from those three and their halos. It also visits plane nz. `number` is 0 if
     * there is no vacuum; beyond closed ends, direction and level must then mirror the last zones.
     * [conductance along z, y, x, 0, 0, the largest relative change of one] */
    PF_HEAT_FACES,
    /* work = L(conducted + level) */
    PF_HEAT_OUTFLOW,
    /* residual = held - work - ne change. [ne change^2] */
    PF_HEAT_RESIDUAL,
    /* work = L conducted */
    PF_HEAT_CONDUCT,
    /* work += ne direction. [direction work] */
    PF_HEAT_STORE,
    /* The last two at once, in the local model. */
    PF_HEAT_CONDUCT_AND_STORE,
    /* [ne and ne direction but in thin zones, work in thin zones, their number] */
    PF_HEAT_WEIGH,
    /* conducted = direction, or shift in thin zones */
    PF_HEAT_FILL,
    /* work += ne shift, and is 0 in thin zones */
    PF_HEAT_DRAIN,
    /* change += number direction; residual -= number work. The largest is of |number direction|. */
    PF_HEAT_ADVANCE,
    /* work += residual max(0, 1 / diagonal - covered), and is 0 in thin zones. The diagonal is
     * ne + the sum of the faces. [residual work] */
    PF_HEAT_RELAX,
    /* direction = work + number direction */
    PF_HEAT_TURN,
    /* change = max(change, number - Te), and 0 in vacuum. [ne change] */
    PF_HEAT_FLOOR,
    /* change += number (Te + change) */
    PF_HEAT_RESCALE,
} pf_heat_sweep;

PF_DECLARE_VARIANTS(void, pf_heat_run,
                    (const pf_heat *heat, pf_heat_sweep sweep, int threads, double *sums));

#endif
