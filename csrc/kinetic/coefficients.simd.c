// [d/dt + (u + v_g z) . grad + nu + i detuning] N = -i g a_0 conj(a_1) + noise for one pole, with
// g = strength k^2 c^2 / (2 wp^2).
//
// The detuning is how far the envelope's frequency is above that of the light that resonates. The
// wave is moved with that light's ramp of phase taken out (waves/ramp.h). Where a zone's density is
// not its plane's, refraction adds a ramp of its own, k(envelope) - k_2. The move keeps that one,
// so its Doppler shift is taken off the detuning.
//
// The pole is taken at the k of the light that the zone amplifies: a Langmuir wave's damping
// changes by 6% when that is only 50 rad/ps from the envelope. An ion wave's hardly changes, so it
// takes the envelope's own. The light's kernel knows only the envelope's k_1, so N is scaled by
// sqrt(k_1 of the envelope / k_1 of that light), which leaves the gain and the noise as they are.
//
// Where the strength is faded out, so is the speed. A wave's energy is counted as |N|^2 over its
// strength, so a wave that moved in unchanged would leave far more heat than it brought.
#include <math.h>

#include "kinetic/coupling.h"
#include "kinetic/shape_lookup.h"
#include "kinetic/trapping.h"
#include "vector/denormals.h"

static const float THINNEST = 1e-12f; // n/nc; guards divisions where the coupling has long faded

// What a thread knows of its strip.
typedef struct {
    zones z;
    column uz, parameter, thermal, wp; // Ti / Te or nu_ei; v_e
    column pump_index, light, index;   // k_0z c / w_0; the scattered light's w_1 and k_1z c / w_0
    column across[2], doppler;         // ux and uy; and k . u of those two
    column kz, k, debye, unit, fade;   // `unit` is the peak's unit of frequency
    column coordinates[PF_MOST_AXES];
    peaks found;
    column frequency, damping, strength, group; // `group` is along z
    column group_per_k;
    column own_index, scaling, share, drive; // see find_scaling and find_shares; G / dt
    const pf_patch *patch[2];
    const pf_quadratic *cell;
    vint codes[VECTORS]; // of the shapes
    const pf_swatch *swatch;
} work;

// A pf_largest, lane by lane.
typedef struct {
    vfloat gain, speed, beyond_one, beyond_two;
} maxima;

// The beat's kx or ky, in rad/um.
PF_INLINE float beat_across(const pf_wave_setup *wave, int axis) {
    return (float)((wave->pump_tilt[axis] - wave->tilt[axis]) * wave->laser / wave->light_speed);
}

static void read_plasma(const strip *s, const pf_wave_setup *wave, work *w) {
    const float ve2 = (float)s->plasma->mixture->ve2_per_kev;
    read_zones(s, &w->z);
    gather(s, s->plasma->uz, w->uz);
    for (int i = 0; i < s->vectors; i++) {
        w->thermal[i] = v_sqrt(ve2 * w->z.Te[i]);
        w->wp[i] = (float)wave->laser * v_sqrt(v_max(w->z.ne[i], v_splat(0)));
        w->pump_index[i] = pump_index(wave, w->z.ne[i]);
        w->light[i] = v_splat((float)wave->envelope);
        w->uz[i] *= (float)wave->direction;
        w->doppler[i] = v_splat(0);
    }
    for (int axis = 0; wave->drift && axis < 2; axis++) {
        gather(s, s->plasma->across[axis], w->across[axis]);
        for (int i = 0; i < s->vectors; i++)
            w->doppler[i] += beat_across(wave, axis) * w->across[axis][i];
    }
    if (wave->kind == PF_LANGMUIR_WAVE) {
        collision_rates(s, &w->z, w->parameter);
        return;
    }
    gather(s, s->plasma->Ti, w->parameter);
    for (int i = 0; i < s->vectors; i++)
        w->parameter[i] = clamped(w->parameter[i] / w->z.Te[i], 0, PF_MOST_RATIO);
}

PF_INLINE vfloat coordinate_of(vfloat x) {
    return clamped(log_two(x), 0, PF_MIXTURE_OCTAVES - 0.01f);
}

