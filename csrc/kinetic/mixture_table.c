// A plasma visits only a thin sheet of this many-sided space, so cells are made where they are
// asked for. They start an octave wide. A quadratic is fitted to searches at the centre, the faces
// and some edges, and tried half way to the faces and at the corners. If it misses, the cell is
// halved along the axes most to blame. A cell on a jump between two modes never fits: once it is
// small, it takes the centre's mode throughout, with slopes from the side that has no jump.
#include "kinetic/mixture_table.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HALVINGS = 6, MOST_CORNERS = 32, LEAF = -1, VALUES = PF_PEAK_VALUES };
enum { MOST_TERMS = (PF_MOST_AXES + 1) * (PF_MOST_AXES + 2) / 2 };

// The largest miss allowed: of frequency in units of damping, of the rest relative.
static const pf_peak TOLERANCE = {0.04, 0.008, 0.008, 0.02};
static const double LEAST_JUMP = 0.1; // octaves of frequency, across half of a small cell

// The first levels each pick one axis's octave, and the rest are halvings.
typedef struct node {
    int split, count; // the axis along which it is halved, or LEAF; and the number of children
    unsigned next;    // a bit for each axis along which its halves are halved, without a trial
    pf_quadratic *cell;
    struct node *_Atomic children[];
} node;

struct pf_mixture_table {
    const pf_mixture *mixture;
    int axes;
    node *_Atomic root;
};

typedef struct {
    double value[VALUES];
} sample;

typedef struct {
    const pf_mixture_table *table;
    int axes, halvings[PF_MOST_AXES];
    float low[PF_MOST_AXES], width[PF_MOST_AXES];
    sample terms[MOST_TERMS], faces[PF_MOST_AXES][2], allowed;
} fit;

// A heavy species has a high charge, and so a large weight for its share of the electrons.
float pf_mixture_table_knee(const pf_mixture_table *table, int species) {
    return (float)(sqrt(table->mixture->ions[species].mass / 1836) / 8);
}

static int linear_term(int axis) { return (axis + 1) * (axis + 2) / 2; }

pf_conditions pf_mixture_table_conditions(const pf_mixture_table *table, const double *coordinates,
                                          pf_mixture_room *room) {
    const double screening = exp2(coordinates[0]), ion_speed = exp2(coordinates[1]);
    const double ratio = PF_COLDEST * ion_speed * ion_speed;
    double weights[PF_MOST_SPECIES];
    for (int s = 0; s < table->axes - 2; s++)
        weights[s] = fmax(exp2(coordinates[s + 2]) - 1, 1e-12) * screening * ratio *
                     pf_mixture_table_knee(table, s);
    room->mixture = pf_reweighted(table->mixture, weights, room->ions);
    return (pf_conditions){
        .mixture = &room->mixture, .wave = PF_ION_WAVE, .debye2 = screening - 1, .ratio = ratio};
}

// The quadratic with these terms, which are in the order of a pf_quadratic's.
static sample quadratic_at(const sample *terms, int axes, const double *place) {
    sample sum;
    for (int v = 0; v < VALUES; v++) {
        const sample *term = terms;
        sum.value[v] = term++->value[v];
        for (int i = 0; i < axes; i++) {
            sum.value[v] += place[i] * term++->value[v];
            for (int j = 0; j <= i; j++)
                sum.value[v] += place[i] * place[j] * term++->value[v];
        }
    }
    return sum;
}

pf_peak pf_quadratic_peak(const pf_quadratic *cell, int axes, const double *place) {
    sample terms[MOST_TERMS] = {0};
    for (int term = 0; term < linear_term(axes); term++)
        for (int v = 0; v < VALUES; v++)
            terms[term].value[v] = cell->terms[term][v];
    const sample found = quadratic_at(terms, axes, place);
    const double *values = found.value;
    const double screening = exp2(cell->middle[0] + place[0] / cell->scale[0]);
    const double ion_speed = exp2(cell->middle[1] + place[1] / cell->scale[1]);
    const double frequency = exp2(values[0]) * ion_speed;
    return (pf_peak){frequency, exp2(values[1]) * ion_speed, values[2] * frequency / screening, 0};
}

static sample search(const fit *f, const double *place) {
    double at[PF_MOST_AXES] = {0};
    for (int i = 0; i < f->axes; i++)
        at[i] = f->low[i] + f->width[i] * (place[i] + 1) / 2;
    pf_mixture_room room;
    const pf_conditions s = pf_mixture_table_conditions(f->table, at, &room);
    const pf_peak p = pf_find_peak(s.mixture, PF_ION_WAVE, s.debye2, s.ratio, 0, 0);
    const double ion_speed = exp2(at[1]), scale = exp2(at[0]) / p.frequency;
    return (sample){{log2(p.frequency / ion_speed), log2(p.damping / ion_speed), scale * p.strength,
                     scale * p.slope}};
}

