#include "kinetic/palette.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PAGE = 256, BUCKETS = 4096, MOST_BINS = 4096, TRIALS = 5 };

static const double PI = 3.14159265358979323846;

// A swatch, the fit at its centre from which the others start, and the codes.
typedef struct entry {
    pf_swatch swatch;
    struct entry *next;
    bool has_centre;
    pf_shapes centre;
    int32_t codes[];
} entry;

struct pf_palette {
    const pf_mixture *mixture;
    const pf_mixture_table *table;
    double light_speed;
    int32_t most;
    _Atomic int32_t count;
    _Atomic bool overflowed;
    entry *_Atomic buckets[BUCKETS];
    pf_shapes *_Atomic pages[PF_MOST_SHAPES / PAGE];
};

// The plasma at a place in a swatch, and its peak. `room` holds its mixture.
static pf_resonance resonance_at(const pf_palette *palette, const pf_swatch *swatch,
                                 const double *place, pf_mixture_room *room) {
    double at[PF_MOST_AXES] = {0};
    for (int a = 0; a < swatch->axes; a++)
        at[a] = swatch->middle[a] + place[a] / swatch->scale[a];
    pf_resonance r = {.conditions = {.mixture = palette->mixture, .wave = PF_ION_WAVE}};
    if (swatch->cell.quadratic) {
        r.conditions = pf_mixture_table_conditions(palette->table, at, room);
        r.peak = pf_quadratic_peak(swatch->cell.quadratic, swatch->axes, place);
    } else if (swatch->cell.patch) {
        r.conditions.debye2 = fmax(at[0] - PF_DEBYE2_OFFSET, 0);
        r.conditions.ratio = fmax(at[1] - PF_RATIO_OFFSET, 0);
        r.peak = pf_patch_peak(swatch->cell.patch, place);
    } else {
        const double debye = fmax(at[0] / 16, 1e-3), Te = exp2(at[2] - 4);
        r.conditions.wave = PF_LANGMUIR_WAVE;
        r.conditions.debye2 = debye * debye;
        r.conditions.collisions = exp2(4 * (at[1] - 6));
        r.conditions.warmth = pf_warmth(palette->mixture, Te);
        r.peak = pf_find_peak(palette->mixture, PF_LANGMUIR_WAVE, r.conditions.debye2, 0,
                              r.conditions.collisions, r.conditions.warmth);
        pf_match_light(&r, sqrt(palette->mixture->ve2_per_kev * Te) / palette->light_speed);
    }
    return r;
}

static bool has_peak(const pf_resonance *r) {
    return r->peak.frequency > 0 && r->peak.damping > 0 && r->peak.strength > 0;
}

// The most that the profile or its area changes along an axis, from the middle to a face.
static double variation(const pf_palette *palette, const pf_swatch *swatch,
                        const pf_profile *centre, int axis) {
    double y[2][PF_MOST_POINTS], place[PF_MOST_AXES] = {0}, most = 0;
    const double *x = centre->x;
    const int count = centre->count;
    for (int trial = 0, made = 0; trial < TRIALS; trial++) {
        pf_mixture_room room;
        place[axis] = 2.0 * trial / (TRIALS - 1) - 1;
        const pf_resonance r = resonance_at(palette, swatch, place, &room);
        if (!has_peak(&r))
            continue;
        pf_profile_at(&r, count, x, y[made % 2]);
        if (!made++)
            continue;
        double area = 0;
        for (int i = 0; i < count; i++) {
            const double change = y[1][i] - y[0][i];
            most = fmax(most, fabs(change));
            area += change * (x[i < count - 1 ? i + 1 : i] - x[i > 0 ? i - 1 : i]) / 2;
        }
        most = fmax(most, fabs(area) / (PI * centre->area));
    }
    return most * (TRIALS - 1) / 2;
}

static int fewest_poles(const pf_shapes *shapes, double width) {
    int poles = 1;
    while (poles < PF_MOST_POLES && shapes->misses[poles - 1] > pf_allowed_miss(width))
        poles++;
    return poles;
}

