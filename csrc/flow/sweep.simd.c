/* A sweep copies each bundle of lines out with its halos, steps it, and copies it back. */
#include "flow/arithmetic.h"
#include "flow/bundles.h"
#include "flow/departure.h"
#include "vector/denormals.h"
#include "vector/threads.h"

enum { HALO = PF_FLOW_HALO };

typedef struct {
    const pf_fluid *fluid;
    const pf_axis_sweep *sweep;
    pf_bundles layout;
    int64_t outer, first, lines, zones; /* zones along each line */
    int64_t along, across;              /* strides of the copy */
    int64_t span;                       /* zones from the copy's first to its last */
    float *work;
    const pf_coming *coming;
} bundle;

static float *corner(const bundle *b, const pf_view *view) {
    return view->at + b->outer * view->stride[b->layout.outer] +
           b->first * view->stride[b->layout.across];
}

PF_INLINE void copy(float *to, int64_t to_along, int64_t to_across, const float *from,
                    int64_t from_along, int64_t from_across, int64_t zones, int64_t lines) {
    if (lines == PF_BUNDLE && to_across == 1 && from_across <= 1) {
        for (int64_t k = 0; k < zones; k++, to += to_along, from += from_along)
            for (int j = 0; j < PF_BUNDLE; j += PF_LANES)
                v_store(to + j, from_across ? v_load(from + j) : v_splat(*from));
    } else if (to_along == 1 && from_along <= 1 && zones >= PF_LANES) {
        const int64_t last = zones - PF_LANES;
        for (int64_t j = 0; j < lines; j++, to += to_across, from += from_across) {
            for (int64_t k = 0; k < last; k += PF_LANES)
                v_store(to + k, from_along ? v_load(from + k) : v_splat(*from));
            v_store(to + last, from_along ? v_load(from + last) : v_splat(*from));
        }
    } else if (to_along == 1 && from_along == 1 && zones == HALO) {
        for (int64_t j = 0; j < lines; j++)
            memcpy(to + j * to_across, from + j * from_across, HALO * sizeof(float));
    } else {
        for (int64_t j = 0; j < lines; j++)
            for (int64_t k = 0; k < zones; k++)
                to[k * to_along + j * to_across] = from[k * from_along + j * from_across];
    }
}

static void read_zones(const bundle *b, float *to, const pf_view *view, int64_t start,
                       int64_t zones) {
    const int64_t along = view->stride[b->sweep->axis];
    copy(to, b->along, b->across, corner(b, view) + start * along, along,
         view->stride[b->layout.across], zones, b->lines);
}

/* The zone whose values stand at an index beyond the grid; `mirrored` if a wall reverses it. */
static int64_t image(const pf_axis_sweep *sweep, int64_t index, bool *mirrored) {
    const int64_t length = sweep->length;
    *mirrored = false;
    if (sweep->boundary == PF_OPEN)
        return index < 0 ? 0 : length - 1;
    while (index < 0 || index >= length) {
        if (sweep->boundary == PF_WALL) {
            index = (index < 0 ? -1 : 2 * length - 1) - index;
            *mirrored = !*mirrored;
        } else {
            index += index < 0 ? length : -length;
        }
    }
    return index;
}

/* `to` is where the box's first zone goes. A wall reverses a field that is `odd`. */
static void gather(const bundle *b, float *to, const pf_view *view, const pf_view *halo, bool odd) {
    const pf_axis_sweep *const sweep = b->sweep;
    const int64_t zones = b->zones, along = b->along, across = b->across, lines = b->lines;
    if (!view->at) {
        memset(to - HALO * along, 0, (size_t)((b->span + 2 * HALO) * along) * sizeof(float));
        return;
    }
    read_zones(b, to, view, 0, zones);
    if (zones < sweep->length) {
        read_zones(b, to - HALO * along, halo, 0, HALO);
        read_zones(b, to + zones * along, halo, HALO, HALO);
        if (sweep->boundary == PF_PERIODIC)
            return;
    } else if (sweep->boundary == PF_PERIODIC && zones >= HALO) {
        copy(to - HALO * along, along, across, to + (zones - HALO) * along, along, across, HALO,
             lines);
        copy(to + zones * along, along, across, to, along, across, HALO, lines);
        return;
    }
    for (int64_t ghost = 0; ghost < 2 * HALO; ghost++) {
        const int64_t k = ghost < HALO ? ghost - HALO : zones + ghost - HALO;
        if (sweep->start + k >= 0 && sweep->start + k < sweep->length)
            continue;
        bool mirrored;
        const float *from = to + (image(sweep, sweep->start + k, &mirrored) - sweep->start) * along;
        const float sign = mirrored && odd ? -1 : 1;
        for (int64_t j = 0; j < lines; j++)
            to[k * along + j * across] = sign * from[j * across];
    }
}

