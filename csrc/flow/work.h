/* The work arrays of a line's step, and shorthand for loops over them.
 *
 * Face i lies between zones i and i + 1, and a "jump" is the difference across it. Lengths are in
 * zones. Every loop may overrun by a vector at each end, into values that nothing uses. */
#ifndef PF_FLOW_WORK_H
#define PF_FLOW_WORK_H

#include "flow/line.h"
#include "flow/upwind.h"

enum {
    /* zones */
    CHARGE, /* <Z> */
    IONS,
    MASS,
    SOUND,
    PE,
    PI,
    SQUEEZE, /* 1 / J - 1, where J is the moved zone's width */
    KICK,    /* the change of its velocity */
    NEW_MASS,
    PE_CHANGE,
    PI_CHANGE,
    IONS_CHANGE,
    HEAT, /* twice the kinetic energy lost */
    /* faces */
    PE_JUMP,
    PI_JUMP,
    IONS_JUMP,
    IMBALANCE, /* of pressure and the ponderomotive force */
    FACE_U,    /* less that of the zone below */
    SHIFT,
    COURANT,
    MASS_FLUX,
    MASS_COURANT,
    U_ROOM,
    JUMP,
    OVER_BELOW, /* a face's value less its neighbours', each to its own precision */
    OVER_ABOVE,
    FLUX,
    /* The waves that meet at a face, and their impedances, lie where their outcome will. */
    RISING = OVER_BELOW,
    FALLING = OVER_ABOVE,
    Z_BELOW = FACE_U,
    Z_ABOVE = SHIFT,
    /* for each species */
    DENSITY = PF_WORK_ARRAYS,
    DENSITY_JUMP,
    DENSITY_CHANGE,
};
_Static_assert((int)FLUX < (int)PF_WORK_ARRAYS, "the work arrays must fit");

/* Structure within a zone holds kinetic energy, which comes out of its heat. So a velocity may
 * depart from the zone's mean by at most this share of the sound speed. */
#define STEEPEST 0.5f

/* Positions from `before` zones below the stretch to `after` zones above it. */
#define EACH(before, after)                                                                        \
    for (int64_t i = -(before) * g & -PF_LANES; i < l.values + (after) * g; i += PF_LANES)
#define AT(array, index) v_load(l.work + (array) * PF_WORK_PITCH + (index))
#define PUT(array, value) v_store(l.work + (array) * PF_WORK_PITCH + i, value)
#define MEAN(array) (0.5f * (AT(array, i) + AT(array, i + g)))
#define OF(species, array) ((array) + (species) * PF_WORK_PER_SPECIES)
#define FIELD(f, index) v_load(l.high + (f) * l.pitch + (index))
#define FIELD_MEAN(f) (0.5f * (FIELD(f, i) + FIELD(f, i + g)))
#define FIELD_JUMP(f, index) v_load(l.jumps + (f) * l.pitch + (index))
#define CHANGE(f) (l.change + (f) * l.pitch + i)
#define STAGE(name, ...) static void name(const pf_line l, const int64_t g, __VA_ARGS__)

PF_INLINE vfloat charge_of(const pf_line *l, const pf_material *ion, int64_t i) {
    return ion->charge_field ? v_load(l->high + ion->charge_field * l->pitch + i)
                             : v_splat(ion->charge);
}

#endif
