/* The sweeps of conduction.h. Each function here does one row. */
#include "heat/spitzer.h"
#include "vector/denormals.h"

#include <float.h>
#include <math.h>

typedef double vdouble __attribute__((vector_size(8 * PF_LANES)));
#define WIDE(x) __builtin_convertvector(x, vdouble)

/* A plane's sums, lane by lane. */
typedef struct {
    vdouble sum[PF_HEAT_SUMS - 1];
    vfloat largest;
} tally;

/* In a row, `left` zones remain from x on. */
#define ALONG(length)                                                                              \
    for (int64_t x = 0, left = (length); left > 0; x += PF_LANES, left -= PF_LANES)
#define GET(name) load_some(row_of(h->name, z, y) + x, left)
#define BESIDE(name, offset) load_some(row_of(h->name, z, y) + x + (offset), left)
#define PUT(name, value) store_some(row_of(h->name, z, y) + x, left, value)
#define ROW const pf_heat *h, int64_t z, int64_t y

/* Heat is counted from each lane's coldest zone, so that the mean of an even Te is exact. */
PF_INLINE void survey(ROW, tally *t) {
    vfloat coldest = v_splat(FLT_MAX), sum[PF_HEAT_SUMS - 1] = {{0}};
    ALONG(h->nx) coldest = v_min(coldest, choose(GET(ne) > 0.0f, GET(Te), coldest));
    ALONG(h->nx) {
        const vint filled = ~(GET(ne) <= 0.0f);
        const vfloat Te = only_where(filled, GET(Te)), ne = only_where(filled, GET(ne));
        sum[0] += only_where(filled, v_splat(1.0f));
        sum[1] += ne;
        sum[2] += ne * (Te - coldest);
        sum[3] += ne * only_where(filled, GET(zstar));
        sum[4] += ne * ne;
    }
    for (int i = 0; i < PF_HEAT_SUMS - 1; i++)
        t->sum[i] += WIDE(sum[i]);
    t->sum[2] += WIDE(sum[1]) * WIDE(coldest);
    t->largest = v_max(t->largest, -coldest);
}

PF_INLINE void flatten(ROW) {
    ALONG(h->nx) {
        PUT(change, only_where(GET(ne) > 0.0f, h->by_plane[z].shift - (GET(Te) - GET(steady_Te))));
    }
}

PF_INLINE void conductivity(ROW) {
    ALONG(h->nx) {
        const vfloat ne = GET(ne), Te = GET(Te), change = GET(change), near = followed(Te, change);
        PUT(residual, only_where(ne > 0.0f, spitzer_harm(h, near, ne, GET(zstar))));
        if (h->streaming > 0)
            PUT(work, only_where(ne > 0.0f, limiting_flux(h, near, ne)));
        PUT(direction, only_where(ne > 0.0f, Te - h->level[z + 1]) + change);
    }
}

/* Te beyond a zone of plane z, less the plane's level. Vacuum there mirrors the zone. */
PF_INLINE vfloat beyond(const pf_heat *h, int64_t z, int64_t zone, int axis, int way, int64_t left,
                        bool vacuum) {
    const int64_t other = zone + way * h->step[axis];
    vfloat Te = load_some(h->direction.at + other, left);
    if (axis == 0)
        Te += h->level[z + 1 + way] - h->level[z + 1];
    if (!vacuum)
        return Te;
    const vint filled = load_some(h->residual.at + other, left) > 0.0f;
    return only_where(filled, Te) + only_where(~filled, load_some(h->direction.at + zone, left));
}

PF_INLINE vfloat rise(const pf_heat *h, int64_t z, int64_t zone, int axis, int64_t left,
                      bool vacuum) {
    return beyond(h, z, zone, axis, 1, left, vacuum) - beyond(h, z, zone, axis, -1, left, vacuum);
}

/* |grad Te| on a zone's lower face. Along the face it is the mean of the two zones' gradients. */
PF_INLINE vfloat steepness(const pf_heat *h, int64_t z, int64_t zone, int axis, int64_t left,
                           bool vacuum) {
    const vfloat across =
        (load_some(h->direction.at + zone, left) - beyond(h, z, zone, axis, -1, left, false)) *
        h->per_length[axis];
    const int64_t below = zone - h->step[axis], z_below = z - (axis == 0);
    vfloat square = across * across;
    _Pragma("GCC unroll 2") for (int turn = 1; turn < 3; turn++) {
        const int other = (axis + turn) % 3;
        const vfloat along =
            (rise(h, z, zone, other, left, vacuum) + rise(h, z_below, below, other, left, vacuum)) *
            (0.25f * h->per_length[other]);
        square += along * along;
    }
    return v_sqrt(square);
}

