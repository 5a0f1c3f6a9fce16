/* Loops over the zones of one plane. Sums run in floats for a few vectors, then in doubles. */
#include "light/interact.h"
#include "light/sweep.h"

enum { SUMMED_ZONES = 16 * PF_STRAND_SPAN };

PF_INLINE double across_lanes(vfloat x) {
    double sum = 0;
    for (int lane = 0; lane < PF_LANES; lane++)
        sum += v_lane(x, lane);
    return sum;
}

/* `tally` is room for the sums. */
PF_INLINE void interact(const pf_light *light, pf_kind kind, int64_t z, float *record,
                        vfloat tally[]) {
    const int64_t zones = light->zones, block = z / light->block_planes;
    const int tallies = kind.star ? PF_TALLIES : light->tally_count;
    for (int64_t start = 0; start < zones; start += SUMMED_ZONES) {
        const int64_t stop = start + SUMMED_ZONES < zones ? start + SUMMED_ZONES : zones;
        for (int t = 0; t < tallies; t++)
            tally[t] = v_splat(0);
        for (int64_t first = start; first < stop; first += PF_STRAND_SPAN) {
            const int count = strand_count(zones, first);
            interact_strand(light, (pf_strand){kind, block, z, first, count, record}, tally);
        }
        if (kind.mode != PF_OBSERVE)
            for (int t = 0; t < tallies; t++)
                light->tallies[z * tallies + t] += across_lanes(tally[t]);
    }
}

/* Each common kind of star has code of its own for each mode. They are kept in separate functions,
 * which compile in half the time of one. */
#define STAR_IN(name, ...)                                                                         \
    static __attribute__((noinline)) void name(const pf_light *light, int64_t z, float *record) {  \
        vfloat tally[PF_TALLIES];                                                                  \
        interact(light, (pf_kind){.star = true, __VA_ARGS__}, z, record, tally);                   \
    }
#define STAR(name, ...)                                                                            \
    STAR_IN(name##_classical, .mode = PF_CLASSICAL, __VA_ARGS__)                                   \
    STAR_IN(name##_up, .mode = PF_UP, __VA_ARGS__)                                                 \
    STAR_IN(name##_down, .mode = PF_DOWN, __VA_ARGS__)                                             \
    static const star_pass name[] = {                                                              \
        [PF_CLASSICAL] = name##_classical, [PF_UP] = name##_up, [PF_DOWN] = name##_down}

typedef void (*star_pass)(const pf_light *, int64_t, float *);

STAR(plain, .polarisations = 1, .plain = true);
STAR(plain_uniform, .polarisations = 1, .plain = true, .uniform = true);
STAR(trapping, .polarisations = 1, .plain = true, .traps = true);
STAR(trapping_uniform, .polarisations = 1, .plain = true, .uniform = true, .traps = true);
STAR(linear, .polarisations = 1);
STAR(any, .polarisations = 1, .uniform = light->uniform, .traps = true);
STAR(two_polarisations, .polarisations = 2, .uniform = light->uniform, .traps = true);
STAR_IN(observe, .mode = PF_OBSERVE, .polarisations = light->polarisations == 2 ? 2 : 1,
        .uniform = light->uniform, .traps = true)

static const star_pass *passes_of(const pf_light *light) {
    if (light->polarisations == 2)
        return two_polarisations;
    if (!is_plain(light))
        return light->uniform || has_trapping(light) ? any : linear;
    if (has_trapping(light))
        return light->uniform ? trapping_uniform : trapping;
    return light->uniform ? plain_uniform : plain;
}

static __attribute__((noinline)) void interact_in_network(const pf_light *light, pf_mode mode,
                                                          int64_t z, float *record) {
    const pf_kind kind = {.mode = mode,
                          .polarisations = light->polarisations == 2 ? 2 : 1,
                          .uniform = light->uniform,
                          .traps = true};
    vfloat tally[PF_MAX_TALLIES];
    interact(light, kind, z, record, tally);
}

void PF_VARIANT(pf_interact_plane)(const pf_light *light, pf_mode mode, int64_t z, float *record) {
    if (!light->star)
        interact_in_network(light, mode, z, record);
    else if (mode == PF_OBSERVE)
        observe(light, z, record);
    else
        passes_of(light)[mode](light, z, record);
}

void PF_VARIANT(pf_keep_plane_shares)(const pf_light *light, const pf_plasma_wave *wave,
                                      int64_t z) {
    for (int64_t first = 0; first < light->zones; first += PF_STRAND_SPAN) {
        const pf_strand s = {.z = z, .first = first, .count = strand_count(light->zones, first)};
        pf_wave_step step;
        point_at_wave(&step, light, wave, s);
        find_shapes(&step.shapes, wave, wave_table(&step, s), s, PF_NOISE);
        find_shares(&step, s, false);
        PF_EACH_ZONE(j, s) { v_store(kept_shares(&step, s) + j * PF_STRAND_GAP, step.share[j]); }
    }
}

double PF_VARIANT(pf_plane_power)(const float *plane, int64_t pitch) {
    double power = 0;
    for (int64_t start = 0; start < pitch; start += SUMMED_ZONES) {
        vfloat sum = {0};
        for (int64_t i = start; i < start + SUMMED_ZONES && i < pitch; i += PF_LANES)
            sum += c_norm(c_load(plane + i, pitch));
        power += across_lanes(sum);
    }
    return power;
}