static bool mixed_peaks(const strip *s, pf_mixture_table *table, work *w) {
    const int count = (int)s->plasma->mixture->ion_count;
    column scale, share, charge;
    for (int i = 0; i < s->vectors; i++) {
        const vfloat screening = 1.0f + w->debye[i] * w->debye[i];
        const vfloat ratio = w->parameter[i] + PF_COLDEST;
        w->coordinates[0][i] = coordinate_of(screening);
        w->coordinates[1][i] = 0.5f * coordinate_of(ratio * (1 / PF_COLDEST));
        scale[i] = w->z.per_charge[i] / (screening * ratio);
    }
    for (int species = 0; species < count; species++) {
        const float per_knee = 1 / pf_mixture_table_knee(table, species);
        gather_species(s, species, share, charge);
        for (int i = 0; i < s->vectors; i++)
            w->coordinates[2 + species][i] =
                coordinate_of(1.0f + share[i] * charge[i] * charge[i] * scale[i] * per_knee);
    }
    return look_up_mixed(table, &w->cell, s->vectors, 2 + count, w->coordinates, &w->found);
}

// The wavenumber of the beat of the pump and w->light.
static void find_beat(const strip *s, const pf_wave_setup *wave, work *w) {
    const float vacuum = (float)(wave->laser / wave->light_speed), sign = wave->forward ? -1 : 1;
    const float kx = beat_across(wave, 0), ky = beat_across(wave, 1);
    for (int i = 0; i < s->vectors; i++) {
        w->index[i] = light_index(wave, w->light[i], w->z.ne[i]);
        w->k[i] = w->kz[i] = vacuum * (w->pump_index[i] + sign * w->index[i]);
    }
    for (int i = 0; wave->drift && i < s->vectors; i++)
        w->k[i] = v_sqrt(w->kz[i] * w->kz[i] + (kx * kx + ky * ky));
}

// k v_e.
PF_INLINE vfloat thermal_rate(const work *w, int i) {
    return v_max(v_abs(w->k[i]), v_splat(1e-6f)) * w->thermal[i];
}

// Where that beat lies in the table of peaks.
static void find_coordinates(const strip *s, const pf_wave_setup *wave, work *w) {
    const bool ion = wave->kind == PF_ION_WAVE, mixed = s->plasma->mixed;
    const float warmth = ion ? 0 : (float)s->plasma->mixture->warmth_per_kev;
    for (int i = 0; i < s->vectors; i++) {
        const vfloat kve = thermal_rate(w, i);
        vfloat wp = v_max(w->wp[i], kve * (float)(1 / PF_MOST_DEBYE));
        const vfloat theta = v_min(warmth * w->z.Te[i], v_splat(PF_MOST_WARMTH));
        // To a Langmuir wave, ions lighter than the table's are as so many more electrons.
        if (!ion && mixed) {
            const vfloat heavier = 1.0f + 2.5f * theta;
            const vfloat share = wp * wp * heavier / (wp * wp + 3.0f * kve * kve * heavier);
            wp += wp * 0.5f * w->z.extra_lightness[i] * share;
        }
        w->unit[i] = ion ? kve : wp;
        w->coordinates[2][i] = theta + (float)PF_WARMTH_OFFSET;
    }
    for (int i = 0; i < s->vectors; i++) {
        const vfloat kve = thermal_rate(w, i);
        const vfloat per_wp =
            1.0f / (ion ? v_max(w->wp[i], kve * (float)(1 / PF_MOST_DEBYE)) : w->unit[i]);
        const vfloat debye = w->debye[i] = clamped(kve * per_wp, 0, PF_MOST_DEBYE);
        w->coordinates[0][i] = debye * debye + (float)PF_DEBYE2_OFFSET;
        w->coordinates[1][i] =
            ion ? w->parameter[i] + (float)PF_RATIO_OFFSET
                : clamped(w->parameter[i] * per_wp, PF_LEAST_COLLISIONS, PF_MOST_COLLISIONS);
    }
}

static void take_motion(const strip *s, const pf_wave_setup *wave, work *w) {
    const bool ion = wave->kind == PF_ION_WAVE;
    for (int i = 0; i < s->vectors; i++) {
        const vfloat frequency = w->found.values[FREQUENCY][i];
        vfloat group = 2.0f * w->debye[i] * w->found.values[SLOPE][i];
        if (ion)
            group =
                v_min(v_max(frequency + w->debye[i] * group, -2.0f * frequency), 2.0f * frequency);
        w->frequency[i] = w->unit[i] * frequency;
        w->group[i] = w->thermal[i] * group;
    }
    for (int i = 0; wave->drift && i < s->vectors; i++) {
        w->group_per_k[i] = w->group[i] / w->k[i];
        w->group[i] = w->group_per_k[i] * w->kz[i];
    }
}