/* A face takes the arithmetic mean: the harmonic one would stop heat at a cold zone. */
PF_INLINE void faces_along(ROW, int axis, bool vacuum, tally *t) {
    const int64_t step = h->step[axis], start = z * h->residual.plane + y * h->residual.row;
    const float weight = h->duration * h->per_length[axis] * h->per_length[axis];
    vfloat sum = {0}, largest = t->largest;
    ALONG(h->nx + (axis == 2)) {
        const vfloat here = GET(residual), below = BESIDE(residual, -step), old = GET(faces[axis]);
        vfloat kappa = 0.5f * (here + below);
        if (h->streaming > 0)
            kappa = limited(kappa, steepness(h, z, start + x, axis, left, vacuum),
                            0.5f * (GET(work) + BESIDE(work, -step)));
        const vfloat face = only_where(v_min(here, below) > 0.0f, weight * kappa);
        PUT(faces[axis], face);
        largest = v_max(largest, only_where(face > 0.0f, v_abs(face - old) / face));
        sum += only_where((vint)v_lane_index() < (int32_t)(h->nx - x), face);
    }
    t->largest = largest;
    if (y < h->ny)
        t->sum[axis] += WIDE(sum);
}

PF_INLINE void faces(ROW, bool vacuum, tally *t) {
    faces_along(h, z, y, 0, vacuum, t);
    if (z < h->nz && h->step[1])
        for (int64_t row = y; row <= y + (y == h->ny - 1); row++)
            faces_along(h, z, row, 1, vacuum, t);
    if (z < h->nz && h->step[2])
        faces_along(h, z, y, 2, vacuum, t);
}

PF_INLINE void conduct(ROW, bool with_level, bool and_store, tally *t) {
    vfloat sum = {0};
    ALONG(h->nx) {
        const vfloat u = GET(conducted);
        vfloat out = {0};
        _Pragma("GCC unroll 3") for (int axis = 0; axis < 3; axis++) {
            const int64_t step = h->step[axis];
            vfloat down = u - BESIDE(conducted, -step), up = u - BESIDE(conducted, step);
            if (with_level && axis == 0) {
                down += h->level[z + 1] - h->level[z];
                up += h->level[z + 1] - h->level[z + 2];
            }
            if (step)
                out += GET(faces[axis]) * down + BESIDE(faces[axis], step) * up;
        }
        if (and_store) {
            out += v_max(GET(ne), v_splat(0.0f)) * u;
            sum += u * out;
        }
        PUT(work, out);
    }
    t->sum[0] += WIDE(sum);
}

PF_INLINE void store(ROW, tally *t) {
    vfloat sum = {0};
    ALONG(h->nx) {
        const vfloat u = GET(direction), out = GET(work) + v_max(GET(ne), v_splat(0.0f)) * u;
        PUT(work, out);
        sum += u * out;
    }
    t->sum[0] += WIDE(sum);
}

PF_INLINE void residual(ROW, tally *t) {
    vfloat sum = {0};
    ALONG(h->nx) {
        const vfloat change = GET(change), stored = v_max(GET(ne), v_splat(0.0f)) * change;
        PUT(residual, (GET(held) - GET(work)) - stored);
        sum += stored * change;
    }
    t->sum[0] += WIDE(sum);
}

PF_INLINE void weigh(ROW, tally *t) {
    vfloat sum[4] = {{0}};
    ALONG(h->nx) {
        const vint dense = GET(ne) > h->by_plane[z].thin;
        sum[0] += only_where(dense, GET(ne));
        sum[1] += only_where(dense, GET(ne) * GET(direction));
        sum[2] += only_where(~dense, GET(work));
        sum[3] += only_where(~dense & ((vint)v_lane_index() < (int32_t)left), v_splat(1.0f));
    }
    for (int i = 0; i < 4; i++)
        t->sum[i] += WIDE(sum[i]);
}

PF_INLINE void fill(ROW) {
    ALONG(h->nx) {
        const vint dense = GET(ne) > h->by_plane[z].thin;
        PUT(conducted,
            only_where(dense, GET(direction)) + only_where(~dense, v_splat(h->by_plane[z].shift)));
    }
}

PF_INLINE void drain(ROW) {
    ALONG(h->nx) {
        const vfloat ne = GET(ne);
        PUT(work, only_where(ne > h->by_plane[z].thin, GET(work) + ne * h->by_plane[z].shift));
    }
}

