/* One rank's table of light waves, plasma waves and couplings, and the passes that advance them.
 *
 * Planes are grouped into blocks. Each light wave is a ring of planes that turns one slot a step,
 * and a block works on the one plane of each ring that is at its position. Amplitudes carry photon
 * flux, b = sqrt(k_z) a, scaled to order 1. A complex plane is `pitch` real parts, x fastest, then
 * `pitch` imaginary ones; a plane of light is one of those for each polarisation. z counts this
 * rank's planes. Frequencies and wavenumbers are shares of the laser's in vacuum. */
#ifndef PF_LIGHT_H
#define PF_LIGHT_H

#include "light/rows.h"
#include "vector/inline.h"

/* A GPU takes the table as a kernel's argument, so there it is just as long as the run needs. */
#ifndef PF_MAX_LIGHT_WAVES
#define PF_MAX_LIGHT_WAVES 72
#define PF_MAX_PLASMA_WAVES 384
#define PF_MAX_COUPLINGS 448
#define PF_MAX_TALLIES 69 /* for 12 envelopes of the laser */
#endif
enum { PF_MAX_POLES = 3 };

typedef enum {
    PF_CLASSICAL, /* all advances together: one plane a block, or no backward wave */
    PF_UP,        /* the forward waves, against the backward light kept from the last step */
    PF_DOWN,      /* the backward light and its plasma waves, against that forward light */
    PF_OBSERVE    /* as PF_UP, on copies of the forward rings, recording one wave in mid-zone */
} pf_mode;

/* The wave is enveloped at exp(i (kx x + ky y + direction * integral of k_z dz - w t)). */
typedef struct {
    float frequency, kx, ky, direction;
} pf_carrier;

typedef struct {
    float *planes;           /* its ring: (slots, 2 * polarisations, pitch) */
    float *kept;             /* long steps: the backward light that last entered each zone */
    const int64_t *position; /* per block */
    const double *path;      /* (planes, PF_PATH_ROWS) */
    int64_t slots, turn;     /* position p is in slot (p - turn) mod slots; 0 <= turn < slots */
    int64_t reach;           /* the wave exists in the planes z < reach */
    double tilt[2];          /* the carrier's kx and ky in rad/um */
    pf_carrier carrier;
    float cutoff;  /* 1 / its critical density, or 0 if no zone comes near that */
    bool of_beams; /* in a zone it then passes the medium before it couples, and not after */
} pf_light_wave;

typedef struct {
    float *amplitude;    /* (planes, 2 * poles, pitch): N, and then each state but the first */
    const float *shapes; /* (any number, poles, PF_POLE_NUMBERS) */
    const float *coefficients; /* (planes, PF_WAVE_ROWS, pitch or 1) */
    const float *trapping;     /* (planes, PF_TRAP_ROWS, pitch or 1); or null */
    float *trapped; /* (planes, 1, pitch): W of light/trapping.h, if there is `trapping` */
    float
        *shares; /* (planes, pitch): pf_wave_step's, kept for the sweeps of a long step; or null */
    const bool *live;        /* per plane: whether the plasma wave exists there */
    pf_carrier upper, lower; /* its own carrier is the first less the second */
    float saturation;        /* the damping grows by this times |N|^2 */
    float length;            /* over which light meets it, in zones: 1, or a half */
    uint32_t stream;
    int poles, first_coupling, coupling_count;
    int quanta_row; /* of the deposits, for an ion wave */
    int tally;      /* which counts the photons that it scatters, or their negative if < 0; or 0 */
    bool noisy, ion_wave;
    bool between;     /* whether it lies half a zone before its plane; see `halved` */
    bool turns_light; /* whether its first daughter's kept light turns with it; in a star, all do */
} pf_plasma_wave;

