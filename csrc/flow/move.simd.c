/* The first half of a line's step: the zones move with the fluid, under pressure and the
 * ponderomotive force. */
#include "flow/work.h"

/* Ion and mass densities. Jumps of products come by the product rule, which cancels nothing. */
STAGE(count_pure_ions, const pf_material *ion) {
    const float per_electron = 1 / ion->charge, mass = ion->mass;
    EACH(6, 6) {
        const vfloat ions = per_electron * FIELD(PF_NE, i);
        PUT(IONS, ions);
        PUT(MASS, mass * ions);
    }
    EACH(6, 5) PUT(IONS_JUMP, per_electron * FIELD_JUMP(PF_NE, i));
}

STAGE(count_mixed_ions, const pf_fluid *fluid) {
    EACH(6, 6) {
        vfloat charge = {0}, mass = {0};
        for (int s = 0; s < fluid->species; s++) {
            charge += FIELD(PF_SHARES + s, i) * charge_of(&l, &fluid->ions[s], i);
            mass += FIELD(PF_SHARES + s, i) * fluid->ions[s].mass;
        }
        const vfloat ions = FIELD(PF_NE, i) / charge;
        PUT(CHARGE, charge);
        PUT(IONS, ions);
        PUT(MASS, mass * ions);
        for (int s = 0; s < fluid->species; s++)
            PUT(OF(s, DENSITY), FIELD(PF_SHARES + s, i) * ions);
    }
    EACH(6, 5) {
        vfloat charge = {0};
        for (int s = 0; s < fluid->species; s++) {
            const pf_material *ion = &fluid->ions[s];
            charge += 0.5f * (charge_of(&l, ion, i) + charge_of(&l, ion, i + g)) *
                      FIELD_JUMP(PF_SHARES + s, i);
            if (ion->charge_field)
                charge += FIELD_MEAN(PF_SHARES + s) * FIELD_JUMP(ion->charge_field, i);
        }
        const vfloat ions = (FIELD_JUMP(PF_NE, i) - MEAN(IONS) * charge) / MEAN(CHARGE);
        PUT(IONS_JUMP, ions);
        for (int s = 0; s < fluid->species; s++)
            PUT(OF(s, DENSITY_JUMP),
                MEAN(IONS) * FIELD_JUMP(PF_SHARES + s, i) + FIELD_MEAN(PF_SHARES + s) * ions);
    }
}

/* Sound is driven by the imbalance grad(p) + ne grad(phi), so a plasma that the light holds in
 * balance stays at rest however few zones a speckle spans. */
STAGE(find_pressures, float electron_index) {
    EACH(6, 6) {
        const vfloat pe = FIELD(PF_NE, i) * FIELD(PF_TE, i), pi = AT(IONS, i) * FIELD(PF_TI, i);
        PUT(PE, pe);
        PUT(PI, pi);
        PUT(SOUND, v_sqrt((electron_index * pe + 5.0f / 3 * pi) / AT(MASS, i)));
    }
    EACH(6, 5) {
        const vfloat ne = FIELD_MEAN(PF_NE);
        const vfloat pe = ne * FIELD_JUMP(PF_TE, i) + FIELD_MEAN(PF_TE) * FIELD_JUMP(PF_NE, i);
        const vfloat pi = MEAN(IONS) * FIELD_JUMP(PF_TI, i) + FIELD_MEAN(PF_TI) * AT(IONS_JUMP, i);
        const vfloat phi = PF_QUARTER_REST_ENERGY * (v_load(l.light + i + g) - v_load(l.light + i));
        PUT(PE_JUMP, pe);
        PUT(PI_JUMP, pi);
        PUT(JUMP, phi);
        PUT(IMBALANCE, pe + pi + ne * phi);
    }
}

/* What a wave of sound brings to a face, from its five jumps about there. `stiffness` is rho c^2.
 *
 * The ripples that tilted speckles drive are short along z, though they run across it. Upwinding
 * along z would damp them faster than the ions do. So with `spares_ripples`, a weak wave has mostly
 * the centred flux. The rest keeps it stable, and jumps of over 2 WEAK have none of it. */
PF_INLINE vfloat brought(bool spares_ripples, vfloat courant, vfloat stiffness, vfloat far_behind,
                         vfloat behind, vfloat ahead, vfloat far_ahead, vfloat farthest) {
    const float WEAK = 0.05f, CENTRED = 0.875f;
    vfloat found = outflow(courant, far_behind, behind, ahead, far_ahead);
    if (spares_ripples) {
        const vfloat largest = v_max(v_max(v_max(v_abs(far_behind), v_abs(behind)), v_abs(ahead)),
                                     v_max(v_abs(far_ahead), v_abs(farthest)));
        const vfloat share = clamp(2.0f - largest / (WEAK * stiffness), v_splat(0), v_splat(1));
        const vfloat centred =
            centred_outflow(courant, far_behind, behind, ahead, far_ahead, farthest);
        found += CENTRED * share * (centred - found);
    }
    return within(found, STEEPEST * stiffness);
}