// What a search finds at a place, less what the quadratic says.
static sample residual(const fit *f, const double *place) {
    const sample fitted = quadratic_at(f->terms, f->axes, place);
    sample left = search(f, place);
    for (int v = 0; v < VALUES; v++)
        left.value[v] -= fitted.value[v];
    return left;
}

static double in_tolerances(const fit *f, sample difference) {
    double worst = 0;
    for (int v = 0; v < VALUES; v++)
        worst = fmax(worst, fabs(difference.value[v]) / f->allowed.value[v]);
    return worst;
}

static void fit_axes(fit *f) {
    double place[PF_MOST_AXES] = {0};
    const sample centre = f->terms[0] = search(f, place);
    const double width = exp2(centre.value[1] - centre.value[0]);
    f->allowed =
        (sample){{TOLERANCE.frequency * fmin(width, 0.25) / log(2), TOLERANCE.damping / log(2),
                  TOLERANCE.strength * fmax(centre.value[2], 0.01), TOLERANCE.slope}};
    for (int i = 0; i < f->axes; i++) {
        for (int side = 0; side < 2; side++) {
            place[i] = 2 * side - 1;
            f->faces[i][side] = search(f, place);
        }
        place[i] = 0;
        for (int v = 0; v < VALUES; v++) {
            const double below = f->faces[i][0].value[v], above = f->faces[i][1].value[v];
            f->terms[linear_term(i)].value[v] = (above - below) / 2;
            f->terms[linear_term(i) + 1 + i].value[v] = (above + below) / 2 - centre.value[v];
        }
    }
}

static void fit_pairs(fit *f) {
    for (int i = 0; i < f->axes; i++)
        for (int j = 0; j < i; j++) {
            double place[PF_MOST_AXES] = {0};
            place[i] = place[j] = 1;
            const sample above = residual(f, place);
            place[i] = place[j] = -1;
            const sample below = residual(f, place);
            for (int v = 0; v < VALUES; v++)
                f->terms[linear_term(i) + 1 + j].value[v] = (above.value[v] + below.value[v]) / 2;
        }
}

// By how many tolerances the quadratic is out, or 0 if it holds. `blame` is how much of the miss
// goes with each axis.
static double excess(fit *f, double *blame) {
    double total = 0;
    fit_axes(f);
    for (int i = 0; i < f->axes; i++) {
        double place[PF_MOST_AXES] = {0};
        place[i] = 0.55;
        blame[i] = in_tolerances(f, residual(f, place));
        total += fmax(blame[i] - 0.5, 0);
    }
    if (total > 0)
        return total;
    fit_pairs(f);
    for (unsigned corner = 0; corner < MOST_CORNERS && corner < 1u << f->axes; corner++) {
        // Axes after the fifth take the parities of different triples of the first five.
        static const unsigned BITS[PF_MOST_AXES] = {1, 2, 4, 8, 16, 7, 25, 14, 19, 28};
        double place[PF_MOST_AXES] = {0};
        for (int i = 0; i < f->axes; i++)
            place[i] = __builtin_parity(corner & BITS[i]) ? 1 : -1;
        const double miss = in_tolerances(f, residual(f, place));
        if (miss <= 1)
            continue;
        for (int i = 0; i < f->axes; i++) {
            const double side = place[i];
            place[i] = 0;
            blame[i] = miss - in_tolerances(f, residual(f, place));
            place[i] = side;
        }
        return miss - 1;
    }
    return 0;
}

// The change from the centre to a face, on the side where it is less.
static sample gentler_slope(const fit *f, int axis) {
    sample slope;
    for (int v = 0; v < VALUES; v++) {
        const double below = f->terms[0].value[v] - f->faces[axis][0].value[v];
        const double above = f->faces[axis][1].value[v] - f->terms[0].value[v];
        slope.value[v] = fabs(below) < fabs(above) ? below : above;
    }
    return slope;
}

// The axis to halve in a cell that does not fit, of those not yet `taken`; or LEAF. If those to
// blame are as short as they may be, it is one that is too long for a straight line.
static int axis_to_halve(const fit *f, const double *blame, unsigned taken) {
    int chosen = LEAF;
    double most = 0;
    for (int i = 0; i < f->axes; i++) {
        const double bend = in_tolerances(f, gentler_slope(f, i)) * f->width[i] / 4;
        const double urgency = blame[i] > 0.1 ? blame[i] * (1 + f->width[i])
                                              : (bend > 1 && !taken) * 0.1 * f->width[i];
        if (f->halvings[i] < MOST_HALVINGS && !(taken >> i & 1) && urgency > most)
            chosen = i, most = urgency;
    }
    return chosen;
}

