// The coefficients that the light's kernel reads, from the plasma of a rank's zones. A zone's
// values depend on that zone alone. Units: um, ps, keV, and n/nc; light frequencies are shares of
// w_0.
#pragma once

#include <stdint.h>

#include "kinetic/palette.h"
#include "light/rows.h"
#include "vector/variant.h"

// The strides along z, y and x are in floats, and are 0 where the values do not vary.
typedef struct {
    const float *values;
    int64_t strides[3];
} pf_field;

typedef struct {
    pf_field share, charge; // shares are by number, and need not sum to 1
} pf_species;

// Tables are (planes, rows, width). A width of 1 stands for the whole plane; otherwise a row holds
// ny * nx zones, and then padding that is never touched.
typedef struct {
    int64_t planes, ny, nx, width;
    pf_field ne, Te, Ti, uz, across[2]; // the last are ux and uy
    const pf_mixture *mixture;          // the nominal one, which gives the masses
    const pf_species *species;
    bool mixed;         // whether any share or charge varies
    double collisions;  // nu_ei / (Z* n lnL Te^-1.5)
    double coulomb_log; // lnL if it is fixed, or else its value at n = Te = 1
    bool fixed_log;
    double rest_energy; // m c^2
    int threads;
} pf_plasma;

typedef struct {
    pf_wave kind;
    pf_peak_table *peaks;
    pf_mixture_table *mixed_peaks; // in place of `peaks`, for an ion wave in a mixed plasma
    pf_palette *palette;           // NULL if every zone is to have shape 0
    double laser, light_speed;     // w_0 in rad/ps, and c
    double pump, envelope;         // the frequencies of the two light waves that beat
    double pump_tilt[2], tilt[2];  // their kx and ky, in units of w_0 / c
    double widest_band, slowest;
    double direction; // of the pump along z; wavenumbers are measured that way
    bool forward;     // whether the scattered light goes the pump's way
    bool of_beams;    // whether both are the laser's; see write_drift
    double owns[2];
    pf_field k2, open;    // the envelope's k_z; and 1 where its light reaches, else 0
    pf_field slowness;    // how k_2 changes with the frequency of the scattered light, in ps/um
    pf_field rounding;    // what the slots of that light's ring add to it; the values may be NULL
    double drive;         // G / (g dt)
    double level;         // <|N|^2> w_r n / (g Te)
    float *table, *speed; // of PF_WAVE_ROWS rows and 1
    float *drift;         // the speeds along x and y, in 2 rows; NULL if the two tilts are equal
    float *trapping;      // of PF_TRAP_ROWS rows; or NULL, and then the rest are not read
    float *phase_speed;   // of trapped particles along z; and along x and y, if there is a `drift`
    double detrapping;    // nu_d; or negative, for collisions and the loss out of a speckle's side
    double openness;      // the rate of that loss, over the particles' thermal speed
} pf_wave_setup;

// What a fill finds. A gain is loop / damping, and counts only in zones that the wave owns.
typedef struct {
    float gain, speed;            // the second is |speed| along z
    float beyond_one, beyond_two; // the gain where a shape needs more than so many poles
} pf_largest;

// Over the zones that the wave owns. `loop` is G flux^2 n / dt, so that gain is as loop / damping.
typedef struct {
    float damping, detuning, loop, nearness; // nearness = damping - |detuning|
} pf_fastest;

// The laser's photon in keV, and FREE_FREE_FIT of pyf3d/plasma/kinetic/collisions.py.
typedef struct {
    float photon, fit[4][4];
} pf_free_free;

// PF_COLLISIONS of the light's table: n nu_ei, with the laser's free-free logarithm unless lnL is
// fixed.
PF_DECLARE_VARIANTS(void, pf_fill_collisions,
                    (const pf_plasma *plasma, const pf_free_free *light, float *table));

// Fills the table with nu, the detuning, G / dt, <|N|^2> (-1 where the zone is not owned) and the
// shape, and `trapping` in 1/ps. False if the palette is full or memory runs out.
PF_DECLARE_VARIANTS(bool, pf_fill_wave,
                    (const pf_plasma *plasma, const pf_wave_setup *wave, pf_largest *largest));

// Surveys a filled table where loop / damping is above `matters`, and marks the planes that are
// driven. If dt > 0, it then turns the table into nu dt, detuning dt / (2 pi), G and the kick's
// size, and `trapping` into rates a step.
PF_DECLARE_VARIANTS(pf_fastest, pf_finish_wave,
                    (const pf_plasma *plasma, const pf_wave_setup *wave, float matters, double dt,
                     bool *live));

typedef struct {
    pf_field ne;
    const float *table;
} pf_wave_planes;

typedef struct {
    float ratio;
    int64_t zone; // its flat index in (planes, ny, nx); the lowest, if there are several
} pf_steepest;

// The largest |change of detuning| / (sum of the dampings) from a zone of the first planes to the
// same zone of the second, where loop / damping is above `matters` in both.
PF_DECLARE_VARIANTS(pf_steepest, pf_steepest_change,
                    (const pf_plasma *plasma, const pf_wave_setup *wave,
                     const pf_wave_planes pair[2], float matters));