static void take_damping_and_strength(const strip *s, const pf_wave_setup *wave, work *w) {
    const bool ion = wave->kind == PF_ION_WAVE;
    for (int i = 0; i < s->vectors; i++) {
        const vfloat least = 1e-8f * w->found.values[FREQUENCY][i];
        w->damping[i] = w->unit[i] * v_max(w->found.values[DAMPING][i], least);
        w->fade[i] = only_where(w->wp[i] * (float)PF_MOST_DEBYE > thermal_rate(w, i),
                                faded(w->debye[i], PF_FADE_FROM_DEBYE, PF_MOST_DEBYE));
        w->fade[i] *= ion ? faded(w->parameter[i], PF_MOST_RATIO / 2, PF_MOST_RATIO)
                          : faded(w->coordinates[1][i], PF_MOST_COLLISIONS / 2, PF_MOST_COLLISIONS);
        w->strength[i] = w->unit[i] * v_max(w->found.values[STRENGTH][i], v_splat(0)) * w->fade[i];
        if (ion)
            w->strength[i] /= w->debye[i] * w->debye[i];
    }
}

// The pole at the beat of the pump and w->light, as pf_resonate gives it. Unless `whole`, only its
// frequency and its group velocity are found.
static bool resonate(const strip *s, const pf_wave_setup *wave, work *w, bool whole) {
    find_beat(s, wave, w);
    find_coordinates(s, wave, w);
    if (wave->mixed_peaks
            ? !mixed_peaks(s, wave->mixed_peaks, w)
            : !look_up(wave->peaks, w->patch + whole, s->vectors, w->coordinates, whole, &w->found))
        return false;
    take_motion(s, wave, w);
    if (whole)
        take_damping_and_strength(s, wave, w);
    return true;
}

static bool find_shapes(const strip *s, const pf_wave_setup *wave, work *w) {
    for (int i = 0; i < s->vectors; i++)
        w->codes[i] = (vint){0} + PF_SINGLE_POLE;
    if (!wave->palette)
        return true;
    if (wave->kind == PF_ION_WAVE)
        return ion_shapes(wave->palette, &w->swatch, &w->found, wave->mixed_peaks, w->coordinates,
                          w->strength, w->codes);
    return langmuir_shapes(wave->palette, &w->swatch, s->vectors, w->debye, w->coordinates[1],
                           w->z.Te, w->strength, w->codes);
}

// One step of Newton's method from w->light toward the light that resonates.
PF_INLINE vfloat resonant_light(const pf_wave_setup *wave, const work *w, int i) {
    const float per_c = (float)((wave->forward ? -1 : 1) / wave->light_speed);
    const vfloat light = w->light[i], shift = w->frequency[i] + w->kz[i] * w->uz[i] + w->doppler[i];
    const vfloat mismatch = (float)wave->pump - light - shift * (float)(1 / wave->laser);
    const vfloat slope = w->index[i] + (w->group[i] + w->uz[i]) * light * per_c;
    return light + mismatch * w->index[i] / v_max(slope, 0.5f * w->index[i]);
}

// How far light is above the bound between two waves, from 0 to 1. The step is smooth, over 0.001
// w_0, so that rounding cannot move a zone's noise from one wave to the other.
static inline vfloat above(vfloat light, double bound) {
    if (bound <= 0 || isinf(bound))
        return v_splat(bound <= 0);
    return faded((float)bound - light, -5e-4f, 5e-4f);
}

// The wave moves with the flow, and along k at its group speed. The beat of two of the laser's
// envelopes changes least along their mean direction, and zones along z need not resolve it. So
// such a wave is not moved along z, but slides across z by as much as matches its move along it.
PF_INLINE vfloat drift_of(const pf_wave_setup *wave, const work *w, int axis, int i, vfloat per_k) {
    const vfloat speed = w->across[axis][i] + per_k * beat_across(wave, axis);
    if (!wave->of_beams)
        return speed;
    const vfloat slopes =
        (float)wave->pump_tilt[axis] / w->pump_index[i] + (float)wave->tilt[axis] / w->index[i];
    return speed - 0.5f * slopes * (w->uz[i] + per_k * w->kz[i]);
}

static void write_drift(const strip *s, const pf_wave_setup *wave, const work *w) {
    for (int axis = 0; axis < 2; axis++) {
        column speed;
        for (int i = 0; i < s->vectors; i++)
            speed[i] = only_where(w->drive[i] > 0.0f,
                                  w->fade[i] * drift_of(wave, w, axis, i, w->group_per_k[i]));
        write_row(s, wave->drift, 2, axis, speed);
    }
}

