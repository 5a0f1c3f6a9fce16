// The shapes of a strip of zones, as the codes of palette.h.
#pragma once

#include "kinetic/lookup.h"
#include "kinetic/palette.h"

PF_INLINE vint bins_in(const pf_swatch *swatch, column coordinates[], int i) {
    vint bin = {0};
    for (int a = 0; a < swatch->axes; a++) {
        const int bins = swatch->bins[a];
        if (bins == 1)
            continue;
        vfloat t = (coordinates[a][i] - swatch->middle[a]) * swatch->scale[a];
        if (swatch->nearest[a]) {
            t = nearest_node(t);
            t *= v_abs(t);
        }
        const vfloat along = clamped((t + 1.0f) * (0.5f * (float)bins), 0, (float)(bins - 1));
        bin = bin * bins + __builtin_convertvector(along, vint);
    }
    return bin;
}

// Sets the codes of the lanes `left` of vector `i`, which lie in one cell. `last` is the swatch to
// try first, or NULL. False if the palette is full or memory runs out.
static inline bool shapes_in(pf_palette *palette, const pf_swatch **last, pf_cell cell,
                             column coordinates[], int i, vint left, vint *codes) {
    const pf_swatch *swatch = *last;
    if (!swatch || swatch->cell.patch != cell.patch || swatch->cell.quadratic != cell.quadratic ||
        swatch->cell.cube != cell.cube)
        if (!(swatch = *last = pf_palette_swatch(palette, cell)))
            return false;
    const vint bins = bins_in(swatch, coordinates, i);
    vint found = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < PF_LANES; lane++)
        found[lane] = __atomic_load_n(swatch->codes + bins[lane], __ATOMIC_RELAXED);
    for (unsigned unmade; (unmade = lane_bits(left & (found == 0)));) {
        const int32_t bin = bins[__builtin_ctz(unmade)],
                      code = pf_palette_fill(palette, swatch, bin);
        if (!code)
            return false;
        found |= (bins == bin) & (found == 0) & code;
    }
    codes[i] = (codes[i] & ~left) | (left & found);
    return true;
}

// In the cells where the peaks were `found`. Zones of no strength keep their codes.
static inline bool ion_shapes(pf_palette *palette, const pf_swatch **last, const peaks *found,
                              bool mixed, column coordinates[], const column strength,
                              vint *codes) {
    for (const visit *v = found->visits; v < found->visits + found->visit_count; v++) {
        const pf_cell cell = {mixed ? NULL : v->cell, mixed ? v->cell : NULL, 0};
        const vint lanes = v->inside & (strength[v->vector] > 0.0f);
        if (lane_bits(lanes) &&
            !shapes_in(palette, last, cell, coordinates, v->vector, lanes, codes))
            return false;
    }
    return true;
}

static inline bool langmuir_shapes(pf_palette *palette, const pf_swatch **last, int vectors,
                                   const column debye, const column collisions, const column Te,
                                   const column strength, vint *codes) {
    column at[PF_LANGMUIR_AXES];
    for (int i = 0; i < vectors; i++) {
        at[0][i] = clamped(16.0f * debye[i], 0, PF_LANGMUIR_CELLS - 1);
        at[1][i] = clamped(0.25f * log_two(collisions[i]) + 6.0f, 0, PF_LANGMUIR_CELLS - 1);
        at[2][i] = clamped(log_two(Te[i]) + 4.0f, 0, 9.99f);
        vint cubes = {0};
        for (int a = PF_LANGMUIR_AXES - 1; a >= 0; a--)
            cubes = cubes * PF_LANGMUIR_CELLS + __builtin_convertvector(at[a][i], vint);
        vint left = strength[i] > 0.0f;
        for (unsigned lanes; (lanes = lane_bits(left));) {
            const pf_cell cell = {.cube = cubes[__builtin_ctz(lanes)]};
            const vint inside = left & (cubes == cell.cube);
            if (!shapes_in(palette, last, cell, at, i, inside, codes))
                return false;
            left &= ~inside;
        }
    }
    return true;
}
