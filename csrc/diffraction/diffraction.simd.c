/* The round trip of one plane, by the method that plan.h sets out. */
#include "diffraction/plan.h"
#include "diffraction/propagator.h"
#include "diffraction/transpose.h"
#include <math.h>

/* A block of a tile and of its mirror, this long or less, stays in the first-level cache. */
#define CACHED_VECTORS (1024 / PF_LANES)
#define HALF (PF_LANES / 2)

typedef struct {
    const pf_diffraction *plan;
    const pf_workspace *workspace;
    pf_propagator propagator;
    bool tilted;
    float twice_kx, twice_ky; /* of the carrier */
    double lost;              /* summed over modes, so nx ny times too large */
} crossing;

/* A tile and its mirror, if that is another. */
typedef struct {
    int count;
    int64_t tile[2];
    float *packed[2];
} tile_pair;

/* The propagators of a group, by position of k2, and the share of the power that each removes. */
typedef struct {
    vcomplex factor[PF_LANES];
    vfloat loss[PF_LANES];
} group_factors;

PF_INLINE void find_factors_in(pf_regime regime, bool tilted, const crossing *c, vfloat k1,
                               vfloat ky2, group_factors *restrict group) {
    const pf_diffraction *plan = c->plan;
    const float nx = (float)plan->nx;
    vfloat kperp2[PF_LANES], turns[PF_LANES];
    const pf_propagator propagator = c->propagator;
    /* The stages are apart, so that a processor overlaps their long chains. */
    PF_UNROLLED for (int j = 0; j < PF_LANES; j++) {
        const vfloat mode = k1 + plan->m_k2[j], folded = v_min(mode, nx - mode);
        kperp2[j] = folded * folded * plan->kx_unit2 + ky2;
        if (tilted) {
            const vfloat negative = v_min(v_max(2.0f * mode - (nx - 1), v_splat(0)), v_splat(1));
            kperp2[j] += (mode - negative * nx) * (plan->kx_unit * c->twice_kx);
        }
    }
    PF_UNROLLED for (int j = 0; j < PF_LANES; j++) turns[j] =
        propagator_turns(propagator, regime, kperp2[j]);
    PF_UNROLLED for (int j = 0; j < PF_LANES; j++) group->factor[j] = c_turn(turns[j]);
    for (int j = 0; regime == PF_EVANESCENT && j < PF_LANES; j++) {
        const vfloat e = propagator_decay_less_one(propagator, kperp2[j]);
        group->factor[j] = c_scale(group->factor[j], 1.0f + e);
        group->loss[j] = -e * (2.0f + e);
    }
}

/* Of the group whose ky start at `row` of the plan's. */
static void find_factors(const crossing *c, vfloat k1, int64_t row, group_factors *group) {
    vfloat ky2 = v_load(c->plan->ky2 + row);
    if (c->tilted) {
        ky2 += v_load(c->plan->ky + row) * c->twice_ky;
        if (c->propagator.regime == PF_EVANESCENT)
            find_factors_in(PF_EVANESCENT, true, c, k1, ky2, group);
        else
            find_factors_in(PF_WIDE_ANGLE, true, c, k1, ky2, group);
    } else if (c->propagator.regime == PF_NEAR_AXIS)
        find_factors_in(PF_NEAR_AXIS, false, c, k1, ky2, group);
    else if (c->propagator.regime == PF_WIDE_ANGLE)
        find_factors_in(PF_WIDE_ANGLE, false, c, k1, ky2, group);
    else
        find_factors_in(PF_EVANESCENT, false, c, k1, ky2, group);
}

static void stages_forward(const pf_transform *t, int first, int64_t length, float *packed) {
    for (int s = first; s < t->stage_count; s++)
        PF_VARIANT(pf_stage_forward)(&t->stages[s], length, packed);
}

static void stages_inverse(const pf_transform *t, int first, int64_t length, float *packed) {
    for (int s = t->stage_count - 1; s >= first; s--)
        PF_VARIANT(pf_stage_inverse)(&t->stages[s], length, packed);
}

/* What a transposition of a group does besides: the sums and differences of the first stage across,
 * which keep real and imaginary parts apart and so fit the registers. */
typedef enum { ALONE, THEN_HALVE, JOIN_FIRST } transposition;

PF_INLINE void sums_and_differences(vfloat *v) {
    PF_UNROLLED for (int j = 0; j < HALF; j++) {
        const vfloat a = v[j], b = v[j + HALF];
        v[j] = a + b;
        v[j + HALF] = a - b;
    }
}

PF_INLINE void transpose_group(float *group, transposition how) {
    for (float *part = group; part < group + PF_PACKED; part += PF_LANES) {
        vfloat v[PF_LANES];
        PF_UNROLLED for (int j = 0; j < PF_LANES; j++) v[j] = v_load(part + j * PF_PACKED);
        if (how == JOIN_FIRST)
            sums_and_differences(v);
        v_transpose(v);
        if (how == THEN_HALVE)
            sums_and_differences(v);
        PF_UNROLLED for (int j = 0; j < PF_LANES; j++) v_store(part + j * PF_PACKED, v[j]);
    }
}

