// Each coordinate, plus an offset, is cut into octaves, so that a double's exponent finds the cell
// and its mantissa the place within it. A cell holds 5 x 5 peaks at Chebyshev points, joined by
// quartics. Where those are not accurate, it is halved along the rougher axis. A jump stays rough
// however often that is done, so after MOST_HALVINGS the axis takes the nearest node instead.
//
// Those peaks are at the cell's middle warmth. The other four warmths get 4 x 4, 3 x 3, 2 x 2 and
// 1, which fix every term that is not of higher than the fourth degree in all, for under half the
// cost of 5 x 5 x 5. More searches check the result, and where they disagree the warmth is halved.
#include "kinetic/table.h"

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NODES = PF_NODES, VALUES = PF_PEAK_VALUES, AXES = PF_PEAK_AXES, WARMTH = 2, LEAF = -1 };
enum {
    MOST_HALVINGS = 7,
    LOWEST_OCTAVE = -24,
    OCTAVES = 35,
    COLDEST_OCTAVE = -7,
    WARM_OCTAVES = 8
};

// From -1 to 1, in an order in which the first few are spread out too.
static const double PLACES[NODES] = {0, 1, -1, 0.70710678118654752, -0.70710678118654752};

// The largest quartic term allowed: of frequency in units of damping, of the rest relative.
static const pf_peak TOLERANCE = {4e-3, 4e-4, 4e-4, 4e-3};

typedef struct {
    pf_patch patch;
    double powers[VALUES][NODES][NODES][NODES]; // as the patch's
} leaf;

typedef struct cell {
    int split; // the axis along which it is halved, or LEAF
    struct cell *_Atomic halves[2];
    leaf content[]; // only in a leaf
} cell;

struct pf_peak_table {
    const pf_mixture *mixture;
    pf_wave wave;
    double offset[AXES];
    cell *_Atomic roots[WARM_OCTAVES][OCTAVES][OCTAVES];
};

// A coordinate as it descends through the cells.
typedef struct {
    int octave, halvings;
    double start, place; // the cell's start in the octave, and the place in the cell, from 0 to 1
} position;

static inline position position_of(double coordinate) {
    uint64_t bits;
    memcpy(&bits, &coordinate, sizeof bits);
    const int64_t mantissa = (int64_t)(bits & ((UINT64_C(1) << 52) - 1));
    return (position){(int)(bits >> 52) - 1023, 0, 0, (double)mantissa * 0x1p-52};
}

static double coordinate_at(position p, double place) {
    return ldexp(1 + p.start + ldexp((place + 1) / 2, -p.halvings), p.octave);
}

static bool is_warm(const pf_peak_table *table) {
    return table->wave == PF_LANGMUIR_WAVE && table->mixture->warmth_per_kev > 0;
}

// The peak at the node with these numbers.
static pf_peak search(const pf_peak_table *table, const position at[AXES], const int node[AXES]) {
    double given[AXES];
    for (int axis = 0; axis < AXES; axis++)
        given[axis] = coordinate_at(at[axis], PLACES[node[axis]]) - table->offset[axis];
    const bool ion = table->wave == PF_ION_WAVE;
    return pf_find_peak(table->mixture, table->wave, given[0], ion ? given[1] : 0,
                        ion ? 0 : given[1], is_warm(table) ? given[WARMTH] : 0);
}

// An error in units of the tolerance. `scale` has the damping, strength and frequency to judge by.
static double excess(pf_peak error, pf_peak scale) {
    double worst = fabs(error.frequency) / (TOLERANCE.frequency * scale.damping);
    worst = fmax(worst, fabs(error.damping) / (TOLERANCE.damping * scale.damping));
    worst = fmax(worst, fabs(error.slope) / (TOLERANCE.slope * scale.frequency));
    if (scale.strength > 0)
        worst = fmax(worst, fabs(error.strength) / (TOLERANCE.strength * scale.strength));
    return worst;
}

// The last Chebyshev coefficient of a line of nodes, in units of the tolerance.
static double roughness(const pf_peak *line, int stride) {
    static const double WEIGHTS[NODES] = {0.25, 0.125, 0.125, -0.25, -0.25};
    pf_peak last = {0, 0, 0, 0}, scale = {.damping = INFINITY};
    for (int i = 0; i < NODES; i++) {
        const pf_peak node = line[i * stride];
        last.frequency += WEIGHTS[i] * node.frequency;
        last.damping += WEIGHTS[i] * node.damping;
        last.strength += WEIGHTS[i] * node.strength;
        last.slope += WEIGHTS[i] * node.slope;
        scale.damping = fmin(scale.damping, node.damping);
        scale.strength = fmax(scale.strength, node.strength);
        scale.frequency = fmax(scale.frequency, node.frequency);
    }
    return excess(last, scale);
}

