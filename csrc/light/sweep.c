/* Blocks are independent within a step, so threads divide them freely. */
#include "light/sweep.h"
#include "vector/denormals.h"
#include "vector/threads.h"
#include <string.h>

typedef struct {
    const pf_light *light;
    const pf_diffraction *plan;
    void (*interact)(const pf_light *, pf_mode, int64_t, float *);
    pf_light *own;  /* the thread's copy of the table, if it observes or the zones are halved */
    float *scratch; /* for diffraction */
    float *record;  /* the forward light of a long step's block, or the copies that are observed */
} worker;

static int64_t block_count(const pf_light *light) {
    return (light->planes + light->block_planes - 1) / light->block_planes;
}

static int64_t diffraction_scratch(const pf_diffraction *plan) {
    return (pf_diffraction_scratch(plan) + PF_MAX_LANES - 1) / PF_MAX_LANES * PF_MAX_LANES;
}

static bool takes_two_sweeps(const pf_light *light) {
    return light->block_planes > 1 && light->light_count > light->forward_lights;
}

int64_t pf_sweep_scratch(const pf_light *light, const pf_diffraction *plan) {
    const int64_t kept =
        takes_two_sweeps(light) ? light->block_planes * recorded_planes(light, PF_UP) : 0;
    const int64_t planes = kept > light->forward_lights ? kept : light->forward_lights;
    return diffraction_scratch(plan) + planes * light_plane(light);
}

static void diffract(const worker *w, const pf_light_wave *ring, int64_t z) {
    const pf_light *light = w->light;
    if (z >= ring->reach || light->zones == 1)
        return;
    const double *path = ring->path + z * PF_PATH_ROWS;
    float *const plane = ring_plane(ring, z / light->block_planes, light_plane(light));
    for (int64_t p = 0; p < light->polarisations; p++) {
        const double lost =
            pf_diffract(w->plan, plane + 2 * p * light->pitch, light->pitch, path[PF_WAVENUMBER],
                        ring->tilt, path[PF_DISTANCE], w->scratch);
        if (light->tallies)
            light->tallies[z * light->tally_count + PF_SIDEWAYS] += lost * ring->carrier.frequency;
    }
}

static void diffract_forward(const worker *w, int64_t z) {
    for (int index = 0; index < w->light->forward_lights; index++)
        diffract(w, &w->light->lights[index], z);
}

/* Brings the forward light to plane z. `mode` is PF_CLASSICAL or PF_OBSERVE. */
static void arrive(const worker *w, pf_mode mode, int64_t z) {
    diffract_forward(w, z);
    if (w->light->halved) {
        w->own->between = true;
        w->interact(w->own, mode, z, NULL);
        w->own->between = false;
        diffract_forward(w, z);
    }
}

static void diffract_backward(const worker *w, int64_t z) {
    for (int index = w->light->forward_lights; index < w->light->light_count; index++)
        diffract(w, &w->light->lights[index], z);
}

static int64_t block_stop(const pf_light *light, int64_t block) {
    const int64_t stop = (block + 1) * light->block_planes;
    return stop < light->planes ? stop : light->planes;
}

/* Works on copies of the block's forward light, so the rings stay as they are. */
static void observe_block(worker w, int64_t block) {
    pf_light *const light = w.own;
    const int64_t plane = light_plane(light);
    for (int index = 0; index < light->forward_lights; index++) {
        pf_light_wave *const ring = &light->lights[index];
        float *const copy = w.record + index * plane;
        const float *const own = ring_plane(&w.light->lights[index], block, plane);
        memcpy(copy, own, (size_t)plane * sizeof(float));
        ring->planes = copy;
        ring->turn = ring->position[block];
    }
    w.light = light;
    for (int64_t z = block * light->block_planes; z < block_stop(light, block); z++) {
        arrive(&w, PF_OBSERVE, z);
        w.interact(light, PF_OBSERVE, z, light->record ? light->record + z * plane : NULL);
    }
}