// What a bin's corner may add to the fit's own miss. Together they may reach 1.4 times the allowed
// miss; but where no fit comes that near, finer bins would be wasted.
static double allowed_change(const pf_shapes *fit, double width) {
    const double allowed = pf_allowed_miss(width), miss = fit->misses[fewest_poles(fit, width) - 1];
    return fmin(fmax(1.4 * allowed - miss, 0.3 * miss), fmin(0.6 * allowed, allowed - 0.003));
}

// Adds bins, each time along the axis where that helps most, until their corners are near enough.
static void cut(const pf_palette *palette, pf_swatch *swatch, const pf_profile *centre,
                double allowed) {
    double changes[PF_MOST_AXES];
    for (int a = 0; a < swatch->axes; a++)
        changes[a] = swatch->nearest[a] ? 0 : variation(palette, swatch, centre, a);
    for (;;) {
        double corner = 0, most = 0;
        int worst = 0, total = 1;
        for (int a = 0; a < swatch->axes; a++) {
            const double change = changes[a] / swatch->bins[a];
            corner += change;
            total *= swatch->bins[a];
            if (change > most)
                most = change, worst = a;
        }
        if (!(corner > allowed) || total + total / swatch->bins[worst] > MOST_BINS)
            return;
        swatch->bins[worst]++;
    }
}

static pf_swatch uncut_swatch(const pf_palette *palette, pf_cell cell) {
    pf_swatch swatch = {.cell = cell, .axes = cell.patch ? 2 : PF_LANGMUIR_AXES};
    if (cell.quadratic)
        swatch.axes = (int)palette->mixture->ion_count + 2;
    for (int a = 0, cube = cell.cube; a < swatch.axes; a++, cube /= PF_LANGMUIR_CELLS) {
        swatch.middle[a] = (float)(cube % PF_LANGMUIR_CELLS) + 0.5f, swatch.scale[a] = 2;
        if (cell.patch)
            swatch.middle[a] = cell.patch->middle[a], swatch.scale[a] = cell.patch->scale[a];
        if (cell.quadratic)
            swatch.middle[a] = cell.quadratic->middle[a],
            swatch.scale[a] = cell.quadratic->scale[a];
        swatch.nearest[a] = cell.patch && cell.patch->nearest[a];
        swatch.bins[a] = swatch.nearest[a] ? PF_NODES : 1;
    }
    return swatch;
}

static entry *new_entry(const pf_palette *palette, pf_cell cell) {
    pf_swatch swatch = uncut_swatch(palette, cell);
    pf_mixture_room room;
    const pf_resonance r = resonance_at(palette, &swatch, (double[PF_MOST_AXES]){0}, &room);
    pf_shapes fit = pf_single_pole();
    if (has_peak(&r)) {
        pf_profile centre;
        pf_trace_profile(&r, &centre);
        fit = pf_fit_shapes(&centre, NULL);
        cut(palette, &swatch, &centre, allowed_change(&fit, centre.width));
    }
    size_t bins = 1;
    for (int a = 0; a < swatch.axes; a++)
        bins *= swatch.bins[a];
    entry *made = calloc(1, sizeof(entry) + bins * sizeof(int32_t));
    if (!made)
        return NULL;
    made->swatch = swatch;
    made->swatch.codes = made->codes;
    made->has_centre = has_peak(&r);
    made->centre = fit;
    return made;
}

static entry *find(entry *first, pf_cell cell) {
    for (; first; first = first->next) {
        const pf_cell own = first->swatch.cell;
        if (own.patch == cell.patch && own.quadratic == cell.quadratic && own.cube == cell.cube)
            break;
    }
    return first;
}

// Threads that miss a swatch at once all make the same one, and the first to finish keeps it.
const pf_swatch *pf_palette_swatch(pf_palette *palette, pf_cell cell) {
    const uint64_t key = (uintptr_t)cell.patch + (uintptr_t)cell.quadratic + cell.cube;
    entry *_Atomic *bucket = palette->buckets + (key * 0x9e3779b97f4a7c15 >> 32) % BUCKETS;
    entry *first = *bucket, *found, *made = NULL;
    while (!(found = find(first, cell))) {
        if (!made && !(made = new_entry(palette, cell)))
            return NULL;
        made->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, made))
            return &made->swatch;
    }
    free(made);
    return &found->swatch;
}

