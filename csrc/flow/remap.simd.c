/* The second half of a line's step: what overhangs each fixed face is handed to the next zone. */
#include "flow/work.h"

/* The loops that bound a field's fluxes leave memory idle, so they fetch its next bundle. */
PF_INLINE void fetch(const pf_line l, int field, int64_t i) {
    const int64_t row = (l.start + i) >> 4;
    for (int part = 0; part < 2; part++)
        PF_PREFETCH(l.coming->at[field][part] + row * l.coming->stride[field][part]);
}

/* A face's value is that of the zone upstream, plus `extra`. */
PF_INLINE void put_face(const pf_line l, int64_t i, vint up, vfloat jump, vfloat extra) {
    const vfloat zero = {0};
    PUT(OVER_BELOW, extra + choose(up, zero, jump));
    PUT(OVER_ABOVE, extra - choose(up, jump, zero));
}

/* Hands on a quantity per volume, leaving it positive. `change` comes as that of the moved zones,
 * and goes as that of the fixed ones. */
STAGE(remap_density, int field, int value, int jump, int change) {
    EACH(3, 2) PUT(JUMP, AT(jump, i) + (AT(change, i + g) - AT(change, i)));
    EACH(1, 0) {
        const vfloat shift = AT(SHIFT, i), courant = AT(COURANT, i);
        const vint up = shift > 0;
        const vfloat donor =
            choose(up, AT(value, i) + AT(change, i), AT(value, i + g) + AT(change, i + g));
        const vfloat room = 0.9f * (1.0f - courant) * donor;
        const vfloat extra =
            within(upwind(up, courant, l.work + JUMP * PF_WORK_PITCH + i, g), room);
        put_face(l, i, up, AT(JUMP, i), extra);
        PUT(FLUX, shift * (donor + extra));
        fetch(l, field, i);
    }
    EACH(0, 0)
    PUT(change, AT(change, i) +
                    (AT(SHIFT, i - g) * AT(OVER_ABOVE, i - g) - AT(SHIFT, i) * AT(OVER_BELOW, i)));
}

/* A charge goes with its ions, and stays within the range of the zones that it came from. */
STAGE(carry_charge, int s, int field) {
    const vfloat zero = {0}, tiny = v_splat(1e-30f);
    EACH(3, 2) PUT(JUMP, FIELD_JUMP(field, i));
    EACH(1, 0) {
        const vint up = AT(FLUX, i) > 0;
        const vfloat donor = choose(up, AT(OF(s, DENSITY), i), AT(OF(s, DENSITY), i + g));
        const vfloat courant = v_min(v_splat(1), v_abs(AT(FLUX, i)) / v_max(tiny, donor));
        const vfloat extra = upwind(up, courant, l.work + JUMP * PF_WORK_PITCH + i, g);
        put_face(l, i, up, AT(JUMP, i), minmod(extra, choose(up, AT(JUMP, i), -AT(JUMP, i))));
    }
    EACH(0, 0) {
        const vfloat below = -AT(JUMP, i - g), above = AT(JUMP, i);
        const vfloat ions = v_max(tiny, AT(OF(s, DENSITY), i) + AT(OF(s, DENSITY_CHANGE), i));
        const vfloat gain =
            AT(FLUX, i - g) * AT(OVER_ABOVE, i - g) - AT(FLUX, i) * AT(OVER_BELOW, i);
        v_store(CHANGE(field), clamp(gain / ions, v_min(zero, v_min(below, above)),
                                     v_max(zero, v_max(below, above))));
    }
}

STAGE(remap_pure_ions, const pf_material *ion) {
    const float mass = ion->mass, charge = ion->charge;
    EACH(3, 3) PUT(IONS_CHANGE, AT(IONS, i) * AT(SQUEEZE, i));
    remap_density(l, g, PF_NE, IONS, IONS_JUMP, IONS_CHANGE);
    EACH(1, 0) {
        vfloat flux = AT(FLUX, i);
        if (l.of_departure) /* the background differs too, between the zone upstream and the face */
            flux += 0.5f * v_abs(AT(SHIFT, i)) * (AT(IONS, i + g) - AT(IONS, i) - AT(IONS_JUMP, i));
        PUT(MASS_FLUX, mass * flux);
    }
    EACH(0, 0) {
        PUT(NEW_MASS, AT(MASS, i) + mass * AT(IONS_CHANGE, i));
        v_store(CHANGE(PF_NE), charge * AT(IONS_CHANGE, i));
    }
}

