/* The rows of the tables that Python owns and the kernels read. Python takes these numbers from the
 * bindings. */
#ifndef PF_ROWS_H
#define PF_ROWS_H

/* A light wave's `path`, per plane. */
enum {
    PF_REFRACTION, /* turns of phase across a zone, per unit of n - n_ref */
    PF_OPACITY,    /* kappa dz / 2, per unit of nu_ei n */
    PF_WAVENUMBER, /* k_z of the diffraction between this plane and the one before, rad/um */
    PF_DISTANCE,   /* and its length, um */
    PF_SWELLING,   /* |a|^2 per unit of |b|^2, which is 1 / k_z */
    PF_PATH_ROWS
};

/* The `medium`, per zone. */
enum { PF_DENSITY, PF_COLLISIONS, PF_MEDIUM_ROWS };

/* A plasma wave's `coefficients`, per zone and per step. The detuning is in turns, and the shape
 * is an index into the wave's shapes. */
enum { PF_DAMPING, PF_DETUNING, PF_DRIVE, PF_KICK, PF_SHAPE, PF_WAVE_ROWS };

/* Light goes along z at no less than this share of c. It is switched off smoothly from there to its
 * critical density. */
#define PF_SLOWEST 0.2f
#define PF_CUTOFF_FROM (1 - PF_SLOWEST * PF_SLOWEST)

/* A resonance this many radians a step from the envelope would alias, so its drive is faded out. */
#define PF_FADE_FROM 2.3f
#define PF_FADE_TO 2.8f

/* A plasma wave's `trapping`, per zone and per step: see light/trapping.h. */
enum {
    PF_BOUNCE,    /* w_b / 1.96, per sqrt|N| */
    PF_ESCAPE,    /* nu_d is this, */
    PF_DIFFUSION, /* and this over |N| */
    PF_LASTING,   /* the share of the damping that trapping leaves alone */
    PF_LOWERING,  /* the fall in frequency, per sqrt|N| and per unit of Landau damping */
    PF_BREADTH,   /* times the damping, it is about Im epsilon */
    PF_RAISING,   /* the rise in frequency by an ion wave's electrons, per sqrt|N| */
    PF_TRAP_ROWS
};

/* The complex numbers s, r, n and d of each pole in the `shapes`: see light/poles.h. */
enum { PF_RATE = 0, PF_RESIDUE = 2, PF_NOISE = 4, PF_DAMPED = 6, PF_POLE_NUMBERS = 8 };

/* A coupling's `mismatch`, per plane. Its light meets the plasma wave times
 * PF_KEPT exp(2 pi i (PF_TURNS + PF_LAG * the zone's detuning)). */
enum { PF_KEPT, PF_TURNS, PF_LAG, PF_MISMATCH_ROWS };

/* A coupling's `overlap`, per plane. Each of its light waves has its two polarisations turned, by
 * an angle with this cosine and sine, until they lie across the plane of the two rays and in it.
 * The products of the first ones and of the second ones then have these factors. The plasma also
 * follows their beat at once, with n N = PF_PROMPT a_0 conj(a_1) n / (n + PF_SCREENING). */
enum {
    PF_PUMP_COSINE,
    PF_PUMP_SINE,
    PF_DAUGHTER_COSINE,
    PF_DAUGHTER_SINE,
    PF_FIRST_FACTOR,
    PF_SECOND_FACTOR,
    PF_PROMPT,
    PF_SCREENING,
    PF_OVERLAP_ROWS
};

/* The `tallies`: power that leaves the light in a plane, as sums of |b|^2 w. Each pair of the
 * laser's envelopes has a further one, for what the first gives to the second. */
enum { PF_ABSORBED, PF_SIDEWAYS, PF_TO_WAVES, PF_TALLIES };

/* The `deposits`: what the light does to the plasma of a zone. If any light is tilted, PF_PUSH_X
 * and PF_PUSH_Y come next. Each ion wave after the first then has a further row for its quanta. */
enum {
    PF_QUIVER,     /* sum of |b|^2 / k */
    PF_HEAT,       /* |b|^2 w that is absorbed, or that damped Langmuir waves leave */
    PF_ION_QUANTA, /* |b|^2 that was scattered by the part of an ion wave that is damped */
    PF_PUSH,       /* |b|^2 k_z that goes with PF_HEAT */
    PF_DEPOSIT_ROWS,
    PF_PUSH_X = PF_DEPOSIT_ROWS,
    PF_PUSH_Y,
    PF_TILTED_DEPOSIT_ROWS
};

#endif