// Trapped particles move as the wave does, but at its phase speed. N is the true amplitude times
// the root of `scaling`.
static void write_trapping(const strip *s, const pf_wave_setup *wave, const work *w) {
    const int axes = wave->drift ? 3 : 1;
    column rows[PF_TRAP_ROWS], phase, speeds[3];
    for (int i = 0; i < s->vectors; i++)
        phase[i] = w->frequency[i] / thermal_rate(w, i);
    const resonant_wave resonant = {w->k,         w->thermal, w->debye,   phase,
                                    w->parameter, w->damping, w->strength};
    find_trapping(s, wave, &w->z, &resonant, rows);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat root = v_sqrt(w->scaling[i]), per_fourth = 1.0f / v_sqrt(root);
        rows[PF_BOUNCE][i] *= per_fourth;
        rows[PF_LOWERING][i] *= per_fourth;
        rows[PF_DIFFUSION][i] *= root;
        for (int row = 0; row < PF_TRAP_ROWS; row++)
            rows[row][i] = only_where(w->drive[i] > 0.0f, rows[row][i]);
        const vint traps = rows[PF_BOUNCE][i] > 0.0f;
        const vfloat per_k = phase[i] * w->thermal[i] / v_max(v_abs(w->k[i]), v_splat(1e-6f));
        const vfloat along = (w->uz[i] + per_k * w->kz[i]) * (float)wave->direction;
        speeds[0][i] = wave->of_beams ? v_splat(0) : only_where(traps, along);
        for (int axis = 1; axis < axes; axis++)
            speeds[axis][i] = only_where(traps, drift_of(wave, w, axis - 1, i, per_k));
    }
    for (int row = 0; row < PF_TRAP_ROWS; row++)
        write_row(s, wave->trapping, PF_TRAP_ROWS, row, rows[row]);
    for (int axis = 0; axis < axes; axis++)
        write_row(s, wave->phase_speed, axes, axis, speeds[axis]);
}

// The envelope's own k_1z c / w_0, and the scaling of |N|^2 that it calls for.
static void find_scaling(const strip *s, const pf_wave_setup *wave, work *w) {
    const bool ion = wave->kind == PF_ION_WAVE;
    for (int i = 0; i < s->vectors; i++) {
        if (ion)
            w->own_index[i] = w->index[i];
        w->scaling[i] = ion ? v_splat(1) : w->own_index[i] / w->index[i];
    }
}

PF_INLINE vfloat speed_along(const pf_wave_setup *wave, const work *w, int i) {
    return wave->of_beams ? v_splat(0) : w->uz[i] + w->group[i];
}

static void write_detuning(const strip *s, const pf_wave_setup *wave, const work *w) {
    const float beat = (float)((wave->pump - wave->envelope) * wave->laser);
    const float per_c = (float)((wave->forward ? -1 : 1) / wave->light_speed);
    const float per_index = (wave->forward ? -1 : 1) / (float)(wave->light_speed / wave->laser);
    column k2, slowness, detuning;
    gather(s, wave->k2, k2);
    gather(s, wave->slowness, slowness);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat along = speed_along(wave, w, i), index = w->index[i];
        const vfloat offset = (w->light[i] - (float)wave->envelope) * (float)wave->laser;
        const vfloat mismatch =
            (w->frequency[i] - beat) + offset + w->kz[i] * w->uz[i] + w->doppler[i];
        const vfloat refracted = w->kz[i] + (w->own_index[i] - index) * per_index - k2[i];
        const vfloat slope = v_max(index + along * w->light[i] * per_c, 0.5f * index);
        detuning[i] = mismatch * index / slope - offset -
                      along * refracted / v_max(1.0f + along * slowness[i], v_splat(0.5f));
    }
    write_row(s, wave->table, PF_WAVE_ROWS, PF_DETUNING, detuning);
}

// The share of each zone's noise that goes to this wave.
static void find_shares(const strip *s, const pf_wave_setup *wave, work *w) {
    const bool owns_all = wave->owns[0] <= 0 && isinf(wave->owns[1]);
    for (int i = 0; i < s->vectors; i++) {
        w->share[i] = v_splat(1);
        if (!owns_all) {
            const vfloat light = resonant_light(wave, w, i);
            w->share[i] = above(light, wave->owns[0]) - above(light, wave->owns[1]);
        }
    }
}

static void write_drive_and_level(const strip *s, const pf_wave_setup *wave, work *w) {
    const float per_vacuum = (float)(wave->light_speed / wave->laser);
    const float drive = (float)wave->drive, thermal = (float)wave->level;
    column open, level;
    gather(s, wave->open, open);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat per_n = 1.0f / v_max(w->z.ne[i], v_splat(THINNEST)), k = w->k[i] * per_vacuum;
        const vfloat g = open[i] * w->strength[i] * k * k * 0.5f * w->scaling[i] * per_n;
        const vfloat noise = g * per_n * (w->z.Te[i] / w->frequency[i]);
        w->drive[i] = g * drive;
        level[i] = choose(w->share[i] > 0.0f, thermal * w->share[i] * noise, v_splat(-1));
    }
    write_row(s, wave->table, PF_WAVE_ROWS, PF_DRIVE, w->drive);
    write_row(s, wave->table, PF_WAVE_ROWS, PF_KICK, level);
}