static void sweep_block(const worker *w, int64_t block) {
    const pf_light *light = w->light;
    const int64_t first = block * light->block_planes, stop = block_stop(light, block);
    const int64_t recorded = recorded_planes(light, PF_UP) * light_plane(light);
    if (!takes_two_sweeps(light)) {
        for (int64_t z = first; z < stop; z++) {
            arrive(w, PF_CLASSICAL, z);
            w->interact(light, PF_CLASSICAL, z, NULL);
            diffract_backward(w, z);
        }
    } else {
        for (int64_t z = first; z < stop; z++) {
            arrive(w, PF_CLASSICAL, z);
            w->interact(light, PF_UP, z, w->record + (z - first) * recorded);
        }
        for (int64_t z = stop - 1; z >= first; z--) {
            w->interact(light, PF_DOWN, z, w->record + (z - first) * recorded);
            diffract_backward(w, z);
        }
    }
}

/* Threads take a few blocks at a time, so that a slower core takes fewer: cores differ in kind, or
 * share their hardware with other work. Small blocks go in runs, to spare the taking. */
static int64_t blocks_at_a_time(const pf_light *light, int threads) {
    const int64_t worth_taking = 32768 / (light->pitch * light->block_planes);
    const int64_t fair = block_count(light) / (8 * threads);
    return 1 + (worth_taking < fair ? worth_taking : fair);
}

void pf_sweep(pf_variant variant, const pf_light *light, const pf_diffraction *plan, bool observe,
              int threads, float *scratch) {
    const int64_t blocks = block_count(light), share = pf_sweep_scratch(light, plan);
    const int64_t run = blocks_at_a_time(light, threads);
    (void)run;
#pragma omp parallel num_threads(threads)
    {
        const uint64_t mode = pf_flush_denormals();
        float *const own = scratch + pf_thread() * share;
        pf_light copy;
        if (observe || light->halved)
            copy = *light;
        const worker w = {light, plan, PF_SELECT_OR_SCALAR(variant, pf_interact_plane),
                          &copy, own,  own + diffraction_scratch(plan)};
#pragma omp for schedule(dynamic, run) nowait
        for (int64_t block = 0; block < blocks; block++)
            if (observe)
                observe_block(w, block);
            else
                sweep_block(&w, block);
        pf_restore_denormals(mode);
    }
}

void pf_interact(pf_variant variant, const pf_light *light, pf_mode mode, int64_t place,
                 int threads) {
    (void)threads;
#pragma omp parallel for num_threads(threads)
    for (int64_t z = place; z < light->planes; z += light->block_planes) {
        const uint64_t denormals = pf_flush_denormals();
        const int64_t recorded = recorded_planes(light, mode) * light_plane(light);
        float *const record = light->record ? light->record + z * recorded : NULL;
        PF_SELECT_OR_SCALAR(variant, pf_interact_plane)(light, mode, z, record);
        pf_restore_denormals(denormals);
    }
}

void pf_keep_shares(pf_variant variant, const pf_light *light, const pf_plasma_wave *wave,
                    int threads) {
    (void)threads;
#pragma omp parallel for num_threads(threads)
    for (int64_t z = 0; z < light->planes; z++) {
        const uint64_t denormals = pf_flush_denormals();
        if (wave->live[z])
            PF_SELECT_OR_SCALAR(variant, pf_keep_plane_shares)(light, wave, z);
        pf_restore_denormals(denormals);
    }
}

void pf_power(pf_variant variant, const float *planes, int64_t count, int64_t floats, int threads,
              double *power) {
    (void)threads;
#pragma omp parallel for num_threads(threads) if (count > 1)
    for (int64_t p = 0; p < count; p++) {
        const uint64_t mode = pf_flush_denormals();
        power[p] = PF_SELECT_OR_SCALAR(variant, pf_plane_power)(planes + p * floats, floats / 2);
        pf_restore_denormals(mode);
    }
}
