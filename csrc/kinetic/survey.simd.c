// Passes over a wave's table once it is filled.
#include <math.h>

#include "kinetic/coupling.h"
#include "vector/denormals.h"

static const double TURN = 6.28318530717958647692;

PF_INLINE vfloat loop_at(const pf_wave_setup *wave, vfloat drive, vfloat n) {
    const vfloat scattered = light_index(wave, v_splat((float)wave->envelope), n);
    return loop_of(wave, drive, n, pump_index(wave, n) * scattered);
}

static void survey(const strip *s, const pf_wave_setup *wave, column rows[PF_WAVE_ROWS],
                   float matters, vfloat most[4]) {
    column ne;
    gather(s, s->plasma->ne, ne);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat damping = rows[PF_DAMPING][i], detuning = v_abs(rows[PF_DETUNING][i]);
        const vfloat loop = loop_at(wave, rows[PF_DRIVE][i], ne[i]);
        const vint counts = (loop > matters * damping) & (rows[PF_KICK][i] >= 0.0f);
        most[0] = v_max(most[0], only_where(counts, damping));
        most[1] = v_max(most[1], only_where(counts, detuning));
        most[2] = v_max(most[2], only_where(counts, loop));
        most[3] = v_max(most[3], choose(counts, damping - detuning, most[3]));
    }
}

static void mark_live(const strip *s, const column drive, bool *live) {
    if (s->plasma->width == 1) {
        for (int i = 0; i < s->count; i++)
            live[s->plane + i] = ((const float *)drive)[i] > 0;
        return;
    }
    for (int i = 0; i < s->vectors; i++)
        if (lane_bits(drive[i] > 0.0f)) {
#pragma omp atomic write
            live[s->plane] = true;
            return;
        }
}

// A ring rounds the light's delay to whole steps, so a wave that runs against that light meets its
// phase unevenly from plane to plane. That would scatter the wave back into light, and make a ramp
// of high gain oscillate. Running each zone's clock faster or slower makes up for it.
static void even_out_rounding(const strip *s, const pf_wave_setup *wave,
                              column rows[PF_WAVE_ROWS]) {
    column speed, rounding;
    read_row(s, wave->speed, 1, 0, speed);
    gather(s, wave->rounding, rounding);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat against = v_max(speed[i] * (float)wave->direction, v_splat(0));
        const vfloat pace = 1.0f / (1.0f - against * rounding[i]);
        speed[i] *= pace;
        rows[PF_DAMPING][i] *= pace;
        rows[PF_DRIVE][i] *= pace;
        rows[PF_KICK][i] *= pace;
    }
    write_row(s, wave->speed, 1, 0, speed);
}

static void scale_to_step(const strip *s, const pf_wave_setup *wave, column rows[PF_WAVE_ROWS],
                          double dt) {
    const float step = (float)dt, turns = (float)(dt / TURN);
    for (int i = 0; i < s->vectors; i++) {
        const vfloat kept = faded(v_abs(rows[PF_DETUNING][i]) * step, PF_FADE_FROM, PF_FADE_TO);
        rows[PF_DAMPING][i] *= step;
        rows[PF_DETUNING][i] *= turns;
        rows[PF_DRIVE][i] *= step * kept;
        rows[PF_KICK][i] =
            v_sqrt(v_max(rows[PF_KICK][i], v_splat(0)) * 2.0f * rows[PF_DAMPING][i] * kept);
    }
    for (int row = 0; row < PF_SHAPE; row++)
        write_row(s, wave->table, PF_WAVE_ROWS, row, rows[row]);
    const float factors[PF_TRAP_ROWS] = {[PF_BOUNCE] = step,
                                         [PF_ESCAPE] = step,
                                         [PF_DIFFUSION] = step,
                                         [PF_RAISING] = step,
                                         [PF_BREADTH] = 1 / step};
    for (int row = 0; wave->trapping && row < PF_TRAP_ROWS; row++) {
        if (factors[row] == 0) // it has no unit
            continue;
        column values;
        read_row(s, wave->trapping, PF_TRAP_ROWS, row, values);
        for (int i = 0; i < s->vectors; i++)
            values[i] *= factors[row];
        write_row(s, wave->trapping, PF_TRAP_ROWS, row, values);
    }
}

