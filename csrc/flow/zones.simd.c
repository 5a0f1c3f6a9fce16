/* What the flow does zone by zone: its survey, its sources, and the two ends of Landau damping. */
#include "flow/arithmetic.h"
#include "flow/fluid.h"
#include "vector/denormals.h"

/* Up to a vector of zones along x. Spare lanes repeat the last zone. */
typedef struct {
    int64_t z, y, x, count;
} run;

PF_INLINE int64_t row_of(const pf_view *view, run at) {
    return at.z * view->stride[0] + at.y * view->stride[1];
}

PF_INLINE vfloat load(const pf_view *view, run at) {
    const int64_t row = row_of(view, at);
    if (__builtin_expect(!view->stride[2], 0))
        return v_splat(view->at ? view->at[row] : 0);
    const float *const from = view->at + row + at.x;
    if (__builtin_expect(at.count == PF_LANES, 1))
        return v_load(from);
    float values[PF_LANES];
    for (int lane = 0; lane < PF_LANES; lane++)
        values[lane] = from[lane < at.count ? lane : at.count - 1];
    return v_load(values);
}

PF_INLINE void store(const pf_view *view, run at, vfloat values) {
    float *const to = view->at + row_of(view, at) + at.x;
    if (__builtin_expect(at.count == PF_LANES, 1)) {
        v_store(to, values);
        return;
    }
    float spare[PF_LANES];
    v_store(spare, values);
    for (int lane = 0; lane < PF_LANES; lane++)
        if (lane < at.count)
            to[lane] = spare[lane];
}

PF_INLINE void add(const pf_fluid *fluid, int field, run at, vfloat change) {
    vfloat high = load(&fluid->high[field], at), low = load(&fluid->low[field], at);
    accumulate(&high, &low, change);
    store(&fluid->high[field], at, high);
    store(&fluid->low[field], at, low);
}