STAGE(remap_mixed_ions, const pf_fluid *fluid) {
    const vfloat zero = {0};
    EACH(1, 0) PUT(MASS_FLUX, zero);
    EACH(0, 0) {
        PUT(NEW_MASS, AT(MASS, i));
        PUT(IONS_CHANGE, zero);
        v_store(CHANGE(PF_NE), zero);
    }
    for (int s = 0; s < fluid->species; s++) {
        const pf_material ion = fluid->ions[s];
        EACH(3, 3) PUT(OF(s, DENSITY_CHANGE), AT(OF(s, DENSITY), i) * AT(SQUEEZE, i));
        remap_density(l, g, PF_NE, OF(s, DENSITY), OF(s, DENSITY_JUMP), OF(s, DENSITY_CHANGE));
        if (ion.charge_field)
            carry_charge(l, g, s, ion.charge_field);
        EACH(1, 0) PUT(MASS_FLUX, AT(MASS_FLUX, i) + ion.mass * AT(FLUX, i));
        EACH(0, 0) {
            const vfloat change = AT(OF(s, DENSITY_CHANGE), i);
            vfloat electrons = charge_of(&l, &ion, i) * change;
            if (ion.charge_field)
                electrons += (AT(OF(s, DENSITY), i) + change) * v_load(CHANGE(ion.charge_field));
            PUT(NEW_MASS, AT(NEW_MASS, i) + ion.mass * change);
            PUT(IONS_CHANGE, AT(IONS_CHANGE, i) + change);
            v_store(CHANGE(PF_NE), v_load(CHANGE(PF_NE)) + electrons);
        }
    }
    EACH(0, 0) {
        const vfloat change = AT(IONS_CHANGE, i), per_ion = 1.0f / (AT(IONS, i) + change);
        for (int s = 0; s < fluid->species; s++)
            v_store(CHANGE(PF_SHARES + s),
                    (AT(OF(s, DENSITY_CHANGE), i) - FIELD(PF_SHARES + s, i) * change) * per_ion);
    }
}

/* A velocity goes with the mass. The kinetic energy that mixing loses is added to HEAT. */
STAGE(carry_velocity, int field) {
    const vfloat zero = {0};
    const bool normal = field == l.normal;
    if (normal)
        EACH(3, 2) PUT(JUMP, FIELD_JUMP(l.normal, i) + (AT(KICK, i + g) - AT(KICK, i)));
    const float *const jumps = normal ? l.work + JUMP * PF_WORK_PITCH : l.jumps + field * l.pitch;
    EACH(1, 0) {
        const vint up = AT(MASS_FLUX, i) > 0;
        const vfloat extra = upwind(up, AT(MASS_COURANT, i), jumps + i, g);
        put_face(l, i, up, v_load(jumps + i), within(extra, AT(U_ROOM, i)));
        fetch(l, field, i);
    }
    EACH(0, 0) {
        const vfloat base = AT(OVER_ABOVE, i - g), top = AT(OVER_BELOW, i);
        const vfloat in = AT(MASS_FLUX, i - g) * base, out = AT(MASS_FLUX, i) * top;
        const vfloat change = (in - out) / AT(NEW_MASS, i);
        v_store(CHANGE(field), change + (normal ? AT(KICK, i) : zero));
        PUT(HEAT, (normal ? zero : AT(HEAT, i)) + (in * base - out * top - (in - out) * change));
    }
}

STAGE(carry_velocities, int normal) {
    EACH(1, 0) {
        const vint up = AT(MASS_FLUX, i) > 0;
        const vfloat courant = v_abs(AT(MASS_FLUX, i)) / choose(up, AT(MASS, i), AT(MASS, i + g));
        PUT(MASS_COURANT, courant);
        PUT(U_ROOM, STEEPEST * (1.0f - courant) * choose(up, AT(SOUND, i), AT(SOUND, i + g)));
    }
    carry_velocity(l, g, normal);
    for (int field = PF_UZ; field <= PF_UX; field++)
        if (field != normal)
            carry_velocity(l, g, field);
}

STAGE(find_temperatures, bool isothermal) {
    const vfloat zero = {0};
    EACH(0, 0) {
        const vfloat heat = 1.0f / 3 * AT(HEAT, i), pi = AT(PI_CHANGE, i);
        const vfloat taken = v_max(-PF_MOST_COOLING * (AT(PI, i) + pi), heat);
        const vfloat ions = AT(IONS_CHANGE, i), ne = v_load(CHANGE(PF_NE));
        const vfloat pe = AT(PE_CHANGE, i) + (heat - taken);
        v_store(CHANGE(PF_TI), (pi + taken - FIELD(PF_TI, i) * ions) / (AT(IONS, i) + ions));
        v_store(CHANGE(PF_TE),
                isothermal ? zero : (pe - FIELD(PF_TE, i) * ne) / (FIELD(PF_NE, i) + ne));
    }
}

void PF_VARIANT(pf_flow_remap)(const pf_line l) {
    const pf_fluid *const fluid = l.fluid;
    const int64_t g = l.gap;
    if (fluid->fields > PF_SHARES)
        remap_mixed_ions(l, g, fluid);
    else
        remap_pure_ions(l, g, fluid->ions);
    remap_density(l, g, PF_TI, PI, PI_JUMP, PI_CHANGE);
    if (!fluid->isothermal)
        remap_density(l, g, PF_TE, PE, PE_JUMP, PE_CHANGE);
    carry_velocities(l, g, l.normal);
    find_temperatures(l, g, fluid->isothermal);
}