static void scatter(const bundle *b, const pf_view *view, const float *from) {
    copy(corner(b, view), view->stride[b->sweep->axis], view->stride[b->layout.across], from,
         b->along, b->across, b->zones, b->lines);
}

/* With a `background`, the jumps are those of the departure from it. */
static void find_jumps(const bundle *b, int field, float *jumps, const float *high,
                       const float *low, const float *background) {
    const int64_t gap = b->along, stop = (b->span + HALO - 1) * gap;
    for (int64_t i = -HALO * gap & -PF_LANES; i < stop; i += PF_LANES) {
        vfloat jump = v_load(high + i + gap) - v_load(high + i);
        if (background)
            jump -= held_jump(field, high + i, background + i, gap);
        v_store(jumps + i, jump + (v_load(low + i + gap) - v_load(low + i)));
    }
}

static void find_changes(const bundle *b, const float *high, const float *jumps, const float *light,
                         float *change) {
    const int64_t values = b->span * b->along, most = PF_STRETCH - 2 * HALO * b->along;
    const int64_t stretches = (values + most - 1) / most;
    const int64_t each = ((values + stretches - 1) / stretches + PF_LANES - 1) & -PF_LANES;
    for (int64_t start = 0; start < values; start += each) {
        const pf_line line = {.fluid = b->fluid,
                              .normal = PF_UZ + b->sweep->axis,
                              .step = b->sweep->step,
                              .spares_ripples = b->sweep->spares_ripples,
                              .of_departure = b->sweep->holding == PF_DEPARTURE,
                              .values = values - start < each ? values - start : each,
                              .gap = b->along,
                              .pitch = b->layout.pitch,
                              .high = high + start,
                              .jumps = jumps + start,
                              .light = light + start,
                              .change = change + start,
                              .coming = b->coming,
                              .start = start,
                              .work = b->work + pf_margin(b->along)};
        PF_VARIANT(pf_flow_move)(line);
        PF_VARIANT(pf_flow_remap)(line);
    }
}

/* Takes off what the step would do to the background alone. For density and temperatures that is
 * a ratio, which keeps them positive. */
static void discount(int field, int64_t values, float *change, const float *high,
                     const float *background, const float *drift) {
    for (int64_t i = 0; i < values; i += PF_LANES) {
        const vfloat own = v_load(change + i), held = v_load(background + i);
        const vfloat other = v_load(drift + i);
        v_store(change + i,
                field < PF_UZ ? (own - other * (v_load(high + i) / held)) * (held / (held + other))
                              : own - other);
    }
}

static void add(bool share, int64_t values, float *high, float *low, const float *change) {
    const vfloat zero = {0}, one = v_splat(1);
    for (int64_t i = 0; i < values; i += PF_LANES) {
        vfloat value = v_load(high + i), rest = v_load(low + i);
        accumulate(&value, &rest, v_load(change + i));
        if (share) {
            rest = choose((value < 0) | (value > 1), zero, rest);
            value = clamp(value, zero, one);
        }
        v_store(high + i, value);
        v_store(low + i, rest);
    }
}

/* Whether a field's background may differ between neighbours, in the box or beyond its ends. */
static bool may_vary(const bundle *b, int field) {
    const int axis = b->sweep->axis;
    return b->fluid->background[field].stride[axis] || b->zones == 1 ||
           (b->sweep->boundary == PF_WALL && field == PF_UZ + axis);
}

/* Whether a field's background in this bundle may differ from that in the one before. */
static bool is_new(const bundle *b, const bundle *before, int field) {
    const pf_view *const views[] = {&b->fluid->background[field],
                                    &b->sweep->background_halo[field]};
    bool differs = b->lines != before->lines;
    for (int k = 0; k < 2; k++)
        differs |= views[k]->stride[b->layout.across] ||
                   (views[k]->stride[b->layout.outer] && b->outer != before->outer);
    return differs;
}