static void straighten(fit *f) {
    memset(f->terms + 1, 0, (MOST_TERMS - 1) * sizeof *f->terms);
    for (int i = 0; i < f->axes; i++) {
        const sample slope = gentler_slope(f, i);
        if (fabs(slope.value[0]) < LEAST_JUMP)
            f->terms[linear_term(i)] = slope;
    }
}

static node *new_branch(int split, int count, unsigned next) {
    node *made = calloc(1, sizeof(node) + count * sizeof *made->children);
    if (made)
        made->split = split, made->count = count, made->next = next;
    return made;
}

static node *new_halves(unsigned axes) {
    return new_branch(__builtin_ctz(axes), 2, axes & (axes - 1));
}

// One allocation holds the node, its cell and the terms.
static node *new_leaf(const fit *f) {
    const int terms = linear_term(f->axes);
    node *made = calloc(1, sizeof(node) + sizeof(pf_quadratic) + terms * sizeof(float[VALUES]));
    if (!made)
        return NULL;
    pf_quadratic *cell = made->cell = (pf_quadratic *)(made + 1);
    made->split = LEAF;
    cell->terms = (float (*)[VALUES])(cell + 1);
    for (int i = 0; i < f->axes; i++) {
        cell->low[i] = f->low[i];
        cell->high[i] = f->low[i] + f->width[i];
        cell->middle[i] = f->low[i] + f->width[i] / 2;
        cell->scale[i] = 2 / f->width[i];
    }
    for (int term = 0; term < terms; term++)
        for (int v = 0; v < VALUES; v++)
            cell->terms[term][v] = (float)f->terms[term].value[v];
    return made;
}

static node *new_cell(const pf_mixture_table *table, const float *low, const float *width) {
    fit f = {.table = table, .axes = table->axes};
    for (int i = 0; i < f.axes; i++)
        f.low[i] = low[i], f.width[i] = width[i], f.halvings[i] = -ilogbf(width[i]);
    double blame[PF_MOST_AXES];
    double left = excess(&f, blame);
    if (left > 0) {
        // Halving an axis takes away about two thirds of what it is to blame for.
        unsigned halved = 0;
        for (int axis; left > 0 && (axis = axis_to_halve(&f, blame, halved)) != LEAF;) {
            halved |= 1u << axis;
            left -= blame[axis] * 2 / 3;
        }
        if (halved)
            return new_halves(halved);
        straighten(&f);
    }
    return new_leaf(&f);
}

// Threads that find a slot empty at once all make the same node, and the first to finish keeps it.
static node *place_in(node *_Atomic *slot, node *made) {
    node *found = NULL;
    if (!made || atomic_compare_exchange_strong(slot, &found, made))
        return made;
    free(made);
    return found;
}

const pf_quadratic *pf_mixture_table_cell(pf_mixture_table *table, const float *coordinates) {
    float low[PF_MOST_AXES], width[PF_MOST_AXES];
    node *_Atomic *slot = &table->root;
    for (int i = 0; i < table->axes; i++) {
        node *found = *slot;
        if (!found && !(found = place_in(slot, new_branch(i, PF_MIXTURE_OCTAVES, 0))))
            return NULL;
        const int octave = (int)coordinates[i];
        low[i] = (float)octave, width[i] = 1;
        slot = &found->children[octave];
    }
    for (unsigned next = 0;;) {
        node *found = *slot;
        if (!found &&
            !(found = place_in(slot, next ? new_halves(next) : new_cell(table, low, width))))
            return NULL;
        const int axis = found->split;
        if (axis == LEAF)
            return found->cell;
        next = found->next;
        width[axis] /= 2;
        const bool upper = coordinates[axis] >= low[axis] + width[axis];
        low[axis] += upper * width[axis];
        slot = &found->children[upper];
    }
}

pf_mixture_table *pf_mixture_table_new(const pf_mixture *mixture) {
    pf_mixture_table *table = malloc(sizeof *table);
    if (table)
        *table = (pf_mixture_table){mixture, (int)mixture->ion_count + 2, NULL};
    return table;
}

static void free_node(node *n) {
    for (int i = 0; n && i < n->count; i++)
        free_node(n->children[i]);
    free(n);
}

void pf_mixture_table_free(pf_mixture_table *table) {
    if (table)
        free_node(table->root);
    free(table);
}