PF_INLINE vcomplex normalised(const pf_diffraction *plan, vcomplex z) {
    return c_add(c_times(z, plan->rest[0]), c_times(z, plan->rest[1]));
}

/* Any transposed group. Its factors are `step` apart, from `first`. */
static void multiply_any(crossing *c, float *group, const group_factors *f, int first, int step) {
    const pf_diffraction *plan = c->plan;
    vfloat lost = v_splat(0.0f);
    stages_forward(&plan->across, 0, plan->width, group);
    for (int j = 0; j < plan->width; j++) {
        const vcomplex z = c_load(group + j * PF_PACKED, PF_LANES);
        if (c->propagator.regime == PF_EVANESCENT)
            lost += c_norm(z) * f->loss[first + j * step];
        c_store(group + j * PF_PACKED, PF_LANES,
                normalised(plan, c_mul(z, f->factor[first + j * step])));
    }
    stages_inverse(&plan->across, 0, plan->width, group);
    if (c->propagator.regime == PF_EVANESCENT)
        for (int lane = 0; lane < PF_LANES; lane++)
            c->lost += v_lane(lost, lane);
}

/* The even or the odd k2 of a halved group without evanescent modes, in registers. */
PF_INLINE void multiply_half(const pf_diffraction *plan, float *half, bool odd,
                             const vcomplex *factor, int step) {
    vcomplex z[PF_MAX_RADIX];
    PF_UNROLLED for (int j = 0; j < HALF; j++) {
        z[j] = sixteenths(c_load(half + j * PF_PACKED, PF_LANES), odd * j * 16 / PF_LANES);
    }
    butterfly(z, HALF, false);
    PF_UNROLLED for (int j = 0; j < HALF; j++) z[j] = c_mul(z[j], factor[j * step]);
    if (plan->rest[1] != 0) {
        PF_UNROLLED for (int j = 0; j < HALF; j++) z[j] = normalised(plan, z[j]);
    }
    exchange_parts(z, HALF);
    butterfly(z, HALF, false);
    PF_UNROLLED for (int j = 0; j < HALF; j++) {
        const vcomplex exchanged = sixteenths(z[j], odd * j * 16 / PF_LANES);
        c_store(half + j * PF_PACKED, PF_LANES, c_make(exchanged.im, exchanged.re));
    }
}

/* In the mirror tile, -kx has k2 counted from the other end. */
static void propagate_group(crossing *c, float *group, const group_factors *f, bool mirrored) {
    const pf_diffraction *plan = c->plan;
    const int first = mirrored ? plan->width - 1 : 0, step = mirrored ? -1 : 1;
    if (PF_LANES == 1 && c->propagator.regime != PF_EVANESCENT) {
        c_store(group, 1, normalised(plan, c_mul(c_load(group, 1), f->factor[0])));
        return;
    }
    if (plan->width < PF_LANES || c->propagator.regime == PF_EVANESCENT) {
        transpose_group(group, ALONE);
        multiply_any(c, group, f, first, step);
        transpose_group(group, ALONE);
        return;
    }
    transpose_group(group, THEN_HALVE);
    multiply_half(plan, group, false, f->factor + first, step);
    multiply_half(plan, group + HALF * PF_PACKED, true, f->factor + first + HALF * step, step);
    transpose_group(group, JOIN_FIRST);
}

/* In a banded plane, asks for the group of a tile that starts at row y. */
PF_INLINE void prefetch_group(const pf_workspace *w, int64_t tile, int64_t y) {
    const pf_sequence row = pf_row_of_tiles(w, y);
    for (int i = 0; i < PF_LANES * PF_LANES; i += PF_LINE_FLOATS)
        pf_prefetch(row.at + tile * row.step + i, row.pitch);
}

/* Takes the block that starts at row `start` of a pair from stage `level` of the y transform there
 * and back. Long blocks are split, depth first. */