// Returns its index, or -1. The page is made first, so that every index that is counted has one.
static int32_t append(pf_palette *palette, const pf_shapes *shapes) {
    int32_t index = palette->count;
    do {
        if (index >= palette->most) {
            palette->overflowed = true;
            return -1;
        }
        pf_shapes *_Atomic *page = palette->pages + index / PAGE;
        if (!*page) {
            pf_shapes *none = NULL, *made = malloc(PAGE * sizeof *made);
            if (!made)
                return -1;
            if (!atomic_compare_exchange_strong(page, &none, made))
                free(made);
        }
    } while (!atomic_compare_exchange_strong(&palette->count, &index, index + 1));
    palette->pages[index / PAGE][index % PAGE] = *shapes;
    return index;
}

static void place_of_bin(const pf_swatch *swatch, int32_t bin, double *place) {
    for (int a = swatch->axes - 1; a >= 0; bin /= swatch->bins[a--]) {
        const int bins = swatch->bins[a], steps = 2 * (bin % bins) + 1 - bins;
        place[a] =
            swatch->nearest[a] ? copysign(sqrt(abs(steps)) / 2, steps) : (double)steps / bins;
    }
}

// Threads that miss a bin at once all fit it, and all take the code of the first to finish. Two
// codes for one shape would make a strand look mixed, and its step would then round differently.
int32_t pf_palette_fill(pf_palette *palette, const pf_swatch *swatch, int32_t bin) {
    const entry *own = (const entry *)swatch;
    double place[PF_MOST_AXES] = {0};
    place_of_bin(swatch, bin, place);
    pf_mixture_room room;
    const pf_resonance r = resonance_at(palette, swatch, place, &room);
    int32_t code = PF_SINGLE_POLE;
    if (has_peak(&r)) {
        pf_profile profile;
        pf_trace_profile(&r, &profile);
        const pf_shapes shapes = pf_fit_shapes(&profile, own->has_centre ? &own->centre : NULL);
        const int32_t index = append(palette, &shapes);
        if (index < 0)
            return 0;
        code = PF_CODES * index + fewest_poles(&shapes, profile.width);
    }
    int32_t first = 0;
    __atomic_compare_exchange_n(swatch->codes + bin, &first, code, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return first ? first : code;
}

pf_palette *pf_palette_new(const pf_mixture *mixture, const pf_mixture_table *table,
                           double light_speed) {
    pf_palette *palette = calloc(1, sizeof *palette);
    if (!palette)
        return NULL;
    palette->mixture = mixture, palette->table = table;
    palette->light_speed = light_speed;
    palette->most = PF_MOST_SHAPES;
    const pf_shapes single = pf_single_pole();
    if (append(palette, &single) == 0)
        return palette;
    pf_palette_free(palette);
    return NULL;
}

void pf_palette_free(pf_palette *palette) {
    if (!palette)
        return;
    for (int i = 0; i < BUCKETS; i++)
        for (entry *each = palette->buckets[i], *next; each; each = next) {
            next = each->next;
            free(each);
        }
    for (int i = 0; i < PF_MOST_SHAPES / PAGE; i++)
        free(palette->pages[i]);
    free(palette);
}

void pf_palette_limit(pf_palette *palette, int32_t most_shapes) {
    palette->most = most_shapes < PF_MOST_SHAPES ? most_shapes : PF_MOST_SHAPES;
}

bool pf_palette_overflowed(const pf_palette *palette) { return palette->overflowed; }

int32_t pf_palette_count(const pf_palette *palette) { return palette->count; }

const pf_shapes *pf_palette_shapes(const pf_palette *palette, int32_t index) {
    return palette->pages[index / PAGE] + index % PAGE;
}