// Replaces the values at the first `count` nodes by their divided differences.
static void to_differences(double *line, int stride, int count) {
    for (int order = 1; order < count; order++)
        for (int i = count - 1; i >= order; i--)
            line[i * stride] =
                (line[i * stride] - line[(i - 1) * stride]) / (PLACES[i] - PLACES[i - order]);
}

// Replaces those by the coefficients of the polynomial that they stand for.
static void to_powers(double *line, int stride, int count) {
    for (int order = count - 2; order >= 0; order--)
        for (int i = order; i < count - 1; i++)
            line[i * stride] -= PLACES[order] * line[(i + 1) * stride];
}

// Applies one of those two along every line of the first `layers` warmths.
static void on_every_line(double cube[NODES][NODES][NODES], int layers,
                          void (*apply)(double *, int, int)) {
    double *flat = (double *)cube;
    for (int layer = 0; layer < layers; layer++) {
        const int count = NODES - layer;
        for (int line = 0; line < count; line++)
            apply(flat + (layer * NODES + line) * NODES, 1, count);
        for (int line = 0; line < count; line++)
            apply(flat + layer * NODES * NODES + line, NODES, count);
    }
    for (int i = 0; i < NODES && layers > 1; i++)
        for (int j = 0; j < NODES; j++)
            apply(flat + i * NODES + j, NODES * NODES, NODES - (i > j ? i : j));
}

// `nodes` are by warmth, first and second axis. Only the first `layers` warmths are read.
static void fit(leaf *content, pf_peak nodes[NODES][NODES][NODES], int layers) {
    content->patch.warm = layers > 1;
    for (int value = 0; value < VALUES; value++) {
        double *powers = (double *)content->powers[value];
        for (int i = 0; i < NODES * NODES * NODES; i++) {
            const pf_peak node = ((pf_peak *)nodes)[i];
            const double members[] = {node.frequency, node.damping, node.strength, node.slope};
            powers[i] = i < layers * NODES * NODES ? members[value] : 0;
        }
        on_every_line(content->powers[value], layers, to_differences);
        on_every_line(content->powers[value], layers, to_powers);
        for (int i = 0; i < NODES * NODES * NODES; i++)
            ((float *)content->patch.powers[value])[i] = (float)powers[i];
    }
}

pf_peak pf_patch_peak(const pf_patch *patch, const double place[AXES]) {
    const leaf *content = (const leaf *)patch;
    double sums[VALUES] = {0};
    for (int value = 0; value < VALUES; value++)
        for (int layer = patch->warm ? NODES - 1 : 0; layer >= 0; layer--) {
            double plane = 0;
            for (int i = NODES - 1 - layer; i >= 0; i--) {
                double row = 0;
                for (int j = NODES - 1 - layer; j >= 0; j--)
                    row = row * place[1] + content->powers[value][layer][i][j];
                plane = plane * place[0] + row;
            }
            sums[value] = sums[value] * place[WARMTH] + plane;
        }
    return (pf_peak){sums[0], sums[1], sums[2], sums[3]};
}

// Fits the cell over all its warmths. False if that misses nodes that it was not made from.
static bool fit_warmths(const pf_peak_table *table, const position at[AXES],
                        pf_peak nodes[NODES][NODES][NODES], leaf *content) {
    static const int CHECKS[][AXES] = {{4, 4, 1}, {4, 3, 2}, {2, 2, 4}};
    for (int layer = 1; layer < NODES; layer++)
        for (int i = 0; i < NODES - layer; i++)
            for (int j = 0; j < NODES - layer; j++)
                nodes[layer][i][j] = search(table, at, (int[]){i, j, layer});
    fit(content, nodes, NODES);
    for (size_t check = 0; check < sizeof CHECKS / sizeof *CHECKS; check++) {
        const int *node = CHECKS[check];
        const pf_peak found = search(table, at, node);
        const pf_peak fitted = pf_patch_peak(
            &content->patch, (double[]){PLACES[node[0]], PLACES[node[1]], PLACES[node[2]]});
        const pf_peak miss = {fitted.frequency - found.frequency, fitted.damping - found.damping,
                              fitted.strength - found.strength, fitted.slope - found.slope};
        if (excess(miss, found) > 2)
            return false;
    }
    return true;
}

// The first or second axis, if the peaks of the middle warmth ask for it to be halved; or LEAF.
static int axis_to_halve(const pf_peak *nodes, const position at[AXES], bool rough[2]) {
    double total[2] = {0, 0};
    for (int line = 0; line < NODES; line++) {
        const double along[2] = {roughness(nodes + line, NODES),
                                 roughness(nodes + line * NODES, 1)};
        for (int axis = 0; axis < 2; axis++) {
            rough[axis] |= along[axis] > 1;
            total[axis] += along[axis];
        }
    }
    int split = LEAF;
    if (rough[0] && at[0].halvings < MOST_HALVINGS)
        split = 0;
    if (rough[1] && at[1].halvings < MOST_HALVINGS && (split == LEAF || total[1] > total[0]))
        split = 1;
    return split;
}

