/* A sweep copies each bundle of lines out with its halos, steps it, and copies it back. */
#include "flow/arithmetic.h"
#include "flow/bundles.h"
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
} bundle;

static float *corner(const bundle *b, const pf_view *view) {
    return view->at + b->outer * view->stride[b->layout.outer] +
           b->first * view->stride[b->layout.across];
}

/* Lines side by side have the next bundle's fetched as well, since no prefetcher sees that coming.
 */
PF_INLINE void copy(float *to, int64_t to_along, int64_t to_across, const float *from,
                    int64_t from_along, int64_t from_across, int64_t zones, int64_t lines) {
    if (lines == PF_BUNDLE && to_across == 1 && from_across <= 1) {
        for (int64_t k = 0; k < zones; k++, to += to_along, from += from_along) {
            __builtin_prefetch(from + 2 * PF_BUNDLE - 1, 0, 2);
            for (int j = 0; j < PF_BUNDLE; j += PF_LANES)
                v_store(to + j, from_across ? v_load(from + j) : v_splat(*from));
        }
    } else if (to_along == 1 && from_along <= 1 && zones >= PF_LANES) {
        for (int64_t j = 0; j < lines; j++, to += to_across, from += from_across)
            for (int64_t next = 0; next < zones; next += PF_LANES) {
                const int64_t k = next < zones - PF_LANES ? next : zones - PF_LANES;
                v_store(to + k, from_along ? v_load(from + k) : v_splat(*from));
            }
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

static void find_changes(const bundle *b, const float *high, const float *low, const float *light,
                         float *change) {
    const int64_t values = b->span * b->along, most = PF_STRETCH - 2 * HALO * b->along;
    const int64_t stretches = (values + most - 1) / most;
    const int64_t each = ((values + stretches - 1) / stretches + PF_LANES - 1) & -PF_LANES;
    for (int64_t start = 0; start < values; start += each) {
        const pf_line line = {.fluid = b->fluid,
                              .normal = PF_UZ + b->sweep->axis,
                              .step = b->sweep->step,
                              .spares_ripples = b->sweep->spares_ripples,
                              .values = values - start < each ? values - start : each,
                              .gap = b->along,
                              .pitch = b->layout.pitch,
                              .high = high + start,
                              .low = low + start,
                              .light = light + start,
                              .change = change + start,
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

/* `fresh` unless the background and its changes in `arrays` are those of this bundle too. */
static void step_bundle(const bundle *b, float *arrays, bool fresh) {
    static const pf_view nothing;
    const pf_fluid *const fluid = b->fluid;
    const pf_axis_sweep *const sweep = b->sweep;
    const int64_t pitch = b->layout.pitch, all = fluid->fields * pitch;
    const int normal = PF_UZ + sweep->axis;
    float *const light = arrays + pf_margin(b->along), *const high = light + pitch;
    float *const low = high + all, *const change = low + all;

    if (sweep->hold && fresh) {
        gather(b, light, &nothing, &nothing, false);
        for (int f = 0; f < fluid->fields; f++) {
            gather(b, change + all + f * pitch, &fluid->background[f], &sweep->background_halo[f],
                   f == normal);
            gather(b, low + f * pitch, &nothing, &nothing, false);
        }
        find_changes(b, change + all, low, light, change + 2 * all);
    }
    gather(b, light, &sweep->light, &sweep->light_halo, false);
    for (int f = 0; f < fluid->fields; f++) {
        gather(b, high + f * pitch, &fluid->high[f], &sweep->high_halo[f], f == normal);
        gather(b, low + f * pitch, &fluid->low[f], &sweep->low_halo[f], f == normal);
    }
    find_changes(b, high, low, light, change);
    for (int f = 0; f < fluid->fields; f++) {
        const int64_t at = f * pitch, values = b->span * b->along;
        if (!fluid->low[f].at)
            continue;
        if (sweep->hold)
            discount(f, values, change + at, high + at, change + all + at, change + 2 * all + at);
        add(f >= PF_SHARES && f < PF_SHARES + fluid->species, values, high + at, low + at,
            change + at);
        scatter(b, &fluid->high[f], high + at);
        scatter(b, &fluid->low[f], low + at);
    }
}

void PF_VARIANT(pf_flow_sweep)(const pf_fluid *fluid, const pf_axis_sweep *sweep, float *scratch) {
    const pf_bundles layout = pf_bundles_of(fluid, sweep->axis);
    const int64_t lines = fluid->shape[layout.across];
    const int64_t abreast = (lines + layout.lines - 1) / layout.lines;
    bool same_background = true;
    for (int f = 0; f < fluid->fields; f++) {
        const pf_view *const views[] = {&fluid->background[f], &sweep->background_halo[f]};
        for (int k = 0; k < 2; k++)
            if (views[k]->stride[layout.across] || views[k]->stride[layout.outer])
                same_background = false;
    }
#pragma omp parallel num_threads(fluid->threads)
    {
        const uint64_t mode = pf_flush_denormals();
        float *const arrays = scratch + pf_thread() * pf_flow_scratch(fluid, sweep->axis);
        bundle b = {.fluid = fluid,
                    .sweep = sweep,
                    .layout = layout,
                    .zones = fluid->shape[sweep->axis],
                    .work = arrays + pf_bundle_arrays(fluid) * layout.pitch};
#pragma omp for schedule(static) nowait
        for (int64_t k = 0; k < fluid->shape[layout.outer] * abreast; k++) {
            const int64_t last_lines = b.lines;
            const bool end_to_end = sweep->axis == 2;
            b.outer = k / abreast;
            b.first = k % abreast * layout.lines;
            b.lines = lines - b.first < layout.lines ? lines - b.first : layout.lines;
            b.along = end_to_end ? 1 : b.lines;
            b.across = end_to_end ? b.zones + 2 * HALO : 1;
            b.span = b.zones + end_to_end * (b.lines - 1) * b.across;
            step_bundle(&b, arrays, !same_background || b.lines != last_lines);
        }
        pf_restore_denormals(mode);
    }
}