/* `arrays` still hold the background of the bundle `before`, and its drift. */
static void step_bundle(const bundle *b, const bundle *before, float *arrays) {
    static const pf_view nothing;
    const pf_fluid *const fluid = b->fluid;
    const pf_axis_sweep *const sweep = b->sweep;
    const int64_t pitch = b->layout.pitch, all = fluid->fields * pitch;
    const int normal = PF_UZ + sweep->axis;
    float *const light = arrays + pf_margin(b->along), *const high = light + pitch;
    float *const low = high + all, *const jumps = low + all, *const change = jumps + all;
    float *const background = change + all, *const drift = background + all;

    bool fresh = false;
    for (int f = 0; sweep->holding && f < fluid->fields; f++)
        if (is_new(b, before, f)) {
            gather(b, background + f * pitch, &fluid->background[f], &sweep->background_halo[f],
                   f == normal);
            fresh = true;
        }
    if (sweep->holding == PF_DRIFT && fresh) {
        gather(b, light, &nothing, &nothing, false);
        for (int f = 0; f < fluid->fields; f++)
            find_jumps(b, f, jumps + f * pitch, background + f * pitch, light, NULL);
        find_changes(b, background, jumps, light, drift);
    }
    gather(b, light, &sweep->light, &sweep->light_halo, false);
    bool sloped[PF_MOST_FIELDS];
    for (int f = 0; f < fluid->fields; f++) {
        const int64_t at = f * pitch;
        sloped[f] = sweep->holding == PF_DEPARTURE && may_vary(b, f);
        gather(b, high + at, &fluid->high[f], &sweep->high_halo[f], f == normal);
        gather(b, low + at, &fluid->low[f], &sweep->low_halo[f], f == normal);
        find_jumps(b, f, jumps + at, high + at, low + at, sloped[f] ? background + at : NULL);
    }
    find_changes(b, high, jumps, light, change);
    if (sweep->holding == PF_DEPARTURE)
        add_slopes((pf_departure){fluid->ions, normal, sweep->step, b->span * b->along, b->along,
                                  pitch, high, background, change},
                   sloped);
    for (int f = 0; f < fluid->fields; f++) {
        const int64_t at = f * pitch, values = b->span * b->along;
        if (!fluid->low[f].at)
            continue;
        if (sweep->holding == PF_DRIFT)
            discount(f, values, change + at, high + at, background + at, drift + at);
        add(f >= PF_SHARES && f < PF_SHARES + fluid->species, values, high + at, low + at,
            change + at);
        scatter(b, &fluid->high[f], high + at);
        scatter(b, &fluid->low[f], low + at);
    }
}

static void look_ahead(const bundle *b, pf_coming *coming) {
    bundle next = *b;
    next.first += b->lines;
    if (next.first == b->fluid->shape[b->layout.across]) {
        next.first = 0;
        next.outer++;
    }
    for (int f = 0; f < PF_SHARES; f++)
        for (int part = 0; part < 2; part++) {
            const pf_view *view =
                part && b->fluid->low[f].at ? &b->fluid->low[f] : &b->fluid->high[f];
            coming->at[f][part] = corner(&next, view);
            coming->stride[f][part] =
                b->sweep->axis == 2 ? PF_BUNDLE : view->stride[b->sweep->axis];
        }
}

void PF_VARIANT(pf_flow_sweep)(const pf_fluid *fluid, const pf_axis_sweep *sweep, float *scratch) {
    const pf_bundles layout = pf_bundles_of(fluid, sweep->axis);
    const int64_t lines = fluid->shape[layout.across];
    const int64_t abreast = (lines + layout.lines - 1) / layout.lines;
#pragma omp parallel num_threads(fluid->threads)
    {
        const uint64_t mode = pf_flush_denormals();
        float *const arrays = scratch + pf_thread() * pf_flow_scratch(fluid, sweep->axis);
        pf_coming coming;
        bundle b = {.fluid = fluid,
                    .coming = &coming,
                    .sweep = sweep,
                    .layout = layout,
                    .zones = fluid->shape[sweep->axis],
                    .work = arrays + pf_bundle_arrays(fluid) * layout.pitch};
#pragma omp for schedule(static) nowait
        for (int64_t k = 0; k < fluid->shape[layout.outer] * abreast; k++) {
            const bundle before = b;
            const bool end_to_end = sweep->axis == 2;
            b.outer = k / abreast;
            b.first = k % abreast * layout.lines;
            b.lines = lines - b.first < layout.lines ? lines - b.first : layout.lines;
            b.along = end_to_end ? 1 : b.lines;
            b.across = end_to_end ? b.zones + 2 * HALO : 1;
            b.span = b.zones + end_to_end * (b.lines - 1) * b.across;
            look_ahead(&b, &coming);
            step_bundle(&b, &before, arrays);
        }
        pf_restore_denormals(mode);
    }
}