/* p + Z u comes up to a face (`way` is 1) and p - Z u down to it (-1). The impedance Z grows where
 * zones collide, as a shock's speed does. */
PF_INLINE void send_wave(const pf_line l, int way, bool spares_ripples, int impedance, int wave) {
    const vfloat zero = {0};
    const int64_t g = l.gap, from = way > 0 ? 0 : g;
    EACH(4, 3) {
        const vfloat sound = AT(SOUND, i + from);
        const vfloat speed = sound + 2.0f / 3 * v_max(zero, -FIELD_JUMP(l.normal, i));
        const vfloat Z = AT(MASS, i + from) * speed;
#define MET(k)                                                                                     \
    (Z * FIELD_JUMP(l.normal, i + (k) * way * g) + (float)way * AT(IMBALANCE, i + (k) * way * g))
        PUT(impedance, Z);
        PUT(wave, brought(spares_ripples, l.step * speed, Z * sound, MET(-2), MET(-1), MET(0),
                          MET(1), MET(2)));
    }
}

STAGE(meet_at_faces, float step) {
    send_wave(l, 1, l.spares_ripples, Z_BELOW, RISING);
    send_wave(l, -1, l.spares_ripples, Z_ABOVE, FALLING);
    EACH(4, 3) {
        const vfloat u = FIELD_JUMP(l.normal, i), p = AT(IMBALANCE, i);
        const vfloat below = AT(Z_BELOW, i), above = AT(Z_ABOVE, i);
        const vfloat rising = AT(RISING, i), falling = AT(FALLING, i);
        const vfloat face_u = (rising - falling - p + above * u) / (below + above);
        const vfloat shift = step * (FIELD_MEAN(l.normal) + (face_u - 0.5f * u));
        /* The light stands still, so the fluid feels it where it will be half way through. */
        const vfloat slope =
            7.0f / 6 * AT(JUMP, i) - 1.0f / 12 * (AT(JUMP, i - g) + AT(JUMP, i + g));
        const vfloat later = 0.5f * shift * slope * v_min(FIELD(PF_NE, i), FIELD(PF_NE, i + g));
        PUT(FACE_U, face_u);
        PUT(OVER_BELOW, rising - below * face_u + later);
        PUT(OVER_ABOVE, falling + above * (face_u - u) + later);
        PUT(SHIFT, shift);
    }
}

/* Electrons keep their entropy or their temperature; the rest of the work done heats the ions.
 * Energies are multiplied by 2/3, which makes them pressures. */
STAGE(move_zones, bool isothermal) {
    EACH(3, 3) {
        const vfloat u_top = AT(FACE_U, i),
                     u_base = AT(FACE_U, i - g) - FIELD_JUMP(l.normal, i - g);
        const vfloat p_top = AT(OVER_BELOW, i), p_base = AT(OVER_ABOVE, i - g);
        const vfloat swell = l.step * (u_top - u_base), squeeze = -swell / (1.0f + swell);
        const vfloat kick = l.step * (p_base - p_top) / AT(MASS, i);
        const vfloat pe = AT(PE, i), pi = AT(PI, i);
        const vfloat work =
            l.step * (p_base * (u_base - 0.5f * kick) - p_top * (u_top - 0.5f * kick)) -
            (pe + pi) * swell;
        const vfloat compression = -2.0f / 3 * log_near_one(swell);
        const vfloat adiabat = exp_near_zero(compression);
        const vfloat electrons = pe * (isothermal ? compression : adiabat);
        const vfloat rest = 2.0f / 3 * work - electrons;
        const vfloat ions = v_max(pi * (adiabat - PF_MOST_COOLING * (1.0f + adiabat)), rest);
        const vfloat kept = electrons + (rest - ions);
        PUT(SQUEEZE, squeeze);
        PUT(KICK, kick);
        PUT(PE_CHANGE, kept + (pe + kept) * squeeze);
        PUT(PI_CHANGE, ions + (pi + ions) * squeeze);
    }
    EACH(1, 0) {
        const vfloat shift = AT(SHIFT, i);
        PUT(COURANT, v_abs(shift) * (1.0f + choose(shift > 0, AT(SQUEEZE, i), AT(SQUEEZE, i + g))));
    }
}

void PF_VARIANT(pf_flow_move)(const pf_line l) {
    const pf_fluid *const fluid = l.fluid;
    const int64_t g = l.gap;
    if (fluid->fields > PF_SHARES)
        count_mixed_ions(l, g, fluid);
    else
        count_pure_ions(l, g, fluid->ions);
    find_pressures(l, g, fluid->isothermal ? 1.0f : 5.0f / 3);
    meet_at_faces(l, g, l.step);
    move_zones(l, g, fluid->isothermal);
}
