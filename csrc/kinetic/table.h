// A lazily filled table of a wave's peak over (k lambda_De)^2 and one more parameter: Ti / Te for
// the ion wave, nu_ei / wp for the Langmuir wave. Relativistic electrons give the Langmuir wave a
// third, their warmth. What a table returns does not depend on what it was asked before. Threads
// may share a table.
#pragma once

#include <stdbool.h>

#include "kinetic/peak.h"

// The table's domain. It reaches 0 in (k lambda_De)^2 and Ti / Te.
#define PF_MOST_DEBYE 1.5
#define PF_FADE_FROM_DEBYE 1.2
#define PF_MOST_RATIO 1000.0
#define PF_LEAST_COLLISIONS 1e-7
#define PF_MOST_COLLISIONS 4.0

// A table's coordinates are its arguments plus these. nu_ei / wp has none.
#define PF_DEBYE2_OFFSET 0x1p-6
#define PF_RATIO_OFFSET 0x1p-5
#define PF_WARMTH_OFFSET 0x1p-7

enum { PF_NODES = 5, PF_PEAK_VALUES = 4, PF_PEAK_AXES = 3 };

// One cell in single precision: the members of pf_peak as polynomials in each coordinate's place,
// which runs from -1 at `low` to 1 at `high`. The nodes are at 0, +-sqrt(1/2) and +-1.
// The warmth's n-th power goes with the others' powers up to 4 - n.
typedef struct {
    float low[PF_PEAK_AXES], high[PF_PEAK_AXES], middle[PF_PEAK_AXES], scale[PF_PEAK_AXES];
    bool nearest[2]; // along each axis: take the nearest node, and do not interpolate
    bool warm;       // whether any power of the warmth is in use
    float powers[PF_PEAK_VALUES][PF_NODES][PF_NODES][PF_NODES]; // by warmth, first and second axis
} pf_patch;

typedef struct pf_peak_table pf_peak_table;

// The mixture must outlive the table. NULL if memory runs out.
pf_peak_table *pf_peak_table_new(const pf_mixture *mixture, pf_wave wave);
void pf_peak_table_free(pf_peak_table *table);

// The arguments must lie in the domain. False if memory runs out.
bool pf_peak_table_at(pf_peak_table *table, double debye2, double parameter, double warmth,
                      pf_peak *peak);

// The cell that holds these coordinates, which must lie in the domain. NULL if memory runs out.
const pf_patch *pf_peak_table_patch(pf_peak_table *table, const float coordinates[PF_PEAK_AXES]);

// The peak at a place in one of a table's own cells, in double precision.
pf_peak pf_patch_peak(const pf_patch *patch, const double place[PF_PEAK_AXES]);