static void propagate_block(crossing *c, const tile_pair *pair, const tile_pair *next, int level,
                            int64_t start) {
    const pf_diffraction *plan = c->plan;
    const pf_stage *stage = &plan->down.stages[level];
    const int64_t length = stage->radix * stage->span, offset = start * PF_PACKED;
    if (length > CACHED_VECTORS && stage->span % PF_LANES == 0) {
        for (int t = 0; t < pair->count; t++)
            PF_VARIANT(pf_stage_forward)(stage, length, pair->packed[t] + offset);
        for (int64_t part = start; part < start + length; part += stage->span)
            propagate_block(c, pair, next, level + 1, part);
        for (int t = pair->count - 1; t >= 0; t--)
            PF_VARIANT(pf_stage_inverse)(stage, length, pair->packed[t] + offset);
        return;
    }
    for (int t = 0; t < pair->count; t++)
        stages_forward(&plan->down, level, length, pair->packed[t] + offset);
    for (int64_t y = start; y < start + length; y += PF_LANES) {
        group_factors factors;
        find_factors(c, v_splat(plan->k1[pair->tile[0]]), y, &factors);
        for (int t = 0; t < 2; t++) {
            if (plan->banded && t < next->count)
                prefetch_group(c->workspace, next->tile[t], y);
            if (t >= pair->count)
                continue;
            const bool mirrored = t == 1 && c->twice_kx == 0;
            if (t == 1 && !mirrored)
                find_factors(c, v_splat(plan->k1[pair->tile[1]]), y, &factors);
            propagate_group(c, pair->packed[t] + y * PF_PACKED, &factors, mirrored);
        }
    }
    for (int t = 0; t < pair->count; t++)
        stages_inverse(&plan->down, level, length, pair->packed[t] + offset);
}

/* What is left in the padding of the last group must not count as lost power. */
static void clear_padding(const pf_diffraction *plan, float *groups, int64_t used) {
    const int64_t spare = plan->group_count * PF_LANES - used;
    if (spare > 0)
        memset(groups + used * PF_PACKED, 0, (size_t)spare * PF_PACKED * sizeof(float));
}

/* The first pair whose lower tile is `tile` or later; empty when there are no more. */
static tile_pair pair_from(const pf_workspace *w, int64_t tile) {
    const pf_diffraction *plan = w->plan;
    while (tile < plan->along.length && plan->mirror[tile] < tile)
        tile++;
    if (tile == plan->along.length)
        return (tile_pair){.count = 0};
    tile_pair pair = {.count = plan->mirror[tile] == tile ? 1 : 2,
                      .tile = {tile, plan->mirror[tile]}};
    for (int t = 0; t < pair.count; t++)
        pair.packed[t] =
            w->scratch + (plan->banded ? t : pair.tile[t]) * plan->tile_step * PF_PACKED;
    return pair;
}

/* Gathers a tile from the bands, or puts it back. */
PF_INLINE void move_tile(const pf_workspace *w, int64_t tile, float *packed, bool back) {
    for (int64_t y = 0; y < w->plan->ny; y += PF_BAND_ROWS) {
        const pf_sequence row = pf_row_of_tiles(w, y);
        float *at = row.at + tile * row.step;
        for (int r = 0; r < PF_BAND_ROWS; r++, at += PF_LANES, packed += PF_PACKED) {
            if (back)
                c_store(at, row.pitch, c_load(packed, PF_LANES));
            else
                c_store(packed, PF_LANES, c_load(at, row.pitch));
        }
    }
}

static void propagate_tiles(crossing *c) {
    const pf_diffraction *plan = c->plan;
    for (tile_pair pair = pair_from(c->workspace, 0), next; pair.count > 0; pair = next) {
        next = pair_from(c->workspace, pair.tile[0] + 1);
        for (int t = 0; t < pair.count; t++) {
            if (plan->banded)
                move_tile(c->workspace, pair.tile[t], pair.packed[t], false);
            clear_padding(plan, pair.packed[t], plan->ny);
        }
        propagate_block(c, &pair, &next, 0, 0);
        for (int t = 0; plan->banded && t < pair.count; t++)
            move_tile(c->workspace, pair.tile[t], pair.packed[t], true);
    }
}

static void propagate_thin(crossing *c, float *scratch) {
    const pf_diffraction *plan = c->plan;
    const int64_t length = plan->along.length * plan->ny;
    clear_padding(plan, scratch, length);
    if (plan->ny > 1)
        stages_forward(&plan->down, 0, length, scratch);
    for (int64_t v = 0; v < length; v += PF_LANES) {
        group_factors factors;
        find_factors(c, v_load(plan->k1 + v), v, &factors);
        propagate_group(c, scratch + v * PF_PACKED, &factors, false);
    }
    if (plan->ny > 1)
        stages_inverse(&plan->down, 0, length, scratch);
}

double PF_VARIANT(pf_diffract)(const pf_diffraction *plan, float *plane, int64_t pitch, double k,
                               const double tilt[2], double dz, float *scratch) {
    const pf_workspace workspace = {plan, plane, pitch, scratch};
    const double kx = 2 * tilt[plan->exchanged], ky = 2 * tilt[!plan->exchanged];
    const double added = fabs(kx) * plan->largest_kx + fabs(ky) * plan->largest_ky;
    const pf_propagator propagator = propagator_over(dz, k, plan->largest_kperp2 + added);
    crossing c = {plan, &workspace, propagator, added > 0, (float)kx, (float)ky, 0};
    PF_VARIANT(pf_rows_forward)(&workspace);
    if (plan->thin)
        propagate_thin(&c, scratch);
    else
        propagate_tiles(&c);
    PF_VARIANT(pf_rows_inverse)(&workspace);
    return c.lost / ((double)plan->nx * (double)plan->ny);
}