static cell *new_cell(const pf_peak_table *table, const position at[AXES]) {
    pf_peak nodes[NODES][NODES][NODES] = {0};
    for (int i = 0; i < NODES; i++)
        for (int j = 0; j < NODES; j++)
            nodes[0][i][j] = search(table, at, (int[]){i, j, 0});
    leaf content = {0};
    int split = axis_to_halve((pf_peak *)nodes, at, content.patch.nearest);
    if (split == LEAF && !(is_warm(table) && fit_warmths(table, at, nodes, &content))) {
        fit(&content, nodes, 1);
        if (is_warm(table) && at[WARMTH].halvings < MOST_HALVINGS)
            split = WARMTH;
    }
    cell *made = malloc(sizeof(cell) + (split == LEAF ? sizeof(leaf) : 0));
    if (!made)
        return NULL;
    *made = (cell){split, {NULL, NULL}};
    if (split != LEAF)
        return made;
    for (int axis = 0; axis < AXES; axis++) {
        content.patch.low[axis] = (float)coordinate_at(at[axis], -1);
        content.patch.middle[axis] = (float)coordinate_at(at[axis], 0);
        content.patch.high[axis] = (float)coordinate_at(at[axis], 1);
        content.patch.scale[axis] = 2 / (content.patch.high[axis] - content.patch.low[axis]);
    }
    made->content[0] = content;
    return made;
}

static double nearest_node(double place) {
    double nearest = 0;
    for (int node = 1; node < NODES; node++)
        if (fabs(PLACES[node] - place) < fabs(nearest - place))
            nearest = PLACES[node];
    return nearest;
}

static inline int descend(position *p) {
    const int half = p->place >= 0.5;
    p->place = 2 * p->place - half;
    p->start += half / (double)(2 << p->halvings++);
    return half;
}

// Threads that find a slot empty at once all make the same cell, and the first to finish keeps it.
static const leaf *leaf_at(pf_peak_table *table, position at[AXES]) {
    cell *_Atomic *slot = &table->roots[at[WARMTH].octave - COLDEST_OCTAVE]
                                       [at[0].octave - LOWEST_OCTAVE][at[1].octave - LOWEST_OCTAVE];
    for (;;) {
        cell *found = *slot;
        if (!found) {
            cell *made = new_cell(table, at);
            if (!made)
                return NULL;
            if (atomic_compare_exchange_strong(slot, &found, made))
                found = made;
            else
                free(made);
        }
        if (found->split == LEAF)
            return found->content;
        slot = &found->halves[descend(at + found->split)];
    }
}

const pf_patch *pf_peak_table_patch(pf_peak_table *table, const float coordinates[AXES]) {
    position at[AXES];
    for (int axis = 0; axis < AXES; axis++)
        at[axis] = position_of(coordinates[axis]);
    const leaf *found = leaf_at(table, at);
    return found ? &found->patch : NULL;
}

bool pf_peak_table_at(pf_peak_table *table, double debye2, double parameter, double warmth,
                      pf_peak *peak) {
    const double given[AXES] = {debye2, parameter, warmth};
    position at[AXES];
    for (int axis = 0; axis < AXES; axis++)
        at[axis] = position_of(given[axis] + table->offset[axis]);
    const leaf *found = leaf_at(table, at);
    if (!found)
        return false;
    double place[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        place[axis] = 2 * at[axis].place - 1;
        if (axis != WARMTH && found->patch.nearest[axis])
            place[axis] = nearest_node(place[axis]);
    }
    *peak = pf_patch_peak(&found->patch, place);
    return true;
}

pf_peak_table *pf_peak_table_new(const pf_mixture *mixture, pf_wave wave) {
    pf_peak_table *table = malloc(sizeof *table);
    const double second = wave == PF_ION_WAVE ? PF_RATIO_OFFSET : 0;
    if (table)
        *table = (pf_peak_table){
            mixture, wave, {PF_DEBYE2_OFFSET, second, PF_WARMTH_OFFSET}, {{{NULL}}}};
    return table;
}

static void free_cell(cell *c) {
    if (!c)
        return;
    free_cell(c->halves[0]);
    free_cell(c->halves[1]);
    free(c);
}

void pf_peak_table_free(pf_peak_table *table) {
    if (!table)
        return;
    for (int warmth = 0; warmth < WARM_OCTAVES; warmth++)
        for (int i = 0; i < OCTAVES; i++)
            for (int j = 0; j < OCTAVES; j++)
                free_cell(table->roots[warmth][i][j]);
    free(table);
}