/* The places in the table of the two light waves that a plasma wave couples. */
typedef struct {
    int pump, daughter;
    /* (planes, PF_MISMATCH_ROWS); null if their beat is the wave's carrier */
    const float *mismatch;
    const float *overlap; /* (planes, PF_OVERLAP_ROWS); null if their rays lie along one line */
} pf_coupling;

typedef struct {
    int64_t zones, pitch;          /* of this rank's part of a plane */
    int64_t planes, first_plane;   /* this rank's count, and the global index of its first */
    int64_t block_planes, uniform; /* uniform: one value a plane in medium and coefficients */
    int64_t polarisations;
    const float *medium; /* (planes, PF_MEDIUM_ROWS, pitch or 1) */
    /* Langdon's alpha is langdon * sum |a|^2 / temperature. It is null without his factor. */
    const float *temperature;  /* (planes, temperature_width) */
    int64_t temperature_width; /* pitch or 1 */
    float langdon;
    const float *reference; /* n_ref, per plane */
    const float *rim;       /* (pitch): amplitude kept per zone; or null */
    const uint32_t
        *zone_index; /* (pitch): each zone's place in the whole plane; null if the same */
    float coupling;  /* w_0 dz / (8 c) */
    uint64_t seed, step;
    double *tallies; /* (planes, tally_count), added to */
    float *deposits; /* (planes, deposit_rows, pitch), added to; or null */
    float *record;   /* light: what PF_OBSERVE records, or PF_UP leaves for PF_DOWN */
    int observed;    /* the light wave that PF_OBSERVE records, or -1 */
    int deposit_rows, tally_count;
    int light_count, forward_lights; /* the laser is first, and the other forward light is next */
    int wave_count, forward_waves;   /* those that couple only forward light are first */
    bool tilted;                     /* whether the deposits have PF_PUSH_X and PF_PUSH_Y */
    bool star;                       /* plasma wave i has one coupling: the laser to light i + 1 */
    /* Whether any plasma wave lies between the planes. The forward light then crosses each zone in
     * two hops, and after the first comes a stage, with `between` set, for those waves alone. */
    bool halved, between;
    pf_light_wave lights[PF_MAX_LIGHT_WAVES];
    pf_plasma_wave waves[PF_MAX_PLASMA_WAVES];
    pf_coupling couplings[PF_MAX_COUPLINGS]; /* in the order of their plasma waves */
} pf_light;

/* The floats in a plane of light. */
PF_INLINE int64_t light_plane(const pf_light *light) {
    return 2 * light->polarisations * light->pitch;
}

PF_INLINE float *ring_plane(const pf_light_wave *ring, int64_t block, int64_t floats) {
    const int64_t slot = ring->position[block] - ring->turn;
    return ring->planes + (slot < 0 ? slot + ring->slots : slot) * floats;
}

PF_INLINE bool is_forward(const pf_light *light, int index) {
    return index < light->forward_lights;
}

/* Whether a pass in this mode advances the waves of this direction. */
PF_INLINE bool advances(pf_mode mode, bool forward) {
    return mode == PF_CLASSICAL || mode == (forward ? PF_UP : PF_DOWN);
}

/* The planes of light that the record holds for each plane of zones. In a star only the laser meets
 * backward light, so PF_DOWN needs no other. */
PF_INLINE int64_t recorded_planes(const pf_light *light, pf_mode mode) {
    return mode == PF_OBSERVE || light->star ? 1 : light->forward_lights;
}

/* Whether this pass needs none of what a plain strand leaves out; see light/strand.h. */
PF_INLINE bool is_plain(const pf_light *light) {
    bool plain =
        light->star && !light->zone_index && !light->deposits && light->forward_lights == 1;
    for (int index = 0; index < light->wave_count; index++)
        plain &= light->waves[index].saturation == 0;
    return plain;
}

PF_INLINE bool has_trapping(const pf_light *light) {
    bool any = false;
    for (int index = 0; index < light->wave_count; index++)
        any |= light->waves[index].trapping != 0;
    return any;
}

#endif