PF_INLINE void advance(ROW, tally *t) {
    ALONG(h->nx) {
        const vfloat step = h->number * GET(direction);
        t->largest = v_max(t->largest, v_abs(step));
        PUT(change, GET(change) + step);
        PUT(residual, GET(residual) - h->number * GET(work));
    }
}

PF_INLINE void relax(ROW, tally *t) {
    vfloat sum = {0};
    ALONG(h->nx) {
        vfloat around = {0};
        _Pragma("GCC unroll 3") for (int axis = 0; axis < 3; axis++) {
            if (h->step[axis])
                around += GET(faces[axis]) + BESIDE(faces[axis], h->step[axis]);
        }
        const vfloat ne = GET(ne), r = GET(residual);
        const vfloat lack = 1.0f / (ne + around) - h->by_plane[z].covered;
        const vfloat out =
            only_where(ne > h->by_plane[z].thin, GET(work) + r * v_max(lack, v_splat(0.0f)));
        PUT(work, out);
        sum += r * out;
    }
    t->sum[0] += WIDE(sum);
}

PF_INLINE void turn(ROW) { ALONG(h->nx) PUT(direction, GET(work) + h->number * GET(direction)); }

PF_INLINE void keep_above(ROW, tally *t) {
    vfloat sum = {0};
    ALONG(h->nx) {
        const vfloat ne = GET(ne);
        const vfloat change = only_where(ne > 0.0f, v_max(h->number - GET(Te), GET(change)));
        PUT(change, change);
        sum += ne * change;
    }
    t->sum[0] += WIDE(sum);
}

PF_INLINE void rescale(ROW) {
    ALONG(h->nx) {
        const vfloat change = GET(change);
        PUT(change, only_where(GET(ne) > 0.0f, change + h->number * (GET(Te) + change)));
    }
}

static void sweep_plane(const pf_heat *shared, pf_heat_sweep sweep, int64_t z, double *sums) {
    const pf_heat copy = *shared, *h = &copy; /* which no store can alias */
    tally t = {.largest = v_splat(-INFINITY)};
#define ROWS(name, call)                                                                           \
    case PF_HEAT_##name:                                                                           \
        for (int64_t y = 0; y < h->ny; y++)                                                        \
            call;                                                                                  \
        break
    switch (sweep) {
        ROWS(SURVEY, survey(h, z, y, &t));
        ROWS(FLATTEN, flatten(h, z, y));
        ROWS(CONDUCTIVITY, conductivity(h, z, y));
        ROWS(FACES, h->number ? faces(h, z, y, true, &t) : faces(h, z, y, false, &t));
        ROWS(OUTFLOW, conduct(h, z, y, true, false, &t));
        ROWS(RESIDUAL, residual(h, z, y, &t));
        ROWS(CONDUCT, conduct(h, z, y, false, false, &t));
        ROWS(STORE, store(h, z, y, &t));
        ROWS(CONDUCT_AND_STORE, conduct(h, z, y, false, true, &t));
        ROWS(WEIGH, weigh(h, z, y, &t));
        ROWS(FILL, fill(h, z, y));
        ROWS(DRAIN, drain(h, z, y));
        ROWS(ADVANCE, advance(h, z, y, &t));
        ROWS(RELAX, relax(h, z, y, &t));
        ROWS(TURN, turn(h, z, y));
        ROWS(FLOOR, keep_above(h, z, y, &t));
        ROWS(RESCALE, rescale(h, z, y));
    }
    double total[PF_HEAT_SUMS] = {[PF_HEAT_SUMS - 1] = -INFINITY};
    for (int lane = 0; lane < PF_LANES; lane++) {
        for (int i = 0; i < PF_HEAT_SUMS - 1; i++)
            total[i] += t.sum[i][lane];
        if (t.largest[lane] > total[PF_HEAT_SUMS - 1])
            total[PF_HEAT_SUMS - 1] = t.largest[lane];
    }
    memcpy(sums, total, sizeof total);
}

void PF_VARIANT(pf_heat_run)(const pf_heat *heat, pf_heat_sweep sweep, int threads, double *sums) {
    const int64_t planes = heat->nz + (sweep == PF_HEAT_FACES);
    (void)threads;
#pragma omp parallel num_threads(threads)
    {
        const uint64_t mode = pf_flush_denormals();
#pragma omp for schedule(static)
        for (int64_t z = 0; z < planes; z++)
            sweep_plane(heat, sweep, z, sums + z * PF_HEAT_SUMS);
        pf_restore_denormals(mode);
    }
}