pf_fastest PF_VARIANT(pf_finish_wave)(const pf_plasma *plasma, const pf_wave_setup *given,
                                      float matters, double dt, bool *live) {
    const int64_t strips = strip_count(plasma);
    float damping = 0, detuning = 0, loop = 0, nearness = -INFINITY;
    memset(live, 0, plasma->planes * sizeof *live);
#pragma omp parallel num_threads(plasma->threads) reduction(max : damping, detuning, loop, nearness)
    {
        const uint64_t mode = pf_flush_denormals();
        const pf_wave_setup wave = *given;
        vfloat most[4] = {v_splat(0), v_splat(0), v_splat(0), v_splat(-INFINITY)};
#pragma omp for schedule(static)
        for (int64_t index = 0; index < strips; index++) {
            const strip s = strip_at(plasma, index);
            column rows[PF_WAVE_ROWS];
            for (int row = 0; row < PF_SHAPE; row++)
                read_row(&s, wave.table, PF_WAVE_ROWS, row, rows[row]);
            survey(&s, &wave, rows, matters, most);
            if (dt > 0 && wave.rounding.values)
                even_out_rounding(&s, &wave, rows);
            if (dt > 0)
                scale_to_step(&s, &wave, rows, dt);
            mark_live(&s, rows[PF_DRIVE], live);
        }
        damping = largest_lane(most[0]), detuning = largest_lane(most[1]);
        loop = largest_lane(most[2]), nearness = largest_lane(most[3]);
        pf_restore_denormals(mode);
    }
    return (pf_fastest){damping, detuning, loop, nearness};
}

// |change of detuning| / (sum of the dampings). False if none is above `least`.
static bool find_ratios(const strip *s, const pf_wave_planes pair[2], float least,
                        column damping[2], column ratio) {
    column detuning[2];
    for (int side = 0; side < 2; side++) {
        read_row(s, pair[side].table, PF_WAVE_ROWS, PF_DAMPING, damping[side]);
        read_row(s, pair[side].table, PF_WAVE_ROWS, PF_DETUNING, detuning[side]);
    }
    vint steep = {0};
    for (int i = 0; i < s->vectors; i++) {
        ratio[i] = v_abs(detuning[1][i] - detuning[0][i]) / (damping[0][i] + damping[1][i]);
        steep |= ratio[i] > least;
    }
    return lane_bits(steep);
}

static void keep_where_gain_matters(const strip *s, const pf_wave_setup *wave,
                                    pf_wave_planes planes, float matters, const column damping,
                                    column values) {
    column ne, drive;
    gather(s, planes.ne, ne);
    read_row(s, planes.table, PF_WAVE_ROWS, PF_DRIVE, drive);
    for (int i = 0; i < s->vectors; i++) {
        const vint counts = loop_at(wave, drive[i], ne[i]) > matters * damping[i];
        values[i] = only_where(counts & (damping[i] > 0.0f), values[i]);
    }
}

static pf_steepest steeper(pf_steepest a, pf_steepest b) {
    return b.ratio > a.ratio || (b.ratio == a.ratio && b.zone < a.zone) ? b : a;
}

pf_steepest PF_VARIANT(pf_steepest_change)(const pf_plasma *plasma, const pf_wave_setup *wave,
                                           const pf_wave_planes pair[2], float matters) {
    const int64_t strips = strip_count(plasma), zones = plasma->ny * plasma->nx;
    pf_steepest found = {0, 0};
#pragma omp parallel num_threads(plasma->threads)
    {
        pf_steepest own = {0, 0};
#pragma omp for schedule(static)
        for (int64_t index = 0; index < strips; index++) {
            const strip s = strip_at(plasma, index);
            column damping[2], ratio;
            if (!find_ratios(&s, pair, own.ratio, damping, ratio))
                continue;
            for (int side = 0; side < 2; side++)
                keep_where_gain_matters(&s, wave, pair[side], matters, damping[side], ratio);
            for (int i = 0; i < s.vectors; i++)
                for (unsigned left = lane_bits(ratio[i] > own.ratio); left; left &= left - 1) {
                    const int lane = __builtin_ctz(left), along = i * PF_LANES + lane;
                    const int64_t offset = plasma->width == 1 ? along * zones : s.start + along;
                    own = steeper(own, (pf_steepest){ratio[i][lane], s.plane * zones + offset});
                }
        }
#pragma omp critical(pf_steepest)
        found = steeper(found, own);
    }
    return found;
}