static void write_speed(const strip *s, const pf_wave_setup *wave, const work *w, maxima *most) {
    const float direction = (float)wave->direction;
    column speed;
    for (int i = 0; i < s->vectors; i++) {
        speed[i] = only_where(w->drive[i] > 0.0f, speed_along(wave, w, i) * w->fade[i] * direction);
        most->speed = v_max(most->speed, v_abs(speed[i]));
    }
    write_row(s, wave->speed, 1, 0, speed);
}

static void write_shapes(const strip *s, const pf_wave_setup *wave, const work *w) {
    column shape;
    for (int i = 0; i < s->vectors; i++)
        shape[i] = __builtin_convertvector(w->codes[i] / PF_CODES, vfloat);
    write_row(s, wave->table, PF_WAVE_ROWS, PF_SHAPE, shape);
}

static void raise_gains(const strip *s, const pf_wave_setup *wave, const work *w, maxima *most) {
    for (int i = 0; i < s->vectors; i++) {
        const vfloat below = w->pump_index[i] * w->own_index[i] * w->damping[i];
        const vfloat gain =
            only_where(w->share[i] > 0.0f, loop_of(wave, w->drive[i], w->z.ne[i], below));
        const vint poles = w->codes[i] & (PF_CODES - 1);
        most->gain = v_max(most->gain, gain);
        most->beyond_one = v_max(most->beyond_one, only_where(poles > 1, gain));
        most->beyond_two = v_max(most->beyond_two, only_where(poles > 2, gain));
    }
}

// Moves w->light from the envelope to the light that a Langmuir wave amplifies.
static bool follow_resonance(const strip *s, const pf_wave_setup *wave, work *w) {
    const float low = (float)fmax(wave->envelope - wave->widest_band, wave->envelope / 2);
    const float high = (float)(wave->envelope + wave->widest_band);
    if (!resonate(s, wave, w, false))
        return false;
    for (int i = 0; i < s->vectors; i++) {
        w->own_index[i] = w->index[i];
        w->light[i] = clamped(resonant_light(wave, w, i), low, high);
    }
    return true;
}

// Each pass is short, so that the processor can overlap the divisions of several vectors.
static bool fill_strip(const strip *s, const pf_wave_setup *wave, work *w, maxima *most) {
    read_plasma(s, wave, w);
    if (wave->kind == PF_LANGMUIR_WAVE && !follow_resonance(s, wave, w))
        return false;
    if (!resonate(s, wave, w, true) || !find_shapes(s, wave, w))
        return false;
    find_scaling(s, wave, w);
    find_shares(s, wave, w);
    write_row(s, wave->table, PF_WAVE_ROWS, PF_DAMPING, w->damping);
    write_detuning(s, wave, w);
    write_drive_and_level(s, wave, w);
    write_shapes(s, wave, w);
    write_speed(s, wave, w, most);
    raise_gains(s, wave, w, most);
    if (wave->drift)
        write_drift(s, wave, w);
    if (wave->trapping)
        write_trapping(s, wave, w);
    return true;
}

bool PF_VARIANT(pf_fill_wave)(const pf_plasma *plasma, const pf_wave_setup *given,
                              pf_largest *largest) {
    const int64_t strips = strip_count(plasma);
    float gain = 0, speed = 0, beyond_one = 0, beyond_two = 0;
    bool filled = true;
#pragma omp parallel num_threads(plasma->threads) reduction(&& : filled)                           \
    reduction(max : gain, speed, beyond_one, beyond_two)
    {
        const uint64_t mode = pf_flush_denormals();
        const pf_wave_setup wave = *given;
        work w = {0};
        maxima most = {0};
#pragma omp for schedule(static)
        for (int64_t index = 0; index < strips; index++) {
            const strip s = strip_at(plasma, index);
            filled = filled && fill_strip(&s, &wave, &w, &most);
        }
        gain = largest_lane(most.gain);
        speed = largest_lane(most.speed);
        beyond_one = largest_lane(most.beyond_one);
        beyond_two = largest_lane(most.beyond_two);
        pf_restore_denormals(mode);
    }
    *largest = (pf_largest){gain, speed, beyond_one, beyond_two};
    return filled;
}