/* Does the work for each run `at` of a plane: once for whole vectors, and once for a row's end. */
#define EACH_RUN(plane, ...)                                                                       \
    for (int64_t y = 0; y < fluid->shape[1]; y++) {                                                \
        const int64_t length = fluid->shape[2], whole = length & -PF_LANES;                        \
        for (run at = {plane, y, 0, PF_LANES}; at.x < whole; at.x += PF_LANES)                     \
            __VA_ARGS__;                                                                           \
        if (whole < length) {                                                                      \
            const run at = {plane, y, whole, length - whole};                                      \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

/* A plane's loop stays a function, whose `restrict` lets the compiler keep addresses. */
#define PLANE static __attribute__((noinline)) void

/* Means over the ions: of Z, of the mass, and of Z^2 m_e / mass. */
typedef struct {
    vfloat charge, mass, exchange;
} mixture;

PF_INLINE mixture mixture_of(const pf_fluid *fluid, const pf_view *fields, run at) {
    mixture mean = {{0}, {0}, {0}};
    for (int s = 0; s < fluid->species; s++) {
        const pf_material *const ion = &fluid->ions[s];
        const vfloat share =
            fluid->fields > PF_SHARES ? load(&fields[PF_SHARES + s], at) : v_splat(1);
        const vfloat charge =
            ion->charge_field ? load(&fields[ion->charge_field], at) : v_splat(ion->charge);
        mean.charge += share * charge;
        mean.mass += share * ion->mass;
        mean.exchange += share * charge * charge * ion->exchange;
    }
    return mean;
}

typedef struct {
    vfloat sums[PF_MOST_FIELDS], pace;
    vint sound;
} tally;

/* The light counts as a pressure, since it can drive the plasma as fast. */
PF_INLINE void survey(const pf_fluid *fluid, const pf_view *light, const float per_length[3],
                      run at, tally *found) {
    const vfloat zero = {0};
    const vint own = (vint)v_lane_index() < (int)at.count;
    const vfloat ne = load(&fluid->high[PF_NE], at), Te = load(&fluid->high[PF_TE], at);
    const vfloat Ti = load(&fluid->high[PF_TI], at);
    const mixture ions = mixture_of(fluid, fluid->high, at);
    const vfloat electrons =
        (fluid->isothermal ? 1.0f : 5.0f / 3) * Te + PF_QUARTER_REST_ENERGY * load(light, at);
    const vfloat speed = v_sqrt((ions.charge * electrons + 5.0f / 3 * Ti) / ions.mass);
    vfloat finite = 0.0f * ne + 0.0f * Te + 0.0f * Ti, pace = zero;
    found->sums[PF_NE] += choose(own, ne, zero);
    found->sums[PF_TE] += choose(own, Te, zero);
    found->sums[PF_TI] += choose(own, Ti, zero);
    PF_UNROLL_ALWAYS for (int axis = 0; axis < 3; axis++) {
        const vfloat u = load(&fluid->high[PF_UZ + axis], at);
        finite += 0.0f * u;
        pace = v_max(pace, per_length[axis] * (speed + 2.0f * v_abs(u)));
        found->sums[PF_UZ + axis] +=
            choose(own, u - load(&fluid->background[PF_UZ + axis], at), zero);
    }
    for (int f = PF_SHARES; f < fluid->fields; f++)
        found->sums[f] += choose(own, load(&fluid->high[f], at), zero);
    found->pace = v_max(found->pace, pace);
    const bool moves = fluid->low[PF_NE].at;
    found->sound &= (finite == 0) & (moves ? (ne > 0) & (Te > 0) & (Ti > 0) : (ne == 0) | (Te > 0));
}

PLANE survey_plane(const pf_fluid *restrict fluid, const pf_view *restrict light,
                   const float *restrict per_length, int64_t z, double *row) {
    tally found;
    found.pace = v_splat(0), found.sound = ~(vint){0};
    for (int f = 0; f < fluid->fields; f++)
        found.sums[f] = v_splat(0);
    EACH_RUN(z, survey(fluid, light, per_length, at, &found))
    for (int k = 0; k < PF_SUMS + fluid->fields; k++)
        row[k] = 0;
    for (int lane = 0; lane < PF_LANES; lane++) {
        row[PF_FAULTS] += !found.sound[lane];
        row[PF_PACE] = found.pace[lane] > row[PF_PACE] ? found.pace[lane] : row[PF_PACE];
        for (int f = 0; f < fluid->fields; f++)
            row[PF_SUMS + f] += found.sums[f][lane];
    }
}

/* The fall of Te in dt, from Q = 3 ne m_e (Te - Ti) sum(nu_es / m_s) with the rate frozen. It is
 * never inlined, so that the plasma and its background get the very same arithmetic. */
static __attribute__((noinline)) vfloat exchange(const pf_sources *sources, vfloat ne, vfloat Te,
                                                 vfloat gap, vfloat charge, vfloat weight) {
    const vfloat coulomb_log =
        sources->coulomb_log
            ? v_splat(sources->coulomb_log)
            : v_max(v_splat(2), sources->log_offset - 0.5f * logarithm(ne / (Te * Te)));
    const vfloat rate =
        sources->collisions * ne * coulomb_log * weight / (Te * v_sqrt(Te) * charge);
    const vfloat x = v_min(v_splat(1e4f), 2 * sources->dt * (1.0f + charge) * rate);
    const vfloat growth = x * (1.0f + x * (0.5f + x * (1.0f / 6 + x * (1.0f / 24))));
    return gap * growth / ((1.0f + growth) * (1.0f + charge));
}

PF_INLINE void deposit(const pf_fluid *fluid, const pf_sources *sources, run at) {
    const vfloat zero = {0};
    const vfloat ne = load(&fluid->high[PF_NE], at);
    const vfloat per_electron = choose(ne > 0, sources->dt / ne, zero);
    const mixture ions = mixture_of(fluid, fluid->high, at);
    vfloat electrons = 2.0f / 3 * per_electron * load(&sources->electron_heat, at);
    if (fluid->low[PF_TI].at) {
        const vfloat per_ion = per_electron * ions.charge;
        vfloat warming = 2.0f / 3 * per_ion * load(&sources->ion_heat, at);
        if (sources->collisions) {
            const vfloat Te = load(&fluid->high[PF_TE], at), Ti = load(&fluid->high[PF_TI], at);
            const vfloat gap = Te - Ti + (electrons - warming);
            vfloat passed = exchange(sources, ne, Te + electrons, gap, ions.charge, ions.exchange);
            if (fluid->held) {
                const pf_view *const held = fluid->background;
                const mixture same = mixture_of(fluid, held, at);
                const vfloat hot = load(&held[PF_TE], at), cold = load(&held[PF_TI], at);
                passed -= exchange(sources, load(&held[PF_NE], at), hot, hot - cold, same.charge,
                                   same.exchange);
            }
            electrons -= passed;
            warming += ions.charge * passed;
        }
        add(fluid, PF_TI, at, warming);
        for (int axis = 0; axis < 3; axis++)
            if (sources->force[axis].at)
                add(fluid, PF_UZ + axis, at, per_ion * load(&sources->force[axis], at) / ions.mass);
    }
    if (sources->electron_heat.at)
        add(fluid, PF_TE, at, electrons);
}

PLANE deposit_plane(const pf_fluid *restrict fluid, const pf_sources *restrict sources,
                    int64_t z){EACH_RUN(z, deposit(fluid, sources, at))}

PF_INLINE vfloat ripple(const pf_fluid *fluid, int axis, run at, float mean) {
    const int f = PF_UZ + axis;
    return load(&fluid->high[f], at) - load(&fluid->background[f], at) - mean +
           load(&fluid->low[f], at);
}

PF_INLINE run in_plane(run at, int64_t plane) { return (run){plane, at.y, at.x, at.count}; }

PLANE copy_ripples(const pf_fluid *restrict fluid, const pf_ripples *restrict ripples,
                   int64_t plane) {
    for (int axis = 0; axis < 3; axis++) {
        const float mean = ripples->means[3 * plane + axis];
        EACH_RUN(ripples->first + plane,
                 store(&ripples->values[axis], in_plane(at, plane), ripple(fluid, axis, at, mean)))
    }
}

PF_INLINE void damp(const pf_fluid *fluid, const pf_ripples *ripples, int64_t plane, run at) {
    vfloat lost = {0}, changes[3];
    for (int axis = 0; axis < 3; axis++) {
        const vfloat before = ripple(fluid, axis, at, ripples->means[3 * plane + axis]);
        changes[axis] = load(&ripples->values[axis], in_plane(at, plane));
        lost -= changes[axis] * (before + 0.5f * changes[axis]);
    }
    const vfloat warming = 2.0f / 3 * mixture_of(fluid, fluid->high, at).mass * lost;
    add(fluid, PF_TI, at, v_max(-PF_MOST_COOLING * load(&fluid->high[PF_TI], at), warming));
    for (int axis = 0; axis < 3; axis++)
        add(fluid, PF_UZ + axis, at, changes[axis]);
}

PLANE damp_plane(const pf_fluid *restrict fluid, const pf_ripples *restrict ripples,
                 int64_t plane){EACH_RUN(ripples -> first + plane, damp(fluid, ripples, plane, at))}

PLANE add_plane(const pf_fluid *restrict fluid, int field, const pf_view *restrict change,
                int64_t z){EACH_RUN(z, add(fluid, field, at, load(change, at)))}

PF_INLINE void settle(const pf_fluid *fluid, int field, const pf_view *before, run at) {
    add(fluid, field, at, v_splat(0));
    store(before, at, load(&fluid->high[field], at));
}

PLANE settle_plane(const pf_fluid *restrict fluid, int field, const pf_view *restrict before,
                   int64_t z){EACH_RUN(z, settle(fluid, field, before, at))}

PF_INLINE void lead(const pf_fluid *fluid, int field, const pf_view *before, const pf_view *earlier,
                    run at) {
    const vfloat now = load(&fluid->high[field], at), change = now - load(before, at);
    vfloat by = 0.5f * change;
    if (earlier->at) {
        by += 0.375f * (change - load(earlier, at));
        store(earlier, at, change);
    }
    const vfloat ahead = now + (field < PF_UZ ? v_max(by, -0.5f * now) : by);
    store(&fluid->high[field], at, ahead);
    store(&fluid->low[field], at, load(&fluid->low[field], at) - (ahead - now));
}

PLANE lead_plane(const pf_fluid *restrict fluid, int field, const pf_view *restrict before,
                 const pf_view *restrict earlier,
                 int64_t z){EACH_RUN(z, lead(fluid, field, before, earlier, at))}

#define ON_PLANES(z, count, work)                                                                  \
    _Pragma("omp parallel num_threads(fluid->threads)") {                                          \
        const uint64_t mode = pf_flush_denormals();                                                \
        _Pragma("omp for schedule(static) nowait") for (int64_t z = 0; z < (count); z++) work;     \
        pf_restore_denormals(mode);                                                                \
    }

void PF_VARIANT(pf_flow_survey)(const pf_fluid *fluid, const pf_view *light,
                                const float per_length[3], double *rows) {
    ON_PLANES(z, fluid->shape[0],
              survey_plane(fluid, light, per_length, z, rows + z * (PF_SUMS + fluid->fields)))
}

void PF_VARIANT(pf_flow_deposit)(const pf_fluid *fluid, const pf_sources *sources) {
    ON_PLANES(z, fluid->shape[0], deposit_plane(fluid, sources, z))
}

void PF_VARIANT(pf_flow_add)(const pf_fluid *fluid, int field, const pf_view *change) {
    ON_PLANES(z, fluid->shape[0], add_plane(fluid, field, change, z))
}

void PF_VARIANT(pf_flow_settle)(const pf_fluid *fluid, int field, const pf_view *before) {
    ON_PLANES(z, fluid->shape[0], settle_plane(fluid, field, before, z))
}

void PF_VARIANT(pf_flow_lead)(const pf_fluid *fluid, int field, const pf_view *before,
                              const pf_view *earlier) {
    ON_PLANES(z, fluid->shape[0], lead_plane(fluid, field, before, earlier, z))
}

void PF_VARIANT(pf_flow_ripples)(const pf_fluid *fluid, const pf_ripples *ripples) {
    ON_PLANES(z, ripples->count, copy_ripples(fluid, ripples, z))
}

void PF_VARIANT(pf_flow_damp)(const pf_fluid *fluid, const pf_ripples *ripples) {
    ON_PLANES(z, ripples->count, damp_plane(fluid, ripples, z))
}
